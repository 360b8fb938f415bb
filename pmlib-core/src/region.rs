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

use crate::clock::now;
pub use crate::estimator::{Energy, Flags};
use crate::global;
pub use crate::marks::RegionError;
pub use crate::session::RegionSoFar;

/// Opens a region inside this thread's innermost open one.
#[inline]
pub fn begin(name: impl AsRef<[u8]>) -> Result<(), RegionError> {
    if global::begin_quickly(name.as_ref()) {
        return Ok(());
    }
    global::with_marker(None, |marker| marker.begin(name.as_ref(), now))
}

/// Closes this thread's innermost open region, which must have this name.
#[inline]
pub fn end(name: impl AsRef<[u8]>) -> Result<(), RegionError> {
    if global::end_quickly(name.as_ref()) {
        return Ok(());
    }
    global::with_marker(Some(RegionError::NotInnermost), |marker| marker.end(name.as_ref(), now))
}

/// Adds work, such as `"flop"` or `"site"`, to this thread's innermost open region.
pub fn add_work(unit: impl AsRef<[u8]>, amount: f64) -> Result<(), RegionError> {
    if global::add_work_quickly(unit.as_ref(), amount) {
        return Ok(());
    }
    global::with_marker(Some(RegionError::NoneOpen), |marker| {
        marker.add_work(unit.as_ref(), amount)
    })
}

/// Opens a region until the value is dropped. If that is refused, the report says so.
#[inline]
pub fn scope(name: &str) -> Scope<'_> {
    // A refused region is ended too, or its namesake's end would be taken for this one's.
    let _ = begin(name);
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
    global::running()?.ok_or(RegionError::UnknownPath)?.so_far(path, false)
}

/// The same once the sensors have shown every call that has ended.
pub fn settled(path: &str) -> Result<RegionSoFar, RegionError> {
    global::running()?.ok_or(RegionError::UnknownPath)?.so_far(path, true)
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
