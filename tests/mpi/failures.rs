//! Whatever goes wrong on a node or in the program, the job ends and the report says so.

use std::fs;

use crate::launch::{Job, Mpi};
use crate::{assert_energy, assert_steady, cray, entry, has_flag, number};

with_each_mpi!(
    a_node_without_a_sensor_gives_3_of_4_nodes_measured,
    a_restarted_controller_gives_3_of_4_nodes_measured,
    a_forgotten_finish_reports_once_at_finalize,
    ranks_that_cannot_measure_are_left_out_and_flagged,
    calls_out_of_order_give_a_status,
    without_a_report_all_ranks_learn_why,
    a_rank_that_exits_writes_no_report_in_the_jobs_place,
    ranks_that_report_for_themselves_warn_against_adding,
    a_node_counts_once_whatever_mpi_says_of_shared_memory,
);

const NO_SENSOR: &str = "/sys/kernel/uevent_seqnum\t1";

/// A node whose `startup` the program can write to.
pub fn restartable(job: &Job, watts: u32) -> String {
    fs::write(job.path("startup"), "1\n").unwrap();
    cray(watts).replace("startup\t1", &format!("startup\t-> {}", job.path("startup").display()))
}

fn with_three_good_nodes(job: &mut Job) {
    for (host, watts) in [("n2", 100), ("n3", 200), ("n4", 400)] {
        job.host(host, &cray(watts)).ranks(1, "init start work:1.2 finish finalize");
    }
}

fn a_node_without_a_sensor_gives_3_of_4_nodes_measured(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    with_three_good_nodes(
        job.host("n1", NO_SENSOR).ranks(2, "init start work:1.2 finish finalize"),
    );
    let report = job.run().report;

    assert_eq!((number(&report["nodes_measured"]), number(&report["node_count"])), (3.0, 4.0));
    assert!(report["nodes"][0]["energy"]["joules"].is_null(), "{report}");
    assert!(has_flag(&report, "partial") && has_flag(&report["regions"][0], "partial"), "{report}");
    let truth = |(node, watts): (usize, f64)| watts * number(&report["nodes"][node]["seconds"]);
    assert_energy(&report, [(1, 100.0), (2, 200.0), (3, 400.0)].map(truth).iter().sum());
}

fn a_restarted_controller_gives_3_of_4_nodes_measured(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    let node = restartable(&job, 300);
    job.host("n1", &node).ranks(1, "init start work:0.6 restart work:0.6 finish finalize");
    with_three_good_nodes(&mut job);
    let seen = job.run_as(job.command().env_remove("PMLIB_REPORT"));

    assert_eq!(seen.tables(), 1, "{}", seen.stderr);
    for words in ["3 of 4 nodes measured", "On n1, node is incomplete"] {
        assert!(seen.stderr.contains(words), "{}", seen.stderr);
    }
}

fn a_forgotten_finish_reports_once_at_finalize(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    job.host("n1", &cray(100)).ranks(2, "early:0 init start work:0.3 finalize");
    job.host("n2", &cray(100)).ranks(1, "init start work:0.3 finish finalize");
    job.ranks(1, "init start work:0.3 pm_finish finalize");
    let seen = job.run_as(job.command().env("PMLIB_REPORT", "stderr"));

    assert_eq!(seen.tables(), 1, "{}", seen.stderr);
    assert!(seen.stderr.contains("2 of 2 nodes measured"), "{}", seen.stderr);
    let calls = |name| {
        let row = seen.stderr.lines().find_map(|line| line.strip_prefix(name));
        row?.split_whitespace().next()
    };
    assert_eq!([calls("early "), calls("work ")], [Some("2"), Some("4")], "{}", seen.stderr);
}

fn ranks_that_cannot_measure_are_left_out_and_flagged(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    let good = "init start work:1.2 finish why finalize";
    let bad = format!("PMLIB_INTERVAL=soon {good}");
    job.host("n1", &cray(100)).ranks(1, &bad).ranks(1, good);
    job.host("n2", &cray(200))
        .ranks(1, good)
        .ranks(1, &format!("PMLIB_REPORT=none pm_finish {good}"));
    job.host("n3", &cray(400)).ranks(1, &bad);
    let seen = job.run();
    let report = &seen.report;

    seen.assert_all_got(5, "start", &[-7.0]);
    seen.assert_all_got(5, "finish", &[-7.0]);
    assert_eq!(seen.stderr.matches("rank 0: PMLIB_INTERVAL").count(), 5, "{}", seen.stderr);
    assert_steady(report, &[100.0, 200.0]);
    assert_eq!(report["node_count"], 3);
    assert!(
        has_flag(report, "partial") && has_flag(entry(&report["nodes"], "host", "n2"), "partial")
    );
    for words in ["rank 0: PMLIB_INTERVAL", "rank 3: this process has finished", "n3, rank 4"] {
        assert!(report["notes"].to_string().contains(words), "{words}: {report}");
    }
}

fn calls_out_of_order_give_a_status(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    job.host("n1", &cray(100)).ranks(
        2,
        "start finish log=early record=1,1,1,0 close init finish record=1,1,1,0 start start finish \
         finish start pm_finish log=open finalize start finish record=1,1,1,0 close",
    );
    let seen = job.run_as(job.command().env("PMLIB_REPORT", "stderr"));

    assert_eq!([seen.by(-1, "start"), seen.by(-1, "finish")], [[-2.0; 2]; 2]);
    seen.assert_all_got(2, "start", &[0.0, -1.0, -11.0, -2.0]);
    seen.assert_all_got(2, "finish", &[-2.0, 0.0, -11.0, -11.0]);
    seen.assert_all_got(2, "pm_finish", &[-11.0]);
    seen.assert_all_got(2, "record", &[1.0, 1.0]);
    assert!(seen.tables() == 1 && !job.path("early").exists(), "{}", seen.stderr);
}

fn without_a_report_all_ranks_learn_why(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    for host in ["n1", "n2"] {
        job.host(host, &cray(100)).ranks(2, "init start finish finalize");
    }
    let seen = job.run_as(job.command().env("PMLIB_INTERVAL", "soon"));
    seen.assert_all_got(4, "finish", &[-7.0]);
    let said: Vec<_> = seen.stderr.lines().filter(|line| line.starts_with("pmlib:")).collect();
    assert!(matches!(said[..], [line] if line.contains("PMLIB_INTERVAL")), "{}", seen.stderr);
    assert!(seen.report.is_null());

    let seen = job.run_as(job.command().env("PMLIB_REPORT", "missing/report.json"));
    seen.assert_all_got(4, "finish", &[-12.0]);
    assert_eq!(seen.tables(), 1, "{}", seen.stderr);
}

fn a_rank_that_exits_writes_no_report_in_the_jobs_place(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    job.host("n1", &cray(100))
        .ranks(1, "init start work:1 finish finalize")
        .ranks(1, "init start work:1");
    let output = job.command().output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 work"), "{output:?}");
    assert!(!job.path("report.json").exists(), "{output:?}");
}

fn ranks_that_report_for_themselves_warn_against_adding(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    let report = job.host("n1", &cray(100)).ranks(2, "init work:1 pm_finish finalize").run().report;
    assert!(report["notes"].to_string().contains("don't add their reports"), "{report}");
}

fn a_node_counts_once_whatever_mpi_says_of_shared_memory(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    job.host("n1", &cray(100)).ranks(3, "init start work:1.2 finish finalize");
    // MPICH then gives each rank a shared-memory group of its own.
    let report = job.run_as(job.command().env("MPIR_CVAR_NOLOCAL", "1")).report;
    assert_steady(&report, &[100.0]);
}
