//! The figures of the regions that have columns, and their errors.
//!
//! With coefficients b, residuals r, a region's true seconds t in each column and its share s of
//! each row, its figure is `t.b + s.r`. So a long call is measured whatever its power does, short
//! calls take the fitted power, and the figures add up to the sensor's total. The figure is also
//! `(s + h).y` for the rows' energies y, with `h = W X (X'WX)^-1 (t - X's)`. Noise enters by h.

use super::algebra::{LeastSquares, add_scaled, dot, product};
use super::curve::Curve;
use super::judge::Judge;
use super::learning::Responses;
use super::noise::Noise;
use super::response::{ResponseRange, SensorView};
use super::rows::RowEnergies;
use super::search::Explanation;
use super::spares::{self, Fitting, LeftOut, Spare};
use super::tally::{Bias, Tally};

/// Regions with no column are dealt into this many sums, which err as they would one by one.
const LUMPS: usize = 16;
/// With this fraction of the time in them, they are why the response is in doubt.
const MUCH_LUMPED: f64 = 0.05;

/// A view, with what is needed to turn a region's time in each row into its share of the row.
pub struct Sight {
    pub view: SensorView,
    /// Each row's length, weighted by the number of workers.
    occupied: Vec<f64>,
}

impl Sight {
    /// `times` are worker-seconds over the mean number of workers, from row `first` on.
    pub fn shares(&self, times: &[f64], first: usize) -> Vec<f64> {
        times.iter().zip(&self.occupied[first..]).map(|(time, all)| time / all.max(1e-12)).collect()
    }
}

/// One region's place in a solution.
#[derive(Clone)]
pub struct RegionShare {
    /// Its true seconds in each column, and in each spare that was left out.
    pub times: Vec<f64>,
    pub left_out_times: Vec<f64>,
    pub shares: Vec<f64>,
    /// Its share of the workers, summed over the seconds.
    pub seconds: f64,
    /// Regions with no column count with it.
    pub has_lumps: bool,
}

impl RegionShare {
    fn add(&mut self, other: &Self) {
        add_scaled(&mut self.times, 1.0, &other.times);
        add_scaled(&mut self.left_out_times, 1.0, &other.left_out_times);
        add_scaled(&mut self.shares, 1.0, &other.shares);
        self.seconds += other.seconds;
        self.has_lumps |= other.has_lumps;
    }
}

/// The model, fitted under one response.
pub struct Solution {
    pub sight: Sight,
    pub system: LeastSquares,
    /// Each column's region without its children, and then those with children again with them.
    pub parts: Vec<RegionShare>,
    /// For each domain: the coefficients, the residuals, and the fraction that the counter has
    /// beyond the model's energy.
    pub fits: Vec<(Vec<f64>, Vec<f64>, f64)>,
}

/// The domains that have gaps in the same rows.
pub struct Problem<'a> {
    pub on: Fitting<'a>,
    pub range: &'a ResponseRange,
    pub domains: &'a [RowEnergies],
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
    fn lumps(&self, view: &SensorView) -> Vec<Vec<f64>> {
        let mut lumps = vec![vec![0.0; self.on.rows.count()]; LUMPS.min(self.lumps.len())];
        for (index, (_, curve)) in self.lumps.iter().enumerate() {
            view.times_of(curve).for_each(|(row, time)| lumps[index % LUMPS][row] += time);
        }
        lumps
    }

    fn solve(
        &self,
        view: SensorView,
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
            RegionShare {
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
        let has_children =
            |(column, _): &(usize, RegionShare)| model.children(*column).next().is_some();
        parts.extend(wholes.into_iter().enumerate().filter(has_children).map(|it| it.1));

        let unseen = |(column, time): (&Vec<f64>, &f64)| time - dot(column, &exact.known);
        let unseen: Vec<_> = system.columns.iter().zip(&times).map(unseen).collect();
        let covered = dot(&rows.lengths, &exact.known).max(1e-9);
        let fit = |series: &RowEnergies| {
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
    view: SensorView,
    columns: Vec<Vec<f64>>,
    /// 1 for a row with no gap.
    known: Vec<f64>,
    times: Vec<f64>,
}

impl Exact {
    fn new(Fitting { model, rows, series }: Fitting, view: SensorView) -> Self {
        let known: Vec<_> = series.weights.iter().map(|&weight| f64::from(weight > 0.0)).collect();
        let columns = model.columns(rows, &view);
        Self { times: columns.iter().map(|it| dot(it, &known)).collect(), view, columns, known }
    }

    fn time_of(&self, spare: &Spare, on: Fitting) -> f64 {
        dot(&spare.column(on.model, on.rows, &self.view, &self.columns[spare.owner]), &self.known)
    }
}

/// How a figure depends on the rows, beyond its shares of them.
pub struct Influence {
    /// `(X'WX)^-1 (t - X's)`, and h.
    pub by_column: Vec<f64>,
    pub by_row: Vec<f64>,
    /// How far the ridges may have pulled the figure, in seconds at the mean power.
    pub pull: f64,
}

impl Solution {
    pub fn joules(&self, part: usize, domain: usize, series: &RowEnergies) -> f64 {
        let (part, (watts, residuals, excess)) = (&self.parts[part], &self.fits[domain]);
        let fitted = series.watts * part.seconds + dot(&part.times, watts);
        (1.0 + excess) * (fitted + dot(&part.shares, residuals))
    }

    pub fn influence(&self, part: usize, weights: &[f64]) -> Influence {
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
