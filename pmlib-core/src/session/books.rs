//! Brings samples and regions together, about once a second, and folds them into fixed-size totals.

use std::collections::VecDeque;
use std::sync::Arc;

use super::recorder::{Parcel, Recorder};
use crate::attribution::{
    Amount, Crowd, Energy, Flags, LIFE, Ledger, OUTSIDE, RegionId, View, dead_counters,
};
use crate::clock::{self, MILLISECOND, Nanos, SECOND, seconds};
use crate::marks::{Collector, Registry};
use crate::power::{NodePower, Peak, Profile};
use crate::process::{DomainFigures, Figures, Header, RegionFigures};
use crate::recording::Series;
use crate::sampler::{Group, Sampler};
use crate::timeline::{Sample, Span, Stream};

const SHORTEST_TICK: Nanos = 20 * MILLISECOND;
/// Under a second, so that a recording is flushed at least that often.
const LONGEST_TICK: Nanos = 900 * MILLISECOND;
const TICK_WITH_WORK: Nanos = 225 * MILLISECOND;
/// A process that has been silent this long is checked on.
const OVERDUE: Nanos = 3 * SECOND / 2;
/// Time is settled once the other processes are known to have lived through it, or after this long.
const LONGEST_HOLD: Nanos = 3 * SECOND;

/// A region's figures while the program runs.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct RegionSoFar {
    /// How often it has begun, on all threads.
    pub calls: u64,
    /// For how long any thread has had it open.
    pub seconds: f64,
    /// The node's energy in that time.
    pub energy: Energy,
    /// The node is simulated.
    pub simulated: bool,
}

struct Account {
    stream: Stream,
    /// Samples that wait for the timetable.
    waiting: VecDeque<Sample>,
    silence: Nanos,
    ledger: Ledger,
    crowd: Crowd,
}

pub struct Books {
    sampler: Sampler,
    group: Arc<Group>,
    collector: Collector,
    accounts: Vec<Account>,
    power: NodePower,
    recorder: Option<Recorder>,
    recording_fault: Option<String>,
    partial: bool,
    simulated: bool,
    processes: usize,
    tick: Nanos,
    has_ended: bool,
    is_closed: bool,
}

impl Books {
    pub fn new(
        header: &Header,
        sampler: Sampler,
        group: Arc<Group>,
        registry: Arc<Registry>,
        records: bool,
    ) -> Self {
        let account = |stream: &Stream| Account {
            stream: stream.clone(),
            waiting: VecDeque::new(),
            silence: 0,
            ledger: Ledger::new(stream),
            crowd: Crowd::default(),
        };
        Self {
            sampler,
            group,
            collector: Collector::new(registry, header.start),
            accounts: header.streams.iter().map(account).collect(),
            power: NodePower::live(&header.streams, header.start),
            recorder: records.then(|| Recorder::new(header)),
            recording_fault: None,
            partial: header.partial,
            simulated: header.simulated,
            processes: 1,
            tick: SHORTEST_TICK,
            has_ended: false,
            is_closed: false,
        }
    }

    /// The bookkeeper's round. Returns when the next is due, and what to write meanwhile.
    pub fn tick(&mut self) -> (Nanos, Option<Parcel>) {
        let now = clock::now();
        let mut next = now + LONGEST_TICK;
        if !self.has_ended {
            self.sampler.keep_going(now);
            let elapsed = now.saturating_sub(self.collector.life.end);
            let fullness = self.collector.collect(now);
            self.settle(now.saturating_sub(OVERDUE), true);
            self.give_up_on_silent_streams(elapsed.min(LONGEST_TICK));
            // Soon enough to find the threads' rings a quarter full.
            let until_due = (elapsed as f64 / (4.0 * fullness).max(1e-3)) as Nanos;
            self.tick = until_due.min(4 * self.tick).clamp(SHORTEST_TICK, LONGEST_TICK);
            let has_work = self
                .recorder
                .as_mut()
                .is_some_and(|recorder| recorder.note_progress(&self.collector, false));
            next = now + if has_work { self.tick.min(TICK_WITH_WORK) } else { self.tick };
        }
        self.group.beat(now);
        let Some(recorder) = self
            .recorder
            .as_ref()
            .filter(|it| self.is_closed || (!self.has_ended && it.is_due(next)))
        else {
            return (next, None);
        };
        let figures = (self.is_closed || recorder.wants_figures(now, self.processes))
            .then(|| self.figures(View::Share));
        let parcel = self
            .recorder
            .as_mut()
            .map(|it| it.wrap(now, figures, &self.sampler, &self.group, self.is_closed));
        (next, parcel)
    }

