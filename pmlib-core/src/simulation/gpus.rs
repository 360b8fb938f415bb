//! A GPU's counter beside its power reading, and the reads that it takes to follow one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::program::START;
use super::random::Random;
use super::recordings::Recording;
use super::sensors::{Family, Kind, nanos};
use crate::clock::{MICROSECOND, MILLISECOND, Nanos, SECOND, seconds};
use crate::dynamics::Dynamics;
use crate::fault::FaultKind;
use crate::sampler::{CrossCheck, Pacer, RawReading, Tracker};
use crate::sensor::{Channel, ChannelReader, Quantity, Raw, ReadError, Sensor};

const PERIOD: Nanos = 100 * MILLISECOND;

/// A GPU with a counter in millijoules and a power reading in milliwatts.
fn gpu(power_dynamics: Dynamics) -> Sensor {
    let of = |family| Kind { family, ..Kind::ideal() }.sensor();
    let (mut sensor, power) = (of(Family::NvmlCounter), of(Family::NvmlCounter).channels.remove(0));
    sensor.channels.push(Channel { quantity: Quantity::Power, ..power });
    (sensor.domains[0].power, sensor.reads.may_lose_energy) = (Some(1), true);
    Sensor { power_dynamics, ..sensor }
}

/// Runs polls of (seconds, joules, watts) through the cross-check and the tracker. Returns the
/// faults, and the joules that the samples have.
fn follow(
    sensor: &Sensor,
    polls: impl IntoIterator<Item = (f64, f64, f64)>,
) -> (Vec<FaultKind>, f64) {
    let pacer = Pacer::new(sensor, None);
    let (mut check, mut tracker) =
        (CrossCheck::new(sensor, pacer.spacing(), &[]), Tracker::new(sensor, &pacer));
    let (mut reading, mut samples) = (RawReading::blank(1), Vec::new());
    for (time, joules, watts) in polls {
        let start = START + nanos(time);
        let before = if reading.start == 0 { 0 } else { start - MILLISECOND };
        (reading.before, reading.start, reading.end) = (before, start, start + MICROSECOND);
        (reading.counts[0], reading.microwatts[0]) =
            (Some((joules * 1e3) as u64), Some((watts * 1e6) as u64));
        check.judge(&mut reading, false);
        if reading.uses_power(0) {
            reading.counts[0] = Some((watts * 1e3) as u64);
        }
        tracker.advance(&reading, |sample| samples.push(sample));
    }
    tracker.release(|sample| samples.push(sample));
    let faults = samples.last().unwrap().faults.iter().map(|fault| fault.kind).collect();
    (faults, samples.iter().filter_map(|sample| sample.joules(0)).sum())
}

/// Polls of a load whose phases last up to `longest` seconds, with a power reading that is a late
/// mean over `window` of them. The true energy is that of the last poll.
fn polls(random: &mut Random, longest: f64, window: f64) -> Vec<(f64, f64, f64)> {
    let mut millijoules = vec![0.0];
    while millijoules.len() < 47_000 {
        let (watts, length) = (random.between(50.0, 700.0), random.spread_evenly(0.005, longest));
        (0..(length * 1e3) as usize)
            .for_each(|_| millijoules.push(millijoules.last().unwrap() + watts));
    }
    let (window, delay) = ((window * 1e3) as usize, random.nanos(0, 150) as usize);
    let poll = |tenth: usize| {
        let (now, start) = (2000 + 100 * tenth, 2000);
        let watts = (millijoules[now - delay] - millijoules[now - delay - window]) / window as f64;
        (
            tenth as f64 / 10.0,
            (millijoules[now] - millijoules[start]) / 1e3,
            watts * random.around(1.0, 0.01),
        )
    };
    (0..450).map(poll).collect()
}

fn nvml_power(averaging: Nanos) -> Dynamics {
    Dynamics::of_power_reading(PERIOD, averaging, PERIOD)
}

