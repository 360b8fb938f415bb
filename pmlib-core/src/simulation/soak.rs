//! A long job whose counter only wraps for the first seventh of it, and then also resets and stalls.

use super::heap;
use super::job::Job;
use super::poller::SimulatedPoller;
use super::program::{Mark, START};
use super::random::Random;
use super::score::ScoredFigure;
use super::sensors::{Device, Kind};
use crate::clock::{MILLISECOND, Nanos, SECOND, seconds};
use crate::estimator::Flags;
use crate::timeline::Span;

const HOUR: Nanos = 3600 * SECOND;
/// Each cycle draws 300 W in the region `busy`, and then 100 W.
const CYCLE: Nanos = 7001 * MILLISECOND;
const BUSY: Nanos = 4003 * MILLISECOND;

fn busy_seconds_at(time: Nanos) -> f64 {
    let time = time.saturating_sub(START);
    seconds(time / CYCLE * BUSY + (time % CYCLE).min(BUSY))
}

fn joules_at(time: Nanos) -> f64 {
    100.0 * seconds(time) + 200.0 * busy_seconds_at(time)
}

/// There is about one reset and one stall in each `between_faults`.
fn soak(kind: Kind, length: Nanos, between_faults: Nanos) {
    let mut device = Device::new(kind, Random(1));
    let mut job = Job::new(SimulatedPoller::new(&kind.sensor(), None, START, Random(7)), START, 1);
    job.poller.stall_chance = 1e-4;
    let (cycles, life) = (length / CYCLE, Span::new(START, START + length / CYCLE * CYCLE));
    // The true energy of the intervals that are not given as gaps.
    let (mut covered_joules, mut last_sample, mut gaps) = (0.0, START, 0);
    let mut most_bytes = [0; 7];

    for cycle in 0..=cycles {
        let (start, end) = (START + cycle * CYCLE, START + (cycle + 1) * CYCLE);
        for (time, begins) in [(start, true), (start + BUSY, false)] {
            if cycle < cycles {
                job.mark(Mark { time, worker: 0, name: "busy", begins });
            }
        }
        let samples = job.poller.run_until(end, |time| device.read(time, &joules_at));
        for sample in &samples {
            let at = sample.timing.at.clamp(life.start, life.end);
            let joules = joules_at(at) - joules_at(std::mem::replace(&mut last_sample, at));
            covered_joules += if sample.gaps.has(0) { 0.0 } else { joules };
            gaps += u64::from(sample.gaps.has(0));
        }
        job.collect(end.min(life.end));
        job.add(samples);
        let most = &mut most_bytes[(7 * cycle / (cycles + 1)) as usize];
        *most = heap::held().max(*most);

        if cycle == cycles / 7 {
            let energy = job.so_far()[""].energy;
            let truth =
                joules_at(START + (energy.covered_seconds * 1e9) as Nanos) - joules_at(START);
            assert!(!energy.flags.has(Flags::INCOMPLETE), "a wrap was taken for a gap");
            assert!((energy.joules.unwrap() - truth).abs() < 50.0, "{truth} J: {energy:?}");
            // RAPL makes about three updates for each read.
            let updates = if kind.period < 0.01 { 3.0 } else { 1.0 };
            let chance = seconds(job.poller.stream.spacing) / seconds(between_faults) / updates;
            device.kind =
                Kind { restart_chance: chance, stall_chance: chance, longest_stall: 10.0, ..kind };
        }
    }

    let figures = job.finish();
    let (total, busy, busy_seconds) =
        (figures[""].energy, figures["busy"].energy, figures["busy"].worker_seconds);
    let (error, resets) = (total.joules.unwrap() / covered_joules - 1.0, device.restarts);
    let covered = total.covered_seconds / seconds(life.length());
    println!(
        "{resets} resets, {gaps} gaps: {covered:.5} of the time is covered, and its {covered_joules:.4e} J \
         are off by {error:.1e}. Most bytes held in each seventh: {most_bytes:?}"
    );
    assert!(resets >= 10 && gaps > resets && covered > 0.9);
    assert!(error.abs() < 1e-4, "{covered_joules} J: {total:?}");
    assert!(total.flags.has(Flags::INCOMPLETE) && total.high.is_none());
    let truths =
        [("", joules_at(life.end) - joules_at(life.start)), ("busy", 300.0 * busy_seconds)];
    for (path, truth) in truths {
        assert!(
            !ScoredFigure { path, energy: figures[path].energy, truth }.misses_bounds(0.0),
            "{path}"
        );
    }
    assert_eq!(busy_seconds, busy_seconds_at(life.end));
    assert!((busy.watts().unwrap() / 300.0 - 1.0).abs() < 0.02, "{busy:?}");
    assert!(most_bytes[6] <= most_bytes[1] + 32_768, "memory grows");
}

/// It wraps every five minutes.
fn rapl() -> Kind {
    Kind { noise: 0.0, ..Kind::rapl() }
}

#[test]
fn after_hours_of_wraps_resets_and_stalls_the_total_is_right_and_memory_flat() {
    soak(rapl(), HOUR, HOUR / 30);
    soak(Kind::ideal(), 2 * HOUR, HOUR / 15);
}

#[test]
#[ignore = "slow: make test-hostile"]
fn after_a_week_on_rapl_the_total_is_right_and_memory_flat() {
    soak(rapl(), 168 * HOUR, HOUR / 4);
}

#[test]
#[ignore = "slow: make test-hostile"]
fn after_a_week_on_a_cray_node_the_total_is_right_and_memory_flat() {
    soak(Kind::ideal(), 168 * HOUR, HOUR / 4);
}
