//! From samples and the times of regions to energy per region. It is arithmetic only, shared by
//! live queries, reports and recordings. `docs/accuracy.md` explains the method.

mod amount;
mod crowd;
mod dead;
mod fit;
mod least_squares;
mod ledger;
mod sketch;
mod timetable;

pub use amount::{Amount, Energy, Flags, PLAUSIBLE};
pub use crowd::{Crowd, View};
pub use dead::dead_counters;
pub use ledger::Ledger;
pub use sketch::Sketch;
pub use timetable::{LIFE, OUTSIDE, Piece, RegionId, Timetable};
