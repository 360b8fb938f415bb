//! The tuning studies' arithmetic, and the tables that they read.

pub mod align;
pub mod comparison;
pub mod counters;
pub mod meter_log;
pub mod model;
pub mod payback;
pub mod peak;
pub mod probe;
pub mod statistics;
pub mod trace;

/// Notes as the lines above a recommendation.
pub fn note_lines(notes: &[String]) -> String {
    notes.iter().map(|note| format!("{}\n", crate::output::escaped(note))).collect()
}

pub const SIMULATED: &str = "The figures are simulated from this machine's CPU load, not measured.";
