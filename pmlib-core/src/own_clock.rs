//! Recovers the clock of a controller that adds up power samples, as Cray EX's does.
//!
//! Each of its energy steps is the new power value times the time since its last sample, and it
//! shows them late and unevenly. So energy over power gives the time between two samples, and the
//! times at which they show only tie the sum of those to our clock:
//!
//! ```text
//! c_i = the sum of energy / power up to sample i
//! t_i = c_i + mean(shown_j - c_j) - 1.6 sd(shown_j - c_j)
//! ```
//!
//! The mean is over 33 samples around `i`, with triangular weights. The variance behind the last
//! term, which stands for the samples' mean age, is smoothed further.

use std::collections::VecDeque;

use crate::clock::{MILLISECOND, Nanos, SECOND, seconds};
use crate::timeline::{Sample, Stream};
use crate::wire::wire_struct;

/// The domain whose energy and power give the clock: the node, which Cray's backend lists first.
const TIMED_DOMAIN: usize = 0;
/// A sample's time rests on this many neighbours on each side.
const NEIGHBOURS: usize = 16;
/// The standard deviation of the recovered times' common error, in seconds: the scatter of the
/// ages, 63 ms, averaged over the neighbours.
pub const WANDER: f64 = 0.017;
/// A sample's mean age when it shows, in standard deviations of its age: 100 ms on Frontier.
const AGE_IN_DEVIATIONS: f64 = 1.6;
/// The forgetting factor of the sums in `ClockTest`, for each sample.
const FORGETTING: f64 = 0.995;
/// In fewer samples than this, a true counter may pass the test by chance.
const SAMPLES_TO_BE_SURE: f64 = 100.0;

/// The standard deviation of so many recovered seconds, as a fraction of them. The wander takes
/// about `NEIGHBOURS` samples to change.
pub fn relative_clock_error(seconds: f64) -> f64 {
    const TIME_TO_CHANGE: f64 = 1.6;
    WANDER / (TIME_TO_CHANGE * seconds.max(TIME_TO_CHANGE)).sqrt()
}

/// Exponentially weighted sums, from which to tell such a controller from a true counter.
#[derive(Debug, Clone, Copy, Default)]
struct ClockTest {
    count: f64,
    /// Squared changes in the logarithm of the power value.
    power_changes: f64,
    /// The same for the rate: the energy over the time between showings.
    rate_changes: f64,
    /// The square of the logarithm of rate over power.
    ratios: f64,
    /// That logarithm times the change in the power's.
    ratios_by_change: f64,
    /// Energy over power.
    own_seconds: f64,
    /// The time between showings.
    shown_seconds: f64,
}
wire_struct!(ClockTest {
    count,
    power_changes,
    rate_changes,
    ratios,
    ratios_by_change,
    own_seconds,
    shown_seconds
});

impl ClockTest {
    /// Whether the rate is rougher than the power, for no other reason. A true counter's rate is a
    /// mean, and so is smoother, unless the power value lags: then their ratio correlates with the
    /// power's changes.
    fn finds_own_clock(&self, greatest_age: f64) -> bool {
        let is_rougher = self.rate_changes > self.power_changes + 0.02 * self.count;
        let follows_changes =
            self.ratios_by_change.powi(2) > 0.25 * self.ratios * self.power_changes;
        let drift = (self.own_seconds - self.shown_seconds).abs();
        let keeps_time = drift < greatest_age + 0.05 * self.shown_seconds;
        self.count >= 3.0 && is_rougher && !follows_changes && keeps_time
    }
}

/// A sample as it showed.
#[derive(Debug, Clone, Copy, Default)]
struct ShownSample {
    at: Nanos,
    /// The controller's seconds since the sample before, if they can be worked out.
    step: Option<f64>,
    /// The logarithms of the power value and of the rate, if the sample is well timed.
    logarithms: Option<(f64, f64)>,
}
wire_struct!(ShownSample { at, step, logarithms });

