//! The figure of a region that has no column: its time at the mean power of the rows that it is in.
//!
//! ```text
//! energy = T s.E / s.dt
//! bias   = sum of s_i (1 - s_i) dt_i (R_i + 2 U_i E_i / dt_i)  +  2 P max(0, T - 2 s.dt)
//! ```
//!
//! `R_i` is the range of the power within two rows of row `i`. `U_i` is 1 if the region fills none
//! of those rows, so that its own power was never seen, and else 0. The last term is for time that
//! the sensor missed.

use std::ops::Range;

use super::algebra::dot;
use super::curve::Curve;
use super::fit::{Fitted, Problem, ShareView};
use super::noise::RowShares;
use super::rows::{RowEnergies, Rows};
use super::tally::{Bias, Tally};

/// How many rows on each side show the power on both sides of an edge.
const NEIGHBOURS: usize = 2;
/// A region with no row of its own nearby may draw this many times the row's power, beyond it.
const UNSEEN_RANGE: f64 = 2.0;

fn around(row: usize, count: usize) -> Range<usize> {
    row.saturating_sub(NEIGHBOURS)..count.min(row + NEIGHBOURS + 1)
}

/// Each row's power in one domain, and its range among the row's neighbours.
struct Powers {
    watts: Vec<f64>,
    ranges: Vec<f64>,
}

impl Powers {
    fn new(series: &RowEnergies, rows: &Rows) -> Self {
        let watts =
            series.joules.iter().zip(&rows.lengths).map(|(joules, time)| joules / time.max(1e-9));
        let watts: Vec<_> = watts.collect();
        let range = |row: usize| {
            let known = around(row, watts.len()).filter(|&it| series.weights[it] > 0.0);
            let (least, most) =
                known.fold((f64::MAX, 0.0_f64), |(a, b), it| (a.min(watts[it]), b.max(watts[it])));
            (most - least).max(0.0)
        };
        Self { ranges: (0..watts.len()).map(range).collect(), watts }
    }
}

/// Estimates the regions that have no column, for the domains of one regression.
pub struct Interpolation<'a> {
    problem: &'a Problem<'a>,
    fitted: &'a Fitted,
    powers: Vec<Powers>,
}

impl<'a> Interpolation<'a> {
    pub fn new(problem: &'a Problem<'a>, fitted: &'a Fitted) -> Self {
        let powers = problem.domains.iter().map(|it| Powers::new(it, problem.input.rows)).collect();
        Self { problem, fitted, powers }
    }

    /// By domain, for a region with too few `seconds` for any figure. There may be thousands, so
    /// this takes time only for the rows that it is in.
    pub fn rough_tallies(&self, curve: &Curve, seconds: f64, cause: Bias) -> Vec<Tally> {
        let (mut seen, mut sums) = (0.0, vec![0.0; self.powers.len()]);
        for (row, time) in self.fitted.share_views[0].view.times_of(curve) {
            if self.problem.input.series.weights[row] > 0.0 {
                seen += time;
                sums.iter_mut()
                    .zip(&self.powers)
                    .for_each(|(sum, it)| *sum += time * it.watts[row]);
            }
        }
        let tally = |(sum, series): (f64, &RowEnergies)| {
            let joules = seconds * if seen > 0.0 { sum / seen } else { series.watts };
            let mut tally = Tally { joules, by_time: joules, mixed: seconds, ..Tally::default() };
            tally.add_bias(cause, UNSEEN_RANGE * joules.max(seconds * series.watts));
            tally
        };
        sums.into_iter().zip(self.problem.domains).map(tally).collect()
    }

    /// By domain, for a region that shows only in the rows `near`, and has these `seconds`.
    pub fn tallies(
        &self,
        curve: &Curve,
        near: Range<usize>,
        seconds: f64,
        cause: Bias,
    ) -> Vec<Tally> {
        let input = self.problem.input;
        let near =
            around(near.start, input.rows.count()).start..around(near.end, input.rows.count()).end;
        let split_in = |share_view: &ShareView| {
            let mut times = share_view.view.part(curve, near.clone());
            times.iter_mut().for_each(|time| *time /= input.model.mean_workers);
            RowShares::new(
                share_view.shares(&times, near.start),
                near.start,
                input.rows,
                input.series,
            )
        };
        let split = split_in(&self.fitted.share_views[0]);
        let mixed: f64 = split.mixed.iter().sum();
        // The response matters only for a figure that is otherwise of some use.
        let alternatives =
            if mixed < 0.5 * split.seen { &self.fitted.share_views[1..] } else { &[] };
        let alternatives: Vec<_> = alternatives.iter().map(split_in).collect();
        let unseen = |(row, &mixed): (usize, &f64)| {
            let fills_a_row = around(row, near.len()).any(|it| split.shares[it] >= 0.9);
            if fills_a_row { 0.0 } else { UNSEEN_RANGE * mixed }
        };
        let unseen: Vec<_> = split.mixed.iter().enumerate().map(unseen).collect();

        let tally = |(domain, series): (usize, &RowEnergies)| {
            let (joules, powers) = (split.by_time(series, seconds), &self.powers[domain]);
            let mut tally = Tally { joules, by_time: joules, mixed, ..Tally::default() };
            self.fitted.noises[domain].add_to(&mut tally, &split, self.fitted.is_part_time);
            let at_edges = dot(&split.mixed, &powers.ranges[near.clone()]);
            // Time that the sensor did not see at all could have had any power.
            let missed = (seconds - 2.0 * split.seen).max(0.0) * series.watts * UNSEEN_RANGE;
            tally.add_bias(cause, at_edges + dot(&unseen, &powers.watts[near.clone()]) + missed);
            let others = alternatives
                .iter()
                .map(|alternative| (alternative.by_time(series, seconds) - joules).abs());
            tally.add_bias(Bias::Response, others.fold(0.0, f64::max));
            tally
        };
        self.problem.domains.iter().enumerate().map(tally).collect()
    }
}
