//! Goes through a run one node at a time, and keeps only what the page draws.

use anyhow::Result;
use pmlib_core::internal::{Event, NodeRecording, Profile, Report, Run, seconds};
use serde::Serialize;

use super::envelope::{Envelope, Track};
use super::histogram::{Histogram, HistogramData};
use super::plan::Plan;
use super::power::{self, PowerData, PowerLines};
use super::regions::{Paths, RegionData, Regions};
use super::work::{Work, WorkData};
use crate::output::escaped;

const MOST_UNITS: usize = 3;

#[derive(Serialize)]
pub struct Timeline {
    seconds: f64,
    simulated: bool,
    node_count: usize,
    job: Option<JobData>,
    rows: Vec<HeatRow>,
    nodes: Vec<NodeData>,
    paths: Vec<String>,
    /// For each unit of work.
    histograms: Vec<HistogramData>,
}

/// The sum of the nodes' power.
#[derive(Serialize)]
struct JobData {
    /// How many nodes are in the sum: those with no sensor aren't.
    nodes: usize,
    power: Track,
}

/// One node, or several neighbours where there are very many.
#[derive(Serialize)]
struct HeatRow {
    name: String,
    power: Option<Track>,
}

#[derive(Serialize)]
struct NodeData {
    host: String,
    row: usize,
    has_own_row: bool,
    /// Only where it has no row of its own.
    total: Option<Track>,
    #[serde(flatten)]
    power: PowerData,
    #[serde(flatten)]
    work: WorkData,
    regions: RegionData,
}

struct Gatherer {
    plan: Plan,
    units: Vec<String>,
    job: Profile,
    nodes_in_job: usize,
    paths: Paths,
    histograms: Vec<Histogram>,
}

impl Timeline {
    pub fn of(run: &Run, report: &Report) -> Result<Self> {
        let plan = Plan::of(run)?;
        let units: Vec<_> = report.work.iter().take(MOST_UNITS).map(|it| it.0.clone()).collect();
        let histogram = |unit: &String| Histogram::new(unit, report.processes as usize);
        let mut gatherer = Gatherer {
            job: Profile::new(plan.fine_grid().bin, plan.fine_grid().count()),
            nodes_in_job: 0,
            paths: Paths::default(),
            histograms: units.iter().map(histogram).collect(),
            units,
            plan,
        };
        let Plan { nodes: node_count, nodes_per_row, detail_stride, .. } = gatherer.plan;
        let (mut recordings, mut rows, mut nodes) = (run.nodes(), Vec::new(), Vec::new());
        for first in (0..node_count).step_by(nodes_per_row) {
            let members = nodes_per_row.min(node_count - first);
            let mut row = Envelope::layered(gatherer.plan.total_grid(), members);
            let mut hosts = Vec::new();
            for (index, node) in (first..first + members).zip(&mut recordings) {
                let node = node?;
                hosts.push(escaped(&node.header().host).into_owned());
                nodes.extend(gatherer.add(&node, index, &mut row, index % detail_stride == 0)?);
            }
            let name = match &hosts[..] {
                [first, .., last] => format!("{first} to {last}"),
                one => one.concat(),
            };
            rows.push(HeatRow { name, power: row.track() });
        }
        let Gatherer { plan, job, nodes_in_job, paths, histograms, .. } = gatherer;
        let mut sum = Envelope::new(plan.job_grid());
        let known = job.steps().filter_map(|step| Some((step.span, step.watts()?)));
        known.for_each(|(span, watts)| sum.add(span, watts));
        Ok(Self {
            seconds: seconds(plan.end),
            simulated: report.simulated,
            node_count: report.node_count,
            job: sum.track().map(|power| JobData { nodes: nodes_in_job, power }),
            rows,
            nodes,
            paths: paths.names,
            histograms: histograms.into_iter().map(Histogram::finish).collect(),
        })
    }
}

impl Gatherer {
    /// Every node counts in the sum, the heat map and the histograms.
    fn add(
        &mut self,
        node: &NodeRecording,
        index: usize,
        row: &mut Envelope,
        in_detail: bool,
    ) -> Result<Option<NodeData>> {
        let has_own_row = self.plan.nodes_per_row == 1;
        let grid = self.plan.detail_grid(PowerLines::count(node) + self.units.len() + 1);
        let mut lines = in_detail.then(|| PowerLines::new(node, grid));
        let mut total = (!has_own_row).then(|| Envelope::new(grid));
        let mut fine = Envelope::new(self.plan.fine_grid());
        power::replay(node, lines.as_mut(), |span, watts| {
            [&mut fine, &mut *row].into_iter().chain(&mut total).for_each(|it| it.add(span, watts));
        })?;
        if self.plan.nodes > 1 && !fine.is_empty() {
            node.add_power_to(&mut self.job)?;
            self.nodes_in_job += 1;
        }

        let mut work = Work::new(node, &fine, &self.units);
        let mut regions = Regions::new(node, self.plan.region_bytes());
        node.replay(|event| match event {
            Event::Sample { stream, counted, sample, .. } => {
                lines.iter_mut().for_each(|lines| lines.add_readings(stream, counted, sample));
            }
            Event::Calls { process, calls } if in_detail => {
                regions.add(process, calls, &mut self.paths);
            }
            Event::Calls { .. } => {}
            Event::Series { process, series } => work.add(process, series),
        })?;
        let work = work.finish(grid, &mut self.histograms);
        Ok(lines.map(|lines| NodeData {
            host: escaped(&node.header().host).into(),
            row: index / self.plan.nodes_per_row,
            has_own_row,
            total: total.and_then(|total| total.track()),
            power: lines.finish(),
            work,
            regions: regions.finish(),
        }))
    }
}
