//! One side of a comparison: the reports of its repeats.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use pmlib_core::internal::recording::{RecordingError, Run, is_a_recording, runs_in, summarise};
use serde::Deserialize;

use crate::output::some_of;

/// What a comparison needs of a JSON report, from this version or an earlier one.
#[derive(Debug, Deserialize)]
pub struct Report {
    format: u64,
    pub simulated: bool,
    #[serde(default)]
    program: String,
    command: Option<String>,
    pub seconds: f64,
    pub energy: ReportEnergy,
    pub nodes: Vec<ReportNode>,
    pub regions: Vec<ReportRegion>,
}

/// An item of the JSON report's `nodes`.
#[derive(Debug, Deserialize)]
pub struct ReportNode {
    #[serde(default)]
    pub domains: Vec<ReportDomain>,
}

/// An item of a node's `domains`.
#[derive(Debug, Deserialize)]
pub struct ReportDomain {
    pub name: String,
    #[serde(default)]
    pub in_total: bool,
}

/// An item of the JSON report's `regions`.
#[derive(Debug, Deserialize)]
pub struct ReportRegion {
    pub path: String,
    pub seconds: f64,
    pub energy: ReportEnergy,
}

/// An `energy` object of the JSON report.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ReportEnergy {
    pub joules: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    likely_low: Option<f64>,
    likely_high: Option<f64>,
    fit_low: Option<f64>,
    fit_high: Option<f64>,
    flags: Vec<String>,
}

impl ReportEnergy {
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|it| it == flag)
    }

    /// The 95 % interval, or else the hard bounds.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let fit = self.fit_low.zip(self.fit_high);
        self.likely_low.zip(self.likely_high).or(fit).or(self.low.zip(self.high))
    }
}

/// The old or the new version of a job: a report for each of its repeats.
pub struct Side {
    /// There is at least one.
    pub reports: Vec<Report>,
    pub notes: Vec<String>,
}

impl Side {
    /// A JSON report, a recording, or a folder of either.
    pub fn read(place: &Path) -> Result<Self> {
        let name = place.display();
        if !place.is_dir() && !is_a_recording(place) {
            return Ok(Self { reports: vec![read_json(place)?], notes: Vec::new() });
        }
        let mut reports: Vec<_> = match runs_in(place) {
            Err(RecordingError::NoRecording(_)) => {
                let files = json_files_in(place).with_context(|| format!("can't read {name}"))?;
                let reports =
                    files.iter().map(|file| read_json(file)).collect::<Result<Vec<_>>>()?;
                ensure!(!reports.is_empty(), "{name} holds neither a recording nor a JSON report");
                reports
            }
            runs => runs?.iter().map(of_run).collect::<Result<_>>()?,
        };
        let identity = |report: &Report| report.command.clone().unwrap_or(report.program.clone());
        let latest = reports.last().map(identity).unwrap_or_default();
        let others: Vec<_> = reports.extract_if(.., |report| identity(report) != latest).collect();
        let mut notes = Vec::new();
        if !others.is_empty() {
            let mut commands: Vec<_> =
                others.iter().map(|it| format!("`{}`", identity(it))).collect();
            commands.dedup();
            notes.push(format!(
                "In {name}, only the runs of `{latest}` count, and not those of {}.",
                some_of(commands)
            ));
        }
        Ok(Self { reports, notes })
    }
}

fn of_run(run: &Run) -> Result<Report> {
    Ok(serde_json::from_str(&summarise(run)?.report().to_json())?)
}

/// The folder's JSON files, from the oldest to the latest.
fn json_files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|it| Ok(it?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")));
    files.sort_by_cached_key(|it| (it.metadata().and_then(|it| it.modified()).ok(), it.clone()));
    Ok(files)
}

fn read_json(path: &Path) -> Result<Report> {
    let name = path.display();
    let file = File::open(path).with_context(|| format!("can't read {name}"))?;
    let text = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
    let report: Report = serde_json::from_reader(BufReader::new(text)).with_context(|| {
        format!("{name} is not a report: give a recording's folder, or a file from `pmlib report --json`")
    })?;
    if report.format != 1 {
        bail!("{name} is a report of format {}, which needs a later pmlib", report.format);
    }
    Ok(report)
}
