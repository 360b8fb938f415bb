//! From a region's tally to its figure, 95 % interval and flags, and the cause if it is unresolved.
//!
//! ```text
//! half-width = sqrt(tally's error^2 + recovered clock's error^2 + least error^2) + unchecked
//! ```
//!
//! `unchecked` is for calls that are too few or too short for the fit to be tested: up to all of
//! the figure by time. The figure and its interval are then clamped to the hard bounds.

use super::amount::{Amount, Flags, RESOLVED_WITHIN};
use super::tally::{Bias, Tally};
use super::why::Why;
use crate::clock::seconds;
use crate::own_clock::{WANDER, relative_clock_error};
use crate::timeline::{Stream, StreamDomain};

/// A region is `shared` if this fraction of the node's workers was elsewhere while it was open.
const MANY_ELSEWHERE: f64 = 0.15;
/// Calls that the sensor mixes this much with their neighbours rest on the fit, which takes
/// `MANY_CALLS` to check.
const MUCH_MIXED: f64 = 0.35;
const MANY_CALLS: u64 = 10;
/// Below this much mixing, the fit has no effect on a figure.
const HARDLY_MIXED: f64 = 0.03;
/// No figure is claimed to be closer than this fraction, unless its bounds are. A sensor's own
/// noise can't be told from changes in power, and a power reading has more of it.
const LEAST_ERROR: f64 = 0.001;
/// A longer run than this is no useful advice, in seconds.
const LONGEST_ADVISED_RUN: f64 = 6.0 * 3600.0;

/// What is known of a region and its sensor, apart from its tallies.
#[derive(Clone, Copy)]
pub struct RegionFacts<'a> {
    pub stream: &'a Stream,
    pub calls: u64,
    /// Summed over its workers.
    pub worker_seconds: f64,
    pub run_seconds: f64,
    /// Of the domain, over the run.
    pub mean_watts: f64,
    /// The figure is the node's total.
    pub is_total: bool,
    pub has_own_clock: bool,
}

impl RegionFacts<'_> {
    fn call_seconds(&self) -> f64 {
        self.worker_seconds / self.calls.max(1) as f64
    }

    /// Whether the calls are shorter than the doubt about when the sensor's samples were taken. The
    /// fit takes those times as known, so it would blur such calls and not notice.
    fn is_too_fine(&self) -> bool {
        let Stream { dynamics, spacing, averaging, .. } = *self.stream;
        (self.has_own_clock || self.stream.is_integrated())
            && self.call_seconds() < seconds(dynamics.period.max(spacing).max(averaging / 4))
    }

    /// Whether polling more often would make rows shorter than a few calls.
    fn could_be_polled_closer(&self) -> bool {
        let [period, spacing] = [self.stream.dynamics.period, self.stream.spacing].map(seconds);
        let finest = period.max(1e-3);
        !self.stream.is_integrated() && spacing > 2.0 * finest && self.call_seconds() > finest / 4.0
    }
}

impl Tally {
    pub fn is_shared(&self) -> bool {
        self.alone < (1.0 - MANY_ELSEWHERE) * self.covered
    }

    /// The whole node's mean power while the region was open.
    pub fn node_watts(&self) -> Option<f64> {
        let beside_others = ((self.covered - self.alone) / self.mixed.max(1e-12)).clamp(0.0, 1.0);
        let joules = self.joules + beside_others * (self.by_time - self.joules);
        (self.covered > 0.0).then(|| joules.max(0.0) / self.covered)
    }

    /// The fraction of its energy that the sensor mixes with that of earlier and later moments.
    fn blurring(&self) -> f64 {
        (self.mixed - (self.covered - self.alone)) / self.alone.max(1e-12)
    }

    /// Whether it was beside other workers' regions, whose power the fit can't tell from its own,
    /// in calls long enough for an equal split to mean something.
    pub fn needs_equal_split(&self, facts: RegionFacts) -> bool {
        let is_long = facts.call_seconds() >= 3.0 * seconds(facts.stream.spacing);
        self.is_shared() && is_long && self.error() > RESOLVED_WITHIN * self.joules
    }

    /// The half-width that the errors of a recovered clock add. That clock runs fast or slow for a
    /// while, and it moves each call's edges by more than the fit can tell from smoothing.
    fn clock_error(&self, facts: RegionFacts) -> f64 {
        let contrast = (self.joules - facts.mean_watts * self.covered).abs();
        let at_edges = contrast * (1.5 * WANDER / facts.call_seconds()).min(1.0);
        // With few calls, the variance at their edges already covers the moved edges.
        (f64::from(facts.calls >= MANY_CALLS) * at_edges)
            .hypot(2.0 * relative_clock_error(self.covered) * self.joules)
    }

