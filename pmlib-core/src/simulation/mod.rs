//! Seeded simulations that check the figures against a known true energy.
//! `cargo test -p pmlib-core simulation -- --nocapture` prints the rates that the manual gives.

#![allow(clippy::print_stdout, reason = "these are tests")]

mod heap;
mod rig;
mod soak;
mod stalls;
mod threads;
mod world;

use rig::{Mark, Poller, Process};
use world::{Counter, Phase, Program, Random, START, calls_of};

use crate::attribution::{Crowd, Energy, Flags, View};
use crate::clock::{MICROSECOND, MILLISECOND, Nanos, SECOND, seconds};
use crate::timeline::Span;

fn poller(counter: Counter, random: &mut Random) -> Poller {
    Poller::new(counter, START - MILLISECOND, random.fork())
}

/// Each phase's figure and true joules, then those of `step` and of the whole life.
fn measure(program: &Program, phases: &[Phase], poller: &mut Poller) -> Vec<(Energy, f64)> {
    let mut process = Process::new(&poller.stream, START, 1);
    process.run(&program.marks, program.life, poller, |time| program.joules_at(time));
    let paths: Vec<_> = phases
        .iter()
        .map(|it| format!("step/{}", it.name))
        .chain(["step".into(), String::new()])
        .collect();
    let truth =
        |name| calls_of(&program.marks, name).into_iter().map(|call| program.joules_in(call)).sum();
    let truths = phases
        .iter()
        .map(|it| it.name)
        .chain(["step"])
        .map(truth)
        .chain([program.joules_in(program.life)]);
    let figures =
        process.figures(&paths.iter().map(String::as_str).collect::<Vec<_>>(), View::Whole);
    figures.into_iter().map(|(energy, _)| energy).zip(truths).collect()
}

#[track_caller]
fn assert_bounds_hold(energy: &Energy, truth: f64, seed: u64) {
    let (low, high) = (energy.low.unwrap_or(0.0), energy.high.unwrap_or(f64::INFINITY));
    assert!(
        low - 1e-6 <= truth && truth <= high + 1e-6,
        "seed {seed}: {truth} J is outside {energy:?}"
    );
}

fn troubled_counter(random: &mut Random) -> Counter {
    if random.chance(0.2) {
        return Counter::rapl(random.fork());
    }
    let mut counter = Counter::cray(random.fork());
    counter.has_stamps = random.chance(0.3);
    if random.chance(0.7) {
        (counter.slowness, counter.drift) = (random.between(1.0, 1.2), random.between(0.0, 0.01));
        counter.jitter = random.spread_evenly(0.001, 0.1);
    }
    if random.chance(0.3) {
        (counter.stall_chance, counter.longest_stall) =
            (0.01, if random.chance(0.2) { 2 * SECOND } else { SECOND / 2 });
    }
    counter
}

#[test]
fn over_ten_thousand_schedules_the_bounds_always_hold_and_the_intervals_cover() {
    // For steady and for varying power: how many were fitted, and how many of those covered.
    let mut fits = [(0, 0); 2];
    for seed in 0..10_000 {
        let random = &mut Random(seed);
        let scale = random.spread_evenly(3.0, 600.0);
        let phase = |name| Phase {
            name,
            milliseconds: scale * random.spread_evenly(0.3, 3.0),
            watts: random.between(60.0, 500.0),
        };
        let mut phases: Vec<_> = ["a", "b", "c", "d"].into_iter().map(phase).collect();
        phases.truncate(2 + seed as usize % 3);
        let mut jitter = random.between(0.0, 0.6);
        if random.chance(0.1) {
            let cycle: f64 = phases.iter().map(|phase| phase.milliseconds).sum();
            phases.iter_mut().for_each(|phase| phase.milliseconds *= 100.0 / cycle);
            jitter = random.spread_evenly(1e-4, 0.02);
        }
        let varies = random.chance(0.5);
        let variation = if varies { random.between(0.05, 0.5) } else { 0.0 };
        let program =
            Program::new(&phases, random.nanos(3 * SECOND, 30 * SECOND), jitter, variation, random);
        let mut poller = poller(troubled_counter(random), random);
        poller.stall_chance = if random.chance(0.5) { 0.005 } else { 0.0 };
        poller.latency =
            if random.chance(0.3) { random.spread_evenly(5e5, 2e7) as Nanos } else { 0 };

        for (energy, truth) in measure(&program, &phases, &mut poller) {
            assert_bounds_hold(&energy, truth, seed);
            if let Some((low, high)) =
                energy.fit_low.zip(energy.fit_high).filter(|_| energy.high.is_some())
            {
                let (fitted, covered) = &mut fits[usize::from(varies)];
                (*fitted, *covered) =
                    (*fitted + 1, *covered + u32::from((low..=high).contains(&truth)));
            }
        }
    }
    for (power, (fitted, covered)) in ["steady", "varying"].into_iter().zip(fits) {
        println!("{power} power: {covered} of {fitted} intervals cover the truth");
        assert!(fitted > 3000 && covered * 10 >= fitted * 9, "{power}: {covered} of {fitted}");
    }
}

