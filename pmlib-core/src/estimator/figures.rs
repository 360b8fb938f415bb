//! Every region's figures for one sensor, from the tallies of all epochs.

use super::Estimator;
use super::amount::{Amount, Flags};
use super::epoch_occupancy::Evidence;
use super::tally::{RegionTallies, Tally};
use super::verdict::RegionFacts;
use crate::clock::{Nanos, seconds};
use crate::dynamics::Dynamics;
use crate::fault::Faults;
use crate::occupancy::{LIFE, OUTSIDE, RegionId};
use crate::timeline::{Span, Stream};

/// How much a region was used, with its children.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub calls: u64,
    pub worker_time: Nanos,
    /// The part of that in which OpenMP workers were in its children, with no call of its own.
    pub borrowed_time: Nanos,
}

/// One region's figures from one sensor, by domain.
#[derive(Debug, Clone, Default)]
pub struct RegionEstimate {
    pub whole: Vec<Amount>,
    /// Without its children. That of `LIFE` is the energy in no region.
    pub own: Vec<Amount>,
    /// The whole domain's mean power while the region was open.
    pub node_watts: Vec<Option<f64>>,
    pub own_node_watts: Vec<Option<f64>>,
}

/// Every region's figures from one sensor, and what the run showed of that sensor.
#[derive(Debug, Clone, Default)]
pub struct Estimate {
    /// The sensor's description, as its faults have left it.
    pub stream: Stream,
    pub faults: Faults,
    /// By region.
    pub regions: Vec<RegionEstimate>,
    /// The sensor's dynamics, if the marks showed them.
    pub found: Option<Dynamics>,
    pub has_own_clock: bool,
    /// The job's time in no region, weighted by the share of the workers.
    pub outside_seconds: f64,
}

impl Estimator {
    /// The last sample was certainly taken after `seen_until`.
    pub(super) fn estimate(
        &self,
        evidence: Evidence,
        usage: &[Usage],
        seen_until: Nanos,
    ) -> Estimate {
        let (width, count) = (self.stream.domains.len(), self.tallies.len());
        let unused = RegionTallies { whole: vec![Tally::default(); width], own: Vec::new() };
        let tallies = |id: RegionId| {
            if self.tallies[id].whole.is_empty() { &unused } else { &self.tallies[id] }
        };
        let mut regions = vec![RegionEstimate::default(); count];
        for (index, domain) in self.stream.domains.iter().enumerate() {
            let facts = self.region_facts(evidence, usage, &tallies(LIFE).whole[index]);
            let own = |id: RegionId| &tallies(id).own()[index];
            let is_in_sums = |id: RegionId| evidence.parents.get(id) != Some(&OUTSIDE);
            let mut splits =
                equal_splits((0..count).map(|id| (own(id), facts[id][1], is_in_sums(id))));
            // What an equal split moves to or from a region moves to or from its ancestors too.
            let mut moved = vec![0.0; count];
            for id in (0..count).rev() {
                moved[id] += splits[id].map_or(0.0, |joules| joules - own(id).joules);
                let (whole, [for_whole, for_own]) = (&tallies(id).whole[index], facts[id]);
                let joules = whole.joules + moved[id];
                let amount = if whole.needs_equal_split(for_whole) {
                    whole.amount(domain, for_whole, Some(joules))
                } else {
                    let tally = Tally { joules, shift: whole.shift.hypot(moved[id]), ..*whole };
                    tally.amount(domain, for_whole, None)
                };
                let region = &mut regions[id];
                region.whole.push(amount);
                region.own.push(own(id).amount(domain, for_own, splits[id].take()));
                region.node_watts.push(whole.node_watts());
                region.own_node_watts.push(own(id).node_watts());
                if id > OUTSIDE {
                    moved[evidence.parents[id]] += moved[id];
                }
            }
        }
        for (id, region) in regions.iter_mut().enumerate() {
            let flags = Flags::PROVISIONAL.when(self.is_unseen(id, evidence, seen_until));
            let missing = region.whole.iter_mut().zip(&tallies(id).whole);
            for (amount, tally) in missing.chain(region.own.iter_mut().zip(tallies(id).own())) {
                let is_missing = tally.missing > 1e-9 && flags == Flags::default();
                amount.flags |= flags | Flags::INCOMPLETE.when(is_missing);
            }
        }
        let found =
            if self.has_own_clock { None } else { self.tracker.found(self.stream.dynamics) };
        let outside_seconds = tallies(LIFE).own().first().map_or(0.0, |it| it.covered + it.missing);
        let (stream, faults) = (self.stream.clone(), self.faults.clone());
        Estimate {
            stream,
            faults,
            regions,
            found,
            has_own_clock: self.has_own_clock,
            outside_seconds,
        }
    }

