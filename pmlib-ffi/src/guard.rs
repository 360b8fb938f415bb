//! What stands between every export and its caller.

use std::any::Any;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pmlib_core::internal::host::{NoCancelling, Unchecked, explain_panic};

use crate::status::{Failure, PM_ERROR_INTERNAL};

/// Runs an export's body, so that no panic and no change to `errno` reaches the caller.
#[inline]
pub(crate) fn guard<T>(body: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    let (_uncancelled, _unchecked) = (NoCancelling::new(), Unchecked::new());
    // SAFETY: the address is that of this thread's `errno`, which lives as long as the thread.
    let (errno, before) = unsafe {
        let errno = libc::__errno_location();
        (errno, *errno)
    };
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(explain(panic)));
    // SAFETY: as above.
    unsafe { *errno = before };
    outcome
}

/// The guard for a call that returns a number that is not negative, or else a status.
#[inline]
pub(crate) fn guard_status(body: impl FnOnce() -> Result<c_int, Failure>) -> c_int {
    guard(body).unwrap_or_else(|Failure(status)| status)
}

/// The lighter guard for a short cut that makes no system call. A panic counts as not done.
#[inline(always)]
pub(crate) fn is_done_quietly(short_cut: impl FnOnce() -> bool) -> bool {
    catch_unwind(AssertUnwindSafe(short_cut)).unwrap_or(false)
}

#[cold]
fn explain(panic: Box<dyn Any + Send>) -> Failure {
    Failure::formatted(PM_ERROR_INTERNAL, explain_panic(panic))
}

/// Rust's own hook writes to the host's stderr. This library has its own copy of Rust's runtime,
/// so no other Rust code in the process is silenced. It is set at load, when no fork can intrude.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        crate::heap::hold_during_forks();
        #[cfg(not(test))]
        std::panic::set_hook(Box::new(|_| {}));
    }
    at_load
};

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::status::pm_error_message;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(
            guard_status(|| panic!("{} is missing", String::from("slot 0"))),
            PM_ERROR_INTERNAL
        );
        // SAFETY: the message is a C string that lives until this thread's next call.
        let message = unsafe { CStr::from_ptr(pm_error_message()) };
        assert!(message.to_str().unwrap().ends_with("slot 0 is missing"));
    }
}
