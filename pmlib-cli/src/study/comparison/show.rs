//! A comparison as a table with its recommendation, and as JSON.

use serde_json::{Value, json};

use super::{Comparison, Goal, ValueSummary};
use crate::output::number::{self, Scale};
use crate::output::{Table, listed};
use crate::study::findings::Findings;
use crate::study::statistics::Summary;

/// Each goal's key in JSON, and its words.
const GOALS: [(Goal, &str, &str); 4] = [
    (Goal::Time, "time", "Fastest"),
    (Goal::Energy, "energy", "Least energy"),
    (Goal::Edp, "edp", "Best energy-delay product (EDP)"),
    (Goal::WorkPerJoule, "work_per_joule", "Most work per joule"),
];

fn names(rows: &[&ValueSummary]) -> Vec<String> {
    rows.iter().map(|row| row.value.clone()).collect()
}

fn with_spread(summary: Summary, scale: Scale) -> String {
    let mean = number::significant(summary.mean / scale.factor, 4);
    match summary.spread {
        Some(spread) => format!("{mean} +-{}", number::significant(spread / scale.factor, 2)),
        None => mean,
    }
}

impl Comparison {
    /// The Pareto front, from the fastest value to that with least energy.
    pub fn front(&self) -> Vec<&ValueSummary> {
        let mut front: Vec<_> = self.rows.iter().filter(|row| row.on_front).collect();
        front.sort_by(|a, b| a.seconds.mean.total_cmp(&b.seconds.mean));
        front
    }

    pub fn to_json(&self) -> Value {
        let row = |row: &ValueSummary| {
            let payback = self.payback(row);
            json!({
                "value": row.value,
                "runs": row.seconds.count,
                "seconds": row.seconds.mean,
                "seconds_spread": row.seconds.spread,
                "joules": row.joules.mean,
                "joules_spread": row.joules.spread,
                "edp": row.edp.mean,
                "edp_spread": row.edp.spread,
                "work_per_joule": row.work_per_joule.map(|it| it.mean),
                "work_per_joule_spread": row.work_per_joule.and_then(|it| it.spread),
                "payback_years": payback.and_then(|payback| payback.years()),
            })
        };
        let mut figures = json!({
            "rows": self.rows.iter().map(row).collect::<Vec<_>>(),
            "work_unit": self.work_unit,
            "front": names(&self.front()),
            "best": {"cost": self.cheapest().value},
            "tied_with_best": {},
            "notes": self.notes,
        });
        for (goal, key, _) in GOALS {
            figures["best"][key] = json!(self.best(goal).map(|row| &row.value));
            figures["tied_with_best"][key] = json!(names(&self.ties(goal)));
        }
        figures
    }

    pub fn findings(&self) -> Findings {
        let (tables, notes) = (vec![self.table()], self.verdicts());
        Findings { tables, notes, recommendation: self.recommendation() }
    }

    pub fn to_text(&self) -> String {
        self.findings().to_string()
    }

    fn table(&self) -> Table {
        let time = Scale::of_seconds(self.fastest().seconds.mean);
        let energy = Scale::of(self.fastest().joules.mean);
        let work = self.best(Goal::WorkPerJoule).and_then(|row| row.work_per_joule);
        let work = work.map(|best| Scale::of(best.mean));
        let unit = self.work_unit.as_deref().unwrap_or("work");
        let mut headings = vec![
            self.setting.trim_start_matches('>').to_owned(),
            ">runs".to_owned(),
            format!(">time {}s", time.prefix),
            format!(">energy {}J", energy.prefix),
            ">EDP J s".to_owned(),
        ];
        headings.extend(work.map(|scale| format!(">{}{unit}/J", scale.prefix)));
        headings.extend(["against fastest", "payback"].map(String::from));
        let mut table = Table::new(&headings);
        for row in &self.rows {
            let mut cells = vec![
                row.value.clone(),
                row.seconds.count.to_string(),
                with_spread(row.seconds, time),
                with_spread(row.joules, energy),
                with_spread(row.edp, Scale::ONE),
            ];
            cells.extend(work.map(|scale| {
                row.work_per_joule.map_or(number::UNKNOWN.into(), |it| with_spread(it, scale))
            }));
            if let Some(payback) = self.payback(row) {
                let (time, energy) = self.ratios(row);
                let (time, energy) = (number::change(time), number::change(energy));
                cells.extend([format!("{time} time, {energy} energy"), payback.to_string()]);
            }
            table.row(cells);
        }
        table
    }

    /// The notes, and then the best values.
    fn verdicts(&self) -> Vec<String> {
        let mut lines = self.notes.clone();
        lines.push(if self.rows.iter().any(|row| row.seconds.count > 1) {
            "+- is the standard deviation between runs.".to_owned()
        } else {
            "With one run of each value, a small difference may be chance.".to_owned()
        });
        for (goal, _, words) in GOALS {
            let Some(best) = self.best(goal) else { continue };
            lines.push(match &self.ties(goal)[..] {
                [] => format!("{words}: {}.", best.value),
                ties => format!(
                    "{words}: {}, which cannot be told apart from {}.",
                    best.value,
                    listed(names(ties))
                ),
            });
        }
        let front = names(&self.front()).join(", ");
        lines.push(format!("Trade-off front, from fastest to least energy: {front}."));
        lines.push(format!(
            "Cheapest over a {}-year life, with yearly electricity at {} of the price: {}.",
            self.costs.lifetime,
            number::percent(self.costs.cost_ratio),
            self.cheapest().value
        ));
        lines
    }

    fn recommendation(&self) -> String {
        let best = |goal| self.best(goal).unwrap_or(self.fastest());
        let choice = best(Goal::Edp);
        if self.rows.len() == 1 {
            return format!("No recommendation: {} is the only value measured.", choice.value);
        }
        if self.ties(Goal::Edp).len() + 1 == self.rows.len() {
            return "No recommendation: the values cannot be told apart. Keep the one in use, or \
                    make more or longer runs."
                .to_owned();
        }
        let others = [(Goal::Time, "time"), (Goal::Energy, "energy")]
            .into_iter()
            .filter(|&(goal, _)| choice.differs_from(best(goal), goal))
            .map(|(goal, word)| format!(" If only {word} counts, use {}.", best(goal).value));
        let others: String = others.collect();
        let reason = if others.is_empty() {
            "no other value is measurably faster or uses measurably less energy"
        } else {
            "it has the best balance of time and energy"
        };
        format!("Recommendation: use {}; {reason}.{others}", choice.value)
    }
}
