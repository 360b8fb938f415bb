//! What one thread tells the collector. The thread never waits, and the memory never grows.
//!
//! A slot holds the running total of the time in one region. Now and then an edge also goes into a
//! ring buffer, as a checkpoint of that total, so that the collector can tell when the time was
//! spent.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, PoisonError};

use super::slot::{Edge, Slot};
use crate::clock::Nanos;
use crate::occupancy::RegionId;
use crate::timeline::Span;

pub const CHECKPOINTS: usize = 8192;

/// One thread's slots, and its ring buffer of checkpoints, with one writer and one reader.
#[repr(align(128))]
pub struct ThreadLog {
    /// Edges closer together than this are told apart only by their total.
    pub resolution: AtomicU64,
    /// How many checkpoints have been written, and how many read.
    written: AtomicU64,
    read: AtomicU64,
    /// Each holds a slot's index with an edge's count, the edge's time and total, and the time of
    /// the next edge.
    checkpoints: Box<[[AtomicU64; 4]]>,
    /// Each with the names of its units of work.
    pub slots: Mutex<Vec<(Slot<'static>, Vec<String>)>>,
    /// The calls that have ended, if calls are traced.
    pub traced: Mutex<Vec<(RegionId, Span)>>,
}

impl ThreadLog {
    const COUNT_BITS: u32 = 48;

    /// With a ring of so many `checkpoints`.
    pub fn new(checkpoints: usize) -> Self {
        Self {
            resolution: AtomicU64::new(0),
            written: AtomicU64::new(0),
            read: AtomicU64::new(0),
            checkpoints: (0..checkpoints).map(|_| Default::default()).collect(),
            slots: Mutex::default(),
            traced: Mutex::default(),
        }
    }

    pub fn capacity(&self) -> usize {
        self.checkpoints.len()
    }

    /// When the thread last began or ended a region, for another thread to ask.
    pub fn last_edge_time(&self) -> Nanos {
        let slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let time = |slot: Slot| slot.read().map_or(Nanos::MAX, |edge| edge.time);
        slots.iter().map(|&(slot, _)| time(slot)).max().unwrap_or(0)
    }

    /// Adds a checkpoint: `edge`, and the next edge, at `time`. False if the ring is full, which
    /// only makes the occupancy coarser.
    #[cold]
    pub fn try_push(&self, slot: usize, edge: Edge, time: Nanos) -> bool {
        let written = self.written.load(Relaxed);
        if written - self.read.load(Acquire) >= self.checkpoints.len() as u64 {
            return false;
        }
        let values = [(slot as u64) << Self::COUNT_BITS | edge.count, edge.time, edge.total, time];
        self.checkpoints[written as usize % self.checkpoints.len()]
            .iter()
            .zip(values)
            .for_each(|(word, value)| word.store(value, Relaxed));
        self.written.store(written + 1, Release);
        true
    }

    /// Visits each slot's edges in order, and returns how many checkpoints there were.
    pub fn drain(&self, mut visit: impl FnMut(usize, Edge)) -> usize {
        let waiting = self.read.load(Relaxed)..self.written.load(Acquire);
        for number in waiting.clone() {
            let checkpoint = &self.checkpoints[number as usize % self.checkpoints.len()];
            let [key, time, total, next] = checkpoint.each_ref().map(|word| word.load(Relaxed));
            let slot = (key >> Self::COUNT_BITS) as usize;
            let edge = Edge { count: key & ((1 << Self::COUNT_BITS) - 1), time, total };
            visit(slot, edge);
            visit(slot, edge.next(next));
        }
        self.read.store(waiting.end, Release);
        (waiting.end - waiting.start) as usize
    }
}
