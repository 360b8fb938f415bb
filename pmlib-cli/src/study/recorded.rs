//! What the studies take from recordings.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use pmlib_core::internal::power::Profile;
use pmlib_core::internal::recording::{RecordingError, Run, runs_in, summarise};
use pmlib_core::internal::report::Report;
use pmlib_core::internal::time::seconds;
use pmlib_core::region::Flags;

use super::launch::THIS_NODE;
use super::trace::EnergyTrace;

pub const THIS_NODE_NOTE: &str = "The runs' figures are this node's. For a job on other nodes, put \
                                  `pmlib run --` before its program.";

/// The recording that one start of a study's command left, and its report.
pub struct MeasuredRun {
    pub run: Run,
    pub report: Report,
    /// The command left no recording, so these are the figures of the node that started it.
    pub is_this_node: bool,
    /// How many launches the command made.
    pub launches: usize,
}

impl MeasuredRun {
    pub fn read(folder: &Path) -> Result<Self> {
        let (runs, is_this_node) = match runs_in(folder) {
            Err(RecordingError::NoRecording(_)) => (runs_in(&folder.join(THIS_NODE))?, true),
            runs => (runs?, false),
        };
        let launches = runs.len();
        let mut runs = runs.into_iter();
        let mut run = runs.next().unwrap_or_default();
        runs.for_each(|other| run.absorb(other));
        Ok(Self { report: summarise(&run)?.report(), run, is_this_node, launches })
    }

    /// Fails unless every node was measured all the time.
    pub fn check_is_whole(&self) -> Result<()> {
        let report = &self.report;
        let (measured, all) = (report.measured_nodes().count(), report.node_count);
        check_has_energy(report)?;
        ensure!(
            !report.energy.flags.has(Flags::INCOMPLETE) && measured == all,
            "its energy is incomplete: {measured} of {all} nodes were measured all the time"
        );
        Ok(())
    }
}

pub fn check_has_energy(report: &Report) -> Result<()> {
    if report.energy.covered_seconds == 0.0 {
        bail!("no energy was measured: `pmlib doctor` on the job's nodes says why");
    }
    Ok(())
}

/// A run's power at its slowest sensor's pace. As in its report, each node counts from its own start.
pub fn trace_of(run: &Run) -> Result<EnergyTrace> {
    let mut fine = Profile::detailed();
    let spacing = run.replay_power(|step| fine.add(step))?;
    let mut paced = Profile::new(spacing.max(Profile::FINEST_BIN), usize::MAX);
    paced.absorb(&fine, 0);
    let mut trace = EnergyTrace::default();
    trace.push(0.0, None);
    for step in paced.steps() {
        trace.push(seconds(step.span.end), step.watts().and(step.joules));
    }
    Ok(trace)
}
