//! The counters that `pm_init` has opened for the whole process.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use pmlib_core::Settings;
use pmlib_core::internal::host::{MaskedTraps, PerProcess, fork_count};
use pmlib_core::internal::sensors::Classic;

use crate::status::{Failure, PM_ERROR_NOT_OPEN, say, say_formatted};

pub(crate) struct Open {
    pub classic: Classic,
    /// One bit for each classic counter that has been asked for and is there.
    ids: AtomicU32,
}

impl Open {
    #[inline]
    pub fn ids(&self) -> u32 {
        self.ids.load(Relaxed)
    }
}

/// A forked child inherits this, but gets locks of its own.
static OPEN: AtomicPtr<Open> = AtomicPtr::new(ptr::null_mut());
/// Shared while `OPEN` is used, and taken alone before it is freed.
static USERS: PerProcess<RwLock<()>> = PerProcess::new();
static SET_UP: PerProcess<Mutex<()>> = PerProcess::new();

#[inline]
fn users() -> &'static RwLock<()> {
    USERS.get_or_init(RwLock::default)
}

fn lock_set_up() -> MutexGuard<'static, ()> {
    let lock = SET_UP.get_or_init(Mutex::default);
    if fork_count() == 0 {
        return lock.lock();
    }
    // A child polls, because waiting uses parking_lot's own table, which a fork can leave locked.
    loop {
        match lock.try_lock() {
            Some(held) => return held,
            None => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

#[inline]
pub(crate) fn with<T>(work: impl FnOnce(&Open) -> Result<T, Failure>) -> Result<T, Failure> {
    let _shared = users().read().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: `close` frees it only after it has had the lock to itself.
    let open = unsafe { OPEN.load(Acquire).as_ref() };
    work(open.ok_or_else(not_open)?)
}

#[cold]
fn not_open() -> Failure {
    Failure::new(PM_ERROR_NOT_OPEN, c"no counters are open: call pm_init, and check its result")
}

/// Opens the counters in `ids`, beside any that are open. Returns those that the node has.
pub(crate) fn open(ids: u32) -> Result<u32, Failure> {
    let _set_up = lock_set_up();
    if OPEN.load(Acquire).is_null() {
        // Drivers may use floating point.
        let _masked = MaskedTraps::new();
        let classic = Classic::open(&Settings::from_env()?)?;
        // The classic calls have no other way to say that a total is partial or simulated.
        say_formatted(classic.meter().notes().join("; "));
        OPEN.store(Box::into_raw(Box::new(Open { classic, ids: AtomicU32::new(0) })), Release);
    } else {
        say(c"the counters were open already, and stay open");
    }
    with(|open| {
        open.ids.fetch_or(ids & open.classic.present(), Relaxed);
        Ok(open.classic.present())
    })
}

pub(crate) fn close() -> Result<(), Failure> {
    let _set_up = lock_set_up();
    let open = OPEN.swap(ptr::null_mut(), AcqRel);
    if open.is_null() {
        return Err(Failure::new(PM_ERROR_NOT_OPEN, c"pm_close found no open counters"));
    }
    drop(users().write());
    // SAFETY: it came from a box, nobody can find it now, and those who had found it are done.
    drop(unsafe { Box::from_raw(open) });
    Ok(())
}
