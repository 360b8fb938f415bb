//! Reports at the end, whether the program asks for that or only exits.

use std::panic::catch_unwind;
use std::time::Duration;

use super::state::{claim_the_end, finish, finish_before_the_job, report_to, running};
use crate::host::output::{write_file, write_stderr};
use crate::host::thread::{Errand, MaskedTraps, NoCancelling};
use crate::marks::RegionError;
use crate::report::Report;
use crate::settings::ReportTo;

/// How long an exit without `pm_finish` may be held up.
const EXIT_PATIENCE: Duration = Duration::from_secs(8);

/// Writes a report where it is wanted. One that can't go to its file goes to stderr instead.
pub fn deliver(report: &Report, to: &ReportTo) -> Result<(), RegionError> {
    let _masked = MaskedTraps::new();
    let failure = |message: String| RegionError::Output(message.leak());
    match to {
        ReportTo::Nowhere => Ok(()),
        ReportTo::Stderr => write_stderr(report.to_table())
            .map_err(|why| failure(format!("cannot write the report to stderr: {why}"))),
        ReportTo::File(path) => {
            let is_json =
                path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
            write_file(path.clone(), if is_json { report.to_json() } else { report.to_table() })
                .map_err(|why| {
                    let message = format!(
                        "cannot write the report to {}: {why}; check PMLIB_REPORT",
                        path.display()
                    );
                    let _ = write_stderr(format!("pmlib: {message}\n{}", report.to_table()));
                    failure(message)
                })
        }
    }
}

pub fn finish_and_report() -> Result<(), RegionError> {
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
        (to, _) => deliver(&outcome.summary().report(), &to),
    }
}

/// A destructor, not an `atexit` handler, so that it runs after all of the program's own.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_exit() {
    let _uncancelled = NoCancelling::new();
    let _ = catch_unwind(|| {
        if !matches!(running(), Ok(Some(_))) {
            return;
        }
        // On another thread, because a signal handler may have called `exit` while this one held
        // one of our locks.
        let ending = Errand::start("pmlib-exit", || {
            if let Ok((outcome, Some(to @ (ReportTo::Stderr | ReportTo::File(_))))) = finish() {
                let _ = deliver(&outcome.summary().report(), &to);
            }
        });
        let _ = ending.map(|ending| ending.finish(EXIT_PATIENCE));
    });
}
