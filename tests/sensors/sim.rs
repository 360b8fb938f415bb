use std::time::{Duration, Instant};

use pmlib_core::Backend;
use pmlib_core::internal::sensors::Node;
use pmlib_core::internal::settings::Config;

use crate::allocation::assert_reads_allocate_nothing;
use crate::support::Tree;
use crate::support::lines::zone;
use crate::view::{View, at};

#[test]
fn it_is_used_only_when_named_and_then_alone() {
    let tree = Tree::new(&zone("0", "package-0", "5"));
    assert!(!at(tree.root()).0.is_simulated());
    let backends = Some(vec![Backend::Rapl, Backend::Sim]);
    let config = Config { sysroot: Some(tree.root().into()), backends, ..Config::default() };
    let node = View(Node::discover(&config));
    assert_eq!((&*node.total(), &*node.rest()), ("node (Node)", "cpu<node memory<node"));
    node.assert_finds(&["Caveat", "simulated"]);
}

#[test]
fn its_energy_never_falls_and_moves_only_with_its_freshness() {
    let config = Config { backends: Some(vec![Backend::Sim]), ..Config::default() };
    let node = View(Node::discover(&config));
    let latched = || loop {
        let [before, joules, after] =
            ["freshness", "node_energy", "freshness"].map(|name| node.read(name).unwrap());
        if before == after {
            break (before, joules);
        }
    };
    let (first, start) = (latched(), Instant::now());
    let mut last = first;
    while start.elapsed() < Duration::from_millis(450) {
        let next = latched();
        // Between 100 W and 300 W, in updates of 0.1 s.
        let (updates, joules) = (next.0 - last.0, next.1 - last.1);
        assert!((10.0 * updates - 1e-3..=30.0 * updates + 1e-3).contains(&joules), "{joules}");
        last = next;
    }
    assert!(last.0 > first.0);
    std::thread::sleep(Duration::from_millis(100));
    assert_reads_allocate_nothing(&node);
}
