//! Extra terms for regions whose power is uneven, chosen by forward selection with an F-test.
//!
//! A term is a column `z` for the first or last part of a region's calls, or for a linear or
//! quadratic drift of its power. With `u` the residuals of regressing `z` on `X`, and `l` its
//! ridge:
//!
//! ```text
//! coefficient           c = u'W r / (u'W u + l)
//! fall in the RSS       c^2 (u'W u + l)
//! F statistic           (u'W r)^2 / Var(u'W r)
//! ```
//!
//! The variance is a sandwich estimate from the residuals `r - c u`: the larger of one that allows
//! for unequal variances and one that allows for correlation within blocks of rows. The term that
//! lowers the residual sum of squares (RSS) most joins, for as long as its F is significant.

use std::rc::Rc;

use super::algebra::{LeastSquares, add_scaled, dot, product};
use super::curve::Curve;
use super::model::{EXTRA_TERM_RANGE, Model, ridge};
use super::response::SensorView;
use super::rows::{RowEnergies, Rows};

/// So many regions, by time, get every candidate term. The rest of the first `TRIED` get two.
const CLOSELY_TRIED: usize = 4;
const TRIED: usize = 32;
/// With fewer, a part of the calls would only fit what happened at one edge.
const FEWEST_CALLS: usize = 8;
const MOST_CHOSEN: usize = 8;
/// The F statistic at which a term joins. Chance seldom gives it, even among a hundred.
const SIGNIFICANT: f64 = 12.0;
/// The F statistic at which the search tries a term, since a better length or response may raise
/// it.
const PROMISING: f64 = 7.0;

/// Which of its region's time an extra term stands for.
#[derive(Clone)]
enum Shape {
    /// The first or the last so many seconds of each call.
    PartOfCalls { calls: Rc<[CallSpan]>, is_end: bool, length: f64, curve: Rc<Curve> },
    /// The region's time, weighted by this power of the time since the epoch's middle.
    Drift(i32),
}

impl Shape {
    fn part_of(calls: &Rc<[CallSpan]>, is_end: bool, length: f64) -> Self {
        let changes = calls.iter().flat_map(|&CallSpan { start, end, workers }| {
            if is_end {
                [(start.max(end - length), workers), (end, -workers)]
            } else {
                [(start, workers), (end.min(start + length), -workers)]
            }
        });
        let curve = Rc::new(Curve::of_changes(changes.collect()));
        Self::PartOfCalls { calls: calls.clone(), is_end, length, curve }
    }
}

/// A column that lets one region's power vary within its calls, or over the epoch.
#[derive(Clone)]
pub struct ExtraTerm {
    /// The column of the region that its energy belongs to.
    pub owner: usize,
    shape: Shape,
}

impl ExtraTerm {
    /// `owned` is the owner's column in the same view.
    pub fn column(&self, model: &Model, rows: &Rows, view: &SensorView, owned: &[f64]) -> Vec<f64> {
        match &self.shape {
            Shape::PartOfCalls { curve, .. } => {
                view.of(curve).into_iter().map(|time| time / model.mean_workers).collect()
            }
            Shape::Drift(power) => {
                let place = |edge: f64| (2.0 * edge / rows.end().max(1e-9) - 1.0).powi(*power);
                owned.iter().zip(&rows.edges).map(|(time, &edge)| time * place(edge)).collect()
            }
        }
    }

    /// The seconds of each call that it stands for, if it is a part of calls.
    pub fn length(&self) -> Option<f64> {
        match self.shape {
            Shape::PartOfCalls { length, .. } => Some(length),
            Shape::Drift(_) => None,
        }
    }

    pub fn set_length(&mut self, new: f64) {
        if let Shape::PartOfCalls { calls, is_end, length, .. } = &self.shape
            && new != *length
        {
            self.shape = Shape::part_of(calls, *is_end, new);
        }
    }

    /// A key that is equal for terms that differ only in length.
    pub fn kind(&self) -> (usize, i32) {
        match self.shape {
            Shape::PartOfCalls { is_end, .. } => (self.owner, -i32::from(is_end)),
            Shape::Drift(power) => (self.owner, power),
        }
    }

    /// The same term in a model with more regions, unless those take some of its owner's time.
    pub fn moved(&self, from: &Model, to: &Model) -> Option<Self> {
        let owner = to.column_of(from.regions[self.owner])?;
        let is_same = from.children(self.owner).count() == to.children(owner).count();
        is_same.then(|| Self { owner, shape: self.shape.clone() })
    }
}

/// The inputs of a regression that don't depend on the sensor's response.
#[derive(Clone, Copy)]
pub struct FitInput<'a> {
    pub model: &'a Model,
    pub rows: &'a Rows<'a>,
    pub series: &'a RowEnergies,
}

