//! Power over time, for reports, studies, pages, exports and Score-P alike. It is arithmetic only.
//!
//! Samples become steps, steps are summed over sensors and binned over nodes, and the peak is
//! taken from either. At each stage, time that was not measured is a gap and never low power.

mod bins;
mod node;
mod peak;
mod steps;
mod sum;

pub use bins::{Grid, Profile};
pub use node::NodePower;
pub use peak::{PEAK_WINDOW, Peak, PeakFinder, PeakWindow};
pub use steps::{Step, Stepper};
pub use sum::StepSum;
