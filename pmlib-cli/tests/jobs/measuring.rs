//! The figures of `run` and `record`, and that `report` gives them again.

use super::{Desk, assert_counted_once, assert_has, cluster};

#[test]
fn run_report_and_the_program_itself_agree() {
    let Some(desk) = Desk::on_node() else { return };
    let job = "sh -c 'cd /; sleep 0.3; $APP'";
    let (_, table) = desk
        .shell(&format!("PMLIB_REPORT=$PWD/own.json pmlib run -o energy --json run.json -- {job}"));
    let (run, own) = (desk.json("run.json"), desk.json("own.json"));
    assert_counted_once(&run, 1);
    assert_eq!(desk.report("energy"), run);
    assert_eq!(desk.shell("pmlib report energy").0, table);
    // The wrapper's account also has the samples from before and after the program.
    let [of_run, of_own] = [&run, &own].map(|report| &report["regions"][0]);
    let joules = |region: &serde_json::Value| region["energy"]["joules"].as_f64().unwrap();
    assert_eq!(of_run["seconds"], of_own["seconds"]);
    assert!((joules(of_run) / joules(of_own) - 1.0).abs() < 0.02, "{of_run} {of_own}");
    assert_eq!((desk.files_in("energy"), desk.files_in("tmp")), (1, 0));
}

#[test]
fn regions_are_reported_once_and_nothing_is_left_behind() {
    let desk = Desk::new();
    let (_, errors) = desk.shell("pmlib run --json job.json -- sh -c '$APP & $APP; wait'");
    assert_eq!(errors.matches("Energy report").count(), 1, "{errors}");
    assert_eq!(desk.json("job.json")["regions"][0]["calls"], 2);
    assert_eq!((desk.files_in("."), desk.files_in("tmp")), (2, 0));
}

#[test]
fn a_wrapper_that_recorded_alone_does_not_read_its_recording_back() {
    // Damage in place shows only if the file is read.
    let spoil = "until [ -s energy/* ]; do sleep 0.05; done; sleep 1.5
        printf spoiled | dd of=$(echo energy/*) bs=1 seek=$(($(stat -c %s energy/*) - 9)) conv=notrunc";
    let desk = Desk::new();
    desk.shell(&format!("pmlib run -o energy --json job.json -- sh -c '{spoil}'"));
    assert_has(&desk.report("energy")["notes"], "damaged");
    assert!(!desk.json("job.json")["notes"].to_string().contains("damaged"));
}

#[test]
fn a_rank_on_a_node_that_lacks_the_temporary_folder_leaves_nothing_there() {
    let desk = Desk::new();
    let elsewhere = "mkdir far; export PMLIB_OUTPUT=$PWD/far/${PMLIB_OUTPUT##*/}";
    let ranks = "PMLIB_REPORT=own.json $APP && pmlib run --json inner.json -- $APP";
    desk.shell(&format!("pmlib run -- sh -c '{elsewhere}; {ranks}'"));
    assert_eq!((desk.files_in("far"), desk.files_in("tmp")), (0, 0));
    for report in [desk.json("own.json"), desk.json("inner.json")] {
        assert_eq!(report["regions"][0]["calls"], 1);
        assert!(!report["notes"].to_string().contains("recording"), "{report}");
    }
}

#[test]
fn regions_survive_a_folder_that_cannot_be_written() {
    let (_, errors) = Desk::new().shell("touch file; PMLIB_OUTPUT=file pmlib run -- $APP");
    assert_has(&errors, "Not a directory");
    assert_has(&errors, "solve");
}

#[test]
fn a_disk_that_is_full_or_fills_up_costs_no_total() {
    let Some(desk) = Desk::on_node().filter(|_| crate::support::has_lab()) else { return };
    cluster::in_lab(
        &desk,
        "mkdir small; mount -t tmpfs -o size=16k tmpfs small
        pmlib run -o small --json fills.json -- sh -c 'cat /dev/zero >small/junk; $APP; sleep 15'
        pmlib run -o small --json full.json -- $APP",
    );
    for report in [desk.json("fills.json"), desk.json("full.json")] {
        assert_counted_once(&report, 1);
        assert_has(&report["notes"], "No space left");
    }
    assert_eq!(desk.json("full.json")["regions"][0]["path"], "solve");
}

#[test]
fn a_wrapper_under_another_reports_only_its_own_command() {
    let desk = Desk::new();
    let job = "sh -c '$APP; pmlib run --json inner.json -- $APP'";
    desk.shell(&format!("pmlib run --json outer.json -- {job}"));
    let (inner, outer) = (desk.json("inner.json"), desk.json("outer.json"));
    assert_eq!([&inner["regions"][0]["calls"], &outer["regions"][0]["calls"]], [1, 2]);
    assert!(inner["seconds"].as_f64().unwrap() + 1.0 <= outer["seconds"].as_f64().unwrap());
}

#[test]
fn a_command_that_cannot_start_leaves_no_run_and_no_report() {
    let desk = Desk::new();
    let (_, errors) = desk.shell("! pmlib run -o energy -- no-such-command");
    assert_eq!((errors.lines().count(), desk.files_in("energy")), (1, 0));
}

const MONITOR: &str = "pmlib record -o energy --json own.json &
    until [ -s energy/*.pmrec ]; do sleep 0.05; done";

#[test]
fn a_monitor_records_until_it_is_signalled() {
    for signal in ["TERM", "INT"] {
        let Some(desk) = Desk::on_node() else { return };
        desk.shell(&format!("{MONITOR}; sleep 1; kill -{signal} $!; wait $!"));
        assert_counted_once(&desk.json("own.json"), 1);
        assert_eq!(desk.report("energy"), desk.json("own.json"));
    }
}

#[test]
fn a_monitor_that_cannot_record_fails_at_once() {
    let (status, errors) = Desk::new().shell("timeout 60 pmlib record -o /dev/null; echo $?");
    assert_eq!(status, "1\n");
    assert_has(&errors, "can't record in /dev/null");
}

#[test]
fn a_killed_monitor_leaves_what_it_had_measured() {
    let Some(desk) = Desk::on_node() else { return };
    let has_two_seconds = "pmlib report energy --json - | grep -q '^ \"seconds\": [2-9]'";
    desk.shell(&format!("{MONITOR}; until {has_two_seconds}; do sleep 0.3; done; kill -KILL $!"));
    let report = desk.report("energy");
    assert_counted_once(&report, 1);
    assert_has(&report["energy"]["flags"], "incomplete");
    assert_has(&report["notes"], "killed");
}
