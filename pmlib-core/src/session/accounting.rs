//! A process's rounds: it collects its marks and samples, posts them and, if it leads, records.

use std::path::PathBuf;
use std::sync::Arc;

use super::backlog::Backlog;
use super::recorder::Recorder;
use crate::account::{Ending, LiveAccount};
use crate::clock::{self, MICROSECOND, MILLISECOND, Nanos, SECOND};
use crate::group::Group;
use crate::host::thread::helpers_panic;
use crate::load::{Load, LoadWatcher};
use crate::marks::{Activity, Collector, Registry};
use crate::process::{Header, Role};
use crate::recording::Record;
use crate::sampler::Sampler;
use crate::sharing::{CROWD, Message, NodeState, Sharing, segments_per_second};
use crate::timeline::Span;

const SHORTEST_ACTIVITY: Nanos = 20 * MILLISECOND;
const LONGEST_ACTIVITY: Nanos = 900 * MILLISECOND;
/// Waking costs more than the work, so in a crowd those who neither poll nor lead do it less often.
const ACTIVITY_IN_A_CROWD: Nanos = 1800 * MILLISECOND;
/// A round takes time for each region, so it waits this long for each, up to `ACTIVITY_IN_A_CROWD`.
const ACTIVITY_PER_REGION: Nanos = 200 * MICROSECOND;
const ACTIVITY_WITH_WORK: Nanos = 225 * MILLISECOND;
/// Samples are posted, a stretch is cut and the recording is written at least this often.
const FLUSH_WITHIN: Nanos = 950 * MILLISECOND;
/// A process that has been silent this long is checked on.
const OVERDUE: Nanos = ACTIVITY_IN_A_CROWD + 300 * MILLISECOND;
/// Processes coarsen their own occupancy, so that the leader adds up at most about this many times
/// what it keeps.
const MOST_EXCESS: u64 = 16;
/// A stretch waits this long for a process that has not told what it did.
const LONGEST_WAIT: Nanos = 3 * SECOND;
const PATHS_PER_MESSAGE: usize = 256;

pub struct Accounting {
    pub header: Header,
    pub team: u64,
    pub sampler: Sampler,
    pub group: Arc<Group>,
    pub sharing: Sharing,
    pub collector: Collector,
    backlogs: Vec<Backlog>,
    pub recorder: Option<Recorder>,
    /// A monitor's account of its own life, in which it knows of no regions.
    pub watch: Option<LiveAccount>,
    /// It is started once, when the process first leads.
    load: Option<Option<LoadWatcher>>,
    /// The process's CPU time at the last collection, plus our own since.
    cpu_time: Nanos,
    activity: Nanos,
    last_flush: Nanos,
    pub ending: Option<Ending>,
}

impl Accounting {
    pub fn new(
        (header, team): (Header, u64),
        (sampler, group, mut sharing): (Sampler, Arc<Group>, Sharing),
        registry: Arc<Registry>,
        file: Option<PathBuf>,
    ) -> Self {
        sharing.post(&Message::Join { header: Box::new(header.clone()), place: group.me, team });
        let watch = (header.role == Role::Monitor).then(|| {
            let mut watch = LiveAccount::new(header.start);
            watch.add_process(&header);
            watch
        });
        Self {
            collector: Collector::new(registry, header.start),
            backlogs: header.streams.iter().map(|it| Backlog::new(it.id.clone())).collect(),
            recorder: file.map(|path| Recorder::start(&header, sharing.process, path)),
            watch,
            load: None,
            cpu_time: clock::process_cpu_time(),
            activity: SHORTEST_ACTIVITY,
            last_flush: 0,
            ending: None,
            header,
            team,
            sampler,
            group,
            sharing,
        }
    }

