//! What can go wrong, in words that name the cause and the cure.

use std::ffi::CStr;
use std::fmt;
use std::sync::Arc;

use crate::sensor::ReadError;

/// Why a call failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A `PMLIB_*` variable has a value that can't be understood.
    #[error("{variable}={value:?} is not understood: expected {expected}")]
    #[non_exhaustive]
    Setting {
        /// The variable's name.
        variable: &'static str,
        /// What it was set to.
        value: String,
        /// What it may be set to.
        expected: &'static str,
    },

    /// Nothing on this node can be measured.
    #[error("no energy sensor can be read: {why}")]
    #[non_exhaustive]
    NoSensor {
        /// What was tried, and what to do about it.
        why: String,
    },
    /// The catalogue has no counter of this name.
    #[error("this node has no counter {name:?}; it has {known}")]
    #[non_exhaustive]
    NoSuchCounter {
        /// The name that was asked for.
        name: String,
        /// The names that there are.
        known: String,
    },
    /// A sensor gave no value.
    #[error("cannot read {origin}: {}; `pmlib doctor` checks the sensors", OsCause(*cause))]
    #[non_exhaustive]
    Unreadable {
        /// The file or driver call.
        origin: Arc<str>,
        #[doc(hidden)]
        cause: ReadError,
    },
    /// Power comes from updates of an energy counter, and there have been too few lately.
    #[error("power is not known, because {origin} has not advanced enough; ask again later")]
    #[non_exhaustive]
    PowerUnknown {
        /// The energy counter's file or driver call.
        origin: Arc<str>,
    },
    /// An update came in the middle of every attempt at a consistent set.
    #[error("the counters changed while they were read, in 10 retries too; read fewer at once")]
    Inconsistent,
    /// Two readings can't be subtracted.
    #[error("energy is missing between the two readings: the sensor was reset or stood still")]
    Interrupted,
}

/// Shows a `ReadError` without allocating. `std::io::Error` would allocate for an error number's
/// text.
struct OsCause(ReadError);

impl fmt::Display for OsCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ReadError::Os(number) = self.0 else { return self.0.fmt(f) };
        let mut buffer = [0_u8; 128];
        // SAFETY: the buffer is writable, and one byte longer than the length passed.
        unsafe { libc::strerror_r(number, buffer.as_mut_ptr().cast(), buffer.len() - 1) };
        match CStr::from_bytes_until_nul(&buffer).map(CStr::to_str) {
            Ok(Ok(text)) if !text.is_empty() => f.write_str(text),
            _ => write!(f, "error {number}"),
        }
    }
}
