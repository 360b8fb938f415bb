//! The rows' noise, estimated from the residuals, and the variance of sharing rows out by time.
//!
//! With `k` columns, weights that sum to `n`, and `mean` a moving mean over 7 rows:
//!
//! ```text
//! sigma_i^2 = mean(r_i^2) n / (n - k)
//! rho_i     = mean((r_i - (r_(i-1) + r_(i+1)) / 2)^2 / 1.5) n / (n - k)
//! variance  = sum of rho_i (s_i (1 - s_i) + ((s_(i-1) - s_i)^2 + (s_(i+1) - s_i)^2) / 2)
//! ```
//!
//! `rho` is a difference-based estimate of the variance, so slow changes in power don't count as
//! noise. A counter's errors cancel between neighbouring rows, and matter only where the share
//! changes. Those of a part-time sensor don't cancel, so there `s_i^2` replaces the last term.

use super::algebra::{dot, product};
use super::rows::{RowEnergies, Rows};
use super::tally::Tally;

/// What the rows' residuals say of one domain's noise, row by row.
pub struct Noise {
    pub residuals: Vec<f64>,
    /// Each `sigma_i^2`.
    pub variances: Vec<f64>,
    /// Each `rho_i`.
    roughness: Vec<f64>,
}

impl Noise {
    pub fn new(residuals: Vec<f64>, series: &RowEnergies, rows: &Rows, columns: usize) -> Self {
        let used: f64 = series.weights.iter().sum();
        let inflation = used / (used - columns as f64).max(used / 4.0).max(1e-9);
        let squares: Vec<_> = residuals.iter().map(|it| inflation * it * it).collect();
        let change = |row: usize| {
            let like = |other: usize| {
                let scale = (rows.lengths[row] / rows.lengths[other].max(1e-9)).min(2.0);
                if series.weights[other] > 0.0 { scale * residuals[other] } else { 0.0 }
            };
            let [before, after] =
                [row.saturating_sub(1), (row + 1).min(rows.count() - 1)].map(like);
            inflation * (residuals[row] - before.midpoint(after)).powi(2) / 1.5
        };
        let changes: Vec<_> = (0..rows.count()).map(change).collect();
        let [variances, roughness] = [squares, changes].map(|it| series.local_variances(&it));
        Self { residuals, variances, roughness }
    }

    /// Adds the errors of sharing rows out by time.
    pub fn add_to(&self, tally: &mut Tally, split: &RowShares, is_part_time: bool) {
        let roughness = &self.roughness[split.first..][..split.at_edges.len()];
        tally.variance += dot(&split.partial, roughness);
        if is_part_time {
            tally.sampling_variance += dot(&split.squares, roughness);
        } else {
            tally.variance += dot(&split.at_edges, roughness);
        }
    }
}

/// A region's shares of the rows from `first` on.
pub struct RowShares {
    pub first: usize,
    /// 0 in a gap.
    pub shares: Vec<f64>,
    squares: Vec<f64>,
    /// The mean square of the share's changes to the two neighbouring rows.
    pub at_edges: Vec<f64>,
    /// `s_i (1 - s_i)`.
    partial: Vec<f64>,
    /// `s.dt`: the region's seconds as the sensor saw them.
    pub seen: f64,
    /// `s_i (1 - s_i) dt_i`: the seconds of each row that it shares with other regions.
    pub mixed: Vec<f64>,
}

impl RowShares {
    pub fn new(mut shares: Vec<f64>, first: usize, rows: &Rows, series: &RowEnergies) -> Self {
        let last = shares.len().saturating_sub(1);
        let mixing = |share: f64| (share * (1.0 - share)).max(0.0);
        let is_known = |row: usize| f64::from(series.weights[first + row] > 0.0);
        let at_edge = |row: usize| {
            let steps =
                [row.saturating_sub(1), last.min(row + 1)].map(|it| shares[it] - shares[row]);
            is_known(row) * (steps[0].powi(2) + steps[1].powi(2)) / 2.0
        };
        let at_edges = (0..shares.len()).map(at_edge).collect();
        shares.iter_mut().enumerate().for_each(|(row, share)| *share *= is_known(row));
        let lengths = &rows.lengths[first..][..shares.len()];
        Self {
            first,
            squares: product(&shares, &shares),
            at_edges,
            partial: shares.iter().map(|&share| mixing(share)).collect(),
            seen: dot(&shares, lengths),
            mixed: shares.iter().zip(lengths).map(|(&share, time)| mixing(share) * time).collect(),
            shares,
        }
    }

    /// The joules of `seconds` at the mean power of the rows that the region was seen in.
    pub fn by_time(&self, series: &RowEnergies, seconds: f64) -> f64 {
        let joules = dot(&self.shares, &series.joules[self.first..][..self.shares.len()]);
        seconds * if self.seen > 1e-3 * seconds { joules / self.seen } else { series.watts }
    }
}
