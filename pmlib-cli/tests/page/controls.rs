//! Working the charts with the mouse and the keyboard.

use crate::assert_has;
use crate::job::Job;
use crate::viewer::Viewer;

#[test]
fn a_drag_may_drift_off_its_chart_and_a_double_click_only_zooms_out() {
    let Some(mut page) = Viewer::of(&Job { nodes: 3, ..Job::default() }) else { return };
    for (from, to) in [((20.0, -1.5), (32.0, -9.0)), ((32.0, -0.5), (20.0, 2.0))] {
        page.drag("regions", from, to, 1);
        let [start, end] = page.range("power");
        assert!((start - 20.0).abs() < 0.1 && (end - 32.0).abs() < 0.1, "{start} to {end}");
        page.double_click("regions", (25.0, -0.5));
    }

    page.click("heat", (5.0, -1.5));
    page.evaluate("[...document.querySelectorAll('.power .legend button')][2].click()");
    page.drag("heat", (2.0, -0.5), (30.0, -2.5), 1);
    page.double_click("heat", (5.0, -2.5));
    assert_eq!(page.range("power"), [0.0, 60.0]);
    assert_has(&page.text(".power h3"), &["nid000001"]);
    // A hidden line stays hidden on other nodes too.
    for row in [1.5, 2.5] {
        page.click("heat", (5.0, -row));
        assert_eq!(page.text("[aria-pressed=false]"), "cpu");
        assert!(!page.hover("power", (5.0, 1000.0)).contains("\ncpu|"));
    }
}

#[test]
fn the_keyboard_reaches_every_chart_zooms_and_reads_values() {
    let Some(mut page) = Viewer::of(&Job { nodes: 3, ..Job::default() }) else { return };
    let focused = "{ const it = document.activeElement;
        it.matches('.u-over, .drawing') ? it.closest('section, .drawing').className + ' ' : '' }";
    let mut reached = String::new();
    for _ in 0..40 {
        page.press("Tab");
        reached += page.evaluate(focused).as_str().unwrap();
    }
    assert_has(
        &reached,
        &["drawing job heat regions power efficiency instructions change histogram"],
    );

    page.on_plot("power", "plot.over.focus()");
    page.press("ArrowRight");
    assert_has(&page.tooltip(), &["\nnode|2430 W|", "step/compute"]);
    page.press("ArrowRight ArrowRight ArrowRight ArrowRight + +");
    assert_has(&page.tooltip(), &["\nnode|1110 W|", "step/halo"]);
    let [from, to] = page.range("heat");
    assert!((to - from - 15.0).abs() < 1e-6 && (from..to).contains(&33.0), "{from} to {to}");
    page.press("-");
    assert!(page.range("heat")[1] > to);
    page.press("0");
    assert_eq!(page.range("heat"), [0.0, 60.0]);

    page.on_plot("heat", "plot.over.focus()");
    page.press("ArrowDown ArrowDown Enter");
    assert_has(&page.tooltip(), &["nid000002\n", "|2450 W|"]);
    assert_has(&page.text(".power h3"), &["nid000002"]);
    page.on_plot("histogram", "plot.over.focus()");
    page.press("ArrowDown");
    assert_has(&page.tooltip(), &["rank 1\n0 to 0.1 Gflop/J|40% of the time"]);
}

#[test]
fn a_tick_is_labelled_with_its_exact_time() {
    let Some(mut page) = Viewer::of(&Job::default()) else { return };
    let labels = "[[0.75, 0.25], [7.5, 2.5], [0.4, 0.2], [75, 25]].map((it) => tickText(...it))";
    assert_eq!(page.evaluate(&format!("{labels}.join()")), "0.75 s,7.5 s,0.4 s,75 s");
}
