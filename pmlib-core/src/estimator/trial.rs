//! One try at explaining the rows, and Gauss-Newton steps from it to a better one.

use super::algebra::{LeastSquares, add_scaled, dot, product};
use super::response::{Response, ResponseRange};
use super::spares::{Fitting, Spare};

/// A response, and the spare columns that go with it.
#[derive(Clone)]
pub struct Guess {
    pub response: Response,
    pub spares: Vec<Spare>,
}

impl Guess {
    pub fn plain(response: Response) -> Self {
        Self { response, spares: Vec::new() }
    }

    /// The delay, window and lag, and then the length of each spare that is a part of calls.
    pub fn times(&self) -> Vec<f64> {
        let Response { delay, window, lag } = self.response;
        [delay, window, lag]
            .into_iter()
            .chain(self.spares.iter().filter_map(Spare::length))
            .collect()
    }

    pub fn with_times(&self, times: &[f64]) -> Self {
        let mut spares = self.spares.clone();
        let parts = spares.iter_mut().filter(|spare| spare.length().is_some());
        parts.zip(&times[3..]).for_each(|(spare, &length)| spare.set_length(length));
        Self { response: Response { delay: times[0], window: times[1], lag: times[2] }, spares }
    }

    /// The least and the most that each of its times may be.
    fn limits(&self, range: &ResponseRange) -> Vec<(f64, f64)> {
        let [least, most] = [range.least, range.most].map(|it| Self::plain(it).times());
        let lengths = self.spares.iter().filter_map(Spare::length).map(|it| (it / 2.0, 2.0 * it));
        least.into_iter().zip(most).chain(lengths).collect()
    }
}

/// How well a guess fits.
pub struct Trial {
    pub guess: Guess,
    /// The weighted sum of squared residuals, and the same for each block of rows.
    pub misfit: f64,
    pub blocks: Vec<f64>,
    /// The joules that it gives each column, above those of the mean power.
    pub joules: Vec<f64>,
}

impl Trial {
    pub fn new(guess: Guess, on: Fitting, range: &ResponseRange) -> Self {
        let Fitting { model, rows, series } = on;
        let system = on.system(&range.view(rows, guess.response), &guess.spares);
        let (watts, residuals) = system.fit(&series.above_mean);
        let squares = product(&residuals, &residuals);
        let blocks = squares.chunks(rows.block).zip(series.weights.chunks(rows.block));
        let blocks: Vec<_> = blocks.map(|(squares, weights)| dot(squares, weights)).collect();
        let seconds: Vec<f64> = system.columns.iter().map(|column| column.iter().sum()).collect();
        let mut joules = product(&watts, &seconds);
        let of_spares = joules.split_off(model.base_column() + 1);
        guess.spares.iter().zip(of_spares).for_each(|(spare, part)| joules[spare.owner] += part);
        Self { guess, misfit: blocks.iter().sum(), blocks, joules }
    }
}

/// How the fitted rows change with each of a guess's times.
pub struct Slopes<'a> {
    times: Vec<f64>,
    limits: Vec<(f64, f64)>,
    /// By time. It is empty for one that is held.
    columns: Vec<Vec<f64>>,
    residuals: Vec<f64>,
    weights: &'a [f64],
    variance: f64,
}

impl<'a> Slopes<'a> {
    /// By differences over `step`. `variance` is that of a row.
    pub fn new(
        guess: &Guess,
        on: Fitting<'a>,
        range: &ResponseRange,
        step: f64,
        variance: f64,
    ) -> Self {
        let Fitting { model, rows, series } = on;
        let system = on.system(&range.view(rows, guess.response), &guess.spares);
        let (watts, residuals) = system.fit(&series.above_mean);
        let (times, limits, fitted) = (guess.times(), guess.limits(range), system.predict(&watts));
        let slope = |(index, &(least, most)): (usize, &(f64, f64))| {
            if most <= least {
                return Vec::new();
            }
            let step = step.max(guess.response.lag / 100.0).min((most - least) / 2.0);
            let step = if times[index] + step <= most { step } else { -step };
            let mut moved = times.clone();
            moved[index] += step;
            let moved = guess.with_times(&moved);
            let view = range.view(rows, moved.response);
            let mut change: Vec<_> = fitted.iter().map(|joules| -joules / step).collect();
            // A spare's length changes only its own column.
            let own = (index < 3).then(|| model.columns(rows, &view));
            let own = own.as_deref().unwrap_or(&system.columns[..=model.base_column()]);
            let spares =
                moved.spares.iter().map(|it| it.column(model, rows, &view, &own[it.owner]));
            let spares: Vec<_> = spares.collect();
            for (column, watts) in own.iter().chain(&spares).zip(&watts) {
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

    /// The ridges say only that each time lies within about its limits.
    fn system(&self, free: &[usize]) -> LeastSquares {
        let mut system = LeastSquares::new(self.weights.len());
        for &index in free {
            let (least, most) = self.limits[index];
            let ridge = self.variance / (most - least).powi(2);
            system.add_column(self.columns[index].clone(), self.weights, ridge);
        }
        system
    }

    /// Moves the `free` times so as to explain `target`. One that meets a limit stays there.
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

    /// The times that would fit best if the slopes held, or this `fraction` of the way there.
    pub fn downhill(&self, fraction: f64) -> Vec<f64> {
        let target = self.residuals.iter().map(|residual| fraction * residual).collect();
        self.solve(self.times.clone(), self.free(), target)
    }

    /// With one time moved by so many standard deviations, and the others making up for it. `None`
    /// if it is at its limit already.
    pub fn aside(&self, index: usize, deviations: f64) -> Option<Vec<f64>> {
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
