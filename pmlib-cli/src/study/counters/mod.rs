//! A command's instructions, cycles and memory transactions, through `perf_event_open`.

mod totals;

use std::fs::File;
use std::io::{self, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pmlib_core::internal::host::PerfEvent;
use pmlib_core::internal::recording::{Series, SeriesKind};
use pmlib_core::internal::time::{now, seconds};
use totals::NAMES;
pub use totals::PerfTotals;

/// A perf event's `type` and `config`.
#[derive(Debug, Clone, Copy)]
pub struct EventCode(u32, u64);

/// Instructions, cycles, and misses of the last cache, each of which is a transaction with memory.
pub const PROCESSOR: [EventCode; 3] = [EventCode(0, 1), EventCode(0, 0), EventCode(0, 3)];

/// The counters are read this often, and recorded after `POINTS_PER_RECORD` readings.
const PAUSE: Duration = Duration::from_millis(100);
const POINTS_PER_RECORD: usize = 10;

/// One open perf event.
struct PerfCounter(File);

/// A perf event's total so far.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Count {
    total: f64,
    /// The kernel multiplexed the event, and the total is scaled up from the time that it ran.
    scaled: bool,
}

impl PerfCounter {
    /// Counts in user mode. If `inherited`, it counts the programs that this thread starts from
    /// now on, and all that they start.
    fn open(EventCode(pmu_type, code): EventCode, inherited: bool) -> io::Result<Self> {
        // `disabled`, `inherit`, `exclude_kernel`, `exclude_hv` and `enable_on_exec`.
        let flags = 1 | u64::from(inherited) << 1 | 1 << 5 | 1 << 6 | 1 << 12;
        const WITH_TIMES_ENABLED_AND_RUNNING: u64 = 3;
        let read_format = WITH_TIMES_ENABLED_AND_RUNNING;
        PerfEvent { pmu_type, code, read_format, flags }.open(None).map(Self)
    }

    /// `None` if the event has never been scheduled on the processor.
    fn read(&self) -> Option<Count> {
        let mut words = [[0; 8]; 3];
        (&self.0).read_exact(words.as_flattened_mut()).ok()?;
        let [count, enabled, running] = words.map(|word| u64::from_ne_bytes(word) as f64);
        (running > 0.0)
            .then(|| Count { total: count * (enabled / running), scaled: running < 0.99 * enabled })
    }
}

/// The three perf events that count a command and all that it starts.
pub struct PerfCounters {
    counters: [io::Result<PerfCounter>; 3],
    /// Where a child inherits all of a thread's events, the kernel may swap the two sets when it
    /// switches tasks, and counting ends with that child. One event that stays here prevents it.
    _anchor: Option<PerfCounter>,
}

impl PerfCounters {
    /// Call it on the thread that starts the command, before it does.
    pub fn open(events: [EventCode; 3]) -> Self {
        const DUMMY: EventCode = EventCode(1, 9);
        Self {
            _anchor: PerfCounter::open(DUMMY, false).ok(),
            counters: events.map(|event| PerfCounter::open(event, true)),
        }
    }

    /// Runs `job`, which starts the command, and meanwhile gives `record` the running totals.
    pub fn follow<T>(
        &self,
        record: impl Fn(&Series) + Sync,
        job: impl FnOnce() -> T,
    ) -> (T, PerfTotals) {
        let (stop, stopped) = mpsc::channel::<()>();
        let record = &record;
        std::thread::scope(|scope| {
            if self.counters.iter().any(Result::is_ok) {
                // Without the thread only the timeline is lost, and the job must run anyway.
                let _ = std::thread::Builder::new()
                    .spawn_scoped(scope, move || self.sample(&stopped, record));
            }
            let (started, outcome) = (now(), job());
            drop(stop);
            (outcome, self.totals(seconds(now() - started)))
        })
    }

