//! From each rank's figures to the job's: up a tree within each node, then up a tree of nodes.

use super::error::{JobError, Step, shielded};
use super::link::{Link, Ranks};
use crate::host::identity::host_name;
use crate::power::{self, Peak, Profile};
use crate::process::{Header, Role};
use crate::report::{Life, NodeMerge, NodePart, NodeTotals, Summary};
use crate::session::Outcome;
use crate::timeline::{Span, Stream};
use crate::wire::wire_struct;

/// Who measured on a node. A rank needs it to know its share.
#[derive(Default)]
struct Roster {
    /// Under the names that their ranks gave them.
    streams: Vec<Stream>,
    /// With each one's rank on the node.
    lives: Vec<(usize, Life)>,
    /// Why the first rank without figures has none.
    absence: Option<JobError>,
}
wire_struct!(Roster { streams, lives, absence });

/// What some of a node's ranks add to its figures.
struct Contribution {
    part: NodePart,
    profile: Profile,
    peak: Option<Peak>,
}
wire_struct!(Contribution { part, profile, peak });

/// Gives rank 0 the job's summary. It fails if no rank has figures.
pub fn merge_job(ranks: &Ranks, outcome: Result<&Outcome, &JobError>) -> Option<Step<Summary>> {
    let node = merge_node(ranks.node, outcome);
    let leaders = ranks.leaders?;
    let failure = node.as_ref().err().cloned();
    let mut own = node.unwrap_or_else(|why| {
        let mut lost = Summary::default();
        lost.add_lost_node(&format!("{}, {why}", host_name()));
        lost
    });
    let row = std::mem::take(&mut own.rows);
    let summary = leaders.reduce(Ok(own), |mut sum, part| {
        sum.absorb(part);
        sum
    });
    let rows = leaders.gather(row);
    (leaders.rank() == 0).then(|| {
        let mut summary = summary?;
        summary.rows = rows?;
        failure.filter(|_| summary.rows.is_empty()).map_or(Ok(summary), Err)
    })
}

/// Only the node's first rank gets the whole.
fn merge_node(node: &dyn Link, outcome: Result<&Outcome, &JobError>) -> Step<Summary> {
    let own = shielded(|| Ok(Roster::of(node.rank(), outcome)));
    let roster = node.broadcast(node.reduce(own, Roster::join));
    let roster = roster.as_ref().map_err(Clone::clone);
    let own = shielded(|| Ok(roster.clone()?.contribution(node.rank(), outcome.ok())));
    let all = node.reduce(own, |mut sum, other| {
        sum.part.absorb(other.part);
        sum.profile.absorb(&other.profile, 0);
        Contribution { peak: sum.peak.or(other.peak), ..sum }
    });
    shielded(|| roster?.summary(all?))
}

impl Roster {
    fn of(rank: usize, outcome: Result<&Outcome, &JobError>) -> Self {
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(why) => return Self { absence: Some(why.clone()), ..Self::default() },
        };
        let streams = outcome.header.streams.clone();
        let life = Life { span: outcome.share.life, streams: (0..streams.len()).collect() };
        Self { streams, lives: vec![(rank, life)], absence: None }
    }

    fn join(mut self, mut other: Self) -> Self {
        let places = Stream::enrol(other.streams, &mut self.streams);
        let seen = other.lives.iter_mut().flat_map(|(_, life)| &mut life.streams);
        seen.for_each(|stream| *stream = places[*stream]);
        self.lives.extend(other.lives);
        Self { absence: self.absence.or(other.absence), ..self }
    }

    fn merge(&self) -> NodeMerge {
        let streams = Stream::with_unique_names(self.streams.clone());
        NodeMerge::new(streams, self.lives.iter().map(|(_, life)| life.clone()).collect())
    }

    /// When any rank was alive.
    fn alive(&self) -> Vec<Span> {
        Span::union(self.lives.iter().map(|(_, life)| life.span))
    }

    /// The rank whose profile stands for a stream: the one that saw it for longest.
    fn witness(&self, stream: usize) -> Option<usize> {
        let watchers = self.lives.iter().filter(|(_, life)| life.streams.contains(&stream));
        watchers.max_by_key(|(_, life)| life.span.length()).map(|&(rank, _)| rank)
    }

    fn contribution(&self, rank: usize, outcome: Option<&Outcome>) -> Contribution {
        let (mut merge, mut profile, mut peak) = (self.merge(), Profile::default(), None);
        if let Some((outcome, (_, life))) = outcome.zip(self.lives.iter().find(|it| it.0 == rank)) {
            merge.add_header(&outcome.header);
            merge.add_figures(Role::Instrumented, &life.streams, &outcome.share);
            let alive = self.alive();
            let origin = alive.first().map_or(0, |span| span.start);
            let is_witness = |stream| self.witness(stream) == Some(rank);
            for (&stream, own) in life.streams.iter().zip(&outcome.profiles) {
                if is_witness(stream) && own.end() > 0 {
                    profile.absorb(own, life.span.start.saturating_sub(origin));
                    for unseen in alive.iter().flat_map(|span| span.without(&[life.span])) {
                        profile.add(power::Step::gap(unseen).since(origin));
                    }
                }
            }
            peak = outcome.peak.filter(|_| (0..self.streams.len()).all(is_witness));
        }
        Contribution { part: merge.into_part(), profile, peak }
    }

    fn summary(&self, Contribution { part, profile, peak }: Contribution) -> Step<Summary> {
        let mut merge = self.merge().with_part(part);
        match &self.absence {
            Some(why) if self.lives.is_empty() => return Err(why.clone()),
            // It may have been the only one to see some GPU.
            Some(why) => merge.add_header(&Header {
                host: host_name(),
                partial: true,
                notes: vec![format!("not every rank's figures are included: {why}")],
                ..Header::default()
            }),
            None => {}
        }
        let time = self.alive().iter().map(|span| span.length()).sum();
        Ok(merge.finish(NodeTotals { time, peak, profile, ..NodeTotals::default() }))
    }
}
