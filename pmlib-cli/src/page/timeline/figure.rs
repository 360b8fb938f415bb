//! Draws a run's power over time in SVG, under its first node's regions.

use std::collections::BTreeMap;

use anyhow::Result;
use pmlib_core::internal::power::Grid;
use pmlib_core::internal::recording::{Event, Run};
use pmlib_core::internal::report::{Report, name_of};
use pmlib_core::internal::time::{Nanos, Span, seconds};

use super::envelope::Envelope;
use super::marks::{ChartMark, GapFinder, MarkKind};
use super::paths::{Paths, REGION_COLOURS};
use super::power::{self, PowerLines};
use super::range_text;
use super::regions::Regions;
use super::row::{RegionBlock, Strip};
use crate::output::escaped;
use crate::output::number::Scale;
use crate::page::labels::{LEGEND_LETTERS, shortened};
use crate::page::svg::{
    Anchor, Axis, FAINT_INK, INK, Paint, Position, Svg, Swatch, WIDTH, text_width,
};

const LEFT: f64 = 64.0;
const RIGHT: f64 = WIDTH - 18.0;
const HEIGHT: f64 = 190.0;
const STRIP_HEIGHT: f64 = 17.0;
/// About 150 to the inch.
const COLUMNS: usize = 1000;
const REGION_BYTES: usize = 400_000;
const MOST_GAPS: usize = 200;
const MOST_GAP_NOTES: usize = 4;
const OTHERS: Paint = Paint::Fill("#eceff2");
const GAP: Paint = Paint::Fill("#f6cfca");

/// Okabe and Ito's, which colour-blind readers can tell apart.
const COLOURS: [&str; 7] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195"];

/// The lines, gaps and regions that the figure draws.
struct Chart {
    window: Span,
    /// The total comes first, even if it is empty.
    lines: Vec<(String, Envelope)>,
    domains_left_out: usize,
    gaps: Vec<ChartMark>,
    first_host: String,
    strips: Vec<Strip>,
    paths: Paths,
}

impl Chart {
    fn of(run: &Run, window: Option<(f64, f64)>) -> Result<Self> {
        let (mut end, mut nodes) = (1, 0);
        for node in run.nodes() {
            (end, nodes) = (node?.span().length().max(end), nodes + 1);
        }
        let (whole, nanos) = (Span::new(0, end), |time: f64| (time * 1e9).round() as Nanos);
        let window = window.map(|(from, to)| Span::new(nanos(from), nanos(to)).within(whole));
        let window = window.filter(|it| it.length() > 0).unwrap_or(whole);
        let blank = Envelope::new(Grid::new(window.length(), COLUMNS, 0)).starting_at(window.start);
        let mut chart = Self {
            window,
            lines: vec![(if nodes > 1 { "sum" } else { "total" }.to_owned(), blank.clone())],
            domains_left_out: 0,
            gaps: Vec::new(),
            first_host: String::new(),
            strips: Vec::new(),
            paths: Paths::default(),
        };
        for (index, node) in run.nodes().enumerate() {
            let node = node?;
            let mut marks = GapFinder::new(&node, MOST_GAPS);
            let mut regions =
                if index == 0 { Some(Regions::new(&node, window, REGION_BYTES)) } else { None };
            node.replay(|event| match (event, &mut regions) {
                (Event::Sample { stream, counted, sample, .. }, _) => {
                    marks.add(stream, counted, sample);
                }
                (Event::Calls { process, calls }, Some(regions)) => {
                    regions.add(process, calls, &mut chart.paths);
                }
                _ => {}
            })?;
            let host = escaped(&node.header().host).into_owned();
            chart.add_gaps(marks.finish(end), (nodes > 1).then_some(&host));
            if let Some(mut regions) = regions {
                regions.add_untraced(&mut chart.paths)?;
                (chart.first_host, chart.strips) = (host, regions.strips());
            }
            if nodes == 1 {
                let (mut lines, total) = (PowerLines::new(&node, &blank), &mut chart.lines[0].1);
                power::replay(&node, Some(&mut lines), |span, watts| total.add(span, watts))?;
                let (parts, count) = lines.parts(COLOURS.len());
                chart.domains_left_out = count - parts.len();
                chart.lines.extend(parts);
            }
        }
        if nodes > 1 {
            let sum = &mut chart.lines[0].1;
            run.replay_power(|step| {
                if let Some(watts) = step.watts() {
                    sum.add(step.span, watts);
                }
            })?;
        }
        Ok(chart)
    }

