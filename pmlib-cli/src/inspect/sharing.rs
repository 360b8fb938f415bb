//! Signs that this job doesn't have its node to itself. The sensors count everyone's energy.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use pmlib_core::internal::host::allowed_cores;

/// The user ids of people. Below them lie the system's own accounts, and above them `nobody`.
const PEOPLE: std::ops::Range<u32> = 1_000..65_534;

/// Each sign of sharing, as a clause for a message.
pub fn signs() -> Vec<String> {
    // SAFETY: neither call takes a pointer.
    let (online, user) = unsafe { (libc::sysconf(libc::_SC_NPROCESSORS_ONLN), libc::getuid()) };
    let variable = |name| std::env::var(name).ok()?.parse::<u64>().ok();
    let granted = variable("SLURM_CPUS_ON_NODE").unwrap_or_else(|| allowed_cores().len() as u64);
    let mut signs = others(Path::new("/proc"), user, variable("SLURM_JOB_ID"));
    if granted < online.max(0) as u64 {
        signs.insert(0, format!("this job has {granted} of its {online} CPUs"));
    }
    signs
}

/// Other Slurm jobs, and other people's processes that are running now.
fn others(proc: &Path, user: u32, job: Option<u64>) -> Vec<String> {
    let (mut jobs, mut running) = (BTreeSet::new(), 0);
    let is_process = |it: &fs::DirEntry| it.file_name().to_string_lossy().parse::<u32>().is_ok();
    for process in fs::read_dir(proc).into_iter().flatten().flatten().filter(is_process) {
        let read = |file| fs::read_to_string(process.path().join(file)).unwrap_or_default();
        jobs.extend(slurm_job(&read("cgroup")).filter(|&other| Some(other) != job));
        let is_person = |uid: u32| uid != user && (PEOPLE.contains(&uid) || uid > 65_535);
        let is_running = || read("stat").rsplit(") ").next().is_some_and(|it| it.starts_with('R'));
        running +=
            usize::from(process.metadata().is_ok_and(|it| is_person(it.uid())) && is_running());
    }
    let counts = [(jobs.len(), "other Slurm jobs"), (running, "other users' running processes")];
    counts
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(count, what)| format!("it has {what} ({count})"))
        .collect()
}

/// From a control group such as `0::/system.slice/slurmstepd.scope/job_41/step_0`.
fn slurm_job(cgroup: &str) -> Option<u64> {
    cgroup.split(['/', '\n']).find_map(|part| part.strip_prefix("job_")?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_other_job_is_counted_once_and_our_own_never() {
        let proc = tempfile::tempdir().unwrap();
        for (process, job) in [(1, 41), (2, 42), (3, 42)] {
            let folder = proc.path().join(process.to_string());
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("cgroup"), format!("0::/slurm/uid_5/job_{job}/step_0\n"))
                .unwrap();
        }
        assert_eq!(others(proc.path(), 0, Some(41)), ["it has other Slurm jobs (1)"]);
    }
}
