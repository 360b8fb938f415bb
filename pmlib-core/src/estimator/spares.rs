//! Spare columns, for regions whose power is uneven. One joins the fit where the rows call for it.

use std::rc::Rc;

use super::algebra::{LeastSquares, add_scaled, dot, product};
use super::curve::Curve;
use super::model::{Model, SPARE_RANGE, ridge};
use super::response::SensorView;
use super::rows::{RowEnergies, Rows};

/// The regions with most time are tried with every spare, and the next ones with two.
const CLOSELY_TRIED: usize = 4;
const TRIED: usize = 32;
/// With fewer, a part of the calls would only fit what happened at one edge.
const FEWEST_CALLS: usize = 8;
const MOST_CHOSEN: usize = 8;
/// The F statistic at which a spare joins. Chance seldom gives it, even among a hundred.
const SIGNIFICANT: f64 = 12.0;
/// At this it is worth a try, since a better length or response may raise it.
const PROMISING: f64 = 7.0;

#[derive(Clone)]
enum Shape {
    /// The first or the last so many seconds of each call.
    PartOfCalls { calls: Rc<[Visit]>, is_end: bool, length: f64, curve: Rc<Curve> },
    /// The region's time, weighted by this power of the time since the epoch's middle.
    Drift(i32),
}

impl Shape {
    fn part_of(calls: &Rc<[Visit]>, is_end: bool, length: f64) -> Self {
        let changes = calls.iter().flat_map(|&Visit { start, end, workers }| match is_end {
            false => [(start, workers), (end.min(start + length), -workers)],
            true => [(start.max(end - length), workers), (end, -workers)],
        });
        let curve = Rc::new(Curve::of_changes(changes.collect()));
        Self::PartOfCalls { calls: calls.clone(), is_end, length, curve }
    }
}

#[derive(Clone)]
pub struct Spare {
    /// The column of the region that its energy belongs to.
    pub owner: usize,
    shape: Shape,
}

impl Spare {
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

    /// The same for spares that differ only in length.
    pub fn kind(&self) -> (usize, i32) {
        match self.shape {
            Shape::PartOfCalls { is_end, .. } => (self.owner, -i32::from(is_end)),
            Shape::Drift(power) => (self.owner, power),
        }
    }

    /// The same spare in a model with more regions, unless those take some of its owner's time.
    pub fn moved(&self, from: &Model, to: &Model) -> Option<Self> {
        let owner = to.column_of(from.regions[self.owner])?;
        let is_same = from.children(self.owner).count() == to.children(owner).count();
        is_same.then(|| Self { owner, shape: self.shape.clone() })
    }
}

/// What is being fitted to what.
#[derive(Clone, Copy)]
pub struct Fitting<'a> {
    pub model: &'a Model,
    pub rows: &'a Rows<'a>,
    pub series: &'a RowEnergies,
}

impl Fitting<'_> {
    /// The model's columns in `view`, and then those of `spares`.
    pub fn system<'s>(
        &self,
        view: &SensorView,
        spares: impl IntoIterator<Item = &'s Spare>,
    ) -> LeastSquares {
        let mut system = self.model.system(self.rows, view, &self.series.weights);
        for spare in spares {
            let column = spare.column(self.model, self.rows, view, &system.columns[spare.owner]);
            system.add_column(column, &self.series.weights, ridge(self.rows, SPARE_RANGE));
        }
        system
    }
}

/// Some workers' stay in a region.
struct Visit {
    start: f64,
    end: f64,
    workers: f64,
}

/// Takes the workers who came last to be the first to leave, which is exact for one worker and for
/// workers in step.
fn calls_of(curve: &Curve) -> Vec<Visit> {
    let (mut calls, mut open) = (Vec::new(), Vec::new());
    for (at, mut change) in curve.changes() {
        if change > 0.0 {
            open.push((at, change));
        }
        while change < -1e-9
            && let Some((start, workers)) = open.pop()
        {
            calls.push(Visit { start, end: at, workers: workers.min(-change) });
            change += workers;
            if change > 1e-9 {
                open.push((start, change));
            }
        }
    }
    calls
}

/// The calls of a column's region without its children, unless they can't be made out.
fn own_calls(model: &Model, column: usize, rows: &Rows) -> Option<Vec<Visit>> {
    let children = || model.children(column).map(|child| &*model.curves[child]);
    let breakpoints =
        children().chain([&*model.curves[column]]).map(|it| it.breakpoints().len()).sum::<usize>();
    if breakpoints > 32 * rows.count() {
        return None;
    }
    let taken = children().flat_map(Curve::changes).map(|(at, change)| (at, -change));
    let own = Curve::of_changes(model.curves[column].changes().chain(taken).collect());
    let (mut time, mut squares, mut most) = (0.0, 0.0, 0.0_f64);
    for (from, to, workers) in own.stretches(0.0, rows.end()) {
        (time, squares) = (time + workers * (to - from), squares + workers * workers * (to - from));
        most = most.max(workers);
    }
    let are_in_step = squares > 0.6 * most * time;
    are_in_step.then(|| calls_of(&own)).filter(|calls| calls.len() >= FEWEST_CALLS)
}

/// The length that nine in ten of the calls' seconds stay within.
fn long_call(calls: &mut [Visit]) -> f64 {
    let length = |call: &Visit| call.end - call.start;
    calls.sort_by(|a, b| length(a).total_cmp(&length(b)));
    let mut left = 0.9 * calls.iter().map(|call| call.workers * length(call)).sum::<f64>();
    let long = calls.iter().find(|call| {
        left -= call.workers * length(call);
        left <= 0.0
    });
    long.map_or(0.0, length)
}

