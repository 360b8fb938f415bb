//! Skipping a test, and saying so, where what it needs is absent.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

/// Goes straight to standard error, because the test harness hides a passing test's `eprintln!`.
pub fn say_skipped(why: &str) {
    let test = std::thread::current().name().unwrap_or("unnamed").to_owned();
    // In one write, so that `tests/run` finds the line whole.
    let _ = std::io::stderr().write_all(format!("skipped {test}: {why}\n").as_bytes());
}

/// Returns `present`. Where that is false the test should return; under `CI=true` it fails.
pub fn is_available(what: &str, present: bool) -> bool {
    if !present {
        let in_ci = std::env::var("CI").is_ok_and(|value| value == "true");
        assert!(!in_ci, "{what} is missing, which CI=true makes a failure");
        say_skipped(&format!("{what} is missing"));
    }
    present
}

/// Whether `tool` is on the `PATH`, as [`is_available`] treats it.
pub fn has_tool(tool: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    is_available(tool, std::env::split_paths(&path).any(|folder| folder.join(tool).is_file()))
}

/// Whether `tests/cluster/lab` can pretend to be several hosts.
pub fn has_lab() -> bool {
    let lab = Command::new(super::repository().join("tests/cluster/lab")).arg("true").output();
    is_available("the right to make namespaces (root)", lab.is_ok_and(|it| it.status.success()))
}

/// `../shared/RELATIVE`: other people's data, which is never a failure to lack.
pub fn shared(relative: &str) -> Option<PathBuf> {
    let found = super::repository().join("../shared").join(relative).canonicalize().ok();
    if found.is_none() {
        say_skipped(&format!("../shared/{relative} is absent"));
    }
    found
}
