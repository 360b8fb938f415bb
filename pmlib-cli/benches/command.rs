//! What `pmlib run` adds to a job, and what `pmlib report` takes on large recordings.
//!
//! The longest recording needs about 3 GB in the temporary folder.

#[path = "../tests/jobs/synthetic.rs"]
mod synthetic;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use pmlib_core::internal::recording::segments_per_second;
use pmlib_core::internal::time::now;
use synthetic::Synthetic;

const PMLIB: &str = env!("CARGO_BIN_EXE_pmlib");
const AS_THE_JOB: &str = "--as-the-job";
const DAY: u64 = 86_400;

fn main() {
    if std::env::args().any(|argument| argument == AS_THE_JOB) {
        let start = now();
        // Long enough, and uneven enough, to end anywhere between two updates.
        std::thread::sleep(Duration::from_micros(100_000 + start % 100_000));
        return println!("{start} {}", now());
    }
    wrapping();
    println!(
        "\n{:<44} {:>7} {:>7} {:>7} {:>7} {:>10}",
        "pmlib report", "MB read", "read s", "s", "MB", "goal"
    );
    let one = |node: Synthetic| {
        move |folder: &Path| {
            node.write(folder);
            node.joules()
        }
    };
    reporting("24 h of a Cray EX node at 10 Hz", "10 s 100 MB", one(Synthetic::cray(DAY)));
    let busy =
        Synthetic { regions: 50, rounds: segments_per_second(128) / 50, ..Synthetic::cray(DAY) };
    reporting("the same with 50 regions, as for 128 ranks", "10 s 100 MB", one(busy));
    reporting("24 h of two sockets' RAPL at 20 ms", "10 s 100 MB", one(Synthetic::rapl(DAY)));
    let bare = Synthetic { regions: 0, ..Synthetic::cray(10 * DAY) };
    reporting("240 h of the Cray EX node, with no regions", "same MB", one(bare));
    reporting("10,000 nodes of 10 s, whose clocks disagree", "10 s", |folder| {
        (0..10_000).map(|number| one(Synthetic::cray(10).on_node(number))(folder)).sum()
    });
}

/// Milliseconds from the command's start to the job's, and from the job's end to the command's.
fn delays(wrapper: &[&str], variables: &[(&str, &Path)]) -> [f64; 2] {
    let job = std::env::current_exe().unwrap();
    let words: Vec<_> =
        wrapper.iter().copied().chain([job.to_str().unwrap(), AS_THE_JOB]).collect();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).env_clear().envs(variables.iter().copied());
    let before = now();
    let output = command.output().unwrap();
    let after = now();
    let text = String::from_utf8(output.stdout).unwrap();
    let times: Vec<u64> = text.split_whitespace().map(|time| time.parse().unwrap()).collect();
    [times[0] - before, after - times[1]].map(|nanos| nanos as f64 / 1e6)
}

fn wrapping() {
    let root = tempfile::tempdir().unwrap();
    for (zone, name) in [("0", "package-0"), ("0:0", "dram"), ("1", "package-1"), ("1:0", "dram")] {
        let zone = root.path().join(format!("sys/class/powercap/intel-rapl:{zone}"));
        fs::create_dir_all(&zone).unwrap();
        for (file, text) in
            [("name", name), ("energy_uj", "1000"), ("max_energy_range_uj", "262143328850")]
        {
            fs::write(zone.join(file), text).unwrap();
        }
    }
    let run: &[&str] = &[PMLIB, "run", "--"];
    let cases: [(_, _, &[_]); 4] = [
        ("no wrapper", &[][..], &[]),
        ("this machine's sensors", run, &[]),
        ("a simulated node, updated every 100 ms", run, &[("PMLIB_BACKENDS", Path::new("sim"))]),
        ("four RAPL files that stand still", run, &[("PMLIB_SYSROOT", root.path())]),
    ];
    let rounds: Vec<_> =
        (0..21).map(|_| cases.map(|(_, wrapper, variables)| delays(wrapper, variables))).collect();
    println!(
        "{:<44} {:>7} {:>7} {:>7} {:>7}",
        "pmlib run: median and worst delay, in ms", "start", "worst", "end", "worst"
    );
    for (index, (name, ..)) in cases.iter().enumerate() {
        print!("  {name:<42}");
        for edge in 0..2 {
            let mut times: Vec<_> = rounds.iter().map(|round| round[index][edge]).collect();
            times.sort_by(f64::total_cmp);
            print!(" {:>7.1} {:>7.1}", times[times.len() / 2], times[times.len() - 1]);
        }
        println!();
    }
    println!("  goal, over no wrapper: 10 ms at the start, one sensor update at the end");
}

/// `make` fills a folder and returns its true energy. The baseline only reads the files.
#[allow(clippy::zombie_processes, reason = "`wait4` reaps it")]
fn reporting(name: &str, goal: &str, make: impl FnOnce(&Path) -> f64) {
    let folder = tempfile::tempdir().unwrap();
    let truth = make(folder.path());
    let start = Instant::now();
    let read = |entry: io::Result<fs::DirEntry>| {
        io::copy(&mut File::open(entry?.path())?, &mut io::sink())
    };
    let bytes: u64 = fs::read_dir(&folder).unwrap().map(|entry| read(entry).unwrap()).sum();
    let reading = start.elapsed().as_secs_f64();

    // A child's peak memory starts at its parent's, so that of this process is forgotten first.
    fs::write("/proc/self/clear_refs", "5").unwrap();
    let start = Instant::now();
    let mut command = Command::new(PMLIB);
    command.arg("report").arg(folder.path()).args(["--json", "-"]).stdout(Stdio::piped());
    let (mut child, mut json) = (command.spawn().unwrap(), String::new());
    child.stdout.take().unwrap().read_to_string(&mut json).unwrap();
    // SAFETY: `rusage` is plain data, which the call fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as _, &mut 0, 0, &mut usage);
        usage
    };
    let (seconds, megabytes) = (start.elapsed().as_secs_f64(), usage.ru_maxrss as f64 * 1024e-6);
    let report: serde_json::Value = serde_json::from_str(&json).unwrap();
    let joules = report["energy"]["joules"].as_f64().unwrap();
    assert!((joules / truth - 1.0).abs() < 1e-6, "{joules} J instead of {truth} J");
    let size = bytes as f64 / 1e6;
    println!("  {name:<42} {size:>7.0} {reading:>7.2} {seconds:>7.2} {megabytes:>7.1} {goal:>10}");
}
