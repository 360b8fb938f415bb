//! How early a job's peak power is nearly reached (Kelley et al.).

use anyhow::Result;
use pmlib_core::internal::power::{Peak, PeakFinder, PeakWindow};
use pmlib_core::internal::recording::Run;
use pmlib_core::internal::time::seconds;

/// The curve that is drawn has about this many bins.
const MOST_POINTS: f64 = 2000.0;

/// The mean power over the peak window that ends at one moment.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PowerPoint {
    /// The moment, as a share of the whole run.
    pub percent: f64,
    pub watts: f64,
}

/// How a job's power went, summed over sensors and nodes.
#[derive(Default)]
pub struct PowerHistory {
    /// Each moment at which the peak so far rose.
    rises: Vec<PowerPoint>,
    /// Where the first window with no gap ends.
    known_from: Option<f64>,
    /// The highest window in each bin, so that the peak survives. NaN watts are a gap.
    pub curve: Vec<PowerPoint>,
    /// The seconds between the slowest sensor's samples.
    pub spacing: f64,
}

impl PowerHistory {
    /// `peak` and the `length` in seconds are those of the run's report.
    pub fn of(run: &Run, peak: Peak, length: f64) -> Result<Self> {
        let (mut power, mut finder) = (Self::default(), PeakFinder::new(peak.window));
        let mut end = 0;
        let spacing = run.replay_power(|step| {
            end = step.span.end;
            finder.add(step, |window| power.add(window, length));
        })?;
        power.spacing = seconds(spacing);
        // A report's length leaves out pauses between a node's processes.
        let scale = (length / seconds(end)).min(1.0);
        let points = power.rises.iter_mut().chain(&mut power.curve).map(|it| &mut it.percent);
        points.chain(&mut power.known_from).for_each(|percent| *percent *= scale);
        // A report raises its peak to the run's mean, if that is higher.
        if let Some(last) = power.rises.last_mut() {
            last.watts = last.watts.max(peak.watts);
        }
        Ok(power)
    }

    fn add(&mut self, PeakWindow { end, watts, is_whole }: PeakWindow, length: f64) {
        let percent = seconds(end) / length * 100.0;
        // Rounding makes no new peak of a constant load.
        if watts > self.rises.last().map_or(0.0, |peak| peak.watts * (1.0 + 1e-9)) {
            self.rises.push(PowerPoint { percent, watts });
        }
        if is_whole {
            self.known_from.get_or_insert(percent);
        }
        let point = PowerPoint { percent, watts: if is_whole { watts } else { f64::NAN } };
        let bin = |percent: f64| (percent / 100.0 * MOST_POINTS) as u64;
        let in_bin = |it: &&mut PowerPoint| bin(it.percent) == bin(percent);
        let mut recent = self.curve.iter_mut().rev().take_while(in_bin);
        match recent.find(|it| it.watts.is_nan() != is_whole) {
            Some(highest) if point.watts > highest.watts => *highest = point,
            Some(_) => {}
            None => self.curve.push(point),
        }
    }

    /// Each new peak within the first `percent` of the run. The last is the peak of that part.
    /// There is none if all of that part has gaps.
    pub fn rises(&self, percent: f64) -> &[PowerPoint] {
        let is_within = |moment: f64| moment <= percent + 1e-9;
        let count = self.rises.partition_point(|rise| is_within(rise.percent));
        if self.known_from.is_some_and(is_within) { &self.rises[..count] } else { &[] }
    }
}

/// The first rise that is short of the last by less than `inaccuracy` percent.
pub fn stop_point(rises: &[PowerPoint], inaccuracy: f64) -> Option<PowerPoint> {
    let peak = *rises.last()?;
    let near =
        rises.iter().find(|rise| (peak.watts - rise.watts) / peak.watts * 100.0 < inaccuracy);
    Some(near.copied().unwrap_or(peak))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use pmlib_core::internal::power::{PEAK_WINDOW, Step};
    use pmlib_core::internal::time::{SECOND, Span};

    use super::*;

    fn a_second_each(watts: &[f64]) -> PowerHistory {
        let (mut power, mut finder) = (PowerHistory::default(), PeakFinder::new(PEAK_WINDOW));
        for (at, &joules) in (0..).zip(watts) {
            let step = Step::measured(Span::new(at * SECOND, (at + 1) * SECOND), joules);
            finder.add(step, |window| power.add(window, watts.len() as f64));
        }
        power
    }

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn the_stop_point_lies_in_the_first_phase_that_is_near_the_sampled_peak(
            watts in prop::collection::vec(100.0..400.0f64, 20),
            sampled in 1..=20usize,
            inaccuracy in 0.1..30.0f64,
        ) {
            let power = a_second_each(&watts);
            let rises = power.rises(sampled as f64 * 5.0);
            let peak = watts[..sampled].iter().copied().fold(0.0, f64::max);
            prop_assert!((rises.last().unwrap().watts - peak).abs() < 1e-6);
            let phase = watts.iter().position(|it| (peak - it) / peak * 100.0 < inaccuracy).unwrap();
            let seconds = stop_point(rises, inaccuracy).unwrap().percent / 5.0 - phase as f64;
            prop_assert!((0.0..=0.1 + 1e-6).contains(&seconds), "{seconds}");
        }
    }
}
