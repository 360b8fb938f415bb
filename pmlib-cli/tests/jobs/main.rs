//! `pmlib run`, `record` and `report` around real processes.

#[path = "../../../tests/support/mod.rs"]
mod support;

mod answers;
mod cluster;
mod diff;
mod faults;
mod limits;
mod measuring;
mod recorded;
mod running;
mod shared_nodes;
mod signals;
mod synthetic;
mod transparency;
mod views;
mod windows;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

const PMLIB: &str = env!("CARGO_BIN_EXE_pmlib");
const TIMEOUT: Duration = Duration::from_secs(60);

/// A whole-node counter that always draws this much.
const WATTS: f64 = 300.0;
const NODE: &str = "
    /sys/cray/pm_counters/energy\t{energy idle=300 start=5000000 period=0.1} J {micros period=0.1} us
    /sys/cray/pm_counters/power\t300 W {micros period=0.1} us
    /sys/cray/pm_counters/freshness\t{ticks start=4100 period=0.1}
    /sys/cray/pm_counters/startup\t1760000000000001
    /sys/cray/pm_counters/raw_scan_hz\t10";

/// A folder in which scripts run as a user's would, with `pmlib` on the path and a simulated node.
/// `$APP` is an instrumented program, and `tmp/` the temporary folder.
struct Desk {
    folder: TempDir,
    node: Option<support::Mount>,
}

impl Desk {
    fn new() -> Self {
        let desk = Self { folder: TempDir::new().unwrap(), node: None };
        fs::create_dir(desk.path("tmp")).unwrap();
        desk
    }

    /// On [`NODE`] instead. `None` skips the test.
    fn on_node() -> Option<Self> {
        Some(Self { node: Some(support::FakeNode::new(NODE)?.mount()), ..Self::new() })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let bin = Path::new(PMLIB).parent().unwrap().display();
        let tests = std::env::current_exe().unwrap();
        support::default_signals(&mut command).current_dir(&self.folder).env_clear();
        command.env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
        command.env("HOME", std::env::var_os("HOME").unwrap_or_default());
        command.env("TMPDIR", self.path("tmp"));
        command.env("APP", format!("{} --ignored --exact instrumented_program", tests.display()));
        match &self.node {
            Some(node) => command.env("PMLIB_SYSROOT", node.root()),
            None => command.env("PMLIB_BACKENDS", "sim"),
        };
        command
    }

    /// Runs a script that must succeed. Returns its standard output and error.
    #[track_caller]
    fn shell(&self, script: &str) -> (String, String) {
        texts(support::succeed(self.command("bash").args(["-c", script])))
    }

    #[track_caller]
    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// The JSON of `pmlib report`.
    #[track_caller]
    fn report(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.shell(&format!("pmlib report {arguments} --json -")).0).unwrap()
    }

    fn files_in(&self, name: &str) -> usize {
        fs::read_dir(self.path(name)).unwrap().count()
    }
}

fn texts(output: Output) -> (String, String) {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    (text(&output.stdout), text(&output.stderr))
}

#[track_caller]
fn assert_has(text: &(impl ToString + ?Sized), part: &str) {
    support::assert_has(text, &[part]);
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < TIMEOUT, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The bounds hold the truth for nodes of [`WATTS`], and rule out that any was counted twice.
#[track_caller]
fn assert_counted_once(report: &Value, nodes: usize) {
    let rows = report["nodes"].as_array().unwrap();
    assert_eq!(rows.len(), nodes, "{report}");
    let truth: f64 = rows.iter().map(|node| WATTS * node["seconds"].as_f64().unwrap()).sum();
    let bound = |name: &str| report["energy"][name].as_f64();
    assert!(bound("low").is_some_and(|low| 0.0 < low && low <= truth), "{truth} J: {report}");
    assert!(bound("high").is_none_or(|high| truth <= high), "{truth} J: {report}");
    assert!(bound("joules").is_none_or(|it| it < 1.3 * truth), "{truth} J: {report}");
}

#[test]
#[ignore = "other tests run it as their job"]
fn instrumented_program() {
    if std::env::var_os("APP").is_some() {
        pmlib_core::region::begin("solve").unwrap();
        std::thread::sleep(Duration::from_secs(1));
        pmlib_core::region::end("solve").unwrap();
        let _ = pmlib_core::region::finish();
    }
}
