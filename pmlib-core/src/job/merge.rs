//! From each node's account to the job's summary, up a tree of nodes.

use std::collections::BTreeMap;

use super::error::{JobError, JobResult, catch_panic};
use super::link::{Link, Ranks};
use super::split_node::join_accounts;
use crate::clock::Nanos;
use crate::host::identity::host_name;
use crate::report::{NodeFigures, Summary};
use crate::session::Outcome;
use crate::timeline::Span;
use crate::wire::wire_struct;

/// Who measured on a node.
#[derive(Default)]
struct Roster {
    /// For each account, the latest end of any of its ranks, and that rank, which sends its
    /// figures.
    senders: BTreeMap<u64, (Nanos, usize)>,
    /// When any rank was alive.
    alive: Vec<Span>,
    /// Why the first rank without figures has none, and why the first recording is not whole.
    absence: Option<JobError>,
    recording_fault: Option<String>,
}
wire_struct!(Roster { senders, alive, absence, recording_fault });

/// Gives rank 0 the job's summary. It fails if no rank has figures.
pub fn merge_job(
    ranks: &Ranks,
    outcome: Result<&Outcome, &JobError>,
) -> Option<JobResult<Summary>> {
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
    if leaders.rank() != 0 {
        return None;
    }
    Some(summary.and_then(|mut summary| {
        summary.rows = rows?;
        match failure {
            Some(why) if summary.rows.is_empty() => Err(why),
            _ => Ok(summary),
        }
    }))
}

/// The node's summary on its first rank, and an empty one on the others.
fn merge_node(node: &dyn Link, outcome: Result<&Outcome, &JobError>) -> JobResult<Summary> {
    let own = catch_panic(|| Ok(Roster::of(node.rank(), outcome)));
    let roster = node.broadcast(node.reduce(own, Roster::join));
    let own = catch_panic(|| {
        let senders = &roster.as_ref().map_err(Clone::clone)?.senders;
        let sends = senders.values().any(|&(_, rank)| rank == node.rank());
        Ok(match outcome {
            Ok(outcome) if sends => vec![outcome.figures.clone()],
            _ => Vec::new(),
        })
    });
    let accounts = node.reduce(own, |mut all, more| {
        all.extend(more);
        all
    });
    catch_panic(
        || if node.rank() == 0 { roster?.summary(accounts?) } else { Ok(Summary::default()) },
    )
}

impl Roster {
    fn of(rank: usize, outcome: Result<&Outcome, &JobError>) -> Self {
        match outcome {
            Ok(outcome) => Self {
                senders: [(outcome.account, (outcome.life.end, rank))].into(),
                alive: vec![outcome.life],
                absence: None,
                recording_fault: outcome.recording_fault.clone(),
            },
            Err(why) => Self { absence: Some(why.clone()), ..Self::default() },
        }
    }

    fn join(mut self, other: Self) -> Self {
        for (account, rival) in other.senders {
            self.senders.entry(account).and_modify(|it| *it = rival.max(*it)).or_insert(rival);
        }
        Self {
            senders: self.senders,
            alive: Span::union(self.alive.into_iter().chain(other.alive)),
            absence: self.absence.or(other.absence),
            recording_fault: self.recording_fault.or(other.recording_fault),
        }
    }

    fn summary(self, accounts: Vec<NodeFigures>) -> JobResult<Summary> {
        let time = self.alive.iter().map(|span| span.length()).sum();
        let Some(mut figures) = join_accounts(accounts, time) else {
            return self.absence.map_or(Ok(Summary::default()), Err);
        };
        if let Some(why) = self.absence {
            // It may have been the only one to see some GPU.
            figures.facts.partial = true;
            figures.facts.add_note(format!("not every rank's figures are included: {why}"));
        }
        self.recording_fault.into_iter().for_each(|fault| figures.facts.summary.add_note(fault));
        Ok(figures.summary())
    }
}
