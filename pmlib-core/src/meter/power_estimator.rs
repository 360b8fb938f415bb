//! Power from the last updates of an energy counter.

use crate::clock::{MILLISECOND, Nanos, SECOND};

/// Neither timing nor rounding may be more than one part in this many of a figure.
const PRECISION: u64 = 20;
/// Once there has been time for it, power is a mean over at least this long.
const WINDOW: Nanos = 50 * MILLISECOND;

/// An update, as it was seen.
#[derive(Debug, Clone, Copy)]
pub(super) struct SeenUpdate {
    pub microjoules: u64,
    pub at: Nanos,
    /// How long before `at` it may have come.
    pub uncertainty: Nanos,
}

/// Divides the energy between two updates by their time, once both are precise enough.
#[derive(Debug, Clone, Copy)]
pub(super) struct PowerEstimator {
    period: Nanos,
    resolution_micros: u64,
    /// Power is measured from the first, until the second is old enough to take its place.
    baselines: Option<(SeenUpdate, SeenUpdate)>,
    pub microwatts: Option<u64>,
}

impl PowerEstimator {
    pub fn new(period: Nanos, resolution_micros: u64) -> Self {
        Self { period, resolution_micros, baselines: None, microwatts: None }
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.period, self.resolution_micros);
    }

    /// Takes power to be 0: the counter has long stood still, and its domain can be switched off.
    pub fn note_idle(&mut self) {
        self.baselines = None;
        self.microwatts = self.microwatts.and(Some(0));
    }

    pub fn update(&mut self, update: SeenUpdate) {
        // A first update whose time a preemption made uncertain would delay the first figure.
        let is_usable = |(older, _): &(SeenUpdate, SeenUpdate)| {
            self.microwatts.is_some()
                || older.uncertainty <= 2 * self.period.max(update.uncertainty)
        };
        let (mut older, mut newer) = self.baselines.filter(is_usable).unwrap_or((update, update));
        if update.at - newer.at >= WINDOW && self.between(newer, update).is_some() {
            (older, newer) = (newer, update);
        }
        self.baselines = Some((older, newer));
        self.microwatts = self.between(older, update).or(self.microwatts);
    }

    fn between(&self, from: SeenUpdate, to: SeenUpdate) -> Option<u64> {
        let (time, microjoules) = (to.at - from.at, to.microjoules - from.microjoules);
        let is_precise = time > 4 * self.period
            && time / PRECISION >= from.uncertainty.max(to.uncertainty)
            && microjoules / PRECISION >= self.resolution_micros;
        let microwatts = || u128::from(microjoules) * u128::from(SECOND) / u128::from(time);
        is_precise.then(microwatts)?.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn steady_power_is_unknown_or_within_6_percent_however_it_is_polled(
            watts in 5_u64..900,
            gaps in prop::collection::vec(prop_oneof![1_000_u64..2_000_000, 0_u64..300_000_000], 1..200),
        ) {
            let (mut estimator, mut now, mut seen) = (PowerEstimator::new(MILLISECOND, 61), 0, 0);
            for gap in gaps.into_iter().chain([SECOND; 3]) {
                now += gap;
                let microjoules = now / MILLISECOND * watts * 1_000;
                if std::mem::replace(&mut seen, microjoules) != microjoules {
                    estimator.update(SeenUpdate { microjoules, at: now, uncertainty: gap.min(MILLISECOND) });
                }
                let error = estimator.microwatts.map_or(0, |it| it.abs_diff(watts * 1_000_000));
                prop_assert!(error <= watts * 60_000, "{:?} for {watts} W", estimator.microwatts);
            }
            prop_assert!(estimator.microwatts.is_some());
        }
    }

    #[test]
    fn power_follows_a_step_within_two_windows() {
        let (mut estimator, mut microjoules) = (PowerEstimator::new(MILLISECOND, 61), 0);
        for tick in 1..=1_100 {
            microjoules += if tick <= 1_000 { 100_000 } else { 300_000 };
            estimator.update(SeenUpdate {
                microjoules,
                at: tick * MILLISECOND,
                uncertainty: MILLISECOND,
            });
        }
        assert_eq!(estimator.microwatts, Some(300_000_000));
    }
}
