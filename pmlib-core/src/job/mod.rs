//! One report for all the ranks of an MPI job.
//!
//! It knows no MPI: the layer in `mpi/` gives it a [`Link`]. Every rank sends and receives the same
//! messages whatever has failed, because a failure travels in a result's place.

mod error;
mod link;
mod log;
mod merge;
mod split_node;
#[cfg(test)]
mod tests;

pub use error::{Cause, JobError};
pub use link::{Link, Ranks};
pub use log::Log;
pub use merge::merge_job;

use crate::global;
use crate::host::identity::unique_number;
use crate::host::output::write_stderr;
use crate::host::thread::MaskedTraps;
use crate::report::Summary;
use crate::settings::ReportTo;
use error::{JobResult, catch_panic};

/// Starts measuring on all ranks. They all get the same result, and must all finish whatever it is.
pub fn start_job(ranks: &Ranks) -> JobResult<()> {
    let _masked = MaskedTraps::new();
    let run = ranks.broadcast(catch_panic(|| {
        let begun = global::running().ok().flatten().map(|session| session.header().run.clone());
        Ok(begun.unwrap_or_else(|| format!("mpi-{:012x}", unique_number() >> 16)))
    }));
    // A rank that has begun is in no communicator's team, and then the node's others can't be either.
    let own_team = catch_panic(|| Ok(if global::has_started() { 0 } else { unique_number() }));
    let team = ranks.node.broadcast(ranks.node.reduce(own_team, u64::min));
    let join = || Ok(global::join_job(run.ok(), team.unwrap_or(0))?);
    let joined = if global::is_disabled() { Ok(()) } else { catch_panic(join) };
    ranks.agree(joined.map_err(|error| error.on_rank(ranks.rank)))
}

/// Ends the measuring, and reports from rank 0. All ranks get the same result.
pub fn finish_job(ranks: &Ranks) -> JobResult<()> {
    let _masked = MaskedTraps::new();
    // The job holds a node that is done early, and pays for it, until the last rank is done.
    let _ = ranks.agree(Ok(()));
    // A disabled rank still takes part in each message, since the others may not be disabled.
    let outcome = catch_panic(|| {
        if global::is_disabled() {
            return Err(JobError::new(Cause::Setting, "PMLIB_DISABLE is set"));
        }
        Ok(global::leave_job()?)
    });
    let outcome = outcome.map_err(|it| it.on_rank(ranks.rank));
    let summary = merge_job(ranks, outcome.as_ref());
    ranks.agree(catch_panic(|| {
        if global::is_disabled() {
            return Ok(());
        }
        let to = global::report_to();
        if let Some(summary) = summary {
            report(summary, &to)?;
        }
        match outcome?.recording_fault {
            // Without a report, nothing else tells of the fault.
            Some(why) if to == ReportTo::Nowhere => {
                Err(JobError::new(Cause::Output, why).on_rank(ranks.rank))
            }
            _ => Ok(()),
        }
    }))
}

fn report(summary: JobResult<Summary>, to: &ReportTo) -> JobResult<()> {
    // Few programs look at a status, and a missing report should say why.
    let summary = summary.inspect_err(|error| {
        if *to != ReportTo::Nowhere {
            let _ = write_stderr(format!("pmlib: there is no report: {error}\n"));
        }
    })?;
    Ok(global::deliver(&summary.report(), to)?)
}
