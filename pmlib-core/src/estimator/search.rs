//! Finds the responses under which a model fits the rows: a coarse grid, and then Gauss-Newton from
//! its best valleys, with the spare columns that each calls for.

use super::algebra::dot;
use super::response::{Response, ResponseRange};
use super::spares::{self, Fitting, Spare};
use super::trial::{Guess, Slopes, Trial};

const VALLEYS: usize = 3;
const MOST_GRID_POINTS: usize = 100;
const MOST_STEPS: usize = 8;
const MOST_SPARES: usize = 4;
/// What a spare must take off the sum of squares, in variances. With enough spares any delay fits,
/// so only this tells a late sensor from uneven power.
pub const PRICE: f64 = 16.0;

pub struct Explanation {
    pub guess: Guess,
    /// It lies in the best one's valley, and differs from it only by noise.
    pub is_nearby: bool,
}

pub struct Search<'a> {
    pub on: Fitting<'a>,
    pub range: &'a ResponseRange,
    /// The grid's step: a response that is this far off still fits in part.
    pub step: f64,
    /// Regions with no column may favour a wrong response by this fraction of the misfit.
    pub leeway: f64,
    pub candidates: Vec<Spare>,
    pub trials: Vec<Trial>,
}

/// The guess to go by, and then a few that span all the others that fit. `hint` is worth a try.
/// If it `is_sure`, no other valley is looked for.
pub fn explanations(
    on: Fitting,
    range: &ResponseRange,
    candidates: Vec<Spare>,
    hint: Option<Response>,
    is_sure: bool,
) -> Vec<Explanation> {
    let (step, leeway) = (grid_step(on, range), (2.0 * on.model.lumped).min(0.5));
    let mut search = Search { on, range, step, leeway, candidates, trials: Vec::new() };
    let mut starts = if is_sure { Vec::new() } else { search.valleys(&[]) };
    let likely = hint.into_iter().chain((!is_sure).then_some(range.usual));
    starts.extend(likely.map(|it| search.try_out(Guess::plain(it))));
    let (mut begun, mut floors) = (Vec::<Response>::new(), Vec::new());
    for start in starts {
        let response = search.response(start);
        if !begun.iter().any(|&other| search.is_near(response, other)) {
            begun.push(response);
            floors.push(search.descend(start));
        }
    }
    // A response can take up the misfit of uneven power, and a spare that of a wrong response. So
    // each gets to go first.
    let plain = search.best();
    floors.sort_by(|&a, &b| search.trials[a].misfit.total_cmp(&search.trials[b].misfit));
    floors.into_iter().take(search.effort()).for_each(|floor| _ = search.with_one_more(floor, 2));
    search.try_spares_around(plain);
    let spares = search.trials[search.best()].guess.spares.clone();
    if !spares.is_empty() {
        let starts = if is_sure { Vec::new() } else { search.valleys(&spares) };
        starts.into_iter().for_each(|start| _ = search.descend(start));
        search.add_spares();
    }
    search.conclude(hint)
}

/// The time in which the regions' curves change by about their own spread.
fn grid_step(Fitting { model, rows, .. }: Fitting, range: &ResponseRange) -> f64 {
    let (mut variation, mut jumps) = (0.0, 1e-30);
    for curve in &model.curves {
        let squares = curve.stretches(0.0, rows.end()).map(|(a, b, level)| (b - a) * level * level);
        variation +=
            squares.sum::<f64>() - curve.area(0.0, rows.end()).powi(2) / rows.end().max(1e-9);
        jumps += curve.changes().map(|(_, change)| change * change).sum::<f64>();
    }
    let finest = (range.most.delay - range.least.delay) / MOST_GRID_POINTS as f64;
    (variation / jumps).min(rows.spacing / 4.0).max(finest).max(5e-4)
}

/// From `least` to `most`, at most `step` apart.
fn spaced(least: f64, most: f64, step: f64) -> impl Iterator<Item = f64> {
    let steps = ((most - least) / step).ceil().min(MOST_GRID_POINTS as f64);
    (0..=steps as usize).map(move |it| least + (most - least) * it as f64 / steps.max(1.0))
}

