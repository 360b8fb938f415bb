//! Ranges: calls that needn't nest.

use std::ffi::{CStr, c_char, c_int, c_ulonglong};
use std::ptr;

use pmlib_core::region;

use crate::copies::in_first_copy;
use crate::guard::guard_status;
use crate::region::{enough_memory, refusal};
use crate::status::PM_OK;

/// Opens a range under this thread's innermost open region. It needn't nest, and may end on another
/// thread. `name` may be null if the end gives one. Returns the range's number, or 0 at a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_range_begin(name: *const c_char) -> c_ulonglong {
    // SAFETY: the caller passes a C string, or null.
    begin(unsafe { c_name(name) })
}

/// Ends a range, and names it unless its begin did. `name` may then be null. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_range_end(range: c_ulonglong, name: *const c_char) -> c_int {
    // SAFETY: the caller passes a C string, or null.
    end(range, unsafe { c_name(name) })
}

/// pm_range_begin for text that has a length. A length of 0 gives no name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_range_begin_n(name: *const c_char, length: usize) -> c_ulonglong {
    begin(Name { first: if length == 0 { ptr::null() } else { name.cast() }, length })
}

/// pm_range_end for text that has a length. A length of 0 gives no name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_range_end_n(
    range: c_ulonglong,
    name: *const c_char,
    length: usize,
) -> c_int {
    end(range, Name { first: if length == 0 { ptr::null() } else { name.cast() }, length })
}

/// Null, or `length` bytes that last until the export returns.
/// cbindgen:ignore
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Name {
    first: *const u8,
    length: usize,
}

impl Name {
    fn bytes<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: the exports' callers promise the bytes.
        (!self.first.is_null())
            .then(|| unsafe { std::slice::from_raw_parts(self.first, self.length) })
    }
}

unsafe fn c_name(name: *const c_char) -> Name {
    // SAFETY: the caller passes a C string, or null.
    let text = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    let length = text.map_or(0, CStr::count_bytes);
    Name { first: name.cast(), length }
}

fn begin(name: Name) -> c_ulonglong {
    let mut range = 0;
    in_first_copy(|first| (first.begin_range)(name, &mut range));
    range
}

fn end(range: c_ulonglong, name: Name) -> c_int {
    in_first_copy(|first| (first.end_range)(range, name))
}

pub(crate) extern "C" fn begin_here(name: Name, range: &mut c_ulonglong) -> c_int {
    guard_status(|| {
        enough_memory()?;
        let begun = region::begin_range(name.bytes());
        *range = begun.map_err(|error| refusal(name.bytes().unwrap_or_default(), error))?;
        Ok(PM_OK)
    })
}

pub(crate) extern "C" fn end_here(range: c_ulonglong, name: Name) -> c_int {
    guard_status(|| {
        let ended = region::end_range(range, name.bytes());
        ended.map(|()| PM_OK).map_err(|error| refusal(name.bytes().unwrap_or_default(), error))
    })
}
