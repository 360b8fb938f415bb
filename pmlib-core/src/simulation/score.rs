//! Compares figures with the truth.

use std::fmt;

use super::job::PathFigures;
use super::program::Program;
use crate::estimator::Energy;

/// Whether `truth` is further than the fraction `slack` outside `low..=high`.
fn misses(truth: f64, low: Option<f64>, high: Option<f64>, slack: f64) -> bool {
    low.is_some_and(|low| low > truth * (1.0 + slack))
        || high.is_some_and(|high| high < truth * (1.0 - slack))
}

/// One region's figure, and its true joules.
#[derive(Debug, Clone, Copy)]
pub struct ScoredFigure {
    pub path: &'static str,
    pub energy: Energy,
    pub truth: f64,
}

impl ScoredFigure {
    /// An outcome for each region, except those whose path begins with `start`.
    pub fn all(program: &Program, figures: &PathFigures) -> Vec<Self> {
        let judged =
            program.truths.iter().filter(|it| !it.0.is_empty() && !it.0.starts_with("start"));
        judged.map(|(&path, &truth)| Self { path, energy: figures[path].energy, truth }).collect()
    }

    /// In percent.
    pub fn error(&self) -> Option<f64> {
        self.energy.joules.map(|joules| 100.0 * (joules / self.truth - 1.0))
    }

    pub fn misses_bounds(&self, slack: f64) -> bool {
        misses(self.truth, self.energy.low, self.energy.high, slack)
    }

    pub fn misses_interval(&self, slack: f64) -> bool {
        misses(self.truth, self.energy.likely_low, self.energy.likely_high, slack)
    }

    /// Whether the truth is 2 % outside the bounds or 5 % outside the interval, as the trials judge
    /// it.
    pub fn is_wrong(&self) -> bool {
        self.misses_bounds(0.02) || self.misses_interval(0.05)
    }
}

impl fmt::Display for ScoredFigure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Energy { low, high, likely_low, likely_high, why, .. } = self.energy;
        let off = |joules: Option<f64>| 100.0 * (joules.unwrap_or(f64::NAN) / self.truth - 1.0);
        let [low, high, least, most] = [low, high, likely_low, likely_high].map(off);
        match self.error() {
            Some(error) => write!(f, "{} {error:+.1}% ({least:+.1} to {most:+.1})", self.path)?,
            None => write!(f, "{} unresolved, {why:?}", self.path)?,
        }
        if self.misses_bounds(0.0) { write!(f, ", bounds {low:+.1} to {high:+.1}") } else { Ok(()) }
    }
}

/// The outcomes of many runs.
#[derive(Default)]
pub struct Score(pub Vec<ScoredFigure>);

impl Score {
    pub fn count(&self, is_counted: impl Fn(&ScoredFigure) -> bool) -> usize {
        self.0.iter().filter(|outcome| is_counted(outcome)).count()
    }

    /// The fraction that has a figure.
    pub fn given(&self) -> f64 {
        self.count(|it| it.error().is_some()) as f64 / self.0.len() as f64
    }

    /// The fraction of the likely intervals that have the truth in them.
    pub fn covered(&self, slack: f64) -> f64 {
        let given = self.count(|it| it.error().is_some()).max(1);
        1.0 - self.count(|it| it.misses_interval(slack)) as f64 / given as f64
    }

    /// In percent.
    pub fn median_error(&self) -> Option<f64> {
        let mut errors: Vec<_> =
            self.0.iter().filter_map(ScoredFigure::error).map(f64::abs).collect();
        errors.sort_by(f64::total_cmp);
        errors.get(errors.len() / 2).copied()
    }
}
