//! Real Open MPI and MPICH jobs on several hosts, each with a pretend node of known power.

#[path = "../support/mod.rs"]
mod support;

/// Makes each claim, a function of the MPI to use, a test for each MPI.
macro_rules! with_each_mpi {
    ($($claim:ident),* $(,)?) => {
        mod open_mpi {
            $(#[test] fn $claim() { super::$claim(&crate::launch::OPEN_MPI); })*
        }
        mod mpich {
            $(#[test] fn $claim() { super::$claim(&crate::launch::MPICH); })*
        }
    };
}

mod building;
mod epcc_log;
mod failures;
mod launch;
mod outsiders;
mod python;
mod totals;
mod waiting;

use crate::support::{has_flag, number};
use serde_json::Value;

/// A Cray node, which draws twice as much under load.
fn cray(watts: u32) -> String {
    format!(
        "/sys/cray/pm_counters/energy\t{{energy idle={watts} busy={busy} start=5000000 period=0.1}} J
        /sys/cray/pm_counters/power\t{{power idle={watts} busy={busy} period=0.1}} W
        /sys/cray/pm_counters/freshness\t{{ticks start=41 period=0.1}}
        /sys/cray/pm_counters/startup\t1\n",
        busy = 2 * watts
    )
}

#[track_caller]
fn entry<'a>(list: &'a Value, key: &str, name: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|it| it[key] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list}"))
}

/// The bounds hold the truth, give or take the tests' own timing, and nothing is counted twice.
#[track_caller]
fn assert_energy(figures: &Value, truth: f64) {
    let [low, high] = ["low", "high"].map(|bound| number(&figures["energy"][bound]));
    assert!(low <= 1.03 * truth && 0.97 * truth <= high, "not {truth} J: {figures}");
    let joules = number(&figures["energy"]["joules"]);
    assert!((joules / truth - 1.0).abs() < 0.2, "not near {truth} J: {figures}");
}

/// Each node drew its steady `watts`, and the job their sum.
#[track_caller]
fn assert_steady(report: &Value, watts: &[f64]) {
    let nodes = report["nodes"].as_array().unwrap();
    assert_eq!(nodes.len(), watts.len(), "{report}");
    let truths = || nodes.iter().zip(watts).map(|(node, watts)| watts * number(&node["seconds"]));
    nodes.iter().zip(truths()).for_each(|(node, truth)| assert_energy(node, truth));
    assert_energy(report, truths().sum());
}
