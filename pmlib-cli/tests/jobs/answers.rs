//! A report's origin, its footprint and its table for a spreadsheet.

use std::collections::HashMap;

use pmlib_core::internal::report::iso_8601;
use pmlib_core::internal::time::SECOND;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::shared_nodes::write_node;
use super::support::number;
use super::synthetic::Synthetic;
use super::{Desk, assert_has};

#[track_caller]
fn assert_near(found: f64, truth: f64) {
    assert!((found / truth - 1.0).abs() < 1e-6, "{found} is not {truth}");
}

#[test]
fn the_json_says_when_and_by_what_it_was_made() {
    let desk = Desk::new();
    let before = jiff::Timestamp::now().as_second();
    desk.shell("pmlib run -o energy --json live.json -- true 'a b' \"it's\" '' -x=1");
    for report in [desk.json("live.json"), desk.report("energy")] {
        assert_eq!(report["command"], r"true 'a b' 'it'\''s' '' -x=1");
        assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
        let started: jiff::Timestamp = report["started"].as_str().unwrap().parse().unwrap();
        assert!((before..=jiff::Timestamp::now().as_second()).contains(&started.as_second()));
    }
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_start_is_written_as_jiff_writes_it(second in 0..u64::MAX / SECOND) {
        prop_assert_eq!(iso_8601(second * SECOND), jiff::Timestamp::from_second(second as i64).unwrap().to_string());
    }
}

#[test]
fn cost_and_carbon_follow_from_the_assumptions_and_none_has_a_default() {
    let desk = Desk::new();
    // 100 W for six minutes is a hundredth of a kWh.
    Synthetic::new(360, SECOND, &[&["node"]]).write(&desk.path("energy"));
    let plain = desk.report("energy");
    assert_near(number(&plain["kwh"]), 0.01);
    assert!(plain.get("cost").or(plain.get("co2_kg")).is_none());

    let options = "energy --pue 1.5 --price 0.2 --carbon 400";
    let report = desk.report(options);
    for (key, truth) in [("kwh", 0.01), ("facility_kwh", 0.015), ("cost", 0.003), ("co2_kg", 0.006)]
    {
        assert_near(number(&report[key]), truth);
    }
    assert_eq!(report["assumptions"]["pue"], 1.5);
    let table = desk.shell(&format!("pmlib report {options}")).0;
    for words in ["a PUE of 1.5", "0.2 per kWh", "400 g of CO2 per kWh", "figures are simulated"] {
        assert_has(&table, words);
    }

    let bare = desk.report("energy --price 0.2");
    assert_near(number(&bare["cost"]), 0.002);
    assert!(bare.get("co2_kg").is_none() && bare["assumptions"]["pue"].is_null());
    assert_has(&bare["assumptions"]["notes"], "Without --pue");
    for wrong in ["--pue 0.9", "--price -1", "--carbon nan"] {
        assert_has(&desk.shell(&format!("! pmlib report energy {wrong}")).1, "expected a number");
    }
}

#[test]
fn without_a_sensor_the_cost_is_unknown() {
    let desk = Desk::new();
    desk.shell("PMLIB_BACKENDS= PMLIB_SYSROOT=tmp pmlib run -o energy -- true");
    let report = desk.report("energy --price 1 --carbon 1");
    assert_eq!(["kwh", "cost", "co2_kg"].map(|key| report.get(key)), [Some(&Value::Null); 3]);
}

#[test]
fn all_runs_add_up_and_those_that_shared_a_node_count_it_once() {
    let desk = Desk::new();
    for (run, node, late, folder) in
        [("a", 0, 0, "x"), ("b", 0, 20, "x"), ("c", 0, 25, "x"), ("d", 1, 0, "y")]
    {
        let mut node = Synthetic::cray(10).on_node(node);
        (node.header.run, node.header.group) = (run.into(), u64::from(run.as_bytes()[0]));
        node.process = node.header.group;
        node.header.start += late * SECOND;
        node.header.unix_start += late * SECOND;
        node.write(&desk.path(folder));
    }
    let report = desk.report("x y x --all-runs --price 3600");
    assert_near(number(&report["energy"]["joules"]), 1000.0 + 1500.0 + 1000.0);
    assert_near(number(&report["cost"]), 3.5);
    let runs = report["runs"].as_array().unwrap();
    assert_eq!(runs.iter().map(|run| &run["run"]).collect::<Vec<_>>(), ["a", "b", "c", "d"]);
    runs.iter().for_each(|run| assert_near(number(&run["kwh"]), 1000.0 / 3.6e6));
    assert_eq!(report["peak_watts"], json!(null));
}

fn rows(desk: &Desk, options: &str) -> Vec<HashMap<String, String>> {
    let text = desk.shell(&format!("pmlib report energy --csv - {options}")).0;
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn the_csv_has_each_regions_figures_and_no_formula() {
    let (desk, mut node) = (Desk::new(), Synthetic::new(10, 10_000_000, &[&["node"]]));
    node.tree = [("step", 100), ("step/a, \"b\"", 600), ("=1+1", 300)]
        .map(|(path, own)| (path.into(), own))
        .into();
    node.write(&desk.path("energy"));
    let rows = rows(&desk, "");
    let truths = [("step", 700.0, 100.0), ("step/a, \"b\"", 600.0, 600.0), ("'=1+1", 300.0, 300.0)];
    assert_eq!(rows.len(), truths.len());
    for (row, (path, joules, own)) in rows.iter().zip(truths) {
        let cell = |name: &str| row[name].parse::<f64>().unwrap();
        assert_eq!((&*row["path"], &*row["calls"], &*row["flags"]), (path, "10", "simulated"));
        assert_eq!((cell("joules").round(), cell("self_joules").round()), (joules, own));
        assert!(cell("low") <= joules && joules <= cell("high"));
    }
    assert_has(
        &desk.shell("! pmlib report energy --csv - --json -").1,
        "both go to standard output",
    );
    assert_has(&desk.shell("! pmlib report energy --csv energy/*").1, "a recording's name");
    assert_has(&desk.shell("! pmlib report energy --csv no/such.csv").0, "Total");
}

#[test]
fn the_csv_has_nodes_on_request_and_leaves_unknown_cells_empty() {
    let desk = Desk::new();
    write_node(&desk, 0, Some(2.0));
    write_node(&desk, 1, None);
    let rows = rows(&desk, "--nodes");
    let nodes: Vec<_> = rows.iter().filter(|row| row["kind"] == "node").collect();
    let cells = |name: &str| nodes.iter().map(|row| &*row[name]).collect::<Vec<_>>();
    assert_eq!((rows.len(), cells("host")), (7, vec!["nid000000", "nid000001"]));
    assert_eq!(cells("other_load"), ["0.5", ""]);
    assert_eq!(cells("flags"), ["simulated crowded", "simulated"]);
    assert_near(cells("joules")[1].parse().unwrap(), 1000.0);
}
