//! What a node's processes got done: work for each joule, and instructions each second.

use std::collections::BTreeMap;

use pmlib_core::internal::power::Grid;
use pmlib_core::internal::recording::{NodeRecording, Role, Series, SeriesKind};
use pmlib_core::internal::time::{Span, seconds};
use serde::Serialize;

use super::budget::since;
use super::envelope::{ChartTrack, Envelope};
use super::histogram::{Histogram, TimeByEfficiency};
use super::work_spans::{SeriesPoint, WorkSpans};
use super::work_timing::WorkTiming;
use crate::output::{escaped, process_name};

/// A span gets an efficiency only if its power is known for this share of it.
const LEAST_COVERED: f64 = 0.9;

/// The sum of several processes' rates.
struct Rate {
    grid: Grid,
    /// The amount in each bin, and the part of the bin that any process covered.
    bins: Vec<Option<(f64, Span)>>,
}

impl Rate {
    fn new(grid: Grid) -> Self {
        Self { grid, bins: Vec::new() }
    }

    fn add(&mut self, span: Span, amount: f64) {
        self.bins.resize(self.grid.count(), None);
        for (index, part) in self.grid.parts(span) {
            let (sum, known) = self.bins[index].get_or_insert((0.0, part));
            *sum += amount * part.length() as f64 / span.length() as f64;
            *known = Span::new(known.start.min(part.start), known.end.max(part.end));
        }
    }

    fn per_second(&self) -> impl Iterator<Item = (usize, Span, f64)> {
        let bins = self.bins.iter().enumerate();
        bins.filter_map(|(index, bin)| bin.map(|(sum, it)| (index, it, sum / seconds(it.length()))))
    }
}

/// The power that falls to each instrumented process: an equal share of the node's.
struct PowerShare {
    grid: Grid,
    /// Each bin's watts, and the part of the bin for which they are known.
    bins: Vec<(f64, f64)>,
}

impl PowerShare {
    fn of(node: &NodeRecording, total: &Envelope) -> Self {
        let grid = total.grid;
        // For each bin, the sum over processes of the part of it for which each was alive.
        let mut alive = vec![0.0; grid.count()];
        for process in node.processes.iter().filter(|it| it.header.role == Role::Instrumented) {
            for (index, part) in grid.parts(since(node.span().start, process.life)) {
                alive[index] += part.length() as f64 / grid.span(index).length() as f64;
            }
        }
        let bin = |(index, alive): (usize, &f64)| {
            let (watts, time) = total.mean(index).unwrap_or_default();
            (watts / alive.max(1.0), time as f64 / grid.span(index).length() as f64)
        };
        Self { grid, bins: alive.iter().enumerate().map(bin).collect() }
    }

    fn joules(&self, span: Span) -> Option<f64> {
        let (mut joules, mut covered) = (0.0, 0.0);
        for (index, part) in self.grid.parts(span) {
            let (watts, known) = self.bins[index];
            joules += watts * known * seconds(part.length());
            covered += known * part.length() as f64 / span.length() as f64;
        }
        (covered >= LEAST_COVERED && joules > 0.0).then(|| joules / covered)
    }
}

/// A node's efficiency and instruction rate, as the page holds them.
#[derive(Serialize)]
pub struct WorkData {
    /// For each of the page's units.
    efficiency: Vec<Option<ChartTrack>>,
    instructions: Option<ChartTrack>,
}

/// Collects a node's running totals of work, and sets them against its power.
pub struct Work<'a> {
    node: &'a NodeRecording,
    total: &'a Envelope,
    units: &'a [String],
    work_timings: &'a [WorkTiming],
    share: PowerShare,
    /// By unit, then rank and process.
    workers: BTreeMap<(usize, Option<u64>, usize), (WorkSpans<'a>, TimeByEfficiency)>,
    rates: Vec<Rate>,
    last_instructions: BTreeMap<usize, SeriesPoint>,
    instructions: Rate,
}

fn credit(
    rate: &mut Rate,
    times: &mut TimeByEfficiency,
    share: &PowerShare,
    span: Span,
    amount: f64,
) {
    rate.add(span, amount);
    // Without work the efficiency is 0, even where the power is unknown.
    let efficiency =
        if amount > 0.0 { share.joules(span).map(|it| amount / it) } else { Some(0.0) };
    times.add(efficiency, seconds(span.length()));
}

impl<'a> Work<'a> {
    /// `total` is the node's power, in fine bins. `work_timings` has one for each unit.
    pub fn new(
        node: &'a NodeRecording,
        total: &'a Envelope,
        units: &'a [String],
        work_timings: &'a [WorkTiming],
    ) -> Self {
        let none = PowerShare { grid: total.grid, bins: Vec::new() };
        Self {
            node,
            total,
            units,
            work_timings,
            share: if units.is_empty() { none } else { PowerShare::of(node, total) },
            workers: BTreeMap::new(),
            rates: units.iter().map(|_| Rate::new(total.grid)).collect(),
            last_instructions: BTreeMap::new(),
            instructions: Rate::new(total.grid),
        }
    }

    pub fn add(&mut self, process: usize, series: &Series) {
        let (header, origin) = (&self.node.processes[process].header, self.node.span().start);
        let start = header.start.saturating_sub(origin);
        let points = series.points.iter().map(|&(time, sum)| (time.saturating_sub(origin), sum));
        match (series.kind, self.units.iter().position(|unit| *unit == series.name)) {
            (SeriesKind::Work, Some(unit)) => {
                let (work_spans, times) = (self.workers.entry((unit, header.rank, process)))
                    .or_insert_with(|| {
                        (
                            WorkSpans::starting(start, &self.work_timings[unit]),
                            TimeByEfficiency::default(),
                        )
                    });
                let rate = &mut self.rates[unit];
                let mut emit = |span, amount| credit(rate, times, &self.share, span, amount);
                points.for_each(|point| work_spans.add(point, &mut emit));
            }
            (SeriesKind::Processor, _) if series.name == "instructions" => {
                let last = self.last_instructions.entry(process).or_insert((start, 0.0));
                for (time, count) in points {
                    if time > last.0 && count >= last.1 {
                        self.instructions.add(Span::new(last.0, time), count - last.1);
                        *last = (time, count);
                    }
                }
            }
            _ => {}
        }
    }

    /// Gives each unit's histogram the node's processes.
    pub fn finish(mut self, grid: Grid, histograms: &mut [Histogram]) -> WorkData {
        for ((unit, rank, process), (work_spans, mut times)) in self.workers {
            let (process, rate) = (&self.node.processes[process], &mut self.rates[unit]);
            let mut emit = |span, amount| credit(rate, &mut times, &self.share, span, amount);
            work_spans.finish(process.finished, &mut emit);
            let mut name = process_name(&process.header);
            if rank.is_none() {
                name += &format!(" on {}", escaped(&process.header.host));
            }
            histograms[unit].add(rank, name, times);
        }
        let efficiency = |rate: &Rate| {
            let mut envelope = Envelope::new(grid);
            for (index, span, per_second) in rate.per_second() {
                // Weighed by power, a mean of efficiencies is the work over the energy.
                if let Some((watts, _)) = self.total.mean(index) {
                    envelope.add_weighted(span, per_second / watts, watts);
                }
            }
            envelope.track()
        };
        let mut instructions = Envelope::new(grid);
        self.instructions.per_second().for_each(|(_, span, rate)| instructions.add(span, rate));
        WorkData {
            efficiency: self.rates.iter().map(efficiency).collect(),
            instructions: instructions.track(),
        }
    }
}
