//! The tuning studies: the runs that they make, the tables that they read, and their arithmetic.

pub mod align;
pub mod comparison;
pub mod counters;
pub mod difference;
pub mod findings;
pub mod idle;
mod inputs;
pub mod launch;
pub mod meter_log;
pub mod meter_recording;
pub mod model;
pub mod monitor;
pub mod payback;
pub mod plots;
pub mod power;
pub mod probe;
pub mod recorded;
pub mod short_runs;
mod statistics;
pub mod sweep;
mod trace;
pub mod workspace;
