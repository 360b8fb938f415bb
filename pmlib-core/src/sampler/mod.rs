//! Follows the node's sensors in the background, with one poller for all processes of a run.
//!
//! A poller puts raw readings in a ring, and every process turns them into samples for itself.
//! So a process that takes over the polling needs no state from the last one.
//!
//! `poller` reads a sensor when `pacer` says, has `cross_check` compare its counters with its power
//! readings, and publishes to the `ring`. `tracker` makes the samples, which wait in `quarantine`
//! while a counter is in doubt.

mod comparison;
mod cross_check;
mod domain_tracker;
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
    /// Its place in the group, unless this process polls it privately.
    slot: Option<usize>,
    wait_for_age: Nanos,
    /// How old another process's reading may be, and still serve as this one's first.
    usable_age: Nanos,
    ring: Arc<ring::Ring>,
    /// Tells this ring's samples from those of other rings for the same sensor.
    sampler: u64,
    is_shared: bool,
    /// This process holds the lock that makes it the group's poller of this sensor.
    holds_slot: bool,
    is_polled_here: bool,
    was_silent: bool,
    /// Polling it here would start a driver, which is left to others until this time.
    defer_until: Option<Nanos>,
    /// The verdicts in the shared ring when this process left it.
    verdicts: Vec<Option<Fault>>,
    /// The number of the next reading to take from the ring.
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
        let words = if sensor.counts_from_open { None } else { words };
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
            defer_until: sensor.reads.starts_driver.then(|| clock::now() + HEAD_START),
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

    /// Leaves a shared ring that has gone silent. If the poller's process still runs, it is the
    /// sensor that hangs, which is no reason for every process to start a driver.
    fn poll_privately(&mut self, group: &Group) {
        let is_running = |slot| clock::now() < group.heartbeat_of_poller(slot) + SILENCE;
        if self.defer_until.is_some() && self.slot.is_some_and(is_running) {
            return;
        }
        self.verdicts = self.last_verdicts();
        self.ring = Arc::new(self.ring.private_twin());
        (self.slot, self.is_shared, self.sampler, self.next) = (None, false, unique_number(), 0);
    }
}

/// This process's samples of all of the node's sensors, whichever process polls them.
pub struct Sampler {
    node: Arc<Node>,
    group: Arc<Group>,
    sampled: Vec<SampledSensor>,
    /// Someone waited for the latest samples, so none may be held back.
    is_awaited: bool,
    pollers: Vec<poller::Poller>,
    /// Why a poller could not be started.
    pub fault: Option<io::Error>,
}

impl Sampler {
    /// Returns once each sensor has a current reading, or has kept us waiting too long.
    pub fn start(node: Arc<Node>, group: Arc<Group>, interval: Option<Nanos>) -> Self {
        let sampled = node
            .sensors
            .iter()
            .map(|sensor| SampledSensor::new(sensor, &group, interval))
            .collect();
        let mut sampler =
            Self { node, group, sampled, is_awaited: false, pollers: Vec::new(), fault: None };
        let asked = clock::now();
        // Fixed before any polling here, so that our samples reach back as far as any follower's.
        for sampled in &mut sampler.sampled {
            sampled.next =
                sampled.ring.published().saturating_sub(sampled.is_current(asked).into());
        }
        loop {
            sampler.group.store_heartbeat(clock::now());
            sampler.start_missing_pollers();
            let waited = clock::now() - asked;
            let has_waited_enough = waited > SILENCE + SECOND / 4 || sampler.fault.is_some();
            if has_waited_enough || sampler.sampled.iter().all(|sampled| sampled.is_current(asked))
            {
                return sampler;
            }
            // A stopped process is replaced, and a sensor that hangs is left behind.
            for sampled in
                sampler.sampled.iter_mut().filter(|it| !it.is_polled_here && !it.is_current(asked))
            {
                if waited > SILENCE {
                    sampled.poll_privately(&sampler.group)
                } else {
                    sampler.group.hurry()
                }
            }
            back_off(waited);
        }
    }

    /// A sampler that shares nothing. A process can join only one group, and its session does that.
    pub fn alone(node: Arc<Node>, interval: Option<Nanos>) -> Self {
        Self::start(node, Arc::new(Group::alone(None)), interval)
    }

    pub fn streams(&self) -> Vec<Stream> {
        self.node
            .sensors
            .iter()
            .zip(&self.sampled)
            .map(|(sensor, sampled)| Stream::of(sensor, sampled.pacer.spacing()))
            .collect()
    }

