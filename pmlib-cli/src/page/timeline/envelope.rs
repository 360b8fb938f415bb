//! A quantity over time in fixed memory: its least, mean and greatest value in each of equal bins.

use pmlib_core::internal::power::Grid;
use pmlib_core::internal::time::{Nanos, Span, seconds};
use serde::Serialize;

use super::budget::since;
use super::digits::{pack, round_step};

/// What one bin takes in a page, at most.
pub const BYTES_PER_BIN: usize = 7;
/// What a track takes besides its bins.
pub const BYTES_PER_TRACK: usize = 130;

/// The sums for a weighted mean, the time that has values, and their extremes.
#[derive(Clone, Copy)]
struct Bin {
    weighted_sum: f64,
    weight: f64,
    covered: Nanos,
    low: f64,
    high: f64,
}

impl Bin {
    const EMPTY: Self =
        Self { weighted_sum: 0.0, weight: 0.0, covered: 0, low: f64::MAX, high: f64::MIN };

    fn mean(&self) -> Option<f64> {
        (self.weight > 0.0).then(|| (self.weighted_sum / self.weight).clamp(self.low, self.high))
    }
}

/// Collects a quantity's least, mean and greatest value in each bin of a grid.
#[derive(Clone)]
pub struct Envelope {
    pub grid: Grid,
    /// The time at which the first bin starts.
    start: Nanos,
    /// How many series are laid over each other here.
    layers: u64,
    bins: Vec<Bin>,
}

/// An envelope as the page holds it. A value is `base` and its code times `step`, and code 0
/// means that nothing is known.
#[derive(Serialize)]
pub struct ChartTrack {
    bin: f64,
    end: f64,
    base: f64,
    step: f64,
    low: String,
    mean: String,
    high: String,
    /// The part of each bin that is a gap, in 63rds, rounded up.
    missing: String,
}

impl Envelope {
    pub fn new(grid: Grid) -> Self {
        Self::layered(grid, 1)
    }

    pub fn layered(grid: Grid, layers: usize) -> Self {
        Self { grid, start: 0, layers: layers as u64, bins: vec![Bin::EMPTY; grid.count()] }
    }

    /// Leaves out all that is earlier.
    pub fn starting_at(self, start: Nanos) -> Self {
        Self { start, ..self }
    }

    pub fn add(&mut self, span: Span, value: f64) {
        self.add_weighted(span, value, 1.0);
    }

    /// The mean weighs the value by its time and by `weight`.
    pub fn add_weighted(&mut self, span: Span, value: f64, weight: f64) {
        if !value.is_finite() {
            return;
        }
        for (index, part) in self.grid.parts(since(self.start, span)) {
            let (bin, weight) = (&mut self.bins[index], weight * part.length() as f64);
            bin.weighted_sum += value * weight;
            bin.weight += weight;
            bin.covered = bin.covered.saturating_add(part.length());
            (bin.low, bin.high) = (bin.low.min(value), bin.high.max(value));
        }
    }

    /// A bin's mean, and the time in it that the mean stands for.
    pub fn mean(&self, index: usize) -> Option<(f64, Nanos)> {
        let bin = self.bins.get(index)?;
        Some((bin.mean()?, bin.covered))
    }

    /// The bins of which at least half is known, with their least, mean and greatest values.
    pub fn mostly_known_bins(&self) -> impl Iterator<Item = (Span, [f64; 3])> {
        self.bins.iter().enumerate().filter_map(|(index, bin)| {
            let Span { start, end } = self.grid.span(index);
            let span = Span::new(self.start + start, self.start + end);
            (bin.covered >= span.length() / 2).then_some((span, [bin.low, bin.mean()?, bin.high]))
        })
    }

    pub fn highest(&self) -> f64 {
        self.known().map(|bin| bin.high).fold(f64::MIN, f64::max)
    }

    pub fn is_empty(&self) -> bool {
        self.known().next().is_none()
    }

    fn known(&self) -> impl Iterator<Item = &Bin> {
        self.bins.iter().filter(|bin| bin.weight > 0.0)
    }

    /// Values are rounded to a round step that divides their range in at most 4000: two digits.
    pub fn track(&self) -> Option<ChartTrack> {
        let low = self.known().map(|bin| bin.low).reduce(f64::min)?;
        let high = self.highest();
        let step = round_step(((high - low) / 4000.0).max(high.abs() * 1e-5).max(1e-30));
        let base = ((low / step).floor() - 1.0) * step;
        let codes = |value: fn(&Bin, f64) -> f64| {
            let code = |bin: &Bin| Some(((value(bin, bin.mean()?) - base) / step).round() as u64);
            pack(self.bins.iter().map(|bin| code(bin).unwrap_or(0)))
        };
        let missing = self.bins.iter().enumerate().map(|(index, bin)| {
            let whole = self.grid.span(index).length().saturating_mul(self.layers);
            (63.0 * whole.saturating_sub(bin.covered) as f64 / whole as f64).ceil() as u64
        });
        Some(ChartTrack {
            bin: seconds(self.grid.bin),
            end: seconds(self.grid.end),
            base,
            step,
            low: codes(|bin, _| bin.low),
            mean: codes(|_, mean| mean),
            high: codes(|bin, _| bin.high),
            missing: pack(missing.map(|share| share.min(63))),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn bins_keep_the_energy_the_extremes_and_their_size_at_any_resolution(
            steps in prop::collection::vec((0..3_000_u64, 1..50_000_u64, -50.0..3e3_f64), 1..200),
            most_bins in 1..500_usize,
        ) {
            let end = steps.iter().map(|(gap, length, _)| gap + length).sum();
            let mut envelope = Envelope::new(Grid::new(end, most_bins, 0));
            let (mut time, mut truth) = (0, 0.0);
            for &(gap, length, watts) in &steps {
                envelope.add(Span::new(time + gap, time + gap + length), watts);
                time += gap + length;
                truth += watts * length as f64;
            }
            let means = (0..envelope.grid.count()).filter_map(|index| envelope.mean(index));
            let kept: f64 = means.map(|(watts, time)| watts * time as f64).sum();
            prop_assert!((kept - truth).abs() < 1e-3);
            let peak = steps.iter().map(|step| step.2).reduce(f64::max);
            prop_assert_eq!(envelope.known().map(|bin| bin.high).reduce(f64::max), peak);
            let ChartTrack { low, mean, high, missing, .. } = envelope.track().unwrap();
            prop_assert!([low, mean, high, missing].concat().len() <= 4 + BYTES_PER_BIN * most_bins);
        }
    }
}
