//! Goes through a run one node at a time, and keeps only what the page draws.

use anyhow::Result;
use pmlib_core::internal::power::Profile;
use pmlib_core::internal::recording::{Event, NodeRecording, Run};
use pmlib_core::internal::report::Report;
use pmlib_core::internal::time::{Span, seconds};
use serde::Serialize;

use super::budget::Budget;
use super::envelope::{ChartTrack, Envelope};
use super::histogram::{Histogram, HistogramData};
use super::marks::{ChartMark, GapFinder, MarkKind};
use super::paths::{PathData, Paths};
use super::power::{self, PowerData, PowerLines};
use super::regions::{RegionData, Regions};
use super::work::{Work, WorkData};
use super::work_timing::WorkTiming;
use crate::output::escaped;
use crate::page::labels::{AXIS_LETTERS, shortened};

const MOST_UNITS: usize = 3;

/// All the data that the page's timeline scripts get.
#[derive(Serialize)]
pub struct Timeline {
    seconds: f64,
    /// What the charts show at first.
    window: Option<(f64, f64)>,
    simulated: bool,
    node_count: usize,
    job: Option<JobData>,
    rows: Vec<HeatRow>,
    nodes: Vec<NodeData>,
    paths: Vec<PathData>,
    /// For each unit of work.
    histograms: Vec<HistogramData>,
}

/// The sum of the nodes' power.
#[derive(Serialize)]
struct JobData {
    /// How many nodes are in the sum: those with no sensor aren't.
    nodes: usize,
    power: ChartTrack,
}

/// One node, or several neighbours where there are very many.
#[derive(Serialize)]
struct HeatRow {
    name: String,
    label: String,
    is_shared: bool,
    power: Option<ChartTrack>,
    marks: Vec<ChartMark>,
}

/// A node that is shown in detail.
#[derive(Serialize)]
struct NodeData {
    host: String,
    /// Whether its energy is the highest or the lowest.
    extreme: Option<&'static str>,
    row: usize,
    /// These two only where it has no row of its own.
    total: Option<ChartTrack>,
    marks: Vec<ChartMark>,
    #[serde(flatten)]
    power: PowerData,
    #[serde(flatten)]
    work: WorkData,
    regions: RegionData,
}

/// What is carried from node to node while a `Timeline` is built.
struct TimelineBuilder {
    budget: Budget,
    units: Vec<String>,
    extremes: Vec<(String, &'static str)>,
    job: Profile,
    nodes_in_job: usize,
    paths: Paths,
    histograms: Vec<Histogram>,
}

impl Timeline {
    pub fn of(run: &Run, report: &Report, window: Option<(f64, f64)>) -> Result<Self> {
        let budget = Budget::of(run)?;
        let units: Vec<_> = report.work.iter().take(MOST_UNITS).map(|it| it.0.clone()).collect();
        let histogram = |unit: &String| Histogram::new(unit, report.processes as usize);
        let mut builder = TimelineBuilder {
            job: Profile::new(budget.fine_grid().bin, budget.fine_grid().count()),
            nodes_in_job: 0,
            extremes: extremes(report),
            paths: Paths::default(),
            histograms: units.iter().map(histogram).collect(),
            units,
            budget,
        };
        let (mut recordings, mut rows, mut nodes) = (run.nodes(), Vec::new(), Vec::new());
        for first in (0..builder.budget.nodes).step_by(builder.budget.nodes_per_row) {
            let count = builder.budget.nodes_per_row.min(builder.budget.nodes - first);
            let mut row = HeatRowBuilder::new(&builder.budget, rows.len(), count);
            for node in recordings.by_ref().take(count) {
                nodes.extend(builder.add(&node?, &mut row)?);
            }
            rows.push(row.finish(&builder.budget));
        }
        let labels = shortened(rows.iter().map(|row| row.name.as_str()), AXIS_LETTERS);
        rows.iter_mut().zip(labels).for_each(|(row, label)| row.label = label);

        let TimelineBuilder { budget, job, nodes_in_job, paths, histograms, .. } = builder;
        let mut sum = Envelope::new(budget.job_grid());
        let known = job.steps().filter_map(|step| Some((step.span, step.watts()?)));
        known.for_each(|(span, watts)| sum.add(span, watts));
        Ok(Self {
            seconds: seconds(budget.end),
            window,
            simulated: report.simulated,
            node_count: report.node_count,
            job: sum.track().map(|power| JobData { nodes: nodes_in_job, power }),
            rows,
            nodes,
            paths: paths.finish(),
            histograms: histograms.into_iter().map(Histogram::finish).collect(),
        })
    }
}

/// The hosts that the report names as the highest and the lowest.
fn extremes(report: &Report) -> Vec<(String, &'static str)> {
    match report.lowest_and_highest() {
        Some([low, high]) if high.energy.joules > low.energy.joules => {
            vec![(high.host.clone(), "highest"), (low.host.clone(), "lowest")]
        }
        _ => Vec::new(),
    }
}

/// The nodes of one row of the heat map, so far.
struct HeatRowBuilder {
    row: usize,
    power: Envelope,
    /// Each with its marks.
    hosts: Vec<(String, Vec<ChartMark>)>,
}

impl HeatRowBuilder {
    fn new(budget: &Budget, row: usize, count: usize) -> Self {
        let power = Envelope::layered(budget.total_grid(), count);
        Self { row, power, hosts: Vec::new() }
    }

