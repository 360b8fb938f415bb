//! A first look at a run: where each node lies on the common time axis, and what to say about it.

use anyhow::Result;
use pmlib_core::internal::recording::{Run, summarise};
use pmlib_core::internal::time::{Nanos, SECOND, Span, seconds};

use crate::output::number;

/// How the clocks of several nodes are brought together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Align {
    /// By each node's wall clock
    Clock,
    /// As if all nodes had started at the same moment
    Start,
}

/// Where one node lies on the export's time axis.
pub struct PlannedNode {
    pub host: String,
    /// Its part of the run, on its own `CLOCK_MONOTONIC`.
    pub monotonic: Span,
    /// Where that starts on the export's axis.
    pub delay: Nanos,
    unix_start: Nanos,
}

/// What every format must know of a run before it writes its first item.
pub struct Plan<'a> {
    pub run: &'a Run,
    /// In the order of the run's nodes.
    pub nodes: Vec<PlannedNode>,
    pub simulated: bool,
    /// Time 0, in nanoseconds since 1970.
    pub unix_start: Nanos,
    /// The report's notes, and our own.
    pub notes: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn of(run: &'a Run, align: Option<Align>) -> Result<Self> {
        let report = summarise(run)?.report();
        let mut nodes = Vec::new();
        for node in run.nodes() {
            let node = node?;
            let (host, unix_start) = (node.header().host.clone(), node.header().unix_start);
            nodes.push(PlannedNode { host, monotonic: node.span(), delay: 0, unix_start });
        }
        let unix_start = nodes.iter().map(|node| node.unix_start).min().unwrap_or(0);
        let mut plan =
            Self { run, nodes, simulated: report.simulated, unix_start, notes: report.notes };
        plan.line_up(align);
        Ok(plan)
    }

    fn line_up(&mut self, align: Option<Align>) {
        // No clock is a century out, and sums of times must not overflow.
        let delay = |node: &PlannedNode| (node.unix_start - self.unix_start).min(1 << 61);
        let last_start = self.nodes.iter().map(delay).max().unwrap_or(0);
        let ran_together =
            self.nodes.iter().all(|node| delay(node) + node.monotonic.length() > last_start);
        let apart = format!(
            "By their wall clocks the nodes started up to {} apart",
            number::seconds(seconds(last_start))
        );
        match align {
            Some(Align::Start) => return,
            None if !ran_together => {
                return self.notes.push(format!(
                    "{apart} and never all ran at once, so their starts are lined up instead. \
                     `--align clock` trusts the clocks."
                ));
            }
            None if last_start > SECOND => self.notes.push(format!(
                "{apart}. If the clocks disagree, `--align start` lines up the starts."
            )),
            _ => {}
        }
        self.nodes.iter_mut().for_each(|node| node.delay = delay(node));
    }

    /// One line on what the export holds.
    pub fn title(&self) -> String {
        let simulated = if self.simulated { ", simulated" } else { "" };
        format!("{}: {}, run {}{simulated}", super::CREATOR, self.run.program, self.run.id)
    }
}
