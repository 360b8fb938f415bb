//! The calls of pm_lib 1.13.

use std::ffi::{CStr, c_char, c_int, c_ulonglong};

use pmlib_core::internal::sensors::CLASSIC_COUNTERS;

use crate::argument::{self, Output};
use crate::guard::guard;
use crate::open::{self, Open};
use crate::status::{Failure, PM_ERROR_ARGUMENT, PM_ERROR_NOT_FOUND, PM_ERROR_SENSOR, say};
use pm_counter_e::*;

/// The classic counters. Off Cray nodes, energy and power are the node's total.
#[repr(C)]
pub enum pm_counter_e {
    PM_COUNTER_FRESHNESS,
    PM_COUNTER_POWER,
    PM_COUNTER_ENERGY,
    PM_COUNTER_ACCEL_POWER,
    PM_COUNTER_ACCEL_ENERGY,
    PM_COUNTER_STARTUP,
    PM_COUNTER_POWER_CAP,
    PM_COUNTER_ACCEL_POWER_CAP,
    PM_NCOUNTERS,
}

/// Any value that C passes as a `pm_counter_e`.
pub type CounterId = c_int;

/// Whole watts or joules.
pub type pm_counter_value = c_ulonglong;

/// Each label, and why that counter gave no value where it isn't open.
macro_rules! texts {
    ($($label:literal),*) => {
        [$((
            text(concat!($label, "\0")),
            text(concat!("this node has no ", $label, " counter, or it was not opened\0")),
        )),*]
    };
}

const fn text(terminated: &str) -> &CStr {
    match CStr::from_bytes_with_nul(terminated.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("the text has no final NUL"),
    }
}

static TEXTS: [(&CStr, &CStr); CLASSIC_COUNTERS] = texts![
    "freshness",
    "power",
    "energy",
    "accel_power",
    "accel_energy",
    "startup",
    "power_cap",
    "accel_power_cap"
];

const fn bit(counter: pm_counter_e) -> u32 {
    1 << counter as u32
}

#[inline]
fn index(counter: CounterId) -> Result<usize, Failure> {
    let known = usize::try_from(counter).ok().filter(|&id| id < CLASSIC_COUNTERS);
    known.ok_or_else(|| Failure::new(PM_ERROR_ARGUMENT, c"a counter is none of the PM_COUNTER_*"))
}

#[inline]
fn absent(id: usize) -> Failure {
    Failure::new(PM_ERROR_NOT_FOUND, TEXTS[id].1)
}

/// The guard for calls that fail by returning 0.
#[inline]
fn or_zero<T: Default>(body: impl FnOnce() -> Result<T, Failure>) -> T {
    say(c"");
    guard(body).unwrap_or_default()
}

/// Opens all counters. Returns bit 0 if the node is measured and bit 1 if its accelerators are,
/// or 0. After a success, pm_error_message() says if the figures are simulated or incomplete.
#[unsafe(no_mangle)]
pub extern "C" fn pm_init() -> c_int {
    or_zero(|| init(u32::MAX))
}

/// The same for only `n` counters and the freshness, or for all if `n` is 0.
/// Counters that are open already stay open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_init_counters(n: c_int, counters: *const CounterId) -> c_int {
    or_zero(|| {
        // SAFETY: the caller passes `n` counters.
        let counters = unsafe { argument::array(counters, argument::count(n)?) }?;
        let always = if n == 0 { u32::MAX } else { bit(PM_COUNTER_FRESHNESS) };
        init(counters.iter().try_fold(always, |ids, &id| index(id).map(|id| ids | 1 << id))?)
    })
}

fn init(ids: u32) -> Result<c_int, Failure> {
    let present = open::open(ids)?;
    let node = present & (bit(PM_COUNTER_ENERGY) | bit(PM_COUNTER_POWER)) != 0;
    let accelerator = present & (bit(PM_COUNTER_ACCEL_ENERGY) | bit(PM_COUNTER_ACCEL_POWER)) != 0;
    if !node && !accelerator {
        say(c"this node has no total; `pmlib list` shows the counters that pm_read can read");
    }
    Ok(c_int::from(node) | c_int::from(accelerator) << 1)
}

/// Closes the counters. Regions go on.
#[unsafe(no_mangle)]
pub extern "C" fn pm_close() {
    let _ = guard(open::close);
}

/// How many of the eight classic counters are open.
#[unsafe(no_mangle)]
pub extern "C" fn pm_get_num_opencounters() -> c_int {
    guard(|| open::with(|open| Ok(open.ids().count_ones() as c_int))).unwrap_or(0)
}

/// Static text such as "accel_energy", or "unknown". It must not be changed.
#[unsafe(no_mangle)]
pub extern "C" fn pm_get_counter_label(counter: CounterId) -> *mut c_char {
    guard(|| Ok(TEXTS[index(counter)?].0)).unwrap_or(c"unknown").as_ptr().cast_mut()
}

