//! How late and how smoothed a sensor's values may be. Each backend states it for its kind.

use crate::clock::{MILLISECOND, Nanos};
use crate::wire::wire_record;

/// The range of a sensor's delay, window or lag.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Limits {
    pub least: Nanos,
    /// Taken where a run's own marks don't say otherwise.
    pub usual: Nanos,
    pub most: Nanos,
}
wire_record!(Limits { least, usual, most });

impl Limits {
    pub const fn exactly(value: Nanos) -> Self {
        Self { least: value, usual: value, most: value }
    }

    /// Usually 0.
    pub const fn up_to(most: Nanos) -> Self {
        Self { least: 0, usual: 0, most }
    }
}

/// The responses that a sensor may have. The default is an ideal one, which shows the true energy
/// at once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Dynamics {
    /// How often its values change.
    pub period: Nanos,
    /// Power shows in full within this time, after all delay and smoothing. Hard bounds allow for it.
    pub greatest_age: Nanos,
    /// From the end of a value's window until the value shows.
    pub delay: Limits,
    /// The time over which an update is a mean. A counter whose window is shorter than its period
    /// samples part-time.
    pub window: Limits,
    /// The time constant of a first-order filter before that.
    pub lag: Limits,
    /// It may add up power samples by a clock of its own, and show them unevenly, as Cray EX does.
    pub may_have_own_clock: bool,
    /// The limits are `pmlib probe`'s findings, not those of the sensor's kind.
    pub is_probed: bool,
}
wire_record!(Dynamics { period, greatest_age, delay, window, lag, may_have_own_clock, is_probed });

impl Dynamics {
    /// A counter that misses nothing and smooths nothing.
    pub const fn of_counter(period: Nanos, greatest_age: Nanos) -> Self {
        let (delay, window) = (Limits::up_to(greatest_age), Limits::exactly(period));
        let (lag, may_have_own_clock, is_probed) = (Limits::exactly(0), false, false);
        Self { period, greatest_age, delay, window, lag, may_have_own_clock, is_probed }
    }

    /// A processor's own energy register. No delay has been published, so it gets ten periods.
    pub const fn of_register() -> Self {
        Self::of_counter(MILLISECOND, 10 * MILLISECOND)
    }

    /// A counter that firmware sums from samples, which may be short or smoothed.
    pub fn of_firmware_counter(period: Nanos, greatest_age: Nanos) -> Self {
        Self {
            window: Limits { least: period / 20, usual: period, most: period },
            lag: Limits::up_to(greatest_age / 4),
            ..Self::of_counter(period, greatest_age)
        }
    }

    /// A power reading that is a mean over at most `averaging`, and is held for a period.
    pub fn of_power_reading(period: Nanos, averaging: Nanos, longest_lag: Nanos) -> Self {
        Self {
            period,
            greatest_age: 2 * period + averaging + longest_lag,
            delay: Limits { least: 0, usual: period / 2, most: 2 * period },
            window: Limits { least: 0, usual: averaging, most: averaging + period },
            lag: Limits::up_to(longest_lag),
            ..Self::default()
        }
    }
}
