//! Two versions of a job side by side: their totals and their regions.

mod change;
mod side;

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};
pub use change::Change;
use change::Figure;
use serde::Serialize;
pub use side::Side;
use side::{Report, ReportEnergy};

use crate::output::number::{self, or_unknown};
use crate::output::{Table, escaped, listed, some_of};

/// The table has this many regions. The JSON has them all.
const MOST_ROWS: usize = 50;

/// What `pmlib diff` found. Its fields are the keys of the JSON.
#[derive(Serialize)]
pub struct Difference {
    simulated: bool,
    pub total: Change,
    pub regions: Vec<Change>,
    notes: Vec<String>,
    /// The totals are sums of different domains.
    #[serde(skip)]
    pub has_unlike_totals: bool,
}

impl Difference {
    pub fn between(old: &Side, new: &Side) -> Result<Self> {
        let reports = || old.reports.iter().chain(&new.reports);
        let simulated = reports().any(|report| report.simulated);
        ensure!(
            reports().all(|report| report.simulated == simulated),
            "some of the runs are simulated and some measured: compare runs of one kind"
        );
        let [old_total, new_total] = [old, new].map(|side| {
            Figure::of(&side.reports.iter().map(|it| (it.seconds, &it.energy)).collect::<Vec<_>>())
        });
        let [old_regions, new_regions] = [old, new].map(regions_of);
        let mut seen = HashSet::new();
        let in_order = new.reports.iter().chain(&old.reports).flat_map(|report| &report.regions);
        let regions = in_order.filter(|it| seen.insert(&it.path)).map(|region| {
            let [old, new] = [&old_regions, &new_regions]
                .map(|it| it.get(&*region.path).map(|it| Figure::of(it)));
            Change::between(Some(&region.path), old, new)
        });
        let [old_domains, new_domains] = [old, new].map(|side| sensors_of(&side.reports).0);
        Ok(Self {
            has_unlike_totals: old_domains != new_domains
                && !old_domains.is_empty()
                && !new_domains.is_empty(),
            simulated,
            total: Change::between(None, Some(old_total), Some(new_total)),
            regions: regions.collect(),
            notes: notes_on([(old, old_total), (new, new_total)], simulated),
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Change> {
        [&self.total].into_iter().chain(&self.regions)
    }

    pub fn to_text(&self) -> String {
        let mut table = Table::new(&["", ">old", ">new", ">change", ">could be", ">time", ""]);
        let size = |change: &Change| {
            let [old, new] =
                [change.old, change.new].map(|it| it.and_then(|it| it.joules).unwrap_or(0.0));
            (change.significant == Some(true), (new - old).abs().to_bits())
        };
        let mut ranked: Vec<_> = self.regions.iter().enumerate().collect();
        ranked.sort_by_key(|(_, change)| std::cmp::Reverse(size(change)));
        ranked.truncate(MOST_ROWS);
        ranked.sort_by_key(|&(place, _)| place);
        for change in [&self.total].into_iter().chain(ranked.iter().map(|it| it.1)) {
            let joules =
                |side: Option<Figure>| or_unknown(side.and_then(|it| it.joules), number::joules);
            let percent = |value| or_unknown(value, |value: f64| format!("{value:+.1}%"));
            let range =
                change.significant.map(|_| [change.low_percent, change.high_percent].map(percent));
            table.row([
                change.name().to_owned(),
                joules(change.old),
                joules(change.new),
                percent(change.change_percent),
                or_unknown(range, |[low, high]| format!("{low} to {high}")),
                percent(change.time_change_percent),
                change.verdict().to_owned(),
            ]);
        }
        let left_out = self.regions.len() - ranked.len();
        let left_out = (left_out > 0)
            .then(|| format!("{left_out} regions with smaller changes are only in the JSON."));
        let notes = left_out.iter().chain(&self.notes).map(|note| format!("{}\n", escaped(note)));
        format!("{table}\n{}", notes.collect::<String>())
    }
}

impl Change {
    pub fn name(&self) -> &str {
        self.path.as_deref().unwrap_or("(total)")
    }

    fn verdict(&self) -> &'static str {
        match self.significant {
            _ if self.old.is_none() => "only in the new",
            _ if self.new.is_none() => "only in the old",
            None => "can't be compared",
            Some(false) => "within the error",
            Some(true) if self.high_percent.is_some_and(|high| high < 0.0) => "LOWER",
            Some(true) => "HIGHER",
        }
    }
}

/// For each region's path, its seconds and energy in each run that has it.
fn regions_of(side: &Side) -> HashMap<&str, Vec<(f64, &ReportEnergy)>> {
    let mut regions = HashMap::<_, Vec<_>>::new();
    for region in side.reports.iter().flat_map(|report| &report.regions) {
        regions.entry(&*region.path).or_default().push((region.seconds, &region.energy));
    }
    regions
}

/// Each side comes with its total.
fn notes_on(sides: [(&Side, Figure); 2], simulated: bool) -> Vec<String> {
    let [(old, old_total), (new, new_total)] = sides;
    let mut notes = vec![match (old_total.runs, new_total.runs) {
        (..=1, ..=1) => "With single runs, the error is only the sensor's. Repeats also show what varies between runs.".to_owned(),
        (old, new) => format!("These are the means of {old} old and {new} new runs."),
    }];
    notes.extend(simulated.then(|| super::findings::SIMULATED.to_owned()));
    for ((side, total), name) in sides.into_iter().zip(["old", "new"]) {
        notes.extend(side.notes.iter().cloned());
        let all = side.reports.len();
        let flagged = |flag| side.reports.iter().filter(|it| it.energy.has(flag)).count();
        for (count, words) in [
            (all - total.runs, "Left out, since some of their energy is missing or unresolved"),
            (flagged("partial"), "Partial, since a sensor or a node could not be read"),
            (flagged("crowded"), "Crowded, so their energy includes that of others' work"),
        ] {
            notes.extend((count > 0).then(|| format!("{words}: {count} of {all} {name} runs.")));
        }
    }
    let [old_sensors, new_sensors] = [old, new].map(|side| sensors_of(&side.reports));
    if old_sensors != new_sensors {
        notes.push(format!(
            "The sides were measured differently: the old total is of {}, and the new of {}.",
            described(old_sensors),
            described(new_sensors)
        ));
    }
    notes
}

/// The domains in the total, and the numbers of nodes.
fn sensors_of(reports: &[Report]) -> (BTreeSet<&str>, BTreeSet<usize>) {
    let domains = reports.iter().flat_map(|it| &it.nodes).flat_map(|node| &node.domains);
    let names = domains.filter(|domain| domain.in_total).map(|domain| &*domain.name);
    (names.collect(), reports.iter().map(|report| report.nodes.len()).collect())
}

fn described((domains, nodes): (BTreeSet<&str>, BTreeSet<usize>)) -> String {
    let domains = if domains.is_empty() { "nothing".to_owned() } else { some_of(domains) };
    let plural = if nodes.iter().eq(&[1]) { "" } else { "s" };
    format!("{domains} on {} node{plural}", listed(nodes))
}
