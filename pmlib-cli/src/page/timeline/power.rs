//! One node's power: its total, its domains, and what follows from them.

use anyhow::Result;
use pmlib_core::internal::power::{Step, StepSum};
use pmlib_core::internal::recording::NodeRecording;
use pmlib_core::internal::samples::{Sample, StreamDomain};
use pmlib_core::internal::sensors::Part;
use pmlib_core::internal::time::{Nanos, Span, seconds};
use serde::Serialize;

use super::budget::since;
use super::envelope::{ChartTrack, Envelope};
use crate::output::escaped;

/// More lines than this can't be told apart, and their names alone would fill a page.
const MOST_DOMAINS: usize = 40;

/// A stream, and a domain of it.
type DomainIndex = (usize, usize);

/// One domain's lines, as the page holds them.
#[derive(Serialize)]
pub struct DomainData {
    name: String,
    /// It alone is the node's total, which then stands for its `power`.
    is_total: bool,
    power: Option<ChartTrack>,
    reading: Option<ChartTrack>,
}

/// A node's lines other than its total, as the page holds them.
#[derive(Serialize)]
pub struct PowerData {
    domains: Vec<DomainData>,
    domains_left_out: usize,
    without_accelerators: Option<ChartTrack>,
    change: Option<ChartTrack>,
}

/// One domain's power from its energy, and its own power readings.
struct DomainLines {
    source: DomainIndex,
    power: Envelope,
    reading: Envelope,
}

/// What is drawn of a node that is shown in detail, apart from its total.
pub struct PowerLines<'a> {
    node: &'a NodeRecording,
    domains: Vec<DomainLines>,
    without_accelerators: Envelope,
    change: Envelope,
    last_total: Option<(Span, f64)>,
}

fn domains(node: &NodeRecording) -> impl Iterator<Item = (DomainIndex, &StreamDomain)> {
    node.streams.iter().enumerate().flat_map(|(number, stream)| {
        stream.domains.iter().enumerate().map(move |(index, domain)| ((number, index), domain))
    })
}

/// The total's domains and signs. The fastest sensor is first and sets the steps, so its peaks
/// survive.
fn total_terms(node: &NodeRecording) -> Vec<(DomainIndex, f64)> {
    let mut terms: Vec<_> =
        domains(node).filter(|(_, it)| it.in_total).map(|(source, _)| (source, 1.0)).collect();
    terms.sort_by_key(|&((stream, _), _)| node.streams[stream].spacing);
    terms
}

/// The same for the total less its accelerators. The slowest sensor sets the steps: a fast GPU
/// subtracted from a slow meter would make false spikes.
fn terms_without_accelerators(node: &NodeRecording) -> Vec<(DomainIndex, f64)> {
    let named = |name: &String| domains(node).map(|it| it.1).find(|it| it.name == *name);
    let is_accelerator = |domain: &StreamDomain| {
        let nearest = domain.inside.as_ref().and_then(named);
        let containers = std::iter::successors(nearest, |it| named(it.inside.as_ref()?));
        // A damaged recording could put domains inside each other.
        let is_counted = domain.in_total || containers.take(16).any(|it| it.in_total);
        domain.part == Some(Part::Accelerator) && is_counted
    };
    if !domains(node).any(|(_, domain)| is_accelerator(domain)) {
        return Vec::new();
    }
    let term = |(source, domain): (DomainIndex, &StreamDomain)| {
        let sign = i8::from(domain.in_total) - i8::from(is_accelerator(domain));
        (sign != 0).then_some((source, f64::from(sign)))
    };
    let mut terms: Vec<_> = domains(node).filter_map(term).collect();
    terms.sort_by_key(|&((stream, _), _)| std::cmp::Reverse(node.streams[stream].spacing));
    terms
}

/// A sum of some of a node's domains, on the steps of the first.
struct DomainSum {
    sources: Vec<DomainIndex>,
    sum: StepSum,
}

impl DomainSum {
    fn new(terms: Vec<(DomainIndex, f64)>) -> Self {
        let (sources, signs): (_, Vec<_>) = terms.into_iter().unzip();
        Self { sources, sum: StepSum::signed(signs, 0).paced_by_first() }
    }

    fn add(&mut self, source: DomainIndex, step: Step, emit: impl FnMut(Span, f64)) {
        if let Some(term) = self.sources.iter().position(|it| *it == source) {
            self.sum.add(term, step, known(emit));
        }
    }
}

/// Passes on the steps whose power is known.
fn known(mut emit: impl FnMut(Span, f64)) -> impl FnMut(Step) {
    move |step| {
        if let Some(watts) = step.watts() {
            emit(step.span, watts);
        }
    }
}