/// Passes samples on in order, and says whether it gave each a better time. Those of a sensor that
/// may have its own clock come out some samples late.
#[derive(Debug, Clone, Default)]
pub struct OwnClock {
    /// The samples that have yet to be passed on. They are the latest of `shown`.
    waiting: VecDeque<Sample>,
    shown: VecDeque<ShownSample>,
    test: ClockTest,
    last_at: Nanos,
    last_spread: Nanos,
    /// The running variance of the samples' ages.
    age_variance: Option<f64>,
}
wire_struct!(OwnClock { waiting, shown, test, last_at, last_spread, age_variance });

impl OwnClock {
    pub fn add(&mut self, stream: &Stream, sample: Sample, mut pass_on: impl FnMut(Sample, bool)) {
        if !stream.dynamics.may_have_own_clock {
            return pass_on(sample, false);
        }
        let shown = self.observe(&sample, stream);
        self.shown.push_back(shown);
        self.waiting.push_back(sample);
        if self.waiting.len() > NEIGHBOURS {
            self.pass_on_next(stream, &mut pass_on);
        }
    }

    /// Passes on the samples that still wait for their later neighbours.
    pub fn flush(&mut self, stream: &Stream, mut pass_on: impl FnMut(Sample, bool)) {
        while !self.waiting.is_empty() {
            self.pass_on_next(stream, &mut pass_on);
        }
    }

    /// Adds a sample to the test's sums.
    fn observe(&mut self, sample: &Sample, stream: &Stream) -> ShownSample {
        let domain = TIMED_DOMAIN;
        let (at, previous) = (sample.timing.at, self.shown.back().copied());
        let spread = std::mem::replace(&mut self.last_spread, sample.timing.spread);
        let watts = sample.microwatts.get(domain).copied().flatten().map(|it| it as f64 / 1e6);
        let (Some(previous), Some(joules @ 1e-9..), Some(watts @ 1e-9..)) =
            (previous.filter(|it| it.at < at), sample.joules(domain), watts)
        else {
            return ShownSample { at, ..ShownSample::default() };
        };
        let (step, length) = (joules / watts, seconds(at - previous.at));
        let quantum = stream.domains.get(domain).map_or(0.0, |it| it.quantum_joules());
        let is_sharp = spread.max(sample.timing.spread) < 10 * MILLISECOND;
        // A counter's coarse steps make its rate rough too.
        let is_fine = watts * seconds(stream.dynamics.period) >= 8.0 * quantum;
        let logarithms = (is_sharp && is_fine).then(|| (watts.ln(), (joules / length).ln()));
        let test = &mut self.test;
        let fade = |sum: &mut f64, part: f64| *sum = FORGETTING * *sum + part;
        fade(&mut test.own_seconds, step);
        fade(&mut test.shown_seconds, length);
        if let Some((now, before)) = logarithms.zip(previous.logarithms) {
            let (change, ratio) = (now.0 - before.0, now.1 - now.0);
            fade(&mut test.count, 1.0);
            fade(&mut test.power_changes, change * change);
            fade(&mut test.rate_changes, (now.1 - before.1).powi(2));
            fade(&mut test.ratios, ratio * ratio);
            fade(&mut test.ratios_by_change, ratio * change);
        }
        let is_possible = (step - length).abs() <= seconds(stream.dynamics.greatest_age);
        ShownSample { at, step: is_possible.then_some(step), logarithms }
    }

