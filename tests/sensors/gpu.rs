//! What NVML's counter does under load, and what reading it does to a job. `make test-gpu` runs it
//! on a real GPU.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::{Duration, Instant};

use pmlib_core::internal::sensors::{Channel, Node};
use pmlib_core::internal::session::finish;
use pmlib_core::{Backend, Quantity, Settings, region};

use crate::support::{FakeNode, Program, repository, stdout_of};

/// `tests/gpu/load.c`, running.
struct Load(Child);

impl Load {
    /// Does `meanwhile` beside it, and returns that result and the operations in a second.
    fn run<T>(&mut self, what: &str, time: Duration, meanwhile: impl FnOnce() -> T) -> (T, f64) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{what} {}", time.as_millis()).unwrap();
        let (result, mut line) = (meanwhile(), String::new());
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let count: f64 = line.trim().parse().expect("the load has stopped");
        (result, count / time.as_secs_f64())
    }
}

/// The mean of GPU 0's watts over `time`.
fn nvidia_smi(time: Duration) -> f64 {
    let query = ["--query-gpu=index,power.draw", "--format=csv,noheader,nounits"];
    let (start, mut watts) = (Instant::now(), Vec::new());
    while watts.is_empty() || start.elapsed() < time {
        let rows = stdout_of(Command::new("nvidia-smi").args(query));
        watts.push(
            rows.lines().find_map(|it| it.strip_prefix("0, ")).unwrap().parse::<f64>().unwrap(),
        );
        sleep(Duration::from_millis(200));
    }
    watts.iter().sum::<f64>() / watts.len() as f64
}

fn print_costs(node: &Node) {
    for channel in node.sensors.iter().flat_map(|sensor| &sensor.channels) {
        let time = |_| {
            let start = Instant::now();
            channel.reader.read().unwrap();
            start.elapsed()
        };
        let mut times: Vec<_> = (0..101).map(time).collect();
        times.sort();
        println!("{}: median {:.1?}, longest {:.1?}", channel.origin, times[50], times[100]);
    }
}

/// Waits for the counter's next update, and returns its joules and when it showed.
fn next_update(counter: &Channel) -> (f64, Instant) {
    let (first, start) = (counter.reader.read().unwrap().count, Instant::now());
    loop {
        sleep(Duration::from_millis(1));
        let count = counter.reader.read().unwrap().count;
        if count != first {
            return (count as f64 / 1e3, Instant::now());
        }
        assert!(start.elapsed().as_secs() < 5, "the energy counter stands still");
    }
}

/// Runs `work` while another thread reads the counter at this interval, if there is one.
fn polling<T>(counter: &Channel, interval_ms: Option<u64>, work: impl FnOnce() -> T) -> T {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while let Some(interval) = interval_ms.filter(|_| !is_done.load(Relaxed)) {
                counter.reader.read().unwrap();
                sleep(Duration::from_millis(interval));
            }
        });
        let result = work();
        is_done.store(true, Relaxed);
        result
    })
}

fn in_region<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let _region = region::scope(name);
    work()
}

