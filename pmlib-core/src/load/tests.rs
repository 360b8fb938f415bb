//! On a made-up `/proc` of four CPUs, whose true load is known.

use std::fs;

use proptest::prelude::*;
use tempfile::TempDir;

use super::reader::{JobIdentity, LoadReader};
use super::*;
use crate::clock::SECOND;
use crate::host::procfs::from_ticks;

/// Above any real pid, so that none of these has an affinity.
const ME: u32 = 5_000_000;
const SHELL: u32 = ME - 1;
const INIT: u32 = 1;

/// A `/proc` and `/sys` in a temporary folder.
struct FakeNode {
    root: TempDir,
    seconds: u64,
    busy_ticks: u64,
}

impl FakeNode {
    fn new() -> Self {
        let node = Self { root: TempDir::new().unwrap(), seconds: 0, busy_ticks: 0 };
        node.process(INIT, "init", (0, INIT), 0);
        node.process(SHELL, "sh", (INIT, SHELL), 0);
        node.process(ME, "a) b", (SHELL, SHELL), 0);
        node
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Half of its `ticks` are those of finished children. Higher pids started later.
    fn process(&self, pid: u32, name: &str, (parent, group): (u32, u32), ticks: u64) {
        let (own, children) = (ticks / 2, ticks - ticks / 2);
        let stat =
            format!("S {parent} {group} 1 0 -1 0 0 0 0 0 {own} 0 0 {children} 20 0 1 0 {pid} 0");
        self.write(&format!("proc/{pid}/stat"), &format!("{pid} ({name}) {stat}"));
    }

    fn end(&self, pid: u32) {
        fs::remove_dir_all(self.root.path().join(format!("proc/{pid}"))).unwrap();
    }

    fn reader(&mut self) -> LoadReader {
        let job = JobIdentity {
            pid: ME,
            run: "ours".into(),
            slurm_id: Some("7".into()),
            slurm_cpus: Some(1),
        };
        let mut reader = LoadReader::new(self.root.path(), &job);
        assert_eq!(self.second(&mut reader, 0), None);
        reader
    }

    /// Lets a second pass with this much work. Returns the job's ticks in it, if they are known.
    fn second(&mut self, reader: &mut LoadReader, busy_ticks: u64) -> Option<u64> {
        (self.seconds, self.busy_ticks) = (self.seconds + 1, self.busy_ticks + busy_ticks);
        let (busy, idle) = (self.busy_ticks, 400 * self.seconds - self.busy_ticks);
        self.write(
            "proc/stat",
            &format!("cpu  {busy} 0 0 {idle} 0 0 0 0 0 0\ncpu0\ncpu1\ncpu2\ncpu3\nintr 5"),
        );
        let load = reader.read(&[], || self.seconds * SECOND)?;
        assert_eq!((load.busy, load.cpus, load.cores), (from_ticks(busy_ticks), 4, 1));
        Some(load.own / from_ticks(1))
    }
}

#[test]
fn children_are_the_jobs_own_while_they_run_and_after_but_siblings_are_not() {
    let mut node = FakeNode::new();
    let reader = &mut node.reader();
    node.process(ME + 1, "sh", (ME, SHELL), 10);
    node.process(ME + 2, "app", (ME + 1, ME + 2), 80);
    node.process(ME + 3, "sibling", (SHELL, SHELL), 100);
    assert_eq!(node.second(reader, 190), Some(90));
    node.end(ME + 2);
    node.process(ME + 1, "sh", (ME, SHELL), 10 + 80 + 50);
    assert_eq!(node.second(reader, 150), Some(50));
}

#[test]
fn an_orphan_is_the_jobs_own_and_the_second_of_its_end_is_unknown() {
    let mut node = FakeNode::new();
    let reader = &mut node.reader();
    node.process(ME + 1, "app", (INIT, SHELL), 20);
    node.process(ME + 2, "daemon", (INIT, ME + 2), 100);
    assert_eq!(node.second(reader, 120), Some(20));
    node.end(ME + 1);
    node.process(ME, "a) b", (SHELL, SHELL), 60);
    assert_eq!(node.second(reader, 160), None);
    assert_eq!(node.second(reader, 100), Some(0));
}

#[test]
fn a_launchers_tasks_are_the_jobs_own_if_they_name_its_run_or_its_slurm_job() {
    let mut node = FakeNode::new();
    let reader = &mut node.reader();
    for (daemon, mark, ticks) in [
        (ME + 10, "PMLIB_RUN=ours", 1),
        (ME + 20, "SLURM_JOB_ID=7", 10),
        (ME + 30, "SLURM_JOB_ID=77", 100),
    ] {
        node.process(daemon, "slurmstepd", (INIT, daemon), ticks);
        node.process(daemon + 1, "app", (daemon, daemon + 1), ticks);
        node.write(&format!("proc/{}/environ", daemon + 1), &format!("A=b\0{mark}\0"));
    }
    assert_eq!(node.second(reader, 222), Some(22));
    [ME + 10, ME + 11].into_iter().for_each(|pid| node.end(pid));
    assert_eq!(node.second(reader, 50), None);
}

#[test]
fn ranks_that_do_not_measure_are_the_jobs_own() {
    let mut node = FakeNode::new();
    node.process(SHELL, "orted", (INIT, SHELL), 0);
    node.process(ME + 1, "rank", (SHELL, ME + 1), 500);
    let reader = &mut node.reader();
    node.process(ME + 1, "rank", (SHELL, ME + 1), 600);
    assert_eq!(node.second(reader, 100), Some(100));
}

#[test]
fn slurms_control_group_gives_the_time_of_all_of_the_jobs_steps() {
    let scope = "/system.slice/slurmstepd.scope/sEKNKTV3WPV500";
    for (line, file, before, after) in [
        (
            format!("0::{scope}/step_0/user/task_1"),
            format!("{scope}/cpu.stat"),
            "usage_usec 5000000\nuser_usec 1\n",
            "usage_usec 6500000\nuser_usec 2\n",
        ),
        (
            "5:memory:/slurm/uid_9/job_7/step_batch\n4:cpu,cpuacct:/slurm/uid_9/job_7/step_batch"
                .into(),
            "/cpu,cpuacct/slurm/uid_9/job_7/cpuacct.usage".into(),
            "0\n",
            "1500000000\n",
        ),
    ] {
        let (mut node, file) = (FakeNode::new(), format!("sys/fs/cgroup{file}"));
        node.write(&format!("proc/{ME}/cgroup"), &line);
        node.write(&file, before);
        let reader = &mut node.reader();
        node.write(&file, after);
        assert_eq!(node.second(reader, 300), Some(150));
    }
}

/// Of four CPUs, of which the job has one and keeps half of one busy.
fn load(start: u64, end: u64, other_cpus: u64) -> Load {
    let span = Span::new(start * SECOND, end * SECOND);
    let own = span.length() / 2;
    Load { span, busy: own + other_cpus * span.length(), own, cpus: 4, cores: 1 }
}

#[test]
fn a_window_has_only_its_own_load_and_too_little_is_unknown() {
    let over = |window: Span, time| {
        let mut sum = LoadSum::default();
        [load(0, 4, 0), load(4, 8, 2)].iter().for_each(|it| sum.add(it, &[window]));
        sum.over(time)
    };
    let known = |other| Some(NodeLoad { other, own: 0.125, allocated: 0.25 });
    assert_eq!(over(Span::new(0, 4 * SECOND), 4 * SECOND), known(0.0));
    assert_eq!(over(Span::new(3 * SECOND, 5 * SECOND), 2 * SECOND), known(0.25));
    assert_eq!(over(Span::new(0, SECOND / 10), SECOND / 10), None);
    assert_eq!(over(Span::new(0, 60 * SECOND), 60 * SECOND), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn loads_that_overlap_count_each_moment_once(steps in prop::collection::vec((0..4u64, 1..5u64), 1..20)) {
        let (mut sum, mut end) = (LoadSum::default(), 0_u64);
        for (overlap, length) in steps {
            let start = end.saturating_sub(overlap);
            sum.add(&load(start, start + length, 1), &[Span::new(0, Nanos::MAX)]);
            end = end.max(start + length);
        }
        prop_assert_eq!(sum.known, end * SECOND);
        prop_assert!((sum.over(sum.known).unwrap().other - 0.25).abs() < 1e-9);
    }
}
