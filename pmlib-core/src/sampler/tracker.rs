//! Turns a sensor's readings into samples: energy since the last one, and when it was latched.

use super::domain_tracker::{DomainTracker, PowerFallback};
use super::pacer::Pacer;
use super::quarantine::Quarantine;
use super::reading::RawReading;
use super::stamp_clock::StampClock;
use crate::clock::{MILLISECOND, Nanos};
use crate::sensor::Sensor;
use crate::timeline::{DomainSet, Sample, Stream, Timing};

/// A sensor that is polled less often than it updates has updated within this many periods.
const PERIODS_SINCE_UPDATE: u64 = 4;
/// That is taken as certain only of a processor's own registers. Slower sensors have firmware that stalls.
const SLOWEST_REGISTER: Nanos = 10 * MILLISECOND;
/// After a counter was seen to stand still, that isn't relied on for this many samples.
const SAMPLES_OF_DOUBT: u32 = 100;
/// A counter that works shows its first update within this long, or within two periods.
const SLOWEST_START: Nanos = 300 * MILLISECOND;

/// Makes one sensor's samples. Each process has its own, fed from the shared ring.
pub struct Tracker {
    domains: Vec<DomainTracker>,
    /// For each domain that has a power reading and still uses its counter.
    fallbacks: Vec<Option<PowerFallback>>,
    quarantine: Quarantine,
    /// How many domains use an energy counter.
    counters: usize,
    period: Nanos,
    /// Counters that update one by one may lag the one that was seen to change.
    skew: Nanos,
    is_polled_sparsely: bool,
    /// The samples left of [`SAMPLES_OF_DOUBT`].
    doubt: u32,
    longest_standstill: Nanos,
    /// When the previous reading began.
    previous: Option<Nanos>,
    last_poll_failed: bool,
    last: Option<Timing>,
    /// The first sample, kept until the second tells when it was latched.
    origin: Option<Sample>,
    stamps: StampClock,
}

impl Tracker {
    pub fn new(sensor: &Sensor, pacer: &Pacer) -> Self {
        let stream = Stream::of(sensor, 0);
        let (spacing, indices) = (pacer.spacing(), 0..sensor.domains.len());
        let counters = sensor.domains.iter().filter(|domain| domain.energy.is_some()).count();
        Self {
            domains: indices
                .clone()
                .map(|it| DomainTracker::new(sensor, &stream, it, spacing))
                .collect(),
            period: sensor.period,
            fallbacks: indices.map(|it| PowerFallback::new(sensor, &stream, it, spacing)).collect(),
            quarantine: Quarantine::default(),
            counters,
            skew: if counters > 1 && sensor.freshness_channels.is_none() {
                2 * sensor.period
            } else {
                0
            },
            is_polled_sparsely: pacer.interval().is_some_and(|interval| interval > sensor.period),
            doubt: 0,
            longest_standstill: 0,
            previous: None,
            last_poll_failed: false,
            last: None,
            origin: None,
            stamps: StampClock::default(),
        }
    }

    fn integrates(&self) -> bool {
        self.counters == 0
    }

    /// The last sample was certainly latched after this.
    pub fn settled_until(&self) -> Nanos {
        if self.origin.is_some() { 0 } else { self.last.map_or(0, |timing| timing.earliest) }
    }

    pub fn last_seen(&self) -> Nanos {
        self.last.map_or(0, |timing| timing.latest)
    }

    /// How long it is worth waiting for the next update.
    pub fn longest_wait(&self) -> Nanos {
        let update = if self.integrates() { 0 } else { self.period.max(self.longest_standstill) };
        update * 5 / 2 + 100 * MILLISECOND
    }

    /// Gives the samples that wait for a verdict, to someone who can't wait.
    pub fn release(&mut self, emit: impl FnMut(Sample)) {
        self.quarantine.release(emit);
    }

    /// Takes the next reading, and gives `emit` the samples that are now final.
    pub fn advance(&mut self, reading: &RawReading, emit: impl FnMut(Sample)) {
        self.give_up_failed_counters(reading);
        if !self.is_behind_after_handover(reading) {
            self.take_reading(reading);
        }
        self.quarantine.take_verdicts(reading, emit);
    }

    /// Goes over to the power reading of each domain whose counter the cross-check has failed.
    fn give_up_failed_counters(&mut self, reading: &RawReading) {
        for domain in (0..self.domains.len()).filter(|&domain| reading.uses_power(domain)) {
            if let Some(fallback) = self.fallbacks[domain].take() {
                self.domains[domain] = fallback.tracker;
                self.counters -= 1;
                self.domains[domain].has_gap |= self.quarantine.needs_a_gap(domain);
                self.quarantine.use_power(domain);
            }
        }
    }

    /// A new poller's first count may be a little behind the old poller's last. If the counter
    /// truly fell, the next reading shows that.
    fn is_behind_after_handover(&self, reading: &RawReading) -> bool {
        let mut counts = self.domains.iter().zip(&reading.counts);
        reading.before == 0
            && !self.integrates()
            && counts.any(|(domain, count)| count.is_some() && *count < domain.last_count)
    }

