use std::fs;
use std::os::unix::process::CommandExt;

use pmlib_core::internal::recording::{Event, RecordingError, SeriesKind};

use super::*;

fn only_file(stage: &Stage) -> PathBuf {
    let files: Vec<_> =
        fs::read_dir(stage.path("recording")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 1, "{files:?}");
    files[0].clone()
}

/// Numbers may differ in their last digits.
#[track_caller]
fn assert_same(ours: &Value, theirs: &Value, place: &str) {
    match (ours, theirs) {
        (Value::Object(ours), _) => ours
            .iter()
            .for_each(|(key, it)| assert_same(it, &theirs[key], &format!("{place}.{key}"))),
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            ours.iter().zip(theirs).for_each(|(ours, theirs)| assert_same(ours, theirs, place));
        }
        (Value::Number(_), Value::Number(_)) => {
            assert!(
                (number(ours) - number(theirs)).abs() <= 1e-6 * number(ours).abs(),
                "{place}: {ours} and {theirs}"
            );
        }
        _ => assert_eq!(ours, theirs, "{place}"),
    }
}

#[test]
fn a_recording_gives_the_report_that_the_process_gave() {
    for node in [CRAY, RAPL] {
        let Some(stage) = Stage::new(node) else { return };
        let own = stage.report_of("+a 0.9 busy +b work=7 1.2 -b -a 0.8 finish");
        assert_same(&own, &stage.recorded_report(), "report");
    }
}

#[test]
fn a_recording_keeps_the_host_the_clocks_the_settings_and_traced_calls() {
    let Some(stage) = Stage::new(CRAY) else { return };
    let clocks = || (pmlib_core::internal::time::now(), pmlib_core::internal::time::unix_now());
    let before = clocks();
    support::succeed(
        stage.actor("+a +b work=3 0.5 -b +b work=4 -b -a +open 0.1").env("PMLIB_TRACE", "1"),
    );
    let node = runs_in(&stage.path("recording")).unwrap()[0].nodes().next().unwrap().unwrap();
    let (header, after) = (node.header(), clocks());
    assert_eq!(header.host, fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim());
    assert!(
        (before.0..after.0).contains(&header.start)
            && (before.1..after.1).contains(&header.unix_start)
    );
    assert_eq!(header.power_caps, [("node_power_cap".to_owned(), 650.0)]);
    assert!(header.cpu_frequency.contains(&("scaling_setspeed".into(), "2000000".into())));
    assert!(node.processes[0].finished, "an exit without pm_finish completes the recording");

    let (mut paths, mut work, mut watts) = (Vec::new(), 0.0, None);
    let replayed = node.replay(|event| match event {
        Event::Calls { calls, .. } => {
            paths.extend(calls.calls.iter().map(|call| calls.paths[call.path].clone()))
        }
        Event::Series { series, .. } if series.kind == SeriesKind::Work => {
            work = series.points.last().unwrap().1
        }
        Event::Sample { sample, .. } => watts = sample.microwatts[0].or(watts),
        _ => {}
    });
    replayed.unwrap();
    assert_eq!((paths.join(" ").as_str(), work, watts), ("a/b a/b a open", 7.0, Some(100_000_000)));
}

#[test]
fn after_a_kill_all_but_the_last_second_is_there_and_flagged() {
    let Some(stage) = Stage::new(CRAY) else { return };
    assert!(!stage.actor("+a 5 kill").status().unwrap().success());
    let report = stage.recorded_report();
    for figure in [&report, region(&report, "a")] {
        let energy = &figure["energy"];
        assert!(
            has_flag(figure, "incomplete")
                && energy["high"].is_null()
                && number(&energy["covered_seconds"]) > 3.0,
            "{report:#}"
        );
        assert!(
            (number(&energy["joules"]) / number(&energy["covered_seconds"]) - 100.0).abs() < 8.0,
            "{report:#}"
        );
    }
    assert!(report["notes"].to_string().contains("killed"));
}

