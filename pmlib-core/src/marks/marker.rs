//! One thread's begins and ends. After a region's first call they allocate nothing, take no lock
//! and make no system call, unless calls are traced.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::lane::Lane;
use super::name::Name;
use super::registry::{RegionError, Registry, check_name, escape_name};
use super::slot::{MAX_UNITS, Slot};
use crate::clock::Nanos;
use crate::host::lock;
use crate::occupancy::LIFE;
use crate::timeline::Span;

/// Nodes are never freed, so that they can point to each other: indices made each call slower.
/// A process keeps its markers to the end anyway.
type Link = Option<&'static Node>;

/// A region as this thread knows it. The root is open while any region is.
struct Node {
    name: Name,
    parent: Link,
    /// Programs loop, so the child to expect is the one that followed `last_child` before.
    expected_child: Cell<Link>,
    last_child: Cell<Link>,
    next_sibling: Cell<Link>,
    next_knot: Cell<Nanos>,
    slot: Slot<'static>,
    /// The slot's place in the lane.
    index: usize,
    /// Begins of the same name within it that were refused. Their ends mustn't close it.
    refused_twins: Cell<u64>,
    children: RefCell<HashMap<Box<[u8]>, &'static Node>>,
    units: RefCell<Vec<Name>>,
}

impl Node {
    fn new(name: &[u8], parent: Link, slot: Slot<'static>, lane: &Lane) -> &'static Self {
        let mut slots = lock(&lane.slots);
        slots.push((slot, Vec::new()));
        Box::leak(Box::new(Self {
            name: Name::new(name),
            parent,
            expected_child: Cell::default(),
            last_child: Cell::default(),
            next_sibling: Cell::default(),
            next_knot: Cell::default(),
            slot,
            index: slots.len() - 1,
            refused_twins: Cell::default(),
            children: RefCell::default(),
            units: RefCell::default(),
        }))
    }

    #[inline(always)]
    fn is_root(&self) -> bool {
        self.parent.is_none()
    }

    #[cold]
    fn unexpected_child(&self, name: &[u8]) -> Link {
        let child = *self.children.borrow().get(name)?;
        self.last_child.get()?.next_sibling.set(Some(child));
        Some(child)
    }
}

#[repr(align(128))]
pub struct Marker {
    innermost: &'static Node,
    lane: Arc<Lane>,
    registry: Arc<Registry>,
}

// SAFETY: only this marker can reach its nodes, so they all move with it.
unsafe impl Send for Marker {}

impl Marker {
    pub fn new(registry: Arc<Registry>) -> Self {
        let lane = registry.add_lane();
        Self { innermost: Node::new(b"", None, registry.add_slot(LIFE), &lane), lane, registry }
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.registry.closed.load(Relaxed)
    }

    /// Begins a region that this thread has begun here before, by no call that changes `errno`.
    #[inline(always)]
    pub fn begin_quickly(&mut self, name: &[u8], now: impl FnOnce() -> Nanos) -> bool {
        let expected = self.innermost.expected_child.get().filter(|child| child.name.is(name));
        let child = expected.or_else(|| self.innermost.unexpected_child(name));
        child.map(|child| self.open(child, now)).is_some()
    }

    /// The same for an end.
    #[inline(always)]
    pub fn end_quickly(&mut self, name: &[u8], now: impl FnOnce() -> Nanos) -> bool {
        let parent = self.parent_after(name).filter(|_| !self.registry.traces);
        parent.map(|parent| self.close(parent, now)).is_some()
    }

    /// The same for work in a unit that the region has had before.
    #[inline(always)]
    pub fn add_work_quickly(&mut self, unit: &[u8], amount: f64) -> bool {
        let (node, units) = (self.innermost, self.innermost.units.borrow());
        let known = units.iter().position(|known| known.is(unit));
        let Some(unit) = known.filter(|_| is_an_amount(amount)) else { return false };
        node.slot.add_work(unit, amount);
        true
    }

    pub fn begin(&mut self, name: &[u8], now: impl FnOnce() -> Nanos) -> Result<(), RegionError> {
        let child =
            self.innermost.unexpected_child(name).map_or_else(|| self.add_child(name), Ok)?;
        self.open(child, now);
        Ok(())
    }

    pub fn end(&mut self, name: &[u8], now: impl FnOnce() -> Nanos) -> Result<(), RegionError> {
        let parent = self.parent_after(name).ok_or_else(|| self.refuse_end(name))?;
        self.trace_and_close(parent, now());
        Ok(())
    }

