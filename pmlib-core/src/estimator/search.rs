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
/// A guess fits about as well as the best if its sum of squares is within this many variances.
/// Far from the best, chance has had many tries at making the best look good.
const NEARBY_LIMIT: f64 = 6.0;
const DISTANT_LIMIT: f64 = 16.0;
/// What a spare must take off the sum of squares, in variances. With enough spares any delay fits,
/// so only this tells a late sensor from uneven power.
const PRICE: f64 = 16.0;
/// The limit for a guess with more spares than the best or fewer, after their price.
const OTHER_SPARES_LIMIT: f64 = 10.0;
const MOST_RIVALS: usize = 6;

pub struct Explanation {
    pub guess: Guess,
    /// It lies in the best one's valley, and differs from it only by noise.
    pub is_nearby: bool,
}

struct Search<'a> {
    on: Fitting<'a>,
    range: &'a ResponseRange,
    /// The grid's step: a response that is this far off still fits in part.
    step: f64,
    /// Regions with no column may favour a wrong response by this fraction of the misfit.
    leeway: f64,
    candidates: Vec<Spare>,
    trials: Vec<Trial>,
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
    fn try_out(&mut self, guess: Guess) -> usize {
        self.trials.push(Trial::new(guess, self.on, self.range));
        self.trials.len() - 1
    }

    fn response(&self, trial: usize) -> Response {
        self.trials[trial].guess.response
    }

    /// Another response, with the same spares.
    fn try_beside(&mut self, trial: usize, response: Response) -> usize {
        self.try_out(Guess { response, spares: self.trials[trial].guess.spares.clone() })
    }

    fn is_near(&self, one: Response, other: Response) -> bool {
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

    fn variance(&self, trial: &Trial) -> f64 {
        let used: f64 = self.on.series.weights.iter().sum();
        let freedom = used - (self.on.model.regions.len() + trial.guess.spares.len() + 2) as f64;
        (trial.misfit / freedom.max(1.0)).max(self.on.series.usual_variance)
    }

    fn best(&self) -> usize {
        let least = |cost: &dyn Fn(&Trial) -> f64| {
            let cost = |&trial: &usize| cost(&self.trials[trial]);
            (0..self.trials.len()).min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(0)
        };
        let price = PRICE * self.variance(&self.trials[least(&|trial| trial.misfit)]);
        least(&|trial| trial.misfit + price * trial.guess.spares.len() as f64)
    }

    /// How much worse `trial` fits than `best`, in variances.
    fn loss(&self, trial: usize, best: usize) -> f64 {
        let (trial, best) = (&self.trials[trial], &self.trials[best]);
        let (variance, whole) = (self.variance(best), trial.misfit - best.misfit);
        if whole <= 0.0 {
            return whole / variance;
        }
        let whole = whole - self.leeway * best.misfit;
        let losses = || trial.blocks.iter().zip(&best.blocks).map(|(own, best)| own - best);
        // One step in power may lie near a mark by chance, so the most telling block is left out.
        let loss = (whole - losses().fold(0.0, f64::max)).max(0.0);
        // Blocks that favour the trial show how noisy the comparison is where it matters.
        let against: f64 = losses().map(|loss| loss.min(0.0).powi(2)).sum();
        loss / variance.max(against / (2.0 * loss).max(variance))
    }

    /// Whether the rows give no good reason to prefer `best` to `trial`.
    fn fits(&self, trial: usize, best: usize) -> bool {
        let [own, other] = [trial, best].map(|it| self.trials[it].guess.spares.len() as f64);
        let limit = if own != other {
            OTHER_SPARES_LIMIT
        } else if self.is_near(self.response(trial), self.response(best)) {
            NEARBY_LIMIT
        } else {
            DISTANT_LIMIT
        };
        self.loss(trial, best) + (own - other) * PRICE <= limit
    }

    /// Steps out along the best valley, each way for each of its times, until the fit is lost.
    fn find_rim(&mut self, best: usize) {
        let (on, range, from) = (self.on, self.range, &self.trials[best]);
        let (guess, variance) = (from.guess.clone(), self.variance(from));
        let slopes = Slopes::new(&guess, on, range, self.step / 16.0, variance);
        for (index, sign) in slopes.free().into_iter().flat_map(|it| [(it, -1.0), (it, 1.0)]) {
            let (mut inside, mut outside, mut last) = (0.0, f64::MAX, None);
            let mut deviations: f64 = 2.3;
            for _ in 0..10 {
                let times = slopes.aside(index, sign * deviations);
                let Some(times) = times.filter(|it| last != Some(it[index])) else { break };
                last = Some(times[index]);
                let trial = self.try_out(guess.with_times(&times));
                *(if self.fits(trial, best) { &mut inside } else { &mut outside }) = deviations;
                if outside <= 1.5 * inside || outside < 0.3 {
                    break;
                }
                deviations = inside.midpoint(outside).min(deviations * deviations / 1.6 + 1.0);
            }
        }
    }

    /// Where power is uneven in several ways, another delay with other spares may be just as
    /// plain. Returns those that fit, whatever their price.
    fn other_delays(&mut self, best: usize) -> Vec<usize> {
        let Guess { response, spares } = self.trials[best].guess.clone();
        let lengths: Vec<_> = spares.iter().filter_map(Spare::length).collect();
        if lengths.len() < 2 {
            return Vec::new();
        }
        let Response { window, lag, .. } = response;
        let mut others = Vec::new();
        for shift in lengths.iter().take(2).flat_map(|length| [-length, *length]) {
            let response = self.range.nearest(response.lateness() + shift, window, lag);
            let view = self.range.view(self.on.rows, response);
            let mut system = self.on.system(&view, &[]);
            let (chosen, _) = spares::choose(&self.candidates, &mut system, self.on, &view);
            let spares = chosen.into_iter().map(|it| self.candidates[it].clone()).collect();
            others.push(self.try_out(Guess { response, spares }));
        }
        let limit = 1.25 * self.trials[best].misfit;
        others.retain(|&it| self.trials[it].misfit <= limit);
        others
    }

    fn conclude(mut self, hint: Option<Response>) -> Vec<Explanation> {
        let best = self.best();
        self.find_rim(best);
        // The plainest response that fits is the one to go by.
        let usual = self.range.usual;
        let plain = self.range.nearest(self.response(best).lateness(), usual.window, usual.lag);
        let mut preferred = vec![self.try_beside(best, usual), self.try_beside(best, plain), best];
        let hint = hint.map(|hint| self.try_beside(best, hint));
        let mut fitting: Vec<_> =
            (0..self.trials.len()).filter(|&it| self.fits(it, best)).collect();
        let is_pinned =
            fitting.iter().all(|&it| self.is_near(self.response(it), self.response(best)));
        preferred.splice(1..1, hint.filter(|_| !is_pinned));
        let first = preferred.into_iter().find(|it| fitting.contains(it)).unwrap_or(best);
        fitting.extend(self.other_delays(best));
        let chosen = self.spanning(first, &fitting);
        if std::env::var("D").is_ok() {
            println!(
                "  search: {} trials, {} fit, step {:.4}, var {:.4} floor {:.4}",
                self.trials.len(),
                fitting.len(),
                self.step,
                self.variance(&self.trials[best]),
                self.on.series.usual_variance
            );
            for &t in [best].iter().chain(&chosen) {
                let t = &self.trials[t];
                println!(
                    "    {:.4?} misfit {:.1} {:?} J {:.0?}",
                    t.guess.times(),
                    t.misfit / self.variance(&self.trials[best]),
                    t.guess.spares.iter().map(|it| it.kind()).collect::<Vec<_>>(),
                    &t.joules[..t.joules.len().min(7)]
                );
            }
        } //DBG
        let explanation = |trial: usize| Explanation {
            guess: self.trials[trial].guess.clone(),
            is_nearby: self.is_near(self.response(trial), self.response(best)),
        };
        chosen.into_iter().map(explanation).collect()
    }

    /// `first`, and those of `fitting` whose responses or figures lie furthest out.
    fn spanning(&self, first: usize, fitting: &[usize]) -> Vec<usize> {
        let extremes: [fn(Response) -> f64; 3] =
            [Response::smoothing, Response::lateness, |response| -response.lateness()];
        let distance = |one: usize, other: usize| {
            let pairs = self.trials[one].joules.iter().zip(&self.trials[other].joules);
            pairs.map(|(a, b)| (a - b).powi(2)).sum::<f64>()
        };
        let mut chosen = vec![first];
        for round in 0..MOST_RIVALS {
            let measure = |&trial: &usize| match extremes.get(round) {
                Some(measure) => measure(self.response(trial)),
                None => chosen.iter().map(|&other| distance(trial, other)).fold(f64::MAX, f64::min),
            };
            let rival = fitting.iter().copied().max_by(|a, b| measure(a).total_cmp(&measure(b)));
            chosen.extend(rival.filter(|rival| !chosen.contains(rival)));
        }
        chosen
    }
}
