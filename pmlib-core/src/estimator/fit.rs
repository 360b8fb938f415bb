//! The figures of the regions that have columns, and their errors.
//!
//! With coefficients b, residuals r, a region's true seconds t in each column and its share s of
//! each row, its figure is `t.b + s.r`. So a long call is measured whatever its power does, short
//! calls take the fitted power, and the figures add up to the sensor's total. The figure is also
//! `(s + h).y` for the rows' energies y, with `h = W X (X'WX)^-1 (t - X's)`. Noise enters by h.

use super::algebra::{LeastSquares, add_scaled, dot, product};
use super::curve::Curve;
use super::learning::Responses;
use super::response::{ResponseRange, View};
use super::rows::{Rows, Series};
use super::search::Explanation;
use super::spares::{self, Fitting, LeftOut, Spare, block_variance};
use super::tally::{Bias, Tally};

/// Errors in the samples' times look like changes in the mix of regions, and are all the change
/// there is when phases are locked to the sensor. They may make up this much of it.
const MOST_TIMING_NOISE: f64 = 0.2;
/// The rim of the best valley lies this many standard deviations from its floor.
const RIM: f64 = 2.2;
/// A region with no column is taken to be within this many mean powers of its parent.
const LUMP_RANGE: f64 = 0.7;
/// Such regions are dealt into this many sums, which err as they would one by one.
const LUMPS: usize = 16;
/// With this fraction of the time in them, they are why the response is in doubt.
const MUCH_LUMPED: f64 = 0.05;

/// A view, with what is needed to turn a region's time in each row into its share of the row.
pub struct Sight {
    pub view: View,
    /// Each row's length, weighted by the number of workers.
    occupied: Vec<f64>,
}

impl Sight {
    /// `times` are worker-seconds over the mean number of workers, from row `first` on.
    pub fn shares(&self, times: &[f64], first: usize) -> Vec<f64> {
        times.iter().zip(&self.occupied[first..]).map(|(time, all)| time / all.max(1e-12)).collect()
    }
}

/// What the rows' residuals say of one domain's noise, row by row.
pub struct Noise {
    residuals: Vec<f64>,
    /// Of the residuals, and of how far each is from its neighbours.
    variances: Vec<f64>,
    roughness: Vec<f64>,
}

