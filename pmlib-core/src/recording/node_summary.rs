//! A recorded node's summary.

use std::collections::BTreeSet;

use super::error::RecordingError;
use super::index::{NodeRecording, RecordedProcess};
use super::recorded_account::RecordedAccount;
use super::replay::Item;
use crate::clock::{Nanos, SECOND};
use crate::power::{NodePower, Profile};
use crate::process::Role;
use crate::report::{NodeFacts, Summary, figures_for};
use crate::timeline::Span;

/// Of regions times domains. The most that one process can make is well within it.
pub(super) const MAX_REGION_FIGURES: usize = 2_000_000;
pub(super) const TOO_MANY_REGIONS: &str = "2,000,000 figures for regions and their domains";
pub(super) const MAX_UNITS: usize = 1000;
pub(super) const TOO_MANY_UNITS: &str = "1000 units of work in one region";

/// How long a process may run without anything of it reaching the recording.
const UNRECORDED: Nanos = 3 * SECOND;

impl NodeRecording {
    pub fn summarise(&self) -> Result<Summary, RecordingError> {
        self.summarise_onto(None, None, &mut BTreeSet::new())
    }

    /// The summary's profile is `profile` with this node added. The job must have been running
    /// for some of the `window`. Units of work that can't be told for it go to `doubtful_units`.
    pub(super) fn summarise_onto(
        &self,
        profile: Option<Profile>,
        window: Option<Span>,
        doubtful_units: &mut BTreeSet<String>,
    ) -> Result<Summary, RecordingError> {
        let alive = window.map_or(self.alive.clone(), |it| it.parts_of(&self.alive).collect());
        let mut power = NodePower::recorded(&self.streams, &alive, profile);
        let mut add_to_power = |item: &Item| self.add_to_power(item, &mut power, |_| {});
        let mut figures = if self.has_figures && window.is_none() {
            self.stored_figures(add_to_power)?
        } else {
            let mut account = RecordedAccount::new(self, window);
            self.for_each_item(|item| {
                add_to_power(&item);
                account.add(item);
            })?;
            if let Some(limit) = account.passed_limit {
                return Err(self.too_large(limit));
            }
            doubtful_units.extend(account.doubtful_units());
            account.figures()
        };
        let has_workers = self.processes.iter().any(|it| it.header.role == Role::Instrumented);
        if self.has_figures && window.is_some() && has_workers {
            figures.lose_marks();
            figures.facts.add_note("a recording of format 1 has regions' figures only for the whole run, so they are left out");
        }
        let is_cut_short = self.is_cut_short() && window.is_none_or(|it| it.end >= self.span().end);
        (figures.peak, figures.profile) = power.finish(is_cut_short, |_| {});
        self.note_losses(&mut figures.facts);
        Ok(figures.summary())
    }

    /// How many regions fit the limit on memory, with this node's domains.
    pub(super) fn most_regions(&self) -> usize {
        let domains = self.streams.iter().flat_map(|it| &it.domains);
        let width: usize = domains.map(|it| figures_for(&it.name, it.inside.as_deref())).sum();
        // A region costs about as much again as 8 domains.
        MAX_REGION_FIGURES / (width + self.streams.len() + 8)
    }

    /// The processes that saw the stream.
    pub(super) fn watchers(&self, stream: usize) -> impl Iterator<Item = &RecordedProcess> {
        self.processes.iter().filter(move |process| process.streams.contains(&stream))
    }

    /// Whether the job may have gone on where nobody recorded the stream any more.
    pub(super) fn breaks_off(&self, stream: usize) -> bool {
        let finished = || self.watchers(stream).filter(|it| it.finished);
        let to_the_end = Span::union(finished().map(|it| it.life));
        let watched =
            Span::union(finished().filter(|it| it.header.role == Role::Monitor).map(|it| it.life));
        let is_outlived = |process: &RecordedProcess| {
            let last_moment = Span::new(process.life.end - 1, process.life.end);
            // If nobody saw it end, it may have gone on past others that ended well.
            let unrecorded = if process.has_ending { 0 } else { UNRECORDED };
            last_moment.without(&watched).is_empty()
                || Span { end: last_moment.end + unrecorded, ..last_moment }
                    .without(&to_the_end)
                    .is_empty()
        };
        self.ends_in_damage || !self.watchers(stream).all(is_outlived)
    }

    fn note_losses(&self, facts: &mut NodeFacts) {
        self.note_unfinished(facts);
        if self.damaged_bytes > 0 {
            let bytes = self.damaged_bytes;
            facts.add_note(format!(
                "{bytes} bytes of the recording are damaged or cut short, and were skipped"
            ));
        }
    }
}
