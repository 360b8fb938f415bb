//! The errors of a fitted figure `(s + h).y`, with the symbols of `fit.rs`.
//!
//! Its variance is a sandwich estimate, with each row's `sigma_i^2` from `noise.rs`:
//!
//! ```text
//! max(sum of h_i^2 sigma_i^2, sum over blocks of (h.r)^2)
//! ```
//!
//! To that come the variance of sharing rows by time (`noise.rs`), the square of the correction
//! `e`, and the spread of the nearby alternatives. The biases, which a longer run doesn't shrink,
//! are:
//!
//! - Omitted variable: an omitted term `z`, with coefficient `c` and `t_z` true seconds in the
//!   region, would shift the figure by `c (t_z - (s + h).z)`. The largest counts.
//! - Errors in variables: errors in the samples' times add `n_j` to column `j`'s sum of squares.
//!   That biases the figure by `|sum of a_j n_j p_j| / (1 - f)`, where `p_j` is the column's power
//!   and `f = sum of a_j^2 n_j / h.h` is the part of the information that is only noise. Here
//!   `a_j` and `p_j` are those of the whole node while it is in region `j`, with the base column.
//! - Shrinkage by the ridge: `1.5 |L a| P`.
//! - Pooling: `0.7 P sqrt(sum of (z.(s + h))^2) / M`, over the pooled regions' times `z`. For a
//!   region that has some pooled with it, `h` takes the place of `s + h`.
//! - The response: the furthest that a distant alternative moves the figure.

use super::algebra::{add_scaled, dot, product};
use super::extra_terms::{FitInput, block_variance};
use super::fit::{DomainFit, Influence, Problem, RegionShare, Solution};
use super::noise::{Noise, RowShares};
use super::response_tracker::EpochResponses;
use super::rows::RowEnergies;
use super::search::Hypothesis;
use super::tally::{Bias, Tally};

/// The `f` from which the regression is taken to say nothing. Timing errors look like changes in
/// the mix of regions, and are the only such changes when a loop is locked to the sensor.
const MOST_TIMING_NOISE: f64 = 0.2;
/// A column with less than this fraction of a region's time is left out of its `f`.
const TINY_COLUMN: f64 = 0.01;
/// The edge of the confidence set lies about this many standard deviations from the best fit.
const EDGE_DEVIATIONS: f64 = 2.2;
/// A pooled region's power is taken to be within this many mean powers of its parent's.
const POOLED_RANGE: f64 = 0.7;

/// Gives each fitted figure its variance and biases.
pub struct ErrorModel<'a> {
    pub problem: &'a Problem<'a>,
    pub best: &'a Solution,
    pub alternatives: &'a [(&'a Hypothesis, Solution)],
    /// The alternative that smooths most, if it smooths clearly more than the reported response.
    pub smoothest: Option<&'a Solution>,
    /// By domain.
    pub noises: Vec<Noise>,
    /// Each omitted term's column, and its coefficient by domain.
    pub omitted: Vec<(&'a [f64], Vec<f64>)>,
    /// The worker-seconds in each row of each sum of pooled regions.
    pub pooled: Vec<Vec<f64>>,
    /// Each `n_j`.
    pub timing_noises: Vec<f64>,
    pub is_part_time: bool,
    /// The cause to blame where distant alternatives give other figures.
    pub alternatives_cause: Bias,
    pub responses: &'a EpochResponses,
}

