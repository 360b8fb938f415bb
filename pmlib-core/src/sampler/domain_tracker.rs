//! One domain's energy since the last sample, and whether any of it is missing.

use super::reading::RawReading;
use crate::clock::Nanos;
use crate::odometer::Odometer;
use crate::sensor::{Domain, Sensor};
use crate::timeline::Stream;

/// Follows the channel that a domain's energy comes from.
pub struct DomainTracker {
    odometer: Option<Odometer>,
    /// A sample waits for this domain, until its odometer takes it to have stalled.
    is_essential: bool,
    never_idle: bool,
    pub microjoules: u64,
    pub has_gap: bool,
    last_read: Option<Nanos>,
    pub last_count: Option<u64>,
    /// When a sample last had energy in it, and how long a working counter can go without.
    last_moved: Nanos,
    longest_rest: Nanos,
    was_frozen: bool,
    /// It has stalled, or has been unreadable for as long.
    pub is_lost: bool,
    /// It moved soon after the first reading.
    pub was_prompt: bool,
}

impl DomainTracker {
    /// For the domain at `index`, with samples that come about every `spacing`.
    pub fn new(sensor: &Sensor, stream: &Stream, index: usize, spacing: Nanos) -> Self {
        let domain = &sensor.domains[index];
        Self {
            odometer: Odometer::new(sensor, domain, spacing),
            is_essential: stream.essential().has(index),
            never_idle: domain.never_idle && domain.energy.is_some(),
            microjoules: 0,
            has_gap: true,
            last_read: None,
            last_count: None,
            last_moved: 0,
            // One step of the counter takes this long at two watts.
            longest_rest: (3 * spacing).max(stream.domains[index].quantum_microjoules * 500),
            was_frozen: false,
            is_lost: false,
            was_prompt: false,
        }
    }

    /// Takes the domain's `count` from `reading`. `None` is a read that failed.
    pub fn advance(&mut self, count: Option<u64>, reading: &RawReading) {
        let Some(odometer) = &mut self.odometer else {
            (self.has_gap, self.is_lost) = (true, true);
            return;
        };
        odometer.note_suspended(reading.suspended);
        if reading.startup != 0 {
            odometer.note_startup(reading.startup);
        }
        let now = reading.time();
        if let Some(count) = count {
            let step = odometer.advance(count, now);
            self.microjoules = self.microjoules.saturating_add(step.microjoules);
            self.has_gap |= step.broken;
            (self.last_read, self.last_count) = (Some(now), Some(count));
        }
        let is_overdue = |time| now.saturating_sub(time) > odometer.stall_timeout();
        self.is_lost = odometer.is_stalled() || self.last_read.is_none_or(is_overdue);
    }

    /// Whether the sample must wait for a later reading, in which this domain has updated too.
    pub fn holds_up_the_sample(&self, count: Option<u64>) -> bool {
        let has_updated = self.microjoules > 0 || self.has_gap;
        self.is_essential && !self.is_lost && (count.is_none() || (self.never_idle && !has_updated))
    }

    /// Samples don't wait for a domain outside the total, so its standing still must show as a gap
    /// rather than as 0 J. So must the step in which it catches up.
    pub fn check_for_standstill(&mut self, now: Nanos, stood_at_first: bool) {
        if self.microjoules > 0 || self.last_moved == 0 {
            self.last_moved = now;
        }
        let is_frozen =
            self.never_idle && !self.is_essential && now - self.last_moved > self.longest_rest;
        let started_late = stood_at_first && self.never_idle && !self.was_prompt;
        self.has_gap |= self.was_frozen || is_frozen || started_late;
        self.was_frozen = is_frozen;
    }

    /// Ends a sample whose last reading gave `count`. Returns its microjoules, and if it has a gap.
    pub fn take(&mut self, count: Option<u64>) -> (u64, bool) {
        let taken = (self.microjoules, self.has_gap || count.is_none());
        // The step after a failed read spans more than one sample.
        (self.microjoules, self.has_gap) = (0, count.is_none());
        taken
    }
}

/// Integrates a domain's power reading beside its counter, to take over if the counter fails.
pub struct PowerFallback {
    pub tracker: DomainTracker,
    microwatts_per_count: u64,
}

impl PowerFallback {
    /// `None` unless the domain at `index` has both a counter and a power reading.
    pub fn new(sensor: &Sensor, stream: &Stream, index: usize, spacing: Nanos) -> Option<Self> {
        let domain = &sensor.domains[index];
        let channel = &sensor.channels[domain.energy.and(domain.power)?];
        let tracker = DomainTracker {
            odometer: Odometer::new(sensor, &Domain { energy: None, ..domain.clone() }, spacing),
            never_idle: false,
            ..DomainTracker::new(sensor, stream, index, spacing)
        };
        Some(Self { tracker, microwatts_per_count: channel.micros_per_count })
    }

    pub fn advance(&mut self, microwatts: Option<u64>, reading: &RawReading) {
        self.tracker.advance(microwatts.map(|it| it / self.microwatts_per_count), reading);
    }

    /// Ends a sample. Returns its microjoules, unless it has a gap.
    pub fn take(&mut self, microwatts: Option<u64>) -> Option<u64> {
        let (microjoules, has_gap) = self.tracker.take(microwatts);
        (!has_gap).then_some(microjoules)
    }
}
