//! How a group's processes keep one account: a replicated state machine, with a mailbox as its log.
//!
//! Each posts what it did to the mailbox. One of them, the leader, applies the messages to the
//! node's state, records what comes of that, and now and then stores a snapshot. Any other gets the
//! same state from the snapshot and the messages since, to take over or to make a report. So two
//! leaders at once only repeat each other, and a lease is enough for the leader election.

mod mailbox;
mod message;
mod snapshots;
mod state;
mod team;
mod windows;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

pub use message::Message;
pub use state::{LARGE_GROUP, NodeState, segments_per_second};
pub use windows::WindowEvent;

use crate::account::Ending;
use crate::clock::{self, Nanos, SECOND};
use crate::group::Group;
use crate::host::identity::{digest, unique_number};
use crate::host::shared_file::Words;
use crate::marks::{Activity, SharedSlots};
use crate::wire::Wire;
use mailbox::Mailbox;
use snapshots::Snapshots;
use state::{Member, RecordSink};

// The shared words: these, the snapshots' and then the mailbox's.
const LEASE_ENDS: usize = 0;
const LEADERS_PLACE: usize = 1;
/// The mailbox's position up to which the recording has been written.
const WRITTEN: usize = 2;
const SNAPSHOTS: usize = 3;
const MAILBOX: usize = SNAPSHOTS + Snapshots::WORDS;
const SHARED_WORDS: usize = (4 << 20) / 8;

const LEASE: Nanos = 5 * SECOND / 2;
/// While there are other processes, since they may have to replay all messages after the last.
const SNAPSHOT_EVERY: Nanos = 5 * SECOND;

/// A position in the mailbox. Confirming it tells the group that the recording has all that the
/// messages up to there gave.
#[derive(Clone)]
pub struct Receipt(Arc<Words>, u64);

impl Receipt {
    pub fn confirm(self) {
        self.0[WRITTEN].fetch_max(self.1, AcqRel);
    }
}

/// One process's end of the mailbox, with its lease and its copy of the node's state.
pub struct Sharing {
    group: Arc<Group>,
    words: Arc<Words>,
    /// The same in all processes that have this mailbox.
    pub token: u64,
    /// False if the mailbox is in private memory.
    pub is_shared: bool,
    /// The number that names this process in messages and records.
    pub process: u64,
    /// Messages for which there was no room.
    outbox: VecDeque<Vec<u8>>,
    /// The state, and the position up to which it has the messages.
    copy: Option<(u64, NodeState)>,
    /// The end of our lease.
    lease: Option<Nanos>,
    last_snapshot: Nanos,
}

impl Sharing {
    pub fn new(group: Arc<Group>) -> Self {
        let shared = group.add_stream(digest("mailbox"), SHARED_WORDS).map(|(_, words)| words);
        Self {
            is_shared: shared.is_some(),
            token: if shared.is_some() { group.token() } else { unique_number() },
            words: Arc::new(shared.unwrap_or_else(|| Words::private(SHARED_WORDS))),
            process: unique_number(),
            outbox: VecDeque::new(),
            copy: None,
            lease: None,
            last_snapshot: clock::now(),
            group,
        }
    }