/// Gives the node's total to `on_total` in order, and all else to `lines`.
pub fn replay(
    node: &NodeRecording,
    mut lines: Option<&mut PowerLines>,
    mut on_total: impl FnMut(Span, f64),
) -> Result<()> {
    let (origin, end) = (node.span().start, node.span().length());
    let mut total = DomainSum::new(total_terms(node));
    let mut rest = DomainSum::new(terms_without_accelerators(node));
    let mut add_total = |lines: &mut Option<&mut PowerLines>, span, watts| {
        on_total(span, watts);
        if let Some(lines) = lines {
            lines.add_change(span, watts);
        }
    };
    node.replay_power(|stream, domain, step| {
        let (source, step) = ((stream, domain), step.or_gap().since(origin));
        total.add(source, step, |span, watts| add_total(&mut lines, span, watts));
        let Some(lines) = &mut lines else { return };
        rest.add(source, step, |span, watts| lines.without_accelerators.add(span, watts));
        if let Some(domain) = lines.domains.iter_mut().find(|it| it.source == source) {
            known(|span, watts| domain.power.add(span, watts))(step);
        }
    })?;
    total.sum.finish(end, known(|span, watts| add_total(&mut lines, span, watts)));
    if let Some(lines) = lines {
        rest.sum.finish(end, known(|span, watts| lines.without_accelerators.add(span, watts)));
    }
    Ok(())
}

impl<'a> PowerLines<'a> {
    /// How many tracks the node may have.
    pub fn count(node: &NodeRecording) -> usize {
        2 * domains(node).count().min(MOST_DOMAINS) + 2
    }

    /// Each line starts as a copy of `blank`.
    pub fn new(node: &'a NodeRecording, blank: &Envelope) -> Self {
        let lines =
            |(source, _)| DomainLines { source, power: blank.clone(), reading: blank.clone() };
        Self {
            node,
            domains: domains(node).take(MOST_DOMAINS).map(lines).collect(),
            without_accelerators: blank.clone(),
            change: blank.clone(),
            last_total: None,
        }
    }

    /// The backward difference between the middles of two steps, but never across a gap.
    fn add_change(&mut self, span: Span, watts: f64) {
        let last = self.last_total.replace((span, watts));
        if let Some((before, watts_before)) = last.filter(|(before, _)| before.end == span.start) {
            // Below a microwatt it is only the arithmetic's noise.
            let rise = ((watts - watts_before) * 1e6).round() / 1e6;
            self.change.add(span, 2.0 * rise / seconds(span.end - before.start));
        }
    }

    /// A reading is shown for the interval that it ends, but not for all of a long silence.
    pub fn add_readings(&mut self, stream: usize, counted: Span, sample: &Sample) {
        let longest: Nanos = self.node.streams[stream].spacing.saturating_mul(3);
        let recent = Span::new(sample.timing.at.saturating_sub(longest), sample.timing.at);
        let span = since(self.node.span().start, counted.within(recent));
        for domain in self.domains.iter_mut().filter(|it| it.source.0 == stream) {
            if let Some(&Some(microwatts)) = sample.microwatts.get(domain.source.1) {
                domain.reading.add(span, microwatts as f64 / 1e6);
            }
        }
    }

    /// The names and power of the first `most` domains but the total, and how many there are.
    pub fn parts(self, most: usize) -> (Vec<(String, Envelope)>, usize) {
        let (total, unseen) =
            (total_terms(self.node), domains(self.node).count() - self.domains.len());
        let is_part = |it: &DomainLines| total != [(it.source, 1.0)] && !it.power.is_empty();
        let named = |DomainLines { source: (stream, domain), power, .. }| {
            (escaped(&self.node.streams[stream].domains[domain].name).into_owned(), power)
        };
        let mut parts: Vec<_> = self.domains.into_iter().filter(is_part).map(named).collect();
        let count = parts.len() + unseen;
        parts.truncate(most);
        (parts, count)
    }

    pub fn finish(self) -> PowerData {
        let total = total_terms(self.node);
        let data = |lines: &DomainLines| {
            let (stream, domain) = lines.source;
            let is_total = total == [(lines.source, 1.0)];
            DomainData {
                name: escaped(&self.node.streams[stream].domains[domain].name).into(),
                is_total,
                power: if is_total { None } else { lines.power.track() },
                reading: lines.reading.track(),
            }
        };
        PowerData {
            domains: self.domains.iter().map(data).collect(),
            domains_left_out: domains(self.node).count() - self.domains.len(),
            without_accelerators: self.without_accelerators.track(),
            change: self.change.track(),
        }
    }
}
