//! The Score-P plugin, under a host that keeps to Score-P's documented calls.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{FakeNode, Program, Tree, case, has_tool, installed, repository, succeed};

const HOST: &str = "tests/installed/programs/scorep_host.c";

/// 300 W when idle and 700 W when busy, from two sensors that update at different rates.
const PACKAGE_AND_GPU: &str = "
    /sys/class/powercap/intel-rapl:0/name\tpackage-0
    /sys/class/powercap/intel-rapl:0/max_energy_range_uj\t262143328850
    /sys/class/powercap/intel-rapl:0/energy_uj\t{energy idle=100 busy=200 scale=1e6 start=262000000000 wrap=262143328850 period=0.001}
    /nvml/0/name\tNVIDIA A100-SXM4-80GB
    /nvml/0/uuid\tGPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa
    /nvml/0/energy_mj\t{energy idle=200 busy=500 scale=1000 start=9000000 period=0.1}
    /nvml/0/power_mw\t200000";

#[derive(Debug, Default)]
struct Trace {
    /// When the idle and the busy phase began.
    phases: Vec<f64>,
    /// By `name|unit|mode|description`.
    metrics: BTreeMap<String, Vec<(f64, f64)>>,
    is_initialized: bool,
}

impl Trace {
    /// `command` runs the host. Neither it nor the plugin may write anything else.
    fn of(command: &mut Command, role: &str, tokens: &[&str]) -> Self {
        command.env_remove("LD_LIBRARY_PATH").arg(installed().join("lib/libpmlib_plugin.so"));
        let output = succeed(command.arg(role).args(tokens));
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let (mut trace, mut metric) = (Self { is_initialized: true, ..Self::default() }, "");
        let text = String::from_utf8(output.stdout).unwrap();
        for line in text.lines() {
            match line.split_once(' ').unwrap() {
                ("not", "initialized") => trace.is_initialized = false,
                ("phase", time) => trace.phases.push(time.parse().unwrap()),
                ("metric", about) => {
                    metric = about;
                    trace.metrics.insert(about.to_owned(), Vec::new());
                }
                ("value", pair) => {
                    let (time, value) = pair.split_once(' ').unwrap();
                    let pair = (time.parse().unwrap(), value.parse().unwrap());
                    trace.metrics.get_mut(metric).unwrap().push(pair);
                }
                _ => panic!("stray output: {line}"),
            }
        }
        trace
    }

    fn names(&self) -> Vec<&str> {
        self.metrics.keys().map(|about| about.split('|').next().unwrap()).collect()
    }

    #[track_caller]
    fn values(&self, opening: &str) -> &[(f64, f64)] {
        let found = self.metrics.iter().find(|(about, _)| about.starts_with(opening));
        found.unwrap_or_else(|| panic!("no {opening} in {:?}", self.metrics.keys())).1
    }

    /// Checks a domain's energy, and its power in each phase, against the truth.
    #[track_caller]
    fn assert_draws(&self, domain: &str, idle: f64, busy: f64) {
        let energy = self.values(&format!("{domain}_energy|J|0|"));
        let power = self.values(&format!("{domain}_power|W|5|"));
        let ((start, zero), (end, joules)) = (energy[0], energy[energy.len() - 1]);
        let change = self.phases[1];
        assert!(zero == 0.0 && start <= self.phases[0] && end >= change + 1.0, "{self:?}");
        let used_until = |until: f64| -> f64 {
            power.windows(2).map(|it| (it[1].0.min(until) - it[0].0.min(until)) * it[1].1).sum()
        };
        let (when_idle, when_busy) = (idle * (change - start), busy * (end - change));
        assert!((used_until(end) - joules).abs() < 0.01, "{self:?}");
        assert!((joules / (when_idle + when_busy) - 1.0).abs() < 0.15, "{self:?}");
        assert!((used_until(change) / when_idle - 1.0).abs() < 0.3, "{self:?}");
    }
}

