//! Reading sysfs: attributes that stay open for the hot path, and one-off reads for discovery.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::text::parse_reading;
use crate::host::descriptor::{GuardedFile, pause_before_reopening};
use crate::host::identity::unique_number;
use crate::sensor::{ChannelReader, Raw, ReadError};

/// Room for two 64-bit numbers and their units.
const READING_BYTES: usize = 64;
const LABEL_BYTES: usize = 256;
/// Cray's driver may answer EAGAIN, for a time that nobody has published.
const RETRIES: usize = 10;

/// Lists where an attribute may be now that its device has been bound again.
pub type Finder = Box<dyn Fn() -> Vec<PathBuf> + Send + Sync>;

/// An open file that holds one number.
pub struct Attribute {
    file: GuardedFile,
    /// `pread` leaves a descriptor's offset alone, so ours is set to this random number, by which
    /// we know it again. With cold caches, asking for it costs a fifth of what `fstat` does.
    tag: u64,
    /// A digest of the last text that was certainly this file's.
    known_text: AtomicU64,
    unit: Option<u8>,
    finder: Finder,
}

impl Attribute {
    /// `unit` is the letter that may follow the number.
    pub fn open(path: &Path, unit: Option<u8>) -> Result<Self, ReadError> {
        // Sysfs takes offsets below 2 GiB.
        let (home, tag) = (path.to_owned(), (1 << 30) + unique_number() % (1 << 30));
        let file = GuardedFile::new(tagged(open(path)?, tag)).map_err(os_error)?;
        let finder = Box::new(move || vec![home.clone()]);
        Ok(Self { file, tag, known_text: 0.into(), unit, finder })
    }

    /// For a file that may come back under another path.
    pub fn found_again_by(self, finder: Finder) -> Self {
        Self { finder, ..self }
    }

    /// One `pread`, whose text goes to `parse`.
    #[inline]
    pub fn parse<T>(
        &self,
        parse: impl FnOnce(&[u8]) -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        parse(self.text(&mut [MaybeUninit::uninit(); READING_BYTES])?)
    }

    /// The host may have closed the descriptor, and opened a file of its own under that number.
    /// Asking costs a system call, so that is done only when the text changes.
    #[inline]
    pub fn text<'a>(&self, buffer: &'a mut [MaybeUninit<u8>]) -> Result<&'a [u8], ReadError> {
        let mix = |sum: u64, &byte: &u8| sum.rotate_left(7) ^ u64::from(byte);
        let text = read_start(&self.file.unchecked(), buffer);
        let (mut length, digest) = (text.map(<[u8]>::len), text.map(|it| it.iter().fold(1, mix)));
        if digest != Ok(self.known_text.load(Relaxed)) {
            match self.check_descriptor() {
                Ok(()) => self.known_text.store(digest.unwrap_or(0), Relaxed),
                Err(_) if self.reopen_closed() => {
                    length = read_start(&self.file.unchecked(), buffer).map(<[u8]>::len)
                }
                Err(error) => return Err(os_error(error)),
            }
        }
        // SAFETY: the last read filled in that many bytes.
        Ok(unsafe { std::slice::from_raw_parts(buffer.as_ptr().cast(), length?) })
    }

    #[inline]
    fn check_descriptor(&self) -> io::Result<()> {
        // SAFETY: this only asks for the offset, whoever's descriptor it is.
        let offset = unsafe { libc::lseek(self.file.unchecked().as_raw_fd(), 0, libc::SEEK_CUR) };
        if u64::try_from(offset) == Ok(self.tag) { Ok(()) } else { self.file.get().map(drop) }
    }

    #[cold]
    fn reopen_closed(&self) -> bool {
        pause_before_reopening();
        self.reopen()
    }

    #[cold]
    fn reopen(&self) -> bool {
        let found = (self.finder)().iter().flat_map(|path| open(path)).find(|new| !is_gone(new));
        found.is_some_and(|new| self.file.replace(tagged(new, self.tag)).is_ok())
    }
}

/// A file that can't seek is known again by its inode instead.
fn tagged(mut file: File, tag: u64) -> File {
    let _ = file.seek(SeekFrom::Start(tag));
    file
}

/// After any other error a descriptor is still good.
fn is_gone(file: &File) -> bool {
    matches!(
        read_start(file, &mut [MaybeUninit::uninit(); READING_BYTES]),
        Err(ReadError::Os(libc::ENODEV | libc::ENOENT | libc::ESTALE))
    )
}

impl ChannelReader for Attribute {
    fn read(&self) -> Result<Raw, ReadError> {
        self.parse(|text| parse_reading(text, self.unit))
    }

    fn recover(&self) -> bool {
        is_gone(&self.file.unchecked()) && self.reopen()
    }
}

/// Opens close-on-exec, and without waiting even if `path` is a FIFO or a terminal.
pub fn open(path: &Path) -> Result<File, ReadError> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    File::options().read(true).custom_flags(flags).open(path).map_err(os_error)
}

pub fn os_error(error: io::Error) -> ReadError {
    ReadError::Os(error.raw_os_error().unwrap_or(libc::EINVAL))
}

/// As much of the file's start as fits `buffer`. Sysfs makes a new value at each such read.
#[inline]
pub fn read_start<'a>(
    file: &File,
    buffer: &'a mut [MaybeUninit<u8>],
) -> Result<&'a [u8], ReadError> {
    let mut retries = 0;
    loop {
        // SAFETY: the pointer and the length are those of `buffer`, which is writable.
        let length =
            unsafe { libc::pread(file.as_raw_fd(), buffer.as_mut_ptr().cast(), buffer.len(), 0) };
        if let Ok(length) = usize::try_from(length) {
            // SAFETY: the kernel has filled in the first `length` bytes.
            return Ok(unsafe { std::slice::from_raw_parts(buffer.as_ptr().cast(), length) });
        }
        match os_error(io::Error::last_os_error()) {
            ReadError::Os(libc::EAGAIN | libc::EINTR) if retries < RETRIES => retries += 1,
            error => return Err(error),
        }
    }
}

/// A name or a label: the file's first line, trimmed. `None` if it is unreadable or blank.
pub fn label(path: impl AsRef<Path>) -> Option<String> {
    let mut buffer = [MaybeUninit::uninit(); LABEL_BYTES];
    let text = read_start(&open(path.as_ref()).ok()?, &mut buffer).ok()?;
    let line = text.split(|&byte| byte == b'\n' || byte == 0).next()?;
    Some(String::from_utf8_lossy(line).trim().to_owned()).filter(|line| !line.is_empty())
}

/// A number that describes a sensor, such as its range.
pub fn constant(path: impl AsRef<Path>) -> Option<u64> {
    label(path)?.parse().ok()
}

/// The names in a folder, with `hwmon2` before `hwmon10`.
pub fn list(folder: impl AsRef<Path>) -> Result<Vec<String>, ReadError> {
    let entries = fs::read_dir(folder).map_err(os_error)?;
    let mut names: Vec<_> = entries.flatten().flat_map(|it| it.file_name().into_string()).collect();
    names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    Ok(names)
}

/// The number in `name` between `prefix` and `suffix`.
pub fn numbered(name: &str, prefix: &str, suffix: &str) -> Option<u32> {
    let digits = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}