impl Noise {
    fn new(residuals: Vec<f64>, series: &Series, rows: &Rows, columns: usize) -> Self {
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
    pub fn add_to(&self, tally: &mut Tally, split: &Split, is_part_time: bool) {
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
pub struct Split {
    pub first: usize,
    /// 0 in a gap.
    pub shares: Vec<f64>,
    squares: Vec<f64>,
    /// How much each row's noise counts: where the share changes, and where it is partial.
    at_edges: Vec<f64>,
    partial: Vec<f64>,
    pub seen: f64,
    /// The seconds of each row that are in doubt between this region and others.
    pub mixed: Vec<f64>,
}

impl Split {
    pub fn new(mut shares: Vec<f64>, first: usize, rows: &Rows, series: &Series) -> Self {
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
    pub fn by_time(&self, series: &Series, seconds: f64) -> f64 {
        let joules = dot(&self.shares, &series.joules[self.first..][..self.shares.len()]);
        seconds * if self.seen > 1e-3 * seconds { joules / self.seen } else { series.watts }
    }
}

/// One region's place in a solution.
#[derive(Clone)]
struct Part {
    /// Its true seconds in each column, and in each spare that was left out.
    times: Vec<f64>,
    left_out_times: Vec<f64>,
    shares: Vec<f64>,
    /// Its share of the workers, summed over the seconds.
    seconds: f64,
    /// Regions with no column count with it.
    has_lumps: bool,
}

impl Part {
    fn add(&mut self, other: &Self) {
        add_scaled(&mut self.times, 1.0, &other.times);
        add_scaled(&mut self.left_out_times, 1.0, &other.left_out_times);
        add_scaled(&mut self.shares, 1.0, &other.shares);
        self.seconds += other.seconds;
        self.has_lumps |= other.has_lumps;
    }
}

/// The model, fitted under one response.
struct Solution {
    sight: Sight,
    system: LeastSquares,
    /// Each column's region without its children, and then those with children again with them.
    parts: Vec<Part>,
    /// For each domain: the coefficients, the residuals, and the fraction that the counter has
    /// beyond the model's energy.
    fits: Vec<(Vec<f64>, Vec<f64>, f64)>,
}

/// The domains that have gaps in the same rows.
pub struct Problem<'a> {
    pub on: Fitting<'a>,
    pub range: &'a ResponseRange,
    pub domains: &'a [Series],
    /// The regions with no column whose parents have one.
    pub lumps: &'a [(usize, &'a Curve)],
    /// Each column's region's share of the workers, with its children, over the rows' seconds.
    pub seconds: &'a [f64],
}

pub struct Fitted {
    /// By column and then domain: without the region's children, and with them.
    pub own: Vec<Vec<Tally>>,
    pub whole: Vec<Vec<Tally>>,
    /// That of the response to go by comes first.
    pub sights: Vec<Sight>,
    pub noises: Vec<Noise>,
    pub is_part_time: bool,
    pub is_uneven: bool,
}

impl Problem<'_> {
    pub fn fit(&self, responses: &Responses) -> Fitted {
        let Responses { ref explanations, tries_spares, .. } = *responses;
        let Fitting { model, rows, .. } = self.on;
        let ideal = self.range.view(rows, self.range.ideal());
        let exact = Exact::new(self.on, ideal);
        let candidates = if tries_spares { spares::candidates(model, rows) } else { Vec::new() };
        let first = &explanations[0].guess;
        let view = self.range.view(rows, first.response);
        let mut system = self.on.system(&view, &first.spares);
        let (more, left_out) = spares::choose(&candidates, &mut system, self.on, &view);
        let more = || more.iter().map(|&index| &candidates[index]);
        let chosen: Vec<_> = first.spares.iter().chain(more()).collect();
        let unchosen: Vec<_> = left_out.iter().map(|it| &candidates[it.index]).collect();
        let best = self.solve(view, system, &exact, &chosen, &unchosen);

        let rivals = explanations[1..].iter().map(|rival| {
            let view = self.range.view(rows, rival.guess.response);
            let spares: Vec<_> = rival.guess.spares.iter().chain(more()).collect();
            let system = self.on.system(&view, spares.iter().copied());
            (rival, self.solve(view, system, &exact, &spares, &[]))
        });
        let rivals: Vec<_> = rivals.collect();
        let smoothing = |rival: &&(&Explanation, _)| rival.0.guess.response.smoothing();
        let smoothest = rivals.iter().max_by(|a, b| smoothing(a).total_cmp(&smoothing(b)));
        let smoothest = smoothest.filter(|it| smoothing(it) > 1.5 * first.response.smoothing());
        let columns = best.system.columns.len() - 1;
        let noise = |(fit, series): (&(_, Vec<f64>, _), _)| {
            Noise::new(fit.1.clone(), series, rows, columns)
        };
        let judge = Judge {
            problem: self,
            best: &best,
            rivals: &rivals,
            smoothest: smoothest.map(|(_, solution)| solution),
            noises: best.fits.iter().zip(self.domains).map(noise).collect(),
            left_out: left_out.iter().map(|spare| best.reading_of(spare)).collect(),
            lumps: self.lumps(&best.sight.view),
            timing_noises: best.timing_noises(self.on),
            is_part_time: explanations.iter().any(|it| self.range.is_part_time(it.guess.response)),
            rivalry: match chosen.is_empty() {
                _ if model.lumped > MUCH_LUMPED => Bias::NoRoom,
                true => Bias::Response,
                false => Bias::UnevenPower,
            },
            responses,
        };
        let mut own: Vec<_> = (0..best.parts.len()).map(|part| judge.tallies(part)).collect();
        let mut with_children = own.split_off(model.regions.len()).into_iter();
        let whole = |column: usize| match model.children(column).next() {
            Some(_) => with_children.next().unwrap_or_default(),
            None => own[column].clone(),
        };
        let whole = (0..model.regions.len()).map(whole).collect();
        let Judge { noises, is_part_time, .. } = judge;
        let sights = [best].into_iter().chain(rivals.into_iter().map(|it| it.1)).map(|it| it.sight);
        Fitted {
            own,
            whole,
            sights: sights.collect(),
            noises,
            is_part_time,
            is_uneven: !chosen.is_empty(),
        }
    }

