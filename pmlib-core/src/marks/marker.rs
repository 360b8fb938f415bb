//! One thread's begins and ends. After a region's first call they allocate nothing, take no lock
//! and make no system call, unless calls are traced.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::lane::{Edge, Lane, MAX_UNITS, Slot};
use super::registry::{RegionError, Registry, check_name, escape_name};
use crate::attribution::{LIFE, RegionId};
use crate::clock::Nanos;
use crate::host::lock;
use crate::timeline::Span;

/// The node that is open while any region is. Its name is empty, which no caller's can be.
const ROOT: usize = 0;

/// A region as this thread knows it. Its index is also its slot's.
struct Node {
    name: Box<[u8]>,
    parent: usize,
    /// Programs loop, so the child that came after `last_child` before is the one to expect.
    last_child: usize,
    next_sibling: usize,
    edge: Edge,
    last_knot: Nanos,
    slot: Arc<Slot>,
    /// Begins of the same name within it that were refused. Their ends mustn't close it.
    refused_twins: u64,
    children: HashMap<Box<[u8]>, usize>,
    units: Vec<Box<[u8]>>,
}

/// Compares short names in a few loads, where `==` would call `memcmp`.
#[inline(always)]
fn is_same(known: &[u8], name: &[u8]) -> bool {
    fn ends<const N: usize>(text: &[u8]) -> Option<(&[u8; N], &[u8; N])> {
        text.first_chunk().zip(text.last_chunk())
    }
    known.len() == name.len()
        && match name.len() {
            1 => ends::<1>(known) == ends(name),
            2..4 => ends::<2>(known) == ends(name),
            4..8 => ends::<4>(known) == ends(name),
            8..16 => ends::<8>(known) == ends(name),
            16..=32 => ends::<16>(known) == ends(name),
            _ => known == name,
        }
}

#[repr(align(128))]
pub struct Marker {
    nodes: Vec<Node>,
    innermost: usize,
    lane: Arc<Lane>,
    registry: Arc<Registry>,
}

impl Marker {
    pub fn new(registry: Arc<Registry>) -> Self {
        let mut marker =
            Self { nodes: Vec::new(), innermost: ROOT, lane: registry.add_lane(), registry };
        marker.add_node(b"", LIFE);
        marker
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.registry.closed.load(Relaxed)
    }

    #[inline]
    pub fn begin(&mut self, name: &[u8], now: impl FnOnce() -> Nanos) -> Result<(), RegionError> {
        let parent = self.innermost;
        let mut child = self.nodes[self.nodes[parent].last_child].next_sibling;
        if child == ROOT || !is_same(&self.nodes[child].name, name) {
            child = self.find_child(name)?;
        }
        (self.nodes[parent].last_child, self.innermost) = (child, child);
        let now = now();
        if parent == ROOT {
            self.toggle(ROOT, now);
        }
        self.toggle(child, now);
        Ok(())
    }

    #[inline]
    pub fn end(&mut self, name: &[u8], now: impl FnOnce() -> Nanos) -> Result<(), RegionError> {
        let node = &self.nodes[self.innermost];
        if self.innermost == ROOT || !is_same(&node.name, name) || node.refused_twins > 0 {
            return Err(self.refuse_end(name));
        }
        self.close_innermost(now());
        Ok(())
    }

    #[inline]
    fn close_innermost(&mut self, now: Nanos) {
        let index = self.innermost;
        if self.registry.traces {
            self.trace(index, now);
        }
        self.toggle(index, now);
        self.innermost = self.nodes[index].parent;
        if self.innermost == ROOT {
            self.toggle(ROOT, now);
        }
    }

    #[inline(always)]
    fn toggle(&mut self, index: usize, now: Nanos) {
        let node = &mut self.nodes[index];
        if now.wrapping_sub(node.last_knot) > self.lane.grain.load(Relaxed)
            && self.lane.try_push(index, node.edge, now)
        {
            node.last_knot = now;
        }
        node.edge = node.edge.next(now);
        node.slot.write(node.edge);
    }

