//! A region's time on a node: the mean over processes that ran side by side, added over those
//! that ran one after another.

use crate::clock::{Nanos, SECOND};
use crate::wire::wire_struct;

/// A process may be added this long after another that started later.
const OUT_OF_ORDER: Nanos = 10 * SECOND;
const MOST_ENDS: usize = 2000;

/// One region's time over processes that come and go. Those whose lives overlap form a batch, whose
/// time is their sum over the most that ran at once. The batches' times add.
#[derive(Debug, Clone, Default)]
pub struct MeanTime {
    /// The time of the batches that are over.
    earlier: Nanos,
    /// The summed time of the latest batch's processes.
    sum: Nanos,
    /// The most of those that ran at once.
    width: u64,
    /// The most that ran at once in any batch.
    pub processes: u64,
    running: u64,
    /// The times at which processes ended lately, and how many did.
    ends: Vec<(Nanos, u64)>,
}
wire_struct!(MeanTime { earlier, sum, width, processes, running, ends });

impl MeanTime {
    /// `count` processes began at `start`.
    pub fn join(&mut self, start: Nanos, count: u64) {
        self.ends.retain(|&(end, _)| end.saturating_add(OUT_OF_ORDER) > start);
        let overlapping = self.ends.iter().filter(|&&(end, _)| end > start);
        let others = overlapping.fold(self.running, |sum, it| sum.saturating_add(it.1));
        if others == 0 {
            (self.earlier, self.sum, self.width) = (self.time(), 0, 0);
        }
        self.running = self.running.saturating_add(count);
        self.width = self.width.max(others.saturating_add(count));
        self.processes = self.processes.max(self.width);
    }

    pub fn add(&mut self, time: Nanos) {
        self.sum = self.sum.saturating_add(time);
    }

    /// `count` processes ended at `end`.
    pub fn leave(&mut self, end: Nanos, count: u64) {
        self.running = self.running.saturating_sub(count);
        if self.ends.len() < MOST_ENDS {
            self.ends.push((end, count));
        }
    }

    pub fn time(&self) -> Nanos {
        self.earlier.saturating_add(self.sum / self.width.max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of processes given as start, end and time in the region.
    fn mean(processes: &[(Nanos, Nanos, Nanos)]) -> Nanos {
        let mut mean = MeanTime::default();
        for &(start, end, time) in processes {
            mean.join(start, 1);
            mean.add(time);
            mean.leave(end, 1);
        }
        mean.time()
    }

    #[test]
    fn a_serial_run_and_then_a_parallel_one_add_up() {
        assert_eq!(mean(&[(0, 90, 80), (100, 120, 8), (101, 119, 12)]), 80 + 10);
    }

    #[test]
    fn a_pool_of_two_takes_half_of_its_tasks_time() {
        assert_eq!(mean(&[(0, 10, 10), (5, 15, 10), (10, 20, 10), (15, 25, 10)]), 20);
    }
}
