//! Gathers a sweep's runs, and leaves out those that can't be compared.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pmlib_core::region::Flags;
use serde::Serialize;

use super::comparison::{Comparison, Costs, RunFigures};
use super::findings::SIMULATED;
use super::recorded::{MeasuredRun, THIS_NODE_NOTE};
use crate::output::listed;

/// Failures beyond these are counted in the text, and listed only in JSON.
const FAILURES_SHOWN: usize = 10;

/// The options that say which figures of a run are compared.
#[derive(clap::Args, Debug, Clone)]
pub struct Subject {
    /// Compare this region, such as step/collide, and not the whole job
    #[arg(long, value_name = "PATH")]
    pub region: Option<String>,
    /// The unit of work for work per joule [default: the first that the program records]
    #[arg(long, value_name = "UNIT")]
    work: Option<String>,
}

/// A run that is left out, and why. Its fields are keys of the JSON.
#[derive(Debug, Serialize)]
pub struct Failure {
    value: String,
    repeat: u16,
    reason: String,
    folder: String,
}

/// A run that gave figures.
struct Kept {
    run: RunFigures,
    repeat: u16,
    folder: PathBuf,
    is_this_node: bool,
}

/// A sweep's runs so far: those that gave figures, and those that failed.
pub struct SweepRuns {
    subject: Subject,
    kept: Vec<Kept>,
    pub failures: Vec<Failure>,
    notes: BTreeSet<String>,
}

impl SweepRuns {
    pub fn new(subject: &Subject) -> Self {
        Self {
            subject: subject.clone(),
            kept: Vec::new(),
            failures: Vec::new(),
            notes: BTreeSet::new(),
        }
    }

    pub fn fail(&mut self, value: &str, repeat: u16, folder: &Path, reason: String) {
        crate::output::warning(format_args!("{value}, repeat {repeat}, is left out: {reason}"));
        let folder = folder.to_string_lossy().into_owned();
        self.failures.push(Failure { value: value.to_owned(), repeat, reason, folder });
    }

    pub fn add(&mut self, value: &str, repeat: u16, folder: &Path, measured: Result<MeasuredRun>) {
        match measured.and_then(|it| Ok((self.figures(value, &it)?, it.is_this_node))) {
            Ok((run, is_this_node)) => {
                self.kept.push(Kept { run, repeat, folder: folder.to_owned(), is_this_node })
            }
            Err(error) => self.fail(value, repeat, folder, format!("{error:#}")),
        }
    }

    fn figures(&mut self, value: &str, measured: &MeasuredRun) -> Result<RunFigures> {
        measured.check_is_whole()?;
        let report = &measured.report;
        let (seconds, energy, work) = match &self.subject.region {
            None => (report.seconds, report.energy, &report.work),
            Some(path) => {
                let region = report.regions.iter().find(|region| region.path == *path);
                let region = region.with_context(|| format!("it has no region `{path}`"))?;
                (region.seconds, region.energy, &region.work_within)
            }
        };
        let Some(joules) = energy.joules else {
            bail!("it is too short for the sensor to resolve: make it longer")
        };
        ensure!(!energy.flags.has(Flags::INCOMPLETE), "its energy is incomplete");
        ensure!(joules > 0.0 && seconds > 0.0, "the sensor counted no energy");
        self.notes.extend(notes_on(measured, energy.flags));
        if self.subject.work.is_none() {
            self.subject.work = work.first().map(|(unit, _)| unit.clone());
        }
        let interval = energy.likely_low.zip(energy.likely_high);
        Ok(RunFigures {
            value: value.to_owned(),
            seconds,
            joules,
            joules_margin: interval.map_or(0.0, |(low, high)| (high - low) / 2.0),
            work: work
                .iter()
                .find(|(unit, _)| Some(unit) == self.subject.work.as_ref())
                .map(|it| it.1),
        })
    }

    pub fn is_simulated(&self) -> bool {
        self.notes.contains(SIMULATED)
    }

    /// With a row for each of `values` that has a run, in their order. `None` if none has.
    pub fn compare(&mut self, values: &[&str], costs: Costs) -> Option<Comparison> {
        // This node's energy is no substitute for that of a job on other nodes.
        let from_jobs = self.kept.iter().any(|kept| !kept.is_this_node);
        let (mut kept, strays): (Vec<_>, Vec<_>) =
            self.kept.drain(..).partition(|it| it.is_this_node != from_jobs);
        for Kept { run, repeat, folder, .. } in strays {
            let reason = "unlike the others, it left no recording".to_owned();
            self.fail(&run.value, repeat, &folder, reason);
        }
        kept.sort_by_key(|kept| values.iter().position(|value| *value == kept.run.value));
        let runs: Vec<_> = kept.into_iter().map(|kept| kept.run).collect();
        let mut comparison = Comparison::new("value", &runs, costs)?;
        comparison.work_unit = self.subject.work.clone();
        comparison.notes.push(match (&self.subject.region, from_jobs) {
            (Some(path), _) => format!("The figures are those of the region {path}."),
            (None, true) => "The figures are from the jobs' recordings.".to_owned(),
            (None, false) => THIS_NODE_NOTE.to_owned(),
        });
        comparison.notes.extend(self.notes.iter().cloned().chain(self.failure_notes()));
        if let Some(unit) = &self.subject.work
            && runs.iter().all(|run| run.work.is_none())
        {
            comparison.notes.push(format!("No run recorded work in {unit}."));
        }
        Some(comparison)
    }

    pub fn failure_notes(&self) -> Vec<String> {
        let shown = self.failures.iter().take(FAILURES_SHOWN).map(
            |Failure { value, repeat, reason, folder }| {
                format!("Failed and left out: {value}, repeat {repeat}: {reason}. See {folder}.")
            },
        );
        let more = self.failures.len().saturating_sub(FAILURES_SHOWN);
        shown.chain((more > 0).then(|| format!("{more} more runs failed."))).collect()
    }
}

/// What qualifies a run's figures, whose energy has these flags.
fn notes_on(measured: &MeasuredRun, flags: Flags) -> impl Iterator<Item = String> {
    let report = &measured.report;
    let flagged = (flags != Flags::default()).then(|| listed(flags.names()));
    let notes = [
        report.simulated.then(|| SIMULATED.to_owned()),
        (measured.launches > 1)
            .then(|| "A run's several launches are added up on each node.".into()),
        flagged.map(|names| {
            format!("Some figures are flagged {names}: `pmlib report` on a run explains it.")
        }),
        report.sysroot.as_ref().map(|root| format!("The sensors were read under {root}.")),
    ];
    notes.into_iter().flatten()
}
