//! A recorded run's power over time, by the code that gives its report's peak.

use super::error::RecordingError;
use super::folder::Run;
use super::index::NodeRecording;
use super::replay::Item;
use crate::clock::Nanos;
use crate::power::{NodePower, Profile, Step};
use crate::timeline::Span;

impl NodeRecording {
    /// Whether the recording breaks off, where the job may well have gone on.
    pub fn is_cut_short(&self) -> bool {
        !self.processes.iter().any(|it| it.finished && it.life.end == self.span().end)
    }

    /// Adds the node's total to `profile`.
    pub fn add_power_to(&self, profile: &mut Profile) -> Result<(), RecordingError> {
        *profile = self.replay_total(Some(std::mem::take(profile)), |_| {})?;
        Ok(())
    }

    pub(super) fn add_to_power(&self, item: &Item, power: &mut NodePower, visit: impl FnMut(Step)) {
        match *item {
            Item::Sample { chain: number, sample, .. } => {
                if let Some(chain) = &self.chains[number] {
                    // As in a live report, samples after the job may complete its last step.
                    let is_last = chain.window.end >= self.span().end;
                    let end = if is_last { Nanos::MAX } else { chain.window.end };
                    power.add((chain.stream, number), sample, Span { end, ..chain.window }, visit);
                }
            }
            Item::EndOfChain(number) => power.end_chain(number),
            _ => {}
        }
    }

    fn replay_total(
        &self,
        profile: Option<Profile>,
        mut visit: impl FnMut(Step),
    ) -> Result<Profile, RecordingError> {
        let mut power = NodePower::recorded(&self.streams, &self.alive, profile);
        self.for_each_item(|item| self.add_to_power(&item, &mut power, &mut visit))?;
        Ok(power.finish(self.is_cut_short(), visit).1)
    }
}

impl Run {
    /// What the nodes are added up in. A single node's peak needs no bins.
    pub(super) fn new_profile(&self) -> Option<Profile> {
        (self.node_count() > 1).then(Profile::detailed)
    }

    /// Streams the sum over nodes in order, with each node's time counted from its own start.
    /// Returns the time between the slowest sensor's samples.
    pub fn replay_power(&self, mut visit: impl FnMut(Step)) -> Result<Nanos, RecordingError> {
        let (mut sum, mut spacing) = (self.new_profile(), 0);
        for node in self.nodes() {
            let node = node?;
            let in_total = node.streams.iter().filter(|stream| !stream.in_total().is_empty());
            spacing = in_total.map(|stream| stream.spacing).fold(spacing, Nanos::max);
            match &mut sum {
                Some(sum) => node.add_power_to(sum)?,
                None => drop(node.replay_total(None, &mut visit)?),
            }
        }
        sum.iter().flat_map(Profile::steps).for_each(visit);
        Ok(spacing)
    }
}
