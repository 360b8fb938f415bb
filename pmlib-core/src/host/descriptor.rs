//! Our descriptors, kept out of the host program's way. It may close them, and get their numbers
//! for files of its own.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicI32, AtomicU64};
use std::time::Duration;

use super::identity::digest;
use super::thread::is_a_helper;
use crate::clock::{self, MILLISECOND, Nanos};

/// A loop over a few hundred descriptors takes tens of milliseconds if the kernel must grow the table.
const PAUSE_BEFORE_REOPENING: Nanos = 100 * MILLISECOND;

/// A file that is never taken for a standard stream, nor for the host's file of the same number.
pub struct GuardedFile {
    number: AtomicI32,
    identity: AtomicU64,
}

/// The same for all descriptors and paths of one file.
pub fn identity(metadata: &std::fs::Metadata) -> u64 {
    digest((metadata.dev(), metadata.ino()))
}

/// Moves a file to a number above 2. With a standard stream closed, a new file gets that stream's
/// number, and the host would use it.
pub fn above_the_standard_streams(file: File) -> io::Result<File> {
    if file.as_raw_fd() > libc::STDERR_FILENO {
        return Ok(file);
    }
    // SAFETY: this only duplicates an open descriptor.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 3) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: it is new, and so ours alone.
        moved => Ok(unsafe { File::from_raw_fd(moved) }),
    }
}

/// Gives this thread an empty table of descriptors, so that it can open and close files at any time
/// without meeting the host's. Before Linux 5.9 it does nothing.
pub fn take_own_table() {
    // SAFETY: with this flag, only the calling thread's copies are closed, and it uses none of them.
    unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) };
}

/// Call this before opening a file again that the host has closed.
///
/// The host may still be working through its descriptors. `open` takes the lowest free number, which
/// is the one that such a loop comes to next: its `dup2` would fail with `EBUSY`, or replace our new
/// file. So a helper gives the loop time to end. A thread of the host is not in that loop.
#[cold]
pub fn pause_before_reopening() {
    static PAUSE_ENDS: AtomicU64 = AtomicU64::new(0);
    if !is_a_helper() {
        return;
    }
    let now = clock::now();
    // One pause serves all the files that were closed together.
    if now > PAUSE_ENDS.load(Acquire) + PAUSE_BEFORE_REOPENING {
        PAUSE_ENDS.store(now + PAUSE_BEFORE_REOPENING, Release);
    }
    std::thread::sleep(Duration::from_nanos(PAUSE_ENDS.load(Acquire).saturating_sub(now)));
}

impl GuardedFile {
    pub fn new(file: File) -> io::Result<Self> {
        let file = above_the_standard_streams(file)?;
        let identity = identity(&file.metadata()?).into();
        Ok(Self { identity, number: file.into_raw_fd().into() })
    }

    pub fn identity(&self) -> u64 {
        self.identity.load(Acquire)
    }

    /// The file, whose number may be the host's by now. It is fit only for calls that change
    /// nothing.
    #[inline]
    pub fn unchecked(&self) -> ManuallyDrop<File> {
        // SAFETY: it is never closed through this, and a number that isn't open only gives errors.
        ManuallyDrop::new(unsafe { File::from_raw_fd(self.number.load(Acquire)) })
    }

    /// The file, or `EBADF` if the host has closed it.
    pub fn get(&self) -> io::Result<ManuallyDrop<File>> {
        let file = self.unchecked();
        let is_ours = match file.metadata() {
            Ok(found) => identity(&found) == self.identity(),
            // A device that is gone may not even say what it was.
            Err(error) => error.raw_os_error() != Some(libc::EBADF),
        };
        if is_ours { Ok(file) } else { Err(io::Error::from_raw_os_error(libc::EBADF)) }
    }

    /// Takes `new` in its place, while other threads may be reading it.
    pub fn replace(&self, new: File) -> io::Result<()> {
        let (old, new) = (self.number.load(Acquire), above_the_standard_streams(new)?);
        let identity = identity(&new.metadata()?);
        // It may have got the very number that the host closed.
        if new.as_raw_fd() != old && self.get().is_ok() {
            // SAFETY: both descriptors are ours, and the swap is atomic.
            if unsafe { libc::dup3(new.as_raw_fd(), old, libc::O_CLOEXEC) } < 0 {
                return Err(io::Error::last_os_error());
            }
        } else if self.number.compare_exchange(old, new.as_raw_fd(), AcqRel, Acquire).is_ok() {
            std::mem::forget(new);
        }
        self.identity.store(identity, Release);
        Ok(())
    }
}

impl Drop for GuardedFile {
    fn drop(&mut self) {
        drop(self.get().map(ManuallyDrop::into_inner));
    }
}
