//! Ends that are missing or out of order, on a made-up clock.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::clock::{MILLISECOND, Nanos};
use crate::estimator::Flags;

/// By path: calls, milliseconds, and whether it is unfinished.
type Regions = BTreeMap<String, (u64, Nanos, bool)>;

/// `+a` begins, `-a` ends, `-` pops, and a number lets milliseconds pass. Each `+` is made at the
/// same depth of the stack, and each `>` deeper than the one before.
fn play(script: &str) -> Regions {
    let registry = Arc::new(Registry::new(false, None));
    let (mut collector, mut marker) = (Collector::new(registry.clone(), 0), Marker::new(registry));
    let (mut now, mut deepest) = (MILLISECOND, 1);
    for word in script.split_whitespace() {
        let name = &word.as_bytes()[1..];
        let _ = match &word[..1] {
            "+" => marker.begin(name, StackDepth::of_test(1), || now),
            ">" => {
                deepest += 1;
                marker.begin(name, StackDepth::of_test(deepest), || now)
            }
            "-" => marker.end((!name.is_empty()).then_some(name), now),
            _ => {
                now += word.parse::<Nanos>().unwrap() * MILLISECOND;
                Ok(())
            }
        };
    }
    let counts = collector.collect(now, 0, true).counts.into_iter();
    let figures = |it: Counts| (it.calls, it.time / MILLISECOND, it.flags.has(Flags::UNFINISHED));
    counts.map(|(region, counts)| (collector.path(region).to_owned(), figures(counts))).collect()
}

#[track_caller]
fn assert_gives(script: &str, expected: &[(&str, u64, Nanos, bool)]) {
    let owned =
        |&(path, calls, time, flag): &(&str, _, _, _)| (path.to_owned(), (calls, time, flag));
    assert_eq!(play(script), expected.iter().map(owned).collect());
}

#[test]
fn a_missed_end_counts_until_the_parent_ends() {
    assert_gives(
        "+step +solve 2 1 -step +step +solve 2 -solve 1 -step",
        &[("step", 2, 6, false), ("step/solve", 2, 5, true)],
    );
}

#[test]
fn a_missed_end_with_no_parent_counts_until_it_begins_again() {
    let pass = "+halo 1 -halo +work 2 -work";
    assert_gives(
        &format!("{pass} +halo 1 +work 2 -work {pass} {pass}"),
        &[("halo", 4, 6, true), ("halo/work", 1, 2, false), ("work", 3, 6, false)],
    );
}

#[test]
fn a_missed_first_end_costs_one_more_call_its_path() {
    assert_gives(
        &format!("+halo 1 {}", "+halo 1 -halo ".repeat(9)),
        &[("halo", 9, 10, true), ("halo/halo", 1, 1, false)],
    );
}

#[test]
fn an_end_that_is_always_misspelt_lengthens_no_path() {
    assert_gives(&"+halo 1 -Halo ".repeat(9), &[("halo", 9, 9, true)]);
}

#[test]
fn an_overlapping_timer_keeps_all_of_its_time() {
    assert_gives(
        &"+halo 1 +interior 2 -halo 3 -interior ".repeat(5),
        &[
            ("halo", 5, 15, false),
            ("halo/interior", 5, 10, false),
            (r"halo/interior/\overlap", 0, 15, false),
        ],
    );
}

#[test]
fn recursion_keeps_its_paths_deeper_on_the_stack_or_not() {
    let tree = [("r", 2, 5, false), ("r/r", 2, 2, false)];
    assert_gives(">r 1 -r >r 1 >r 1 -r >r 1 -r 1 -r", &tree);
    assert_gives("+r 1 +r 1 -r -r +r 1 +r 1 -r 1 -r", &tree);
    assert_gives(
        "+r +r +r 1 -r +r 1 -r -r +r 1 -r -r",
        &[("r", 1, 3, false), ("r/r", 2, 3, false), ("r/r/r", 2, 2, false)],
    );
}

#[test]
fn recursion_that_was_taken_for_a_missed_end_is_known_from_then_on() {
    let regions = play(&format!("+r 1 -r {}", "+r 1 +r 1 -r 1 -r ".repeat(5)));
    assert_eq!((regions["r/r"].0, regions["r"].2), (4, false));
}

#[test]
fn a_pop_ends_the_innermost_region_or_cancels_a_refused_begin() {
    assert_gives("+a +b 1 - + 1 - 1 - - 5", &[("a", 1, 3, false), ("a/b", 1, 1, false)]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_mistake_inside_a_region_reaches_what_follows_it(
        words in prop::collection::vec("[-+][abc]|[1-9]", 0..60),
    ) {
        let regions = play(&format!("+outer {} -outer +next +a 7 -a -next", words.join(" ")));
        prop_assert_eq!((regions["next/a"], regions["outer"].2), ((1, 7, false), false));
        let begins = words.iter().filter(|word| word.starts_with('+')).count() as u64;
        prop_assert_eq!(regions.values().map(|it| it.0).sum::<u64>(), begins + 3);
    }
}
