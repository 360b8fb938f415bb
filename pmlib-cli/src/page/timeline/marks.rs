//! The times for which a node has no power, each with its cause as far as the samples show it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use pmlib_core::internal::recording::NodeRecording;
use pmlib_core::internal::samples::{FaultKind, Sample, Stream};
use pmlib_core::internal::time::{Nanos, SECOND, Span, seconds};
use serde::Serialize;

use super::budget::since;
use crate::output::{escaped, first_of};

/// Why a chart has no line for some time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MarkKind {
    /// The node's total is missing.
    Gap,
    /// Only domains that are not in the total are.
    Beside,
    /// Nothing is missing, since the job was not running.
    Idle,
}

/// A shaded time in a chart, in seconds from the node's start.
#[derive(Debug, Clone, Serialize)]
pub struct ChartMark {
    pub from: f64,
    pub to: f64,
    pub kind: MarkKind,
    pub cause: String,
}

impl ChartMark {
    /// With its node's name, for a chart of several.
    pub fn on(&self, host: &str) -> Self {
        Self { cause: format!("{host}: {}", self.cause), ..*self }
    }
}

const UNSAMPLED: &str = "no samples were recorded";

/// Successive samples that lack one domain's energy.
struct Gap {
    span: Span,
    samples: u64,
    lacks_readings: bool,
    /// What the sampler had found wrong with the domain.
    fault: Option<FaultKind>,
}

/// What the samples so far have shown of one domain.
#[derive(Default)]
struct DomainState {
    has_readings: bool,
    open: Option<Gap>,
}

/// Takes a node's samples, and keeps its longest gaps.
pub struct GapFinder<'a> {
    node: &'a NodeRecording,
    most: usize,
    /// By stream: its domains, and the times for which it has samples.
    streams: Vec<(Vec<DomainState>, Vec<Span>)>,
    /// By length, time, cause and stream: the domains that have that gap.
    gaps: BTreeMap<(Reverse<Nanos>, Span, &'static str, usize), Vec<usize>>,
}

impl Gap {
    /// The sampler waits a second for a sensor that is silent, so a briefer gap is a break in the count.
    fn cause(&self, stream: &Stream, index: usize, has_readings: bool) -> &'static str {
        let domain = &stream.domains[index];
        let is_brief = self.span.length() < SECOND.max(stream.spacing.saturating_mul(3));
        match self.samples {
            _ if self.fault == Some(FaultKind::Impossible) => {
                "the sensor's readings are impossible"
            }
            1 if is_brief && self.fault.is_some() => "the sensor's counter was given up as faulty",
            1 if !is_brief => UNSAMPLED,
            _ if has_readings && self.lacks_readings => "the sensor could not be read",
            _ if domain.integrated || self.fault.is_some() => "the sensor gave no usable reading",
            samples if is_brief && (domain.in_total || samples == 1) => {
                "the sensor restarted or its counter jumped"
            }
            _ if has_readings => "the sensor's counter stood still",
            _ => "the sensor gave no new count",
        }
    }
}

impl<'a> GapFinder<'a> {
    pub fn new(node: &'a NodeRecording, most: usize) -> Self {
        let domains =
            |stream: &Stream| stream.domains.iter().map(|_| DomainState::default()).collect();
        let streams = node.streams.iter().map(|stream| (domains(stream), Vec::new())).collect();
        Self { node, most, streams, gaps: BTreeMap::new() }
    }

