//! Checks each domain's counter by its power reading, and both by what the hardware could draw.
//!
//! A difference is a suspicion as soon as it shows, and samples are held back meanwhile. It becomes
//! a verdict once the power reading's lag and noise can't explain it.

use super::comparison::{self, Certainty, Comparison};
use super::reading::RawReading;
use crate::clock::{Nanos, SECOND, seconds};
use crate::fault::{Fault, FaultKind};
use crate::odometer::Odometer;
use crate::sensor::{Domain, LEAST_MICROWATTS, Quantity, Sensor};

/// A comparison starts afresh after this, so that a late fault isn't lost in a long mean.
const LONGEST_COMPARISON: Nanos = 30 * SECOND;
/// Samples are held back for no longer than this.
pub const LONGEST_QUARANTINE: Nanos = 8 * SECOND;
/// Nothing draws this many times its limit. A limit counts as at least `LEAST_LIMIT` watts, since
/// small processors pass theirs many times over for a few seconds.
const TIMES_THE_LIMIT: f64 = 3.0;
const LEAST_LIMIT: f64 = 100.0;
/// A counter is finer than a power reading, and shows a processor in its deepest sleep.
const LEAST_COUNTED_WATTS: f64 = LEAST_MICROWATTS as f64 / 1e7;

/// A fault that is not yet certain.
#[derive(Clone, Copy)]
struct Suspicion {
    fault: Fault,
    certainty: Certainty,
    /// Since when it has had that certainty.
    since: Nanos,
}

/// The check of one domain.
#[derive(Default)]
struct DomainCheck {
    domain: usize,
    counter: Option<Odometer>,
    /// The last power reading, and when it was taken.
    power: Option<(f64, Nanos)>,
    power_changed_at: Nanos,
    /// Since when the power reading has worked without a sound step of the counter, and its joules.
    unconfirmed: Option<(Nanos, f64)>,
    /// Since the last update.
    polls: u32,
    comparison: Option<Comparison>,
    has_compared_before: bool,
    /// The counter has matched the power reading for a while.
    has_agreed: bool,
    /// The highest limit that the domain has had, in watts.
    limit: f64,
    suspicion: Option<Suspicion>,
    verdict: Option<Fault>,
}

/// The checks of one sensor. The poller runs them, so that all processes get the same verdicts.
pub struct CrossCheck<'a> {
    sensor: &'a Sensor,
    checks: Vec<DomainCheck>,
    started: Option<Nanos>,
}

impl<'a> CrossCheck<'a> {
    /// `verdicts` are an earlier poller's, by domain.
    pub fn new(sensor: &'a Sensor, spacing: Nanos, verdicts: &[Option<Fault>]) -> Self {
        let check = |(index, domain): (usize, &Domain)| {
            let verdict = verdicts.get(index).copied().flatten();
            DomainCheck {
                domain: index,
                counter: domain.energy.and_then(|_| Odometer::new(sensor, domain, spacing)),
                // A dispute that was left standing may be that of a power reading which has stuck.
                has_agreed: verdict.is_some(),
                limit: sensor.rated_watts.unwrap_or(0) as f64,
                verdict,
                ..DomainCheck::default()
            }
        };
        Self {
            sensor,
            checks: sensor.domains.iter().enumerate().map(check).collect(),
            started: None,
        }
    }

    /// For each poll, whether or not it gives a reading.
    pub fn count_poll(&mut self) {
        self.checks.iter_mut().for_each(|check| check.polls = check.polls.saturating_add(1));
    }

    /// Fills in the reading's verdicts, suspicions and quarantine. One that `is_stale` repeats the last
    /// update of a latched sensor, power and all.
    pub fn judge(&mut self, reading: &mut RawReading, is_stale: bool) {
        let now = reading.start;
        let is_early = now - *self.started.get_or_insert(now) < LONGEST_QUARANTINE;
        reading.is_quarantined = false;
        for check in &mut self.checks {
            if check.verdict.is_none_or(|it| it.kind == FaultKind::Disputed) {
                let has_stopped = check.advance(self.sensor, reading, is_stale);
                let is_new =
                    |it: &Comparison| it.length == 0 && now - it.start < comparison::SHORTEST / 2;
                let is_open =
                    check.comparison.as_ref().is_some_and(is_new) || check.suspicion.is_some();
                reading.is_quarantined |=
                    has_stopped || (is_early && is_open && check.verdict.is_none());
            }
            let is_likely =
                |it: &Suspicion| it.certainty >= Certainty::Likely && check.verdict.is_none();
            reading.suspicions[check.domain] = check.suspicion.filter(is_likely).map(|it| it.fault);
            reading.verdicts[check.domain] = check.verdict;
        }
    }
}

