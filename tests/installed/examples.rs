//! The examples, on nodes whose true power is known.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{
    FakeNode, Program, case, repository, shared, stdout_of, succeed, with_build_lock,
};

/// From a line such as `energy: 500 J in 2.00 s, 250.0 W`.
#[track_caller]
fn assert_watts(output: &str, label: &str, truth: f64) {
    let line = output.lines().find(|line| line.starts_with(&format!("{label}: "))).expect(output);
    let watts: f64 = line.rsplit(' ').nth(1).unwrap().parse().unwrap();
    // A GPU's counter is up to 0.1 s old, and the machine may pause between a read and the clock.
    assert!((watts / truth - 1.0).abs() < 0.1, "not {truth} W: {output}");
}

fn run_on(name: &str, program: &Path, arguments: &[&str]) -> Option<String> {
    Some(stdout_of(FakeNode::from_file(case(name))?.command(program).args(arguments)))
}

#[test]
fn the_c_example_gives_the_true_watts() {
    let Some(example) = Program::build("examples/read.c", &[]) else { return };
    let truths = [
        ("rapl-wraps-three-times", "5", &[("energy", 250.0)][..]),
        ("nvml-beside-rapl", "3", &[("energy", 440.0), ("accel_energy", 300.0)]),
        ("jetson-agx-orin", "3", &[("energy", 18.3)]),
    ];
    std::thread::scope(|scope| {
        for (name, seconds, watts) in truths {
            let path = example.path();
            scope.spawn(move || {
                let Some(output) = run_on(name, &path, &[seconds]) else { return };
                watts.iter().for_each(|(label, truth)| assert_watts(&output, label, *truth));
            });
        }
    });
}

#[test]
fn the_cpp_and_fortran_examples_give_the_true_watts() {
    for source in ["examples/read.cpp", "examples/read.f90"] {
        let Some(example) = Program::build(source, &[]) else { continue };
        let Some(output) = run_on("nvml-beside-rapl", &example.path(), &[]) else { return };
        assert_watts(&output, "energy", 440.0);
    }
}

#[test]
fn the_rust_example_gives_the_true_watts() {
    let mut cargo = Command::new(env!("CARGO"));
    // `make test` has made this very build, which includes the examples. Any other has other features.
    cargo.current_dir(repository()).args(["test", "--quiet", "--workspace", "--no-run"]);
    with_build_lock(|_| succeed(&mut cargo));
    let example = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("debug/examples/read");
    let Some(output) = run_on("nvml-beside-rapl", &example, &[]) else { return };
    assert_watts(&output, "total_energy", 440.0);
}

/// A published node's files, and the C example's listing of it.
struct Listing {
    files: BTreeMap<String, String>,
    values: BTreeMap<String, f64>,
}

impl Listing {
    fn number(&self, file: &str) -> Option<f64> {
        self.files.get(file)?.split(' ').next()?.parse().ok()
    }

    /// The values of the counters with this ending, apart from the total, in rising order.
    fn sorted(&self, ending: &str) -> Vec<f64> {
        let chosen = self
            .values
            .iter()
            .filter(|(name, _)| name.ends_with(ending) && !name.starts_with("total"));
        sorted(chosen.map(|(_, value)| *value))
    }
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

fn check_published(kinds: &[&str], check: impl Fn(&str, Listing)) {
    let (Some(nodes), Some(example)) = (shared("nodes"), Program::build("examples/read.c", &[]))
    else {
        return;
    };
    let mut checked = 0;
    for entry in fs::read_dir(nodes).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if !kinds.iter().any(|kind| name.starts_with(kind)) {
            continue;
        }
        let Some(node) = FakeNode::from_file(&path) else { return };
        let output = stdout_of(node.command(example.path()).arg("0"));
        let value = |line: &str| {
            let mut words = line.split_whitespace();
            Some((words.next()?.to_owned(), words.next()?.parse().ok()?))
        };
        let text = fs::read_to_string(&path).unwrap();
        let files = text.lines().filter_map(|line| line.split_once('\t'));
        let files = files.map(|(file, content)| (file.to_owned(), content.to_owned())).collect();
        let table = output.lines().take_while(|line| !line.is_empty());
        check(name, Listing { files, values: table.filter_map(value).collect() });
        checked += 1;
    }
    assert!(checked > 0);
}

