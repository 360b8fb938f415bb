//! What `/proc` says about processes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::clock::{Nanos, SECOND};

/// The fields of `/proc/PID/stat` that we use.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Process {
    pub name: String,
    pub has_ended: bool,
    /// Waiting for something, outside the kernel's own locks.
    pub is_asleep: bool,
    pub parent: u32,
    pub group: u32,
    /// With that of the children that it has waited for.
    pub cpu_time: Nanos,
    /// Since the boot, with any time suspended.
    pub start: Nanos,
}

impl Process {
    pub fn read(proc: &Path, pid: u32) -> Option<Self> {
        let stat = fs::read(proc.join(format!("{pid}/stat"))).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name may hold anything, brackets too.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').take(20).collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        Some(Self {
            name: name.to_owned(),
            // The main thread is a zombie while others go on.
            has_ended: fields[0] == "Z" && number(17)? <= 1,
            is_asleep: fields[0] == "S",
            parent: number(1)? as u32,
            group: number(2).unwrap_or(0) as u32,
            cpu_time: from_ticks((11..15).map(number).sum::<Option<u64>>()?),
            start: from_ticks(number(19)?),
        })
    }
}

/// This process's threads.
pub fn own_threads() -> impl Iterator<Item = Process> {
    let folder = Path::new("/proc/self/task");
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Process::read(folder, entry.file_name().to_str()?.parse().ok()?))
}

/// Whether SIGKILL is pending. A process with much memory takes a while to go.
pub fn is_being_killed(pid: u32) -> bool {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let pending = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"));
    let pending = pending.and_then(|bits| u128::from_str_radix(bits.trim(), 16).ok());
    pending.is_some_and(|bits| bits >> (libc::SIGKILL - 1) & 1 == 1)
}

/// Converts clock ticks, the unit of `/proc`'s times.
pub fn from_ticks(ticks: u64) -> Nanos {
    // SAFETY: `sysconf` only returns a number.
    let per_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) };
    ticks.saturating_mul(SECOND / per_second.max(1) as u64)
}

/// Whether `/proc` is that of our pid namespace. A container may have the host's.
pub fn shows_our_pids() -> bool {
    fs::read_link("/proc/self").is_ok_and(|it| it == Path::new(&std::process::id().to_string()))
}

/// The same in all of a node's processes to which a pid means the same. 0 if it isn't known.
pub fn pid_namespace() -> u64 {
    fs::metadata("/proc/self/ns/pid").map_or(0, |it| it.ino())
}

/// This process's arguments, with its program first.
pub fn arguments() -> Vec<String> {
    let line = fs::read("/proc/self/cmdline").unwrap_or_default();
    String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect()
}