#[test]
fn a_sound_counter_is_never_doubted_whatever_the_load() {
    let (mut random, mut false_notes) = (Random(1), 0);
    for run in 0..600 {
        let (averaging, window) = [(PERIOD, 0.025), (PERIOD, 0.1), (SECOND, 1.0)][run % 3];
        let longest = random.spread_evenly(0.02, 40.0);
        let polls = polls(&mut random, longest, window);
        let (faults, joules) = follow(&gpu(nvml_power(averaging)), polls.clone());
        assert!(faults.is_empty() && (joules - polls[449].1).abs() < 0.01, "run {run}: {faults:?}");
        let sparse = polls.iter().copied().step_by(10);
        assert_eq!(
            follow(&gpu(nvml_power(averaging)), sparse).0,
            [],
            "run {run}, polled each second"
        );
        // A job that ends early has its samples before any verdict. A note is all that it risks.
        let early = polls[..random.nanos(5, 80) as usize].to_vec();
        false_notes += follow(&gpu(nvml_power(averaging)), early).0.len();
    }
    assert!(false_notes <= 6, "{false_notes}");
}

#[test]
fn a_false_counter_gives_way_to_the_power_from_the_start() {
    use FaultKind::{Frozen, Lossy, Wrong};
    let mut random = Random(2);
    for (factor, fault) in [(0.0, Frozen), (1e3, Frozen), (1e-3, Wrong), (0.1, Wrong), (0.4, Lossy)]
    {
        for run in 0..40 {
            let polls = polls(&mut random, 10.0, 0.1);
            let falsified =
                polls.iter().map(|&(time, joules, watts)| (time, joules * factor, watts));
            let (faults, joules) = follow(&gpu(nvml_power(PERIOD)), falsified);
            assert!(faults.iter().any(|it| it.uses_power()), "{fault:?}, run {run}: {faults:?}");
            assert!((joules / polls[449].1 - 1.0).abs() < 0.02, "{fault:?}, run {run}: {joules} J");
        }
    }
}

#[test]
fn a_power_reading_that_sticks_does_not_displace_a_sound_counter() {
    for later_watts in [40.0, 170.0, 900.0] {
        let joules = |time: f64| 200.0 * time.min(2.0) + later_watts * (time - 2.0).max(0.0);
        let watts = |time: f64| 200.0 + (time.min(1.0) * 30.0).sin();
        let polls =
            (0..=600).map(|tenth| f64::from(tenth) / 10.0).map(|it| (it, joules(it), watts(it)));
        let (faults, total) = follow(&gpu(nvml_power(PERIOD)), polls);
        assert_eq!((faults, total.round()), (vec![FaultKind::Disputed], joules(60.0)));
    }
}

/// A minute of polls of a GPU whose counter and power reading show these watts.
fn minute(counted: impl Fn(f64) -> f64, watts: impl Fn(f64) -> f64) -> Vec<(f64, f64, f64)> {
    let mut joules = 0.0;
    let poll = |time: f64| {
        joules += counted(time) / 10.0;
        (time, joules, watts(time) + (time * 30.0).sin())
    };
    (0..=600).map(|tenth| f64::from(tenth) / 10.0).map(poll).collect()
}

#[test]
fn an_error_value_for_power_neither_displaces_a_counter_nor_ends_its_check() {
    let sensor = gpu(nvml_power(PERIOD));
    assert_eq!(follow(&sensor, minute(|_| 600.0, |_| 65_535.0)).0, []);
    let fails_once = |time| if time == 0.3 { 65_535.0 } else { 300.0 };
    assert_eq!(follow(&sensor, minute(|_| 255.0, fails_once)).0, [FaultKind::Lossy]);
}

#[test]
fn a_counter_that_goes_wrong_late_keeps_the_note_on_its_figures() {
    let counted = |time| if time < 12.0 { 300.0 } else { 30.0 };
    let mut sensor = gpu(nvml_power(PERIOD));
    sensor.reads.may_lose_energy = false;
    assert_eq!(
        follow(&sensor, minute(counted, |_| 300.0)).0,
        [FaultKind::Wrong, FaultKind::Disputed]
    );
}

/// A cap in milliwatts that is 700 W when it is first read, and 100 W after.
struct FallingCap(AtomicU64);

impl ChannelReader for FallingCap {
    fn read(&self) -> Result<Raw, ReadError> {
        Ok(Raw { count: self.0.swap(100_000, Relaxed), stamp_us: None })
    }
}

