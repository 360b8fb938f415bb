//! What one measuring process says about itself and about its regions.

use crate::attribution::{Amount, Flags, PLAUSIBLE, Sketch};
use crate::clock::Nanos;
use crate::launch::Extent;
use crate::node::Coverage;
use crate::timeline::{Span, Stream};
use crate::wire::{wire_enum, wire_struct};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// It marks regions, and takes a share of the node's energy.
    #[default]
    Instrumented,
    /// It only watches the node: a wrapper, a node monitor or an imported meter.
    Monitor,
}
wire_enum!(Role { Instrumented = 0, Monitor = 1 });
wire_enum!(Coverage { Node = 0, Parts = 1 });

/// What is known when a process starts to measure.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Header {
    pub run: String,
    pub host: String,
    /// Tells apart the boots of a host, each of which has its own `CLOCK_MONOTONIC`.
    pub boot: String,
    pub pid: u64,
    pub rank: Option<u64>,
    pub role: Role,
    /// The name of the program that is measured.
    pub program: String,
    pub start: Nanos,
    /// `start` by the wall clock, in nanoseconds since 1970.
    pub unix_start: Nanos,
    pub sysroot: Option<String>,
    pub simulated: bool,
    pub coverage: Option<Coverage>,
    /// Something that should be in the total could not be read.
    pub partial: bool,
    pub streams: Vec<Stream>,
    /// In watts, by counter name. Caps that are off are left out.
    pub power_caps: Vec<(String, f64)>,
    /// The `cpufreq` files by name, each with the distinct values that the cores have.
    pub cpu_frequency: Vec<(String, String)>,
    pub notes: Vec<String>,
    pub extent: Extent,
}
wire_struct!(Header {
    run,
    host,
    boot,
    pid,
    rank,
    role,
    program,
    start,
    unix_start,
    sysroot,
    simulated,
    coverage,
    partial,
    streams,
    power_caps,
    cpu_frequency,
    notes,
    extent,
});

/// A process's figures from its start until some moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Figures {
    pub life: Span,
    /// These are the last figures of a process that ended in good order.
    pub finished: bool,
    /// For each of the header's streams, the share of it that the process took, summed over its
    /// life: a third for 6 s makes 2.
    pub claimed_seconds: Vec<f64>,
    /// By region id: the whole life, the time in no region, then each path after its parent.
    pub regions: Vec<RegionFigures>,
    pub notes: Vec<String>,
}
wire_struct!(Figures { life, finished, claimed_seconds, regions, notes });

impl Figures {
    /// Makes unknown what no process could have measured, such as a NaN or a negative energy.
    pub(crate) fn forget_the_implausible(&mut self) {
        let amount = Amount::default().flagged(Flags::INCOMPLETE);
        for domain in self.regions.iter_mut().flat_map(|it| &mut it.energy).flatten() {
            if !domain.amount.is_plausible()
                || domain.watts.is_some_and(|watts| !PLAUSIBLE.contains(&watts))
            {
                *domain = DomainFigures { amount, watts: None };
            }
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct RegionFigures {
    pub path: String,
    pub calls: u64,
    pub time: Nanos,
    pub flags: Flags,
    pub work: Vec<(String, f64)>,
    pub sketch: Sketch,
    /// For each of the header's streams, an entry for each of its domains.
    pub energy: Vec<Vec<DomainFigures>>,
}
wire_struct!(RegionFigures { path, calls, time, flags, work, sketch, energy });

impl RegionFigures {
    /// The fit needs many `calls`, and takes the node to be in one region at a time.
    pub(crate) fn may_be_fitted(&self, calls: u64) -> bool {
        calls >= 10 && !self.flags.has(Flags::SHARED)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DomainFigures {
    /// The process's share.
    pub amount: Amount,
    /// The whole domain's mean power while the region was open and measured.
    pub watts: Option<f64>,
}
wire_struct!(DomainFigures { amount, watts });

/// Adds to a list of amounts by unit.
pub fn add_work(work: &mut Vec<(String, f64)>, unit: &str, amount: f64) {
    match work.iter_mut().find(|(known, _)| known == unit) {
        Some((_, sum)) => *sum += amount,
        None => work.push((unit.to_owned(), amount)),
    }
}