#[test]
#[ignore = "make test-gpu"]
fn nvml_is_measured_under_load() {
    let config = Settings::from_env().unwrap().backends([Backend::Nvml]).config;
    let node = Node::discover(&config);
    let window = Duration::from_secs(if config.sysroot.is_some() { 2 } else { 20 });
    if let Some(root) = &config.sysroot {
        println!("PMLIB_SYSROOT is {}: these are a stand-in's figures", root.display());
    }
    let mut channels = node.sensors.iter().take(1).flat_map(|sensor| &sensor.channels);
    let counter = channels.find(|it| it.quantity == Quantity::Energy);
    let counter =
        counter.unwrap_or_else(|| panic!("this needs a GPU with a counter: {:?}", node.findings));
    print_costs(&node);
    let updates: Vec<_> = (0..12).map(|_| next_update(counter).1).collect();
    let mut periods: Vec<_> = updates.windows(2).map(|pair| pair[1] - pair[0]).collect();
    periods.sort();
    println!(
        "The counter's period: {:.1?}, from {:.1?} to {:.1?}",
        periods[5], periods[0], periods[10]
    );

    let idle = nvidia_smi(Duration::ZERO);
    let program = Program::compile("gcc", "tests/gpu/load.c", &["-ldl"]).expect("a C compiler");
    let mut load = Command::new(program.path());
    let mut load = Load(load.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    // The GPU's power rises as it warms up.
    load.run("copy", window / 2, || {});
    // Single reads, since looking for an update would itself be polling. They are up to a period old.
    let mut watts_when_polled = |interval_ms| {
        let read = || (counter.reader.read().unwrap().count as f64 / 1e3, Instant::now());
        let measure = || {
            sleep(window / 8);
            let before = read();
            polling(counter, interval_ms, || sleep(window));
            let after = read();
            (after.0 - before.0) / (after.1 - before.1).as_secs_f64()
        };
        load.run("copy", window * 5 / 4, measure).0
    };
    let [unpolled, at_10_hz, at_50_hz] = [None, Some(100), Some(20)].map(&mut watts_when_polled);
    println!(
        "The counter: {unpolled:.1} W unpolled, {at_10_hz:.1} W at 10 Hz, {at_50_hz:.1} W at 50 Hz"
    );
    let settled = || (sleep(window / 8), nvidia_smi(window / 2)).1;
    let (theirs, _) = load.run("copy", window * 7 / 8, settled);
    println!("nvidia-smi: {theirs:.1} W, and {idle:.1} W when idle");
    assert!(theirs > idle * 1.1, "GPU 0 drew no more under the load");
    assert!(
        (unpolled / theirs - 1.0).abs() < 0.2,
        "the counter and nvidia-smi differ by over 20 %"
    );

    let mut launches =
        |interval_ms| polling(counter, interval_ms, || load.run("launch", window / 4, || {}).1);
    let [alone, at_500_hz] = [None, Some(2)].map(&mut launches);
    let sampled = in_region("launches", || launches(None));
    println!(
        "Launches a second: {alone:.0} alone, {sampled:.0} beside the sampler, {at_500_hz:.0} at 500 Hz"
    );

    in_region("steady", || load.run("copy", window, || {}));
    let (start, mut phase) = (Instant::now(), 0.0_f64);
    let mut random_length = || {
        phase += 1.0;
        Duration::from_secs_f64(0.5 / 50_f64.powf((phase * phase * 0.618_034).fract()))
    };
    while start.elapsed() < window * 2 {
        in_region("busy", || load.run("copy", random_length(), || {}));
        in_region("idle", || sleep(random_length()));
    }
    drop(load.0.stdin.take());
    assert!(load.0.wait().unwrap().success());

    let report = finish().unwrap().0.summary().report();
    println!("{}", report.to_table());
    config.output.iter().for_each(|it| println!("The recording is in {}", it.display()));
    let steady = report.regions.iter().find(|it| it.path == "steady").unwrap();
    let ours = steady.domains[0].energy.watts().unwrap();
    assert!((ours / theirs - 1.0).abs() < 0.2, "the sampler has {ours:.1} W under a steady load");
}

#[test]
fn the_gpu_test_passes_on_a_true_stand_in_and_fails_on_a_false_one() {
    let flags = ["-shared", "-fPIC"];
    let Some(cuda) = Program::compile("gcc", "tests/gpu/stand_in/cuda.c", &flags) else { return };
    let library = cuda.path().with_file_name("libcuda.so.1");
    std::fs::rename(cuda.path(), &library).unwrap();
    let path = std::env::var("PATH").unwrap();
    let check = |counted_watts, shared_slots| {
        let node = format!(
            "/nvml/0/name\tNVIDIA H100
             /nvml/0/energy_mj\t{{energy idle=70 busy={counted_watts} scale=1000 period=0.1}}
             /nvml/0/power_mw\t{{power idle=70 busy=300 scale=1000 period=0.1 window=0.1}}"
        );
        let Some(node) = FakeNode::new(&node) else { return };
        let output = node
            .command(std::env::current_exe().unwrap())
            .args(["--ignored", "--nocapture", "gpu::nvml_is_measured"])
            .env("PATH", format!("{}/tests/gpu/stand_in:{path}", repository().display()))
            .env("LD_LIBRARY_PATH", library.parent().unwrap())
            .output()
            .unwrap();
        let said = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap()).concat();
        assert_eq!(output.status.success(), counted_watts == 300, "{said}");
        crate::support::assert_has(&said, &["TotalEnergyConsumption", "at 50 Hz", shared_slots]);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| check(300, "Source: NVIDIA H100"));
        check(120, "differ by over 20 %");
    });
}