    #[inline(never)]
    fn find_child(&mut self, name: &[u8]) -> Result<usize, RegionError> {
        let parent = &mut self.nodes[self.innermost];
        let elder = parent.last_child;
        let child = match parent.children.get(name) {
            Some(&child) => child,
            None => {
                let region = self.registry.intern(parent.slot.region, name).map_err(|error| {
                    parent.refused_twins +=
                        u64::from(self.innermost != ROOT && *parent.name == *name);
                    self.registry.refuse(error, name)
                })?;
                self.add_node(name, region)
            }
        };
        if elder != ROOT {
            self.nodes[elder].next_sibling = child;
        }
        Ok(child)
    }

    fn add_node(&mut self, name: &[u8], region: RegionId) -> usize {
        let (index, slot) = (self.nodes.len(), Arc::new(Slot::new(region)));
        lock(&self.lane.slots).push(slot.clone());
        self.nodes.push(Node {
            name: name.into(),
            parent: self.innermost,
            last_child: ROOT,
            next_sibling: index,
            edge: Edge::default(),
            last_knot: 0,
            slot,
            refused_twins: 0,
            children: HashMap::new(),
            units: Vec::new(),
        });
        if index != ROOT {
            self.nodes[self.innermost].children.insert(name.into(), index);
        }
        index
    }

    #[cold]
    fn refuse_end(&mut self, name: &[u8]) -> RegionError {
        let node = &mut self.nodes[self.innermost];
        if node.refused_twins > 0 && *node.name == *name {
            node.refused_twins -= 1;
        }
        self.registry.refuse(check_name(name).err().unwrap_or(RegionError::NotInnermost), name)
    }

    #[inline(never)]
    fn trace(&self, index: usize, now: Nanos) {
        if self.registry.may_trace_a_call() {
            let node = &self.nodes[index];
            lock(&self.lane.traced).push((node.slot.region, Span::new(node.edge.time, now)));
        }
    }

    pub fn add_work(&mut self, unit: &[u8], amount: f64) -> Result<(), RegionError> {
        let refuse = |error| Err(self.registry.refuse(error, unit));
        // Compared as bits, because comparing a NaN may trap in the host. So may an overflowing sum.
        if amount.to_bits() > 1e100f64.to_bits() && amount.to_bits() != (-0f64).to_bits() {
            return refuse(RegionError::BadAmount);
        }
        if self.innermost == ROOT {
            return refuse(RegionError::NoneOpen);
        }
        let node = &mut self.nodes[self.innermost];
        let index =
            node.units.iter().position(|known| **known == *unit).unwrap_or(node.units.len());
        if index == node.units.len() {
            if let Err(error) = check_name(unit).and(if index < MAX_UNITS {
                Ok(())
            } else {
                Err(RegionError::TooManyUnits)
            }) {
                return refuse(error);
            }
            node.units.push(unit.into());
            lock(&node.slot.units)
                .push(str::from_utf8(unit).map_or_else(|_| escape_name(unit), str::to_owned));
        }
        let sum = &node.slot.work[index];
        sum.store((f64::from_bits(sum.load(Relaxed)) + amount).to_bits(), Relaxed);
        Ok(())
    }

    /// Closes what a thread left open when it ended, so that another thread can use the marker.
    pub fn abandon(&mut self, now: Nanos) {
        while self.innermost != ROOT {
            let node = &mut self.nodes[self.innermost];
            node.slot.abandoned.store(true, Relaxed);
            node.refused_twins = 0;
            self.close_innermost(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_any_one_byte_are_told_apart() {
        for length in 1..40 {
            let name = vec![b'a'; length];
            assert!(is_same(&name, &name.clone()) && !is_same(&name, &name[1..]));
            for at in 0..length {
                let mut other = name.clone();
                other[at] = b'b';
                assert!(!is_same(&name, &other), "byte {at} of {length}");
            }
        }
    }
}
