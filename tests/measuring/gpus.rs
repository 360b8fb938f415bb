//! GPUs' own counters: AMD's, those inside a slower sensor, and NVML's cost to the job.

use super::*;
use crate::support::lines::{cray, folder, gpu, hwmon};
use crate::support::{assert_has, repository, succeed};

/// An Instinct GPU with `gpu_metrics` 1.3, whose fields come from these settings.
fn instinct(number: u32, id: &str, energy: &str, power: &str) -> String {
    let header = "{ticks start=120 bytes=2}{ticks start=1 bytes=1}{ticks start=3 bytes=19}";
    let metrics = format!("{header}{{{power} bytes=2}}{{{energy} bytes=96}}");
    let average = format!("{{{power} scale=1e6}}");
    hwmon(
        number,
        &format!(
            "name=amdgpu; power1_average={average}; device/device={id}; device/gpu_metrics={metrics}"
        ),
    )
}

/// 100 W idle and 500 W busy, with the power's lag that Frontier's have.
fn mi250x(counts_per_joule: u32) -> String {
    let energy =
        format!("energy idle=100 busy=500 scale={counts_per_joule} start=9000000 period=0.001");
    instinct(1, "0x7408", &energy, "power idle=100 busy=500 smooth=1.6 period=0.001")
}

#[test]
fn an_mi250xs_phases_are_right_although_its_power_lags() {
    let Some(stage) = Stage::new(&mi250x(65_536)) else { return };
    let report = stage.report_of("loop=1000,1000,0.2,6 finish");
    assert_draws(region(&report, "idle"), 100.0, 0.15);
    assert_draws(region(&report, "busy"), 500.0, 0.05);
    assert!(!report["notes"].to_string().contains("counter"), "{report:#}");
}

#[test]
fn a_counter_in_another_unit_gives_way_to_the_power_in_reports_and_recordings() {
    let Some(stage) = Stage::new(&mi250x(1000)) else { return };
    for report in [stage.report_of("+a 3 -a finish"), stage.recorded_report()] {
        let watts = [&report["mean_watts"], &report["peak_watts"]].map(number);
        assert!(watts.iter().all(|watts| (watts - 100.0).abs() < 10.0), "{report:#}");
        assert!(has_flag(region(&report, "a"), "integrated") && report["energy"]["high"].is_null());
        assert_has(&report["notes"], &["gpu0", "summed from its power reading"]);
    }
}

#[test]
fn the_recording_of_two_mi300a_gives_its_kernels_power() {
    let field = |column, rest| format!("replay file=mi300a-kernels.csv column={column} {rest}");
    let apu = |n| instinct(n, "0x74a0", &field(2 + n, "scale=65536 start=9"), &field(4 + n, ""));
    let Some(actor) = Program::build("tests/measuring/actor.c", &[]) else { return };
    let Some(node) = FakeNode::new(&(apu(0) + &apu(1))) else { return };
    let node =
        node.with_table(&repository().join("tests/data/real-sensors/mi300a-kernels.csv")).mount();
    let stage = Stage { actor, node, folder: TempDir::new().unwrap() };
    // From 2.2 to 5.1 s into the recording, the first draws 497 W and the second 135 W.
    let report = stage.report_of("2.3 +kernel 1.5 -kernel finish");
    assert_draws(region(&report, "kernel"), 632.0, 0.05);
    assert!(!report["notes"].to_string().contains("counter"), "{report:#}");
}

