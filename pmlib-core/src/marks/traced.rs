//! Lays traced calls out in rows. Those of one row nest, as timelines and trace formats need.

use std::collections::BTreeMap;

use crate::clock::Nanos;
use crate::occupancy::RegionId;
use crate::timeline::Span;

/// A thread's overlapping calls get at most this many rows. The figures include any that have none.
const MOST_EXTRA_ROWS: usize = 32;

/// One call of a region, with its row in the trace.
pub struct TracedCall {
    /// Outputs show each row as a thread.
    pub row: usize,
    pub region: RegionId,
    /// 0 for an outermost call.
    pub depth: usize,
    pub span: Span,
}

/// Numbers the rows: one for each thread, and extra ones for its overlapping calls.
#[derive(Default)]
pub struct TraceRows {
    count: usize,
    /// Each thread's own row.
    of_threads: Vec<usize>,
    /// By thread: each extra row's number, and the end of its last call.
    extra: BTreeMap<usize, Vec<(usize, Nanos)>>,
}

impl TraceRows {
    pub fn of_thread(&mut self, thread: usize) -> usize {
        while self.of_threads.len() <= thread {
            self.of_threads.push(self.count);
            self.count += 1;
        }
        self.of_threads[thread]
    }

    pub fn of_overlapping_call(&mut self, thread: usize, call: Span) -> Option<usize> {
        self.of_thread(thread);
        let rows = self.extra.entry(thread).or_default();
        if rows.len() < MOST_EXTRA_ROWS && rows.iter().all(|&(_, end)| end > call.start) {
            rows.push((self.count, 0));
            self.count += 1;
        }
        let (number, end) = rows.iter_mut().find(|(_, end)| *end <= call.start)?;
        *end = call.end;
        Some(*number)
    }
}
