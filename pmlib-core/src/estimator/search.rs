//! The global search for the sensor's response and the extra terms. It minimises
//!
//! ```text
//! RSS(theta) + 16 sigma^2 k
//! ```
//!
//! for `k` extra terms, where `sigma^2` is the least RSS over its degrees of freedom. A loop gives
//! the RSS many local minima, so a coarse grid comes first, and Gauss-Newton starts from its best
//! points.

use super::algebra::dot;
use super::extra_terms::{self, ExtraTerm, FitInput};
use super::gauss_newton::{Jacobian, Parameters, ProfilePoint};
use super::response::{Response, ResponseRange};

/// So many of the grid's best points are refined.
const GRID_STARTS: usize = 3;
const MOST_GRID_POINTS: usize = 100;
const MOST_STEPS: usize = 8;
const MOST_EXTRAS: usize = 4;
/// What an extra term must take off the RSS, in variances. With enough terms any delay fits, so
/// only this penalty tells a late sensor from uneven power.
pub const TERM_PENALTY: f64 = 16.0;

/// A response and extra terms that the rows don't rule out.
pub struct Hypothesis {
    pub parameters: Parameters,
    /// It lies at the same local minimum as the best fit, and differs from that only by noise.
    pub is_near_best: bool,
}

/// The state of one search. Its methods name points by their index in `points`.
pub struct Search<'a> {
    pub input: FitInput<'a>,
    pub range: &'a ResponseRange,
    /// The grid's step: a response that is this far off still fits in part.
    pub step: f64,
    /// Pooled regions may favour a wrong response by this fraction of the RSS.
    pub pooling_tolerance: f64,
    pub candidates: Vec<ExtraTerm>,
    /// Every point that has been evaluated.
    pub points: Vec<ProfilePoint>,
}

/// The hypothesis to report, and then a few that span all the others that fit. `hint` is a starting
/// point. If it `is_sure`, there is no grid.
pub fn find_hypotheses(
    input: FitInput,
    range: &ResponseRange,
    candidates: Vec<ExtraTerm>,
    hint: Option<Response>,
    is_sure: bool,
) -> Vec<Hypothesis> {
    let (step, pooling_tolerance) =
        (grid_step(input, range), (2.0 * input.model.pooled_fraction).min(0.5));
    let mut search =
        Search { input, range, step, pooling_tolerance, candidates, points: Vec::new() };
    let mut starts = if is_sure { Vec::new() } else { search.grid_search(&[]) };
    let usual = if is_sure { None } else { Some(range.usual) };
    for response in hint.into_iter().chain(usual) {
        starts.push(search.evaluate(Parameters::plain(response)));
    }
    let (mut begun, mut minima) = (Vec::<Response>::new(), Vec::new());
    for start in starts {
        let response = search.response(start);
        if !begun.iter().any(|&other| search.is_near(response, other)) {
            begun.push(response);
            minima.push(search.descend(start));
        }
    }
    // A wrong response can mimic uneven power, and an extra term a wrong response. So terms are
    // tried both at the minima and at delays around the best one.
    let plain = search.best();
    search.sort_by_rss(&mut minima);
    for minimum in minima.into_iter().take(search.effort()) {
        search.refine_with_each_term(minimum, 2);
    }
    search.try_extras_around(plain);
    let extras = search.points[search.best()].parameters.extras.clone();
    if !extras.is_empty() {
        if !is_sure {
            for start in search.grid_search(&extras) {
                search.descend(start);
            }
        }
        search.add_extras();
    }
    search.conclude(hint)
}

