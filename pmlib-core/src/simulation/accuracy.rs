//! How close the figures are, for each kind of sensor and load.

use super::job::measure;
use super::loads::LoadKind::{self, *};
use super::program::Program;
use super::random::Random;
use super::score::{Score, ScoredFigure};
use super::sensors::{Family, Kind};

/// Runs `load` once. If it `is_varied`, its phases and the sensor's times differ with the seed.
fn outcomes(mut kind: Kind, load: LoadKind, seed: u64, is_varied: bool) -> Vec<ScoredFigure> {
    let (random, mut scale) = (&mut Random(seed), 1.0);
    if is_varied {
        scale = random.spread_evenly(0.5, 3.0);
        kind.delay *= random.between(0.3, 2.0);
        kind.lag *= random.between(0.3, 1.5);
        kind.period *= random.between(0.98, 1.1);
    }
    let program = Program::new(&load.plans(scale, random)).with_late_marks(random);
    ScoredFigure::all(&program, &measure(&program, kind, random))
}

/// Asserts that every region gets a figure. Each load comes with the error allowed, in percent.
#[track_caller]
fn assert_answered(kind: Kind, loads: &[(LoadKind, f64)]) {
    for (seed, &(load, allowed)) in (0..).zip(loads) {
        for outcome in outcomes(kind, load, seed, false) {
            let is_close = outcome.error().is_some_and(|error| error.abs() <= allowed);
            assert!(is_close && !outcome.is_wrong(), "{load:?}: {outcome}");
        }
    }
}

const STEADY: [(LoadKind, f64); 4] = [(Slow, 6.0), (Medium, 4.0), (Short, 15.0), (Four, 10.0)];

#[test]
fn steady_phases_are_answered_on_an_ideal_a_late_and_a_part_time_counter() {
    for kind in [Kind::ideal(), Kind::late(0.104, 0.1), Kind::part_time()] {
        assert_answered(kind, &STEADY);
    }
}

#[test]
fn power_that_ramps_or_drifts_is_answered_on_an_ideal_counter() {
    assert_answered(Kind::ideal(), &[(Ramp, 10.0), (Drift, 10.0)]);
}

#[test]
fn rapl_answers_short_and_uneven_phases() {
    assert_answered(Kind::rapl(), &[(Slow, 2.0), (Short, 4.0), (Ramp, 5.0), (Drift, 5.0)]);
}

#[test]
fn slow_phases_are_answered_on_a_counter_with_its_own_clock() {
    assert_answered(Kind::cray_ex(), &[(Slow, 12.0); 5]);
}

#[test]
fn workers_in_different_regions_get_what_they_drew() {
    assert_answered(Kind::late(0.104, 0.1), &[(Free(8), 10.0), (Barrier(8), 10.0)]);
    assert_answered(Kind::rapl(), &[(Free(64), 10.0)]);
}

#[test]
fn hundreds_of_start_up_regions_or_dozens_in_a_loop_do_not_spoil_the_fit() {
    assert_answered(Kind::late(0.1, 0.02), &[(AfterSetUp, 10.0), (Many(30), 10.0)]);
}

#[test]
fn hard_loads_on_imperfect_sensors_are_right_or_refused() {
    let cases = [
        (Kind::late(0.1, 0.02), EndsInWait),
        (Kind::part_time(), EndsInWait),
        (smoothed(), Ramp),
        (Kind::cray_ex(), Ramp),
        (Kind::cray_ex(), Barrier(8)),
        (Kind::lagging_power(), Medium),
        (Kind::power_only(0.1), Locked),
    ];
    for (seed, (kind, load)) in (0..).zip(cases) {
        for outcome in outcomes(kind, load, seed, true) {
            assert!(!outcome.is_wrong(), "{load:?} on {kind:?}: {outcome}");
        }
    }
}

fn smoothed() -> Kind {
    Kind { lag: 0.03, ..Kind::late(0.1, 0.03) }
}

fn kinds() -> [(&'static str, Kind); 9] {
    let (family, window) = (Family::NvmlCounter, Some(0.06));
    [
        ("RAPL", Kind::rapl()),
        ("Ideal", Kind::ideal()),
        ("Late", Kind::late(0.104, 0.1)),
        ("Smoothed", smoothed()),
        ("Part-time", Kind::part_time()),
        ("Late and part-time", Kind { family, window, noise: 0.01, ..Kind::late(0.1, 0.04) }),
        ("Own clock", Kind::cray_ex()),
        ("Power", Kind::power_only(0.1)),
        ("Lagging power", Kind::lagging_power()),
    ]
}

/// Prints the table of `docs/accuracy.md`.
#[test]
#[ignore = "slow: run it in a release build, with --nocapture"]
fn nine_in_ten_likely_intervals_hold_the_truth_for_each_kind_of_sensor_and_load() {
    const SEEDS: u64 = 40;
    /// With fewer figures than this, chance alone could leave a tenth outside their intervals.
    const TOO_FEW: usize = 30;
    let loads = [Slow, Medium, Short, Four, Ramp, EndsInWait, Drift, Varying, Free(8), Barrier(8)];
    println!("| Load | {} |", kinds().map(|(name, _)| name).join(" | "));
    println!("|---|{}", "---|".repeat(kinds().len()));
    let (mut all, mut failures, mut far) = (Score::default(), Vec::new(), Vec::new());
    for load in loads {
        let cell = |(name, kind)| {
            let score = Score((0..SEEDS).flat_map(|it| outcomes(kind, load, it, true)).collect());
            let (given, covered) = (100.0 * score.given(), 100.0 * score.covered(0.0));
            if covered < 90.0 && score.count(|it| it.error().is_some()) >= TOO_FEW {
                failures.push(format!("{load:?} on {name}"));
            }
            let wrong = score.0.iter().filter(|it| it.is_wrong());
            far.extend(wrong.map(|it| format!("{load:?} on {name}: {it}")));
            all.0.extend(&score.0);
            let cell = |error| format!("{given:.0} / {covered:.0} / {error:.1}");
            score.median_error().map_or("0".into(), cell)
        };
        println!("| {load:?} | {} |", kinds().map(cell).join(" | "));
    }
    let given = all.count(|it| it.error().is_some());
    println!("{given} of {} given, {:.1} % covered", all.0.len(), 100.0 * all.covered(0.0));
    println!("Far outside: {far:#?}");
    assert!(failures.is_empty(), "{failures:?}");
    assert!(far.len() * 500 < given && all.count(|it| it.misses_bounds(0.02)) == 0);
}

/// Prints the table of `docs/accuracy.md` that says how long a run must be.
#[test]
#[ignore = "slow: run it in a release build, with --nocapture"]
fn a_longer_run_resolves_shorter_phases() {
    let width = |scale: f64, seconds: f64, seed| {
        let random = &mut Random(seed);
        let program = Program::new(&Short.plans_for(seconds, scale, random));
        let energy = measure(&program, Kind::late(0.1, 0.02), random)["idle"].energy;
        let width = energy.likely_high.zip(energy.likely_low).map(|(high, low)| high - low);
        width.map_or(f64::INFINITY, |width| 50.0 * width / program.truths["idle"])
    };
    for scale in [4.0, 1.0, 0.4, 0.15] {
        let medians = [10.0, 60.0, 600.0, 3600.0].map(|seconds| {
            let mut widths = [1, 2, 3].map(|seed| width(scale, seconds, seed));
            widths.sort_by(f64::total_cmp);
            widths[1]
        });
        println!("{:.0} and {:.0} ms: {medians:.1?}", 13.0 * scale, 29.0 * scale);
        assert!(medians[3] <= medians[0]);
    }
}
