//! The thread that reads sensors and publishes what changes. It does nothing else, to keep time.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use super::pacer::Pacer;
use super::reading::Reading;
use super::ring::Ring;
use crate::clock::{self, MILLISECOND, Nanos, SECOND};
use crate::group::Group;
use crate::host::errand::Errand;
use crate::node::Node;
use crate::own_clock::TIMED_DOMAIN;
use crate::sensor::{Raw, Sensor};

/// A reading is published this often even if nothing changed, so that a stall shows.
const HEARTBEAT: Nanos = 250 * MILLISECOND;
const LATCH_RETRIES: usize = 10;

pub struct Task {
    pub sensor: usize,
    pub ring: Arc<Ring>,
    pub pacer: Pacer,
}

pub struct Poller {
    stop: Arc<AtomicBool>,
    thread: Errand<()>,
}

impl Poller {
    pub fn start(
        node: Arc<Node>,
        group: Arc<Group>,
        tasks: Vec<Task>,
        reads_power: bool,
    ) -> io::Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let thread = Errand::start("pmlib-sampler", move || {
            let watch = |task: Task| Watch::new(&node.sensors[task.sensor], task, reads_power);
            run(&mut tasks.into_iter().map(watch).collect::<Vec<_>>(), &group, &stopped);
        })?;
        Ok(Self { stop, thread })
    }

    /// Takes effect once the group's bell for pollers is rung.
    pub fn ask_to_stop(&self) {
        self.stop.store(true, Release);
    }

    /// A thread that is stuck in a driver is left behind. It publishes nothing more.
    pub fn wait(self) {
        let _ = self.thread.finish(Duration::from_millis(200));
    }
}

fn run(watches: &mut [Watch], group: &Group, stop: &AtomicBool) {
    loop {
        let rings = group.poller_bell().rings();
        if stop.load(Acquire) {
            return;
        }
        let now = clock::now();
        let in_a_hurry = group.is_in_a_hurry(now);
        let Some(next) = watches.iter_mut().min_by_key(|watch| watch.due(in_a_hurry)) else {
            return;
        };
        match next.due(in_a_hurry) {
            due if due > now => group.poller_bell().sleep_until(rings, due),
            _ => next.poll(stop),
        }
    }
}

struct Watch<'a> {
    sensor: &'a Sensor,
    task: Task,
    reads_power: bool,
    reading: Reading,
    published_counts: Vec<Option<u64>>,
    freshness: Option<u64>,
    last_poll: Nanos,
    last_published: Nanos,
    last_recovery: Nanos,
}

impl<'a> Watch<'a> {
    fn new(sensor: &'a Sensor, task: Task, reads_power: bool) -> Self {
        let unknown = vec![None; sensor.domains.len()];
        Self {
            sensor,
            task,
            reads_power,
            reading: Reading { counts: unknown.clone(), microwatts: unknown, ..Reading::default() },
            published_counts: Vec::new(),
            freshness: None,
            last_poll: 0,
            last_published: 0,
            last_recovery: clock::now(),
        }
    }

    /// Someone who waits for a sample shouldn't have to sit out a long interval.
    fn due(&self, in_a_hurry: bool) -> Nanos {
        let planned = self.task.pacer.due();
        let hurried = self.last_poll.max(self.reading.end)
            + (self.sensor.period / 50).clamp(MILLISECOND, 5 * MILLISECOND);
        if in_a_hurry && self.task.pacer.interval().is_some() {
            planned.min(hurried)
        } else {
            planned
        }
    }

    fn poll(&mut self, stop: &AtomicBool) {
        let start = clock::now();
        let heartbeat = start - self.last_published >= HEARTBEAT;
        let (changed, end) = self.read(heartbeat);
        let before = std::mem::replace(&mut self.last_poll, start);
        let integrates = self.sensor.domains.iter().all(|domain| domain.energy.is_none());
        if changed || heartbeat || integrates {
            if self.sensor.latch.is_none() {
                self.read_power();
            }
            let reading = &mut self.reading;
            (reading.before, reading.start, reading.end, reading.suspended) =
                (before, start, end, clock::time_suspended());
            if stop.load(Acquire) {
                return;
            }
            self.task.ring.publish(reading.to_words());
            self.published_counts.clone_from(&reading.counts);
            self.last_published = start;
        }
        self.task.ring.set_polled_at(start);
        self.task.pacer.polled(before, start, end, changed);
        if self.reading.counts.contains(&None) && start.saturating_sub(self.last_recovery) >= SECOND
        {
            self.last_recovery = start;
            self.sensor.channels.iter().for_each(|channel| _ = channel.probe.recover());
        }
    }

    fn channel(&self, index: usize) -> Option<Raw> {
        self.sensor.channels[index].probe.read().ok()
    }

    /// Whether the sensor has updated, and by when that was seen. Unless it has, or `always`, a
    /// latched sensor costs one read.
    fn read(&mut self, always: bool) -> (bool, Nanos) {
        let Some(latch) = self.sensor.latch else {
            self.read_counts();
            let counts =
                self.sensor.domains.iter().zip(&self.reading.counts).zip(&self.published_counts);
            let changed = counts
                .into_iter()
                .any(|((domain, now), then)| domain.energy.is_some() && now != then);
            return (changed, clock::now());
        };
        let freshness_now =
            |watch: &Self| (watch.channel(latch.freshness).map(|raw| raw.count), clock::now());
        let (mut freshness, mut seen) = freshness_now(self);
        if freshness == self.freshness && !always {
            return (false, seen);
        }
        for attempt in 0..=LATCH_RETRIES {
            self.read_counts();
            self.read_power();
            let startup = latch.startup.and_then(|index| self.channel(index));
            self.reading.startup = startup.map_or(self.reading.startup, |raw| raw.count);
            let (after, seen_after) = freshness_now(self);
            if after == freshness && after.is_some() {
                break;
            }
            (freshness, seen) = (after, seen_after);
            if attempt == LATCH_RETRIES {
                self.reading.counts.fill(None);
            }
        }
        (std::mem::replace(&mut self.freshness, freshness) != freshness, seen)
    }

    fn read_counts(&mut self) {
        self.reading.stamp_us = None;
        for (index, domain) in self.sensor.domains.iter().enumerate() {
            let raw = domain.energy.or(domain.power).and_then(|channel| self.channel(channel));
            self.reading.counts[index] = raw.map(|raw| raw.count);
            self.reading.stamp_us = self.reading.stamp_us.or(raw.and_then(|raw| raw.stamp_us));
        }
    }

    fn read_power(&mut self) {
        let for_the_clock = self.sensor.dynamics.may_have_own_clock.then_some(TIMED_DOMAIN);
        for (index, domain) in self.sensor.domains.iter().enumerate() {
            if !self.reads_power && for_the_clock != Some(index) {
                continue;
            }
            self.reading.microwatts[index] = domain.power.and_then(|channel| {
                let count = if domain.energy.is_some() {
                    self.channel(channel)?.count
                } else {
                    self.reading.counts[index]?
                };
                count.checked_mul(self.sensor.channels[channel].micros_per_count)
            });
        }
    }
}
