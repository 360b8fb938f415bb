#![cfg(any())]
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::meter::tests::{Dial, sensor};
use crate::sensor::Quantity;

const JOULE: u64 = 1_000_000;

/// Of a domain that draws at most 1,000 W, with a first reading of `count` at time 0.
fn odometer(quantity: Quantity, modulus: Option<u64>, count: u64) -> Odometer {
    let mut sensor = sensor("package0", quantity, Dial::at(0));
    sensor.channels[0].modulus = modulus;
    let mut odometer = Odometer::new(&sensor, &sensor.domains[0], 100 * MILLISECOND).unwrap();
    assert_eq!(odometer.advance(count, 0), EnergyStep { microjoules: 0, broken: true });
    odometer
}

fn counter(range_joules: u64, joules: u64) -> Odometer {
    odometer(Quantity::Energy, Some(range_joules * JOULE), joules * JOULE)
}

fn step(joules: u64, broken: bool) -> EnergyStep {
    EnergyStep { microjoules: joules * JOULE, broken }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn steps_add_up_to_the_truth_across_any_number_of_wraps(
        start in 0..400 * JOULE,
        phases in prop::collection::vec((1_u64..1_000, 1_u64..399_000), 1..300),
    ) {
        let mut odometer = odometer(Quantity::Energy, Some(400 * JOULE), start);
        let (mut truth, mut now) = (start, 0);
        for (watts, microseconds) in phases {
            (truth, now) = (truth + watts * microseconds, now + microseconds * 1_000);
            let expected = EnergyStep { microjoules: watts * microseconds, broken: false };
            prop_assert_eq!(odometer.advance(truth % (400 * JOULE), now), expected);
        }
    }

    #[test]
    fn no_readings_give_more_than_the_part_could_draw(
        modulus: Option<u64>,
        is_power: bool,
        readings in prop::collection::vec((any::<u64>(), 0_u32..64, 0..10 * SECOND), 1..50),
    ) {
        let quantity = if is_power { Quantity::Power } else { Quantity::Energy };
        let (mut odometer, mut now) = (odometer(quantity, modulus, 0), 0);
        for (bits, shift, gap) in readings {
            now += gap;
            prop_assert!(odometer.advance(bits >> shift, now).microjoules <= now + 103 * JOULE);
        }
    }

    #[test]
    fn integrating_steady_power_loses_nothing_however_often_it_is_read(
        microwatts in 1..900 * JOULE,
        gaps in prop::collection::vec(0_u64..3_000, 1..500),
    ) {
        let (mut odometer, mut now, mut sum) = (odometer(Quantity::Power, None, microwatts), 0, 0);
        for gap in gaps {
            now += gap;
            sum += odometer.advance(microwatts, now).microjoules;
        }
        prop_assert_eq!(sum, microwatts * now / SECOND);
    }
}

#[test]
fn a_reset_is_no_wrap_and_counting_goes_on_after_it() {
    let mut odometer = counter(262_143, 40_000);
    assert_eq!(odometer.advance(3 * JOULE, SECOND / 2), step(0, true));
    assert_eq!(odometer.advance(23 * JOULE, SECOND), step(20, false));
}

#[test]
fn a_leap_forward_is_a_gap() {
    assert_eq!(counter(262_143, 5).advance(9_000 * JOULE, SECOND), step(0, true));
}

#[test]
fn a_fall_with_no_known_range_is_a_gap() {
    assert_eq!(odometer(Quantity::Energy, None, 999 * JOULE).advance(JOULE, SECOND), step(0, true));
}

#[test]
fn a_gap_long_enough_to_hide_a_wrap_is_broken() {
    assert_eq!(counter(400, 0).shortest_wrap(), Some(400 * MILLISECOND));
    assert_eq!(counter(400, 0).advance(50 * JOULE, 399 * MILLISECOND), step(50, false));
    assert_eq!(counter(400, 0).advance(50 * JOULE, 400 * MILLISECOND), step(50, true));
}

#[test]
fn a_stall_is_no_zero_and_what_it_catches_up_is_kept() {
    let mut odometer = counter(262_143, 5);
    assert_eq!(odometer.advance(5 * JOULE, SECOND / 2), step(0, false));
    assert_eq!(odometer.advance(5 * JOULE, 5 * SECOND), step(0, true));
    assert!(odometer.is_stalled());
    assert_eq!(odometer.advance(2_005 * JOULE, 5 * SECOND + MILLISECOND), step(2_000, true));
    assert!(!odometer.is_stalled());
}

#[test]
fn power_is_integrated_by_trapezoids_but_not_across_a_long_gap() {
    let mut odometer = odometer(Quantity::Power, None, 100 * JOULE);
    assert_eq!(odometer.advance(300 * JOULE, SECOND / 2), step(100, false));
    assert_eq!(odometer.advance(300 * JOULE, 2 * SECOND), step(0, true));
}
