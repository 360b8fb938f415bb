//! Named regions.

#![allow(clippy::redundant_closure, reason = "a short cut that two exports share is not inlined")]

use std::ffi::{c_char, c_int, c_ulonglong};

use pmlib_core::internal::session::{StackDepth, add_work_quickly, begin_quickly, end_quickly};
use pmlib_core::region::{self, Flags, RegionError, RegionSoFar};

use crate::argument::{self, Output};
use crate::catalogue::{PM_FLAG_INTEGRATED, PM_FLAG_PARTIAL, PM_FLAG_SIMULATED};
use crate::copies::in_first_copy;
use crate::guard::{guard_status, is_done_quietly};
use crate::heap::is_running_out;
use crate::status::*;

/// Of a region: the joules come from the fit over many short calls.
pub const PM_FLAG_FITTED: c_int = 64;
/// Of a region: neither the bounds nor the fit gives a figure.
pub const PM_FLAG_UNRESOLVED: c_int = 128;
/// Of a region: part of its time was not measured.
pub const PM_FLAG_INCOMPLETE: c_int = 256;
/// Of a region: other processes or threads were in other regions for much of the time.
pub const PM_FLAG_SHARED: c_int = 512;
/// Of a region: it is still open, or a call of it lacked its end.
pub const PM_FLAG_UNFINISHED: c_int = 1024;
/// Of a region: the sensor has not yet reported on its latest moments.
pub const PM_FLAG_PROVISIONAL: c_int = 2048;
/// Of a region: it overlaps others without nesting in them, so no sum includes it.
pub const PM_FLAG_OVERLAPPING: c_int = 4096;
/// Of a region: work that wasn't this job's took over 5 % of the node's CPU capacity.
pub const PM_FLAG_CROWDED: c_int = 8192;

const FLAGS: [(Flags, c_int); 10] = [
    (Flags::PARTIAL, PM_FLAG_PARTIAL),
    (Flags::INTEGRATED, PM_FLAG_INTEGRATED),
    (Flags::FITTED, PM_FLAG_FITTED),
    (Flags::UNRESOLVED, PM_FLAG_UNRESOLVED),
    (Flags::INCOMPLETE, PM_FLAG_INCOMPLETE),
    (Flags::SHARED, PM_FLAG_SHARED),
    (Flags::UNFINISHED, PM_FLAG_UNFINISHED),
    (Flags::PROVISIONAL, PM_FLAG_PROVISIONAL),
    (Flags::OVERLAPPING, PM_FLAG_OVERLAPPING),
    (Flags::CROWDED, PM_FLAG_CROWDED),
];

/// A region's figures while the program runs. A number that is not known is NaN.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pm_figures {
    /// Set it to sizeof(pm_figures).
    pub size: usize,
    /// How often it has begun, on all threads.
    pub calls: c_ulonglong,
    /// For how long any thread has had it open.
    pub seconds: f64,
    /// The best estimate of its part of the node's energy.
    pub joules: f64,
    /// Hard bounds on it. They don't cover the sensor's calibration.
    pub low: f64,
    pub high: f64,
    /// The 95 % interval of a fitted figure.
    pub fit_low: f64,
    pub fit_high: f64,
    /// How much of the time was measured.
    pub covered_seconds: f64,
    /// PM_FLAG_* bits.
    pub flags: c_int,
}

fn status_of(error: RegionError) -> c_int {
    match error {
        RegionError::BadName | RegionError::BadAmount | RegionError::UnnamedRange => {
            PM_ERROR_ARGUMENT
        }
        RegionError::NotInnermost | RegionError::NoneOpen | RegionError::NothingToPop => {
            PM_ERROR_NESTING
        }
        RegionError::TooDeep
        | RegionError::TooManyRegions
        | RegionError::TooManyUnits
        | RegionError::TooManyRanges
        | RegionError::TooManyTasks
        | RegionError::LostMeasurement => PM_ERROR_LIMIT,
        RegionError::UnknownPath | RegionError::UnknownRange | RegionError::UnknownMeasurement => {
            PM_ERROR_NOT_FOUND
        }
        RegionError::Finished => PM_ERROR_FINISHED,
        RegionError::Setting(_) => PM_ERROR_SETTING,
        RegionError::Output(_) => PM_ERROR_OUTPUT,
        _ => PM_ERROR_INTERNAL,
    }
}

