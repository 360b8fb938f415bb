//! Samples as steps of constant power for drawing, with all of their energy kept.

use super::peak::PowerSteps;
use crate::clock::{Nanos, seconds};
use crate::timeline::{DomainSet, Sample, Span, Timing};

/// However badly samples are timed, a step stays short enough to show where a phase begins.
const MOST_SAMPLES_IN_A_STEP: u8 = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    pub span: Span,
    /// What was measured in that time, if anything was.
    pub joules: Option<f64>,
    /// Nothing is missing from `joules`.
    pub is_whole: bool,
}

impl Step {
    pub fn measured(span: Span, joules: f64) -> Self {
        Self { span, joules: Some(joules), is_whole: true }
    }

    /// The mean power. `None` is a gap.
    pub fn watts(&self) -> Option<f64> {
        Some(self.joules.filter(|_| self.is_whole)? / seconds(self.span.length()))
    }

    /// The part that lies in `window`, if any does.
    pub fn within(self, window: Span) -> Option<Self> {
        let span = self.span.within(window);
        let part = |joules| joules * (span.length() as f64 / self.span.length() as f64);
        (span.length() > 0).then(|| Self { span, joules: self.joules.map(part), ..self })
    }
}

/// Makes the steps of each of a stream's domains. Time that they leave out is a gap.
pub struct Stepper {
    /// Follows no domain: it only says which samples are timed well enough to end a step.
    edges: PowerSteps,
    span: Span,
    samples: u8,
    joules: Vec<Option<f64>>,
}

impl Stepper {
    pub fn new(domains: usize) -> Self {
        let edges = PowerSteps::new(DomainSet::default());
        Self { edges, span: Span::default(), samples: 0, joules: vec![None; domains] }
    }

    /// `sample`'s energy was used evenly during `interval`, of which the part `counted` is wanted.
    pub fn add(
        &mut self,
        (interval, counted): (Span, Span),
        sample: &Sample,
        mut emit: impl FnMut(usize, Step),
    ) {
        let has_the_same_gaps = (self.joules.iter().enumerate())
            .all(|(domain, sum)| sum.is_some() == sample.joules(domain).is_some());
        if counted.start != self.span.end || !has_the_same_gaps {
            self.flush(&mut emit);
        }
        if self.samples == 0 {
            self.span.start = counted.start;
            self.edges = PowerSteps::new(DomainSet::default());
            self.edges
                .add(&Sample { timing: Timing::exactly(interval.start), ..Sample::default() });
        }
        let fraction = counted.length() as f64 / interval.length().max(1) as f64;
        for (domain, sum) in self.joules.iter_mut().enumerate() {
            *sum = sample.joules(domain).map(|joules| sum.unwrap_or(0.0) + joules * fraction);
        }
        (self.span.end, self.samples) = (counted.end, self.samples + 1);
        if self.edges.add(sample).is_some() || self.samples == MOST_SAMPLES_IN_A_STEP {
            self.flush(emit);
        }
    }

    /// Ends the step in hand.
    pub fn flush(&mut self, mut emit: impl FnMut(usize, Step)) {
        self.samples = 0;
        for (domain, sum) in self.joules.iter_mut().enumerate() {
            if let Some(joules) = sum.take().filter(|_| self.span.length() > 0) {
                emit(domain, Step::measured(self.span, joules));
            }
        }
    }
}

/// Adds up domains whose steps have different edges, as steps that leave no time out.
/// The sum of one domain is its own steps, with its gaps filled in.
pub struct StepSum {
    time: Nanos,
    /// Each member's latest step.
    members: Vec<Option<Step>>,
}

impl StepSum {
    pub fn new(members: usize, start: Nanos) -> Self {
        Self { time: start, members: vec![None; members] }
    }

    /// Steps must come in the order in which they start.
    pub fn add(&mut self, member: usize, step: Step, emit: impl FnMut(Step)) {
        self.advance(step.span.start, emit);
        self.members[member] = Some(step);
    }

    /// Gives the sum up to `time`.
    pub fn advance(&mut self, time: Nanos, mut emit: impl FnMut(Step)) {
        while self.time < time {
            let ends = self.members.iter().flatten().map(|step| step.span.end);
            let end = ends.filter(|&end| end > self.time).fold(time, Nanos::min);
            let span = Span::new(self.time, end);
            let parts = || self.members.iter().map(|step| step.and_then(|it| it.within(span)));
            emit(Step {
                span,
                joules: parts().filter_map(|part| part?.joules).reduce(|sum, part| sum + part),
                is_whole: parts().all(|part| part.is_some_and(|it| it.is_whole)),
            });
            self.time = end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::{MILLISECOND, SECOND};

    #[test]
    fn a_late_poll_makes_no_spike_and_costs_no_energy() {
        let (mut stepper, mut steps, mut previous) = (Stepper::new(1), Vec::new(), 0);
        for index in 1..=20 {
            let late = if index == 9 { 80 * MILLISECOND } else { 0 };
            let timing = Timing { spread: late, ..Timing::exactly(index * SECOND / 10 + late / 2) };
            let sample = Sample { timing, microjoules: vec![20_000_000], ..Sample::default() };
            let interval = Span::new(std::mem::replace(&mut previous, timing.at), timing.at);
            stepper.add((interval, interval), &sample, |_, step| steps.push(step));
        }
        assert_eq!(steps.len(), 19);
        assert!(steps.iter().all(|step| (step.watts().unwrap() - 200.0).abs() < 1e-6), "{steps:?}");
        assert_eq!(steps.iter().filter_map(|step| step.joules).sum::<f64>(), 400.0);
    }

    #[test]
    fn a_sum_has_no_power_where_a_member_has_a_gap_but_keeps_the_others_energy() {
        let (mut sum, mut steps) = (StepSum::new(2, 0), Vec::new());
        for (member, start, end, joules) in [(0, 0, 4, 40.0), (1, 0, 1, 5.0), (1, 3, 4, 7.0)] {
            let step = Step::measured(Span::new(start * SECOND, end * SECOND), joules);
            sum.add(member, step, |step| steps.push((step.joules, step.watts())));
        }
        sum.advance(5 * SECOND, |step| steps.push((step.joules, step.watts())));
        let (first, last) = ((Some(15.0), Some(15.0)), (Some(17.0), Some(17.0)));
        assert_eq!(steps, [first, (Some(20.0), None), last, (None, None)]);
    }
}
