//! The library inside someone else's process: one program for each way to harm it.

use std::process::Command;

use tempfile::TempDir;

use crate::install::linked_statically;
use crate::regions::Report;
use crate::support::{Program, assert_has, has_tool, installed, is_available, succeed};
use crate::{CRAY, RAPL, passes, passes_on, program};

/// On RAPL both a keeper and the sampler run.
fn report_on_rapl(command: &mut Command) -> Report {
    Report::after(command, |command| passes_on(RAPL, command))
}

fn both_linkings(file: &str) -> impl Iterator<Item = Program> {
    [program(file, &[]), linked_statically(file, &[])].into_iter().flatten()
}

#[test]
fn forked_children_never_hang_and_count_in_their_parents_report() {
    let Some(program) = program("guest_fork.c", &[]) else { return };
    let recording = TempDir::new().unwrap();
    let report = Report::of(program.command().env("PMLIB_OUTPUT", recording.path()));
    assert_eq!(report.region("parent")["calls"], 1);
    assert!(report.region("child")["calls"].as_u64() >= Some(24));
}

#[test]
fn no_signal_is_stolen_and_no_handler_installed() {
    let Some(program) = program("guest_signals.c", &[]) else { return };
    assert_eq!(report_on_rapl(&mut program.command()).paths(), ["waiting"]);
}

#[test]
fn no_floating_point_trap_fires() {
    let Some(program) = program("guest_traps.c", &["-lm"]) else { return };
    assert_eq!(Report::of(&mut program.command()).region("traps")["calls"], 1);
    assert_eq!(report_on_rapl(&mut program.command()).region("traps")["calls"], 1);
}

#[test]
fn helpers_are_not_bound_to_their_creators_core() {
    let Some(program) = program("guest_affinity.c", &[]) else { return };
    assert_eq!(report_on_rapl(&mut program.command()).paths(), ["bound"]);
}

#[test]
fn calls_at_exit_are_reported_and_the_exit_code_is_kept() {
    let exits_quietly_with_3 = |command: &mut Command| {
        let output = command.env("PMLIB_BACKENDS", "sim").output().unwrap();
        assert_eq!(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "");
        assert_eq!(output.status.code(), Some(3));
    };
    for program in both_linkings("guest_atexit.c") {
        exits_quietly_with_3(&mut program.command());
        let report = Report::after(&mut program.command(), exits_quietly_with_3);
        for path in ["main", "thread", "destructor", "atexit"] {
            assert_eq!(report.region(path)["calls"], 1);
        }
    }
}

#[test]
fn a_cancelled_thread_finishes_its_call_first() {
    let Some(program) = program("guest_cancel.c", &[]) else { return };
    assert_eq!(report_on_rapl(&mut program.command()).paths(), ["cancelled"]);
    // Whether the exit meets a point of cancellation depends on timing.
    for _ in 0..20 {
        let status = program.command().arg("3").env("PMLIB_BACKENDS", "sim").status().unwrap();
        assert_eq!(status.code(), Some(3));
    }
}

#[test]
fn helpers_do_not_keep_a_process_alive_after_pthread_exit() {
    let Some(program) = program("guest_last_thread.c", &[]) else { return };
    for first_caller in ["main", "thread"] {
        let report = report_on_rapl(program.command().arg(first_caller));
        assert!(report.region("worker")["seconds"].as_f64().unwrap() >= 1.2);
    }
}

#[test]
fn unloading_the_library_is_harmless() {
    let source = "tests/installed/programs/guest_dlclose.c";
    let include = format!("-I{}", installed().join("include").display());
    let Some(program) = Program::compile("gcc", source, &[&include, "-ldl"]) else { return };
    let report = report_on_rapl(program.command().arg(installed().join("lib/libpmlib.so")));
    assert_eq!(report.region("plugin")["calls"], 2);
}

#[test]
fn a_panic_becomes_a_status_and_prints_nothing() {
    for program in both_linkings("guest_panic.c") {
        passes_on(RAPL, program.command().env("RUST_BACKTRACE", "1"));
    }
}

#[test]
fn a_useless_standard_error_gives_a_status_and_no_signal_or_hang() {
    let Some(program) = program("guest_stderr.c", &[]) else { return };
    for state in ["closed", "full-device", "broken-pipe", "full-pipe"] {
        // With a recording, one of the library's own files could take the closed descriptor.
        let recording = TempDir::new().unwrap();
        let mut command = program.command();
        passes(
            command.arg(state).env("PMLIB_BACKENDS", "sim").env("PMLIB_OUTPUT", recording.path()),
        );
    }
}