#[test]
fn the_c_example_lists_every_file_of_the_published_cray_nodes() {
    check_published(&["cray-"], |name, listing| {
        let mut expected = BTreeMap::new();
        for path in listing.files.keys() {
            let Some(file) = path.strip_prefix("/sys/cray/pm_counters/") else { continue };
            let names = match file {
                "version" | "raw_scan_hz" | "capped_energy" | "overshoot_energy" | "overshoot" => {
                    vec![]
                }
                "energy" | "power" => vec![format!("node_{file}"), format!("total_{file}")],
                "power_cap" => vec![format!("node_{file}")],
                _ => vec![file.to_owned()],
            };
            expected.extend(names.into_iter().map(|name| (name, listing.number(path).unwrap())));
        }
        assert_eq!(listing.values, expected, "{name}");
    });
}

#[test]
fn the_c_example_lists_each_zone_of_the_published_rapl_nodes_once() {
    check_published(&["rapl-", "driver-rapl"], |name, listing| {
        let zones = listing.files.iter().filter(|(path, _)| !path.contains("mmio"));
        let zones = zones.filter_map(|(path, zone)| {
            Some((zone, listing.number(&format!("{}/energy_uj", path.strip_suffix("/name")?))?))
        });
        let (mut all, mut total) = (Vec::new(), 0.0);
        for (zone, microjoules) in zones {
            // On this node each die repeats its package.
            let is_repeat =
                name.contains("duplicate") && zone.contains("-die-") && !zone.ends_with("-0");
            if (zone.starts_with("package") || zone == "dram") && !is_repeat {
                total += microjoules;
            }
            all.push(microjoules / 1e6);
        }
        assert_eq!(listing.sorted("_energy"), sorted(all.into_iter()), "{name}");
        assert_eq!(listing.values["total_energy"], total / 1e6, "{name}");
    });
}

#[test]
fn the_c_example_lists_each_rail_of_the_published_jetsons() {
    check_published(&["jetson-", "driver-ina3221"], |name, listing| {
        let mut rails = BTreeMap::new();
        for path in listing.files.keys() {
            let (folder, file) = path.rsplit_once('/').unwrap();
            let number = |file: &str| listing.number(&format!("{folder}/{file}"));
            let (label, microwatts) = match (file.strip_prefix("rail_name_"), file) {
                (Some(n), _) => (
                    file.to_owned(),
                    number(&format!("in_power{n}_input")).map(|milliwatts| milliwatts * 1e3),
                ),
                (_, "power1_input") => ("label".to_owned(), number(file)),
                (_, "curr1_input" | "curr2_input" | "curr3_input") => {
                    let n = &file[4..5];
                    let both = number(&format!("in{n}_input")).zip(number(file));
                    (
                        format!("in{n}_label"),
                        both.map(|(millivolts, milliamps)| millivolts * milliamps.max(0.0)),
                    )
                }
                _ => continue,
            };
            let label = listing.files.get(&format!("{folder}/{label}")).unwrap_or(path);
            rails.extend(microwatts.filter(|_| label != "NC").map(|it| (label.as_str(), it)));
        }
        assert_eq!(listing.sorted("_power"), sorted(rails.values().map(|it| it / 1e6)), "{name}");
        let input = ["VDD_IN", "POM_5V_IN", "VIN"].iter().find_map(|rail| rails.get(rail).copied());
        rails.remove("VDDQ_VDD2_1V8AO");
        let total = input.unwrap_or_else(|| rails.values().sum());
        assert_eq!(listing.values["total_power"], total / 1e6, "{name}");
    });
}
