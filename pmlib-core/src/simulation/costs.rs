//! What estimating costs. The times mean something only in a release build:
//! `cargo test --release -p pmlib-core --lib costs:: -- --ignored --nocapture --test-threads 1`

use std::time::Instant;

use super::heap;
use super::job::Job;
use super::loads::{jittered, numbered, repeat};
use super::poller::SimulatedPoller;
use super::program::{Power, Program, START};
use super::random::Random;
use super::sensors::{Device, Kind};
use crate::clock::{Nanos, SECOND, seconds};
use crate::estimator::{Estimator, Evidence};
use crate::occupancy::{LIFE, OUTSIDE, Occupancy, Segment};
use crate::timeline::Span;

/// One worker goes round so many regions, each with its own power, in calls of about `length` ms.
fn round_of(regions: usize, length: f64, seconds: f64, random: &mut Random) -> Program {
    let step = |path| (path, random.unit(), length * random.spread_evenly(0.2, 3.0));
    let steps: Vec<_> = numbered("region", regions).into_iter().map(step).collect();
    let cycle = |random: &mut Random, _| jittered(&steps, 0.3, random);
    Program::new(&vec![repeat(seconds, &cycle, random)])
}

/// The fraction of a core while it runs, and the seconds that `finish` takes.
fn cost_of(program: &Program, kind: Kind, random: &mut Random) -> (f64, f64) {
    let mut job = Job::of(program, kind, random);
    job.run(program, kind, random);
    let begun = Instant::now();
    job.finish();
    (job.cost.as_secs_f64() / seconds(program.life.length()), begun.elapsed().as_secs_f64())
}

#[test]
#[ignore = "times a release build"]
fn two_hundred_regions_in_eight_domains_cost_little() {
    for (name, kind) in [("10 Hz", Kind::late(0.1, 0.02)), ("RAPL", Kind::rapl())] {
        for (length, seconds) in
            [(1.0, 19.0), (1.0, 95.0), (1.0, 600.0), (20.0, 95.0), (20.0, 600.0)]
        {
            let (kind, random) = (Kind { parts: 7, ..kind }, &mut Random(1));
            let (core, finish) = cost_of(&round_of(200, length, seconds, random), kind, random);
            println!(
                "{name}, calls of {length} ms for {seconds} s: {:.2} % of a core, finish {finish:.3} s",
                100.0 * core
            );
            // Twice the aim, since other work may share the machine.
            assert!(cfg!(debug_assertions) || (core < 0.01 && finish < 0.4));
        }
    }
}

#[test]
#[ignore = "times a release build"]
fn ten_thousand_regions_cost_little_more() {
    for (name, kind) in [("10 Hz", Kind::late(0.1, 0.02)), ("RAPL", Kind::rapl())] {
        let (kind, random) = (Kind { parts: 7, ..kind }, &mut Random(1));
        let program = round_of(10_000, 0.2, 120.0, random);
        let before = heap::restart_peak();
        let (core, finish) = cost_of(&program, kind, random);
        let megabytes = (heap::peak() - before) / 1_000_000;
        println!("{name}: {:.2} % of a core, finish {finish:.3} s, {megabytes} MB", 100.0 * core);
        assert!(megabytes < 128 && (cfg!(debug_assertions) || core < 0.025));
    }
}

/// The seconds that it takes to estimate a day of 128 workers in 50 regions, whose occupancy is
/// blurred to `step` as in a recording.
fn cost_of_a_day(step: Nanos) -> f64 {
    let (kind, random) = (Kind { parts: 6, noise: 0.01, ..Kind::late(0.1, 0.02) }, &mut Random(1));
    let mut poller = SimulatedPoller::new(&kind.sensor(), None, START, random.fork());
    let (mut device, mut estimator) =
        (Device::new(kind, random.fork()), Estimator::new(poller.stream.clone()));
    let (parents, mut occupancy) = (vec![LIFE; 52], Occupancy::default());
    let watts: Vec<_> = (0..50).map(|_| random.between(500.0, 2500.0)).collect();
    let (mut power, mut cost) = (Power::new(500.0), 0.0);
    for now in (START..START + 24 * 3600 * SECOND).step_by(step as usize) {
        let (span, weights) =
            (Span::new(now, now + step), [(); 50].map(|()| random.unit().powi(4)));
        let (all, mut drawn) = (weights.iter().sum::<f64>(), 0.0);
        let mut add = |region, share: f64| {
            let segment =
                Segment { span, time: (128.0 * share * step as f64) as Nanos, blur: step };
            occupancy.tracks.entry(region).or_default().push(segment);
        };
        add(LIFE, 1.0);
        for (index, weight) in weights.into_iter().enumerate() {
            add(OUTSIDE + 1 + index, weight / all);
            drawn += watts[index] * weight / all;
        }
        power.draw(now, drawn);
        let samples =
            poller.run_until(now, |time| device.read(time, &|time| power.joules_at(time)));
        let (life, begun) = ([Span::new(START, span.end)], Instant::now());
        samples.into_iter().for_each(|sample| estimator.add(sample, false));
        if now % (10 * SECOND) == 0 {
            let evidence =
                Evidence { parents: &parents, occupancy: &occupancy, alive: &life, watched: &life };
            estimator.close_epochs(evidence, span.end);
            occupancy.take_before(estimator.needs_from());
        }
        cost += begun.elapsed().as_secs_f64();
    }
    cost
}

#[test]
#[ignore = "times a release build"]
fn a_day_of_128_workers_in_fifty_regions_is_estimated_within_a_minute() {
    for step in [SECOND / 2, SECOND / 20] {
        let cost = cost_of_a_day(step);
        println!("{} segments a second: {cost:.1} s", 50 * SECOND / step);
        assert!(cfg!(debug_assertions) || cost < 60.0);
    }
}
