//! Counts our helper threads, to tell when they are all that is left of a process, or all asleep.
//!
//! A process whose main thread calls `pthread_exit` ends with its last thread, and helpers must not
//! put that off for ever.

use std::io;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::fork::PerProcess;
use super::{lock, procfs};

const LONGEST_WAIT_FOR_SLEEP: Duration = Duration::from_secs(1);

/// How many helpers there are, and whether one of them is the watcher, which ends the process once
/// only helpers are left.
#[derive(Default)]
struct HelperCount {
    /// Never more than are alive: a helper is counted after it has begun, and until before it ends.
    helpers: usize,
    has_watcher: bool,
}

/// What the watcher, which is a helper too, finds beside itself.
pub enum OtherThreads {
    NoHelpers,
    OnlyHelpers,
    HelpersAndHost,
}

static HELPER_COUNT: PerProcess<Mutex<HelperCount>> = PerProcess::new();

fn helper_count() -> MutexGuard<'static, HelperCount> {
    lock(HELPER_COUNT.get_or_init(Mutex::default))
}

/// Counts the thread that `spawn` starts, which must call [`leave`] at its end.
pub fn enter<T>(spawn: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let mut helper_count = helper_count();
    spawn().inspect(|_| helper_count.helpers += 1)
}

pub fn leave() {
    helper_count().helpers -= 1;
}

/// While it lives, no helper starts or ends.
pub struct Frozen(MutexGuard<'static, HelperCount>);

/// Waits until all helpers sleep. `None` if there are none, or if that takes too long.
pub fn freeze() -> Option<Frozen> {
    let (helper_count, start) = (HELPER_COUNT.get()?, Instant::now());
    while start.elapsed() < LONGEST_WAIT_FOR_SLEEP {
        let frozen = helper_count.try_lock().ok().map(Frozen);
        if frozen.as_ref().is_some_and(|it| are_asleep(it.0.helpers)) {
            return frozen;
        }
        drop(frozen);
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}

/// A helper that is still starting is counted but has no name yet. One that is ending has its name
/// but is no longer counted.
fn are_asleep(helpers: usize) -> bool {
    let named: Vec<_> = procfs::own_threads().filter(|it| it.name.starts_with("pmlib-")).collect();
    named.len() >= helpers && named.iter().all(|it| it.is_asleep)
}

/// Whether the caller is to start a watcher. If it can't, it calls [`lose_the_watcher`].
pub fn needs_a_watcher() -> bool {
    let mut helper_count = helper_count();
    let is_needed = helper_count.helpers > 0 && !helper_count.has_watcher;
    helper_count.has_watcher |= is_needed;
    is_needed
}

pub fn lose_the_watcher() {
    helper_count().has_watcher = false;
}

/// For the watcher, which must end after `NoHelpers`.
pub fn other_threads() -> OtherThreads {
    let mut helper_count = helper_count();
    if helper_count.helpers == 1 {
        helper_count.has_watcher = false;
        return OtherThreads::NoHelpers;
    }
    let stat = std::fs::read("/proc/self/stat").unwrap_or_default();
    match threads_beside_an_ended_main(&String::from_utf8_lossy(&stat)) {
        Some(threads) if threads == helper_count.helpers => OtherThreads::OnlyHelpers,
        _ => OtherThreads::HelpersAndHost,
    }
}

/// From `/proc/self/stat`: the number of other threads, if the main one has ended. It stays as a
/// zombie, and is in the kernel's count. The name before the state may hold anything.
fn threads_beside_an_ended_main(stat: &str) -> Option<usize> {
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    if fields.next()? != "Z" {
        return None;
    }
    fields.nth(16)?.parse::<usize>().ok()?.checked_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_are_counted_only_once_main_has_ended() {
        let stat = |state| format!("7 (a) Z b) {state} 1 7 7 0 -1 4 9 0 0 0 5 6 0 0 20 0 3 0 8");
        assert_eq!(threads_beside_an_ended_main(&stat("Z")), Some(2));
        assert_eq!(threads_beside_an_ended_main(&stat("S")), None);
    }
}
