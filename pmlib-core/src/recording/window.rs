//! Places `--from` and `--to` on each node's clock.

use super::error::RecordingError;
use super::index::NodeRecording;
use super::nth_call::{Placed, Side};
use crate::clock::{Nanos, seconds};
use crate::report::Summary;
use crate::timeline::Span;

/// One end of a window.
#[derive(Debug, Clone, PartialEq)]
pub enum Moment {
    /// Since the node's start.
    After(Nanos),
    /// A call of a region, counted from 1. The window has all of it.
    Call { region: String, number: u64 },
}

/// The part of a run that a report is on. An end that isn't given is the run's own.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WindowEnds {
    pub from: Option<Moment>,
    pub to: Option<Moment>,
}

/// Where the window lies on the nodes so far. Times count from each node's own start.
pub(super) struct PlacedWindows<'a> {
    ends: &'a WindowEnds,
    /// From the earliest start to the latest end.
    hull: Option<Span>,
    longest_run: Nanos,
    /// How far a call that sets an end may be misplaced.
    uncertainty: Nanos,
    pub nodes_outside: u64,
}

impl<'a> PlacedWindows<'a> {
    pub fn new(ends: &'a WindowEnds) -> Self {
        Self { ends, hull: None, longest_run: 0, uncertainty: 0, nodes_outside: 0 }
    }

    /// `None` if neither end is given, and empty if the job wasn't running on the node then.
    pub fn place(&mut self, node: &NodeRecording) -> Result<Option<Span>, RecordingError> {
        if *self.ends == WindowEnds::default() {
            return Ok(None);
        }
        let run = node.span();
        let place = |moment: &Option<Moment>, side, default| match moment {
            None => Ok(Placed { at: default, uncertainty: 0 }),
            Some(Moment::After(time)) => {
                Ok(Placed { at: run.start.saturating_add(*time), uncertainty: 0 })
            }
            Some(Moment::Call { region, number }) => node.place_call(region, *number, side),
        };
        let from = place(&self.ends.from, Side::Begin, run.start)?;
        let to = place(&self.ends.to, Side::End, run.end)?;
        self.uncertainty = self.uncertainty.max(from.uncertainty).max(to.uncertainty);
        self.longest_run = self.longest_run.max(run.length());
        let window = Span::new(from.at, to.at).within(run);
        if window.parts_of(&node.alive).all(|part| part.length() == 0) {
            self.nodes_outside += 1;
            return Ok(Some(Span::default()));
        }
        let own = Span::new(window.start - run.start, window.end - run.start);
        let hull = self.hull.unwrap_or(own);
        self.hull = Some(Span::new(hull.start.min(own.start), hull.end.max(own.end)));
        Ok(Some(window))
    }

    /// Says in the summary which time it is of, and returns that.
    pub fn describe(&self, summary: &mut Summary) -> Result<Option<Span>, RecordingError> {
        let run = seconds(self.longest_run);
        if self.hull.is_none() && self.nodes_outside > 0 {
            return Err(RecordingError::NoWindow(format!(
                "--from and --to leave nothing of the run, which took {run:.2} s; choose a start before both its end and --to"
            )));
        }
        if let Some(Span { start, end }) = self.hull {
            let (start, end) = (seconds(start), seconds(end));
            summary.add_note(format!(
                "This is only the time from {start:.3} s to {end:.3} s of a run of {run:.3} s."
            ));
        }
        if self.uncertainty > 0 {
            summary.add_note(format!(
                "The call of --from or --to is placed only to within {:.1} s. Record with PMLIB_TRACE=1 to place it exactly.",
                seconds(self.uncertainty).max(0.1)
            ));
        }
        if self.nodes_outside > 0 {
            summary.add_note(format!(
                "The job was not running then on {} of its nodes.",
                self.nodes_outside
            ));
        }
        Ok(self.hull)
    }
}
