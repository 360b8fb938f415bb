//! Notes when regions begin and end, at a cost of little more than the clock reads.
//!
//! Each thread has a [`Marker`], which writes only to that thread's log. On the accounting thread,
//! a [`Collector`] turns the logs into an [`Activity`]: occupancy and counts.

mod activity;
mod collector;
mod counter_clock;
mod cursor;
mod error;
mod marker;
mod missed_ends;
mod mistakes;
mod name;
mod parallel;
mod ranges;
mod registry;
mod shared_slots;
mod slot;
#[cfg(test)]
mod tests;
mod thread_log;
mod thread_region;
mod traced;

pub use activity::{Activity, Counts};
pub use collector::{Collector, RegionUse};
pub use counter_clock::{CounterClock, kernel_trusts_the_counter};
pub use error::RegionError;
pub use marker::{MAX_TASKS, Marker};
pub use name::OVERLAPPING_PART;
pub use ranges::RangeId;
pub use registry::{MAX_DEPTH, MAX_PATH_BYTES, Registry};
pub use shared_slots::SharedSlots;
pub use thread_region::StackDepth;
