//! Made-up jobs on several nodes.

use crate::assert_has;
use crate::job::{Job, Stop};
use crate::viewer::{Viewer, report};

#[test]
fn the_heat_map_and_the_sum_line_nodes_up_although_their_clocks_disagree() {
    let Some(mut page) = Viewer::of(&Job { nodes: 12, gap: 230..280, ..Job::default() }) else {
        return;
    };
    assert_has(&page.hover("heat", (5.0, -9.5)), &["nid000009\n", "|2520 W|2520 W|2520 W\n"]);
    assert_has(&page.hover("heat", (57.0, -1.5)), &["nid000001\n", "|750 W|750 W|750 W\n"]);
    assert_has(&page.hover("heat", (25.0, -0.5)), &["nid000000\n", "no data"]);
    let [busy, idle, gap] = [5.0, 57.0, 25.0].map(|time| page.colours("heat", (time, -0.5))[4]);
    assert!(busy[1] < 50.0 && idle[1] > 230.0 && gap == [205.0, 210.0, 216.0]);

    // 12 times 2430 W, and 10 W times 0 + 1 + ... + 11. One node's gap is the sum's.
    assert_has(&page.hover("job", (5.0, 1e4)), &["\nsum|29.82 kW|29.82 kW|29.82 kW\n"]);
    assert_has(&page.hover("job", (25.0, 1e4)), &["no data"]);

    page.drag("heat", (2.0, -3.5), (30.0, -3.5), 1);
    assert_has(&page.text(".power h3"), &["nid000000"]);
    page.click("heat", (5.0, -9.5));
    assert_has(&page.text(".power h3"), &["nid000009"]);
    assert_has(&page.hover("power", (25.0, 1000.0)), &["\nnode|2520 W|"]);
    assert_has(&page.hover("regions", (25.0, -0.5)), &["rank 18, "]);
    assert_eq!(page.range("power"), page.range("heat"));
    assert!((page.range("power")[1] - 30.0).abs() < 0.2);
    assert_has(&page.text("td"), &["nid000011"]);
}

#[test]
fn very_many_nodes_share_rows_that_keep_their_peaks_and_the_page_stays_small() {
    let folder = tempfile::tempdir().unwrap();
    Job { nodes: 300, seconds: 2, spike: Some(7), hottest: Some(77), ..Job::default() }
        .write(folder.path());
    let Some(mut page) = Viewer::of_recording(folder.path()) else { return };
    assert!(folder.path().join("page.html").metadata().unwrap().len() < 10_000_000);
    let first_row = page.hover("heat", (0.75, -0.5));
    assert_has(&first_row, &["nid000000 to nid000001\n", "|2440 W|2735 W|3030 W\n"]);
    assert_has(&page.hover("power", (0.75, 1000.0)), &["\nnode|3030 W|"]);
    assert_has(&page.hover("histogram", (0.5, -0.5)), &["rank 0 and 2 more\n"]);
    assert_has(&page.text(".timeline .note"), &["only 152 nodes are here in detail"]);

    assert_has(&page.text("option"), &["nid000001 (lowest energy)", "nid000077 (highest energy)"]);
    for (row, host) in [(38.5, "nid000077"), (149.5, "nid000298")] {
        assert_has(&page.hover("heat", (1.0, -row)), &[&format!("A click shows {host}.")]);
        page.click("heat", (1.0, -row));
        assert_has(&page.text(".power h3"), &[host]);
    }
}

#[test]
fn a_click_on_any_of_140_rows_shows_that_very_node() {
    let job = Job { nodes: 140, seconds: 2, ranks_per_node: 1, ..Job::default() };
    let Some(mut page) = Viewer::of(&job) else { return };
    assert_eq!(page.text(".toolbar option").lines().count(), 140);
    for node in [1, 70, 71, 139] {
        page.click("heat", (1.0, -0.5 - f64::from(node)));
        assert_has(&page.text(".power h3"), &[&format!("nid{node:06}")]);
        assert_has(
            &page.hover("power", (1.0, 500.0)),
            &[&format!("\nnode|{} W|", 2430 + 10 * node)],
        );
    }
}

#[test]
fn a_node_that_finished_does_not_look_like_one_that_failed() {
    let stops =
        [(1, false), (2, true)].map(|(node, is_killed)| Stop { node, second: 40, is_killed });
    let job = Job { nodes: 3, stops: stops.to_vec(), gap: 230..231, ..Job::default() };
    let Some(mut page) = Viewer::of(&job) else { return };
    let [finished, killed, restart] = [(50.0, -1.5), (50.0, -2.5), (23.05, -0.5)];
    let shown = page.hover("heat", finished);
    assert_eq!(shown, "nid000001\n40 to 60 s: the job had finished on this node\n");
    assert_has(&page.hover("heat", killed), &["no data", "40 to 60 s: the recording breaks off"]);
    assert_has(&page.hover("heat", restart), &["the sensor restarted"]);
    let colours = [finished, killed, restart].map(|at| page.colours("heat", at)[4]);
    assert_eq!(colours, [[255.0; 3], [205.0, 210.0, 216.0], [205.0, 210.0, 216.0]]);
    let notes = page.text(".job .note");
    assert_has(&notes, &["23 to 23.1 s: nid000000: the sensor", "nid000002: the recording breaks"]);
    assert!(!notes.contains("nid000001"), "{notes}");
}

#[test]
fn names_that_start_or_end_alike_are_told_apart() {
    let host = |node| format!("gpu-node-rack12-{:02}.compute.hpc.example.org", node + 1);
    let in_names = "_of_the_preconditioned_conjugate_gradient_solver";
    let Some(mut page) = Viewer::of(&Job { nodes: 4, host, in_names, ..Job::default() }) else {
        return;
    };
    let [heat, regions] = ["heat", "regions"].map(|chart| page.save(chart, "SVG"));
    for text in [page.svg_text(&heat), page.text(".toolbar option")] {
        assert_has(&text, &["-01.", "-02.", "-03.", "-04."]);
    }
    for text in [page.svg_text(&regions), page.text(".regions .legend")] {
        assert_has(&text, &["/compute", "/halo", "/output"]);
    }
    let fits = "plot.axes[1]._values.every((it) => textWidth(it) + 9 <= plot.bbox.left)";
    assert_eq!(page.on_plot("heat", fits), true);
}

#[test]
fn a_node_s_file_alone_gives_that_node_s_page() {
    let folder = tempfile::tempdir().unwrap();
    Job { nodes: 3, seconds: 2, ..Job::default() }.write(folder.path());
    let page = folder.path().join("page.html");
    report(&folder.path().join("job-4711.0@nid000002.pmrec"), &page);
    let html = std::fs::read_to_string(page).unwrap();
    assert!(html.contains("nid000002") && !html.contains("nid000001"));
}
