//! Gives loom the core's own source with loom's atomics in it: as it is, and with each fence gone.

use std::path::Path;
use std::{env, fs};

fn replaced(source: &str, old: &str, new: &str) -> String {
    assert!(source.contains(old), "the source no longer has `{old}`");
    source.replace(old, new)
}

fn for_loom(file: &str) -> String {
    let path = format!("../../pmlib-core/src/{file}");
    println!("cargo::rerun-if-changed={path}");
    let source = fs::read_to_string(path).unwrap();
    let without_tests = source.split("#[cfg(test)]").next().unwrap();
    replaced(without_tests, "std::sync::atomic", "loom::sync::atomic")
}

fn main() {
    let ring = for_loom("sampler/ring.rs");
    let slot = for_loom("marks/slot.rs");
    // The smallest ring of checkpoints is the soonest lapped.
    let thread_log = replaced(
        &for_loom("marks/thread_log.rs"),
        "CHECKPOINTS: usize = 8192",
        "CHECKPOINTS: usize = 1",
    );
    let variants = [
        ("as_it_is", ""),
        ("without_the_writers_fence", "fence(Release);"),
        ("without_the_readers_fence", "fence(Acquire);"),
    ];
    for (variant, fence) in variants {
        let (ring, slot) = (replaced(&ring, fence, ""), replaced(&slot, fence, ""));
        let code = format!(
            "mod ring {{\n{ring}}}\nmod slot {{\n{slot}}}\nmod thread_log {{\n{thread_log}}}\n"
        );
        let path = Path::new(&env::var("OUT_DIR").unwrap()).join(format!("{variant}.rs"));
        fs::write(path, code).unwrap();
    }
}
