//! Energy by region as bars with their intervals, for the page and for `--svg`.

use pmlib_core::internal::report::{NO_REGION, RegionReport, Report, Unit, name_of};
use pmlib_core::region::{Energy, Flags};
use serde_json::{Value, json};

use super::labels::shortened;
use super::svg::{Anchor, Axis, FAINT_INK, INK, Paint, Svg, Swatch, WIDTH, text_width};
use crate::output::escaped;

pub const TITLE: &str = "Energy by region";

const ROW_HEIGHT: f64 = 19.0;
const LABEL_LETTERS: usize = 28;
const INDENT: f64 = 10.0;
const MOST_INDENTS: usize = 6;

const OWN: Paint = Paint::Fill("#5aa5d6");
const WITH_INNER: Paint = Paint::Fill("#c6dff0");
const OVERLAPPING: Paint = Paint::Stroke("#d55e00", 1.0);
const INTERVAL: Paint = Paint::Stroke(INK, 1.0);
const BOUNDS: Paint = Paint::Dashes(FAINT_INK);

const FOOTNOTES: [(Flags, &str); 8] = [
    (Flags::FITTED, "fitted (~) over many calls"),
    (Flags::INTEGRATED, "summed from power samples"),
    (Flags::INCOMPLETE, "incomplete: part of the time is missing, so the true energy is higher"),
    (Flags::PARTIAL, "partial: a sensor or node could not be read"),
    (Flags::SHARED, "shared with workers in other regions"),
    (Flags::UNFINISHED, "unfinished: a call got no end"),
    (Flags::OVERLAPPING, "overlaps other regions, so it is in no sum"),
    (Flags::CROWDED, "crowded: other work on the node is in the figure"),
];

/// The same rows as in the report's table.
fn rows(report: &Report) -> Vec<&RegionReport> {
    report.shown_regions().into_iter().chain([&report.outside]).collect()
}

fn path_of(region: &RegionReport) -> String {
    if region.path.is_empty() { NO_REGION.to_owned() } else { escaped(&region.path).into() }
}

fn own_joules(region: &RegionReport) -> Option<f64> {
    if region.path.is_empty() { region.energy.joules } else { region.own_energy.joules }
}

/// The 95% interval of a figure or, where there is no figure, the hard bounds.
fn range(energy: &Energy) -> Option<((f64, f64), Paint)> {
    match energy.joules {
        Some(_) => Some((energy.likely_low.zip(energy.likely_high)?, INTERVAL)),
        None => Some((energy.low.zip(energy.high)?, BOUNDS)),
    }
}

/// As the report's table has it: `326.0 ± 3.3 J`.
pub fn figure(energy: &Energy, unit: Unit) -> String {
    match unit.error(energy) {
        Some(error) => format!("{} ± {error} {}J", unit.number(energy), unit.prefix),
        None => unit.with_name(energy),
    }
}

/// The bars of a region, each with its joules.
fn bars(region: &RegionReport) -> Vec<(f64, Paint)> {
    let Some(joules) = region.energy.joules else { return Vec::new() };
    match own_joules(region) {
        _ if region.energy.flags.has(Flags::OVERLAPPING) => vec![(joules, OVERLAPPING)],
        Some(own) if own >= joules * (1.0 - 1e-9) => vec![(joules, OWN)],
        Some(own) => vec![(joules, WITH_INNER), (own, OWN)],
        None => vec![(joules, WITH_INNER)],
    }
}

fn legend(svg: &mut Svg, rows: &[&RegionReport]) {
    let ranges = rows.iter().filter_map(|row| Some(range(&row.energy)?.1));
    let used: Vec<_> = rows.iter().flat_map(|row| bars(row)).map(|it| it.1).chain(ranges).collect();
    let entries = [
        (Swatch::Block as fn(Paint) -> Swatch, OWN, "own energy"),
        (Swatch::Block, WITH_INNER, "with inner regions"),
        (Swatch::Block, OVERLAPPING, "overlapping, in no sum"),
        (Swatch::Interval, INTERVAL, "95% interval"),
        (Swatch::Interval, BOUNDS, "bounds only"),
    ];
    let entries = entries.into_iter().filter(|(_, paint, _)| used.contains(paint));
    svg.legend(entries.map(|(swatch, paint, name)| (swatch(paint), name)));
}