#[test]
fn a_second_run_leaves_the_first_as_it_was() {
    let Some(stage) = Stage::new(RAPL) else { return };
    stage.report_of("+first -first finish");
    let (file, bytes) = (only_file(&stage), fs::read(only_file(&stage)).unwrap());
    stage.report_of("+second -second finish");
    assert_eq!(
        (fs::read(file).unwrap(), runs_in(&stage.path("recording")).unwrap().len()),
        (bytes, 2)
    );
    assert_eq!(stage.recorded_report()["regions"][0]["path"], "second");
}

#[test]
fn an_unwritable_folder_or_a_full_disk_is_reported_and_the_report_goes_on() {
    let Some(stage) = Stage::new(RAPL) else { return };
    fs::write(stage.path("file"), "").unwrap();
    let mut unwritable = stage.actor("+a 1 -a finish");
    unwritable.env("PMLIB_OUTPUT", stage.path("file/folder"));
    let mut full = stage.actor("+a 1 -a finish");
    full.env("PMLIB_INTERVAL", "1ms");
    let limit_file_size = || {
        // SAFETY: the limit is readable.
        unsafe {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 5000, rlim_max: 5000 })
        };
        Ok(())
    };
    // SAFETY: `setrlimit` is async-signal-safe.
    unsafe { full.pre_exec(limit_file_size) };
    for mut command in [unwritable, full] {
        support::succeed(&mut command);
        let report = stage.own_report();
        assert_draws(region(&report, "a"), 100.0, 0.1);
        assert!(
            report["notes"]
                .to_string()
                .contains("The recording is missing or not whole: cannot write"),
            "{report:#}"
        );
    }
}

fn sample(name: &str) -> PathBuf {
    support::repository().join("tests/measuring/samples").join(name)
}

/// Two ranks of `examples/imbalance_mpi.c` under `pmlib run`, on a pretend node of a steady 100 W.
#[test]
fn a_recording_of_format_2_opens_whole() {
    let report = report_from(&sample("format-2.pmrec"));
    assert_draws(&report, 100.0, 0.02);
    for path in ["step", "step/compute", "step/wait"] {
        assert_eq!(region(&report, path)["calls"], 40);
        assert_draws(region(&report, path), 100.0, 0.05);
    }
    assert_eq!(report["energy"]["flags"], serde_json::json!([]));
}

#[test]
fn a_recording_of_format_1_opens_whole() {
    let expected: Value =
        serde_json::from_slice(&fs::read(sample("format-1.json")).unwrap()).unwrap();
    let report = report_from(&sample("format-1.pmrec"));
    ["seconds", "energy", "nodes", "regions", "outside_regions"]
        .into_iter()
        .for_each(|key| assert_same(&expected[key], &report[key], key));
}

#[test]
fn damage_anywhere_never_raises_the_energy_and_is_always_owned_up_to() {
    let (bytes, whole) =
        (fs::read(sample("format-1.pmrec")).unwrap(), report_from(&sample("format-1.pmrec")));
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("damaged.pmrec");
    for at in (0..bytes.len()).step_by(23) {
        let mut flipped = bytes.clone();
        flipped[at] ^= 0x40;
        for damaged in [&flipped, &bytes[..at]] {
            fs::write(&file, damaged).unwrap();
            if let Err(RecordingError::TooDamaged(_)) = runs_in(&file) {
                assert!(damaged.len() < 1000);
                continue;
            }
            let report = report_from(&file);
            let (energy, truth) = (&report["energy"], &whole["energy"]);
            assert!(
                energy["low"].as_f64().is_none_or(|low| low <= number(&truth["joules"])),
                "at {at}"
            );
            assert!(
                has_flag(&report, "incomplete") || energy["joules"] == truth["joules"],
                "at {at}: {report:#}"
            );
            assert!(
                damaged.len() < bytes.len() || report["notes"].to_string().contains("damaged"),
                "at {at}"
            );
        }
    }
}
