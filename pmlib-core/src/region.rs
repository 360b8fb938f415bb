//! Named regions: mark a program's phases, and get each one's energy in a report.
//!
//! The first call starts measuring, as the `PMLIB_*` variables say. Regions nest and repeat, and
//! each thread nests on its own. With no sensor the calls still record time and work.
//!
//! ```
//! use pmlib_core::region;
//!
//! for _ in 0..3 {
//!     let _step = region::scope("step");
//!     // ... the work of one step ...
//!     region::add_work("flop", 2e9)?;
//! }
//! assert_eq!(region::so_far("step")?.calls, 3);
//! region::finish()?;
//! # Ok::<(), region::RegionError>(())
//! ```

use std::marker::PhantomData;

pub use crate::estimator::{Energy, Flags};
use crate::global;
pub use crate::marks::RegionError;
use crate::marks::{RangeId, StackDepth};
pub use crate::session::RegionSoFar;

/// Opens a region inside this thread's innermost open one.
#[inline]
pub fn begin(name: impl AsRef<[u8]>) -> Result<(), RegionError> {
    begin_at(name.as_ref(), StackDepth::here())
}

#[doc(hidden)]
#[inline]
pub fn begin_at(name: &[u8], depth: StackDepth) -> Result<(), RegionError> {
    if global::begin_quickly(name, depth) {
        return Ok(());
    }
    global::with_marker(None, |marker, clock| marker.begin(name, depth, || clock.now())).map(drop)
}

/// Closes this thread's innermost open region, which should have this name. If an outer one has it,
/// that one ends, and the error says that the order was wrong.
#[inline]
pub fn end(name: impl AsRef<[u8]>) -> Result<(), RegionError> {
    end_or_pop(Some(name.as_ref()), RegionError::NotInnermost)
}

/// Closes this thread's innermost open region, whatever its name.
#[inline]
pub fn pop() -> Result<(), RegionError> {
    end_or_pop(None, RegionError::NothingToPop)
}

#[inline]
fn end_or_pop(name: Option<&[u8]>, too_early: RegionError) -> Result<(), RegionError> {
    if global::end_quickly(name) {
        return Ok(());
    }
    global::with_marker(Some(too_early), |marker, clock| marker.end(name, clock.now())).map(drop)
}

/// A call that needn't nest with others, and may end on another thread.
///
/// ```
/// use pmlib_core::region::Range;
///
/// let timer = Range::begin_unnamed()?;
/// // ... the work ...
/// timer.end_as("advection")?;
/// # Ok::<(), pmlib_core::region::RegionError>(())
/// ```
#[must_use = "a range stays open until it is ended"]
#[derive(Debug)]
pub struct Range(RangeId);

impl Range {
    /// Opens a range under this thread's innermost open region.
    pub fn begin(name: impl AsRef<[u8]>) -> Result<Self, RegionError> {
        begin_range(Some(name.as_ref())).map(Self)
    }

    /// The same for one that gets its name from [`Self::end_as`].
    pub fn begin_unnamed() -> Result<Self, RegionError> {
        begin_range(None).map(Self)
    }

    /// Ends a range that has a name.
    pub fn end(self) -> Result<(), RegionError> {
        end_range(self.0, None)
    }

    /// Ends it, and names it unless it has a name.
    pub fn end_as(self, name: impl AsRef<[u8]>) -> Result<(), RegionError> {
        end_range(self.0, Some(name.as_ref()))
    }
}

#[doc(hidden)]
pub fn begin_range(name: Option<&[u8]>) -> Result<RangeId, RegionError> {
    let range = global::with_marker(None, |marker, clock| marker.begin_range(name, || clock.now()));
    // 0 would mean a failure.
    Ok(range?.unwrap_or(1))
}

#[doc(hidden)]
pub fn end_range(range: RangeId, name: Option<&[u8]>) -> Result<(), RegionError> {
    let too_early = Some(RegionError::UnknownRange);
    global::with_marker(too_early, |marker, clock| marker.end_range(range, name, clock.now()))
        .map(drop)
}

/// Adds work, such as `"flop"` or `"site"`, to this thread's innermost open region.
pub fn add_work(unit: impl AsRef<[u8]>, amount: f64) -> Result<(), RegionError> {
    if global::add_work_quickly(unit.as_ref(), amount) {
        return Ok(());
    }
    global::with_marker(Some(RegionError::NoneOpen), |marker, _| {
        marker.add_work(unit.as_ref(), amount)
    })
    .map(drop)
}

/// Opens a region until the value is dropped. If that is refused, the report says so.
#[inline]
pub fn scope(name: &str) -> Scope<'_> {
    // A refused region is ended too, or its namesake's end would be taken for this one's.
    let _ = begin_at(name.as_bytes(), StackDepth::ALWAYS_ENDED);
    Scope { name, stays_on_its_thread: PhantomData }
}

/// An open region, which ends when this is dropped.
#[must_use = "the region ends as soon as this is dropped"]
#[derive(Debug)]
pub struct Scope<'a> {
    name: &'a str,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Drop for Scope<'_> {
    #[inline]
    fn drop(&mut self) {
        let _ = end(self.name);
    }
}

/// The figures of the region at `path`, such as `step/halo`, without waiting. Its latest moments
/// may lack samples yet, and the energy is then flagged [`Flags::PROVISIONAL`].
pub fn so_far(path: &str) -> Result<RegionSoFar, RegionError> {
    figures(path, false)
}

/// The same once the sensors have shown every call that has ended.
pub fn settled(path: &str) -> Result<RegionSoFar, RegionError> {
    figures(path, true)
}

fn figures(path: &str, waits: bool) -> Result<RegionSoFar, RegionError> {
    if global::is_disabled() {
        return Ok(RegionSoFar {
            calls: 0,
            seconds: 0.0,
            energy: Energy::default(),
            simulated: false,
        });
    }
    global::running()?.ok_or(RegionError::UnknownPath)?.so_far(path, waits)
}

/// Settles the last samples, completes the recording and reports as `PMLIB_REPORT` says.
/// A process reports once.
pub fn finish() -> Result<(), RegionError> {
    global::finish_and_report()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_that_recurse_past_the_depth_limit_all_end() {
        fn recurse(depth: usize) {
            let _level = scope("r");
            if depth > 0 {
                recurse(depth - 1);
            }
        }
        recurse(300);
        assert!(matches!(add_work("flop", 1.0), Err(RegionError::NoneOpen)));
    }
}
