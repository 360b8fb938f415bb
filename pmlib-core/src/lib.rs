//! Measures the energy of a Linux node, and of a program's phases.

// A library that lives inside someone else's job never prints or exits.
#![deny(clippy::print_stdout, clippy::print_stderr, clippy::dbg_macro, clippy::exit)]

mod account;
mod annotations;
mod backend;
mod clock;
mod dynamics;
mod error;
mod estimator;
mod fault;
mod global;
mod group;
mod host;
#[doc(hidden)]
pub mod internal;
mod job;
mod launch;
mod load;
mod marks;
pub mod measure;
mod meter;
mod node;
mod occupancy;
mod odometer;
mod own_clock;
mod power;
mod probed;
mod process;
mod recording;
pub mod region;
mod report;
mod sampler;
mod sensor;
mod session;
mod settings;
mod sharing;
#[cfg(test)]
mod simulation;
mod timeline;
mod wire;

pub use error::Error;
pub use meter::{Consistency, Counter, Meter, Reading, Snapshot};
pub use node::Coverage;
pub use sensor::{Backend, Quantity};
pub use settings::Settings;
