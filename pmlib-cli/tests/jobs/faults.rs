//! File systems that stall, folders that vanish and limits that bite: the job never notices.

use super::support::{has_flag, has_lab, has_tool, number, repository};
use super::{Desk, WATTS, assert_counted_once, assert_has, cluster};

/// Runs a script in which `stalled pmlib` is the command on a file system that may stall. Returns
/// its standard output and error.
fn with_stalls(desk: &Desk, script: &str) -> (String, String) {
    let source = repository().join("pmlib-cli/tests/jobs/stall.c");
    desk.shell(&format!("cc -Wall -Werror -shared -fPIC -o stall.so {}", source.display()));
    desk.shell(&format!(
        "stalled() {{ LD_PRELOAD=$PWD/stall.so exec timeout -sKILL 90 \"$@\"; }}; {script}"
    ))
}

#[test]
fn a_folder_that_stalls_at_the_start_costs_only_the_recording() {
    let job = "sh -c '$APP >/dev/null; exit 7'";
    let script = format!("touch stall; (stalled pmlib run -o stalling -- {job}); echo $?");
    let (status, errors) = with_stalls(&Desk::new(), &script);
    assert_eq!(status, "7\n");
    ["no answer within 5 s", "Energy report", "solve"]
        .iter()
        .for_each(|it| assert_has(&errors, it));
}

#[test]
fn destinations_that_stall_at_the_end_are_named_and_leave_the_table() {
    let job = "sh -c '$APP >/dev/null; touch stall; exit 7'";
    let script = format!("(stalled pmlib run -o stalling --json stalling.json -- {job}); echo $?");
    let (status, errors) = with_stalls(&Desk::new(), &script);
    assert_eq!(status, "7\n");
    for part in ["Energy report", "could not be read", "can't write stalling.json"] {
        assert_has(&errors, part);
    }
}

#[test]
fn a_signal_ends_a_wrapper_whose_output_nobody_reads() {
    let job = "sh -c 'head -c 65536 /dev/zero; echo $PPID >wrapper; exit 7'";
    let script = format!(
        "mkfifo pipe; exec 3<>pipe; timeout -sKILL 90 pmlib run --json - -- {job} >pipe &
        until [ -s wrapper ]; do sleep 0.1; done
        while kill $(cat wrapper); do sleep 1; done 2>/dev/null; wait $!; echo $?"
    );
    assert_eq!(Desk::new().shell(&script).0, "7\n");
}

#[test]
fn the_job_runs_however_few_descriptors_there_are() {
    for limit in 4..16 {
        let script = format!("(ulimit -n {limit}; exec pmlib run -- sh -c 'exit 7'); echo $?");
        assert_eq!(Desk::new().shell(&script).0, "7\n", "with {limit}");
    }
}

#[test]
fn a_job_that_removes_its_folder_keeps_its_whole_total_and_says_so() {
    let Some(desk) = Desk::on_node() else { return };
    desk.shell("pmlib run -o out/energy --json run.json -- sh -c 'sleep 2; rm -r out; $APP'");
    let report = desk.json("run.json");
    assert!(number(&report["seconds"]) > 3.0, "{report}");
    assert_counted_once(&report, 1);
    assert_has(&report["notes"], "was removed");
}

#[test]
fn a_job_that_is_killed_just_after_one_of_its_processes_ended_well_is_incomplete() {
    let Some(desk) = Desk::on_node() else { return };
    desk.shell(
        "export PMLIB_RUN=job PMLIB_OUTPUT=energy PMLIB_REPORT=none
        PMLIB_INTERVAL=10ms pmlib record -o energy & sleep 1; kill -STOP $!; $APP; kill -9 $!",
    );
    assert!(has_flag(&desk.report("energy"), "incomplete"));
}

#[test]
fn containers_with_their_own_names_and_clocks_count_their_node_once() {
    let Some(desk) = Desk::on_node().filter(|_| has_lab() && has_tool("unshare")) else { return };
    let has_clocks = desk.shell("unshare --time true; echo $?").0 == "0\n";
    let clock = if has_clocks { "--time --monotonic 5000 --fork" } else { "" };
    // Files are read by name, so the one that starts first must be free to come last.
    for (folder, first, second) in [("ab", "a", "b"), ("ba", "b", "a"), ("aa", "a", "a")] {
        let job = format!("pmlib run -o {folder} -- sleep 2");
        cluster::in_lab(
            &desk,
            &format!(
                "export PMLIB_RUN=job
                unshare --uts {clock} sh -c 'hostname {first}; {job}' & sleep 0.5
                unshare --uts sh -c 'hostname {second}; {job}'; wait"
            ),
        );
        let report = desk.report(folder);
        assert_counted_once(&report, 1);
        assert!(!has_flag(&report, "incomplete"), "{report}");
        assert!(number(&report["energy"]["joules"]) < 60.0 * WATTS, "{report}");
    }
}

#[test]
fn two_nodes_with_one_name_both_count() {
    let Some(desk) = Desk::on_node() else { return };
    desk.shell(
        "export PMLIB_RUN=job; ln -s $PMLIB_SYSROOT twin
        pmlib run -o energy -- sleep 2 & PMLIB_SYSROOT=twin pmlib run -o energy -- sleep 2; wait",
    );
    assert_counted_once(&desk.report("energy"), 2);
}
