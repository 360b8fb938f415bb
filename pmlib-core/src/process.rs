//! What one measuring process says about itself.

use crate::annotations::Annotations;
use crate::clock::Nanos;
use crate::host::identity::node_key;
use crate::launch::Extent;
use crate::node::Coverage;
use crate::timeline::Stream;
use crate::wire::{wire_enum, wire_record};

/// Whether a process does the work or only watches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// It marks regions, and its threads are the node's workers.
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
    /// The same for all processes that shared their stretches.
    pub group: u64,
    /// The annotations that a wrapper has asked its job's runtimes for.
    pub annotations: Annotations,
    /// The measured command as a shell would take it, or else empty.
    pub command: String,
    /// The namespace in which `pid` has its meaning, or 0 if that isn't known.
    pub pid_namespace: u64,
    /// For an imported meter, an id for each device and column that was taken from its log.
    pub log_series: Vec<String>,
}
wire_record!(Header {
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
    extent;
    group,
    annotations,
    command,
    pid_namespace,
    log_series
});

impl Header {
    pub fn node_key(&self) -> u64 {
        node_key(&self.boot, &self.host, self.sysroot.as_deref(), self.simulated)
    }
}

/// Adds to a list of amounts by unit.
pub fn add_work(work: &mut Vec<(String, f64)>, unit: &str, amount: f64) {
    match work.iter_mut().find(|(known, _)| known == unit) {
        Some((_, sum)) => *sum += amount,
        None => work.push((unit.to_owned(), amount)),
    }
}
