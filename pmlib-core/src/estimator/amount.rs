//! Energy with what is known about its error, in a form that adds up and in the form reported.

use std::ops::{AddAssign, BitOr, BitOrAssign, Range};

use super::why::Why;
use crate::wire::wire_struct;

/// What qualifies a figure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Flags(u64);
wire_struct!(Flags { 0 });

impl Flags {
    /// The joules come from the fit over many short calls, or over workers in different regions.
    pub const FITTED: Self = Self(1);
    /// No figure is likely to be within 25 %.
    pub const UNRESOLVED: Self = Self(2);
    /// Summed from power samples, so there are no bounds.
    pub const INTEGRATED: Self = Self(4);
    /// Part of the time is missing.
    pub const INCOMPLETE: Self = Self(8);
    /// A sensor or node that should be in the total could not be read.
    pub const PARTIAL: Self = Self(16);
    /// Other processes or threads were in other regions for much of the time.
    pub const SHARED: Self = Self(32);
    /// The region was still open at the end, or a call of it lacked its end.
    pub const UNFINISHED: Self = Self(64);
    /// The sensor has not yet reported on the latest moments.
    pub const PROVISIONAL: Self = Self(128);
    /// It overlaps others without nesting in them, so no sum includes it.
    pub const OVERLAPPING: Self = Self(256);
    /// Work that wasn't this job's took over 5 % of the node's CPU capacity.
    pub const CROWDED: Self = Self(512);

    const NAMES: [&'static str; 10] = [
        "fitted",
        "unresolved",
        "integrated",
        "incomplete",
        "partial",
        "shared",
        "unfinished",
        "provisional",
        "overlapping",
        "crowded",
    ];

    /// Whether any of `flags` is set.
    pub fn has(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    /// The flags' names, as in a JSON report.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        (0..).zip(Self::NAMES).filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, name)| name)
    }

    #[doc(hidden)]
    pub fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn when(self, condition: bool) -> Self {
        if condition { self } else { Self(0) }
    }

    /// With `PROVISIONAL` turned into `INCOMPLETE`, since nothing more will come.
    pub(crate) fn closed(self) -> Self {
        Self(self.0 & !Self::PROVISIONAL.0) | Self::INCOMPLETE.when(self.has(Self::PROVISIONAL))
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// A figure is given only where it is good to this fraction either way.
pub const RESOLVED_WITHIN: f64 = 0.25;

/// The joules and watts that a recording may hold. No sum or product of a few of them overflows.
pub const PLAUSIBLE: Range<f64> = 0.0..1e40;

/// Joules that can be added over domains, processes and nodes. Errors add in full, because the
/// parts of a job err together.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Amount {
    /// The best estimate for the time that was measured.
    pub joules: f64,
    /// Hard bounds for that time.
    pub low: f64,
    pub high: f64,
    /// A 95 % interval.
    pub likely_low: f64,
    pub likely_high: f64,
    /// `covered_weight / weight` is the fraction of the time that was measured. Each part counts by
    /// its power, so that joules over covered seconds stays the mean power when only one part has a
    /// gap.
    pub covered_weight: f64,
    pub weight: f64,
    pub flags: Flags,
    /// How much of the interval's half-width is there because workers got equal shares.
    pub split_doubt: f64,
    /// The cause to report if it turns out unresolved.
    pub why: Option<Why>,
}
wire_struct!(Amount {
    joules,
    low,
    high,
    likely_low,
    likely_high,
    covered_weight,
    weight,
    flags,
    split_doubt,
    why
});

impl Amount {
    /// States that the joules were measured in `covered` seconds out of `seconds`.
    pub(crate) fn cover(&mut self, covered: f64, seconds: f64) {
        // The nanowatt lets a domain that used nothing still say how long it was measured.
        let watts = if covered > 0.0 { self.joules / covered } else { 0.0 } + 1e-9;
        (self.covered_weight, self.weight) = (watts * covered, watts * seconds);
    }

    pub(crate) fn scaled(mut self, factor: f64) -> Self {
        self.numbers().into_iter().for_each(|number| *number *= factor);
        self
    }

    /// With its bounds and its interval each `joules` further out on both sides.
    pub(crate) fn widened(mut self, joules: f64) -> Self {
        (self.low, self.likely_low) =
            ((self.low - joules).max(0.0), (self.likely_low - joules).max(0.0));
        (self.high, self.likely_high) = (self.high + joules, self.likely_high + joules);
        self
    }

    pub(crate) fn flagged(mut self, flags: Flags) -> Self {
        self.flags |= flags;
        self
    }

    /// Whether arithmetic on real samples could have given it.
    pub(crate) fn is_plausible(mut self) -> bool {
        let is_bounded = !self.flags.has(Flags::INTEGRATED);
        self.numbers().into_iter().all(|number| PLAUSIBLE.contains(number))
            && (!is_bounded || (self.low..=self.high).contains(&self.joules))
    }

    pub(crate) fn is_measured(&self) -> bool {
        self.covered_weight > 0.0
    }

    fn numbers(&mut self) -> [&mut f64; 8] {
        let Self {
            joules,
            low,
            high,
            likely_low,
            likely_high,
            covered_weight,
            weight,
            split_doubt,
            ..
        } = self;
        [joules, low, high, likely_low, likely_high, covered_weight, weight, split_doubt]
    }

