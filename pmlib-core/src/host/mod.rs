//! Living inside someone else's process. Most of the core's unsafe code is here.

mod census;
pub mod descriptor;
pub mod errand;
pub mod fork;
pub mod fork_safe;
pub mod futex;
pub mod identity;
pub mod output;
pub mod perf_event;
pub mod sanitizer;
pub mod shared_file;
pub mod thread;

use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Goes on after a panic in another thread, which must not become one in the host's.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An environment variable, unless the process is set-user-ID and must not trust it.
pub fn variable(name: &str) -> Option<OsString> {
    // SAFETY: `getauxval` only reads the process's auxiliary vector.
    let privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    if privileged { None } else { std::env::var_os(name) }
}
