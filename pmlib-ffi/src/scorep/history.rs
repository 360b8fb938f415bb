//! A domain's steps in a fixed amount of memory. They get longer as the run grows.

use pmlib_core::internal::{Nanos, Span, Step};

const MOST_STEPS: usize = 1 << 16;

#[derive(Default)]
pub struct History {
    steps: Vec<Step>,
    /// A step that is shorter than this takes in the next.
    shortest: Nanos,
}

impl History {
    /// Each step must start where the last one ended.
    pub fn push(&mut self, step: Step) {
        let shortest = self.shortest;
        match self.steps.last_mut().filter(|last| last.span.length() < shortest) {
            Some(last) => *last = joined(*last, step),
            None => self.steps.push(step),
        }
        if self.steps.len() == MOST_STEPS {
            // No more than half as many steps of this length fit.
            self.shortest =
                2 * (step.span.end - self.steps[0].span.start) / MOST_STEPS as Nanos + 1;
            std::mem::take(&mut self.steps).into_iter().for_each(|step| self.push(step));
        }
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }
}

fn joined(first: Step, next: Step) -> Step {
    Step {
        span: Span::new(first.span.start, next.span.end),
        joules: first.joules.into_iter().chain(next.joules).reduce(|sum, joules| sum + joules),
        is_whole: first.is_whole && next.is_whole,
    }
}

#[cfg(test)]
mod tests {
    use pmlib_core::internal::MILLISECOND;

    use super::*;

    #[test]
    fn a_long_run_keeps_its_energy_and_its_gap_in_bounded_memory() {
        let (mut history, length) = (History::default(), 20 * MILLISECOND);
        for index in 0..1_000_000 {
            let step = Step::measured(Span::new(index * length, (index + 1) * length), 4.0);
            let gap = Step { joules: None, is_whole: false, ..step };
            history.push(if index == 777 { gap } else { step });
            assert!(history.steps.capacity() <= MOST_STEPS);
        }
        let steps = history.steps();
        assert!(steps.len() > MOST_STEPS / 4);
        assert_eq!(steps.iter().filter_map(|step| step.joules).sum::<f64>(), 4.0 * 999_999.0);
        let at_200_watts = |step: &&Step| step.watts().is_some_and(|it| (it - 200.0).abs() < 1e-6);
        assert_eq!(steps.iter().filter(at_200_watts).count(), steps.len() - 1);
        assert_eq!(steps.iter().filter(|step| step.watts().is_none()).count(), 1);
    }
}
