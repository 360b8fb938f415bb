//! Measures the energy of a Linux node, and of a program's phases. It reads Cray's counters,
//! RAPL, NVIDIA, AMD and Intel GPUs and Jetson rails, and needs no root.
//!
//! ```
//! # // SAFETY: no other thread is running yet.
//! # unsafe { std::env::set_var("PMLIB_BACKENDS", "sim") };
//! # fn solve() { std::thread::sleep(std::time::Duration::from_secs(2)) }
//! use pmlib_core::{measure::Measurement, region};
//!
//! let mut measurement = Measurement::begin()?;
//! {
//!     let _phase = region::scope("solve");
//!     solve();
//! }
//! let report = measurement.report()?;
//! for (path, figures) in report.regions() {
//!     match figures.energy.joules {
//!         Some(joules) => println!("{path}: {joules:.0} J"),
//!         None => println!("{path}: too short for this sensor, or there is none"),
//!     }
//! }
//! # assert!(report.total().energy.joules > Some(150.0));
//! # Ok::<(), region::RegionError>(())
//! ```
//!
//! On a machine with no sensor, run it with `PMLIB_BACKENDS=sim` for simulated figures.
//!
//! | To | Use |
//! |---|---|
//! | Mark phases, and get a report on standard error at the end | [`region`] |
//! | Get the report on a part of the run as data | [`measure`] |
//! | Read the counters yourself | [`Meter`], with [`Settings`] to choose the sensors |
//!
//! A value that is not known is `None` or an error, never 0. Each [`region::Energy`] comes with a
//! 95 % interval, and with flags that say how far it can be trusted.

// Rustdoc sees the public items without `internal`, whose own need no documentation.
#![cfg_attr(doc, deny(missing_docs))]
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
#[cfg(not(doc))]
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
