//! How busy the node's CPUs were, and how much of that was the job's own work.

mod job_processes;
mod reader;
#[cfg(test)]
mod tests;
mod watcher;

pub use watcher::LoadWatcher;

use crate::clock::{MILLISECOND, Nanos, seconds};
use crate::timeline::Span;
use crate::wire::{wire_record, wire_struct};

/// The part of a node's CPU capacity that others may take before it counts as crowded.
const CROWDED_ABOVE: f64 = 0.05;
/// The kernel counts in ticks of 10 ms, so over less time its rounding could pass for others' work.
const SHORTEST_KNOWN: Nanos = 400 * MILLISECOND;

/// The node's load between two readings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Load {
    pub span: Span,
    /// The CPU time of all work, and of the job's. Rounding can make the second the greater.
    pub busy: Nanos,
    pub own: Nanos,
    /// The node's CPUs, and those that the job was given.
    pub cpus: u64,
    pub cores: u64,
}
wire_record!(Load { span, busy, own, cpus, cores });

/// Loads added up over the time that a report covers, in CPU seconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct LoadSum {
    /// The latest unbroken span of loads, so that time which two processes both gave counts once.
    latest: Span,
    /// The time that the loads cover.
    known: Nanos,
    capacity: f64,
    busy: f64,
    own: f64,
    allocated: f64,
}
wire_struct!(LoadSum { latest, known, capacity, busy, own, allocated });

impl LoadSum {
    /// Adds the part of `load` that lies in the sorted, disjoint spans `counted`.
    pub fn add(&mut self, load: &Load, counted: &[Span]) {
        if !(self.latest.start..=self.latest.end).contains(&load.span.start) {
            self.latest = Span::new(load.span.start, load.span.start);
        }
        let new = Span::new(self.latest.end, load.span.end);
        self.latest.end = new.end;
        let time: Nanos = new.parts_of(counted).map(Span::length).sum();
        let part = time as f64 / load.span.length().max(1) as f64;
        self.known = self.known.saturating_add(time);
        self.capacity += seconds(time) * load.cpus as f64;
        self.allocated += seconds(time) * load.cores as f64;
        self.busy += seconds(load.busy) * part;
        self.own += seconds(load.own) * part;
    }

    /// Of two sums for one node, the one that covers more time.
    pub fn or_longer(self, other: Self) -> Self {
        if other.known > self.known { other } else { self }
    }

    /// The mean load, or `None` if the sum covers too little of the node's `time`.
    pub fn over(&self, time: Nanos) -> Option<NodeLoad> {
        (self.known >= SHORTEST_KNOWN.max(time / 3) && self.capacity > 0.0).then(|| {
            let of_capacity = |cpu_seconds: f64| (cpu_seconds / self.capacity).clamp(0.0, 1.0);
            NodeLoad {
                other: of_capacity(self.busy - self.own),
                own: of_capacity(self.own),
                // A runtime that pins the main thread hides the cores of the others.
                allocated: of_capacity(self.allocated.max(self.own)),
            }
        })
    }
}

/// Fractions of a node's CPU capacity.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NodeLoad {
    /// What work that wasn't the job's took, what the job took, and what it was given.
    pub other: f64,
    pub own: f64,
    pub allocated: f64,
}
wire_struct!(NodeLoad { other, own, allocated });

impl NodeLoad {
    pub fn is_crowded(self) -> bool {
        self.other > CROWDED_ABOVE
    }
}
