//! Recordings of format 1, which hold each process's figures and not the evidence for them.

mod figures;
mod merge;
mod overlap_sample;
mod process_shares;
mod summary;
mod totals;

pub use figures::{DomainFigures, Figures, RegionFigures};