impl FitInput<'_> {
    /// The model's columns in `view`, and then those of `extras`.
    pub fn system<'s>(
        &self,
        view: &SensorView,
        extras: impl IntoIterator<Item = &'s ExtraTerm>,
    ) -> LeastSquares {
        let mut system = self.model.system(self.rows, view, &self.series.weights);
        for extra in extras {
            let column = extra.column(self.model, self.rows, view, &system.columns[extra.owner]);
            system.add_column(column, &self.series.weights, ridge(self.rows, EXTRA_TERM_RANGE));
        }
        system
    }
}

/// One call, made by `workers` workers at once.
struct CallSpan {
    start: f64,
    end: f64,
    workers: f64,
}

/// Recovers calls from a count of workers, taking the last in to be the first out. That is exact
/// for one worker and for workers in step.
fn calls_of(curve: &Curve) -> Vec<CallSpan> {
    let (mut calls, mut open) = (Vec::new(), Vec::new());
    for (at, mut change) in curve.changes() {
        if change > 0.0 {
            open.push((at, change));
        }
        while change < -1e-9
            && let Some((start, workers)) = open.pop()
        {
            calls.push(CallSpan { start, end: at, workers: workers.min(-change) });
            change += workers;
            if change > 1e-9 {
                open.push((start, change));
            }
        }
    }
    calls
}

/// The calls of a column's region without its children, unless they can't be made out.
fn own_calls(model: &Model, column: usize, rows: &Rows) -> Option<Vec<CallSpan>> {
    let children = || model.children(column).map(|child| &*model.curves[child]);
    let breakpoints =
        children().chain([&*model.curves[column]]).map(|it| it.breakpoints().len()).sum::<usize>();
    if breakpoints > 32 * rows.count() {
        return None;
    }
    let taken = children().flat_map(Curve::changes).map(|(at, change)| (at, -change));
    let own = Curve::of_changes(model.curves[column].changes().chain(taken).collect());
    let (mut time, mut squares, mut most) = (0.0, 0.0, 0.0_f64);
    for (from, to, workers) in own.segments(0.0, rows.end()) {
        (time, squares) = (time + workers * (to - from), squares + workers * workers * (to - from));
        most = most.max(workers);
    }
    let are_in_step = squares > 0.6 * most * time;
    are_in_step.then(|| calls_of(&own)).filter(|calls| calls.len() >= FEWEST_CALLS)
}

/// The 90th percentile of the calls' lengths, weighted by their worker-seconds.
fn long_call(calls: &mut [CallSpan]) -> f64 {
    let length = |call: &CallSpan| call.end - call.start;
    calls.sort_by(|a, b| length(a).total_cmp(&length(b)));
    let mut left = 0.9 * calls.iter().map(|call| call.workers * length(call)).sum::<f64>();
    let long = calls.iter().find(|call| {
        left -= call.workers * length(call);
        left <= 0.0
    });
    long.map_or(0.0, length)
}

/// The terms to select from. Parts of calls come in lengths that fall by factors of `sqrt(2)`.
pub fn candidates(model: &Model, rows: &Rows) -> Vec<ExtraTerm> {
    let times = model.own_seconds(rows);
    let mut owners: Vec<_> = (0..model.regions.len()).collect();
    owners.retain(|&column| times[column] > 0.005 * rows.end());
    owners.sort_by(|&a, &b| times[b].total_cmp(&times[a]));
    let mut extras = Vec::new();
    for (rank, &owner) in owners.iter().enumerate().take(TRIED) {
        let is_close = rank < CLOSELY_TRIED;
        let mut add = |shape| extras.push(ExtraTerm { owner, shape });
        (1..=1 + i32::from(is_close)).for_each(|power| add(Shape::Drift(power)));
        let Some(mut calls) = own_calls(model, owner, rows) else { continue };
        let long = long_call(&mut calls);
        calls.sort_by(|a, b| a.start.total_cmp(&b.start));
        let calls = calls.into();
        let steps = if is_close { 1..=10 } else { 4..=4 };
        for length in steps.map(|step| long / 2f64.sqrt().powi(step)).filter(|&it| it >= 1e-3) {
            add(Shape::part_of(&calls, false, length));
            if is_close {
                add(Shape::part_of(&calls, true, length));
            }
        }
    }
    extras
}

/// A candidate term that is not in the regression, with what is needed to test it.
pub struct OmittedTerm {
    /// Its place among the candidates.
    pub index: usize,
    pub column: Vec<f64>,
    /// `u`: the part of the column that the regression can't explain.
    orthogonal: Vec<f64>,
    /// `W u`.
    weighted: Vec<f64>,
    /// `u'W u + l`.
    squared_norm: f64,
}

