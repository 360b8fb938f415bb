//! Which value of a setting is best, from runs at each. `sweep` and `compare` share it.

mod figure_columns;
mod read;
mod show;

use std::collections::HashMap;

pub use read::{RunColumns, read};

use super::payback::{Payback, lifetime_cost};
use super::statistics::Summary;
use crate::arguments::positive;

/// One run's figures, at one value of the setting.
#[derive(Debug, Clone, PartialEq)]
pub struct RunFigures {
    pub value: String,
    pub seconds: f64,
    pub joules: f64,
    /// Half the width of the energy's 95 % interval, or 0 where there is none.
    pub joules_margin: f64,
    pub work: Option<f64>,
}

/// What payback depends on besides time and energy.
#[derive(clap::Args, Debug, Clone, Copy)]
pub struct Costs {
    /// For payback: the yearly electricity bill, over the machine's price
    #[arg(long, value_name = "C", default_value_t = 0.05, value_parser = positive)]
    pub cost_ratio: f64,
    /// For payback: the machine's life in years
    #[arg(long, value_name = "YEARS", default_value_t = 5.0, value_parser = positive)]
    pub lifetime: f64,
}

/// The means and spreads of the runs at one value.
#[derive(Debug, Clone)]
pub struct ValueSummary {
    pub value: String,
    pub seconds: Summary,
    pub joules: Summary,
    pub edp: Summary,
    pub work_per_joule: Option<Summary>,
    /// It is on the Pareto front: no other value is better in time or energy without being worse in
    /// the other.
    pub on_front: bool,
    joules_margin: f64,
}

/// A figure by which one value can be the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Time,
    Energy,
    Edp,
    WorkPerJoule,
}

impl ValueSummary {
    fn of(runs: &[&RunFigures]) -> Self {
        let summary =
            |figure: fn(&RunFigures) -> f64| Summary::of(runs.iter().map(move |run| figure(run)));
        let (seconds, joules) = (summary(|run| run.seconds), summary(|run| run.joules));
        let has_work = runs.iter().all(|run| run.work.is_some());
        Self {
            value: runs[0].value.clone(),
            seconds,
            joules,
            // The product of the two means, so that a reader can check it from the row.
            edp: Summary { mean: seconds.mean * joules.mean, ..summary(|r| r.seconds * r.joules) },
            work_per_joule: has_work.then(|| summary(|run| run.work.unwrap_or(0.0) / run.joules)),
            on_front: false,
            joules_margin: summary(|run| run.joules_margin).mean,
        }
    }

    /// The figure for `goal`, with the sign that makes less better.
    fn cost(&self, goal: Goal) -> Option<Summary> {
        match goal {
            Goal::Time => Some(self.seconds),
            Goal::Energy => Some(self.joules),
            Goal::Edp => Some(self.edp),
            Goal::WorkPerJoule => self.work_per_joule.map(|it| Summary { mean: -it.mean, ..it }),
        }
    }

    /// By the scatter of repeats or, without repeats, by the energy's interval.
    fn differs_from(&self, other: &Self, goal: Goal) -> bool {
        let (Some(one), Some(two)) = (self.cost(goal), other.cost(goal)) else { return true };
        let margin = |row: &Self, cost: Summary| match goal {
            Goal::Time => 0.0,
            _ => cost.mean.abs() * row.joules_margin / row.joules.mean,
        };
        one.differs_from(two)
            .unwrap_or((one.mean - two.mean).abs() > margin(self, one) + margin(other, two))
    }
}

/// A setting's values side by side, from which the best for each goal follows.
pub struct Comparison {
    /// What the values are values of.
    pub setting: String,
    pub work_unit: Option<String>,
    /// In the order of their first runs; never empty.
    pub rows: Vec<ValueSummary>,
    pub costs: Costs,
    pub notes: Vec<String>,
    fastest: usize,
}

