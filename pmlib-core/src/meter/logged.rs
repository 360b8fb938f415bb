//! The counters in the log of EPCC's pm_mpi_lib, on any node.

use super::catalogue::CatalogueBuilder;
use super::counter::{Counter, Term};
use super::open_sensors::OpenDomain;
use super::{Classic, flag};
use crate::sensor::Part;
use crate::{Backend, Error, Quantity, Settings};

/// Node, CPU and memory watts; the same in joules; two sockets' temperatures.
pub const LOGGED_COUNTERS: usize = 8;
/// Its `pm_counter_e`.
const STARTUP: usize = 5;

/// Reads one row of that log.
pub struct LoggedCounters {
    classic: Classic,
    counters: [Option<Counter>; LOGGED_COUNTERS],
    startup: Option<u64>,
}

impl LoggedCounters {
    pub fn open(settings: &Settings) -> Result<Self, Error> {
        let classic = Classic::open(settings)?;
        let (meter, open) = (classic.meter(), &classic.meter().open);
        let from = CatalogueBuilder::new(open, meter.latch.as_ref().map(|latch| latch.channel));
        let sum = |quantity, part: Option<Part>| {
            let is_member = |domain: &OpenDomain| {
                part.map_or(domain.about.in_total, |it| domain.about.part == Some(it))
            };
            // A Cray node's values are the files' own, also after a restart.
            let as_filed = |term| match term {
                Term::Energy(domain) => {
                    let domain = &open.domains[domain];
                    let is_cray = open.sensors[domain.sensor].backend == Backend::Cray;
                    match domain.about.energy {
                        Some(channel) if is_cray => from.exact(channel),
                        _ => term,
                    }
                }
                _ => term,
            };
            let terms = from.sum("", quantity, is_member)?.terms;
            Some(from.counter("", quantity, terms.into_iter().map(as_filed).collect()))
        };
        let [[node_watts, cpu_watts, memory_watts], [node, cpu, memory]] =
            [Quantity::Power, Quantity::Energy].map(|quantity| {
                [None, Some(Part::Cpu), Some(Part::Memory)].map(|part| sum(quantity, part))
            });
        let [first, second] = ["cpu0_temp", "cpu1_temp"].map(|name| {
            Some(from.counter(
                name,
                Quantity::Temperature,
                vec![from.exact(open.channel_named(name)?)],
            ))
        });
        let counters = [node_watts, cpu_watts, memory_watts, node, cpu, memory, first, second];
        Ok(Self { startup: classic.read(STARTUP).and_then(Result::ok), classic, counters })
    }

    pub fn is_simulated(&self) -> bool {
        self.counters.iter().flatten().any(|counter| counter.flags & flag::SIMULATED != 0)
    }

    /// Sets the values that can be read, in whole units. Returns whether the counters have lost
    /// their continuity since the last read that succeeded.
    pub fn read(&mut self, values: &mut [u64; LOGGED_COUNTERS]) -> Result<bool, Error> {
        let mut readings = [const { None }; LOGGED_COUNTERS];
        let present = self.counters.iter().flatten();
        self.classic.meter().read_into(present, |place, it| readings[place] = Some(it))?;
        let wanted = values.iter_mut().zip(&self.counters).filter(|(_, it)| it.is_some());
        let mut all_read = Ok(());
        for ((value, _), reading) in wanted.zip(readings.into_iter().flatten()) {
            match reading {
                Ok(it) if it.is_stalled() => all_read = Err(Error::Interrupted),
                Ok(it) if it.quantity == Quantity::Energy => *value = it.exact / 1_000_000,
                Ok(it) => *value = it.exact.saturating_add(500_000) / 1_000_000,
                Err(error) => all_read = Err(error),
            }
        }
        all_read?;
        let startup = self.classic.read(STARTUP).transpose()?;
        let has_restarted = self.startup.is_some() && self.startup != startup;
        self.startup = startup;
        Ok(has_restarted)
    }
}
