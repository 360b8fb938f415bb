//! Finds a job's processes where no control group holds them, and adds up their CPU time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use super::reader::JobIdentity;
use crate::clock::Nanos;
use crate::host::identity::allowed_cores_of;
use crate::host::procfs::Process;

/// How the names start of the programs that run a launch's tasks on a node.
const LAUNCHERS: [&str; 11] = [
    "slurmstepd",
    "mpirun",
    "mpiexec",
    "orterun",
    "orted",
    "prterun",
    "prted",
    "hydra_pmi_proxy",
    "pmi_proxy",
    "palsd",
    "flux-shell",
];
/// Bounds a walk up the tree, in which a reused pid could make a loop.
const DEEPEST: usize = 256;

fn is_launcher(process: &Process) -> bool {
    LAUNCHERS.iter().any(|name| process.name.starts_with(name))
}

/// Follows which of the node's processes are the job's, by scanning `/proc`.
pub struct JobProcesses {
    proc: PathBuf,
    pid: u32,
    /// Entries of the environment, as `NAME=value`, that only the job's tasks have.
    job_variables: Vec<String>,
    /// Every process, as of the last scan. Those of other jobs are read only once, so that a scan
    /// costs little.
    all: BTreeMap<u32, Process>,
    /// The job's processes among them.
    own: BTreeSet<u32>,
}

impl JobProcesses {
    pub fn new(proc: PathBuf, job: &JobIdentity) -> Self {
        let of_slurm = job.slurm_id.iter().map(|id| format!("SLURM_JOB_ID={id}"));
        let job_variables = of_slurm.chain([format!("PMLIB_RUN={}", job.run)]).collect();
        Self { proc, pid: job.pid, job_variables, all: BTreeMap::new(), own: BTreeSet::new() }
    }

    /// The CPU time of the job's processes and of the children that they have waited for. Also
    /// returns whether the difference from the last call is exactly what the job used in between.
    pub fn cpu_time(&mut self, members: &[u32]) -> Option<(Nanos, bool)> {
        let before = std::mem::take(&mut self.all);
        let fresh = self.scan(&before)?;
        let is_same =
            |pid: &u32| self.all.get(pid).map(|it| it.start) == before.get(pid).map(|it| it.start);
        let (kept, gone): (BTreeSet<_>, BTreeSet<_>) = self.own.iter().copied().partition(is_same);
        // A process that ends passes its time to its parent. The job loses that time if the parent
        // is not its own, as for an orphan, and never gets that of the step behind an `srun`.
        let has_lost_time = gone
            .iter()
            .filter_map(|pid| before.get(pid))
            .any(|process| !self.own.contains(&process.parent) || process.name == "srun");

        let roots = self.roots(&kept, members, &fresh);
        let has_new_roots = roots.len() > kept.len();
        let candidates = self.all.keys().filter(|pid| has_new_roots || fresh.contains(pid));
        let own: BTreeSet<_> =
            candidates.copied().filter(|&pid| self.descends_from(&roots, pid)).collect();

        // A process that was taken for another job's brings time from before the last scan.
        let adopted: Vec<_> = own.difference(&kept).filter(|pid| is_same(pid)).copied().collect();
        self.all
            .extend(adopted.iter().filter_map(|&it| Some((it, Process::read(&self.proc, it)?))));
        self.own = own;
        let time = self.own.iter().map(|pid| self.all[pid].cpu_time).sum();
        self.own.contains(&self.pid).then_some((time, !has_lost_time && adopted.is_empty()))
    }

    /// Fills `all`, and returns the pids that were read afresh and not copied from `before`.
    fn scan(&mut self, before: &BTreeMap<u32, Process>) -> Option<BTreeSet<u32>> {
        let mut fresh = BTreeSet::new();
        for entry in fs::read_dir(&self.proc).ok()?.flatten() {
            let Some(pid) = entry.file_name().to_str().and_then(|it| it.parse().ok()) else {
                continue;
            };
            let process = match before.get(&pid) {
                // A launcher's child has its parent's name until it becomes the task.
                Some(known) if !self.own.contains(&pid) && !is_launcher(known) => {
                    Some(known.clone())
                }
                _ => {
                    fresh.insert(pid);
                    Process::read(&self.proc, pid)
                }
            };
            self.all.extend(process.map(|it| (pid, it)));
        }
        Some(fresh)
    }

    /// The processes whose descendants are all the job's: those `kept` from the last scan, those
    /// that measure, this one's launcher, and the roots of any strays among the `fresh`.
    fn roots(&self, kept: &BTreeSet<u32>, members: &[u32], fresh: &BTreeSet<u32>) -> BTreeSet<u32> {
        let mut roots = kept.clone();
        roots.extend(members.iter().chain([&self.pid]));
        roots.extend(self.lineage(self.pid).find(|pid| is_launcher(&self.all[pid])));
        let others = fresh.iter().filter(|&&pid| !self.descends_from(&roots, pid));
        let of_strays: Vec<_> = others.filter_map(|&pid| self.root_of_stray(pid)).collect();
        roots.extend(of_strays);
        roots
    }

    fn descends_from(&self, roots: &BTreeSet<u32>, pid: u32) -> bool {
        self.lineage(pid).any(|it| roots.contains(&it))
    }

    /// How many CPUs the job's processes may run on. Launchers are seldom pinned as their tasks are.
    pub fn cores(&self) -> Option<u64> {
        let tasks = self.own.iter().filter(|pid| !is_launcher(&self.all[pid]));
        let cores: BTreeSet<_> = tasks.flat_map(|&pid| allowed_cores_of(pid)).collect();
        (!cores.is_empty()).then_some(cores.len() as u64)
    }

    /// The process and its ancestors, as far as they can be seen.
    fn lineage(&self, pid: u32) -> impl Iterator<Item = u32> {
        let line = std::iter::successors(Some(pid), |it| Some(self.all.get(it)?.parent));
        line.take_while(|it| self.all.contains_key(it)).take(DEEPEST)
    }

    /// A stray is a process that is the job's without descending from it. If `pid` is one, this
    /// gives the top of its branch.
    fn root_of_stray(&self, pid: u32) -> Option<u32> {
        let (process, me) = (self.all.get(&pid)?, self.all.get(&self.pid)?);
        match self.all.get(&process.parent) {
            Some(parent) if is_launcher(parent) => {
                self.has_job_variable(pid).then_some(process.parent)
            }
            // An orphan keeps its process group.
            Some(parent) => {
                let is_orphan = process.group == me.group && parent.group != me.group;
                (is_orphan && pid != me.group && process.start >= me.start).then_some(pid)
            }
            // `hidepid` hides Slurm's daemons, which are root's.
            None => (process.parent != 0 && self.has_job_variable(pid)).then_some(pid),
        }
    }

    fn has_job_variable(&self, pid: u32) -> bool {
        let environment = fs::read(self.proc.join(format!("{pid}/environ"))).unwrap_or_default();
        let mut entries = environment.split(|&byte| byte == 0);
        entries.any(|entry| self.job_variables.iter().any(|variable| variable.as_bytes() == entry))
    }
}
