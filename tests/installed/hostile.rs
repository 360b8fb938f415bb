//! The programs under valgrind, and a soak in real time. `make test-hostile` runs them.

use std::process::Command;

use pmlib_core::internal::recording::{runs_in, summarise};
use tempfile::TempDir;

use crate::regions::Report;
use crate::support::{FakeNode, Tree, clear_settings, has_tool, stdout_of, succeed};
use crate::{CRAY, CRAY_WITH_CARDS, RAPL, program};

/// Each is a file and its arguments. Without a `node` they run on the simulated one.
fn pass_memcheck(node: Option<&str>, lines: &[&str]) {
    for line in lines.iter().filter(|_| has_tool("valgrind")) {
        let words: Vec<_> = line.split(' ').collect();
        let flags = if line.contains("openmp") { &["-g", "-fopenmp"][..] } else { &["-g"] };
        let Some(program) = program(words[0], flags) else { continue };
        let (folder, tree) = (TempDir::new().unwrap(), node.map(Tree::new));
        // A forked child loses whatever its parent's other threads held.
        let forks = ["close_race.c", "guest_fork.c"].contains(&words[0]);
        let mut valgrind = Command::new("valgrind");
        clear_settings(&mut valgrind)
            .env_remove("LD_LIBRARY_PATH")
            .env("OMP_WAIT_POLICY", "passive")
            .env("PMLIB_OUTPUT", folder.path())
            .env("PMLIB_REPORT", folder.path().join("report.json"))
            .args(["--quiet", "--error-exitcode=99", "--fair-sched=yes", "--num-callers=40"])
            // What is still pointed to at exit is the process's session and its helpers' storage.
            .args(["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"])
            .arg(if forks { "--leak-check=no" } else { "--leak-check=full" });
        match &tree {
            Some(tree) => valgrind.env("PMLIB_SYSROOT", tree.root()),
            None => valgrind.env("PMLIB_BACKENDS", "sim"),
        };
        let output = succeed(valgrind.arg(program.path()).args(&words[1..]));
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line}");
    }
}

#[test]
#[ignore = "slow: make test-hostile"]
fn reads_from_c_and_fortran_pass_memcheck() {
    pass_memcheck(Some(CRAY), &["misuse.c"]);
    pass_memcheck(Some(CRAY_WITH_CARDS), &["classic.c", "every_read.f90"]);
    pass_memcheck(Some(RAPL), &["classic.c", "guest_panic.c"]);
}

#[test]
#[ignore = "slow: make test-hostile"]
fn regions_from_c_cpp_and_fortran_pass_memcheck() {
    pass_memcheck(None, &["region_mistakes.c", "region_guard.cpp", "regions.f90"]);
}

#[test]
#[ignore = "slow: make test-hostile"]
fn threads_pass_memcheck() {
    pass_memcheck(None, &["region_openmp.c"]);
    pass_memcheck(Some(RAPL), &["guest_signals.c"]);
}

#[test]
#[ignore = "slow: make test-hostile"]
fn forks_amid_threads_pass_memcheck() {
    pass_memcheck(Some(RAPL), &["close_race.c 5000"]);
    pass_memcheck(None, &["guest_fork.c"]);
}

/// Every 10 s the counter wraps twice, is reset, stalls for 2 s and can't be read for 1 s.
fn troubled_node(seconds: u32) -> String {
    const ZONE: &str = "/sys/class/powercap/intel-rapl:0";
    let from_zero = "{energy idle=500 scale=1e6 wrap=1000000000 period=0.001}";
    let mut node = format!("{ZONE}/name\tpackage-0\n{ZONE}/max_energy_range_uj\t1000000000\n");
    for start in (0..seconds + 10).step_by(10) {
        for (after, text) in [(0.0, from_zero), (4.2, from_zero), (7.0, "400000000"), (9.0, "!EIO")]
        {
            node += &format!("{ZONE}/energy_uj\t@{} {text}\n", f64::from(start) + after);
        }
    }
    node
}

#[test]
#[ignore = "slow: make test-hostile"]
fn through_wraps_resets_stalls_and_failures_memory_stays_small_and_descriptors_flat() {
    let (Some(node), Some(program)) = (FakeNode::new(&troubled_node(60)), program("soak.c", &[]))
    else {
        return;
    };
    let (mut command, recording) = (node.command(program.path()), TempDir::new().unwrap());
    command.arg("60").env("PMLIB_OUTPUT", recording.path());
    let Report(own) = Report::after(&mut command, |command| print!("{}", stdout_of(command)));
    let recorded = summarise(&runs_in(recording.path()).unwrap()[0]).unwrap().report().to_json();
    for report in [own, serde_json::from_str(&recorded).unwrap()] {
        let (energy, seconds) = (&report["energy"], report["seconds"].as_f64().unwrap());
        println!("{seconds} s: {energy}");
        let [joules, covered] =
            ["joules", "covered_seconds"].map(|it| energy[it].as_f64().unwrap());
        assert!((joules / covered / 500.0 - 1.0).abs() < 0.03);
        let flags = energy["flags"].as_array().unwrap().iter().filter(|&flag| flag != "crowded");
        assert!((0.5..0.75).contains(&(covered / seconds)));
        assert!(flags.eq(["incomplete"]) && energy["high"].is_null());
    }
}