    /// The distance from the figure to the further end of its interval, less `split_doubt`.
    fn error(&self) -> f64 {
        (self.joules - self.likely_low).max(self.likely_high - self.joules) - self.split_doubt
    }

    /// The same figure, when all that is known of the split between workers is that it lies
    /// within `total`.
    pub(crate) fn anywhere_within(mut self, total: &Self) -> Self {
        let error = self.error();
        (self.low, self.likely_low, self.split_doubt) = (0.0, 0.0, 0.0);
        (self.high, self.likely_high) =
            (self.high.max(total.high), self.likely_high.max(total.likely_high));
        self.split_doubt = self.error() - error;
        self.flagged(Flags::SHARED)
    }

    /// The figure to report for something that lasted `seconds`.
    pub fn resolve(&self, seconds: f64) -> Energy {
        let mut flags = Flags(self.flags.0 & !Flags::FITTED.0);
        if !self.is_measured() {
            return Energy { flags, ..Energy::default() };
        }
        // Format 1 has no causes, and went by half of the interval.
        let half_width = (self.likely_high - self.likely_low) / 2.0;
        let error =
            if self.why.is_some() || self.split_doubt > 0.0 { self.error() } else { half_width };
        let resolved = error <= RESOLVED_WITHIN * self.joules;
        let fitted = resolved && self.flags.has(Flags::FITTED);
        flags |= Flags::FITTED.when(fitted) | Flags::UNRESOLVED.when(!resolved);
        let bounded = !flags.has(Flags::INTEGRATED);
        Energy {
            joules: resolved.then_some(self.joules),
            low: bounded.then_some(self.low),
            high: (bounded && !flags.has(Flags::INCOMPLETE | Flags::PROVISIONAL))
                .then_some(self.high),
            likely_low: resolved.then_some(self.likely_low),
            likely_high: resolved.then_some(self.likely_high),
            why: if resolved { None } else { self.why },
            fit_low: fitted.then_some(self.likely_low),
            fit_high: fitted.then_some(self.likely_high),
            covered_seconds: seconds * (self.covered_weight / self.weight).min(1.0),
            flags,
        }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, mut other: Self) {
        *self = self.flagged(other.flags);
        if self.why.is_none() || other.error() > self.error() {
            self.why = other.why.or(self.why);
        }
        self.numbers().into_iter().zip(other.numbers()).for_each(|(sum, part)| *sum += *part);
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// An energy and how far it can be trusted. What isn't known is `None`, never 0.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Energy {
    /// The best estimate.
    pub joules: Option<f64>,
    /// A hard lower bound on what the sensor saw. It doesn't cover calibration.
    pub low: Option<f64>,
    /// A hard upper bound.
    pub high: Option<f64>,
    /// The lower end of the 95 % interval of `joules`. It doesn't cover calibration either.
    pub likely_low: Option<f64>,
    /// The upper end of that interval.
    pub likely_high: Option<f64>,
    /// The cause, if it is unresolved.
    #[doc(hidden)]
    pub why: Option<Why>,
    /// The lower end of a fitted figure's 95 % interval.
    pub fit_low: Option<f64>,
    /// The upper end of a fitted figure's 95 % interval.
    pub fit_high: Option<f64>,
    /// How much of the time was measured.
    pub covered_seconds: f64,
    /// What qualifies the figure.
    pub flags: Flags,
}

impl Energy {
    /// The mean power over the time that was measured.
    pub fn watts(&self) -> Option<f64> {
        if self.covered_seconds > 0.0 { Some(self.joules? / self.covered_seconds) } else { None }
    }

    /// The joules, if they stand for all of the time.
    pub(crate) fn whole_joules(&self) -> Option<f64> {
        if self.flags.has(Flags::INCOMPLETE | Flags::PROVISIONAL) { None } else { self.joules }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exact(joules: f64, covered: f64, seconds: f64) -> Amount {
        let flags = Flags::INCOMPLETE.when(covered < seconds);
        let mut amount = Amount { joules, low: joules, high: joules, flags, ..Amount::default() };
        amount.cover(covered, seconds);
        amount
    }

    #[test]
    fn mean_power_stays_right_when_one_part_is_lost_halfway() {
        let (package, gpu) = (exact(300.0, 3.0, 3.0), exact(300.0, 1.5, 3.0));
        let total = [package, gpu].into_iter().sum::<Amount>().resolve(3.0);
        assert_eq!((total.joules, total.high), (Some(600.0), None));
        assert!((total.watts().unwrap() - 300.0).abs() < 1e-6);
    }

    #[test]
    fn time_that_was_never_measured_is_unknown_not_zero() {
        let energy = exact(0.0, 0.0, 2.0).resolve(2.0);
        assert_eq!((energy.joules, energy.low, energy.high), (None, None, None));
    }

    #[test]
    fn an_interval_wider_than_a_quarter_leaves_the_figure_unresolved() {
        assert_eq!(exact(100.0, 1.0, 1.0).widened(0.0).resolve(1.0).joules, Some(100.0));
        let wide =
            Amount { likely_low: 74.0, likely_high: 126.0, ..exact(100.0, 1.0, 1.0) }.resolve(1.0);
        assert!(wide.joules.is_none() && wide.flags.has(Flags::UNRESOLVED) && wide.low.is_some());
    }
}
