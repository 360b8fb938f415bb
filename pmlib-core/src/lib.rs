//! Measures the energy of a Linux node, and of a program's phases.

// A library that lives inside someone else's job never prints or exits.
#![deny(clippy::print_stdout, clippy::print_stderr, clippy::dbg_macro, clippy::exit)]

mod account;
mod annotations;
mod backend;
mod clock;
mod dynamics;
#[warn(missing_docs)]
mod error;
mod estimator;
mod fault;
mod global;
mod group;
mod host;
mod job;
mod launch;
mod load;
mod marks;
#[warn(missing_docs)]
pub mod measure;
#[warn(missing_docs)]
mod meter;
mod node;
mod occupancy;
mod odometer;
mod own_clock;
mod power;
mod probed;
mod process;
mod recording;
#[warn(missing_docs)]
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

/// What `pmlib-ffi` and `pmlib-cli` of the same version need. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::account::{Ending, GroupNames, RegionTotals, Stretch, StretchHead, TeamStretch};
    pub use crate::annotations::{ANNOTATIONS, Annotations};
    pub use crate::backend::{parse_reading, parse_signed};
    pub use crate::clock::*;
    pub use crate::dynamics::{Dynamics, Limits};
    pub use crate::estimator::Amount;
    pub use crate::fault::FaultKind;
    pub use crate::global::{
        add_work_quickly, begin_quickly, close_task, end_quickly, finish, is_disabled, open_task,
        running, start, with_task,
    };
    pub use crate::host::errand::{Errand, in_background, in_background_while};
    pub use crate::host::fork::{PerProcess, fork_count};
    pub use crate::host::identity::{allowed_cores, digest, host_name, unique_number};
    pub use crate::host::output::FILE_PATIENCE;
    pub use crate::host::perf_event::PerfEvent;
    pub use crate::host::sanitizer::Unchecked;
    pub use crate::host::thread::{
        Helper, MaskedTraps, NoCancelling, explain_panic, is_a_helper, spawn_helper,
    };
    pub use crate::job::{Cause, JobError, Link, Log, Ranks, finish_job, merge_job, start_job};
    pub use crate::launch::{Extent, Launch};
    pub use crate::load::{Load, NodeLoad};
    pub use crate::marks::{Counts, StackDepth};
    pub use crate::meter::{CLASSIC_COUNTERS, Classic, flag};
    pub use crate::node::*;
    pub use crate::occupancy::{Occupancy, Piece, Track};
    pub use crate::odometer::*;
    pub use crate::own_clock::OwnClock;
    pub use crate::power::{
        Grid, PEAK_WINDOW, Peak, PeakFinder, Profile, Step, StepSum, Stepper, Window,
    };
    pub use crate::probed::Probed;
    pub use crate::process::{Header, Role};
    pub use crate::recording::*;
    pub use crate::report::*;
    pub use crate::sampler::Sampler;
    pub use crate::sensor::*;
    pub use crate::session::{Outcome, Purpose, Session};
    pub use crate::settings::{Config, GpuChoice, parse_duration};
    pub use crate::sharing::pieces_per_second;
    pub use crate::timeline::*;
    pub use crate::wire::{Malformed, Wire};
}
