//! The tuning studies' arithmetic, and the tables that they read.

pub mod align;
pub mod comparison;
pub mod counters;
pub mod idle;
pub mod launch;
pub mod meter_log;
pub mod meter_recording;
pub mod model;
pub mod payback;
pub mod plots;
pub mod power;
pub mod probe;
pub mod recorded;
pub mod statistics;
pub mod sweep;
pub mod trace;
pub mod watch;
pub mod workspace;

/// Notes as the lines above a recommendation.
pub fn note_lines(notes: &[String]) -> String {
    notes.iter().map(|note| format!("{}\n", crate::output::escaped(note))).collect()
}

/// A study's text: its tables, then its notes and recommendation.
pub fn with_verdict(tables: &[crate::output::Table], verdict: &str) -> String {
    tables.iter().map(|table| format!("{table}\n")).collect::<String>() + verdict.trim_start()
}

pub const SIMULATED: &str = "The figures are simulated from this machine's CPU load, not measured.";
