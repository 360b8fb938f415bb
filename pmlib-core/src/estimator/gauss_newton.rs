//! Nonlinear least squares over the sensor's response, by variable projection.
//!
//! The parameters `theta` are the delay, window and lag, and the length of each extra term that is
//! a part of calls. For any `theta` the powers `b` are linear, so they are profiled out:
//!
//! ```text
//! RSS(theta) = r'W r,  with r = y - X(theta) b(theta)
//! J_k        = the residuals of regressing (dX / d theta_k) b on X
//! step       = (J'WJ + D)^-1 J'W r,  with D_kk = sigma^2 / (the range of theta_k)^2
//! ```
//!
//! That is a damped Gauss-Newton step with Kaufman's Jacobian. `sigma^2` is a row's variance, and
//! `sigma^2 (J'WJ + D)^-1` is the covariance of `theta`.

use super::algebra::{LeastSquares, add_scaled, dot, product};
use super::extra_terms::{ExtraTerm, FitInput};
use super::response::{Response, ResponseRange};

/// All that determines the design matrix: a response, and the extra terms that go with it.
#[derive(Clone)]
pub struct Parameters {
    pub response: Response,
    pub extras: Vec<ExtraTerm>,
}

impl Parameters {
    /// With no extra terms.
    pub fn plain(response: Response) -> Self {
        Self { response, extras: Vec::new() }
    }

    /// `theta`: the delay, window and lag, and then the length of each term that is a part of
    /// calls.
    pub fn times(&self) -> Vec<f64> {
        let Response { delay, window, lag } = self.response;
        [delay, window, lag]
            .into_iter()
            .chain(self.extras.iter().filter_map(ExtraTerm::length))
            .collect()
    }

    pub fn with_times(&self, times: &[f64]) -> Self {
        let mut extras = self.extras.clone();
        let parts = extras.iter_mut().filter(|extra| extra.length().is_some());
        parts.zip(&times[3..]).for_each(|(extra, &length)| extra.set_length(length));
        Self { response: Response { delay: times[0], window: times[1], lag: times[2] }, extras }
    }

    /// The least and the most that each of its times may be.
    fn limits(&self, range: &ResponseRange) -> Vec<(f64, f64)> {
        let [least, most] = [range.least, range.most].map(|it| Self::plain(it).times());
        let lengths =
            self.extras.iter().filter_map(ExtraTerm::length).map(|it| (it / 2.0, 2.0 * it));
        least.into_iter().zip(most).chain(lengths).collect()
    }
}

/// One point of the profile `RSS(theta)`: the regression's result for some parameters.
pub struct ProfilePoint {
    pub parameters: Parameters,
    /// The weighted sum of squared residuals, and the same for each block of rows.
    pub rss: f64,
    pub block_rss: Vec<f64>,
    /// The joules that it gives each column, above those of the mean power.
    pub joules: Vec<f64>,
}

impl ProfilePoint {
    pub fn new(parameters: Parameters, input: FitInput, range: &ResponseRange) -> Self {
        let FitInput { model, rows, series } = input;
        let system = input.system(&range.view(rows, parameters.response), &parameters.extras);
        let (watts, residuals) = system.fit(&series.above_mean);
        let squares = product(&residuals, &residuals);
        let block_rss = squares.chunks(rows.block).zip(series.weights.chunks(rows.block));
        let block_rss: Vec<_> = block_rss.map(|(squares, weights)| dot(squares, weights)).collect();
        let seconds: Vec<f64> = system.columns.iter().map(|column| column.iter().sum()).collect();
        let mut joules = product(&watts, &seconds);
        let of_extras = joules.split_off(model.base_column() + 1);
        parameters
            .extras
            .iter()
            .zip(of_extras)
            .for_each(|(extra, part)| joules[extra.owner] += part);
        Self { parameters, rss: block_rss.iter().sum(), block_rss, joules }
    }
}

/// `J` at one point, from which steps to other points are worked out.
pub struct Jacobian<'a> {
    times: Vec<f64>,
    limits: Vec<(f64, f64)>,
    /// A column for each of `times`. It is empty for one that its limits fix.
    columns: Vec<Vec<f64>>,
    residuals: Vec<f64>,
    weights: &'a [f64],
    variance: f64,
}

