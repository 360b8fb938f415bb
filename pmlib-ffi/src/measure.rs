//! Measurements: a report on part of a run, as data.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CString, c_char, c_int, c_ulonglong};
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pmlib_core::internal::host::{PerProcess, fork_count};
use pmlib_core::internal::recording::Wire;
use pmlib_core::internal::report::Summary;
use pmlib_core::measure::{Measurement, Report};
use pmlib_core::region::{RegionError, RegionSoFar};

use crate::argument::{self, Output};
use crate::copies::in_first_copy;
use crate::guard::guard_status;
use crate::region::{enough_memory, give_figures, pm_figures, refusal};
use crate::status::{Failure, PM_ERROR_ARGUMENT, PM_OK};

/// Begins to measure, for a report on this part of the run only. Measurements may overlap and
/// repeat. Returns the measurement's number, or 0 at a failure.
#[unsafe(no_mangle)]
pub extern "C" fn pm_measure_begin() -> c_ulonglong {
    let mut measurement = 0;
    ask(0, Request::Begin(&mut measurement));
    measurement
}

/// Ends a measurement, without waiting for the sensors. Returns a status.
#[unsafe(no_mangle)]
pub extern "C" fn pm_measure_end(measurement: c_ulonglong) -> c_int {
    ask(measurement, Request::End)
}

/// The figures of the region at `path` in a measurement, or with null or "" those of all its time.
/// The first call for figures, paths or JSON ends it and waits for the sensors, and must come before
/// pm_finish. Returns a status, as pm_region_so_far does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_measure_figures(
    measurement: c_ulonglong,
    path: *const c_char,
    out: *mut pm_figures,
) -> c_int {
    ask(measurement, Request::Figures(if path.is_null() { c"".as_ptr() } else { path }, out))
}

/// The path of a measurement's region at `index`, counting from 0. It is "" past the last one, and at
/// a failure. The text lasts until pm_measure_free.
#[unsafe(no_mangle)]
pub extern "C" fn pm_measure_path(measurement: c_ulonglong, index: c_int) -> *const c_char {
    let mut text = c"".as_ptr();
    ask(measurement, Request::Path(index, &mut text));
    text
}

/// A measurement's whole report as JSON, or "" at a failure. The text lasts until pm_measure_free.
#[unsafe(no_mangle)]
pub extern "C" fn pm_measure_json(measurement: c_ulonglong) -> *const c_char {
    let mut text = c"".as_ptr();
    ask(measurement, Request::Json(&mut text));
    text
}

/// Forgets a measurement. Returns a status.
#[unsafe(no_mangle)]
pub extern "C" fn pm_measure_free(measurement: c_ulonglong) -> c_int {
    ask(measurement, Request::Free)
}

