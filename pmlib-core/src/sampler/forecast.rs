//! Follows a counter whose reads are costly, with little more than one read for each update.
//!
//! Most reads come just after the forecast time of an update. Every few reads there is a close
//! look: polls from just before an update until it shows, which correct the forecast.

use crate::clock::{MILLISECOND, Nanos};

/// There is a close look after at most this many reads.
const MOST_READS_BETWEEN_LOOKS: u64 = 8;
/// The period is a mean over about this many updates.
const MEMORY: u64 = 24;

/// The period and the phase of a counter's updates, as far as close looks have shown them.
#[derive(Clone)]
pub struct Forecast {
    nominal: Nanos,
    period: Nanos,
    /// How many updates the period has been measured over. At 0 there is no forecast.
    measured: u64,
    /// The last update that was seen closely.
    anchor: Option<Nanos>,
    /// Updates seen since then, and the time between the last two that were seen closely.
    changes: u64,
    last_gap: Nanos,
    /// How far off recent forecasts were.
    error: Nanos,
    reads_between_looks: u64,
    /// When the update that is being looked for was expected.
    looking_for: Option<Nanos>,
    /// The likely time of the update that the last poll found, and how uncertain that is.
    pub update: Option<(Nanos, Nanos)>,
}

/// One poll, and how it was planned.
#[derive(Clone, Copy)]
pub struct Poll {
    /// When the poll before it began, or 0.
    pub before: Nanos,
    pub start: Nanos,
    pub end: Nanos,
    pub changed: bool,
    pub was_due: Nanos,
}

impl Forecast {
    pub fn new(nominal: Nanos) -> Self {
        Self {
            nominal,
            period: nominal,
            measured: 0,
            anchor: None,
            changes: 0,
            last_gap: 0,
            error: nominal / 25,
            reads_between_looks: 1,
            looking_for: None,
            update: None,
        }
    }

    /// When to poll next, so that polls which each `cost` this are about `interval` apart at least.
    pub fn polled(&mut self, poll: Poll, cost: Nanos, interval: Nanos) -> Nanos {
        let Poll { before, start, end, changed, was_due } = poll;
        self.update = None;
        // Reads this slow can't tell when an update came.
        if cost > self.nominal / 8 {
            return start + interval.max(self.nominal);
        }
        let finest = (2 * cost).max(MILLISECOND);
        let coarsest = (self.nominal / 8).max(finest);
        let is_close = changed && end - before <= coarsest + 2 * finest;
        self.changes += u64::from(changed);
        if is_close {
            self.correct(before.midpoint(end), end - before);
        }
        let lead = 3 * self.error / 2 + finest;
        let (Some(anchor), 1..) = (self.anchor, self.measured) else {
            return self.look(poll, finest.max(self.nominal / 25), coarsest);
        };
        let latest = end.saturating_sub(anchor) / self.period;
        let likely = anchor + latest * self.period;
        // A read near a forecast time may have found the update before it, or the one after.
        let is_clear =
            (likely + self.error / 2..likely + self.period - self.error / 2).contains(&end);
        if changed
            && !is_close
            && likely > before
            && (is_clear || end - before < self.period * 3 / 2)
        {
            self.update = Some((likely, 2 * self.error));
        }

        let woke_late = self.looking_for.is_some_and(|at| before < at - lead.min(at) && start > at);
        if changed && woke_late {
            self.looking_for = None;
        }
        if self.looking_for.is_some() || (!changed && start >= was_due) {
            return self.look(poll, finest.max(lead / 2), coarsest);
        } else if !changed {
            return was_due;
        }
        let stride = interval.max(self.nominal * 3 / 4).div_ceil(self.period);
        let expected = likely + stride * self.period;
        if latest + stride < stride * self.reads_between_looks {
            return expected + lead;
        }
        self.looking_for = Some(expected);
        expected.saturating_sub(lead)
    }

    /// The next poll of a close look. Steps grow while the update is overdue, as in a stall.
    fn look(&mut self, poll: Poll, step: Nanos, coarsest: Nanos) -> Nanos {
        let expected = self.looking_for.get_or_insert(poll.start);
        let overdue = poll.start.saturating_sub(*expected);
        // At first the counter may just be slower than its kind.
        let is_stalled =
            overdue > self.period.max(self.nominal) * if self.measured > 0 { 3 } else { 12 };
        if is_stalled && poll.changed {
            *expected = poll.start;
        }
        let growth =
            if self.measured > 0 { overdue / 4 } else { overdue.saturating_sub(self.nominal) / 8 };
        poll.start + if is_stalled { self.nominal } else { (step + growth).min(coarsest) }
    }

    /// Takes an update that came `at`, give or take half of `spread`.
    fn correct(&mut self, at: Nanos, spread: Nanos) {
        self.looking_for = None;
        let is_next = self.changes == 1;
        self.changes = 0;
        let Some(elapsed) = self.anchor.replace(at).map(|anchor| at.saturating_sub(anchor)) else {
            return;
        };
        let updates = ((elapsed + self.period / 2) / self.period).max(1);
        let error = elapsed.abs_diff(updates * self.period);
        if self.measured == 0 {
            // A long gap may be a stall, unless it comes twice.
            let is_repeated = self.last_gap.abs_diff(elapsed) < self.nominal / 4;
            self.last_gap = elapsed;
            if is_next && (elapsed < 3 * self.nominal / 2 || is_repeated) {
                (self.period, self.measured) = (elapsed.max(MILLISECOND), 1);
                self.error = spread.max(self.nominal / 25).min(self.period / 4);
            }
        } else if error > self.period / 4 && self.measured < MEMORY / 2 {
            *self = Self { anchor: Some(at), ..Self::new(self.nominal) };
        } else if error > self.period / 4 {
            // One stall doesn't cost a period that is well known, but a second one does.
            (self.measured, self.reads_between_looks) = (1, 2);
        } else {
            self.period = (self.measured * self.period + elapsed) / (self.measured + updates);
            self.measured = (self.measured + updates).min(MEMORY);
            self.error = error.max(spread / 2).max(self.error * 3 / 4);
            self.reads_between_looks = (2 * self.reads_between_looks).min(MOST_READS_BETWEEN_LOOKS);
        }
    }
}
