//! A finished monitor's report. It is the one that `pmlib report` will give.
//!
//! Reading a recording back takes seconds for each day of it, so that is done only where other
//! processes have added to it.

use std::path::{Path, PathBuf};

use pmlib_core::internal::host::{FILE_TIMEOUT, in_background_while};
use pmlib_core::internal::recording::{NodeRecording, Writer, reading_progress, run_in, summarise};
use pmlib_core::internal::report::{RegionReport, Report, Summary};
use pmlib_core::internal::session::Outcome;
use pmlib_core::internal::settings::Annotations;
use pmlib_core::region::Flags;

pub fn file_of(outcome: &Outcome, folder: &Path) -> PathBuf {
    Writer::path(folder, &outcome.header.run, &outcome.header.host)
}

/// What the recording has beyond the monitor's own figures.
enum Recorded {
    /// The monitor has all of it in memory.
    NothingNew,
    More(Box<Summary>),
}

/// The whole run's report, with any nodes that a launcher under the monitor added.
pub fn report_on_run(outcome: &Outcome, folder: Option<&Path>) -> Report {
    let id = outcome.header.run.clone();
    read_back(outcome, folder, move |file, was_alone| {
        let run = run_in(file.parent()?, &id).ok()?;
        if was_alone && !run.has_several_nodes() {
            return Some(Recorded::NothingNew);
        }
        Some(Recorded::More(summarise(&run).ok()?.into()))
    })
}

/// This node's report: of all its ranks, or else of this monitor and what started under it.
pub fn report_on_node(outcome: &Outcome, folder: Option<&Path>, all_ranks: bool) -> Report {
    let life = outcome.life;
    read_back(outcome, folder, move |file, was_alone| {
        if was_alone {
            return Some(Recorded::NothingNew);
        }
        let node = NodeRecording::open(&[file]).ok()?;
        let node = if all_ranks { node } else { node.during(life)? };
        Some(Recorded::More(node.summarise().ok()?.into()))
    })
}

/// `read` gets the node's file, and whether only the monitor wrote to it. It is given up on if the
/// file system stalls.
fn read_back(
    outcome: &Outcome,
    folder: Option<&Path>,
    read: impl FnOnce(PathBuf, bool) -> Option<Recorded> + Send + 'static,
) -> Report {
    let own_bytes = outcome.bytes_recorded;
    let recorded = folder.map(|folder| file_of(outcome, folder)).and_then(|file| {
        let read =
            move || Ok(read(file.clone(), file.metadata().is_ok_and(|it| it.len() == own_bytes)));
        in_background_while(FILE_TIMEOUT, reading_progress, read).ok()?
    });
    match recorded {
        Some(Recorded::NothingNew) => outcome.summary().report(),
        Some(Recorded::More(summary)) => best_of(outcome, Some(*summary)),
        None => best_of(outcome, None),
    }
}

/// The recording has the regions, but the monitor's own total survives a full disk.
fn best_of(outcome: &Outcome, recorded: Option<Summary>) -> Report {
    match recorded.map(|summary| summary.report()) {
        Some(report) if outcome.recording_fault.is_none() => report,
        recorded => {
            // Memory doesn't tell which annotations gave regions.
            let mut own = outcome.summary();
            own.asked_for = Annotations::default();
            let mut report = own.report();
            if let Some(recorded) = recorded.filter(|it| !it.regions.is_empty()) {
                (report.regions, report.outside) = (recorded.regions, recorded.outside);
                report.outside.energy.flags |= Flags::INCOMPLETE;
                report.outside.energy.high = None;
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
