//! A run's page: its report, and its power over time. `../web/timeline/` draws it.

mod budget;
mod data;
mod digits;
mod envelope;
mod figure;
mod histogram;
mod marks;
mod paths;
mod power;
mod regions;
mod row;
mod work;
mod work_spans;
mod work_timing;

use anyhow::Result;
use pmlib_core::internal::recording::Run;
use pmlib_core::internal::report::{Block, Report};

use self::data::Timeline;
pub(super) use self::digits::round_step;
pub(super) use self::figure::draw;
use super::svg::Svg;
use super::{Page, region_energy};
use crate::output::Table;

const MOST_NODE_ROWS: usize = 1024;

/// Each needs only those before it.
const SCRIPTS: [&str; 9] = [
    include_str!("../web/timeline/digits.js"),
    include_str!("../web/timeline/track.js"),
    include_str!("../web/timeline/time-axis.js"),
    include_str!("../web/timeline/marks.js"),
    include_str!("../web/timeline/regions.js"),
    include_str!("../web/timeline/lines.js"),
    include_str!("../web/timeline/heat.js"),
    include_str!("../web/timeline/node.js"),
    include_str!("../web/timeline/main.js"),
];

/// `1.4 to 1.5 s`, with enough decimals to tell the ends apart.
pub(super) fn range_text(from: f64, to: f64) -> String {
    let scale = 10_f64.powi((2.0 - (to - from).log10()).ceil().clamp(0.0, 9.0) as i32);
    let [from, to] = [from, to].map(|time| (time * scale).round() / scale);
    format!("{from} to {to} s")
}

/// `report` is that of `run`, or of the `window` in it, which is in seconds from the run's start.
pub fn timeline(run: &Run, report: &Report, window: Option<(f64, f64)>) -> Result<Page> {
    let mut page = Page::new(&format!("Energy of {}", report.program));
    if report.simulated {
        page.warning("These figures are simulated, not measured.");
    }
    // The heading and the total stand above the plots, and the tables and notes below them.
    let blocks = report.blocks(MOST_NODE_ROWS);
    let is_total = |block: &Block| matches!(block, Block::Total { .. });
    let above = blocks.iter().position(is_total).map_or(0, |total| total + 1);
    for block in &blocks[..above] {
        match block {
            Block::Total { words, .. } => page.headline(&words.replace("+-", "±")),
            _ => add(&mut page, block, Page::note),
        };
    }
    if let Some((from, to)) = window {
        page.paragraph(&format!(
            "The figures are for {} of the run. The charts against time open on that window, and hold the whole run.",
            range_text(from, to)
        ));
    }
    if !report.regions.is_empty() {
        let mut svg = Svg::default();
        region_energy::draw(&mut svg, report);
        page.drawing(region_energy::TITLE, &svg, &region_energy::table(report))?;
    }
    page.figure("timeline", &Timeline::of(run, report, window)?, &SCRIPTS)?;
    page.heading("Report");
    for block in &blocks[above.saturating_sub(1)..] {
        add(&mut page, block, Page::paragraph);
    }
    Ok(page)
}

fn add<'a>(
    page: &'a mut Page,
    block: &Block,
    add_text: fn(&'a mut Page, &str) -> &'a mut Page,
) -> &'a mut Page {
    match block {
        Block::Line(line) if line.is_empty() => page,
        Block::Line(line) => add_text(page, line),
        Block::Paragraph { lead, words } | Block::Total { lead, words } => {
            add_text(page, format!("{lead}{words}").trim())
        }
        Block::Table(rows) => {
            let aligned = |(column, heading)| match column {
                0 => String::clone(heading),
                _ => format!(">{heading}"),
            };
            let mut table = Table::new(&Vec::from_iter(rows[0].iter().enumerate().map(aligned)));
            rows[1..].iter().for_each(|row| table.row(row));
            page.table(&table)
        }
    }
}
