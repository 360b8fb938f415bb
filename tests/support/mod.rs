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
pub use needs::{has_lab, has_tool, is_available, say_skipped, shared};
pub use python::python_path;
pub use tree::Tree;

use std::os::unix::process::CommandExt;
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

/// Keeps the developer's own settings, and any batch job's, away from a command under test.
pub fn clear_settings(command: &mut Command) -> &mut Command {
    const PREFIXES: [&str; 10] =
        ["PMLIB_", "CUDA_", "HIP_", "ROCR_", "OMP_", "SLURM_", "PBS_", "LSB_", "FLUX_", "PMI"];
    for (name, _) in std::env::vars_os() {
        if PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

/// Lets signals reach a command as they would from a terminal. Tests that are started by `nohup`,
/// or in the background of a script, inherit some as ignored.
pub fn default_signals(command: &mut Command) -> &mut Command {
    const DEFAULT: usize = 0;
    unsafe extern "C" {
        fn signal(number: i32, handler: usize) -> usize;
    }
    // SAFETY: `signal` is async-signal-safe, and refuses the numbers that can't be changed.
    unsafe {
        command.pre_exec(|| {
            (1..32).for_each(|number| _ = signal(number, DEFAULT));
            Ok(())
        })
    }
}
