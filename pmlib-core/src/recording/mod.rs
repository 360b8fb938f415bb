//! Recordings: one append-only file for each node of a run. `docs/recording.md` has the format.

mod folder;
mod frame;
mod index;
mod record;
mod replay;
mod writer;

pub use folder::{RecordingError, Run, run_in, runs_in, summarise};
pub use index::{NodeRecording, RecordedProcess};
pub use record::{Batch, Call, Calls, Record, Series, SeriesKind};
pub use replay::Event;
pub use writer::Writer;
