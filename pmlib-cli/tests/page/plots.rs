//! The plain plots that the studies draw.

use std::path::Path;
use std::process::Command;

use pmlib_cli::page::{Line, LineStyle, Page, Plot};

use crate::job::Job;
use crate::support::{clear_settings, succeed};
use crate::viewer::Viewer;
use crate::{PMLIB, assert_has};

#[test]
fn a_plot_draws_its_points_in_order_and_names_them_on_hover() {
    let best = Line {
        name: "best".into(),
        style: LineStyle::Rings,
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

/// Runs a study in `folder`, and opens its page.
fn study(folder: &Path, arguments: &[&str]) -> Option<Viewer> {
    let mut command = Command::new(PMLIB);
    succeed(clear_settings(&mut command).current_dir(folder).args(arguments).arg("--html=it.html"));
    Viewer::of_page(&folder.join("it.html"))
}

#[test]
fn a_sweep_s_points_give_their_values_in_rising_order_and_no_label_covers_another() {
    let folder = tempfile::tempdir().unwrap();
    let crowd: String = (20..30).map(|it| format!("{it},4.{it},9{it}\n")).collect();
    let table = format!("threads,seconds,joules\n16,4,900\n2,20,700\n8,6,600\n1,38,1000\n{crowd}");
    std::fs::write(folder.path().join("runs.csv"), table).unwrap();
    let Some(mut page) = study(folder.path(), &["compare", "runs.csv"]) else { return };
    let shown = page.hover("plot", (6.0, 600.0));
    assert_has(&shown, &["threads: 8\nTime (s)|6\nEnergy (J)|600\n", "also|trade-off front"]);
    assert!(page.hover("plot", (4.0, 900.0)).starts_with("threads: 16\n"));

    let rows = page.save("plot + .plot", "CSV");
    let values = rows.lines().filter_map(|row| row.strip_prefix("time,,")?.split(',').next());
    assert_eq!(values.take(5).collect::<Vec<_>>(), ["1", "2", "8", "16", "20"]);

    let saved = folder.path().join("saved.svg");
    std::fs::write(&saved, page.save("plot", "SVG")).unwrap();
    page.open(&saved);
    assert_has(&page.text("[clip-path] text"), &["16", "8"]);
    let covered = "{ const boxes = [...document.querySelectorAll('[clip-path] text')]
            .map((it) => it.getBoundingClientRect());
        const meet = (a, b) => a.left < b.right && b.left < a.right && Math.abs(a.top - b.top) < 11;
        boxes.filter((a) => boxes.some((b) => a !== b && meet(a, b))).length }";
    assert_eq!(page.evaluate(covered), 0);
}

#[test]
fn the_peak_s_plot_starts_at_the_true_power_and_breaks_at_a_gap() {
    let folder = tempfile::tempdir().unwrap();
    Job { gap: 230..280, ..Job::default() }.write(folder.path());
    let Some(mut page) = study(folder.path(), &["peak", "."]) else { return };
    assert!(page.has_ink("plot", (35.0, 2430.0)) && !page.has_ink("plot", (42.0, 2430.0)));
    for watts in [16.0, 700.0, 1200.0, 2000.0] {
        for percent in [0.0, 0.2, 38.4, 42.0, 46.7] {
            assert!(!page.has_ink("plot", (percent, watts)), "{watts} W at {percent}%");
        }
    }
    let rows = page.save("plot", "CSV");
    let watts = rows.lines().filter_map(|row| row.strip_prefix("power,,")?.split(',').nth(1));
    let watts: Vec<_> = watts.map(|it| it.parse::<f64>().ok()).collect();
    assert_eq!(watts[0], Some(2430.0));
    assert!(watts.contains(&None) && watts.iter().flatten().all(|&it| it >= 740.0));
}
