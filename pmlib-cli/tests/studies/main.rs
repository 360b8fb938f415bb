//! The study commands and the table reader, called as a user calls them.

#[path = "../../../tests/support/mod.rs"]
mod support;

mod calls;
mod compare;
mod counters;
mod import;
mod logs;
mod meter_logs;
mod model;
mod node;
mod payback;
mod peak;
mod runs;
mod skeleton;
mod sweep;
mod tables;
