//! Hard bounds, under random programs, troubled counters and late polls.

use super::job::Job;
use super::loads::{jittered, repeat};
use super::poller::SimulatedPoller;
use super::program::{Phase, Program, START};
use super::random::Random;
use super::score::ScoredFigure;
use super::sensors::{Device, Kind};
use crate::clock::{MILLISECOND, Nanos, SECOND, seconds};

/// A counter that may be late, uneven or stall. It counts all energy and adds no noise, so the
/// bounds must hold exactly.
fn troubled_counter(random: &mut Random) -> Kind {
    if random.chance(0.2) {
        return Kind { noise: 0.0, ..Kind::rapl() };
    }
    let mut kind = Kind::late(0.1, random.between(0.0, 0.3));
    kind.has_stamps = random.chance(0.3);
    if random.chance(0.7) {
        (kind.period, kind.drift) = (random.between(0.1, 0.12), random.between(0.0, 0.01));
        kind.jitter = random.spread_evenly(1e-4, 0.01);
    }
    if random.chance(0.3) {
        (kind.stall_chance, kind.longest_stall) = (0.01, random.spread_evenly(0.3, 2.0));
    }
    kind
}

fn random_program(random: &mut Random) -> Program {
    let scale = random.spread_evenly(3.0, 600.0);
    let phase = |path| (path, random.unit(), scale * random.spread_evenly(0.3, 3.0));
    let mut phases: Vec<_> = ["step/a", "step/b", "step", "c"].into_iter().map(phase).collect();
    phases.truncate(random.between(2.0, 5.0) as usize);
    let (jitter, variation) = (random.between(0.0, 0.6), random.between(-0.5, 0.5).max(0.0));
    let cycle = |random: &mut Random, _| {
        let steps = jittered(&phases, jitter, random).into_iter();
        steps
            .map(|(path, load, time): Phase| (path, random.around(load, variation), time))
            .collect()
    };
    let (workers, seconds) =
        (random.between(-2.0, 5.0).max(1.0) as usize, random.between(2.0, 8.0));
    Program::new(&(0..workers).map(|_| repeat(seconds, &cycle, random)).collect())
}

fn assert_bounds_hold(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let random = &mut Random(seed);
        let (program, kind) = (random_program(random), troubled_counter(random));
        let mut job = Job::of(&program, kind, random);
        job.poller.stall_chance = if random.chance(0.5) { 0.005 } else { 0.0 };
        job.poller.latency = random.spread_evenly(1e4, 2e7) as Nanos;
        job.run(&program, kind, random);
        let figures = job.finish();
        for (&path, &truth) in &program.truths {
            let outcome = ScoredFigure { path, energy: figures[path].energy, truth };
            assert!(!outcome.misses_bounds(1e-6), "seed {seed}: {outcome}");
        }
    }
}

#[test]
fn the_bounds_hold_on_troubled_counters() {
    assert_bounds_hold(0..20);
}

#[test]
#[ignore = "slow: run it in a release build"]
fn over_thousands_of_schedules_the_bounds_always_hold() {
    assert_bounds_hold(0..3000);
}

#[test]
fn a_steady_counter_is_timed_to_a_millisecond_with_few_polls() {
    let (kind, random) = (Kind::ideal(), &mut Random(1));
    let mut poller = SimulatedPoller::new(&kind.sensor(), None, START, random.fork());
    (poller.stall_chance, poller.latency) = (0.0, 0);
    let mut device = Device::new(kind, random.fork());
    let read = |time| device.read(time, &|time| 200.0 * seconds(time));
    let samples = poller.run_until(START + 100 * SECOND, read);
    let coarse = samples.iter().filter(|sample| sample.timing.spread > MILLISECOND).count();
    let polls = poller.polls;
    assert!(samples.len() > 990 && coarse < 30 && polls < 5000, "{coarse} coarse, {polls} polls");
}
