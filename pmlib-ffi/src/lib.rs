//! pmlib's C interface.
//!
//! To add a call, write it as a `#[unsafe(no_mangle)] extern "C"` function whose body is inside
//! one of the guards, run `make generate`, and add its name to `tests/installed/abi.txt`.
//! Doc comments on public items become the header's comments.

#![allow(non_camel_case_types, reason = "items carry their C names")]
#![allow(clippy::missing_safety_doc, reason = "`argument.rs` states the rules for all pointers")]
// A library that lives inside someone else's job never prints or exits.
#![deny(clippy::print_stdout, clippy::print_stderr, clippy::dbg_macro, clippy::exit)]

/// cbindgen:ignore
pub mod adapter;
pub mod argument;
pub mod catalogue;
pub mod classic;
/// cbindgen:ignore
mod copies;
pub mod guard;
/// cbindgen:ignore
mod heap;
pub mod measure;
/// cbindgen:ignore
pub mod mpi;
pub mod open;
/// cbindgen:ignore
pub mod python;
pub mod range;
pub mod region;
/// cbindgen:ignore
mod scorep;
pub mod status;
