//! Follows the node's sensors in the background, with one poller for all processes of a run.
//!
//! A poller puts raw readings in a ring, and every process turns them into samples for itself.
//! So whoever takes over the polling needs to be handed nothing.

mod comparison;
mod cross_check;
mod forecast;
mod pacer;
mod poller;
mod quarantine;
mod reading;
mod ring;
mod stamp_clock;
mod tracker;

use std::io;
use std::sync::Arc;

#[cfg(test)]
pub use {cross_check::CrossCheck, pacer::Pacer, reading::RawReading, tracker::Tracker};

use crate::clock::{self, MILLISECOND, Nanos, SECOND, back_off};
use crate::fault::Fault;
use crate::group::Group;
use crate::host::identity::{digest, unique_number};
use crate::node::Node;
use crate::sensor::Sensor;
use crate::timeline::{Sample, Stream};

/// A poller that has been silent this much longer than planned was stopped, as by a debugger.
const SILENCE: Nanos = 2 * SECOND;
/// The process that found a sensor gets this long to start polling it, since it has the driver open.
const HEAD_START: Nanos = SECOND;

/// One sensor as this process follows it.
struct SampledSensor {
    /// Its place in the group, until it goes alone.
    slot: Option<usize>,
    wait_for_age: Nanos,
    usable_age: Nanos,
    ring: Arc<ring::Ring>,
    /// Tells this ring's samples from those of other rings for the same sensor.
    sampler: u64,
    is_shared: bool,
    holds_slot: bool,
    is_polled_here: bool,
    was_silent: bool,
    /// Polling it here would start a driver, which is left to others until this time.
    reluctant_until: Option<Nanos>,
    /// Those of the last reading of a ring that it has left.
    verdicts: Vec<Option<Fault>>,
    next: u64,
    pacer: pacer::Pacer,
    tracker: tracker::Tracker,
}

impl SampledSensor {
    fn new(sensor: &Sensor, group: &Group, interval: Option<Nanos>) -> Self {
        let pacer = pacer::Pacer::new(sensor, interval);
        let width = reading::RawReading::words(sensor.domains.len());
        let capacity = (8 * SECOND / pacer.spacing()).max(1024) as usize;
        let key = digest((
            &sensor.id,
            sensor.domains.iter().map(|it| (&it.name, it.energy.is_some())).collect::<Vec<_>>(),
        ));
        let (slot, words) = group.add_stream(key, ring::Ring::words(width, capacity)).unzip();
        let words = words.filter(|_| !sensor.counts_from_open);
        Self {
            slot,
            wait_for_age: Stream::of(sensor, 0).wait_for_age(),
            usable_age: sensor.period.clamp(25 * MILLISECOND, 125 * MILLISECOND),
            sampler: if words.is_some() { group.token() } else { unique_number() },
            is_shared: words.is_some(),
            ring: Arc::new(words.map_or_else(
                || ring::Ring::private(width, capacity),
                |it| ring::Ring::new(it, width),
            )),
            holds_slot: false,
            is_polled_here: false,
            was_silent: false,
            reluctant_until: sensor.reads.starts_driver.then(|| clock::now() + HEAD_START),
            verdicts: vec![None; sensor.domains.len()],
            next: 0,
            tracker: tracker::Tracker::new(sensor, &pacer),
            pacer,
        }
    }

    /// Whether the ring's last reading will do as a start for a life that begins after `time`.
    fn is_current(&self, time: Nanos) -> bool {
        let age = if self.is_polled_here { 0 } else { self.usable_age };
        self.ring.polled_at() + age >= time
    }

    /// A poller that takes over must not go back to a counter that was given up.
    fn last_verdicts(&self) -> Vec<Option<Fault>> {
        let mut verdicts = self.verdicts.clone();
        self.ring.read_last(|words| verdicts = reading::RawReading::from_words(words).verdicts);
        verdicts
    }

    /// Where the ring is silent. If its poller's process runs, it is the sensor that hangs, and
    /// that is no reason for every process to start a driver.
    fn go_alone(&mut self, group: &Group) {
        let is_running = |slot| clock::now() < group.heartbeat_of_leader(slot) + SILENCE;
        if self.reluctant_until.is_some() && self.slot.is_some_and(is_running) {
            return;
        }
        self.verdicts = self.last_verdicts();
        self.ring = Arc::new(self.ring.private_twin());
        (self.slot, self.is_shared, self.sampler, self.next) = (None, false, unique_number(), 0);
    }
}

pub struct Sampler {
    node: Arc<Node>,
    group: Arc<Group>,
    feeds: Vec<SampledSensor>,
    /// Someone waited for the latest samples, so none may be held back.
    is_awaited: bool,
    pollers: Vec<poller::Poller>,
    /// Why a poller could not be started.
    pub fault: Option<io::Error>,
}

impl Sampler {
    /// Returns once each sensor has a current reading, or has kept us waiting too long.
    pub fn start(node: Arc<Node>, group: Arc<Group>, interval: Option<Nanos>) -> Self {
        let feeds = node
            .sensors
            .iter()
            .map(|sensor| SampledSensor::new(sensor, &group, interval))
            .collect();
        let mut sampler =
            Self { node, group, feeds, is_awaited: false, pollers: Vec::new(), fault: None };
        let asked = clock::now();
        // Fixed before any polling here, so that our samples reach back as far as any follower's.
        for feed in &mut sampler.feeds {
            feed.next = feed.ring.published().saturating_sub(feed.is_current(asked).into());
        }
        loop {
            sampler.group.beat(clock::now());
            sampler.take_vacancies();
            let waited = clock::now() - asked;
            let has_waited_enough = waited > SILENCE + SECOND / 4 || sampler.fault.is_some();
            if has_waited_enough || sampler.feeds.iter().all(|feed| feed.is_current(asked)) {
                return sampler;
            }
            // A stopped process is replaced, and a sensor that hangs is left behind.
            for feed in
                sampler.feeds.iter_mut().filter(|it| !it.is_polled_here && !it.is_current(asked))
            {
                if waited > SILENCE { feed.go_alone(&sampler.group) } else { sampler.group.hurry() }
            }
            back_off(waited);
        }
    }

