//! Power in equal bins of time, which add up over nodes in fixed memory.

use super::peak::{PEAK_WINDOW, Peak, PeakFinder, window_for};
use super::steps::Step;
use crate::clock::{MICROSECOND, Nanos};
use crate::timeline::Span;
use crate::wire::wire_struct;

/// Equal bins from time 0 to `end`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grid {
    pub bin: Nanos,
    pub end: Nanos,
}
wire_struct!(Grid { bin, end });

impl Grid {
    /// At most `most_bins`, and no finer than shows the edges of samples that are `spacing` apart.
    pub fn new(end: Nanos, most_bins: usize, spacing: Nanos) -> Self {
        let bin = end.div_ceil(most_bins.max(1) as u64).max((spacing / 10).min(end / 1000)).max(1);
        // Two significant digits make times that read well.
        let unit = 10_u64.pow(bin.ilog10().saturating_sub(1));
        Self { bin: bin.next_multiple_of(unit), end }
    }

    pub fn count(self) -> usize {
        self.end.div_ceil(self.bin) as usize
    }

    #[inline]
    pub fn span(self, index: usize) -> Span {
        let start = index as u64 * self.bin;
        Span::new(start, start.saturating_add(self.bin).min(self.end))
    }

    /// The bins that `span` touches, and its part in each.
    #[inline]
    pub fn parts(self, span: Span) -> impl Iterator<Item = (usize, Span)> {
        let span = span.within(Span::new(0, self.end));
        let parts = ((span.start / self.bin) as usize..)
            .map(move |index| (index, span.within(self.span(index))));
        parts.take_while(|(_, part)| part.length() > 0)
    }
}

/// One bin's energy, and its times summed over the sensors and nodes that were added, rounded up.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Bin {
    joules: f64,
    measured_micros: u32,
    missing_micros: u32,
}
wire_struct!(Bin { joules, measured_micros, missing_micros });

impl Bin {
    #[inline]
    fn add(&mut self, other: Self) {
        self.joules += other.joules;
        self.measured_micros = self.measured_micros.saturating_add(other.measured_micros);
        self.missing_micros = self.missing_micros.saturating_add(other.missing_micros);
    }
}

/// The sum of sensors' and nodes' power, each counted from its node's start. Its bins double in
/// length as the run grows.
#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    grid: Grid,
    most_bins: usize,
    bins: Vec<Bin>,
    /// The time between the fastest sensor's samples.
    spacing: Option<Nanos>,
    /// From this time on, some node is missing.
    broken_off: Option<Nanos>,
}
wire_struct!(Profile { grid, most_bins, bins, spacing, broken_off });

impl Default for Profile {
    /// Small enough to keep in a job's processes and to send between ranks.
    fn default() -> Self {
        Self::new(Self::FINEST_BIN, 1 << 15)
    }
}

impl Profile {
    /// Fine enough to find the peak from the bins.
    pub const FINEST_BIN: Nanos = PEAK_WINDOW / 8;

    pub fn new(bin: Nanos, most_bins: usize) -> Self {
        let grid = Grid { bin, end: 0 };
        Self { grid, most_bins, bins: Vec::new(), spacing: None, broken_off: None }
    }

    /// For adding up recordings. It takes 64 MiB at most, after 14 hours.
    pub fn detailed() -> Self {
        Self::new(Self::FINEST_BIN, 1 << 22)
    }

    /// Time that no step covers is outside the job, so add gaps too.
    #[inline]
    pub fn add(&mut self, step: Step) {
        self.extend_to(step.span.end);
        let per_nano = step.joules.unwrap_or(0.0) / step.span.length() as f64;
        for (index, part) in self.grid.parts(step.span) {
            let micros = part.length().div_ceil(MICROSECOND).try_into().unwrap_or(u32::MAX);
            self.bins[index].add(Bin {
                joules: per_nano * part.length() as f64,
                measured_micros: if step.joules.is_some() { micros } else { 0 },
                missing_micros: if step.is_whole { 0 } else { micros },
            });
        }
    }