/// The worst error of a 100 W and a 300 W phase in each of 200 runs, sorted. Unresolved is `None`.
fn errors(milliseconds: [f64; 2], jitter: f64, length: Nanos) -> Vec<Option<f64>> {
    let run = |seed| {
        let random = &mut Random(seed);
        let phase =
            |name, index: usize, watts| Phase { name, milliseconds: milliseconds[index], watts };
        let phases = [phase("a", 0, 100.0), phase("b", 1, 300.0)];
        let program = Program::new(&phases, length, jitter, 0.0, random);
        let figures = measure(&program, &phases, &mut poller(Counter::cray(random.fork()), random));
        let error = |(energy, truth): &(Energy, f64)| Some((energy.joules? / truth - 1.0).abs());
        Some(error(&figures[0])?.max(error(&figures[1])?))
    };
    let mut errors: Vec<_> = (0..200).map(run).collect();
    errors.sort_by(|a, b| a.partial_cmp(b).unwrap());
    println!(
        "{milliseconds:?} ms for {} s: least {:?}, median {:?}, worst {:?}",
        seconds(length),
        errors[0],
        errors[100],
        errors[199]
    );
    errors
}

#[test]
fn phases_on_a_ten_hertz_counter_are_as_accurate_as_promised() {
    let within = |errors: &[Option<f64>], limit| {
        errors.iter().all(|error| error.is_some_and(|error| error <= limit))
    };
    assert!(within(&errors([2000.0, 2000.0], 0.0, 8 * SECOND), 0.06));
    assert!(within(&errors([150.0, 250.0], 0.05, 12 * SECOND), 0.04));
    let (short, long) =
        (errors([13.0, 29.0], 0.3, 30 * SECOND), errors([13.0, 29.0], 0.3, 120 * SECOND));
    assert!(within(&short, 0.15) && long[100].unwrap() < 0.7 * short[100].unwrap());
}

#[test]
fn phases_locked_to_the_counter_are_unresolved_or_close() {
    for (jitter, length) in [(0.0, 10), (0.003, 10), (0.003, 120), (0.03, 30)] {
        assert!(
            errors([30.0, 70.0], jitter, length * SECOND)
                .into_iter()
                .flatten()
                .all(|error| error <= 0.15)
        );
    }
}

#[test]
fn a_steady_counter_is_timed_to_a_millisecond_with_few_polls() {
    let random = &mut Random(1);
    let mut poller = poller(Counter::cray(random.fork()), random);
    let samples = poller.run_until(START + 100 * SECOND, |time| 200.0 * seconds(time));
    let coarse = samples.iter().filter(|sample| sample.timing.spread > MILLISECOND).count();
    assert!(
        samples.len() > 990 && coarse < 30 && poller.polls < 5000,
        "{coarse} coarse, {} polls",
        poller.polls
    );
}

