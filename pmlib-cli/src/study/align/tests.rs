use proptest::prelude::*;

use super::*;

/// A meter that samples `watts` at instants, as a trace by the trapezoid rule.
fn sampled(from: f64, to: f64, interval: f64, watts: impl Fn(f64) -> f64) -> EnergyTrace {
    let mut trace = EnergyTrace::default();
    for index in 0..=((to - from) / interval) as usize {
        let at = from + index as f64 * interval;
        trace.push(at, Some((watts(at - interval) + watts(at)) / 2.0 * interval));
    }
    trace
}

/// Evenly spread between -1 and 1, and the same for the same millisecond.
fn noise(seconds: f64) -> f64 {
    ((seconds * 1000.0).round().sin() * 43_758.545).rem_euclid(2.0) - 1.0
}

/// Idle and busy by turns, for these lengths of time.
fn bursts(lengths: &[f64]) -> impl Fn(f64) -> f64 {
    move |seconds| {
        let ends = lengths.iter().scan(0.0, |end, length| {
            *end += length;
            Some(*end)
        });
        if ends.filter(|&end| end <= seconds).count() % 2 == 1 { 300.0 } else { 100.0 }
    }
}

const IRREGULAR: [f64; 10] = [5.0, 3.0, 2.0, 7.0, 4.0, 1.5, 6.0, 4.5, 2.5, 9.0];

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn the_offset_is_found_within_two_samples_whatever_the_gain_and_baseline(
        offset in -2e9..2e9f64,
        gain in 0.2..5.0f64,
        baseline in 0.0..900.0f64,
        interval in 0.1..1.0f64,
        (before, after) in (-8.0..60.0f64, -8.0..60.0f64),
    ) {
        let load = bursts(&IRREGULAR);
        let reference = sampled(0.0, 50.0, 0.05, &load);
        let reading = |at: f64| gain * (load(at + offset) + 8.0 * noise(at)) + baseline;
        let meter = sampled(-before - offset, 50.0 + after - offset, interval, reading);
        let found = align(&meter, &reference).unwrap();
        prop_assert!((found.offset - offset).abs() <= interval, "{found:?}");
        prop_assert!((found.line.slope / gain - 1.0).abs() < 0.1, "{found:?}");
    }

    #[test]
    fn any_load_gives_the_right_offset_or_a_refusal(
        lengths in prop::collection::vec(0.2..8.0f64, 4..24),
        interval in 0.1..1.5f64,
        scatter in 0.0..80.0f64,
    ) {
        let (load, end) = (bursts(&lengths), lengths.iter().sum::<f64>() + 2.0);
        let meter = sampled(-20.0, end + 9.0, interval, |at| load(at) + scatter * noise(at));
        if let Ok(found) = align(&meter, &sampled(0.0, end, 0.05, &load)) {
            prop_assert!(found.offset.abs() <= 2.0 * interval, "{found:?}");
        }
    }

    #[test]
    fn a_periodic_load_is_refused_as_ambiguous(
        period in 2.0..8.0f64,
        interval in 0.1..0.5f64,
        scatter in 0.0..10.0f64,
    ) {
        let load = |at: f64| if at.rem_euclid(period) < period / 2.0 { 300.0 } else { 100.0 };
        let meter = sampled(-13.0, 70.0, interval, |at| load(at) + scatter * noise(at));
        let found = align(&meter, &sampled(0.0, 40.0, 0.05, load));
        prop_assert!(matches!(found, Err(Refusal::Ambiguous(..))), "{found:?}");
    }

    #[test]
    fn a_meter_that_saw_only_noise_is_refused(start in 0.0..1e4f64, interval in 0.1..1.0f64) {
        let meter = sampled(start, start + 200.0, interval, |at| 400.0 + 20.0 * noise(at));
        prop_assert!(align(&meter, &sampled(0.0, 50.0, 0.05, bursts(&IRREGULAR))).is_err());
    }
}

#[test]
fn a_constant_load_has_no_edges_to_match() {
    let flat = sampled(0.0, 50.0, 0.1, |_| 123.4);
    assert_eq!(align(&flat, &flat).unwrap_err(), Refusal::NoMatch);
}

#[test]
fn one_long_burst_is_enough_although_the_meter_drifts() {
    let load = bursts(&[20.0, 600.0]);
    let meter = sampled(-300.0, 900.0, 1.0, |at| load(at) + 0.05 * at + 6.0 * noise(at));
    assert!(align(&meter, &sampled(0.0, 650.0, 0.1, &load)).unwrap().offset.abs() < 1.0);
}