    /// Adds a profile whose start lies `delay` after this one's.
    pub fn absorb(&mut self, other: &Self, delay: Nanos) {
        while self.grid.bin < other.grid.bin {
            self.coarsen();
        }
        self.extend_to(other.grid.end.saturating_add(delay));
        for (index, bin) in other.bins.iter().enumerate() {
            let Span { start, end } = other.grid.span(index);
            let span = Span::new(start.saturating_add(delay), end.saturating_add(delay));
            for (index, part) in self.grid.parts(span) {
                let share = part.length() as f64 / span.length() as f64;
                let part_of = |micros| (f64::from(micros) * share).ceil() as u32;
                self.bins[index].add(Bin {
                    joules: bin.joules * share,
                    measured_micros: part_of(bin.measured_micros),
                    missing_micros: part_of(bin.missing_micros),
                });
            }
        }
        self.note_spacing(other.spacing);
        if let Some(time) = other.broken_off {
            self.break_off(time.saturating_add(delay));
        }
    }

    pub fn end(&self) -> Nanos {
        self.grid.end
    }

    pub(crate) fn note_spacing(&mut self, spacing: Option<Nanos>) {
        self.spacing = self.spacing.into_iter().chain(spacing).min();
    }

    /// A node's recording ends at `time`, although its part of the job may have gone on.
    pub(crate) fn break_off(&mut self, time: Nanos) {
        self.broken_off = Some(self.broken_off.map_or(time, |known| known.min(time)));
    }

    /// A step for each bin. It is whole only if all of the bin was measured, by all that was added.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        self.bins.iter().enumerate().map(|(index, bin)| {
            let span = self.grid.span(index);
            let is_whole = bin.missing_micros == 0
                && Nanos::from(bin.measured_micros) >= span.length() / MICROSECOND
                && self.broken_off.is_none_or(|time| span.end <= time);
            let joules = (bin.measured_micros > 0).then_some(bin.joules);
            Step { span, joules, is_whole, is_well_timed: true }
        })
    }

    pub fn peak(&self) -> Option<Peak> {
        let mut finder = PeakFinder::new(window_for(self.spacing).max(self.grid.bin));
        self.steps().for_each(|step| finder.add(step, |_| {}));
        finder.peak()
    }

    #[inline]
    fn extend_to(&mut self, end: Nanos) {
        self.grid.end = self.grid.end.max(end);
        if end > self.grid.bin.saturating_mul(self.bins.len() as u64) {
            while self.grid.count() > self.most_bins {
                self.coarsen();
            }
            self.bins.resize(self.grid.count(), Bin::default());
        }
    }

    /// Doubles the bins' length.
    fn coarsen(&mut self) {
        for index in 1..self.bins.len() {
            let bin = std::mem::take(&mut self.bins[index]);
            self.bins[index / 2].add(bin);
        }
        self.bins.truncate(self.bins.len().div_ceil(2));
        self.grid.bin = self.grid.bin.saturating_mul(2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::SECOND;
    use crate::wire::Wire;

    /// A node's profile, from its watts in each second.
    fn node(seconds: u64, watts: impl Fn(u64) -> Option<f64>) -> Profile {
        let mut profile = Profile::default();
        for second in 0..seconds {
            let span = Span::new(second * SECOND, (second + 1) * SECOND);
            profile.add(watts(second).map_or(Step::gap(span), |it| Step::measured(span, it)));
        }
        profile
    }

    #[test]
    fn a_gap_in_one_node_is_a_gap_in_the_sum_but_a_node_that_has_ended_is_not() {
        let mut sum = node(4, |second| Some(if second == 0 { 300.0 } else { 100.0 }));
        sum.absorb(&node(3, |second| [Some(50.0), None, Some(200.0)][second as usize]), 0);
        let mut watts: Vec<_> = sum.steps().map(|step| step.watts().map(f64::round)).collect();
        watts.dedup();
        assert_eq!(watts, [Some(350.0), None, Some(300.0), Some(100.0)]);
        assert!((sum.peak().unwrap().watts - 350.0).abs() < 1e-6);
    }

    #[test]
    fn a_long_run_stays_small_and_keeps_its_energy_and_its_gap() {
        let profile = node(100_000, |second| (second != 777).then_some(200.0));
        assert!(profile.to_bytes().len() < 450_000);
        let joules: f64 = profile.steps().filter_map(|step| step.joules).sum();
        assert!((joules - 200.0 * 99_999.0).abs() < 1e-3);
        let others = profile.steps().filter(|it| it.watts().map(f64::round) != Some(200.0));
        assert_eq!(others.map(|step| step.watts()).collect::<Vec<_>>(), [None, None]);
        assert_eq!(profile.peak().unwrap().window, 32 * PEAK_WINDOW);
    }
}
