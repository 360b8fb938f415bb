//! When a node's regions were open, traced or not, and the work that each got.

use std::collections::{BTreeSet, HashMap};

use super::error::RecordingError;
use super::groups::stretch_head;
use super::index::{NodeRecording, for_each_frame};
use super::record::STRETCH;
use crate::account::{Names, Stretch, StretchHead, TeamStretch};
use crate::clock::Nanos;
use crate::marks::{Counts, MAX_DEPTH, MAX_PATH_BYTES, OVERLAPPING_PART};
use crate::occupancy::{LIFE, OUTSIDE, RegionId, Track};
use crate::timeline::Span;

/// About a second of one team's use of one region.
pub struct RegionStretch<'a> {
    /// The same in all of that team's stretches of that region.
    pub key: (u64, Nanos, RegionId),
    pub path: String,
    /// 0 for an outermost region.
    pub depth: usize,
    /// These are the region's calls that overlapped others.
    pub is_overlapping: bool,
    /// The workers in the region, with those in its descendants.
    pub workers: &'a Track,
    pub all_workers: &'a Track,
    /// The totals since the team's start, if they have changed.
    pub totals: Option<&'a Counts>,
    /// The most processes that had it side by side, if its totals have changed.
    pub processes: Option<u64>,
    pub span: Span,
}

impl NodeRecording {
    /// Streams each stretch once, in order. Format 1 has none.
    pub fn replay_regions(
        &self,
        mut visit: impl FnMut(RegionStretch),
    ) -> Result<(), RecordingError> {
        if self.has_figures {
            return Ok(());
        }
        let mut last_numbers = HashMap::new();
        let read = for_each_frame(&self.files, |_, frame| {
            if frame.kind == STRETCH
                && let Some(head) = stretch_head(frame)
                && let Some(group) = self.groups.get(head.group)
                && last_numbers.get(&head.group).is_none_or(|&last| last < head.number)
            {
                last_numbers.insert(head.group, head.number);
                for team in frame.decode::<Stretch>().unwrap_or_default().teams {
                    visit_team(head, &team, &group.names, &mut visit);
                }
            }
            Ok(())
        });
        read.map(drop)
    }
}

fn visit_team(
    head: StretchHead,
    team: &TeamStretch,
    names: &Names,
    visit: &mut impl FnMut(RegionStretch),
) {
    let (tracks, nobody) = (&team.occupancy.tracks, Track::default());
    for &region in
        BTreeSet::from_iter(tracks.keys().chain(team.totals.keys()).copied()).range(OUTSIDE + 1..)
    {
        let Some(mut lineage) = lineage(region, names) else { continue };
        let is_overlapping = lineage.pop_if(|name| *name == OVERLAPPING_PART).is_some();
        visit(RegionStretch {
            key: (head.group, team.life.start, region),
            path: lineage.join("/"),
            depth: lineage.len().saturating_sub(1),
            is_overlapping,
            workers: tracks.get(&region).unwrap_or(&nobody),
            all_workers: tracks.get(&LIFE).unwrap_or(&nobody),
            totals: team.totals.get(&region).map(|totals| &totals.counts),
            processes: team.totals.get(&region).map(|totals| totals.processes),
            span: head.span,
        });
    }
}

/// The names from the outermost region down to `region`. `None` if some are lost or damaged.
fn lineage(mut region: RegionId, names: &Names) -> Option<Vec<&str>> {
    let (mut lineage, mut bytes) = (Vec::new(), 0);
    while region > OUTSIDE {
        let (parent, name) = names.get(&region)?;
        (region, bytes) = (*parent, bytes + name.len());
        if lineage.len() > MAX_DEPTH || bytes > MAX_PATH_BYTES {
            return None;
        }
        lineage.push(name.as_str());
    }
    lineage.reverse();
    Some(lineage)
}
