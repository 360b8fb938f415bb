//! Recordings: one append-only file for each node of a run. `docs/recording.md` has the format.

mod error;
mod folder;
mod format_1;
mod frame;
mod groups;
mod index;
mod liveness;
mod node_summary;
mod nth_call;
mod record;
mod recorded_account;
mod replay;
mod run_power;
mod run_summary;
mod stretches;
mod temporary;
mod window;
mod writer;

pub use error::RecordingError;
pub use folder::{Run, run_in, runs_in};
pub use format_1::{DomainFigures, Figures, RegionFigures};
pub use index::{NodeRecording, RecordedProcess, reading_progress};
pub use record::{Batch, Call, Calls, Record, Series, SeriesKind};
pub(crate) use record::{BatchHead, for_each_sample};
pub use replay::Event;
pub use run_summary::{summarise, summarise_within};
pub use stretches::RegionStretch;
pub use temporary::{is_missing_temporary_folder, temporary_folder_name};
pub use window::{Moment, WindowEnds};
pub use writer::{Writer, is_a_recording};
