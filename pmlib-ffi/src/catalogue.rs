//! Every counter of the node, by name and at full resolution.

use std::ffi::{c_char, c_int, c_ulonglong};

use pmlib_core::internal::host::MaskedTraps;
use pmlib_core::internal::sensors::flag;
use pmlib_core::internal::time::seconds;
use pmlib_core::{Consistency, Counter, Coverage, Error, Meter, Reading};

use crate::argument::{self, Output};
use crate::guard::guard_status;
use crate::open;
use crate::status::{Failure, PM_ERROR_ARGUMENT, PM_OK, write_c_text};

/// The room for a name or a description, with its closing NUL.
pub const PM_TEXT_SIZE: usize = 128;

/// It comes from the simulated node, and is no measurement.
pub const PM_FLAG_SIMULATED: c_int = 1;
/// A sensor that should be in the total could not be read.
pub const PM_FLAG_PARTIAL: c_int = 2;
/// It is summed from samples of power, and so misses what happens between them.
pub const PM_FLAG_INTEGRATED: c_int = 4;
/// The sensor has stopped updating, so the value is old.
pub const PM_FLAG_STALLED: c_int = 8;
/// In the catalogue: its domain is one of those that add up to the total.
pub const PM_FLAG_IN_TOTAL: c_int = 16;
/// In the catalogue: this total is a sum such as packages, DRAM and GPUs, not the whole node.
pub const PM_FLAG_PARTS: c_int = 32;

const _: () = assert!(
    PM_FLAG_SIMULATED as u32 == flag::SIMULATED
        && PM_FLAG_PARTIAL as u32 == flag::PARTIAL
        && PM_FLAG_INTEGRATED as u32 == flag::INTEGRATED
        && PM_FLAG_STALLED as u32 == flag::STALLED
);

/// An entry of the catalogue.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pm_counter_info {
    /// Set it to sizeof(pm_counter_info).
    pub size: usize,
    pub name: [c_char; PM_TEXT_SIZE],
    /// "J", "W", "C", or "" for a plain number.
    pub unit: [c_char; 8],
    /// The hardware that it measures, or "".
    pub domain: [c_char; PM_TEXT_SIZE],
    /// The domain that contains this one, or "". Adding the two would count energy twice.
    pub inside: [c_char; PM_TEXT_SIZE],
    /// The sensor that it comes from, in words.
    pub source: [c_char; PM_TEXT_SIZE],
    /// How often the sensor is said to update it.
    pub period_seconds: f64,
    /// The smallest step that the sensor makes, in the counter's unit.
    pub resolution: f64,
    /// PM_FLAG_* bits.
    pub flags: c_int,
}

/// One counter's value, and how far it can be trusted.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct pm_reading {
    /// Set it to sizeof(pm_reading). In an array, only the first one's is looked at.
    pub size: usize,
    /// In the counter's unit.
    pub value: f64,
    /// The same with no rounding: millionths of the unit, or a plain number itself.
    pub exact: c_ulonglong,
    /// Unless this is PM_OK, the other fields are 0 and mean nothing.
    pub status: c_int,
    /// PM_FLAG_* bits.
    pub flags: c_int,
    /// How often energy may have gone missing. Subtract two readings only if theirs are equal.
    pub breaks: c_int,
}

/// What the readings of one pm_read_many have in common.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pm_snapshot {
    /// Set it to sizeof(pm_snapshot).
    pub size: usize,
    /// Instants before and after all the reads, on CLOCK_MONOTONIC.
    pub start_ns: c_ulonglong,
    pub end_ns: c_ulonglong,
    /// 1 if all come from one update of the sensor; 0 if each only lies between the two instants.
    pub latched: c_int,
}

fn c_text<const N: usize>(text: &str) -> [c_char; N] {
    let mut bytes = [0; N];
    write_c_text(&mut bytes, text);
    bytes.map(|byte| byte as c_char)
}

fn with_meter(work: impl FnOnce(&Meter) -> Result<c_int, Failure>) -> Result<c_int, Failure> {
    open::with(|open| work(open.classic.meter()))
}

fn counter_at(meter: &Meter, index: c_int) -> Result<&Counter, Failure> {
    let found = usize::try_from(index).ok().and_then(|index| meter.counters().get(index));
    found.ok_or_else(|| Failure::new(PM_ERROR_ARGUMENT, c"an index is outside the catalogue"))
}

/// How many counters the node has, or a status. Like the four calls below, it needs pm_init.
#[unsafe(no_mangle)]
pub extern "C" fn pm_catalogue_size() -> c_int {
    guard_status(|| with_meter(|meter| Ok(meter.counters().len() as c_int)))
}

