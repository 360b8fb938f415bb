//! The thread that reads one sensor and publishes what changes. It does nothing else, to keep time.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use super::cross_check::CrossCheck;
use super::pacer::Pacer;
use super::reading::RawReading;
use super::ring::Ring;
use crate::clock::{self, MILLISECOND, Nanos};
use crate::fault::Fault;
use crate::group::Group;
use crate::host::timed_thread::TimedThread;
use crate::node::Node;
use crate::odometer::RECOVERY_INTERVAL;
use crate::sensor::{FreshnessChannels, Raw, Sensor};

/// A reading is published this often even if nothing changed, so that a stall shows.
const HEARTBEAT: Nanos = 250 * MILLISECOND;

/// What a poller starts with.
pub struct PollerSetup {
    pub sensor: usize,
    pub ring: Arc<Ring>,
    pub pacer: Pacer,
    /// An earlier poller's, by domain.
    pub verdicts: Vec<Option<Fault>>,
}

/// A handle on the thread.
pub struct Poller {
    stop: Arc<AtomicBool>,
    thread: TimedThread<()>,
}

impl Poller {
    pub fn start(node: Arc<Node>, group: Arc<Group>, setup: PollerSetup) -> io::Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let thread = TimedThread::start("pmlib-sampler", move || {
            PollLoop::new(&node.sensors[setup.sensor], setup).run(&group, &stopped);
        })?;
        Ok(Self { stop, thread })
    }

    /// Takes effect once the group's futex for pollers is woken.
    pub fn ask_to_stop(&self) {
        self.stop.store(true, Release);
    }

    /// A thread that is stuck in a driver is left behind. It publishes nothing more.
    pub fn wait(self) {
        let _ = self.thread.finish(Duration::from_millis(200));
    }
}

/// The thread's state between polls.
struct PollLoop<'a> {
    sensor: &'a Sensor,
    setup: PollerSetup,
    reading: RawReading,
    cross_check: CrossCheck<'a>,
    published_counts: Vec<Option<u64>>,
    freshness: Option<u64>,
    last_poll: Nanos,
    last_published: Nanos,
    last_recovery: Nanos,
}

impl<'a> PollLoop<'a> {
    fn new(sensor: &'a Sensor, setup: PollerSetup) -> Self {
        let reading = RawReading {
            verdicts: setup.verdicts.clone(),
            ..RawReading::blank(sensor.domains.len())
        };
        let mut poll_loop = Self {
            sensor,
            cross_check: CrossCheck::new(sensor, setup.pacer.spacing(), &reading.verdicts),
            setup,
            reading,
            published_counts: Vec::new(),
            freshness: None,
            last_poll: 0,
            last_published: 0,
            last_recovery: clock::now(),
        };
        if poll_loop.integrates() {
            poll_loop.setup.pacer.follow_power(sensor);
        }
        poll_loop
    }

    fn run(&mut self, group: &Group, stop: &AtomicBool) {
        if self.sensor.reads.starts_driver {
            // A first reading that took as long as the driver's start would have no useful time.
            self.read_counts();
        }
        loop {
            let wake_count = group.poller_futex().wake_count();
            if stop.load(Acquire) {
                return;
            }
            let now = clock::now();
            match self.due(group.is_in_a_hurry(now)) {
                due if due > now => group.poller_futex().sleep_until(wake_count, due),
                _ => self.poll(stop),
            }
        }
    }

    /// Someone who waits for a sample shouldn't have to sit out a long interval.
    fn due(&self, in_a_hurry: bool) -> Nanos {
        let (pacer, last) = (&self.setup.pacer, self.last_poll.max(self.reading.end));
        match pacer.hurried_pause(self.sensor.period) {
            Some(pause) if in_a_hurry => pacer.due().min(last + pause),
            _ => pacer.due(),
        }
    }

    /// The channel of a domain's counter, unless it has none or that has been given up.
    fn counter(&self, domain: usize) -> Option<usize> {
        if self.reading.uses_power(domain) { None } else { self.sensor.domains[domain].energy }
    }

    fn integrates(&self) -> bool {
        (0..self.sensor.domains.len()).all(|domain| self.counter(domain).is_none())
    }

