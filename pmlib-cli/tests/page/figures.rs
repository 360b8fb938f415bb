//! `pmlib report --svg`, and drawings of a window of a run.

use std::process::Command;

use pmlib_cli::page::{figure, timeline};
use pmlib_core::internal::recording::{Run, runs_in, summarise};
use pmlib_core::internal::report::Report;
use pmlib_core::region::{Energy, Flags};
use tempfile::TempDir;

use crate::job::Job;
use crate::support::{clear_settings, succeed};
use crate::viewer::Viewer;
use crate::{PMLIB, assert_has};

fn recorded(job: &Job) -> (TempDir, Run, Report) {
    let folder = tempfile::tempdir().unwrap();
    job.write(folder.path());
    let run = runs_in(folder.path()).unwrap().pop().unwrap();
    let report = summarise(&run).unwrap().report();
    (folder, run, report)
}

/// The outlines of the paths in `svg` whose attributes have `paint`.
fn outlines(svg: &str, paint: &str) -> Vec<Vec<(f64, f64)>> {
    let paths = svg.lines().filter(|line| line.contains(paint));
    let steps = paths.filter_map(|line| line.strip_prefix("<path d=\"M")?.split('"').next());
    let point =
        |text: &str| text.split_once(' ').map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap()));
    steps.flat_map(|it| it.split('M')).map(|it| it.split('L').filter_map(point).collect()).collect()
}

/// What is drawn for a region.
fn row<'a>(svg: &'a str, path: &str) -> &'a str {
    svg.split(&format!("<g><title>{path}: ")).nth(1).unwrap().split("</g>").next().unwrap()
}

/// Turns a place on an axis into a value, by two of the axis's ticks: the last with those labels.
fn axis(svg: &str, coordinate: &str, ticks: [f64; 2]) -> impl Fn(f64) -> f64 + use<> {
    let place = |tick: f64| {
        let is_tick = |line: &&str| {
            let anchor = if coordinate == "x" { "middle" } else { "end" };
            line.ends_with(&format!(">{tick}</text>")) && line.contains(anchor)
        };
        let line = svg.lines().rfind(is_tick).unwrap_or_else(|| panic!("no tick at {tick}"));
        let number = line.split(&format!(" {coordinate}=\"")).nth(1).unwrap().split('"').next();
        // Text stands on a line below its middle.
        number.unwrap().parse::<f64>().unwrap() - if coordinate == "y" { 4.0 } else { 0.0 }
    };
    let [first, second] = ticks.map(place);
    move |at| ticks[0] + (ticks[1] - ticks[0]) * (at - first) / (second - first)
}

const TOTAL: &str = "stroke-width=\"1.4\"";

#[test]
fn the_bars_and_the_line_stand_at_the_true_energy_and_power() {
    let (folder, _, report) = recorded(&Job::default());
    let mut command = Command::new(PMLIB);
    clear_settings(&mut command).current_dir(&folder);
    succeed(command.args(["report", ".", "--svg", "figure.svg"]));
    let svg = std::fs::read_to_string(folder.path().join("figure.svg")).unwrap();
    let (regions, power) = svg.split_once("Power of nid000000 (simulated").unwrap();
    assert_has(regions, &["Energy by region (simulated", "Energy (kJ)"]);

    let kilojoules = axis(regions, "x", [0.0, 100.0]);
    for (path, truth) in [("step", 108.57), ("step/compute", 87.48), ("step/output", 11.1)] {
        let drawn = kilojoules(outlines(row(regions, path), "fill=\"#")[0][1].0);
        assert!((drawn - truth).abs() < 0.02 * truth, "{path} has {drawn} kJ");
        let energy = report.regions.iter().find(|it| it.path == path).unwrap().energy;
        let interval = &outlines(row(regions, path), "stroke=")[0];
        for (end, joules) in interval.iter().zip([energy.likely_low, energy.likely_high]) {
            assert!((kilojoules(end.0) - joules.unwrap() / 1e3).abs() < 0.01);
        }
    }

    let (time, watts) = (axis(power, "x", [0.0, 60.0]), axis(power, "y", [0.0, 2000.0]));
    let line = outlines(power, TOTAL).pop().unwrap();
    assert!(time(line[0].0).abs() < 0.01 && (time(line[line.len() - 1].0) - 60.0).abs() < 0.01);
    for (x, y) in line {
        let phases = [(0.0..12.0, 2430.0), (12.0..15.0, 1110.0), (15.0..20.0, 740.0)];
        let near = [-0.06, 0.06].map(|by| (time(x) + by).rem_euclid(20.0));
        let truth = near.map(|at| phases.iter().find(|it| it.0.contains(&at)).unwrap().1);
        assert!(truth.iter().any(|truth| (watts(y) - truth).abs() < 1.0) || truth[0] != truth[1]);
    }
    assert_has(power, &[">halo<", ">accel3<"]);
}

