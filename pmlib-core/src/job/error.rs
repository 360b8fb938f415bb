//! A failure, in a form that can be sent to other ranks.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::host::thread::explain_panic;
use crate::marks::RegionError;
use crate::wire::{Decoder, Malformed, Wire, wire_enum, wire_struct};

/// The kind of a [`JobError`], which decides the status that the caller gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Setting,
    Finished,
    Output,
    Sensor,
    Restart,
    Internal,
}
wire_enum!(Cause { Setting = 0, Finished = 1, Output = 2, Sensor = 3, Restart = 4, Internal = 5 });

/// Why a collective call failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct JobError {
    pub cause: Cause,
    message: String,
}
wire_struct!(JobError { cause, message });

/// What ranks send each other, so that a failure can travel in a value's place.
pub type JobResult<T> = Result<T, JobError>;

impl JobError {
    pub(super) fn new(cause: Cause, message: impl ToString) -> Self {
        Self { cause, message: message.to_string() }
    }

    pub(super) fn on_rank(self, rank: usize) -> Self {
        Self::new(self.cause, format_args!("rank {rank}: {self}"))
    }
}

impl From<RegionError> for JobError {
    fn from(error: RegionError) -> Self {
        let cause = match error {
            RegionError::Setting(_) => Cause::Setting,
            RegionError::Finished => Cause::Finished,
            RegionError::Output(_) => Cause::Output,
            _ => Cause::Internal,
        };
        Self::new(cause, error)
    }
}

impl<T: Wire> Wire for JobResult<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_ok().put(out);
        match self {
            Ok(value) => value.put(out),
            Err(error) => error.put(out),
        }
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        Ok(if input.get()? { Ok(input.get()?) } else { Err(input.get()?) })
    }
}

/// Runs a rank's own work between two messages, so that a panic leaves no other rank waiting.
pub fn catch_panic<T>(work: impl FnOnce() -> JobResult<T>) -> JobResult<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| Err(JobError::new(Cause::Internal, explain_panic(panic))))
}
