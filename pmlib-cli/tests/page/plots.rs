//! The plain plots that the studies draw.

use pmlib_cli::page::{Line, Page, Plot, Style};

use crate::assert_has;
use crate::viewer::Viewer;

#[test]
fn a_plot_draws_its_points_in_order_and_names_them_on_hover() {
    let best = Line {
        name: "best".into(),
        style: Style::Rings,
        points: vec![(2.0, 12.0)],
        labels: vec!["<b>".into()],
        ranges: vec![Some((11.0, 16.0))],
    };
    let points = [(2.0, 20.0), (0.0, 30.0), (1.0, 10.0), (1.5, f64::NAN)];
    let plot = Plot::new("Sweep", "threads", "Energy (J)").categories(["1", "2", "all"]);
    let mut page = Page::new("Study");
    page.plot(&plot.line("energy", points).with(best)).unwrap();
    page.plot(&Plot::new("Nothing", "x", "y")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("study.html");
    page.write(&file).unwrap();

    let Some(mut page) = Viewer::of_page(&file) else { return };
    assert!(page.has_ink("plot", (0.5, 20.0)) && !page.has_ink("plot", (1.0, 25.0)));
    assert!(!page.has_ink("plot", (1.5, 15.0)), "a gap is bridged");
    assert!(page.has_ink("plot", (2.0, 15.0)), "no error bar");
    assert_has(&page.hover("plot", (1.0, 10.0)), &["energy\nthreads|2\nEnergy (J)|10\n"]);
    assert_has(&page.hover("plot", (2.0, 12.0)), &["best: <b>\nthreads|all\n"]);
}
