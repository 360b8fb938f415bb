//! The accounting thread's rounds. In each, a process collects its marks and samples and posts them
//! to its group's mailbox. The leader also cuts a stretch and records it.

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
use crate::sharing::{LARGE_GROUP, Message, NodeState, Sharing, segments_per_second};
use crate::timeline::Span;

/// Limits on the time between two rounds.
const SHORTEST_PERIOD: Nanos = 20 * MILLISECOND;
const LONGEST_PERIOD: Nanos = 900 * MILLISECOND;
/// Waking costs more than the work, so in a large group those who neither poll nor lead wake less
/// often.
const PERIOD_IN_A_LARGE_GROUP: Nanos = 1800 * MILLISECOND;
/// A round takes time for each region, so the period is at least this for each, up to
/// `PERIOD_IN_A_LARGE_GROUP`.
const PERIOD_PER_REGION: Nanos = 200 * MICROSECOND;
/// The longest period while work is recorded: each round adds one point to its series.
const PERIOD_WITH_WORK: Nanos = 225 * MILLISECOND;
/// Samples are posted, a stretch is cut and the recording is written at least this often.
const FLUSH_WITHIN: Nanos = 950 * MILLISECOND;
/// A process that has been silent this long is checked on.
const OVERDUE: Nanos = PERIOD_IN_A_LARGE_GROUP + 300 * MILLISECOND;
/// Processes coarsen their own occupancy, so that the leader adds up at most about this many times
/// what it keeps.
const MOST_EXCESS: u64 = 16;
/// A stretch waits this long for a process that has not posted what it did.
const LONGEST_WAIT: Nanos = 3 * SECOND;
const PATHS_PER_MESSAGE: usize = 256;

