//! What every format must say, whoever reads it.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::recording::{CALLS, Node, ODD_NAME, folder_of, two_nodes};
use crate::support::{FakeNode, case, stdout_of, succeed};
use crate::{FORMATS, Found, PMLIB, assert_near, export, export_to, export_within};

fn report_of(folder: &TempDir) -> Value {
    let mut report = Command::new(PMLIB);
    report.current_dir(folder).args(["report", "energy", "--json", "-"]);
    serde_json::from_str(&stdout_of(&mut report)).unwrap()
}

/// `odd_name` is how the format writes that name.
fn tells_the_truth(format: &str, odd_name: &str) {
    let [first, second] = two_nodes();
    let folder = folder_of([first, second.simulated()]);
    succeed(&mut export(folder.path(), format));
    let Some(found) = Found::read(folder.path(), format) else { return };

    let energies = [
        ("n1", "total", 750.0),
        ("n1", "node", 750.0),
        ("n1", "cpu", 375.0),
        ("n2", "total", 900.0),
        ("n2", "package", 200.0),
        ("n2", "gpu", 700.0),
    ];
    assert_eq!(found.tracks.len(), energies.len());
    for (host, name, joules) in energies {
        let track = found.track(host, name);
        assert_near(track.joules, joules);
        // The total's power is unknown while the GPU's is, but the package's 25 J still count.
        assert_near(track.area(), if (host, name) == ("n2", "total") { 875.0 } else { joules });
        assert_eq!(track.about.contains("simulated"), host == "n2");
        assert_eq!(track.about.contains("inside node"), name == "cpu");
    }
    assert_near(report_of(&folder)["energy"]["joules"].as_f64().unwrap(), 750.0 + 900.0);

    let watts = |host, times: [f64; 5]| {
        times.map(|time| found.track(host, "total").watts_at(time).map(|it| it.round() as u32))
    };
    assert_eq!(
        watts("n1", [0.99, 1.2, 1.99, 2.01, 4.2]),
        [Some(100), None, Some(100), Some(300), None]
    );
    assert_eq!(
        watts("n2", [0.49, 0.51, 3.46, 3.48, 4.49]),
        [None, Some(250), Some(250), None, Some(250)]
    );

    let millis = |seconds: f64| (seconds * 1e3).round() as u64;
    let mut calls: Vec<_> =
        found.calls.iter().map(|it| (&*it.0, &*it.1, millis(it.2), millis(it.3))).collect();
    let named = |path| if path == ODD_NAME { odd_name } else { path };
    let mut wanted = CALLS.map(|(_, path, start, end)| ("n1", named(path), start, end)).to_vec();
    wanted.push(("n2", "solve", 1500, 3500));
    calls.sort_unstable();
    wanted.sort_unstable();
    assert_eq!(calls, wanted);
}

#[test]
fn python_reads_the_truth_from_csv() {
    tells_the_truth("csv", &format!("'{ODD_NAME}"));
}

#[test]
fn perfettos_engine_reads_the_truth() {
    tells_the_truth("perfetto", ODD_NAME);
}

#[test]
fn both_otf2_readers_read_the_truth() {
    tells_the_truth("otf2", ODD_NAME);
}

#[test]
fn ptd_accepts_a_paraver_trace_that_holds_the_truth() {
    tells_the_truth("paraver", &ODD_NAME.replace('\n', r"\n").replace('é', r"\u{e9}"));
}

#[test]
fn a_measured_jobs_export_adds_up_to_its_report() {
    let Some(node) = FakeNode::from_file(case("nvml-beside-rapl")) else { return };
    let folder = TempDir::new().unwrap();
    succeed(
        node.command(PMLIB).current_dir(&folder).args(["run", "-o", "energy", "--", "sleep", "2"]),
    );
    succeed(&mut export(folder.path(), "csv"));
    let Some(found) = Found::read(folder.path(), "csv") else { return };
    let report = report_of(&folder);
    // At the job's two ends the report allows for the sensor's delay, and a timeline doesn't.
    let assert_agrees = |found: f64, of: &Value| {
        let joules = of["energy"]["joules"].as_f64().unwrap();
        assert!((found / joules - 1.0).abs() < 0.02, "{found} J beside {of}");
    };
    let host = report["nodes"][0]["host"].as_str().unwrap();
    for domain in report["nodes"][0]["domains"].as_array().unwrap() {
        assert_agrees(found.track(host, domain["name"].as_str().unwrap()).joules, domain);
    }
    assert_agrees(found.track(host, "total").joules, &report);
    let truth = 440.0 * report["seconds"].as_f64().unwrap();
    assert!((report["energy"]["joules"].as_f64().unwrap() / truth - 1.0).abs() < 0.2, "{report}");
}

