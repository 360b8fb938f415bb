//! One account for a node, however its processes and threads come and go.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::*;
use support::{installed, lines, stdout_of, succeed};

/// Only turns a hang into a failure.
const TIMEOUT: Duration = Duration::from_secs(60);

fn pmlib() -> Command {
    let mut command = Command::new(installed().join("bin/pmlib"));
    support::clear_settings(&mut command).env_remove("LD_LIBRARY_PATH");
    command
}

/// `pmlib run` around a shell script, in which `$ACTOR` is the actor.
fn job(stage: &Stage, script: &str) -> Command {
    let mut command = pmlib();
    command.env("PMLIB_SYSROOT", stage.node.root()).env("ACTOR", stage.actor.path());
    command.arg("run").arg("-o").arg(stage.path("recording"));
    command.arg("--json").arg(stage.path("report.json")).args(["--", "sh", "-c", script]);
    command
}

fn report_of_job(stage: &Stage, script: &str) -> Value {
    succeed(&mut job(stage, script));
    stage.own_report()
}

/// What `pmlib report` says now. `None` while nothing has been written.
fn report_so_far(stage: &Stage) -> Option<Value> {
    let mut command = pmlib();
    command.arg("report").arg(stage.path("recording")).args(["--json", "-"]);
    let output = command.output().unwrap();
    output.status.success().then(|| serde_json::from_slice(&output.stdout).unwrap())
}

fn regions(report: &Value) -> &[Value] {
    report["regions"].as_array().unwrap()
}

#[track_caller]
fn assert_joules(figure: &Value, truth: f64, tolerance: f64) {
    let joules = figure["energy"]["joules"].as_f64();
    let is_close = joules.is_some_and(|joules| (joules / truth - 1.0).abs() <= tolerance);
    assert!(is_close, "not {truth} J: {figure:#}");
}

#[test]
fn helpers_that_sleep_in_no_region_take_no_share() {
    let Some(stage) = Stage::new(RAPL) else { return };
    let helpers = "for i in 1 2 3; do $ACTOR +load 0.05 -load 4 & done";
    let report = report_of_job(&stage, &format!("{helpers}; $ACTOR +train 4 -train; wait"));
    let train = region(&report, "train");
    assert_eq!(region(&report, "load")["calls"], 3);
    assert_joules(train, 100.0 * number(&train["seconds"]), 0.08);
}

#[test]
fn a_program_run_five_times_in_a_row_adds_its_seconds_as_it_adds_its_joules() {
    let Some(stage) = Stage::new(RAPL) else { return };
    let report = report_of_job(&stage, "for i in 1 2 3 4 5; do $ACTOR +solve 1 -solve; done");
    let solve = region(&report, "solve");
    assert_eq!(solve["calls"], 5);
    assert_joules(solve, 100.0 * number(&solve["energy"]["covered_seconds"]), 0.1);
    assert_joules(solve, 100.0 * number(&solve["seconds"]), 0.1);
}

#[test]
fn forked_children_that_leave_without_exit_handlers_keep_their_calls_and_energy() {
    let Some(stage) = Stage::new(RAPL) else { return };
    let script = "$ACTOR +start -start 0.5 pool=4,1.2 0.5 finish";
    let printed = stdout_of(&mut job(&stage, script));
    let report = stage.own_report();

    // A busy machine staggers the children, and the node is theirs while any of them is at work.
    let times: Vec<f64> = printed.split_whitespace().map(|it| it.parse().unwrap()).collect();
    let mut calls: Vec<_> = times.chunks(2).map(|pair| (pair[0], pair[1])).collect();
    calls.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut seconds, mut reached) = (0.0, 0.0_f64);
    for (began, ended) in calls {
        seconds += (ended - began.max(reached)).max(0.0);
        reached = reached.max(ended);
    }

    let task = region(&report, "task");
    assert_eq!(task["calls"], 4, "{report:#}");
    assert_joules(task, 100.0 * seconds, 0.08);
    assert!(!has_flag(&report, "incomplete"), "{report:#}");
}

#[test]
fn ten_thousand_regions_on_two_threads_fit_in_a_gigabyte() {
    let Some(program) = Program::build("tests/measuring/many_regions.c", &["-pthread"]) else {
        return;
    };
    let script = format!("ulimit -v 1000000 && exec timeout -s KILL {} \"$0\"", TIMEOUT.as_secs());
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("report.json");
    let mut limited = Command::new("sh");
    support::clear_settings(&mut limited).env_remove("LD_LIBRARY_PATH");
    limited.args(["-c", &script]).arg(program.path());
    succeed(limited.env("PMLIB_BACKENDS", "sim").env("PMLIB_REPORT", &file));

    let report: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let calls: f64 = regions(&report).iter().map(|region| number(&region["calls"])).sum();
    assert_eq!(calls, 2.0 * 40.0 * 10_000.0);
}

