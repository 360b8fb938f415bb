//! The errors of the fit's figures: noise, other models that fit too, and what the fit can't see.

use super::algebra::{add_scaled, dot, product};
use super::fit::{Problem, Solution};
use super::learning::Responses;
use super::noise::{Noise, Split};
use super::rows::RowEnergies;
use super::search::Explanation;
use super::spares::{Fitting, block_variance};
use super::tally::{Bias, Tally};

/// Errors in the samples' times look like changes in the mix of regions, and are all the change
/// there is when phases are locked to the sensor. They may make up this much of it.
const MOST_TIMING_NOISE: f64 = 0.2;
/// A column with less than this fraction of a region's time is a sliver beside it.
const SLIVER: f64 = 0.01;
/// The rim of the best valley lies this many standard deviations from its floor.
const RIM: f64 = 2.2;
/// A region with no column is taken to be within this many mean powers of its parent.
const LUMP_RANGE: f64 = 0.7;

/// Gives each figure its errors.
pub struct Judge<'a> {
    pub problem: &'a Problem<'a>,
    pub best: &'a Solution,
    pub rivals: &'a [(&'a Explanation, Solution)],
    /// The rival that would tell the regions apart least well, if that is clearly worse.
    pub smoothest: Option<&'a Solution>,
    pub noises: Vec<Noise>,
    pub left_out: Vec<(&'a [f64], Vec<f64>)>,
    /// The worker-seconds of each of the model's lumps in each row.
    pub lumps: Vec<Vec<f64>>,
    pub timing_noises: Vec<f64>,
    pub is_part_time: bool,
    /// What is to blame where rivals differ.
    pub rivalry: Bias,
    pub responses: &'a Responses,
}

impl Judge<'_> {
    /// By domain, for one of the solution's parts.
    pub fn tallies(&self, index: usize) -> Vec<Tally> {
        let (Fitting { rows, series: all, .. }, part) = (self.problem.on, &self.best.parts[index]);
        let split = Split::new(part.shares.clone(), 0, rows, all);
        let mixed: f64 = split.mixed.iter().sum();
        let unrest = dot(&split.at_edges, &rows.lengths);
        let influence = self.best.influence(index, &all.weights);
        let squares = product(&influence.by_row, &influence.by_row);
        let size: f64 = squares.iter().sum();
        let smoothed = self.smoothest.map(|rival| rival.influence(index, &all.weights));
        let smoothed_size = smoothed.as_ref().map_or(size, |it| dot(&it.by_row, &it.by_row));
        let smoothed_pull = smoothed.map_or(0.0, |it| (it.pull - influence.pull).max(0.0));

        let by_region = &influence.by_column[..self.timing_noises.len()];
        let timing = product(by_region, &self.timing_noises);
        // A sliver, such as the time between two calls, is mostly noise, but too small to mislead.
        let matters = |column: &Vec<f64>| column.iter().sum::<f64>().abs() >= SLIVER * part.seconds;
        let terms = timing.iter().zip(by_region).zip(&self.best.system.columns);
        let from_timing: f64 = terms.filter(|it| matters(it.1)).map(|((a, b), _)| a * b).sum();
        let timing_fraction = from_timing / size.max(1e-300);
        let mut by_row = split.shares.clone();
        add_scaled(&mut by_row, 1.0, &influence.by_row);
        let leverage = |((column, _), time): (&(&[f64], _), &f64)| time - dot(&by_row, column);
        let leverages: Vec<_> =
            self.left_out.iter().zip(&part.left_out_times).map(leverage).collect();

        let lumped = self.lumped(if part.has_lumps { &influence.by_row } else { &by_row });

        let tally = |(domain, series): (usize, &RowEnergies)| {
            let (noise, (watts, _, excess)) = (&self.noises[domain], &self.best.fits[domain]);
            let by_blocks = block_variance(&influence.by_row, &noise.residuals, rows);
            let shifts =
                self.left_out.iter().zip(&leverages).map(|(it, lever)| it.1[domain] * lever);
            let mut tally = Tally {
                joules: self.best.joules(index, domain, series),
                by_time: split.by_time(series, part.seconds),
                variance: dot(&squares, &noise.variances).max(by_blocks),
                shift: shifts.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0),
                modelled: part.seconds,
                mixed,
                unrest,
                ..Tally::default()
            };
            let if_smoothed = (dot(&noise.variances, &all.weights) / rows.count() as f64).sqrt()
                * 2.0
                * (smoothed_size.sqrt() - size.sqrt()).max(0.0)
                + smoothed_pull * series.watts;
            noise.add_to(&mut tally, &split, self.is_part_time);
            // The model's best guess is without the share of what the counter missed.
            let missed = (excess * tally.joules).powi(2);
            *(if self.is_part_time {
                &mut tally.sampling_variance
            } else {
                &mut tally.variance
            }) += missed;

            let from_timing =
                timing.iter().zip(watts).map(|(noise, watts)| noise * (series.watts + watts));
            let steady = match timing_fraction {
                ..MOST_TIMING_NOISE => from_timing.sum::<f64>().abs() / (1.0 - timing_fraction),
                _ => 2.0 * mixed * series.watts,
            };
            tally.add_bias(Bias::SteadyMix, steady + influence.pull * series.watts);
            tally.add_bias(Bias::NoRoom, lumped * series.watts);
            self.add_rivals(&mut tally, if_smoothed, |rival| rival.joules(index, domain, series));
            tally
        };
        self.problem.domains.iter().enumerate().map(tally).collect()
    }

    /// Regions with no column all get their parent's power, and the fit passes what is wrong with
    /// that on to their neighbours. This is how much, in seconds at the mean power.
    fn lumped(&self, by_row: &[f64]) -> f64 {
        let leverages = self.lumps.iter().map(|lump| dot(lump, by_row).powi(2));
        LUMP_RANGE * leverages.sum::<f64>().sqrt() / self.problem.on.model.mean_workers
    }

    fn add_rivals(&self, tally: &mut Tally, if_smoothed: f64, joules: impl Fn(&Solution) -> f64) {
        let (mut nearby, mut distant) = (0.0_f64, if_smoothed);
        for (explanation, solution) in self.rivals {
            let most = if explanation.is_nearby && self.responses.is_fresh {
                &mut nearby
            } else {
                &mut distant
            };
            *most = most.max((joules(solution) - tally.joules).abs());
        }
        tally.variance += (nearby / RIM).powi(2);
        tally.add_bias(self.rivalry, distant * self.responses.epochs);
    }
}
