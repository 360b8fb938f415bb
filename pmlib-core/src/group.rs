//! The processes of one run on one node, and the memory that they share.
//!
//! Locks on the file's bytes say who sets it up, who polls each stream and who is alive. Where
//! sharing fails, a process is a group of one, in private memory.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::clock::{self, MILLISECOND, Nanos, SECOND, back_off};
use crate::host::fork::PerProcess;
use crate::host::futex::Futex;
use crate::host::identity::unique_number;
use crate::host::lock;
use crate::host::shared_file::{PAGE_WORDS, SharedFile, Words, load_bytes, store_bytes};

/// Part of the file's name, so that versions with another layout keep apart.
const LAYOUT: u32 = 2;
const MAX_STREAMS: usize = 64;
const MAX_MEMBERS: usize = 2000;

// The table's words: these, then the streams, then the members.
const TOKEN: usize = 0;
const MEMBERS_USED: usize = 1;
const WORDS_USED: usize = 2;
const POLLER_FUTEX: usize = 3;
/// Until when the pollers are to poll closely.
const HURRY_UNTIL: usize = 4;
const STREAMS: usize = 8;
const STREAM_WORDS: usize = 4;
const MEMBERS: usize = STREAMS + MAX_STREAMS * STREAM_WORDS;
const MEMBER_WORDS: usize = 8;
const TABLE_WORDS: usize = MEMBERS + MAX_MEMBERS * MEMBER_WORDS;

// A stream's words.
const KEY: usize = 0;
const RING_OFFSET: usize = 1;
const POSTED_UNTIL: usize = 2;
/// The member that polls it.
const POLLER: usize = 3;

// A member's words. `HAS_LEFT` is 0 or 1, and `AREA` stays with the place when its member leaves.
const HAS_LEFT: usize = 0;
const HEARTBEAT: usize = 1;
/// A bit for each stream that it has added.
const STREAM_MASK: usize = 2;
const FUTEX: usize = 3;
/// 1 when a member that polled has left, until this one has noticed.
const POLLER_HAS_LEFT: usize = 4;
/// The offset of its own words in the file, or 0.
const AREA: usize = 5;

// The bytes that are locked.
const SETUP_LOCK: usize = 0;
const STREAM_LOCKS: usize = 1;
const MEMBER_LOCKS: usize = STREAM_LOCKS + MAX_STREAMS;

/// The room for a result of [`Group::once`].
const ONCE_WORDS: usize = 2048;
const SETUP_TIMEOUT: Nanos = 2 * SECOND;
/// A member that left stays in the table this long, for whoever has yet to collect what it left.
const REMEMBERED: Nanos = 10 * SECOND;

/// The keys of this process's groups. Its locks can't tell two of its own sessions apart, so only
/// one of them may join a group.
static JOINED: PerProcess<Mutex<Vec<u64>>> = PerProcess::new();

/// This process's membership of its group, and the table of streams and members that all share.
pub struct Group {
    file: Option<SharedFile>,
    key: u64,
    table: Words,
    /// This process's place among the members.
    pub me: usize,
    /// Why this process shares with nobody.
    pub fault: Option<io::Error>,
}

impl Group {
    /// Joins the processes of this user that give the same `key`.
    pub fn join(key: u64) -> Self {
        let mut joined = lock(JOINED.get_or_init(Mutex::default));
        if joined.contains(&key) {
            return Self::alone(None);
        }
        match Self::join_shared(key) {
            Ok(group) => {
                joined.push(key);
                group
            }
            Err(error) => Self::alone(Some(error)),
        }
    }

    pub fn alone(fault: Option<io::Error>) -> Self {
        let table = Words::private(MEMBERS + MEMBER_WORDS);
        table[TOKEN].store(unique_number(), Relaxed);
        table[MEMBERS_USED].store(1, Relaxed);
        Self { file: None, key: 0, table, me: 0, fault }
    }

    fn join_shared(key: u64) -> io::Result<Self> {
        let asked = clock::now();
        let file = loop {
            let file = SharedFile::open(&format!("{LAYOUT}-{key:016x}"))?;
            lock_setup(&file, asked)?;
            let was_abandoned = !file.is_empty() && !file.is_locked(MEMBER_LOCKS, MAX_MEMBERS);
            if was_abandoned {
                file.remove();
            } else if file.is_linked() {
                break file;
            }
        };
        let is_new = file.is_empty();
        let table = file.map(0, TABLE_WORDS).inspect_err(|_| {
            if is_new {
                file.remove();
            }
        })?;
        if is_new {
            table[TOKEN].store(unique_number(), Relaxed);
            table[WORDS_USED].store(TABLE_WORDS.next_multiple_of(PAGE_WORDS) as u64, Relaxed);
        }
        let mut group = Self { file: None, key, table, me: 0, fault: None };
        let is_forgotten =
            |&member: &usize| group.word(member, HEARTBEAT).load(Acquire) + REMEMBERED < asked;
        let used = group.members_used();
        let mut free = (0..used).filter(is_forgotten).chain(used..MAX_MEMBERS);
        let me = free.find(|member| file.try_lock(MEMBER_LOCKS + member));
        group.me = me.ok_or_else(|| io::Error::other("more than 2000 processes at once"))?;
        [HAS_LEFT, STREAM_MASK].into_iter().for_each(|field| group.own(field).store(0, Release));
        group.store_heartbeat(asked);
        group.table[MEMBERS_USED].fetch_max(group.me as u64 + 1, AcqRel);
        file.unlock(SETUP_LOCK);
        if is_new {
            file.clear_abandoned();
        }
        group.file = Some(file);
        Ok(group)
    }