#[test]
fn nodes_whose_wall_clocks_disagree_are_lined_up_at_their_starts() {
    let node =
        |host, late| Node::new(host, 50, late, 4000).sensor(&["node"], (100, 0), |_| Some(9));
    for (late, options, start, note) in [
        (3_600_000, &[][..], 0.0, "their starts are lined up"),
        (3_600_000, &["--align", "clock"], 3600.0, ""),
        (2000, &[], 2.0, "--align start"),
        (2000, &["--align", "start"], 0.0, ""),
    ] {
        let folder = folder_of([node("n1", 0), node("n2", late)]);
        let said = succeed(export(folder.path(), "csv").args(options)).stderr;
        assert!(String::from_utf8(said).unwrap().contains(note));
        let Some(found) = Found::read(folder.path(), "csv") else { return };
        assert_near(found.track("n2", "node").steps[0].0, start);
    }
}

#[test]
fn a_recording_that_is_given_twice_counts_once() {
    let (folder, copy) = (folder_of(two_nodes()), folder_of(two_nodes()));
    let once = stdout_of(&mut export_to(folder.path(), "csv", "-"));
    let twice = stdout_of(export_to(folder.path(), "csv", "-").arg(copy.path().join("energy")));
    assert!(once.lines().count() > 400 && once == twice);
}

#[test]
fn calls_that_overlap_or_lack_their_parent_still_nest() {
    let calls = [(0, "lost/a", 0, 500), (0, "b", 100, 900), (0, "c", 600, 5000)];
    let folder = folder_of([Node::new("n1", 9, 0, 1000).calls(&calls)]);
    succeed(&mut export(folder.path(), "otf2"));
    let Some(found) = Found::read(folder.path(), "otf2") else { return };
    let spans: Vec<_> = found.calls.iter().map(|call| (&*call.1, call.2, call.3)).collect();
    assert_eq!(spans, [("b", 0.1, 0.5), ("lost/a", 0.0, 0.5), ("c", 0.6, 1.0)]);
}

#[test]
fn otf2_files_of_several_chunks_and_long_names_are_read_whole() {
    let names: Vec<_> = (0..1200).map(|index| format!("{index:4000}")).collect();
    let calls: Vec<_> =
        (0..).zip(&names).map(|(time, name)| (0, &**name, time, time + 1)).collect();
    let node = Node::new("n1", 9, 0, 12_000).sensor(&["node"], (1, 0), |time| Some(100 + time % 2));
    let folder = folder_of([node.calls(&calls)]);
    succeed(&mut export(folder.path(), "otf2"));
    assert!(fs::metadata(folder.path().join("out/traces/0.evt")).unwrap().len() > 256 << 10);
    let Some(found) = Found::read(folder.path(), "otf2") else { return };
    assert_near(found.track("n1", "total").area(), 1206.0);
    assert!(found.calls.iter().map(|call| &call.1).eq(&names));
}

#[test]
fn many_nodes_need_few_descriptors() {
    let node =
        |index| Node::new(&format!("n{index}"), 9, 0, 200).sensor(&["node"], (100, 0), |_| Some(5));
    for format in FORMATS {
        let folder = folder_of((0..100).map(node));
        succeed(&mut export_within("ulimit -n 24", folder.path(), format));
        if let Some(found) =
            (format == "paraver").then(|| Found::read(folder.path(), format)).flatten()
        {
            assert_near(found.tracks.iter().map(|track| track.joules).sum(), 200.0);
        }
    }
}

#[test]
fn a_recording_whose_steps_would_fill_the_memory_is_exported_whole() {
    let names = ["node", "a", "b", "c", "d", "e", "f", "g", "h"];
    let folder = folder_of([Node::new("n1", 9, 0, 80_000).sensor(&names, (1, 0), |_| Some(100))]);
    // The 800,000 steps alone are 32 MB.
    succeed(&mut export_within("ulimit -d 28000", folder.path(), "csv"));
    let table = fs::read_to_string(folder.path().join("out")).unwrap();
    let rows =
        table.lines().filter(|row| row.ends_with(",0.1,100,,") || row.ends_with(",0.05,50,,"));
    assert_eq!(rows.count(), 800_000);
}
