//! What can go wrong with a region call.

use super::marker::MAX_TASKS;
use super::name::MAX_NAME_BYTES;
use super::ranges::MAX_OPEN_RANGES;
use super::registry::{MAX_DEPTH, MAX_PATH_BYTES, MAX_PATHS};
use crate::Error;

/// Why a region call failed. The report mentions a program's own mistakes too.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[non_exhaustive]
pub enum RegionError {
    /// A name or unit is empty or too long.
    #[error("a region's name or a unit of work must have 1 to {MAX_NAME_BYTES} bytes")]
    BadName,
    /// The name isn't that of this thread's innermost open region. If it is that of an outer one,
    /// that region has still ended.
    #[error(
        "the region to end is not this thread's innermost open one; end regions in reverse order on the thread that began them, or use ranges"
    )]
    NotInnermost,
    /// There is no region for a pop to end.
    #[error("this thread has no region open")]
    NothingToPop,
    /// The range isn't open.
    #[error(
        "no range with this number is open; end each once, with the number that its begin gave"
    )]
    UnknownRange,
    /// A range got no name.
    #[error("a range needs a name, at its begin or at its end")]
    UnnamedRange,
    /// A thread has too many ranges open.
    #[error("a thread has at most {MAX_OPEN_RANGES} ranges open; is an end missing?")]
    TooManyRanges,
    /// Too many of a Python program's tasks have regions open.
    #[error("at most {MAX_TASKS} tasks can have regions open at once; mark one around them all")]
    TooManyTasks,
    /// The measurement is not this process's.
    #[error("this process has no such measurement; it was freed, or begun before a fork")]
    UnknownMeasurement,
    /// A measurement's figures are gone.
    #[error(
        "the measurement's figures were not kept; read or free earlier measurements, and check that /dev/shm has room"
    )]
    LostMeasurement,
    /// Work was added outside all regions.
    #[error("work can be added only while this thread has a region open")]
    NoneOpen,
    /// An amount of work is negative, not a number, or absurdly large.
    #[error("an amount of work must be a number from 0 to 1e100")]
    BadAmount,
    /// Regions nest too deeply.
    #[error(
        "regions nest at most {MAX_DEPTH} deep, in a path of at most {MAX_PATH_BYTES} bytes; is an end missing?"
    )]
    TooDeep,
    /// There are too many different paths.
    #[error(
        "a process has at most {MAX_PATHS} different regions; keep step numbers out of their names"
    )]
    TooManyRegions,
    /// A region has too many units of work.
    #[error("a region has at most 8 units of work")]
    TooManyUnits,
    /// No region has the path asked for.
    #[error(
        "no region has this path; a path is the names of a region's ancestors and its own, joined by /"
    )]
    UnknownPath,
    /// The process has already reported.
    #[error("this process has finished measuring, and reports only once")]
    Finished,
    /// A `PMLIB_*` variable is not understood.
    #[error(transparent)]
    Setting(&'static Error),
    /// The report or the recording could not be written.
    #[error("{0}")]
    Output(&'static str),
}
