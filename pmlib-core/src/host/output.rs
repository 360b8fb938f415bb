//! Writes a report without ever holding up or signalling the host.

use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::descriptor::identity;
use super::timed_thread::in_background;

/// A pipe that nobody reads is given up on soon, a slow file system later.
const STDERR_TIMEOUT: Duration = Duration::from_secs(2);
pub const FILE_TIMEOUT: Duration = Duration::from_secs(5);

pub fn write_stderr(text: String) -> io::Result<()> {
    in_background(STDERR_TIMEOUT, move || {
        standard_stream(libc::STDERR_FILENO).write_all(text.as_bytes())
    })
}

/// Not `std::io::stderr`, whose lock a fork may have left held.
fn standard_stream(number: RawFd) -> ManuallyDrop<File> {
    // SAFETY: it is never closed, and a number that isn't open only gives errors.
    ManuallyDrop::new(unsafe { File::from_raw_fd(number) })
}

pub fn write_file(path: PathBuf, text: String) -> io::Result<()> {
    in_background(FILE_TIMEOUT, move || {
        // Opening /dev/stdout, or the job's log by its name, would cut off what the job has printed.
        let identity = |found: fs::Metadata| identity(&found);
        let target = fs::metadata(&path).map(identity).ok();
        let mut streams =
            [libc::STDOUT_FILENO, libc::STDERR_FILENO].map(standard_stream).into_iter();
        match streams
            .find(|stream| target.is_some() && stream.metadata().map(identity).ok() == target)
        {
            Some(mut stream) => stream.write_all(text.as_bytes()),
            None => replace(&path, &text).or_else(|_| fs::write(&path, &text)),
        }
    })
}

/// Writes by an atomic rename, so that ranks that report to one name leave one whole report.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let draft = path.with_extension(format!("{:x}.tmp", super::identity::unique_number()));
    fs::write(&draft, text)
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}