/// Seven domains with timestamps, as on a Cray EX node with four GPUs.
fn cray_ex() -> String {
    let mut files =
        "freshness={ticks start=4100 period=0.1}; startup=17; raw_scan_hz=10; version=2".to_owned();
    let cards = ["accel0_", "accel1_", "accel2_", "accel3_"].map(|card| (card, 300));
    for (domain, watts) in [("", 1500), ("cpu_", 150), ("memory_", 80)].into_iter().chain(cards) {
        let (energy, stamp) =
            (format!("{{energy idle={watts} start=5000000 period=0.1}}"), "{micros period=0.1} us");
        files += &format!("; {domain}energy={energy} J {stamp}; {domain}power={watts} W {stamp}");
    }
    lines::cray(&files)
}

#[test]
fn thirty_two_ranks_with_fifty_regions_record_under_25_kilobytes_a_second() {
    let Some(stage) = Stage::new(&cray_ex()) else { return };
    let pass: String = (0..50).map(|number| format!("+k{number} 0.02 -k{number} ")).collect();
    let script = format!("for i in $(seq 32); do $ACTOR {} & done; wait", pass.repeat(10));
    let report = report_of_job(&stage, &script);
    assert_eq!(regions(&report).len(), 50);
    assert!(regions(&report).iter().all(|region| region["calls"] == 320), "{report:#}");

    let files = fs::read_dir(stage.path("recording")).unwrap();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    // The limit allows for the headers, which a run of 10 s doesn't outgrow.
    let rate = bytes as f64 / 1000.0 / number(&report["seconds"]);
    assert!(rate <= 25.0, "{rate:.0} kB/s");
}

#[test]
fn no_region_of_a_running_job_has_more_than_the_total() {
    let Some(stage) = Stage::new(CRAY) else { return };
    let script = format!("$ACTOR {} finish", "+step 0.03 work=1e9 -step ".repeat(250));
    let mut running = job(&stage, &script).stderr(Stdio::null()).spawn().unwrap();
    let mut reports = Vec::new();
    while running.try_wait().unwrap().is_none() {
        reports.extend(report_so_far(&stage));
        // Out of step with the recording's writes, so that the looks fall all over their cycle.
        sleep(Duration::from_millis(350));
    }
    assert!(running.wait().unwrap().success());

    let joules = |figure: &Value| figure["energy"]["joules"].as_f64();
    let step_and_total = |report: &Value| Some((joules(&report["regions"][0])?, joules(report)?));
    let looks: Vec<_> = reports.iter().filter_map(step_and_total).collect();
    assert!(!looks.is_empty(), "no figure was given while the job ran");
    assert!(looks.iter().all(|(step, total)| *step <= 1.01 * total), "step and total: {looks:.0?}");
}

/// Nested regions of different power and a stretch in none, after which `last` is left open.
const PHASES: &str = "+outer 0.6 busy +inner 0.6 -inner idle -outer 0.6 +last";

#[track_caller]
fn assert_adds_up(report: &Value) {
    let paths: Vec<_> = regions(report).iter().map(|region| &region["path"]).collect();
    assert_eq!(paths.len(), 3, "{paths:?}");
    let own = |region: &Value| {
        let joules = region["self_energy"]["joules"].as_f64();
        joules.unwrap_or_else(|| panic!("no self_energy in {region:#}"))
    };
    let outside = number(&report["outside_regions"]["energy"]["joules"]);
    assert_joules(report, regions(report).iter().map(own).sum::<f64>() + outside, 0.01);
}

#[test]
fn own_energies_add_up_to_the_total_of_a_finished_job() {
    let Some(stage) = Stage::new(RAPL) else { return };
    assert_adds_up(&stage.report_of(&format!("{PHASES} 1 -last finish")));
    assert_adds_up(&report_so_far(&stage).unwrap());
}

#[test]
fn own_energies_add_up_to_the_total_of_a_running_job() {
    let Some(stage) = Stage::new(RAPL) else { return };
    let mut actor = stage.actor(&format!("{PHASES} {}", 2 * TIMEOUT.as_secs())).spawn().unwrap();
    let is_well_into_last = |report: &Value| {
        regions(report).iter().any(|it| it["path"] == "last" && it["seconds"].as_f64() >= Some(1.0))
    };
    let (start, mut report) = (Instant::now(), None);
    while report.is_none() && start.elapsed() < TIMEOUT {
        sleep(Duration::from_millis(200));
        report = report_so_far(&stage).filter(is_well_into_last);
    }
    actor.kill().and_then(|()| actor.wait()).unwrap();
    assert_adds_up(&report.expect("the open region never showed in the recording"));
}

#[test]
fn own_energies_add_up_to_the_total_of_a_killed_job() {
    let Some(stage) = Stage::new(RAPL) else { return };
    assert!(!stage.actor(&format!("{PHASES} 4 kill")).status().unwrap().success());
    let report = report_so_far(&stage).unwrap();
    assert!(has_flag(&report, "incomplete"), "{report:#}");
    assert_adds_up(&report);
}
