//! A made-up node, whose every figure is known.

use serde_json::json;

use crate::assert_has;
use crate::job::{Job, Stop};
use crate::viewer::Viewer;

#[test]
fn lines_and_tooltips_give_the_true_power_and_what_follows_from_it() {
    let Some(mut page) = Viewer::of(&Job::default()) else { return };
    assert_has(
        &page.hover("power", (5.0, 1000.0)),
        &[
            "\nnode|2430 W|2430 W|2430 W\n",
            "\nwithout accelerators|430 W|430 W|430 W\n",
            "\ncpu|150 W|150 W|150 W\ncpu, reading|153 W|153 W|153 W\n",
            "\naccel3|500 W|",
            "\nstep/compute|12 s\n",
        ],
    );
    assert_has(
        &page.hover("power", (33.5, 500.0)),
        &["\nnode|1110 W|1110 W|1110 W\n", "step/halo|3 s"],
    );
    assert_has(&page.hover("power", (33.5, 600.0)), &["\nnode, reading|1132 W|"]);
    for (time, watts) in [(5.0, 2430.0), (33.5, 1110.0), (57.0, 740.0), (5.0, 500.0)] {
        assert!(page.has_ink("power", (time, watts)), "no line at {time} s and {watts} W");
    }
    assert!(!page.has_ink("power", (5.0, 1110.0)) && !page.has_ink("power", (57.0, 2430.0)));

    // From 2430 to 1110 W in a tenth of a second.
    assert_has(&page.hover("change", (12.05, 0.0)), &["\nchange|-13.2 kW/s|"]);
    assert_has(&page.hover("change", (5.0, 0.0)), &["\nchange|0 W/s|0 W/s|0 W/s\n"]);
    assert_has(&page.hover("instructions", (5.0, 1e9)), &["\ninstructions|3 G/s|3 G/s|3 G/s\n"]);
    assert_has(&page.hover("regions", (17.0, -1.5)), &["rank 0, ", "\nstep/output|5 s\n"]);
    assert_has(&page.hover("regions", (17.0, -2.5)), &["rank 1, ", "\nstep|20 s\n"]);

    // 3 Tflop/s at 2430 W; each rank has half of the power, and computes for 60% of the time.
    assert_has(&page.hover("efficiency", (5.0, 1e8)), &["\nefficiency|1.23"]);
    assert_has(
        &page.hover("histogram", (8.5, -0.5)),
        &["rank 0\n0.8 to 0.9 Gflop/J|60% of the time"],
    );
    assert_has(&page.hover("histogram", (16.5, -1.5)), &["rank 1\n1.6 to 1.7 Gflop/J|60% of"]);
    assert_has(&page.hover("histogram", (0.5, -0.5)), &["rank 0\n0 to 0.1 Gflop/J|40% of"]);

    assert_has(&page.text(".warning"), &["simulated"]);
    assert!(page.text("section h3").lines().all(|title| title.ends_with("simulated")));
}

#[test]
fn zooming_moves_every_chart_and_a_single_sample_s_peak_survives_it() {
    let job = Job { seconds: 3600, ranks_per_node: 1, spike: Some(18_070), ..Job::default() };
    let Some(mut page) = Viewer::of(&job) else { return };
    assert!(page.has_ink("power", (1807.05, 3000.0)) && !page.has_ink("power", (1790.0, 3000.0)));
    let mut width = 3600.0;
    while width > 2.0 {
        let near = (-1..=1).map(|pixels| 1807.05 + f64::from(pixels) * width / 1100.0);
        let near: String = near.map(|time| page.hover("power", (time, 1000.0))).collect();
        assert_has(&near, &["|3030 W\n"]);
        assert!(page.has_ink("power", (1807.05, 3000.0)), "no peak in {width} s");
        width /= 10.0;
        page.drag("power", (1807.05 - width / 2.0, 1000.0), (1807.05 + width / 2.0, 1000.0), 1);
        let [from, to] = page.range("power");
        assert!((to - from - width).abs() < 0.03 * width, "{from} to {to} is not {width} s");
        assert_eq!([page.range("regions"), page.range("change")], [[from, to]; 2]);
    }
    assert_has(&page.hover("power", (1807.05, 1000.0)), &["|3030 W\n", "|1100 W\n"]);

    let [from, to] = page.range("power");
    let wheel = |modifiers: u8| json!({"deltaX": 0, "deltaY": 100, "modifiers": modifiers});
    page.mouse("mouseWheel", "power", (1807.05, 1000.0), wheel(2));
    let wider = page.range("change");
    assert!(wider[0] < from && wider[1] > to, "Ctrl and the wheel gave {wider:?}");
    page.mouse("mouseWheel", "power", (1807.05, 1000.0), wheel(8));
    assert!(page.range("change")[0] > wider[0], "Shift and the wheel moved nothing");
    page.double_click("power", (1807.05, 1000.0));
    assert_eq!(page.range("regions"), [0.0, 3600.0]);
}