#[test]
fn a_cap_that_is_lowered_does_not_make_the_earlier_power_impossible() {
    let mut sensor = gpu(nvml_power(PERIOD));
    let (reader, like) =
        (Box::new(FallingCap(700_000.into())), gpu(nvml_power(PERIOD)).channels.remove(0));
    sensor.channels.push(Channel { quantity: Quantity::PowerCap, reader, ..like });
    let watts = |time| if time < 20.0 { 690.0 } else { 99.0 };
    assert_eq!(follow(&sensor, minute(watts, watts)).0, []);
    assert_eq!(follow(&sensor, minute(watts, watts)).0, [FaultKind::Impossible]);
}

#[test]
fn frontiers_and_an_mi300as_counters_pass_beside_their_lagging_power() {
    let mut sensor = gpu(Dynamics::of_power_reading(PERIOD, PERIOD, 25 * PERIOD));
    (sensor.period, sensor.dynamics) =
        (MILLISECOND, Dynamics::of_counter(MILLISECOND, 20 * MILLISECOND));
    sensor.reads.may_lose_energy = false;
    for (name, energy, power) in [
        ("frontier-hpl-gpus-onchip-16ms", 1, 5),
        ("mi300a-kernels", 1, 3),
        ("mi300a-kernels", 2, 4),
    ] {
        let rows = Recording::open(name).0;
        // A job may start at any moment.
        for rows in (0..10).map(|tenth| &rows[tenth * rows.len() / 10..]) {
            let (faults, joules) =
                follow(&sensor, rows.iter().map(|row| (row[0], row[energy], row[power])));
            let truth = rows[rows.len() - 1][energy] - rows[0][energy];
            assert!(
                faults.is_empty() && (joules - truth).abs() < 0.01,
                "{name} from {} s: {faults:?}",
                rows[0][0]
            );
        }
    }
}

/// Paces a minute of reads of one of so many `gpus`, whose updates are about `period` apart and
/// whose reads each take `cost`. Returns the reads in a second, and the root mean square error of
/// the updates' times.
fn pace(random: &mut Random, period: Nanos, gpus: u64, cost: Nanos) -> (f64, f64) {
    let mut sensor = gpu(nvml_power(PERIOD));
    sensor.reads.driver_users = gpus;
    let origin = START - random.nanos(0, period);
    let updates: Vec<_> = (0..61 * SECOND / period)
        .map(|it| origin + it * period + random.nanos(0, 2 * MILLISECOND))
        .collect();
    let (mut pacer, mut reads, mut errors) = (Pacer::new(&sensor, None), 0, Vec::new());
    let (mut before, mut start, mut seen) = (0, START + 2 * MILLISECOND, 0);
    while start < START + 60 * SECOND {
        let (end, latest) =
            (start + cost, updates.partition_point(|&it| it <= start + cost / 2) - 1);
        let changed = seen != latest && before > 0;
        seen = latest;
        pacer.note_cost(cost);
        pacer.polled(before, start, end, changed);
        let at = pacer.forecast().map_or(before.midpoint(end), |it| it.0);
        if changed {
            errors.push(seconds(at.abs_diff(updates[latest])).powi(2));
        }
        (before, start, reads) =
            (start, pacer.due() + random.nanos(50 * MICROSECOND, 500 * MICROSECOND), reads + 1);
    }
    (f64::from(reads) / 60.0, (errors.iter().sum::<f64>() / errors.len() as f64).sqrt())
}

#[test]
fn a_gpu_is_read_about_once_for_each_update_and_less_where_reads_are_slow() {
    let mut random = Random(3);
    for _ in 0..100 {
        let period = random.nanos(96 * MILLISECOND, 106 * MILLISECOND);
        let (reads, error) = pace(&mut random, period, 4, 100 * MICROSECOND);
        assert!((9.0..15.0).contains(&reads) && error < 0.005, "{reads} a second, {error} s off");
        let (reads, error) = pace(&mut random, period, 8, 3 * MILLISECOND);
        assert!(reads * 8.0 * 0.003 < 0.17 && error < 0.03, "{reads} a second, {error} s off");
        let (reads, _) = pace(&mut random, period / 10, 1, 100 * MICROSECOND);
        assert!((8.0..25.0).contains(&reads), "{reads} a second of a fast counter");
        for slower in [2, 5, 10] {
            let (reads, _) = pace(&mut random, period * slower, 1, 100 * MICROSECOND);
            assert!((1.0..12.0).contains(&reads), "{reads} a second, {slower} times as slow");
        }
    }
}
