//! Compares each domain's counter with its power reading, and both with what it could draw.
//!
//! A difference is a suspicion as soon as it shows, and samples are held back meanwhile. It becomes
//! a verdict once the power reading's lag and noise can't explain it.

use super::reading::Reading;
use crate::clock::{MILLISECOND, Nanos, SECOND, seconds};
use crate::fault::{Fault, FaultKind};
use crate::odometer::Odometer;
use crate::sensor::{Domain, LEAST_MICROWATTS, Quantity, Sensor};

/// A comparison starts afresh after this, so that a late fault isn't lost in a long mean.
const WINDOW: Nanos = 30 * SECOND;
/// Samples are held back for no longer than this.
const LONGEST_TRIAL: Nanos = 8 * SECOND;
const SHORTEST_COMPARISON: Nanos = SECOND;
/// Ratios of a counter to its power reading. Sound ones agree within 1 %.
const LOSSY_BELOW: f64 = 0.97;
const DISPUTED_BEYOND: f64 = 1.1;
const WRONG_BEYOND: f64 = 3.0;
/// No lag explains this ratio, so it needs only a short comparison.
const ABSURD_BEYOND: f64 = 20.0;
const SHORTEST_ABSURDITY: Nanos = 200 * MILLISECOND;
/// Nothing draws this many times its limit. A limit counts as at least `LEAST_LIMIT` watts, since
/// small processors pass theirs many times over for a few seconds.
const TIMES_THE_LIMIT: f64 = 3.0;
const LEAST_LIMIT: f64 = 100.0;

/// An update that took this many polls was polled closely.
const MANY_POLLS: u32 = 4;

/// Both views of a domain's energy, from one update of its counter to the latest.
#[derive(Default)]
struct Window {
    start: Nanos,
    length: Nanos,
    counted: f64,
    integrated: f64,
    /// The power reading failed for some of the time.
    lacks_power: bool,
    /// The least and the most power that was read, and how often it was.
    range: Option<(f64, f64)>,
    readings: u32,
    /// How long before its read the first update may have come.
    start_doubt: Nanos,
    /// The parts of `counted` and `integrated` in updates that took few polls, and many.
    by_polling: [(f64, f64); 2],
}

struct Check {
    counter: Option<Odometer>,
    /// The last power reading, and when it was taken.
    power: Option<(f64, Nanos)>,
    /// Since when the power reading has worked without a sound step of the counter, and its joules.
    unconfirmed: Option<(Nanos, f64)>,
    window: Option<Window>,
    is_first_window: bool,
    /// The counter has matched the power reading for a while.
    has_agreed: bool,
    /// What the window suggests, and since when it has been beyond doubt.
    suspicion: Option<(Fault, Option<Nanos>)>,
    verdict: Option<Fault>,
    /// Since the last update.
    polls: u32,
}

pub struct CrossCheck<'a> {
    sensor: &'a Sensor,
    checks: Vec<Check>,
    started: Option<Nanos>,
}

