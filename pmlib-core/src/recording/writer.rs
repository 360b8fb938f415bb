//! Appends to a node's recording.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::temporary::is_missing_temporary_folder;
use crate::host::descriptor::{GuardedFile, identity};

const EXTENSION: &str = "pmrec";

/// Whether the name is a recording's. The file is not opened.
pub fn is_a_recording(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
}

/// One process's handle on its node's file, to which others may append too.
pub struct Writer {
    /// `None` for a missing temporary folder. All frames are then dropped.
    file: Option<GuardedFile>,
    bytes_written: u64,
}

impl Writer {
    /// The file for `host`'s part of `run`: `<run>@<host>.pmrec`.
    pub fn path(folder: &Path, run: &str, host: &str) -> PathBuf {
        folder.join(format!("{}{}.{EXTENSION}", Self::name_prefix(run), file_name_part(host)))
    }

    pub(super) fn name_prefix(run: &str) -> String {
        file_name_part(run) + "@"
    }

    /// Makes the folder if need be, unless it is a temporary one. An existing file is only added
    /// to.
    pub fn open(path: &Path) -> io::Result<Self> {
        let folder = path.parent().unwrap_or(path);
        if is_missing_temporary_folder(folder) {
            return Ok(Self { file: None, bytes_written: 0 });
        }
        fs::create_dir_all(folder)?;
        // Without O_NONBLOCK a FIFO of that name would hold us for ever.
        let file = OpenOptions::new()
            .append(true)
            .create(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        Ok(Self { file: Some(GuardedFile::new(file)?), bytes_written: 0 })
    }

    /// Whole frames go in one write, so that those of other processes don't land inside them.
    pub fn append(&mut self, frames: &[u8]) -> io::Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        file.get()?.write_all(frames)?;
        self.bytes_written += frames.len() as u64;
        Ok(())
    }

    /// Whether the host program has closed our descriptor.
    pub(crate) fn was_closed(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.get().is_err())
    }

    /// Fails if what was written can no longer be found at `path`.
    pub(crate) fn check(&self, path: &Path) -> Result<(), String> {
        let is_kept = |file: &GuardedFile| match fs::metadata(path) {
            Ok(found) => identity(&found) == file.identity() && found.len() >= self.bytes_written,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        };
        let lost = || format!("{} was removed or cut short while the job ran", path.display());
        if self.file.as_ref().is_none_or(is_kept) { Ok(()) } else { Err(lost()) }
    }
}

/// `name` as it is safe in a file's name. A checksum keeps distinct names distinct.
pub(super) fn file_name_part(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if name.len() <= 100 && name.chars().all(is_plain) {
        return name.to_owned();
    }
    let plain: String = name.chars().filter(|&c| is_plain(c)).take(80).collect();
    format!("{plain}-{:08x}", crc32fast::hash(name.as_bytes()))
}
