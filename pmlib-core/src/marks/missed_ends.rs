//! Ends that are missing or out of order. They spoil one call at most, and lengthen no later path.
//!
//! A region that is still open when an outer one ends is cut off there. If its own end comes later,
//! the time between is added as overlapping. If none comes, it is unfinished.

use std::collections::HashSet;

use super::thread_region::{RegionLink, StackDepth, ThreadRegion};

/// Ends are awaited for this many regions on each thread.
const MOST_CUT_OFF: usize = 256;

/// What it means that a name is begun while it is open.
pub enum Reentry {
    Recursion,
    /// It is taken for recursion, but looked at again the next time.
    Doubtful,
    MissedEnd,
}

/// One thread's regions that were cut off and await their ends, and the names known to recurse.
#[derive(Default)]
pub struct MissedEnds {
    cut_off: Vec<&'static ThreadRegion>,
    recursive: HashSet<Box<[u8]>>,
}

impl MissedEnds {
    /// Judges a begin of `name` while it is `open`. A recursive call lies deeper on the stack. At
    /// the same depth, as in a loop or an interpreter, only the region's history tells recursion
    /// from a missed end.
    pub fn judge(
        &mut self,
        open: &'static ThreadRegion,
        name: &[u8],
        depth: StackDepth,
    ) -> Reentry {
        if [depth, open.depth.get()].contains(&StackDepth::ALWAYS_ENDED)
            || self.recursive.contains(name)
        {
            return Reentry::Recursion;
        }
        // The slot's count identifies the open call: it is 1 in the first.
        let call = open.count();
        let reentered_in = open.reentered_in.replace(call);
        let has_ended_after_a_reentry = ![0, call].contains(&reentered_in);
        if depth > open.depth.get() || open.is_doubtful.get() || has_ended_after_a_reentry {
            self.recursive.insert(name.into());
            Reentry::Recursion
        } else if call > 1 || reentered_in == call || open.stray_end_in.get() == call {
            Reentry::MissedEnd
        } else {
            Reentry::Doubtful
        }
    }

    /// Awaits the end of the entry's open call. Call it just before that is closed.
    pub fn cut_off(&mut self, entry: &'static ThreadRegion) {
        entry.cut_off_at.set(entry.count() + 1);
        entry.reentered_in.set(0);
        if entry.slot.awaits_its_end() {
            entry.slot.abandon();
            self.cut_off.retain(|&known| !std::ptr::eq(known, entry));
        }
        entry.slot.set_awaits_its_end(true);
        self.cut_off.drain(..self.cut_off.len().saturating_sub(MOST_CUT_OFF));
        self.cut_off.push(entry);
    }

    /// The region of this name that was cut off last, if its end is still awaited.
    pub fn take_cut_off(&mut self, name: &[u8]) -> RegionLink {
        let entry = self.cut_off.remove(self.cut_off.iter().rposition(|it| it.name.is(name))?);
        entry.slot.set_awaits_its_end(false);
        Some(entry)
    }

    /// For a name that was cut off as a missed end, and got its end after all.
    pub fn note_recursive(&mut self, name: &[u8]) {
        self.recursive.insert(name.into());
    }

    /// Gives up on all ends, when the thread ends.
    pub fn clear(&mut self) {
        self.cut_off.drain(..).for_each(|entry| entry.slot.abandon());
    }
}
