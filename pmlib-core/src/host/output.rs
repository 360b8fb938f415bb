//! Writes a report without ever holding up or signalling the host.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::thread::Errand;

/// A pipe that nobody reads is given up on soon, a slow file system later.
const STDERR_PATIENCE: Duration = Duration::from_secs(2);
pub const FILE_PATIENCE: Duration = Duration::from_secs(30);

/// On a helper thread, where SIGPIPE and SIGXFSZ are blocked and a stuck write can be left behind.
pub fn in_background<T: Send + 'static>(
    patience: Duration,
    write: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    Errand::start("pmlib-report", write)?
        .finish(patience)
        .unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()))
}

pub fn write_stderr(text: String) -> io::Result<()> {
    in_background(STDERR_PATIENCE, move || {
        // Not through `std::io::stderr`, whose lock a fork may have left held.
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            // SAFETY: `rest` is readable for its length.
            let written =
                unsafe { libc::write(libc::STDERR_FILENO, rest.as_ptr().cast(), rest.len()) };
            rest = &rest[usize::try_from(written).map_err(|_| io::Error::last_os_error())?..];
        }
        Ok(())
    })
}

pub fn write_file(path: PathBuf, text: String) -> io::Result<()> {
    in_background(FILE_PATIENCE, move || replace(&path, &text).or_else(|_| fs::write(&path, &text)))
}

/// All at once, so that ranks that report to one name leave one whole report.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let draft = path.with_extension(format!("{:x}.tmp", super::identity::unique_number()));
    fs::write(&draft, text)
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}