/// All that a round works on. The accounting thread and the program's threads take turns at it.
pub struct Accounting {
    pub header: Header,
    /// The key of this process's team.
    pub team: u64,
    pub sampler: Sampler,
    pub group: Arc<Group>,
    pub sharing: Sharing,
    pub collector: Collector,
    backlogs: Vec<Backlog>,
    pub recorder: Option<Recorder>,
    /// A monitor's account of its own life, in which it knows of no regions.
    pub monitor: Option<LiveAccount>,
    /// `None` until the process first leads, and `Some(None)` if no watcher could be started then.
    load: Option<Option<LoadWatcher>>,
    /// The process's CPU time at the last collection, plus what leading has taken since.
    cpu_time: Nanos,
    /// The time from one round to the next.
    period: Nanos,
    last_flush: Nanos,
    /// Set once the process has stopped measuring.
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
        let monitor = (header.role == Role::Monitor).then(|| {
            let mut monitor = LiveAccount::new(header.start);
            monitor.add_process(&header);
            monitor
        });
        Self {
            collector: Collector::new(registry, header.start),
            backlogs: header.streams.iter().map(|it| Backlog::new(it.id.clone())).collect(),
            recorder: file.map(|path| Recorder::start(&header, sharing.process, path)),
            monitor,
            load: None,
            cpu_time: clock::process_cpu_time(),
            period: SHORTEST_PERIOD,
            last_flush: 0,
            ending: None,
            header,
            team,
            sampler,
            group,
            sharing,
        }
    }

    /// Does one round, and returns when the next is due. A process that `was_woken` may be keeping
    /// another waiting.
    pub fn round(&mut self, was_woken: bool) -> Nanos {
        let now = clock::now();
        if self.ending.is_none() {
            self.sampler.replace_failed_pollers(now);
            let elapsed = now.saturating_sub(self.collector.life.end);
            self.collect(now, false);
            self.period = self.next_period(elapsed);
        }
        let is_due = now + self.period > self.last_flush + FLUSH_WITHIN;
        if is_due || was_woken {
            self.post_samples(false);
        }
        self.group.store_heartbeat(now);
        let leads = self.lead(now, is_due.then_some(now));
        if is_due && leads && self.ending.is_none() {
            self.watch_load();
        }
        if is_due {
            self.last_flush = now;
            if let Some(recorder) = &mut self.recorder {
                recorder.flush(now, leads.then(|| self.sharing.receipt()));
            }
        }
        now + if self.sharing.flush() { self.period } else { 5 * SHORTEST_PERIOD }
    }

    /// The time until the next round, after a collection that covered `elapsed`.
    fn next_period(&self, elapsed: Nanos) -> Nanos {
        // Soon enough to find the threads' rings a quarter full.
        let until_due = (elapsed as f64 / (4.0 * self.collector.fullness).max(1e-3)) as Nanos;
        let has_duties = self.sharing.is_leader() || self.sampler.is_polling();
        let longest = if self.recorder.is_some() && !self.collector.work.is_empty() {
            PERIOD_WITH_WORK
        } else if !has_duties && self.group.size() > LARGE_GROUP {
            PERIOD_IN_A_LARGE_GROUP
        } else {
            LONGEST_PERIOD
        };
        let regions = self.collector.uses().len() as Nanos;
        let shortest =
            (regions * PERIOD_PER_REGION).clamp(SHORTEST_PERIOD, PERIOD_IN_A_LARGE_GROUP);
        until_due.min(4 * self.period).min(longest).max(shortest)
    }

    /// Posts what the threads did up to `now`, unless the mailbox is full. Their checkpoints then
    /// grow coarser, so nothing piles up.
    pub fn collect(&mut self, now: Nanos, is_last: bool) {
        let recent = Span::new(self.collector.life.end, now);
        if let Some(monitor) = &mut self.monitor {
            self.collector.life.end = recent.end;
            monitor
                .account
                .add_life(self.collector.life, &Vec::from_iter(0..monitor.streams.len()));
            if is_last {
                monitor.power.end_at(recent.end);
            }
            return monitor.account.close_epochs(recent.end);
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
        if let Some(recorder) = &mut self.recorder {
            recorder.note_progress(&mut self.collector, is_last);
        }
    }

    /// Posts the load that was read since the last call. The first call starts the watcher.
    fn watch_load(&mut self) {
        let namespace = self.header.pid_namespace;
        let members = self.state(true).running().map(|(_, member)| member.pid_in(namespace));
        let members = members.collect();
        match &self.load {
            None => self.load = Some(LoadWatcher::start(&self.header, members)),
            Some(None) => {}
            Some(Some(watcher)) => {
                for load in watcher.take(members) {
                    self.post_load(load);
                }
            }
        }
    }

    fn post_load(&mut self, load: Load) {
        if let Some(monitor) = &mut self.monitor {
            monitor.account.facts.load.add(&load, &[Span::new(self.header.start, Nanos::MAX)]);
        }
        self.sharing.post(&Message::Load(load));
    }

    fn take_samples(&mut self) {
        self.sampler.drain(|stream, sample| {
            if let Some(monitor) = &mut self.monitor {
                monitor.add_sample(stream, sample.clone());
            }
            self.backlogs[stream].samples.push(sample);
        });
    }

    /// Posts the new samples. With `force`, also those that are another process's duty.
    pub fn post_samples(&mut self, force: bool) {
        self.take_samples();
        let now = clock::now();
        for (stream, backlog) in self.backlogs.iter_mut().enumerate() {
            backlog.post(now, self.sampler.duty(stream), &self.group, &mut self.sharing, force);
        }
    }

    pub fn has_samples_past(&mut self, time: Nanos) -> bool {
        self.take_samples();
        self.sampler.has_passed(time)
    }

    /// If this process is the leader or can become it: applies the new messages, ends a stretch at
    /// `cut_at` at the latest, and frees the mailbox. Returns whether it leads.
    pub fn lead(&mut self, now: Nanos, cut_at: Option<Nanos>) -> bool {
        if !self.sharing.try_to_lead(now) {
            return false;
        }
        let before = clock::thread_cpu_time();
        if let Some(at) = cut_at {
            let within = Span::new(at.saturating_sub(LONGEST_WAIT), at);
            self.cut(within, now.saturating_sub(OVERDUE), true);
        } else {
            self.state(true);
        }
        self.sharing.make_room(now);
        self.cpu_time += clock::thread_cpu_time() - before;
        true
    }

    /// Ends a stretch `within` this time, after ending the dead among the processes that have been
    /// silent since `overdue`.
    pub fn cut(&mut self, within: Span, overdue: Nanos, records: bool) {
        let mut record = sink(&mut self.recorder, records);
        self.sharing.end_dead_processes(overdue, &mut record);
        self.sharing.post(&Message::Cut(within));
        self.sharing.catch_up(&mut record);
    }

    /// The node's state with all messages so far. If it `records`, what they give is recorded.
    pub fn state(&mut self, records: bool) -> &mut NodeState {
        self.sharing.catch_up(&mut sink(&mut self.recorder, records))
    }

    pub fn all_have_posted_until(&mut self, time: Nanos, records: bool) -> bool {
        self.sharing.all_have_posted_until(time, &mut sink(&mut self.recorder, records))
    }

    /// Ends the process's life, and returns when that was.
    pub fn stop_measuring(&mut self) -> Nanos {
        self.sampler.renew_locks();
        self.collect(clock::now(), true);
        for mut load in self.load.take().flatten().map(LoadWatcher::finish).unwrap_or_default() {
            // The last reading comes a moment after the end, and stands for it.
            load.span = Span::new(load.span.start, load.span.end.min(self.collector.life.end));
            self.post_load(load);
        }
        let fault = match &self.group.fault {
            Some(fault) => Some(fault.to_string()),
            None if !self.sharing.is_shared && self.group.size() > 1 => {
                Some("no room in /dev/shm".into())
            }
            None => None,
        };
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

/// Passes records to the recorder, if there is one and the caller `records`.
fn sink(recorder: &mut Option<Recorder>, records: bool) -> impl FnMut(u64, Record) {
    move |process, record| {
        if records && let Some(recorder) = recorder {
            recorder.put(process, record);
        }
    }
}
