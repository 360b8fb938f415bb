//! Reports at the end, whether the program asks for that or only exits.

use std::panic::catch_unwind;

use super::state::{
    claim_the_end, finish, finish_before_the_job, is_disabled, is_in_a_job, launch, report_to,
    running,
};
use crate::clock::{self, Nanos, SECOND};
use crate::host::openmp::find_linked_runtime;
use crate::host::output::{write_file, write_stderr};
use crate::host::sanitizer::find_sanitizer;
use crate::host::thread::MaskedTraps;
use crate::marks::RegionError;
use crate::report::{Report, Summary};
use crate::settings::ReportTo;

/// How long an exit without `pm_finish` may be held up: enough for a stalled recording and then a
/// stalled report, so that the figures still reach stderr.
const EXIT_TIMEOUT: Nanos = 15 * SECOND;

/// Writes a report where it is wanted. One that can't go to its file goes to stderr instead.
pub fn deliver(report: &Report, to: &ReportTo) -> Result<(), RegionError> {
    let _masked = MaskedTraps::new();
    let failure = |message: String| RegionError::Output(message.leak());
    match to {
        ReportTo::Nowhere => Ok(()),
        ReportTo::Stderr => write_stderr(report.to_table())
            .map_err(|why| failure(format!("cannot write the report to stderr: {why}"))),
        ReportTo::File(path) => {
            let is_json = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
            let text = if is_json { report.to_json() } else { report.to_table() };
            write_file(path.clone(), text).map_err(|why| {
                let path = path.display();
                let message =
                    format!("cannot write the report to {path}: {why}; check PMLIB_REPORT");
                let _ = write_stderr(format!("pmlib: {message}\n{}", report.to_table()));
                failure(message)
            })
        }
    }
}

pub fn finish_and_report() -> Result<(), RegionError> {
    if is_disabled() {
        return Ok(());
    }
    let _masked = MaskedTraps::new();
    if let Some(finished) = finish_before_the_job() {
        return finished;
    }
    let (outcome, to) = finish().inspect_err(|error| {
        // Few programs look at a status, and a missing report should say why.
        let is_news = claim_the_end();
        let is_wanted = report_to() != ReportTo::Nowhere;
        if matches!(error, RegionError::Setting(_)) && is_news && is_wanted {
            let _ = write_stderr(format!("pmlib: nothing was measured: {error}\n"));
        }
    })?;
    match (to.unwrap_or_default(), &outcome.recording_fault) {
        (ReportTo::Nowhere, Some(fault)) => Err(RegionError::Output(fault.clone().leak())),
        (ReportTo::Nowhere, None) => Ok(()),
        (to, _) => deliver(&own_report(outcome.summary()), &to),
    }
}

/// A rank that reports for itself gives its node's figures, as its neighbours do.
pub fn own_report(summary: Summary) -> Report {
    let mut report = summary.report();
    if let Some(launch) = launch().filter(|launch| launch.has_peers) {
        if launch.spans_nodes() {
            report.mark_partial();
        }
        report.notes.push(format!(
            "This is all of {}, which each of its ranks reports: don't add their reports. For the job's energy, use pm_mpi_start and pm_mpi_finish, or PMLIB_OUTPUT and `pmlib report`.",
            report.nodes.first().map_or("the node", |node| &node.host)
        ));
    }
    report
}

/// A constructor, for what is looked up once, when the library is loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    // SAFETY: the address is that of this thread's `errno`, which a program may expect to be 0.
    let (errno, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let _ = catch_unwind(|| (find_sanitizer(), find_linked_runtime(), clock::find_offset()));
    // SAFETY: as above.
    unsafe { *errno = before };
}

/// A destructor, not an `atexit` handler, so that it runs after all of the program's own.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

/// A signal handler may have called `exit` while this thread was inside `malloc` or held one of our
/// locks. So it only asks the accounting thread, and even starting a thread would be too much.
extern "C" fn at_exit() {
    let _ = catch_unwind(|| {
        if let Ok(Some(session)) = running() {
            session.run_last_task(finish_at_exit, clock::now() + EXIT_TIMEOUT);
        }
    });
}

fn finish_at_exit() {
    // A job that a rank leaves has no report, and one rank's figures must not pass for it.
    if let Ok((outcome, Some(to))) = finish()
        && to != ReportTo::Nowhere
        && !is_in_a_job()
    {
        let _ = deliver(&own_report(outcome.summary()), &to);
    }
}
