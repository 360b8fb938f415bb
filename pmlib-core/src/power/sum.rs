//! Adds and subtracts the power of sensors whose steps have different edges.

use std::collections::VecDeque;

use super::steps::Step;
use crate::clock::Nanos;
use crate::timeline::Span;
use crate::wire::wire_struct;

/// A streaming sum of several terms' steps. It comes out in order, leaves no time out, and has an
/// edge wherever a term has. Where a term has a gap, it has no power but keeps the others' energy.
#[derive(Clone)]
pub struct StepSum {
    /// Each term's sign, and its steps that reach past `time`.
    terms: Vec<(f64, VecDeque<Step>)>,
    /// The sum has been given up to this time.
    time: Nanos,
    queued: usize,
    most_queued: usize,
    /// The sum has the first term's edges only.
    is_paced: bool,
    /// If so, its step so far.
    open: Option<Step>,
}
wire_struct!(StepSum { terms, time, queued, most_queued, is_paced, open });

impl StepSum {
    /// Adds so many `terms`, from `start` on.
    pub fn new(terms: usize, start: Nanos) -> Self {
        Self::signed(vec![1.0; terms], start)
    }

    /// With a term for each of `signs`, by which it is multiplied.
    pub fn signed(signs: impl IntoIterator<Item = f64>, start: Nanos) -> Self {
        let terms = signs.into_iter().map(|sign| (sign, VecDeque::new())).collect();
        Self { terms, time: start, queued: 0, most_queued: 1 << 18, is_paced: false, open: None }
    }

    /// One more term, which is missing from the sum so far. Returns its number.
    pub(super) fn add_term(&mut self) -> usize {
        self.terms.push((1.0, VecDeque::new()));
        self.terms.len() - 1
    }

    /// Gives the mean over each step of the first term.
    pub fn paced_by_first(self) -> Self {
        Self { is_paced: true, ..self }
    }

    /// Once this many steps wait for a term that lags, it is taken to have a gap.
    pub fn queuing(self, most_queued: usize) -> Self {
        Self { most_queued, ..self }
    }

    /// A term's steps must not overlap, but may come out of order.
    #[inline]
    pub fn add(&mut self, term: usize, step: Step, mut emit: impl FnMut(Step)) {
        if step.span.end <= self.time {
            return;
        }
        let queue = &mut self.terms[term].1;
        if queue.back().is_none_or(|last| last.span < step.span) {
            queue.push_back(step);
        } else {
            queue.insert(queue.partition_point(|known| known.span < step.span), step);
        }
        self.queued += 1;
        while self.queued > self.most_queued || self.has_every_term() {
            self.advance(Nanos::MAX, &mut emit);
        }
    }

    /// Gives the rest of the sum, up to `end`.
    pub fn finish(&mut self, end: Nanos, mut emit: impl FnMut(Step)) {
        while self.time < end {
            self.advance(end, &mut emit);
        }
        if let Some(open) = self.open.take() {
            emit(open);
        }
    }

    fn has_every_term(&self) -> bool {
        self.terms.iter().all(|term| term.1.front().is_some_and(|it| it.span.start <= self.time))
    }

    /// Gives the sum up to the next edge.
    #[inline]
    fn advance(&mut self, limit: Nanos, emit: &mut impl FnMut(Step)) {
        let fronts = self.terms.iter().filter_map(|term| term.1.front());
        let edge = |it: &Step| if it.span.start > self.time { it.span.start } else { it.span.end };
        let span = Span::new(self.time, fronts.map(edge).fold(limit, Nanos::min));
        let (mut sum, mut first_ends) = (Step { is_whole: true, ..Step::gap(span) }, false);
        for (index, (sign, queue)) in self.terms.iter_mut().enumerate() {
            let part = queue.front().and_then(|step| step.within(span)).unwrap_or(Step::gap(span));
            sum = joined(sum, Step { joules: part.joules.map(|joules| *sign * joules), ..part });
            while queue.front().is_some_and(|step| step.span.end <= span.end) {
                queue.pop_front();
                self.queued -= 1;
                first_ends |= index == 0;
            }
        }
        self.time = span.end;
        if !self.is_paced {
            return emit(sum);
        }
        let step = match self.open {
            Some(open) if open.is_whole == sum.is_whole => joined(open, sum),
            // A gap's edge ends a step too.
            Some(open) => {
                emit(open);
                sum
            }
            None => sum,
        };
        if first_ends {
            self.open = None;
            emit(step);
        } else {
            self.open = Some(step);
        }
    }
}

fn joined(first: Step, next: Step) -> Step {
    Step {
        span: Span::new(first.span.start, next.span.end),
        joules: first.joules.map_or(next.joules, |sum| Some(sum + next.joules.unwrap_or(0.0))),
        is_whole: first.is_whole && next.is_whole,
        is_well_timed: first.is_well_timed && next.is_well_timed,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// A term's steps within time 300, with some left out.
    fn any_steps() -> impl Strategy<Value = Vec<Step>> {
        let step = (1..10_u64, prop::option::weighted(0.9, 0.0..500.0));
        prop::collection::vec(step, 30).prop_map(|steps| {
            let mut end = 0;
            let place = |(length, joules): (u64, Option<f64>)| {
                end += length;
                Some(Step::measured(Span::new(end - length, end), joules?))
            };
            steps.into_iter().filter_map(place).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_difference_keeps_all_energy_and_is_whole_only_where_both_terms_are_known(
            node in any_steps(), gpu in any_steps(), is_paced: bool,
        ) {
            let at = |steps: &[Step], time| {
                steps.iter().find_map(|step| step.within(Span::new(time, time + 1))?.joules)
            };
            let (mut sum, mut out) = (StepSum { is_paced, ..StepSum::signed([1.0, -1.0], 0) }, vec![]);
            let backwards = gpu.iter().rev().map(|&step| (1, step));
            for (term, step) in node.iter().map(|&step| (0, step)).chain(backwards) {
                sum.add(term, step, |step| out.push(step));
            }
            sum.finish(300, |step| out.push(step));
            prop_assert_eq!(out.iter().map(|step| step.span.length()).sum::<u64>(), 300);
            for step in out {
                let mut error = step.joules.unwrap_or(0.0);
                for time in step.span.start..step.span.end {
                    let (node, gpu) = (at(&node, time), at(&gpu, time));
                    prop_assert_eq!(step.is_whole, node.and(gpu).is_some());
                    error -= node.unwrap_or(0.0) - gpu.unwrap_or(0.0);
                }
                prop_assert!(error.abs() < 1e-6);
            }
        }
    }

    #[test]
    fn a_sensor_that_falls_silent_costs_no_more_memory_and_leaves_a_gap() {
        let (mut sum, mut whole) = (StepSum::new(2, 0).queuing(100), Vec::new());
        let mut emit = |step: Step| whole.extend(step.watts().and(step.joules));
        sum.add(1, Step::measured(Span::new(0, 2), 10.0), &mut emit);
        for time in 0..1000 {
            sum.add(0, Step::measured(Span::new(time, time + 1), 10.0), &mut emit);
        }
        assert_eq!(sum.terms[0].1.len(), 100);
        sum.finish(1000, &mut emit);
        assert_eq!(whole, [15.0, 15.0]);
    }
}
