//! `pmlib export`, on recordings whose true energy is known, read back by other people's readers.

#[path = "../../../tests/support/mod.rs"]
mod support;

mod calls;
mod extrae;
mod failures;
mod formats;
mod recording;

use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use support::{clear_settings, has_tool, is_available, stdout_of};

const PMLIB: &str = env!("CARGO_BIN_EXE_pmlib");
const FORMATS: [&str; 4] = ["csv", "perfetto", "otf2", "paraver"];

/// Exports `folder/energy` to `folder/out`.
fn export(folder: &Path, format: &str) -> Command {
    export_to(folder, format, "out")
}

fn export_to(folder: &Path, format: &str, to: &str) -> Command {
    let mut command = Command::new(PMLIB);
    clear_settings(&mut command).current_dir(folder);
    command.args(["export", "energy", "--format", format, "-o", to]);
    command
}

/// The same, after the shell has run `limits`.
fn export_within(limits: &str, folder: &Path, format: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.current_dir(folder).args(["-c", &format!("{limits}; exec \"$@\""), "sh", PMLIB]);
    shell.args(export(folder, format).get_args());
    shell
}

#[track_caller]
fn is_refused(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains(cause), "{}: {said}", output.status);
}

#[track_caller]
fn assert_near(found: f64, wanted: f64) {
    assert!((found - wanted).abs() < 2e-3, "{found} is not {wanted}");
}

/// What `readers/read.py` found.
#[derive(Deserialize)]
struct Found {
    tracks: Vec<Track>,
    calls: Vec<(String, String, f64, f64, Option<f64>)>,
}

#[derive(Deserialize)]
struct Track {
    host: String,
    name: String,
    about: String,
    joules: f64,
    steps: Vec<(f64, f64, Option<f64>)>,
}

impl Found {
    /// Reads `folder/out`. `None`, after saying that the test is skipped, without the reader.
    fn read(folder: &Path, format: &str) -> Option<Self> {
        let (tools, modules): (&[_], &[_]) = match format {
            "perfetto" => (&["node"], &["perfetto", "viztracer"]),
            "otf2" => (&["otf2-print"], &["otf2"]),
            "paraver" => (&["ptd"], &[]),
            _ => (&[], &[]),
        };
        let has_module = |module: &&str| {
            let check = format!("import importlib.util as u; exit(not u.find_spec('{module}'))");
            let status = Command::new("python3").args(["-c", &check]).status();
            is_available(&format!("Python's {module}"), status.is_ok_and(|it| it.success()))
        };
        let has_tools = has_tool("python3") && tools.iter().copied().all(has_tool);
        (has_tools && modules.iter().all(has_module)).then(|| {
            let reader = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/exports/readers/read.py");
            let mut python = Command::new("python3");
            let json = stdout_of(python.current_dir(folder).args([reader, format, "out"]));
            serde_json::from_str(&json).unwrap()
        })
    }

    #[track_caller]
    fn track(&self, host: &str, name: &str) -> &Track {
        let found = self.tracks.iter().find(|track| track.host == host && track.name == name);
        found.unwrap_or_else(|| panic!("{host} has no track {name}"))
    }
}

impl Track {
    fn watts_at(&self, time: f64) -> Option<f64> {
        self.steps.iter().find(|step| (step.0..step.1).contains(&time))?.2
    }

    fn area(&self) -> f64 {
        self.steps.iter().filter_map(|(start, end, watts)| Some((end - start) * (*watts)?)).sum()
    }
}
