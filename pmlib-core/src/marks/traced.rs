//! Lays traced calls out in rows. Those of one row nest, as timelines and trace formats need.

use std::collections::BTreeMap;

use crate::clock::Nanos;
use crate::occupancy::RegionId;
use crate::timeline::Span;

/// A thread's overlapping calls get at most this many rows. The figures include any that have none.
const MOST_EXTRA_ROWS: usize = 32;

pub struct TracedCall {
    /// The row, which outputs show as a thread.
    pub thread: usize,
    pub region: RegionId,
    /// 0 for an outermost call.
    pub depth: usize,
    pub span: Span,
}

#[derive(Default)]
pub struct TraceRows {
    count: usize,
    /// By thread log.
    of_threads: Vec<usize>,
    /// By thread log: each row's number, and the end of its last call.
    extra: BTreeMap<usize, Vec<(usize, Nanos)>>,
}

impl TraceRows {
    pub fn of_thread(&mut self, thread_log: usize) -> usize {
        while self.of_threads.len() <= thread_log {
            self.of_threads.push(self.count);
            self.count += 1;
        }
        self.of_threads[thread_log]
    }

    pub fn of_overlapping_call(&mut self, thread_log: usize, call: Span) -> Option<usize> {
        self.of_thread(thread_log);
        let rows = self.extra.entry(thread_log).or_default();
        if rows.len() < MOST_EXTRA_ROWS && rows.iter().all(|&(_, end)| end > call.start) {
            rows.push((self.count, 0));
            self.count += 1;
        }
        let (number, end) = rows.iter_mut().find(|(_, end)| *end <= call.start)?;
        *end = call.end;
        Some(*number)
    }
}
