//! A job's power over time, its peak, and how early that is nearly reached (Kelley et al.).

use super::trace::Trace;

/// Peak power is the largest mean over this many seconds.
pub const WINDOW: f64 = 0.1;
const FINEST_BIN: f64 = WINDOW / 8.0;
/// A run of more than 14 hours gets longer bins.
const MOST_BINS: f64 = 4e6;

/// A job's power from its start, summed over sensors and nodes.
pub struct Power {
    seconds: f64,
    bin: f64,
    joules: Vec<f64>,
    /// The seconds that were measured in each bin, summed over the sources.
    covered: Vec<f64>,
    sources: usize,
    spacing: f64,
}

/// A moment at which the peak so far rose.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rise {
    /// Of the whole run.
    pub percent: f64,
    pub watts: f64,
}

impl Power {
    pub fn new(seconds: f64) -> Self {
        let bin = FINEST_BIN * (seconds / FINEST_BIN / MOST_BINS).log2().ceil().max(0.0).exp2();
        let zeros = vec![0.0; (seconds / bin + 1e-6) as usize];
        Self { seconds, bin, joules: zeros.clone(), covered: zeros, sources: 0, spacing: 0.0 }
    }

    /// Announces a domain in the total, and the time between its samples.
    pub fn expect_source(&mut self, spacing: f64) {
        self.sources += 1;
        self.spacing = self.spacing.max(spacing);
    }

    /// The slowest source's.
    pub fn spacing(&self) -> f64 {
        self.spacing
    }

    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    pub fn add(&mut self, from: f64, to: f64, watts: f64) {
        for index in (from / self.bin) as usize..self.joules.len().min((to / self.bin) as usize + 1)
        {
            let start = index as f64 * self.bin;
            let shared = (to.min(start + self.bin) - from.max(start)).max(0.0);
            self.joules[index] += watts * shared;
            self.covered[index] += shared;
        }
    }

    /// At the slowest source's pace, with a gap wherever a source is missing.
    pub fn to_trace(&self) -> Trace {
        let count = (self.spacing / self.bin).round().max(1.0) as usize;
        let (mut trace, step) = (Trace::default(), count as f64 * self.bin);
        trace.push(0.0, None);
        let steps = self.joules.chunks_exact(count).zip(self.covered.chunks_exact(count));
        for (index, (joules, covered)) in steps.enumerate() {
            let missing = step * self.sources as f64 - covered.iter().sum::<f64>();
            trace.push(
                (index + 1) as f64 * step,
                (missing < 1e-3 * step).then(|| joules.iter().sum()),
            );
        }
        trace
    }

    /// The mean power over the window that ends at each moment, in percent of the run.
    pub fn windows(&self) -> impl Iterator<Item = Rise> {
        let count = (WINDOW / self.bin).round().max(1.0) as usize;
        self.joules.windows(count).enumerate().map(move |(first, bins)| Rise {
            percent: ((first + count) as f64 * self.bin / self.seconds * 100.0).min(100.0),
            watts: bins.iter().sum::<f64>() / (count as f64 * self.bin),
        })
    }

    /// Each new peak within the first `percent` of the run. The last is the peak of that part.
    pub fn rises(&self, percent: f64) -> Vec<Rise> {
        let mut peak = 0.0;
        let is_new = |window: &Rise| {
            // Rounding makes no new peak of a constant load.
            let rises = window.watts > peak * (1.0 + 1e-9);
            peak = if rises { window.watts } else { peak };
            rises
        };
        self.windows()
            .take_while(|window| window.percent <= percent + 1e-9)
            .filter(is_new)
            .collect()
    }

    pub fn peak(&self) -> Option<Rise> {
        self.rises(100.0).pop()
    }
}

/// The first rise that is short of the last by less than `inaccuracy` percent.
pub fn stop_point(rises: &[Rise], inaccuracy: f64) -> Option<Rise> {
    let peak = *rises.last()?;
    let near =
        rises.iter().find(|rise| (peak.watts - rise.watts) / peak.watts * 100.0 < inaccuracy);
    Some(near.copied().unwrap_or(peak))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn a_second_each(watts: &[f64]) -> Power {
        let mut power = Power::new(watts.len() as f64);
        (0..)
            .zip(watts)
            .for_each(|(at, &watts)| power.add(f64::from(at), f64::from(at + 1), watts));
        power
    }

    #[test]
    fn a_spike_shorter_than_the_window_counts_by_its_share() {
        let mut power = a_second_each(&[100.0; 10]);
        power.add(3.0, 3.025, 400.0);
        assert!((power.peak().unwrap().watts - 200.0).abs() < 1e-6);
    }

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn the_stop_point_lies_in_the_first_phase_that_is_near_the_sampled_peak(
            watts in prop::collection::vec(100.0..400.0f64, 20),
            sampled in 1..=20usize,
            inaccuracy in 0.1..30.0f64,
        ) {
            let rises = a_second_each(&watts).rises(sampled as f64 * 5.0);
            let peak = watts[..sampled].iter().copied().fold(0.0, f64::max);
            prop_assert!((rises.last().unwrap().watts - peak).abs() < 1e-6);
            let phase = watts.iter().position(|it| (peak - it) / peak * 100.0 < inaccuracy).unwrap();
            let seconds = stop_point(&rises, inaccuracy).unwrap().percent / 5.0 - phase as f64;
            prop_assert!((0.0..=WINDOW + 1e-6).contains(&seconds), "{seconds}");
        }
    }
}
