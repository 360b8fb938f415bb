//! A recorded node's figures. Totals come from the samples, and regions from each process's figures.

use std::collections::BTreeMap;

use super::error::RecordingError;
use super::index::{NodeRecording, RecordedProcess};
use super::record::FIGURES;
use super::replay::Item;
use crate::attribution::{Amount, Crowd, Flags, LIFE, Ledger, OUTSIDE, Piece, Timetable, View};
use crate::clock::{SECOND, seconds};
use crate::power::{NodePower, Profile};
use crate::process::{Figures, Role};
use crate::report::{Life, NodeMerge, NodeTotals, Summary, figures_for};
use crate::timeline::{Sample, Span};
use crate::wire::Wire;

/// Of regions times domains. The most that one process can make is well within it.
pub(super) const MAX_REGION_FIGURES: usize = 2_000_000;
pub(super) const TOO_MANY_REGIONS: &str = "2,000,000 figures for regions and their domains";
const MAX_UNITS: usize = 1000;

impl NodeRecording {
    pub fn summarise(&self) -> Result<Summary, RecordingError> {
        self.summarise_onto(None)
    }

    /// The summary's profile is `profile` with this node added.
    pub(super) fn summarise_onto(
        &self,
        profile: Option<Profile>,
    ) -> Result<Summary, RecordingError> {
        let lives = self.instrumented().map(|process| Life {
            span: Span::new(process.life.start, process.figures.map_or(0, |(_, until)| until)),
            streams: process.streams.clone(),
        });
        let mut merge = NodeMerge::new(self.streams.clone(), lives.collect());
        self.processes.iter().for_each(|process| merge.add_header(&process.header));
        let (mut totals, most_regions) = (Totals::new(self, profile), self.most_regions());
        let mut within_limits = Ok(());
        self.for_each_item(|item| match item {
            Item::Sample { chain, sample } => totals.add(chain, sample),
            Item::EndOfChain(chain) => totals.close(chain),
            Item::Other { process, number, kind: FIGURES, payload } if within_limits.is_ok() => {
                let process = &self.processes[process];
                if process.figures.is_some_and(|(last, _)| last == number) {
                    within_limits = add_figures(&mut merge, process, payload, most_regions);
                }
            }
            Item::Other { .. } => {}
        })?;
        within_limits.map_err(|limit| self.too_large(limit))?;
        self.note_losses(&mut merge);
        Ok(merge.finish(totals.finish()))
    }

    fn instrumented(&self) -> impl Iterator<Item = &RecordedProcess> {
        self.processes.iter().filter(|process| process.header.role == Role::Instrumented)
    }

    fn most_regions(&self) -> usize {
        let domains = self.streams.iter().flat_map(|it| &it.domains);
        let width: usize = domains.map(|it| figures_for(&it.name, it.inside.as_deref())).sum();
        // A region costs about as much again as 8 domains.
        MAX_REGION_FIGURES / (width + self.streams.len() + 8)
    }

    /// The job's time while no instrumented process was alive.
    fn bare_time(&self) -> Vec<Span> {
        // What a killed process did after its last record is unknown, and so not "in no region".
        let spoken_for = Span::union(self.instrumented().map(|it| {
            Span::new(it.life.start, it.life.end + if it.finished { 0 } else { 2 * SECOND })
        }));
        self.alive.iter().flat_map(|span| span.without(&spoken_for)).collect()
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

/// The error is the limit that these figures pass.
fn add_figures(
    merge: &mut NodeMerge,
    process: &RecordedProcess,
    payload: &[u8],
    most_regions: usize,
) -> Result<(), &'static str> {
    // The number of regions is looked at before they are unpacked.
    let opening = <((Span, bool), (Vec<f64>, usize))>::from_bytes(payload);
    let regions = opening.map_or(0, |(_, (_, regions))| regions);
    if regions.saturating_add(merge.region_count()) > most_regions {
        return Err(TOO_MANY_REGIONS);
    }
    if let Ok(mut figures) = Figures::from_bytes(payload) {
        figures.forget_the_implausible();
        merge.add_figures(process.header.role, &process.streams, &figures);
    }
    if merge.most_units > MAX_UNITS {
        Err("1000 units of work in one region")
    } else if merge.work_figures > MAX_REGION_FIGURES {
        Err(TOO_MANY_REGIONS)
    } else {
        Ok(())
    }
}

/// One chain's part of the node's totals.
struct Account {
    ledger: Ledger,
    timetable: Timetable,
}

/// Adds up the samples twice: as `LIFE` over all of the job, and as `OUTSIDE` over its bare time.
struct Totals<'a> {
    node: &'a NodeRecording,
    times: [Vec<Span>; 2],
    /// For each of those, by stream and domain: the energy, and the seconds that it covers.
    sums: [Vec<Vec<(Amount, f64)>>; 2],
    /// Of the chains that have not ended.
    accounts: BTreeMap<usize, Account>,
    nobody: Crowd,
    power: NodePower,
}

impl<'a> Totals<'a> {
    fn new(node: &'a NodeRecording, profile: Option<Profile>) -> Self {
        let unmeasured: Vec<_> =
            node.streams.iter().map(|it| vec![Default::default(); it.domains.len()]).collect();
        Self {
            node,
            times: [node.alive.clone(), node.bare_time()],
            sums: [unmeasured.clone(), unmeasured],
            accounts: BTreeMap::new(),
            nobody: Crowd::default(),
            power: NodePower::recorded(&node.streams, &node.alive, profile, |_| {}),
        }
    }

    fn add(&mut self, number: usize, sample: &Sample) {
        let (Some(chain), whole) = (&self.node.chains[number], self.node.span()) else { return };
        let account = self.accounts.entry(number).or_insert_with(|| {
            let (mut timetable, stream) = (Timetable::default(), &self.node.streams[chain.stream]);
            for region in [LIFE, OUTSIDE] {
                let parts = chain.window.parts_of(&self.times[region]);
                parts.for_each(|span| timetable.push(region, Piece::full(span)));
            }
            Account { ledger: Ledger::without_fit(stream), timetable }
        });
        account.ledger.add(sample, &account.timetable, whole, &self.nobody);
        self.power.add(chain.stream, number, sample, chain.window);
    }

    fn close(&mut self, number: usize) {
        self.power.end_chain(number);
        let (Some(chain), Some(account)) =
            (&self.node.chains[number], self.accounts.remove(&number))
        else {
            return;
        };
        let balance = account.ledger.balance(&account.timetable);
        for region in [LIFE, OUTSIDE] {
            let parts = balance.amounts(region, View::Whole, false);
            for (sum, (amount, covered)) in self.sums[region][chain.stream].iter_mut().zip(parts) {
                sum.0 += amount;
                sum.1 += covered;
            }
        }
    }

    fn finish(self) -> NodeTotals {
        let [(time, energy), bare] = [LIFE, OUTSIDE].map(|region| {
            let wanted = &self.times[region];
            let of_stream = |(stream, sums): (usize, &Vec<(Amount, f64)>)| {
                let (expected, flags) = self.node.expected_of(stream, wanted);
                let settled = |&(mut amount, covered): &(Amount, f64)| {
                    amount.flags = amount.flags.closed() | flags;
                    amount.cover(covered, expected.max(covered));
                    amount
                };
                sums.iter().map(settled).collect()
            };
            let time = wanted.iter().map(|span| span.length()).sum();
            (time, self.sums[region].iter().enumerate().map(of_stream).collect())
        });
        let (peak, profile) = self.power.finish(self.node.is_cut_short());
        NodeTotals { time, energy: Some(energy), bare: Some(bare), peak, profile }
    }
}
