//! An idle node's power, and the part of a job's energy that it accounts for (Hart et al.).

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use pmlib_core::internal::report::Report;
use pmlib_core::region::Energy;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::monitor::{NodeMonitor, measurable_node};
use crate::output::number::{self, or_unknown};
use crate::output::{Progress, Supplement, Table, listed};
use crate::table;

/// A node whose cores were busy for more than this share of the time wasn't idle.
const QUIET: f64 = 0.05;

/// What `pmlib idle --json` writes, and `pmlib report --idle` reads.
#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub format: u64,
    pub simulated: bool,
    pub seconds: f64,
    /// The share of the cores' time that went to other work, where that spoils the baseline.
    pub busy_share: Option<f64>,
    #[serde(flatten)]
    pub total: Level,
    pub domains: Vec<IdleDomain>,
    #[serde(default)]
    pub notes: Vec<String>,
}

/// One domain's idle power.
#[derive(Debug, Serialize, Deserialize)]
pub struct IdleDomain {
    pub name: String,
    pub inside: Option<String>,
    pub in_total: bool,
    #[serde(flatten)]
    pub level: Level,
}

/// Mean power, and its hard bounds.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Level {
    pub watts: Option<f64>,
    pub low_watts: Option<f64>,
    pub high_watts: Option<f64>,
}

impl Level {
    fn of(energy: &Energy) -> Self {
        let watts =
            |joules: Option<f64>| energy.joules.and(joules).map(|it| it / energy.covered_seconds);
        Self { watts: energy.watts(), low_watts: watts(energy.low), high_watts: watts(energy.high) }
    }
}

/// The idle and dynamic parts of one domain's energy, or of the total, over all nodes.
#[derive(Debug, Serialize)]
struct EnergyParts<'a> {
    name: &'a str,
    idle_joules: Option<f64>,
    dynamic_joules: Option<f64>,
}

/// A job's energy, split into what idle nodes would have used and the rest.
pub struct Split<'a> {
    total: EnergyParts<'a>,
    domains: Vec<EnergyParts<'a>>,
    doubt: Option<&'static str>,
}

impl Baseline {
    /// Watches this node, which should be doing nothing.
    pub fn measure(length: Duration) -> Result<Self> {
        measurable_node()?;
        let (monitor, before) = (NodeMonitor::start(None, "pmlib idle")?, processor_ticks());
        let (started, mut progress) = (Instant::now(), Progress::default());
        while let Some(left) = length.checked_sub(started.elapsed()) {
            progress.update("measuring the idle node", started.elapsed().div_duration_f64(length));
            std::thread::sleep(left.min(Duration::from_secs(1)));
        }
        let busy = before.zip(processor_ticks()).map(|((all_before, idle_before), (all, idle))| {
            1.0 - (idle - idle_before) / (all - all_before)
        });
        Ok(Self::of(&monitor.finish()?, busy.filter(|&share| share > QUIET)))
    }

    fn of(report: &Report, busy_share: Option<f64>) -> Self {
        let busy = busy_share.map(|share| {
            format!("The node was not idle: its cores were {} busy.", number::percent(share))
        });
        let domains = report.domains.iter().map(|domain| IdleDomain {
            name: domain.name.clone(),
            inside: domain.inside.clone(),
            in_total: domain.in_total,
            level: Level::of(&domain.energy),
        });
        Self {
            format: 1,
            simulated: report.simulated,
            seconds: report.seconds,
            busy_share,
            total: Level::of(&report.energy),
            domains: domains.collect(),
            notes: report.notes.iter().cloned().chain(busy).collect(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        table::read_whole(path, |bytes| {
            let baseline: Self = serde_json::from_slice(bytes)
                .context("this is no idle baseline: make one with `pmlib idle --json FILE`")?;
            ensure!(
                baseline.format == 1,
                "the baseline has format {}: use a newer pmlib",
                baseline.format
            );
            Ok(baseline)
        })
    }

    fn watts(&self, name: &str) -> Option<f64> {
        self.domains.iter().find(|domain| domain.name == name)?.level.watts
    }

    /// Splits a job's energy, taking each of its nodes to idle as this one did.
    pub fn split<'a>(&self, report: &'a Report) -> Result<Split<'a>> {
        ensure!(
            self.simulated == report.simulated,
            "only one of the baseline and the recording is simulated: run `pmlib idle` on the job's node"
        );
        let unknown =
            report.domains.iter().filter(|it| it.in_total && self.watts(&it.name).is_none());
        let unknown: Vec<_> = unknown.map(|domain| &domain.name).collect();
        if !unknown.is_empty() {
            bail!(
                "the baseline has no power for {}: run `pmlib idle` on a node like the job's",
                listed(unknown)
            );
        }
        let on_nodes = || report.nodes.iter().flat_map(|node| &node.domains);
        let share = |name: &'a str, energy: &Energy, is_part: &dyn Fn(&str, bool) -> bool| {
            let parts = on_nodes().filter(|domain| is_part(&domain.name, domain.in_total));
            let idle = parts.map(|it| Some(self.watts(&it.name)? * it.energy.covered_seconds));
            let idle_joules = energy.joules.and(idle.sum());
            EnergyParts {
                name,
                idle_joules,
                dynamic_joules: energy.joules.zip(idle_joules).map(|(all, idle)| all - idle),
            }
        };
        let domains =
            report.domains.iter().map(|it| share(&it.name, &it.energy, &|name, _| name == it.name));
        let total = share("total", &report.energy, &|_, in_total| in_total);
        let doubt = if self.busy_share.is_some() {
            Some("The node was busy during the baseline, so the idle part is too large.")
        } else {
            let is_below = total.dynamic_joules.is_some_and(|joules| joules < 0.0);
            is_below.then_some("The job drew less than the baseline: it was nearly idle.")
        };
        Ok(Split { total, domains: domains.collect(), doubt })
    }
}

/// All of the cores' time since boot, and the part of it that they spent idle or waiting.
fn processor_ticks() -> Option<(f64, f64)> {
    let stat = std::fs::read_to_string("/proc/stat").ok()?;
    let words = stat.lines().next()?.split_whitespace().skip(1).take(7);
    let ticks: Vec<f64> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
    Some((ticks.iter().sum(), ticks.get(3)? + ticks.get(4)?))
}

impl Split<'_> {
    pub fn supplement(&self) -> Supplement {
        Supplement { key: "idle", json: self.to_json(), text: self.to_text() }
    }

    fn to_json(&self) -> Value {
        let EnergyParts { idle_joules, dynamic_joules, .. } = self.total;
        json!({
            "idle_joules": idle_joules,
            "dynamic_joules": dynamic_joules,
            "domains": self.domains,
            "note": self.doubt,
        })
    }

    fn to_text(&self) -> String {
        let mut table =
            Table::new(&["against an idle node", ">idle", ">dynamic", ">dynamic share"]);
        for share in [&self.total].into_iter().chain(&self.domains) {
            let both = share.idle_joules.zip(share.dynamic_joules);
            let part =
                both.map(|(idle, dynamic)| dynamic / (idle + dynamic)).filter(|it| it.is_finite());
            table.row([
                share.name.to_owned(),
                or_unknown(share.idle_joules, number::joules),
                or_unknown(share.dynamic_joules, number::joules),
                or_unknown(part, number::percent),
            ]);
        }
        format!("{table}{}", self.doubt.map(|doubt| format!("{doubt}\n")).unwrap_or_default())
    }
}
