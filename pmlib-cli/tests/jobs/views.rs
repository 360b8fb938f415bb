//! Reports of many regions: sorted, flattened, cut at a depth, and cut down to a table.

use serde_json::Value;

use super::synthetic::Synthetic;
use super::{Desk, assert_has};

/// The node draws 100 W for 10 s. Each region is given with its own milliseconds in each second.
fn desk_with(tree: &[(&str, u64)]) -> Desk {
    let (desk, mut node) = (Desk::new(), Synthetic::new(10, 10_000_000, &[&["node", "cpu"]]));
    node.tree = tree.iter().map(|&(path, own)| (path.to_owned(), own)).collect();
    node.write(&desk.path("energy"));
    desk
}

const TREE: [(&str, u64); 6] = [
    ("io", 50),
    ("io/wait", 100),
    ("step", 100),
    ("step/wait", 150),
    ("step/mg", 200),
    ("step/mg/mg", 400),
];

/// Each one's path, calls, joules and own joules.
fn rows(report: &Value) -> Vec<(&str, u64, f64, f64)> {
    let joules = |energy: &Value| energy["joules"].as_f64().unwrap().round();
    let regions = report["regions"].as_array().unwrap().iter();
    regions
        .map(|it| {
            (
                it["path"].as_str().unwrap(),
                it["calls"].as_u64().unwrap(),
                joules(&it["energy"]),
                joules(&it["self_energy"]),
            )
        })
        .collect()
}

#[test]
fn sorting_keeps_children_under_their_parents() {
    let report = desk_with(&TREE).report("energy --sort energy");
    let paths: Vec<_> = rows(&report).into_iter().map(|row| row.0).collect();
    assert_eq!(paths, ["step", "step/mg", "step/mg/mg", "step/wait", "io", "io/wait"]);
}

#[test]
fn flattening_adds_up_each_name_and_counts_recursion_once() {
    assert_eq!(
        rows(&desk_with(&TREE).report("energy --flat --sort own")),
        [
            ("mg", 20, 600.0, 600.0),
            ("wait", 20, 250.0, 250.0),
            ("step", 10, 850.0, 100.0),
            ("io", 10, 150.0, 50.0)
        ]
    );
}

#[test]
fn a_cut_gives_the_deepest_regions_their_descendants_energy() {
    let desk = desk_with(&TREE);
    assert_eq!(
        rows(&desk.report("energy --depth 1")),
        [("io", 10, 150.0, 150.0), ("step", 10, 850.0, 850.0)]
    );
    assert_eq!(rows(&desk.report("energy --depth 2"))[4], ("step/mg", 10, 600.0, 600.0));
    assert_has(&desk.shell("! pmlib report energy --depth 0").1, "--depth");
}

#[test]
fn a_table_of_hundreds_has_those_with_most_energy_under_their_real_parents() {
    let names: Vec<_> = (0..300).map(|number| format!("setup{number}")).collect();
    let small = names.iter().map(|name| (name.as_str(), 1));
    let tree: Vec<_> = small.chain([("last", 0), ("last/solve", 700)]).collect();
    let desk = desk_with(&tree);
    let table = desk.shell("pmlib report energy").0;
    assert_has(&table, "252 regions with less energy are left out");
    let lines: Vec<_> = table.lines().collect();
    let parents = lines.windows(2).filter(|pair| pair[1].starts_with("  solve "));
    assert_eq!(parents.map(|pair| &pair[0][..5]).collect::<Vec<_>>(), ["last "; 2], "{table}");
    assert_has(&desk.shell("pmlib report energy --top 400").0, "setup299");
}