    fn add_gaps(&mut self, marks: Vec<ChartMark>, host: Option<&String>) {
        let (from, to) = (seconds(self.window.start), seconds(self.window.end));
        let shown =
            marks.into_iter().filter(|it| it.kind == MarkKind::Gap && it.from < to && it.to > from);
        let named = |mark: ChartMark| host.map(|host| mark.on(host)).unwrap_or(mark);
        let room = MOST_GAPS - self.gaps.len();
        self.gaps.extend(shown.map(named).take(room));
    }

    fn time(&self) -> Axis {
        let values = (seconds(self.window.start), seconds(self.window.end));
        Axis { values, pixels: (LEFT, RIGHT) }
    }

    fn edges(&self, span: Span) -> (f64, f64) {
        (self.time().place(seconds(span.start)), self.time().place(seconds(span.end)))
    }

    /// There are only so many colours, so the regions with most time get them.
    fn coloured_paths(&self) -> Vec<usize> {
        let mut times = BTreeMap::<usize, f64>::new();
        for block in self.strips.iter().flat_map(|strip| &strip.blocks) {
            *times.entry(block.path).or_default() += block.share * seconds(block.span.length());
        }
        let mut paths = Vec::from_iter(times.keys().copied());
        paths.sort_by(|a, b| times[b].total_cmp(&times[a]));
        paths.truncate(REGION_COLOURS.len());
        paths.sort_unstable();
        paths
    }

    fn draw_strips(&self, svg: &mut Svg) {
        let (labels, coloured) = (self.paths.labels(), self.coloured_paths());
        let paint = |path| {
            coloured.binary_search(&path).map_or(OTHERS, |it| Paint::Fill(REGION_COLOURS[it]))
        };
        let named = coloured.iter().map(|&path| (Swatch::Block(paint(path)), &*labels[path]));
        let other =
            self.strips.iter().flat_map(|it| &it.blocks).find(|it| paint(it.path) == OTHERS);
        svg.legend(named.chain(other.map(|_| (Swatch::Block(OTHERS), "other regions"))));
        for strip in &self.strips {
            self.draw_strip(svg, strip, paint);
            svg.bottom += STRIP_HEIGHT;
        }
        svg.bottom += 4.0;
    }

    /// Regions that share a column are stacked in it, each as high as its share.
    fn draw_strip(&self, svg: &mut Svg, strip: &Strip, paint: impl Fn(usize) -> Paint) {
        let (top, height) = (svg.bottom, STRIP_HEIGHT - 2.0);
        let grid = Grid::new(self.window.length(), COLUMNS, 0);
        let mut left = 0;
        for run in strip.columns(self.window.start, grid).chunk_by(|a, b| a == b) {
            let span = Span::new(grid.span(left).start, grid.span(left + run.len() - 1).end);
            let (from, to) = self.edges(self.after_start(span));
            let mut filled = 0.0;
            for (&path, &percent) in &run[0] {
                let reach = f64::min(1.0, filled + f64::from(percent) / 100.0);
                svg.rectangle(
                    (from, top + filled * height),
                    (to, top + reach * height),
                    paint(path),
                );
                filled = reach;
            }
            left += run.len();
        }
        for RegionBlock { span, path, .. } in strip.blocks.iter().filter(|block| block.share > 0.99)
        {
            let ((from, to), name) = (self.edges(*span), name_of(&self.paths.names[*path]));
            if strip.has_calls && to - from > 4.0 {
                svg.path([[(from, top), (from, top + height)]], Paint::Stroke("#fff", 0.6));
            }
            if text_width(name) < to - from {
                svg.text((f64::midpoint(from, to), top + height / 2.0), Anchor::Middle, INK, name);
            }
        }
    }

    fn after_start(&self, span: Span) -> Span {
        Span::new(self.window.start + span.start, self.window.start + span.end)
    }

    /// The mean as a line, and a band from the least to the greatest. Both break at a gap.
    fn draw_line(
        &self,
        svg: &mut Svg,
        line: &Envelope,
        up: impl Fn(f64) -> f64,
        paint: [Paint; 2],
    ) {
        let bins = Vec::from_iter(line.mostly_known_bins());
        let runs = || bins.chunk_by(|before, bin| before.0.end == bin.0.start);
        let outline = |run: &[(Span, [f64; 3])], figure: usize| {
            let mut points = Vec::<Position>::new();
            for level in run.chunk_by(|a, b| (up(a.1[figure]) - up(b.1[figure])).abs() < 1e-3) {
                let (first, last) = (self.edges(level[0].0), self.edges(level[level.len() - 1].0));
                let middles = [first, last].map(|(from, to)| f64::midpoint(from, to));
                points.extend(middles.map(|x| (x, up(level[0].1[figure]))));
            }
            let last = points.len() - 1;
            (points[0].0, points[last].0) =
                self.edges(Span::new(run[0].0.start, run[run.len() - 1].0.end));
            points.dedup();
            points
        };
        let band = |run| {
            Vec::from_iter(outline(run, 2).into_iter().chain(outline(run, 0).into_iter().rev()))
        };
        svg.path(runs().map(band), paint[0]);
        svg.path(runs().map(|run| outline(run, 1)), paint[1]);
    }