    /// Starts polling whatever nobody else does. Each sensor gets a thread, so that one that hangs
    /// stops no other.
    pub fn start_missing_pollers(&mut self) {
        let now = Some(clock::now());
        for (sensor, sampled) in self.sampled.iter_mut().enumerate() {
            let wins = |slot| now >= sampled.defer_until && self.group.try_to_poll(slot);
            sampled.holds_slot = sampled.holds_slot || sampled.slot.is_some_and(wins);
            if !sampled.is_polled_here && (sampled.holds_slot || !sampled.is_shared) {
                sampled.is_polled_here = true;
                let setup = poller::PollerSetup {
                    sensor,
                    ring: sampled.ring.clone(),
                    pacer: sampled.pacer.clone(),
                    verdicts: sampled.last_verdicts(),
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

    /// Takes the group's locks again, if the host has closed the descriptor that held them.
    pub fn renew_locks(&self) {
        self.group
            .renew_locks(self.sampled.iter().filter(|it| it.holds_slot).filter_map(|it| it.slot));
    }

    /// Replaces pollers that have exited, been killed or been stopped. Call it about once a second.
    pub fn replace_failed_pollers(&mut self, now: Nanos) {
        self.renew_locks();
        let mut may_be_vacant = false;
        for sampled in self.sampled.iter_mut().filter(|sampled| !sampled.holds_slot) {
            // Trying for the lock costs a system call, which is spared while the poller is on time.
            let late = now.saturating_sub(sampled.ring.polled_at() + sampled.pacer.longest_sleep());
            may_be_vacant |= late > 0 || !sampled.is_shared;
            // It must be silent twice in a row: after the whole job was stopped, we may wake first.
            let is_silent = late > SILENCE && !sampled.is_polled_here;
            if is_silent && sampled.was_silent {
                sampled.poll_privately(&self.group);
            }
            sampled.was_silent = is_silent;
        }
        if may_be_vacant || self.group.has_a_poller_left() {
            self.start_missing_pollers();
        }
    }

    /// Gives each new sample, with the index of its stream.
    pub fn drain(&mut self, mut take: impl FnMut(usize, Sample)) {
        let is_awaited = std::mem::take(&mut self.is_awaited);
        for (index, sampled) in self.sampled.iter_mut().enumerate() {
            sampled.ring.read_from(&mut sampled.next, |words| {
                sampled
                    .tracker
                    .advance(&reading::RawReading::from_words(words), |sample| take(index, sample));
            });
            if is_awaited {
                sampled.tracker.release(|sample| take(index, sample));
            }
        }
    }

    /// Whether each stream has shown all that came before `time`, or shouldn't be waited for longer.
    /// If not, the pollers are asked to hurry. Readings that are yet to be drained don't count, and
    /// the last samples may come only with the next drain.
    pub fn has_passed(&mut self, time: Nanos) -> bool {
        let has_passed = |sampled: &SampledSensor| {
            let time = time + sampled.wait_for_age;
            let given_up = time + sampled.tracker.longest_wait();
            // A late poll may have found a sample that is too vague, and the next deserves its time.
            let in_vain_after =
                given_up.max(sampled.tracker.last_seen() + sampled.tracker.longest_wait());
            let polled_in_vain = sampled.ring.polled_at() > in_vain_after
                && sampled.next == sampled.ring.published();
            sampled.tracker.settled_until() >= time
                || polled_in_vain
                || clock::now() > given_up + SILENCE
        };
        let passed = self.fault.is_some() || self.sampled.iter().all(has_passed);
        self.is_awaited |= passed;
        if !passed {
            self.start_missing_pollers();
            self.group.hurry();
        }
        passed
    }

    /// How a stream's samples reach the group's mailbox.
    pub fn duty(&self, stream: usize) -> Duty {
        let sampled = &self.sampled[stream];
        Duty {
            sampler: sampled.sampler,
            slot: sampled.slot,
            is_ours: sampled.holds_slot || sampled.slot.is_none(),
        }
    }

    /// Returns whether this process was the last of its group.
    pub fn leave(&mut self) -> bool {
        self.pollers.iter().for_each(poller::Poller::ask_to_stop);
        self.group.poller_futex().wake_all();
        self.pollers.drain(..).for_each(poller::Poller::wait);
        self.group.leave(self.sampled.iter().any(|sampled| sampled.holds_slot))
    }
}

/// Which process posts a stream's samples to the group's mailbox.
pub struct Duty {
    pub sampler: u64,
    /// Where the group notes how far the stream has been posted.
    pub slot: Option<usize>,
    /// This process posts the samples as they come.
    pub is_ours: bool,
}
