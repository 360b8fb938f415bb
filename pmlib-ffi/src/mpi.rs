//! What the MPI layer in `mpi/` calls. These exports are not for users, and only
//! `mpi/internal.h` declares them. Programs hold a copy of the layer, so these may never change.

use std::ffi::{OsStr, c_char, c_double, c_int, c_uint, c_ulonglong, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pmlib_core::internal::job::{Cause, JobError, Link, Log, Ranks, finish_job, start_job};
use pmlib_core::internal::settings::Config;

use crate::argument;
use crate::copies::in_first_copy;
use crate::guard::{guard, guard_status};
use crate::status::{
    Failure, PM_ERROR_FINISHED, PM_ERROR_INTERNAL, PM_ERROR_OUTPUT, PM_ERROR_SENSOR,
    PM_ERROR_SETTING, PM_OK,
};

/// What `pm_mpi_record` returns besides 0.
const RESTARTED: c_uint = 2;
const UNREADABLE: c_uint = 3;

/// A communicator. The layer keeps what else it needs behind it, and only the layer can make one.
#[repr(C)]
pub struct pm_internal_link {
    rank: c_int,
    /// 0 where this rank is not in it.
    size: c_int,
    context: *mut c_void,
    send: unsafe extern "C" fn(*mut c_void, c_int, *const u8, c_int),
    receive: unsafe extern "C" fn(*mut c_void, c_int, *mut u8, c_int) -> c_int,
}

#[repr(C)]
pub struct pm_internal_ranks {
    rank: c_int,
    node: pm_internal_link,
    leaders: pm_internal_link,
}

impl Link for pm_internal_link {
    fn rank(&self) -> usize {
        self.rank as usize
    }

    fn size(&self) -> usize {
        self.size as usize
    }

    fn send(&self, to: usize, part: &[u8]) {
        // SAFETY: the context is the callback's own, and it only reads `part`.
        unsafe { (self.send)(self.context, to as c_int, part.as_ptr(), part.len() as c_int) }
    }

    fn receive(&self, from: usize, room: &mut [u8]) -> Option<usize> {
        let (first, length) = (room.as_mut_ptr(), room.len() as c_int);
        // SAFETY: the context is the callback's own, and it writes only within `room`.
        unsafe { (self.receive)(self.context, from as c_int, first, length) }.try_into().ok()
    }
}

impl pm_internal_ranks {
    fn view(&self) -> Ranks<'_> {
        let leaders = (self.leaders.size > 0).then_some(&self.leaders as &dyn Link);
        Ranks { rank: self.rank as usize, node: &self.node, leaders }
    }
}

impl From<JobError> for Failure {
    fn from(error: JobError) -> Self {
        let status = match error.cause {
            Cause::Setting => PM_ERROR_SETTING,
            Cause::Finished => PM_ERROR_FINISHED,
            Cause::Output => PM_ERROR_OUTPUT,
            Cause::Sensor | Cause::Restart => PM_ERROR_SENSOR,
            Cause::Internal => PM_ERROR_INTERNAL,
        };
        Self::formatted(status, error)
    }
}

/// Leaves `message` for `pm_error_message`, and returns `status`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_internal_refuse(status: c_int, message: *const c_char) -> c_int {
    guard_status(|| {
        // SAFETY: the layer passes a C string.
        let message = unsafe { argument::text(message) }?;
        Err(Failure::formatted(status, String::from_utf8_lossy(message)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_job_start(ranks: &pm_internal_ranks) -> c_int {
    in_first_copy(|first| (first.job_start)(ranks))
}

pub(crate) extern "C" fn job_start(ranks: &pm_internal_ranks) -> c_int {
    guard_status(|| Ok(start_job(&ranks.view()).map(|()| PM_OK)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_job_finish(ranks: &pm_internal_ranks) -> c_int {
    in_first_copy(|first| (first.job_finish)(ranks))
}

pub(crate) extern "C" fn job_finish(ranks: &pm_internal_ranks) -> c_int {
    guard_status(|| Ok(finish_job(&ranks.view()).map(|()| PM_OK)?))
}

/// The same in all ranks of one node, and in no others.
#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_node_key() -> c_ulonglong {
    guard(|| Ok(Config::of_only(&["PMLIB_SYSROOT", "PMLIB_BACKENDS"]).node_key())).unwrap_or(0)
}

/// Null on all ranks, or on none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_internal_log_open(
    ranks: &pm_internal_ranks,
    path: *const c_char,
    clock: extern "C" fn() -> c_double,
) -> Option<Box<Log>> {
    let open = || {
        // SAFETY: the path is null or a C string. With none, this rank must still take part.
        let path = unsafe { argument::text(path) }.unwrap_or_default();
        Ok(Box::new(Log::open(&ranks.view(), Path::new(OsStr::from_bytes(path)), clock)?))
    };
    guard(open).ok()
}

#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_log_record(
    log: &mut Log,
    ranks: &pm_internal_ranks,
    step: c_int,
    substep: c_int,
    sync: c_int,
    early: c_int,
) -> c_uint {
    let mut failed = UNREADABLE;
    let record = || {
        let outcome = log.record(&ranks.view(), [step, substep], sync != 0, early != 0);
        if outcome.as_ref().is_err_and(|error| error.cause == Cause::Restart) {
            failed = RESTARTED;
        }
        Ok(outcome?)
    };
    guard(record).map_or(failed, |()| 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_log_close(log: Box<Log>, ranks: &pm_internal_ranks) {
    let _ = guard(|| Ok(log.close(&ranks.view())?));
}
