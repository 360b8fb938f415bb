use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::calls::*;
use crate::support::Tree;

/// Stands in for a job on another node: it leaves a recording of known time and energy.
const JOB: &str = r#"echo {} >> started; echo noise; "$PMLIB" import {}.csv -o "$PMLIB_OUTPUT""#;

fn folder_of_jobs() -> TempDir {
    let folder = tempdir().unwrap();
    for (value, seconds, watts) in
        [("fast", 10.0, 300.0), ("middle", 11.0, 200.0), ("slow", 20.0, 100.0)]
    {
        fs::write(
            folder.path().join(format!("{value}.csv")),
            power_log(0.0, seconds, 1.0, |_| watts),
        )
        .unwrap();
    }
    folder
}

fn sweep(folder: &Path, options: &str, script: &str) -> Command {
    let mut command = pmlib(&format!("sweep --json - {options} -- sh -c"));
    command.arg(script).current_dir(folder);
    command.env("PMLIB", env!("CARGO_BIN_EXE_pmlib")).env("PMLIB_SYSROOT", folder);
    command
}

fn started(folder: &TempDir) -> String {
    fs::read_to_string(folder.path().join("started")).unwrap().replace('\n', " ")
}

#[test]
fn values_are_interleaved_and_judged_by_their_jobs_recordings() {
    let folder = folder_of_jobs();
    let figures = sweep(folder.path(), "--values fast,middle,slow --repeat 2", JOB).json();
    assert_eq!(started(&folder), "fast middle slow fast middle slow ");
    let best = ["time", "energy", "edp"].map(|goal| figures["best"][goal].clone());
    assert_eq!(best, ["fast", "slow", "middle"]);
    assert_eq!(figures["rows"][1]["runs"], 2);
    assert_near(&figures["rows"][1]["edp"], 2200.0 * 11.0, 1e-3);
    assert_near(&figures["rows"][1]["payback_years"], 7.5, 1e-6);
}

#[test]
fn a_failed_run_is_left_out_and_reported() {
    let folder = folder_of_jobs();
    let script = format!("{JOB}; if [ {{}} = slow ]; then echo out of memory; exit 3; fi");
    let figures = sweep(folder.path(), "--values slow,fast --repeat 1", &script).json();
    assert_eq!(figures["rows"].as_array().unwrap().len(), 1);
    assert_eq!(figures["best"]["energy"], "fast");
    assert_has(&figures["failed"].to_string(), &["slow", "3", "out of memory"]);
    assert_has(&sweep(folder.path(), "--values 1", "exit {}").refusal(), &["no run gave figures"]);
}

#[test]
fn an_interrupted_sweep_goes_on_without_repeating_a_finished_run() {
    for signal in ["INT", "KILL"] {
        let folder = folder_of_jobs();
        let script = format!(
            "{JOB}; if [ $(wc -l < started) = 3 ]; then kill -{signal} $PPID; sleep 0.3; fi"
        );
        let call = || sweep(folder.path(), "--values fast,slow --repeat 2", &script);
        assert!(!crate::support::default_signals(&mut call()).output().unwrap().status.success());
        assert_eq!(call().json()["rows"][0]["runs"], 2);
        assert_eq!(started(&folder), "fast slow fast fast slow ");
    }
}

#[test]
fn a_finished_sweep_is_measured_afresh_unless_its_folder_is_named() {
    let folder = folder_of_jobs();
    for options in
        ["--repeat 1", "--repeat 1", "--repeat 1 -o pmlib-sweep-1", "--repeat 2 -o pmlib-sweep-2"]
    {
        sweep(folder.path(), &format!("--values fast {options}"), JOB).json();
    }
    assert_eq!(started(&folder), "fast fast fast ");
    assert_has(
        &sweep(folder.path(), "--values fast -o pmlib-sweep-1", ": {}").refusal(),
        &["another command"],
    );
    assert_has(&sweep(folder.path(), "--values fast -o .", JOB).refusal(), &["other files"]);
}

#[test]
fn a_sweep_that_can_give_nothing_stops_early_and_says_why() {
    let (folder, tree) = (folder_of_jobs(), Tree::new(""));
    assert_has(&sweep(folder.path(), "--values 1,2", "true").refusal(), &["no {}"]);
    assert_has(&sweep(folder.path(), "--values 1,1", ": {}").refusal(), &["twice"]);
    let mut unmeasured = sweep(folder.path(), "--values 1,2", "echo {} >> started");
    assert_has(&unmeasured.env("PMLIB_SYSROOT", tree.root()).refusal(), &["pmlib doctor"]);
    assert_eq!(started(&folder), "1 ");
    assert_has(
        &sweep(folder.path(), "--values fast --region halo", JOB).refusal(),
        &["no region `halo`"],
    );
    // `none` fails for want of a log, and `fast` is kept from the call above.
    assert_has(
        &sweep(folder.path(), "--values none,fast,slow --region halo", JOB).refusal(),
        &["leave out --region"],
    );
    assert_eq!(started(&folder), "1 fast none ");
}

