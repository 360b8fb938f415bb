//! pm_lib's eight counters, on any node.

use super::catalogue::CatalogueBuilder;
use super::counter::{Counter, Term};
use super::open_sensors::{OpenDomain, OpenSensors};
use super::pass::ReadPass;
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
        let open = &meter.open;
        let is_cray = |domain: &OpenDomain| open.sensors[domain.sensor].backend == Backend::Cray;
        let are_files = open.domains.iter().filter(|domain| domain.about.in_total).all(is_cray)
            && open.domains.iter().any(is_cray);
        let from = CatalogueBuilder::new(open, meter.latch.as_ref().map(|latch| latch.channel));
        let counters = if are_files { files(&from) } else { derived(&from) };
        Self { meter, counters, are_files }
    }

    /// The meter that these counters are read through.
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
        let open = self.meter.polled_sensors();
        Some(match ReadPass::read_alone(open, counter) {
            Ok(reading) => Ok(self.whole(reading)),
            Err(failure) => Err(open.explain(failure)),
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
        let open = self.meter.polled_sensors();
        let chosen = self.counters.iter().enumerate().filter(|(id, _)| ids >> id & 1 != 0);
        let wanted = chosen.filter_map(|(id, counter)| Some((id, counter.as_ref()?)));
        let put = |id, outcome: Result<_, _>| {
            put(id, outcome.map(|it| self.whole(it)).map_err(|failure| open.explain(failure)));
        };
        if !atomic {
            set::read_loosely(open, wanted, put);
            return Ok(());
        }
        let taken = set::read(open, self.meter.latch.as_ref(), wanted, put);
        taken.map(drop).map_err(|failure| open.explain(failure))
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

fn is_accelerator(domain: &OpenDomain) -> bool {
    domain.about.part == Some(Part::Accelerator)
}

/// The channels `<domain>_<ending>`. `None` unless there are some, and every domain has one.
fn channels(open: &OpenSensors, domains: &[&str], ending: &str) -> Option<Vec<usize>> {
    let channels = domains.iter().map(|domain| open.channel_named(&format!("{domain}_{ending}")));
    channels.collect::<Option<Vec<_>>>().filter(|channels| !channels.is_empty())
}

fn names(open: &OpenSensors, chosen: impl Fn(&OpenDomain) -> bool) -> Vec<&str> {
    open.domains
        .iter()
        .filter(|domain| chosen(domain))
        .map(|domain| domain.about.name.as_str())
        .collect()
}

/// The eight counters on a Cray node: its own files.
fn files(from: &CatalogueBuilder) -> [Option<Counter>; CLASSIC_COUNTERS] {
    let open = from.open;
    let sum = |channels: Vec<usize>| {
        let first = &open.channels[channels[0]].about;
        let terms = channels.iter().map(|&index| Term::Channel { index, factor: 1 });
        from.counter(&first.name, first.quantity, terms.collect())
    };
    let plain = |name| open.channel_named(name).map(|channel| sum(vec![channel]));
    let cards = names(open, |domain| {
        is_accelerator(domain) && open.sensors[domain.sensor].backend == Backend::Cray
    });
    let accel =
        |ending| channels(open, &["accel"], ending).or(channels(open, &cards, ending)).map(sum);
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

/// The eight counters on any other node: sums over its domains.
fn derived(from: &CatalogueBuilder) -> [Option<Counter>; CLASSIC_COUNTERS] {
    let open = from.open;
    let in_total = |domain: &OpenDomain| domain.about.in_total;
    let summed = || (0..open.domains.len()).filter(|&domain| open.domains[domain].is_summed());
    let freshness = match open.channel_named("freshness") {
        Some(channel)
            if summed().all(|it| open.domains[it].sensor == open.channels[channel].sensor) =>
        {
            vec![from.exact(channel)]
        }
        // From 1, because 0 is how a classic call fails.
        _ => summed().map(Term::Updates).chain([Term::Constant(1)]).collect(),
    };
    // Unix microseconds, as on a Cray node, so that it also differs after a close and an init.
    let startup = summed().map(Term::Breaks).chain([Term::Constant(unix_now() / 1_000)]);
    let cap = |domains: &[&str]| {
        let terms =
            channels(open, domains, "power_cap")?.into_iter().map(|channel| from.exact(channel));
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
        cap(&names(open, is_accelerator)),
    ]
}
