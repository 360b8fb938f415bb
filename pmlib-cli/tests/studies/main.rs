//! The study commands and the table reader, called as a user calls them.

mod calls;
mod compare;
mod meter_logs;
mod model;
mod payback;
mod skeleton;
mod tables;
