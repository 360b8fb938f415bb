//! Ends a search with a profile-likelihood confidence set for the response.
//!
//! A point with `k` extra terms is in the set if, beside the best point, which has `k0`,
//!
//! ```text
//! (RSS - RSS0) / sigma^2 + 16 (k - k0) <= limit
//! ```
//!
//! The first term is a likelihood-ratio statistic, which `loss` makes robust. One member of the set
//! gives the figures. A few at its extremes are the alternatives, which widen the intervals.

use super::extra_terms::{self, ExtraTerm};
use super::gauss_newton::{Jacobian, Parameters};
use super::response::Response;
use super::search::{Hypothesis, Search, TERM_PENALTY};

/// The limit for a point near the best one.
const NEARBY_LIMIT: f64 = 6.0;
/// Far from the best point it is higher, since chance has had many tries at making that look good.
const DISTANT_LIMIT: f64 = 16.0;
/// The limit for a point with more extra terms than the best, or fewer.
const OTHER_EXTRAS_LIMIT: f64 = 10.0;
const MOST_ALTERNATIVES: usize = 6;

impl Search<'_> {
    /// The likelihood-ratio statistic of `point` against `best`, reduced where it rests on one
    /// block of rows or the blocks disagree.
    fn loss(&self, point: usize, best: usize) -> f64 {
        let (point, best) = (&self.points[point], &self.points[best]);
        let (variance, whole) = (self.variance(best), point.rss - best.rss);
        if whole <= 0.0 {
            return whole / variance;
        }
        let whole = whole - self.pooling_tolerance * best.rss;
        let losses = || point.block_rss.iter().zip(&best.block_rss).map(|(own, best)| own - best);
        // One step in power may lie near a mark by chance, so the most telling block is left out.
        let loss = (whole - losses().fold(0.0, f64::max)).max(0.0);
        // Blocks that favour the point show how noisy the comparison is where it matters.
        let against: f64 = losses().map(|loss| loss.min(0.0).powi(2)).sum();
        loss / variance.max(against / (2.0 * loss).max(variance))
    }

    /// Whether `point` is in the confidence set.
    fn fits(&self, point: usize, best: usize) -> bool {
        let [own, other] = [point, best].map(|it| self.points[it].parameters.extras.len() as f64);
        let limit = if own != other {
            OTHER_EXTRAS_LIMIT
        } else if self.is_near(self.response(point), self.response(best)) {
            NEARBY_LIMIT
        } else {
            DISTANT_LIMIT
        };
        self.loss(point, best) + (own - other) * TERM_PENALTY <= limit
    }

    /// Evaluates points near the edge of the confidence set, by bisection along each parameter's
    /// profile in both directions.
    fn explore_edge(&mut self, best: usize) {
        let (input, range, from) = (self.input, self.range, &self.points[best]);
        let (parameters, variance) = (from.parameters.clone(), self.variance(from));
        let jacobian = Jacobian::new(&parameters, input, range, self.step / 16.0, variance);
        for (index, sign) in jacobian.free().into_iter().flat_map(|it| [(it, -1.0), (it, 1.0)]) {
            let (mut inside, mut outside, mut last) = (0.0, f64::MAX, None);
            let mut deviations: f64 = 2.3;
            for _ in 0..10 {
                let times = jacobian.profile_step(index, sign * deviations);
                let Some(times) = times.filter(|it| last != Some(it[index])) else { break };
                last = Some(times[index]);
                let point = self.evaluate(parameters.with_times(&times));
                if self.fits(point, best) {
                    inside = deviations;
                } else {
                    outside = deviations;
                }
                if outside <= 1.5 * inside || outside < 0.3 {
                    break;
                }
                deviations = inside.midpoint(outside).min(deviations * deviations / 1.6 + 1.0);
            }
        }
    }

    /// Where power is uneven in several ways, a delay that differs by a term's length may fit as
    /// well with other terms. Returns those whose RSS is within 25 % of the best, whatever their
    /// penalty.
    fn other_delays(&mut self, best: usize) -> Vec<usize> {
        let Parameters { response, extras } = self.points[best].parameters.clone();
        let lengths: Vec<_> = extras.iter().filter_map(ExtraTerm::length).collect();
        if lengths.len() < 2 {
            return Vec::new();
        }
        let Response { window, lag, .. } = response;
        let mut others = Vec::new();
        for shift in lengths.iter().take(2).flat_map(|length| [-length, *length]) {
            let response = self.range.nearest(response.mean_delay() + shift, window, lag);
            let view = self.range.view(self.input.rows, response);
            let mut system = self.input.system(&view, &[]);
            let (chosen, _) =
                extra_terms::forward_select(&self.candidates, &mut system, self.input, &view);
            let extras = chosen.into_iter().map(|it| self.candidates[it].clone()).collect();
            others.push(self.evaluate(Parameters { response, extras }));
        }
        let limit = 1.25 * self.points[best].rss;
        others.retain(|&it| self.points[it].rss <= limit);
        others
    }

    /// A lag and a part of calls together can mimic much else, such as two regions' powers swapped.
    /// So the figures must also hold for the best point with no lag, however it fits.
    fn without_lag(&self, best: usize) -> Option<usize> {
        let lags = |point: usize| self.response(point).lag > self.range.least.lag + self.step;
        let has_parts = self.points[best].parameters.extras.iter().any(|it| it.length().is_some());
        if !has_parts || !lags(best) {
            return None;
        }
        let others = (0..self.points.len()).filter(|&it| !lags(it));
        others.min_by(|&a, &b| self.points[a].rss.total_cmp(&self.points[b].rss))
    }

    /// The hypothesis to report, and then its alternatives.
    pub fn conclude(mut self, hint: Option<Response>) -> Vec<Hypothesis> {
        let best = self.best();
        self.explore_edge(best);
        // Of the responses that fit, prefer the usual one, and then one with its window and lag.
        let usual = self.range.usual;
        let plain = self.range.nearest(self.response(best).mean_delay(), usual.window, usual.lag);
        let mut preferred =
            vec![self.evaluate_response(best, usual), self.evaluate_response(best, plain), best];
        let hint = hint.map(|hint| self.evaluate_response(best, hint));
        let mut plausible: Vec<_> =
            (0..self.points.len()).filter(|&it| self.fits(it, best)).collect();
        let is_pinned =
            plausible.iter().all(|&it| self.is_near(self.response(it), self.response(best)));
        if !is_pinned && let Some(hint) = hint {
            preferred.insert(1, hint);
        }
        let first = preferred.into_iter().find(|it| plausible.contains(it)).unwrap_or(best);
        plausible.extend(self.other_delays(best));
        plausible.extend(self.without_lag(best));
        let chosen = self.spanning(first, &plausible);
        let hypothesis = |point: usize| Hypothesis {
            parameters: self.points[point].parameters.clone(),
            is_near_best: self.is_near(self.response(point), self.response(best))
                && self.fits(point, best),
        };
        chosen.into_iter().map(hypothesis).collect()
    }

    /// `first`, then the members of `plausible` with the most extreme responses, and then those
    /// whose figures are furthest from all that are chosen.
    fn spanning(&self, first: usize, plausible: &[usize]) -> Vec<usize> {
        let extremes: [fn(Response) -> f64; 3] =
            [Response::smoothing, Response::mean_delay, |response| -response.mean_delay()];
        let distance = |one: usize, other: usize| {
            let pairs = self.points[one].joules.iter().zip(&self.points[other].joules);
            pairs.map(|(a, b)| (a - b).powi(2)).sum::<f64>()
        };
        let mut chosen = vec![first];
        for round in 0..MOST_ALTERNATIVES {
            let measure = |&point: &usize| match extremes.get(round) {
                Some(measure) => measure(self.response(point)),
                None => chosen.iter().map(|&other| distance(point, other)).fold(f64::MAX, f64::min),
            };
            let alternative =
                plausible.iter().copied().max_by(|a, b| measure(a).total_cmp(&measure(b)));
            chosen.extend(alternative.filter(|alternative| !chosen.contains(alternative)));
        }
        chosen
    }
}
