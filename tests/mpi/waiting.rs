//! `pmlib run --regions mpi`, and ranks that are disabled.

use serde_json::Value;

use crate::launch::{Job, Mpi};
use crate::support::{Program, has_flag, has_tool, number};
use crate::{cray, entry};

with_each_mpi!(
    each_blocking_call_counts_once_in_every_binding,
    a_rank_that_waits_gets_only_its_share_of_the_node,
    the_layers_own_calls_are_no_regions,
    disabled_ranks_hold_up_no_others,
);

/// The report of two ranks of the job's program, which `prefix` may start.
fn wrapped(mpi: &Mpi, job: &mut Job, prefix: &[&str], arguments: &[&str]) -> Value {
    job.host("node1", &cray(100));
    let mut command = job.in_lab("env");
    command
        .env_remove("PMLIB_REPORT")
        .arg(format!("PMLIB_SYSROOT={}", job.path("node1").display()));
    command.arg(mpi.prefix().unwrap().join("bin/pmlib"));
    command.args(["run", "--json", "report.json", "--regions", "mpi", "--", &mpi.tool("mpiexec")]);
    command.args((mpi.name == "openmpi").then_some("--oversubscribe")).args(["-n", "2"]);
    job.run_as(command.args(prefix).arg(job.program.path()).args(arguments)).report
}

fn calls(report: &Value) -> Vec<(&str, u64)> {
    let regions = report["regions"].as_array().unwrap().iter();
    regions.map(|it| (it["path"].as_str().unwrap(), it["calls"].as_u64().unwrap())).collect()
}

const ACTOR: &str = "init start solve:0.3 finish finalize";
const CALLS: [(&str, u64); 3] = [("MPI_Barrier", 6), ("MPI_Allreduce", 2), ("MPI_Sendrecv", 2)];

fn each_blocking_call_counts_once_in_every_binding(mpi: &Mpi) {
    for binding in ["77", "90", "2008"] {
        // Open MPI's mpif.h is not standard Fortran, and is full of unused constants.
        let lenient = if binding == "77" { ["-std=legacy", "-w"] } else { ["-std=f2018", "-Wall"] };
        let flags = [&format!("-DBINDING={binding}"), lenient[0], lenient[1]];
        let built = Program::compile(&mpi.tool("mpif90"), "tests/mpi/programs/waits.F90", &flags);
        let Some(mut job) = built.and_then(|it| mpi.job_of(it)) else { return };
        assert_eq!(calls(&wrapped(mpi, &mut job, &[], &[])), CALLS, "{binding}");
    }
    // As mpi4py loads it.
    let library =
        Program::compile(&mpi.tool("mpicc"), "tests/mpi/programs/waits.c", &["-shared", "-fPIC"]);
    let Some(mut job) = library.filter(|_| has_tool("python3")).and_then(|it| mpi.job_of(it))
    else {
        return;
    };
    let load = ["python3", "-c", "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).main())"];
    assert_eq!(calls(&wrapped(mpi, &mut job, &load, &[])), CALLS);
}

fn a_rank_that_waits_gets_only_its_share_of_the_node(mpi: &Mpi) {
    let built = Program::compile(&mpi.tool("mpicc"), "tests/mpi/programs/waits.c", &[]);
    let Some(mut job) = built.and_then(|it| mpi.job_of(it)) else { return };
    let report = wrapped(mpi, &mut job, &[], &[]);
    assert_eq!(calls(&report), CALLS);
    // Half of 100 W for 1.5 s, and more where a busy machine leaves the other rank less of a CPU.
    let barrier = entry(&report["regions"], "path", "MPI_Barrier");
    assert!(has_flag(barrier, "shared"), "{barrier}");
    assert!(
        number(&barrier["energy"]["low"]) <= 75.0 && number(&barrier["energy"]["high"]) >= 75.0
    );
    assert!(
        barrier["energy"]["joules"].as_f64().is_none_or(|it| (55.0..140.0).contains(&it)),
        "{barrier}"
    );
}

fn the_layers_own_calls_are_no_regions(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    let report = wrapped(mpi, &mut job, &[], &ACTOR.split(' ').collect::<Vec<_>>());
    assert_eq!(calls(&report), [("solve", 2)]);
}

fn disabled_ranks_hold_up_no_others(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    job.host("node1", &cray(100)).ranks(1, ACTOR).ranks(1, &format!("PMLIB_DISABLE=1 {ACTOR}"));
    let seen = job.run();
    seen.assert_all_got(2, "finish", &[0.0]);
    assert_eq!(calls(&seen.report), [("solve", 1)]);

    let Some(mut job) = mpi.job() else { return };
    job.host("node1", &cray(100)).ranks(2, &format!("PMLIB_DISABLE=1 {ACTOR}"));
    let seen = job.run();
    seen.assert_all_got(2, "finish", &[0.0]);
    assert!(seen.report.is_null() && !seen.stderr.contains("pmlib"), "{}", seen.stderr);
}
