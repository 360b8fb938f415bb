//! Made-up jobs on several nodes.

use crate::assert_has;
use crate::job::Job;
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
    page.drag("heat", (5.0, -9.5), (5.0, -9.5), 1);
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
    Job { nodes: 300, seconds: 2, spike: Some(7), ..Job::default() }.write(folder.path());
    let Some(mut page) = Viewer::of_recording(folder.path()) else { return };
    assert!(folder.path().join("page.html").metadata().unwrap().len() < 10_000_000);
    let first_row = page.hover("heat", (0.75, -0.5));
    assert_has(&first_row, &["nid000000 to nid000001\n", "|2440 W|2735 W|3030 W\n"]);
    assert_has(&page.hover("power", (0.75, 1000.0)), &["\nnode|3030 W|"]);
    assert_has(&page.hover("histogram", (0.5, -0.5)), &["rank 0 and 2 more\n"]);
    assert_has(&page.text(".timeline .note"), &["Only 100 nodes are here in detail"]);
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