#[test]
fn a_command_that_records_nothing_is_measured_on_this_node() {
    let Some((_node, mount)) = pretend_node() else { return };
    let folder = tempdir().unwrap();
    let mut call =
        sweep(folder.path(), "--values 0,1 --repeat 1", "echo {} > $PMLIB_SYSROOT/load; sleep 1.5");
    let figures = call.env("PMLIB_SYSROOT", mount.root()).json();
    for (row, watts) in figures["rows"].as_array().unwrap().iter().zip([100.0, 300.0]) {
        let mean = row["joules"].as_f64().unwrap() / row["seconds"].as_f64().unwrap();
        assert_near(&json!(mean), watts, 0.15 * watts);
    }
    assert_has(&figures["notes"].to_string(), &["this node's"]);
}

#[test]
fn a_region_is_compared_by_its_own_energy_and_work() {
    // The test's own executable is the program that the sweep runs.
    if let Ok(work) = std::env::var("SWEPT_WORK") {
        std::thread::sleep(Duration::from_millis(700));
        let solve = pmlib_core::region::scope("solve");
        std::thread::sleep(Duration::from_millis(1200));
        pmlib_core::region::add_work("flop", work.parse().unwrap()).unwrap();
        drop(solve);
        pmlib_core::region::finish().unwrap();
        return;
    }
    let Some((_node, mount)) = pretend_node() else { return };
    let folder = tempdir().unwrap();
    let script = r#"SWEPT_WORK={} "$0" a_region_is_compared"#;
    let mut call = sweep(folder.path(), "--values 1e9,4e9 --repeat 1 --region solve", script);
    let figures =
        call.arg(std::env::current_exe().unwrap()).env("PMLIB_SYSROOT", mount.root()).json();
    assert_eq!(
        (&figures["work_unit"], &figures["best"]["work_per_joule"]),
        (&json!("flop"), &json!("4e9"))
    );
    let row = &figures["rows"][0];
    assert_near(&row["seconds"], 1.5, 0.31);
    assert_near(&row["joules"], 100.0 * row["seconds"].as_f64().unwrap(), 12.0);
    assert_near(&row["work_per_joule"], 1e9 / row["joules"].as_f64().unwrap(), 1.0);
}

#[test]
fn a_changed_program_never_gets_the_old_results() {
    for (script, changed) in [
        ("sh job.sh {}", "job.sh"),
        ("sh job.sh {}", "bin/solver"),
        ("solver {}", "bin/solver"),
        ("solver {} <{}.csv", "fast.csv"),
    ] {
        let folder = folder_of_jobs();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        fs::create_dir(folder.path().join("bin")).unwrap();
        write("job.sh", "bin/solver $1 >>log.txt\n");
        write("bin/solver", &format!("#!/bin/sh\n{}\n", JOB.replace("{}", "$1")));
        fs::set_permissions(folder.path().join("bin/solver"), PermissionsExt::from_mode(0o755))
            .unwrap();
        let call = || {
            let mut call = sweep(folder.path(), "--values fast --repeat 2 -o runs", script);
            call.env("PATH", format!("bin:{}", std::env::var("PATH").unwrap()));
            call
        };
        call().json();
        // Neither the command's own results, nor a build that changes nothing, are a change.
        let text = fs::read_to_string(folder.path().join(changed)).unwrap();
        write("log.txt", "");
        write(changed, &text);
        call().json();
        write(changed, &format!("{text}\n"));
        assert_has(&call().refusal(), &[changed, "has changed", "another -o"]);
        assert_eq!(started(&folder), "fast fast ");
    }
}

#[test]
fn an_unfinished_sweep_of_a_changed_program_starts_again() {
    let folder = folder_of_jobs();
    let script = format!("{JOB}; if [ $(wc -l < started) = 2 ]; then kill -KILL $PPID; fi");
    let call = || sweep(folder.path(), "--values fast,slow --repeat 1", &script);
    assert!(!call().output().unwrap().status.success());
    fs::write(folder.path().join("fast.csv"), power_log(0.0, 10.0, 1.0, |_| 50.0)).unwrap();
    let figures = call().json();
    assert_eq!(
        (&figures["folder"], &figures["best"]["energy"]),
        (&json!("pmlib-sweep-2"), &json!("fast"))
    );
}
