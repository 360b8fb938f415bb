//! Our energy beside `nvidia-smi`'s power, under load. `make test-gpu` runs it on a real GPU.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use pmlib_core::internal::Node;
use pmlib_core::{Backend, Meter, Settings};

use crate::support::{FakeNode, Program, repository, stdout_of};

/// Each GPU's watts, by index.
fn nvidia_smi() -> BTreeMap<u32, f64> {
    let query = ["--query-gpu=index,power.draw", "--format=csv,noheader,nounits"];
    let row = |line: &str| {
        let (index, watts) = line.split_once(", ")?;
        Some((index.parse().ok()?, watts.parse().ok()?))
    };
    stdout_of(Command::new("nvidia-smi").args(query)).lines().filter_map(row).collect()
}

fn print_costs(node: &Node) {
    for channel in node.sensors.iter().flat_map(|sensor| &sensor.channels) {
        let time = |_| {
            let start = Instant::now();
            channel.probe.read().unwrap();
            start.elapsed()
        };
        let mut times: Vec<_> = (0..101).map(time).collect();
        times.sort();
        println!("{}: median {:.1?}, longest {:.1?}", channel.origin, times[50], times[100]);
    }
}

#[test]
#[ignore = "make test-gpu"]
fn our_energy_agrees_with_nvidia_smi_under_load() {
    let config = Settings::from_env().unwrap().backends([Backend::Nvml]).config;
    let node = Node::discover(&config);
    if let Some(root) = &config.sysroot {
        println!("PMLIB_SYSROOT is {}: these are a stand-in's figures", root.display());
    }
    print_costs(&node);
    let meter = Meter::from_node(node).unwrap_or_else(|error| panic!("this needs a GPU: {error}"));
    let idle = nvidia_smi();

    let program = Program::compile("gcc", "tests/gpu/load.c", &["-ldl"]).expect("a C compiler");
    let mut load = Command::new(program.path());
    let mut load = load.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(load.stdout.take().unwrap()).lines().next();
    assert!(said.is_some(), "the load did not start");
    // nvidia-smi's power is a mean over up to a second.
    let seconds = if config.sysroot.is_some() { 3 } else { 20 };
    sleep(Duration::from_secs(seconds) / 8);

    let read = |index: &u32| (meter.read(&format!("gpu{index}_energy")).unwrap(), Instant::now());
    let before: Vec<_> = idle.keys().map(read).collect();
    let (start, mut samples) = (Instant::now(), Vec::new());
    while start.elapsed().as_secs() < seconds {
        samples.push(nvidia_smi());
        sleep(Duration::from_millis(200));
    }
    let after: Vec<_> = idle.keys().map(read).collect();
    assert!(load.wait().unwrap().success());

    let mut is_loaded = false;
    for ((index, idle), (before, after)) in idle.iter().zip(before.iter().zip(&after)) {
        let ours = after.0.since(&before.0).unwrap() / (after.1 - before.1).as_secs_f64();
        let theirs = samples.iter().map(|sample| sample[index]).sum::<f64>() / samples.len() as f64;
        println!("GPU {index}: pmlib {ours:.1} W, nvidia-smi {theirs:.1} W, idle {idle:.1} W");
        assert!((ours / theirs - 1.0).abs() < 0.1, "they differ by more than 10 %");
        is_loaded |= theirs > idle * 1.1;
    }
    assert!(is_loaded, "no GPU drew more under the load");
}

#[test]
fn the_comparison_passes_on_a_true_stand_in_and_fails_on_a_false_one() {
    let flags = ["-shared", "-fPIC"];
    let Some(cuda) = Program::compile("gcc", "tests/gpu/stand_in/cuda.c", &flags) else { return };
    let library = cuda.path().with_file_name("libcuda.so.1");
    std::fs::rename(cuda.path(), &library).unwrap();
    let path = std::env::var("PATH").unwrap();
    for (counted_watts, agrees) in [(300, true), (150, false)] {
        let node = format!(
            "/nvml/0/name\tNVIDIA H100
             /nvml/0/energy_mj\t{{energy idle=70 busy={counted_watts} scale=1000 period=0.1}}
             /nvml/0/power_mw\t{{power idle=70 busy=300 scale=1000}}"
        );
        let Some(node) = FakeNode::new(&node) else { return };
        let output = node
            .command(std::env::current_exe().unwrap())
            .args(["--ignored", "--nocapture", "gpu::our_energy_agrees"])
            .env("PATH", format!("{}/tests/gpu/stand_in:{path}", repository().display()))
            .env("LD_LIBRARY_PATH", library.parent().unwrap())
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert_eq!(output.status.success(), agrees, "{output:?}");
        assert!(
            said.contains("nvidia-smi 300.0 W") && said.contains("TotalEnergyConsumption"),
            "{said}"
        );
    }
}