#[test]
fn a_decimal_comma_in_the_host_changes_nothing() {
    let has_source = std::path::Path::new("/usr/share/i18n/locales/de_DE").exists();
    if !is_available("the package locales", has_source) || !has_tool("localedef") {
        return;
    }
    let Some(program) = program("guest_locale.c", &[]) else { return };
    let locales = TempDir::new().unwrap();
    let mut localedef = Command::new("localedef");
    succeed(localedef.args(["-i", "de_DE", "-f", "ISO-8859-1"]).arg(locales.path().join("de_DE")));
    let mut command = program.command();
    let report = Report::of(command.env("LOCPATH", locales.path()).env("PMLIB_INTERVAL", "0.01s"));
    assert_eq!(report.region("komma")["work"]["site"].as_f64(), Some(1234.5));
    assert!(report.region("komma")["seconds"].as_f64().unwrap() >= 0.2);
}

#[test]
fn exit_in_a_handler_that_interrupted_malloc_ends_the_process_with_its_report() {
    for program in both_linkings("guest_exit_in_handler.c") {
        assert_eq!(Report::of(&mut program.command()).paths(), ["solve"]);
    }
}

#[test]
fn the_hosts_descriptors_are_never_read_written_or_closed_as_ours() {
    let Some(program) = program("guest_descriptors.c", &[]) else { return };
    let (recording, mut command) = (TempDir::new().unwrap(), program.command());
    let report =
        Report::after(command.env("PMLIB_OUTPUT", recording.path()), |it| passes_on(CRAY, it));
    assert_eq!(report.paths(), ["before", "after"]);
}

#[test]
fn a_host_that_closes_all_descriptors_has_their_numbers_to_itself_for_a_while() {
    let Some(program) = program("guest_reopening.c", &[]) else { return };
    let recording = TempDir::new().unwrap();
    let report = Report::of(program.command().env("PMLIB_OUTPUT", recording.path()));
    assert_eq!(report.paths(), ["before", "after"]);
    assert!(report.0["energy"]["joules"].as_f64() > Some(0.0), "{:#}", report.0);
}

#[test]
fn a_host_that_runs_out_of_memory_keeps_its_status_and_gets_its_report() {
    let Some(program) = program("guest_no_memory.c", &[]) else { return };
    assert_eq!(Report::of(&mut program.command()).paths().len(), 501);
}

/// On the simulated node. The sanitizers' runtimes fail with some kernels' random addresses.
fn at_fixed_addresses(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("setarch");
    crate::support::clear_settings(&mut command).env_remove("LD_LIBRARY_PATH");
    command.arg("-R").arg(program).env("PMLIB_BACKENDS", "sim");
    command
}

#[test]
fn a_correct_program_passes_under_the_sanitizers() {
    for (sanitizer, arguments) in
        [("-fsanitize=thread", &[][..]), ("-fsanitize=address", &["fork"])]
    {
        let Some(program) = program("guest_sanitized.c", &[sanitizer]) else { return };
        let (recording, mut command) =
            (TempDir::new().unwrap(), at_fixed_addresses(program.path()));
        command.args(arguments).env("PMLIB_OUTPUT", recording.path());
        // In any threaded program's child, LeakSanitizer mentions the parent's threads.
        let report = Report::after(&mut command, |it| drop(succeed(it)));
        assert_eq!(report.region("thread")["calls"], 4);
    }
}

#[test]
fn a_child_that_is_forked_while_helpers_start_can_use_address_sanitizers_heap() {
    let Some(program) = program("guest_early_fork.c", &["-fsanitize=address"]) else { return };
    succeed(&mut at_fixed_addresses(program.path()));
}

#[test]
fn a_static_and_a_shared_copy_act_as_one() {
    let Some(program) = linked_statically("guest_two_copies.c", &[]) else { return };
    let report = Report::of(program.command().arg(installed().join("lib/libpmlib.so")));
    assert_eq!(report.region("main/plugin")["calls"], 3);
}

#[test]
fn a_sensor_that_blocks_from_the_start_is_left_out_and_named() {
    let flags = ["-Wl,--defsym=pread64=pread", "-rdynamic"];
    let Some(program) = program("guest_blocked_sensor.c", &flags) else { return };
    let report = report_on_rapl(&mut program.command());
    assert!(report.0["energy"]["joules"].is_null() && report.paths() == ["solve"]);
    assert_has(&report.0["notes"], &["rapl were left out"]);
}
