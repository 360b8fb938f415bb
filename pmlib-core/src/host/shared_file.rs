//! A file in `/dev/shm` that only its owner can use, with locks that die with their process.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::descriptor::{GuardedFile, identity, pause_before_reopening};

const FOLDER: &str = "/dev/shm";
/// Offsets are multiples of this, the largest page size that we run on.
pub const PAGE_WORDS: usize = (64 << 10) / 8;

fn user() -> libc::uid_t {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}

fn prefix() -> String {
    format!("pmlib-{}-", user())
}

/// A group's file. Its locks are POSIX ones, on single bytes. A forked child inherits none, and a
/// process loses them all when it closes any descriptor for the file, so it must open the file only
/// once.
pub struct SharedFile {
    file: GuardedFile,
    path: PathBuf,
}

impl SharedFile {
    pub fn open(name: &str) -> io::Result<Self> {
        Self::open_path(Path::new(FOLDER).join(prefix() + name), true)
    }

    fn options() -> OpenOptions {
        let mut options = OpenOptions::new();
        options
            .read(true)
            .write(true)
            .mode(0o600)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        options
    }

    fn open_path(path: PathBuf, create: bool) -> io::Result<Self> {
        let file = Self::options().create(create).open(&path)?;
        let found = file.metadata()?;
        if !found.is_file()
            || found.uid() != user()
            || found.mode() & 0o077 != 0
            || found.nlink() > 1
        {
            return Err(io::Error::other(format!(
                "{} is not a private file of this user",
                path.display()
            )));
        }
        Ok(Self { file: GuardedFile::new(file)?, path })
    }