/// `report` has regions.
pub fn draw(svg: &mut Svg, report: &Report) {
    let (rows, unit) = (rows(report), Unit::for_total(&report.energy));
    let occurs = |(flag, _): &(Flags, _)| rows.iter().any(|row| row.energy.flags.has(*flag));
    let footnotes: Vec<_> = ('a'..).zip(FOOTNOTES.into_iter().filter(occurs)).collect();
    let caption = |row: &&RegionReport| {
        let marks = footnotes.iter().filter(|(_, (flag, _))| row.energy.flags.has(*flag));
        let marks: Vec<_> = marks.map(|(letter, _)| letter.to_string()).collect();
        let marks =
            if marks.is_empty() { String::new() } else { format!(" [{}]", marks.join(",")) };
        figure(&row.energy, unit) + &marks
    };
    let captions: Vec<_> = rows.iter().map(caption).collect();
    let paths: Vec<_> = rows.iter().map(|row| path_of(row)).collect();
    let labels = shortened(paths.iter().map(|path| name_of(path)), LABEL_LETTERS);
    let indent = |row: &RegionReport| INDENT * row.depth.min(MOST_INDENTS) as f64;

    let label_ends = rows.iter().zip(&labels).map(|(row, label)| indent(row) + text_width(label));
    let left = label_ends.fold(40.0, f64::max).min(0.45 * WIDTH) + 10.0;
    let right = WIDTH - captions.iter().map(|it| text_width(it)).fold(0.0, f64::max) - 14.0;
    let ends = |it: &Energy| it.joules.into_iter().chain(range(it).map(|((_, high), _)| high));
    let most = rows.iter().flat_map(|row| ends(&row.energy)).fold(0.0, f64::max);
    let axis = Axis { values: (0.0, most / unit.joules), pixels: (left, right) };

    svg.heading(TITLE, report.simulated);
    legend(svg, &rows);
    let top = svg.bottom;
    svg.bottom += ROW_HEIGHT * rows.len() as f64;
    if most > 0.0 {
        svg.horizontal_axis(axis, top, &format!("Energy ({}J)", unit.prefix));
    }
    let place = |joules: f64| if most > 0.0 { axis.place(joules / unit.joules) } else { left };
    for (index, row) in rows.iter().enumerate() {
        let y = top + ROW_HEIGHT * (index as f64 + 0.5);
        svg.titled(&format!("{}: {}", paths[index], figure(&row.energy, unit)), |svg| {
            svg.text((indent(row), y), Anchor::Start, INK, &labels[index]);
            for (joules, paint) in bars(row) {
                svg.rectangle((left, y - 6.5), (place(joules), y + 6.5), paint);
            }
            if let Some(((low, high), paint)) = range(&row.energy) {
                svg.interval((place(low), place(high)), y, paint);
            }
            svg.text((right + 12.0, y), Anchor::Start, INK, &captions[index]);
        });
    }

    let mut notes =
        Vec::from_iter(footnotes.iter().map(|(it, (_, text))| format!("[{it}] {text}.")));
    if let more @ 1.. = report.regions.len() + 1 - rows.len() {
        notes.push(format!("{more} regions with less energy are left out."));
    }
    if rows.iter().any(|row| range(&row.energy).is_some()) {
        notes.push("Intervals don't cover the sensor's calibration.".to_owned());
    }
    svg.note(&notes.join(" "));
}

/// What is drawn, as rows under their headings.
pub fn table(report: &Report) -> Vec<Value> {
    let row = |region: &RegionReport| {
        let Energy { joules, likely_low, likely_high, low, high, flags, .. } = region.energy;
        // Own energies add up to the total, so an overlapping region has none.
        let own = if flags.has(Flags::OVERLAPPING) { None } else { own_joules(region) };
        let flags = Vec::from_iter(flags.names()).join(" ");
        json!([path_of(region), joules, own, likely_low, likely_high, low, high, flags])
    };
    let headings = "path joules self_joules likely_low likely_high low high flags".split(' ');
    [Value::from_iter(headings)].into_iter().chain(rows(report).into_iter().map(row)).collect()
}
