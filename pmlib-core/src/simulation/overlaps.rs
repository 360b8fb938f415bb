//! Ranges and overlapping timers, from the marks to the report.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::poller::Poller;
use super::program::{IDLE_WATTS, Power, START, SWING_WATTS};
use super::random::Random;
use super::score::Outcome;
use super::sensors::{Device, Kind};
use crate::account::Ending;
use crate::clock::{Nanos, SECOND};
use crate::estimator::Flags;
use crate::marks::{Collector, Marker, RangeId, Registry, StackDepth};
use crate::process::Header;
use crate::report::{RegionReport, Report};
use crate::sharing::{Message, NodeState};
use crate::timeline::Span;

#[derive(Clone, Copy)]
enum Mark {
    Begin,
    End,
    Start,
    StartUnnamed,
    Stop,
}

/// One thread's marks, and the node's power.
struct Script {
    now: Nanos,
    marks: Vec<(Nanos, Mark, &'static str)>,
    power: Power,
    random: Random,
}

impl Script {
    fn new(seed: u64) -> Self {
        Self { now: START, marks: Vec::new(), power: Power::new(IDLE_WATTS), random: Random(seed) }
    }

    fn mark(&mut self, mark: Mark, name: &'static str) -> &mut Self {
        self.marks.push((self.now, mark, name));
        self.now += 1000;
        self
    }

    fn work(&mut self, load: f64, milliseconds: f64) -> &mut Self {
        self.power.draw(self.now, IDLE_WATTS + SWING_WATTS * load);
        self.now += (self.random.around(milliseconds, 0.6) * 1e6) as Nanos;
        self
    }

    fn repeat(mut self, seconds: u64, pass: impl Fn(&mut Self)) -> Self {
        while self.now < START + seconds * SECOND {
            pass(&mut self);
        }
        self
    }

    fn truth(&self, name: &str) -> f64 {
        let times: Vec<_> = self.marks.iter().filter(|it| it.2 == name).map(|it| it.0).collect();
        times.chunks(2).map(|call| self.power.joules_in(Span::new(call[0], call[1]))).sum()
    }

    fn report(&mut self, kind: Kind) -> Report {
        let mut poller = Poller::new(&kind.sensor(), None, START, self.random.fork());
        let (mut device, power) =
            (Device::new(kind, self.random.fork()), self.power.lagged(kind.lag));
        let registry = Arc::new(Registry::new(false, None));
        let (mut collector, mut marker) =
            (Collector::new(registry.clone(), START), Marker::new(registry));
        let mut node = NodeState::new(1);
        let tell = |node: &mut NodeState, message| node.apply(1, message, &mut |_, _| {});
        let header =
            Header { start: START, streams: vec![poller.stream.clone()], ..Header::default() };
        tell(&mut node, Message::Join { header: header.into(), place: 0, team: 0 });

        let (mut marks, mut ranges) = (self.marks.iter().peekable(), BTreeMap::<_, RangeId>::new());
        for now in (START..self.now + 4 * SECOND).step_by(SECOND as usize / 2) {
            while let Some(&(time, mark, name)) = marks.next_if(|mark| mark.0 <= now) {
                let text = name.as_bytes();
                let _ = match mark {
                    Mark::Begin => marker.begin(text, StackDepth::ALWAYS_ENDED, || time),
                    Mark::End => marker.end(Some(text), time),
                    Mark::Stop => marker.end_range(ranges[name], Some(text), time),
                    Mark::Start | Mark::StartUnnamed => marker
                        .begin_range(matches!(mark, Mark::Start).then_some(text), || time)
                        .map(|range| _ = ranges.insert(name, range)),
                };
            }
            if collector.life.end < self.now {
                let (since, until) = (collector.life.end, now.min(self.now));
                tell(
                    &mut node,
                    Message::Tick(since, collector.collect(until, 0, until == self.now)),
                );
                if until == self.now {
                    tell(
                        &mut node,
                        Message::End(Ending { at: until, is_whole: true, notes: Vec::new() }),
                    );
                }
            }
            for sample in
                poller.run_until(now, &mut |time| device.read(time, &|it| power.joules_at(it)))
            {
                node.team_of(0, START).unwrap().live.add_sample(0, sample);
            }
            tell(&mut node, Message::Cut(Span::new(START, now)));
        }
        node.team_of(0, START).unwrap().figures(false).summary().report()
    }

