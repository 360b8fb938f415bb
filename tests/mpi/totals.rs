//! Each node counts once, however its ranks are laid out.

use std::process::Command;

use serde_json::Value;

use crate::launch::{MPICH, Mpi, cluster_script};
use crate::support::lines::{gpu, zone};
use crate::support::{has_tool, stdout_of};
use crate::{assert_energy, assert_steady, cray, entry, has_flag, number};

with_each_mpi!(
    uneven_ranks_give_the_true_energy_of_job_nodes_and_regions,
    ranks_with_different_regions_and_gpus_give_the_true_total,
    a_node_that_is_done_early_counts_to_the_end_and_sleeps,
    a_sub_communicator_reports_its_own_nodes_whole,
    srun_gives_the_true_total,
);

fn uneven_ranks_give_the_true_energy_of_job_nodes_and_regions(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    let script = |load, unload| {
        format!(
            "PMLIB_OUTPUT=recording init start read:3 barrier {load} barrier solve:3 barrier \
             {unload} finish finalize"
        )
    };
    // The last two have the same digits.
    let hosts = [("n1", 100, 3), ("x1000c0s0b0n0", 200, 1), ("x1000c0s1b0n0", 600, 2)];
    for (host, watts, ranks) in hosts {
        job.host(host, &cray(watts)).ranks(1, &script("load", "unload"));
        if ranks > 1 {
            job.ranks(ranks - 1, &script("", ""));
        }
    }
    let seen = job.run();
    let report = &seen.report;
    seen.assert_all_got(6, "finish", &[0.0]);

    let (mut first, mut nodes, mut read, mut solve) = (0, Vec::new(), 0.0, 0.0);
    for (host, watts, ranks) in hosts {
        let (node, watts) = (entry(&report["nodes"], "host", host), f64::from(watts));
        nodes.push(watts * (number(&node["seconds"]) + seen.by(first, "loaded")[0]));
        assert_energy(node, nodes[nodes.len() - 1]);
        for rank in (first..).take(ranks) {
            read += watts * seen.by(rank, "read")[0] / ranks as f64;
            solve += 2.0 * watts * seen.by(rank, "solve")[0] / ranks as f64;
        }
        first += ranks as i32;
    }
    let total: f64 = nodes.iter().sum();
    assert_energy(report, total);
    assert!(
        (number(&report["imbalance"]) - (3.0 * nodes[2] / total - 1.0)).abs() < 0.1,
        "{report}"
    );
    assert!((1500.0..2400.0).contains(&number(&report["peak_watts"])), "{report}");
    for (path, truth) in [("read", read), ("solve", solve)] {
        let region = entry(&report["regions"], "path", path);
        assert_energy(region, truth);
        assert_eq!((number(&region["calls"]), number(&region["work"]["flop"])), (6.0, 6e9));
    }

    let mut pmlib = Command::new(mpi.prefix().unwrap().join("bin/pmlib"));
    let later = stdout_of(pmlib.arg("report").arg(job.path("recording")).args(["--json", "-"]));
    let later: Value = serde_json::from_str(&later).unwrap();
    assert_eq!((&later["run"], &later["node_count"]), (&report["run"], &report["node_count"]));
    for figure in ["/seconds", "/energy/joules", "/regions/0/energy/low", "/regions/1/energy/high"]
    {
        let [now, later] = [report, &later].map(|it| number(it.pointer(figure).unwrap()));
        assert!((now / later - 1.0).abs() < 0.01, "{figure}: {now} in the job, {later} later");
    }
}

fn ranks_with_different_regions_and_gpus_give_the_true_total(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    let mut node = zone("0", "package-0", "{energy idle=150 scale=1e6 period=0.001}");
    for (index, watts) in [(0, 200), (1, 300), (2, 400)] {
        let energy = format!("{{energy idle={watts} scale=1000 start=9000000 period=0.1}}");
        node += &gpu(index, "NVIDIA A100", &format!("energy_mj={energy}; power_mw={watts}000"));
    }
    job.host("n1", &node)
        .ranks(1, "PMLIB_BACKENDS=rapl init start host:1.5 finish finalize")
        .ranks(1, "PMLIB_GPUS=0 init start kernel:1.5 finish finalize")
        .ranks(2, "PMLIB_GPUS=2 init start kernel:1.5 finish finalize");
    job.host("n2", &node).ranks(1, "PMLIB_GPUS=1 init start output:1.5 finish finalize");
    let report = job.run().report;

    assert_steady(&report, &[150.0 + 200.0 + 400.0, 150.0 + 300.0]);
    let region = |path| entry(&report["regions"], "path", path);
    assert!(has_flag(region("host"), "shared") && has_flag(region("kernel"), "shared"), "{report}");
    assert!(!has_flag(region("output"), "shared"), "{report}");
    assert_eq!(region("kernel")["calls"], 3);
    assert_energy(region("output"), 450.0 * number(&region("output")["seconds"]));
}

fn a_node_that_is_done_early_counts_to_the_end_and_sleeps(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    job.host("n1", &cray(100)).ranks(1, "init start finish finalize");
    job.host("n2", &cray(300)).ranks(1, "init start long:2 finish finalize");
    let seen = job.run();

    assert_steady(&seen.report, &[100.0, 300.0]);
    assert!(number(&seen.report["nodes"][0]["seconds"]) > 1.9, "{}", seen.report);
    assert!(seen.by(0, "cpu_in_finish")[0] < 0.5, "{}", seen.stdout);
}

fn a_sub_communicator_reports_its_own_nodes_whole(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    let inside = "init split=1 start free work:1.2 finish finalize";
    let outside = "init split=0 start finish finalize";
    job.host("n1", &cray(100)).ranks(1, outside);
    job.host("n2", &cray(200)).ranks(1, outside).ranks(2, inside);
    job.host("n3", &cray(400)).ranks(1, inside);
    let seen = job.run();

    assert_steady(&seen.report, &[200.0, 400.0]);
    assert_eq!(seen.report["regions"][0]["calls"], 3);
    seen.assert_all_got(2, "start", &[-1.0]);
}

fn srun_gives_the_true_total(mpi: &Mpi) {
    let has_slurm = ["srun", "slurmd", "slurmctld", "munged"].into_iter().all(has_tool);
    let Some(mut job) = mpi.job().filter(|_| has_slurm) else { return };
    job.host("n1", &cray(100)).host("n2", &cray(300));
    let mut srun = job.in_lab(cluster_script("cluster"));
    srun.args(["srun", "--mpi", mpi.slurm_plugin, "-w", "n1,n2", "-n3", "sh", "-c"]);
    srun.arg("PMLIB_SYSROOT=$PWD/$SLURMD_NODENAME exec $0 init start work:1.2 finish finalize");
    let report = job.run_as(srun.arg(job.program.path())).report;

    assert_steady(&report, &[100.0, 300.0]);
    assert_eq!(report["regions"][0]["calls"], 3);
}

#[test]
fn two_nodes_with_one_name_are_two_nodes() {
    let Some(mut job) = MPICH.job() else { return };
    job.host("n1", &cray(100)).ranks(2, "init start work:1.5 finish finalize");
    let twin =
        format!("PMLIB_SYSROOT={} init start work:1.5 finish finalize", job.path("n1").display());
    let report = job.ranks(2, &twin).run().report;
    assert_steady(&report, &[100.0, 100.0]);
}