/// The correlation time of the regions' curves, roughly: the integral of their variance over the
/// sum of their squared jumps.
fn grid_step(FitInput { model, rows, .. }: FitInput, range: &ResponseRange) -> f64 {
    let (mut variation, mut jumps) = (0.0, 1e-30);
    for curve in &model.curves {
        let squares = curve.segments(0.0, rows.end()).map(|(a, b, level)| (b - a) * level * level);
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
    /// Fits the regression for `parameters`, and returns the new point.
    pub fn evaluate(&mut self, parameters: Parameters) -> usize {
        self.points.push(ProfilePoint::new(parameters, self.input, self.range));
        self.points.len() - 1
    }

    pub fn response(&self, point: usize) -> Response {
        self.points[point].parameters.response
    }

    /// Evaluates another response with the extra terms of `point`.
    pub fn evaluate_response(&mut self, point: usize, response: Response) -> usize {
        self.evaluate(Parameters { response, extras: self.points[point].parameters.extras.clone() })
    }

    /// Whether two responses are within about a step of the grid.
    pub fn is_near(&self, one: Response, other: Response) -> bool {
        let step = self.step.max(one.lag.min(other.lag) / 8.0);
        (one.mean_delay() - other.mean_delay()).abs() <= step
            && (one.window - other.window).abs() <= 4.0 * step
    }

    /// The grid search: a few windows and lags at every delay. Returns the best points that lie
    /// apart.
    fn grid_search(&mut self, extras: &[ExtraTerm]) -> Vec<usize> {
        let ResponseRange { least, usual, most, .. } = *self.range;
        let mut shapes = vec![
            (usual.window, usual.lag),
            (least.window.max(usual.window / 4.0), least.lag),
            (usual.window, least.lag + (most.lag - least.lag) / 4.0),
            (most.window, most.lag),
        ];
        shapes.dedup();
        if !extras.is_empty() {
            let best = self.response(self.best());
            shapes = vec![(best.window, best.lag)];
        }
        let first = self.points.len();
        for (window, lag) in shapes {
            let step = (1.5 * self.step).max(lag / 2.0).max((window - usual.window) / 4.0);
            for delay in spaced(least.delay, most.delay, step) {
                let response = Response { delay, window, lag };
                self.evaluate(Parameters { response, extras: extras.to_vec() });
            }
        }
        // A window has two ends, and the best point may have matched only one of them.
        for best in self.best_apart(first, 1) {
            let Response { delay, window: old, lag } = self.response(best);
            for window in spaced(least.window, most.window, (2.0 * self.step).max(lag)) {
                for delay in [delay, delay + old - window] {
                    if window != old && (least.delay..=most.delay).contains(&delay) {
                        self.evaluate_response(best, Response { delay, window, lag });
                    }
                }
            }
        }
        self.best_apart(first, GRID_STARTS)
    }

    /// The best `count` points from `first` on whose mean delays differ, and the best one that
    /// swaps high and low power.
    fn best_apart(&self, first: usize, count: usize) -> Vec<usize> {
        let mut grid: Vec<_> = (first..self.points.len()).collect();
        self.sort_by_rss(&mut grid);
        let mut starts = Vec::<usize>::new();
        for &point in &grid {
            let mean_delay = |point: usize| self.response(point).mean_delay();
            let is_apart =
                |&other: &usize| (mean_delay(point) - mean_delay(other)).abs() > 2.5 * self.step;
            if starts.len() < count && starts.iter().all(is_apart) {
                starts.push(point);
            }
        }
        // In a regular loop, a delay that swaps high and low power may fit just as well, with a
        // window that the grid lacks.
        let best = &self.points[grid[0]];
        let swaps = |point: &usize| dot(&self.points[*point].joules, &best.joules) < 0.0;
        starts.extend(grid.into_iter().find(swaps).filter(|it| !starts.contains(it)));
        starts
    }

    fn sort_by_rss(&self, points: &mut [usize]) {
        points.sort_by(|&a, &b| self.points[a].rss.total_cmp(&self.points[b].rss));
    }

    fn jacobian(&self, point: usize) -> Jacobian<'_> {
        let point = &self.points[point];
        let (step, variance) = (self.step / 16.0, self.variance(point));
        Jacobian::new(&point.parameters, self.input, self.range, step, variance)
    }

    /// Gauss-Newton with a backtracking line search. Returns the point where it stops.
    fn descend(&mut self, mut best: usize) -> usize {
        for _ in 0..MOST_STEPS {
            let (jacobian, from) = (self.jacobian(best), &self.points[best]);
            let step = |fraction| {
                let times = jacobian.gauss_newton_step(fraction);
                ProfilePoint::new(from.parameters.with_times(&times), self.input, self.range)
            };
            let Some(better) = [1.0, 0.3, 0.1].into_iter().map(step).find(|it| it.rss < from.rss)
            else {
                break;
            };
            let gain = (from.rss - better.rss) / self.variance(&better);
            // A local minimum that stays far above another isn't worth converging to.
            let behind = (better.rss - self.points[self.best()].rss) / self.variance(&better);
            self.points.push(better);
            best = self.points.len() - 1;
            if gain < (behind / 10.0).max(0.3) {
                break;
            }
        }
        best
    }

    /// Evaluates `parameters` with each of the `count` most promising terms added.
    fn with_each_term(&mut self, parameters: Parameters, count: usize) -> Vec<usize> {
        let view = self.range.view(self.input.rows, parameters.response);
        let system = self.input.system(&view, &parameters.extras);
        let promising =
            extra_terms::most_promising(&self.candidates, &system, self.input, &view, count);
        let with = |index: usize| {
            let extras = [&parameters.extras[..], &self.candidates[index..=index]].concat();
            self.evaluate(Parameters { extras, ..parameters })
        };
        promising.into_iter().map(with).collect()
    }

    /// The same from a point, with each result refined by Gauss-Newton.
    fn refine_with_each_term(&mut self, point: usize, count: usize) -> Vec<usize> {
        let starts = self.with_each_term(self.points[point].parameters.clone(), count);
        starts.into_iter().map(|start| self.descend(start)).collect()
    }

    /// At how many points to try extra terms. Each try takes longer with more regions.
    fn effort(&self) -> usize {
        (48 / self.input.model.regions.len()).clamp(1, 4)
    }

    /// Tries an extra term at delays on both sides of `point`'s, with no more lag than there must
    /// be.
    fn try_extras_around(&mut self, point: usize) {
        let (response, usual) = (self.response(point), self.range.usual);
        let window =
            if response.window < 0.8 * usual.window { response.window } else { usual.window };
        let lag = if response.lag > 8.0 * self.step { response.lag } else { usual.lag };
        let (most_steps, mut starts, mut last) = (2 * self.effort() as i32 - 2, Vec::new(), None);
        for steps in -most_steps..=most_steps {
            let mean_delay = response.mean_delay() + f64::from(steps) * self.step;
            let response = self.range.nearest(mean_delay, window, lag);
            if last != Some(response) {
                starts.extend(self.with_each_term(Parameters::plain(response), 1));
            }
            last = Some(response);
        }
        self.sort_by_rss(&mut starts);
        for start in starts.into_iter().take(self.effort().min(3)) {
            self.descend(start);
        }
    }

    /// Stepwise selection: adds a term to the best point and tries dropping each older one, while
    /// that improves it.
    fn add_extras(&mut self) {
        for _ in 0..MOST_EXTRAS {
            let best = self.best();
            if self.points[best].parameters.extras.len() == MOST_EXTRAS {
                break;
            }
            for larger in self.refine_with_each_term(best, 1) {
                for dropped in 0..self.points[larger].parameters.extras.len() - 1 {
                    let mut parameters = self.points[larger].parameters.clone();
                    parameters.extras.remove(dropped);
                    let start = self.evaluate(parameters);
                    self.descend(start);
                }
            }
            if self.best() == best {
                break;
            }
        }
    }

    /// `sigma^2`: the RSS over its degrees of freedom, but no less than rounding and timing give.
    pub fn variance(&self, point: &ProfilePoint) -> f64 {
        let used: f64 = self.input.series.weights.iter().sum();
        let freedom =
            used - (self.input.model.regions.len() + point.parameters.extras.len() + 2) as f64;
        (point.rss / freedom.max(1.0)).max(self.input.series.usual_variance)
    }

    /// The point with the least penalised RSS.
    pub fn best(&self) -> usize {
        let least = |cost: &dyn Fn(&ProfilePoint) -> f64| {
            let cost = |&point: &usize| cost(&self.points[point]);
            (0..self.points.len()).min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(0)
        };
        let penalty = TERM_PENALTY * self.variance(&self.points[least(&|point| point.rss)]);
        least(&|point| point.rss + penalty * point.parameters.extras.len() as f64)
    }
}
