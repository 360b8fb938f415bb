//! Recordings: one append-only file for each node of a run. `docs/recording.md` has the format.

mod error;
mod folder;
mod frame;
mod index;
mod node_summary;
mod record;
mod replay;
mod run_power;
mod run_summary;
mod writer;

pub use error::RecordingError;
pub use folder::{Run, run_in, runs_in};
pub use index::{NodeRecording, RecordedProcess};
pub use record::{Batch, Call, Calls, Record, Series, SeriesKind};
pub use replay::Event;
pub use run_summary::summarise;
pub use writer::{Writer, is_a_recording};
