//! The library's own heap. If it shared the host's, a signal handler that interrupts `malloc` would
//! stop our threads too, and a host that runs out of memory would be aborted by our next
//! allocation.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dlmalloc::{Allocator, Dlmalloc};
use pmlib_core::internal::host::is_a_helper;

/// A multiple of every page size that we run on.
const PAGE: usize = 64 << 10;
/// Enough to finish and report. It takes no memory until the system has none to give.
const RESERVE_BYTES: usize = 16 << 20;

/// Static memory that the heap falls back on when `mmap` fails.
struct Reserve(UnsafeCell<[u64; RESERVE_BYTES / 8]>);
// SAFETY: each part of it is handed out once.
unsafe impl Sync for Reserve {}
static RESERVE: Reserve = Reserve(UnsafeCell::new([0; RESERVE_BYTES / 8]));
static RESERVE_USED: AtomicUsize = AtomicUsize::new(0);

/// Whether calls that could take much memory should be refused.
pub(crate) fn is_running_out() -> bool {
    RESERVE_USED.load(Relaxed) > RESERVE_BYTES / 2
}

/// Where dlmalloc gets its memory: new mappings, or else the reserve.
struct Pages;

impl Pages {
    fn reserve() -> std::ops::Range<*mut u8> {
        let start = RESERVE.0.get().cast::<u8>();
        start..start.wrapping_add(RESERVE_BYTES)
    }
}

// SAFETY: all memory is fresh, zeroed and ours, and only what was mapped is ever unmapped.
unsafe impl Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this makes a new mapping wherever the kernel likes.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, access, kind, -1, 0) };
        if start != libc::MAP_FAILED {
            return (start.cast(), size, 0);
        }
        let take = |used: usize| used.checked_add(size).filter(|&end| end <= RESERVE_BYTES);
        // Flag 1 keeps dlmalloc from joining this to a mapping beside it, or giving it back.
        let taken = RESERVE_USED.fetch_update(Relaxed, Relaxed, take);
        taken.map_or((ptr::null_mut(), 0, 0), |used| {
            (Self::reserve().start.wrapping_add(used), size, 1)
        })
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        ptr::null_mut()
    }

    fn free_part(&self, start: *mut u8, size: usize, kept: usize) -> bool {
        self.free(start.wrapping_add(kept), size - kept)
    }

    fn free(&self, start: *mut u8, size: usize) -> bool {
        // SAFETY: the pages are ours, and no longer used.
        !Self::reserve().contains(&start) && unsafe { libc::munmap(start.cast(), size) } == 0
    }

    fn can_release_part(&self, flags: u32) -> bool {
        flags == 0
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}

/// The global allocator: dlmalloc under a pthread mutex, which fork handlers can hold.
struct Heap {
    lock: UnsafeCell<libc::pthread_mutex_t>,
    blocks: UnsafeCell<Dlmalloc<Pages>>,
}

// SAFETY: the blocks are touched only under the lock.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap {
    lock: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
    blocks: UnsafeCell::new(Dlmalloc::new_with_allocator(Pages)),
};

extern "C" fn lock() {
    // SAFETY: the mutex is initialised, and never moves.
    unsafe { libc::pthread_mutex_lock(HEAP.lock.get()) };
}

extern "C" fn unlock() {
    // SAFETY: this thread holds it.
    unsafe { libc::pthread_mutex_unlock(HEAP.lock.get()) };
}

/// Call it when the library is loaded, so that a forked child finds the heap whole.
pub(crate) fn hold_during_forks() {
    // SAFETY: the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(lock), Some(unlock), Some(unlock)) };
}

impl Heap {
    fn with<T>(&self, work: impl FnOnce(&mut Dlmalloc<Pages>) -> T) -> T {
        lock();
        // SAFETY: this thread holds the lock.
        let result = work(unsafe { &mut *self.blocks.get() });
        unlock();
        result
    }

    /// A failure aborts the process, so a helper waits for memory instead.
    fn obtain(&self, ask: impl Fn(&mut Dlmalloc<Pages>) -> *mut u8) -> *mut u8 {
        loop {
            let block = self.with(&ask);
            if !block.is_null() || !is_a_helper() {
                return block;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

// SAFETY: each call passes its caller's promises on to dlmalloc, which makes the same.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        self.obtain(|heap| unsafe { heap.malloc(layout.size(), layout.align()) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        self.with(|heap| unsafe { heap.free(block, layout.size(), layout.align()) });
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above. After a failure the block is still good.
        self.obtain(|heap| unsafe { heap.realloc(block, layout.size(), layout.align(), size) })
    }
}
