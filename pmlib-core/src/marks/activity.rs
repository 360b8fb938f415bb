//! What a process's threads did between two collections.

use std::collections::BTreeMap;

use crate::annotations::Annotations;
use crate::clock::Nanos;
use crate::estimator::Flags;
use crate::occupancy::{Occupancy, RegionId};
use crate::process::add_work;
use crate::wire::{wire_record, wire_struct};

/// What is known of a region without any sensor.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Counts {
    pub calls: u64,
    /// For how long it was open, and the same summed over its workers.
    pub time: Nanos,
    pub worker_time: Nanos,
    pub flags: Flags,
    pub work: Vec<(String, f64)>,
    /// The part of `worker_time` that OpenMP workers spent in their own regions under it.
    pub borrowed_time: Nanos,
    /// In an overlapping part: the calls that it has only the rest of, and that aren't in `calls`.
    pub resumed: u64,
}
wire_record!(Counts { calls, time, worker_time, flags, work; borrowed_time, resumed });

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.time = self.time.saturating_add(other.time);
        self.worker_time = self.worker_time.saturating_add(other.worker_time);
        self.borrowed_time = self.borrowed_time.saturating_add(other.borrowed_time);
        self.resumed = self.resumed.saturating_add(other.resumed);
        self.flags |= other.flags;
        other.work.iter().for_each(|(unit, amount)| add_work(&mut self.work, unit, *amount));
    }
}

/// The result of one collection. Its regions have the process's own numbers, not the group's.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Activity {
    pub until: Nanos,
    /// The number, parent and name of each region that is new.
    pub paths: Vec<(RegionId, RegionId, String)>,
    pub occupancy: Occupancy,
    /// What each region's counts have gained.
    pub counts: BTreeMap<RegionId, Counts>,
    /// The kinds of annotation that have given regions so far.
    pub annotations: Annotations,
}
wire_struct!(Activity { until, paths, occupancy, counts, annotations });
