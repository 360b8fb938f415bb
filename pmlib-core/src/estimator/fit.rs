//! The figures of the regions that have columns.
//!
//! With `t` a region's true seconds in each column, as an ideal sensor would see them, its energy
//! is
//!
//! ```text
//! (1 + e) (P T + t.b + s.r)
//! ```
//!
//! So a long call is measured whatever its power does, short calls take the fitted power, and the
//! figures add up to the sensor's total. A late or part-time counter doesn't see exactly the
//! epoch's time, and `1 + e` scales the model's energy for that time to the counter's.
//!
//! The figure is linear in the rows, which gives its errors (`uncertainty.rs`):
//!
//! ```text
//! t.b + s.r = (s + h).y,  with h = W X a  and  a = (X'WX + L)^-1 (t - X's)
//! ```

use super::algebra::{LeastSquares, add_scaled, dot, product};
use super::curve::Curve;
use super::extra_terms::{self, ExtraTerm, FitInput, OmittedTerm};
use super::noise::Noise;
use super::response::{ResponseRange, SensorView};
use super::response_tracker::EpochResponses;
use super::rows::RowEnergies;
use super::search::Hypothesis;
use super::tally::{Bias, Tally};
use super::uncertainty::ErrorModel;

/// The pooled regions are dealt into this many sums, which bounds the cost of their bias.
const POOLS: usize = 16;
/// With this fraction of the time in pooled regions, they are blamed where alternatives differ.
const MUCH_POOLED: f64 = 0.05;

/// A sensor's view, with what turns a region's time in each row into its share `s_i`.
pub struct ShareView {
    pub view: SensorView,
    /// Each row's length, weighted by the number of workers.
    occupied: Vec<f64>,
}

impl ShareView {
    /// `times` are worker-seconds over the mean number of workers, from row `first` on.
    pub fn shares(&self, times: &[f64], first: usize) -> Vec<f64> {
        times.iter().zip(&self.occupied[first..]).map(|(time, all)| time / all.max(1e-12)).collect()
    }
}

/// The vectors `t` and `s` that turn a solution into one region's figure.
#[derive(Clone)]
pub struct RegionShare {
    /// `t`: its true seconds in each column.
    pub times: Vec<f64>,
    /// The same in each omitted term.
    pub omitted_times: Vec<f64>,
    /// `s`: its share of each row.
    pub shares: Vec<f64>,
    /// `T`: its seconds, weighted by its share of the workers.
    pub seconds: f64,
    /// Some region is pooled with it.
    pub has_pooled: bool,
}

impl RegionShare {
    fn add(&mut self, other: &Self) {
        add_scaled(&mut self.times, 1.0, &other.times);
        add_scaled(&mut self.omitted_times, 1.0, &other.omitted_times);
        add_scaled(&mut self.shares, 1.0, &other.shares);
        self.seconds += other.seconds;
        self.has_pooled |= other.has_pooled;
    }
}

/// The regression under one hypothesis.
pub struct Solution {
    pub share_view: ShareView,
    pub system: LeastSquares,
    /// Each column's region without its children. Then each that has children, with them.
    pub parts: Vec<RegionShare>,
    /// By domain.
    pub fits: Vec<DomainFit>,
}

/// The regression's result for one domain.
pub struct DomainFit {
    /// The coefficients `b`.
    pub watts: Vec<f64>,
    /// 0 in a gap.
    pub residuals: Vec<f64>,
    /// `e`: the fraction that the counter has beyond the model's energy.
    pub excess: f64,
}

/// One epoch's regression for some domains. They have gaps in the same rows, and so share a design
/// matrix.
pub struct Problem<'a> {
    pub input: FitInput<'a>,
    pub range: &'a ResponseRange,
    pub domains: &'a [RowEnergies],
    /// The outermost pooled regions, each with its parent's column.
    pub pooled: &'a [(usize, &'a Curve)],
    /// Each column's region's share of the workers, with its children, over the rows' seconds.
    pub seconds: &'a [f64],
}

/// The tallies of the regions with columns, and what interpolating the others needs.
pub struct Fitted {
    /// By column and then domain: without the region's children, and with them.
    pub own: Vec<Vec<Tally>>,
    pub whole: Vec<Vec<Tally>>,
    /// By hypothesis, with the reported one first.
    pub share_views: Vec<ShareView>,
    /// By domain.
    pub noises: Vec<Noise>,
    /// Under some hypothesis the sensor samples part-time.
    pub is_part_time: bool,
    /// The fit has extra terms.
    pub is_uneven: bool,
}

