//! Status codes, and each thread's message.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int};
use std::fmt::{self, Display, Write};

use pmlib_core::Error;

/// The call succeeded.
pub const PM_OK: c_int = 0;
/// A null pointer, a bad name, index, count or amount, or a struct whose `size` is not set.
pub const PM_ERROR_ARGUMENT: c_int = -1;
/// `pm_init` has not succeeded, or `pm_close` has been called since.
pub const PM_ERROR_NOT_OPEN: c_int = -2;
/// There is no such counter, region, open range or measurement.
pub const PM_ERROR_NOT_FOUND: c_int = -3;
/// A sensor could not be read.
pub const PM_ERROR_SENSOR: c_int = -4;
/// The value is not known, or not yet: power that comes from energy needs a few updates first.
pub const PM_ERROR_UNKNOWN_VALUE: c_int = -5;
/// The counters changed during the first attempt to read them, and during 10 retries.
pub const PM_ERROR_INCONSISTENT: c_int = -6;
/// A `PMLIB_*` variable is not understood.
pub const PM_ERROR_SETTING: c_int = -7;
/// A fault in pmlib itself. Please report it.
pub const PM_ERROR_INTERNAL: c_int = -8;
/// The name is not that of this thread's innermost open region, or none is open.
pub const PM_ERROR_NESTING: c_int = -9;
/// Regions nest too deeply, or there are too many regions, units or open ranges.
pub const PM_ERROR_LIMIT: c_int = -10;
/// `pm_finish` has been called.
pub const PM_ERROR_FINISHED: c_int = -11;
/// The report or the recording could not be written.
pub const PM_ERROR_OUTPUT: c_int = -12;

const MESSAGE_BYTES: usize = 2048;

// Neither of these has a destructor, so both still work in `atexit` handlers.
thread_local! {
    static MESSAGE: Cell<*const c_char> = const { Cell::new(c"".as_ptr()) };
    static FORMATTED: RefCell<[u8; MESSAGE_BYTES]> = const { RefCell::new([0; MESSAGE_BYTES]) };
}

/// A status whose message has been left for this thread.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Failure(pub c_int);

impl Failure {
    pub fn new(status: c_int, message: &'static CStr) -> Self {
        say(message);
        Self(status)
    }

    #[cold]
    pub fn formatted(status: c_int, message: impl Display) -> Self {
        say_formatted(message);
        Self(status)
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Setting { .. } => PM_ERROR_SETTING,
            Error::NoSuchCounter { .. } => PM_ERROR_NOT_FOUND,
            Error::PowerUnknown { .. } => PM_ERROR_UNKNOWN_VALUE,
            Error::Inconsistent => PM_ERROR_INCONSISTENT,
            _ => PM_ERROR_SENSOR,
        };
        Self::formatted(status, error)
    }
}

#[inline]
pub(crate) fn say(message: &'static CStr) {
    MESSAGE.set(message.as_ptr());
}

pub(crate) fn say_formatted(message: impl Display) {
    FORMATTED.with(|buffer| {
        // Only a signal handler that interrupted this function finds it borrowed.
        if let Ok(mut buffer) = buffer.try_borrow_mut() {
            write_c_text(&mut *buffer, message);
            MESSAGE.set(buffer.as_ptr().cast());
        }
    });
}

/// Fills `buffer` with as many whole characters as fit before a closing NUL, without allocating.
pub(crate) fn write_c_text(buffer: &mut [u8], text: impl Display) {
    struct Room<'a>(&'a mut [u8]);
    impl Write for Room<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let fits = |&end: &usize| text.is_char_boundary(end);
            let length = (0..self.0.len().min(text.len() + 1)).rev().find(fits).unwrap_or(0);
            let (filled, rest) = std::mem::take(&mut self.0).split_at_mut(length);
            filled.copy_from_slice(&text.as_bytes()[..length]);
            self.0 = rest;
            if length == text.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }
    let mut room = Room(buffer);
    // The only error is that the text was cut short.
    let _ = write!(room, "{text}");
    room.0[0] = 0;
}

/// Why this thread's last failed call failed, or "". It is valid until the thread's next call.
/// The classic calls that open or read counters empty it first, so it tells a failure from a true 0.
#[unsafe(no_mangle)]
pub extern "C" fn pm_error_message() -> *const c_char {
    error_message()
}

pub(crate) extern "C" fn error_message() -> *const c_char {
    MESSAGE.get()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_cut_between_characters_and_always_terminated() {
        for (room, expected) in [(1, ""), (2, "5"), (3, "5"), (4, "5µ"), (5, "5µJ"), (9, "5µJ")]
        {
            let mut buffer = vec![0xff; room];
            write_c_text(&mut buffer, format_args!("{}{}", 5, String::from("µJ")));
            assert_eq!(CStr::from_bytes_until_nul(&buffer).unwrap().to_str(), Ok(expected));
        }
    }
}
