//! One stream's samples until some process of the group has posted them.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::clock::{Nanos, SECOND};
use crate::group::Group;
use crate::recording::Batch;
use crate::sampler::Duty;
use crate::sharing::{Message, Sharing};
use crate::timeline::Sample;

/// Samples that a process posts again when it takes over, so that the two runs of them overlap.
const OVERLAP: usize = 3;
/// How long samples are kept in case whoever should post them has died.
const LONGEST_BACKLOG: Nanos = 60 * SECOND;

/// One stream's samples that may not be in the mailbox yet. Every process keeps them, so that any
/// can take over from a poller that dies.
pub struct Backlog {
    stream: String,
    /// The `latest` time of the sample before the first of `samples`, or 0.
    follows: Nanos,
    pub samples: Vec<Sample>,
    /// The sampler of the last samples that this process posted.
    posted_as: Option<u64>,
}

impl Backlog {
    pub fn new(stream: String) -> Self {
        Self { stream, follows: 0, samples: Vec::new(), posted_as: None }
    }

    fn forget(&mut self, count: usize) {
        let last = self.samples.drain(..count).next_back();
        self.follows = last.map_or(self.follows, |sample| sample.timing.latest);
    }

    /// Posts what is due. With `force`, the process needs its latest samples to be known, and
    /// posts them even if that is another's duty.
    pub fn post(
        &mut self,
        now: Nanos,
        duty: Duty,
        group: &Group,
        sharing: &mut Sharing,
        force: bool,
    ) {
        let posted = duty.slot.map_or(0, |slot| group.posted_until(slot).load(Acquire));
        let stale = posted.max(if duty.is_ours { 0 } else { now.saturating_sub(LONGEST_BACKLOG) });
        let known = self.samples.partition_point(|sample| sample.timing.latest <= stale);
        let has_news = known < self.samples.len();
        if self.posted_as != Some(duty.sampler) {
            self.forget(known.saturating_sub(OVERLAP));
        }
        let is_due = has_news && (duty.is_ours || force);
        if !is_due {
            return;
        }
        let Some(last) = self.samples.last() else { return };
        // Samples that don't join up with the posted ones would hide those that their owner has
        // yet to post, so they go under a sampler number of their own.
        let joins_up = duty.is_ours || (1..=posted).contains(&self.follows);
        let sampler = if joins_up { duty.sampler } else { sharing.process };
        let (stream, follows, samples) = (&self.stream, self.follows, &self.samples);
        sharing.post(&Message::Samples(Batch { stream, sampler, follows, samples }.to_bytes()));
        // The watermark moves only once they are in the mailbox. Otherwise another's later samples
        // could get there first, after a gap.
        if let Some(slot) = duty.slot
            && joins_up
            && sharing.flush()
        {
            group.posted_until(slot).fetch_max(last.timing.latest, AcqRel);
        }
        self.forget(self.samples.len());
        self.posted_as = Some(duty.sampler);
    }
}
