//! Messages between ranks, and the trees that they travel along.

use super::error::{Cause, JobError, JobResult, catch_panic};
use crate::wire::Wire;

/// A message goes in parts, so that a rank with no memory for it can still take it off the sender.
const PART_BYTES: usize = 16 << 10;

/// Point-to-point messages among some ranks, numbered from 0. Parts from one to another arrive in
/// order.
pub trait Link {
    fn rank(&self) -> usize;
    fn size(&self) -> usize;
    /// It may wait until the part has been received.
    fn send(&self, to: usize, part: &[u8]);
    /// The part's length, or `None` if the link has failed.
    fn receive(&self, from: usize, room: &mut [u8]) -> Option<usize>;
}

/// A rank's place in its job. Rank 0 is also the first of its node, and of the leaders.
pub struct Ranks<'a> {
    pub rank: usize,
    /// The ranks of this one's node.
    pub node: &'a dyn Link,
    /// The first rank of each node, if this is one of them.
    pub leaders: Option<&'a dyn Link>,
}

impl Ranks<'_> {
    /// Gives every rank the value that rank 0 passed.
    pub(super) fn broadcast<T: Wire>(&self, mut value: JobResult<T>) -> JobResult<T> {
        if let Some(leaders) = self.leaders {
            value = leaders.broadcast(value);
        }
        self.node.broadcast(value)
    }

    /// Waits for all ranks, and gives each the same result: a failure if any has one.
    pub(super) fn agree(&self, own: JobResult<()>) -> JobResult<()> {
        let mut first = self.node.reduce(own.map(|()| true), |sum, _| sum);
        if let Some(leaders) = self.leaders {
            first = leaders.reduce(first, |sum, _| sum);
        }
        self.broadcast(first).map(drop)
    }
}

impl dyn Link + '_ {
    fn put<T: Wire>(&self, to: usize, value: &JobResult<T>) {
        let bytes = catch_panic(|| Ok(value.to_bytes())).unwrap_or_default();
        // A short part ends the message.
        let (whole, last) = bytes.split_at(bytes.len() - bytes.len() % PART_BYTES);
        whole.chunks(PART_BYTES).chain([last]).for_each(|part| self.send(to, part));
    }

    fn get<T: Wire>(&self, from: usize) -> JobResult<T> {
        let lost = |why| JobError::new(Cause::Internal, format!("a message between ranks {why}"));
        let (mut part, mut bytes, mut has_room) = ([0; PART_BYTES], Vec::new(), true);
        let mut length = PART_BYTES;
        while length == PART_BYTES {
            length = self.receive(from, &mut part).ok_or_else(|| lost("failed in MPI"))?;
            has_room = has_room && bytes.try_reserve(length).is_ok();
            if has_room {
                bytes.extend(&part[..length]);
            }
        }
        if !has_room {
            return Err(lost("did not fit in memory"));
        }
        let garbled = |_| lost("was not understood; do all use one version of pmlib?");
        catch_panic(|| JobResult::from_bytes(&bytes).map_err(garbled)?)
    }

    /// This rank's parent and children. The tree is binary, so that no rank's traffic grows with
    /// the size, and each branch is a run of ranks, so that sums keep their order.
    fn relatives(&self) -> (Option<usize>, impl Iterator<Item = usize>) {
        let (mut parent, mut branch) = (None, 0..self.size());
        loop {
            let middle = (branch.start + 1 + branch.end).div_ceil(2).min(branch.end);
            let halves = [branch.start + 1..middle, middle..branch.end];
            match halves.iter().find(|half| half.contains(&self.rank())) {
                Some(half) => (parent, branch) = (Some(branch.start), half.clone()),
                None => return (parent, halves.into_iter().filter_map(|mut half| half.next())),
            }
        }
    }

    /// Adds up all ranks' values in their order. Only the first rank's result is the whole sum.
    pub(super) fn reduce<T: Wire>(
        &self,
        mut sum: JobResult<T>,
        add: impl Fn(T, T) -> T,
    ) -> JobResult<T> {
        let (parent, children) = self.relatives();
        for child in children {
            let part = self.get(child);
            sum = catch_panic(|| Ok(add(sum?, part?)));
        }
        if let Some(parent) = parent {
            self.put(parent, &sum);
        }
        sum
    }

    pub(super) fn broadcast<T: Wire>(&self, own: JobResult<T>) -> JobResult<T> {
        let (parent, children) = self.relatives();
        let value = parent.map_or(own, |parent| self.get(parent));
        children.for_each(|child| self.put(child, &value));
        value
    }

    /// Gives the first rank all ranks' items. They pass through no other, and the others get none.
    pub(super) fn gather<T: Wire>(&self, own: Vec<T>) -> JobResult<Vec<T>> {
        let mut all = Ok(own);
        if self.rank() > 0 {
            self.put(0, &all);
            return Ok(Vec::new());
        }
        for from in 1..self.size() {
            let items = self.get::<Vec<T>>(from);
            all = all.and_then(|mut all| {
                all.extend(items?);
                Ok(all)
            });
        }
        all
    }
}
