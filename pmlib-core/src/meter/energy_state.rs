//! One domain's energy so far, which only rises.

use super::power_estimator::{PowerEstimator, SeenUpdate};
use crate::clock::Nanos;
use crate::odometer::Odometer;
use crate::sensor::{Domain, Sensor};

/// What a reader gets from a domain's [`DomainEnergy`].
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct EnergySoFar {
    pub microjoules: u64,
    /// From the last updates of energy.
    pub microwatts: Option<u64>,
    /// How often the value has changed.
    pub updates: u64,
    pub breaks: u32,
    pub is_stalled: bool,
}

/// A reading, and the instants between which it was taken.
#[derive(Debug, Clone, Copy)]
pub(super) struct TimedReading {
    pub count: u64,
    pub began: Nanos,
    pub ended: Nanos,
}

/// Adds up one domain's readings, and derives its power from them.
#[derive(Debug, Clone, Copy)]
pub(super) struct DomainEnergy {
    pub so_far: EnergySoFar,
    pub odometer: Odometer,
    pub last: Option<TimedReading>,
    power_estimator: PowerEstimator,
    changed_at: Nanos,
    micros_per_count: u64,
    period: Nanos,
}

impl DomainEnergy {
    /// For a domain that is read at least every `interval`.
    // Inlined, it is worked out for an absent interval too and then discarded, which valgrind reports.
    #[inline(never)]
    pub fn new(sensor: &Sensor, domain: &Domain, interval: Nanos) -> Option<Self> {
        let odometer = Odometer::new(sensor, domain, interval)?;
        let channel = &sensor.channels[odometer.channel()];
        Some(Self {
            so_far: EnergySoFar::default(),
            odometer,
            last: None,
            power_estimator: PowerEstimator::new(sensor.period, channel.resolution_micros),
            changed_at: 0,
            micros_per_count: channel.micros_per_count,
            period: sensor.period,
        })
    }

    /// Whether `count` is small enough to be kept in microjoules.
    pub fn can_hold(&self, count: u64) -> bool {
        count.checked_mul(self.micros_per_count).is_some()
    }

    pub fn add(&mut self, reading: TimedReading) {
        let step = self.odometer.advance(reading.count, reading.ended);
        let so_far = &mut self.so_far;
        let Some(last) = self.last.replace(reading) else {
            if !self.odometer.integrates() {
                so_far.microjoules = reading.count.saturating_mul(self.micros_per_count);
            }
            self.changed_at = reading.ended;
            return;
        };
        so_far.microjoules = so_far.microjoules.saturating_add(step.microjoules);
        let has_changed = step.microjoules > 0 || reading.count != last.count;
        if has_changed {
            so_far.updates += 1;
            self.changed_at = reading.ended;
        }
        let was_stalled = so_far.is_stalled;
        so_far.is_stalled = self.odometer.is_stalled();

        if step.broken {
            // A stall counts when it is noticed and when it ends, not at each read between.
            let stalls_on = was_stalled && so_far.is_stalled;
            so_far.breaks = so_far.breaks.saturating_add(u32::from(!stalls_on));
            self.power_estimator.reset();
        } else if has_changed && !self.odometer.integrates() {
            let unseen = reading.began.saturating_sub(last.began).min(self.period);
            let uncertainty = unseen + (reading.ended - reading.began);
            self.power_estimator.update(SeenUpdate {
                microjoules: so_far.microjoules,
                at: reading.ended,
                uncertainty,
            });
        } else if reading.ended - self.changed_at > self.odometer.stall_timeout() {
            self.power_estimator.note_idle();
        }
        so_far.microwatts = self.power_estimator.microwatts;
    }
}