impl<'a> Jacobian<'a> {
    /// By differences over `step`. `variance` is that of a row.
    pub fn new(
        parameters: &Parameters,
        input: FitInput<'a>,
        range: &ResponseRange,
        step: f64,
        variance: f64,
    ) -> Self {
        let FitInput { model, rows, series } = input;
        let system = input.system(&range.view(rows, parameters.response), &parameters.extras);
        let (watts, residuals) = system.fit(&series.above_mean);
        let (times, limits, fitted) =
            (parameters.times(), parameters.limits(range), system.predict(&watts));
        let slope = |(index, &(least, most)): (usize, &(f64, f64))| {
            if most <= least {
                return Vec::new();
            }
            let step = step.max(parameters.response.lag / 100.0).min((most - least) / 2.0);
            let step = if times[index] + step <= most { step } else { -step };
            let mut moved = times.clone();
            moved[index] += step;
            let moved = parameters.with_times(&moved);
            let view = range.view(rows, moved.response);
            let mut change: Vec<_> = fitted.iter().map(|joules| -joules / step).collect();
            // An extra term's length changes only its own column.
            let own = (index < 3).then(|| model.columns(rows, &view));
            let own = own.as_deref().unwrap_or(&system.columns[..=model.base_column()]);
            let extras =
                moved.extras.iter().map(|it| it.column(model, rows, &view, &own[it.owner]));
            let extras: Vec<_> = extras.collect();
            for (column, watts) in own.iter().chain(&extras).zip(&watts) {
                add_scaled(&mut change, watts / step, column);
            }
            // The powers are fitted afresh, so only what they can't make up for counts.
            system.fit(&change).1
        };
        let columns = limits.iter().enumerate().map(slope).collect();
        Self { times, limits, columns, residuals, weights: &series.weights, variance }
    }

    /// The times that may move.
    pub fn free(&self) -> Vec<usize> {
        (0..self.times.len()).filter(|&index| !self.columns[index].is_empty()).collect()
    }

    /// The regression on the `free` columns of `J`, with `D` as its ridge.
    fn system(&self, free: &[usize]) -> LeastSquares {
        let mut system = LeastSquares::new(self.weights.len());
        for &index in free {
            let (least, most) = self.limits[index];
            let ridge = self.variance / (most - least).powi(2);
            system.add_column(self.columns[index].clone(), self.weights, ridge);
        }
        system
    }

    /// Moves the `free` times so as to explain `target`, by an active-set method: one that crosses
    /// a limit is fixed there, and the rest are fitted again.
    fn solve(&self, mut times: Vec<f64>, mut free: Vec<usize>, mut target: Vec<f64>) -> Vec<f64> {
        loop {
            let changes = self.system(&free).fit(&target).0;
            let wanted = |place: usize| times[free[place]] + changes[place];
            let allowed = |place: usize| {
                let (least, most) = self.limits[free[place]];
                wanted(place).max(least).min(most)
            };
            let Some(place) = (0..free.len()).find(|&it| allowed(it) != wanted(it)) else {
                free.iter().zip(changes).for_each(|(&index, change)| times[index] += change);
                return times;
            };
            let (limit, index) = (allowed(place), free.remove(place));
            add_scaled(&mut target, times[index] - limit, &self.columns[index]);
            times[index] = limit;
        }
    }

    /// The times after this `fraction` of a Gauss-Newton step.
    pub fn gauss_newton_step(&self, fraction: f64) -> Vec<f64> {
        let target = self.residuals.iter().map(|residual| fraction * residual).collect();
        self.solve(self.times.clone(), self.free(), target)
    }

    /// A step along one time's profile likelihood: that time moved by so many standard deviations,
    /// and the others refitted to first order. `None` if it is at its limit already.
    pub fn profile_step(&self, index: usize, deviations: f64) -> Option<Vec<f64>> {
        let (mut free, mut times) = (self.free(), self.times.clone());
        let place = free.iter().position(|&it| it == index)?;
        let unit = free.iter().map(|&it| f64::from(it == index)).collect();
        let deviation = (self.variance * self.system(&free).solve(unit)[place]).sqrt();
        let (least, most) = self.limits[index];
        times[index] = (times[index] + deviations * deviation).max(least).min(most);
        let change = times[index] - self.times[index];
        free.remove(place);
        let target = self.columns[index].iter().map(|slope| -change * slope).collect();
        (change != 0.0).then(|| self.solve(times, free, target))
    }
}