    /// Each of `paths` has its true energy, to `percent`, and own energies add up to the total.
    #[track_caller]
    fn assert_true(&mut self, kind: Kind, paths: &[(&'static str, bool)], percent: f64) -> Report {
        let report = self.report(kind);
        assert_eq!(report.regions.len(), paths.len(), "{}", report.to_table());
        for &(path, overlaps) in paths {
            let energy = report.regions.iter().find(|it| it.path == path).expect(path).energy;
            let outcome =
                Outcome { path, energy, truth: self.truth(path.rsplit('/').next().unwrap()) };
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
                script.mark(Mark::StartUnnamed, name).work(load, length).mark(Mark::Stop, name);
            }
            script.work(0.5, 30.0);
        });
        script.assert_true(kind, &[("advect", false), ("halo", false)], 5.0);
    }
}

#[test]
fn overlapping_timers_and_ranges_each_get_the_energy_of_their_time() {
    let as_timers = ([Mark::Begin, Mark::End], [("halo", false), ("halo/interior", true)]);
    let as_ranges = ([Mark::Start, Mark::Stop], [("halo", true), ("interior", true)]);
    // As a timer, `halo` is one region with very uneven power, which a slow sensor can't resolve.
    let (fast, slow) = (Kind::rapl(), Kind::late(0.1, 0.02));
    for (([begin, end], paths), kind) in [(as_timers, fast), (as_ranges, fast), (as_ranges, slow)] {
        let mut script = Script::new(2).repeat(60, |script| {
            script.mark(begin, "halo").work(0.0, 30.0).mark(begin, "interior").work(0.8, 50.0);
            script.mark(end, "halo").work(1.0, 50.0).mark(end, "interior").work(0.3, 40.0);
        });
        script.assert_true(kind, &paths, 5.0);
    }
}

#[test]
fn a_range_across_regions_changes_none_of_their_figures() {
    let mut script = Script::new(3).repeat(40, |script| {
        script.mark(Mark::Begin, "pack").work(0.2, 30.0).mark(Mark::Start, "send").work(0.2, 20.0);
        script.mark(Mark::End, "pack").mark(Mark::Begin, "solve").work(1.0, 40.0);
        script.mark(Mark::Stop, "send").work(1.0, 40.0).mark(Mark::End, "solve").work(0.0, 30.0);
    });
    let paths = [("pack", false), ("pack/send", true), ("solve", false)];
    script.assert_true(Kind::ideal(), &paths, 5.0);
}

#[test]
fn a_name_that_comes_many_epochs_late_still_gets_its_energy() {
    for kind in [Kind::rapl(), Kind::late(0.1, 0.02)] {
        let mut script = Script::new(4);
        script.work(0.0, 5000.0).mark(Mark::StartUnnamed, "all").work(0.3, 9000.0);
        script.mark(Mark::StartUnnamed, "solve").work(1.0, 150_000.0).work(0.5, 150_000.0);
        script
            .mark(Mark::Stop, "solve")
            .work(0.0, 90_000.0)
            .mark(Mark::Stop, "all")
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
                .mark(Mark::Start, pair[0])
                .work(load, 300.0)
                .mark(Mark::Start, pair[1])
                .work(0.5, 300.0);
            script.mark(Mark::Stop, pair[0]).work(1.0 - load, 300.0).mark(Mark::Stop, pair[1]);
        }
    });
    let paths: Vec<_> = names.iter().map(|&name| (name, true)).collect();
    script.assert_true(Kind::rapl(), &paths, 10.0);
}
