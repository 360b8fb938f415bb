//! What compiled programs rely on. A line of `abi.txt` may be added, but never changed or removed.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::program;
use crate::support::{has_tool, installed, repository, stdout_of, succeed, with_build_lock};

fn promised(kinds: &[&str]) -> BTreeSet<String> {
    let is_wanted = |line: &&str| kinds.contains(&line.split(' ').next().unwrap());
    include_str!("abi.txt").lines().filter(is_wanted).map(str::to_owned).collect()
}

#[track_caller]
fn assert_promised(kinds: &[&str], found: impl Iterator<Item = String>) {
    let (promised, found) = (promised(kinds), found.collect::<BTreeSet<_>>());
    let broken: Vec<_> = promised.difference(&found).collect();
    let new: Vec<_> = found.difference(&promised).collect();
    assert!(broken.is_empty(), "compiled programs rely on {broken:#?}; there is now {new:#?}");
    assert!(new.is_empty(), "if these are to be supported for ever, add them to abi.txt: {new:#?}");
}

#[test]
fn both_libraries_export_the_promised_calls_and_nothing_else() {
    if !has_tool("nm") {
        return;
    }
    for (library, scope) in [("lib/libpmlib.so", "-DP"), ("lib/libpmlib.a", "-gP")] {
        let mut nm = Command::new("nm");
        let listing = stdout_of(nm.args([scope, "--defined-only"]).arg(installed().join(library)));
        let symbols = listing.lines().filter(|line| !line.ends_with(':'));
        assert_promised(
            &["call"],
            symbols.map(|line| format!("call {}", line.split(' ').next().unwrap())),
        );
    }
}

#[test]
fn structs_and_counters_keep_their_layout() {
    let Some(program) = program("layout.c", &[]) else { return };
    let layout = stdout_of(&mut program.command());
    assert_promised(&["struct", "field", "counter"], layout.lines().map(str::to_owned));
}

#[test]
fn constants_keep_their_values() {
    let header = fs::read_to_string(installed().join("include/pm_lib.h")).unwrap();
    let constants = header.lines().filter_map(|line| line.strip_prefix("#define "));
    let constants = constants.filter(|definition| definition.contains(' '));
    assert_promised(&["constant"], constants.map(|definition| format!("constant {definition}")));
}

#[test]
fn the_shared_library_has_a_soname_and_needs_no_gpu_driver() {
    if !has_tool("readelf") {
        return;
    }
    let about =
        stdout_of(Command::new("readelf").arg("-d").arg(installed().join("lib/libpmlib.so")));
    assert!(about.contains("[libpmlib.so.0]") && !about.contains("nvidia"), "{about}");
}

#[test]
fn the_committed_header_and_fortran_interfaces_match_the_source() {
    let mut generator = Command::new(env!("CARGO"));
    generator.current_dir(repository()).args(["run", "--quiet", "-p", "pmlib-ffi"]);
    generator.args(["--features", "generate", "--bin", "pmlib-generate", "--", "--check"]);
    with_build_lock(|_| succeed(&mut generator));
}
