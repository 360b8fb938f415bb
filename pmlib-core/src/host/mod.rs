//! Living inside someone else's process. Most of the core's unsafe code is here.

pub mod descriptor;
pub mod fork;
pub mod fork_safe;
pub mod futex;
mod helper_count;
pub mod identity;
pub mod openmp;
pub mod output;
pub mod perf_event;
pub mod procfs;
pub mod sanitizer;
pub mod shared_file;
pub mod thread;
pub mod timed_thread;

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks even a poisoned mutex: a panic in one of our threads must not become one in the host's.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An environment variable, unless the process is set-user-ID and must not trust it.
pub fn variable(name: &str) -> Option<OsString> {
    // SAFETY: `getauxval` only reads the process's auxiliary vector.
    let privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    if privileged { None } else { std::env::var_os(name) }
}

/// Whether this process may use a device. It heeds a job's control group, and opens nothing.
pub fn may_open(device: &Path) -> bool {
    let path = CString::new(device.as_os_str().as_bytes());
    // SAFETY: the path is NUL-terminated.
    path.is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::R_OK | libc::W_OK) } == 0)
}
