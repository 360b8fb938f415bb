//! Energy over time: what the sampler produces, recordings keep and the estimator consumes.

use std::collections::{BTreeSet, HashSet};

use crate::clock::Nanos;
use crate::dynamics::Dynamics;
use crate::fault::Faults;
use crate::sensor::{Part, Sensor};
use crate::wire::{wire_enum, wire_record, wire_struct};

/// Describes one sensor's samples.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stream {
    /// The same in every process of the node that sees this hardware.
    pub id: String,
    pub description: String,
    /// The usual time between samples.
    pub spacing: Nanos,
    /// The time over which a power reading is a mean.
    pub averaging: Nanos,
    pub domains: Vec<StreamDomain>,
    pub dynamics: Dynamics,
    /// These take the place of `dynamics` if all of its counters are given up for power readings.
    pub power_dynamics: Dynamics,
}
wire_record!(Stream { id, description, spacing, averaging, domains; dynamics, power_dynamics });

/// Describes one domain in a stream's samples.
#[derive(Debug, Clone, PartialEq)]
pub struct StreamDomain {
    pub name: String,
    /// The domain whose energy includes this one's.
    pub inside: Option<String>,
    pub in_total: bool,
    pub part: Option<Part>,
    /// More than the hardware could ever draw.
    pub ceiling_watts: u64,
    /// The counter's step. A sample may be short of the truth by this much.
    pub quantum_microjoules: u64,
    /// Its energy is summed from power samples, and so has no bounds.
    pub integrated: bool,
}
wire_record!(StreamDomain {
    name,
    inside,
    in_total,
    part,
    ceiling_watts,
    quantum_microjoules,
    integrated
});
wire_enum!(Part { Cpu = 0, Memory = 1, Accelerator = 2 });

impl StreamDomain {
    pub(crate) fn quantum_joules(&self) -> f64 {
        self.quantum_microjoules as f64 / 1e6
    }
}

impl Stream {
    pub(crate) fn of(sensor: &Sensor, spacing: Nanos) -> Self {
        let domains = sensor.domains.iter().map(|domain| {
            let counter = domain.energy.map(|index| &sensor.channels[index]);
            StreamDomain {
                name: domain.name.clone(),
                inside: domain.inside.clone(),
                in_total: domain.in_total,
                part: domain.part,
                ceiling_watts: domain.ceiling_watts,
                quantum_microjoules: counter
                    .map_or(0, |it| it.resolution_micros.max(it.micros_per_count)),
                integrated: counter.is_none(),
            }
        });
        Self {
            id: sensor.id.clone(),
            description: sensor.description.clone(),
            spacing,
            averaging: sensor.averaging,
            domains: domains.collect(),
            dynamics: sensor.dynamics,
            power_dynamics: sensor.power_dynamics,
        }
    }

    /// Whether the sensor has power readings only.
    pub(crate) fn is_integrated(&self) -> bool {
        self.domains.iter().all(|domain| domain.integrated)
    }

    /// How long after some moment a sample must be taken to have all of it. Only hard bounds need
    /// that, so a job is not held up for a power reading.
    pub(crate) fn wait_for_age(&self) -> Nanos {
        if self.is_integrated() { 0 } else { self.dynamics.greatest_age }
    }

    /// Adds those of one process's `own` streams that are new to the node's `known` ones, and
    /// returns the index of each.
    pub(crate) fn enrol(mut own: Vec<Self>, known: &mut Vec<Self>) -> Vec<usize> {
        Self::exclude_double_counts(&mut own, known);
        let place = |stream: Self| {
            known.iter().position(|other| other.id == stream.id).unwrap_or_else(|| {
                known.push(stream);
                known.len() - 1
            })
        };
        own.into_iter().map(place).collect()
    }

    /// Takes out of the total whatever in `own` may overlap the total of `known`, so that no energy
    /// counts twice. That happens where processes chose different backends.
    fn exclude_double_counts(own: &mut [Self], known: &[Self]) {
        let counts_too = |other: &Self| {
            own.iter().any(|it| it.id == other.id && it.in_total() == other.in_total())
        };
        let mut counted = BTreeSet::new();
        for other in known.iter().filter(|other| !counts_too(other)) {
            let members = other.domains.iter().filter(|domain| domain.in_total);
            counted.extend(members.map(|domain| (other.family(), domain.part)));
        }
        for stream in own {
            let others = counted.iter().filter(|(family, _)| *family != stream.family());
            let parts: BTreeSet<_> = others.map(|&(_, part)| part).collect();
            for domain in &mut stream.domains {
                let is_apart = |other: &Option<Part>| {
                    other.zip(domain.part).is_some_and(|(a, b)| a != b || a == Part::Accelerator)
                };
                domain.in_total &= parts.iter().all(is_apart);
            }
        }
    }

    /// The part of the id before the colon, which names the backend.
    fn family(&self) -> &str {
        self.id.split_once(':').map_or(&self.id, |(family, _)| family)
    }

