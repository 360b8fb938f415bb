//! Seeded simulations that check the figures against a known true energy. They run the real
//! markers, poller and estimator on a made-up clock.

#![allow(clippy::print_stdout, reason = "these are tests")]

mod heap;
mod job;
mod loads;
mod poller;
mod program;
pub mod random;
mod score;
mod script;
mod sensors;

mod accuracy;
mod bounds;
mod costs;
mod epochs;
mod gpus;
mod overlaps;
mod recordings;
mod refusals;
mod soak;
mod stalls;
mod threads;
mod windows;
mod workers;