    /// The accounting thread's round. Returns when the next is due. A process that `was_woken` may be
    /// keeping another waiting.
    pub fn activity(&mut self, was_woken: bool) -> Nanos {
        let now = clock::now();
        if self.ending.is_none() {
            self.sampler.keep_going(now);
            let elapsed = now.saturating_sub(self.collector.life.end);
            self.collect(now, false);
            // Soon enough to find the threads' rings a quarter full.
            let until_due = (elapsed as f64 / (4.0 * self.collector.fullness).max(1e-3)) as Nanos;
            let has_work = self.recorder.is_some() && !self.collector.work.is_empty();
            let has_duties = self.sharing.is_leader() || self.sampler.is_polling();
            let longest = match (has_work, !has_duties && self.group.size() > CROWD) {
                (true, _) => ACTIVITY_WITH_WORK,
                (_, true) => ACTIVITY_IN_A_CROWD,
                _ => LONGEST_ACTIVITY,
            };
            let regions = self.collector.uses().len() as Nanos;
            let shortest =
                (regions * ACTIVITY_PER_REGION).clamp(SHORTEST_ACTIVITY, ACTIVITY_IN_A_CROWD);
            self.activity = until_due.min(4 * self.activity).min(longest).max(shortest);
        }
        let is_due = now + self.activity > self.last_flush + FLUSH_WITHIN;
        if is_due || was_woken {
            self.post_samples(false);
        }
        self.group.beat(now);
        let leads = self.lead(now, is_due.then_some(now));
        if is_due && leads && self.ending.is_none() {
            self.watch_load();
        }
        if is_due {
            self.last_flush = now;
            let receipt = leads.then(|| self.sharing.receipt());
            self.recorder.iter_mut().for_each(|recorder| recorder.flush(now, receipt.clone()));
        }
        now + if self.sharing.flush() { self.activity } else { 5 * SHORTEST_ACTIVITY }
    }

    /// Posts what the threads did up to `now`, unless the mailbox is full. Their rings then grow
    /// coarser, so nothing piles up.
    pub fn collect(&mut self, now: Nanos, is_last: bool) {
        let recent = Span::new(self.collector.life.end, now);
        if let Some(watch) = &mut self.watch {
            self.collector.life.end = recent.end;
            watch.account.add_life(self.collector.life, &Vec::from_iter(0..watch.streams.len()));
            if is_last {
                watch.power.end_at(recent.end);
            }
            return watch.account.settle(recent.end);
        }
        if !is_last && !self.sharing.flush() {
            return;
        }
        let before = std::mem::replace(&mut self.cpu_time, clock::process_cpu_time());
        let mut activity =
            self.collector.collect(now, self.cpu_time.saturating_sub(before), is_last);
        let processes = self.group.size();
        let rate =
            segments_per_second(processes) * MOST_EXCESS / (processes as u64).max(MOST_EXCESS / 2);
        activity.occupancy.coarsen((rate.saturating_mul(recent.length()) / SECOND) as usize + 16);
        while activity.paths.len() > PATHS_PER_MESSAGE {
            let paths = activity.paths.drain(..PATHS_PER_MESSAGE).collect();
            self.sharing
                .post(&Message::Activity(recent.start, Activity { paths, ..Activity::default() }));
        }
        self.sharing.post(&Message::Activity(recent.start, activity));
        self.recorder.iter_mut().for_each(|it| it.note_progress(&mut self.collector, is_last));
    }

    fn watch_load(&mut self) {
        let namespace = self.header.pid_namespace;
        let members = self.state(true).running().map(|(_, member)| member.pid_in(namespace));
        let members = members.collect();
        let loads = match &self.load {
            Some(watcher) => watcher.as_ref().map(|it| it.take(members)),
            None => {
                self.load = Some(LoadWatcher::start(&self.header, members));
                None
            }
        };
        loads.into_iter().flatten().for_each(|load| self.post_load(load));
    }

