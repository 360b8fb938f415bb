//! Gives each thread a marker, and takes it back when the thread ends.

use std::cell::Cell;
use std::ffi::c_void;
use std::panic::catch_unwind;
use std::ptr;
use std::sync::Mutex;

use super::state::{has_started, is_disabled, start};
use crate::host::fork::{PerProcess, fork_count};
use crate::host::identity::is_main_thread;
use crate::host::lock;
use crate::host::thread::ExitKey;
use crate::marks::{CounterClock, Marker, RegionError, StackDepth, kernel_trusts_the_counter};

/// What the process needs to give its threads markers.
struct ThreadMarkers {
    /// Markers of threads that have ended, so that memory doesn't grow with their number.
    idle: Mutex<Vec<ThreadState>>,
    exit: Option<ExitKey>,
    uses_counter: bool,
}

/// What a thread that marks regions owns.
struct ThreadState {
    marker: Marker,
    clock: CounterClock,
    /// The fork count when it was made, so that a forked child doesn't use its parent's.
    forks: u64,
}

thread_local! {
    /// It has no destructor, so it still works in `atexit` handlers.
    static THREAD: Cell<*mut ThreadState> = const { Cell::new(ptr::null_mut()) };
}

fn threads() -> &'static ThreadMarkers {
    static THREADS: PerProcess<ThreadMarkers> = PerProcess::new();
    THREADS.get_or_init(|| ThreadMarkers {
        idle: Mutex::default(),
        exit: ExitKey::new(at_thread_exit),
        uses_counter: kernel_trusts_the_counter(),
    })
}

/// This thread's state, if it has one and the process is measuring.
///
/// # Safety
/// The reference is dropped before this thread asks again.
#[inline(always)]
unsafe fn own_state() -> Option<&'static mut ThreadState> {
    // SAFETY: the state is this thread's alone, and is freed only at its exit.
    let state = unsafe { THREAD.get().as_mut() }?;
    (state.forks == fork_count() && !state.marker.is_closed()).then_some(state)
}

/// The fast path, which never changes `errno`. It does nothing and returns false where more is
/// needed: at a thread's first call for a name, at a mistake, or to trace the call.
#[inline(always)]
pub fn begin_quickly(name: &[u8], depth: StackDepth) -> bool {
    // SAFETY: a marker never calls back here.
    let Some(ThreadState { marker, clock, .. }) = (unsafe { own_state() }) else { return false };
    marker.begin_quickly(name, depth, || clock.now())
}

/// The same for an end. With no name, it is that of the innermost region.
#[inline(always)]
pub fn end_quickly(name: Option<&[u8]>) -> bool {
    // SAFETY: a marker never calls back here.
    let Some(ThreadState { marker, clock, .. }) = (unsafe { own_state() }) else { return false };
    marker.end_quickly(name, || clock.now())
}

/// The same for work.
#[inline(always)]
pub fn add_work_quickly(unit: &[u8], amount: f64) -> bool {
    // SAFETY: a marker never calls back here.
    unsafe { own_state() }.is_some_and(|state| state.marker.add_work_quickly(unit, amount))
}

/// Calls `mark` with this thread's marker and clock. Before the start it fails with `too_early`, if
/// given. `None` if pmlib is disabled.
#[cold]
pub fn with_marker<T>(
    too_early: Option<RegionError>,
    mark: impl FnOnce(&mut Marker, &mut CounterClock) -> Result<T, RegionError>,
) -> Result<Option<T>, RegionError> {
    // SAFETY: `mark` doesn't call back here.
    let state = match unsafe { own_state() } {
        Some(state) => state,
        None if is_disabled() => return Ok(None),
        None => adopt_a_marker(too_early)?,
    };
    mark(&mut state.marker, &mut state.clock).map(Some)
}

#[cold]
fn adopt_a_marker(too_early: Option<RegionError>) -> Result<&'static mut ThreadState, RegionError> {
    if let Some(error) = too_early
        && !has_started()
    {
        return Err(error);
    }
    let (session, threads) = (start(None)?, threads());
    let idle = lock(&threads.idle).pop();
    let mut state = idle.unwrap_or_else(|| ThreadState {
        marker: session.new_marker(),
        clock: CounterClock::new(threads.uses_counter),
        forks: fork_count(),
    });
    state.marker.adopt(is_main_thread());
    let state = Box::into_raw(Box::new(state));
    THREAD.set(state);
    threads.exit.inspect(ExitKey::arm);
    // SAFETY: it comes from a box, and only this thread has it.
    Ok(unsafe { &mut *state })
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    let _ = catch_unwind(|| {
        let state = THREAD.replace(ptr::null_mut());
        // SAFETY: as in `own_state`.
        let is_ours = unsafe { state.as_ref() }.is_some_and(|state| state.forks == fork_count());
        if is_ours && start(None).is_ok() {
            // SAFETY: it came from `Box::into_raw`, and this thread no longer points to it.
            let mut state = unsafe { Box::from_raw(state) };
            state.marker.abandon(state.clock.now());
            lock(&threads().idle).push(*state);
        }
    });
}