    /// By region: its facts with its children, and without them.
    fn region_facts(
        &self,
        evidence: Evidence,
        usage: &[Usage],
        total: &Tally,
    ) -> Vec<[RegionFacts<'_>; 2]> {
        let life = total.covered + total.missing;
        let of = |id: RegionId| {
            let Usage { calls, worker_time, borrowed_time } =
                usage.get(id).copied().unwrap_or_default();
            let whole = RegionFacts {
                stream: &self.stream,
                calls: calls.max(1),
                worker_seconds: if id == LIFE {
                    life.max(seconds(worker_time))
                } else {
                    seconds(worker_time)
                },
                run_seconds: life,
                mean_watts: total.joules / total.covered.max(1e-9),
                is_total: id == LIFE,
                has_own_clock: self.has_own_clock,
            };
            [
                RegionFacts {
                    worker_seconds: whole.worker_seconds - seconds(borrowed_time.min(worker_time)),
                    ..whole
                },
                whole,
            ]
        };
        let mut all: Vec<_> = (0..self.tallies.len()).map(of).collect();
        for id in OUTSIDE + 1..all.len() {
            // Each call of a child cuts its parent's own time in two.
            let (child, own) = (of(id)[1], &mut all[evidence.parents[id]][1]);
            own.calls = own.calls.saturating_add(child.calls);
            own.worker_seconds = (own.worker_seconds - child.worker_seconds).max(0.0);
            own.is_total = false;
        }
        all
    }

    /// Whether some of the region's time may have yet to show in a sample.
    fn is_unseen(&self, region: RegionId, evidence: Evidence, seen_until: Nanos) -> bool {
        let latest = Span::new(seen_until.saturating_sub(self.stream.wait_for_age()), Nanos::MAX);
        let track = evidence.occupancy.tracks.get(&region);
        latest.parts_of(evidence.watched).any(|span| {
            span.length() > 0
                && (region == LIFE || track.is_some_and(|it| !it.near(span).is_empty()))
        })
    }
}

/// Where the fit can't tell concurrent regions' powers apart, their summed energy is split by time.
/// Takes each region's own tally and whether it counts in sums, and gives `None` for the others.
fn equal_splits<'a>(
    own: impl Iterator<Item = (&'a Tally, RegionFacts<'a>, bool)>,
) -> Vec<Option<f64>> {
    let member = |(it, facts, is_in_sums): (&'a Tally, _, _)| {
        it.needs_equal_split(facts).then_some((it, is_in_sums))
    };
    let members: Vec<_> = own.map(member).collect();
    let in_sums = || members.iter().flatten().filter(|it| it.1).map(|it| it.0);
    let (fitted, by_time) =
        (in_sums().map(|it| it.joules).sum::<f64>(), in_sums().map(|it| it.by_time).sum::<f64>());
    // Their sum is known well if it differs little from an equal split. If not, it is in doubt too.
    let ratio = fitted / by_time;
    let factor = if (0.5..2.0).contains(&ratio) { ratio } else { 1.0 };
    let split = |(it, is_in_sums): (&Tally, bool)| {
        if is_in_sums { factor * it.by_time } else { it.by_time }
    };
    members.iter().map(|member| member.map(split)).collect()
}