    /// The worker-seconds of each lump in each row.
    fn lumps(&self, view: &View) -> Vec<Vec<f64>> {
        let mut lumps = vec![vec![0.0; self.on.rows.count()]; LUMPS.min(self.lumps.len())];
        for (index, (_, curve)) in self.lumps.iter().enumerate() {
            view.times_of(curve).for_each(|(row, time)| lumps[index % LUMPS][row] += time);
        }
        lumps
    }

    fn solve(
        &self,
        view: View,
        system: LeastSquares,
        exact: &Exact,
        spares: &[&Spare],
        left_out: &[&Spare],
    ) -> Solution {
        let Fitting { model, rows, .. } = self.on;
        let (regions, base) = (model.regions.len(), model.base_column());
        let mut occupied = rows.lengths.clone();
        add_scaled(&mut occupied, -1.0, &system.columns[base]);
        let sight = Sight { view, occupied };
        let time_of = |spare: &&Spare| exact.time_of(spare, self.on);
        let times: Vec<_> = exact.times.iter().copied().chain(spares.iter().map(time_of)).collect();
        let left_out_times: Vec<_> = left_out.iter().map(time_of).collect();
        let part = |column: usize| {
            let children = model.children(column).map(|child| self.seconds[child]);
            let seconds = self.seconds[column] - children.sum::<f64>();
            let if_owned = |(spare, time): (&&Spare, &f64)| f64::from(spare.owner == column) * time;
            let mut own = vec![0.0; base + 1];
            (own[column], own[base]) = (times[column], seconds - times[column]);
            own.extend(spares.iter().zip(&times[base + 1..]).map(if_owned));
            Part {
                times: own,
                left_out_times: left_out.iter().zip(&left_out_times).map(if_owned).collect(),
                shares: sight.shares(&system.columns[column], 0),
                seconds,
                has_lumps: model.has_lumps[column],
            }
        };
        let mut parts: Vec<_> = (0..regions).map(part).collect();
        let mut wholes = parts.clone();
        for child in (1..regions).rev() {
            let (earlier, later) = wholes.split_at_mut(child);
            earlier[model.parents[child]].add(&later[0]);
        }
        let has_children = |(column, _): &(usize, Part)| model.children(*column).next().is_some();
        parts.extend(wholes.into_iter().enumerate().filter(has_children).map(|it| it.1));

        let unseen = |(column, time): (&Vec<f64>, &f64)| time - dot(column, &exact.known);
        let unseen: Vec<_> = system.columns.iter().zip(&times).map(unseen).collect();
        let covered = dot(&rows.lengths, &exact.known).max(1e-9);
        let fit = |series: &Series| {
            let (watts, residuals) = system.fit(&series.above_mean);
            // A counter's total stands, even where the model says that the counter missed some.
            let missed = if rows.stream.is_integrated() { 0.0 } else { dot(&unseen, &watts) };
            let modelled = series.watts * covered + missed;
            let excess = if modelled > 1e-9 { -missed / modelled } else { 0.0 };
            (watts, product(&residuals, &exact.known), excess)
        };
        Solution { sight, parts, fits: self.domains.iter().map(fit).collect(), system }
    }
}

/// The columns as an ideal sensor would see them.
struct Exact {
    view: View,
    columns: Vec<Vec<f64>>,
    /// 1 for a row with no gap.
    known: Vec<f64>,
    times: Vec<f64>,
}

impl Exact {
    fn new(Fitting { model, rows, series }: Fitting, view: View) -> Self {
        let known: Vec<_> = series.weights.iter().map(|&weight| f64::from(weight > 0.0)).collect();
        let columns = model.columns(rows, &view);
        Self { times: columns.iter().map(|it| dot(it, &known)).collect(), view, columns, known }
    }

    fn time_of(&self, spare: &Spare, on: Fitting) -> f64 {
        dot(&spare.column(on.model, on.rows, &self.view, &self.columns[spare.owner]), &self.known)
    }
}

/// How a figure depends on the rows, beyond its shares of them.
struct Influence {
    /// `(X'WX)^-1 (t - X's)`, and h.
    by_column: Vec<f64>,
    by_row: Vec<f64>,
    /// How far the ridges may have pulled the figure, in seconds at the mean power.
    pull: f64,
}

