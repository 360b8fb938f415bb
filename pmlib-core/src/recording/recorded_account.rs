//! Feeds a node's recorded samples and stretches to one account, whichever groups they are from.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::frame::Frame;
use super::groups::stretch_head;
use super::index::NodeRecording;
use super::node_summary::{MAX_REGION_FIGURES, MAX_UNITS, TOO_MANY_REGIONS, TOO_MANY_UNITS};
use super::record::LOAD;
use super::replay::Item;
use crate::account::{Account, Splice, Stretch, Window};
use crate::clock::{Nanos, SECOND};
use crate::estimator::{Flags, PLAUSIBLE};
use crate::process::Role;
use crate::report::{NodeFigures, figures_for};
use crate::timeline::{DomainSet, Sample, Span, Timing};

/// Samples of a chain whose turn has not come are kept from this long before it.
const LEAD_IN: Nanos = 2 * SECOND;
/// The account estimates after this many samples, even if no stretch comes.
const SAMPLES_PER_ROUND: u64 = 256;

/// A chain that has begun. Its samples wait until the stream's earlier chains have ended.
#[derive(Default)]
struct OpenChain {
    previous: Option<Timing>,
    /// The samples that wait, each after the timing of the one before, and with whether it is
    /// retimed.
    early: Vec<(Option<Timing>, Sample, bool)>,
    has_ended: bool,
}

/// Replays a recording into the same estimator that a live report uses.
pub struct RecordedAccount<'a> {
    node: &'a NodeRecording,
    account: Account,
    /// By stream: its chains that are yet to end, in order of time.
    turns: Vec<(VecDeque<usize>, Splice)>,
    chains: BTreeMap<usize, OpenChain>,
    /// For each group with workers: the number and the end of its last stretch so far.
    last_stretches: BTreeMap<u64, (u64, Nanos)>,
    /// The ends of the groups that have more stretches to come. The first is the watermark: all
    /// occupancy before it is known.
    awaited: BTreeSet<(Nanos, u64)>,
    /// When it isn't known what the workers did. Samples of those times count as gaps.
    holes: Vec<Span>,
    samples: u64,
    most_regions: usize,
    /// What the regions' totals count for against the limit on memory.
    figures: usize,
    pub passed_limit: Option<&'static str>,
}

impl<'a> RecordedAccount<'a> {
    pub fn new(node: &'a NodeRecording, window: Option<Span>) -> Self {
        let mut account = Account::default();
        account.window = window.map(Window::new);
        node.streams.iter().for_each(|stream| account.add_stream(stream.clone()));
        let (mut last_stretches, mut lives) = (BTreeMap::new(), BTreeMap::<u64, Vec<Span>>::new());
        for process in &node.processes {
            account.facts.add_header(&process.header);
            account.add_life(process.life, &process.streams);
            process.notes.iter().for_each(|note| account.facts.summary.add_note(note.clone()));
            let group = process.header.group;
            if process.header.role == Role::Instrumented && node.groups.get(group).is_some() {
                last_stretches.entry(group).or_insert((0, process.life.start));
                process.life.add_to(lives.entry(group).or_default());
            }
        }
        let holes = lives.iter().flat_map(|(&group, lives)| {
            let holes = node.groups.get(group).into_iter().flat_map(|group| &group.holes);
            holes.flat_map(|hole| hole.parts_of(lives))
        });
        let mut chains: Vec<_> =
            (0..).zip(&node.chains).filter_map(|(n, it)| Some((it.as_ref()?, n))).collect();
        chains.sort_by_key(|(chain, _)| chain.window);
        let mut turns = vec![(VecDeque::new(), Splice::default()); node.streams.len()];
        chains.into_iter().for_each(|(chain, number)| turns[chain.stream].0.push_back(number));
        Self {
            node,
            account,
            turns,
            chains: BTreeMap::new(),
            awaited: last_stretches.iter().map(|(&group, &(_, until))| (until, group)).collect(),
            last_stretches,
            holes: Span::union(holes),
            samples: 0,
            most_regions: node.most_regions() / 4,
            figures: 0,
            passed_limit: None,
        }
    }

    pub fn add(&mut self, item: Item) {
        match item {
            _ if self.passed_limit.is_some() => {}
            Item::Sample { chain, sample, is_retimed } => {
                self.add_sample(chain, sample, is_retimed)
            }
            Item::EndOfChain(chain) => self.end_chain(chain),
            Item::Stretch(frame) => self.add_stretch(frame),
            Item::Other { frame, .. } if frame.kind == LOAD => {
                if let Some(load) = frame.decode() {
                    self.account.add_load(&load, &self.node.alive);
                }
            }
            Item::Other { .. } => {}
        }
    }

