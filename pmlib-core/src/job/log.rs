//! The log of EPCC's pm_mpi_lib: at each record, a row of 12 doubles for each node.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{Cause, JobError, JobResult, catch_panic};
use super::link::Ranks;
use crate::global::is_disabled;
use crate::host::output::{FILE_TIMEOUT, write_stderr};
use crate::host::thread::MaskedTraps;
use crate::host::timed_thread::in_background;
use crate::meter::{LOGGED_COUNTERS, LoggedCounters};
use crate::{Error, Settings};

/// One rank's part in the log. All its calls are collective, and give all ranks the same result.
pub struct Log {
    /// On each node's first rank.
    counters: Option<JobResult<LoggedCounters>>,
    /// On rank 0, because appends from several nodes are not safe on NFS.
    file: Option<(PathBuf, Arc<File>)>,
    /// Rows are no longer written, or each record would wait for the file system.
    has_stalled: bool,
    last_step: i32,
    /// `MPI_Wtime`.
    clock: extern "C" fn() -> f64,
}

impl From<Error> for JobError {
    fn from(error: Error) -> Self {
        let is_setting = matches!(error, Error::Setting { .. });
        Self::new(if is_setting { Cause::Setting } else { Cause::Sensor }, error)
    }
}

impl Log {
    /// Opens the log at rank 0's `path`. A node that can't be read is no reason to have none.
    pub fn open(ranks: &Ranks, path: &Path, clock: extern "C" fn() -> f64) -> JobResult<Self> {
        let _masked = MaskedTraps::new();
        let open_counters = || Ok(LoggedCounters::open(&Settings::from_env()?)?);
        let counters = ranks.leaders.map(|_| catch_panic(open_counters));
        let file = if ranks.rank == 0 && !is_disabled() {
            catch_panic(|| open_file(path)).map(Some)
        } else {
            Ok(None)
        };
        let is_simulated = matches!(&counters, Some(Ok(counters)) if counters.is_simulated());
        let is_simulated = ranks.leaders.map(|it| it.reduce(Ok(is_simulated), |a, b| a || b));
        // Neither the call nor the log has a place to say these.
        match &file {
            Err(error) => _ = write_stderr(format!("pmlib: {error}\n")),
            Ok(Some(_)) if is_simulated == Some(Ok(true)) => {
                _ = write_stderr(format!("pmlib: {} gets simulated figures\n", path.display()));
            }
            Ok(_) => {}
        }
        ranks.agree(file.clone().map(drop))?;
        Ok(Self {
            counters,
            file: file?.map(|it| (path.to_owned(), it)),
            has_stalled: false,
            last_step: -1,
            clock,
        })
    }

    /// With `sync` it waits for all ranks before it reads, and with `early` too it also reads first.
    pub fn record(
        &mut self,
        ranks: &Ranks,
        step: [i32; 2],
        sync: bool,
        early: bool,
    ) -> JobResult<()> {
        let _masked = MaskedTraps::new();
        self.last_step = step[0];
        let before = if sync && early { self.add_rows(ranks, step) } else { Ok(()) };
        let before = if sync { ranks.agree(before) } else { before };
        let after = self.add_rows(ranks, step);
        ranks.agree(before.and(after))
    }

    pub fn close(mut self, ranks: &Ranks) -> JobResult<()> {
        self.record(ranks, [self.last_step.saturating_add(1), 1], true, false)
    }

    fn add_rows(&mut self, ranks: &Ranks, [step, substep]: [i32; 2]) -> JobResult<()> {
        let Some((leaders, counters)) = ranks.leaders.zip(self.counters.as_mut()) else {
            return Ok(());
        };
        let mut values = [0; LOGGED_COUNTERS];
        let mut row = vec![ranks.rank as f64, (self.clock)(), step.into(), substep.into()];
        let read = catch_panic(|| {
            let has_restarted = counters.as_mut().map_err(|why| why.clone())?.read(&mut values)?;
            let why =
                "the node's counters restarted, so its energy since the last record is unknown";
            if has_restarted { Err(JobError::new(Cause::Restart, why)) } else { Ok(()) }
        });
        row.extend(values.map(|value| value as f64));
        let rows = leaders.gather(row)?;
        if let Some((path, file)) = &self.file {
            catch_panic(|| {
                let stalled = io::ErrorKind::TimedOut;
                let written = if self.has_stalled {
                    Err(stalled.into())
                } else {
                    append(file.clone(), &rows)
                };
                self.has_stalled = written.as_ref().is_err_and(|why| why.kind() == stalled);
                written.map_err(|why| unwritable(path, why))
            })?;
        }
        if is_disabled() { Ok(()) } else { read.map_err(|error| error.on_rank(ranks.rank)) }
    }
}

fn unwritable(path: &Path, why: io::Error) -> JobError {
    let cure = "check the path given to pm_mpi_initialise";
    JobError::new(Cause::Output, format!("cannot write the log {path:?}: {why}; {cure}"))
}

fn open_file(path: &Path) -> JobResult<Arc<File>> {
    let owned = path.to_owned();
    let open = move || File::options().append(true).create(true).open(owned);
    in_background(FILE_TIMEOUT, open).map(Arc::new).map_err(|why| unwritable(path, why))
}

fn append(file: Arc<File>, rows: &[f64]) -> io::Result<()> {
    let bytes: Vec<_> = rows.iter().flat_map(|value| value.to_ne_bytes()).collect();
    in_background(FILE_TIMEOUT, move || {
        let length = file.metadata()?.len();
        // Half a row would shift the columns of all that follow.
        (&*file).write_all(&bytes).inspect_err(|_| drop(file.set_len(length)))
    })
}
