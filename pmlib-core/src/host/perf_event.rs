//! The `perf_event_open` system call, which the C library doesn't wrap.

use std::fs::File;
use std::io::{self, Read};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};

use libc::{c_int, c_long};

use super::descriptor::above_the_standard_streams;

/// What to count, in the kernel's own numbers.
#[derive(Debug, Clone, Copy, Default)]
pub struct PerfEvent {
    pub pmu_type: u32,
    pub code: u64,
    pub read_format: u64,
    /// The bit fields from `disabled` on, with that as bit 0.
    pub flags: u64,
}

/// The first version of `perf_event_attr`, which every kernel takes.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    pmu_type: u32,
    size: u32,
    code: u64,
    sampling: [u64; 2],
    read_format: u64,
    flags: u64,
    rest: [u64; 2],
}

impl PerfEvent {
    /// Counts all that runs on `cpu` or, with none, this thread wherever it runs.
    pub fn open(self, cpu: Option<u32>) -> io::Result<File> {
        const ANY: c_long = -1;
        const CLOSE_ON_EXEC: c_long = 8;
        let Self { pmu_type, code, read_format, flags } = self;
        let flags = if cfg!(target_endian = "big") { flags.reverse_bits() } else { flags };
        let size = size_of::<Attributes>() as u32;
        let mut attributes =
            Attributes { pmu_type, size, code, read_format, flags, ..Default::default() };
        let (process, cpu) = cpu.map_or((0, ANY), |cpu| (ANY, cpu as c_long));
        // SAFETY: `attributes` is writable and as large as it says.
        let descriptor = unsafe {
            libc::syscall(
                libc::SYS_perf_event_open,
                &mut attributes,
                process,
                cpu,
                ANY,
                CLOSE_ON_EXEC,
            )
        };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(unsafe { File::from_raw_fd(descriptor as c_int) })
    }
}

/// An event that is never mixed up with a file that the host opened under its number. All events
/// have one inode, so it goes by the kernel's id for it.
pub struct GuardedEvent {
    file: ManuallyDrop<File>,
    id: u64,
}

fn id_of(file: &File) -> io::Result<u64> {
    let (request, mut id) = (libc::_IOR::<*mut u64>(b'$'.into(), 7), 0_u64);
    // SAFETY: PERF_EVENT_IOC_ID writes one number, and other kinds of file refuse it.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), request, &mut id) };
    if status == 0 { Ok(id) } else { Err(io::Error::from_raw_os_error(libc::EBADF)) }
}

impl GuardedEvent {
    pub fn new(file: File) -> io::Result<Self> {
        let file = above_the_standard_streams(file)?;
        Ok(Self { id: id_of(&file)?, file: ManuallyDrop::new(file) })
    }

    fn is_ours(&self) -> bool {
        id_of(&self.file).is_ok_and(|id| id == self.id)
    }

    pub fn read(&self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.is_ours() {
            (&*self.file).read(bytes)
        } else {
            Err(io::Error::from_raw_os_error(libc::EBADF))
        }
    }
}

impl Drop for GuardedEvent {
    fn drop(&mut self) {
        if self.is_ours() {
            // SAFETY: the file is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}