    fn draw_power(&self, svg: &mut Svg) {
        let most = self.lines.iter().map(|(_, line)| line.highest()).fold(1e-3, f64::max);
        let (scale, top) = (Scale::of(most), svg.bottom + 4.0);
        svg.bottom = top + HEIGHT;
        let power = Axis { values: (0.0, 1.06 * most / scale.factor), pixels: (svg.bottom, top) };
        for gap in &self.gaps {
            let (from, to) = (self.time().place(gap.from), self.time().place(gap.to));
            svg.rectangle((from.min(to - 1.5), top), (to, top + HEIGHT), GAP);
        }
        svg.vertical_axis(power, (LEFT, RIGHT), &format!("Power ({}W)", scale.prefix));
        svg.horizontal_axis(self.time(), top, "Time (s)");
        let corner = [(LEFT, top), (LEFT, top + HEIGHT), (RIGHT, top + HEIGHT)];
        svg.path([corner], Paint::Stroke(FAINT_INK, 0.8));
        for (index, (_, line)) in self.lines.iter().enumerate().rev() {
            let up = |watts: f64| power.place(watts / scale.factor);
            self.draw_line(svg, line, up, paint_of(index));
        }
    }

    fn notes(&self, has_many_nodes: bool) -> String {
        let gap =
            |it: &ChartMark| format!("Gap from {}: {}.", range_text(it.from, it.to), it.cause);
        let mut notes: Vec<_> = self.gaps.iter().take(MOST_GAP_NOTES).map(gap).collect();
        if self.gaps.len() > MOST_GAP_NOTES {
            notes.push("There are more gaps.".to_owned());
        }
        if self.domains_left_out > 0 {
            notes.push(format!("{} more domains are left out.", self.domains_left_out));
        }
        if let Some(strip) = self.strips.first() {
            notes.push(format!("The regions are those of {} on {}.", strip.lane, self.first_host));
        }
        if has_many_nodes {
            notes.push("Each node's time counts from its own start.".to_owned());
        }
        notes
            .push("Lines are means, and bands reach from the least sample to the greatest.".into());
        notes.push("A line also breaks at badly timed samples.".into());
        notes.join(" ")
    }
}

/// For a line's band, and for the line itself.
fn paint_of(index: usize) -> [Paint; 2] {
    let (colour, width) = index.checked_sub(1).map_or((INK, 1.4), |part| (COLOURS[part], 1.0));
    [Paint::Translucent(colour), Paint::Stroke(colour, width)]
}

/// Draws only the `window`, if there is one.
pub fn draw(svg: &mut Svg, run: &Run, report: &Report, window: Option<(f64, f64)>) -> Result<()> {
    let chart = Chart::of(run, window)?;
    let measured = report.nodes.iter().filter(|node| node.energy.covered_seconds > 0.0).count();
    let subject = match report.node_count {
        1 => chart.first_host.clone(),
        all if all == measured => format!("all {all} nodes"),
        all => format!("{measured} of {all} nodes"),
    };
    svg.heading(&format!("Power of {subject}"), report.simulated);
    if chart.lines.iter().all(|(_, line)| line.is_empty()) {
        svg.note("No power was recorded: no sensor was readable, or the time is shorter than two updates.");
        return Ok(());
    }
    if !chart.strips.is_empty() {
        chart.draw_strips(svg);
    }
    let names = shortened(chart.lines.iter().map(|(name, _)| name.as_str()), LEGEND_LETTERS);
    let line = |(index, name)| (Swatch::Line(paint_of(index)[1]), String::as_str(name));
    let mut entries: Vec<_> = names.iter().enumerate().map(line).collect();
    entries.extend(chart.gaps.first().map(|_| (Swatch::Block(GAP), "gap in the recording")));
    if entries.len() > 1 {
        svg.legend(entries);
    }
    chart.draw_power(svg);
    svg.note(&chart.notes(report.node_count > 1));
    Ok(())
}
