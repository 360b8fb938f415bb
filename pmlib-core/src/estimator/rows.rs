//! An epoch's samples as the rows of a regression. Row `i` lies between samples `i` and `i + 1`.
//!
//! ```text
//! y_i = E_i - P dt_i
//! v_i = q^2 / 6 + (0.003 P median(dt))^2 + P^2 (u_i^2 + u_(i+1)^2) / 12
//! w_i = min(1, 2 median(v) / v_i), or 0 in a gap
//! ```
//!
//! `v_i` is the least variance that the row can have: from rounding to the counter's step `q` at
//! both ends, from the sensor's noise, and from each sample's time being uniform over its spread
//! `u`.

use super::curve::since;
use crate::clock::{Nanos, seconds};
use crate::timeline::{DomainSet, Sample, Stream};

/// No sensor is trusted to be steadier than this fraction of a row's energy.
const LEAST_NOISE: f64 = 0.003;

/// The times of an epoch's rows, which all of the sensor's domains share.
pub struct Rows<'a> {
    /// One more than there are rows. The first only gives the start.
    pub samples: &'a [Sample],
    pub stream: &'a Stream,
    pub origin: Nanos,
    /// When each sample was taken, in seconds from the origin.
    pub edges: Vec<f64>,
    pub lengths: Vec<f64>,
    /// The variance of each row's length, from the times of the polls.
    pub timing_variances: Vec<f64>,
    /// The median length.
    pub spacing: f64,
    /// The rows in a block. Errors may be correlated within a block, but not between blocks.
    pub block: usize,
}

impl<'a> Rows<'a> {
    pub fn new(samples: &'a [Sample], stream: &'a Stream) -> Self {
        let origin = samples[0].timing.at;
        let edges: Vec<_> = samples.iter().map(|it| since(origin, it.timing.at)).collect();
        let lengths: Vec<_> = edges.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let variance = |sample: &Sample| seconds(sample.timing.spread).powi(2) / 12.0;
        let timing_variances =
            samples.windows(2).map(|pair| variance(&pair[0]) + variance(&pair[1])).collect();
        let spacing = median(lengths.clone()).max(1e-6);
        // A power reading that is polled faster than it changes repeats its error.
        let block = 4 + (2.0 * seconds(stream.dynamics.period) / spacing).min(60.0) as usize;
        Self { samples, stream, origin, edges, lengths, timing_variances, spacing, block }
    }

    pub fn count(&self) -> usize {
        self.lengths.len()
    }

    pub fn end(&self) -> f64 {
        self.edges[self.count()]
    }

    /// Whether each row has the energy of all of `domains`.
    pub fn known(&self, domains: DomainSet) -> Vec<bool> {
        let width = self.stream.domains.len();
        let is_known = |sample: &Sample| {
            sample.microjoules.len() == width
                && (0..width).all(|domain| !domains.has(domain) || !sample.gaps.has(domain))
        };
        self.samples[1..].iter().map(is_known).collect()
    }

    /// The sum of `domains`, over the rows that are `known`.
    pub fn series(&self, domains: DomainSet, known: &[bool]) -> RowEnergies {
        let (mut joules, mut quantum) = (vec![0.0; self.count()], 0.0);
        for (index, domain) in self.stream.domains.iter().enumerate() {
            if domains.has(index) {
                quantum += domain.quantum_joules();
                for row in (0..self.count()).filter(|&row| known[row]) {
                    joules[row] += self.samples[row + 1].microjoules[index] as f64 / 1e6;
                }
            }
        }
        let time: f64 = self.lengths.iter().zip(known).filter(|it| *it.1).map(|it| it.0).sum();
        let watts = joules.iter().sum::<f64>() / time.max(1e-9);
        let floor = quantum.powi(2) / 6.0 + (LEAST_NOISE * watts * self.spacing).powi(2) + 1e-30;
        let least_variances: Vec<_> =
            self.timing_variances.iter().map(|variance| floor + watts * watts * variance).collect();
        let usual_variance = median(least_variances.clone());
        let rows = || (0..self.count()).map(|row| (row, f64::from(known[row])));
        let weight = |row: usize| (2.0 * usual_variance / least_variances[row]).min(1.0);
        RowEnergies {
            above_mean: rows()
                .map(|(row, is_known)| is_known * (joules[row] - watts * self.lengths[row]))
                .collect(),
            weights: rows().map(|(row, is_known)| is_known * weight(row)).collect(),
            joules,
            watts,
            least_variances,
            usual_variance,
        }
    }
}

/// The dependent variable of a regression: each row's energy in some domains, and its weight.
pub struct RowEnergies {
    pub joules: Vec<f64>,
    /// The mean power `P`.
    pub watts: f64,
    /// `y`: `joules` less what the mean power would give.
    pub above_mean: Vec<f64>,
    /// Each `v_i` in square joules, and their median.
    pub least_variances: Vec<f64>,
    pub usual_variance: f64,
    /// 0 in a gap, and below 1 beside a late poll.
    pub weights: Vec<f64>,
}

impl RowEnergies {
    /// Each row's variance: the weighted moving mean of `squares` over 7 rows, but `v_i` at least.
    pub fn local_variances(&self, squares: &[f64]) -> Vec<f64> {
        const NEIGHBOURS: usize = 3;
        let around = |row: usize| {
            let near = row.saturating_sub(NEIGHBOURS)..squares.len().min(row + NEIGHBOURS + 1);
            let pairs = squares[near.clone()].iter().zip(&self.weights[near]);
            let (sum, count) = pairs.fold((0.0, 1e-9), |(sum, n), (x, w)| (sum + x * w, n + w));
            self.least_variances[row].max(sum / count)
        };
        (0..squares.len()).map(around).collect()
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}