impl<'a> CrossCheck<'a> {
    /// `verdicts` are an earlier poller's, by domain.
    pub fn new(sensor: &'a Sensor, spacing: Nanos, verdicts: &[Option<Fault>]) -> Self {
        let check = |(index, domain): (usize, &Domain)| Check {
            counter: domain.energy.and_then(|_| Odometer::new(sensor, domain, spacing)),
            power: None,
            unconfirmed: None,
            window: None,
            is_first_window: true,
            has_agreed: false,
            suspicion: None,
            polls: 0,
            verdict: verdicts.get(index).copied().flatten(),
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

    /// Fills in the reading's verdicts, suspicions and trial. One that `is_stale` repeats the last
    /// update of a latched sensor, power and all.
    pub fn judge(&mut self, reading: &mut Reading, is_stale: bool) {
        let now = reading.start;
        let is_early = now - *self.started.get_or_insert(now) < LONGEST_TRIAL;
        reading.is_on_trial = false;
        for (index, check) in self.checks.iter_mut().enumerate() {
            if check.verdict.is_none_or(|it| it.kind == FaultKind::Disputed) {
                let has_stopped = check.advance(self.sensor, index, reading, is_stale);
                let is_undecided = check
                    .window
                    .as_ref()
                    .is_some_and(|it| it.length == 0 && now - it.start < SHORTEST_COMPARISON / 2);
                let is_open = is_undecided || check.suspicion.is_some();
                reading.is_on_trial |=
                    check.verdict.is_none() && (has_stopped || is_early && is_open);
            }
            reading.verdicts[index] = check.verdict;
            let suspicion = check.suspicion.filter(|_| is_early && check.verdict.is_none());
            reading.suspicions[index] = suspicion.map(|(fault, _)| fault);
        }
    }
}

impl Check {
    /// Returns whether the counter may have stopped while the power reading goes on.
    fn advance(
        &mut self,
        sensor: &Sensor,
        domain: usize,
        reading: &Reading,
        is_stale: bool,
    ) -> bool {
        let now = reading.start;
        let watts = reading.microwatts[domain].filter(|_| !is_stale).map(|it| it as f64 / 1e6);
        let last = std::mem::replace(&mut self.power, watts.map(|watts| (watts, now)));
        let integrated = watts.zip(last).map(|(a, (b, then))| a.midpoint(b) * seconds(now - then));
        if let Some(window) = &mut self.window {
            window.add_power(watts, integrated);
        }
        let Some(counter) = &mut self.counter else {
            self.add_step(sensor, domain, reading, integrated);
            return false;
        };
        let (patience, channel) = (counter.patience(), &sensor.channels[counter.channel()]);
        let step = reading.counts[domain].map(|count| counter.advance(count, now));
        let has_moved = step.is_some_and(|it| it.microjoules > 0 && !it.broken);
        if let Some(step) = step.filter(|it| has_moved || it.broken) {
            let joules = has_moved.then(|| step.microjoules as f64 / 1e6);
            self.add_step(sensor, domain, reading, joules);
        }

        let (since, joules) = self.unconfirmed.filter(|_| !has_moved).unwrap_or((now, 0.0));
        let joules = joules + integrated.filter(|_| !has_moved).unwrap_or(0.0);
        self.unconfirmed = watts.map(|_| (since, joules));
        // A coarse counter stands still at low power.
        let is_due = watts.is_some() && joules > 10.0 * channel.resolution_micros as f64 / 1e6;
        if is_due && now - since > patience {
            self.verdict = Some(Fault { domain, kind: FaultKind::Frozen, size: 0 });
        }
        is_due && !has_moved
    }

    /// Takes the `joules` of an update of the domain's main channel. `None` is a break.
    fn add_step(&mut self, sensor: &Sensor, domain: usize, reading: &Reading, joules: Option<f64>) {
        let (now, doubt) = (reading.start, reading.greatest_update_age(sensor.period));
        let polls = std::mem::take(&mut self.polls);
        let fresh = Window { start: now, start_doubt: doubt, ..Window::default() };
        let Some((window, joules)) = self.window.as_mut().zip(joules) else {
            (self.window, self.suspicion) = (joules.map(|_| fresh), None);
            return;
        };
        window.add_update(now, joules, polls);
        let (is_first, has_counter) = (self.is_first_window, self.counter.is_some());
        let mut found = window.assess(sensor, domain, doubt, is_first, has_counter);
        self.has_agreed |= window.agrees();
        // If they part and the power reading has never changed, it is that one which has stuck.
        let is_stuck = self.has_agreed && window.range.is_some_and(|(least, most)| least == most);
        if let Some((fault, _)) = found.as_mut().filter(|it| is_stuck && it.0.kind.uses_power()) {
            fault.kind = FaultKind::Disputed;
        }
        let earlier = self.suspicion.filter(|it| Some(it.0.kind) == found.map(|it| it.0.kind));
        let since = earlier.and_then(|it| it.1).unwrap_or(now);
        self.suspicion = found.map(|(fault, is_sure)| (fault, is_sure.then_some(since)));
        // A change of load that the power reading has not begun to show passes in this time.
        let lasting = |it: &(Fault, bool)| it.1 && now - since >= sensor.power_dynamics.delay.most;
        if let Some((fault, _)) = found.filter(lasting) {
            self.verdict = self.verdict.filter(|it| it.kind == fault.kind).or(Some(fault));
        }
        if window.length >= WINDOW {
            (*window, self.is_first_window) = (fresh, false);
        }
    }
}

impl Window {
    fn add_power(&mut self, watts: Option<f64>, joules: Option<f64>) {
        self.lacks_power |= joules.is_none();
        self.integrated += joules.unwrap_or(0.0);
        if let Some(watts) = watts {
            let (least, most) = self.range.unwrap_or((watts, watts));
            self.range = Some((least.min(watts), most.max(watts)));
            self.readings += 1;
        }
    }

    fn add_update(&mut self, now: Nanos, joules: f64, polls: u32) {
        let [few, many] = self.by_polling;
        let sums = &mut self.by_polling[usize::from(polls >= MANY_POLLS)];
        *sums = (sums.0 + joules, sums.1 + self.integrated - few.1 - many.1);
        (self.length, self.counted) = (now - self.start, self.counted + joules);
    }

    /// Whether the counter had less when it was polled closely, or that hasn't been tried both ways.
    fn may_depend_on_polling(&self) -> bool {
        let [few, many] = self.by_polling;
        few.1 <= 0.0 || many.1 <= 0.0 || DISPUTED_BEYOND * many.0 / many.1 < few.0 / few.1
    }

    fn agrees(&self) -> bool {
        let ratio = self.counted / self.integrated;
        self.length >= SHORTEST_COMPARISON / 2 && (LOSSY_BELOW..1.0 / LOSSY_BELOW).contains(&ratio)
    }

    /// What seems wrong, and whether that is beyond doubt. The latest update may have come
    /// `end_doubt` before its read.
    fn assess(
        &self,
        sensor: &Sensor,
        domain: usize,
        end_doubt: Nanos,
        is_first: bool,
        has_counter: bool,
    ) -> Option<(Fault, bool)> {
        let Self { counted, integrated, length, .. } = *self;
        let has_both = has_counter && !self.lacks_power && integrated > 0.0;
        let size = if has_both { (100.0 * counted / integrated).round() as u64 } else { 0 };
        let found = |kind, is_sure| Some((Fault { domain, kind, size }, is_sure));
        let (time, doubt) = (seconds(length), seconds(self.start_doubt.max(end_doubt)));
        let is_possible = |joules: f64| {
            let is_running = sensor.domains[domain].never_idle;
            // A counter is finer than a power reading, and shows a processor in its deepest sleep.
            let is_too_low = is_running && joules * 1e7 < LEAST_MICROWATTS as f64 * (time - doubt);
            !is_too_low && !is_over_the_limit(sensor, domain, joules / (time + doubt))
        };
        if !is_possible(counted) {
            let has_spare = has_both && is_possible(integrated);
            let kind = if has_spare { FaultKind::Wrong } else { FaultKind::Impossible };
            return found(kind, length >= SHORTEST_COMPARISON);
        }
        if !has_both {
            return None;
        }

        // The power reading's lag moves energy across the window's ends, and it may sample part-time.
        let age = sensor.power_dynamics.greatest_age;
        let range = self.range.map_or(0.0, |(least, most)| most - least);
        let noise = 1.5 * time / f64::from(self.readings).sqrt();
        let slack = range * (seconds(age) + noise);
        let is_long = length >= SHORTEST_COMPARISON.max(age);
        let (less, more) = (counted.min(integrated), counted.max(integrated));
        let exceeds =
            |ratio: f64, doubt: f64, slack: f64| more * (1.0 - doubt / time) - slack > ratio * less;
        let is_sure = |ratio, doubt| is_long && exceeds(ratio, doubt, slack);
        let late = doubt + seconds(sensor.dynamics.greatest_age);
        if exceeds(WRONG_BEYOND, doubt, 0.0) && is_possible(integrated) {
            let is_absurd = length >= SHORTEST_ABSURDITY && exceeds(ABSURD_BEYOND, doubt, 0.0);
            if is_absurd || is_sure(WRONG_BEYOND, late) {
                return found(FaultKind::Wrong, true);
            } else if !is_sure(DISPUTED_BEYOND, late) || length < LONGEST_TRIAL / 2 {
                return found(FaultKind::Wrong, false);
            }
        }
        // The closest polls come at the start, while the sampler learns the counter's period.
        let may_be_lossy = sensor.reads.may_lose_energy
            && is_first
            && self.may_depend_on_polling()
            && is_possible(integrated);
        if may_be_lossy && counted < integrated && exceeds(1.0 / LOSSY_BELOW, doubt, 0.0) {
            return found(FaultKind::Lossy, is_sure(1.0 / LOSSY_BELOW, doubt));
        }
        found(FaultKind::Disputed, true).filter(|_| is_sure(DISPUTED_BEYOND, late))
    }
}

/// The cap is read only when it matters, and anew each time, since a job may raise it.
fn is_over_the_limit(sensor: &Sensor, domain: usize, watts: f64) -> bool {
    let rated = sensor.rated_watts.map(|it| it as f64);
    let is_over = |limit: f64| watts > TIMES_THE_LIMIT * limit;
    let cap = || {
        let name = Some(&sensor.domains[domain].name);
        let mut caps = sensor.channels.iter().filter(|it| it.quantity == Quantity::PowerCap);
        let cap = caps.find(|it| it.domain.as_ref() == name)?;
        let count = cap.probe.read().ok().filter(|raw| raw.count > 0)?.count;
        Some(count as f64 * cap.micros_per_count as f64 / 1e6)
    };
    is_over(rated.unwrap_or(0.0).max(LEAST_LIMIT)) && cap().or(rated).is_some_and(is_over)
}