#[test]
fn a_gap_is_drawn_as_nothing_and_marked_with_its_time_and_cause() {
    let job = Job { gap: 230..280, is_traced: false, has_parts_only: true, ..Job::default() };
    let Some(mut page) = Viewer::of(&job) else { return };
    assert_has(&page.hover("power", (25.0, 1000.0)), &["\ntotal||no data|\n", "\ncpu||no data|\n"]);
    let cause = "23 to 28 s: the sensor could not be read (accel0)";
    assert_has(&page.text(".power .note"), &[cause]);
    assert_ne!(page.colours("power", (26.3, 1200.0))[4], page.colours("power", (29.3, 1200.0))[4]);
    assert_has(&page.hover("efficiency", (25.0, 1e8)), &["no data"]);
    assert_has(&page.hover("change", (28.05, 0.0)), &["no data"]);
    for watts in [0.0, 150.0, 500.0, 2230.0] {
        assert!(!page.has_ink("power", (26.3, watts)), "a line at {watts} W crosses the gap");
    }
    assert_has(
        &page.hover("power", (29.0, 1000.0)),
        &["\ntotal|2230 W|2230 W|2230 W\n", "\nwithout accelerators|230 W|230 W|230 W\n"],
    );
    assert_has(&page.hover("histogram", (18.5, -0.5)), &["power unknown|10% of the time"]);
    assert_has(&page.text(".timeline .note"), &["PMLIB_TRACE=1"]);
    assert_has(&page.text("body > p"), &["[1] incomplete: "]);
    assert_has(&page.text(".headline"), &["[1]"]);
}

#[test]
fn a_restart_shorter_than_a_pixel_is_marked_and_a_healthy_run_has_no_mark() {
    let job = Job { seconds: 600, gap: 3050..3051, ..Job::default() };
    let Some(mut page) = Viewer::of(&job) else { return };
    let cause = "305 to 305.1 s: the sensor restarted or its counter jumped";
    assert_eq!(page.text(".power .note"), format!("Gap from {cause}."));
    assert_has(&page.hover("power", (305.05, 1000.0)), &[cause]);
    assert!(page.colours("power", (305.05, 1200.0)).contains(&[251.0, 227.0, 224.0]));
    page.show(&Job::default());
    assert_eq!(page.text(".power .note"), "");
}

#[test]
fn work_is_drawn_only_where_the_region_that_got_it_was_open() {
    let Some(mut page) = Viewer::of(&Job { is_traced: false, ..Job::default() }) else { return };
    for time in [0.3, 11.7, 20.2, 31.7] {
        assert_has(&page.hover("efficiency", (time, 1e8)), &["|1.23", "\nstep/compute|"]);
    }
    for time in [12.3, 19.7, 59.0] {
        assert_has(&page.hover("efficiency", (time, 1e8)), &["|0 flop/J|0 flop/J|0 flop/J\n"]);
    }

    // Format 1 doesn't say when that was.
    page.show(&Job { is_format_1: true, ..Job::default() });
    assert_has(&page.hover("efficiency", (5.0, 1e8)), &["|1.23"]);
    assert_has(&page.hover("regions", (17.0, -1.5)), &["\nstep/output|5 s\n"]);
}

#[test]
fn the_regions_in_which_a_job_was_killed_are_drawn_to_the_end() {
    let job = Job { stops: vec![Stop { node: 0, second: 34, is_killed: true }], ..Job::default() };
    let Some(mut page) = Viewer::of(&Job { ranks_per_node: 1, ..job.clone() }) else { return };
    let open = "|still open when its recording ends\n";
    assert_has(&page.hover("regions", (33.9, -0.5)), &["rank 0, ", &format!("\nstep{open}")]);
    assert_has(&page.hover("regions", (33.9, -1.5)), &[&format!("\nstep/halo{open}")]);
    assert_has(&page.hover("regions", (19.0, -0.5)), &["\nstep|20 s\n"]);
    assert_has(&page.hover("regions", (25.0, -1.5)), &["\nstep/compute|12 s\n"]);

    // The recording doesn't say which of several ranks had them.
    page.show(&job);
    let shown = page.hover("regions", (33.9, -5.5));
    assert_has(&shown, &["all workers, ", &format!("\nstep/halo{open}")]);
    assert_has(&page.hover("power", (33.9, 500.0)), &[&format!("\nstep/halo{open}")]);
}

#[test]
fn names_stay_text() {
    let name = "</script><img src=x onerror=alert(1)><!--\"'`${x}&amp;\\\u{2028}é";
    let Some(mut page) = Viewer::of(&Job { nodes: 2, in_names: name, ..Job::default() }) else {
        return;
    };
    let named = |start: &str| format!("{start}{name}");
    assert_has(&page.text("h1"), &[&named("solver")]);
    assert_has(&page.text("option"), &[&named("nid000001")]);
    assert_has(&page.text("td"), &[&named("nid000001")]);
    assert_has(&page.text("h3"), &[&named("nid000000"), &named("flop")]);
    assert_has(&page.hover("power", (5.0, 1000.0)), &[&named("memory"), "<img src=x onerror"]);
    assert_has(&page.hover("heat", (5.0, -1.5)), &[&named("nid000001")]);
    assert_has(&page.hover("regions", (5.0, -0.5)), &["step<\\/script><img"]);
    assert_has(&page.text(".drawing title"), &["step<\\/script><img"]);
    for chart in ["drawing", "heat", "regions", "power"] {
        let saved = page.save(chart, "SVG");
        page.svg_text(&saved);
    }
    assert_eq!(page.evaluate("document.querySelectorAll('img').length"), 0);
}