    fn sample(&self, stopped: &mpsc::Receiver<()>, record: impl Fn(&Series)) {
        let mut series = NAMES.map(|name| Series {
            kind: SeriesKind::Processor,
            name: name.to_owned(),
            points: Vec::new(),
        });
        loop {
            let is_last = stopped.recv_timeout(PAUSE) != Err(RecvTimeoutError::Timeout);
            for (series, count) in series.iter_mut().zip(self.counts()) {
                series.points.extend(count.map(|count| (now(), count.total)));
                let enough = if is_last { 1 } else { POINTS_PER_RECORD };
                if series.points.len() >= enough {
                    record(series);
                    series.points.clear();
                }
            }
            if is_last {
                return;
            }
        }
    }

    fn counts(&self) -> [Option<Count>; 3] {
        self.counters.each_ref().map(|counter| counter.as_ref().ok()?.read())
    }

    /// The totals of a command that ran for `seconds`.
    fn totals(&self, seconds: f64) -> PerfTotals {
        let counts = self.counts();
        let [instructions, cycles, transactions] = counts.map(|count| Some(count?.total));
        let missing = (0..3).filter(|&at| counts[at].is_none()).map(|at| NAMES[at]);
        let note = if counts.contains(&None) {
            let cause = self.counters.iter().find_map(|counter| counter.as_ref().err());
            let (missing, cause) = (crate::output::listed(missing), explain(cause));
            Some(format!("The processor's counters for {missing} are not available: {cause}."))
        } else {
            let scaled = counts.iter().flatten().any(|count| count.scaled);
            scaled.then(|| "The counters ran for part of the time, and are scaled up.".to_owned())
        };
        PerfTotals { instructions, cycles, transactions, seconds: Some(seconds), note }
    }
}

fn explain(error: Option<&io::Error>) -> String {
    match error.map(|error| (error, error.raw_os_error().unwrap_or(0))) {
        None => "they never had a turn, perhaps because a profiler holds them".to_owned(),
        Some((_, libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::ENOSYS)) => {
            "this machine doesn't offer them, as most virtual machines don't".to_owned()
        }
        Some((_, libc::EACCES | libc::EPERM)) => {
            "permission is denied; it takes kernel.perf_event_paranoid at 2 or less and, in a \
             container, the right to call perf_event_open"
                .to_owned()
        }
        Some((error, _)) => format!("perf_event_open: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::Command;

    use super::*;

    const TASK_NANOSECONDS: EventCode = EventCode(1, 1);
    const PAGE_FAULTS: EventCode = EventCode(1, 2);
    const NO_SUCH_EVENT: EventCode = EventCode(1, 9999);

    #[test]
    fn counters_follow_a_commands_children_but_not_the_wrapper() {
        let counters = PerfCounters::open([PAGE_FAULTS, TASK_NANOSECONDS, NO_SUCH_EVENT]);
        if let Err(error) = &counters.counters[0] {
            let _ = writeln!(io::stderr(), "skipped: perf_event_open: {error}");
            return;
        }
        std::hint::black_box(vec![1_u8; 1 << 24]);
        assert_eq!(counters.counts(), [None; 3]);
        let faults = std::sync::Mutex::new(Vec::new());
        let record = |series: &Series| {
            if series.name == NAMES[0] {
                faults.lock().unwrap().extend(series.points.iter().map(|point| point.1));
            }
        };
        let totals_after = |script: &str| {
            counters.follow(record, || Command::new("sh").args(["-c", script]).status().unwrap()).1
        };
        let one = totals_after("env true; :").instructions.unwrap();
        let totals = totals_after(&"env true; sleep 0.02; ".repeat(20));
        let twenty = totals.instructions.unwrap() - one;
        assert!((5.0 * one..60.0 * one).contains(&twenty), "{one} and {twenty}");

        let faults = faults.into_inner().unwrap();
        assert!(
            faults.len() > 2 && faults.is_sorted() && faults.last() == totals.instructions.as_ref()
        );
        assert!(totals.cycles > Some(1e5) && totals.supplement().json["tpi"].is_null());
        assert!(totals.supplement().text.contains("for memory transactions are not available"));
    }
}
