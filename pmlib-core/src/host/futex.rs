//! Sleeping until a time or a wake-up, on a word that may be shared between processes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::clock::{Nanos, SECOND, by_own_clock};

/// A word that counts wake-ups. The kernel's futex is its low 32 bits.
#[derive(Clone, Copy)]
pub struct Futex<'a>(pub &'a AtomicU64);

impl Futex<'_> {
    fn low_half(self) -> *const u32 {
        self.0.as_ptr().cast::<u32>().wrapping_add(usize::from(cfg!(target_endian = "big")))
    }

    /// Read this before looking for a reason not to sleep, so that no wake-up is missed.
    pub fn wake_count(self) -> u64 {
        self.0.load(Acquire)
    }

    pub fn wake_all(self) {
        self.0.fetch_add(1, Release);
        // SAFETY: the word is alive and aligned, and waking touches no memory.
        unsafe { libc::syscall(libc::SYS_futex, self.low_half(), libc::FUTEX_WAKE, i32::MAX) };
    }

    /// Returns at `deadline`, or once the count of wake-ups is no longer `wake_count`. It may also
    /// return early.
    pub fn sleep_until(self, wake_count: u64, deadline: Nanos) {
        let deadline = by_own_clock(deadline);
        let deadline =
            libc::timespec { tv_sec: (deadline / SECOND) as _, tv_nsec: (deadline % SECOND) as _ };
        let (operation, any_waker) = (libc::FUTEX_WAIT_BITSET, libc::FUTEX_BITSET_MATCH_ANY);
        // SAFETY: the word and the deadline are alive for the call, and are only read.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                self.low_half(),
                operation,
                wake_count as u32,
                &deadline,
                0usize,
                any_waker,
            )
        };
    }
}
