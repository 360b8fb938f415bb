//! Regions' figures while the program runs. They are worked out in the background, a few times a
//! second at most, so that asking costs next to nothing.

use std::collections::HashMap;

use super::accounting::Accounting;
use crate::clock::{self, MILLISECOND, Nanos, SECOND, seconds};
use crate::estimator::{Amount, Energy, Flags};
use crate::marks::{RegionUse, Registry};
use crate::occupancy::RegionId;
use crate::timeline::Span;

const SHORTEST_PERIOD: Nanos = 250 * MILLISECOND;
/// The period is at least this many times a preview's CPU time.
const PERIOD_PER_CPU_TIME: u64 = 100;
/// Previews stop once nobody has asked for this long.
const IDLE_TIMEOUT: Nanos = 60 * SECOND;

/// A region's figures while the program runs.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct RegionSoFar {
    /// How often it has begun, on all of this process's threads.
    pub calls: u64,
    /// For how long any of them has had it open.
    pub seconds: f64,
    /// Its part of the node's energy, with that of the node's other processes that have it.
    pub energy: Energy,
    /// The node is simulated.
    pub simulated: bool,
}

/// A region's figures when the preview was made.
#[derive(Clone, Copy, Default)]
struct PreviewRegion {
    amount: Amount,
    /// For how long any thread had had it open, and the busiest thread.
    time: Nanos,
    busiest: Nanos,
    range_calls: u64,
}

/// All regions' figures at one moment, kept to answer the program until the next is made.
#[derive(Default)]
pub struct Preview {
    /// By the process's own region numbers.
    regions: Vec<PreviewRegion>,
    /// The figures include all calls up to this time.
    until: Nanos,
    made_at: Nanos,
    period: Nanos,
    pub asked_at: Option<Nanos>,
}

impl Preview {
    /// When the next is due, if any is wanted.
    pub fn next(&self, now: Nanos) -> Option<Nanos> {
        let is_wanted = self.asked_at.is_some_and(|asked| now < asked + IDLE_TIMEOUT);
        is_wanted.then(|| self.made_at + self.period)
    }

    pub fn is_stale(&self, now: Nanos) -> bool {
        self.period == 0 || now > self.made_at + 2 * self.period + SECOND
    }

    /// A region's energy from the preview, with its calls and time brought up to `now`.
    pub fn of(
        &self,
        id: RegionId,
        registry: &Registry,
        now: Nanos,
        simulated: bool,
    ) -> RegionSoFar {
        let (then, progress) =
            (self.regions.get(id).copied().unwrap_or_default(), registry.progress(id, now));
        let amount = then.amount.flagged(Flags::PROVISIONAL.when(progress.latest > self.until));
        RegionSoFar {
            calls: progress.calls + then.range_calls,
            seconds: seconds(then.time + progress.busiest.saturating_sub(then.busiest)),
            energy: amount.resolve(seconds(then.time)),
            simulated,
        }
    }
}

impl Accounting {
    /// Makes a preview. Its figures reach `until`, or else as far as comes cheaply.
    pub fn preview(&mut self, registry: &Registry, until: Option<Nanos>) -> Preview {
        let (now, before) = (clock::now(), clock::thread_cpu_time());
        self.collect(now, false);
        let region = |(id, used): (_, RegionUse)| PreviewRegion {
            time: used.time,
            range_calls: used.range_calls,
            busiest: registry.progress(id, now).busiest,
            ..PreviewRegion::default()
        };
        let mut regions: Vec<_> = self.collector.uses().enumerate().map(region).collect();
        self.post_samples(until.is_some());
        let leads = self.lead(now, Some(now));
        if let Some(until) = until
            && until > self.state(leads).until()
        {
            self.cut(Span::new(until, now), 0, leads);
        }
        let (key, start, records) = (self.team, self.header.start, self.sharing.is_leader());
        let state = self.state(records);
        let (until, team) = (state.until(), state.team_of(key, start));
        let summary = team.map(|team| team.figures(true).summary()).unwrap_or_default();
        let summary = summary.with_overlaps_joined();
        let amounts: HashMap<_, _> = summary.region_amounts().collect();
        for (region, RegionUse { path, .. }) in regions.iter_mut().zip(self.collector.uses()) {
            region.amount = amounts.get(path).copied().unwrap_or_default();
        }
        let period = SHORTEST_PERIOD.max(PERIOD_PER_CPU_TIME * (clock::thread_cpu_time() - before));
        Preview { regions, until, made_at: now, period, asked_at: None }
    }
}
