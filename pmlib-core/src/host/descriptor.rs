//! Descriptors that we write to, kept out of the host program's way.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;

/// A file that is never taken for a standard stream, nor for the host's file of the same number.
pub struct GuardedFile {
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

impl GuardedFile {
    pub fn new(mut file: File) -> io::Result<Self> {
        // With stderr closed, a new file gets its number, and the host would print into it.
        if file.as_raw_fd() <= libc::STDERR_FILENO {
            // SAFETY: this only duplicates an open descriptor.
            let moved = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 3) };
            if moved < 0 {
                return Err(io::Error::last_os_error());
            }
            // SAFETY: `moved` is new, and so ours alone.
            file = unsafe { File::from_raw_fd(moved) };
        }
        Ok(Self { identity: identity(&file)?, file: ManuallyDrop::new(file) })
    }

    pub fn get(&self) -> io::Result<&File> {
        let is_ours = identity(&self.file).is_ok_and(|identity| identity == self.identity);
        if is_ours {
            Ok(&self.file)
        } else {
            Err(io::Error::other("the program closed pmlib's descriptor"))
        }
    }
}

impl Drop for GuardedFile {
    fn drop(&mut self) {
        if self.get().is_ok() {
            // SAFETY: the file is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}
