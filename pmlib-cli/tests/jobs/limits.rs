//! Input past each stated limit is refused within a gigabyte of address space.

use pmlib_core::internal::recording::{Batch, Figures, Header, Record, RegionFigures, Writer};
use pmlib_core::internal::time::SECOND;

use super::synthetic::Synthetic;
use super::{Desk, assert_has};

/// `script` must fail in good order. The limit on processor time ends one that would never end.
#[track_caller]
fn assert_refused(desk: &Desk, script: &str, reason: &str) {
    let (status, errors) = desk.shell(&format!("ulimit -v 1000000 -t 60; {script}; echo $?"));
    assert_eq!(status, "1\n", "{script}: {errors}");
    assert_has(&errors, reason);
}

#[track_caller]
fn assert_recording_is_refused(frames: &[u8], reason: &str) {
    let desk = Desk::new();
    Writer::open(&desk.path("energy/a@b.pmrec")).unwrap().append(frames).unwrap();
    assert_refused(&desk, "pmlib report energy", reason);
}

fn frames_of<'a>(records: impl IntoIterator<Item = Record<'a>>) -> Vec<u8> {
    let mut frames = Vec::new();
    records.into_iter().for_each(|record| record.put(1, &mut frames).unwrap());
    frames
}

fn figures_of(regions: impl Iterator<Item = RegionFigures>) -> Figures {
    let unnamed = vec![RegionFigures::default(); 2];
    Figures { regions: unnamed.into_iter().chain(regions).collect(), ..Figures::default() }
}

fn region(path: String, units: usize) -> RegionFigures {
    let work = (0..units).map(|unit| (unit.to_string(), 1.0)).collect();
    RegionFigures { path, calls: 1, work, ..RegionFigures::default() }
}

#[test]
fn too_many_sensors_or_breaks_are_refused() {
    let mut header = Synthetic::cray(1).header;
    let batch =
        |sampler| Record::Samples(Batch { stream: "node", sampler, follows: 0, samples: &[] });
    let records = [Record::Header(&header)].into_iter().chain((0..=1_000_000).map(batch));
    assert_recording_is_refused(&frames_of(records), "1,000,000 breaks");
    header.streams = vec![header.streams[0].clone(); 257];
    assert_recording_is_refused(&frames_of([Record::Header(&header)]), "256 sensors");
}

#[test]
fn a_small_recording_that_would_unpack_to_gigabytes_is_refused() {
    let (plain, long_name) = (Synthetic::cray(1).header, "x".repeat(400_000));
    let with_long_name = Synthetic::new(1, SECOND, &[&[&long_name]]).header;
    let many = figures_of((0..20_000).map(|number| region(number.to_string(), 0)));
    let deep = (1..=3000).map(|depth| region("/a".repeat(depth), depth / 3000 * 1000));
    let many_units = figures_of([region("a".into(), 300_000)].into_iter());
    for (header, figures, reason) in [
        (&with_long_name, &many, "2,000,000 figures"),
        (&plain, &figures_of(deep), "2,000,000 figures"),
        (&plain, &many_units, "1000 units of work"),
    ] {
        let frames = frames_of([Record::Header(header), Record::Figures(figures)]);
        assert_recording_is_refused(&frames, reason);
    }
}

#[test]
fn a_frame_that_claims_gigabytes_is_damage() {
    let mut head = frames_of([Record::Header(&Header::default())]);
    head[6..10].fill(0xff);
    let checksum = crc32fast::hash(&head[..22]);
    head[22..26].copy_from_slice(&checksum.to_le_bytes());
    assert_recording_is_refused(&head, "too damaged");
}

#[test]
fn huge_or_endless_tables_are_refused() {
    let desk = Desk::new();
    desk.shell("truncate -s 2G huge");
    for (script, reason) in [
        ("pmlib compare huge", "8 MiB"),
        ("pmlib import huge -o out", "1024 MiB"),
        ("pmlib import /dev/zero -o out", "64 KiB"),
        ("pmlib model fit /dev/zero --reference 2 -o out", "64 KiB"),
        ("(echo n,time,energy; yes 1,2,3) | pmlib compare -", "100000 lines"),
        ("(echo n,time,energy; echo '\"'; yes) | pmlib compare -", "never closed"),
        (
            "(seq -s, 997 | sed s/$/,n,time,energy/; yes $(yes 1 | head -1000 | paste -sd,)) | pmlib compare -",
            "8 MiB",
        ),
    ] {
        assert_refused(&desk, script, reason);
    }
}

