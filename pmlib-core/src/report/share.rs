//! The job's share of nodes that others used too. A share is a convention, with no true value.

use super::resolved::{NodeReport, Report};
use super::unit::with_prefix;

/// The job's part of a crowded node's energy, by two conventions.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct JobShare {
    /// The job's part of the node's busy CPU time, so the busy jobs bear the idle power.
    pub joules_by_cpu_time: Option<f64>,
    /// Its part of the node's CPUs, whether it used them or not.
    pub joules_by_cores: Option<f64>,
}

impl NodeReport {
    /// `None` unless the node was crowded.
    pub fn job_share(&self) -> Option<JobShare> {
        let load = self.load.filter(|load| load.is_crowded())?;
        let share = |part: f64| self.energy.joules.map(|joules| joules * part);
        Some(JobShare {
            joules_by_cpu_time: share(load.own / (load.own + load.other)),
            joules_by_cores: share(load.allocated),
        })
    }
}

impl Report {
    /// How crowded the nodes were, and the job's share with its other nodes counted in full.
    pub(super) fn crowding(&self) -> Option<String> {
        let crowded =
            self.nodes.iter().filter_map(|it| Some((it, it.load.filter(|it| it.is_crowded())?)));
        let (worst, load) = crowded.clone().max_by(|a, b| a.1.other.total_cmp(&b.1.other))?;
        let percent = 100.0 * load.other;
        let others = match (self.nodes.len(), crowded.count()) {
            (1, _) => format!("other work took {percent:.0}% of the node's CPU capacity."),
            (all, count) => format!(
                "{count} of {all} nodes. On {}, other work took {percent:.0}% of the CPU capacity.",
                worst.host
            ),
        };
        let sum = |pick: fn(JobShare) -> Option<f64>| {
            let each =
                self.nodes.iter().filter_map(|it| it.job_share().map_or(it.energy.joules, pick));
            each.reduce(|a, b| a + b).map(|joules| with_prefix((joules * 1e3).round() / 1e3, "J"))
        };
        let shares = sum(|it| it.joules_by_cpu_time).zip(sum(|it| it.joules_by_cores));
        Some(others + &shares.map_or(String::new(), |(by_time, by_cores)| {
            format!(" The job's share is an estimated {by_time} by CPU time, or {by_cores} by allocated cores.")
        }))
    }
}
