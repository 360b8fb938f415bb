//! One thread's marks, played through the node's state to a report.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::poller::SimulatedPoller;
use super::program::{IDLE_WATTS, Power, START, SWING_WATTS};
use super::random::Random;
use super::sensors::{Device, Kind};
use crate::account::Ending;
use crate::clock::{Nanos, SECOND};
use crate::marks::{Collector, Marker, RangeId, Registry, StackDepth};
use crate::process::Header;
use crate::report::Report;
use crate::sharing::{Message, NodeState, WindowEvent};
use crate::timeline::Span;

/// What a thread does: it begins or ends a region, or starts or stops a range.
#[derive(Clone, Copy)]
pub enum ScriptMark {
    Begin,
    End,
    Start,
    StartUnnamed,
    Stop,
}

/// One thread's marks, and the node's power.
pub struct Script {
    pub now: Nanos,
    marks: Vec<(Nanos, ScriptMark, &'static str)>,
    pub power: Power,
    random: Random,
}

impl Script {
    pub fn new(seed: u64) -> Self {
        Self { now: START, marks: Vec::new(), power: Power::new(IDLE_WATTS), random: Random(seed) }
    }

    pub fn mark(&mut self, mark: ScriptMark, name: &'static str) -> &mut Self {
        self.marks.push((self.now, mark, name));
        self.now += 1000;
        self
    }

    pub fn work(&mut self, load: f64, milliseconds: f64) -> &mut Self {
        self.power.draw(self.now, IDLE_WATTS + SWING_WATTS * load);
        self.now += (self.random.around(milliseconds, 0.6) * 1e6) as Nanos;
        self
    }

    pub fn repeat(mut self, seconds: u64, pass: impl Fn(&mut Self)) -> Self {
        while self.now < START + seconds * SECOND {
            pass(&mut self);
        }
        self
    }

    /// The calls that began `within` a time, and the joules of all calls in it.
    pub fn truth(&self, name: &str, within: Span) -> (u64, f64) {
        let times: Vec<_> = self.marks.iter().filter(|it| it.2 == name).map(|it| it.0).collect();
        let calls = times.chunks(2).map(|call| Span::new(call[0], call[1]));
        let begun = calls.clone().filter(|call| (within.start..within.end).contains(&call.start));
        let inside = calls.map(|call| call.within(within)).filter(|call| call.length() > 0);
        (begun.count() as u64, inside.map(|call| self.power.joules_in(call)).sum())
    }

    /// Plays the script, and returns the report on the whole run and one on each of `windows`.
    pub fn reports(&mut self, kind: Kind, windows: &[Span]) -> (Report, Vec<Report>) {
        let mut poller = SimulatedPoller::new(&kind.sensor(), None, START, self.random.fork());
        let (mut device, power) =
            (Device::new(kind, self.random.fork()), self.power.lagged(kind.lag));
        let registry = Arc::new(Registry::new(false, None));
        let (mut collector, mut marker) =
            (Collector::new(registry.clone(), START), Marker::new(registry));
        let mut node = NodeState::new(1);
        let apply = |node: &mut NodeState, message| node.apply(1, message, &mut |_, _| {});
        let header =
            Header { start: START, streams: vec![poller.stream.clone()], ..Header::default() };
        apply(&mut node, Message::Join { header: header.into(), place: 0, team: 0 });

        let (mut marks, mut ranges) = (self.marks.iter().peekable(), BTreeMap::<_, RangeId>::new());
        let rounds = (START..self.now + 4 * SECOND).step_by(SECOND as usize / 2);
        let mut rounds: Vec<_> = rounds.map(|now| (now, None)).collect();
        for (number, window) in (0..).zip(windows) {
            rounds.push((window.start, Some((number, WindowEvent::Open))));
            rounds.push((window.end, Some((number, WindowEvent::Close))));
        }
        rounds.sort_by_key(|&(now, _)| now);
        let mut on_windows = Vec::new();
        for (now, event) in rounds {
            while let Some(&(time, mark, name)) = marks.next_if(|mark| mark.0 <= now) {
                let text = name.as_bytes();
                let _ = match mark {
                    ScriptMark::Begin => marker.begin(text, StackDepth::ALWAYS_ENDED, || time),
                    ScriptMark::End => marker.end(Some(text), time),
                    ScriptMark::Stop => marker.end_range(ranges[name], Some(text), time),
                    ScriptMark::Start | ScriptMark::StartUnnamed => marker
                        .begin_range(matches!(mark, ScriptMark::Start).then_some(text), || time)
                        .map(|range| _ = ranges.insert(name, range)),
                };
            }
            if collector.life.end < self.now {
                let (since, until) = (collector.life.end, now.min(self.now));
                apply(
                    &mut node,
                    Message::Activity(since, collector.collect(until, 0, until == self.now)),
                );
                if until == self.now {
                    let open = &node.team_of(0, START).unwrap().windows;
                    let live =
                        (0..windows.len() as u64).map(|it| open.get((1, it)).unwrap().clone());
                    on_windows = live.map(|it| it.figures().summary().report()).collect();
                    apply(
                        &mut node,
                        Message::End(Ending { at: until, is_whole: true, notes: Vec::new() }),
                    );
                }
            }
            for sample in
                poller.run_until(now, &mut |time| device.read(time, &|it| power.joules_at(it)))
            {
                let accounts = node.team_of(0, START).unwrap().accounts();
                accounts.for_each(|live| live.add_sample(0, sample.clone()));
            }
            apply(&mut node, Message::Cut(Span::new(START, now)));
            if let Some((number, event)) = event {
                apply(&mut node, Message::Window(number, event, now));
            }
        }
        (node.team_of(0, START).unwrap().figures(false).summary().report(), on_windows)
    }
}
