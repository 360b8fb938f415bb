//! An account's figures so far.

use super::{Account, MeanTime, StreamAccount};
use crate::clock::{Nanos, seconds};
use crate::estimator::{Estimate, Evidence, Flags, RegionEstimate, Usage};
use crate::marks::Counts;
use crate::occupancy::{LIFE, OUTSIDE};
use crate::report::{NodeFigures, NodeRegion, RegionSum, describe_dynamics};
use crate::timeline::{Sample, Stream};

impl Account {
    /// A preview is quicker, since it builds on what earlier previews found out about the sensors.
    /// `latest` has each stream's samples that are yet to be added for good. The figures have no
    /// peak or profile.
    pub fn figures(&mut self, is_preview: bool, latest: Vec<Vec<(Sample, bool)>>) -> NodeFigures {
        let totals = self.totals();
        let usage = |(counts, _): &(Counts, MeanTime)| Usage {
            calls: counts.calls.saturating_add(counts.resumed),
            worker_time: counts.worker_time,
            borrowed_time: counts.borrowed_time,
        };
        let usage: Vec<_> = totals.iter().map(usage).collect();
        let mut estimates = self.estimates(&usage, is_preview, latest);
        let streams: Vec<_> = estimates.iter().map(|it| it.stream.clone()).collect();
        let time: Nanos = self.alive.iter().map(|span| span.length()).sum();
        let outside_seconds = (estimates.iter().map(|it| it.outside_seconds).reduce(f64::max))
            .unwrap_or(seconds(time.saturating_sub(self.time_in_regions)));
        let mut own_times: Vec<_> = totals.iter().map(|(counts, _)| counts.worker_time).collect();
        for (&parent, (child, _)) in self.paths.parents.iter().zip(&totals) {
            own_times[parent] = own_times[parent].saturating_sub(child.worker_time);
        }

        let mut take = |region: usize| -> Vec<RegionEstimate> {
            estimates.iter_mut().map(|it| std::mem::take(&mut it.regions[region])).collect()
        };
        let lacking = |region| self.lacking.get(&region).copied().unwrap_or_default();
        let life = take(LIFE);
        let outside = NodeRegion {
            sum: RegionSum {
                seconds: outside_seconds,
                processes: 1,
                flags: lacking(LIFE),
                ..RegionSum::default()
            },
            whole: life.iter().map(|it| it.own.clone()).collect(),
            own: Vec::new(),
            watts: life.iter().map(|it| it.own_node_watts.clone()).collect(),
        };
        let mut regions = Vec::new();
        let named = self.paths.texts().into_iter().zip(totals).enumerate().skip(OUTSIDE + 1);
        for (id, (path, (counts, mean))) in named {
            if counts.calls == 0 && counts.resumed == 0 {
                continue;
            }
            let seconds = seconds(mean.time()) * mean.processes as f64;
            let begun_time = counts.worker_time.saturating_sub(counts.borrowed_time);
            let own_part = (own_times[id] as f64 / begun_time.max(1) as f64).min(1.0);
            let sum = RegionSum {
                path,
                calls: counts.calls,
                seconds,
                own_seconds: Some(seconds * own_part),
                processes: mean.processes,
                flags: counts.flags | lacking(id),
                work: counts.work,
                ..RegionSum::default()
            };
            let mut region = NodeRegion { sum, ..NodeRegion::default() };
            for RegionEstimate { whole, own, node_watts, .. } in take(id) {
                region.whole.push(whole);
                region.own.push(own);
                region.watts.push(node_watts);
            }
            regions.push(region);
        }

        let mut facts = self.facts.clone();
        let in_total = streams.iter().filter(|stream| !stream.in_total().is_empty());
        if in_total.map(|stream| stream.spacing).max().is_some_and(|it| self.blur > it) {
            facts.add_note("there were too many marks to keep each one's time, so some regions' figures are coarser than the sensor allows");
        }
        let describe = |(stream, estimate): (&Stream, &Estimate)| {
            describe_dynamics(stream, estimate.found, estimate.has_own_clock)
        };
        let mut figures = NodeFigures {
            facts,
            dynamics: streams.iter().zip(&estimates).map(describe).collect(),
            streams,
            faults: estimates.into_iter().map(|it| it.faults).collect(),
            time,
            total: life.into_iter().map(|it| it.whole).collect(),
            outside,
            regions,
            ..NodeFigures::default()
        };
        if let Some(window) = &self.window {
            window.qualify(&mut figures);
        }
        figures
    }

    /// Each region's counts and time, over all teams.
    fn totals(&self) -> Vec<(Counts, MeanTime)> {
        let mut sums = vec![(Counts::default(), MeanTime::default()); self.paths.parents.len()];
        for team in self.teams.values() {
            for (&region, totals) in &team.totals {
                let ((counts, mean), processes) = (&mut sums[region], totals.processes.max(1));
                counts.add(&totals.counts);
                mean.join(team.life.start, processes);
                mean.add(totals.counts.time.saturating_mul(processes));
                mean.leave(team.life.end, processes);
            }
        }
        sums
    }

    /// By sensor, from a copy of its estimator, so that the account can go on.
    fn estimates(
        &mut self,
        usage: &[Usage],
        is_preview: bool,
        latest: Vec<Vec<(Sample, bool)>>,
    ) -> Vec<Estimate> {
        let (mut latest, window) = (latest.into_iter(), self.window.as_ref().map(|it| it.span));
        let (parents, occupancy, alive) = (&self.paths.parents, &self.occupancy, &self.alive);
        let estimate = |StreamAccount { estimator, watched, resumes_at }: &mut StreamAccount| {
            let mut copy = if is_preview { estimator.preview() } else { estimator.clone() };
            let samples = latest.next().unwrap_or_default();
            if *resumes_at == 0 {
                for (sample, is_retimed) in samples {
                    copy.add_near(window, sample, is_retimed);
                }
            }
            let mut estimate = copy.finish(Evidence { parents, occupancy, alive, watched }, usage);
            if is_preview {
                estimator.learn_from(copy);
            } else {
                let amounts = estimate
                    .regions
                    .iter_mut()
                    .flat_map(|it| it.whole.iter_mut().chain(&mut it.own));
                amounts.for_each(|amount| amount.flags = Flags::closed(amount.flags));
            }
            estimate
        };
        self.sensors.iter_mut().map(estimate).collect()
    }
}