    /// The figure, with its bounds and interval. `equal_split` takes the place of the fit's figure.
    pub fn amount(
        &self,
        domain: &StreamDomain,
        facts: RegionFacts,
        equal_split: Option<f64>,
    ) -> Amount {
        // A power sensor's total stands even for a short job: the report warns of its averaging.
        let is_exempt = facts.is_total && domain.integrated;
        let is_vague = is_exempt && self.error() > RESOLVED_WITHIN / 2.0 * self.joules;
        let equal_split = equal_split.or(is_vague.then_some(self.by_time));
        // Steady power fits any response, so a few calls can't show that a reading is sharper than
        // its stated window.
        let trusts_stated_window = domain.integrated && facts.calls < MANY_CALLS && !facts.is_total;
        let stated_blurring =
            seconds(facts.stream.dynamics.window.usual) / facts.call_seconds().max(1e-9);
        let blurring =
            self.blurring().max(if trusts_stated_window { stated_blurring } else { 0.0 });
        let is_few = blurring > MUCH_MIXED && facts.calls < MANY_CALLS;
        let is_unchecked = !is_exempt && (is_few || facts.is_too_fine());
        // Hard bounds hold for what the sensor saw, and a part-time one may have missed this much.
        // If the loop is locked to it, it may always miss the same part.
        let locked = f64::from(self.sampling_variance > 0.0) * self.bias(Bias::SteadyMix);
        let missed = 4.0 * self.sampling_variance.sqrt() + locked;
        let (low, high) = if domain.integrated {
            (0.0, f64::MAX)
        } else {
            ((self.low - missed).max(0.0), self.high.max(self.low) + missed)
        };
        let bounded = |joules: f64| joules.max(low).min(high);
        let joules = bounded(equal_split.unwrap_or(self.joules));
        let unchecked =
            f64::from(is_unchecked) * self.by_time.abs() * (3.0 * blurring).clamp(0.0, 1.0);
        let clock_error = if facts.has_own_clock { self.clock_error(facts) } else { 0.0 };
        let least = self.joules * if domain.integrated { 5.0 * LEAST_ERROR } else { LEAST_ERROR };
        // Around a few calls, the biases are measured from the very same rough samples as the
        // noise, so adding them in full would count that roughness twice.
        let is_rough = facts.has_own_clock && facts.calls < MANY_CALLS;
        let biases: f64 = self.biases.iter().sum();
        let own_error = if is_rough { (self.error() - biases).hypot(biases) } else { self.error() };
        // A figure outside the hard bounds, such as a negative one, is off by that much at least.
        let error = (own_error.hypot(clock_error).hypot(least) + unchecked)
            .max(2.0 * (self.joules - bounded(self.joules)).abs());
        let likely_low = bounded(self.joules - error).min(joules);
        let likely_high = bounded(self.joules + error).max(joules);
        let is_repeated = facts.calls >= MANY_CALLS && self.mixed > HARDLY_MIXED * self.covered;
        let is_fitted = (is_repeated || self.is_shared()) && self.modelled > self.covered / 2.0;
        let flags = Flags::FITTED.when(is_fitted && equal_split.is_none())
            | Flags::SHARED.when(self.is_shared())
            | Flags::INTEGRATED.when(domain.integrated)
            | Flags::INCOMPLETE.when(self.met_a_gap);
        let mut amount = Amount {
            joules,
            low: if domain.integrated { 0.0 } else { low },
            high: if domain.integrated { 0.0 } else { high },
            likely_low,
            likely_high,
            split_doubt: equal_split
                .map_or(0.0, |_| (joules - likely_low).max(likely_high - joules)),
            flags,
            why: Some(self.why(facts)),
            ..Amount::default()
        };
        amount.cover(self.covered, self.covered + self.missing);
        amount
    }

    /// Whether its share changes far less from row to row than calls of its length would by chance.
    fn is_locked(&self, facts: RegionFacts) -> bool {
        let filled = (facts.call_seconds() / seconds(facts.stream.spacing)).min(0.5);
        !self.is_shared()
            && self.modelled > 0.0
            && self.share_changes < 0.1 * filled.powi(2) * self.mixed
    }

    /// The cause to report if the figure is unresolved.
    fn why(&self, facts: RegionFacts) -> Why {
        // The figure itself may be far off, so it is taken to be near its share by time.
        let notable = RESOLVED_WITHIN / 2.0 * self.joules.max(self.by_time / 3.0).min(self.by_time);
        let is_tiny = facts.call_seconds() < seconds(facts.stream.spacing) / 20.0;
        let (noise, response) = (self.noise(), self.bias(Bias::Response));
        // A shift within the noise is no sign of anything.
        let uneven = self.bias(Bias::UnevenPower) + (self.shift.abs() - noise).max(0.0);
        let [column_limit, few_rows, steady] =
            [Bias::ColumnLimit, Bias::FewRows, Bias::SteadyMix].map(|it| self.bias(it));
        // The noise must leave room for the other errors.
        let needed = facts.run_seconds * (noise / (0.8 * notable)).powi(2).max(2.0);
        let or_poll_closer = |why| if facts.could_be_polled_closer() { Why::Interval } else { why };
        if column_limit > notable.max(few_rows) && facts.calls >= MANY_CALLS {
            if is_tiny { or_poll_closer(Why::TinyCalls) } else { Why::TooManyRegions }
        } else if few_rows > notable || facts.calls < MANY_CALLS {
            or_poll_closer(Why::TooFewCalls)
        } else if facts.has_own_clock {
            Why::UnevenSensor
        } else if facts.is_too_fine() {
            Why::SlowReading
        } else if steady > notable || self.is_locked(facts) {
            or_poll_closer(if is_tiny { Why::TinyCalls } else { Why::Locked })
        } else if noise > notable.min(response.max(uneven)).max(uneven / 2.0).max(response / 3.0) {
            let is_within_reach = needed <= LONGEST_ADVISED_RUN;
            or_poll_closer(if is_within_reach { Why::ShortRun { needed } } else { Why::TinyCalls })
        } else if uneven > response {
            Why::UnevenPower
        } else {
            Why::TooRegular
        }
    }
}
