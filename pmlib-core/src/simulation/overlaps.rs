//! Ranges and overlapping timers, from the marks to the report.

use super::program::START;
use super::score::ScoredFigure;
use super::script::{Script, ScriptMark};
use super::sensors::Kind;
use crate::estimator::Flags;
use crate::report::{RegionReport, Report};
use crate::timeline::Span;

impl Script {
    /// Each of `paths` has its true energy, to `percent`, and own energies add up to the total.
    #[track_caller]
    fn assert_true(&mut self, kind: Kind, paths: &[(&'static str, bool)], percent: f64) -> Report {
        let run = Span::new(START, self.now);
        let report = self.reports(kind, &[]).0;
        assert_eq!(report.regions.len(), paths.len(), "{}", report.to_table());
        for &(path, overlaps) in paths {
            let energy = report.regions.iter().find(|it| it.path == path).expect(path).energy;
            let outcome = ScoredFigure {
                path,
                energy,
                truth: self.truth(path.rsplit('/').next().unwrap(), run).1,
            };
            let is_near = outcome.error().is_some_and(|error| error.abs() < percent);
            assert!(
                is_near && !outcome.misses_bounds(0.0) && !outcome.misses_interval(0.01),
                "{outcome} on {kind:?}"
            );
            assert_eq!(energy.flags.has(Flags::OVERLAPPING), overlaps, "{path}");
            assert!(!energy.flags.has(Flags::INCOMPLETE | Flags::UNFINISHED), "{path}: {energy:?}");
        }
        let in_sums = report.regions.iter().filter(|it| !it.energy.flags.has(Flags::OVERLAPPING));
        let own = |region: &RegionReport| region.own_energy.joules.unwrap_or(0.0);
        let sum = in_sums.map(own).sum::<f64>() + report.outside.weight;
        assert!(
            (sum / report.energy.joules.unwrap() - 1.0).abs() < 0.005,
            "{sum} J in\n{}",
            report.to_table()
        );
        report
    }
}

#[test]
fn timers_that_get_their_name_at_the_end_are_fitted_as_regions() {
    for kind in [Kind::rapl(), Kind::late(0.1, 0.02)] {
        let mut script = Script::new(1).repeat(60, |script| {
            for (name, load, length) in [("advect", 1.0, 50.0), ("halo", 0.1, 30.0)] {
                script
                    .mark(ScriptMark::StartUnnamed, name)
                    .work(load, length)
                    .mark(ScriptMark::Stop, name);
            }
            script.work(0.5, 30.0);
        });
        script.assert_true(kind, &[("advect", false), ("halo", false)], 5.0);
    }
}

#[test]
fn overlapping_timers_and_ranges_each_get_the_energy_of_their_time() {
    let as_timers =
        ([ScriptMark::Begin, ScriptMark::End], [("halo", false), ("halo/interior", true)]);
    let as_ranges = ([ScriptMark::Start, ScriptMark::Stop], [("halo", true), ("interior", true)]);
    // As a timer, `halo` is one region with very uneven power, which a slow sensor can't resolve.
    let (fast, slow) = ((Kind::rapl(), 1.0), (Kind::late(0.1, 0.02), 3.0));
    for (([begin, end], paths), (kind, scale)) in
        [(as_timers, fast), (as_ranges, fast), (as_ranges, slow)]
    {
        let mut script = Script::new(2).repeat(60, |script| {
            script.mark(begin, "halo").work(0.0, 30.0 * scale);
            script.mark(begin, "interior").work(0.8, 50.0 * scale);
            script.mark(end, "halo").work(1.0, 50.0 * scale);
            script.mark(end, "interior").work(0.3, 40.0 * scale);
        });
        script.assert_true(kind, &paths, 5.0);
    }
}

#[test]
fn a_range_across_regions_changes_none_of_their_figures() {
    let mut script = Script::new(3).repeat(40, |script| {
        script
            .mark(ScriptMark::Begin, "pack")
            .work(0.2, 30.0)
            .mark(ScriptMark::Start, "send")
            .work(0.2, 20.0);
        script.mark(ScriptMark::End, "pack").mark(ScriptMark::Begin, "solve").work(1.0, 40.0);
        script
            .mark(ScriptMark::Stop, "send")
            .work(1.0, 40.0)
            .mark(ScriptMark::End, "solve")
            .work(0.0, 30.0);
    });
    let paths = [("pack", false), ("pack/send", true), ("solve", false)];
    script.assert_true(Kind::ideal(), &paths, 5.0);
}

#[test]
fn a_name_that_comes_many_epochs_late_still_gets_its_energy() {
    for kind in [Kind::rapl(), Kind::late(0.1, 0.02)] {
        let mut script = Script::new(4);
        script.work(0.0, 5000.0).mark(ScriptMark::StartUnnamed, "all").work(0.3, 9000.0);
        script.mark(ScriptMark::StartUnnamed, "solve").work(1.0, 150_000.0).work(0.5, 150_000.0);
        script
            .mark(ScriptMark::Stop, "solve")
            .work(0.0, 90_000.0)
            .mark(ScriptMark::Stop, "all")
            .work(0.0, 900.0);
        script.assert_true(kind, &[("all", true), ("solve", false)], 1.0);
    }
}

#[test]
fn many_overlapping_ranges_get_no_wrong_figure() {
    let names = super::loads::numbered("range", 20);
    let mut script = Script::new(5).repeat(90, |script| {
        for (load, pair) in [0.0, 1.0].into_iter().cycle().zip(names.chunks(2)) {
            script
                .mark(ScriptMark::Start, pair[0])
                .work(load, 300.0)
                .mark(ScriptMark::Start, pair[1])
                .work(0.5, 300.0);
            script
                .mark(ScriptMark::Stop, pair[0])
                .work(1.0 - load, 300.0)
                .mark(ScriptMark::Stop, pair[1]);
        }
    });
    let paths: Vec<_> = names.iter().map(|&name| (name, true)).collect();
    script.assert_true(Kind::rapl(), &paths, 2.0);
}