    fn mailbox(&self) -> Mailbox<'_> {
        Mailbox(&self.words[MAILBOX..])
    }

    fn snapshots(&self) -> Snapshots<'_> {
        Snapshots { words: &self.words[SNAPSHOTS..MAILBOX], group: &self.group }
    }

    pub fn post(&mut self, message: &Message) {
        self.post_about(self.process, message);
    }

    fn post_about(&mut self, process: u64, message: &Message) {
        let mut bytes = process.to_bytes();
        message.put(&mut bytes);
        self.outbox.push_back(bytes);
        self.flush();
    }

    /// Posts what waits in the outbox, and returns whether that is all. If not, the leader is woken
    /// to make room.
    pub fn flush(&mut self) -> bool {
        while self.outbox.front().is_some_and(|next| self.mailbox().post(next, clock::now())) {
            self.outbox.pop_front();
        }
        if !self.outbox.is_empty() && !self.is_leader() {
            self.group.wake(self.words[LEADERS_PLACE].load(Acquire) as usize);
        }
        self.outbox.is_empty()
    }

    pub fn is_leader(&self) -> bool {
        self.lease.is_some()
    }

    /// Renews our lease, or takes one that has run out.
    pub fn try_to_lead(&mut self, now: Nanos) -> bool {
        let ends = self.words[LEASE_ENDS].load(Acquire);
        let was_ours = self.lease == Some(ends);
        let is_ours = (was_ours || ends < now)
            && self.words[LEASE_ENDS].compare_exchange(ends, now + LEASE, AcqRel, Acquire).is_ok();
        if is_ours {
            self.words[LEADERS_PLACE].store(self.group.me as u64, Release);
        }
        // A follower's copy has applied messages that are yet to be recorded. So a change of
        // role starts again from the snapshot.
        if !was_ours && (is_ours || self.is_leader()) {
            self.copy = None;
        }
        self.lease = is_ours.then_some(now + LEASE);
        is_ours
    }

    /// Prepares a process that isn't the leader to record: it will replay from the last snapshot.
    pub fn forget_copy(&mut self) {
        if !self.is_leader() {
            self.copy = None;
        }
    }

    /// Applies the new messages, and gives `record` what nobody has written yet.
    pub fn catch_up(&mut self, record: RecordSink) -> &mut NodeState {
        let written = self.words[WRITTEN].load(Acquire);
        self.read(|state, position, process, message| {
            state.apply(process, message, &mut |process, what| {
                if position > written {
                    record(process, what);
                }
            });
        })
    }

    /// Takes in the new samples only, so that the state stays at its last stretch. The process must
    /// never lead or record after that.
    pub fn catch_up_on_samples(&mut self) -> &mut NodeState {
        self.read(|state, _, _, message| {
            if let Message::Samples(batch) = message {
                state.add_samples(&batch);
            }
        })
    }

    /// Gives `apply` the state and each new message, with the position after it and its process.
    fn read(&mut self, mut apply: impl FnMut(&mut NodeState, u64, u64, Message)) -> &mut NodeState {
        let floor = self.mailbox().floor();
        let copy = self.copy.take().filter(|&(position, _)| position >= floor);
        let (mut position, mut state) = copy.unwrap_or_else(|| self.restore(floor));
        while let Some(bytes) = self.mailbox().read(&mut position, clock::now()) {
            if let Ok((process, message)) = Wire::from_bytes(&bytes) {
                apply(&mut state, position, process, message);
            }
        }
        &mut self.copy.insert((position, state)).1
    }

    /// The latest snapshot, with its position. If none could be stored, the state lacks the
    /// processes so far. Their reports then say so, and so does the recording, which has no more
    /// stretches of theirs.
    fn restore(&self, floor: u64) -> (u64, NodeState) {
        let stored = self.snapshots().load().filter(|&(position, _)| position >= floor);
        let state = stored.and_then(|(at, bytes)| Some((at, NodeState::from_bytes(&bytes).ok()?)));
        state.unwrap_or_else(|| (floor, NodeState::new(self.token ^ floor)))
    }

    pub fn receipt(&self) -> Receipt {
        Receipt(self.words.clone(), self.copy.as_ref().map_or(0, |&(position, _)| position))
    }

    /// Ends the processes that have died, among those with no heartbeat since `overdue`.
    pub fn end_dead_processes(&mut self, overdue: Nanos, record: RecordSink) {
        let group = self.group.clone();
        let is_dead = |place| group.heartbeat_of(place) < overdue && !group.is_alive(place);
        let dead = self.catch_up(record).running().filter(|(_, member)| is_dead(member.place));
        let dead: Vec<_> = dead.map(|(process, _)| process).collect();
        if dead.is_empty() {
            return;
        }
        // They may have posted more before they died.
        let dead = self.catch_up(record).running().filter(|(process, _)| dead.contains(process));
        let deaths: Vec<_> = dead.map(|(process, it)| (process, death_of(it, &group))).collect();
        deaths.iter().for_each(|(process, death)| self.post_about(*process, death));
    }

    /// Whether all processes have posted what they did up to `time`. Those that haven't are woken.
    pub fn all_have_posted_until(&mut self, time: Nanos, record: RecordSink) -> bool {
        self.end_dead_processes(time, record);
        let group = self.group.clone();
        let behind = self.catch_up(record).running().map(|(_, member)| member);
        let behind = behind.filter(|member| member.team.is_some() && member.life.end < time);
        let places: Vec<_> = behind.map(|member| member.place).collect();
        places.iter().for_each(|&place| group.wake(place));
        places.is_empty()
    }

    /// The leader's last step in a round: it frees the mailbox, after a snapshot for the others.
    pub fn make_room(&mut self, now: Nanos) {
        let Some((position, _)) = self.copy else { return };
        let is_filling =
            position - self.mailbox().floor().min(position) > self.mailbox().capacity() / 4;
        let is_due = now > self.last_snapshot + SNAPSHOT_EVERY && self.group.size() > 1;
        if is_filling || is_due || !self.outbox.is_empty() || !self.is_shared {
            self.store_snapshot();
            self.last_snapshot = now;
        }
    }

    fn store_snapshot(&self) {
        let Some((position, state)) = &self.copy else { return };
        if self.is_shared {
            self.snapshots().store(*position, &state.to_bytes());
        }
        self.mailbox().free_until(*position);
    }

    /// Lets another lead at once.
    pub fn give_up_lease(&mut self, has_successor: bool) {
        if let Some(lease) = self.lease.take() {
            if has_successor {
                self.store_snapshot();
            }
            let _ = self.words[LEASE_ENDS].compare_exchange(lease, 0, AcqRel, Acquire);
        }
    }
}

/// Marks a dead member as gone, and gives its last message, with what its shared slots still hold.
fn death_of(member: &Member, group: &Group) -> Message {
    group.mark_as_gone(member.place);
    let since = member.life.end;
    let unknown_until = |until| (Activity { until, ..Activity::default() }, false);
    let (activity, is_whole) = if member.team.is_none() {
        unknown_until(group.heartbeat_of(member.place))
    } else if let Some(area) = group.area_of(member.place, SharedSlots::WORDS) {
        SharedSlots::new(&area).collect(since)
    } else {
        unknown_until(since)
    };
    let ending = Ending { at: activity.until, is_whole, notes: Vec::new() };
    Message::Death(since, activity, ending)
}
