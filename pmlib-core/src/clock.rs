//! Time, as whole nanoseconds of `CLOCK_MONOTONIC`, which all processes of a node share.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

/// An instant on `CLOCK_MONOTONIC`, or a length of time.
pub type Nanos = u64;

pub const MICROSECOND: Nanos = 1_000;
pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;
/// Times past this, about 146 years, are taken for damage. It keeps sums of times from overflowing.
pub const LAST_TIME: Nanos = 1 << 62;

#[inline]
fn read(clock: libc::clockid_t) -> Nanos {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable, and every clock asked for exists on Linux.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as Nanos * SECOND + time.tv_nsec as Nanos
}

/// How far this process's `CLOCK_MONOTONIC` is ahead of the node's. A container may have a time
/// namespace of its own.
static AHEAD: AtomicI64 = AtomicI64::new(0);

/// Reads the time namespace's offset. Call it before any time is kept.
pub(crate) fn find_offset() {
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let mut words = offsets.split_whitespace().skip_while(|&word| word != "monotonic").skip(1);
    let mut next = || words.next().and_then(|word| word.parse::<i64>().ok()).unwrap_or(0);
    AHEAD.store(next().saturating_mul(SECOND as i64).saturating_add(next()), Relaxed);
}

/// The time by the node's clock.
#[inline]
pub fn now() -> Nanos {
    own_now().wrapping_sub(AHEAD.load(Relaxed) as Nanos)
}

/// The time by this process's clock, for times that the program sees.
#[inline]
pub fn own_now() -> Nanos {
    read(libc::CLOCK_MONOTONIC)
}

/// Converts a time by the node's clock to this process's.
pub(crate) fn by_own_clock(time: Nanos) -> Nanos {
    time.saturating_add_signed(AHEAD.load(Relaxed))
}

/// Nanoseconds since 1970.
pub fn unix_now() -> Nanos {
    read(libc::CLOCK_REALTIME)
}

/// The CPU time of all of this process's threads. Unlike the others, it takes a system call.
pub fn process_cpu_time() -> Nanos {
    read(libc::CLOCK_PROCESS_CPUTIME_ID)
}

pub fn thread_cpu_time() -> Nanos {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// How long the node has been suspended since it booted, give or take a preemption.
pub fn time_suspended() -> Nanos {
    // Boot time is read first, so that a preemption between the reads never looks like a suspend.
    read(libc::CLOCK_BOOTTIME).saturating_sub(own_now())
}

pub fn seconds(time: Nanos) -> f64 {
    time as f64 / SECOND as f64
}

/// Sleeps between two looks at something that has taken `waited` so far.
pub fn back_off(waited: Nanos) {
    std::thread::sleep(std::time::Duration::from_nanos(
        (waited / 8).clamp(MILLISECOND / 10, 2 * MILLISECOND),
    ));
}
