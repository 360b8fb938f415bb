//! A process's first slots and their names, in memory that outlives it. If it is killed or leaves
//! by `_exit`, another process collects what it did since its last activity.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::activity::Activity;
use super::cursor::{SlotCursor, ThreadSum};
use super::slot::{Edge, MAX_UNITS, Slot};
use crate::clock::Nanos;
use crate::estimator::Flags;
use crate::host::shared_file::{load_bytes, store_bytes};
use crate::occupancy::{LIFE, RegionId};
use crate::wire::Wire;

// The words: these, then the names from `NAMES` on, then the slots.
const COLLECTED_UNTIL: usize = 0;
const SLOTS_USED: usize = 1;
const NAME_WORDS_USED: usize = 2;
/// 1 once something is left out, as when a slot or a name had no room.
const HAS_OMISSION: usize = 3;
const NAMES: usize = 4;
const SLOTS: usize = 2048;

/// A region's number, its parent and its name; or else a slot's number, `None` and its next unit.
type NameEntry = (usize, Option<RegionId>, String);

/// A process's area of its group's file: a few words of state, a log of names, and the slots.
pub struct SharedSlots<'a>(&'a [AtomicU64]);

impl<'a> SharedSlots<'a> {
    /// Room for 192 slots.
    pub const WORDS: usize = 8192;

    /// `words` are `WORDS` many.
    pub fn new(words: &'a [AtomicU64]) -> Self {
        Self(words)
    }

    fn slots(&self) -> &'a [[AtomicU64; Slot::WORDS]] {
        self.0[SLOTS..].as_chunks().0
    }

    pub(super) fn set_collected_until(&mut self, time: Nanos) {
        self.0[COLLECTED_UNTIL].store(time, Release);
    }

    pub(super) fn add_slot(&mut self) -> Option<Slot<'a>> {
        let used = self.0[SLOTS_USED].load(Relaxed);
        let Some(words) = self.slots().get(used as usize) else {
            self.note_omission();
            return None;
        };
        self.0[SLOTS_USED].store(used + 1, Release);
        Some(Slot(words))
    }

    pub(super) fn note_omission(&mut self) {
        self.0[HAS_OMISSION].store(1, Release);
    }

    pub(super) fn note_path(&mut self, region: RegionId, parent: RegionId, name: &str) {
        self.note((region, Some(parent), name.to_owned()));
    }

    pub(super) fn note_unit(&mut self, slot: Slot, name: &str) {
        if let Some(number) = self.slots().iter().position(|words| std::ptr::eq(words, slot.0)) {
            self.note((number, None, name.to_owned()));
        }
    }

    fn note(&mut self, name: NameEntry) {
        let (bytes, used) = (name.to_bytes(), self.0[NAME_WORDS_USED].load(Relaxed) as usize);
        let needed = 1 + bytes.len().div_ceil(8);
        match self.0[NAMES..SLOTS].get(used..used + needed) {
            Some(room) if self.0[HAS_OMISSION].load(Relaxed) == 0 => {
                room[0].store(bytes.len() as u64, Relaxed);
                store_bytes(&room[1..], &bytes);
                self.0[NAME_WORDS_USED].store((used + needed) as u64, Release);
            }
            _ => self.note_omission(),
        }
    }

    fn names(&self) -> impl Iterator<Item = NameEntry> {
        let used = (self.0[NAME_WORDS_USED].load(Acquire) as usize).min(SLOTS - NAMES);
        let mut rest = &self.0[NAMES..NAMES + used];
        std::iter::from_fn(move || {
            let length = rest.split_off_first()?.load(Relaxed) as usize;
            NameEntry::from_bytes(&load_bytes(rest.split_off(..length.div_ceil(8))?, length)).ok()
        })
    }

    /// What a dead process did after `until`, the end of its last posted activity, and whether
    /// nothing is lost. It ends with the last edge, and any region that is open then is unfinished.
    pub fn collect(&self, until: Nanos) -> (Activity, bool) {
        let mut activity = Activity { until, ..Activity::default() };
        // If these differ, the process died during a collection, or another has taken its place.
        if self.0[COLLECTED_UNTIL].load(Acquire) != until {
            return (activity, false);
        }
        let used = (self.0[SLOTS_USED].load(Acquire) as usize).min(self.slots().len());
        // A copy, because collecting writes to the slots, and others may be collecting too.
        let copy =
            |words: &[AtomicU64; Slot::WORDS]| words.each_ref().map(|it| it.load(Relaxed).into());
        let words: Vec<_> = self.slots()[..used].iter().map(copy).collect();
        let mut units = vec![Vec::new(); used];
        for (number, parent, name) in self.names() {
            match (parent, units.get_mut(number)) {
                (Some(parent), _) => activity.paths.push((number, parent, name)),
                (None, Some(units)) if units.len() < MAX_UNITS => units.push(name),
                (None, _) => {}
            }
        }
        let mut cursors: Vec<_> = words.iter().map(|it| SlotCursor::new(Slot(it), until)).collect();
        for cursor in &mut cursors {
            let last = cursor.slot.read().unwrap_or_default();
            let before = cursor.slot.last_edge(!last.is_open());
            // The edge before is half overwritten if the thread died inside a begin or an end.
            if before.time <= last.time {
                cursor.pass(Edge { count: last.count.saturating_sub(1), ..before });
            }
            cursor.pass(last);
            activity.until = activity.until.max(last.time);
        }
        let mut threads = BTreeMap::<RegionId, ThreadSum>::new();
        let mut is_whole = self.0[HAS_OMISSION].load(Acquire) == 0;
        for (cursor, units) in cursors.iter_mut().zip(&units) {
            let is_open = cursor.edge.is_open();
            let (track, mut counts) = cursor.take(activity.until, units).unwrap_or_default();
            counts.flags |= (Flags::UNFINISHED | Flags::INCOMPLETE).when(is_open);
            counts.flags |= Flags::UNFINISHED.when(cursor.slot.awaits_its_end());
            threads.entry(cursor.slot.region()).or_default().add((track, counts));
            is_whole &= !is_open;
        }
        for (region, threads) in threads {
            let (track, counts, _) = threads.sum();
            activity.occupancy.tracks.insert(region, track);
            if region != LIFE {
                activity.counts.insert(region, counts);
            }
        }
        (activity, is_whole)
    }
}
