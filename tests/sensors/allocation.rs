use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::support::Tree;
use crate::support::lines::{cray, hwmon, zone};
use crate::view::{View, at};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is handed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is handed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[track_caller]
pub fn assert_reads_allocate_nothing(node: &View) {
    for channel in node.0.sensors.iter().flat_map(|sensor| &sensor.channels) {
        let before = ALLOCATIONS.get();
        let _ = std::hint::black_box(channel.reader.read());
        assert_eq!(ALLOCATIONS.get(), before, "{}", channel.name);
    }
}

#[test]
fn neither_a_good_read_nor_a_failed_one_allocates() {
    let files = |value: &str| {
        cray(&format!("energy={value}"))
            + &zone("0", "package-0", value)
            + &hwmon(0, &format!("name=ina3221; in1_input=5000; curr1_input={value}"))
            + &hwmon(1, &format!("name=amdgpu; power1_input={value}"))
    };
    let tree = Tree::new(&files("300000"));
    let node = at(tree.root());
    assert_eq!(node.domains().count(), 4);
    for value in ["300000", "", "seven"] {
        tree.add(&files(value));
        assert_reads_allocate_nothing(&node);
    }
}