    fn members_used(&self) -> usize {
        (self.table[MEMBERS_USED].load(Acquire) as usize).min(MAX_MEMBERS)
    }

    fn word(&self, member: usize, field: usize) -> &AtomicU64 {
        &self.table[MEMBERS + member * MEMBER_WORDS + field]
    }

    fn own(&self, field: usize) -> &AtomicU64 {
        self.word(self.me, field)
    }

    fn stream(&self, slot: usize, field: usize) -> &AtomicU64 {
        &self.table[STREAMS + slot * STREAM_WORDS + field]
    }

    /// A number that is this group's alone.
    pub fn token(&self) -> u64 {
        self.table[TOKEN].load(Relaxed)
    }

    /// The slot and the shared words with this `key`, unless they can't be shared. They hold a
    /// stream's ring buffer, or else the mailbox or a result of [`Self::once`].
    pub fn add_stream(&self, key: u64, ring_words: usize) -> Option<(usize, Words)> {
        let file = self.file.as_ref()?;
        let find = |key| (0..MAX_STREAMS).find(|&slot| self.stream(slot, KEY).load(Acquire) == key);
        let mut slot = find(key);
        if slot.is_none() {
            lock_setup(file, clock::now()).ok()?;
            // Another process may have added it while we waited for the lock.
            slot = find(key);
            if slot.is_none()
                && let Some(free) = find(0)
            {
                self.stream(free, RING_OFFSET).store(self.reserve(ring_words), Relaxed);
                self.stream(free, KEY).store(key, Release);
                slot = Some(free);
            }
            file.unlock(SETUP_LOCK);
        }
        let slot = slot?;
        let ring = self.map(self.stream(slot, RING_OFFSET).load(Relaxed), ring_words)?;
        self.own(STREAM_MASK).fetch_or(1 << slot, Release);
        Some((slot, ring))
    }

    /// Allocates `words` more words in the file, and returns their offset.
    pub fn reserve(&self, words: usize) -> u64 {
        self.table[WORDS_USED].fetch_add(words.next_multiple_of(PAGE_WORDS) as u64, AcqRel)
    }

    pub fn map(&self, offset: u64, words: usize) -> Option<Words> {
        self.file.as_ref()?.map(offset as usize, words).ok()
    }

    /// Words that outlive this process, cleared of what an earlier member left in them. All
    /// members must ask for as many.
    pub fn own_area(&self, words: usize) -> Option<Words> {
        if self.own(AREA).load(Acquire) == 0 {
            self.own(AREA).store(self.reserve(words), Release);
        }
        let area = self.area_of(self.me, words)?;
        area.iter().for_each(|word| word.store(0, Relaxed));
        Some(area)
    }

    pub fn area_of(&self, member: usize, words: usize) -> Option<Words> {
        if member >= self.members_used() {
            return None;
        }
        let offset = self.word(member, AREA).load(Acquire);
        if offset > 0 { self.map(offset, words) } else { None }
    }

    /// Becomes the one who polls and posts a stream, if nobody is.
    pub fn try_to_poll(&self, slot: usize) -> bool {
        let leads = self.file.as_ref().is_some_and(|file| file.try_lock(STREAM_LOCKS + slot));
        if leads {
            self.stream(slot, POLLER).store(self.me as u64, Release);
        }
        leads
    }

    /// The last heartbeat of the member that polls a stream.
    pub fn heartbeat_of_poller(&self, slot: usize) -> Nanos {
        self.heartbeat_of(self.stream(slot, POLLER).load(Acquire) as usize)
    }

    /// The bytes that `make` gives in the first process to ask with this `key`, and whether that was
    /// this one. `None` if another has been at it for longer than `timeout`.
    pub fn once(
        &self,
        key: u64,
        timeout: Nanos,
        make: impl FnOnce() -> Vec<u8>,
    ) -> Option<(Vec<u8>, bool)> {
        let Some((slot, words)) = self.add_stream(key, ONCE_WORDS) else {
            return Some((make(), true));
        };
        // `length` is one more than the number of bytes, so that 0 can mean "not yet".
        let (length, words, asked) = (&words[0], &words[1..], clock::now());
        while length.load(Acquire) == 0 && !self.try_to_poll(slot) {
            let waited = clock::now() - asked;
            if waited >= timeout {
                return None;
            }
            back_off(waited);
        }
        let stored = (length.load(Acquire) as usize).checked_sub(1);
        if let Some(length) = stored.filter(|&length| length <= 8 * words.len()) {
            return Some((load_bytes(words, length), false));
        }
        let bytes = make();
        store_bytes(words, &bytes);
        length.store(bytes.len() as u64 + 1, Release);
        Some((bytes, true))
    }