impl Search<'_> {
    pub fn try_out(&mut self, guess: Guess) -> usize {
        self.trials.push(Trial::new(guess, self.on, self.range));
        self.trials.len() - 1
    }

    pub fn response(&self, trial: usize) -> Response {
        self.trials[trial].guess.response
    }

    /// Another response, with the same spares.
    pub fn try_beside(&mut self, trial: usize, response: Response) -> usize {
        self.try_out(Guess { response, spares: self.trials[trial].guess.spares.clone() })
    }

    pub fn is_near(&self, one: Response, other: Response) -> bool {
        let step = self.step.max(one.lag.min(other.lag) / 8.0);
        (one.lateness() - other.lateness()).abs() <= step
            && (one.window - other.window).abs() <= 4.0 * step
    }

    /// Tries a few windows and lags at every delay, and returns the best trials that lie apart.
    fn valleys(&mut self, spares: &[Spare]) -> Vec<usize> {
        let ResponseRange { least, usual, most, .. } = *self.range;
        let mut shapes = vec![
            (usual.window, usual.lag),
            (least.window.max(usual.window / 4.0), least.lag),
            (usual.window, least.lag + (most.lag - least.lag) / 4.0),
            (most.window, most.lag),
        ];
        shapes.dedup();
        if !spares.is_empty() {
            let best = self.response(self.best());
            shapes = vec![(best.window, best.lag)];
        }
        let first = self.trials.len();
        for (window, lag) in shapes {
            let step = (1.5 * self.step).max(lag / 2.0).max((window - usual.window) / 4.0);
            for delay in spaced(least.delay, most.delay, step) {
                let response = Response { delay, window, lag };
                self.try_out(Guess { response, spares: spares.to_vec() });
            }
        }
        // A window has two ends, and the best trial may have matched only one of them.
        for best in self.best_apart(first, 1) {
            let Response { delay, window: old, lag } = self.response(best);
            for window in spaced(least.window, most.window, (2.0 * self.step).max(lag)) {
                for delay in [delay, delay + old - window] {
                    if window != old && (least.delay..=most.delay).contains(&delay) {
                        self.try_beside(best, Response { delay, window, lag });
                    }
                }
            }
        }
        self.best_apart(first, VALLEYS)
    }

    /// The best `count` of the trials from `first` on, and the best that swaps high and low power.
    fn best_apart(&self, first: usize, count: usize) -> Vec<usize> {
        let mut grid: Vec<_> = (first..self.trials.len()).collect();
        grid.sort_by(|&a, &b| self.trials[a].misfit.total_cmp(&self.trials[b].misfit));
        let mut valleys = Vec::<usize>::new();
        for &trial in &grid {
            let lateness = |trial: usize| self.response(trial).lateness();
            let is_apart =
                |&other: &usize| (lateness(trial) - lateness(other)).abs() > 2.5 * self.step;
            if valleys.len() < count && valleys.iter().all(is_apart) {
                valleys.push(trial);
            }
        }
        // In a regular loop that may fit just as well, with a window that the grid lacks.
        let best = &self.trials[grid[0]];
        let swaps = |trial: &usize| dot(&self.trials[*trial].joules, &best.joules) < 0.0;
        valleys.extend(grid.into_iter().find(swaps).filter(|it| !valleys.contains(it)));
        valleys
    }

    fn slopes(&self, trial: usize) -> Slopes<'_> {
        let trial = &self.trials[trial];
        Slopes::new(&trial.guess, self.on, self.range, self.step / 16.0, self.variance(trial))
    }

    /// Returns the best trial that Gauss-Newton steps lead to.
    fn descend(&mut self, mut best: usize) -> usize {
        for _ in 0..MOST_STEPS {
            let (slopes, from) = (self.slopes(best), &self.trials[best]);
            let step = |fraction| {
                Trial::new(from.guess.with_times(&slopes.downhill(fraction)), self.on, self.range)
            };
            let Some(better) =
                [1.0, 0.3, 0.1].into_iter().map(step).find(|it| it.misfit < from.misfit)
            else {
                break;
            };
            let gain = (from.misfit - better.misfit) / self.variance(&better);
            // A valley that stays far above another isn't worth following to its floor.
            let behind = (better.misfit - self.trials[self.best()].misfit) / self.variance(&better);
            self.trials.push(better);
            best = self.trials.len() - 1;
            if gain < (behind / 10.0).max(0.3) {
                break;
            }
        }
        best
    }

    /// `guess`, with each of the likeliest `count` spares added.
    fn grown(&mut self, guess: Guess, count: usize) -> Vec<usize> {
        let view = self.range.view(self.on.rows, guess.response);
        let system = self.on.system(&view, &guess.spares);
        let likeliest = spares::likeliest(&self.candidates, &system, self.on, &view, count);
        let with = |index: usize| {
            let spares = [&guess.spares[..], &self.candidates[index..=index]].concat();
            self.try_out(Guess { spares, ..guess })
        };
        likeliest.into_iter().map(with).collect()
    }

    fn with_one_more(&mut self, trial: usize, count: usize) -> Vec<usize> {
        let grown = self.grown(self.trials[trial].guess.clone(), count);
        grown.into_iter().map(|start| self.descend(start)).collect()
    }

    /// How many places to try spares at. Each try takes longer with more regions.
    fn effort(&self) -> usize {
        (48 / self.on.model.regions.len()).clamp(1, 4)
    }

    /// Tries a spare at delays on both sides of `trial`'s, with no more lag than there must be.
    fn try_spares_around(&mut self, trial: usize) {
        let (response, usual) = (self.response(trial), self.range.usual);
        let window =
            if response.window < 0.8 * usual.window { response.window } else { usual.window };
        let lag = if response.lag > 8.0 * self.step { response.lag } else { usual.lag };
        let (reach, mut starts, mut last) = (2 * self.effort() as i32 - 2, Vec::new(), None);
        for steps in -reach..=reach {
            let lateness = response.lateness() + f64::from(steps) * self.step;
            let response = self.range.nearest(lateness, window, lag);
            if last.replace(response) != Some(response) {
                starts.extend(self.grown(Guess::plain(response), 1));
            }
        }
        starts.sort_by(|&a, &b| self.trials[a].misfit.total_cmp(&self.trials[b].misfit));
        starts.into_iter().take(self.effort().min(3)).for_each(|start| _ = self.descend(start));
    }

    /// Adds spares to the best guess while they pay, and drops those that no longer do.
    fn add_spares(&mut self) {
        for _ in 0..MOST_SPARES {
            let best = self.best();
            if self.trials[best].guess.spares.len() == MOST_SPARES {
                break;
            }
            for grown in self.with_one_more(best, 1) {
                for dropped in 0..self.trials[grown].guess.spares.len() - 1 {
                    let mut guess = self.trials[grown].guess.clone();
                    guess.spares.remove(dropped);
                    let start = self.try_out(guess);
                    self.descend(start);
                }
            }
            if self.best() == best {
                break;
            }
        }
    }

    pub fn variance(&self, trial: &Trial) -> f64 {
        let used: f64 = self.on.series.weights.iter().sum();
        let freedom = used - (self.on.model.regions.len() + trial.guess.spares.len() + 2) as f64;
        (trial.misfit / freedom.max(1.0)).max(self.on.series.usual_variance)
    }

    pub fn best(&self) -> usize {
        let least = |cost: &dyn Fn(&Trial) -> f64| {
            let cost = |&trial: &usize| cost(&self.trials[trial]);
            (0..self.trials.len()).min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(0)
        };
        let price = PRICE * self.variance(&self.trials[least(&|trial| trial.misfit)]);
        least(&|trial| trial.misfit + price * trial.guess.spares.len() as f64)
    }
}
