//! The second pass over a node's files: its timeline, and from that its figures.

use std::collections::HashMap;

use super::folder::RecordingError;
use super::index::{Linker, NodeRecording, for_each_frame};
use super::record::{BatchHead, CALLS, Calls, FIGURES, SAMPLES, SERIES, Series, for_each_sample};
use crate::attribution::{
    Amount, Crowd, Flags, LIFE, Ledger, OUTSIDE, PeakFinder, Piece, PowerSteps, Profile, Timetable,
    View,
};
use crate::clock::{Nanos, SECOND, seconds};
use crate::process::{Figures, Role};
use crate::report::{Life, NodeMerge, NodeTotals, Summary, figures_for};
use crate::timeline::{DomainSet, Sample, Span};
use crate::wire::Wire;

/// Of regions times domains. The most that one process can make is well within it.
pub(super) const MAX_REGION_FIGURES: usize = 2_000_000;
pub(super) const TOO_MANY_REGIONS: &str = "2,000,000 figures for regions and their domains";
const MAX_UNITS: usize = 1000;

/// Streams and processes are indices into the node's lists.
pub enum Event<'a> {
    /// `sample`'s energy was used evenly during `interval`. Only the part `counted` belongs to
    /// the job: the rest lies outside it, or another sample stands for it. No two `counted` of a
    /// stream overlap, and time that none of them covers is a gap.
    Sample {
        stream: usize,
        interval: Span,
        counted: Span,
        sample: &'a Sample,
    },
    Calls {
        process: usize,
        calls: &'a Calls,
    },
    Series {
        process: usize,
        series: &'a Series,
    },
}

