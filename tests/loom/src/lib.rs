//! The lock-free structures under every order of events that the memory model allows.

#![cfg(test)]
#![allow(dead_code, reason = "the models use a part of each file")]

macro_rules! variant {
    ($name:ident $(, $outcome:meta)?) => {
        mod $name {
            include!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".rs"));
            include!("models.rs");

            #[test]
            $(#[$outcome])?
            fn a_lapped_reader_of_the_shared_ring() {
                loom::model(read_the_ring_while_it_is_lapped);
            }

            #[test]
            $(#[$outcome])?
            fn a_reader_of_a_busy_slot() {
                loom::model(read_a_slot_while_it_is_written);
            }
        }
    };
}

variant!(as_it_is);
variant!(without_the_writers_fence, should_panic(expected = "torn"));
variant!(without_the_readers_fence, should_panic(expected = "torn"));

// What those files take from the rest of the core.

mod occupancy {
    pub type RegionId = usize;
}

mod clock {
    pub type Nanos = u64;
}

mod timeline {
    pub struct Span;
}

mod host {
    pub mod shared_file {
        use loom::sync::atomic::AtomicU64;

        pub struct Words(Vec<AtomicU64>);

        impl Words {
            pub fn private(count: usize) -> Self {
                Self((0..count).map(|_| AtomicU64::new(0)).collect())
            }
        }

        impl std::ops::Deref for Words {
            type Target = [AtomicU64];

            fn deref(&self) -> &[AtomicU64] {
                &self.0
            }
        }
    }
}

#[test]
fn checkpoints_arrive_whole_and_once_unless_they_were_refused() {
    loom::model(as_it_is::drain_checkpoints_while_they_are_pushed);
}

#[test]
fn whatever_a_poll_found_is_published_before_its_time_is() {
    loom::model(as_it_is::read_the_ring_after_a_poll);
}
