//! Threads that read while the program doesn't, so that no wrap is lost and power is integrated.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use once_cell::sync::OnceCell;

use super::open_sensors::OpenSensors;
use crate::Backend;
use crate::clock::{Nanos, now};
use crate::host::fork::{PerProcess, fork_count, watch_forks};
use crate::host::futex::Futex;
use crate::host::timed_thread::TimedThread;
use crate::odometer::RECOVERY_INTERVAL;

/// One thread for each sensor that needs one, so that one that hangs stops no other.
pub(super) struct WrapPollers {
    intervals: BTreeMap<usize, Nanos>,
    forks_at_open: u64,
    running: PerProcess<OnceCell<PollerThreads>>,
}

impl WrapPollers {
    pub fn new(open: &OpenSensors) -> Self {
        let mut intervals = BTreeMap::new();
        for domain in &open.domains {
            if let Some(interval) = domain.interval {
                let shortest = intervals.entry(domain.sensor).or_insert(interval);
                *shortest = interval.min(*shortest);
            }
        }
        Self { intervals, forks_at_open: watch_forks(), running: PerProcess::new() }
    }

    /// Starts them unless this process has. A forked child's first read does it again.
    #[inline]
    pub fn ensure(&self, open: &Arc<OpenSensors>) {
        if !self.intervals.is_empty() {
            self.running.get_or_init(OnceCell::new).get_or_init(|| self.start(open));
        }
    }

    #[cold]
    fn start(&self, open: &Arc<OpenSensors>) -> PollerThreads {
        let stop = Arc::new(AtomicU64::new(0));
        let is_child = fork_count() != self.forks_at_open;
        let is_usable =
            |sensor: usize| !(is_child && open.sensors[sensor].backend == Backend::Nvml);
        let usable = self.intervals.iter().filter(|(sensor, _)| is_usable(**sensor));
        // Without its thread a sensor is still read on demand, and a long gap counts as a break.
        let threads = usable.filter_map(|(&sensor, &interval)| {
            let (open, stop) = (Arc::clone(open), Arc::clone(&stop));
            TimedThread::start("pmlib-wraps", move || poll(&open, sensor, interval, &stop)).ok()
        });
        PollerThreads { threads: threads.collect(), stop }
    }
}

fn poll(open: &OpenSensors, sensor: usize, interval: Nanos, stop: &AtomicU64) {
    let mut recovered_at = now();
    loop {
        Futex(stop).sleep_until(0, now() + interval);
        if Futex(stop).wake_count() > 0 {
            return;
        }
        for domain in open.domains.iter().filter(|domain| domain.sensor == sensor) {
            open.refresh(domain);
        }
        if now() - recovered_at >= RECOVERY_INTERVAL {
            open.recover(sensor);
            recovered_at = now();
        }
    }
}

/// One process's wrap pollers. Dropping it stops them.
struct PollerThreads {
    threads: Vec<TimedThread<()>>,
    stop: Arc<AtomicU64>,
}

impl Drop for PollerThreads {
    fn drop(&mut self) {
        Futex(&self.stop).wake_all();
        for thread in self.threads.drain(..) {
            // One that is stuck in a driver is left behind.
            let _ = thread.finish(Duration::from_secs(2));
        }
    }
}