impl From<RegionError> for Failure {
    fn from(error: RegionError) -> Self {
        Self::formatted(status_of(error), error)
    }
}

#[cold]
pub(crate) fn refusal(name: &[u8], error: RegionError) -> Failure {
    if name.is_empty() {
        return error.into();
    }
    let shown = name[..name.len().min(80)].escape_ascii();
    Failure::formatted(status_of(error), format_args!("\"{shown}\": {error}"))
}

/// cbindgen:ignore
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) enum Mark {
    Begin(StackDepth),
    End,
    Pop,
    Work(f64),
}

#[inline(always)]
pub(crate) fn mark(
    name: Result<&[u8], Failure>,
    short_cut: impl FnOnce(&[u8]) -> bool,
    kind: Mark,
) -> c_int {
    match name {
        Ok(name) if is_done_quietly(|| short_cut(name)) => PM_OK,
        Ok(name) => mark_in_full(name, kind),
        Err(Failure(status)) => status,
    }
}

#[cold]
#[inline(never)]
fn mark_in_full(name: &[u8], kind: Mark) -> c_int {
    // SAFETY: the pointer and the length are those of `name`.
    in_first_copy(|first| unsafe { (first.mark)(kind, name.as_ptr(), name.len()) })
}

pub(crate) unsafe extern "C" fn mark_here(kind: Mark, name: *const u8, length: usize) -> c_int {
    guard_status(|| {
        // SAFETY: the caller passes `length` bytes.
        let name = unsafe { argument::array(name, length) }?;
        let marked = match kind {
            Mark::Begin(depth) if begin_quickly(name, depth) => Ok(()),
            Mark::Begin(depth) => enough_memory().map(|()| region::begin_at(name, depth))?,
            Mark::End => region::end(name),
            Mark::Pop => region::pop(),
            Mark::Work(amount) => region::add_work(name, amount),
        };
        marked.map(|()| PM_OK).map_err(|error| refusal(name, error))
    })
}

pub(crate) fn enough_memory() -> Result<(), Failure> {
    let failure = || Failure::new(PM_ERROR_LIMIT, c"the process has run out of memory");
    if is_running_out() { Err(failure()) } else { Ok(()) }
}

/// Opens a region inside this thread's innermost open one. The first call starts measuring, and
/// needs no pm_init. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_begin(name: *const c_char) -> c_int {
    // SAFETY: the caller passes a C string.
    let name = unsafe { argument::text(name) };
    let depth = StackDepth::here();
    mark(name, |name| begin_quickly(name, depth), Mark::Begin(depth))
}

/// Closes this thread's innermost open region, which should have this name. Returns a status.
/// If an outer one has the name, that one still ends, and the status is PM_ERROR_NESTING.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_end(name: *const c_char) -> c_int {
    // SAFETY: the caller passes a C string.
    let name = unsafe { argument::text(name) };
    mark(name, |name| end_quickly(Some(name)), Mark::End)
}

/// Closes this thread's innermost open region, whatever its name. Returns a status.
#[unsafe(no_mangle)]
pub extern "C" fn pm_pop() -> c_int {
    mark(Ok(b""), |_| end_quickly(None), Mark::Pop)
}

/// Adds work, such as "flop" or "site", to this thread's innermost open region. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_add_work(unit: *const c_char, amount: f64) -> c_int {
    // SAFETY: the caller passes a C string.
    let unit = unsafe { argument::text(unit) };
    mark(unit, |unit| add_work_quickly(unit, amount), Mark::Work(amount))
}

