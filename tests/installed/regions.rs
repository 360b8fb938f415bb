//! Regions from C, C++ and Fortran.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{
    FakeNode, assert_has, clear_settings, has_flag, has_tool, is_available, make, number, succeed,
    with_build_lock,
};
use crate::{passes, program};

pub const STEADY_RAPL: &str = "
    /sys/class/powercap/intel-rapl:0/name\tpackage-0
    /sys/class/powercap/intel-rapl:0/energy_uj\t{energy idle=100 scale=1e6 period=0.001}";

/// LLVM's OpenMP runtime, to preload.
pub fn llvm_openmp() -> Option<String> {
    let path = format!("/usr/lib/{}-linux-gnu/libomp.so.5", std::env::consts::ARCH);
    is_available("libomp", Path::new(&path).exists()).then_some(path)
}

/// A JSON report, which must be valid.
pub struct Report(pub Value);

impl Report {
    /// Of whatever `run` does with the command.
    pub fn after(command: &mut Command, run: impl FnOnce(&mut Command)) -> Self {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("report.json");
        run(command.env("PMLIB_REPORT", &file));
        Self(serde_json::from_slice(&fs::read(file).expect("there is no report")).unwrap())
    }

    /// Of a program that passes on the simulated node.
    pub fn of(command: &mut Command) -> Self {
        Self::after(command.env("PMLIB_BACKENDS", "sim"), passes)
    }

