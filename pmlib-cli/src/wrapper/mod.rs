//! Measures a command from outside, without the command noticing.

mod adapters;
mod figures;
mod folder;
mod inheritance;
mod job;
mod signals;
mod witness;

use std::cell::Cell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use adapters::Adapters;
pub use adapters::annotation_names;
pub use figures::report_on_node;
use figures::{file_of, report_on_run};
use folder::TemporaryFolder;
pub use folder::claim;
pub use job::{Status, end_at_a_signal};
use pmlib_core::Settings;
use pmlib_core::internal::host::{FILE_TIMEOUT, in_background, unique_number};
use pmlib_core::internal::recording::{Role, is_missing_temporary_folder};
use pmlib_core::internal::report::Report;
use pmlib_core::internal::session::{Outcome, Purpose, Session};
use pmlib_core::internal::settings::{Annotations, Config, Launch};
pub use signals::{Signals, is_ignored};

use crate::output;

const LAUNCHERS: [&str; 6] = ["srun", "mpirun", "mpiexec", "aprun", "jsrun", "flux"];

/// Runs one command under a monitor. A process has only one, since it takes over the signals and
/// standard input.
pub struct Wrapper<'a> {
    command: &'a [OsString],
    session: Session,
    config: Config,
    launch: Launch,
    /// The user's folder, as they spelled it, if the recording goes there.
    kept: Option<PathBuf>,
    temporary: Option<TemporaryFolder>,
    wants_json: bool,
    /// The run is this wrapper's alone, and wasn't named by a launcher or an outer wrapper.
    owns_run: bool,
    has_run: Cell<bool>,
    adapters: Adapters,
    notes: Vec<String>,
}

/// What there is to show after the job.
pub struct Measured {
    pub report: Report,
    pub wants_table: bool,
}

impl<'a> Wrapper<'a> {
    /// Starts measuring. It never fails, because the job is to run whatever happens here.
    pub fn start(
        command: &'a [OsString],
        folder: Option<PathBuf>,
        wants_json: bool,
        regions: &[String],
    ) -> Self {
        Signals::all().block();
        let mut launch = Launch::from_env();
        let mut notes = Vec::new();
        // Only one rank warns, since the same fault is likely in all of them.
        let is_lead_rank = !launch.has_peers || launch.rank == Some(0);
        let mut config = Settings::from_env().map(|it| it.config).unwrap_or_else(|error| {
            if is_lead_rank {
                output::error(&anyhow::anyhow!("{error}; the command runs unmeasured"));
            }
            notes.push(format!("Nothing was measured: {error}."));
            Config { backends: Some(Vec::new()), ..Config::default() }
        });

        let (adapters, faults) = Adapters::find(regions);
        for fault in faults {
            if is_lead_rank {
                output::warning(&fault);
            }
            notes.push(format!("{fault}."));
        }
        if config.is_disabled {
            notes.push("PMLIB_DISABLE is set, so the program gave no regions.".to_owned());
        }

        // A lone task may run several commands in its step, so the step does not name its run.
        let is_named = std::env::var_os("PMLIB_RUN").is_some_and(|run| !run.is_empty());
        if !launch.has_peers && !is_named {
            launch.run = None;
        }
        let given = launch.run.take();
        let owns_run = given.is_none();
        if owns_run && launch.has_peers && is_lead_rank {
            output::warning("this launcher doesn't name its launches; set PMLIB_RUN to a new name");
        }
        let run = given.unwrap_or_else(|| launch.name_run(unique_number()));

        let inherited = config.output.take().filter(|it| !is_missing_temporary_folder(it));
        let mut kept = folder.or(inherited);
        if let Some(folder) = &kept {
            config.output = claim(folder, &run)
                .inspect_err(|error| {
                    let why = format!("can't record in {}: {error}", folder.display());
                    if is_lead_rank {
                        output::warning(format_args!("{why}; no recording will be kept"));
                    }
                    notes.push(format!("No recording was kept: {why}."));
                })
                .ok();
        }
        if config.output.is_none() {
            kept = None;
        }
        let needs_temporary = kept.is_none() || (launch.has_peers && wants_json);
        let temporary =
            if needs_temporary { TemporaryFolder::join(&run, is_lead_rank) } else { None };
        config.output = config.output.or_else(|| Some(temporary.as_ref()?.path().to_owned()));

        launch.run = Some(run);
        let program = Path::new(&command[0]).file_name().unwrap_or(&command[0]);
        let program = Some(program.to_string_lossy().into_owned());
        let annotations =
            if config.is_disabled { Annotations::default() } else { adapters.asked_for };
        let purpose = Purpose {
            role: Role::Monitor,
            launch: launch.clone(),
            program,
            command: command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
            team: 0,
            annotations,
        };
        let session = Session::start(&config, purpose);
        let has_run = Cell::new(false);
        Self {
            command,
            session,
            config,
            launch,
            kept,
            temporary,
            wants_json,
            owns_run,
            has_run,
            adapters,
            notes,
        }
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Runs the command to its end.
    pub fn run_job(&self) -> Status {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).envs(&self.adapters.variables);
        if let Some(folder) = &self.config.output {
            command.env("PMLIB_OUTPUT", folder).env("PMLIB_RUN", &self.session.header().run);
            if self.config.report.is_none() {
                command.env("PMLIB_REPORT", "none");
            }
        }
        let job = match job::Job::start(&mut command)
            .map_err(|why| job::run_unmeasured(&mut command, why))
        {
            Ok(job) => job,
            Err(error) => {
                let status = Status::NotStarted(error.kind());
                let name = self.command[0].display();
                output::error(&anyhow::anyhow!("can't run {name}: {error}"));
                return status;
            }
        };
        self.has_run.set(true);
        inheritance::let_go_of_streams(self.wants_json);
        let clearing = self.temporary.as_ref().and_then(TemporaryFolder::clear_abandoned);
        let status = job.wait();
        end_at_a_signal(status);
        if let Some(clearing) = clearing {
            let _ = clearing.finish(FILE_TIMEOUT);
        }
        status
    }