#[test]
fn huge_endless_or_deep_json_is_refused() {
    let desk = Desk::new();
    Synthetic::cray(1).write(&desk.path("energy"));
    desk.shell("truncate -s 2G huge");
    std::fs::write(desk.path("deep"), format!("{{\"x\":{}", "[".repeat(4_000_000))).unwrap();
    for (file, reason) in [("huge", "8 MiB"), ("/dev/zero", "8 MiB"), ("deep", "this is no")] {
        let inputs = "--gips 1 --gbs 1 --cpi 1 --tpi 1 --seconds 1";
        assert_refused(&desk, &format!("pmlib model predict {file} {inputs}"), reason);
        assert_refused(&desk, &format!("pmlib report energy --idle {file}"), reason);
        desk.shell(&format!("mkdir -p study; ln -sf $(realpath {file}) study/study.json"));
        assert_refused(&desk, "pmlib sweep --values 1,2 -o study -- echo {}", "other files");
    }
}

#[test]
fn a_paraver_trace_past_a_limit_is_refused() {
    let desk = Desk::new();
    Synthetic::cray(1).write(&desk.path("energy"));
    let tasks = format!("1:1(1):1:3000000({})", "1:1,".repeat(3_000_000));
    for (header, names, reason) in [
        ("1:999999999999(1)\n", "", "100,000 nodes"),
        (&(tasks + "\n"), "", "2,000,000 tasks"),
        ("1:1(1):1:1(1:1)", "", "16 MiB"),
        ("1:1(1):1:1(1:1)\n", &format!("LEVEL NODE SIZE 1\n{}\n", "x".repeat(256)), "255 bytes"),
    ] {
        std::fs::write(desk.path("app.prv"), format!("#Paraver ():{header}")).unwrap();
        std::fs::write(desk.path("app.row"), names).unwrap();
        if !header.ends_with('\n') {
            desk.shell("truncate -s 2G app.prv");
        }
        let export = "pmlib export energy --format paraver --extrae app.prv -o out";
        assert_refused(&desk, export, reason);
    }
}

#[test]
fn endless_sensor_files_give_no_figure_and_do_not_harm_the_job() {
    let desk = Desk::new();
    desk.shell(
        "cray=sys/cray/pm_counters cores=sys/devices/system/cpu/cpu0/cpufreq
         mkdir -p $cray $cores; mkfifo $cray/power $cores/scaling_setspeed
         for file in $cray/{energy,freshness} $cores/scaling_governor; do ln -s /dev/zero $file; done
         ulimit -v 1000000; unset PMLIB_BACKENDS
         PMLIB_SYSROOT=$PWD timeout 60 pmlib run --json job.json -- true
         PMLIB_SYSROOT=$PWD PMLIB_BACKENDS=sim timeout 60 pmlib run -- true",
    );
    assert!(desk.json("job.json")["energy"]["joules"].is_null());
}

#[test]
fn a_domain_with_an_endless_name_still_gets_its_table() {
    let (desk, name) = (Desk::new(), "x".repeat(70_000));
    Synthetic::new(5, SECOND, &[&[&name], &["other"]]).write(&desk.path("energy"));
    assert_has(&desk.shell("pmlib report energy").0, "Total  1000 J");
}

#[test]
fn a_region_whose_figure_is_impossible_is_unknown() {
    let node = Synthetic::cray(5);
    for joules in [f64::NAN, f64::INFINITY, -1.0, 1e300, 1000.0] {
        let (desk, mut figures) = (Desk::new(), node.figures(5));
        figures.regions[2].energy[0][0].amount.joules = joules;
        let mut frames = Vec::new();
        Record::Figures(&figures).put(super::synthetic::PROCESS, &mut frames).unwrap();
        Writer::open(&node.write(&desk.path("energy"))).unwrap().append(&frames).unwrap();
        let regions = &desk.report("energy")["regions"];
        assert!(regions[0]["energy"]["joules"].is_null(), "{joules}: {regions}");
        assert_has(&regions[0]["energy"]["flags"], "incomplete");
        assert_eq!(regions[1]["energy"]["joules"], 100.0);
    }
}
