//! A domain's power over a run, in a fixed amount of memory.

use pmlib_core::internal::power::{Profile, Step};
use pmlib_core::internal::time::MILLISECOND;

const MOST_STEPS: usize = 1 << 16;

/// Keeps each step of power until there are `MOST_STEPS`, and from then on bins them.
#[derive(Default)]
pub struct History {
    steps: Vec<Step>,
    bins: Option<Profile>,
}

impl History {
    /// Each step must start where the last one ended, and the first at 0.
    pub fn push(&mut self, step: Step) {
        self.steps.push(step);
        if self.steps.len() == MOST_STEPS || self.bins.is_some() {
            let bins = self.bins.get_or_insert_with(|| Profile::new(MILLISECOND, MOST_STEPS));
            self.steps.drain(..).for_each(|step| bins.add(step));
        }
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        self.steps.iter().copied().chain(self.bins.iter().flat_map(Profile::steps))
    }
}

#[cfg(test)]
mod tests {
    use pmlib_core::internal::time::Span;

    use super::*;

    #[test]
    fn a_long_run_keeps_its_energy_and_its_gap_in_bounded_memory() {
        let (mut history, length) = (History::default(), 20 * MILLISECOND);
        for index in 0..1_000_000 {
            let span = Span::new(index * length, (index + 1) * length);
            history.push(if index == 777 { Step::gap(span) } else { Step::measured(span, 4.0) });
        }
        assert!((MOST_STEPS / 2..=MOST_STEPS).contains(&history.steps().count()));
        let joules: f64 = history.steps().filter_map(|step| step.joules).sum();
        assert!((joules - 4.0 * 999_999.0).abs() < 1e-3);
        let others = history.steps().filter(|it| it.watts().map(f64::round) != Some(200.0));
        assert_eq!(others.map(|step| step.watts()).collect::<Vec<_>>(), [None]);
    }
}
