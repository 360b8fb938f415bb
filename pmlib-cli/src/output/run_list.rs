//! `report --all-runs`: many runs as one, and a row for each.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use pmlib_core::internal::recording::{Run, runs_in, summarise};
use pmlib_core::internal::report::{Report, iso_8601};
use serde_json::json;

use super::number::{self, or_unknown, significant};
use super::{Supplement, Table};
use crate::recordings::merge;

/// All the runs of some folders, the earliest first.
pub struct RunList(Vec<Run>);

impl RunList {
    /// A run that is in several of the folders is listed once.
    pub fn of(folders: &[PathBuf]) -> Result<Self> {
        let mut by_id = BTreeMap::<String, Run>::new();
        for folder in folders {
            for run in runs_in(folder)? {
                match by_id.entry(run.id.clone()) {
                    Entry::Occupied(mut known) => known.get_mut().absorb(run),
                    Entry::Vacant(place) => _ = place.insert(run),
                }
            }
        }
        let mut runs: Vec<_> = by_id.into_values().collect();
        runs.sort_by_key(|run| run.unix_start);
        Ok(Self(runs))
    }

    /// The runs merged. Time in which several of them were on one node counts once.
    pub fn as_one(&self) -> Result<Run> {
        merge(&self.0)
    }

    /// Also corrects `all`, the report of [`Self::as_one`], by what only each run's own can tell.
    pub fn supplement(&self, all: &mut Report) -> Result<Supplement> {
        let mut table = Table::new(&["started", "program", ">nodes", ">time", ">kWh", "flags"]);
        let mut rows = Vec::new();
        for run in &self.0 {
            let report = summarise(run)?.report();
            ensure!(
                report.simulated == all.simulated,
                "some of the runs are simulated and some measured: keep them in separate folders"
            );
            if report.energy.flags.has(pmlib_core::region::Flags::PARTIAL) {
                all.mark_partial();
            }
            let started = report.unix_start.map(iso_8601);
            let flags: Vec<_> = report.energy.flags.names().collect();
            table.row([
                or_unknown(started.clone(), |it| it),
                report.program.clone(),
                report.node_count.to_string(),
                number::seconds(report.seconds),
                or_unknown(report.kwh(), |kwh| significant(kwh, 4)),
                flags.join(" "),
            ]);
            rows.push(json!({
                "run": report.run,
                "started": started,
                "command": report.command,
                "node_count": report.node_count,
                "seconds": report.seconds,
                "kwh": report.kwh(),
                "flags": flags,
            }));
        }
        if self.0.len() > 1 {
            // Nodes' power is added up from each one's start, as if the runs had been side by side.
            all.peak = None;
            all.run = format!("{} and {} more", all.run, self.0.len() - 1);
            all.notes.push(format!(
                "These are {} runs added up. Time in which several were on one node counts once.",
                self.0.len()
            ));
        }
        Ok(Supplement { key: "runs", json: json!(rows), text: table.to_string() })
    }
}
