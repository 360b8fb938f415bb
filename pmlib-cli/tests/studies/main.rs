//! The study commands and the table reader, called as a user calls them.

#[path = "../../../tests/support/mod.rs"]
mod support;

mod calls;
mod compare;
mod meter_logs;
mod model;
mod payback;
mod skeleton;
mod tables;
