//! What the tests of every package share: pretend nodes, and skipping where something is absent.
//!
//! The root package's tests say `#[path = "../support/mod.rs"] mod support;`, and other packages'
//! give the path from their own folder. It needs only `serde_json` and `tempfile`.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part of it")]

mod checks;
mod fakenode;
mod installed;
pub mod lines;
mod needs;
mod python;
mod tree;

pub use checks::{assert_has, has_flag, number};
pub use fakenode::{FakeNode, Mount};
pub use installed::{
    Program, build_lock, installed, make, pkg_config, profile, stdout_of, succeed, with_build_lock,
};
pub use needs::{has_lab, has_tool, is_available, shared};
pub use python::python_path;
pub use tree::Tree;

use std::path::{Path, PathBuf};
use std::process::Command;

/// The repository's root, whichever package is being tested.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .find(|folder| folder.join("tests/fakenode").is_dir())
        .expect("the tests run inside the repository")
}

/// The node file `tests/cases/NAME.node`.
pub fn case(name: &str) -> PathBuf {
    repository().join(format!("tests/cases/{name}.node"))
}

/// Keeps the developer's own settings away from a command under test.
pub fn clear_settings(command: &mut Command) -> &mut Command {
    for (name, _) in std::env::vars_os() {
        if ["PMLIB_", "CUDA_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}