fn host() -> Option<Program> {
    Program::compile("gcc", HOST, &["-ldl"])
}

#[test]
fn energy_and_power_are_true_and_on_the_hosts_clock() {
    let (Some(host), Some(node)) = (host(), FakeNode::new(PACKAGE_AND_GPU)) else { return };
    let trace = Trace::of(&mut node.command(host.path()), "responsible", &["*"]);
    assert_eq!(trace.metrics.len(), 6);
    trace.assert_draws("total", 300.0, 700.0);
    trace.assert_draws("gpu0", 200.0, 500.0);
}

#[test]
fn a_stalled_counter_has_unknown_power_and_never_zero() {
    let stalls = fs::read_to_string(case("cray-stalls")).unwrap().replace("@1.5", "@0");
    let (Some(host), Some(node)) = (host(), FakeNode::new(&stalls)) else { return };
    let trace = Trace::of(&mut node.command(host.path()), "responsible", &["total_power"]);
    let power = trace.values("total_power");
    assert!(!power.is_empty() && power.iter().all(|(_, watts)| watts.is_nan()), "{power:?}");
}

#[test]
fn tokens_choose_metrics_and_a_rank_that_is_not_responsible_starts_no_thread() {
    let Some(host) = host() else { return };
    let tokens = ["no_such_counter", "", " CPU_Power ", "mem*"];
    let trace = Trace::of(host.command().env("PMLIB_BACKENDS", "sim"), "bystander", &tokens);
    let names = ["cpu_power", "memory_energy", "memory_power"];
    assert_eq!(trace.names(), names.map(|name| format!("{name} (simulated)")));
    assert!(trace.metrics.keys().all(|about| about.contains("inside node")));
}

#[test]
fn with_no_sensor_or_a_bad_setting_the_program_goes_on() {
    let Some(host) = host() else { return };
    let bare = Tree::new("/sys/kernel/uevent_seqnum\t1");
    for (variable, value) in [("PMLIB_SYSROOT", bare.root()), ("PMLIB_INTERVAL", "soon".as_ref())] {
        let trace = Trace::of(host.command().env(variable, value), "responsible", &["*"]);
        assert!(!trace.is_initialized);
    }
}

#[test]
fn a_program_with_regions_has_one_copy_of_the_library_and_both_sets_of_figures() {
    let host = Program::build(HOST, &["-DWITH_REGIONS", "-ldl"]);
    let (Some(host), Some(node)) = (host, FakeNode::new(PACKAGE_AND_GPU)) else { return };
    let folder = TempDir::new().unwrap();
    let (mut command, report) = (node.command(host.path()), folder.path().join("report.json"));
    let trace = Trace::of(command.env("PMLIB_REPORT", &report), "responsible", &["total_*"]);
    trace.assert_draws("total", 300.0, 700.0);
    let report: serde_json::Value = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
    let busy = &report["regions"][1];
    let truth = 700.0 * busy["seconds"].as_f64().unwrap();
    let bound = |side: &str| busy["energy"][side].as_f64().unwrap();
    assert!(bound("low") <= truth && truth <= bound("high"), "{report}");
}

#[test]
fn valgrind_finds_no_bad_free_and_no_leak() {
    let Some(host) = host().filter(|_| has_tool("valgrind")) else { return };
    let mut valgrind = Command::new("valgrind");
    crate::support::clear_settings(&mut valgrind).env("PMLIB_BACKENDS", "sim");
    valgrind.args(["-q", "--error-exitcode=9", "--leak-check=full", "--show-leak-kinds=definite"]);
    let known = repository().join("tests/installed/programs/loader.supp");
    valgrind.arg(format!("--suppressions={}", known.display()));
    valgrind.arg("--errors-for-leak-kinds=definite").arg(host.path());
    let trace = Trace::of(&mut valgrind, "responsible", &["*", "unknown"]);
    assert!(trace.metrics.len() == 8 && trace.metrics.values().all(|values| values.len() > 1));
}
