//! The installed MPI layer, from Fortran and from build systems.

use std::process::Command;

use tempfile::TempDir;

use crate::epcc_log::{labels, rows};
use crate::launch::{MPICH, Mpi, OPEN_MPI};
use crate::support::{
    Program, has_tool, make, pkg_config, repository, stdout_of, succeed, with_build_lock,
};
use crate::{assert_steady, cray, entry, number};

with_each_mpi!(
    fortran_passes_integer_handles_of_either_size,
    the_example_passes_an_f08_handle_and_reports_flop_per_joule,
    the_unbalanced_example_shows_the_energy_of_waiting,
);

fn fortran_passes_integer_handles_of_either_size(mpi: &Mpi) {
    for flags in [&[][..], &["-fdefault-integer-8"]] {
        let program = mpi.build("tests/mpi/programs/integer_handles.f90", flags);
        let Some(mut job) = program.and_then(|it| mpi.job_of(it)) else { return };
        let report = job.host("n1", &cray(100)).ranks(2, "log").run().report;
        assert_eq!(entry(&report["regions"], "path", "logged")["calls"], 2);
        let steps = [[0, -1, 1], [0, 7, 2], [0, 8, 1], [0, -1, 1], [0, 0, 1]];
        assert_eq!(labels(&rows(&job.path("log"))), steps);
    }
}

fn the_example_passes_an_f08_handle_and_reports_flop_per_joule(mpi: &Mpi) {
    let program = mpi.build("examples/flops_mpi.f90", &["-ffpe-trap=invalid,zero,overflow"]);
    let Some(mut job) = program.and_then(|it| mpi.job_of(it)) else { return };
    // Fast counters, so that the phases are resolved however quick the machine is.
    for (host, watts) in [("n1", 1000), ("n2", 3000)] {
        let node = cray(watts).replace("0.1", "0.002") + "/sys/cray/pm_counters/raw_scan_hz\t500";
        job.host(host, &node).ranks(1, "2");
    }
    let report = job.run().report;
    assert_steady(&report, &[1000.0, 3000.0]);
    for (path, flop) in [("diffuse", 16e8), ("react", 8.04e8)] {
        let region = entry(&report["regions"], "path", path);
        let truth = flop / (4000.0 * number(&region["seconds"]));
        // The nodes differ in power, so their phases' lengths weigh differently in the two means.
        assert!(
            (0.6..1.6).contains(&(number(&region["work_per_joule"]["flop"]) / truth)),
            "{region}"
        );
        assert_eq!(region["work"]["flop"], flop);
    }
}

fn the_unbalanced_example_shows_the_energy_of_waiting(mpi: &Mpi) {
    let program = mpi.build("examples/imbalance_mpi.c", &[]);
    let Some(mut job) = program.and_then(|it| mpi.job_of(it)) else { return };
    let report = job.host("n1", &cray(1000)).ranks(2, "25").run().report;
    // The node's power is steady, so each of the two ranks draws half of it wherever it is.
    let wait = entry(&report["regions"], "path", "step/wait");
    let truth = 1000.0 * number(&wait["seconds"]);
    assert!((number(&wait["energy"]["joules"]) / truth - 1.0).abs() < 0.1, "{wait}");
    assert!(number(&wait["seconds"]) > 0.15 * number(&report["seconds"]), "{report}");
}

#[test]
fn cmake_links_c_and_fortran_with_one_target() {
    let has_tools = has_tool("cmake") && has_tool("gfortran");
    let Some(job) = OPEN_MPI.job().filter(|_| has_tools) else { return };
    let mut cmake = Command::new("cmake");
    cmake.arg("-B").arg(job.path("build")).arg(repository().join("tests/mpi/programs"));
    cmake.arg(format!("-DCMAKE_PREFIX_PATH={}", OPEN_MPI.prefix().unwrap().display()));
    succeed(cmake.arg("-DMPI_EXECUTABLE_SUFFIX=.openmpi"));
    succeed(Command::new("cmake").arg("--build").arg(job.path("build")).env_remove("MAKEFLAGS"));
    let mut launch = job.in_lab("mpiexec.openmpi");
    launch.args(["-n", "1", "build/integer_handles", "log"]).env("PMLIB_BACKENDS", "sim");
    assert_eq!(job.run_as(&mut launch).report["simulated"], true);
}

#[test]
fn a_tree_for_mpich_refuses_open_mpi_without_a_crash() {
    let Some(prefix) = MPICH.prefix().filter(|_| has_tool("mpicc.openmpi")) else { return };
    let flags = pkg_config(prefix, "pmlib-mpi");
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    let program = Program::compile("mpicc.openmpi", "tests/mpi/programs/actor.c", &flags);
    let Some(mut job) = program.and_then(|it| OPEN_MPI.job_of(it)) else { return };
    let seen = job.host("n1", "").ranks(1, "init start why finalize").run();
    assert!(seen.stderr.contains("installed for MPICH"), "{}", seen.stderr);
}

#[test]
fn the_library_itself_needs_no_mpi() {
    let Some(prefix) = OPEN_MPI.prefix().filter(|_| has_tool("nm")) else { return };
    for library in ["lib/libpmlib.so", "lib/libpmlib.a"] {
        let needs = stdout_of(Command::new("nm").arg("-u").arg(prefix.join(library)));
        assert!(needs.contains("malloc") && !needs.contains("MPI_"), "{needs}");
    }
    assert!(
        !pkg_config(prefix, "pmlib")
            .iter()
            .any(|flag| flag.starts_with("-l") && flag.contains("mpi"))
    );
}

#[test]
fn an_install_leaves_out_what_has_no_compiler_and_says_so() {
    let install = |settings: &[&str]| {
        let (prefix, mut install) = (TempDir::new().unwrap(), make("install"));
        install.arg(format!("PREFIX={}", prefix.path().display())).args(settings);
        (with_build_lock(|_| stdout_of(&mut install)), prefix)
    };
    let (said, prefix) = install(&["MPICC=no-such-compiler"]);
    assert!(said.contains("Leaving out MPI: no-such-compiler is not found"), "{said}");
    assert!(!prefix.path().join("lib/pkgconfig/pmlib-mpi.pc").exists());

    if has_tool("mpicc.mpich") && has_tool("pkg-config") {
        let (_, prefix) = install(&["MPICC=mpicc.mpich", "FC=no-such-compiler"]);
        let flags = pkg_config(prefix.path(), "pmlib-mpi");
        let flags: Vec<_> = flags.iter().map(String::as_str).collect();
        assert!(Program::compile("mpicc.mpich", "tests/mpi/programs/actor.c", &flags).is_some());
    }
}
