use std::sync::Arc;

use loom::thread::spawn;
use ring::Ring;
use slot::{Edge, Slot};
use thread_log::ThreadLog;

fn read_the_ring_while_it_is_lapped() {
    let ring = Arc::new(Ring::private(2, 1));
    ring.publish([1, 1].into_iter());
    let shared = ring.clone();
    let writer = spawn(move || (2..=3).for_each(|value| shared.publish([value; 2].into_iter())));
    let (mut next, mut seen) = (0, 0);
    let mut read = || {
        ring.read_from(&mut next, |entry| {
            assert!(entry[0] == entry[1] && entry[0] > seen, "torn: {entry:?} after {seen}");
            seen = entry[0];
        });
    };
    read();
    writer.join().unwrap();
    read();
    assert_eq!(seen, 3, "torn: the last entry was taken for another");
}

pub fn read_the_ring_after_a_poll() {
    let ring = Arc::new(Ring::private(1, 2));
    let shared = ring.clone();
    let reader = spawn(move || {
        let (polled_at, mut entries) = (shared.polled_at(), Vec::new());
        shared.read_from(&mut 0, |entry| entries.push(entry[0]));
        assert!(polled_at == 0 || entries == [7]);
    });
    ring.publish([7].into_iter());
    ring.set_polled_at(1);
    reader.join().unwrap();
}

/// Edge number `count` of a region that is open for 10 ns in every 20.
fn edge(count: u64) -> Edge {
    Edge { count, time: 10 * count, total: count / 2 * 10 }
}

fn assert_whole(found: Edge) {
    let true_edge = edge(found.count);
    assert!((found.time, found.total) == (true_edge.time, true_edge.total), "torn: {found:?}");
}

fn read_a_slot_while_it_is_written() {
    let slot = Slot::private();
    // The writer goes first: loom misses races with a thread that loads a word before it stores it.
    let reader = spawn(move || assert_whole(slot.read().unwrap()));
    (1..=2).for_each(|count| slot.add_edge(count % 2 == 1, edge(count).time));
    reader.join().unwrap();
}

pub fn drain_checkpoints_while_they_are_pushed() {
    let thread_log = Arc::new(ThreadLog::new(thread_log::CHECKPOINTS));
    let shared = thread_log.clone();
    let writer = spawn(move || {
        let is_taken = |&count: &u64| shared.try_push(5, edge(count), edge(count + 1).time);
        [1, 3].into_iter().filter(is_taken).flat_map(|count| [count, count + 1]).collect::<Vec<_>>()
    });
    let mut seen = Vec::new();
    let mut drain = || {
        thread_log.drain(|slot, edge| {
            assert_whole(edge);
            assert_eq!(slot, 5);
            seen.push(edge.count);
        })
    };
    drain();
    let pushed = writer.join().unwrap();
    drain();
    assert_eq!(seen, pushed);
}
