//! Where a wrapper records: the user's folder, or a temporary one.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pmlib_core::internal::host::{FILE_TIMEOUT, TimedThread, digest, host_name, in_background};
use pmlib_core::internal::recording::{Writer, temporary_folder_name};

/// The file that tells a node's wrappers that rank 0 is one of them.
const RANK_0_FILE: &str = "speaker";
/// Locked while a wrapper leaves, so that of two that leave together one is the last.
const LEAVING_LOCK: &str = "door";

/// Makes this node's file for `run`, to know before the job starts that it can be written.
/// Returns the folder's absolute path.
pub fn claim(folder: &Path, run: &str) -> io::Result<PathBuf> {
    let (folder, run) = (std::path::absolute(folder)?, run.to_owned());
    in_background(FILE_TIMEOUT, move || make_file(folder, &run))
}

fn make_file(folder: PathBuf, run: &str) -> io::Result<PathBuf> {
    if fs::metadata(&folder).is_ok_and(|found| !found.is_dir()) {
        return Err(io::Error::from_raw_os_error(libc::ENOTDIR));
    }
    fs::create_dir_all(&folder)?;
    check_room(&folder)?;
    Writer::open(&Writer::path(&folder, run, &host_name()))?;
    Ok(folder)
}

fn check_room(folder: &Path) -> io::Result<()> {
    let path = CString::new(folder.as_os_str().as_bytes())?;
    // SAFETY: `statvfs` is plain data, which the call fills in, and the path ends in NUL.
    let (status, disk) = unsafe {
        let mut disk = std::mem::zeroed();
        (libc::statvfs(path.as_ptr(), &mut disk), disk)
    };
    // Some file systems give no sizes at all.
    let is_full = status == 0 && disk.f_blocks > 0 && disk.f_bavail == 0;
    if is_full { Err(io::Error::from_raw_os_error(libc::ENOSPC)) } else { Ok(()) }
}

/// A private folder for the wrappers of one run on one node. Each holds a shared lock on it, and
/// whoever can get an exclusive one removes it.
pub struct TemporaryFolder {
    path: PathBuf,
    handle: Arc<File>,
    /// Set once this wrapper has left.
    departure: Option<Departure>,
}

/// What a wrapper found when it left the temporary folder.
#[derive(Clone, Copy, Default)]
struct Departure {
    was_last: bool,
    had_rank_0: bool,
}

fn user() -> libc::uid_t {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}

/// How our temporary folders' names start. It depends on the host, because a shared file system's
/// locks may hold only within a node.
fn prefix() -> String {
    temporary_folder_name(&format!("{:08x}-", digest((user(), host_name())) as u32))
}

fn try_lock(file: &File, kind: libc::c_int) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    let status = unsafe { libc::flock(file.as_raw_fd(), kind | libc::LOCK_NB) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Gives up after about a second: the holder may have been stopped.
fn lock(file: &File, kind: libc::c_int) -> io::Result<()> {
    for _ in 0..1000 {
        match try_lock(file, kind) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                std::thread::sleep(Duration::from_millis(1));
            }
            result => return result,
        }
    }
    Err(io::ErrorKind::TimedOut.into())
}

fn open_own(path: &Path) -> io::Result<File> {
    let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW;
    let handle = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
    let is_own = handle.metadata()?.uid() == user();
    if is_own { Ok(handle) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

impl TemporaryFolder {
    pub fn join(run: &str, is_rank_0: bool) -> Option<Self> {
        let name = format!("{}{:016x}", prefix(), digest(run));
        let places = [std::env::temp_dir(), "/tmp".into(), "/dev/shm".into()];
        places.into_iter().find_map(|place| {
            let path = std::path::absolute(place.join(&name)).ok()?;
            let join = move || {
                check_room(&place)?;
                // The last wrapper to leave may remove it meanwhile, so there are three tries.
                let temporary = Self::enter(&path)
                    .or_else(|_| Self::enter(&path))
                    .or_else(|_| Self::enter(&path))?;
                if is_rank_0 {
                    let _ = File::create(temporary.path.join(RANK_0_FILE));
                }
                Ok(temporary)
            };
            in_background(FILE_TIMEOUT, join).ok()
        })
    }

    fn enter(path: &Path) -> io::Result<Self> {
        let is_new = DirBuilder::new().mode(0o700).create(path).is_ok();
        let handle = open_own(path)?;
        if let Err(error) = lock(&handle, libc::LOCK_SH) {
            if is_new {
                let _ = fs::remove_dir(path);
            }
            return Err(error);
        }
        if fs::metadata(path)?.ino() != handle.metadata()?.ino() {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(Self { path: path.to_owned(), handle: handle.into(), departure: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the folders of wrappers that were killed. Nothing waits for it but the very end.
    pub fn clear_abandoned(&self) -> Option<TimedThread<()>> {
        let (prefix, place) = (prefix(), self.path.parent()?.to_owned());
        let clear = move || {
            for entry in fs::read_dir(place).into_iter().flatten().flatten() {
                if entry.file_name().as_bytes().starts_with(prefix.as_bytes())
                    && let Ok(handle) = open_own(&entry.path())
                    && try_lock(&handle, libc::LOCK_EX).is_ok()
                {
                    let _ = fs::remove_dir_all(entry.path());
                }
            }
        };
        TimedThread::start("pmlib-clearing", clear).ok()
    }

    /// Gives up the shared lock. Later calls return the same.
    fn leave(&mut self) -> Departure {
        let (path, handle) = (self.path.clone(), self.handle.clone());
        let leave = move || {
            let leaving = File::create(path.join(LEAVING_LOCK));
            let _ = leaving.as_ref().map(|leaving| lock(leaving, libc::LOCK_EX));
            // A failure also gives up the shared lock.
            let was_last = try_lock(&handle, libc::LOCK_EX).is_ok();
            Ok(Departure { was_last, had_rank_0: path.join(RANK_0_FILE).exists() })
        };
        *self
            .departure
            .get_or_insert_with(|| in_background(FILE_TIMEOUT, leave).unwrap_or_default())
    }

    /// Leaves the folder. True for one wrapper of a launch: the last to leave on rank 0's node.
    pub fn leave_and_elect_reporter(&mut self) -> bool {
        let Departure { was_last, had_rank_0 } = self.leave();
        was_last && had_rank_0
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        if self.leave().was_last {
            let path = self.path.clone();
            let _ = in_background(FILE_TIMEOUT, move || fs::remove_dir_all(path));
        }
    }
}