    /// Completes the recording. `None` where another rank, or nobody, is to report.
    pub fn finish(mut self) -> Option<Measured> {
        let outcome = self.session.finish()?;
        let is_first = self.launch.rank == Some(0);
        let reports = match &mut self.temporary {
            _ if !self.launch.has_peers => true,
            Some(temporary) => temporary.leave_and_elect_reporter(),
            None => is_first && (self.kept.is_none() || self.wants_json),
        };
        if !self.has_run.get() {
            if self.owns_run
                && let Some(folder) = &self.kept
            {
                // A recording of no job would hide the folder's last real run.
                let file = file_of(&outcome, folder);
                let _ = in_background(FILE_TIMEOUT, || std::fs::remove_file(file));
            }
            return None;
        }
        if self.launch.has_peers
            && is_first
            && let Some(folder) = &self.kept
        {
            point_to_report(folder, None);
            outcome.recording_fault.iter().for_each(output::warning);
        }
        if !reports {
            return None;
        }
        Some(Measured {
            report: self.report(&outcome),
            wants_table: !self.launch.has_peers || self.kept.is_none(),
        })
    }

    fn report(&self, outcome: &Outcome) -> Report {
        let folder = self.config.output.as_deref();
        let mut report = if self.owns_run {
            report_on_run(outcome, folder)
        } else {
            report_on_node(outcome, folder, self.launch.has_peers)
        };
        let host = &outcome.header.host;
        let cure =
            "For all of them, start `pmlib run -o DIR` on every rank, then use `pmlib report DIR`.";
        let program = outcome.header.program.split('.').next().unwrap_or_default();
        if self.launch.spans_nodes() {
            report.mark_partial();
            report.notes.push(format!("This is only {host}, one of the job's nodes. {cure}"));
        } else if LAUNCHERS.contains(&program) && report.nodes.len() == 1 {
            report
                .notes
                .push(format!("This is only {host}, whichever nodes {program} used. {cure}"));
        }
        report.notes.extend(self.notes.iter().cloned());
        report
    }
}

/// The one line that a launch of many ranks prints.
pub fn point_to_report(folder: &Path, json: Option<&Path>) {
    let json = json.map_or(String::new(), |file| format!(" --json {}", file.display()));
    output::note(format_args!(
        "for the job's energy, run: pmlib report {}{json}",
        folder.display()
    ));
}