/// cbindgen:ignore
#[repr(C)]
pub(crate) enum Request<'a> {
    Begin(&'a mut c_ulonglong),
    End,
    Figures(*const c_char, *mut pm_figures),
    Path(c_int, &'a mut *const c_char),
    Json(&'a mut *const c_char),
    Free,
    /// Gives its node's summary as bytes, which last until it is freed.
    Summary(&'a mut *const u8, &'a mut usize),
    /// Adds another node's summary to its report.
    AddNode(*const u8, usize),
}

pub(crate) fn ask(measurement: c_ulonglong, request: Request) -> c_int {
    // SAFETY: the exports' callers promise the request's pointers.
    in_first_copy(|first| unsafe { (first.measure)(measurement, request) })
}

/// A measurement that C has a number for, with the results whose memory it owns.
struct Entry {
    measurement: Measurement,
    summary_bytes: Vec<u8>,
    /// The sum over nodes, once another's has been added.
    nodes: Option<Summary>,
    report: Option<ReportInC>,
}

/// A report in the forms that C asks for.
struct ReportInC {
    report: Report,
    paths: Vec<CString>,
    /// By path. The total's is empty.
    figures: HashMap<Vec<u8>, RegionSoFar>,
    json: Option<CString>,
}

/// The process's measurements by number, and the last number given out.
#[derive(Default)]
struct Table {
    last: c_ulonglong,
    entries: BTreeMap<c_ulonglong, Arc<Mutex<Entry>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn table() -> MutexGuard<'static, Table> {
    static TABLE: PerProcess<Mutex<Table>> = PerProcess::new();
    // A forked child numbers from another base, so that its parent's numbers are unknown in it.
    let first = || (fork_count() % 256) << 48;
    lock(TABLE.get_or_init(|| Mutex::new(Table { last: first(), ..Table::default() })))
}

pub(crate) unsafe extern "C" fn answer_here(number: c_ulonglong, request: Request) -> c_int {
    guard_status(|| {
        if let Request::Begin(out) = request {
            enough_memory()?;
            let measurement = Measurement::begin()?;
            let entry = Entry { measurement, summary_bytes: Vec::new(), nodes: None, report: None };
            let mut table = table();
            table.last += 1;
            *out = table.last;
            table.entries.insert(*out, Arc::new(Mutex::new(entry)));
            return Ok(PM_OK);
        }
        let entry = match request {
            Request::Free => table().entries.remove(&number),
            _ => table().entries.get(&number).cloned(),
        };
        // SAFETY: the caller promises the request's pointers.
        unsafe { lock(&*entry.ok_or(RegionError::UnknownMeasurement)?).answer(request) }
    })
}

impl Entry {
    unsafe fn answer(&mut self, request: Request) -> Result<c_int, Failure> {
        match request {
            Request::Begin(_) | Request::Free => {}
            Request::End => self.measurement.end()?,
            Request::Figures(path, out) => {
                // SAFETY: the caller passes a C string and one struct.
                let (path, output) = unsafe { (argument::text(path)?, Output::sized(out, 1)?) };
                let found = self.report()?.figures.get(path);
                return give_figures(
                    found.ok_or_else(|| refusal(path, RegionError::UnknownPath))?,
                    output,
                );
            }
            Request::Path(index, out) => {
                let paths = &self.report()?.paths;
                let path = usize::try_from(index).ok().and_then(|index| paths.get(index));
                *out = path.map_or(*out, |path| path.as_ptr());
            }
            Request::Json(out) => {
                let ReportInC { report, json, .. } = self.report()?;
                *out = json.get_or_insert_with(|| c_string(&report.to_json())).as_ptr();
            }
            Request::Summary(first, length) => {
                self.summary_bytes = self.measurement.summary()?.to_bytes();
                (*first, *length) =
                    (ptr::from_ref(&self.summary_bytes[..]).cast(), self.summary_bytes.len());
            }
            Request::AddNode(first, length) => {
                // SAFETY: the caller passes `length` bytes.
                let node = Summary::from_bytes(unsafe { argument::array(first, length) }?);
                let why = c"another node's figures can't be read; all ranks need the same pmlib";
                let node = node.map_err(|_| Failure::new(PM_ERROR_ARGUMENT, why))?;
                self.nodes.get_or_insert_default().absorb(node);
            }
        }
        Ok(PM_OK)
    }

    fn report(&mut self) -> Result<&mut ReportInC, Failure> {
        let known = match self.report.take() {
            Some(known) => known,
            None => {
                enough_memory()?;
                let of_nodes = self.nodes.take().map(Report::of_nodes);
                let report = of_nodes.map_or_else(|| self.measurement.report(), Ok)?;
                let all = report.regions().chain([("", report.total())]);
                let figures = all.map(|(path, figures)| (path.into(), figures)).collect();
                let paths = report.regions().map(|(path, _)| c_string(path)).collect();
                ReportInC { report, paths, figures, json: None }
            }
        };
        Ok(self.report.insert(known))
    }
}

/// Paths and JSON have their control characters escaped, so they hold no NUL.
fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}
