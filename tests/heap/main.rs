//! The library's live heap while threads come and go. It is a program of its own, because it
//! counts all allocations. Resident memory can't show a small leak: it follows the largest fit.

#[path = "../support/mod.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pmlib_core::{Meter, region};

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

fn work() {
    let meter = Meter::open().unwrap();
    for _ in 0..200 {
        let _step = region::scope("step");
        region::add_work("site", 1.0).unwrap();
        meter.read("total_energy").unwrap();
    }
    region::so_far("step").unwrap();
}

/// The least is what stays once an epoch has been fitted.
fn least_heap_in(seconds: u64) -> usize {
    let (start, mut least) = (Instant::now(), usize::MAX);
    while start.elapsed().as_secs() < seconds {
        let threads = [(); 3].map(|()| std::thread::spawn(work));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        std::thread::sleep(Duration::from_millis(10));
        least = least.min(LIVE_BYTES.load(Relaxed));
    }
    least
}

#[test]
#[ignore = "slow: make test-hostile"]
fn the_heap_stays_flat_while_threads_come_and_go() {
    let node = "
        /sys/class/powercap/intel-rapl:0/name\tpackage-0
        /sys/class/powercap/intel-rapl:0/max_energy_range_uj\t1000000000000
        /sys/class/powercap/intel-rapl:0/energy_uj\t{energy idle=200 scale=1e6 period=0.001}";
    let Some(node) = support::FakeNode::new(node).map(|node| node.mount()) else { return };
    // SAFETY: this is the program's only test, and pmlib has started no thread yet.
    unsafe {
        std::env::set_var("PMLIB_SYSROOT", node.root());
        std::env::set_var("PMLIB_REPORT", "none");
    }
    let _all = region::scope("all");
    let [_, earlier, later] = [40, 30, 30].map(least_heap_in);
    println!("The live heap of {earlier} bytes became {later}");
    assert!(later < earlier + 500_000);
}
