//! What `pmlib-ffi` and `pmlib-cli` of the same version need. It changes without notice.

/// The monotonic clock, in nanoseconds.
pub mod time {
    pub use crate::clock::{
        MICROSECOND, MILLISECOND, Nanos, SECOND, back_off, now, seconds, unix_now,
    };
    pub use crate::timeline::Span;
}

/// Threads, forks and files, used so that the host program never notices.
pub mod host {
    pub use crate::host::fork::{PerProcess, fork_count};
    pub use crate::host::identity::{allowed_cores, digest, host_name, unique_number};
    pub use crate::host::output::FILE_TIMEOUT;
    pub use crate::host::perf_event::PerfEvent;
    pub use crate::host::sanitizer::Unchecked;
    pub use crate::host::thread::{
        Helper, MaskedTraps, NoCancelling, explain_panic, is_a_helper, spawn_helper,
    };
    pub use crate::host::timed_thread::{TimedThread, in_background, in_background_while};
}

/// What the `PMLIB_*` variables and the launcher say.
pub mod settings {
    pub use crate::annotations::{ANNOTATIONS, Annotations};
    pub use crate::launch::{Extent, Launch};
    pub use crate::settings::{Config, GpuChoice, parse_duration};
}

/// Finding a node's sensors, and reading them now.
pub mod sensors {
    pub use crate::backend::{parse_reading, parse_signed};
    pub use crate::dynamics::Limits;
    pub use crate::meter::{CLASSIC_COUNTERS, Classic, flag};
    pub use crate::node::{FindingKind, Node};
    pub use crate::odometer::Odometer;
    pub use crate::probed::Probed;
    pub use crate::sensor::{Channel, Domain, MAX_DOMAINS, Part, REAL_BACKENDS, ReadError, Sensor};
}

/// Polling sensors in the background, and the samples that this gives.
pub mod samples {
    pub use crate::fault::FaultKind;
    pub use crate::own_clock::OwnClock;
    pub use crate::sampler::Sampler;
    pub use crate::timeline::{DomainSet, Sample, Stream, StreamDomain, Timing};
}

/// Power over time: steps, their sum, bins and the peak.
pub mod power {
    pub use crate::power::{
        Grid, PEAK_WINDOW, Peak, PeakFinder, PeakWindow, Profile, Step, StepSum, Stepper,
    };
}

/// One process's measuring, from its first region to its report.
pub mod session {
    pub use crate::global::{
        add_work_quickly, begin_quickly, close_task, end_quickly, finish, is_disabled, open_task,
        start, with_task,
    };
    pub use crate::marks::StackDepth;
    pub use crate::session::{Outcome, Purpose, Session};
}

/// The merge over the ranks of an MPI job.
pub mod job {
    pub use crate::job::{Cause, JobError, Link, Log, Ranks, finish_job, merge_job, start_job};
}

/// Writing and reading recordings, and the records that they hold.
pub mod recording {
    pub use crate::account::{Ending, GroupNames, RegionTotals, Stretch, StretchHead, TeamStretch};
    pub use crate::load::Load;
    pub use crate::marks::Counts;
    pub use crate::occupancy::{Segment, Track};
    pub use crate::process::{Header, Role};
    pub use crate::recording::{
        Batch, Call, Calls, DomainFigures, Event, Figures, Moment, NodeRecording, Record,
        RecordedProcess, RecordingError, RegionFigures, RegionStretch, Run, Series, SeriesKind,
        WindowEnds, Writer, is_a_recording, is_missing_temporary_folder, reading_progress, run_in,
        runs_in, summarise, summarise_within, temporary_folder_name,
    };
    pub use crate::sharing::segments_per_second;
    pub use crate::wire::Wire;
}

/// A job's figures, and their words.
pub mod report {
    pub use crate::estimator::Amount;
    pub use crate::estimator::RESOLVED_WITHIN;
    pub use crate::report::{
        Block, NO_REGION, NodeReport, Order, RegionReport, Report, RunState, Scale, Summary,
        UNKNOWN, Unit, View, coverage_name, iso_8601, name_of, printable, significant,
    };
}
