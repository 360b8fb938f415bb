//! Reports on a job that has not ended.

use std::fs::File;
use std::time::{Duration, SystemTime};

use pmlib_core::internal::time::{SECOND, unix_now};
use serde_json::json;

use super::synthetic::Synthetic;
use super::{Desk, WATTS, assert_has};

const JOB: &str =
    "pmlib run -o energy -- sh -c '$APP; until [ -e stop ]; do sleep 0.1; done' &>/dev/null &";

#[test]
fn a_job_is_running_while_it_is_there_even_if_stopped_and_killed_once_it_is_not() {
    let desk = Desk::new();
    desk.shell(&format!(
        "{JOB} until pmlib report energy | grep -q solve; do sleep 0.2; done; sleep 2
        kill -STOP $!; pmlib report energy --json running.json >running.txt
        kill -KILL $!; pmlib report energy --json killed.json"
    ));
    let (running, killed) = (desk.json("running.json"), desk.json("killed.json"));
    assert_eq!((&running["running"], &killed["running"]), (&json!(true), &json!(false)));
    let table = desk.shell("cat running.txt").0;
    assert!(table.contains("so far") && !table.contains("killed"), "{table}");
    assert_has(&killed["notes"], "was killed");
    assert!(!killed["notes"].to_string().contains("running"), "{killed}");
}

#[test]
fn a_job_on_another_node_goes_by_the_age_of_its_last_record() {
    for (age, running) in [(0, json!(true)), (40, json!(null)), (1000, json!(false))] {
        let (desk, mut node) = (Desk::new(), Synthetic::cray(10));
        node.header.unix_start = unix_now() - (4 + age) * SECOND;
        let file = File::options().write(true).open(node.write(&desk.path("energy"))).unwrap();
        file.set_len(file.metadata().unwrap().len() * 6 / 10).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        assert_eq!(desk.report("energy")["running"], running, "{age} s");
    }
}

#[test]
fn watching_shows_recent_power_and_regions_and_ends_with_the_jobs_report() {
    let Some(desk) = Desk::on_node() else { return };
    desk.shell(&format!(
        "{JOB} until [ -s energy/*.pmrec ]; do sleep 0.1; done
        pmlib report energy --watch=100ms --json last.json >shown.txt &
        until grep -A30 '^solve' shown.txt | grep -q 'over the last [3-9]'; do sleep 0.2; done
        touch stop; wait $!"
    ));
    let line = desk.shell("grep 'Recent power' shown.txt | tail -1").0;
    let watts: f64 = line.split(' ').nth(2).unwrap().parse().unwrap();
    assert!((watts / WATTS - 1.0).abs() < 0.1, "{line}");
    assert_eq!(desk.json("last.json")["running"], false);
    assert_eq!(desk.json("last.json"), desk.report("energy"));
}

#[test]
fn watching_waits_for_the_next_run_if_the_latest_has_ended() {
    let desk = Desk::new();
    desk.shell(
        "pmlib run -o energy -- true
        (sleep 0.3; pmlib run -o energy -- sleep 0.5) &
        pmlib report energy --watch=100ms --json last.json; wait",
    );
    assert_eq!(desk.json("last.json"), desk.report("energy"));
}

#[test]
fn simulated_runs_are_not_added_to_measured_ones() {
    let Some(desk) = Desk::on_node() else { return };
    desk.shell("pmlib run -o energy -- true; PMLIB_BACKENDS=sim pmlib run -o energy -- true");
    assert_has(&desk.shell("! pmlib report energy --all-runs").1, "simulated and some measured");
}