    pub fn paths(&self) -> Vec<&str> {
        self.0["regions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["path"].as_str().unwrap())
            .collect()
    }

    #[track_caller]
    pub fn region(&self, path: &str) -> &Value {
        let index = self.paths().iter().position(|it| *it == path);
        &self.0["regions"][index.unwrap_or_else(|| panic!("no {path} in {:?}", self.paths()))]
    }

    pub fn is_flagged(&self, path: &str, flag: &str) -> bool {
        has_flag(self.region(path), flag)
    }

    /// For a region of half a second or more.
    #[track_caller]
    pub fn assert_drew_100_watts(&self, path: &str) {
        let region = self.region(path);
        let (joules, seconds) = (number(&region["energy"]["joules"]), number(&region["seconds"]));
        assert!(seconds > 0.5 && (joules / seconds / 100.0 - 1.0).abs() < 0.15, "{region}");
    }

    #[track_caller]
    pub fn assert_notes(&self, texts: &[&str]) {
        assert_has(&self.0["notes"], texts);
    }
}

#[test]
fn wrong_ends_and_odd_names_give_a_status_or_a_note_and_valid_json() {
    let Some(program) = program("region_mistakes.c", &[]) else { return };
    let report = Report::of(&mut program.command());
    assert_eq!(report.paths().len(), 10, "{:?}", report.paths());
    for path in [r"a\/b", "a/b", "say \"so\"", "µ"] {
        assert_eq!(report.region(path)["calls"], if path == "µ" { 2 } else { 1 });
    }
    assert!(report.is_flagged("a/b", "overlapping") && !report.is_flagged("a", "unfinished"));
    assert!(report.is_flagged("µ", "unfinished"));
    report.assert_notes(&["innermost", "was still open when"]);

    let table = succeed(program.command().env("PMLIB_BACKENDS", "sim")).stderr;
    let table = String::from_utf8(table).unwrap();
    assert!(!table.contains('\x1b'), "a name can steer the terminal");
    assert_has(
        table.split("\nregion ").next().unwrap(),
        &["Lacks an end: µ", "Overlaps others: a/b"],
    );
}

#[test]
fn past_a_limit_a_call_returns_a_status_and_the_report_says_so() {
    let Some(program) = program("region_limits.c", &[]) else { return };
    let mut capped = Command::new("sh");
    clear_settings(&mut capped).env_remove("LD_LIBRARY_PATH");
    let report = Report::of(capped.args(["-c", "ulimit -v 1000000; exec $0"]).arg(program.path()));
    assert_eq!(report.region("outer/step0")["calls"], 2);
    assert!(!report.is_flagged("outer", "unfinished"));
    report.assert_notes(&["bytes", "deep", "units of work", "different regions"]);
}

#[test]
fn openmp_threads_in_one_region_count_its_time_once() {
    let Some(program) = program("region_openmp.c", &["-fopenmp"]) else { return };
    let report = Report::of(program.command().env_remove("OMP_THREAD_LIMIT"));
    let (together, inner) = (report.region("together"), report.region("together/inner"));
    assert_eq!((&together["calls"], &inner["calls"]), (&4.into(), &40_000.into()));
    assert_eq!(inner["work"]["site"].as_f64(), Some(80_000.0));
    let whole_run = report.0["seconds"].as_f64().unwrap();
    assert!((0.5..=whole_run).contains(&together["seconds"].as_f64().unwrap()), "{together}");
}

#[test]
fn workers_regions_lie_under_their_teams_parent_on_gccs_runtime_and_llvms() {
    let Some(program) = program("region_teams.c", &["-fopenmp"]) else { return };
    for runtime in [String::new()].into_iter().chain(llvm_openmp()) {
        let report = Report::of(
            program.command().env_remove("OMP_THREAD_LIMIT").env("LD_PRELOAD", &runtime),
        );
        let mut calls: Vec<_> = report
            .paths()
            .into_iter()
            .map(|it| (it, number(&report.region(it)["calls"]) as u64))
            .collect();
        calls.sort_unstable();
        let expected = [
            ("loop", 4),
            ("step", 1),
            ("step/even", 5),
            ("step/even/loop", 20),
            ("step/first", 1),
            ("step/first/loop", 4),
            ("step/odd", 5),
            ("step/odd/loop", 20),
            ("step/second", 1),
            ("step/second/loop", 4),
            ("step/timed", 2),
        ];
        assert_eq!(calls, expected, "{runtime}");
        assert!(!report.is_flagged("step", "shared"), "{}", report.region("step"));
    }
}

#[test]
fn ranges_are_named_late_overlap_and_end_on_other_threads() {
    let (Some(node), Some(program)) = (FakeNode::new(STEADY_RAPL), program("ranges.cpp", &[]))
    else {
        return;
    };
    let report = Report::after(&mut node.command(program.path()), passes);
    for (path, overlaps) in [("step/advect", false), ("step/send", true), ("step/solve", false)] {
        report.assert_drew_100_watts(path);
        assert_eq!(report.is_flagged(path, "overlapping"), overlaps);
    }
    assert!(report.is_flagged("step/forgotten", "unfinished"));
    report.assert_notes(&["needs a name"]);
}

#[test]
fn a_running_program_can_ask_for_a_regions_energy() {
    let node = "
        /sys/cray/pm_counters/energy\t{energy idle=250 start=5000 period=0.1} J
        /sys/cray/pm_counters/freshness\t{ticks period=0.1}";
    let (Some(node), Some(program)) = (FakeNode::new(node), program("region_query.c", &[])) else {
        return;
    };
    passes(node.command(program.path()).env("PMLIB_REPORT", "none"));
}

#[test]
fn a_measurement_has_the_figures_of_its_own_time() {
    let (Some(node), Some(program)) = (FakeNode::new(STEADY_RAPL), program("measure.c", &[]))
    else {
        return;
    };
    passes(node.command(program.path()).env("PMLIB_REPORT", "none"));
}

#[test]
fn a_running_program_is_told_that_the_memorys_counter_is_dead() {
    let node = "
        /sys/class/powercap/intel-rapl:0/name\tpackage-0
        /sys/class/powercap/intel-rapl:0/energy_uj\t{energy idle=250 scale=1e6 period=0.001}
        /sys/class/powercap/intel-rapl:0:0/name\tdram
        /sys/class/powercap/intel-rapl:0:0/energy_uj\t4711";
    let (Some(node), Some(program)) = (FakeNode::new(node), program("region_query.c", &[])) else {
        return;
    };
    passes(node.command(program.path()).arg("partial").env("PMLIB_REPORT", "none"));
}

#[test]
fn begins_and_ends_make_no_system_call() {
    let Some(program) = program("region_syscalls.c", &[]).filter(|_| has_tool("strace")) else {
        return;
    };
    let (mut strace, recording) = (Command::new("strace"), TempDir::new().unwrap());
    clear_settings(&mut strace).env("PMLIB_BACKENDS", "sim").env("PMLIB_OUTPUT", recording.path());
    // Some virtual machines have no clock that can be read without the kernel.
    let trace = succeed(strace.args(["-e", "trace=!clock_gettime"]).arg(program.path())).stderr;
    let trace = String::from_utf8_lossy(&trace);
    let between = trace.split("getppid()").nth(1).unwrap();
    assert_eq!(between.lines().count(), 1, "{between}");
}

#[test]
fn the_cpp_guard_ends_its_region_when_an_exception_passes() {
    let Some(program) = program("region_guard.cpp", &[]) else { return };
    let report = Report::of(&mut program.command());
    assert_eq!(report.paths(), ["outer", "outer/a name that is too long to be kept in place 2"]);
    assert_eq!(report.region("outer")["work"]["failure"].as_f64(), Some(3.0));
    assert!(!report.is_flagged("outer", "unfinished"));
}

#[test]
fn fortran_marks_regions_with_either_default_integer_and_with_traps_on() {
    for flag in ["-ffpe-trap=invalid,zero,overflow", "-fdefault-integer-8"] {
        let Some(program) = program("regions.f90", &[flag]) else { return };
        let report = Report::of(&mut program.command());
        assert_eq!(report.paths(), ["step", "step/halo swap", "advect", "popped"]);
        assert_eq!(report.region("step/halo swap")["work"]["site"].as_f64(), Some(33_333.0));
    }
}

#[test]
fn the_demo_says_in_one_line_why_it_simulates_and_tells_its_phases_apart() {
    let no_sensors = TempDir::new().unwrap();
    // The demo builds the library alone, which would be a second optimised build.
    let mut demo = make("demo");
    demo.arg("PROFILE=dev").env("PMLIB_SYSROOT", no_sensors.path());
    let report = Report::after(&mut demo, |demo| {
        let output = String::from_utf8(with_build_lock(|_| succeed(demo)).stderr).unwrap();
        let why = output.lines().find(|line| line.contains("simulated")).expect(&output);
        assert!(why.contains("pmlib doctor") && why.len() <= 100, "{output}");
    });
    assert_eq!(report.paths(), ["set up, one core", "step", "step/solve, all cores", "step/wait"]);
    assert!(number(&report.region("step")["energy"]["joules"]) > 0.0);
    assert!(report.0["notes"].to_string().contains("under 1% of the time was in no region"));

    // The simulated power follows the whole machine, so the phases differ only if the demo had
    // all of it to itself.
    if !has_flag(&report.0, "crowded") && number(&report.0["peak_watts"]) > 250.0 {
        let solve = report.region("step/solve, all cores");
        assert!(has_flag(solve, "fitted"), "{solve}");
        assert!(number(&solve["node_watts"]) > number(&report.0["mean_watts"]), "{solve}");
    }
}
