//! A finished monitor's report. It is the one that `pmlib report` will give.
//!
//! Reading a recording back takes seconds for each day of it, so that is done only where other
//! processes have added to it.

use std::path::{Path, PathBuf};

use pmlib_core::internal::{
    NodeRecording, Outcome, RegionReport, Report, Summary, Writer, run_in, summarise,
};

pub fn file_of(outcome: &Outcome, folder: &Path) -> PathBuf {
    Writer::path(folder, &outcome.header.run, &outcome.header.host)
}

/// The whole run's report, with any nodes that a launcher under the monitor added.
pub fn report_on_run(outcome: &Outcome, folder: Option<&Path>) -> Report {
    let run = folder.and_then(|folder| run_in(folder, &outcome.header.run).ok());
    if run.as_ref().is_some_and(|run| !run.has_several_nodes()) && was_alone(outcome, folder) {
        return own_report(outcome);
    }
    best_of(outcome, run.and_then(|run| summarise(&run).ok()))
}

/// This node's report: of all its ranks, or else of this monitor and what started under it.
pub fn report_on_node(outcome: &Outcome, folder: Option<&Path>, all_ranks: bool) -> Report {
    if was_alone(outcome, folder) {
        return own_report(outcome);
    }
    let recorded = folder.and_then(|folder| {
        let mut node = NodeRecording::open(&[file_of(outcome, folder)]).ok()?;
        if !all_ranks {
            node = node.during(outcome.life)?;
        }
        node.summarise().ok()
    });
    best_of(outcome, recorded)
}

fn was_alone(outcome: &Outcome, folder: Option<&Path>) -> bool {
    let file = folder.and_then(|folder| file_of(outcome, folder).metadata().ok());
    file.is_some_and(|file| file.len() == outcome.bytes_recorded)
}

/// From memory. A monitor marks nothing, so all of its time is in no region.
fn own_report(outcome: &Outcome) -> Report {
    outcome.summary().report()
}

/// The recording has the regions, but the monitor's own total survives a full disk.
fn best_of(outcome: &Outcome, recorded: Option<Summary>) -> Report {
    match recorded.map(|summary| summary.report()) {
        Some(report) if outcome.recording_fault.is_none() => report,
        recorded => {
            let mut report = own_report(outcome);
            if let Some(recorded) = recorded.filter(|it| !it.regions.is_empty()) {
                (report.regions, report.outside) = (recorded.regions, recorded.outside);
                return report;
            }
            // Any regions that the job marked are lost, and with them what lay outside.
            report.outside = RegionReport { seconds: report.outside.seconds, ..Default::default() };
            if outcome.recording_fault.is_none() {
                let note = "The recording could not be read, so any regions are missing.";
                report.notes.push(note.into());
            }
            report
        }
    }
}
