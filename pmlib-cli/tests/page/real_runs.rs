//! Pages of what the library and the command really recorded.

use std::process::Command;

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