    /// The node that is innermost after an end of this name, unless that end is a mistake.
    #[inline(always)]
    fn parent_after(&self, name: &[u8]) -> Link {
        let node = self.innermost;
        node.parent.filter(|_| node.refused_twins.get() == 0 && node.name.is(name))
    }

    #[inline(always)]
    fn open(&mut self, child: &'static Node, now: impl FnOnce() -> Nanos) {
        let parent = std::mem::replace(&mut self.innermost, child);
        parent.last_child.set(Some(child));
        parent.expected_child.set(child.next_sibling.get());
        let now = now();
        if parent.is_root() {
            self.add_edge(parent, true, now);
        }
        self.add_edge(child, true, now);
    }

    #[inline(always)]
    fn close(&mut self, parent: &'static Node, now: impl FnOnce() -> Nanos) {
        let (node, now) = (std::mem::replace(&mut self.innermost, parent), now());
        self.add_edge(node, false, now);
        if parent.is_root() {
            self.add_edge(parent, false, now);
        }
    }

    #[inline(always)]
    fn add_edge(&self, node: &Node, opens: bool, now: Nanos) {
        if now >= node.next_knot.get() {
            self.add_knot(node, opens, now);
        }
        node.slot.add_edge(opens, now);
    }

    #[cold]
    fn add_knot(&self, node: &Node, opens: bool, now: Nanos) {
        if self.lane.try_push(node.index, node.slot.last_edge(!opens), now) {
            node.next_knot.set(now + self.lane.grain.load(Relaxed) + 1);
        }
    }

    fn trace_and_close(&mut self, parent: &'static Node, now: Nanos) {
        if self.registry.traces && self.registry.may_trace_a_call() {
            let slot = self.innermost.slot;
            lock(&self.lane.traced)
                .push((slot.region(), Span::new(slot.last_edge(true).time, now)));
        }
        self.close(parent, || now);
    }

    fn add_child(&self, name: &[u8]) -> Result<&'static Node, RegionError> {
        let parent = self.innermost;
        let region = self.registry.intern(parent.slot.region(), name).map_err(|error| {
            let is_twin = !parent.is_root() && parent.name.is(name);
            parent.refused_twins.update(|twins| twins + u64::from(is_twin));
            self.registry.refuse(error, name)
        })?;
        let child = Node::new(name, Some(parent), self.registry.add_slot(region), &self.lane);
        parent.children.borrow_mut().insert(name.into(), child);
        Ok(child)
    }

    #[cold]
    fn refuse_end(&self, name: &[u8]) -> RegionError {
        if self.innermost.name.is(name) {
            self.innermost.refused_twins.update(|twins| twins.saturating_sub(1));
        }
        self.registry.refuse(check_name(name).err().unwrap_or(RegionError::NotInnermost), name)
    }

    pub fn add_work(&mut self, unit: &[u8], amount: f64) -> Result<(), RegionError> {
        if !self.add_work_quickly(unit, amount) {
            self.add_unit(unit, amount).map_err(|error| self.registry.refuse(error, unit))?;
        }
        Ok(())
    }

    fn add_unit(&self, unit: &[u8], amount: f64) -> Result<(), RegionError> {
        let (node, mut units) = (self.innermost, self.innermost.units.borrow_mut());
        if !is_an_amount(amount) {
            return Err(RegionError::BadAmount);
        }
        if node.is_root() {
            return Err(RegionError::NoneOpen);
        }
        check_name(unit)?;
        if units.len() == MAX_UNITS {
            return Err(RegionError::TooManyUnits);
        }
        let name = str::from_utf8(unit).map_or_else(|_| escape_name(unit), str::to_owned);
        self.registry.note_unit(node.slot, &name);
        lock(&self.lane.slots)[node.index].1.push(name);
        node.slot.add_work(units.len(), amount.abs());
        units.push(Name::new(unit));
        Ok(())
    }

    /// Closes what a thread left open when it ended, so that another thread can use the marker.
    pub fn abandon(&mut self, now: Nanos) {
        while let Some(parent) = self.innermost.parent {
            self.innermost.slot.abandon();
            self.innermost.refused_twins.set(0);
            self.trace_and_close(parent, now);
        }
    }
}

/// Compared as bits, because comparing a NaN may trap in the host. So may an overflowing sum.
#[inline(always)]
fn is_an_amount(amount: f64) -> bool {
    amount.to_bits() <= 1e100f64.to_bits() || amount.to_bits() == (-0f64).to_bits()
}
