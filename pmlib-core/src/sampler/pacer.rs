//! Decides when to poll next. A slow counter is polled closely only when its update is due.

use super::forecast::{Forecast, Poll};
use crate::clock::{MICROSECOND, MILLISECOND, Nanos};
use crate::sensor::Sensor;

/// The interval for sensors that update faster than we care to follow.
const FAST_SENSOR_INTERVAL: Nanos = 20 * MILLISECOND;
const SLOWEST_POWER_INTERVAL: Nanos = 100 * MILLISECOND;
const FINEST_STEP: Nanos = 400 * MICROSECOND;
/// Polls may hold up a driver that the job needs for one part in this many of the time.
const DRIVER_SHARE: u64 = 10;
/// However slow its driver, a sensor is read this often, or its power would have gaps.
const SLOWEST_INTERVAL: Nanos = 700 * MILLISECOND;

/// The polling schedule of one sensor.
#[derive(Clone)]
pub struct Pacer {
    spacing: Nanos,
    plan: PollPlan,
    due: Nanos,
    driver_users: u64,
    /// How long the last few polls took.
    costs: [Nanos; 7],
    /// The longest time between reads that a slow driver has forced, or 0.
    pub slowed_to: Nanos,
}

/// How the time of the next poll is chosen.
#[derive(Clone)]
enum PollPlan {
    Fixed {
        interval: Nanos,
    },
    /// Uneven, so that polls don't keep step with the program's phases.
    Jittered {
        interval: Nanos,
    },
    /// Close polls around each expected update.
    Tracking(UpdateTracking),
    /// For a costly driver: about one poll for each update.
    Forecast(Forecast),
}

impl Pacer {
    /// `interval` is the user's choice.
    pub fn new(sensor: &Sensor, interval: Option<Nanos>) -> Self {
        Self::of(sensor, interval, sensor.domains.iter().any(|domain| domain.energy.is_some()))
    }

    /// Goes on with a sensor whose counters have all been given up for its power readings.
    pub fn follow_power(&mut self, sensor: &Sensor) {
        if !matches!(self.plan, PollPlan::Fixed { .. }) {
            self.plan = Self::of(sensor, None, false).plan;
            self.costs.fill(0);
        }
    }

    fn of(sensor: &Sensor, interval: Option<Nanos>, counts: bool) -> Self {
        let driver_users = sensor.reads.driver_users;
        let plan = match interval {
            Some(interval) => PollPlan::Fixed { interval },
            None if !counts => {
                let quarter = sensor.period.max(sensor.averaging) / 4;
                PollPlan::Jittered {
                    interval: quarter.clamp(FAST_SENSOR_INTERVAL, SLOWEST_POWER_INTERVAL),
                }
            }
            None if sensor.period < FAST_SENSOR_INTERVAL => {
                PollPlan::Jittered { interval: FAST_SENSOR_INTERVAL }
            }
            None if driver_users > 0 => PollPlan::Forecast(Forecast::new(sensor.period)),
            None => PollPlan::Tracking(UpdateTracking::new(sensor.period)),
        };
        let update = if counts { sensor.period } else { 0 };
        let spacing = plan.interval().unwrap_or(0).max(update).max(MILLISECOND);
        Self { spacing, plan, due: 0, driver_users, costs: [0; 7], slowed_to: 0 }
    }

    /// The usual time between samples.
    pub fn spacing(&self) -> Nanos {
        self.spacing
    }

    /// The time between polls, unless they follow the updates.
    pub fn interval(&self) -> Option<Nanos> {
        self.plan.interval()
    }

    pub fn longest_sleep(&self) -> Nanos {
        self.interval().unwrap_or(self.spacing) * 3 / 2
    }

    /// How soon after a poll to poll again for someone who waits, if the plan may take too long.
    pub fn hurried_pause(&self, period: Nanos) -> Option<Nanos> {
        let shortest = (period / 50).clamp(MILLISECOND, 5 * MILLISECOND);
        match self.plan {
            PollPlan::Tracking(_) => None,
            _ if self.driver_users > 0 => Some((period / 4).max(shortest).max(self.driver_time())),
            _ => Some(shortest),
        }
    }

    /// When the update that the last poll found was forecast to come, and how uncertain that is.
    pub fn forecast(&self) -> Option<(Nanos, Nanos)> {
        if let PollPlan::Forecast(forecast) = &self.plan { forecast.update } else { None }
    }

    /// Takes the time of a whole poll, with its reads of power.
    pub fn note_cost(&mut self, cost: Nanos) {
        self.costs.rotate_right(1);
        self.costs[0] = cost;
    }

    /// The median, since a busy node holds up some polls for reasons that aren't the driver's.
    fn cost(&self) -> Nanos {
        let mut costs = self.costs;
        *costs.select_nth_unstable(self.costs.len() / 2).1
    }

    /// For one poll of each sensor that shares the driver.
    fn driver_time(&self) -> Nanos {
        self.cost() * self.driver_users
    }

    pub fn due(&self) -> Nanos {
        self.due
    }

