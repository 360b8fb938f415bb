//! One thread's begins and ends. After a region's first call they allocate nothing, take no lock
//! and make no system call, unless calls are traced or out of order.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::error::RegionError;
use super::missed_ends::{MissedEnds, Reentry};
use super::name::{Name, check_name, escape_name};
use super::parallel::{LEVELS, Position, PublishedRegions};
use super::ranges::{self, RangeId, RangeOrigin, Ranges};
use super::registry::Registry;
use super::slot::MAX_UNITS;
use super::thread_log::{CHECKPOINTS, ThreadLog};
use super::thread_region::{RegionLink, StackDepth, ThreadRegion};
use crate::clock::Nanos;
use crate::host::{lock, openmp};
use crate::occupancy::{LIFE, RegionId};
use crate::timeline::Span;

pub const MAX_TASKS: usize = 4096;
/// Tasks share one thread's time, and there may be thousands, so each has a smaller ring.
const CHECKPOINTS_OF_A_TASK: usize = CHECKPOINTS / 16;

/// Takes the region calls of one thread or task, and writes them to its thread log.
#[repr(align(128))]
pub struct Marker {
    /// The root while no region is open.
    innermost: &'static ThreadRegion,
    root: &'static ThreadRegion,
    published: &'static PublishedRegions,
    thread_log: Arc<ThreadLog>,
    registry: Arc<Registry>,
    ranges: Arc<Ranges>,
    /// The regions around the teams in which this thread has been a worker, and the last of them.
    borrowed: HashMap<RegionId, &'static ThreadRegion>,
    last_borrowed: &'static ThreadRegion,
    missed_ends: MissedEnds,
    /// The thread is an OpenMP team's worker, or isn't known yet. It then must not look for the
    /// runtime.
    is_worker: bool,
}

// SAFETY: only this marker can reach its entries, so they all move with it.
unsafe impl Send for Marker {}

/// The calling thread's level of OpenMP parallelism, as [`PublishedRegions`] counts it.
#[inline(always)]
fn level() -> usize {
    openmp::level().min(LEVELS - 1)
}

impl Marker {
    pub fn new(registry: Arc<Registry>) -> Self {
        Self::with_checkpoints(registry, CHECKPOINTS)
    }

    pub fn for_a_task(registry: Arc<Registry>) -> Self {
        Self::with_checkpoints(registry, CHECKPOINTS_OF_A_TASK)
    }

    fn with_checkpoints(registry: Arc<Registry>, checkpoints: usize) -> Self {
        let (thread_log, ranges) = registry.add_thread_log(checkpoints);
        let root = ThreadRegion::new(b"", None, registry.add_slot(LIFE, true), &thread_log);
        Self {
            innermost: root,
            root,
            published: registry.parallel.add_thread(),
            thread_log,
            registry,
            ranges,
            borrowed: HashMap::from([(LIFE, root)]),
            last_borrowed: root,
            missed_ends: MissedEnds::default(),
            is_worker: true,
        }
    }

    /// Ties the marker to the calling thread, which is to use it.
    pub fn adopt(&mut self, is_main_thread: bool) {
        self.is_worker = Position::new(level(), openmp::thread_number).is_a_workers();
        if !self.is_worker {
            self.registry.parallel.suggest_primary(self.published, is_main_thread);
        }
    }

    /// Puts the next region under `parent`, which another marker has open. This one has none.
    pub fn go_under(&mut self, parent: RegionId) {
        self.innermost = self.borrow(parent);
    }

    pub fn innermost_region(&self) -> RegionId {
        self.innermost.region
    }

    /// Has the report mention a call that was ignored.
    pub fn refuse(&self, error: RegionError, name: &[u8]) -> RegionError {
        self.registry.mistakes.refuse(error, name)
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.registry.closed.load(Relaxed)
    }

    /// The fast path of a begin, which leaves `errno` alone. It does nothing and returns false
    /// unless this thread has begun the region under the same parent before.
    #[inline(always)]
    pub fn begin_quickly(
        &mut self,
        name: &[u8],
        depth: StackDepth,
        now: impl FnOnce() -> Nanos,
    ) -> bool {
        let (level, mut parent) = (level(), Some(self.innermost));
        if level > self.innermost.level.get() {
            parent = self.enter_team(level).ok();
        }
        let found = parent.and_then(|parent| Some((parent, parent.known_child(name)?)));
        found.map(|(parent, child)| self.open(parent, child, (level, depth), now)).is_some()
    }