    fn poll(&mut self, stop: &AtomicBool) {
        let start = clock::now();
        let heartbeat = start - self.last_published >= HEARTBEAT;
        let (changed, end) = self.read(heartbeat);
        let before = std::mem::replace(&mut self.last_poll, start);
        let integrates = self.integrates();
        let is_news = changed || heartbeat || integrates;
        if is_news && self.sensor.freshness_channels.is_none() {
            self.read_power();
        }
        self.cross_check.count_poll();
        self.setup.pacer.note_cost(clock::now() - start);
        self.setup.pacer.polled(before, start, end, changed);
        if is_news {
            let (reading, pacer) = (&mut self.reading, &self.setup.pacer);
            (reading.before, reading.start, reading.end) = (before, start, end);
            (reading.forecast, reading.slowed_to) = (pacer.forecast(), pacer.slowed_to);
            reading.suspended = clock::time_suspended();
            self.cross_check.judge(reading, self.sensor.freshness_channels.is_some() && !changed);
            self.count_power_for_failed_counters();
            if stop.load(Acquire) {
                return;
            }
            self.setup.ring.publish(self.reading.to_words());
            self.published_counts.clone_from(&self.reading.counts);
            self.last_published = start;
            if !integrates && self.integrates() {
                self.setup.pacer.follow_power(self.sensor);
            }
        }
        self.setup.ring.set_polled_at(start);
        if self.reading.counts.contains(&None)
            && start.saturating_sub(self.last_recovery) >= RECOVERY_INTERVAL
        {
            self.last_recovery = start;
            self.sensor.channels.iter().for_each(|channel| _ = channel.reader.recover());
        }
    }

    /// Puts the power count in place of a counter's that the cross-check has just given up.
    fn count_power_for_failed_counters(&mut self) {
        for (index, domain) in self.sensor.domains.iter().enumerate() {
            if let Some(power) = domain.power
                && self.reading.uses_power(index)
            {
                let micros_per_count = self.sensor.channels[power].micros_per_count;
                self.reading.counts[index] =
                    self.reading.microwatts[index].map(|it| it / micros_per_count);
            }
        }
    }

    fn channel(&self, index: usize) -> Option<Raw> {
        self.sensor.channels[index].reader.read().ok()
    }

    /// Whether the sensor has updated, and by when that was seen. Unless it has, or `always`, a
    /// latched sensor costs one read.
    fn read(&mut self, always: bool) -> (bool, Nanos) {
        let Some(freshness_channels) = self.sensor.freshness_channels else {
            self.read_counts();
            let counts = self.reading.counts.iter().zip(&self.published_counts);
            let changed = (0..)
                .zip(counts)
                .any(|(it, (now, then))| self.counter(it).is_some() && now != then);
            return (changed, clock::now());
        };
        let freshness_now = |poll_loop: &Self| {
            (poll_loop.channel(freshness_channels.freshness).map(|raw| raw.count), clock::now())
        };
        let (mut freshness, mut seen) = freshness_now(self);
        if freshness == self.freshness && !always {
            return (false, seen);
        }
        for attempt in 0..=FreshnessChannels::RETRIES {
            self.read_counts();
            self.read_power();
            let startup = freshness_channels.startup.and_then(|index| self.channel(index));
            self.reading.startup = startup.map_or(self.reading.startup, |raw| raw.count);
            let (after, seen_after) = freshness_now(self);
            if after == freshness && after.is_some() {
                break;
            }
            (freshness, seen) = (after, seen_after);
            if attempt == FreshnessChannels::RETRIES {
                self.reading.counts.fill(None);
            }
        }
        let has_updated = self.freshness != freshness;
        self.freshness = freshness;
        (has_updated, seen)
    }

    fn read_counts(&mut self) {
        self.reading.stamp_us = None;
        for (index, domain) in self.sensor.domains.iter().enumerate() {
            let raw =
                self.counter(index).or(domain.power).and_then(|channel| self.channel(channel));
            self.reading.counts[index] = raw.map(|raw| raw.count);
            self.reading.stamp_us = self.reading.stamp_us.or(raw.and_then(|raw| raw.stamp_us));
        }
    }

    fn read_power(&mut self) {
        for (index, domain) in self.sensor.domains.iter().enumerate() {
            self.reading.microwatts[index] = domain.power.and_then(|channel| {
                let count = if self.counter(index).is_some() {
                    self.channel(channel)?.count
                } else {
                    self.reading.counts[index]?
                };
                count.checked_mul(self.sensor.channels[channel].micros_per_count)
            });
        }
    }
}
