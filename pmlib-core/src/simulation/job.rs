//! Runs the real markers, collector and estimator on a made-up clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::poller::SimulatedPoller;
use super::program::{Mark, Program};
use super::random::Random;
use super::sensors::{Device, Kind, Values};
use crate::clock::{Nanos, SECOND, seconds};
use crate::estimator::{Energy, Estimator, Evidence, Usage};
use crate::marks::{Collector, Marker, Registry, StackDepth};
use crate::occupancy::{LIFE, OUTSIDE, Occupancy, RegionId};
use crate::own_clock::OwnClock;
use crate::power::NodePower;
use crate::timeline::{Sample, Span};
use crate::wire::Wire;

/// A region's figures in the first domain.
#[derive(Debug, PartialEq)]
pub struct Figure {
    pub energy: Energy,
    /// Without its children, whether that is resolved or not.
    pub own_joules: f64,
    pub calls: u64,
    pub worker_seconds: f64,
}

/// By path. The empty one is the whole job.
pub type PathFigures = BTreeMap<String, Figure>;

/// When the estimator gets to work.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Live,
    /// Live, but it is encoded and decoded each time, as if another process took it over.
    HandedOver,
    AtTheEnd,
}

/// One simulated process with one sensor, from its marks to its figures.
pub struct Job {
    pub poller: SimulatedPoller,
    pub pace: Pace,
    /// The node's power over time, which is kept only if a test sets this.
    pub power: Option<NodePower>,
    /// The real time that the estimator has taken.
    pub cost: Duration,
    collector: Collector,
    markers: Vec<Marker>,
    occupancy: Occupancy,
    /// By region.
    parents: Vec<RegionId>,
    paths: Vec<String>,
    usage: Vec<Usage>,
    clock: OwnClock,
    estimator: Estimator,
}

impl Job {
    pub fn new(poller: SimulatedPoller, start: Nanos, threads: usize) -> Self {
        let registry = Arc::new(Registry::new(false, None));
        Self {
            pace: Pace::Live,
            power: None,
            cost: Duration::ZERO,
            collector: Collector::new(registry.clone(), start),
            markers: (0..threads).map(|_| Marker::new(registry.clone())).collect(),
            occupancy: Occupancy::default(),
            parents: vec![LIFE; 2],
            paths: vec![String::new(); 2],
            usage: vec![Usage::default(); 2],
            clock: OwnClock::default(),
            estimator: Estimator::new(poller.stream.clone()),
            poller,
        }
    }

    /// A job for `program` on a sensor of this `kind`, with default settings.
    pub fn of(program: &Program, kind: Kind, random: &mut Random) -> Self {
        let poller = SimulatedPoller::new(&kind.sensor(), None, program.life.start, random.fork());
        Self::new(poller, program.life.start, program.workers)
    }

    pub fn mark(&mut self, Mark { time, worker, name, begins }: Mark) {
        let (marker, name) = (&mut self.markers[worker], name.as_bytes());
        if begins {
            marker.begin(name, StackDepth::ALWAYS_ENDED, || time)
        } else {
            marker.end(Some(name), time)
        }
        .unwrap();
    }

    pub fn collect(&mut self, now: Nanos) {
        let activity = self.collector.collect(now, 0, false);
        for (_, parent, name) in activity.paths {
            let slash = if parent == LIFE { "" } else { "/" };
            self.paths.push(format!("{}{slash}{name}", self.paths[parent]));
            self.parents.push(parent);
            self.usage.push(Usage::default());
        }
        for (id, counts) in activity.counts {
            self.usage[id].calls += counts.calls;
            self.usage[id].worker_time += counts.worker_time;
        }
        self.occupancy.add(activity.occupancy);
    }