    fn take_samples(&mut self) {
        self.sampler.drain(|stream, sample| {
            if let Some(recorder) = &mut self.recorder {
                recorder.add_sample(stream, &sample);
            }
            self.accounts[stream].silence = 0;
            self.accounts[stream].waiting.push_back(sample);
        });
    }

    /// Accounts for the samples that the timetable reaches. Processes not heard from since
    /// `doubt_before` are checked on, and with `hold` the time since any was last heard from waits.
    fn settle(&mut self, doubt_before: Nanos, hold: bool) {
        self.take_samples();
        let collected = self.collector.life;
        let settled = |accounts: &[Account]| {
            accounts.iter().map(|it| it.ledger.settled_until()).min().unwrap_or(collected.end)
        };
        let members = self.group.members(settled(&self.accounts), doubt_before);
        self.processes = members.len().max(1);
        let heard = members
            .iter()
            .filter_map(|member| member.heartbeat)
            .min()
            .filter(|_| hold && members.len() > 1);
        let horizon = heard.map_or(collected.end, |heard| {
            heard.clamp(collected.end.saturating_sub(LONGEST_HOLD), collected.end)
        });
        let life = if self.has_ended { collected } else { Span::new(collected.start, Nanos::MAX) };

        for (index, account) in self.accounts.iter_mut().enumerate() {
            account.crowd = self.sampler.crowd(index, &members);
            let ready = account
                .waiting
                .partition_point(|sample| self.has_ended || sample.timing.latest <= horizon);
            for sample in account.waiting.drain(..ready) {
                account.ledger.add(&sample, &self.collector.timetable, life, &account.crowd);
                self.power.add(index, index, &sample, life);
            }
        }
        self.collector.timetable.forget_before(settled(&self.accounts));
    }

    /// A sensor that hangs would otherwise keep the timetable growing. Its silence counts only
    /// while we run, since a job that was stopped has lost nothing.
    fn give_up_on_silent_streams(&mut self, running: Nanos) {
        let life = Span::new(self.collector.life.start, Nanos::MAX);
        for account in &mut self.accounts {
            let patience = (10 * SECOND).max(4 * account.stream.spacing);
            account.silence += running;
            if account.silence > 2 * patience {
                account.silence = patience;
                let cutoff = self.collector.life.end.saturating_sub(patience);
                account.ledger.skip_to(cutoff, &self.collector.timetable, life, &account.crowd);
            }
        }
    }

    pub fn has_samples_past(&mut self, time: Nanos) -> bool {
        self.is_closed || {
            self.take_samples();
            self.sampler.has_passed(time)
        }
    }

    /// Ends the process's life, and returns when that was.
    pub fn stop_the_clock(&mut self) -> Nanos {
        let now = clock::now();
        self.group.stop_taking_a_share(now);
        self.collector.collect(now);
        self.has_ended = true;
        now
    }

    pub fn close(&mut self) {
        self.settle(Nanos::MAX, false);
        if let Some(recorder) = &mut self.recorder {
            recorder.note_progress(&self.collector, true);
        }
        self.is_closed = true;
    }

