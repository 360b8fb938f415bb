//! Why a recording can't be read.

use std::io;
use std::path::{Path, PathBuf};

use super::frame::VERSION;

/// A failure to read a recording. Damage that can be skipped is only a note in the report.
#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} holds no recording; make one with `pmlib run -o DIR` or PMLIB_OUTPUT=DIR", .0.display())]
    NoRecording(PathBuf),
    #[error("{} has format {version}, and this pmlib reads up to {VERSION}; use a newer one", path.display())]
    TooNew { path: PathBuf, version: u8 },
    #[error("{} is empty or too damaged to read", .0.display())]
    TooDamaged(PathBuf),
    #[error("{} is past a limit: it has more than {limit}", path.display())]
    TooLarge { path: PathBuf, limit: &'static str },
    #[error("{0}")]
    NoWindow(String),
}

impl RecordingError {
    pub(super) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Unreadable { path: path.to_owned(), cause }
    }
}