impl ErrorModel<'_> {
    /// By domain, for one of the solution's parts.
    pub fn tallies(&self, index: usize) -> Vec<Tally> {
        let (FitInput { rows, series: all, .. }, part) =
            (self.problem.input, &self.best.parts[index]);
        let split = RowShares::new(part.shares.clone(), 0, rows, all);
        let mixed: f64 = split.mixed.iter().sum();
        let share_changes = dot(&split.at_edges, &rows.lengths);
        let influence = self.best.influence(index, &all.weights);
        let squares = product(&influence.by_row, &influence.by_row);
        let leverage_squares: f64 = squares.iter().sum();
        let smoothed = self.smoothest.map(|alternative| alternative.influence(index, &all.weights));
        let smoothed_squares =
            smoothed.as_ref().map_or(leverage_squares, |it| dot(&it.by_row, &it.by_row));
        let smoothed_shrinkage =
            smoothed.map_or(0.0, |it| (it.shrinkage - influence.shrinkage).max(0.0));

        let (timing, timing_fraction) =
            self.timing_errors(&influence, leverage_squares, part.seconds);
        let mut by_row = split.shares.clone();
        add_scaled(&mut by_row, 1.0, &influence.by_row);
        let unexplained = |((column, _), time): (&(&[f64], _), &f64)| time - dot(&by_row, column);
        let unexplained_times: Vec<_> =
            self.omitted.iter().zip(&part.omitted_times).map(unexplained).collect();

        let pooling_bias =
            self.pooling_bias(if part.has_pooled { &influence.by_row } else { &by_row });

        let tally = |(domain, series): (usize, &RowEnergies)| {
            let noise = &self.noises[domain];
            let DomainFit { watts, excess, .. } = &self.best.fits[domain];
            let by_blocks = block_variance(&influence.by_row, &noise.residuals, rows);
            let shifts = self
                .omitted
                .iter()
                .zip(&unexplained_times)
                .map(|(it, seconds)| it.1[domain] * seconds);
            let mut tally = Tally {
                joules: self.best.joules(index, domain, series),
                by_time: split.by_time(series, part.seconds),
                variance: dot(&squares, &noise.variances).max(by_blocks),
                shift: shifts.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0),
                modelled: part.seconds,
                mixed,
                share_changes,
                ..Tally::default()
            };
            // How much larger the error would be if the smoothest alternative were true.
            let if_smoothed = (dot(&noise.variances, &all.weights) / rows.count() as f64).sqrt()
                * 2.0
                * (smoothed_squares.sqrt() - leverage_squares.sqrt()).max(0.0)
                + smoothed_shrinkage * series.watts;
            noise.add_to(&mut tally, &split, self.is_part_time);
            // Scaling to the counter's total may be wrong by as much as it changes.
            let missed = (excess * tally.joules).powi(2);
            if self.is_part_time {
                tally.sampling_variance += missed;
            } else {
                tally.variance += missed;
            }

            let watts = self.while_in_each_region(watts);
            let from_timing =
                timing.iter().zip(watts).map(|(noise, watts)| noise * (series.watts + watts));
            let steady = match timing_fraction {
                ..MOST_TIMING_NOISE => from_timing.sum::<f64>().abs() / (1.0 - timing_fraction),
                _ => 2.0 * mixed * series.watts,
            };
            tally.add_bias(Bias::SteadyMix, steady + influence.shrinkage * series.watts);
            tally.add_bias(Bias::ColumnLimit, pooling_bias * series.watts);
            self.add_alternatives(&mut tally, if_smoothed, |alternative| {
                alternative.joules(index, domain, series)
            });
            tally
        };
        self.problem.domains.iter().enumerate().map(tally).collect()
    }

    /// Each `a_j n_j`, and `f`, for a region with these `seconds`. `leverage_squares` is `h.h`.
    fn timing_errors(
        &self,
        influence: &Influence,
        leverage_squares: f64,
        seconds: f64,
    ) -> (Vec<f64>, f64) {
        let by_region = &self.while_in_each_region(&influence.by_column);
        let timing = product(by_region, &self.timing_noises);
        // A tiny column, such as the time between two calls, is mostly noise but can't mislead.
        let matters = |column: &Vec<f64>| column.iter().sum::<f64>().abs() >= TINY_COLUMN * seconds;
        let terms = timing.iter().zip(by_region).zip(&self.best.system.columns);
        let from_timing: f64 = terms.filter(|it| matters(it.1)).map(|((a, b), _)| a * b).sum();
        (timing, from_timing / leverage_squares.max(1e-300))
    }

    /// From a value for each column, the node's value while it is in each region or outside the job.
    ///
    /// If the number of workers changes with the region, as with OpenMP, the base column is nearly
    /// collinear with the regions'. Their own values are then large, and cancel in this sum.
    fn while_in_each_region(&self, by_column: &[f64]) -> Vec<f64> {
        let FitInput { model, rows, .. } = self.problem.input;
        let base = by_column[model.base_column()];
        let in_region = |(column, part): (usize, &RegionShare)| {
            let is_tiny = part.seconds < TINY_COLUMN * rows.spacing;
            let relative_workers = if is_tiny { 1.0 } else { part.times[column] / part.seconds };
            base + (by_column[column] - base) * relative_workers
        };
        let regions = self.best.parts[..model.regions.len()].iter().enumerate();
        regions.map(in_region).chain([by_column[model.outside_job_column()]]).collect()
    }

    /// The pooling bias, in seconds at the mean power. Pooled regions all get their parent's power,
    /// and the regression passes the error of that on to their neighbours.
    fn pooling_bias(&self, by_row: &[f64]) -> f64 {
        let squares = self.pooled.iter().map(|pool| dot(pool, by_row).powi(2));
        POOLED_RANGE * squares.sum::<f64>().sqrt() / self.problem.input.model.mean_workers
    }

    /// Alternatives near a fresh best fit differ by noise, so they add variance. The others add
    /// bias.
    fn add_alternatives(
        &self,
        tally: &mut Tally,
        if_smoothed: f64,
        joules: impl Fn(&Solution) -> f64,
    ) {
        let (mut nearby, mut distant) = (0.0_f64, if_smoothed);
        for (hypothesis, solution) in self.alternatives {
            let difference = (joules(solution) - tally.joules).abs();
            if hypothesis.is_near_best && self.responses.is_fresh {
                nearby = nearby.max(difference);
            } else {
                distant = distant.max(difference);
            }
        }
        tally.variance += (nearby / EDGE_DEVIATIONS).powi(2);
        tally.add_bias(self.alternatives_cause, distant * self.responses.epochs);
    }
}