    /// The fast path of an end. With no name, it ends the innermost region.
    #[inline(always)]
    pub fn end_quickly(&mut self, name: Option<&[u8]>, now: impl FnOnce() -> Nanos) -> bool {
        let is_quick = self.is_innermost(name) && !self.registry.traces;
        is_quick.then(|| self.close(now())).is_some()
    }

    /// The fast path of adding work, in a unit that the region has had before.
    #[inline(always)]
    pub fn add_work_quickly(&mut self, unit: &[u8], amount: f64) -> bool {
        add_known_work(self.innermost, unit, amount)
    }

    /// The slow path of a begin: for a region's first call, or one that is open already.
    pub fn begin(
        &mut self,
        name: &[u8],
        depth: StackDepth,
        mut now: impl FnMut() -> Nanos,
    ) -> Result<(), RegionError> {
        if !self.is_worker {
            openmp::find_loaded_runtime();
        }
        let open = self.innermost.open_namesake(name);
        let reentry = open.map(|open| self.missed_ends.judge(open, name, depth));
        if let (Some(open), Some(Reentry::MissedEnd)) = (open, &reentry) {
            self.registry.mistakes.note_begun_again(name);
            self.cut_off_inside(open.parent.unwrap_or(self.root), now());
        }
        let (level, parent) = self.level_and_parent();
        let known = parent.children.borrow().get(name).copied();
        let child = known.map_or_else(|| self.add_child(parent, name), Ok)?;
        child.is_doubtful.set(matches!(reentry, Some(Reentry::Doubtful)));
        self.open(parent, child, (level, depth), now);
        Ok(())
    }

    /// The slow path of an end. One that is out of order takes effect, and is still an error.
    pub fn end(&mut self, name: Option<&[u8]>, now: Nanos) -> Result<(), RegionError> {
        let innermost = self.innermost;
        if self.is_innermost(name) {
            self.trace_and_close(now);
            return Ok(());
        }
        let is_namesake = name.is_none_or(|name| innermost.name.is(name));
        if let Some(name) = name
            && innermost.open_namesake(name).is_none()
            && let Some(entry) = self.missed_ends.take_cut_off(name)
        {
            return self.end_late(entry, now);
        }
        if innermost.refused.get() > 0 {
            // No refused begin had this name, so the end is the region's own.
            if name.is_some()
                && is_namesake
                && innermost.refused_namesakes.get() == 0
                && !innermost.is_borrowed
            {
                innermost.refused.set(0);
                return self.end(name, now);
            }
            // Any other end cancels a refused begin.
            innermost.refused.update(|refused| refused - 1);
            innermost.refused_namesakes.update(|count| count.saturating_sub(is_namesake.into()));
            return Err(RegionError::NotInnermost);
        }
        let Some(name) = name else {
            return Err(self.registry.mistakes.refuse(RegionError::NothingToPop, b"pm_pop"));
        };
        if let Some(open) = innermost.open_namesake(name) {
            self.registry.mistakes.note_out_of_order(innermost.name.bytes(), name);
            self.cut_off_inside(open, now);
            self.trace_and_close(now);
            return Err(RegionError::NotInnermost);
        }
        innermost.stray_end_in.set(innermost.count());
        let error = check_name(name).err().unwrap_or(RegionError::NotInnermost);
        Err(self.registry.mistakes.refuse(error, name))
    }

    #[inline(always)]
    fn is_innermost(&self, name: Option<&[u8]>) -> bool {
        let entry = self.innermost;
        !entry.is_borrowed
            && entry.refused.get() == 0
            && name.is_none_or(|name| entry.name.is(name))
    }

    /// The level of parallelism, and the parent of a region that begins now.
    fn level_and_parent(&mut self) -> (usize, &'static ThreadRegion) {
        let level = level();
        if level <= self.innermost.level.get() {
            return (level, self.innermost);
        }
        (level, self.enter_team(level).unwrap_or_else(|region| self.borrow(region)))
    }

