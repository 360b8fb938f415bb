//! Several workers on one node.

use super::job::{Job, measure};
use super::loads::{LoadKind, jittered, repeat};
use super::poller::SimulatedPoller;
use super::program::{Mark, Phase, Program, START};
use super::random::Random;
use super::score::ScoredFigure;
use super::sensors::Kind;
use crate::clock::{MICROSECOND, SECOND};
use crate::estimator::Flags;

#[track_caller]
fn assert_adds_up(program: &Program, kind: Kind, random: &mut Random) -> Vec<ScoredFigure> {
    let figures = measure(program, kind, random);
    let sum: f64 = figures.values().map(|figure| figure.own_joules).sum();
    let total = figures[""].energy.joules.unwrap();
    assert!((sum / total - 1.0).abs() < 1e-3, "{sum} J of {total} J on {kind:?}");
    ScoredFigure::all(program, &figures)
}

#[test]
fn the_own_energies_of_nested_regions_and_of_no_region_add_up_to_the_total() {
    let steps =
        [("step/a", 1.0, 90.0), ("step", 0.4, 60.0), ("step/b/c", 0.7, 80.0), ("", 0.0, 70.0)];
    let cycle = |random: &mut Random, _| jittered(&steps, 0.5, random);
    for kind in [Kind::rapl(), Kind::late(0.1, 0.05), Kind::part_time()] {
        let random = &mut Random(1);
        let program = Program::new(&vec![repeat(20.0, &cycle, random)]);
        for outcome in assert_adds_up(&program, kind, random) {
            assert!(outcome.error().is_some_and(|error| error.abs() < 5.0), "{outcome}");
        }
    }
}

#[test]
fn shares_add_up_on_a_node_whose_clocks_fall_as_its_cores_fill() {
    for (kind, load) in [(Kind::rapl(), LoadKind::Free(8)), (Kind::ideal(), LoadKind::Barrier(8))] {
        let random = &mut Random(2);
        let program = Program::on_node(&load.plans(1.0, random), |load| load * (1.3 - 0.3 * load));
        for outcome in assert_adds_up(&program, kind, random) {
            assert!(!outcome.misses_bounds(0.0) && outcome.error().is_some(), "{outcome}");
        }
    }
}

#[test]
fn threads_in_one_region_count_its_energy_once_and_do_not_share() {
    let random = &mut Random(3);
    let plan = vec![("start", 0.0, 500.0), ("work", 1.0, 4000.0), ("end", 0.0, 500.0)];
    let figures = measure(&Program::new(&vec![plan; 16]), Kind::ideal(), random);
    let energy = figures["work"].energy;
    assert!((energy.joules.unwrap() / 1200.0 - 1.0).abs() < 0.01, "{energy:?}");
    assert!(!energy.flags.has(Flags::SHARED));
}

/// As with OpenMP, one thread is in `io` and then a team is in a loop. Each pass takes about 0.1 s.
fn fork_and_join(kind: Kind, jitter: f64) -> Vec<ScoredFigure> {
    let steps = [("io", 0.2, 30.0), ("solve", 0.2, 0.05), ("solve/loop", 1.0, 69.95)];
    let in_team = |&step: &Phase| if step.0 == "solve/loop" { step } else { ("", 0.0, step.2) };
    let run = |(seed, threads)| {
        let random = &mut Random(seed);
        let main = repeat(13.0, &|random, _| jittered(&steps, jitter, random), random);
        let mut plans = vec![main.iter().map(in_team).collect(); threads];
        plans[0] = main;
        let program = Program::new(&plans).with_late_marks(random);
        ScoredFigure::all(&program, &measure(&program, kind, random))
    };
    (0..).zip([2, 4, 4, 16, 16]).flat_map(run).collect()
}

#[test]
fn a_loop_whose_threads_come_and_go_is_not_taken_for_a_locked_one() {
    for (kind, jitter) in [(Kind::rapl(), 0.02), (Kind::late(0.1, 0.02), 0.6)] {
        for outcome in fork_and_join(kind, jitter) {
            assert!(outcome.error().is_some() && !outcome.is_wrong(), "{kind:?}: {outcome}");
        }
    }
}

#[test]
fn a_locked_loop_whose_threads_come_and_go_is_refused() {
    for outcome in fork_and_join(Kind { jitter: 0.004, ..Kind::late(0.1, 0.05) }, 0.0) {
        assert!(outcome.error().is_none() && !outcome.is_wrong(), "{outcome}");
    }
}

#[test]
fn calls_too_fast_for_the_ring_keep_their_exact_time_and_count() {
    let poller = SimulatedPoller::new(&Kind::ideal().sensor(), None, START, Random(4));
    let mut job = Job::new(poller, START, 1);
    for call in 0..400_000 {
        for (offset, begins) in [(0, true), (30 * MICROSECOND, false)] {
            let time = START + call * 100 * MICROSECOND + offset;
            job.mark(Mark { time, worker: 0, name: "a", begins });
        }
    }
    job.collect(START + 40 * SECOND);
    let figures = job.finish();
    assert_eq!((figures["a"].calls, figures["a"].worker_seconds), (400_000, 12.0));
}
