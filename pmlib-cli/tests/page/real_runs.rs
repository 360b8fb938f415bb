//! Pages of what the library and the command really recorded.

use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::{FakeNode, Program, clear_settings, succeed};
use crate::viewer::Viewer;
use crate::{PMLIB, assert_has};

const NODE: &str = "\
/sys/cray/pm_counters/energy\t{energy idle=100 busy=300 period=0.1} J
/sys/cray/pm_counters/power\t{power idle=100 busy=300 period=0.1} W
/sys/cray/pm_counters/freshness\t{ticks period=0.1}
/sys/cray/pm_counters/raw_scan_hz\t10
";

#[test]
fn a_traced_program_s_phases_stand_over_their_true_power_beside_the_report_s_tables() {
    let (Some(node), Some(program)) =
        (FakeNode::new(NODE), Program::build("pmlib-cli/tests/page/phases.c", &[]))
    else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let mut command = node.command(program.path());
    succeed(command.env("PMLIB_OUTPUT", folder.path()).env("PMLIB_TRACE", "1"));
    let Some(mut page) = Viewer::of_recording(folder.path()) else { return };

    for (time, region, watts) in [(1.8, "busy", 300.0), (4.9, "idle", 100.0)] {
        let shown = page.hover("power", (time, 50.0));
        assert_has(&shown, &[&format!("\n{region}|")]);
        let row = shown.lines().find(|row| row.starts_with("node|")).unwrap();
        let mean: f64 = row.split(['|', ' ']).nth(3).unwrap().parse().unwrap();
        assert!((mean / watts - 1.0).abs() < 0.35, "{shown}");
    }
    assert_has(&page.text(".regions .legend"), &["tiny"]);
    assert_eq!(page.text(".warning"), "");

    // Every word and figure of the text report, in its order.
    let shown = page.text("body > p, th, td");
    let mut words = shown.split_whitespace();
    for word in page.report.split_whitespace() {
        assert!(words.any(|it| it == word), "{word:?} of\n{}\nis not in\n{shown}", page.report);
    }
}

#[test]
fn a_run_without_a_sensor_says_so_and_a_page_that_cannot_be_written_loses_no_report() {
    let folder = tempfile::tempdir().unwrap();
    let pmlib = || {
        let mut command = Command::new(PMLIB);
        clear_settings(&mut command).current_dir(&folder).env("PMLIB_SYSROOT", folder.path());
        command
    };
    succeed(pmlib().args(["run", "-o", ".", "--", "true"]));
    let failed = pmlib().args(["report", ".", "--html", "absent/page.html"]).output().unwrap();
    assert_eq!(failed.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&failed.stderr), &["can't write absent/page.html"]);
    assert_has(&String::from_utf8_lossy(&failed.stdout), &["Total"]);

    let Some(mut page) = Viewer::of_recording(folder.path()) else { return };
    assert_has(&page.text(".timeline"), &["No power was recorded"]);
    assert_has(&page.text(".headline"), &["unknown"]);
}

/// Records `kinds.c`, traced, in each of the ways at once.
fn record_kinds<const N: usize>(kinds: [&str; N]) -> Option<[TempDir; N]> {
    let node = FakeNode::new(NODE)?;
    let program = Program::build("pmlib-cli/tests/page/kinds.c", &["-fopenmp"])?;
    let start = |kind| {
        let (folder, mut command) = (tempfile::tempdir().unwrap(), node.command(program.path()));
        command.arg(kind).env("PMLIB_OUTPUT", folder.path()).env("PMLIB_TRACE", "1");
        (command.stderr(Stdio::null()).spawn().unwrap(), folder)
    };
    Some(kinds.map(start).map(|(mut child, folder)| child.wait().map(|_| folder).unwrap()))
}

/// Where the calls of `path` are drawn: each one's thread and its middle.
fn calls_of(page: &mut Viewer, path: &str) -> Vec<(String, f64)> {
    let table = page.save("regions", "CSV");
    let rows = csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap);
    let call = |row: csv::StringRecord| {
        (row[0].to_owned(), f64::midpoint(row[4].parse().unwrap(), row[5].parse().unwrap()))
    };
    rows.filter(|row| row[2] == *path).map(call).collect()
}

#[test]
fn work_a_kill_ranges_and_openmp_are_drawn_as_the_library_recorded_them() {
    let Some([cycle, killed, overlapping]) = record_kinds(["cycle", "killed", "overlapping"])
    else {
        return;
    };
    let Some(mut page) = Viewer::of_recording(cycle.path()) else { return };
    for (path, calls) in [("setup", 1), ("compute", 4), ("wait", 4)] {
        let middles = calls_of(&mut page, path);
        assert_eq!(middles.len(), calls);
        for (_, time) in middles {
            // On a busy machine, badly timed samples leave some moments without a power.
            let shown = page.hover("efficiency", (time, 1e7));
            let is_right =
                shown.contains(if path == "compute" { " Mflop/J|" } else { "|0 flop/J|" });
            assert!(is_right || shown.contains("no data"), "{path} at {time} s: {shown}");
        }
    }

    page.show_recording(killed.path());
    assert_eq!(calls_of(&mut page, "main/solve").len(), 2);
    let near_the_end = 0.98 * page.range("regions")[1];
    assert_has(&page.hover("regions", (near_the_end, -0.5)), &["\nmain|still open"]);
    assert_has(&page.hover("regions", (near_the_end, -1.5)), &["\nmain/solve|still open"]);

    page.show_recording(overlapping.path());
    let sweeps = calls_of(&mut page, "step/solve/sweep");
    assert!(sweeps.len() == 2 && sweeps[0].0 != sweeps[1].0, "{sweeps:?}");
    for (path, row) in [("step/send", 4.5), ("step/receive", 5.5)] {
        let shown = page.hover("regions", (sweeps[0].1, -row));
        assert_has(&shown, &[", overlapping, ", &format!("\n{path}|")]);
    }
    assert_has(&page.hover("power", (sweeps[0].1, 50.0)), &["\nstep/solve/sweep|"]);
    assert_has(&page.text(".drawing text"), &["overlapping, in no sum"]);
    let table = page.save("drawing", "CSV");
    let send = table.lines().find(|row| row.starts_with("step/send,")).unwrap();
    assert!(send.contains("overlapping") && send.split(',').nth(2) == Some(""), "{table}");
}