/// Describes the counter at `index`, counting from 0. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_catalogue_entry(index: c_int, info: *mut pm_counter_info) -> c_int {
    guard_status(|| {
        // SAFETY: the caller passes one struct.
        let info = unsafe { Output::sized(info, 1) }?;
        with_meter(|meter| {
            let _masked = MaskedTraps::new();
            let counter = counter_at(meter, index)?;
            let is_total = matches!(counter.name(), "total_energy" | "total_power");
            let is_parts = is_total && meter.coverage() == Some(Coverage::Parts);
            let entry = pm_counter_info {
                size: 0,
                name: c_text(counter.name()),
                unit: c_text(counter.unit()),
                domain: c_text(counter.domain().unwrap_or_default()),
                inside: c_text(counter.inside().unwrap_or_default()),
                source: c_text(counter.source()),
                period_seconds: seconds(counter.period().as_nanos() as u64),
                resolution: counter.resolution(),
                flags: counter.flags() as c_int
                    | if counter.is_in_total() { PM_FLAG_IN_TOTAL } else { 0 }
                    | if is_parts { PM_FLAG_PARTS } else { 0 },
            };
            info.set(0, entry);
            Ok(PM_OK)
        })
    })
}

/// The index of the counter called `name`, such as "total_energy", or a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_catalogue_find(name: *const c_char) -> c_int {
    guard_status(|| {
        // SAFETY: the caller passes a C string.
        let name = String::from_utf8_lossy(unsafe { argument::text(name) }?);
        with_meter(|meter| {
            let found = meter.counter(&name)?;
            Ok(meter.counters().iter().take_while(|other| !std::ptr::eq(*other, found)).count()
                as c_int)
        })
    })
}

/// Floating-point traps must be masked.
fn to_c(outcome: Result<Reading, Failure>) -> pm_reading {
    match outcome {
        Ok(reading) => pm_reading {
            size: 0,
            value: reading.value(),
            exact: reading.exact(),
            status: PM_OK,
            flags: reading.flags() as c_int,
            breaks: reading.breaks().try_into().unwrap_or(c_int::MAX),
        },
        Err(Failure(status)) => pm_reading { status, ..pm_reading::default() },
    }
}

/// Reads the counter called `name`. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_read(name: *const c_char, reading: *mut pm_reading) -> c_int {
    guard_status(|| {
        // SAFETY: the caller passes one struct, and a C string.
        let (output, name) = unsafe { (Output::sized(reading, 1)?, argument::text(name)) };
        let read =
            |name| open::with(|it| Ok(it.classic.meter().read(&String::from_utf8_lossy(name))?));
        let outcome = name.and_then(read);
        let _masked = MaskedTraps::new();
        output.set(0, to_c(outcome));
        outcome.map(|_| PM_OK)
    })
}

/// Reads `n` counters, given by their indices, as consistently as their sensors allow.
/// Returns PM_OK if all were read; each reading has a status of its own. `snapshot` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_read_many(
    n: c_int,
    indices: *const c_int,
    readings: *mut pm_reading,
    snapshot: *mut pm_snapshot,
) -> c_int {
    guard_status(|| {
        let (n, snapshots) = (argument::count(n)?, usize::from(!snapshot.is_null()));
        // SAFETY: the caller passes `n` indices, `n` readings, and a snapshot or null.
        let (indices, readings, snapshot) = unsafe {
            (
                argument::array(indices, n)?,
                Output::sized(readings, n)?,
                Output::sized(snapshot, snapshots)?,
            )
        };
        let _masked = MaskedTraps::new();
        let whole_set = with_meter(|meter| {
            indices.iter().try_for_each(|&index| counter_at(meter, index).map(drop))?;
            let counters = indices.iter().map(|&index| &meter.counters()[index as usize]);
            let put = |place, outcome: Result<_, Error>| {
                readings.set(place, to_c(outcome.map_err(Failure::from)));
            };
            let (consistency, start_ns, end_ns) = meter.read_into(counters, put)?;
            let latched = c_int::from(consistency == Consistency::Latched);
            if snapshots > 0 {
                snapshot.set(0, pm_snapshot { size: 0, start_ns, end_ns, latched });
            }
            let status = |place| {
                // SAFETY: every reading has just been set.
                unsafe { (*readings.element(place)).status }
            };
            Ok((0..n).map(status).rfind(|&status| status != PM_OK).unwrap_or(PM_OK))
        });
        whole_set.inspect_err(|&failure| {
            (0..n).for_each(|place| readings.set(place, to_c(Err(failure))))
        })
    })
}
