//! pm_lib's eight counters, on any node.

use super::catalogue::CatalogueBuilder;
use super::counter::{Counter, Term};
use super::open_sensors::{OpenDomain, OpenSensors};
use super::pass::Pass;
use super::{Meter, set};
use crate::clock::unix_now;
use crate::node::Node;
use crate::sensor::Part;
use crate::{Backend, Error, Quantity, Settings};

/// How many there are. A counter's id is its `pm_counter_e`.
pub const CLASSIC_COUNTERS: usize = 8;

/// A meter that also gives pm_lib's counters, in whole watts and joules.
pub struct Classic {
    meter: Meter,
    counters: [Option<Counter>; CLASSIC_COUNTERS],
    /// The values are a Cray node's files, and so whole already.
    are_files: bool,
}

impl Classic {
    /// A Cray node's counters contain all others, so no other backend is opened there unless it
    /// is named. That spares the program threads and a GPU driver.
    pub fn open(settings: &Settings) -> Result<Self, Error> {
        settings.require_enabled()?;
        let on_cray = || Node::discover_here(&settings.clone().backends([Backend::Cray]).config);
        let may_be_cray = settings.config.backends.as_ref().is_none_or(|it| it == &[Backend::Cray]);
        let cray = may_be_cray.then(on_cray);
        let cray = cray.filter(|node| node.coverage.is_some());
        Meter::from_node(cray.unwrap_or_else(|| Node::discover(&settings.config))).map(Self::over)
    }

    pub(super) fn over(meter: Meter) -> Self {
        let open_sensors = &meter.open_sensors;
        let is_cray = |open_domain: &OpenDomain| {
            open_sensors.sensors[open_domain.sensor].backend == Backend::Cray
        };
        let are_files = open_sensors
            .open_domains
            .iter()
            .filter(|open_domain| open_domain.domain.in_total)
            .all(is_cray)
            && open_sensors.open_domains.iter().any(is_cray);
        let from = CatalogueBuilder::new(
            open_sensors,
            meter.latch.as_ref().map(|latch| latch.open_channel),
        );
        let counters = if are_files { files(&from) } else { derived(&from) };
        Self { meter, counters, are_files }
    }

    /// The meter beneath.
    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    /// The counters that this node has, as one bit for each id.
    pub fn present(&self) -> u32 {
        self.counters.iter().rev().fold(0, |bits, counter| bits << 1 | u32::from(counter.is_some()))
    }

    /// `None` where the node has no such counter.
    #[inline]
    pub fn read(&self, id: usize) -> Option<Result<u64, Error>> {
        let counter = self.counters.get(id)?.as_ref()?;
        let open_sensors = self.meter.kept_open_sensors();
        Some(match Pass::read_alone(open_sensors, counter) {
            Ok(reading) => Ok(self.whole(reading)),
            Err(fault) => Err(open_sensors.explain(fault)),
        })
    }

    /// Reads those whose bit is set in `ids`, giving `put` each id and value, perhaps repeatedly.
    #[inline]
    pub fn read_set(
        &self,
        ids: u32,
        atomic: bool,
        mut put: impl FnMut(usize, Result<u64, Error>),
    ) -> Result<(), Error> {
        let open_sensors = self.meter.kept_open_sensors();
        let chosen = self.counters.iter().enumerate().filter(|(id, _)| ids >> id & 1 != 0);
        let wanted = chosen.filter_map(|(id, counter)| Some((id, counter.as_ref()?)));
        let put = |id, outcome: Result<_, _>| {
            put(id, outcome.map(|it| self.whole(it)).map_err(|fault| open_sensors.explain(fault)));
        };
        if !atomic {
            set::read_loosely(open_sensors, wanted, put);
            return Ok(());
        }
        let taken = set::read(open_sensors, self.meter.latch.as_ref(), wanted, put);
        taken.map(drop).map_err(|fault| open_sensors.explain(fault))
    }

