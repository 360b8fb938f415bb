//! Runs of several epochs.

use super::job::{Job, Pace, measure};
use super::loads::{LoadKind, jittered, repeat};
use super::program::Program;
use super::random::Random;
use super::score::ScoredFigure;
use super::sensors::Kind;

#[test]
fn the_figures_do_not_depend_on_when_or_by_which_process_they_are_estimated() {
    let cases = [(Kind::rapl(), LoadKind::Ramp, 35.0), (Kind::cray_ex(), LoadKind::Free(3), 125.0)];
    for (kind, load, seconds) in cases {
        let program = Program::new(&load.plans_for(seconds, 1.0, &mut Random(1)));
        let [live, handed_over, at_the_end] =
            [Pace::Live, Pace::HandedOver, Pace::AtTheEnd].map(|pace| {
                let random = &mut Random(2);
                let mut job = Job::of(&program, kind, random);
                job.pace = pace;
                job.run(&program, kind, random);
                job.finish()
            });
        assert!(live[""].energy.joules.is_some());
        assert_eq!(live, handed_over);
        assert_eq!(live, at_the_end);
    }
}

#[track_caller]
fn assert_within(percent: f64, program: &Program, kind: Kind, random: &mut Random) {
    for outcome in ScoredFigure::all(program, &measure(program, kind, random)) {
        let is_close = outcome.error().is_some_and(|error| error.abs() < percent);
        assert!(is_close && !outcome.misses_interval(0.005), "{outcome}");
    }
}

#[test]
fn regions_that_first_appear_after_many_epochs_are_fitted() {
    let random = &mut Random(1);
    let mut plans = LoadKind::Short.plans(1.0, random);
    plans[0].insert(0, ("start", 0.0, 1500e3));
    assert_within(15.0, &Program::new(&plans), Kind::late(0.1, 0.05), random);
}

#[test]
fn a_long_run_of_short_phases_is_closer_than_a_short_one_need_be() {
    let random = &mut Random(2);
    let program = Program::new(&LoadKind::Short.plans_for(900.0, 1.0, random));
    assert_within(1.5, &program, Kind::late(0.1, 0.05), random);
}

#[test]
fn a_regular_loop_is_resolved_once_an_irregular_one_has_shown_the_delay() {
    let random = &mut Random(3);
    let mut plans = LoadKind::Four.plans_for(130.0, 1.0, random);
    let regular =
        |random: &mut Random, _| jittered(&[("e", 0.0, 31.0), ("f", 1.0, 42.0)], 0.005, random);
    plans[0].extend(repeat(400.0, &regular, random));
    assert_within(5.0, &Program::new(&plans), Kind::late(0.1, 0.05), random);
}
