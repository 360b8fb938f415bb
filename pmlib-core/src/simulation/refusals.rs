//! Each cause of `unresolved`, and that its advice works.

use super::job::{Job, measure};
use super::loads::{LoadKind, jittered, numbered, repeat};
use super::poller::SimulatedPoller;
use super::program::{Phase, Program, START};
use super::random::Random;
use super::sensors::Kind;
use crate::clock::MILLISECOND;
use crate::estimator::Why;

fn looped(steps: &[Phase], jitter: f64, seconds: f64) -> Program {
    let cycle = |random: &mut Random, _| jittered(steps, jitter, random);
    Program::new(&vec![repeat(seconds, &cycle, &mut Random(1))])
}

fn pair(idle: f64, busy: f64) -> [Phase; 2] {
    [("idle", 0.0, idle), ("busy", 1.0, busy)]
}

/// Why `idle` is unresolved, if it is.
fn why(program: &Program, kind: Kind) -> Option<Why> {
    measure(program, kind, &mut Random(2))["idle"].energy.why
}

#[test]
fn a_run_that_is_too_short_is_told_a_length_that_will_do() {
    let (steps, kind) = (pair(5.0, 24.0), Kind::ideal());
    let found = why(&looped(&steps, 0.6, 10.0), kind);
    let Some(Why::ShortRun { needed }) = found else { panic!("{found:?}") };
    assert_eq!(why(&looped(&steps, 0.6, needed), kind), None, "after {needed} s");
}

#[test]
fn one_short_call_is_too_few() {
    let plan = vec![("before", 1.0, 3000.0), ("idle", 0.0, 40.0), ("after", 1.0, 3000.0)];
    assert_eq!(why(&Program::new(&vec![plan]), Kind::ideal()), Some(Why::TooFewCalls));
}

#[test]
fn calls_of_microseconds_are_too_tiny() {
    assert_eq!(why(&looped(&pair(0.1, 0.2), 0.3, 5.0), Kind::ideal()), Some(Why::TinyCalls));
}

#[test]
fn a_loop_of_the_sensors_period_is_locked_until_its_calls_vary() {
    assert_eq!(why(&looped(&pair(30.0, 70.0), 0.0, 20.0), Kind::ideal()), Some(Why::Locked));
    assert_eq!(why(&looped(&pair(30.0, 70.0), 0.3, 20.0), Kind::ideal()), None);
}

#[test]
fn a_loop_whose_halves_a_delay_would_swap_is_too_regular() {
    let kind = Kind { noise: 0.1, ..Kind::late(0.1, 0.05) };
    assert_eq!(why(&looped(&pair(65.0, 65.0), 0.0, 40.0), kind), Some(Why::TooRegular));
    assert_eq!(why(&looped(&pair(65.0, 65.0), 0.5, 40.0), kind), None);
}

#[test]
fn a_call_that_ends_in_a_wait_on_a_smoothed_sensor_has_uneven_power() {
    let program = Program::new(&LoadKind::EndsInWait.plans(2.0, &mut Random(1)));
    let kind = Kind { lag: 0.03, ..Kind::late(0.1, 0.03) };
    assert_eq!(why(&program, kind), Some(Why::UnevenPower));
}

#[test]
fn a_region_with_less_time_than_a_hundred_others_is_one_too_many() {
    let others = numbered("other", 100).into_iter().map(|path| (path, 0.5, 10.0));
    let steps: Vec<_> = others.chain([("idle", 0.0, 7.0)]).collect();
    assert_eq!(why(&looped(&steps, 0.3, 20.0), Kind::ideal()), Some(Why::TooManyRegions));
}

#[test]
fn a_few_short_calls_on_rapl_are_told_an_interval_that_will_do() {
    let (program, kind) = (looped(&pair(12.0, 300.0), 0.3, 1.5), Kind::rapl());
    assert_eq!(why(&program, kind), Some(Why::Interval));
    let poller = SimulatedPoller::new(&kind.sensor(), Some(2 * MILLISECOND), START, Random(1));
    let mut job = Job::new(poller, START, 1);
    job.run(&program, kind, &mut Random(2));
    assert_eq!(job.finish()["idle"].energy.why, None);
}

#[test]
fn short_calls_are_refused_where_the_time_of_a_sample_is_in_doubt() {
    let program = looped(&pair(13.0, 29.0), 0.3, 10.0);
    assert_eq!(why(&program, Kind::cray_ex()), Some(Why::UnevenSensor));
    assert_eq!(why(&program, Kind::power_only(0.1)), Some(Why::SlowReading));
}
