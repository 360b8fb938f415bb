//! The account of a job that is running. It takes samples as the sensors showed them.

use super::Account;
use crate::clock::Nanos;
use crate::own_clock::OwnClock;
use crate::power::NodePower;
use crate::process::Header;
use crate::report::NodeFigures;
use crate::timeline::{Sample, Span, Stream};
use crate::wire::wire_struct;

const ALWAYS: Span = Span { start: 0, end: Nanos::MAX };

/// An account, with the clock recovery before it and the peak and profile beside it.
#[derive(Clone)]
pub struct LiveAccount {
    pub account: Account,
    pub streams: Vec<Stream>,
    /// By stream: its clock recovery, and the earliest time of its last sample.
    clocks: Vec<(OwnClock, Nanos)>,
    pub power: NodePower,
}
wire_struct!(LiveAccount { account, streams, clocks, power });

impl LiveAccount {
    pub fn new(start: Nanos) -> Self {
        let (streams, clocks) = (Vec::new(), Vec::new());
        Self { account: Account::default(), streams, clocks, power: NodePower::live(start) }
    }

    /// An account of the same node from `start` on, until [`Self::close_window`]. A stretch must
    /// have ended at `start`.
    pub fn continued_from(&self, start: Nanos, omits_regions: bool) -> Self {
        let account = self.account.continued_from(start, omits_regions);
        let mut power = NodePower::live(start);
        self.streams.iter().for_each(|stream| power.add_stream(stream));
        for (stream, sensor) in account.sensors.iter().enumerate() {
            let samples = sensor.estimator.samples().iter();
            samples.for_each(|sample| power.add((stream, stream), sample, ALWAYS, |_| {}));
        }
        Self { account, streams: self.streams.clone(), clocks: self.clocks.clone(), power }
    }

    pub fn close_window(&mut self, end: Nanos) {
        if let Some(window) = &mut self.account.window {
            window.span.end = end;
        }
        self.power.end_at(end);
    }

    /// Returns the index of each of the process's streams.
    pub fn add_process(&mut self, header: &Header) -> Vec<usize> {
        self.account.facts.add_header(header);
        let places = Stream::enrol(header.streams.clone(), &mut self.streams);
        for stream in &self.streams[self.clocks.len()..] {
            self.account.add_stream(stream.clone());
            self.power.add_stream(stream);
            self.clocks.push(Default::default());
        }
        places
    }

    pub fn add_sample(&mut self, stream: usize, sample: Sample) {
        let (clock, seen_until) = &mut self.clocks[stream];
        *seen_until = sample.timing.earliest;
        clock.add(&self.streams[stream], sample, |sample, is_retimed| {
            self.power.add((stream, stream), &sample, ALWAYS, |_| {});
            self.account.add_sample(stream, sample, is_retimed);
        });
    }

    /// Whether each sensor has shown all of the time for which it was watched.
    pub fn has_all_samples(&self) -> bool {
        let sensors = self.account.sensors.iter().zip(&self.clocks);
        sensors.zip(&self.streams).all(|((sensor, &(_, seen_until)), stream)| {
            sensor.watched.last().is_none_or(|it| it.end + stream.wait_for_age() <= seen_until)
        })
    }

    /// The figures so far. A preview has no peak or profile.
    pub fn figures(&mut self, is_preview: bool) -> NodeFigures {
        let waiting = |((clock, _), stream): (&(OwnClock, Nanos), &Stream)| {
            let mut samples = Vec::new();
            clock.clone().flush(stream, |sample, is_retimed| samples.push((sample, is_retimed)));
            samples
        };
        let latest: Vec<_> = self.clocks.iter().zip(&self.streams).map(waiting).collect();
        if is_preview {
            return self.account.figures(true, latest);
        }
        let mut power = self.power.clone();
        power.end_at(self.account.alive.last().map_or(0, |span| span.end));
        for (stream, samples) in latest.iter().enumerate() {
            samples.iter().for_each(|(it, _)| power.add((stream, stream), it, ALWAYS, |_| {}));
        }
        let (peak, profile) = power.finish(false, |_| {});
        NodeFigures { peak, profile, ..self.account.figures(false, latest) }
    }
}
