//! A square wave of load with a shrinking period shows what a sensor can follow (Hart et al.).

mod load;
mod random_phases;

pub use load::{PolledSensor, run_wave};
pub use random_phases::find_responses;

use super::statistics::{Summary, median};
use super::trace::EnergyTrace;

/// A phase is resolved if the sensor shows this share of the step between idle and busy.
pub const RESOLVED: f64 = 0.75;
/// Each length of phase is kept up for about this long, and for two cycles at least.
const SECONDS_PER_STAGE: f64 = 1.5;
/// A step of less than this share of the idle power is the sensor's noise.
const LEAST_STEP: f64 = 0.03;

/// An idle phase and the busy phase after it, in seconds from the wave's start.
#[derive(Debug, Clone, Copy)]
pub struct Cycle {
    pub start: f64,
    pub rise: f64,
    pub fall: f64,
}

/// The cycles of the wave whose phases last about `phase` seconds.
pub struct Stage {
    pub phase: f64,
    pub cycles: Vec<Cycle>,
}

/// When the load is on: a square wave whose period halves from stage to stage.
pub struct Wave {
    /// From the longest phase to the shortest; never empty.
    pub stages: Vec<Stage>,
    /// After a last idle phase.
    pub end: f64,
}

impl Wave {
    /// The phases halve from `longest` for as long as they are at least `shortest`.
    pub fn new(longest: f64, shortest: f64) -> Self {
        let (mut at, mut jitter) = (0.0, 0.0);
        // A jitter of up to a tenth keeps the phases out of step with a sensor's updates.
        let mut next_edge = |at: f64, phase: f64| {
            jitter = (jitter + 0.618_034) % 1.0;
            at + phase * (0.9 + 0.2 * jitter)
        };
        let halved = |phase: &f64| Some(phase / 2.0).filter(|&half| half >= shortest * 0.999);
        let stage = |phase: f64| {
            let cycle = |_| {
                let (start, rise) = (at, next_edge(at, phase));
                at = next_edge(rise, phase);
                Cycle { start, rise, fall: at }
            };
            let count = (SECONDS_PER_STAGE / (2.0 * phase)).ceil().max(2.0) as usize;
            Stage { phase, cycles: (0..count).map(cycle).collect() }
        };
        let stages = std::iter::successors(Some(longest), halved).map(stage).collect();
        Self { stages, end: at + longest }
    }

    /// Whether a sensor with this update period shows its full step in the longest phases.
    pub fn shows_full_step(&self, period: f64) -> bool {
        self.stages[0].phase >= 3.0 * period
    }
}

/// How much of the wave's step from idle to busy one sensor showed.
#[derive(Debug, Clone, PartialEq)]
pub struct StepsSeen {
    /// Busy less idle power, or `None` if the sensor doesn't follow the load.
    pub step_watts: Option<f64>,
    /// For each stage, the share of that step that its phases show.
    pub shares: Vec<Option<f64>>,
    /// The shortest phase that is resolved, with all longer ones.
    pub shortest_phase: Option<f64>,
}

impl StepsSeen {
    pub fn of(trace: &EnergyTrace, period: f64, wave: &Wave) -> Self {
        // Each cycle's idle and busy power, leaving out `skip` of each phase at both ends.
        let levels = |stage: &Stage, skip: f64| -> Vec<(f64, f64)> {
            let watts = |from: f64, to: f64| {
                trace.mean_watts(from + (to - from) * skip, to - (to - from) * skip)
            };
            let both = |it: &Cycle| watts(it.start, it.rise).zip(watts(it.rise, it.fall));
            stage.cycles.iter().filter_map(both).collect()
        };
        let step = |levels: &[(f64, f64)]| {
            let steps = levels.iter().map(|(idle, busy)| busy - idle);
            (!levels.is_empty()).then(|| Summary::of(steps).mean)
        };
        let plateaus = levels(&wave.stages[0], 0.3);
        let rises = plateaus.iter().all(|(idle, busy)| busy - idle > LEAST_STEP * idle);
        let step_watts = if rises && wave.shows_full_step(period) { step(&plateaus) } else { None };
        let share = |stage: &Stage| Some(step(&levels(stage, 0.0))? / step_watts?);
        let shares: Vec<_> = wave.stages.iter().map(share).collect();
        let resolved = shares.iter().take_while(|it| it.is_some_and(|share| share >= RESOLVED));
        let shortest_phase = resolved.count().checked_sub(1).map(|last| wave.stages[last].phase);
        Self { step_watts, shares, shortest_phase }
    }
}

/// The update period, from the times at which a value was seen to change.
///
/// An update that changes nothing goes unseen, so each wait is a whole number of periods.
pub fn update_period(changes: &[f64]) -> Option<f64> {
    if changes.len() < 5 {
        return None;
    }
    let waits = || changes.windows(2).map(|pair| pair[1] - pair[0]);
    let middle = median(waits())?;
    let short = median(waits().filter(|&wait| wait <= middle))?;
    let single = |wait: &f64| (wait / short).round() == 1.0;
    Some(Summary::of(waits().filter(single)).mean)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// An energy counter that follows the wave from 100 W by `step` watts.
    fn counter(wave: &Wave, period: f64, first: f64, step: f64) -> EnergyTrace {
        let cycles = || wave.stages.iter().flat_map(|stage| &stage.cycles);
        let mut trace = EnergyTrace::default();
        for index in 0..(wave.end / period) as usize {
            let to = (index as f64 - first) * period;
            let busy = cycles().map(|it| (it.fall.min(to) - it.rise.max(to - period)).max(0.0));
            trace.push(to, Some(100.0 * period + step * busy.sum::<f64>()));
        }
        trace
    }

    proptest! {
        #![proptest_config(crate::seeded(40))]

        #[test]
        fn a_counter_resolves_phases_of_a_few_updates_and_no_shorter(
            period in 0.01..0.2f64,
            first in 0.0..1.0f64,
        ) {
            let wave = Wave::new(1.6, 0.003);
            let seen = StepsSeen::of(&counter(&wave, period, first, 200.0), period, &wave);
            let updates = seen.shortest_phase.unwrap() / period;
            prop_assert!((1.5..8.0).contains(&updates), "{updates}");
            prop_assert!((seen.step_watts.unwrap() - 200.0).abs() < 15.0);
        }
    }

    #[test]
    fn a_sensor_that_ignores_the_load_resolves_nothing() {
        let wave = Wave::new(0.8, 0.1);
        let seen = StepsSeen::of(&counter(&wave, 0.01, 0.0, 0.5), 0.01, &wave);
        assert_eq!((seen.step_watts, seen.shortest_phase), (None, None));
    }

    #[test]
    fn updates_that_change_nothing_do_not_lengthen_the_period() {
        let changes = [0, 16, 32, 40, 44, 46, 47, 48, 49, 50, 51, 52].map(|it| f64::from(it) * 0.1);
        assert!((update_period(&changes).unwrap() - 0.1).abs() < 1e-9);
        assert_eq!(update_period(&changes[..3]), None);
    }
}
