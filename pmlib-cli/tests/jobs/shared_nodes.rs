//! Others' work on the job's node. The tests' own machine may be busy, so what they check in real
//! time is the job's own CPU time, which is known.

use std::fs;

use pmlib_core::internal::recording::{Load, Record, Writer, runs_in, summarise};
use pmlib_core::internal::time::{SECOND, Span};
use serde_json::json;

use super::cluster::in_lab;
use super::support::{has_lab, has_tool, number};
use super::synthetic::{PROCESS, Synthetic};
use super::{Desk, assert_has};

/// It ends after about a second of CPU time, by the kernel's ticks, however long that takes.
const WORK: &str = "sh -c 'ulimit -t 1; while :; do :; done'";

/// A node of four CPUs that draws 100 W for 10 s. The job has one CPU, and keeps it half busy.
pub fn write_node(desk: &Desk, number: u64, other_cpus: Option<f64>) {
    let node = Synthetic::cray(10).on_node(number);
    let (file, mut frames) = (node.write(&desk.path("energy")), Vec::new());
    for (second, other_cpus) in (0..10).filter_map(|second| Some((second, other_cpus?))) {
        let start = node.header.start + second * SECOND;
        let (own, other) = (SECOND / 2, (other_cpus * 1e9) as u64);
        let load = Load {
            span: Span::new(start, start + SECOND),
            busy: own + other,
            own,
            cpus: 4,
            cores: 1,
        };
        Record::Load(&load).put(PROCESS, &mut frames).unwrap();
    }
    Writer::open(&file).unwrap().append(&frames).unwrap();
}

#[test]
fn a_crowded_node_is_flagged_and_has_the_jobs_share_beside_its_measured_energy() {
    let desk = Desk::new();
    for (number, other_cpus) in [(0, Some(2.0)), (1, Some(0.1)), (2, None)] {
        write_node(&desk, number, other_cpus);
    }
    let report = desk.report("energy");
    let [crowded, quiet, unknown] = [0, 1, 2].map(|index| &report["nodes"][index]);
    for (found, truth) in [
        (&report["energy"]["joules"], 3000.0),
        (&crowded["other_load"], 0.5),
        (&crowded["job_share"]["joules_by_cpu_time"], 200.0),
        (&crowded["job_share"]["joules_by_cores"], 250.0),
        (&quiet["other_load"], 0.025),
    ] {
        assert!((number(found) / truth - 1.0).abs() < 1e-6, "{found} is not {truth}");
    }
    for figure in [&report, crowded, &report["regions"][0]] {
        assert_eq!(figure["energy"]["flags"], json!(["crowded"]));
    }
    for node in [quiet, unknown] {
        assert_eq!((&node["energy"]["flags"], node.get("job_share")), (&json!([]), None));
    }
    assert_eq!(unknown.get("other_load"), Some(&json!(null)));
    let table = desk.shell("pmlib report energy | tr -s ' \n' ' '").0;
    assert_has(&table, "1 of 3 nodes. On nid000000, other work took 50%");
    assert_has(&table, "estimated 2.20 kJ by CPU time, or 2.25 kJ by allocated cores");
}

fn cpus() -> f64 {
    let stat = fs::read_to_string("/proc/stat").unwrap();
    stat.lines().filter(|line| line.starts_with("cpu")).count() as f64 - 1.0
}

/// The CPU seconds that were taken for the job's, and for others'.
fn cpu_seconds(desk: &Desk, folder: &str) -> (f64, f64) {
    let report = summarise(&runs_in(&desk.path(folder)).unwrap()[0]).unwrap().report();
    let load = report.nodes[0].load.unwrap_or_else(|| panic!("{}", report.to_json()));
    (load.own * cpus() * report.seconds, load.other * cpus() * report.seconds)
}

#[test]
fn children_that_have_finished_are_the_jobs_own_and_a_neighbour_is_not() {
    let desk = Desk::new();
    fs::write(
        desk.path("job.sh"),
        format!("touch up; {WORK}; until [ -e over ]; do sleep 0.2; done"),
    )
    .unwrap();
    desk.shell(&format!(
        "pmlib run -o energy --json live.json -- sh job.sh &
        until [ -e up ]; do sleep 0.1; done; sleep 0.2; {WORK}; touch over; wait $!"
    ));
    let (own, other) = cpu_seconds(&desk, "energy");
    assert!((0.7..1.6).contains(&own) && other > 0.6, "{own} s and {other} s");
    assert_eq!(desk.json("live.json")["nodes"], desk.report("energy")["nodes"]);
}

#[test]
fn a_program_that_reports_for_itself_knows_the_load_and_a_bare_monitor_does_not() {
    let desk = Desk::new();
    desk.shell(
        "pmlib record -o energy & PMLIB_REPORT=own.json $APP
        until [ -s energy/*.pmrec ]; do sleep 0.1; done; kill $!; wait $!",
    );
    let own = desk.json("own.json");
    assert!((0.0..=1.0).contains(&number(&own["nodes"][0]["other_load"])));
    assert_has(&own["command"], "--exact instrumented_program");
    let monitor = desk.report("energy");
    assert!(monitor["nodes"][0]["other_load"].is_null() && monitor["command"].is_null());
}

#[test]
fn work_that_is_started_through_slurm_or_beside_a_rank_is_the_jobs_own() {
    if !(has_tool("srun") && has_tool("mpiexec.mpich") && has_lab()) {
        return;
    }
    let desk = Desk::new();
    fs::write(desk.path("task.sh"), format!("sleep 0.3; {WORK}; sleep 1.5; touch $1")).unwrap();
    fs::write(
        desk.path("steps.sh"),
        "pmlib run -o slurm -- srun -n1 sh task.sh first &
        mpiexec.mpich -n 1 sh task.sh second : \
            -n 1 pmlib run -o mpi -- sh -c 'until [ -e second ]; do sleep 0.2; done'
        wait $!",
    )
    .unwrap();
    in_lab(&desk, "OWN_KERNELS= $LAB/cluster bash -e steps.sh");
    for folder in ["slurm", "mpi"] {
        // The step's last second is unknown, and is taken to be like the others.
        let (own, _) = cpu_seconds(&desk, folder);
        assert!((0.6..2.2).contains(&own), "{folder}: {own} s");
    }
}
