//! The node's energy during a traced call, read off its total's steps.

use pmlib_core::internal::power::Step;
use pmlib_core::internal::report::RESOLVED_WITHIN;
use pmlib_core::internal::samples::Stream;
use pmlib_core::internal::time::{Nanos, Span, seconds};

/// With more points, every other one is dropped, and only longer calls get a figure.
const MOST_POINTS: usize = 1 << 19;
/// A call must last this many steps beyond the sensors' age, so that some show its own power.
const FEWEST_STEPS: Nanos = 2;

/// The whole node's energy during one call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CallEnergy {
    pub joules: f64,
    /// How far the call's two edges may have put it off.
    pub error: f64,
}

/// The running totals at the end of a step.
#[derive(Clone, Copy)]
struct CurvePoint {
    at: Nanos,
    /// Both count from the start.
    joules: f64,
    gaps: u64,
}

/// A node's cumulative energy over time, thinned out to fit a fixed memory.
pub struct EnergyCurve {
    points: Vec<CurvePoint>,
    /// The last point moves on until it has this many steps.
    stride: u64,
    steps: u64,
    /// The greatest among the sensors of the total.
    spacing: Nanos,
    age: Nanos,
}

impl EnergyCurve {
    pub fn new(streams: &[Stream], start: Nanos) -> Self {
        let in_total = || streams.iter().filter(|it| it.domains.iter().any(|it| it.in_total));
        // A recording may claim any time at all.
        let greatest =
            |time: fn(&Stream) -> Nanos| in_total().map(time).max().unwrap_or(0).min(1 << 50);
        Self {
            points: vec![CurvePoint { at: start, joules: 0.0, gaps: 0 }],
            stride: 1,
            steps: 0,
            spacing: greatest(|it| it.spacing),
            age: greatest(|it| it.dynamics.greatest_age.max(it.averaging)),
        }
    }

    /// Each step starts where the last ended.
    pub fn add(&mut self, step: Step) {
        let last = self.points[self.points.len() - 1];
        if !self.steps.is_multiple_of(self.stride) {
            self.points.pop();
        }
        self.steps += 1;
        self.points.push(CurvePoint {
            at: step.span.end,
            joules: last.joules + step.joules.unwrap_or(0.0),
            gaps: last.gaps + u64::from(!step.is_whole),
        });
        if self.points.len() > MOST_POINTS && self.steps.is_multiple_of(2 * self.stride) {
            self.points = self.points.iter().copied().step_by(2).collect();
            self.stride *= 2;
        }
    }

    /// `None` if the call is too short for the sensors, or meets a gap.
    pub fn during(&self, call: Span) -> Option<CallEnergy> {
        if call.length() < FEWEST_STEPS * self.spacing + self.age {
            return None;
        }
        let [first, last] = [call.start + 1, call.end].map(|time| self.index_at(time));
        let (first, last) =
            (self.points.get(first - 1..=first)?, self.points.get(last - 1..=last)?);
        let [start_step, end_step] =
            [first, last].map(|it| (it[1].at - it[0].at).max(self.spacing));
        if first[0].gaps != last[1].gaps || call.length() < start_step + end_step {
            return None;
        }
        let joules_at = |time: Nanos, pair: &[CurvePoint]| {
            pair[0].joules + watts_between(pair) * seconds(time.saturating_sub(pair[0].at))
        };
        let joules = joules_at(call.end, last) - joules_at(call.start, first);
        let error = self.error_at(call.start, start_step) + self.error_at(call.end, end_step);
        (error <= RESOLVED_WITHIN * joules).then_some(CallEnergy { joules, error })
    }

    /// The index of the point that ends the step in which `time` lies.
    fn index_at(&self, time: Nanos) -> usize {
        self.points.partition_point(|point| point.at < time).max(1)
    }

    /// An edge may show up to the sensors' age late, and anywhere within a step. In that time, the
    /// power may be that of any step nearby.
    fn error_at(&self, edge: Nanos, step: Nanos) -> f64 {
        let from = self.index_at(edge.saturating_sub(2 * step)) - 1;
        let nearby =
            self.points[from..].windows(2).take_while(|it| it[0].at < edge + self.age + 2 * step);
        let watts = nearby.filter(|pair| pair[0].gaps == pair[1].gaps).map(watts_between);
        let (least, most) = watts.fold((f64::MAX, 0.0_f64), |(a, b), it| (a.min(it), b.max(it)));
        (most - least).max(0.0) * seconds(step / 2 + self.age)
    }
}

fn watts_between(pair: &[CurvePoint]) -> f64 {
    (pair[1].joules - pair[0].joules) / seconds((pair[1].at - pair[0].at).max(1))
}

#[cfg(test)]
mod tests {
    use pmlib_core::internal::time::MILLISECOND;
    use proptest::prelude::*;

    use super::*;

    /// The node draws 100 W, and 300 W during `call`. Its sensor shows that `delay` late.
    fn curve(call: Span, (spacing, age, delay): (Nanos, Nanos, Nanos), steps: u64) -> EnergyCurve {
        let mut curve = EnergyCurve { spacing, age, ..EnergyCurve::new(&[], 0) };
        let shown = Span::new(call.start + delay, call.end + delay);
        for span in (0..steps).map(|it| Span::new(it * spacing, (it + 1) * spacing)) {
            let joules = 100.0 * seconds(spacing) + 200.0 * seconds(span.within(shown).length());
            curve.add(Step::measured(span, joules));
        }
        curve
    }

    proptest! {
        #![proptest_config(crate::seeded(400))]
        #[test]
        fn the_truth_lies_within_the_error_and_a_long_call_has_a_figure(
            start in 0..2000_u64,
            length in 1..5000_u64,
            age in 0..300_u64,
            delay in 0.0..1.0,
        ) {
            let call = Span::new(start * MILLISECOND, (start + length) * MILLISECOND);
            let age = age * MILLISECOND;
            let found = curve(call, (100 * MILLISECOND, age, (delay * age as f64) as Nanos), 80).during(call);
            prop_assert!(found.is_some() || length < 2500);
            prop_assert!(found.is_none() || length >= 200);
            if let Some(CallEnergy { joules, error }) = found {
                prop_assert!((joules - 0.3 * length as f64).abs() <= error + 1e-6, "{found:?}");
            }
        }
    }

    #[test]
    fn a_long_recording_is_thinned_out_and_keeps_its_energy() {
        let call = Span::new(600_001 * MILLISECOND, 1_100_003 * MILLISECOND);
        let curve = curve(call, (MILLISECOND, 0, 0), 1_200_001);
        assert!(curve.points.len() <= MOST_POINTS);
        let found = curve.during(call).unwrap();
        assert!((found.joules - 150_000.6).abs() <= found.error && found.error < 1.0, "{found:?}");
    }
}
