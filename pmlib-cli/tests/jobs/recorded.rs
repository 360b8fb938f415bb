//! `pmlib report` on recordings whose true energy is known: whole, damaged, missing and too large.

use std::fs;

use pmlib_core::internal::recording::{
    Figures, Header, Record, RegionFigures, Writer, runs_in, summarise,
};
use pmlib_core::internal::settings::Extent;
use pmlib_core::internal::time::SECOND;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::synthetic::Synthetic;
use super::{Desk, assert_has};

#[track_caller]
fn assert_joules(report: &Value, truth: f64) {
    let joules = report["energy"]["joules"].as_f64().unwrap();
    assert!((joules / truth - 1.0).abs() < 1e-6, "{truth} J: {report}");
}

#[test]
fn folders_are_merged_whatever_their_clocks_and_a_node_given_twice_counts_once() {
    let desk = Desk::new();
    for (folder, node) in [("a", 0), ("a", 1), ("b", 1), ("b", 2)] {
        Synthetic::cray(10).on_node(node).write(&desk.path(folder));
    }
    let report = desk.report("a b a");
    assert_joules(&report, 3000.0);
    assert_eq!((&report["seconds"], &report["energy"]["flags"]), (&json!(10.0), &json!([])));
    assert_eq!(report["regions"][0]["calls"], 30);
    assert_joules(&report["regions"][0], 600.0);
}

#[test]
fn the_latest_run_is_taken_and_another_can_be_named() {
    let desk = Desk::new();
    for (run, seconds) in [("job-9", 1), ("job-10", 2), ("job-1", 3)] {
        let mut node = Synthetic::cray(seconds);
        (node.header.run, node.header.unix_start) = (run.into(), seconds * SECOND);
        node.write(&desk.path("energy"));
    }
    assert_has(&desk.shell("pmlib report energy").1, "holds 3 runs");
    for (choice, joules) in [("", 300.0), ("--run job-1", 300.0), ("--run job-9", 100.0)] {
        assert_joules(&desk.report(&format!("energy {choice}")), joules);
    }
    assert_has(&desk.shell("! pmlib report energy --run job").1, "several runs start with job");
    assert_has(&desk.shell("! pmlib report energy --run other").1, "job-10");
    assert_has(&desk.shell("! pmlib report tmp").1, "holds no recording");
    assert_has(&desk.shell("echo {} >a.json; ! pmlib report a.json").1, "holds no recording");
    assert_has(&desk.shell("pmlib report energy/*").1, "adding up 3 different runs");
    assert_has(&desk.shell("! pmlib report nowhere").1, "cannot read nowhere");
}

#[test]
fn a_node_whose_file_is_empty_or_absent_makes_the_total_partial() {
    /// Files' names spell it otherwise.
    const RUN: &str = "mpi-prterun-n1-77@1";
    for (extent, empty_file, says) in [
        (Extent::Unknown, true, "A node is missing"),
        (Extent::Nodes(3), false, "no recording from 1 of the launch's 3 nodes"),
        (Extent::Ranks { here: 4, all: 10 }, false, "2 of the launch's 10 ranks"),
    ] {
        let desk = Desk::new();
        for number in 0..2 {
            let mut node = Synthetic::cray(2).on_node(number);
            (node.header.extent, node.header.run) = (extent, RUN.into());
            node.write(&desk.path("energy"));
        }
        if empty_file {
            fs::write(Writer::path(&desk.path("energy"), RUN, "lost"), "").unwrap();
        }
        let report = desk.report("energy");
        assert_joules(&report, 400.0);
        assert_eq!(report["energy"]["flags"], json!(["partial"]));
        assert_eq!(report["regions"][0]["energy"]["flags"], json!(["partial"]));
        assert_has(&report["notes"], says);
    }
}

#[test]
fn a_forgotten_file_name_costs_no_recording() {
    let desk = Desk::new();
    for node in 0..2 {
        Synthetic::cray(10).on_node(node).write(&desk.path("energy"));
    }
    for option in ["--json", "--html"] {
        let (_, errors) = desk.shell(&format!("! pmlib report {option} energy/*"));
        assert_has(&errors, "a recording's name");
        assert_joules(&desk.report("energy"), 2000.0);
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damage_never_adds_energy_and_never_loses_any_in_silence(
        place in 0.0..1.0,
        length in 1..3000usize,
        kind in 0..3,
    ) {
        let (folder, node) = (tempfile::tempdir().unwrap(), Synthetic::rapl(6));
        let file = node.write(folder.path());
        let mut bytes = fs::read(&file).unwrap();
        let start = (place * bytes.len() as f64) as usize;
        let stretch = start..bytes.len().min(start + length);
        match kind {
            0 => bytes.truncate(start),
            1 => bytes[stretch].iter_mut().for_each(|byte| *byte ^= 0x55),
            _ => drop(bytes.drain(stretch)),
        }
        fs::write(&file, &bytes).unwrap();
        let Ok(runs) = runs_in(folder.path()) else {
            prop_assert!(kind == 0 && start < 400, "only the loss of both headers ruins it");
            return Ok(());
        };
        let report = summarise(&runs[0]).unwrap().report();
        let joules = report.energy.joules.unwrap_or(0.0);
        prop_assert!(joules < node.joules() + 1e-6);
        prop_assert!(!report.notes.is_empty());
        if joules < node.joules() - 1e-6 {
            prop_assert!(report.energy.high.is_none(), "{}", report.to_table());
            prop_assert!(report.energy.flags.names().any(|flag| flag == "incomplete"));
        }
    }
}

#[test]
fn a_recording_past_a_limit_is_refused_within_a_gigabyte() {
    let header = Synthetic::cray(1).header;
    let with_notes = |count| Header { notes: vec![String::new(); count], ..header.clone() };
    let (huge, large, bare) = (with_notes(2 << 20), with_notes(500_000), Header::default());
    let figures =
        Figures { regions: vec![RegionFigures::default(); 200_000], ..Figures::default() };
    for (records, processes, limit) in [
        (vec![Record::Header(&huge)], 1, "1 MiB in one header"),
        (vec![Record::Header(&large)], 10, "256 MiB of headers"),
        (vec![Record::Header(&bare)], 100_001, "100,000 processes"),
        (vec![Record::Header(&header), Record::Figures(&figures)], 1, "2,000,000 figures"),
    ] {
        let (desk, mut frames) = (Desk::new(), Vec::new());
        for process in 0..processes {
            records.iter().for_each(|record| record.put(process, &mut frames).unwrap());
        }
        Writer::open(&desk.path("energy/a@b.pmrec")).unwrap().append(&frames).unwrap();
        let (status, errors) = desk.shell("ulimit -v 1000000; pmlib report energy; echo $?");
        assert_eq!(status, "1\n");
        assert_has(&errors, limit);
    }
}