#[inline]
fn read(id: usize) -> Result<u64, Failure> {
    open::with(|open| {
        let outcome = if open.ids() >> id & 1 != 0 { open.classic.read(id) } else { None };
        Ok(outcome.ok_or_else(|| absent(id))??)
    })
}

fn wide(counter: pm_counter_e) -> c_ulonglong {
    or_zero(|| read(counter as usize))
}

fn watts(counter: pm_counter_e) -> c_int {
    let too_large = |_| Failure::new(PM_ERROR_SENSOR, c"the sensor's watts do not fit an int");
    or_zero(|| read(counter as usize)?.try_into().map_err(too_large))
}

/// The low 31 bits of a number that moves when the values do.
#[unsafe(no_mangle)]
pub extern "C" fn pm_get_freshness() -> c_int {
    (wide(PM_COUNTER_FRESHNESS) & 0x7fff_ffff) as c_int
}

/// The node's watts.
#[unsafe(no_mangle)]
pub extern "C" fn pm_get_power() -> c_int {
    watts(PM_COUNTER_POWER)
}

/// The accelerators' watts.
#[unsafe(no_mangle)]
pub extern "C" fn pm_get_accel_power() -> c_int {
    watts(PM_COUNTER_ACCEL_POWER)
}

/// The node's limit in watts. 0 is no limit.
#[unsafe(no_mangle)]
pub extern "C" fn pm_get_power_cap() -> c_int {
    watts(PM_COUNTER_POWER_CAP)
}

/// The sum of the accelerators' limits in watts.
#[unsafe(no_mangle)]
pub extern "C" fn pm_get_accel_power_cap() -> c_int {
    watts(PM_COUNTER_ACCEL_POWER_CAP)
}

/// The node's joules, from an arbitrary origin.
#[unsafe(no_mangle)]
pub extern "C" fn pm_get_energy() -> c_ulonglong {
    wide(PM_COUNTER_ENERGY)
}

/// The accelerators' joules, from an arbitrary origin.
#[unsafe(no_mangle)]
pub extern "C" fn pm_get_accel_energy() -> c_ulonglong {
    wide(PM_COUNTER_ACCEL_ENERGY)
}

/// A number that changes when continuity is lost. Subtract energies only while it stays the same.
#[unsafe(no_mangle)]
pub extern "C" fn pm_get_startup() -> c_ulonglong {
    wide(PM_COUNTER_STARTUP)
}

/// Reads `n` counters, consistently if `atomic` is not 0, and returns how many were read.
/// The others' values are 0. If no consistent set comes in 10 retries, none is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_get_counters(
    n: c_int,
    counters: *const CounterId,
    values: *mut pm_counter_value,
    atomic: c_int,
) -> c_int {
    or_zero(|| {
        let n = argument::count(n)?;
        // SAFETY: the caller passes `n` counters, and room for `n` values.
        let (counters, values) =
            unsafe { (argument::array(counters, n)?, Output::array(values, n)?) };
        Ok(read_many(counters, &values, atomic != 0))
    })
}

/// The same for counters 0 to `n` - 1. It never writes more than PM_NCOUNTERS values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_get_counters_firstn(
    n: c_int,
    values: *mut pm_counter_value,
    atomic: c_int,
) -> c_int {
    const ALL: &[CounterId; CLASSIC_COUNTERS] = &[0, 1, 2, 3, 4, 5, 6, 7];
    or_zero(|| {
        let counters = ALL.get(..argument::count(n)?).unwrap_or_else(|| {
            say(c"there are only PM_NCOUNTERS counters");
            ALL
        });
        // SAFETY: the caller passes room for `n` values.
        let values = unsafe { Output::array(values, counters.len()) }?;
        Ok(read_many(counters, &values, atomic != 0))
    })
}

fn read_many(counters: &[CounterId], values: &Output<pm_counter_value>, atomic: bool) -> c_int {
    let ids = counters.iter().filter_map(|&id| index(id).ok()).fold(0, |ids, id| ids | 1 << id);
    let mut found = [None; CLASSIC_COUNTERS];
    let read_all = |open: &Open| {
        let unopened: u32 = ids & !open.ids();
        if unopened != 0 {
            absent(unopened.trailing_zeros() as usize);
        }
        let put = |id: usize, value: Result<_, _>| found[id] = value.map_err(Failure::from).ok();
        Ok(open.classic.read_set(ids & open.ids(), atomic, put)?)
    };
    let is_set = open::with(read_all).is_ok();
    let mut count = 0;
    for (place, &id) in counters.iter().enumerate() {
        let value = if is_set { found.get(id as usize).copied().flatten() } else { None };
        values.set(place, value.unwrap_or(0));
        count += c_int::from(value.is_some());
    }
    count
}
