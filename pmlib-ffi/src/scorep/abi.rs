//! Version 1 of Score-P's interface for metric plugins, which is the same from Score-P 2.0 to 9.0.

use std::ffi::{c_char, c_int};
use std::ptr;

pub const PER_HOST: c_int = 2;
/// The values are collected once, at the end.
pub const ASYNCHRONOUS: c_int = 3;
pub const SINCE_START: c_int = 0;
pub const SINCE_LAST_VALUE: c_int = 5;
pub const DOUBLE: c_int = 2;
pub const DECIMAL: c_int = 1;
pub const SYNCHRONIZE_END: c_int = 2;

/// Score-P's clock, in ticks of a length that it doesn't state.
pub type Clock = extern "C" fn() -> u64;

/// `SCOREP_Metric_Plugin_Info`: the plugin's kind and its callbacks.
#[repr(C)]
pub struct Info {
    pub plugin_version: u32,
    pub run_per: c_int,
    pub sync: c_int,
    pub delta_t: u64,
    pub initialize: extern "C" fn() -> i32,
    pub finalize: extern "C" fn(),
    pub get_event_info: unsafe extern "C" fn(*const c_char) -> *mut Properties,
    pub add_counter: unsafe extern "C" fn(*const c_char) -> i32,
    /// Two calls that only synchronous plugins have.
    pub unused: [usize; 2],
    pub set_clock_function: extern "C" fn(Option<Clock>),
    pub get_all_values: unsafe extern "C" fn(i32, *mut *mut Pair) -> u64,
    pub synchronize: extern "C" fn(bool, c_int),
    pub reserved: [u64; 92],
}

/// `SCOREP_Metric_Plugin_MetricProperties`: what one metric is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Properties {
    pub name: *mut c_char,
    pub description: *mut c_char,
    pub mode: c_int,
    pub value_type: c_int,
    pub base: c_int,
    pub exponent: i64,
    pub unit: *mut c_char,
}

/// `SCOREP_MetricTimeValuePair`: one value of a metric, with its time.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pair {
    pub ticks: u64,
    pub value: f64,
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<Info>() == 832 && size_of::<Properties>() == 48);

/// A copy that C's `free` can release, followed by an element of zeros, which ends both text and
/// a list of properties. Null if there is no memory.
pub fn for_c<T: Copy>(items: &[T]) -> *mut T {
    // SAFETY: `calloc` takes any size.
    let copy = unsafe { libc::calloc(items.len() + 1, size_of::<T>()) }.cast::<T>();
    if !copy.is_null() {
        // SAFETY: the block is new, large enough, and aligned for any of C's types.
        unsafe { ptr::copy_nonoverlapping(items.as_ptr(), copy, items.len()) };
    }
    copy
}

pub fn text_for_c(text: &str) -> *mut c_char {
    for_c(text.as_bytes()).cast()
}
