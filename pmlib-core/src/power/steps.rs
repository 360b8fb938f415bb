//! From a sensor's samples to steps of constant power.

use crate::clock::{MILLISECOND, Nanos, seconds};
use crate::timeline::{DomainSet, Sample, Span};
use crate::wire::wire_struct;

/// A span of time over which power is taken as constant.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    pub span: Span,
    /// What was measured in that time, if anything was.
    pub joules: Option<f64>,
    /// Nothing is missing from `joules`.
    pub is_whole: bool,
    /// Its length is known well enough for its power to count as a peak.
    pub is_well_timed: bool,
}
wire_struct!(Step { span, joules, is_whole, is_well_timed });

impl Step {
    pub fn measured(span: Span, joules: f64) -> Self {
        Self { span, joules: Some(joules), is_whole: true, is_well_timed: true }
    }

    pub fn gap(span: Span) -> Self {
        Self { span, joules: None, is_whole: false, is_well_timed: true }
    }

    /// The mean power. `None` is a gap.
    pub fn watts(&self) -> Option<f64> {
        if self.is_whole { Some(self.joules? / seconds(self.span.length())) } else { None }
    }

    /// The part that lies in `window`, if any does.
    #[inline]
    pub fn within(self, window: Span) -> Option<Self> {
        let span = self.span.within(window);
        let part = |joules| joules * (span.length() as f64 / self.span.length() as f64);
        (span.length() > 0).then(|| Self { span, joules: self.joules.map(part), ..self })
    }

    /// The parts that lie in the sorted, disjoint `spans`.
    pub fn parts_in(self, spans: &[Span]) -> impl Iterator<Item = Self> {
        self.span.parts_of(spans).filter_map(move |span| self.within(span))
    }

    /// The same step, with its time counted from `origin`.
    pub fn since(self, origin: Nanos) -> Self {
        let Span { start, end } = self.span;
        Self { span: Span::new(start.saturating_sub(origin), end.saturating_sub(origin)), ..self }
    }

    /// A gap in place of a badly timed step, which may be a false spike.
    pub fn or_gap(self) -> Self {
        if self.is_well_timed { self } else { Self::gap(self.span) }
    }
}

/// How uncertain a step's length may be: 4% of it, or 4 ms for a short one.
fn allowed_spread(length: Nanos) -> Nanos {
    length.max(100 * MILLISECOND) / 25
}

/// Makes the steps of the sum of some of a stream's domains. They leave no time out, and keep all
/// energy. A badly timed sample would show as a spike beside a dip, so it ends no step.
#[derive(Clone, Default)]
pub struct Stepper {
    domains: DomainSet,
    /// The step so far. Its `joules` are `None` before the first sample.
    span: Span,
    joules: Option<f64>,
    start_spread: Nanos,
    end_spread: Nanos,
    /// How many more steps may end at their first sample, in search of a well-timed start. A step
    /// from a badly timed start would otherwise last for seconds.
    restarts_left: u64,
}
wire_struct!(Stepper { domains, span, joules, start_spread, end_spread, restarts_left });

impl Stepper {
    pub fn new(domains: DomainSet) -> Self {
        Self { domains, ..Self::default() }
    }

    /// Gives only what lies in the sorted, disjoint spans `counted`.
    #[inline]
    pub fn add(&mut self, sample: &Sample, counted: &[Span], mut emit: impl FnMut(Step)) {
        let interval = Span::new(self.span.end, sample.timing.at);
        let joules = self.joules.and(sample.joules_of(self.domains));
        // A sample across an edge is split alone, as in reports, so that the energies agree.
        let is_inside =
            interval.length() == 0 || interval.parts_of(counted).next() == Some(interval);
        let stands_alone = joules.is_none() || !is_inside;
        if stands_alone {
            self.flush(counted, &mut emit);
        }
        (self.span.end, self.end_spread) = (interval.end, sample.timing.spread);
        self.joules = joules.map(|joules| joules + self.joules.unwrap_or(0.0));
        let spread = self.start_spread.saturating_add(self.end_spread);
        let is_well_timed = spread <= allowed_spread(self.span.length());
        if stands_alone {
            self.end_step(is_well_timed, 2, counted, emit);
        } else if self.span.length() > 0 && (is_well_timed || self.restarts_left > 0) {
            self.end_step(is_well_timed, self.restarts_left.saturating_sub(1), counted, emit);
        }
    }

    /// Ends any step that still waits for a well-timed sample.
    pub fn flush(&mut self, counted: &[Span], emit: impl FnMut(Step)) {
        if self.span.length() > 0 {
            self.end_step(false, 2, counted, emit);
        }
    }

    #[inline]
    fn end_step(
        &mut self,
        is_well_timed: bool,
        restarts: u64,
        counted: &[Span],
        emit: impl FnMut(Step),
    ) {
        let (span, joules) = (self.span, self.joules);
        Step { span, joules, is_whole: joules.is_some(), is_well_timed }
            .parts_in(counted)
            .for_each(emit);
        (self.span.start, self.joules, self.start_spread) = (span.end, Some(0.0), self.end_spread);
        self.restarts_left = if self.start_spread <= allowed_spread(0) / 2 { 0 } else { restarts };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::timeline::Timing;

    const ALWAYS: &[Span] = &[Span { start: 0, end: Nanos::MAX }];

    /// Of 2 s at 200 W and 10 Hz, where the poll for sample `late` is 80 ms late.
    fn steps_with(late: u64) -> Vec<Step> {
        let (mut stepper, mut steps) = (Stepper::new(DomainSet::ALL), Vec::new());
        for index in 0..=20 {
            let spread = if index == late { 80 * MILLISECOND } else { 0 };
            let at = (index + 1) * 100 * MILLISECOND + spread / 2;
            let timing = Timing { spread, ..Timing::exactly(at) };
            let sample = Sample { timing, microjoules: vec![20_000_000], ..Sample::default() };
            stepper.add(&sample, ALWAYS, |step| steps.push(step));
        }
        stepper.flush(ALWAYS, |step| steps.push(step));
        steps
    }

    #[test]
    fn a_late_poll_makes_no_spike_and_costs_no_energy() {
        for late in 0..=20 {
            let steps = steps_with(late);
            let watts: Vec<_> = steps.iter().filter_map(|step| step.or_gap().watts()).collect();
            assert_eq!(watts.len(), 19);
            assert!(watts.iter().all(|watts| (watts - 200.0).abs() < 1e-6), "{steps:?}");
            assert_eq!(steps.iter().filter_map(|step| step.joules).sum::<f64>(), 400.0);
            assert!(steps.windows(2).all(|pair| pair[0].span.end == pair[1].span.start));
        }
    }
}