impl Comparison {
    /// `None` without runs. Times and energies are above 0.
    pub fn new(setting: &str, runs: &[RunFigures], costs: Costs) -> Option<Self> {
        let mut groups: Vec<Vec<&RunFigures>> = Vec::new();
        let mut places = HashMap::new();
        for run in runs {
            let place = *places.entry(&run.value).or_insert(groups.len());
            if place == groups.len() {
                groups.push(Vec::new());
            }
            groups[place].push(run);
        }
        let mut rows: Vec<ValueSummary> =
            groups.iter().map(|runs| ValueSummary::of(runs)).collect();
        let fastest = mark_front(&mut rows)?;
        let setting = setting.to_owned();
        Some(Self { setting, work_unit: None, rows, costs, notes: Vec::new(), fastest })
    }

    pub fn fastest(&self) -> &ValueSummary {
        &self.rows[self.fastest]
    }

    /// Of equals, the one with the lower EDP.
    pub fn best(&self, goal: Goal) -> Option<&ValueSummary> {
        let keyed = self.rows.iter().filter_map(|row| Some((row.cost(goal)?.mean, row)));
        let best =
            keyed.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.edp.mean.total_cmp(&b.1.edp.mean)));
        best.map(|(_, row)| row)
    }

    /// The other values that can't be told apart from the best.
    pub fn ties(&self, goal: Goal) -> Vec<&ValueSummary> {
        let Some(best) = self.best(goal) else { return Vec::new() };
        let tied = |row: &&ValueSummary| row.value != best.value && !row.differs_from(best, goal);
        self.rows.iter().filter(tied).collect()
    }

    /// Run time and energy over the fastest value's.
    pub fn ratios(&self, row: &ValueSummary) -> (f64, f64) {
        let fastest = self.fastest();
        (row.seconds.mean / fastest.seconds.mean, row.joules.mean / fastest.joules.mean)
    }

    /// Against the fastest value. `None` for that value itself.
    pub fn payback(&self, row: &ValueSummary) -> Option<Payback> {
        let (runtime, energy) = self.ratios(row);
        let payback = Payback::of(runtime, energy, self.costs.cost_ratio);
        (row.value != self.fastest().value).then_some(payback)
    }

    /// The value that costs least over the machine's life, counting its price and its electricity.
    pub fn cheapest(&self) -> &ValueSummary {
        let cost = |row: &ValueSummary| {
            let (runtime, energy) = self.ratios(row);
            lifetime_cost(runtime, energy, self.costs.cost_ratio, self.costs.lifetime)
        };
        self.rows.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(self.fastest())
    }
}

/// Marks the rows on the Pareto front, and returns the index of the fastest.
fn mark_front(rows: &mut [ValueSummary]) -> Option<usize> {
    let point = |row: &ValueSummary| (row.seconds.mean, row.joules.mean);
    let mut order: Vec<_> = rows.iter().map(point).enumerate().collect();
    order.sort_by(|(_, a), (_, b)| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut last = (f64::NAN, f64::INFINITY);
    for &(index, point) in &order {
        if point.1 < last.1 || point == last {
            rows[index].on_front = true;
            last = point;
        }
    }
    order.first().map(|&(index, _)| index)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn the_front_is_the_undominated_values_and_holds_every_best(
            points in prop::collection::vec((1..8u8, 1..8u8), 1..12),
        ) {
            let run = |(index, &(seconds, joules)): (usize, &(u8, u8))| RunFigures {
                value: index.to_string(),
                seconds: seconds.into(),
                joules: joules.into(),
                joules_margin: 0.0,
                work: None,
            };
            let runs: Vec<_> = points.iter().enumerate().map(run).collect();
            let costs = Costs { cost_ratio: 0.05, lifetime: 5.0 };
            let comparison = Comparison::new("value", &runs, costs).unwrap();
            for (row, point) in comparison.rows.iter().zip(&points) {
                let beaten = points.iter().any(|p| p != point && p.0 <= point.0 && p.1 <= point.1);
                prop_assert_eq!(row.on_front, !beaten);
            }
            for goal in [Goal::Time, Goal::Energy, Goal::Edp] {
                prop_assert!(comparison.best(goal).unwrap().on_front);
            }
            prop_assert!(comparison.cheapest().on_front);
        }
    }
}
