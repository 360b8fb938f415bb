//! C, C++ and Fortran programs, built against a tree that `make install` has made.

#[path = "../support/mod.rs"]
mod support;

mod abi;
mod adapters;
mod disabled;
mod examples;
mod frontier;
mod guest;
mod hostile;
mod install;
mod packages;
mod packaging;
mod python;
mod reading;
mod regions;
mod scorep;

use std::process::Command;

use support::{Program, Tree, succeed};

/// A node without accelerators. Its freshness needs more than 32 bits, and so does its energy.
const CRAY: &str = "
    /sys/cray/pm_counters/freshness\t6442450949
    /sys/cray/pm_counters/energy\t12044825101 J 7810213855886 us
    /sys/cray/pm_counters/power\t724 W 7810213855886 us
    /sys/cray/pm_counters/power_cap\t0 W
    /sys/cray/pm_counters/startup\t1778580757634187";

const CRAY_WITH_CARDS: &str = "
    /sys/cray/pm_counters/freshness\t5
    /sys/cray/pm_counters/energy\t12044825101 J
    /sys/cray/pm_counters/power\t724 W
    /sys/cray/pm_counters/power_cap\t2894 W
    /sys/cray/pm_counters/startup\t1778580757634187
    /sys/cray/pm_counters/accel0_energy\t1000 J
    /sys/cray/pm_counters/accel0_power\t10 W
    /sys/cray/pm_counters/accel0_power_cap\t500 W
    /sys/cray/pm_counters/accel1_energy\t2000 J
    /sys/cray/pm_counters/accel1_power\t20 W
    /sys/cray/pm_counters/accel1_power_cap\t600 W";

const RAPL: &str = "
    /sys/class/powercap/intel-rapl:0/name\tpackage-0
    /sys/class/powercap/intel-rapl:0/max_energy_range_uj\t262143328850
    /sys/class/powercap/intel-rapl:0/energy_uj\t5000900000";

fn program(file: &str, flags: &[&str]) -> Option<Program> {
    let threads = if file.ends_with(".f90") { &[][..] } else { &["-pthread"] };
    Program::build(&format!("tests/installed/programs/{file}"), &[flags, threads].concat())
}

/// A program that checks its own claims must succeed, and the library must print nothing.
#[track_caller]
fn passes(command: &mut Command) {
    let output = succeed(command);
    assert_eq!(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "");
}

#[track_caller]
fn passes_on(node: &str, command: &mut Command) {
    passes(command.env("PMLIB_SYSROOT", Tree::new(node).root()));
}