#[test]
fn what_is_unknown_has_no_bar_and_what_overlaps_is_hollow() {
    let (_folder, run, mut report) = recorded(&Job { seconds: 20, ..Job::default() });
    let mut bounds = Energy::default();
    (bounds.low, bounds.high, bounds.flags) = (Some(1e3), Some(9e3), Flags::UNRESOLVED);
    report.regions[1].energy.flags |= Flags::OVERLAPPING;
    report.regions[2].energy = bounds;
    report.regions[3].energy = Energy::default();
    let svg = figure(&run, &report, None).unwrap();
    for path in ["step/compute", "step/halo", "step/output"] {
        assert_eq!(outlines(row(&svg, path), "fill=\"#").len(), 0, "{path} has a bar");
    }
    assert_has(row(&svg, "step/halo"), &[">unresolved<", "dasharray"]);
    assert!(
        row(&svg, "step/output").contains(">unknown<")
            && !row(&svg, "step/output").contains("<path")
    );
    assert_has(&svg, &["overlapping, in no sum", "[a] overlaps other regions"]);
}

#[test]
fn a_window_is_all_that_the_figure_draws_and_the_page_opens_on_it() {
    let in_names = "<b>&\"\u{ffff}\u{1}";
    let (folder, run, report) =
        recorded(&Job { nodes: 2, gap: 230..280, in_names, ..Job::default() });
    let window = Some((20.0, 34.0));
    let svg = figure(&run, &report, window).unwrap();
    let power = svg.split_once("Power of all 2 nodes").unwrap().1;
    let (time, watts) = (axis(power, "x", [20.0, 34.0]), axis(power, "y", [0.0, 4000.0]));
    let ends = |run: &Vec<(f64, f64)>| {
        [run[0], run[run.len() - 1]].map(|(x, y)| ((10.0 * time(x)).round(), watts(y).round()))
    };
    let runs: Vec<_> = outlines(power, TOTAL).iter().skip(1).map(ends).collect();
    assert_eq!(runs, [[(200.0, 4870.0), (230.0, 4870.0)], [(280.0, 4870.0), (340.0, 2230.0)]]);
    assert!(power.contains(">halo<") && !power.contains("output"));

    let file = folder.path().join("page.html");
    timeline(&run, &report, window).unwrap().write(&file).unwrap();
    let Some(mut page) = Viewer::of_page(&file) else { return };
    let text = page.svg_text(&svg).replace('\n', " ");
    assert_has(&text, &["Gap from 23 to 28 s: nid000000<b>&", "from 20 to 34 s: "]);
    assert_eq!([page.range("job"), page.range("power")], [[20.0, 34.0]; 2]);
    assert_has(&page.text("body > p"), &["The figures are for 20 to 34 s of the run"]);
    page.double_click("power", (30.0, 500.0));
    assert_eq!(page.range("job"), [0.0, 60.0]);
}
