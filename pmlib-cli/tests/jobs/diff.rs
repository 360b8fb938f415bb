//! `pmlib diff` on recordings and reports whose true energies are known.

use std::fs;

use serde_json::{Value, json};

use super::support::number;
use super::synthetic::Synthetic;
use super::{Desk, assert_has};

/// The node draws 100 W. Each region is given with its milliseconds in each second.
fn record(desk: &Desk, (folder, run): (&str, &str), seconds: u64, tree: &[(&str, u64)]) {
    let mut node = Synthetic::new(seconds, 10_000_000, &[&["node"]]);
    node.tree = tree.iter().map(|&(path, own)| (path.to_owned(), own)).collect();
    (node.header.run, node.header.command) = (run.into(), format!("app {}", &run[..1]));
    node.header.unix_start += u64::from(run.as_bytes()[0]);
    node.write(&desk.path(folder));
}

/// The status and the JSON.
fn diff(desk: &Desk, arguments: &str) -> (u8, Value) {
    let status =
        desk.shell(&format!("rm -f d.json; pmlib diff {arguments} --json d.json >&2; echo $?")).0;
    (status.trim().parse().unwrap(), desk.json("d.json"))
}

#[test]
fn a_region_that_grew_fails_the_check_though_the_total_did_not() {
    let desk = Desk::new();
    record(&desk, ("old", "a"), 10, &[("solve", 400), ("io", 400), ("gone", 200)]);
    record(&desk, ("new", "a"), 10, &[("solve", 600), ("io", 300), ("added", 100)]);
    desk.shell("pmlib report old --json old.json");
    for old in ["old", "old.json", "old/*.pmrec"] {
        let (status, found) = diff(&desk, &format!("{old} new"));
        let row = |it: &Value| {
            json!([
                it["path"],
                it["change_percent"].as_f64().map(|it| it.round() as i64),
                it["significant"]
            ])
        };
        let rows: Vec<_> = found["regions"].as_array().unwrap().iter().map(row).collect();
        assert_eq!(
            json!(rows),
            json!([
                ["solve", 50, true],
                ["io", -25, true],
                ["added", null, null],
                ["gone", null, null]
            ])
        );
        assert_eq!((status, row(&found["total"])), (0, json!([null, 0, false])));
    }
    for (arguments, status) in [
        ("old new --fail-above 10%", 1),
        ("old new --fail-above 60", 0),
        ("old old --fail-above 0", 0),
    ] {
        assert_eq!(diff(&desk, arguments).0, status, "{arguments}");
    }
    let (table, errors) = desk.shell("! pmlib diff old new --fail-above 10");
    ["HIGHER", "LOWER", "only in the new", "simulated"]
        .iter()
        .for_each(|it| assert_has(&table, it));
    assert_has(&errors, "higher: solve");
}

#[test]
fn repeats_decide_what_is_real_and_other_commands_are_no_repeats() {
    let desk = Desk::new();
    for (folder, lengths) in [("old", [8, 10, 12]), ("noisy", [9, 11, 13]), ("worse", [18, 20, 22])]
    {
        for (run, seconds) in ["b1", "b2", "b3"].into_iter().zip(lengths) {
            record(&desk, (folder, run), seconds, &[("solve", 1000)]);
        }
    }
    record(&desk, ("old", "a"), 60, &[("solve", 1000)]);
    for (new, percent, is_real) in [("noisy", 10.0, false), ("worse", 100.0, true)] {
        let (status, found) = diff(&desk, &format!("old {new} --fail-above 5"));
        let total = &found["total"];
        assert_eq!(
            (number(&total["change_percent"]).round(), &total["old"]["runs"]),
            (percent, &json!(3))
        );
        assert_eq!((status, &total["significant"]), (is_real.into(), &json!(is_real)));
        assert_has(&found["notes"], "not those of `app a`");
    }
}

/// With only the keys that every version has written.
fn report(energy: Value) -> String {
    json!({"format": 1, "simulated": false, "seconds": 1.0, "energy": energy, "nodes": [], "regions": []}).to_string()
}

#[test]
fn a_check_never_passes_on_figures_that_are_missing() {
    let desk = Desk::new();
    let whole = report(json!({"joules": 100.0, "low": 99.0, "high": 101.0, "flags": []}));
    fs::write(desk.path("old.json"), format!("\u{feff}{whole}\r\n")).unwrap();
    for (energy, status) in [
        (json!({"joules": 50.0, "low": 49.0, "high": null, "flags": ["incomplete"]}), 2),
        (json!({"joules": 50.0, "low": 49.0, "high": 51.0, "flags": ["partial"]}), 2),
        (json!({"joules": null, "low": null, "high": null, "flags": []}), 2),
        (json!({"joules": null, "low": 50.0, "high": 400.0, "flags": ["unresolved"]}), 2),
        (json!({"joules": null, "low": 200.0, "high": 400.0, "flags": ["unresolved"]}), 1),
    ] {
        fs::write(desk.path("new.json"), report(energy)).unwrap();
        let (found, figures) = diff(&desk, "old.json new.json --fail-above 5");
        assert_eq!((found, &figures["total"]["change_percent"]), (status, &Value::Null));
    }
}

#[test]
fn what_cannot_be_compared_is_refused_with_its_cause() {
    let desk = Desk::new();
    record(&desk, ("simulated", "a"), 2, &[]);
    fs::write(desk.path("real.json"), report(json!({"joules": 1.0}))).unwrap();
    fs::write(desk.path("other.json"), "{\"rows\": []}").unwrap();
    Synthetic::rapl(2).write(&desk.path("rapl"));
    for (new, cause) in [
        ("rapl --fail-above 5 >&2", "measured by different sensors"),
        ("real.json", "some of the runs are simulated"),
        ("other.json", "other.json is not a report"),
        ("tmp", "neither a recording nor a JSON report"),
        ("nowhere", "can't read nowhere"),
    ] {
        let (status, errors) = desk.shell(&format!("pmlib diff simulated {new}; echo $?"));
        assert_eq!(status, "2\n");
        assert_has(&errors, cause);
    }
}