    /// Takes a poll from `start` to `end`. The one `before` it is 0 for the first.
    pub fn polled(&mut self, before: Nanos, start: Nanos, end: Nanos, changed: bool) {
        let (cost, least) =
            (self.cost(), (DRIVER_SHARE * self.driver_time()).min(SLOWEST_INTERVAL));
        // The user's own interval stands.
        if least > self.spacing.max(SLOWEST_POWER_INTERVAL)
            && !matches!(self.plan, PollPlan::Fixed { .. })
        {
            self.slowed_to = self.slowed_to.max(least.next_multiple_of(SLOWEST_POWER_INTERVAL));
        }
        let poll = Poll { before, start, end, changed: changed && before > 0, was_due: self.due };
        let due = match &mut self.plan {
            // Keeps to its grid unless it has fallen behind.
            PollPlan::Fixed { interval } if (self.due..self.due + *interval).contains(&start) => {
                self.due + *interval
            }
            PollPlan::Fixed { interval } => start + *interval,
            PollPlan::Jittered { interval } => {
                let interval = least.max(*interval);
                start
                    + interval * 3 / 4
                    + (start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % (interval / 2)
            }
            PollPlan::Tracking(tracking) => tracking.polled(poll),
            PollPlan::Forecast(forecast) => forecast.polled(poll, cost, least),
        };
        // However slow the sensor is to read, half the time is left for others.
        self.due = due.max(end + (end - start).min(self.spacing));
    }
}

impl PollPlan {
    fn interval(&self) -> Option<Nanos> {
        match *self {
            Self::Fixed { interval } | Self::Jittered { interval } => Some(interval),
            Self::Tracking(_) | Self::Forecast(_) => None,
        }
    }
}

/// A phase-locked loop on a counter's updates. It sleeps until just before the next is expected,
/// and then polls in small steps until it shows.
#[derive(Clone)]
struct UpdateTracking {
    nominal: Nanos,
    /// As measured: real counters run up to a fifth slow, and drift.
    period: Nanos,
    /// How many periods have been measured since the estimate was last in doubt.
    measured: u32,
    /// How many periods in a row were far from the estimate.
    surprises: u32,
    /// The last update, and whether it was seen closely rather than inferred.
    update: Option<(Nanos, bool)>,
    /// How far off recent forecasts were.
    error: Nanos,
    /// The time between close polls.
    step: Nanos,
    read_time: Nanos,
    /// How late recent wake-ups were that missed an update, as on a node whose cores are all busy.
    lateness: Nanos,
    first_poll: Nanos,
}

impl UpdateTracking {
    fn new(nominal: Nanos) -> Self {
        Self {
            nominal,
            period: nominal,
            measured: 0,
            surprises: 0,
            update: None,
            error: 0,
            step: 0,
            read_time: 0,
            lateness: 0,
            first_poll: 0,
        }
    }

    fn polled(&mut self, poll: Poll) -> Nanos {
        let Poll { before, start, end, changed, was_due } = poll;
        if before == 0 {
            self.first_poll = start;
        }
        if changed {
            self.note_update(before, start, end, was_due);
        } else {
            self.read_time = (3 * self.read_time + (end - start).min(self.nominal / 40)) / 4;
        }
        let finest = (self.period / 200).max(FINEST_STEP);
        let lead = (2 * self.error + self.lateness + 3 * finest / 2).min(self.period);
        let is_learning = self.measured < 2;
        self.step = if is_learning { 3 * finest } else { (lead / 3).clamp(finest, 2 * finest) }
            .max(4 * self.read_time);

        let expected = self.update.map_or(self.first_poll, |(time, _)| time) + self.period;
        // Backs off from a counter that has stalled.
        let overdue = start.saturating_sub(expected + lead.max(self.period / 4));
        let soonest = start + if changed { self.step.max(self.nominal / 20) } else { self.step };
        let soonest = soonest + (overdue / 16).min(self.nominal / 4);
        if is_learning { soonest } else { soonest.max(expected - lead) }
    }

    /// Takes an update that came between the poll at `before` and the one from `start` to `end`.
    fn note_update(&mut self, before: Nanos, start: Nanos, end: Nanos, was_due: Nanos) {
        self.lateness -= self.lateness / 32;
        let seen_closely = end - before <= 2 * self.step + MILLISECOND + self.lateness;
        if !seen_closely {
            let late = end.saturating_sub(was_due).min(2 * self.lateness + 2 * MILLISECOND);
            self.lateness = self.lateness.max(late).min(self.period / 8);
        }
        let time = match self.update {
            None => before.midpoint(end),
            Some((last, last_seen_closely)) if seen_closely => {
                self.note_period(last, before.midpoint(end), last_seen_closely);
                before.midpoint(end)
            }
            Some((last, _)) => self.infer_update(last, start, was_due).clamp(before, end),
        };
        self.update = Some((time, seen_closely));
    }

    /// The likely time of an update that no close poll saw: a whole number of periods after `last`.
    fn infer_update(&mut self, last: Nanos, start: Nanos, was_due: Nanos) -> Nanos {
        let expected = last + self.period;
        let woke_on_time = start.saturating_sub(was_due) <= self.step;
        if self.measured >= 2 && start < expected && woke_on_time {
            // It came before the close polls began, so they must begin sooner.
            self.error = (2 * self.error + self.step).min(self.period);
        }
        let missed = start.saturating_sub(expected) / self.period;
        expected + missed * self.period
    }

    /// Takes an update that was seen closely at `time`. Only two such in a row measure the period.
    fn note_period(&mut self, last: Nanos, time: Nanos, last_seen_closely: bool) {
        let period = time.saturating_sub(last).max(MILLISECOND);
        let is_usual = (self.period / 2..self.period * 3 / 2).contains(&period);
        if is_usual {
            self.error = time.abs_diff(last + self.period).max(self.error * 7 / 8);
        }
        if !last_seen_closely {
            return;
        }
        if self.measured == 0 {
            (self.period, self.measured, self.error) = (period.min(2 * self.nominal), 1, 0);
        } else if is_usual {
            self.period = (3 * self.period + period) / 4;
            (self.measured, self.surprises) = (2, 0);
        } else if self.surprises >= 2 {
            // The sensor has changed its rate, so the period is learnt afresh.
            (self.measured, self.surprises) = (0, 0);
        } else {
            self.surprises += 1;
        }
    }
}
