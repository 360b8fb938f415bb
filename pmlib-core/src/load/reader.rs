//! Reads the node's CPU time and the job's.

use std::fs;
use std::path::{Path, PathBuf};

use super::Load;
use super::job_processes::JobProcesses;
use crate::clock::{MICROSECOND, Nanos};
use crate::host::procfs::from_ticks;
use crate::timeline::Span;

/// What the job's processes are recognised by.
#[derive(Debug, Clone, Default)]
pub struct JobIdentity {
    /// The process that measures.
    pub pid: u32,
    pub run: String,
    pub slurm_id: Option<String>,
    /// The CPUs that Slurm gave it on this node.
    pub slurm_cpus: Option<u64>,
}

/// The node's and the job's CPU time so far, at one moment.
#[derive(Clone, Copy)]
struct CpuTimes {
    at: Nanos,
    /// Of all CPUs together. `passed` includes their idle time.
    busy: Nanos,
    passed: Nanos,
    own: Nanos,
    cpus: u64,
}

/// Gives the load between one call and the next, from `/proc` and Slurm's control group.
pub struct LoadReader {
    root: PathBuf,
    slurm_cpus: Option<u64>,
    /// The file with the CPU time of the Slurm job's control group.
    control_group: Option<PathBuf>,
    processes: JobProcesses,
    last: Option<CpuTimes>,
}

impl LoadReader {
    /// `root` is `/`, but for tests.
    pub fn new(root: &Path, job: &JobIdentity) -> Self {
        Self {
            root: root.to_owned(),
            slurm_cpus: job.slurm_cpus,
            control_group: slurm_control_group(root, job.pid),
            processes: JobProcesses::new(root.join("proc"), job),
            last: None,
        }
    }

    pub fn has_control_group(&self) -> bool {
        self.control_group.is_some()
    }

    /// The load since the last call, if it is known. `members` are the processes that measure.
    pub fn read(&mut self, members: &[u32], now: impl Fn() -> Nanos) -> Option<Load> {
        let before = self.last.take();
        let (own, is_continuous) = match &self.control_group {
            Some(file) => (usage_in(file)?, true),
            None => self.processes.cpu_time(members)?,
        };
        let (busy, passed, cpus) = node_times(&self.root)?;
        let after = *self.last.insert(CpuTimes { at: now(), busy, passed, own, cpus });
        let before = before.filter(|it| is_continuous && it.cpus == cpus && it.passed < passed)?;
        let span = Span::new(before.at, after.at);
        let (busy, own) = (busy.checked_sub(before.busy)?, own.checked_sub(before.own)?);
        // Job time above the node's by more than rounding must be from outside this span.
        if own > busy + cpus * (span.length() / 10 + from_ticks(4)) {
            return None;
        }
        let cores = self.slurm_cpus.or_else(|| self.processes.cores()).unwrap_or(cpus).min(cpus);
        Some(Load { span, busy, own, cpus, cores })
    }
}

/// The CPUs' time at work and in all, and their number. Interrupts serve anyone, and stolen time
/// was another machine's, so neither is work.
fn node_times(root: &Path) -> Option<(Nanos, Nanos, u64)> {
    let stat = fs::read_to_string(root.join("proc/stat")).ok()?;
    let mut lines = stat.lines().take_while(|line| line.starts_with("cpu"));
    let ticks = lines.next()?.split_whitespace().skip(1).take(8).map(|it| it.parse().ok());
    let ticks: Vec<u64> = ticks.collect::<Option<_>>()?;
    let user_nice_and_system = ticks.get(..3)?.iter().sum();
    Some((from_ticks(user_nice_and_system), from_ticks(ticks.iter().sum()), lines.count() as u64))
}

/// The file with the CPU time of the job's control group. That group is found as the parent of a
/// step's, since from Slurm 26.05 on its own name says nothing.
fn slurm_control_group(root: &Path, pid: u32) -> Option<PathBuf> {
    let groups = fs::read_to_string(root.join(format!("proc/{pid}/cgroup"))).ok()?;
    let files = groups.lines().flat_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (job, _) = path.rsplit_once("/step_").filter(|(job, _)| !job.is_empty())?;
        Some(match controllers {
            "" => vec![format!("{job}/cpu.stat"), format!("unified{job}/cpu.stat")],
            _ => vec![format!("{controllers}{job}/cpuacct.usage")],
        })
    });
    let mut files = files.flatten().map(|it| root.join(format!("sys/fs/cgroup/{it}")));
    files.find(|file| usage_in(file).is_some())
}

fn usage_in(file: &Path) -> Option<Nanos> {
    let text = fs::read_to_string(file).ok()?;
    match text.lines().find_map(|line| line.strip_prefix("usage_usec ")) {
        Some(micros) => micros.parse::<u64>().ok()?.checked_mul(MICROSECOND),
        None => text.trim().parse().ok(),
    }
}
