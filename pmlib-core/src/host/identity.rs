//! Which node and process this is.

use std::ffi::CStr;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::clock;

pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the buffer is writable, and its last byte stays NUL.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name)
        .map_or(String::new(), |name| name.to_string_lossy().into_owned())
}

pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

/// The same for all of a node's processes, whatever containers they are in, and for no other node.
/// Mock nodes share a kernel: each `sysroot` is one, and simulated ones go by their names.
pub fn node_key(boot: &str, host: &str, sysroot: Option<&str>, is_simulated: bool) -> u64 {
    // An imported meter's log stands in the place of a boot id, which is 36 characters long.
    let goes_by_name = is_simulated || boot.len() < 36;
    digest((boot, sysroot, goes_by_name.then_some(host)))
}

pub fn program_name() -> String {
    let path = std::env::current_exe().unwrap_or_default();
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn process_group() -> i32 {
    // SAFETY: `getpgrp` has no preconditions.
    unsafe { libc::getpgrp() }
}

/// The cores that this thread may run on, in rising order.
pub fn allowed_cores() -> Vec<usize> {
    allowed_cores_of(0)
}

/// The same for another process's main thread. Empty if it is gone.
pub fn allowed_cores_of(pid: u32) -> Vec<usize> {
    let mut mask = [0u64; 128];
    // SAFETY: the size is that of the mask, which is writable.
    unsafe { libc::sched_getaffinity(pid as _, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    let words = mask.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
    (0..words * 64).filter(|core| mask[core / 64] >> (core % 64) & 1 == 1).collect()
}

/// A hash that is the same in every process that runs this build. Never 0.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish().max(1)
}

pub fn unique_number() -> u64 {
    digest((std::process::id(), clock::now(), clock::unix_now()))
}

pub fn is_main_thread() -> bool {
    // SAFETY: both calls only return a number.
    unsafe { libc::syscall(libc::SYS_gettid) == libc::getpid().into() }
}
