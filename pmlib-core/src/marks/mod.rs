//! Notes when regions begin and end, at a cost of little more than the clock reads.
//!
//! Each thread writes only to its own lane. A collector turns the lanes into occupancy.

mod collector;
mod cursor;
mod lane;
mod last_words;
mod marker;
mod name;
mod registry;
mod slot;
mod tick;

pub use collector::Collector;
pub use last_words::LastWords;
pub use marker::Marker;
pub use registry::{MAX_DEPTH, MAX_PATH_BYTES, RegionError, Registry};
pub use tick::{Counts, Tick};
