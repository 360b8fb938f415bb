//! Regions, the sampler and recordings, on pretend nodes whose true energy is known.

mod accuracy;
mod gpus;
mod recordings;
mod sharing;
#[path = "../support/mod.rs"]
mod support;
mod workers;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use pmlib_core::internal::recording::{runs_in, summarise};
use serde_json::Value;
use support::{FakeNode, Mount, Program, has_flag, number};
use tempfile::TempDir;

/// 100 W idle and 300 W busy, at 10 Hz and 1 J, with no timestamps to help.
const CRAY: &str = "
    /sys/cray/pm_counters/energy\t{energy idle=100 busy=300 start=5000000000 period=0.1} J
    /sys/cray/pm_counters/power\t{power idle=100 busy=300 period=0.1} W
    /sys/cray/pm_counters/cpu_energy\t{energy idle=40 busy=200 start=700000 period=0.1} J
    /sys/cray/pm_counters/freshness\t{ticks start=4100 period=0.1}
    /sys/cray/pm_counters/startup\t1760000000000001
    /sys/cray/pm_counters/power_cap\t650 W
    /sys/cray/pm_counters/raw_scan_hz\t10
    /sys/devices/system/cpu/cpu0/cpufreq/scaling_governor\tuserspace
    /sys/devices/system/cpu/cpu0/cpufreq/scaling_setspeed\t2000000";

/// The same powers from one RAPL package.
const RAPL: &str = "
    /sys/class/powercap/intel-rapl:0/name\tpackage-0
    /sys/class/powercap/intel-rapl:0/max_energy_range_uj\t262143328850
    /sys/class/powercap/intel-rapl:0/energy_uj\t{energy idle=100 busy=300 scale=1e6 start=262000000000 wrap=262143328850 period=0.001}";

/// A mounted node, `actor.c`, and a folder for what it writes.
struct Stage {
    actor: Program,
    node: Mount,
    folder: TempDir,
}

impl Stage {
    fn new(node: &str) -> Option<Self> {
        let actor = Program::build("tests/measuring/actor.c", &[])?;
        Some(Self { actor, node: FakeNode::new(node)?.mount(), folder: TempDir::new().unwrap() })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// It records into `recording` and reports to `report.json`.
    fn actor(&self, script: &str) -> Command {
        let mut command = self.actor.command();
        command
            .args(script.split(' '))
            .stdout(Stdio::piped())
            .env("PMLIB_SYSROOT", self.node.root());
        command
            .env("PMLIB_OUTPUT", self.path("recording"))
            .env("PMLIB_REPORT", self.path("report.json"));
        command
    }

    fn report_of(&self, script: &str) -> Value {
        support::succeed(&mut self.actor(script));
        self.own_report()
    }

    fn own_report(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.path("report.json")).unwrap()).unwrap()
    }

    fn recorded_report(&self) -> Value {
        report_from(&self.path("recording"))
    }
}

fn report_from(place: &Path) -> Value {
    let run = runs_in(place).unwrap().pop().unwrap();
    serde_json::from_str(&summarise(&run).unwrap().report().to_json()).unwrap()
}

/// The next number that a running actor prints.
fn next_number(child: &mut Child) -> u64 {
    let mut line = String::new();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    line.trim().parse().unwrap()
}

#[track_caller]
fn region<'a>(report: &'a Value, path: &str) -> &'a Value {
    let regions = report["regions"].as_array().unwrap();
    regions
        .iter()
        .find(|region| region["path"] == path)
        .unwrap_or_else(|| panic!("no {path} in {report:#}"))
}

/// Checks a report's or a region's figure and bounds against `watts` for all of its time.
#[track_caller]
fn assert_draws(figure: &Value, watts: f64, tolerance: f64) {
    let (energy, truth) = (&figure["energy"], watts * number(&figure["seconds"]));
    let is_close =
        energy["joules"].as_f64().is_some_and(|joules| (joules / truth - 1.0).abs() <= tolerance);
    assert!(is_close, "not {truth} J: {figure:#}");
    // The load is set just before a region begins, and a busy machine stretches that.
    let are_bounds_right = number(&energy["low"]) <= truth * 1.02
        && energy["high"].as_f64().is_some_and(|high| truth * 0.98 <= high);
    assert!(are_bounds_right, "{truth} J is out of bounds: {figure:#}");
}