/// pm_begin for text that has a length and needs no closing NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_begin_n(name: *const c_char, length: usize) -> c_int {
    // SAFETY: the caller passes `length` bytes.
    let name = unsafe { argument::array(name.cast(), length) };
    let depth = StackDepth::here();
    mark(name, |name| begin_quickly(name, depth), Mark::Begin(depth))
}

/// pm_end for text that has a length and needs no closing NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_end_n(name: *const c_char, length: usize) -> c_int {
    // SAFETY: the caller passes `length` bytes.
    let name = unsafe { argument::array(name.cast(), length) };
    mark(name, |name| end_quickly(Some(name)), Mark::End)
}

/// pm_add_work for text that has a length and needs no closing NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_add_work_n(unit: *const c_char, length: usize, amount: f64) -> c_int {
    // SAFETY: the caller passes `length` bytes.
    let unit = unsafe { argument::array(unit.cast(), length) };
    mark(unit, |unit| add_work_quickly(unit, amount), Mark::Work(amount))
}

/// Settles the last samples, and reports as PMLIB_REPORT says. A process reports once.
/// Returns a status.
#[unsafe(no_mangle)]
pub extern "C" fn pm_finish() -> c_int {
    in_first_copy(|first| (first.finish)())
}

pub(crate) extern "C" fn finish_here() -> c_int {
    guard_status(|| Ok(region::finish().map(|()| PM_OK)?))
}

/// The figures of the region at `path`, such as "step/halo", without waiting. Returns a status.
/// With PM_ERROR_UNKNOWN_VALUE the joules are not known, but the other fields are filled in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_region_so_far(path: *const c_char, out: *mut pm_figures) -> c_int {
    // SAFETY: the caller passes a C string and one struct.
    in_first_copy(|first| unsafe { (first.query)(path, out, false) })
}

/// The same once the sensors have shown every call that has ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_region_settled(path: *const c_char, out: *mut pm_figures) -> c_int {
    // SAFETY: the caller passes a C string and one struct.
    in_first_copy(|first| unsafe { (first.query)(path, out, true) })
}

pub(crate) unsafe extern "C" fn query_here(
    path: *const c_char,
    out: *mut pm_figures,
    waits: bool,
) -> c_int {
    let ask = if waits { region::settled } else { region::so_far };
    guard_status(|| {
        enough_memory()?;
        // SAFETY: the caller passes a C string and one struct.
        let (path, output) = unsafe { (argument::text(path)?, Output::sized(out, 1)?) };
        let found = ask(&String::from_utf8_lossy(path)).map_err(|error| refusal(path, error))?;
        give_figures(&found, output)
    })
}

pub(crate) fn give_figures(
    found: &RegionSoFar,
    output: Output<pm_figures>,
) -> Result<c_int, Failure> {
    output.set(0, to_c(found));
    found.energy.joules.map(|_| PM_OK).ok_or_else(|| {
        let why = c"the region's energy is not known: it is too short so far, or no sensor is read";
        Failure::new(PM_ERROR_UNKNOWN_VALUE, why)
    })
}

fn to_c(found: &RegionSoFar) -> pm_figures {
    let (energy, or_nan) = (found.energy, |number: Option<f64>| number.unwrap_or(f64::NAN));
    let simulated = if found.simulated { PM_FLAG_SIMULATED } else { 0 };
    let set = FLAGS.iter().filter(|(flag, _)| energy.flags.has(*flag));
    pm_figures {
        size: 0,
        calls: found.calls,
        seconds: found.seconds,
        joules: or_nan(energy.joules),
        low: or_nan(energy.low),
        high: or_nan(energy.high),
        fit_low: or_nan(energy.fit_low),
        fit_high: or_nan(energy.fit_high),
        covered_seconds: energy.covered_seconds,
        flags: set.fold(simulated, |bits, (_, bit)| bits | bit),
    }
}