enum Item<'a> {
    Sample { chain: usize, sample: &'a Sample },
    EndOfChain(usize),
    Other { process: usize, number: u64, kind: u8, payload: &'a [u8] },
}

/// One chain's part of the node's totals.
struct Account {
    ledger: Ledger,
    timetable: Timetable,
    steps: PowerSteps,
}

impl NodeRecording {
    /// Streams the node's timeline, in the order in which it was written.
    pub fn replay(&self, mut visit: impl FnMut(Event)) -> Result<(), RecordingError> {
        let mut previous = HashMap::new();
        self.for_each_item(|item| match item {
            Item::Sample { chain, sample } => {
                let at = sample.timing.at;
                let (Some(start), Some(chain)) = (previous.insert(chain, at), &self.chains[chain])
                else {
                    return;
                };
                let interval = Span::new(start, at);
                for counted in
                    interval.within(chain.window).parts_of(&self.alive).filter(|it| it.length() > 0)
                {
                    visit(Event::Sample { stream: chain.stream, interval, counted, sample });
                }
            }
            Item::EndOfChain(chain) => drop(previous.remove(&chain)),
            Item::Other { process, kind: CALLS, payload, .. } => {
                let is_sound = |it: &Calls| it.calls.iter().all(|call| call.path < it.paths.len());
                if let Some(calls) = Calls::from_bytes(payload).ok().filter(is_sound) {
                    visit(Event::Calls { process, calls: &calls });
                }
            }
            Item::Other { process, kind: SERIES, payload, .. } => {
                if let Ok(series) = Series::from_bytes(payload) {
                    visit(Event::Series { process, series: &series });
                }
            }
            Item::Other { .. } => {}
        })
    }

    /// Streams each domain's power as [`PowerSteps`] makes it: the stream, the domain, a time within
    /// the job, and its watts. No two times of a domain overlap, but they may come out of order.
    pub fn replay_power(
        &self,
        mut visit: impl FnMut(usize, usize, Span, f64),
    ) -> Result<(), RecordingError> {
        let mut open = HashMap::<usize, Vec<PowerSteps>>::new();
        self.for_each_item(|item| match item {
            Item::Sample { chain: number, sample } => {
                let Some(chain) = &self.chains[number] else { return };
                let domains = open.entry(number).or_insert_with(|| {
                    let count = self.streams[chain.stream].domains.len();
                    (0..count).map(|domain| PowerSteps::new(DomainSet(1 << domain))).collect()
                });
                for (domain, steps) in domains.iter_mut().enumerate() {
                    let Some((step, watts)) = steps.add(sample) else { continue };
                    let parts = step.within(chain.window).parts_of(&self.alive);
                    for part in parts.filter(|it| it.length() > 0) {
                        visit(chain.stream, domain, part, watts);
                    }
                }
            }
            Item::EndOfChain(number) => drop(open.remove(&number)),
            Item::Other { .. } => {}
        })
    }

    fn for_each_item(&self, mut visit: impl FnMut(Item)) -> Result<(), RecordingError> {
        let (mut linker, mut sample) = (Linker::default(), Sample::default());
        let mut last_at = HashMap::<usize, Nanos>::new();
        let read = for_each_frame(&self.files, |number, frame| {
            if frame.kind != SAMPLES {
                if let Some(&process) = self.process_numbers.get(&frame.process) {
                    visit(Item::Other {
                        process,
                        number,
                        kind: frame.kind,
                        payload: frame.payload,
                    });
                }
                return Ok(());
            }
            let Ok(batch) = BatchHead::from_bytes(frame.payload) else { return Ok(()) };
            let (chain, mut known_until) = linker.link(&batch);
            let Some(Some(wanted)) = self.chains.get(chain) else { return Ok(()) };
            let at = last_at.entry(chain).or_default();
            let mut previous = batch.follows;
            // What a batch lacks shows as time that no sample settles.
            let _ = for_each_sample(frame.payload, &mut sample, |sample| {
                let follows = std::mem::replace(&mut previous, sample.timing.latest);
                if known_until.is_none_or(|until| sample.timing.latest > until) {
                    if known_until != Some(follows) {
                        sample.gaps = DomainSet::ALL;
                    }
                    *at = sample.timing.at.max(*at);
                    (sample.timing.at, known_until) = (*at, Some(sample.timing.latest));
                    visit(Item::Sample { chain, sample });
                }
            });
            if number == wanted.last_frame {
                last_at.remove(&chain);
                visit(Item::EndOfChain(chain));
            }
            Ok(())
        });
        read.map(drop)
    }

    /// The node's figures. Totals come from the samples, and regions from each process's figures.
    pub fn summarise(&self) -> Result<Summary, RecordingError> {
        let instrumented =
            || self.processes.iter().filter(|process| process.header.role == Role::Instrumented);
        let lives = instrumented().map(|process| Life {
            span: Span::new(process.life.start, process.figures.map_or(0, |(_, until)| until)),
            streams: process.streams.clone(),
        });
        let mut merge = NodeMerge::new(self.streams.clone(), lives.collect());
        self.processes.iter().for_each(|process| merge.add_header(&process.header));
        // What a killed process did after its last record is unknown, and so not "in no region".
        let spoken_for = Span::union(instrumented().map(|it| {
            Span::new(it.life.start, it.life.end + if it.finished { 0 } else { 2 * SECOND })
        }));
        let bare: Vec<_> = self.alive.iter().flat_map(|span| span.without(&spoken_for)).collect();

        let unmeasured: Vec<_> =
            self.streams.iter().map(|it| vec![Amount::default(); it.domains.len()]).collect();
        let mut sums = [unmeasured.clone(), unmeasured];
        let mut covered = [LIFE, OUTSIDE]
            .map(|_| self.streams.iter().map(|it| vec![0.0; it.domains.len()]).collect::<Vec<_>>());
        let (mut finder, mut profile) = (PeakFinder::new(&self.streams), Profile::default());
        let (mut accounts, alone, whole) = (HashMap::new(), Crowd::default(), self.span());
        // A region costs about as much again as 8 domains.
        let domains = self.streams.iter().flat_map(|it| &it.domains);
        let width: usize = domains.map(|it| figures_for(&it.name, it.inside.as_deref())).sum();
        let (most_regions, mut passed) =
            (MAX_REGION_FIGURES / (width + self.streams.len() + 8), None);
        self.for_each_item(|item| match item {
            Item::Sample { chain: number, sample } => {
                let Some(chain) = &self.chains[number] else { return };
                let account = accounts
                    .entry(number)
                    .or_insert_with(|| self.account(chain.stream, chain.window, &bare));
                account.ledger.add(sample, &account.timetable, whole, &alone);
                if let Some((step, watts)) = account.steps.add(sample) {
                    for part in step.within(chain.window).parts_of(&self.alive) {
                        finder.add(part, watts);
                        profile.add(
                            Span::new(part.start - whole.start, part.end - whole.start),
                            watts,
                        );
                    }
                }
            }
            Item::EndOfChain(number) => {
                let (Some(chain), Some(account)) = (&self.chains[number], accounts.remove(&number))
                else {
                    return;
                };
                let balance = account.ledger.balance(&account.timetable);
                for region in [LIFE, OUTSIDE] {
                    for (domain, (amount, time)) in
                        balance.amounts(region, View::Whole, false).into_iter().enumerate()
                    {
                        sums[region][chain.stream][domain] += amount;
                        covered[region][chain.stream][domain] += time;
                    }
                }
            }
            Item::Other { process, number, kind: FIGURES, payload } => {
                let process = &self.processes[process];
                if process.figures.is_none_or(|(last, _)| last != number) {
                    return;
                }
                // The number of regions is looked at before they are unpacked.
                let opening = <((Span, bool), (Vec<f64>, usize))>::from_bytes(payload);
                let regions = opening.map_or(0, |(_, (_, regions))| regions);
                if regions.saturating_add(merge.region_count()) > most_regions {
                    passed = Some(TOO_MANY_REGIONS);
                }
                if passed.is_none()
                    && let Ok(mut figures) = Figures::from_bytes(payload)
                {
                    figures.forget_the_implausible();
                    merge.add_figures(process.header.role, &process.streams, &figures);
                }
                if merge.most_units > MAX_UNITS {
                    passed = Some("1000 units of work in one region");
                } else if merge.work_figures > MAX_REGION_FIGURES {
                    passed = Some(TOO_MANY_REGIONS);
                }
            }
            Item::Other { .. } => {}
        })?;
        if let Some(limit) = passed {
            return Err(self.too_large(limit));
        }

        for (region, wanted) in [(LIFE, &self.alive), (OUTSIDE, &bare)] {
            for (stream, (amounts, times)) in
                sums[region].iter_mut().zip(&covered[region]).enumerate()
            {
                let (expected, flags) = self.expected_of(stream, wanted);
                for (amount, &time) in amounts.iter_mut().zip(times) {
                    amount.flags = amount.flags.closed() | flags;
                    amount.cover(time, expected.max(time));
                }
            }
        }
        let time_of = |spans: &[Span]| spans.iter().map(|span| span.length()).sum();
        let [job, bare_energy] = sums;
        self.note_losses(&mut merge);
        Ok(merge.finish(NodeTotals {
            time: time_of(&self.alive),
            energy: Some(job),
            bare: Some((time_of(&bare), bare_energy)),
            peak: finder.peak(),
            profile,
        }))
    }

    fn account(&self, stream: usize, window: Span, bare: &[Span]) -> Account {
        let mut timetable = Timetable::default();
        for (region, spans) in [(LIFE, &self.alive[..]), (OUTSIDE, bare)] {
            window.parts_of(spans).for_each(|span| timetable.push(region, Piece::full(span)));
        }
        let stream = &self.streams[stream];
        Account {
            ledger: Ledger::without_fit(stream),
            timetable,
            steps: PowerSteps::new(stream.in_total()),
        }
    }

    /// For how many seconds of `wanted` some process saw the stream, and whether any are missing.
    fn expected_of(&self, stream: usize, wanted: &[Span]) -> (f64, Flags) {
        let watchers = || self.processes.iter().filter(|process| process.streams.contains(&stream));
        let seen = Span::union(watchers().map(|process| process.life));
        let expected: Vec<_> = seen.iter().flat_map(|span| span.parts_of(wanted)).collect();
        let chains = self.chains.iter().flatten().filter(|chain| chain.stream == stream);
        let sampled = Span::union(chains.map(|chain| chain.window));
        let has_holes = expected.iter().any(|span| !span.without(&sampled).is_empty());
        let to_the_end =
            Span::union(watchers().filter(|process| process.finished).map(|process| process.life));
        let outlived =
            |life: Span| Span::new(life.end - 1, life.end).without(&to_the_end).is_empty();
        let cut_short = !expected.is_empty() && watchers().any(|process| !outlived(process.life));
        (
            expected.iter().map(|span| seconds(span.length())).sum(),
            Flags::INCOMPLETE.when(has_holes || cut_short),
        )
    }

    fn note_losses(&self, merge: &mut NodeMerge) {
        let unfinished = self.processes.iter().filter(|process| !process.finished);
        if let Some(last) = unfinished.map(|process| process.life.end).max() {
            merge.add_node_note(format!(
                "a process was killed or is still running; its recording ends {:.1} s into the job",
                seconds(last - self.span().start)
            ));
        }
        if self.damaged_bytes > 0 {
            let bytes = self.damaged_bytes;
            merge.add_node_note(format!(
                "{bytes} bytes of the recording are damaged or cut short, and were skipped"
            ));
        }
    }
}