    /// The parent of the thread's first region in an OpenMP team. The error is the region around
    /// the team, if the thread has yet to borrow that.
    #[inline(never)]
    fn enter_team(&mut self, level: usize) -> Result<&'static ThreadRegion, RegionId> {
        let (parallel, position) =
            (&self.registry.parallel, Position::new(level, openmp::thread_number));
        parallel.enter(self.published, position);
        if !self.innermost.is_borrowed {
            return Ok(self.innermost);
        }
        let region = parallel.region_around(position);
        if self.last_borrowed.region != region {
            self.last_borrowed = self.borrowed.get(&region).ok_or(region)?;
        }
        Ok(self.last_borrowed)
    }

    /// The entry for a region that another thread has open. It is made if need be, with its
    /// ancestors.
    fn borrow(&mut self, region: RegionId) -> &'static ThreadRegion {
        if let Some(&entry) = self.borrowed.get(&region) {
            return entry;
        }
        let parent = self.borrow(self.registry.parent(region));
        let entry = ThreadRegion::new(
            b"",
            Some(parent),
            self.registry.add_slot(region, true),
            &self.thread_log,
        );
        self.borrowed.insert(region, entry);
        entry
    }

    #[inline(always)]
    fn open(
        &mut self,
        parent: &'static ThreadRegion,
        child: &'static ThreadRegion,
        (level, depth): (usize, StackDepth),
        now: impl FnOnce() -> Nanos,
    ) {
        self.innermost = child;
        parent.last_child.set(Some(child));
        parent.expected_child.set(child.next_sibling.get());
        child.level.set(level);
        child.depth.set(depth);
        child.published_before.set(self.published.publish(level, child.region));
        let now = now();
        if parent.is_borrowed {
            self.add_edges_from(parent, true, now);
        }
        self.add_edge(child, true, now);
    }

    #[inline(always)]
    fn close(&mut self, now: Nanos) {
        let (entry, parent) = (self.innermost, self.innermost.parent.unwrap_or(self.root));
        self.published.publish(entry.level.get(), entry.published_before.get());
        self.add_edge(entry, false, now);
        self.innermost = parent;
        if parent.is_borrowed {
            self.add_edges_from(parent, false, now);
            self.innermost = self.root;
        }
    }

    /// Adds an edge to a borrowed entry and to all its ancestors.
    #[inline(always)]
    fn add_edges_from(&self, borrowed: &'static ThreadRegion, opens: bool, now: Nanos) {
        let mut next: RegionLink = Some(borrowed);
        while let Some(entry) = next {
            self.add_edge(entry, opens, now);
            next = entry.parent;
        }
    }

    #[inline(always)]
    fn add_edge(&self, entry: &ThreadRegion, opens: bool, now: Nanos) {
        if now >= entry.next_checkpoint.get() {
            self.add_checkpoint(entry, opens, now);
        }
        entry.slot.add_edge(opens, now);
    }

    #[cold]
    fn add_checkpoint(&self, entry: &ThreadRegion, opens: bool, now: Nanos) {
        if self.thread_log.try_push(entry.index, entry.slot.last_edge(!opens), now) {
            entry.next_checkpoint.set(now + self.thread_log.resolution.load(Relaxed) + 1);
        }
    }

    fn trace_and_close(&mut self, now: Nanos) {
        let entry = self.innermost;
        self.registry.trace(&self.thread_log, entry.region, Span::new(entry.last_edge_time(), now));
        entry.refused.set(0);
        entry.refused_namesakes.set(0);
        self.close(now);
    }

    /// Closes all that is open inside `outer`.
    fn cut_off_inside(&mut self, outer: &'static ThreadRegion, now: Nanos) {
        while !std::ptr::eq(self.innermost, outer) && !self.innermost.is_borrowed {
            self.missed_ends.cut_off(self.innermost);
            self.trace_and_close(now);
        }
    }

    /// Takes the end of a call that was cut off.
    fn end_late(&mut self, entry: &'static ThreadRegion, now: Nanos) -> Result<(), RegionError> {
        // If it has had calls since it was cut off, they were recursive ones.
        let has_recursed = entry.cut_off_at.get() != entry.count();
        if has_recursed {
            self.missed_ends.note_recursive(entry.name.bytes());
        }
        let rest = Span::new(entry.last_edge_time(), now);
        self.ranges.add_rest_of_call(entry.region, rest, has_recursed, &self.registry)
    }

    fn add_child(
        &self,
        parent: &'static ThreadRegion,
        name: &[u8],
    ) -> Result<&'static ThreadRegion, RegionError> {
        let region = self.registry.intern(parent.region, name).map_err(|error| {
            let innermost = self.innermost;
            innermost.refused.update(|refused| refused + 1);
            innermost.refused_namesakes.update(|count| count + u64::from(innermost.name.is(name)));
            self.registry.mistakes.refuse(error, name)
        })?;
        let child = ThreadRegion::new(
            name,
            Some(parent),
            self.registry.add_slot(region, false),
            &self.thread_log,
        );
        parent.children.borrow_mut().insert(name.into(), child);
        Ok(child)
    }

    pub fn begin_range(
        &mut self,
        name: Option<&[u8]>,
        now: impl FnOnce() -> Nanos,
    ) -> Result<RangeId, RegionError> {
        let (_, parent) = self.level_and_parent();
        let mut entries = std::iter::successors(Some(parent), |entry| entry.parent);
        let borrowed = entries.find(|entry| entry.is_borrowed).map_or(LIFE, |entry| entry.region);
        let origin = RangeOrigin { parent: parent.region, borrowed };
        let begun = self.ranges.begin(name, origin, now, &self.registry);
        begun.map_err(|error| self.registry.mistakes.refuse(error, name.unwrap_or(b"a range")))
    }

    pub fn end_range(
        &mut self,
        range: RangeId,
        name: Option<&[u8]>,
        now: Nanos,
    ) -> Result<(), RegionError> {
        let ended = if self.ranges.has_given(range) {
            self.ranges.end(range, name, now, self.last_edge_time(), &self.registry)
        } else {
            ranges::end_on_another_thread(range, name, now, &self.registry)
        };
        ended.map_err(|error| self.registry.mistakes.refuse(error, name.unwrap_or(b"a range")))
    }

    /// When this thread last began or ended a region.
    fn last_edge_time(&self) -> Nanos {
        let entries = [Some(self.innermost), self.innermost.last_child.get()];
        entries.into_iter().flatten().map(ThreadRegion::last_edge_time).max().unwrap_or(0)
    }

    pub fn add_work(&mut self, unit: &[u8], amount: f64) -> Result<(), RegionError> {
        self.add_work_to(self.innermost.region, unit, amount)
    }

    /// `region` must be open here.
    pub fn add_work_to(
        &mut self,
        region: RegionId,
        unit: &[u8],
        amount: f64,
    ) -> Result<(), RegionError> {
        let mut open = std::iter::successors(Some(self.innermost), |entry| entry.parent);
        let entry = open.find(|entry| entry.region == region).unwrap_or(self.root);
        if !add_known_work(entry, unit, amount) {
            self.add_unit(entry, unit, amount).map_err(|error| self.refuse(error, unit))?;
        }
        Ok(())
    }

    fn add_unit(&self, entry: &ThreadRegion, unit: &[u8], amount: f64) -> Result<(), RegionError> {
        let mut units = entry.units.borrow_mut();
        if !is_an_amount(amount) {
            return Err(RegionError::BadAmount);
        }
        if entry.is_borrowed {
            return Err(RegionError::NoneOpen);
        }
        check_name(unit)?;
        if units.len() == MAX_UNITS {
            return Err(RegionError::TooManyUnits);
        }
        let name = str::from_utf8(unit).map_or_else(|_| escape_name(unit), str::to_owned);
        self.registry.note_unit(entry.slot, &name);
        lock(&self.thread_log.slots)[entry.index].1.push(name);
        entry.slot.add_work(units.len(), amount.abs());
        units.push(Name::new(unit));
        Ok(())
    }

    /// Closes what a thread left open when it ended, so that another thread can use the marker.
    /// Its ranges stay open, for other threads to end.
    pub fn abandon(&mut self, now: Nanos) {
        self.cut_off_inside(self.root, now);
        self.innermost.refused.set(0);
        self.innermost = self.root;
        self.root.refused.set(0);
        self.missed_ends.clear();
        self.registry.parallel.forget(self.published);
    }
}

#[inline(always)]
fn add_known_work(entry: &ThreadRegion, unit: &[u8], amount: f64) -> bool {
    let known = entry.units.borrow().iter().position(|known| known.is(unit));
    if let Some(unit) = known
        && is_an_amount(amount)
    {
        entry.slot.add_work(unit, amount);
        return true;
    }
    false
}

/// Compared as bits, because comparing a NaN may trap in the host. So may an overflowing sum.
#[inline(always)]
fn is_an_amount(amount: f64) -> bool {
    amount.to_bits() <= 1e100f64.to_bits() || amount.to_bits() == (-0f64).to_bits()
}
