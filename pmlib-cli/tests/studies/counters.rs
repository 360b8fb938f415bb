use pmlib_core::internal::recording::{Header, Record, Series, SeriesKind, Writer};
use pmlib_core::internal::time::SECOND;
use tempfile::tempdir;

use crate::calls::*;

#[test]
fn a_job_keeps_its_status_and_its_energy_whether_or_not_counters_are_offered() {
    let mut call = pmlib("run --counters --json - -- sh -c");
    let output = call.arg("sleep 1; exit 3").env("PMLIB_BACKENDS", "sim").output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["energy"]["high"].as_f64() > Some(100.0));
    let expected = match report["counters"]["instructions"].as_f64() {
        Some(count) if count > 1e4 => "--gips",
        _ => "not available",
    };
    assert_has(&String::from_utf8_lossy(&output.stderr), &[expected]);
}

#[test]
fn the_models_inputs_add_up_a_nodes_ranks_and_are_the_mean_over_nodes_that_counted() {
    let folder = tempdir().unwrap();
    for (process, host) in (1..).zip(["a", "a", "b", "b", "denied"]) {
        let header =
            Header { run: "job".into(), host: host.into(), start: SECOND, ..Header::default() };
        let life = pmlib_core::internal::time::Span::new(SECOND, 11 * SECOND);
        let figures =
            pmlib_core::internal::recording::Figures { life, finished: true, ..Default::default() };
        let mut frames = Vec::new();
        Record::Header(&header).put(process, &mut frames).unwrap();
        for (name, total) in
            [("instructions", 2e10), ("cycles", 3e10), ("memory transactions", 1e8)]
        {
            let points = vec![(2 * SECOND, total / 3.0), (11 * SECOND, total)];
            let series = Series { kind: SeriesKind::Processor, name: name.into(), points };
            if host != "denied" {
                Record::Series(&series).put(process, &mut frames).unwrap();
            }
        }
        Record::Figures(&figures).put(process, &mut frames).unwrap();
        Writer::open(&Writer::path(folder.path(), "job", host)).unwrap().append(&frames).unwrap();
    }
    let text = pmlib("report . --counters").current_dir(&folder).text();
    assert_has(
        &text,
        &["--gips 4.000 --gbs", "--cpi 1.500 --tpi 0.005000 --seconds 10.00", "2 of 3 nodes"],
    );
}
