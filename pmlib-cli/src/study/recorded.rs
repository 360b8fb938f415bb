//! What the studies take from recordings.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use pmlib_core::internal::{
    DomainSet, Event, NodeRecording, PowerSteps, RecordingError, Report, Run, Sample, Span, Timing,
    runs_in, seconds, summarise,
};
use pmlib_core::region::Flags;

use super::launch::THIS_NODE;
use super::power::Power;

/// What one start of a study's command left.
pub struct Measured {
    pub run: Run,
    pub report: Report,
    /// The command left no recording, so these are the figures of the node that started it.
    pub is_this_node: bool,
    /// How many launches the command made.
    pub launches: usize,
}

impl Measured {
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

/// The power of a run of `length` seconds. As in its report, each node counts from its own start.
pub fn power_of(run: &Run, length: f64) -> Result<Power> {
    let mut power = Power::new(length);
    for node in run.nodes() {
        add_node(&node?, &mut power)?;
    }
    Ok(power)
}

fn add_node(node: &NodeRecording, power: &mut Power) -> Result<()> {
    let origin = node.span().start;
    for stream in node.streams.iter().filter(|stream| !stream.in_total().is_empty()) {
        power.expect_source(seconds(stream.spacing));
    }
    // For each stream, the end of its last sample and the step being built.
    let mut states: Vec<Option<(u64, PowerSteps)>> = node.streams.iter().map(|_| None).collect();
    Ok(node.replay(|event| {
        let Event::Sample { stream, interval, sample, .. } = event else { return };
        let domains = node.streams[stream].in_total();
        if domains.is_empty()
            || states[stream].as_ref().is_some_and(|(end, _)| *end >= interval.end)
        {
            return;
        }
        let continued = states[stream].take().filter(|(end, _)| *end == interval.start);
        let mut steps =
            continued.map_or_else(|| first_steps(domains, interval, sample), |(_, steps)| steps);
        if let Some((step, watts)) = steps.add(sample) {
            for part in step.parts_of(&node.alive) {
                power.add(seconds(part.start - origin), seconds(part.end - origin), watts);
            }
        }
        states[stream] = Some((interval.end, steps));
    })?)
}

/// How well the first interval's start was timed isn't known, so it counts only where samples
/// carry exact times.
fn first_steps(domains: DomainSet, interval: Span, sample: &Sample) -> PowerSteps {
    let mut steps = PowerSteps::new(domains);
    if sample.timing.earliest == sample.timing.latest {
        steps.add(&Sample { timing: Timing::exactly(interval.start), ..Sample::default() });
    }
    steps
}
