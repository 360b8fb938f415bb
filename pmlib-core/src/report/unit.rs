//! Energies as the table prints them.

use super::scale::Scale;
use super::words::{printable, significant};
use crate::estimator::{Energy, Flags};

pub fn with_prefix(value: f64, unit: &str) -> String {
    let Scale { factor, prefix } = Scale::nearest(value.max(1.0));
    format!("{} {prefix}{}", significant(value / factor, 3), printable(unit))
}

/// One unit of energy for the whole report.
#[derive(Clone, Copy)]
pub struct Unit {
    /// How many joules it is.
    pub joules: f64,
    pub prefix: &'static str,
}

/// The distance to the further end of the 95% interval, so that `+-` covers both ends.
fn error_of(energy: &Energy) -> Option<f64> {
    let (joules, low, high) = (energy.joules?, energy.likely_low?, energy.likely_high?);
    Some((joules - low).max(high - joules)).filter(|&error| error > 0.0)
}

/// The hard bounds of an energy that has no figure.
pub fn bounds_if_unresolved(energy: &Energy) -> Option<(f64, f64)> {
    if energy.joules.is_none() { energy.low.zip(energy.high) } else { None }
}

impl Unit {
    pub fn for_total(total: &Energy) -> Self {
        let joules = total.joules.or(total.low).unwrap_or(0.0);
        let Scale { factor, prefix } = Scale::nearest((joules / 10.0).max(1.0));
        Self { joules: factor, prefix }
    }

    /// The figure, down to its error's second digit. No sensor's calibration supports more than
    /// four.
    pub fn number(self, energy: &Energy) -> String {
        let Some(joules) = energy.joules else {
            return if energy.flags.has(Flags::UNRESOLVED) { "unresolved" } else { "unknown" }
                .into();
        };
        let magnitude = |joules: f64| (joules / self.joules).log10().floor();
        let digits =
            error_of(energy).map_or(4.0, |error| magnitude(joules) - magnitude(error) + 2.0);
        let mark = if energy.flags.has(Flags::FITTED) { "~" } else { "" };
        format!("{mark}{}", significant(joules / self.joules, digits.clamp(2.0, 4.0) as usize))
    }

    pub fn with_name(self, energy: &Energy) -> String {
        let number = self.number(energy);
        if energy.joules.is_some() { format!("{number} {}J", self.prefix) } else { number }
    }

    pub fn error(self, energy: &Energy) -> Option<String> {
        error_of(energy).map(|error| significant(error / self.joules, 2))
    }

    /// The error, or else the hard bounds of an unresolved figure.
    pub fn error_or_bounds(self, energy: &Energy) -> String {
        let bounds = bounds_if_unresolved(energy);
        let shown = |joules: f64| significant(joules / self.joules, 3);
        let bounds = bounds.map(|(low, high)| format!("{}..{}", shown(low), shown(high)));
        self.error(energy).or(bounds).unwrap_or_default()
    }
}
