use std::path::Path;

use serde_json::Value;
use tempfile::tempdir;

use crate::calls::*;

#[test]
fn the_peak_is_that_of_the_sampled_part_and_the_stop_point_is_where_it_is_nearly_reached() {
    let folder = tempdir().unwrap();
    let watts = |at: f64| match at {
        10.0..15.0 => 290.0,
        30.0..35.0 => 300.0,
        80.0..85.0 => 400.0,
        _ => 100.0,
    };
    import(folder.path(), "job", &power_log(0.0, 100.0, 0.02, watts)).text();
    let peak = |options: &str| pmlib(&format!("peak job {options}")).current_dir(&folder).text();
    for (options, watts, percent) in [
        ("--sample 50 --inaccuracy 5", 300.0, 10.1),
        ("--sample 50 --inaccuracy 2", 300.0, 30.1),
        ("--sample 50 --inaccuracy 0", 300.0, 30.1),
        ("--sample 100 --inaccuracy 5", 400.0, 80.1),
        ("--sample 5 --inaccuracy 5", 100.0, 0.1),
    ] {
        let figures: Value = serde_json::from_str(&peak(&format!("{options} --json -"))).unwrap();
        assert_near(&figures["peak_watts"], watts, 0.01);
        assert_near(&figures["stop_percent"], percent, 0.04);
    }
    assert_has(&peak("--sample 50 --inaccuracy 5"), &["-25.0%", "give --sample 81"]);
    assert_has(
        &pmlib("peak job --sample 0.01").current_dir(&folder).refusal(),
        &["larger --sample"],
    );
}

/// Imports a counter's log as the node `name`. It draws 100 W, and 500 W in row `spike`.
fn import_node(
    folder: &Path,
    name: &str,
    interval: f64,
    rows: impl Iterator<Item = u32>,
    spike: u32,
) {
    let row = |row: u32| {
        let joules = interval * f64::from(100 * row + if row > spike { 400 } else { 0 });
        format!("{:.2},{joules:.2}\n", interval * f64::from(row))
    };
    let log = format!("time,energy_J\n{}", rows.map(row).collect::<String>());
    import(folder, name, &log).args(["--name", name]).text();
}

#[test]
fn report_and_peak_find_the_same_peak_for_any_length_and_node_count() {
    for (nodes, interval, rows) in [
        ("a b", 0.1, 144_000),
        ("a", 0.1, 144_000),
        ("a b c d e", 0.1, 600),
        ("a b c", 2.0, 30_000),
        ("a", 2.0, 100),
    ] {
        let folder = tempdir().unwrap();
        let names = nodes.split(' ');
        names
            .clone()
            .for_each(|it| import_node(folder.path(), it, interval, 0..=rows, rows / 2 + 1));
        let call = |line: &str| pmlib(&format!("{line} {nodes}")).current_dir(&folder).text();
        let [report, peak] = ["report --json -", "peak --json -"]
            .map(|line| serde_json::from_str::<Value>(&call(line)).unwrap());
        assert_near(&report["peak_watts"], 500.0 * names.count() as f64, 0.01);
        assert_near(&peak["peak_watts"], report["peak_watts"].as_f64().unwrap(), 1e-5);
        assert_near(&report["peak_window_seconds"], interval, 1e-9);
        assert_near(&peak["peak_window_seconds"], interval, 1e-9);
        if rows < 100_000 {
            assert_eq!(call("report").contains(" W over 2 s"), interval == 2.0);
            assert_eq!(call("peak").contains("a mean over 2 s"), interval == 2.0);
        }
    }
}

#[test]
fn a_gap_in_one_node_is_drawn_as_a_gap_and_does_not_lower_the_peak() {
    let folder = tempdir().unwrap();
    import_node(folder.path(), "a", 0.1, 0..=1000, 800);
    let rows = power_log(0.0, 100.0, 0.1, |_| 100.0);
    let rows = rows.lines().enumerate().filter(|(row, _)| !(300..500).contains(row));
    let log: String = rows.map(|(_, line)| format!("{line}\n")).collect();
    import(folder.path(), "b", &log).args(["--name", "b"]).text();
    for command in ["report", "peak --html page.html"] {
        let figures = pmlib(&format!("{command} a b --json -")).current_dir(&folder).json();
        assert_near(&figures["peak_watts"], 600.0, 0.01);
    }

    let page = std::fs::read_to_string(folder.path().join("page.html")).unwrap();
    let line = &page[page.find(r#"{"name":"power""#).unwrap()..];
    let line: Value = serde_json::Deserializer::from_str(line).into_iter().next().unwrap().unwrap();
    let points: Vec<(f64, Option<f64>)> = serde_json::from_value(line["points"].clone()).unwrap();
    assert!(points.len() > 1000);
    for (percent, watts) in points {
        match percent {
            30.0..49.8 => assert_eq!(watts, None),
            ..29.7 | 50.2..79.9 | 80.3.. => assert_near(&watts.into(), 200.0, 0.01),
            _ => assert!(watts.is_none_or(|watts| watts > 199.99), "{watts:?} at {percent}%"),
        }
    }
}

#[test]
fn shortened_runs_say_that_they_are_simulated_and_this_nodes() {
    let folder = tempdir().unwrap();
    import(folder.path(), "job", &power_log(0.0, 2.0, 0.1, |_| 100.0)).text();
    let mut call = pmlib("peak job --cores 9=9s --json - -- sleep {}");
    let figures = call.env("PMLIB_BACKENDS", "sim").current_dir(&folder).json();
    assert_eq!(figures["simulated"], true);
    assert_has(&figures["notes"].to_string(), &["simulated", "this node's"]);
}

/// Profiles a workload of four equal phases with these loads, from its first half on 4 cores.
/// On 2 cores it takes 4 s and loads the node half as much.
fn shortened_run(loads: [f64; 4]) -> Option<Value> {
    let (_node, mount) = pretend_node()?;
    let folder = tempdir().unwrap();
    let watts = |at: f64| 100.0 + 200.0 * loads[((at / 0.5) as usize).min(3)];
    import(folder.path(), "job", &power_log(0.0, 2.0, 0.01, watts)).text();
    let phases = loads.map(|load| format!("echo {} > $PMLIB_SYSROOT/load; sleep 1;", load / 2.0));
    let mut call =
        pmlib("peak job --sample 70 --inaccuracy 5 --cores 2=4s --check --json - -- sh -c");
    call.args([&phases.concat(), "{}"]).env("PMLIB_SYSROOT", mount.root()).current_dir(&folder);
    Some(call.json()["runs"][0].take())
}

#[test]
fn an_early_peak_is_found_in_a_fraction_of_the_time() {
    let Some(run) = shortened_run([1.0, 0.3, 0.5, 0.2]) else { return };
    assert_near(&run["peak_watts"], 200.0, 15.0);
    assert_near(&run["error_percent"], 0.0, 8.0);
    assert!(run["saved_seconds"].as_f64() > Some(2.0), "{run}");
}

#[test]
fn a_peak_after_the_sampled_part_is_missed_and_the_check_shows_by_how_much() {
    let Some(run) = shortened_run([0.4, 0.2, 0.2, 1.0]) else { return };
    assert_near(&run["full_peak_watts"], 200.0, 15.0);
    assert_near(&run["error_percent"], -30.0, 8.0);
}