#[test]
fn a_call_too_short_for_a_cray_node_has_the_figures_of_its_faster_parts() {
    let node = cray(
        "energy={energy idle=500 busy=1300 period=1} J; freshness={ticks period=1}; raw_scan_hz=1",
    ) + &RAPL.replace("idle=100 busy=300", "idle=30 busy=150")
        + "\n"
        + &mi250x(65_536);
    let Some(stage) = Stage::new(&node) else { return };
    let script = "+a 1 -a busy +short 0.3 -short idle 1 finish";
    let table = succeed(stage.actor(script).env_remove("PMLIB_REPORT")).stderr;
    assert_has(&String::from_utf8(table).unwrap(), &["unresolved", "parts only, J", "only parts"]);
    let report = stage.recorded_report();
    let short = region(&report, "short");
    assert!(has_flag(short, "unresolved"));
    let gpu = short["domains"].as_array().unwrap().iter().find(|it| it["name"] == "gpu0").unwrap();
    assert!(
        (number(&gpu["energy"]["joules"]) / number(&short["seconds"]) / 500.0 - 1.0).abs() < 0.2,
        "{short:#}"
    );
}

/// Runs a shell `script` on a node with so many NVIDIA GPUs of 300 W, in which `$0` is the actor.
/// Returns the run's report and the stand-in's log of calls.
fn on_nvidia(gpus: u32, more_lines: &str, script: &str) -> Option<(Value, String)> {
    let files = "energy_mj={energy idle=300 scale=1000 start=9000 period=0.1}; power_mw=300000";
    let lines: String = (0..gpus).map(|index| gpu(index, "NVIDIA H100", files)).collect();
    let (node, actor) =
        (FakeNode::new(&(lines + more_lines))?, Program::build("tests/measuring/actor.c", &[])?);
    let place = TempDir::new().unwrap();
    let mut command = node.command("sh");
    command.args(["-c", script]).arg(actor.path()).env_remove("LD_LIBRARY_PATH");
    succeed(
        command
            .env("PMLIB_OUTPUT", place.path().join("run"))
            .env("NVML_LOG", place.path().join("log")),
    );
    Some((
        report_from(&place.path().join("run")),
        std::fs::read_to_string(place.path().join("log")).unwrap(),
    ))
}

fn domain_watts(report: &Value, name: &str) -> f64 {
    let domains = report["nodes"][0]["domains"].as_array().unwrap();
    let domain = domains.iter().find(|it| it["name"] == name).unwrap();
    domain["energy"]["joules"].as_f64().unwrap_or(0.0) / number(&report["seconds"])
}

#[test]
fn of_many_processes_only_the_one_that_polls_starts_nvml_and_opens_only_the_chosen_gpus() {
    let script = r#"export PMLIB_GPUS=1,2; "$0" +a -a threads 5 | { read -r _;
        for _ in 1 2 3 4 5; do "$0" +b 1.5 -b & done; wait; }"#;
    let Some((report, log)) = on_nvidia(4, "", script) else { return };
    assert_eq!(log.matches("init").count(), 1, "{log}");
    assert!(!log.contains("open 0") && !log.contains("open 3"), "{log}");
    assert_draws(&report, 600.0, 0.05);
}

#[test]
fn a_process_that_never_started_nvml_takes_over_from_the_one_that_did() {
    let script = r#""$0" +a -a threads 2 | { read -r _; "$0" +b 5 -b; }"#;
    let Some((report, log)) = on_nvidia(2, "", script) else { return };
    assert_eq!(log.matches("init").count(), 2, "{log}");
    assert_draws(&report, 600.0, 0.05);
}

#[test]
fn a_gpu_that_hangs_stops_no_other_and_makes_no_process_start_nvml() {
    let script = r#""$0" +a -a threads 8 | { read -r _; "$0" +b 5 -b; }"#;
    let Some((report, log)) = on_nvidia(3, &folder("/nvml/1", "call_ms=@2 60000"), script) else {
        return;
    };
    let watts = ["gpu0", "gpu1", "gpu2"].map(|name| domain_watts(&report, name));
    assert!(
        [0, 2].iter().all(|&it| (watts[it] - 300.0).abs() < 15.0) && watts[1] < 150.0,
        "{report:#}"
    );
    assert!(has_flag(&report, "incomplete") && log.matches("init").count() == 1, "{log}");
}
