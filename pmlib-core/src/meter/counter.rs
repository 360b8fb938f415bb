//! An entry of the catalogue.

use std::time::Duration;

use super::reading::steps_per_unit;
use super::reuse::Reusable;
use crate::Quantity;
use crate::clock::Nanos;

/// Something that can be read, such as `total_energy` or `cpu_power`.
#[derive(Debug)]
pub struct Counter {
    pub(super) name: String,
    pub(super) quantity: Quantity,
    pub(super) domain: Option<String>,
    pub(super) inside: Option<String>,
    pub(super) in_total: bool,
    pub(super) source: String,
    pub(super) period: Nanos,
    /// In the steps of [`super::Reading::exact`].
    pub(super) resolution: u64,
    /// Those that every reading has.
    pub(super) flags: u32,
    /// The value is their sum.
    pub(super) terms: Vec<Term>,
    pub(super) latching: Latching,
    /// About how long a read takes.
    pub(super) cost: Nanos,
}

/// One term of a counter's sum. It names a channel or a domain by its index in the open sensors.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Term {
    Channel { index: usize, factor: u64 },
    Energy(usize),
    Power(usize),
    Updates(usize),
    Breaks(usize),
    Constant(u64),
}

/// A counter's part in the freshness protocol.
#[derive(Debug)]
pub(super) enum Latching {
    None,
    /// It is the freshness itself.
    Freshness,
    /// It changes only when the freshness does.
    Follows(Reusable),
    /// It belongs to the latched sensor but can change at any time, as caps do.
    Beside,
}

impl Counter {
    /// Its name, which is unique on the node.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it counts.
    pub fn quantity(&self) -> Quantity {
        self.quantity
    }

    /// `J`, `W`, `C`, or nothing for a plain number.
    pub fn unit(&self) -> &'static str {
        match self.quantity {
            Quantity::Energy => "J",
            Quantity::Power | Quantity::PowerCap => "W",
            Quantity::Temperature => "C",
            Quantity::Count => "",
        }
    }

    /// The hardware that it measures. The total and plain numbers have none.
    pub fn domain(&self) -> Option<&str> {
        self.domain.as_deref()
    }

    /// The domain that contains this one. Adding the two would count energy twice.
    pub fn inside(&self) -> Option<&str> {
        self.inside.as_deref()
    }

    /// Whether its domain is one of those that add up to `total_energy`. They never overlap.
    pub fn is_in_total(&self) -> bool {
        self.in_total
    }

    /// The sensor that it comes from, in words.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// How often the sensor is said to update it.
    pub fn period(&self) -> Duration {
        Duration::from_nanos(self.period)
    }

    /// The smallest step that the sensor makes, in the counter's unit.
    pub fn resolution(&self) -> f64 {
        self.resolution as f64 / steps_per_unit(self.quantity)
    }

    #[doc(hidden)]
    pub fn flags(&self) -> u32 {
        self.flags
    }
}
