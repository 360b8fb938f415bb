//! `pmlib report --from --to`

use serde_json::Value;

use super::synthetic::Synthetic;
use super::{Desk, assert_has, support};

/// Two nodes draw 100 W each for 10 s. In each second there is one `io` of 0.25 s, and then a `step`
/// that ends with a `halo` of 0.25 s.
fn desk() -> Desk {
    let desk = Desk::new();
    for number in 0..2 {
        let mut node = Synthetic::new(10, 10_000_000, &[&["node"]]).on_node(number);
        node.tree = [("io", 250), ("step", 500), ("step/halo", 250)]
            .map(|(it, own)| (it.into(), own))
            .into();
        node.write(&desk.path("energy"));
    }
    desk
}

fn joules(figures: &Value) -> f64 {
    support::number(&figures["energy"]["joules"]).round()
}

fn rows(report: &Value) -> Vec<(&str, u64, f64)> {
    let regions = report["regions"].as_array().unwrap().iter();
    regions
        .map(|it| (it["path"].as_str().unwrap(), it["calls"].as_u64().unwrap(), joules(it)))
        .collect()
}

#[test]
fn a_window_has_the_energy_and_the_calls_of_its_time() {
    let desk = desk();
    for times in ["--from 2.5s --to 6s", "--from 2500ms --to 0:06", "--from 2.5 --to step:6"] {
        let report = desk.report(&format!("energy {times}"));
        assert_eq!((joules(&report), &report["seconds"]), (700.0, &3.5.into()), "{times}");
        let mut rows = rows(&report);
        rows.sort_by_key(|row| row.0);
        assert_eq!(rows, [("io", 6, 150.0), ("step", 6, 550.0), ("step/halo", 8, 200.0)]);
        assert_eq!([&report["from_seconds"], &report["to_seconds"]], [2.5, 6.0]);
        assert_has(&report["notes"], "from 2.500 s to 6.000 s of a run of 10.000 s");
    }
}

#[test]
fn a_call_is_named_by_its_path_or_the_end_of_it() {
    let desk = desk();
    for region in ["halo", "step/halo"] {
        let report = desk.report(&format!("energy --from {region}:3 --to {region}:3"));
        assert_eq!(rows(&report), [("step", 2, 50.0), ("step/halo", 2, 50.0)]);
    }
    assert_eq!(joules(&desk.report("energy --from 0 --to step:10")), 2000.0);
    assert_eq!(joules(&desk.report("energy --from step:10 --to 1h")), 150.0);
}

#[test]
fn a_window_that_cannot_be_had_is_refused_with_the_cause() {
    let desk = desk();
    for (options, cause) in [
        ("--from 11s", "took 10.00 s"),
        ("--from 5s --to 2s", "later than --from"),
        ("--from step:5 --to io:2", "leave nothing"),
        ("--from step:11", "has 10 calls"),
        ("--to solve:1", "no calls of a region solve"),
        ("--from step:0", "a number from 1"),
        ("--from 1s --all-runs", "cannot be used with"),
        ("--from soon", "such as 30s"),
    ] {
        assert_has(&desk.shell(&format!("! pmlib report energy {options}")).1, cause);
    }
}

#[test]
fn an_imported_log_has_windows_too() {
    let desk = Desk::new();
    let log: String =
        (0..=100).map(|it| format!("{it},{}\n", if it < 30 { 500 } else { 200 })).collect();
    std::fs::write(desk.path("log.csv"), format!("time (s),power (W)\n{log}")).unwrap();
    desk.shell("pmlib import log.csv -o meter");
    let report = desk.report("meter --from 40s --to 90.5s");
    assert_eq!(
        (joules(&report), support::number(&report["peak_watts"]).round()),
        (10_100.0, 200.0)
    );
}

#[test]
fn a_recording_of_format_1_gives_a_windows_total_and_says_that_it_has_no_regions() {
    let sample = support::repository().join("tests/measuring/samples/format-1.pmrec");
    let (desk, sample) = (Desk::new(), sample.display());
    let whole = desk.report(&sample.to_string());
    let half = support::number(&whole["seconds"]) / 2.0;
    let parts = ["from", "to"].map(|end| desk.report(&format!("{sample} --{end} {half:.6}s")));
    assert!(
        (parts.iter().map(joules).sum::<f64>() / joules(&whole) - 1.0).abs() < 0.01,
        "{parts:?}"
    );
    assert!(
        rows(&parts[0]).is_empty() && support::has_flag(&parts[0]["outside_regions"], "incomplete")
    );
    assert_has(&parts[0]["notes"], "only for the whole run");
}