impl OmittedTerm {
    fn all(
        extras: &[ExtraTerm],
        system: &LeastSquares,
        input: FitInput,
        view: &SensorView,
    ) -> Vec<Self> {
        let omitted = |(index, extra): (usize, &ExtraTerm)| {
            let column = extra.column(input.model, input.rows, view, &system.columns[extra.owner]);
            let orthogonal = system.fit(&column).1;
            let weighted = product(&orthogonal, &input.series.weights);
            let squared_norm = dot(&weighted, &orthogonal) + ridge(input.rows, EXTRA_TERM_RANGE);
            Self { index, column, orthogonal, weighted, squared_norm }
        };
        extras.iter().enumerate().map(omitted).collect()
    }

    /// The coefficient that it would get in a series that has these residuals.
    pub fn watts(&self, residuals: &[f64]) -> f64 {
        dot(&self.weighted, residuals) / self.squared_norm
    }

    /// What it would take off the sum of squares.
    fn rss_fall(&self, residuals: &[f64]) -> f64 {
        self.watts(residuals).powi(2) * self.squared_norm
    }

    /// Its F statistic, allowing for uneven noise, and the residuals that it would leave.
    fn f_test(&self, residuals: &[f64], input: FitInput) -> (f64, Vec<f64>) {
        let (watts, mut left) = (self.watts(residuals), residuals.to_vec());
        add_scaled(&mut left, -watts, &self.orthogonal);
        let variances = input.series.local_variances(&product(&left, &left));
        let by_row = dot(&product(&self.weighted, &self.weighted), &variances);
        let variance = by_row.max(block_variance(&self.weighted, &left, input.rows));
        ((watts * self.squared_norm).powi(2) / variance.max(1e-300), left)
    }
}

/// How many more terms may join: one for every six residual degrees of freedom.
fn most_new_terms(system: &LeastSquares, rows: &Rows) -> usize {
    MOST_CHOSEN.min(rows.count().saturating_sub(system.columns.len()) / 6)
}

/// The indices of up to `count` extra terms of different kinds that are worth a try.
pub fn most_promising(
    extras: &[ExtraTerm],
    system: &LeastSquares,
    input: FitInput,
    view: &SensorView,
    count: usize,
) -> Vec<usize> {
    let residuals = system.fit(&input.series.above_mean).1;
    let (mut left, mut found) = (OmittedTerm::all(extras, system, input, view), Vec::new());
    while found.len() < count.min(most_new_terms(system, input.rows))
        && let Some(place) = best_by_rss(&left, &residuals)
        && left[place].f_test(&residuals, input).0 > PROMISING
    {
        let index = left[place].index;
        left.retain(|other| extras[other.index].kind() != extras[index].kind());
        found.push(index);
    }
    found
}

fn best_by_rss(extras: &[OmittedTerm], residuals: &[f64]) -> Option<usize> {
    let gains = extras.iter().map(|extra| extra.rss_fall(residuals)).enumerate();
    gains.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(place, _)| place)
}

/// Forward selection: adds the significant terms to `system`, one at a time. Returns their indices
/// in that order, and the terms that are left.
pub fn forward_select(
    extras: &[ExtraTerm],
    system: &mut LeastSquares,
    input: FitInput,
    view: &SensorView,
) -> (Vec<usize>, Vec<OmittedTerm>) {
    let (most, ridge) = (most_new_terms(system, input.rows), ridge(input.rows, EXTRA_TERM_RANGE));
    let (mut left, mut chosen) = (OmittedTerm::all(extras, system, input, view), Vec::new());
    let mut residuals = system.fit(&input.series.above_mean).1;
    while chosen.len() < most
        && let Some(place) = best_by_rss(&left, &residuals)
        && let (SIGNIFICANT.., smaller) = left[place].f_test(&residuals, input)
    {
        let best = left.swap_remove(place);
        for other in &mut left {
            let overlap = best.watts(&other.orthogonal);
            add_scaled(&mut other.orthogonal, -overlap, &best.orthogonal);
            add_scaled(&mut other.weighted, -overlap, &best.weighted);
            other.squared_norm = dot(&other.weighted, &other.orthogonal) + ridge;
        }
        system.add_column(best.column, &input.series.weights, ridge);
        chosen.push(best.index);
        residuals = smaller;
    }
    (chosen, left)
}

/// The cluster-robust variance of `weights.y`: the sum over blocks of `(weights.r)^2`.
pub fn block_variance(weights: &[f64], residuals: &[f64], rows: &Rows) -> f64 {
    let blocks = weights.chunks(rows.block).zip(residuals.chunks(rows.block));
    blocks.map(|(a, b)| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>().powi(2)).sum()
}
