//! Turns a sensor's readings into samples: energy since the last one, and when it was latched.

use super::pacer::Pacer;
use super::quarantine::Quarantine;
use super::reading::RawReading;
use super::stamp_clock::StampClock;
use crate::clock::{MILLISECOND, Nanos};
use crate::odometer::Odometer;
use crate::sensor::{Domain, Sensor};
use crate::timeline::{DomainSet, Sample, Stream, Timing};

/// A sensor that is polled less often than it updates has updated within this many periods.
const PERIODS_SINCE_UPDATE: u64 = 4;
/// That is taken as certain only of a processor's own registers. Slower sensors have firmware that stalls.
const SLOWEST_REGISTER: Nanos = 10 * MILLISECOND;
/// After a counter was seen to stand still, that isn't relied on for this many samples.
const SAMPLES_OF_DOUBT: u32 = 100;
const SLOWEST_START: Nanos = 300 * MILLISECOND;
const SHORTEST_SUSPEND: Nanos = 50 * MILLISECOND;

struct DomainTracker {
    odometer: Option<Odometer>,
    /// A sample waits for it, for as long as its odometer is patient.
    is_essential: bool,
    never_idle: bool,
    microjoules: u64,
    has_gap: bool,
    last_read: Option<Nanos>,
    last_count: Option<u64>,
    /// When a sample last had energy in it, and how long it can truly go without.
    last_moved: Nanos,
    longest_rest: Nanos,
    was_frozen: bool,
    is_lost: bool,
    /// It moved soon after the first reading.
    was_prompt: bool,
}

pub struct Tracker {
    tracks: Vec<DomainTracker>,
    /// For each domain that still uses its counter: its power reading, and the microwatts in a count.
    spares: Vec<Option<(DomainTracker, u64)>>,
    quarantine: Quarantine,
    counters: usize,
    period: Nanos,
    /// Counters that update one by one may lag the one that was seen to change.
    skew: Nanos,
    is_polled_sparsely: bool,
    doubt: u32,
    longest_standstill: Nanos,
    previous: Option<(Nanos, u64)>,
    last_poll_failed: bool,
    suspended: Nanos,
    last: Option<Timing>,
    /// The first sample, kept until the second tells when it was latched.
    origin: Option<Sample>,
    stamps: StampClock,
}

