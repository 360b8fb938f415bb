use serde_json::json;
use tempfile::tempdir;

use crate::calls::*;

const JSON: [&str; 2] = ["--json", "-"];

#[test]
fn the_power9_traces_give_their_known_energies() {
    for (name, joules) in [("sensor", 4229.2), ("derived", 4255.3)] {
        let Some(path) = crate::support::shared(&format!("data/power9-10hz-{name}.dat")) else {
            return;
        };
        let report = pmlib("import -o meter --json -")
            .arg(path)
            .current_dir(tempdir().unwrap().path())
            .json();
        assert_near(&report["energy"]["joules"], joules, 0.05);
        assert_near(&report["seconds"], 19.957, 0.001);
        assert_eq!(report["energy"]["flags"], json!(["integrated"]));
    }
}

#[test]
fn a_long_log_keeps_its_energy_and_its_peak() {
    let log =
        power_log(
            1.7e9,
            10_000.0,
            1.0,
            |at| if (7000.0..7010.0).contains(&at) { 900.0 } else { 250.0 },
        );
    let report = import(tempdir().unwrap().path(), "pdu", &log).args(JSON).json();
    assert_near(&report["energy"]["joules"], 2_506_500.0, 1e-3);
    assert_near(&report["peak_watts"], 900.0, 1e-3);
    assert!(report["offset_seconds"].is_null());
}

#[test]
fn a_gap_is_flagged_and_not_bridged() {
    let log = "s,W\n0,100\n1,100\n2,100\n50,100\n51,100\n";
    let report = import(tempdir().unwrap().path(), "pdu", log).args(JSON).json();
    assert_near(&report["energy"]["joules"], 300.0, 1e-6);
    assert_near(&report["energy"]["covered_seconds"], 3.0, 1e-6);
    assert_near(&report["seconds"], 51.0, 1e-6);
    assert_has(&report["energy"]["flags"].to_string(), &["incomplete"]);
    assert_has(&report["notes"].to_string(), &["gap before line 5"]);
}

#[test]
fn a_counter_is_good_to_its_last_digit() {
    let log = "time,energy [kWh]\n0,12.40\n600,12.65\n1200,12.90\n";
    let energy = &import(tempdir().unwrap().path(), "pdu", log).args(JSON).json()["energy"];
    assert_near(&energy["joules"], 1.8e6, 1e-3);
    assert_near(&energy["low"], 1.8e6 - 36e3, 1.0);
    assert_near(&energy["high"], 1.8e6 + 36e3, 1.0);
}

fn irregular(at: f64) -> f64 {
    let busy =
        [4.0..7.0, 9.0..16.0, 20.0..21.5, 27.5..32.0].iter().any(|burst| burst.contains(&at));
    if busy { 300.0 } else { 100.0 }
}

#[test]
fn a_meter_with_its_own_clock_gain_and_baseline_is_aligned_and_compared() {
    let folder = tempdir().unwrap();
    import(folder.path(), "job", &power_log(0.0, 40.0, 0.1, irregular)).text();
    let log = power_log(1.7e9, 90.0, 0.5, |at| 1.2 * irregular(at - 23.3) + 60.0);
    let aligned = || {
        let mut command = import(folder.path(), "pdu", &log);
        command.args(["--align-to", "job"]);
        command
    };
    let figures = aligned().args(JSON).json();
    assert_near(&figures["offset_seconds"], -1.7e9 - 23.3, 0.5);
    assert_near(&figures["alignment"]["gain"], 1.2, 0.01);
    assert_near(&figures["alignment"]["baseline_watts"], 60.0, 2.0);
    assert_near(&figures["alignment"]["reference_joules"], 7200.0, 20.0);
    assert_near(&figures["alignment"]["meter_joules"], 1.2 * 7200.0 + 2400.0, 150.0);
    assert_has(&aligned().text(), &["the meter", "the recording", "+53."]);
}