    /// A watermark: the `latest` time of the stream's last sample in the mailbox.
    pub fn posted_until(&self, slot: usize) -> &AtomicU64 {
        self.stream(slot, POSTED_UNTIL)
    }

    pub fn poller_futex(&self) -> Futex<'_> {
        Futex(&self.table[POLLER_FUTEX])
    }

    /// Asks the pollers to poll closely for the next moments.
    pub fn hurry(&self) {
        let now = clock::now();
        if self.table[HURRY_UNTIL].fetch_max(now + 5 * MILLISECOND, AcqRel) < now {
            self.poller_futex().wake_all();
        }
    }

    pub fn is_in_a_hurry(&self, now: Nanos) -> bool {
        self.table[HURRY_UNTIL].load(Acquire) >= now
    }

    /// The futex on which this process's accounting thread sleeps.
    pub fn futex(&self) -> Futex<'_> {
        Futex(self.own(FUTEX))
    }

    /// Whether a poller has left since this was last asked.
    pub fn has_a_poller_left(&self) -> bool {
        self.own(POLLER_HAS_LEFT).swap(0, AcqRel) != 0
    }

    /// Takes this process's locks again if the host has closed the file. It polled the streams in
    /// `slots`.
    pub fn renew_locks(&self, slots: impl Iterator<Item = usize>) {
        if let Some(file) = &self.file
            && file.reopen_if_closed()
        {
            file.try_lock(MEMBER_LOCKS + self.me);
            slots.for_each(|slot| _ = self.try_to_poll(slot));
        }
    }

    /// Stores this process's heartbeat.
    pub fn store_heartbeat(&self, now: Nanos) {
        self.own(HEARTBEAT).store(now, Release);
    }

    pub fn heartbeat_of(&self, member: usize) -> Nanos {
        if member < self.members_used() { self.word(member, HEARTBEAT).load(Acquire) } else { 0 }
    }

    /// Whether a member still holds its lock. It costs a system call, and sees a killed process at
    /// once.
    pub fn is_alive(&self, member: usize) -> bool {
        let holds_its_place = |file: &SharedFile| file.is_locked(MEMBER_LOCKS + member, 1);
        member == self.me || self.file.as_ref().is_some_and(holds_its_place)
    }

    /// Says for a member that died that it is gone.
    pub fn mark_as_gone(&self, member: usize) {
        if member < self.members_used() {
            self.word(member, HAS_LEFT).store(1, Release);
        }
    }

    /// Wakes a member's accounting thread.
    pub fn wake(&self, member: usize) {
        if member < self.members_used() {
            Futex(self.word(member, FUTEX)).wake_all();
        }
    }

    pub fn wake_those_quiet_since(&self, time: Nanos) {
        self.others().filter(|&it| self.heartbeat_of(it) < time).for_each(|it| self.wake(it));
    }

    /// This process, and the others that are not known to be gone.
    pub fn size(&self) -> usize {
        1 + self.others().count()
    }

    fn others(&self) -> impl Iterator<Item = usize> {
        let is_there = |&member: &usize| self.word(member, HAS_LEFT).load(Acquire) == 0;
        (0..self.members_used()).filter(|&member| member != self.me).filter(is_there)
    }

    /// Hands over whatever this process polled. The last to leave removes the file, and gets true.
    pub fn leave(&self, was_polling: bool) -> bool {
        let Some(file) = &self.file else { return true };
        self.store_heartbeat(clock::now());
        self.own(HAS_LEFT).store(1, Release);
        let holds_setup_lock = lock_setup(file, clock::now()).is_ok();
        for slot in 0..MAX_STREAMS {
            if self.own(STREAM_MASK).load(Relaxed) >> slot & 1 == 1 {
                file.unlock(STREAM_LOCKS + slot);
            }
        }
        file.unlock(MEMBER_LOCKS + self.me);
        let is_last = !file.is_locked(MEMBER_LOCKS, MAX_MEMBERS);
        if is_last && holds_setup_lock {
            file.remove();
        }
        file.unlock(SETUP_LOCK);
        if was_polling {
            self.others().for_each(|member| self.word(member, POLLER_HAS_LEFT).store(1, Release));
            self.wake_those_quiet_since(Nanos::MAX);
        }
        is_last
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let (Some(file), Some(joined)) = (self.file.take(), JOINED.get()) {
            drop(file);
            lock(joined).retain(|&key| key != self.key);
        }
    }
}

/// Takes the setup lock, but never waits for ever: the holder may have been stopped.
fn lock_setup(file: &SharedFile, asked: Nanos) -> io::Result<()> {
    loop {
        let waited = clock::now() - asked;
        if waited > SETUP_TIMEOUT {
            return Err(io::ErrorKind::TimedOut.into());
        }
        if file.try_lock(SETUP_LOCK) {
            return Ok(());
        }
        back_off(waited);
    }
}