    /// A sampler that leaves the process's one place in a group to its session.
    pub fn alone(node: Arc<Node>, interval: Option<Nanos>) -> Self {
        Self::start(node, Arc::new(Group::alone(None)), interval)
    }

    pub fn streams(&self) -> Vec<Stream> {
        self.node
            .sensors
            .iter()
            .zip(&self.feeds)
            .map(|(sensor, feed)| Stream::of(sensor, feed.pacer.spacing()))
            .collect()
    }

    /// Starts polling whatever nobody else does. Each sensor gets a thread, so that one that hangs
    /// stops no other.
    pub fn take_vacancies(&mut self) {
        let now = Some(clock::now());
        for (sensor, feed) in self.feeds.iter_mut().enumerate() {
            let wins = |slot| now >= feed.reluctant_until && self.group.try_lead(slot);
            feed.holds_slot = feed.holds_slot || feed.slot.is_some_and(wins);
            if !feed.is_polled_here && (feed.holds_slot || !feed.is_shared) {
                feed.is_polled_here = true;
                let setup = poller::PollerSetup {
                    sensor,
                    ring: feed.ring.clone(),
                    pacer: feed.pacer.clone(),
                    verdicts: feed.last_verdicts(),
                };
                match poller::Poller::start(self.node.clone(), self.group.clone(), setup) {
                    Ok(poller) => self.pollers.push(poller),
                    Err(error) => self.fault = Some(error),
                }
            }
        }
    }

    pub fn is_polling(&self) -> bool {
        !self.pollers.is_empty()
    }

    pub fn keep_place(&self) {
        self.group
            .keep_place(self.feeds.iter().filter(|it| it.holds_slot).filter_map(|it| it.slot));
    }

    /// Replaces pollers that have exited, been killed or been stopped. Call it about once a second.
    pub fn keep_going(&mut self, now: Nanos) {
        self.keep_place();
        let mut may_be_vacant = false;
        for feed in self.feeds.iter_mut().filter(|feed| !feed.holds_slot) {
            // Trying for the lock costs a system call, which is spared while the poller is on time.
            let late = now.saturating_sub(feed.ring.polled_at() + feed.pacer.longest_sleep());
            may_be_vacant |= late > 0 || !feed.is_shared;
            // Twice running, since after the whole job was stopped we may wake before the poller.
            let is_silent = late > SILENCE && !feed.is_polled_here;
            if std::mem::replace(&mut feed.was_silent, is_silent) && is_silent {
                feed.go_alone(&self.group);
            }
        }
        if may_be_vacant || self.group.was_called() {
            self.take_vacancies();
        }
    }

    /// Gives each new sample, with the index of its stream.
    pub fn drain(&mut self, mut take: impl FnMut(usize, Sample)) {
        let is_awaited = std::mem::take(&mut self.is_awaited);
        for (index, feed) in self.feeds.iter_mut().enumerate() {
            feed.ring.read_from(&mut feed.next, |words| {
                feed.tracker
                    .advance(&reading::RawReading::from_words(words), |sample| take(index, sample));
            });
            if is_awaited {
                feed.tracker.release(|sample| take(index, sample));
            }
        }
    }

    /// Whether each stream has shown all that came before `time`, or shouldn't be waited for longer.
    /// If not, the pollers are asked to hurry. Readings that are yet to be drained don't count, and
    /// the last samples may come only with the next drain.
    pub fn has_passed(&mut self, time: Nanos) -> bool {
        let has_passed = |feed: &SampledSensor| {
            let time = time + feed.wait_for_age;
            let given_up = time + feed.tracker.longest_wait();
            // A late poll may have found a sample that is too vague, and the next deserves its time.
            let in_vain_after =
                given_up.max(feed.tracker.last_seen() + feed.tracker.longest_wait());
            let polled_in_vain =
                feed.ring.polled_at() > in_vain_after && feed.next == feed.ring.published();
            feed.tracker.settled_until() >= time
                || polled_in_vain
                || clock::now() > given_up + SILENCE
        };
        let passed = self.fault.is_some() || self.feeds.iter().all(has_passed);
        self.is_awaited |= passed;
        if !passed {
            self.take_vacancies();
            self.group.hurry();
        }
        passed
    }

    /// How a stream's samples reach the group's mailbox.
    pub fn duty(&self, stream: usize) -> Duty {
        let feed = &self.feeds[stream];
        Duty {
            sampler: feed.sampler,
            slot: feed.slot,
            is_ours: feed.holds_slot || feed.slot.is_none(),
        }
    }

    /// Returns whether this process was the last of its group.
    pub fn leave(&mut self) -> bool {
        self.pollers.iter().for_each(poller::Poller::ask_to_stop);
        self.group.poller_futex().wake_all();
        self.pollers.drain(..).for_each(poller::Poller::wait);
        self.group.leave(self.feeds.iter().any(|feed| feed.holds_slot))
    }
}

pub struct Duty {
    pub sampler: u64,
    /// Where the group notes how far the stream has been posted.
    pub slot: Option<usize>,
    /// This process posts the samples as they come.
    pub is_ours: bool,
}