    fn add_sample(&mut self, number: usize, sample: &Sample, is_retimed: bool) {
        let Some(chain) = &self.node.chains[number] else { return };
        let open = self.chains.entry(number).or_default();
        let previous = open.previous.replace(sample.timing);
        let (timing, gaps, microjoules) = (sample.timing, sample.gaps, sample.microjoules.clone());
        let (microwatts, faults) = (Vec::new(), sample.faults.clone());
        let sample = Sample { timing, gaps, microjoules, microwatts, faults };
        if self.turns[chain.stream].0.front() == Some(&number) {
            self.pass_on(chain.stream, (previous, sample, is_retimed));
        } else if timing.latest + LEAD_IN >= chain.window.start {
            open.early.push((previous, sample, is_retimed));
        }
    }

    fn end_chain(&mut self, number: usize) {
        let Some(chain) = &self.node.chains[number] else { return };
        self.chains.entry(number).or_default().has_ended = true;
        while let Some(&first) = self.turns[chain.stream].0.front() {
            let open = self.chains.entry(first).or_default();
            let (early, has_ended) = (std::mem::take(&mut open.early), open.has_ended);
            early.into_iter().for_each(|sample| self.pass_on(chain.stream, sample));
            if !has_ended {
                break;
            }
            self.chains.remove(&first);
            self.turns[chain.stream].0.pop_front();
        }
    }

    fn pass_on(
        &mut self,
        stream: usize,
        (previous, sample, is_retimed): (Option<Timing>, Sample, bool),
    ) {
        let splice = &mut self.turns[stream].1;
        let since = splice.last.map_or(0, |last| last.at);
        splice.add(previous, sample, |mut sample| {
            if Span::new(since, sample.timing.at).parts_of(&self.holes).next().is_some() {
                sample.gaps = DomainSet::ALL;
            }
            self.account.add_sample(stream, sample, is_retimed);
        });
        self.samples += 1;
        if self.samples.is_multiple_of(SAMPLES_PER_ROUND) {
            self.estimate_to_watermark();
        }
    }

    fn add_stretch(&mut self, frame: &Frame) {
        let Some(head) = stretch_head(frame) else { return };
        let Some((last, group)) =
            self.last_stretches.get_mut(&head.group).zip(self.node.groups.get(head.group))
        else {
            return;
        };
        if head.number <= last.0 {
            return;
        }
        self.awaited.remove(&(last.1, head.group));
        *last = (head.number, last.1.max(head.span.end));
        if head.number < group.stretches {
            self.awaited.insert((last.1, head.group));
        }
        for mut team in frame.decode::<Stretch>().unwrap_or_default().teams {
            // A report on a part of the run leaves out the teams of the rest.
            let start = Span::new(team.life.start, team.life.start.saturating_add(1));
            if start.parts_of(&self.node.alive).next().is_none() {
                continue;
            }
            for totals in team.totals.values_mut() {
                totals
                    .counts
                    .work
                    .retain(|(_, amount)| *amount >= PLAUSIBLE.start && amount.is_finite());
                totals.processes = totals.processes.min(u32::MAX.into());
                if totals.counts.work.len() > MAX_UNITS {
                    self.passed_limit = Some(TOO_MANY_UNITS);
                }
            }
            let weigh = |work: &[(String, f64)]| {
                4 + work.iter().map(|(it, _)| figures_for(it, None)).sum::<usize>()
            };
            let new = self.account.new_totals(head.group, &team);
            self.figures += new.map(|totals| weigh(&totals.counts.work)).sum::<usize>();
            self.account.add_stretch(head.group, team, &group.names);
        }
        if self.figures > MAX_REGION_FIGURES || self.account.region_count() > self.most_regions {
            self.passed_limit = Some(TOO_MANY_REGIONS);
        } else {
            self.estimate_to_watermark();
        }
    }

    fn estimate_to_watermark(&mut self) {
        self.account.close_epochs(self.awaited.first().map_or(Nanos::MAX, |&(until, _)| until));
    }

    /// The units of work that can't be told for the window, if there is one.
    pub fn doubtful_units(&self) -> BTreeSet<String> {
        self.account.window.as_ref().map(Window::doubtful_units).unwrap_or_default()
    }

    pub fn figures(mut self) -> NodeFigures {
        let mut figures = self.account.figures(false, Vec::new());
        let time = self.account.window.as_ref().map_or(self.node.span(), |window| window.span);
        let workers = self.node.processes.iter().filter(|it| it.header.role == Role::Instrumented);
        for process in workers.filter(|it| !it.finished && it.life.end <= time.end) {
            figures.outside.sum.flags |= Flags::INCOMPLETE;
            // If its group went on, the stretches say which regions it had.
            let group = self.node.groups.get(process.header.group);
            if group.is_none_or(|it| it.until <= process.life.end) {
                figures.lose_marks();
                break;
            }
        }
        for (stream, amounts) in figures.total.iter_mut().enumerate() {
            let breaks_off = time.end >= self.node.span().end && self.node.breaks_off(stream);
            let flags = Flags::INCOMPLETE.when(breaks_off);
            amounts.iter_mut().for_each(|amount| amount.flags |= flags);
        }
        if self.holes.iter().any(|hole| hole.start <= time.end && time.start <= hole.end) {
            figures.lose_marks();
        }
        figures
    }
}