/// The spares worth trying.
pub fn candidates(model: &Model, rows: &Rows) -> Vec<Spare> {
    let times = model.own_seconds(rows);
    let mut owners: Vec<_> = (0..model.regions.len()).collect();
    owners.retain(|&column| times[column] > 0.005 * rows.end());
    owners.sort_by(|&a, &b| times[b].total_cmp(&times[a]));
    let mut spares = Vec::new();
    for (rank, &owner) in owners.iter().enumerate().take(TRIED) {
        let is_close = rank < CLOSELY_TRIED;
        let mut add = |shape| spares.push(Spare { owner, shape });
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
    spares
}

/// A spare that is not in the fit.
pub struct LeftOut {
    pub index: usize,
    pub column: Vec<f64>,
    /// The part of the column that the fit can't explain. Then the same times the weights, and the
    /// product of the two.
    rest: Vec<f64>,
    weighted: Vec<f64>,
    size: f64,
}

impl LeftOut {
    fn all(spares: &[Spare], system: &LeastSquares, on: Fitting, view: &SensorView) -> Vec<Self> {
        let left_out = |(index, spare): (usize, &Spare)| {
            let column = spare.column(on.model, on.rows, view, &system.columns[spare.owner]);
            let rest = system.fit(&column).1;
            let weighted = product(&rest, &on.series.weights);
            let size = dot(&weighted, &rest) + ridge(on.rows, SPARE_RANGE);
            Self { index, column, rest, weighted, size }
        };
        spares.iter().enumerate().map(left_out).collect()
    }

    /// The coefficient that it would get in a series that has these residuals.
    pub fn watts(&self, residuals: &[f64]) -> f64 {
        dot(&self.weighted, residuals) / self.size
    }

    /// What it would take off the sum of squares.
    fn gain(&self, residuals: &[f64]) -> f64 {
        self.watts(residuals).powi(2) * self.size
    }

    /// Its F statistic, allowing for uneven noise, and the residuals that it would leave.
    fn test(&self, residuals: &[f64], on: Fitting) -> (f64, Vec<f64>) {
        let (watts, mut left) = (self.watts(residuals), residuals.to_vec());
        add_scaled(&mut left, -watts, &self.rest);
        let variances = on.series.local_variances(&product(&left, &left));
        let by_row = dot(&product(&self.weighted, &self.weighted), &variances);
        let variance = by_row.max(block_variance(&self.weighted, &left, on.rows));
        ((watts * self.size).powi(2) / variance.max(1e-300), left)
    }
}

/// How many more spares the rows can bear.
fn room(system: &LeastSquares, rows: &Rows) -> usize {
    MOST_CHOSEN.min(rows.count().saturating_sub(system.columns.len()) / 6)
}

/// The indices of up to `count` spares of different kinds that are worth a try.
pub fn likeliest(
    spares: &[Spare],
    system: &LeastSquares,
    on: Fitting,
    view: &SensorView,
    count: usize,
) -> Vec<usize> {
    let residuals = system.fit(&on.series.above_mean).1;
    let (mut left, mut found) = (LeftOut::all(spares, system, on, view), Vec::new());
    while found.len() < count.min(room(system, on.rows))
        && let Some(place) = most_gainful(&left, &residuals)
        && left[place].test(&residuals, on).0 > PROMISING
    {
        let index = left[place].index;
        left.retain(|other| spares[other.index].kind() != spares[index].kind());
        found.push(index);
    }
    found
}

fn most_gainful(spares: &[LeftOut], residuals: &[f64]) -> Option<usize> {
    let gains = spares.iter().map(|spare| spare.gain(residuals)).enumerate();
    gains.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(place, _)| place)
}

/// Adds to `system` those of `spares` that the series calls for, one at a time. Returns their
/// indices in that order, and the others.
pub fn choose(
    spares: &[Spare],
    system: &mut LeastSquares,
    on: Fitting,
    view: &SensorView,
) -> (Vec<usize>, Vec<LeftOut>) {
    let (most, ridge) = (room(system, on.rows), ridge(on.rows, SPARE_RANGE));
    let (mut left, mut chosen) = (LeftOut::all(spares, system, on, view), Vec::new());
    let mut residuals = system.fit(&on.series.above_mean).1;
    while chosen.len() < most
        && let Some(place) = most_gainful(&left, &residuals)
        && let (SIGNIFICANT.., smaller) = left[place].test(&residuals, on)
    {
        let best = left.swap_remove(place);
        for other in &mut left {
            let overlap = best.watts(&other.rest);
            add_scaled(&mut other.rest, -overlap, &best.rest);
            add_scaled(&mut other.weighted, -overlap, &best.weighted);
            other.size = dot(&other.weighted, &other.rest) + ridge;
        }
        system.add_column(best.column, &on.series.weights, ridge);
        chosen.push(best.index);
        residuals = smaller;
    }
    (chosen, left)
}

/// The variance of a weighted sum of the rows, allowing for neighbours that err together.
pub fn block_variance(weights: &[f64], residuals: &[f64], rows: &Rows) -> f64 {
    let blocks = weights.chunks(rows.block).zip(residuals.chunks(rows.block));
    blocks.map(|(a, b)| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>().powi(2)).sum()
}