#[test]
fn threads_in_one_region_count_its_time_and_energy_once() {
    for seed in 0..300 {
        let random = &mut Random(seed);
        let program = Program::new(
            &[Phase { name: "a", milliseconds: 70.0, watts: 300.0 }],
            2 * SECOND,
            0.5,
            0.5,
            random,
        );
        let (threads, scale) = (2 + seed as usize % 4, random.spread_evenly(0.05, 300.0) * 1e6);
        let mut marks = Vec::new();
        for thread in 0..threads {
            let mut time = START;
            for begins in [true, false].into_iter().cycle() {
                time = (time + random.between(0.0, scale) as Nanos).min(program.life.end);
                marks.push(Mark { time, thread, name: "work", begins });
                if !begins && time == program.life.end {
                    break;
                }
            }
        }
        marks.sort_by_key(|mark| mark.time);
        let mut poller = poller(troubled_counter(random), random);
        let mut process = Process::new(&poller.stream, START, threads);
        process.run(&marks, program.life, &mut poller, |time| program.joules_at(time));

        let (energy, time) = process.figures(&["work"], View::Whole)[0];
        let calls = calls_of(&marks, "work");
        assert_bounds_hold(&energy, calls.iter().map(|&call| program.joules_in(call)).sum(), seed);
        let true_time = seconds(calls.iter().map(|call| call.length()).sum());
        let is_exact = (time / true_time - 1.0).abs() <= 0.05;
        assert!(
            is_exact || !process.collector.notes().is_empty(),
            "seed {seed}: {time} s, not {true_time}"
        );
        assert!(
            is_exact || scale < 2.0 * MILLISECOND as f64,
            "seed {seed}: {time} s, not {true_time}"
        );
        assert!(!energy.flags.has(Flags::SHARED));
    }
}

#[test]
fn the_bounds_of_a_share_hold_as_other_processes_come_and_go() {
    for seed in 0..500 {
        let random = &mut Random(seed);
        let phases = [("a", 100.0), ("b", 300.0)].map(|(name, watts)| Phase {
            name,
            milliseconds: random.spread_evenly(20.0, 2000.0),
            watts,
        });
        let program = Program::new(&phases, 8 * SECOND, 0.3, 0.2, random);
        let other = |_| {
            Span::new(
                random.nanos(START - SECOND, START + 6 * SECOND),
                random.nanos(START + 4 * SECOND, START + 12 * SECOND),
            )
        };
        let crowd = Crowd::of((0..1 + seed % 5).map(other).chain([program.life]));
        let mut poller = poller(troubled_counter(random), random);
        let mut process = Process::new(&poller.stream, START, 1);
        process.crowd = crowd.clone();
        process.run(&program.marks, program.life, &mut poller, |time| program.joules_at(time));

        let share_of = |call: Span| {
            let mut time = call.start;
            let part = |(length, share): (Nanos, f64)| {
                time += length;
                share * program.joules_in(Span::new(time - length, time))
            };
            crowd.stretches(call).map(part).sum::<f64>()
        };
        let truths = [calls_of(&program.marks, "a"), vec![program.life]]
            .map(|calls| calls.into_iter().map(share_of).sum());
        for ((energy, _), truth) in process.figures(&["step/a", ""], View::Share).iter().zip(truths)
        {
            assert_bounds_hold(energy, truth, seed);
        }
    }
}

#[test]
fn calls_too_fast_for_the_ring_keep_their_exact_time_and_count() {
    let random = &mut Random(3);
    let stream = poller(Counter::cray(random.fork()), random).stream;
    let mut process = Process::new(&stream, START, 1);
    for call in 0..400_000 {
        for (offset, begins) in [(0, true), (30 * MICROSECOND, false)] {
            process.mark(Mark {
                time: START + call * 100 * MICROSECOND + offset,
                thread: 0,
                name: "a",
                begins,
            });
        }
    }
    process.settle(START + 40 * SECOND, Span::new(START, Nanos::MAX), &[]);
    let regions = process.collector.regions(true);
    assert_eq!(
        (regions[2].calls, regions[2].time, regions[1].time),
        (400_000, 12 * SECOND, 28 * SECOND)
    );
}