impl Solution {
    fn joules(&self, part: usize, domain: usize, series: &Series) -> f64 {
        let (part, (watts, residuals, excess)) = (&self.parts[part], &self.fits[domain]);
        let fitted = series.watts * part.seconds + dot(&part.times, watts);
        (1.0 + excess) * (fitted + dot(&part.shares, residuals))
    }

    fn influence(&self, part: usize, weights: &[f64]) -> Influence {
        let part = &self.parts[part];
        let shares =
            part.shares.iter().zip(weights).map(|(share, &it)| share * f64::from(it > 0.0));
        let shares: Vec<_> = shares.collect();
        let unmeasured =
            part.times.iter().zip(&self.system.columns).map(|(t, x)| t - dot(x, &shares));
        let by_column = self.system.solve(unmeasured.collect());
        let pulls = product(&by_column, &self.system.ridges);
        let by_row = product(&self.system.predict(&by_column), weights);
        Influence { by_column, by_row, pull: 1.5 * dot(&pulls, &pulls).sqrt() }
    }

    /// A spare's column, and the coefficient that it would get in each domain.
    fn reading_of<'a>(&self, spare: &'a LeftOut) -> (&'a [f64], Vec<f64>) {
        (&spare.column, self.fits.iter().map(|fit| spare.watts(&fit.1)).collect())
    }

    /// What errors in the samples' times add to the sum of squares of each region's column.
    fn timing_noises(&self, Fitting { model, rows, series }: Fitting) -> Vec<f64> {
        let variances = product(&rows.timing_variances, &series.weights);
        let columns = &self.system.columns[..=model.away_column()];
        columns.iter().map(|column| dot(&self.sight.shares(column, 0), &variances).abs()).collect()
    }
}

/// Gives each figure its errors.
struct Judge<'a> {
    problem: &'a Problem<'a>,
    best: &'a Solution,
    rivals: &'a [(&'a Explanation, Solution)],
    /// The rival that would tell the regions apart least well, if that is clearly worse.
    smoothest: Option<&'a Solution>,
    noises: Vec<Noise>,
    left_out: Vec<(&'a [f64], Vec<f64>)>,
    /// The worker-seconds of each of the model's lumps in each row.
    lumps: Vec<Vec<f64>>,
    timing_noises: Vec<f64>,
    is_part_time: bool,
    /// What is to blame where rivals differ.
    rivalry: Bias,
    responses: &'a Responses,
}

impl Judge<'_> {
    fn tallies(&self, index: usize) -> Vec<Tally> {
        let (Fitting { rows, series: all, .. }, part) = (self.problem.on, &self.best.parts[index]);
        let split = Split::new(part.shares.clone(), 0, rows, all);
        let mixed: f64 = split.mixed.iter().sum();
        let influence = self.best.influence(index, &all.weights);
        let squares = product(&influence.by_row, &influence.by_row);
        let size: f64 = squares.iter().sum();
        let smoothed = self.smoothest.map(|rival| rival.influence(index, &all.weights));
        let smoothed_size = smoothed.as_ref().map_or(size, |it| dot(&it.by_row, &it.by_row));
        let smoothed_pull = smoothed.map_or(0.0, |it| (it.pull - influence.pull).max(0.0));

        let by_region = &influence.by_column[..self.timing_noises.len()];
        let timing = product(by_region, &self.timing_noises);
        let timing_fraction = dot(&timing, by_region) / size.max(1e-300);
        let mut by_row = split.shares.clone();
        add_scaled(&mut by_row, 1.0, &influence.by_row);
        let leverage = |((column, _), time): (&(&[f64], _), &f64)| time - dot(&by_row, column);
        let leverages: Vec<_> =
            self.left_out.iter().zip(&part.left_out_times).map(leverage).collect();

        let lumped = self.lumped(if part.has_lumps { &influence.by_row } else { &by_row });

        let tally = |(domain, series): (usize, &Series)| {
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
                ..Tally::default()
            };
            let if_smoothed = (dot(&noise.variances, &all.weights) / rows.count() as f64).sqrt()
                * 2.0
                * (smoothed_size.sqrt() - size.sqrt()).max(0.0)
                + smoothed_pull * series.watts;
            noise.add_to(&mut tally, &split, self.is_part_time);
            // The model's best guess is without the share of what the counter missed.
            let missed = (excess * tally.joules).powi(2) / 2.0;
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