    fn pass_on_next(&mut self, stream: &Stream, pass_on: &mut impl FnMut(Sample, bool)) {
        let index = self.shown.len().saturating_sub(self.waiting.len());
        let Some(mut sample) = self.waiting.pop_front() else { return };
        let greatest_age = stream.dynamics.greatest_age;
        let is_retimed = self.test.finds_own_clock(seconds(greatest_age))
            && (self.test.count >= SAMPLES_TO_BE_SURE || self.has_impossible_rates())
            && index < self.shown.len();
        let timing = &mut sample.timing;
        if is_retimed {
            let (offset, variance) = self.offset_of(index);
            let known = self.age_variance.unwrap_or(variance);
            self.age_variance = Some(known + (variance - known) / (2 * NEIGHBOURS) as f64);
            let change = (offset - AGE_IN_DEVIATIONS * known.sqrt()) * SECOND as f64;
            let most = greatest_age as f64;
            timing.at = timing.at.saturating_add_signed(change.clamp(-most, most / 4.0) as i64);
            timing.spread = timing.spread.min(MILLISECOND);
        }
        timing.at = timing.at.max(self.last_at + 1);
        self.last_at = timing.at;
        if index >= NEIGHBOURS {
            self.shown.pop_front();
        }
        pass_on(sample, is_retimed);
    }

    /// Whether an eighth of the rates lie outside the range of the power values around them. A true
    /// counter's rate is a mean of the power, so it seldom does.
    fn has_impossible_rates(&self) -> bool {
        const MARGIN: f64 = 0.1;
        let logarithms = || self.shown.iter().filter_map(|it| it.logarithms);
        let powers = || logarithms().map(|(power, _)| power);
        let range =
            powers().fold(f64::MAX, f64::min) - MARGIN..powers().fold(f64::MIN, f64::max) + MARGIN;
        8 * logarithms().filter(|(_, rate)| !range.contains(rate)).count() >= logarithms().count()
    }

    /// How much later the sample would have shown at its neighbours' mean age, and the variance
    /// of their ages. Near neighbours count most, so that the offset changes smoothly.
    fn offset_of(&self, index: usize) -> (f64, f64) {
        let (mut weights, mut sum, mut squares) = (NEIGHBOURS as f64 + 1.0, 0.0, 0.0);
        for is_later in [false, true] {
            let (mut here, mut own_seconds) = (index, 0.0);
            for weight in (1..=NEIGHBOURS).rev().map(|weight| weight as f64) {
                let next = if is_later { here + 1 } else { here.wrapping_sub(1) };
                let step = self.shown.get(next.max(here)).and_then(|shown| shown.step);
                let Some((step, other)) = step.zip(self.shown.get(next)) else { break };
                own_seconds += if is_later { step } else { -step };
                let offset = seconds(other.at) - seconds(self.shown[index].at) - own_seconds;
                (weights, sum) = (weights + weight, sum + weight * offset);
                (squares, here) = (squares + weight * offset * offset, next);
            }
        }
        let mean = sum / weights;
        (mean, (squares / weights - mean * mean).max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dynamics::Dynamics;
    use crate::timeline::Timing;

    #[test]
    fn a_true_counter_beside_an_instant_power_value_is_never_retimed() {
        let period = 100 * MILLISECOND;
        let dynamics =
            Dynamics { may_have_own_clock: true, ..Dynamics::of_counter(period, 4 * period) };
        let stream = Stream { dynamics, ..Stream::default() };
        let mut retimed_runs = 0;
        for run in 0..500_u64 {
            // Phases of 40 ms on average, each with one of three powers.
            let watts_at = |ms: u64| {
                [100, 100, 160, 300][crate::host::identity::digest((run, ms / 40)) as usize % 4]
            };
            let (mut clock, mut is_retimed) = (OwnClock::default(), false);
            for update in 1..200 {
                let sample = Sample {
                    timing: Timing::exactly(update * period),
                    microjoules: vec![
                        (100 * update - 100..100 * update).map(watts_at).sum::<u64>() * 1000,
                    ],
                    microwatts: vec![Some(watts_at(100 * update) * 1_000_000)],
                    ..Sample::default()
                };
                clock.add(&stream, sample, |_, is| is_retimed |= is);
            }
            retimed_runs += u32::from(is_retimed);
        }
        assert_eq!(retimed_runs, 0);
    }
}