    pub fn add(&mut self, stream: usize, counted: Span, sample: &Sample) {
        let (domains, sampled) = &mut self.streams[stream];
        match sampled.last_mut() {
            Some(last) if last.end == counted.start => last.end = counted.end,
            _ => sampled.push(counted),
        }
        for index in 0..domains.len() {
            let is_missing = sample.gaps.has(index);
            let open = &self.streams[stream].0[index].open;
            if open.as_ref().is_some_and(|gap| !is_missing || gap.span.end != counted.start) {
                self.close(stream, index);
            }
            let has_reading = sample.microwatts.get(index).is_some_and(Option::is_some);
            let domain = &mut self.streams[stream].0[index];
            domain.has_readings |= has_reading;
            if is_missing {
                let new = Gap { span: counted, samples: 0, lacks_readings: false, fault: None };
                let gap = domain.open.get_or_insert(new);
                (gap.span.end, gap.samples) = (counted.end, gap.samples + 1);
                gap.lacks_readings |= !has_reading;
                let faults = sample.faults.iter().filter(|it| it.domain == index).map(|it| it.kind);
                let leaves_gaps = |it: &FaultKind| it.uses_power() || *it == FaultKind::Impossible;
                gap.fault = gap.fault.max(faults.filter(leaves_gaps).max());
            }
        }
    }

    fn close(&mut self, stream: usize, index: usize) {
        let domain = &mut self.streams[stream].0[index];
        if let Some(gap) = domain.open.take() {
            let cause = gap.cause(&self.node.streams[stream], index, domain.has_readings);
            self.keep(gap.span, cause, stream, index);
        }
    }

    fn keep(&mut self, span: Span, cause: &'static str, stream: usize, domain: usize) {
        self.gaps.entry((Reverse(span.length()), span, cause, stream)).or_default().push(domain);
        if self.gaps.len() > self.most {
            self.gaps.pop_last();
        }
    }

    /// In order of time. `end` is that of the longest node.
    pub fn finish(mut self, end: Nanos) -> Vec<ChartMark> {
        let node = self.node;
        for (number, stream) in node.streams.iter().enumerate() {
            let unsampled = self.unsampled(number);
            for domain in 0..stream.domains.len() {
                self.close(number, domain);
                unsampled.iter().for_each(|&span| self.keep(span, UNSAMPLED, number, domain));
            }
        }
        let mark = |span: Span, kind, cause: String| {
            let Span { start, end } = since(node.span().start, span);
            ChartMark { from: seconds(start), to: seconds(end), kind, cause }
        };
        let gap = |((_, span, cause, stream), domains): ((_, Span, &str, usize), Vec<usize>)| {
            let all = &node.streams[stream].domains;
            let kind = if domains.iter().any(|&it| all[it].in_total) {
                MarkKind::Gap
            } else {
                MarkKind::Beside
            };
            if node.streams.len() == 1 && domains.len() == all.len() {
                return mark(span, kind, cause.to_owned());
            }
            let names = first_of(2, domains.iter().map(|&it| escaped(&all[it].name)));
            mark(span, kind, format!("{cause} ({names})"))
        };
        let mut marks: Vec<_> = self.gaps.into_iter().map(gap).collect();
        let pauses = node.span().without(&node.alive).into_iter().take(self.most);
        marks
            .extend(pauses.map(|it| mark(it, MarkKind::Idle, "no process was running".to_owned())));
        let rest = Span::new(node.span().end, node.span().start.saturating_add(end));
        if rest.length() > 0 {
            let (kind, cause) = if node.is_cut_short() {
                (MarkKind::Gap, "the recording breaks off: killed, or still running")
            } else {
                (MarkKind::Idle, "the job had finished on this node")
            };
            marks.push(mark(rest, kind, cause.to_owned()));
        }
        marks.sort_by(|a, b| a.from.total_cmp(&b.from));
        marks
    }

    /// The moments before a healthy run's first sample, and after its last, are no gap.
    fn unsampled(&mut self, stream: usize) -> Vec<Span> {
        let sampled = Span::union(std::mem::take(&mut self.streams[stream].1));
        let usual = self.node.streams[stream].spacing.saturating_mul(3).max(SECOND / 2);
        let within = |alive: &Span| {
            let mut spans = alive.without(&sampled);
            spans.retain(|it| it.length() > usual || it.start > alive.start && it.end < alive.end);
            spans
        };
        self.node.alive.iter().flat_map(within).collect()
    }
}
