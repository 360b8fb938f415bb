//! The figures of one process. The promised accuracy is held exactly by the core's seeded
//! simulations; `make test-accuracy` measures it in real time, on a quiet machine.

use super::*;

#[test]
fn phases_near_the_counters_period_are_fitted_and_split_by_domain() {
    let Some(stage) = Stage::new(CRAY) else { return };
    let report = stage.report_of("+run loop=150,250,0.3,12 -run finish");
    for (path, watts, cpu_watts) in [("run/idle", 100.0, 40.0), ("run/busy", 300.0, 200.0)] {
        let region = region(&report, path);
        assert!(has_flag(region, "fitted") && region["energy"]["fit_low"].is_f64(), "{region:#}");
        assert_draws(region, watts, 0.12);
        let cpu =
            region["domains"].as_array().unwrap().iter().find(|it| it["name"] == "cpu").unwrap();
        let cpu_joules = cpu["energy"]["joules"].as_f64();
        assert!(
            cpu_joules
                .is_none_or(|it| (it / number(&region["seconds"]) / cpu_watts - 1.0).abs() < 0.3)
        );
    }
    assert!(!has_flag(region(&report, "run"), "fitted"));
    assert!((280.0..345.0).contains(&number(&report["peak_watts"])), "{report:#}");
}

#[test]
fn one_call_shorter_than_an_update_is_unresolved_and_the_report_says_what_to_do() {
    let Some(stage) = Stage::new(CRAY) else { return };
    let report = stage.report_of("+long 1.5 -long busy +short 0.02 -short idle finish");
    let short = region(&report, "short");
    assert!(
        short["energy"]["joules"].is_null()
            && short["edp"].is_null()
            && has_flag(short, "unresolved")
    );
    assert!(
        short["energy"]["high"].as_f64() >= Some(300.0 * number(&short["seconds"])),
        "{report:#}"
    );
    assert!(report["notes"].to_string().contains("enclosing loop"));
}

#[test]
fn rapl_gives_work_per_joule_and_the_energy_delay_product_across_a_wrap() {
    let Some(stage) = Stage::new(RAPL) else { return };
    let report = stage.report_of("+all +a 1 -a busy +b work=6e9 1 -b idle -all 1 finish");
    let (b, all) = (region(&report, "all/b"), region(&report, "all"));
    assert_draws(region(&report, "all/a"), 100.0, 0.1);
    assert_draws(b, 300.0, 0.1);
    assert_draws(&report["outside_regions"], 100.0, 0.1);
    assert_eq!(
        number(&b["edp"]) as f32,
        (number(&b["energy"]["joules"]) * number(&b["seconds"])) as f32
    );
    assert_eq!(
        number(&all["work_per_joule"]["flop"]) as f32,
        (6e9 / number(&all["energy"]["joules"])) as f32
    );
    assert_eq!(
        (&b["work"]["flop"], &report["nodes"][0]["coverage"]),
        (&6e9.into(), &"parts".into())
    );
}

#[test]
fn a_long_interval_does_not_hold_up_the_end_or_break_the_bounds() {
    let Some(stage) = Stage::new(RAPL) else { return };
    let started = std::time::Instant::now();
    support::succeed(stage.actor("+a 1 -a finish").env("PMLIB_INTERVAL", "60s"));
    assert!(started.elapsed().as_secs() < 30);
    assert_draws(&stage.own_report(), 100.0, 0.1);
}

#[test]
fn a_counter_slower_than_its_kind_keeps_its_bounds() {
    let Some(stage) = Stage::new(&RAPL.replace("period=0.001", "period=0.2")) else { return };
    let report = stage.report_of("+a 1 -a busy +b 3 -b idle 0.3 finish");
    assert_draws(region(&report, "b"), 300.0, 0.15);
}

#[test]
fn an_averaging_power_sensor_resolves_only_long_calls() {
    let meter = "/sys/class/hwmon/hwmon0/device/name\tpower_meter
        /sys/class/hwmon/hwmon0/device/power1_average\t{power idle=100 scale=1e6}
        /sys/class/hwmon/hwmon0/device/power1_average_interval\t200";
    let Some(stage) = Stage::new(meter) else { return };
    let report = stage.report_of("+long 2 -long +short 0.2 -short finish");
    let (long, short) = (region(&report, "long"), region(&report, "short"));
    assert!(
        has_flag(long, "integrated")
            && long["energy"]["low"].is_null()
            && long["energy"]["high"].is_null()
    );
    assert!((number(&long["node_watts"]) - 100.0).abs() < 1.0, "{long:#}");
    assert!(has_flag(short, "unresolved"));
}

#[test]
fn with_no_sensor_time_and_work_are_kept_and_energy_is_unknown() {
    let Some(stage) = Stage::new("/sys/kernel/uevent_seqnum\t7") else { return };
    for report in [stage.report_of("+a work=5 0.1 -a finish"), stage.recorded_report()] {
        let a = region(&report, "a");
        assert!(
            report["energy"]["joules"].is_null()
                && report["peak_watts"].is_null()
                && a["energy"]["low"].is_null()
        );
        assert!(number(&a["seconds"]) >= 0.1 && a["work"]["flop"] == 5.0 && a["calls"] == 1);
    }
}

#[test]
fn memory_and_descriptors_do_not_grow_with_calls() {
    let Some(stage) = Stage::new(RAPL) else { return };
    let mut actor = stage
        .actor("calls=3000000 1 memory files calls=20000000 1 memory files finish")
        .spawn()
        .unwrap();
    let [memory, files, later_memory, later_files] = [(); 4].map(|()| next_number(&mut actor));
    assert!(actor.wait().unwrap().success());
    assert!(
        // The estimator's first epoch takes a few megabytes. A byte for each call would be twenty.
        later_memory < memory + 10_000 && later_files == files,
        "{memory} kB, then {later_memory}"
    );
    assert_eq!(region(&stage.own_report(), "short")["calls"], 23_000_000);
}

#[test]
fn the_table_fits_a_batch_log_and_escapes_control_characters() {
    let Some(stage) = Stage::new(CRAY) else { return };
    let long = "a_very_long_name_".repeat(9);
    let script = format!("+{long} +\x1b[2J work=1e12 3 -\x1b[2J -{long} +open finish");
    let table =
        String::from_utf8(support::succeed(stage.actor(&script).env_remove("PMLIB_REPORT")).stderr)
            .unwrap();
    assert!(
        table.lines().all(|line| line.chars().count() <= 100) && !table.contains('\x1b'),
        "{table}"
    );
    for wanted in ["PMLIB_SYSROOT", "(no region)", "unfinished", "flop/J", "node_power_cap 650 W"] {
        assert!(table.contains(wanted), "no {wanted} in\n{table}");
    }
}

#[test]
fn a_report_to_dev_stdout_adds_to_the_jobs_log() {
    let Some(stage) = Stage::new(RAPL) else { return };
    let log = std::fs::File::create(stage.path("log")).unwrap();
    support::succeed(
        stage.actor("+a threads -a finish").env("PMLIB_REPORT", "/dev/stdout").stdout(log),
    );
    let log = std::fs::read_to_string(stage.path("log")).unwrap();
    let (threads, report) = log.split_once('\n').unwrap();
    assert!(threads.parse::<u32>().is_ok() && report.starts_with("Energy report"), "{log}");
}