    /// Energy is rounded down as a counter's is, and power to the nearest watt.
    #[inline]
    fn whole(&self, reading: super::Reading) -> u64 {
        match reading.quantity {
            _ if self.are_files => reading.exact,
            Quantity::Count => reading.exact,
            Quantity::Energy => reading.exact / 1_000_000,
            _ => reading.exact.saturating_add(500_000) / 1_000_000,
        }
    }
}

fn is_accelerator(open_domain: &OpenDomain) -> bool {
    open_domain.domain.part == Some(Part::Accelerator)
}

/// The channels `<domain>_<ending>`. `None` unless there are some, and every domain has one.
fn open_channels(open_sensors: &OpenSensors, domains: &[&str], ending: &str) -> Option<Vec<usize>> {
    let open_channels =
        domains.iter().map(|domain| open_sensors.open_channel_named(&format!("{domain}_{ending}")));
    open_channels.collect::<Option<Vec<_>>>().filter(|open_channels| !open_channels.is_empty())
}

fn names(open_sensors: &OpenSensors, chosen: impl Fn(&OpenDomain) -> bool) -> Vec<&str> {
    open_sensors
        .open_domains
        .iter()
        .filter(|open_domain| chosen(open_domain))
        .map(|open_domain| open_domain.domain.name.as_str())
        .collect()
}

fn files(from: &CatalogueBuilder) -> [Option<Counter>; CLASSIC_COUNTERS] {
    let open_sensors = from.open_sensors;
    let sum = |open_channels: Vec<usize>| {
        let first = &open_sensors.open_channels[open_channels[0]].channel;
        let terms = open_channels.iter().map(|&index| Term::Channel { index, factor: 1 });
        from.counter(&first.name, first.quantity, terms.collect())
    };
    let plain =
        |name| open_sensors.open_channel_named(name).map(|open_channel| sum(vec![open_channel]));
    let cards = names(open_sensors, |open_domain| {
        is_accelerator(open_domain)
            && open_sensors.sensors[open_domain.sensor].backend == Backend::Cray
    });
    let accel = |ending| {
        open_channels(open_sensors, &["accel"], ending)
            .or(open_channels(open_sensors, &cards, ending))
            .map(sum)
    };
    [
        plain("freshness"),
        plain("node_power"),
        plain("node_energy"),
        accel("power"),
        accel("energy"),
        plain("startup"),
        plain("node_power_cap"),
        accel("power_cap"),
    ]
}

fn derived(from: &CatalogueBuilder) -> [Option<Counter>; CLASSIC_COUNTERS] {
    let open_sensors = from.open_sensors;
    let in_total = |open_domain: &OpenDomain| open_domain.domain.in_total;
    let summed = || {
        (0..open_sensors.open_domains.len())
            .filter(|&open_domain| open_sensors.open_domains[open_domain].is_summed())
    };
    let freshness = match open_sensors.open_channel_named("freshness") {
        Some(open_channel)
            if summed().all(|it| {
                open_sensors.open_domains[it].sensor
                    == open_sensors.open_channels[open_channel].sensor
            }) =>
        {
            vec![from.exact(open_channel)]
        }
        // From 1, because 0 is how a classic call fails.
        _ => summed().map(Term::Updates).chain([Term::Constant(1)]).collect(),
    };
    // Unix microseconds, as on a Cray node, so that it also differs after a close and an init.
    let startup = summed().map(Term::Breaks).chain([Term::Constant(unix_now() / 1_000)]);
    let cap = |domains: &[&str]| {
        let terms = open_channels(open_sensors, domains, "power_cap")?
            .into_iter()
            .map(|open_channel| from.exact(open_channel));
        Some(from.counter("power_cap", Quantity::PowerCap, terms.collect()))
    };
    [
        Some(from.counter("freshness", Quantity::Count, freshness)),
        from.sum("power", Quantity::Power, in_total),
        from.sum("energy", Quantity::Energy, in_total),
        from.sum("accel_power", Quantity::Power, is_accelerator),
        from.sum("accel_energy", Quantity::Energy, is_accelerator),
        Some(from.counter("startup", Quantity::Count, startup.collect())),
        // The caps of some parts are no cap on the node.
        cap(&["node"]),
        cap(&names(open_sensors, is_accelerator)),
    ]
}
