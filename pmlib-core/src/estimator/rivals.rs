//! Ends a search: the guess to go by, and its rivals, which fit about as well.

use super::response::Response;
use super::search::{Explanation, PRICE, Search};
use super::spares::{self, Spare};
use super::trial::{Guess, Slopes};

/// A guess fits about as well as the best if its sum of squares is within this many variances.
/// Far from the best, chance has had many tries at making the best look good.
const NEARBY_LIMIT: f64 = 6.0;
const DISTANT_LIMIT: f64 = 16.0;
/// The limit for a guess with more spares than the best or fewer, after their price.
const OTHER_SPARES_LIMIT: f64 = 10.0;
const MOST_RIVALS: usize = 6;

impl Search<'_> {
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

    /// A lag and a part of calls together can mimic much else, such as two regions' powers swapped.
    /// So the figures must also hold for the best trial with no lag, however it fits.
    fn without_lag(&self, best: usize) -> Option<usize> {
        let lags = |trial: usize| self.response(trial).lag > self.range.least.lag + self.step;
        let has_parts = self.trials[best].guess.spares.iter().any(|it| it.length().is_some());
        let others = (0..self.trials.len()).filter(|&it| has_parts && lags(best) && !lags(it));
        others.min_by(|&a, &b| self.trials[a].misfit.total_cmp(&self.trials[b].misfit))
    }

    pub fn conclude(mut self, hint: Option<Response>) -> Vec<Explanation> {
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
        fitting.extend(self.without_lag(best));
        let chosen = self.spanning(first, &fitting);
        let explanation = |trial: usize| Explanation {
            guess: self.trials[trial].guess.clone(),
            is_nearby: self.is_near(self.response(trial), self.response(best))
                && self.fits(trial, best),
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
