//! Whether the process has started or finished measuring, and whether it does so for an MPI job.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};

use once_cell::sync::OnceCell;

use crate::host::fork::PerProcess;
use crate::host::lock;
use crate::launch::Launch;
use crate::marks::RegionError;
use crate::session::{Outcome, Purpose, Session};
use crate::settings::{Config, ReportTo};
use crate::{Error, Settings};

/// The process's session, with the settings that its report needs.
struct RunningSession {
    session: Session,
    report_to: Option<ReportTo>,
    launch: Launch,
}

/// How far this process has come. A forked child has its own.
#[derive(Default)]
struct Global {
    started: OnceCell<Result<RunningSession, Error>>,
    is_finished: AtomicBool,
    /// Its figures go into an MPI job's report, and it makes none of its own.
    is_in_job: AtomicBool,
    /// The figures of a rank that finished before its job did.
    kept_for_job: Mutex<Option<Outcome>>,
}

static GLOBAL: PerProcess<Global> = PerProcess::new();
/// Unlike `GLOBAL`, a forked child inherits it.
static WAS_EVER_STARTED: AtomicBool = AtomicBool::new(false);

/// The running session, which is started at the first call.
fn started(run: Option<String>, team: u64) -> Result<&'static RunningSession, RegionError> {
    let global = GLOBAL.get_or_init(Global::default);
    let running = global.started.get_or_init(|| {
        WAS_EVER_STARTED.store(true, Release);
        let config = Settings::from_env()?.config;
        let mut launch = Launch::from_env();
        launch.run = launch.run.or(run);
        let session =
            Session::start(&config, Purpose { launch: launch.clone(), team, ..Purpose::default() });
        Ok(RunningSession { session, report_to: config.report, launch })
    });
    let running = running.as_ref().map_err(RegionError::Setting)?;
    if global.is_finished.load(Acquire) { Err(RegionError::Finished) } else { Ok(running) }
}

/// Whether `PMLIB_DISABLE` is set. It is read once, at the first call.
#[inline]
pub fn is_disabled() -> bool {
    const UNREAD: u8 = 2;
    static DISABLED: AtomicU8 = AtomicU8::new(UNREAD);
    if DISABLED.load(Relaxed) == UNREAD {
        DISABLED.store(Config::of_only(&["PMLIB_DISABLE"]).is_disabled.into(), Relaxed);
    }
    DISABLED.load(Relaxed) == 1
}

pub fn has_started() -> bool {
    GLOBAL.get().is_some_and(|global| global.started.get().is_some())
}

/// Starts measuring, unless that has begun. `run` names the launch if its environment doesn't.
pub fn start(run: Option<String>) -> Result<&'static Session, RegionError> {
    Ok(&started(run, 0)?.session)
}

/// This process's session, if it has started one.
pub fn running() -> Result<Option<&'static Session>, RegionError> {
    if has_started() { start(None).map(Some) } else { Ok(None) }
}

/// Ends the measuring, and gives its outcome and where `PMLIB_REPORT` wants the report.
pub fn finish() -> Result<(Outcome, Option<ReportTo>), RegionError> {
    // A forked child that marked nothing of its own must not report in its parent's place.
    if WAS_EVER_STARTED.load(Acquire) && GLOBAL.get().is_none() {
        return Err(RegionError::Finished);
    }
    let running = started(None, 0)?;
    let outcome = if claim_the_end() { running.session.finish() } else { None };
    Ok((outcome.ok_or(RegionError::Finished)?, running.report_to.clone()))
}

/// Marks the process as finished. True for the first caller only.
pub fn claim_the_end() -> bool {
    GLOBAL.get().is_some_and(|global| !global.is_finished.swap(true, AcqRel))
}

/// Starts measuring as a rank of a job, unless that has begun.
pub fn join_job(run: Option<String>, team: u64) -> Result<(), RegionError> {
    GLOBAL.get_or_init(Global::default).is_in_job.store(true, Release);
    started(run, team).map(drop)
}

/// The launch that this process was started in, once it measures.
pub fn launch() -> Option<&'static Launch> {
    Some(&GLOBAL.get()?.started.get()?.as_ref().ok()?.launch)
}

pub fn is_in_a_job() -> bool {
    as_a_rank().is_some()
}

fn as_a_rank() -> Option<&'static Global> {
    GLOBAL.get().filter(|global| global.is_in_job.load(Acquire))
}

/// Ends a rank's measuring ahead of its job's. `None` if the process is no rank.
pub fn finish_before_the_job() -> Option<Result<(), RegionError>> {
    let rank = as_a_rank()?;
    Some(finish().map(|(outcome, _)| *lock(&rank.kept_for_job) = Some(outcome)))
}

/// Ends a rank's measuring, unless that has ended, and gives its outcome.
pub fn leave_job() -> Result<Outcome, RegionError> {
    let kept = as_a_rank().and_then(|rank| lock(&rank.kept_for_job).take());
    match kept {
        Some(outcome) => Ok(outcome),
        None => Ok(finish()?.0),
    }
}

/// Where `PMLIB_REPORT` wants a report, even if another variable is not understood.
pub fn report_to() -> ReportTo {
    match GLOBAL.get().and_then(|global| global.started.get()) {
        Some(Ok(running)) => running.report_to.clone(),
        _ => Config::of_only(&["PMLIB_REPORT"]).report,
    }
    .unwrap_or_default()
}
