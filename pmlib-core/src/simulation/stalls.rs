//! Counters that stand still at awkward moments.

use super::program::START;
use super::sensors::Kind;
use crate::clock::MILLISECOND;
use crate::sampler::{Pacer, RawReading, Tracker};
use crate::sensor::Domain;

/// Each interval's joules of the node and of a part of it, from polls at these milliseconds.
fn joules(polls: impl IntoIterator<Item = (u64, [u64; 2])>) -> Vec<[Option<f64>; 2]> {
    let mut sensor = Kind::ideal().sensor();
    sensor.domains.push(Domain {
        name: "cpu".into(),
        in_total: false,
        ..sensor.domains[0].clone()
    });
    let mut tracker = Tracker::new(&sensor, &Pacer::new(&sensor, None));
    let (mut joules, mut before) = (Vec::new(), 0);
    for (milliseconds, counts) in polls {
        let start = START + milliseconds * MILLISECOND;
        let counts = counts.map(Some).into();
        let before = std::mem::replace(&mut before, start);
        let reading = RawReading { before, start, end: start + 1, counts, ..RawReading::blank(2) };
        tracker.advance(&reading, |sample| joules.push([0, 1].map(|domain| sample.joules(domain))));
    }
    joules.split_off(1)
}

#[test]
fn energy_from_a_stall_that_began_before_the_start_is_not_counted() {
    let polls = [(0, [0, 0]), (499, [0, 0]), (500, [9000, 3000]), (600, [9030, 3010])];
    assert_eq!(joules(polls), [[None, None], [Some(30.0), Some(10.0)]]);
}

#[test]
fn a_frozen_part_of_the_node_is_a_gap_rather_than_zero_and_then_a_leap() {
    let part = |tenth| if (2..9).contains(&tenth) { 20 } else { 10 * tenth };
    let joules = joules((0..11).map(|tenth| (100 * tenth, [30 * tenth, part(tenth)])));
    assert!(joules.iter().all(|[node, _]| *node == Some(30.0)));
    assert_eq!([joules[7][1], joules[8][1], joules[9][1]], [None, None, Some(10.0)]);
}