impl Tracker {
    pub fn new(sensor: &Sensor, pacer: &Pacer) -> Self {
        let stream = Stream::of(sensor, 0);
        let essential = stream.essential();
        let track = |(index, domain): (usize, &Domain)| DomainTracker {
            odometer: Odometer::new(sensor, domain, pacer.spacing()),
            is_essential: essential.has(index),
            never_idle: domain.never_idle && domain.energy.is_some(),
            microjoules: 0,
            has_gap: true,
            last_read: None,
            last_count: None,
            last_moved: 0,
            // One step of the counter takes this long at two watts.
            longest_rest: (3 * pacer.spacing())
                .max(stream.domains[index].quantum_microjoules * 500),
            was_frozen: false,
            is_lost: false,
            was_prompt: false,
        };
        let spare = |(index, domain): (usize, &Domain)| {
            let channel = &sensor.channels[domain.energy.and(domain.power)?];
            Some((
                track((index, &Domain { energy: None, ..domain.clone() })),
                channel.micros_per_count,
            ))
        };
        let counters = sensor.domains.iter().filter(|domain| domain.energy.is_some()).count();
        Self {
            tracks: sensor.domains.iter().enumerate().map(track).collect(),
            period: sensor.period,
            spares: sensor.domains.iter().enumerate().map(spare).collect(),
            quarantine: Quarantine::default(),
            counters,
            skew: if counters > 1 && sensor.latch.is_none() { 2 * sensor.period } else { 0 },
            is_polled_sparsely: pacer.interval().is_some_and(|interval| interval > sensor.period),
            doubt: 0,
            longest_standstill: 0,
            previous: None,
            last_poll_failed: false,
            suspended: 0,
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
        self.last.filter(|_| self.origin.is_none()).map_or(0, |timing| timing.earliest)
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

    pub fn advance(&mut self, reading: &RawReading, emit: impl FnMut(Sample)) {
        for domain in (0..self.tracks.len()).filter(|&domain| reading.uses_power(domain)) {
            if let Some((spare, _)) = self.spares[domain].take() {
                (self.tracks[domain], self.counters) = (spare, self.counters - 1);
                self.tracks[domain].has_gap |= self.quarantine.needs_a_gap(domain);
                self.quarantine.use_power(domain);
            }
        }
        self.make_sample(reading);
        self.quarantine.hear(reading, emit);
    }

    fn make_sample(&mut self, reading: &RawReading) {
        // A new poller's view of a count may be a little behind the old one's. If it truly fell,
        // the next reading shows that.
        let has_fallen = |(track, count): (&DomainTracker, &Option<u64>)| {
            count.is_some() && *count < track.last_count
        };
        if reading.before == 0
            && !self.integrates()
            && self.tracks.iter().zip(&reading.counts).any(has_fallen)
        {
            return;
        }
        let previous = self.previous.replace((reading.start, reading.startup));
        let restarted =
            previous.is_some_and(|(_, startup)| startup != reading.startup && startup != 0);
        let was_suspended =
            previous.is_some() && reading.suspended > self.suspended + SHORTEST_SUSPEND;
        self.suspended = self.suspended.max(reading.suspended);
        let (now, restart) = (reading.start.midpoint(reading.end), restarted || was_suspended);
        let slowest_start = SLOWEST_START.max(2 * self.period);
        let prompt_until = self.origin.as_ref().map(|origin| origin.timing.latest + slowest_start);
        for (track, &count) in self.tracks.iter_mut().zip(&reading.counts) {
            track.advance(count, now, restart);
            track.was_prompt |= track.microjoules > 0 && Some(now) <= prompt_until;
        }
        for (spare, microwatts) in self.spares.iter_mut().zip(&reading.microwatts) {
            if let Some((track, micros_per_count)) = spare {
                track.advance(microwatts.map(|it| it / *micros_per_count), now, restart);
            }
        }
        let failed = self
            .tracks
            .iter()
            .zip(&reading.counts)
            .any(|(track, count)| count.is_none() && !track.is_lost);
        let follows_failure = std::mem::replace(&mut self.last_poll_failed, failed);
        let is_awaited = |(track, count): (&DomainTracker, &Option<u64>)| {
            track.is_essential
                && !track.is_lost
                && (count.is_none() || (track.never_idle && !track.has_news()))
        };
        let is_newer = self.last.is_none_or(|last| reading.end > last.latest);
        if !is_newer
            || (self.last.is_some() && self.tracks.iter().zip(&reading.counts).any(is_awaited))
        {
            return;
        }

        // A failed poll saw no old value, and a new poller knows of no poll before its first.
        let before = match (follows_failure, reading.before) {
            (true, _) => self.last.map_or(0, |last| last.earliest),
            (false, 0) => previous.map_or(0, |(start, _)| start),
            (false, before) => before,
        };
        let timing = self.timing(reading, before.min(reading.start));
        // A counter that stands still from the start may have been frozen for long before it.
        let stood_at_first = prompt_until.is_some_and(|until| before > until);
        for track in &mut self.tracks {
            let was_slow = stood_at_first && track.never_idle && !track.was_prompt;
            track.has_gap |= track.is_frozen(reading.end) || was_slow;
        }
        let unread = DomainSet::of(reading.counts.iter().map(Option::is_none));
        let sample = Sample {
            timing,
            gaps: DomainSet(
                unread.0 | DomainSet::of(self.tracks.iter().map(|track| track.has_gap)).0,
            ),
            microjoules: self
                .tracks
                .iter_mut()
                .map(|track| std::mem::take(&mut track.microjoules))
                .collect(),
            microwatts: reading.microwatts.clone(),
            ..Sample::default()
        };
        let take = |(spare, microwatts): (&mut Option<(DomainTracker, u64)>, &Option<u64>)| {
            let (track, _) = spare.as_mut()?;
            let microjoules = std::mem::take(&mut track.microjoules);
            let had_gap = std::mem::replace(&mut track.has_gap, microwatts.is_none());
            microwatts.and((!had_gap).then_some(microjoules))
        };
        let by_power = self.spares.iter_mut().zip(&reading.microwatts).map(take).collect();
        // What comes after a missed reading spans more than one interval.
        self.tracks
            .iter_mut()
            .enumerate()
            .for_each(|(index, track)| track.has_gap = unread.has(index));

        if self.last.replace(timing).is_none() {
            self.origin = Some(sample);
            return;
        }
        if let Some(mut origin) = self.origin.take() {
            if !self.integrates() && !self.is_polled_sparsely {
                origin.timing.at = timing
                    .at
                    .saturating_sub(self.period)
                    .clamp(origin.timing.earliest, origin.timing.latest);
            }
            self.quarantine.hold(origin, vec![None; self.tracks.len()]);
        }
        self.quarantine.hold(sample, by_power);
    }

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

        let has_moved = self.tracks.iter().any(|track| track.microjoules > 0 && !track.has_gap);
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
        if let Some(forecast) = reading.forecast.filter(|it| has_moved && it.1 < timing.spread) {
            (timing.at, timing.spread) = forecast;
        }
        if let Some(stamp) = reading.stamp_us.filter(|_| has_moved) {
            self.stamps.refine(&mut timing, stamp);
        }
        timing.earliest = timing.earliest.max(last.earliest);
        timing.at = timing.at.max(last.at + 1).clamp(timing.earliest, end);
        timing
    }
}

impl DomainTracker {
    /// Samples don't wait for a domain outside the total, so its standing still must show as a gap
    /// rather than as 0 J. So must the step in which it catches up.
    fn is_frozen(&mut self, now: Nanos) -> bool {
        if self.microjoules > 0 || self.last_moved == 0 {
            self.last_moved = now;
        }
        let is_frozen =
            self.never_idle && !self.is_essential && now - self.last_moved > self.longest_rest;
        std::mem::replace(&mut self.was_frozen, is_frozen) || is_frozen
    }

    fn has_news(&self) -> bool {
        self.microjoules > 0 || self.has_gap
    }

    fn advance(&mut self, count: Option<u64>, now: Nanos, restart: bool) {
        let Some(odometer) = &mut self.odometer else {
            (self.has_gap, self.is_lost) = (true, true);
            return;
        };
        if restart {
            odometer.restart();
        }
        if let Some(count) = count {
            let step = odometer.advance(count, now);
            self.microjoules = self.microjoules.saturating_add(step.microjoules);
            self.has_gap |= step.broken;
            (self.last_read, self.last_count) = (Some(now), Some(count));
        }
        self.is_lost = odometer.is_stalled()
            || self
                .last_read
                .is_none_or(|time| now.saturating_sub(time) > odometer.stall_timeout());
    }
}
