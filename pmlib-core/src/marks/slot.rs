//! A thread's running totals for one region, which others can read without ever making it wait.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use crate::clock::Nanos;
use crate::occupancy::RegionId;

/// The most units of work that a region can have.
pub const MAX_UNITS: usize = 8;

/// A begin or an end, as the state of the region on its thread just after it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Edge {
    /// Begins and ends so far: odd while the region is open.
    pub count: u64,
    pub time: Nanos,
    /// For how long the region had been open in all, up to `time`.
    pub total: Nanos,
}

impl Edge {
    #[inline]
    pub fn is_open(self) -> bool {
        self.count % 2 == 1
    }

    /// The total at a later `time`, if no edge comes between.
    #[inline]
    pub fn total_at(self, time: Nanos) -> Nanos {
        self.total + if self.is_open() { time.saturating_sub(self.time) } else { 0 }
    }

    #[inline]
    pub fn next(self, time: Nanos) -> Self {
        Self { count: self.count + 1, time, total: self.total_at(time) }
    }
}

// A slot's words.
const COUNT: usize = 0;
/// The time and total of the last end, and of the last begin. An edge writes the pair that isn't
/// current, so the collector can read even while the thread is preempted halfway.
const EDGES: usize = 1;
const REGION: usize = 5;
/// A call of the region never got its end.
const ABANDONED: usize = 6;
/// The slot stands for an OpenMP worker's time in another thread's region, and has no calls.
const IS_BORROWED: usize = 7;
/// Each unit's sum, as the bits of an `f64`.
const WORK: usize = 8;
/// The last edge that the collector has passed on.
const COLLECTED_EDGE: usize = 16;
/// A call of the region was cut off, and its end may yet come.
const AWAITS_ITS_END: usize = 19;
/// The work that the collector has passed on.
const COLLECTED_WORK: usize = 24;

/// One thread's totals for one region: a double-buffered seqlock, whose sequence number is the
/// count of edges. It is plain words, so that it can lie in memory that outlives the process.
#[derive(Clone, Copy)]
pub struct Slot<'a>(pub &'a [AtomicU64; Slot::WORDS]);

impl Slot<'static> {
    pub const WORDS: usize = 32;

    /// A slot on this process's heap. It is never freed.
    pub fn private() -> Self {
        /// So that no two threads write to one cache line.
        #[repr(align(128))]
        struct Aligned([AtomicU64; Slot::WORDS]);
        Self(&Box::leak(Box::new(Aligned(std::array::from_fn(|_| AtomicU64::new(0))))).0)
    }
}

impl Slot<'_> {
    pub fn region(self) -> RegionId {
        self.0[REGION].load(Relaxed) as RegionId
    }

    pub fn is_borrowed(self) -> bool {
        self.0[IS_BORROWED].load(Relaxed) != 0
    }

    pub fn set_region(self, region: RegionId, is_borrowed: bool) {
        self.0[REGION].store(region as u64, Relaxed);
        self.0[IS_BORROWED].store(is_borrowed.into(), Relaxed);
    }

    pub fn awaits_its_end(self) -> bool {
        self.0[AWAITS_ITS_END].load(Relaxed) != 0
    }

    pub fn set_awaits_its_end(self, awaits: bool) {
        self.0[AWAITS_ITS_END].store(awaits.into(), Relaxed);
    }

    pub fn was_abandoned(self) -> bool {
        self.0[ABANDONED].load(Relaxed) != 0
    }

    pub fn abandon(self) {
        self.0[ABANDONED].store(1, Relaxed);
    }

    /// For the slot's own thread, which knows without looking whether the region `is_open`.
    #[inline(always)]
    pub fn last_edge(self, is_open: bool) -> Edge {
        let pair = EDGES + 2 * usize::from(is_open);
        Edge {
            count: self.0[COUNT].load(Relaxed),
            time: self.0[pair].load(Relaxed),
            total: self.0[pair + 1].load(Relaxed),
        }
    }

    /// Begins and ends must take turns, on one thread.
    #[inline(always)]
    pub fn add_edge(self, opens: bool, now: Nanos) {
        let last = self.last_edge(!opens);
        let open = if opens { 0 } else { now.saturating_sub(last.time) };
        let pair = EDGES + 2 * usize::from(opens);
        fence(Release);
        self.0[pair].store(now, Relaxed);
        self.0[pair + 1].store(last.total + open, Relaxed);
        self.0[COUNT].store(last.count + 1, Release);
    }

    /// The last edge, for any thread. `None` if the writer overtook every try: it is then so busy
    /// that its checkpoints are fresh anyway.
    pub fn read(self) -> Option<Edge> {
        (0..1000).find_map(|_| {
            let count = self.0[COUNT].load(Acquire);
            let edge = Edge { count, ..self.last_edge(count % 2 == 1) };
            fence(Acquire);
            (self.0[COUNT].load(Relaxed) == count).then_some(edge)
        })
    }

    /// For the slot's own thread.
    #[inline(always)]
    pub fn add_work(self, unit: usize, amount: f64) {
        let sum = &self.0[WORK + unit % MAX_UNITS];
        sum.store((f64::from_bits(sum.load(Relaxed)) + amount).to_bits(), Relaxed);
    }

    /// For the collector: the work in a unit since this was last asked.
    pub fn take_work(self, unit: usize) -> f64 {
        let sum = self.0[WORK + unit].load(Relaxed);
        f64::from_bits(sum) - f64::from_bits(self.0[COLLECTED_WORK + unit].swap(sum, Relaxed))
    }

    pub fn collected(self) -> Edge {
        let [count, time, total] = [0, 1, 2].map(|it| self.0[COLLECTED_EDGE + it].load(Relaxed));
        Edge { count, time, total }
    }

    pub fn set_collected(self, Edge { count, time, total }: Edge) {
        for (word, value) in self.0[COLLECTED_EDGE..].iter().zip([count, time, total]) {
            word.store(value, Relaxed);
        }
    }
}