    /// The figures of all regions, or with the energy of `only` one and of the whole life.
    fn regions(&self, view: View, only: Option<RegionId>) -> Vec<RegionFigures> {
        let mut regions = self.collector.regions(self.has_ended);
        let all_calls = regions.iter().map(|region| region.calls).sum();
        for account in &self.accounts {
            let balance = account.ledger.balance(&self.collector.timetable);
            for (id, region) in regions
                .iter_mut()
                .enumerate()
                .filter(|&(id, _)| only.is_none_or(|only| [only, LIFE].contains(&id)))
            {
                let calls = if id == OUTSIDE { all_calls } else { region.calls };
                let may_fit = region.may_be_fitted(calls);
                let whole = balance.amounts(id, View::Whole, may_fit);
                let viewed = if view == View::Whole {
                    whole.clone()
                } else {
                    balance.amounts(id, view, may_fit)
                };
                let figures = |((amount, _), (whole, covered)): ((Amount, f64), (Amount, f64))| {
                    DomainFigures { amount, watts: (covered > 0.0).then(|| whole.joules / covered) }
                };
                region.energy.push(viewed.into_iter().zip(whole).map(figures).collect());
            }
        }
        regions
    }

    pub fn figures(&self, view: View) -> Figures {
        let life = self.collector.life;
        let claimed = |account: &Account| match view {
            View::Whole => seconds(life.length()),
            View::Share => account.ledger.claimed_seconds(life, &account.crowd),
        };
        let alone = self.group.fault.as_ref().map(|why| {
            format!("A process sampled for itself, because it could not share a sampler: {why}.")
        });
        let unsampled = self
            .sampler
            .fault
            .as_ref()
            .map(|why| format!("The sampler's thread could not be started: {why}."));
        Figures {
            life,
            finished: self.is_closed,
            claimed_seconds: self.accounts.iter().map(claimed).collect(),
            regions: self.regions(view, None),
            notes: self.collector.notes().into_iter().chain(alone).chain(unsampled).collect(),
        }
    }

    /// `None` after the end.
    pub fn so_far(&mut self, region: RegionId) -> Option<RegionSoFar> {
        if self.has_ended {
            return None;
        }
        let now = clock::now();
        self.collector.collect(now);
        self.settle(now.saturating_sub(OVERDUE), false);
        let regions = self.regions(View::Whole, Some(region));
        let amounts = |region: RegionId| {
            let domains = self.accounts.iter().flat_map(|account| &account.stream.domains);
            domains.zip(regions[region].energy.iter().flatten().map(|figures| &figures.amount))
        };
        let total: Amount = amounts(region).filter(|(it, _)| it.in_total).map(|(_, it)| *it).sum();
        let has_dead = dead_counters(amounts(LIFE), regions[LIFE].time).next().is_some();
        let figures = &regions[region];
        let (seconds, flags) =
            (seconds(figures.time), figures.flags | Flags::PARTIAL.when(self.partial || has_dead));
        Some(RegionSoFar {
            calls: figures.calls,
            seconds,
            energy: total.flagged(flags).resolve(seconds),
            simulated: self.simulated,
        })
    }

    pub fn power(&mut self) -> (Option<Peak>, Vec<Profile>) {
        self.power.finish_live(self.collector.life.end)
    }

    pub fn record_series(&mut self, series: &Series) {
        self.recorder.iter_mut().for_each(|recorder| recorder.add_series(series));
    }

    /// Later records are still tried: a full disk may get room again.
    pub fn lose_recording(&mut self, why: String) {
        if self.recorder.is_some() {
            self.recording_fault.get_or_insert(why);
        }
    }

    pub fn recording_fault(&self) -> Option<String> {
        self.recording_fault.as_ref().map(|why| {
            format!("The recording is missing or not whole: {why}. Check PMLIB_OUTPUT, or `-o`.")
        })
    }

    /// Returns whether this process was the last of its group.
    pub fn leave(&mut self) -> bool {
        self.sampler.leave()
    }
}
