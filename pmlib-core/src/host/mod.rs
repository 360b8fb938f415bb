//! Living inside someone else's process. Most of the core's unsafe code is here.

pub mod fork;
pub mod fork_safe;
pub mod thread;

use std::ffi::OsString;

/// An environment variable, unless the process is set-user-ID and must not trust it.
pub fn variable(name: &str) -> Option<OsString> {
    // SAFETY: `getauxval` only reads the process's auxiliary vector.
    let privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    if privileged { None } else { std::env::var_os(name) }
}
