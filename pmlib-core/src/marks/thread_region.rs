//! A region as one thread knows it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use super::name::Name;
use super::slot::Slot;
use super::thread_log::ThreadLog;
use crate::clock::Nanos;
use crate::host::lock;
use crate::occupancy::RegionId;

/// A pointer to an entry. Entries are never freed, so that they can point to each other: indices
/// made each call slower. A process keeps its markers to the end anyway.
pub type RegionLink = Option<&'static ThreadRegion>;

/// Where on the stack a region was begun: the deeper, the greater. Stacks grow down on all
/// supported processors.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct StackDepth(usize);

impl StackDepth {
    /// For a begin whose end can't be missed, such as a guard's.
    pub const ALWAYS_ENDED: Self = Self(0);

    #[cfg(test)]
    pub fn of_test(depth: usize) -> Self {
        Self(depth)
    }

    #[inline(always)]
    pub fn here() -> Self {
        let local = std::mem::MaybeUninit::<u8>::uninit();
        Self(!local.as_ptr().addr())
    }
}

/// An entry in one thread's tree of regions. Only that thread touches it; others read its slot.
pub struct ThreadRegion {
    pub name: Name,
    pub region: RegionId,
    pub parent: RegionLink,
    /// The thread didn't begin it, but is in it while it has any region open below: the root, and
    /// the regions around an OpenMP worker's team.
    pub is_borrowed: bool,
    /// Programs loop, so the child to expect is the one that followed `last_child` before.
    pub expected_child: Cell<RegionLink>,
    pub last_child: Cell<RegionLink>,
    pub next_sibling: Cell<RegionLink>,
    /// The first edge from this time on gets a checkpoint.
    pub next_checkpoint: Cell<Nanos>,
    pub slot: Slot<'static>,
    /// The slot's index in the thread log.
    pub index: usize,
    /// Of the open call: its level of parallelism, and what the thread had published there.
    pub level: Cell<usize>,
    pub published_before: Cell<RegionId>,
    pub depth: Cell<StackDepth>,
    /// Begins within the open call that were refused, and how many of those had this region's name.
    /// Their ends mustn't close it.
    pub refused: Cell<u64>,
    pub refused_namesakes: Cell<u64>,
    /// The slot's count during the last call in which its name was begun again, and during the last
    /// in which an end matched nothing.
    pub reentered_in: Cell<u64>,
    pub stray_end_in: Cell<u64>,
    /// The slot's count just after a call was last cut off.
    pub cut_off_at: Cell<u64>,
    /// This entry may exist only because an ancestor of the same name missed its end.
    pub is_doubtful: Cell<bool>,
    pub children: RefCell<HashMap<Box<[u8]>, &'static ThreadRegion>>,
    pub units: RefCell<Vec<Name>>,
}

impl ThreadRegion {
    pub fn new(
        name: &[u8],
        parent: RegionLink,
        slot: Slot<'static>,
        thread_log: &ThreadLog,
    ) -> &'static Self {
        let mut slots = lock(&thread_log.slots);
        slots.push((slot, Vec::new()));
        Box::leak(Box::new(Self {
            name: Name::new(name),
            region: slot.region(),
            parent,
            is_borrowed: slot.is_borrowed(),
            expected_child: Cell::default(),
            last_child: Cell::default(),
            next_sibling: Cell::default(),
            next_checkpoint: Cell::default(),
            slot,
            index: slots.len() - 1,
            level: Cell::default(),
            published_before: Cell::default(),
            depth: Cell::default(),
            refused: Cell::default(),
            refused_namesakes: Cell::default(),
            reentered_in: Cell::default(),
            stray_end_in: Cell::default(),
            cut_off_at: Cell::default(),
            is_doubtful: Cell::default(),
            children: RefCell::default(),
            units: RefCell::default(),
        }))
    }

    /// The child of this name, if it has been begun before and isn't doubtful.
    #[inline(always)]
    pub fn known_child(&self, name: &[u8]) -> RegionLink {
        let expected = self.expected_child.get().filter(|child| child.name.is(name));
        expected.or_else(|| self.unexpected_child(name))
    }

    #[cold]
    fn unexpected_child(&self, name: &[u8]) -> RegionLink {
        let child = *self.children.borrow().get(name).filter(|it| !it.is_doubtful.get())?;
        self.last_child.get()?.next_sibling.set(Some(child));
        Some(child)
    }

    /// The nearest of this entry and its ancestors that the thread began under this name.
    pub fn open_namesake(&'static self, name: &[u8]) -> RegionLink {
        let entries = std::iter::successors(Some(self), |entry| entry.parent);
        entries.take_while(|entry| !entry.is_borrowed).find(|entry| entry.name.is(name))
    }

    /// Begins and ends so far.
    pub fn count(&self) -> u64 {
        self.slot.last_edge(true).count
    }

    pub fn last_edge_time(&self) -> Nanos {
        self.slot.last_edge(self.count() % 2 == 1).time
    }
}
