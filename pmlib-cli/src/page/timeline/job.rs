//! The sum of the nodes' power.

use pmlib_core::internal::{NodeRecording, Span};
use serde::Serialize;

use super::envelope::{Envelope, Grid, Track};
use super::plan::since;

#[derive(Clone, Copy)]
enum Moment {
    NoNodeInTheJob,
    Watts(f64),
    Unknown,
}

/// A node counts while the job runs on it. Where one of those has a gap, so has the sum.
pub struct JobPower {
    grid: Grid,
    moments: Vec<Moment>,
    nodes: usize,
}

#[derive(Serialize)]
pub struct JobData {
    /// How many nodes are in the sum: those with no sensor aren't.
    nodes: usize,
    power: Track,
}

impl JobPower {
    pub fn new(grid: Grid) -> Self {
        Self { grid, moments: vec![Moment::NoNodeInTheJob; grid.count()], nodes: 0 }
    }

    /// `total` has the same grid.
    pub fn add(&mut self, node: &NodeRecording, total: &Envelope) {
        if total.is_empty() {
            return;
        }
        self.nodes += 1;
        let whole = node.span();
        let mut in_job: Vec<_> = node.alive.iter().map(|&span| since(whole.start, span)).collect();
        // Where a recording breaks off, the job may well have gone on.
        if !node.processes.iter().any(|it| it.finished && it.life.end == whole.end) {
            in_job.push(Span::new(whole.length(), self.grid.end));
        }
        for span in Span::union(in_job) {
            for (index, part) in self.grid.parts(span) {
                let bin = self.grid.span(index);
                if !(part.start..part.end).contains(&bin.start.midpoint(bin.end)) {
                    continue;
                }
                let known = total.mean(index).filter(|&(_, time)| time >= part.length() / 2);
                self.moments[index] = match (self.moments[index], known) {
                    (Moment::NoNodeInTheJob, Some((watts, _))) => Moment::Watts(watts),
                    (Moment::Watts(sum), Some((watts, _))) => Moment::Watts(sum + watts),
                    _ => Moment::Unknown,
                };
            }
        }
    }

    pub fn finish(self, grid: Grid) -> Option<JobData> {
        let mut envelope = Envelope::new(grid);
        for (index, moment) in self.moments.iter().enumerate() {
            if let Moment::Watts(watts) = *moment {
                envelope.add(self.grid.span(index), watts);
            }
        }
        Some(JobData { nodes: self.nodes, power: envelope.track()? })
    }
}
