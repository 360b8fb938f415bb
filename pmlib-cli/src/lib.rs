//! The inside of the `pmlib` command. It is a library only so that tests, benchmarks and fuzzers
//! can call it, and it changes without notice.

#![doc(hidden)]
// The print macros panic on a closed pipe or a full disk: use `output` instead.
#![deny(clippy::print_stdout, clippy::print_stderr, clippy::dbg_macro)]

mod arguments;
mod commands;
pub mod export;
mod inspect;
mod output;
pub mod page;
mod recordings;
pub mod study;
pub mod table;
mod window;
mod wrapper;

use std::process::ExitCode;

use clap::Parser;

/// Runs the command line. The status is 2 for a wrong call and 1 for any other failure.
///
/// Nothing here touches signals, descriptors or the environment: `pmlib run` hands them on as
/// they came.
pub fn main() -> ExitCode {
    commands::Cli::parse().command.run().unwrap_or_else(|error| {
        output::error(&error);
        ExitCode::FAILURE
    })
}

/// Property tests that try the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