    fn post_load(&mut self, load: Load) {
        if let Some(watch) = &mut self.watch {
            watch.account.facts.load.add(&load, &[Span::new(self.header.start, Nanos::MAX)]);
        }
        self.sharing.post(&Message::Load(load));
    }

    fn take_samples(&mut self) {
        self.sampler.drain(|stream, sample| {
            self.watch.iter_mut().for_each(|watch| watch.add_sample(stream, sample.clone()));
            self.backlogs[stream].samples.push(sample);
        });
    }

    /// If it `insists`, it also posts those that another process should.
    pub fn post_samples(&mut self, insists: bool) {
        self.take_samples();
        let now = clock::now();
        for (stream, backlog) in self.backlogs.iter_mut().enumerate() {
            backlog.post(now, self.sampler.duty(stream), &self.group, &mut self.sharing, insists);
        }
    }

    pub fn has_samples_past(&mut self, time: Nanos) -> bool {
        self.take_samples();
        self.sampler.has_passed(time)
    }

    /// Does the leader's work if this process is the leader, or can become it.
    pub fn lead(&mut self, now: Nanos, cut_at: Option<Nanos>) -> bool {
        let leads = self.sharing.try_to_lead(now);
        if leads {
            let before = clock::thread_cpu_time();
            match cut_at {
                Some(at) => self.cut(
                    Span::new(at.saturating_sub(LONGEST_WAIT), at),
                    now.saturating_sub(OVERDUE),
                    true,
                ),
                None => _ = self.state(true),
            }
            self.sharing.make_room(now);
            self.cpu_time += clock::thread_cpu_time() - before;
        }
        leads
    }

    /// Ends a stretch, once the processes that died before `overdue` are accounted for.
    pub fn cut(&mut self, within: Span, overdue: Nanos, records: bool) {
        let mut record = sink(&mut self.recorder, records);
        self.sharing.rescue_the_dead(overdue, &mut record);
        self.sharing.post(&Message::Cut(within));
        self.sharing.catch_up(&mut record);
    }

    /// With all messages so far. If it `records`, what they give is recorded.
    pub fn state(&mut self, records: bool) -> &mut NodeState {
        self.sharing.catch_up(&mut sink(&mut self.recorder, records))
    }

    pub fn has_heard_all_until(&mut self, time: Nanos, records: bool) -> bool {
        self.sharing.has_heard_all_until(time, &mut sink(&mut self.recorder, records))
    }

    /// Ends the process's life, and returns when that was.
    pub fn stop_the_clock(&mut self) -> Nanos {
        self.sampler.keep_place();
        self.collect(clock::now(), true);
        for mut load in self.load.take().flatten().map(LoadWatcher::finish).unwrap_or_default() {
            // The last reading comes a moment after the end, and stands for it.
            load.span = Span::new(load.span.start, load.span.end.min(self.collector.life.end));
            self.post_load(load);
        }
        let fault = self.group.fault.as_ref().map(ToString::to_string);
        let fault = fault.or((!self.sharing.is_shared && self.group.size() > 1)
            .then(|| "no room in /dev/shm".into()));
        let alone = fault.map(|why| {
            format!("A process sampled for itself, because it could not share a sampler: {why}.")
        });
        let unsampled = (self.sampler.fault.as_ref())
            .map(|why| format!("The sampler's thread could not be started: {why}."));
        let panic = helpers_panic().map(|why| format!("A background thread stopped at {why}."));
        let notes =
            self.collector.notes().into_iter().chain(alone).chain(unsampled).chain(panic).collect();
        let ending = Ending { at: self.collector.life.end, is_whole: true, notes };
        self.sharing.post(&Message::End(ending.clone()));
        self.ending.insert(ending).at
    }
}

fn sink(recorder: &mut Option<Recorder>, records: bool) -> impl FnMut(u64, Record) {
    let mut recorder = recorder.as_mut().filter(|_| records);
    move |process, record| recorder.as_mut().map_or((), |recorder| recorder.put(process, record))
}