    /// Removes this user's other files that no process holds a lock on.
    pub fn clear_abandoned(&self) {
        let prefix = prefix();
        for entry in fs::read_dir(FOLDER).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix)
                && entry.path() != self.path
                && let Ok(other) = Self::open_path(entry.path(), false)
                && other.set_lock(libc::F_WRLCK, 0, 0)
            {
                other.remove();
            }
        }
    }

    /// Opens it again if the host has closed it, which also took all of our locks. True if it did.
    pub fn reopen_if_closed(&self) -> bool {
        if self.file.get().is_ok() {
            return false;
        }
        pause_before_reopening();
        let is_same =
            |new: &File| new.metadata().is_ok_and(|it| identity(&it) == self.file.identity());
        let reopened = Self::options().open(&self.path).ok().filter(is_same);
        reopened.is_some_and(|new| self.file.replace(new).is_ok())
    }

    /// Whether its name still leads to it.
    pub fn is_linked(&self) -> bool {
        self.file.get().and_then(|file| file.metadata()).is_ok_and(|found| found.nlink() > 0)
    }

    pub fn is_empty(&self) -> bool {
        self.file.get().and_then(|file| file.metadata()).is_ok_and(|found| found.len() == 0)
    }

    pub fn remove(&self) {
        if self.is_linked() {
            let _ = fs::remove_file(&self.path);
        }
    }

    fn control(
        &self,
        command: libc::c_int,
        kind: libc::c_int,
        start: usize,
        length: usize,
    ) -> Option<libc::flock> {
        // SAFETY: `flock` is plain data.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        (lock.l_type, lock.l_start, lock.l_len) = (kind as _, start as _, length as _);
        // SAFETY: the descriptor is open, and `lock` is what both commands take.
        let status = unsafe { libc::fcntl(self.file.get().ok()?.as_raw_fd(), command, &mut lock) };
        (status == 0).then_some(lock)
    }

    fn set_lock(&self, kind: libc::c_int, start: usize, length: usize) -> bool {
        self.control(libc::F_SETLK, kind, start, length).is_some()
    }

    pub fn try_lock(&self, byte: usize) -> bool {
        self.set_lock(libc::F_WRLCK, byte, 1)
    }

    pub fn unlock(&self, byte: usize) {
        self.set_lock(libc::F_UNLCK, byte, 1);
    }

    /// Whether another process may hold a lock on any of `count` bytes.
    pub fn is_locked(&self, first: usize, count: usize) -> bool {
        self.control(libc::F_GETLK, libc::F_WRLCK, first, count)
            .is_none_or(|it| it.l_type != libc::F_UNLCK as libc::c_short)
    }

    /// Maps `words` words from word `offset` on. They are 0 until someone writes them.
    pub fn map(&self, offset: usize, words: usize) -> io::Result<Words> {
        let descriptor = self.file.get()?.as_raw_fd();
        if file_size_limit() < (offset + words) as u64 * 8 {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        // Reserved now, because touching a page that a full /dev/shm can't supply raises SIGBUS.
        // SAFETY: the descriptor is open.
        match unsafe { libc::posix_fallocate(descriptor, (offset * 8) as _, (words * 8) as _) } {
            0 => {}
            code => return Err(io::Error::from_raw_os_error(code)),
        }
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: this makes a new mapping wherever the kernel likes.
        let start = unsafe {
            libc::mmap(
                ptr::null_mut(),
                words * 8,
                access,
                libc::MAP_SHARED,
                descriptor,
                (offset * 8) as _,
            )
        };
        match NonNull::new(start.cast()) {
            Some(first) if start != libc::MAP_FAILED => {
                Ok(Words(Storage::Mapped(NonNull::slice_from_raw_parts(first, words))))
            }
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Growing a file past this would raise SIGXFSZ in the host.
fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

/// Atomic words, shared with other processes or not.
pub struct Words(Storage);

/// Where [`Words`] lie: in a shared file, or on the heap.
enum Storage {
    Mapped(NonNull<[AtomicU64]>),
    Private(Box<[AtomicU64]>),
}

// SAFETY: the memory is only ever reached as atomics, and is unmapped only on drop.
unsafe impl Send for Words {}
// SAFETY: as above.
unsafe impl Sync for Words {}

impl Words {
    pub fn private(count: usize) -> Self {
        // Zeroed by the kernel, so that pages that are never used take no memory.
        let zeros = Box::into_raw(vec![0_u64; count].into_boxed_slice());
        const { assert!(align_of::<u64>() == align_of::<AtomicU64>()) };
        // SAFETY: the two types have the same size, alignment and valid values.
        Self(Storage::Private(unsafe { Box::from_raw(zeros as *mut [AtomicU64]) }))
    }
}

impl Deref for Words {
    type Target = [AtomicU64];

    fn deref(&self) -> &[AtomicU64] {
        match &self.0 {
            // SAFETY: the mapping is aligned and lives as long as `self`, and any bits are a valid word.
            Storage::Mapped(words) => unsafe { words.as_ref() },
            Storage::Private(words) => words,
        }
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        if let Storage::Mapped(words) = self.0 {
            // SAFETY: this is the whole of our own mapping, and no borrow of it is left.
            unsafe { libc::munmap(words.as_ptr().cast(), words.len() * 8) };
        }
    }
}

/// Stores `bytes` in as many of `words` as they take.
pub fn store_bytes<'a>(words: impl IntoIterator<Item = &'a AtomicU64>, bytes: &[u8]) {
    for (chunk, word) in bytes.chunks(8).zip(words) {
        let mut padded = [0; 8];
        padded[..chunk.len()].copy_from_slice(chunk);
        word.store(u64::from_le_bytes(padded), Relaxed);
    }
}

/// The first `length` bytes in `words`, or as many as there are.
pub fn load_bytes<'a>(words: impl IntoIterator<Item = &'a AtomicU64>, length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length.next_multiple_of(8));
    let words = words.into_iter().take(length.div_ceil(8));
    words.for_each(|word| bytes.extend_from_slice(&word.load(Relaxed).to_le_bytes()));
    bytes.truncate(length);
    bytes
}
