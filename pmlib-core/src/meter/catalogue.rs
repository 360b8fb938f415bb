//! Works out which counters the open sensors offer.

use super::counter::{Counter, Latching, Term};
use super::open_sensors::{OpenDomain, OpenSensors};
use super::reading::flag;
use super::reuse::Reusable;
use crate::clock::{Nanos, own_now as now};
use crate::{Backend, Quantity};

/// Makes [`Counter`]s from channels and domains.
pub(super) struct CatalogueBuilder<'a> {
    pub open: &'a OpenSensors,
    /// The freshness channel, on a node that has one.
    freshness: Option<usize>,
    /// How long each channel took to read.
    costs: Vec<Nanos>,
}

impl<'a> CatalogueBuilder<'a> {
    pub fn new(open: &'a OpenSensors, freshness: Option<usize>) -> Self {
        let cost = |channel| {
            let start = now();
            let _ = open.read_channel(channel);
            now() - start
        };
        Self { open, freshness, costs: (0..open.channels.len()).map(cost).collect() }
    }

    /// The total, then each sensor's channels with what is derived from them.
    pub fn catalogue(&self, is_partial: bool) -> Vec<Counter> {
        let mut counters = Vec::new();
        for (name, quantity) in
            [("total_energy", Quantity::Energy), ("total_power", Quantity::Power)]
        {
            if let Some(mut total) = self.sum(name, quantity, |domain| domain.about.in_total) {
                total.flags |= if is_partial { flag::PARTIAL } else { 0 };
                counters.push(total);
            }
        }
        counters.extend((0..self.open.channels.len()).flat_map(|it| self.of_channel(it)));
        counters
    }

    /// A channel's own counter or, if a domain's energy comes from it, that energy and its power.
    fn of_channel(&self, index: usize) -> Vec<Counter> {
        let channel = &self.open.channels[index].about;
        let domain =
            self.open.domains.iter().find(|it| Some(&it.about.name) == channel.domain.as_ref());
        let mut counters = Vec::new();
        if let Some(domain) = domain.filter(|domain| domain.channel == index) {
            let (name, is_it) = (&domain.about.name, |other: &OpenDomain| other.channel == index);
            counters.extend(self.sum(&format!("{name}_energy"), Quantity::Energy, is_it));
            if domain.about.power.is_none_or(|power| power == index) {
                counters.extend(self.sum(&format!("{name}_power"), Quantity::Power, is_it));
            }
        } else {
            counters.push(self.counter(&channel.name, channel.quantity, vec![self.exact(index)]));
        }
        for counter in &mut counters {
            counter.domain = channel.domain.clone();
            counter.inside = domain.and_then(|domain| domain.about.inside.clone());
            counter.in_total = domain.is_some_and(|domain| domain.about.in_total);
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
        let members = self.open.domains.iter().enumerate().filter(|(_, domain)| chosen(domain));
        let term = |(index, domain): (usize, &OpenDomain)| {
            // Deriving one from the other needs a wrap poller's regular reads.
            let is_polled = domain.interval.is_some();
            if quantity == Quantity::Energy {
                (domain.about.energy.is_some() || is_polled).then_some(Term::Energy(index))
            } else {
                let own = domain.about.power.map(|channel| self.exact(channel));
                own.or(is_polled.then_some(Term::Power(index)))
            }
        };
        let terms: Vec<_> = members.map(term).collect::<Option<_>>()?;
        (!terms.is_empty()).then(|| self.counter(name, quantity, terms))
    }

    /// A channel, scaled to the units of [`super::Reading::exact`].
    pub fn exact(&self, index: usize) -> Term {
        let channel = &self.open.channels[index].about;
        let is_plain = channel.quantity == Quantity::Count;
        Term::Channel { index, factor: if is_plain { 1 } else { channel.micros_per_count } }
    }

    fn channel_of(&self, term: Term) -> Option<usize> {
        match term {
            Term::Channel { index, .. } => Some(index),
            Term::Energy(domain)
            | Term::Power(domain)
            | Term::Updates(domain)
            | Term::Breaks(domain) => Some(self.open.domains[domain].channel),
            Term::Constant(_) => None,
        }
    }

    /// A counter that belongs to no domain.
    pub fn counter(&self, name: &str, quantity: Quantity, terms: Vec<Term>) -> Counter {
        let (mut period, mut resolution, mut flags, mut cost) = (0, 1, 0, 0);
        let mut sources = Vec::new();
        for index in terms.iter().filter_map(|&term| self.channel_of(term)) {
            let channel = &self.open.channels[index].about;
            let sensor = &self.open.sensors[self.open.channels[index].sensor];
            period = sensor.period.max(period);
            cost += self.costs[index];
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
        let sensor = |channel: usize| self.open.channels[channel].sensor;
        let mut channels = terms.iter().filter_map(|&term| self.channel_of(term));
        if terms == [self.exact(freshness)] {
            Latching::Freshness
        } else if channels.any(|channel| sensor(channel) != sensor(freshness)) {
            Latching::None
        } else if quantity == Quantity::PowerCap || name == "generation" {
            Latching::Beside
        } else {
            Latching::Follows(Reusable::default())
        }
    }
}
