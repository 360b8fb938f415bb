//! A region's energy in one domain and its errors, in a form that adds up over epochs.
//!
//! Noise is independent between epochs, so variances add. Biases may not be, so they add in full.
//! The half-width of a 95 % interval is
//!
//! ```text
//! sqrt(4 (variance + sampling_variance) + shift^2) + sum of biases
//! ```

use std::ops::AddAssign;

use crate::wire::wire_struct;

/// Why a figure may be off in a way that a longer run doesn't even out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bias {
    /// Other responses of the sensor fit too, and give other figures.
    Response,
    /// The region's power is uneven in a way that the fit can't pin down.
    UnevenPower,
    /// The mix of regions hardly changes from row to row.
    SteadyMix,
    /// The region had no column, since others had more time.
    ColumnLimit,
    /// The region had no column, since it was in too few rows.
    FewRows,
}

/// One region's sums in one domain, in joules and seconds. Seconds are weighted by its share of the
/// workers.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally {
    pub joules: f64,
    /// What it gets if each row is split by time, and equally between workers.
    pub by_time: f64,
    /// Hard bounds.
    pub low: f64,
    pub high: f64,
    /// Of the errors that are independent between epochs.
    pub variance: f64,
    /// The same for what a part-time sensor missed.
    pub sampling_variance: f64,
    /// The omitted-variable bias: how far one more extra term would move the figure. It has a sign,
    /// so that it cancels between epochs where it is only noise.
    pub shift: f64,
    /// By [`Bias`].
    pub biases: [f64; 5],
    /// The seconds that were measured, and those that were not.
    pub covered: f64,
    pub missing: f64,
    /// The covered seconds in which it had a column.
    pub modelled: f64,
    /// Those in rows that it shared with other regions.
    pub mixed: f64,
    /// Those in which no worker was elsewhere.
    pub alone: f64,
    /// The squared changes of its share from row to row, times the rows' seconds.
    pub share_changes: f64,
    /// It may have been open during a row that is a gap.
    pub met_a_gap: bool,
}
wire_struct!(Tally {
    joules,
    by_time,
    low,
    high,
    variance,
    sampling_variance,
    shift,
    biases,
    covered,
    missing,
    modelled,
    mixed,
    alone,
    share_changes,
    met_a_gap
});

impl Tally {
    pub fn bias(&self, bias: Bias) -> f64 {
        self.biases[bias as usize]
    }

    pub fn add_bias(&mut self, bias: Bias, joules: f64) {
        self.biases[bias as usize] += joules;
    }

    /// The half-width of a 95 % interval, from noise alone.
    pub fn noise(&self) -> f64 {
        2.0 * (self.variance + self.sampling_variance).sqrt()
    }

    /// The same from all causes.
    pub fn error(&self) -> f64 {
        self.noise().hypot(self.shift) + self.biases.iter().sum::<f64>()
    }

    /// Takes out a child's figure. Its errors add to ours.
    pub fn remove(&mut self, child: &Self) {
        self.joules -= child.joules;
        self.by_time -= child.by_time;
        self.variance += child.variance;
        self.biases.iter_mut().zip(child.biases).for_each(|(sum, part)| *sum += part);
        self.mixed += child.mixed;
    }
}

impl AddAssign<&Self> for Tally {
    fn add_assign(&mut self, other: &Self) {
        self.joules += other.joules;
        self.by_time += other.by_time;
        self.low += other.low;
        self.high += other.high;
        self.variance += other.variance;
        self.sampling_variance += other.sampling_variance;
        self.shift += other.shift;
        self.biases.iter_mut().zip(other.biases).for_each(|(sum, part)| *sum += part);
        self.covered += other.covered;
        self.missing += other.missing;
        self.modelled += other.modelled;
        self.mixed += other.mixed;
        self.alone += other.alone;
        self.share_changes += other.share_changes;
        self.met_a_gap |= other.met_a_gap;
    }
}

/// A region's tallies, by domain.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RegionTallies {
    pub whole: Vec<Tally>,
    /// Without its children. It is empty until the region has had one.
    pub own: Vec<Tally>,
}
wire_struct!(RegionTallies { whole, own });

impl RegionTallies {
    pub fn own(&self) -> &[Tally] {
        if self.own.is_empty() { &self.whole } else { &self.own }
    }

    /// Takes the tallies of a child that was named late out of the region's own.
    pub fn remove_late_child(&mut self, child: &[Tally]) {
        self.own = self.own().to_vec();
        for (own, child) in self.own.iter_mut().zip(child) {
            own.remove(child);
            (own.low, own.high) =
                ((own.low - child.high).max(0.0), (own.high - child.low).max(0.0));
            (own.covered, own.missing) =
                ((own.covered - child.covered).max(0.0), (own.missing - child.missing).max(0.0));
            own.alone = (own.alone - child.covered).max(0.0);
        }
    }

    pub fn add(&mut self, part: &Self) {
        if self.own.is_empty() && !part.own.is_empty() {
            self.own = self.whole.clone();
            self.own.resize(part.own.len(), Tally::default());
        }
        self.whole.resize(part.whole.len(), Tally::default());
        self.whole.iter_mut().zip(&part.whole).for_each(|(sum, part)| *sum += part);
        self.own.iter_mut().zip(part.own()).for_each(|(sum, part)| *sum += part);
    }
}
