//! Runs the real pacer and tracker on a made-up clock.

use super::random::Random;
use super::sensors::Values;
use crate::clock::{MICROSECOND, MILLISECOND, Nanos};
use crate::sampler::{Pacer, RawReading, Tracker};
use crate::sensor::Sensor;
use crate::timeline::{Sample, Stream};

/// A simulated poller on a busy node, whose wake-ups come late.
pub struct SimulatedPoller {
    pub stream: Stream,
    /// How often a poll is held up for milliseconds or more.
    pub stall_chance: f64,
    /// Half of its wake-ups are later still, by up to this.
    pub latency: Nanos,
    pub polls: u64,
    pacer: Pacer,
    tracker: Tracker,
    last: RawReading,
    last_poll: Nanos,
    next_poll: Nanos,
    random: Random,
}

impl SimulatedPoller {
    /// It begins just before `start`. `interval` is the user's choice.
    pub fn new(sensor: &Sensor, interval: Option<Nanos>, start: Nanos, random: Random) -> Self {
        let pacer = Pacer::new(sensor, interval);
        Self {
            stream: Stream::of(sensor, pacer.spacing()),
            stall_chance: 5e-4,
            latency: 300 * MICROSECOND,
            polls: 0,
            tracker: Tracker::new(sensor, &pacer),
            pacer,
            last: RawReading::default(),
            last_poll: 0,
            next_poll: start - MILLISECOND,
            random,
        }
    }

    /// The samples from the polls that end by `time`.
    pub fn run_until(&mut self, time: Nanos, mut read: impl FnMut(Nanos) -> Values) -> Vec<Sample> {
        let mut samples = Vec::new();
        while self.next_poll + 100 * MICROSECOND <= time {
            let start = self.next_poll;
            let end = start + self.random.nanos(2 * MICROSECOND, 100 * MICROSECOND);
            let Values { counts, microwatts, stamp_us, startup } =
                read(self.random.nanos(start, end));
            let before = std::mem::replace(&mut self.last_poll, start);
            let (integrates, changed) = (self.stream.is_integrated(), self.last.counts != counts);
            self.pacer.polled(before, start, end, changed);
            if changed || integrates || start > self.last.start + 250 * MILLISECOND {
                let blank = RawReading {
                    forecast: self.pacer.forecast(),
                    ..RawReading::blank(counts.len())
                };
                let microwatts =
                    (0..counts.len()).map(|it| if it == 0 { microwatts } else { None }).collect();
                self.last = RawReading {
                    before,
                    start,
                    end,
                    stamp_us,
                    startup,
                    counts,
                    microwatts,
                    ..blank
                };
                self.tracker.advance(&self.last, |sample| samples.push(sample));
            }
            self.next_poll = self.pacer.due() + self.lateness();
            self.polls += 1;
        }
        samples
    }

    fn lateness(&mut self) -> Nanos {
        let random = &mut self.random;
        let is_stalled = random.chance(self.stall_chance);
        let stall = if is_stalled { random.spread_evenly(2e6, 1e8) as Nanos } else { 0 };
        let latency = random.nanos(0, 2 * self.latency).saturating_sub(self.latency);
        random.nanos(50 * MICROSECOND, 300 * MICROSECOND) + stall + latency
    }
}
