//! What all adapters do with an event. A runtime's pop carries no name, so each thread keeps a
//! stack of the names that it has pushed.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// A thread forgets how names were shortened once it knows this many.
const MOST_NAMES: usize = 4096;
/// Pushes beyond this depth are only counted, so that pops that never come cost no memory.
const MOST_OPEN: usize = 1024;

unsafe extern "C" {
    fn pm_internal_begin(name: *const u8, length: usize) -> c_int;
    fn pm_end_n(name: *const u8, length: usize) -> c_int;
    fn pm_range_begin_n(name: *const u8, length: usize) -> u64;
    fn pm_range_end_n(range: u64, name: *const u8, length: usize) -> c_int;
    safe fn pm_internal_annotate(bits: c_int) -> c_int;
    pub safe fn pm_internal_wants_fences() -> c_int;
}

/// The runtime that a region comes from, as `pmlib-core/src/annotations.rs` numbers it.
#[derive(Clone, Copy)]
pub enum Annotation {
    Kokkos = 1,
    Nvtx = 2,
    Roctx = 4,
    OpenMp = 8,
    KokkosUnfenced = 32,
}

/// What a runtime passes for a region (`key`), and how to make the region's name from that. Names
/// are cached by key, so `name` is seldom called.
pub struct Label<'a, F: FnOnce(&[u8]) -> Vec<u8>> {
    pub annotation: Annotation,
    pub key: &'a [u8],
    pub name: F,
}

/// One thread's cache of names, and its open regions.
#[derive(Default)]
struct Thread {
    names: FxHashMap<Box<[u8]>, Rc<[u8]>>,
    /// Each with its NVTX domain, or 0. The regions of each domain nest on their own.
    open: Vec<(usize, Rc<[u8]>)>,
    /// The open pushes beyond `MOST_OPEN`.
    too_deep: usize,
}

thread_local! {
    static THREAD: RefCell<Thread> = RefCell::default();
}

/// Silences panics when the library is loaded: Rust's own hook would write to the job's stderr.
#[cfg(not(test))]
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    at_load
};

/// Runs `work` so that neither a panic nor a change to `errno` reaches the job.
pub fn guarded<T: Default>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the address is that of this thread's `errno`.
    let (errno, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_default();
    // SAFETY: as above.
    unsafe { *errno = before };
    result
}

/// `None` once the thread is ending, as in a static object's destructor.
#[inline]
fn with_thread<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    let work =
        || THREAD.try_with(|thread| thread.try_borrow_mut().ok().map(|mut it| work(&mut it)));
    catch_unwind(AssertUnwindSafe(work)).ok()?.ok()?
}

impl Thread {
    #[inline]
    fn name(&mut self, label: Label<impl FnOnce(&[u8]) -> Vec<u8>>) -> Rc<[u8]> {
        self.names.get(label.key).cloned().unwrap_or_else(|| self.add_name(label))
    }

    #[cold]
    fn add_name(&mut self, label: Label<impl FnOnce(&[u8]) -> Vec<u8>>) -> Rc<[u8]> {
        pm_internal_annotate(label.annotation as c_int);
        if self.names.len() == MOST_NAMES {
            self.names.clear();
        }
        let name = guarded(|| (label.name)(label.key));
        let name: Rc<[u8]> = if name.is_empty() { b"(unnamed)"[..].into() } else { name.into() };
        self.names.insert(label.key.into(), name.clone());
        name
    }

    fn depth(&self, domain: usize) -> c_int {
        self.open.iter().filter(|(its, _)| *its == domain).count() as c_int
    }
}

/// Starts measuring ahead of the first region.
pub fn start() {
    pm_internal_annotate(0);
}

/// Returns how many regions of the domain were open before, or -1.
#[inline]
pub fn push(domain: usize, label: Label<impl FnOnce(&[u8]) -> Vec<u8>>) -> c_int {
    let push = |thread: &mut Thread| {
        let (name, depth) = (thread.name(label), thread.depth(domain));
        if thread.open.len() == MOST_OPEN {
            thread.too_deep += 1;
            return depth;
        }
        // SAFETY: the pointer and the length are those of `name`.
        unsafe { pm_internal_begin(name.as_ptr(), name.len()) };
        thread.open.push((domain, name));
        depth
    };
    with_thread(push).unwrap_or(-1)
}

/// Returns how many are open after it, or -1 if none was.
#[inline]
pub fn pop(domain: usize) -> c_int {
    let pop = |thread: &mut Thread| {
        if thread.too_deep > 0 {
            thread.too_deep -= 1;
        } else {
            let (_, name) = match thread.open.pop_if(|(its, _)| *its == domain) {
                Some(innermost) => innermost,
                None => thread.open.remove(thread.open.iter().rposition(|it| it.0 == domain)?),
            };
            // SAFETY: the pointer and the length are those of `name`.
            unsafe { pm_end_n(name.as_ptr(), name.len()) };
        }
        Some(thread.depth(domain))
    };
    with_thread(pop).flatten().unwrap_or(-1)
}

/// Returns 0 if the range was refused.
pub fn begin_range(label: Label<impl FnOnce(&[u8]) -> Vec<u8>>) -> u64 {
    let name = with_thread(|thread| thread.name(label));
    // SAFETY: the pointer and the length are those of `name`.
    name.map_or(0, |name| unsafe { pm_range_begin_n(name.as_ptr(), name.len()) })
}

pub fn end_range(range: u64) {
    if range != 0 {
        // SAFETY: with no length, the pointer isn't read.
        unsafe { pm_range_end_n(range, std::ptr::null(), 0) };
    }
}

/// # Safety
/// `text` is null or a C string, and outlasts the result.
#[inline]
pub unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller promises that.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}
