//! Runs the real pacer, tracker, markers, collector and ledger on a made-up clock.

use std::sync::Arc;

use super::world::{Counter, Random};
use crate::attribution::{Crowd, Energy, Flags, Ledger, View};
use crate::clock::{MICROSECOND, MILLISECOND, Nanos, SECOND, seconds};
use crate::marks::{Collector, Marker, Registry};
use crate::sampler::{Pacer, Reading, Tracker};
use crate::timeline::{Sample, Span, Stream};

/// A poller on a busy node.
pub struct Poller {
    pub counter: Counter,
    pub stream: Stream,
    /// How often a poll is held up for milliseconds or more.
    pub stall_chance: f64,
    /// How late half of its wake-ups are at most.
    pub latency: Nanos,
    pub polls: u64,
    pacer: Pacer,
    tracker: Tracker,
    last: Reading,
    last_poll: Nanos,
    next_poll: Nanos,
    random: Random,
}

impl Poller {
    pub fn new(counter: Counter, first_poll: Nanos, random: Random) -> Self {
        let sensor = counter.sensor();
        let pacer = Pacer::new(&sensor, None);
        Self {
            counter,
            stream: Stream::of(&sensor, pacer.spacing()),
            stall_chance: 0.0,
            latency: 0,
            polls: 0,
            tracker: Tracker::new(&sensor, &pacer),
            pacer,
            last: Reading::default(),
            last_poll: 0,
            next_poll: first_poll,
            random,
        }
    }

    /// The samples from the polls that end by `time`.
    pub fn run_until(&mut self, time: Nanos, joules_at: impl Fn(Nanos) -> f64) -> Vec<Sample> {
        let mut samples = Vec::new();
        while self.next_poll + 100 * MICROSECOND <= time {
            let start = self.next_poll;
            let end = start + self.random.nanos(2 * MICROSECOND, 100 * MICROSECOND);
            let (count, stamp_us, startup) =
                self.counter.read(self.random.nanos(start, end), &joules_at);
            let before = std::mem::replace(&mut self.last_poll, start);
            let changed = self.last.counts != [Some(count)];
            if changed || start > self.last.start + 250 * MILLISECOND {
                let (counts, microwatts) = (vec![Some(count)], vec![None]);
                self.last = Reading {
                    before,
                    start,
                    end,
                    stamp_us,
                    startup,
                    suspended: 0,
                    counts,
                    microwatts,
                };
                self.tracker.advance(&self.last, |sample| samples.push(sample));
            }
            self.pacer.polled(before, start, end, changed);
            let stall = if self.random.chance(self.stall_chance) {
                self.random.spread_evenly(2e6, 4e8) as Nanos
            } else {
                0
            };
            self.next_poll =
                self.pacer.due() + self.random.nanos(50 * MICROSECOND, 300 * MICROSECOND) + stall;
            self.next_poll += self.random.nanos(0, 2 * self.latency).saturating_sub(self.latency);
            self.polls += 1;
        }
        samples
    }
}

/// A begin or an end.
#[derive(Clone, Copy)]
pub struct Mark {
    pub time: Nanos,
    pub thread: usize,
    pub name: &'static str,
    pub begins: bool,
}

/// One process's books.
pub struct Process {
    pub ledger: Ledger,
    pub collector: Collector,
    pub crowd: Crowd,
    registry: Arc<Registry>,
    markers: Vec<Marker>,
}

impl Process {
    pub fn new(stream: &Stream, start: Nanos, threads: usize) -> Self {
        let registry = Arc::new(Registry::new(false));
        Self {
            ledger: Ledger::new(stream),
            collector: Collector::new(registry.clone(), start),
            crowd: Crowd::default(),
            markers: (0..threads).map(|_| Marker::new(registry.clone())).collect(),
            registry,
        }
    }

    pub fn mark(&mut self, Mark { time, thread, name, begins }: Mark) {
        let marker = &mut self.markers[thread];
        if begins {
            marker.begin(name.as_bytes(), || time)
        } else {
            marker.end(name.as_bytes(), || time)
        }
        .unwrap();
    }

    /// Collects up to `now`, or the end of `life`, and accounts for `samples`.
    pub fn settle(&mut self, now: Nanos, life: Span, samples: &[Sample]) {
        self.collector.collect(now.min(life.end));
        for sample in samples {
            self.ledger.add(sample, &self.collector.timetable, life, &self.crowd);
        }
        self.collector.timetable.forget_before(self.ledger.settled_until());
    }

    /// Makes the `marks`, which are in order, while `poller` runs until the life is settled.
    pub fn run(
        &mut self,
        marks: &[Mark],
        life: Span,
        poller: &mut Poller,
        joules_at: impl Fn(Nanos) -> f64,
    ) {
        let mut marks = marks.iter().peekable();
        for now in (life.start..life.end + 3 * SECOND).step_by(900 * MILLISECOND as usize) {
            while let Some(&mark) = marks.next_if(|mark| mark.time <= now) {
                self.mark(mark);
            }
            self.settle(now, life, &poller.run_until(now, &joules_at));
        }
    }

    /// The energy and seconds of the regions at `paths`. The empty path is the whole life.
    pub fn figures(&self, paths: &[&str], view: View) -> Vec<(Energy, f64)> {
        let (regions, balance) =
            (self.collector.regions(true), self.ledger.balance(&self.collector.timetable));
        let figures = |path: &&str| {
            let id = if path.is_empty() { 0 } else { self.registry.find(path).unwrap() };
            let (amount, _) =
                balance.amounts(id, view, regions[id].may_be_fitted(regions[id].calls))[0];
            let (flags, time): (Flags, _) = (regions[id].flags, seconds(regions[id].time));
            (amount.flagged(flags).resolve(time), time)
        };
        paths.iter().map(figures).collect()
    }
}