impl DomainCheck {
    /// Returns whether the counter may have stopped while the power reading goes on.
    fn advance(&mut self, sensor: &Sensor, reading: &RawReading, is_stale: bool) -> bool {
        let (now, domain) = (reading.start, self.domain);
        let ceiling = sensor.domains[domain].ceiling_watts as f64;
        let watts = reading.microwatts[domain].map(|it| it as f64 / 1e6);
        let watts = watts.filter(|&watts| watts <= ceiling && !is_stale);
        let last = std::mem::replace(&mut self.power, watts.map(|watts| (watts, now)));
        if watts != last.map(|(watts, _)| watts) {
            self.power_changed_at = now;
        }
        let integrated = watts.zip(last).map(|(a, (b, then))| a.midpoint(b) * seconds(now - then));
        self.comparison.iter_mut().for_each(|it| it.add_power(watts, integrated));
        let Some(counter) = &mut self.counter else {
            self.add_update(sensor, reading, integrated);
            return false;
        };
        let (stall_timeout, channel) =
            (counter.stall_timeout(), &sensor.channels[counter.channel()]);
        let step = reading.counts[domain].map(|count| counter.advance(count, now));
        let has_moved = step.is_some_and(|it| it.microjoules > 0 && !it.broken);
        if let Some(step) = step.filter(|it| has_moved || it.broken) {
            self.add_update(sensor, reading, has_moved.then(|| step.microjoules as f64 / 1e6));
        }

        let (mut since, mut joules) = (now, 0.0);
        if !has_moved {
            (since, joules) = self.unconfirmed.unwrap_or((now, 0.0));
            joules += integrated.unwrap_or(0.0);
        }
        self.unconfirmed = watts.map(|_| (since, joules));
        // A coarse counter stands still at low power.
        let is_due = watts.is_some() && joules > 10.0 * channel.resolution_micros as f64 / 1e6;
        if is_due && now - since > stall_timeout {
            self.verdict = Some(Fault { domain, kind: FaultKind::Frozen, size: 0 });
            return false;
        }
        is_due && (now - since > 2 * sensor.period || step.is_none_or(|it| it.broken))
    }

    /// Takes the `joules` of an update of the domain's main channel. `None` is a break.
    fn add_update(&mut self, sensor: &Sensor, reading: &RawReading, joules: Option<f64>) {
        let (now, age) = (reading.start, reading.greatest_update_age(sensor.period));
        let (domain, polls) = (self.domain, std::mem::take(&mut self.polls));
        let can_go_on = |it: &&mut Comparison| !it.lacks_power || self.power.is_none();
        let Some((comparison, joules)) = self.comparison.as_mut().filter(can_go_on).zip(joules)
        else {
            (self.comparison, self.suspicion) = (joules.map(|_| Comparison::new(now, age)), None);
            return;
        };
        comparison.add_update(now, age, joules, polls);
        self.has_agreed |= comparison.agrees();
        let is_possible = |least: f64, most: f64| {
            let is_too_low = sensor.domains[domain].never_idle && most < LEAST_COUNTED_WATTS;
            !is_too_low && !is_over_the_limit(sensor, domain, &mut self.limit, least)
        };
        // The closest polls come at the start, while the sampler learns the counter's period.
        let may_be_lossy = sensor.reads.may_lose_energy && !self.has_compared_before;
        let found = comparison.assess(sensor, may_be_lossy, is_possible);

        // If they part while the power reading stands still, it is that one which has failed.
        let is_stuck = self.has_agreed && now - self.power_changed_at > comparison::SHORTEST;
        let suspicion = |(kind, certainty): (FaultKind, Certainty)| {
            let kind = if is_stuck && kind.uses_power() { FaultKind::Disputed } else { kind };
            let earlier =
                self.suspicion.filter(|it| (it.fault.kind, it.certainty) == (kind, certainty));
            let fault = Fault { domain, kind, size: comparison.percent() };
            Suspicion { fault, certainty, since: earlier.map_or(now, |it| it.since) }
        };
        self.suspicion = found.map(suspicion);
        // A change of load that the power reading has not begun to show passes in this time.
        let has_lasted = |it: &Suspicion| now - it.since >= sensor.power_dynamics.delay.most;
        if let Some(it) =
            self.suspicion.filter(|it| it.certainty == Certainty::Sure && has_lasted(it))
        {
            self.verdict = self.verdict.filter(|old| old.kind == it.fault.kind).or(Some(it.fault));
        }
        if comparison.length >= LONGEST_COMPARISON {
            (*comparison, self.has_compared_before) = (Comparison::new(now, age), true);
        }
    }
}

/// A job may change its cap, so that is read again whenever the `highest` so far seems too low.
fn is_over_the_limit(sensor: &Sensor, domain: usize, highest: &mut f64, watts: f64) -> bool {
    let is_over = |limit: f64| watts > TIMES_THE_LIMIT * limit.max(LEAST_LIMIT);
    if is_over(*highest) {
        let name = Some(&sensor.domains[domain].name);
        let mut caps = sensor.channels.iter().filter(|it| it.quantity == Quantity::PowerCap);
        let cap = caps.find(|it| it.domain.as_ref() == name).and_then(|cap| {
            let count = cap.reader.read().ok().filter(|raw| raw.count > 0)?.count;
            Some(count as f64 * cap.micros_per_count as f64 / 1e6)
        });
        *highest = highest.max(cap.or(sensor.rated_watts.map(|it| it as f64)).unwrap_or(f64::MAX));
    }
    is_over(*highest)
}
