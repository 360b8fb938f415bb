//! Markers for tasks that take turns on one thread, as asyncio's do. Each task nests on its own and
//! is a worker, as a thread is.

use std::sync::Mutex;

use super::state::{is_disabled, start};
use super::threads::with_marker;
use crate::clock::{self, Nanos};
use crate::host::fork::PerProcess;
use crate::host::lock;
use crate::marks::{MAX_TASKS, Marker, RegionError};
use crate::occupancy::RegionId;

/// Counts from 1. 0 stands for the calling thread itself.
pub type TaskId = usize;

/// All tasks' markers, by id less 1, and the ids that are free again.
#[derive(Default)]
struct Tasks {
    markers: Vec<Marker>,
    idle: Vec<TaskId>,
}

fn tasks() -> &'static Mutex<Tasks> {
    static TASKS: PerProcess<Mutex<Tasks>> = PerProcess::new();
    TASKS.get_or_init(Mutex::default)
}

/// A task whose next region will lie under `parent`.
pub fn open_task(parent: RegionId) -> Result<TaskId, RegionError> {
    if is_disabled() {
        return Ok(0);
    }
    let (session, mut tasks) = (start(None)?, lock(tasks()));
    if tasks.idle.is_empty() && tasks.markers.len() == MAX_TASKS {
        return Err(tasks.markers[0].refuse(RegionError::TooManyTasks, b"a task"));
    }
    let task = tasks.idle.pop().unwrap_or_else(|| {
        tasks.markers.push(session.new_task_marker());
        tasks.markers.len()
    });
    tasks.markers[task - 1].go_under(parent);
    Ok(task)
}

/// Calls `mark` with the task's marker and the time. `None` if pmlib is disabled.
pub fn with_task<T>(
    task: TaskId,
    mark: impl FnOnce(&mut Marker, Nanos) -> Result<T, RegionError>,
) -> Result<Option<T>, RegionError> {
    let Some(index) = task.checked_sub(1) else {
        return with_marker(None, |marker, clock| mark(marker, clock.now()));
    };
    start(None)?;
    let mut tasks = lock(tasks());
    mark(tasks.markers.get_mut(index).ok_or(RegionError::NoneOpen)?, clock::now()).map(Some)
}

/// Lets another task have its marker.
pub fn close_task(task: TaskId) {
    let mut tasks = lock(tasks());
    if let Some(marker) = tasks.markers.get_mut(task.wrapping_sub(1)) {
        marker.abandon(clock::now());
        tasks.idle.push(task);
    }
}
