//! Adapters that make regions of what other runtimes annotate, with a file for each runtime. MPI's
//! is `../mpi.c`. They call the process's one `libpmlib.so.0`, which holds none of this code.

// A library that lives inside someone else's job never prints or exits.
#![deny(clippy::print_stdout, clippy::print_stderr, clippy::dbg_macro, clippy::exit)]

mod kokkos;
mod names;
mod nvtx;
mod openmp;
mod regions;
mod roctx;
mod source_line;
