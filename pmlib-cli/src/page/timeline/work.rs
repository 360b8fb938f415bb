//! What a node's processes got done: work for each joule, and instructions each second.

use std::collections::BTreeMap;

use pmlib_core::internal::{
    Grid, Nanos, NodeRecording, Role, SECOND, Series, SeriesKind, Span, seconds,
};
use serde::Serialize;

use super::envelope::{Envelope, Track};
use super::histogram::{Histogram, Tally};
use super::plan::since;
use crate::output::{escaped, process_name};

/// Work is noted only a few times a second, so a shorter window would mostly show the rounding.
const SHORTEST_WINDOW: Nanos = SECOND;
/// A window with a larger gap in its power has no efficiency.
const LEAST_COVERED: f64 = 0.9;

/// A time, and a running total then.
type Point = (Nanos, f64);

/// Cuts a running total into windows that each end where it rose. A code that adds its work at the
/// end of a long step did that work all through the step.
struct Windows {
    opened: Point,
    risen: Point,
    heard: Nanos,
}

impl Windows {
    fn starting(time: Nanos) -> Self {
        Self { opened: (time, 0.0), risen: (time, 0.0), heard: time }
    }

    fn add(&mut self, (time, total): Point, emit: &mut impl FnMut(Span, f64)) {
        self.heard = self.heard.max(time);
        if time >= self.risen.0 && total > self.risen.1 && total.is_finite() {
            // Work from before a long pause must not be spread over it.
            if time - self.risen.0 >= SHORTEST_WINDOW {
                self.close(emit);
            }
            self.risen = (time, total);
            if time - self.opened.0 >= SHORTEST_WINDOW {
                self.close(emit);
            }
        }
    }

    fn close(&mut self, emit: &mut impl FnMut(Span, f64)) {
        if self.risen.0 > self.opened.0 {
            emit(Span::new(self.opened.0, self.risen.0), self.risen.1 - self.opened.1);
            self.opened = self.risen;
        }
    }

    /// A process that was killed may have been in the middle of a step.
    fn finish(mut self, ended_well: bool, emit: &mut impl FnMut(Span, f64)) {
        self.close(emit);
        if ended_well && self.heard - self.opened.0 >= SHORTEST_WINDOW {
            emit(Span::new(self.opened.0, self.heard), 0.0);
        }
    }
}

/// The sum of several processes' rates.
struct Rate {
    grid: Grid,
    /// The amount in each bin, and the part of the bin that any process spoke for.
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
struct Share {
    grid: Grid,
    /// Each bin's watts, and the part of the bin for which they are known.
    bins: Vec<(f64, f64)>,
}

impl Share {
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

#[derive(Serialize)]
pub struct WorkData {
    /// For each of the page's units.
    efficiency: Vec<Option<Track>>,
    instructions: Option<Track>,
}

pub struct Work<'a> {
    node: &'a NodeRecording,
    total: &'a Envelope,
    units: &'a [String],
    share: Share,
    /// By unit, then rank and process.
    workers: BTreeMap<(usize, Option<u64>, usize), (Windows, Tally)>,
    rates: Vec<Rate>,
    last_instructions: BTreeMap<usize, Point>,
    instructions: Rate,
}

fn credit(rate: &mut Rate, tally: &mut Tally, share: &Share, span: Span, amount: f64) {
    rate.add(span, amount);
    tally.add(share.joules(span).map(|joules| amount / joules), seconds(span.length()));
}

impl<'a> Work<'a> {
    /// `total` is the node's power, in fine bins.
    pub fn new(node: &'a NodeRecording, total: &'a Envelope, units: &'a [String]) -> Self {
        let none = Share { grid: total.grid, bins: Vec::new() };
        Self {
            node,
            total,
            units,
            share: if units.is_empty() { none } else { Share::of(node, total) },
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
                let (windows, tally) = (self.workers.entry((unit, header.rank, process)))
                    .or_insert_with(|| (Windows::starting(start), Tally::default()));
                let rate = &mut self.rates[unit];
                let mut emit = |span, amount| credit(rate, tally, &self.share, span, amount);
                points.for_each(|point| windows.add(point, &mut emit));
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
        for ((unit, rank, process), (windows, mut tally)) in self.workers {
            let (process, rate) = (&self.node.processes[process], &mut self.rates[unit]);
            let mut emit = |span, amount| credit(rate, &mut tally, &self.share, span, amount);
            windows.finish(process.finished, &mut emit);
            let mut name = process_name(&process.header);
            if rank.is_none() {
                name += &format!(" on {}", escaped(&process.header.host));
            }
            histograms[unit].add(rank, name, tally);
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The windows' ends in seconds and their work, from a total that is noted four times a second.
    fn windows_of(total_at: impl Fn(u64) -> u64, ended_well: bool) -> Vec<(f64, f64)> {
        let (mut windows, mut out) = (Windows::starting(0), Vec::new());
        let mut emit = |span: Span, amount| out.push((seconds(span.end), amount));
        (1..=32)
            .for_each(|tick| windows.add((tick * SECOND / 4, total_at(tick) as f64), &mut emit));
        windows.finish(ended_well, &mut emit);
        out
    }

    #[test]
    fn work_added_at_the_end_of_a_long_step_is_spread_over_the_step() {
        let lumps = |tick| tick / 12 * 100;
        assert_eq!(windows_of(lumps, true), [(3.0, 100.0), (6.0, 100.0), (8.0, 0.0)]);
        assert_eq!(windows_of(lumps, false), [(3.0, 100.0), (6.0, 100.0)]);
    }

    #[test]
    fn work_from_before_a_pause_stays_before_it() {
        let paused = |tick: u64| tick.min(6) + tick.saturating_sub(27);
        assert_eq!(windows_of(paused, true), [(1.0, 4.0), (1.5, 2.0), (7.0, 1.0), (8.0, 4.0)]);
    }
}
