//! One process's measuring, from its start to its report.

mod books;
mod header;
mod recorder;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};

pub use books::RegionSoFar;
pub use header::Purpose;

use crate::attribution::View;
use crate::clock::{self, Nanos, nap};
use crate::host::identity::{digest, host_name, process_group};
use crate::host::lock;
use crate::host::output::FILE_PATIENCE;
use crate::host::thread::{Errand, MaskedTraps};
use crate::launch::Launch;
use crate::marks::{Marker, RegionError, Registry};
use crate::node::Node;
use crate::power::{Peak, Profile};
use crate::process::{Figures, Header, Role};
use crate::recording::{Series, Writer};
use crate::report::{Life, NodeMerge, NodeTotals, Summary};
use crate::sampler::{Group, Sampler};
use crate::settings::Config;
use books::Books;
use recorder::Scribe;

pub struct Session {
    shared: Arc<Shared>,
    registry: Arc<Registry>,
    header: Header,
    bookkeeper: Mutex<Option<Errand<u64>>>,
}

struct Shared {
    books: Mutex<Books>,
    group: Arc<Group>,
    /// The books are closed, and what is left of the recording waits in them.
    is_over: AtomicBool,
}

/// A finished process's figures.
pub struct Outcome {
    pub header: Header,
    /// With all of the node's energy, and with this process's share of it.
    pub whole: Figures,
    pub share: Figures,
    pub peak: Option<Peak>,
    /// For each stream, the part of it that is in the total.
    pub profiles: Vec<Profile>,
    /// Why the recording is not whole. The figures' notes say so too.
    pub recording_fault: Option<String>,
    /// This process's part of the node's file.
    pub bytes_recorded: u64,
    /// No other process of the run was still measuring on this node.
    pub was_last: bool,
}

impl Outcome {
    /// The report of this process alone.
    pub fn summary(&self) -> Summary {
        let streams: Vec<_> = (0..self.header.streams.len()).collect();
        let mut merge = NodeMerge::new(
            self.header.streams.clone(),
            vec![Life { span: self.whole.life, streams: streams.clone() }],
        );
        merge.add_header(&self.header);
        merge.add_figures(Role::Instrumented, &streams, &self.whole);
        let mut profile = Profile::default();
        self.profiles.iter().for_each(|part| profile.absorb(part, 0));
        merge.finish(NodeTotals {
            time: self.whole.life.length(),
            peak: self.peak,
            profile,
            ..NodeTotals::default()
        })
    }
}

/// Processes share a sampler, and a recording, if they agree on this.
fn group_key(config: &Config, launch: &Launch) -> u64 {
    // A recording's run is "one command with all that it starts", and they have one process group.
    let command = || config.output.as_ref().map(|_| process_group().to_string());
    let owner = launch.run.clone().or_else(|| launch.job.clone()).or_else(command);
    digest((host_name(), owner, &config.sysroot, config.interval, &config.output))
}

impl Session {
    /// Never fails: with no sensor, no shared memory or no folder, it measures what it can and says so.
    pub fn start(config: &Config, purpose: Purpose) -> Self {
        let _masked = MaskedTraps::new();
        let node = Arc::new(Node::discover(config));
        let group = Arc::new(Group::join(group_key(config, &purpose.launch)));
        let mut header = header::describe(&node, config, purpose, group.token());
        let sampler = Sampler::start(node, group.clone(), config.interval, config.output.is_some());
        (header.streams, header.start, header.unix_start) =
            (sampler.streams(), clock::now(), clock::unix_now());
        if header.role == Role::Instrumented {
            group.start_taking_a_share(header.start);
        }

        let file =
            config.output.as_ref().map(|folder| Writer::path(folder, &header.run, &header.host));
        let registry = Arc::new(Registry::new(config.trace && file.is_some()));
        let books = Books::new(&header, sampler, group.clone(), registry.clone(), file.is_some());
        let shared =
            Arc::new(Shared { books: Mutex::new(books), group, is_over: AtomicBool::new(false) });
        let kept = shared.clone();
        let bookkeeper = Errand::start("pmlib-books", move || kept.keep_books(file));
        let bookkeeper = bookkeeper.inspect_err(|error| {
            lock(&shared.books).lose_recording(format!("cannot start a thread: {error}"))
        });
        Self { shared, registry, header, bookkeeper: Mutex::new(bookkeeper.ok()) }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub(crate) fn new_marker(&self) -> Marker {
        Marker::new(self.registry.clone())
    }

    /// Adds points to the recording, if there is one.
    pub fn record_series(&self, series: &Series) {
        lock(&self.shared.books).record_series(series);
    }

    /// Waits until the sensors have reported on all that came before `time`, or have been given up on.
    fn wait_for_samples(&self, time: Nanos) {
        while !lock(&self.shared.books).has_samples_past(time) {
            nap(clock::now().saturating_sub(time));
        }
    }

    pub(crate) fn so_far(&self, path: &str, wait: bool) -> Result<RegionSoFar, RegionError> {
        let _masked = MaskedTraps::new();
        let region = self.registry.find(path).ok_or(RegionError::UnknownPath)?;
        if wait {
            self.wait_for_samples(clock::now());
        }
        lock(&self.shared.books).so_far(region).ok_or(RegionError::Finished)
    }

    /// Settles the last samples, which takes up to one sensor update, and completes the recording.
    /// `None` if that was done before.
    pub fn finish(&self) -> Option<Outcome> {
        let _masked = MaskedTraps::new();
        if self.registry.closed.swap(true, std::sync::atomic::Ordering::AcqRel) {
            return None;
        }
        let end = lock(&self.shared.books).stop_the_clock();
        self.wait_for_samples(end);
        let [mut whole, mut share] = {
            let mut books = lock(&self.shared.books);
            books.close();
            [View::Whole, View::Share].map(|view| books.figures(view))
        };
        self.shared.is_over.store(true, Release);
        self.shared.group.bell().ring();
        let bookkeeper = lock(&self.bookkeeper).take();
        let bytes_recorded = bookkeeper.map_or(Some(0), |thread| thread.finish(FILE_PATIENCE));

        let mut books = lock(&self.shared.books);
        if bytes_recorded.is_none() {
            books.lose_recording("the file system did not answer".to_owned());
        }
        let recording_fault = books.recording_fault();
        whole.notes.extend(recording_fault.clone());
        share.notes.extend(recording_fault.clone());
        let ((peak, profiles), was_last) = (books.power(), books.leave());
        Some(Outcome {
            header: self.header.clone(),
            whole,
            share,
            peak,
            profiles,
            recording_fault,
            bytes_recorded: bytes_recorded.unwrap_or(0),
            was_last,
        })
    }
}

impl Shared {
    /// The bookkeeper's thread. It alone touches the file, and never while it holds the books, so a
    /// slow file system holds up neither the program nor the polling. Returns the bytes written.
    fn keep_books(&self, file: Option<PathBuf>) -> u64 {
        let mut scribe = file.map(Scribe::new);
        loop {
            let rings = self.group.bell().rings();
            let is_over = self.is_over.load(Acquire);
            let (next, parcel) = lock(&self.books).tick();
            if let (Some(scribe), Some(parcel)) = (&mut scribe, parcel)
                && let Err(why) = scribe.write(parcel, &self.group)
            {
                lock(&self.books).lose_recording(why);
            }
            if is_over {
                return scribe.map_or(0, |scribe| scribe.bytes_written);
            }
            self.group.bell().sleep_until(rings, next);
        }
    }
}
