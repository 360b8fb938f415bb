//! Threads that read while the program doesn't, so that no wrap is lost and power is integrated.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use once_cell::sync::OnceCell;

use super::board::Board;
use crate::Backend;
use crate::clock::{Nanos, SECOND, now};
use crate::host::errand::Errand;
use crate::host::fork::{PerProcess, fork_count, watch_forks};
use crate::host::futex::Bell;

/// One thread for each sensor that needs one, so that one that hangs stops no other.
pub(super) struct Keepers {
    intervals: BTreeMap<usize, Nanos>,
    forks_at_open: u64,
    running: PerProcess<OnceCell<Running>>,
}

impl Keepers {
    pub fn new(board: &Board) -> Self {
        let mut intervals = BTreeMap::new();
        for book in &board.books {
            if let Some(interval) = book.interval {
                let shortest = intervals.entry(book.sensor).or_insert(interval);
                *shortest = interval.min(*shortest);
            }
        }
        Self { intervals, forks_at_open: watch_forks(), running: PerProcess::new() }
    }

    /// Starts them unless this process has. A forked child's first read does it again.
    #[inline]
    pub fn ensure(&self, board: &Arc<Board>) {
        if !self.intervals.is_empty() {
            self.running.get_or_init(OnceCell::new).get_or_init(|| self.start(board));
        }
    }

    #[cold]
    fn start(&self, board: &Arc<Board>) -> Running {
        let stop = Arc::new(AtomicU64::new(0));
        let is_child = fork_count() != self.forks_at_open;
        let is_usable =
            |sensor: usize| !(is_child && board.sensors[sensor].backend == Backend::Nvml);
        let usable = self.intervals.iter().filter(|(sensor, _)| is_usable(**sensor));
        // Without its thread a sensor is still read on demand, and a long gap counts as a break.
        let threads = usable.filter_map(|(&sensor, &interval)| {
            let (board, stop) = (Arc::clone(board), Arc::clone(&stop));
            Errand::start("pmlib-keeper", move || keep(&board, sensor, interval, &stop)).ok()
        });
        Running { threads: threads.collect(), stop }
    }
}

fn keep(board: &Board, sensor: usize, interval: Nanos, stop: &AtomicU64) {
    let mut recovered_at = now();
    loop {
        Bell(stop).sleep_until(0, now() + interval);
        if Bell(stop).rings() > 0 {
            return;
        }
        for book in board.books.iter().filter(|book| book.sensor == sensor) {
            board.settle(book);
        }
        if now() - recovered_at >= SECOND {
            board.recover(sensor);
            recovered_at = now();
        }
    }
}

struct Running {
    threads: Vec<Errand<()>>,
    stop: Arc<AtomicU64>,
}

impl Drop for Running {
    fn drop(&mut self) {
        Bell(&self.stop).ring();
        for thread in self.threads.drain(..) {
            // One that is stuck in a driver is left behind.
            let _ = thread.finish(Duration::from_secs(2));
        }
    }
}