#[test]
fn an_ambiguous_match_is_refused_and_nothing_is_written() {
    let folder = tempdir().unwrap();
    let periodic = |at: f64| if at % 4.0 < 2.0 { 300.0 } else { 100.0 };
    import(folder.path(), "job", &power_log(0.0, 30.0, 0.1, periodic)).text();
    let mut call = import(folder.path(), "pdu", &power_log(500.0, 90.0, 0.25, periodic));
    assert_has(&call.args(["--align-to", "job"]).refusal(), &["ambiguous", "pmlib probe"]);
    assert!(!folder.path().join("pdu").exists());
}

#[test]
fn a_real_recording_aligns_with_a_log_of_the_load_that_made_it() {
    let Some((_node, mount)) = pretend_node() else { return };
    let folder = tempdir().unwrap();
    let mut record = pmlib("probe --longest 1s --shortest 1s -o job");
    let mut record = record
        .env("PMLIB_SYSROOT", mount.root())
        .current_dir(&folder)
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let (mut edges, unix_now) =
        (Vec::new(), || pmlib_core::internal::time::unix_now() as f64 / 1e9);
    let start = unix_now();
    for (load, milliseconds) in [(1.0, 1300), (0.0, 500), (1.0, 400), (0.0, 1200)] {
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        mount.set_load(load);
        edges.push(unix_now() - start);
    }
    assert!(record.wait().unwrap().success());
    let watts = |at: f64| {
        150.0 + 260.0 * (edges.iter().filter(|&&edge| edge + 3.0 <= at).count() % 2) as f64
    };
    let log = power_log(70.0, 12.0, 0.05, watts);
    let figures = import(folder.path(), "pdu", &log).args(["--align-to", "job"]).args(JSON).json();
    let recorded = pmlib_core::internal::recording::runs_in(&folder.path().join("job")).unwrap()[0]
        .unix_start as f64
        / 1e9;
    assert_near(&figures["offset_seconds"], start - recorded - 73.0, 0.2);
}

#[test]
fn a_meter_is_never_added_to_a_jobs_own_recording() {
    let folder = tempdir().unwrap();
    import(folder.path(), "pdu", "s,W\n0,100\n1,100\n").text();
    pmlib("run -o job -- true").env("PMLIB_BACKENDS", "sim").current_dir(&folder).text();
    assert_has(&pmlib("report pdu job").current_dir(&folder).refusal(), &["count twice"]);
}

#[test]
fn two_meters_add_up_but_one_log_imported_twice_counts_once() {
    for start in [0.0, 1.7e9] {
        let folder = tempdir().unwrap();
        for (name, watts) in [("left", 100.0), ("again", 100.0), ("right", 250.0)] {
            import(folder.path(), name, &power_log(start, 10.0, 1.0, |_| watts)).text();
        }
        let report = pmlib("report left again right --json -").current_dir(&folder).json();
        assert_near(&report["energy"]["joules"], 3500.0, 1e-6);
    }
}

#[test]
fn imports_of_one_log_add_up_only_if_they_share_no_readings() {
    let folder = tempdir().unwrap();
    let log = |last_watts: u32| {
        let poll = |at| format!("{at},0,100,1\n{at},1,200,2\n{at},2,{last_watts},4\n");
        format!("time,gpu,a_W,b_W\n{}", (0..=10).map(poll).collect::<String>())
    };
    for (name, last_watts, options) in [
        ("first", 400, "--power a_W --only 0"),
        ("two", 400, "--power a_W --only 0 --only 1"),
        ("last", 400, "--power a_W --only 2"),
        ("other_column", 400, "--power b_W --only 0"),
        ("both_columns", 400, "--power a_W --power b_W --only 0"),
        ("other_log", 800, "--power a_W --only 0 --only 2"),
    ] {
        import(folder.path(), name, &log(last_watts)).args(options.split(' ')).text();
    }
    let report = |folders| {
        let mut command = pmlib(&format!("report {folders} --json -"));
        command.current_dir(&folder);
        command
    };
    for (folders, joules) in
        [("two last", 7000.0), ("first other_column", 1010.0), ("first other_log", 10_000.0)]
    {
        assert_near(&report(folders).json()["energy"]["joules"], joules, 1e-6);
    }
    for folders in ["first two", "two last first --all-runs", "both_columns other_column"] {
        assert_has(&report(folders).refusal(), &["count twice", "import the log once"]);
    }
}
