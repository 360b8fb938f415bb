//! Reports on windows of a run, against the true energy of their time.

use super::program::START;
use super::random::Random;
use super::score::{Score, ScoredFigure};
use super::script::{Script, ScriptMark};
use super::sensors::Kind;
use crate::clock::{Nanos, SECOND};
use crate::timeline::Span;

#[test]
fn a_window_anywhere_has_its_own_calls_and_intervals_that_hold_the_truth() {
    for (seed, kind) in (1..).zip([Kind::rapl(), Kind::ideal(), Kind::late(0.1, 0.05)]) {
        let mut script = Script::new(seed).repeat(100, |script| {
            for (name, load, length) in [("solve", 1.0, 300.0), ("halo", 0.1, 150.0)] {
                script.mark(ScriptMark::Begin, name).work(load, length).mark(ScriptMark::End, name);
            }
        });
        let mut random = Random(seed);
        let window = |number: u64| {
            let start = START + number * SECOND / 2 + (random.around(1e9, 0.9) as Nanos);
            Span::new(
                start,
                start + random.around([1e9, 3e9, 10e9][number as usize % 3], 0.5) as Nanos,
            )
        };
        // The last is longer than an epoch.
        let mut windows: Vec<_> = (0..120).step_by(2).map(window).collect();
        windows.push(Span::new(START + 1_234_567_890, START + 97 * SECOND));
        let mut score = Score::default();
        for (&window, report) in windows.iter().zip(script.reports(kind, &windows).1) {
            let truth = script.power.joules_in(window);
            score.0.push(ScoredFigure { path: "", energy: report.energy, truth });
            for path in ["solve", "halo"] {
                let (calls, truth) = script.truth(path, window);
                let region = report.regions.iter().find(|it| it.path == path).unwrap();
                assert_eq!(region.calls, calls.max(1), "{path} in {window:?}");
                score.0.push(ScoredFigure { path, energy: region.energy, truth });
            }
        }
        let errors = score.0.iter().filter(|it| it.path.is_empty()).filter_map(ScoredFigure::error);
        let bias = errors.sum::<f64>() / windows.len() as f64;
        assert!(bias.abs() < 0.4, "totals are {bias} % too high on {kind:?}");
        let (given, covered) = (score.given(), score.covered(0.005));
        println!(
            "{given:.2} given, {covered:.2} covered, median error {:.1?} %",
            score.median_error()
        );
        assert_eq!(score.count(|it| it.misses_bounds(0.001)), 0, "{kind:?}");
        assert!(given > 0.6 && covered >= 0.93, "{given} and {covered} on {kind:?}");
    }
}
