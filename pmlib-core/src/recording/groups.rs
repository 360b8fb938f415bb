//! What the first pass learns of each group's stretches.

use std::collections::BTreeMap;

use super::frame::Frame;
use crate::account::{GroupNames, Names, StretchHead};
use crate::clock::{LAST_TIME, Nanos};
use crate::timeline::Span;
use crate::wire::Decoder;

const MAX_BYTES: usize = 256 << 20;

/// How far a group's stretches go, which are lost, and its regions' names.
#[derive(Default)]
pub struct RecordedGroup {
    /// The number and the end of its last stretch.
    pub stretches: u64,
    pub until: Nanos,
    /// The times whose stretches are lost.
    pub holes: Vec<Span>,
    pub names: Names,
}

/// A node's groups, by the token in their headers.
#[derive(Default)]
pub struct Groups {
    by_token: BTreeMap<u64, RecordedGroup>,
    /// About what they take in memory.
    bytes: usize,
}

/// Decodes the head of a stretch. `None` for one that no process could have written.
pub fn stretch_head(frame: &Frame) -> Option<StretchHead> {
    let head: StretchHead = frame.decoder().record(Decoder::get).ok()?;
    (head.span.start <= head.span.end && head.span.end <= LAST_TIME).then_some(head)
}

impl Groups {
    pub fn get(&self, token: u64) -> Option<&RecordedGroup> {
        self.by_token.get(&token).filter(|group| group.stretches > 0)
    }

    pub fn is_too_large(&self) -> bool {
        self.bytes + 128 * self.by_token.len() > MAX_BYTES
    }

    pub fn add_stretch(&mut self, frame: &Frame) {
        let Some(head) = stretch_head(frame) else { return };
        let group = self.by_token.entry(head.group).or_default();
        if head.number > group.stretches {
            if head.number - 1 > group.stretches {
                group.holes.push(Span::new(group.until, head.span.start));
                self.bytes += 32;
            }
            (group.stretches, group.until) = (head.number, group.until.max(head.span.end));
        }
    }

    pub fn add_names(&mut self, frame: &Frame) {
        let Some(GroupNames { group, names }) = frame.decode() else { return };
        let known = &mut self.by_token.entry(group).or_default().names;
        for (region, name) in names {
            let bytes = 96 + name.1.len();
            if known.insert(region, name).is_none() {
                self.bytes += bytes;
            }
        }
    }
}
