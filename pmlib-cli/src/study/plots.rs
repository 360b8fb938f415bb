//! The studies' plots.

use super::comparison::{Comparison, Goal, ValueSummary};
use super::findings::Drawing;
use super::model::Prediction;
use super::power::{PowerHistory, PowerPoint};
use super::statistics::Summary;
use crate::output::number::Scale;
use crate::page::{Line, LineStyle, Plot};

/// The number that a value starts with, and the rest: `2.4 GHz`.
fn number_and_unit(value: &str) -> Option<(f64, &str)> {
    let parse = |end: usize| Some((value.get(..end)?.parse::<f64>().ok()?, value[end..].trim()));
    (1..=value.len().min(32)).rev().filter_map(parse).find(|(number, _)| number.is_finite())
}

/// The rows in the order in which they are drawn. Numbers in one unit are sorted and joined by
/// lines. Other values keep their order, and are not joined.
fn arranged(rows: &[ValueSummary]) -> (Vec<&ValueSummary>, LineStyle) {
    let mut rows: Vec<_> = rows.iter().collect();
    let unit = |row: &ValueSummary| number_and_unit(&row.value).map(|(_, unit)| unit.to_owned());
    let mut units: Vec<_> = rows.iter().map(|row| unit(row)).collect();
    let are_all_numbers = units.iter().all(Option::is_some);
    units.retain(Option::is_some);
    units.dedup();
    if units.len() == 1 {
        let number =
            |row: &ValueSummary| number_and_unit(&row.value).map_or(f64::INFINITY, |it| it.0);
        rows.sort_by(|a, b| number(a).total_cmp(&number(b)));
    }
    (rows, if are_all_numbers && units.len() == 1 { LineStyle::Joined } else { LineStyle::Points })
}

pub fn of_comparison(comparison: &Comparison) -> Drawing {
    let ((rows, style), fastest) = (arranged(&comparison.rows), comparison.fastest());
    let (time, energy) = (Scale::of_seconds(fastest.seconds.mean), Scale::of(fastest.joules.mean));
    let point =
        |row: &ValueSummary| (row.seconds.mean / time.factor, row.joules.mean / energy.factor);
    let range = |it: Summary, factor: f64| {
        it.spread.map(|by| ((it.mean - by) / factor, (it.mean + by) / factor))
    };
    let best_edp = comparison.best(Goal::Edp).unwrap_or(fastest);
    let (x_label, y_label) =
        (format!("Time ({}s)", time.prefix), format!("Energy ({}J)", energy.prefix));
    let trade_off = Plot::new("Energy against time", &x_label, &y_label)
        .line("trade-off front", comparison.front().into_iter().map(point))
        .with(Line {
            name: comparison.setting.clone(),
            style: LineStyle::Points,
            points: rows.iter().copied().map(point).collect(),
            labels: rows.iter().map(|row| row.value.clone()).collect(),
            ranges: rows.iter().map(|row| range(row.joules, energy.factor)).collect(),
        })
        .with(Line {
            name: "best EDP".into(),
            style: LineStyle::Rings,
            points: vec![point(best_edp)],
            ..Line::default()
        });

    let mut by_value = Plot::new("Against the fastest value", &comparison.setting, "Percent")
        .categories(rows.iter().map(|row| &row.value));
    let figures: [fn(&ValueSummary) -> Summary; 3] = [|it| it.seconds, |it| it.joules, |it| it.edp];
    for (name, figure) in ["time", "energy", "EDP"].into_iter().zip(figures) {
        let percent = figure(fastest).mean / 100.0;
        by_value = by_value.with(Line {
            name: name.to_owned(),
            style,
            points: (0..)
                .map(f64::from)
                .zip(rows.iter().map(|row| figure(row).mean / percent))
                .collect(),
            ranges: rows.iter().map(|row| range(figure(row), percent)).collect(),
            ..Line::default()
        });
    }
    Drawing::new(format!("Time and energy by {}", comparison.setting), [trade_off, by_value])
}

/// `rows` go from the slowest clock to the fastest.
pub fn of_predictions(rows: &[Prediction]) -> Plot {
    let relative = |figure: fn(&Prediction) -> f64| {
        let fastest = rows.last().map_or(f64::NAN, figure);
        rows.iter().map(move |row| (row.ghz, figure(row) / fastest * 100.0))
    };
    Plot::new("Predicted, against the fastest clock", "Clock (GHz)", "Percent")
        .line("time", relative(|row| row.seconds))
        .line("power", relative(|row| row.watts))
        .line("energy", relative(|row| row.joules))
        .line("EDP", relative(|row| row.edp))
}

pub fn of_power(power: &PowerHistory, stop: PowerPoint, sampled: PowerPoint) -> Plot {
    let points = power.curve.iter().map(|point| (point.percent, point.watts));
    let so_far = points.clone().map(|(percent, watts)| {
        let peak = if watts.is_nan() { None } else { power.rises(percent).last() };
        (percent, peak.map_or(f64::NAN, |peak| peak.watts))
    });
    let ring = |name: &str, at: PowerPoint| Line {
        name: name.to_owned(),
        style: LineStyle::Rings,
        points: vec![(at.percent, at.watts)],
        ..Line::default()
    };
    Plot::new("Power over the run", "Share of the run (%)", "Power (W)")
        .starting_at_zero()
        .line("power", points)
        .line("peak so far", so_far)
        .with(ring("stop point", stop))
        .with(ring("peak of the sampled part", sampled))
}
