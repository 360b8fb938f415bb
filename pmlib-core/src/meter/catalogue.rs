//! Works out which counters a open sensors offers.

use super::counter::{Counter, Latching, Term};
use super::open_sensors::{OpenDomain, OpenSensors};
use super::reading::flag;
use super::reuse::Reusable;
use crate::clock::{Nanos, own_now as now};
use crate::{Backend, Quantity};

pub(super) struct CatalogueBuilder<'a> {
    pub open_sensors: &'a OpenSensors,
    /// The open channel of the freshness, on a node with a latch.
    freshness: Option<usize>,
    /// How long each open channel took to read.
    costs: Vec<Nanos>,
}

impl<'a> CatalogueBuilder<'a> {
    pub fn new(open_sensors: &'a OpenSensors, freshness: Option<usize>) -> Self {
        let cost = |open_channel| {
            let start = now();
            let _ = open_sensors.read_open_channel(open_channel);
            now() - start
        };
        Self {
            open_sensors,
            freshness,
            costs: (0..open_sensors.open_channels.len()).map(cost).collect(),
        }
    }

    /// The total, then each sensor's channels with what is derived from them.
    pub fn catalogue(&self, is_partial: bool) -> Vec<Counter> {
        let mut counters = Vec::new();
        for (name, quantity) in
            [("total_energy", Quantity::Energy), ("total_power", Quantity::Power)]
        {
            counters.extend(
                self.sum(name, quantity, |open_domain| open_domain.domain.in_total).map(
                    |mut total| {
                        total.flags |= if is_partial { flag::PARTIAL } else { 0 };
                        total
                    },
                ),
            );
        }
        for (open_channel, about) in self.open_sensors.open_channels.iter().enumerate() {
            let (channel, open_domains) = (&about.channel, &self.open_sensors.open_domains);
            let open_domain = open_domains
                .iter()
                .find(|open_domain| Some(&open_domain.domain.name) == channel.domain.as_ref());
            let is_it = |other: &OpenDomain| other.open_channel == open_channel;
            let mut own = Vec::new();
            match open_domain {
                Some(open_domain) if open_domain.open_channel == open_channel => {
                    let name = &open_domain.domain.name;
                    own.extend(self.sum(&format!("{name}_energy"), Quantity::Energy, is_it));
                    if open_domain.domain.power.is_none_or(|power| power == open_channel) {
                        own.extend(self.sum(&format!("{name}_power"), Quantity::Power, is_it));
                    }
                }
                _ => own.push(self.counter(
                    &channel.name,
                    channel.quantity,
                    vec![self.exact(open_channel)],
                )),
            }
            counters.extend(own.into_iter().map(|counter| Counter {
                domain: channel.domain.clone(),
                inside: open_domain.and_then(|open_domain| open_domain.domain.inside.clone()),
                in_total: open_domain.is_some_and(|open_domain| open_domain.domain.in_total),
                ..counter
            }));
        }
        counters
    }

    /// The energy or power of the chosen domains. `None` unless there are some, and all have it.
    pub fn sum(
        &self,
        name: &str,
        quantity: Quantity,
        chosen: impl Fn(&OpenDomain) -> bool,
    ) -> Option<Counter> {
        let members = self
            .open_sensors
            .open_domains
            .iter()
            .enumerate()
            .filter(|(_, open_domain)| chosen(open_domain));
        let term = |(index, open_domain): (usize, &OpenDomain)| {
            // Deriving one from the other needs a wrap poller's regular reads.
            let is_kept = open_domain.interval.is_some();
            if quantity == Quantity::Energy {
                (open_domain.domain.energy.is_some() || is_kept).then_some(Term::Energy(index))
            } else {
                let own = open_domain.domain.power.map(|open_channel| self.exact(open_channel));
                own.or(is_kept.then_some(Term::Power(index)))
            }
        };
        let terms: Vec<_> = members.map(term).collect::<Option<_>>()?;
        (!terms.is_empty()).then(|| self.counter(name, quantity, terms))
    }

    /// A channel, in the steps of an exact value.
    pub fn exact(&self, index: usize) -> Term {
        let channel = &self.open_sensors.open_channels[index].channel;
        let is_plain = channel.quantity == Quantity::Count;
        Term::Channel { index, factor: if is_plain { 1 } else { channel.micros_per_count } }
    }

    fn open_channel_of(&self, term: Term) -> Option<usize> {
        match term {
            Term::Channel { index, .. } => Some(index),
            Term::Energy(open_domain)
            | Term::Power(open_domain)
            | Term::Updates(open_domain)
            | Term::Breaks(open_domain) => {
                Some(self.open_sensors.open_domains[open_domain].open_channel)
            }
            Term::Constant(_) => None,
        }
    }

    /// A counter that belongs to no domain.
    pub fn counter(&self, name: &str, quantity: Quantity, terms: Vec<Term>) -> Counter {
        let (mut period, mut resolution, mut flags, mut cost) = (0, 1, 0, 0);
        let mut sources = Vec::new();
        for open_channel in terms.iter().filter_map(|&term| self.open_channel_of(term)) {
            let channel = &self.open_sensors.open_channels[open_channel].channel;
            let sensor =
                &self.open_sensors.sensors[self.open_sensors.open_channels[open_channel].sensor];
            period = sensor.period.max(period);
            cost += self.costs[open_channel];
            if channel.quantity == quantity && quantity != Quantity::Count {
                resolution = channel.resolution_micros.max(resolution);
            }
            if channel.quantity == Quantity::Power && quantity == Quantity::Energy {
                flags |= flag::INTEGRATED;
            }
            if sensor.backend == Backend::Sim {
                flags |= flag::SIMULATED;
            }
            if !sources.contains(&sensor.description.as_str()) {
                sources.push(&sensor.description);
            }
        }
        Counter {
            name: name.to_owned(),
            quantity,
            domain: None,
            inside: None,
            in_total: false,
            source: sources.join(" + "),
            period,
            resolution,
            flags,
            latching: self.latching(name, quantity, &terms),
            terms,
            cost,
        }
    }

    fn latching(&self, name: &str, quantity: Quantity, terms: &[Term]) -> Latching {
        let Some(freshness) = self.freshness else { return Latching::None };
        let sensor = |open_channel: usize| self.open_sensors.open_channels[open_channel].sensor;
        let mut open_channels = terms.iter().filter_map(|&term| self.open_channel_of(term));
        if terms == [self.exact(freshness)] {
            Latching::Freshness
        } else if open_channels.any(|open_channel| sensor(open_channel) != sensor(freshness)) {
            Latching::None
        } else if quantity == Quantity::PowerCap || name == "generation" {
            Latching::Beside
        } else {
            Latching::Follows(Reusable::default())
        }
    }
}