    fn finish(mut self, budget: &Budget) -> HeatRow {
        let name = match &self.hosts[..] {
            [(first, _), .., (last, _)] => format!("{first} to {last}"),
            one => one.iter().map(|(host, _)| host.as_str()).collect(),
        };
        let is_shared = budget.nodes_per_row > 1;
        let marks = if is_shared {
            self.shared_marks(budget)
        } else {
            self.hosts.pop().unwrap_or_default().1
        };
        HeatRow { name, label: String::new(), is_shared, power: self.power.track(), marks }
    }

    /// Some of the nodes' gaps, and the time from which all of them had finished.
    fn shared_marks(&self, budget: &Budget) -> Vec<ChartMark> {
        let gaps = self.hosts.iter().flat_map(|(host, marks)| {
            marks.iter().filter(|it| it.kind == MarkKind::Gap).map(move |it| it.on(host))
        });
        let is_ending = |it: &&ChartMark| it.kind == MarkKind::Idle && it.to >= seconds(budget.end);
        let endings: Option<Vec<_>> =
            self.hosts.iter().map(|it| it.1.last().filter(is_ending)).collect();
        let last = endings.into_iter().flatten().max_by(|a, b| a.from.total_cmp(&b.from));
        gaps.take(budget.marks_per_node()).chain(last.cloned()).collect()
    }
}

impl TimelineBuilder {
    /// Every node counts in the sum, the heat map and the histograms.
    fn add(&mut self, node: &NodeRecording, row: &mut HeatRowBuilder) -> Result<Option<NodeData>> {
        let host = &node.header().host;
        let extreme = self.extremes.extract_if(.., |it| it.0 == *host).next().map(|it| it.1);
        let in_detail = extreme.is_some() || row.hosts.is_empty();
        let is_shared = self.budget.nodes_per_row > 1;

        let grid = self.budget.detail_grid(PowerLines::count(node) + self.units.len() + 1);
        let mut lines = in_detail.then(|| PowerLines::new(node, &Envelope::new(grid)));
        let mut total = is_shared.then(|| Envelope::new(grid));
        let mut fine = Envelope::new(self.budget.fine_grid());
        power::replay(node, lines.as_mut(), |span, watts| {
            let all = [&mut fine, &mut row.power].into_iter().chain(&mut total);
            all.for_each(|it| it.add(span, watts));
        })?;
        if self.budget.nodes > 1 && !fine.is_empty() {
            node.add_power_to(&mut self.job)?;
            self.nodes_in_job += 1;
        }

        let work_timings = WorkTiming::of(node, fine.grid, &self.units)?;
        let mut work = Work::new(node, &fine, &self.units, &work_timings);
        let mut marks = GapFinder::new(node, self.budget.marks_per_node());
        let mut regions =
            Regions::new(node, Span::new(0, self.budget.end), self.budget.region_bytes());
        node.replay(|event| match event {
            Event::Sample { stream, counted, sample, .. } => {
                marks.add(stream, counted, sample);
                if let Some(lines) = &mut lines {
                    lines.add_readings(stream, counted, sample);
                }
            }
            Event::Calls { process, calls } if in_detail => {
                regions.add(process, calls, &mut self.paths);
            }
            Event::Calls { .. } => {}
            Event::Series { process, series } => work.add(process, series),
        })?;
        let (work, marks) =
            (work.finish(grid, &mut self.histograms), marks.finish(self.budget.end));
        let host = escaped(host).into_owned();
        row.hosts.push((host.clone(), marks.clone()));
        let Some(lines) = lines else { return Ok(None) };
        regions.add_untraced(&mut self.paths)?;
        Ok(Some(NodeData {
            host,
            extreme,
            row: row.row,
            total: total.and_then(|total| total.track()),
            marks: if is_shared { marks } else { Vec::new() },
            power: lines.finish(),
            work,
            regions: regions.finish(),
        }))
    }
}
