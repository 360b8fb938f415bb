//! The arithmetic of the tuning studies.

pub mod payback;