impl Problem<'_> {
    /// Fits under each hypothesis. The first gives the figures, and the others widen their errors.
    pub fn fit(&self, responses: &EpochResponses) -> Fitted {
        let EpochResponses { ref hypotheses, tries_extras, .. } = *responses;
        let FitInput { model, rows, .. } = self.input;
        let ideal = IdealDesign::new(self.input, self.range.view(rows, self.range.ideal()));
        let candidates =
            if tries_extras { extra_terms::candidates(model, rows) } else { Vec::new() };
        let first = &hypotheses[0].parameters;
        let view = self.range.view(rows, first.response);
        let mut system = self.input.system(&view, &first.extras);
        let (more, omitted) =
            extra_terms::forward_select(&candidates, &mut system, self.input, &view);
        let more = || more.iter().map(|&index| &candidates[index]);
        let chosen: Vec<_> = first.extras.iter().chain(more()).collect();
        let unchosen: Vec<_> = omitted.iter().map(|it| &candidates[it.index]).collect();
        let best = self.solve(view, system, &ideal, &chosen, &unchosen);

        let alternatives = hypotheses[1..].iter().map(|alternative| {
            let view = self.range.view(rows, alternative.parameters.response);
            let extras: Vec<_> = alternative.parameters.extras.iter().chain(more()).collect();
            let system = self.input.system(&view, extras.iter().copied());
            (alternative, self.solve(view, system, &ideal, &extras, &[]))
        });
        let alternatives: Vec<_> = alternatives.collect();
        let smoothing =
            |alternative: &&(&Hypothesis, _)| alternative.0.parameters.response.smoothing();
        let smoothest = alternatives.iter().max_by(|a, b| smoothing(a).total_cmp(&smoothing(b)));
        let smoothest = smoothest.filter(|it| smoothing(it) > 1.5 * first.response.smoothing());
        let columns = best.system.columns.len() - 1;
        let noise = |(fit, series): (&DomainFit, _)| {
            Noise::new(fit.residuals.clone(), series, rows, columns)
        };
        let error_model = ErrorModel {
            problem: self,
            best: &best,
            alternatives: &alternatives,
            smoothest: smoothest.map(|(_, solution)| solution),
            noises: best.fits.iter().zip(self.domains).map(noise).collect(),
            omitted: omitted.iter().map(|extra| best.coefficients_of(extra)).collect(),
            pooled: self.pooled(&best.share_view.view),
            timing_noises: best.timing_noises(self.input),
            is_part_time: hypotheses
                .iter()
                .any(|it| self.range.is_part_time(it.parameters.response)),
            alternatives_cause: if model.pooled_fraction > MUCH_POOLED {
                Bias::ColumnLimit
            } else if chosen.is_empty() {
                Bias::Response
            } else {
                Bias::UnevenPower
            },
            responses,
        };
        let mut own: Vec<_> = (0..best.parts.len()).map(|part| error_model.tallies(part)).collect();
        let mut with_children = own.split_off(model.regions.len()).into_iter();
        let whole = |column: usize| match model.children(column).next() {
            Some(_) => with_children.next().unwrap_or_default(),
            None => own[column].clone(),
        };
        let whole = (0..model.regions.len()).map(whole).collect();
        let ErrorModel { noises, is_part_time, .. } = error_model;
        let share_views = [best]
            .into_iter()
            .chain(alternatives.into_iter().map(|it| it.1))
            .map(|it| it.share_view);
        Fitted {
            own,
            whole,
            share_views: share_views.collect(),
            noises,
            is_part_time,
            is_uneven: !chosen.is_empty(),
        }
    }

    /// The worker-seconds in each row of each sum of pooled regions.
    fn pooled(&self, view: &SensorView) -> Vec<Vec<f64>> {
        let mut pooled = vec![vec![0.0; self.input.rows.count()]; POOLS.min(self.pooled.len())];
        for (index, (_, curve)) in self.pooled.iter().enumerate() {
            view.times_of(curve).for_each(|(row, time)| pooled[index % POOLS][row] += time);
        }
        pooled
    }

    fn solve(
        &self,
        view: SensorView,
        system: LeastSquares,
        ideal: &IdealDesign,
        extras: &[&ExtraTerm],
        omitted: &[&ExtraTerm],
    ) -> Solution {
        let FitInput { model, rows, .. } = self.input;
        let (regions, base) = (model.regions.len(), model.base_column());
        let mut occupied = rows.lengths.clone();
        add_scaled(&mut occupied, -1.0, &system.columns[base]);
        let share_view = ShareView { view, occupied };
        let time_of = |extra: &&ExtraTerm| ideal.time_of(extra, self.input);
        let times: Vec<_> = ideal.times.iter().copied().chain(extras.iter().map(time_of)).collect();
        let omitted_times: Vec<_> = omitted.iter().map(time_of).collect();
        let part = |column: usize| {
            let children = model.children(column).map(|child| self.seconds[child]);
            let seconds = self.seconds[column] - children.sum::<f64>();
            let if_owned =
                |(extra, time): (&&ExtraTerm, &f64)| f64::from(extra.owner == column) * time;
            let mut own = vec![0.0; base + 1];
            (own[column], own[base]) = (times[column], seconds - times[column]);
            own.extend(extras.iter().zip(&times[base + 1..]).map(if_owned));
            RegionShare {
                times: own,
                omitted_times: omitted.iter().zip(&omitted_times).map(if_owned).collect(),
                shares: share_view.shares(&system.columns[column], 0),
                seconds,
                has_pooled: model.has_pooled[column],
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

        // The true seconds of each column that the sensor showed in no row of this epoch.
        let unseen = |(column, time): (&Vec<f64>, &f64)| time - dot(column, &ideal.known);
        let unseen: Vec<_> = system.columns.iter().zip(&times).map(unseen).collect();
        let covered = dot(&rows.lengths, &ideal.known).max(1e-9);
        let fit = |series: &RowEnergies| {
            let (watts, residuals) = system.fit(&series.above_mean);
            // A counter's total stands, even where the model says that the counter missed some.
            let missed = if rows.stream.is_integrated() { 0.0 } else { dot(&unseen, &watts) };
            let modelled = series.watts * covered + missed;
            let excess = if modelled > 1e-9 { -missed / modelled } else { 0.0 };
            DomainFit { watts, residuals: product(&residuals, &ideal.known), excess }
        };
        Solution { share_view, parts, fits: self.domains.iter().map(fit).collect(), system }
    }
}

/// The design matrix as an ideal sensor would see it, which gives the true seconds `t`.
struct IdealDesign {
    view: SensorView,
    columns: Vec<Vec<f64>>,
    /// 1 for a row with no gap.
    known: Vec<f64>,
    times: Vec<f64>,
}

impl IdealDesign {
    fn new(FitInput { model, rows, series }: FitInput, view: SensorView) -> Self {
        let known: Vec<_> = series.weights.iter().map(|&weight| f64::from(weight > 0.0)).collect();
        let columns = model.columns(rows, &view);
        Self { times: columns.iter().map(|it| dot(it, &known)).collect(), view, columns, known }
    }

    fn time_of(&self, extra: &ExtraTerm, input: FitInput) -> f64 {
        dot(
            &extra.column(input.model, input.rows, &self.view, &self.columns[extra.owner]),
            &self.known,
        )
    }
}

/// How a figure depends on the rows, beyond its shares of them.
pub struct Influence {
    /// `a`.
    pub by_column: Vec<f64>,
    /// `h`: each row's leverage on the figure.
    pub by_row: Vec<f64>,
    /// `1.5 |L a|`: how far the ridge may have shrunk the figure, in seconds at the mean power.
    pub shrinkage: f64,
}

impl Solution {
    /// The figure of one of `parts`.
    pub fn joules(&self, part: usize, domain: usize, series: &RowEnergies) -> f64 {
        let part = &self.parts[part];
        let DomainFit { watts, residuals, excess } = &self.fits[domain];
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
        let shrinkages = product(&by_column, &self.system.ridges);
        let by_row = product(&self.system.predict(&by_column), weights);
        Influence { by_column, by_row, shrinkage: 1.5 * dot(&shrinkages, &shrinkages).sqrt() }
    }

    /// An omitted term's column, and the coefficient that it would get in each domain.
    fn coefficients_of<'a>(&self, extra: &'a OmittedTerm) -> (&'a [f64], Vec<f64>) {
        (&extra.column, self.fits.iter().map(|fit| extra.watts(&fit.residuals)).collect())
    }

    /// What errors in the samples' times add to the sum of squares of each region's column.
    fn timing_noises(&self, FitInput { model, rows, series }: FitInput) -> Vec<f64> {
        let variances = product(&rows.timing_variances, &series.weights);
        let columns = &self.system.columns[..=model.outside_job_column()];
        columns
            .iter()
            .map(|column| dot(&self.share_view.shares(column, 0), &variances).abs())
            .collect()
    }
}
