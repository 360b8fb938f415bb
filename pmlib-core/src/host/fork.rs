//! Surviving `fork`. A child inherits locks that nobody will release and threads that are gone,
//! so it leaves the parent's state untouched and makes its own.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

static FORKS: AtomicU64 = AtomicU64::new(0);

/// Changes in the child at every fork after [`watch_forks`].
#[inline]
pub fn fork_count() -> u64 {
    FORKS.load(Relaxed)
}

/// Starts counting forks, and returns the count so far.
pub fn watch_forks() -> u64 {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    // No `Once`, which a fork could leave locked. Two racing handlers only count a fork twice.
    if !WATCHING.load(Acquire) {
        // SAFETY: the handler is async-signal-safe, and the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        WATCHING.store(true, Release);
    }
    fork_count()
}

/// A value that a forked child makes afresh, leaking the parent's.
pub struct PerProcess<T> {
    /// The value, with the fork count of the process that made it.
    current: AtomicPtr<(u64, T)>,
    /// Makes this `Send` and `Sync` only where an `Arc<T>` would be.
    shares: PhantomData<std::sync::Arc<T>>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self { current: AtomicPtr::new(ptr::null_mut()), shares: PhantomData }
    }

    /// This process's value, if it has made one.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.own(self.current.load(Acquire))
    }

    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let seen = self.current.load(Acquire);
        self.own(seen).unwrap_or_else(|| self.replace(seen, make()))
    }

    #[inline]
    fn own(&self, entry: *mut (u64, T)) -> Option<&T> {
        // SAFETY: an entry that was published is freed only when `self` is dropped.
        let (forks, value) = unsafe { entry.as_ref() }?;
        (*forks == fork_count()).then_some(value)
    }

    #[cold]
    fn replace(&self, stale: *mut (u64, T), value: T) -> &T {
        let fresh = Box::into_raw(Box::new((watch_forks(), value)));
        let winner = match self.current.compare_exchange(stale, fresh, AcqRel, Acquire) {
            Ok(_) => fresh,
            Err(other) => {
                // SAFETY: `fresh` was never published.
                drop(unsafe { Box::from_raw(fresh) });
                other
            }
        };
        // SAFETY: `winner` is published, so it lives as long as `self`.
        unsafe { &(*winner).1 }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.get().is_some() {
            // SAFETY: the entry is this process's own box, and no borrow of it outlives `self`.
            drop(unsafe { Box::from_raw(*self.current.get_mut()) });
        }
    }
}
