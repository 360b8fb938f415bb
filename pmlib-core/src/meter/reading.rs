//! One counter's value, and how far it can be trusted.

use crate::{Error, Quantity};

/// The bits of a reading's flags, as the C interface shows them.
#[allow(missing_docs, reason = "`Reading`'s methods explain them")]
pub mod flag {
    pub const SIMULATED: u32 = 1;
    pub const PARTIAL: u32 = 2;
    pub const INTEGRATED: u32 = 4;
    pub const STALLED: u32 = 8;
}

/// One counter's value, and how far it can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reading {
    pub(super) exact: u64,
    pub(super) quantity: Quantity,
    pub(super) flags: u32,
    pub(super) breaks: u32,
}

impl Reading {
    /// The value in the counter's unit: joules, watts, degrees Celsius, or a plain number.
    pub fn value(&self) -> f64 {
        self.exact as f64 / steps_per_unit(self.quantity)
    }

    /// The value with no rounding: microjoules, microwatts, millionths of a degree, or the number.
    pub fn exact(&self) -> u64 {
        self.exact
    }

    /// How much the same counter has changed since `earlier`: for energy, the joules used.
    ///
    /// Each reading may be one update old, so this is only good over many
    /// [periods](super::Counter::period). It fails where energy may be missing between the two.
    pub fn since(&self, earlier: &Self) -> Result<f64, Error> {
        if self.breaks != earlier.breaks || self.is_stalled() || earlier.is_stalled() {
            return Err(Error::Interrupted);
        }
        let change = i128::from(self.exact) - i128::from(earlier.exact);
        Ok(change as f64 / steps_per_unit(self.quantity))
    }

    /// How often energy may have gone missing since the meter was opened: at a reset, a stall, a
    /// suspend or a gap long enough to hide a wrap.
    pub fn breaks(&self) -> u32 {
        self.breaks
    }

    /// It comes from the simulated node, and is no measurement.
    pub fn is_simulated(&self) -> bool {
        self.flags & flag::SIMULATED != 0
    }

    /// It is a total that lacks a sensor which could not be opened.
    pub fn is_partial(&self) -> bool {
        self.flags & flag::PARTIAL != 0
    }

    /// It is summed from samples of power, and so misses what happens between them.
    pub fn is_integrated(&self) -> bool {
        self.flags & flag::INTEGRATED != 0
    }

    /// The sensor has stopped updating, so the value is old.
    pub fn is_stalled(&self) -> bool {
        self.flags & flag::STALLED != 0
    }

    #[doc(hidden)]
    pub fn flags(&self) -> u32 {
        self.flags
    }
}

pub(super) fn steps_per_unit(quantity: Quantity) -> f64 {
    if quantity == Quantity::Count { 1.0 } else { 1e6 }
}