    pub fn add(&mut self, samples: Vec<Sample>) {
        let mut timed = Vec::new();
        for sample in samples {
            self.clock.add(&self.poller.stream, sample, |sample, is_retimed| {
                timed.push((sample, is_retimed))
            });
        }
        self.pass_on(timed);
        if self.pace == Pace::HandedOver {
            self.clock = OwnClock::from_bytes(&self.clock.to_bytes()).unwrap();
            self.estimator = Estimator::from_bytes(&self.estimator.to_bytes()).unwrap();
        }
        if self.pace != Pace::AtTheEnd {
            let (life, begun) = ([self.collector.life], Instant::now());
            self.estimator
                .close_epochs(evidence(&self.parents, &self.occupancy, &life), life[0].end);
            self.cost += begun.elapsed();
            self.occupancy.take_before(self.estimator.needs_from());
        }
    }

    fn pass_on(&mut self, timed: Vec<(Sample, bool)>) {
        for (sample, is_retimed) in timed {
            if let Some(power) = &mut self.power {
                power.add((0, 0), &sample, Span::new(0, Nanos::MAX), |_| {});
            }
            self.estimator.add(sample, is_retimed);
        }
    }

    /// Makes the `marks` while the poller runs, and then waits for the sensor to show them all.
    pub fn play(&mut self, marks: &[Mark], end: Nanos, mut read: impl FnMut(Nanos) -> Values) {
        let mut marks = marks.iter().peekable();
        for now in (self.collector.life.end..end).step_by(SECOND as usize / 4).chain([end]) {
            while let Some(&mark) = marks.next_if(|mark| mark.time <= now) {
                self.mark(mark);
            }
            self.collect(now);
            let samples = self.poller.run_until(now, &mut read);
            self.add(samples);
        }
        let shown_by = end + self.poller.stream.wait_for_age();
        for now in (end..end + 3 * SECOND).step_by(SECOND as usize / 100) {
            let samples = self.poller.run_until(now, &mut read);
            let is_enough = samples.last().is_some_and(|sample| sample.timing.earliest >= shown_by);
            self.add(samples);
            if is_enough {
                break;
            }
        }
    }

    /// Plays `program` on a sensor of this `kind`.
    pub fn run(&mut self, program: &Program, kind: Kind, random: &mut Random) {
        let (mut device, power) =
            (Device::new(kind, random.fork()), program.power.lagged(kind.lag));
        let read = |time| device.read(time, &|time| power.joules_at(time));
        self.play(&program.marks, program.life.end, read);
    }

    pub fn finish(&mut self) -> PathFigures {
        let mut timed = Vec::new();
        self.clock
            .flush(&self.poller.stream, |sample, is_retimed| timed.push((sample, is_retimed)));
        self.pass_on(timed);
        self.so_far()
    }

    /// Without the samples that still wait to be timed.
    pub fn so_far(&self) -> PathFigures {
        let life = [self.collector.life];
        let evidence = evidence(&self.parents, &self.occupancy, &life);
        let estimate = self.estimator.clone().finish(evidence, &self.usage);
        let figure = |id: RegionId| {
            let (region, Usage { calls, worker_time, .. }) =
                (&estimate.regions[id], self.usage[id]);
            let worker_seconds = seconds(if id == LIFE { life[0].length() } else { worker_time });
            let energy = region.whole[0].resolve(worker_seconds);
            let figure = Figure { energy, own_joules: region.own[0].joules, calls, worker_seconds };
            (self.paths[id].clone(), figure)
        };
        (0..estimate.regions.len()).filter(|&id| id != OUTSIDE).map(figure).collect()
    }
}

fn evidence<'a>(
    parents: &'a [RegionId],
    occupancy: &'a Occupancy,
    life: &'a [Span],
) -> Evidence<'a> {
    Evidence { parents, occupancy, alive: life, watched: life }
}

pub fn measure(program: &Program, kind: Kind, random: &mut Random) -> PathFigures {
    let mut job = Job::of(program, kind, random);
    job.run(program, kind, random);
    job.finish()
}