    /// Adds the reading's energy, and ends a sample unless that waits for some domain.
    fn take_reading(&mut self, reading: &RawReading) {
        let slowest_start = SLOWEST_START.max(2 * self.period);
        let prompt_until = self.origin.as_ref().map(|origin| origin.timing.latest + slowest_start);
        for (domain, &count) in self.domains.iter_mut().zip(&reading.counts) {
            domain.advance(count, reading);
            domain.was_prompt |= domain.microjoules > 0 && Some(reading.time()) <= prompt_until;
        }
        for (fallback, &microwatts) in self.fallbacks.iter_mut().zip(&reading.microwatts) {
            if let Some(fallback) = fallback {
                fallback.advance(microwatts, reading);
            }
        }
        let before = self.last_saw_old_values(reading);
        let counts = || self.domains.iter().zip(&reading.counts);
        self.previous = Some(reading.start);
        self.last_poll_failed = counts().any(|(domain, count)| count.is_none() && !domain.is_lost);
        let is_awaited = counts().any(|(domain, &count)| domain.holds_up_the_sample(count));
        if self.last.is_some_and(|last| reading.end <= last.latest || is_awaited) {
            return;
        }

        let timing = self.timing(reading, before.min(reading.start));
        // A counter that stands still from the start may have been frozen for long before it.
        let stood_at_first = prompt_until.is_some_and(|until| before > until);
        for domain in &mut self.domains {
            domain.check_for_standstill(reading.end, stood_at_first);
        }
        self.end_sample(reading, timing);
    }

    /// When a poll last saw the values that `reading` replaces, or 0.
    fn last_saw_old_values(&self, reading: &RawReading) -> Nanos {
        if self.last_poll_failed {
            self.last.map_or(0, |last| last.earliest)
        } else if reading.before == 0 {
            // A new poller knows of no poll before its first.
            self.previous.unwrap_or(0)
        } else {
            reading.before
        }
    }

    /// Moves the energy since the last sample into a new one, which goes to the quarantine.
    fn end_sample(&mut self, reading: &RawReading, timing: Timing) {
        let (microjoules, gaps): (Vec<_>, Vec<_>) =
            self.domains.iter_mut().zip(&reading.counts).map(|(it, &count)| it.take(count)).unzip();
        let sample = Sample {
            timing,
            gaps: DomainSet::of(gaps.into_iter()),
            microjoules,
            microwatts: reading.microwatts.clone(),
            ..Sample::default()
        };
        let fallbacks = self.fallbacks.iter_mut().zip(&reading.microwatts);
        let by_power = fallbacks.map(|(it, &microwatts)| it.as_mut()?.take(microwatts)).collect();

        let is_first = self.last.is_none();
        self.last = Some(timing);
        if is_first {
            self.origin = Some(sample);
            return;
        }
        if let Some(mut origin) = self.origin.take() {
            if !self.integrates() && !self.is_polled_sparsely {
                let Timing { earliest, latest, .. } = origin.timing;
                origin.timing.at = timing.at.saturating_sub(self.period).clamp(earliest, latest);
            }
            self.quarantine.hold(origin, vec![None; self.domains.len()]);
        }
        self.quarantine.hold(sample, by_power);
    }

    /// When the update in `reading` was latched, given that a poll at `before` didn't see it yet.
    fn timing(&mut self, reading: &RawReading, before: Nanos) -> Timing {
        let (start, end) = (reading.start, reading.end);
        let during_read =
            Timing { earliest: start, latest: end, at: start.midpoint(end), spread: end - start };
        if self.integrates() {
            return during_read;
        }
        let within_last_period = Timing {
            earliest: start.saturating_sub(PERIODS_SINCE_UPDATE * self.period),
            at: during_read.at.saturating_sub(self.period / 2),
            spread: during_read.spread + self.period,
            ..during_read
        };
        let Some(last) = self.last else { return within_last_period };

        let has_moved = self.domains.iter().any(|it| it.microjoules > 0 && !it.has_gap);
        let standstill = before.saturating_sub(last.latest);
        self.doubt = self.doubt.saturating_sub(1);
        if standstill > 2 * self.period && has_moved {
            self.doubt = SAMPLES_OF_DOUBT;
            self.longest_standstill = self.longest_standstill.max(standstill);
        }
        // A reading that shows nothing new may be as old as the period.
        let lag = if has_moved { self.skew } else { 2 * self.period };
        let since_last_poll = Timing {
            earliest: before.saturating_sub(lag),
            latest: end,
            at: before.midpoint(end),
            spread: end - before,
        };
        let mut timing = since_last_poll;
        if self.doubt == 0 && since_last_poll.spread > within_last_period.spread {
            (timing.at, timing.spread) = (within_last_period.at, within_last_period.spread);
            if self.is_polled_sparsely && self.period <= SLOWEST_REGISTER {
                timing.earliest = timing.earliest.max(within_last_period.earliest);
            }
        }
        if has_moved {
            if let Some(forecast) = reading.forecast.filter(|it| it.1 < timing.spread) {
                (timing.at, timing.spread) = forecast;
            }
            if let Some(stamp) = reading.stamp_us {
                self.stamps.refine(&mut timing, stamp);
            }
        }
        timing.earliest = timing.earliest.max(last.earliest);
        timing.at = timing.at.max(last.at + 1).clamp(timing.earliest, end);
        timing
    }
}
