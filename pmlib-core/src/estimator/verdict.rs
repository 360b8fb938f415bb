//! From a region's tallies to what may be claimed of it, and the reason where that is nothing.

use super::amount::{Amount, Flags, RESOLVED_WITHIN};
use super::tally::{Bias, Tally};
use super::why::Why;
use crate::clock::seconds;
use crate::own_clock::{WANDER, stray_over};
use crate::timeline::{Stream, StreamDomain};

/// A region is `shared` if this fraction of the node's workers was elsewhere while it was open.
const MANY_ELSEWHERE: f64 = 0.15;
/// Calls that are this much mixed with their neighbours rest on the fit, which takes many calls
/// to check.
const MUCH_MIXED: f64 = 0.35;
const MANY_CALLS: u64 = 10;
/// Below this much mixing, the fit has no say in a figure.
const HARDLY_MIXED: f64 = 0.03;
/// No figure is claimed to be closer than this fraction, unless its bounds are. A sensor's own
/// noise can't be told from changes in power, and a power reading has more of it.
const LEAST_ERROR: f64 = 0.001;
/// A longer run than this is no useful advice, in seconds.
const LONGEST_ADVISED_RUN: f64 = 6.0 * 3600.0;

/// What is known of a region apart from its tallies.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub stream: &'a Stream,
    pub calls: u64,
    /// Summed over its workers.
    pub worker_seconds: f64,
    pub run_seconds: f64,
    /// Of the domain, over the run.
    pub mean_watts: f64,
    pub is_total: bool,
    pub has_own_clock: bool,
}

impl Circumstances<'_> {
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
    pub fn needs_equal_split(&self, known: Circumstances) -> bool {
        let is_long = known.call_seconds() >= 3.0 * seconds(known.stream.spacing);
        self.is_shared() && is_long && self.error() > RESOLVED_WITHIN * self.joules
    }

    /// The half-width that the errors of a recovered clock add. It runs fast or slow for a while,
    /// and it moves each call's edges by more than the fit can tell from smoothing.
    fn stray(&self, known: Circumstances) -> f64 {
        let contrast = (self.joules - known.mean_watts * self.covered).abs();
        let at_edges = contrast * (1.5 * WANDER / known.call_seconds()).min(1.0);
        // For a few calls, the noise at their edges stands for that.
        (f64::from(known.calls >= MANY_CALLS) * at_edges)
            .hypot(2.0 * stray_over(self.covered) * self.joules)
    }

    /// `equal_split` takes the place of the fit's figure.
    pub fn amount(
        &self,
        domain: &StreamDomain,
        known: Circumstances,
        equal_split: Option<f64>,
    ) -> Amount {
        // A power sensor's total stands even for a short job: the report warns of its averaging.
        let is_exempt = known.is_total && domain.integrated;
        let is_vague = is_exempt && self.error() > RESOLVED_WITHIN / 2.0 * self.joules;
        let equal_split = equal_split.or(is_vague.then_some(self.by_time));
        // Steady power fits any response, so a few calls can't show that a reading is sharper than
        // it is said to be.
        let is_said = domain.integrated && known.calls < MANY_CALLS && !known.is_total;
        let said = seconds(known.stream.dynamics.window.usual) / known.call_seconds().max(1e-9);
        let blurring = self.blurring().max(if is_said { said } else { 0.0 });
        let is_few = blurring > MUCH_MIXED && known.calls < MANY_CALLS;
        let is_unchecked = !is_exempt && (is_few || known.is_too_fine());
        // Hard bounds hold for what the sensor saw, and a part-time one may have missed this much.
        // If the loop is locked to it, it may always miss the same part.
        let locked = f64::from(self.sampling_variance > 0.0) * self.bias(Bias::SteadyMix);
        let missed = 4.0 * self.sampling_variance.sqrt() + locked;
        let (low, high) = match domain.integrated {
            true => (0.0, f64::MAX),
            false => ((self.low - missed).max(0.0), self.high.max(self.low) + missed),
        };
        let bounded = |joules: f64| joules.max(low).min(high);
        let joules = bounded(equal_split.unwrap_or(self.joules));
        let doubt = f64::from(is_unchecked) * self.by_time.abs() * (3.0 * blurring).clamp(0.0, 1.0);
        // A figure outside the hard bounds, such as a negative one, is off by that much at least.
        let stray = if known.has_own_clock { self.stray(known) } else { 0.0 };
        let least = self.joules * if domain.integrated { 5.0 * LEAST_ERROR } else { LEAST_ERROR };
        // Around a few calls, the biases are measured from the very same rough samples as the
        // noise, so adding them in full would count that roughness twice.
        let is_rough = known.has_own_clock && known.calls < MANY_CALLS;
        let biases: f64 = self.biases.iter().sum();
        let own_error = if is_rough { (self.error() - biases).hypot(biases) } else { self.error() };
        let error = (own_error.hypot(stray).hypot(least) + doubt)
            .max(2.0 * (self.joules - bounded(self.joules)).abs());
        let likely_low = bounded(self.joules - error).min(joules);
        let likely_high = bounded(self.joules + error).max(joules);
        let is_repeated = known.calls >= MANY_CALLS && self.mixed > HARDLY_MIXED * self.covered;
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
            why: Some(self.why(known)),
            ..Amount::default()
        };
        amount.cover(self.covered, self.covered + self.missing);
        amount
    }

    /// Whether its share changes far less from row to row than calls of its length would by chance.
    fn is_locked(&self, known: Circumstances) -> bool {
        let filled = (known.call_seconds() / seconds(known.stream.spacing)).min(0.5);
        !self.is_shared() && self.modelled > 0.0 && self.unrest < 0.1 * filled.powi(2) * self.mixed
    }

    fn why(&self, known: Circumstances) -> Why {
        // The figure itself may be far off, so it is taken to be near its share by time.
        let notable = RESOLVED_WITHIN / 2.0 * self.joules.max(self.by_time / 3.0).min(self.by_time);
        let is_tiny = known.call_seconds() < seconds(known.stream.spacing) / 20.0;
        let (noise, response) = (self.noise(), self.bias(Bias::Response));
        // A shift within the noise is no sign of anything.
        let uneven = self.bias(Bias::UnevenPower) + (self.shift.abs() - noise).max(0.0);
        let [no_room, few_rows, steady] =
            [Bias::NoRoom, Bias::FewRows, Bias::SteadyMix].map(|it| self.bias(it));
        // The noise must leave room for the other errors.
        let needed = known.run_seconds * (noise / (0.8 * notable)).powi(2).max(2.0);
        let or_poll_closer = |why| if known.could_be_polled_closer() { Why::Interval } else { why };
        if no_room > notable.max(few_rows) && known.calls >= MANY_CALLS {
            if is_tiny { or_poll_closer(Why::TinyCalls) } else { Why::TooManyRegions }
        } else if few_rows > notable || known.calls < MANY_CALLS {
            or_poll_closer(Why::TooFewCalls)
        } else if known.has_own_clock {
            Why::UnevenSensor
        } else if known.is_too_fine() {
            Why::SlowReading
        } else if steady > notable || self.is_locked(known) {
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
