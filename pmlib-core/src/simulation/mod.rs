//! Seeded simulations that check the figures against a known true energy.
#![allow(clippy::print_stdout, reason = "these are tests")]
mod costs;
mod heap;
mod job;
mod lab;
mod loads;
mod poller;
mod program;
mod random;
mod recordings;
mod score;
mod sensors;
