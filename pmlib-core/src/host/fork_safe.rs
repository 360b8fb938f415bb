//! State that a forked child inherits whole, whatever the parent's threads were doing to it.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Mutex, PoisonError};

use super::fork::PerProcess;

/// A value behind a lock. Changes go to a spare copy, which one store then makes the current one,
/// so a child sees all of a change or none. The child gets a lock of its own.
pub struct ForkSafe<T> {
    copies: [UnsafeCell<T>; 2],
    current: AtomicUsize,
    lock: PerProcess<Mutex<()>>,
}

// SAFETY: the copies are touched only under the lock.
unsafe impl<T: Send> Sync for ForkSafe<T> {}

impl<T: Copy> ForkSafe<T> {
    pub fn new(value: T) -> Self {
        let copies = [value, value].map(UnsafeCell::new);
        Self { copies, current: AtomicUsize::new(0), lock: PerProcess::new() }
    }

    /// A change that panics is dropped.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let lock = self.lock.get_or_init(Mutex::default);
        let _held = lock.lock().unwrap_or_else(PoisonError::into_inner);
        let current = self.current.load(Relaxed);
        // SAFETY: this thread holds the lock, and the two copies are distinct.
        let (old, new) =
            unsafe { (&*self.copies[current].get(), &mut *self.copies[1 - current].get()) };
        *new = *old;
        let result = change(new);
        self.current.store(1 - current, Release);
        result
    }
}
