//! A made-up program: its marks, the node's power, and each region's true energy.

use std::collections::BTreeMap;

use super::random::Random;
use crate::clock::{MICROSECOND, MILLISECOND, Nanos, SECOND, seconds};
use crate::timeline::Span;

/// When programs start, well after the clock's origin.
pub const START: Nanos = 1000 * SECOND;
pub const IDLE_WATTS: f64 = 100.0;
/// What the node draws beyond that when every worker's load is 1.
pub const SWING_WATTS: f64 = 200.0;

/// A region's path, a load from 0 to 1, and milliseconds. Consecutive steps with one path are one
/// call, and the empty path is no region.
pub type Phase = (&'static str, f64, f64);
/// The steps of each worker.
pub type Plans = Vec<Vec<Phase>>;

/// A begin or an end.
#[derive(Clone, Copy)]
pub struct Mark {
    pub time: Nanos,
    pub worker: usize,
    pub name: &'static str,
    pub begins: bool,
}

/// The node's true power as a step function of time, and the same after a first-order lag.
#[derive(Clone)]
pub struct Power {
    /// From each time on: the joules so far, the watts, and the watts after the lag.
    breakpoints: Vec<(Nanos, f64, f64, f64)>,
    lag: f64,
}

impl Power {
    pub fn new(watts: f64) -> Self {
        Self { breakpoints: vec![(0, 0.0, watts, watts)], lag: 0.0 }
    }

    pub fn draw(&mut self, from: Nanos, watts: f64) {
        let (joules, lagged) = self.after(self.breakpoints.len() - 1, from);
        self.breakpoints.push((from, joules, watts, lagged));
    }

    pub fn lagged(&self, lag: f64) -> Self {
        let mut power = Self { lag, ..Self::new(self.breakpoints[0].2) };
        self.breakpoints[1..].iter().for_each(|&(from, _, watts, _)| power.draw(from, watts));
        power
    }

    fn after(&self, breakpoint: usize, time: Nanos) -> (f64, f64) {
        let (from, joules, watts, lagged) = self.breakpoints[breakpoint];
        let passed = seconds(time - from);
        let left = if self.lag > 0.0 { (-passed / self.lag).exp() } else { 0.0 };
        (joules + watts * passed, watts + (lagged - watts) * left)
    }

    pub fn joules_at(&self, time: Nanos) -> f64 {
        let (joules, lagged) =
            self.after(self.breakpoints.partition_point(|it| it.0 <= time) - 1, time);
        joules - self.lag * lagged
    }

    pub fn joules_in(&self, span: Span) -> f64 {
        self.joules_at(span.end) - self.joules_at(span.start)
    }
}

/// A simulated program, with the true energy that its figures are checked against.
pub struct Program {
    /// In order of time.
    pub marks: Vec<Mark>,
    pub life: Span,
    pub workers: usize,
    pub power: Power,
    /// Each path's joules, with its children's. The empty path is the whole life.
    pub truths: BTreeMap<&'static str, f64>,
}

impl Program {
    pub fn new(plans: &Plans) -> Self {
        Self::on_node(plans, |load| load)
    }

    /// `curve` turns the workers' mean load into the node's. The workers in any region share the
    /// idle power equally, and the rest by their loads.
    pub fn on_node(plans: &Plans, curve: fn(f64) -> f64) -> Self {
        let mut changes = Vec::new();
        for (worker, plan) in plans.iter().enumerate() {
            let mut time = START;
            for &(path, load, milliseconds) in plan.iter().chain([&("", 0.0, 0.0)]) {
                changes.push((time, worker, path, load));
                time += (milliseconds * 1e6) as Nanos;
            }
        }
        changes.sort_by_key(|change| change.0);
        let life = Span::new(START, changes[changes.len() - 1].0);
        let (marks, truths, workers) = (Vec::new(), BTreeMap::new(), plans.len());
        let mut program = Self { marks, life, workers, power: Power::new(IDLE_WATTS), truths };
        // The joules so far of a worker that has been idle, and of each unit of load.
        let (mut of_idle, mut of_load) = (0.0, 0.0);
        let mut states = vec![("", 0.0, 0.0); workers];
        let (mut last, mut in_regions, mut loads) = (START, 0.0, 0.0_f64);
        let swing = |loads: f64| SWING_WATTS * curve(loads.max(0.0) / workers as f64);
        for (time, worker, path, load) in changes {
            of_idle += seconds(time - last) * IDLE_WATTS / f64::max(in_regions, 1.0);
            of_load += seconds(time - last) * swing(loads) / loads.max(1e-9);
            let (old_path, old_load, at_start) = states[worker];
            for path in with_ancestors(old_path) {
                *program.truths.entry(path).or_default() += of_idle + old_load * of_load - at_start;
            }
            program.mark(time, worker, old_path, path);
            states[worker] = (path, load, of_idle + load * of_load);
            in_regions += f64::from(old_path.is_empty()) - f64::from(path.is_empty());
            (last, loads) = (time, loads + load - old_load);
            program.power.draw(time, IDLE_WATTS + swing(loads));
        }
        program.truths.insert("", program.power.joules_in(life));
        program
    }

    /// As on a busy node: marks come a little after the change in power, and a few much later.
    pub fn with_late_marks(mut self, random: &mut Random) -> Self {
        let (mut due, mut made) = (0, 0);
        for mark in &mut self.marks {
            if mark.time > due {
                let is_held_up = random.chance(0.005 / self.workers as f64);
                let most = if is_held_up { 3 * MILLISECOND } else { 60 * MICROSECOND };
                (due, made) = (mark.time, made.max(mark.time + random.nanos(0, most)));
            }
            mark.time = made.min(self.life.end);
        }
        self
    }

    fn mark(&mut self, time: Nanos, worker: usize, from: &'static str, to: &'static str) {
        let only_in = |one, other| {
            with_ancestors(one).filter(move |path| with_ancestors(other).all(|it| it != *path))
        };
        let ends = only_in(from, to).rev().map(|path| (path, false));
        for (path, begins) in ends.chain(only_in(to, from).map(|path| (path, true))) {
            let name = path.rsplit_once('/').map_or(path, |(_, name)| name);
            self.marks.push(Mark { time, worker, name, begins });
        }
    }
}

/// The outermost comes first.
fn with_ancestors(path: &'static str) -> impl DoubleEndedIterator<Item = &'static str> {
    let ancestors = path.match_indices('/').map(|(end, _)| &path[..end]);
    ancestors.chain((!path.is_empty()).then_some(path))
}
