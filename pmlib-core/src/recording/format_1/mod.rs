//! Recordings of format 1, which hold each process's figures and not the evidence for them.

mod crowd;
mod figures;
mod merge;
mod sketch;
mod summary;
mod totals;

pub use figures::{DomainFigures, Figures, RegionFigures};
