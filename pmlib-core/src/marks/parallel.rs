//! Finds the region that an OpenMP worker's own regions lie under: the one that was innermost on
//! the team's primary thread when the parallel region began.
//!
//! Each thread publishes the innermost region that it began at each level of parallelism. A worker
//! at level 1 reads that of level 0, which can't change until the team has ended.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use crate::host::lock;
use crate::occupancy::{LIFE, RegionId};

/// Teams nested deeper than this count as one.
pub const LEVELS: usize = 4;

/// A thread's number in each team around it, from the outermost on, in `NUMBER_BITS` each. It is
/// the same at all levels for a team's primary thread, and 0 for one that the program started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position(u64);

impl Position {
    const NUMBER_BITS: usize = 20;

    /// `number` gives the thread's number in the team at a level.
    pub fn new(level: usize, number: impl Fn(usize) -> u64) -> Self {
        Self((0..level).map(|outer| number(outer + 1) << (outer * Self::NUMBER_BITS)).sum())
    }

    pub fn is_a_workers(self) -> bool {
        self.0 != 0
    }

    /// The primary thread of the team in which this one is a worker, and its level outside that team.
    fn primary(self) -> Option<(Self, usize)> {
        let level = self.0.checked_ilog2()? as usize / Self::NUMBER_BITS;
        Some((Self(self.0 & ((1 << (level * Self::NUMBER_BITS)) - 1)), level))
    }
}

/// A thread's innermost region at one level. It has a cache line of its own, since workers read one
/// level while their primary writes the next.
#[derive(Default)]
#[repr(align(128))]
struct Innermost(AtomicUsize);

/// What one thread publishes for the workers of its teams.
#[derive(Default)]
pub struct PublishedRegions {
    /// By level. `LIFE` where it has begun none.
    innermost: [Innermost; LEVELS],
    position: AtomicU64,
    /// The thread was started by the program, and has marked regions inside a parallel one.
    leads_teams: AtomicBool,
}

impl PublishedRegions {
    /// For the thread itself. Returns the region that was published before.
    #[inline(always)]
    pub fn publish(&self, level: usize, region: RegionId) -> RegionId {
        let innermost = &self.innermost[level % LEVELS].0;
        let before = innermost.load(Relaxed);
        innermost.store(region, Relaxed);
        before
    }

    fn innermost_up_to(&self, level: usize) -> Option<RegionId> {
        self.innermost[..=level].iter().rev().map(|it| it.0.load(Relaxed)).find(|&it| it != LIFE)
    }
}

/// All threads' published regions, and which thread is the primary.
#[derive(Default)]
pub struct Parallel {
    threads: Mutex<Vec<&'static PublishedRegions>>,
    /// The thread that starts the outermost teams. OpenMP doesn't tell a worker which that is.
    primary: AtomicPtr<PublishedRegions>,
    pub has_several_primaries: AtomicBool,
}

impl Parallel {
    pub fn add_thread(&self) -> &'static PublishedRegions {
        let published = Box::leak(Box::default());
        lock(&self.threads).push(published);
        published
    }

    fn primary(&self) -> Option<&'static PublishedRegions> {
        // SAFETY: it is null, or comes from `add_thread`, which never frees it.
        unsafe { self.primary.load(Acquire).as_ref() }
    }

    /// Until a thread is seen in a team, the primary is the main thread, or else the first to mark.
    pub fn suggest_primary(&self, thread: &'static PublishedRegions, is_main: bool) {
        if self.primary().is_none_or(|known| is_main && !known.leads_teams.load(Relaxed)) {
            self.primary.store(ptr::from_ref(thread).cast_mut(), Release);
        }
    }

    pub fn forget(&self, thread: &'static PublishedRegions) {
        thread.leads_teams.store(false, Relaxed);
        let own = ptr::from_ref(thread).cast_mut();
        let _ = self.primary.compare_exchange(own, ptr::null_mut(), Relaxed, Relaxed);
    }

    /// Says that `thread` is about to begin its first region inside a parallel one.
    pub fn enter(&self, thread: &'static PublishedRegions, position: Position) {
        thread.position.store(position.0, Relaxed);
        if !position.is_a_workers() && !thread.leads_teams.load(Relaxed) {
            if self.primary().is_some_and(|other| other.leads_teams.load(Relaxed)) {
                self.has_several_primaries.store(true, Relaxed);
            }
            thread.leads_teams.store(true, Relaxed);
            self.primary.store(ptr::from_ref(thread).cast_mut(), Release);
        }
    }

    /// The region that was innermost when the team of the worker at `position` began, or `LIFE`.
    pub fn region_around(&self, position: Position) -> RegionId {
        let Some((primary, level)) = position.primary() else { return LIFE };
        if self.has_several_primaries.load(Relaxed) {
            return LIFE;
        }
        if !primary.is_a_workers() {
            return self.primary().and_then(|it| it.innermost_up_to(level)).unwrap_or(LIFE);
        }
        let threads = lock(&self.threads);
        let mut there = threads.iter().filter(|it| it.position.load(Relaxed) == primary.0);
        let found = there.find_map(|it| it.innermost_up_to(level));
        drop(threads);
        found.unwrap_or_else(|| self.region_around(primary))
    }
}