    /// Ranks that each see one GPU all call it `gpu0`, so a name that is taken gets a suffix.
    pub(crate) fn with_unique_names(mut streams: Vec<Self>) -> Vec<Self> {
        let mut taken = HashSet::new();
        for (index, stream) in streams.iter_mut().enumerate() {
            let own = stream.domains.iter().map(|domain| &domain.name);
            let clashes: HashSet<_> = own.filter(|name| taken.contains(*name)).cloned().collect();
            for domain in &mut stream.domains {
                let names = [Some(&mut domain.name), domain.inside.as_mut()].into_iter().flatten();
                names
                    .filter(|name| clashes.contains(*name))
                    .for_each(|name| *name += &format!(".{index}"));
                taken.insert(domain.name.clone());
            }
        }
        streams
    }

    /// The domains in the node's total.
    pub fn in_total(&self) -> DomainSet {
        DomainSet::of(self.domains.iter().map(|domain| domain.in_total))
    }

    /// The domains without which a sample is no use: those in the total or, if none is, all.
    pub(crate) fn essential(&self) -> DomainSet {
        let in_total = self.in_total();
        if in_total.is_empty() { DomainSet::ALL } else { in_total }
    }
}

/// Some of a stream's domains, by index.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DomainSet(pub u64);
wire_struct!(DomainSet { 0 });

impl DomainSet {
    pub const ALL: Self = Self(u64::MAX);

    pub fn of(members: impl Iterator<Item = bool>) -> Self {
        Self(members.zip(0..64).map(|(member, index)| u64::from(member) << index).sum())
    }

    #[inline]
    pub fn has(self, index: usize) -> bool {
        index < 64 && self.0 >> index & 1 == 1
    }

    pub fn insert(&mut self, index: usize) {
        self.0 |= 1 << index;
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// When a sample first showed at the sensor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Timing {
    /// It was certainly within `earliest..=latest`. In a stream, `latest` always rises.
    pub earliest: Nanos,
    pub latest: Nanos,
    /// The best guess, good to about half of `spread` either way. If it comes from the sensor's
    /// own clock, it allows for the sample's age, and so may lie outside those two.
    pub at: Nanos,
    pub spread: Nanos,
}
wire_struct!(Timing { earliest, latest, at, spread });

impl Timing {
    pub fn exactly(at: Nanos) -> Self {
        Self { earliest: at, latest: at, at, spread: 0 }
    }
}

/// One update of a sensor, with an entry for each domain of its stream.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sample {
    pub timing: Timing,
    /// The domains whose energy since the previous sample is unknown. All, in a first sample.
    pub gaps: DomainSet,
    /// The energy since the previous sample.
    pub microjoules: Vec<u64>,
    /// The sensor's own power reading.
    pub microwatts: Vec<Option<u64>>,
    /// What has been found wrong with the sensor so far. The energy already allows for it.
    pub faults: Faults,
}
wire_struct!(Sample { timing, gaps, microjoules, microwatts, faults });

impl Sample {
    /// A domain's energy since the previous sample.
    #[inline]
    pub fn joules(&self, domain: usize) -> Option<f64> {
        if self.gaps.has(domain) {
            return None;
        }
        Some(*self.microjoules.get(domain)? as f64 / 1e6)
    }

    /// The sum over `domains`, unless one of them has a gap.
    pub fn joules_of(&self, domains: DomainSet) -> Option<f64> {
        (0..self.microjoules.len())
            .filter(|&index| domains.has(index))
            .map(|index| self.joules(index))
            .sum()
    }
}

/// The time from `start` up to `end`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: Nanos,
    pub end: Nanos,
}
wire_struct!(Span { start, end });

impl Span {
    #[inline]
    pub fn new(start: Nanos, end: Nanos) -> Self {
        Self { start, end: end.max(start) }
    }

    #[inline]
    pub fn length(self) -> Nanos {
        self.end.saturating_sub(self.start)
    }

    #[inline]
    pub fn within(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// The same time as sorted spans that don't touch.
    pub fn union(spans: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut spans: Vec<_> = spans.into_iter().filter(|span| span.length() > 0).collect();
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        spans
    }

    /// Adds this to the sorted, disjoint `spans`. It is quick if it lies near their end.
    pub(crate) fn add_to(self, spans: &mut Vec<Self>) {
        let later = spans.split_off(spans.partition_point(|span| span.end < self.start));
        spans.extend(Self::union(later.into_iter().chain([self])));
    }

    /// The parts of the sorted, disjoint `spans` that lie within `self`.
    pub fn parts_of(self, spans: &[Self]) -> impl Iterator<Item = Self> {
        let first = spans.partition_point(|span| span.end <= self.start);
        spans[first..]
            .iter()
            .take_while(move |span| span.start < self.end)
            .map(move |span| span.within(self))
    }

    /// The parts of `self` that the sorted, disjoint `spans` leave out.
    pub fn without(self, spans: &[Self]) -> Vec<Self> {
        let (mut from, mut left) = (self.start, Vec::new());
        for hole in self.parts_of(spans).chain([Self::new(self.end, self.end)]) {
            if from < hole.start {
                left.push(Self::new(from, hole.start));
            }
            from = hole.end;
        }
        left
    }
}
