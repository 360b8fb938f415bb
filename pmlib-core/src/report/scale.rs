//! SI prefixes, for the report and for all else that the command prints.

use super::words::significant;

/// A power of a thousand and its prefix. One scale serves a whole column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scale {
    pub factor: f64,
    pub prefix: &'static str,
}

impl Scale {
    pub const ONE: Self = Self { factor: 1.0, prefix: "" };

    /// As [`Self::nearest`], but up to 10,000 needs no prefix.
    pub fn of(value: f64) -> Self {
        let size = value.abs();
        if !size.is_normal() || (1.0..1e4).contains(&size) {
            return Self::ONE;
        }
        Self::nearest(size)
    }

    /// The scale in which a positive `size` lies between 1 and 1000.
    pub(super) fn nearest(size: f64) -> Self {
        let thousands = (size.log10() / 3.0).floor().clamp(-4.0, 5.0) as i32;
        let prefixes = ["p", "n", "u", "m", "", "k", "M", "G", "T", "P"];
        Self { factor: 1e3_f64.powi(thousands), prefix: prefixes[(thousands + 4) as usize] }
    }

    /// The same for a time, which gets no prefix above a second.
    pub fn of_seconds(seconds: f64) -> Self {
        Self::of(seconds.abs().min(1.0))
    }

    /// `4.229 kJ`
    pub fn show(self, value: f64, unit: &str) -> String {
        format!("{} {}{unit}", significant(value / self.factor, 4), self.prefix)
    }
}
