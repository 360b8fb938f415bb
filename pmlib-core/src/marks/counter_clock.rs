//! `CLOCK_MONOTONIC` for one thread, at the cost of reading the processor's counter.
//!
//! Counts are extrapolated from a reading of the real clock for a quarter of a millisecond at most.
//! So nothing drifts, however the clock is slewed, and a suspend or a reset counter only causes a
//! new reading.

use crate::clock::{self, MICROSECOND, Nanos};

const HORIZON: Nanos = 250 * MICROSECOND;
/// A reading that took longer than this was interrupted.
const LONGEST_READING: Nanos = MICROSECOND;
/// A rate is trusted if it is within one part in this many of the one before.
const AGREEMENT: u64 = 500;
/// Rates are nanoseconds for each count, with this many binary places.
const RATE_BITS: u32 = 32;

/// The kernel's name for the counter that [`read_counter`] reads.
const CLOCK_SOURCE: Option<&str> = if cfg!(target_arch = "x86_64") {
    Some("tsc")
} else if cfg!(target_arch = "aarch64") {
    Some("arch_sys_counter")
} else {
    None
};

/// Whether the kernel keeps time by the counter, and so has found it steady and alike on all cores.
pub fn kernel_trusts_the_counter() -> bool {
    let path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    std::fs::read_to_string(path).is_ok_and(|source| Some(source.trim()) == CLOCK_SOURCE)
}

#[inline(always)]
fn read_counter() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is called only where `clock_gettime` runs the same instruction.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    return unsafe {
        let count;
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) count, options(nomem, nostack));
        count
    };
    #[allow(unreachable_code, reason = "other processors use the kernel's clock")]
    0
}

/// One thread's clock, which extrapolates from its last reading of the kernel's.
#[derive(Default)]
pub struct CounterClock {
    /// The anchor: a count, and the time that it stands for.
    count: u64,
    time: Nanos,
    rate: u64,
    /// For how many counts the anchor holds. 0 while there is no rate to trust.
    reach: u64,
    /// The count and the time from which the next rate is measured.
    reading: (u64, Nanos),
    uses_counter: bool,
}

impl CounterClock {
    pub fn new(uses_counter: bool) -> Self {
        Self { uses_counter, ..Self::default() }
    }

    #[inline(always)]
    pub fn now(&mut self) -> Nanos {
        if !self.uses_counter {
            return clock::now();
        }
        self.time_at(read_counter(), || (clock::now(), read_counter()))
    }

    /// `read` gives the real clock, and the count just after.
    #[inline(always)]
    fn time_at(&mut self, count: u64, read: impl FnOnce() -> (Nanos, u64)) -> Nanos {
        let passed = count.wrapping_sub(self.count);
        if passed < self.reach { self.after(passed) } else { self.anchor(count, read) }
    }

    #[inline(always)]
    fn after(&self, counts: u64) -> Nanos {
        self.time + ((counts * self.rate) >> RATE_BITS)
    }

    /// Reads the real clock, extrapolates from there on, and measures the rate anew if that is due.
    #[cold]
    fn anchor(&mut self, before: u64, read: impl FnOnce() -> (Nanos, u64)) -> Nanos {
        let ((time, after), furthest) = (read(), self.after(self.reach));
        let took = after.wrapping_sub(before);
        (self.count, self.reach) = (before.wrapping_add(took / 2), 0);
        // An extrapolation may have run a little ahead, and time must not go back.
        self.time = if furthest <= time + LONGEST_READING { time.max(furthest) } else { time };
        let (counts, passed) =
            (self.count.wrapping_sub(self.reading.0), time.saturating_sub(self.reading.1));
        if passed >= HORIZON / 2 {
            let rate = (u128::from(passed) << RATE_BITS) / u128::from(counts.max(1));
            let rate = u64::try_from(rate).unwrap_or(0);
            let is_steady = rate.abs_diff(self.rate) < rate / AGREEMENT;
            if is_steady && took.saturating_mul(rate) <= LONGEST_READING << RATE_BITS {
                self.reach = (HORIZON << RATE_BITS) / rate;
            }
            (self.rate, self.reading) = (rate, (self.count, time));
        }
        self.time
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::SECOND;
    use crate::simulation::random::Random;

    #[test]
    fn times_stay_true_for_a_day_of_slews_interruptions_suspends_and_resets() {
        for (seed, hertz) in [(1, 3.1e9), (2, 1e9), (3, 19.2e6)] {
            let (mut random, mut clock) = (Random(seed), CounterClock::new(true));
            let (mut time, mut count, mut slew) = (1000 * SECOND, 5e12, 1.0);
            let (mut last, mut calls, mut readings) = (0, 0, 0);
            while time < 87_400 * SECOND {
                let is_pause = random.chance(1e-3);
                let step = random.nanos(20, if is_pause { 400 * SECOND } else { 4000 });
                (time, count) = (time + step, count + step as f64 * 1e-9 * hertz * slew);
                if random.chance(1e-4) {
                    slew = 1.0 + (random.nanos(0, 1000) as f64 - 500.0) * 1e-6;
                }
                // In a suspend the clock stands still, and the counter runs on or starts again.
                if random.chance(1e-4) {
                    count = if random.chance(0.5) { count + 60.0 * hertz } else { hertz };
                }
                let (asked, before) = (time, count as u64);
                let given = clock.time_at(before, || {
                    let took = if random.chance(0.01) { random.nanos(0, 3_000_000) } else { 40 };
                    let shown = time + random.nanos(0, took + 1);
                    (time, count) = (time + took, count + took as f64 * 1e-9 * hertz * slew);
                    readings += 1;
                    (shown, count as u64)
                });
                let allowed = asked - 2 * MICROSECOND..time + 2 * MICROSECOND;
                assert!(allowed.contains(&given), "{given} is not in {allowed:?}");
                assert!(given >= last, "it went back by {}", last - given);
                (last, calls) = (given, calls + 1);
            }
            assert!(readings < calls / 5, "{readings} readings in {calls} calls at {hertz} Hz");
        }
    }

    #[test]
    fn this_machines_counter_agrees_with_its_clock() {
        let mut counter = CounterClock::new(kernel_trusts_the_counter());
        for _ in 0..500_000 {
            let (before, given, after) = (clock::now(), counter.now(), clock::now());
            assert!((before - 5 * MICROSECOND..after + 5 * MICROSECOND).contains(&given));
        }
    }
}
