//! Ways to call the command.

use std::process::Command;

use serde_json::Value;

/// `line` is split at spaces.
pub fn pmlib(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pmlib"));
    crate::support::clear_settings(&mut command).args(line.split_whitespace());
    command
}

pub trait Outcome {
    /// Standard output of a call that must succeed.
    fn text(&mut self) -> String;
    /// Standard error of a call that must fail in good order.
    fn refusal(&mut self) -> String;

    fn json(&mut self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }
}

impl Outcome for Command {
    fn text(&mut self) -> String {
        let output = self.output().unwrap();
        assert!(output.status.success(), "{self:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn refusal(&mut self) -> String {
        let output = self.output().unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{self:?}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

#[track_caller]
pub fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    let near = found.as_f64().is_some_and(|found| (found - expected).abs() <= tolerance);
    assert!(near, "{found} is not {expected} +- {tolerance}");
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

/// A folder with one file in it, `table.csv`.
pub fn folder_with(table: impl AsRef<[u8]>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("table.csv"), table).unwrap();
    folder
}

/// Property tests that try the same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
