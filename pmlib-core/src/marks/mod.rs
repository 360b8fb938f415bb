//! Notes when regions begin and end, at a cost of little more than the clock reads.
//!
//! Each thread writes only to its own lane. A collector turns the lanes into occupancy.

mod collector;
mod counter_clock;
mod cursor;
mod error;
mod lane;
mod last_words;
mod marker;
mod mistakes;
mod name;
mod node;
mod parallel;
mod ranges;
mod registry;
mod slips;
mod slot;
#[cfg(test)]
mod tests;
mod tick;
mod traced;

pub use collector::{Collector, RegionUse};
pub use counter_clock::{CounterClock, kernel_trusts_the_counter};
pub use error::RegionError;
pub use last_words::LastWords;
pub use marker::{MAX_TASKS, Marker};
pub use name::OVERLAPPING_PART;
pub use node::StackDepth;
pub use ranges::RangeId;
pub use registry::{MAX_DEPTH, MAX_PATH_BYTES, Registry};
pub use tick::{Counts, Tick};
