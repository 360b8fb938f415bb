//! What only the Python module calls. These exports are not for users.

use std::ffi::{c_char, c_int, c_ulonglong};

use pmlib_core::Settings;
use pmlib_core::internal::session::{
    StackDepth, close_task, is_disabled, open_task, start, with_task,
};

use crate::argument;
use crate::copies::in_first_copy;
use crate::guard::guard_status;
use crate::measure::{Request, ask};
use crate::region::{enough_memory, refusal};
use crate::status::{Failure, PM_ERROR_SETTING, PM_OK};

/// A task is a number from `pm_internal_task_open`, or 0 for the calling thread.
#[repr(C)]
pub(crate) enum Call<'a> {
    OpenTask { parent: c_int },
    CloseTask(c_int),
    Innermost(c_int),
    TaskMark { task: c_int, name: *const c_char, kind: TaskMark },
    Keys(&'a mut [c_ulonglong; 2]),
}

#[repr(C)]
pub(crate) enum TaskMark {
    Begin,
    End,
    Work { region: c_int, amount: f64 },
}

fn call(call: Call) -> c_int {
    // SAFETY: the exports' callers pass a C string.
    in_first_copy(|first| unsafe { (first.python)(call) })
}

/// A task whose regions lie under the region `parent`, or a status.
#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_task_open(parent: c_int) -> c_int {
    call(Call::OpenTask { parent })
}

#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_task_close(task: c_int) -> c_int {
    call(Call::CloseTask(task))
}

/// The number of the task's innermost open region, or a status.
#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_task_innermost(task: c_int) -> c_int {
    call(Call::Innermost(task))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_internal_task_begin(task: c_int, name: *const c_char) -> c_int {
    call(Call::TaskMark { task, name, kind: TaskMark::Begin })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_internal_task_end(task: c_int, name: *const c_char) -> c_int {
    call(Call::TaskMark { task, name, kind: TaskMark::End })
}

/// To one of the task's open regions. Another task may have gone on inside it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_internal_task_work(
    task: c_int,
    region: c_int,
    unit: *const c_char,
    amount: f64,
) -> c_int {
    call(Call::TaskMark { task, name: unit, kind: TaskMark::Work { region, amount } })
}

/// Starts measuring, and gives two keys: that of the node, and that of the account on it.
#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_keys(keys: &mut [c_ulonglong; 2]) -> c_int {
    call(Call::Keys(keys))
}

#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_measure_summary(
    measurement: c_ulonglong,
    first: &mut *const u8,
    length: &mut usize,
) -> c_int {
    ask(measurement, Request::Summary(first, length))
}

/// Once a measurement has been given summaries, its report is their sum.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_internal_measure_add_node(
    measurement: c_ulonglong,
    first: *const u8,
    length: usize,
) -> c_int {
    ask(measurement, Request::AddNode(first, length))
}

/// Tells a `PMLIB_*` variable that is not understood from a missing sensor, which `pm_init` doesn't.
#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_check_settings() -> c_int {
    let failure = |error| Failure::formatted(PM_ERROR_SETTING, error);
    guard_status(|| {
        if is_disabled() { Ok(PM_OK) } else { Settings::from_env().map(|_| PM_OK).map_err(failure) }
    })
}

pub(crate) unsafe extern "C" fn call_here(call: Call) -> c_int {
    guard_status(|| match call {
        Call::OpenTask { parent } => {
            enough_memory()?;
            Ok(open_task(parent as usize)? as c_int)
        }
        Call::CloseTask(task) => {
            close_task(task as usize);
            Ok(PM_OK)
        }
        Call::Innermost(task) => {
            let region = with_task(task as usize, |marker, _| Ok(marker.innermost_region()))?;
            Ok(region.unwrap_or(0) as c_int)
        }
        Call::TaskMark { task, name, kind } => {
            // SAFETY: the caller passes a C string.
            let name = unsafe { argument::text(name) }?;
            let marked = with_task(task as usize, |marker, now| match kind {
                TaskMark::Begin => marker.begin(name, StackDepth::ALWAYS_ENDED, || now),
                TaskMark::End => marker.end(Some(name), now),
                TaskMark::Work { region, amount } => {
                    marker.add_work_to(region as usize, name, amount)
                }
            });
            marked.map(|_| PM_OK).map_err(|error| refusal(name, error))
        }
        Call::Keys(_) if is_disabled() => Ok(PM_OK),
        Call::Keys(keys) => {
            let session = start(None)?;
            *keys = [session.header().node_key(), session.account_key()];
            Ok(PM_OK)
        }
    })
}
