//! An OTF2 archive, for Vampir. We write the format ourselves, so the cluster needs no libotf2.

mod definitions;
mod encoding;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use pmlib_core::internal::host::unique_number;
use pmlib_core::internal::time::Nanos;

use super::call_energy::CallEnergy;
use super::draft::{Draft, refuse_unless_ours};
use super::plan::Plan;
use super::tracks::{TraceItem, stream};
use definitions::{DOUBLE, Definitions, LocationKind, Mode};
use encoding::Field::{Byte, Packed, Plain, Text};
use encoding::{ChunkFile, Field, put, put_record};

const TIME: Field = Byte(0x05);
const ENTER: Field = Byte(0x0c);
const LEAVE: Field = Byte(0x0d);
const ATTRIBUTE_LIST: u8 = 6;
const METRIC: u8 = 31;

/// Writes `folder/traces.otf2`, and returns that path.
pub fn write(plan: &Plan, folder: &Path) -> Result<PathBuf> {
    ensure!(folder.is_dir() || !folder.exists(), "it is a file, and OTF2 needs a folder");
    let is_new = !folder.exists();
    fs::create_dir_all(folder)?;
    write_in(plan, folder).inspect_err(|_| {
        if is_new {
            let _ = fs::remove_dir(folder);
        }
    })
}

fn write_in(plan: &Plan, folder: &Path) -> Result<PathBuf> {
    let targets = ["traces", "traces.def", "traces.otf2"].map(|name| folder.join(name));
    let [events, definitions, anchor] = &targets;
    refuse_unless_ours(&targets, anchor)?;
    let draft = Draft::beside(anchor)?;
    fs::create_dir(draft.path(events))?;
    let mut archive = Archive {
        folder: draft.path(events),
        definitions: Definitions::new(),
        open: Vec::new(),
        locations: 0,
        node: 0,
        process: 0,
        end: 0,
        event: Vec::new(),
    };
    stream(plan, draft.scratch(), |item| archive.take(item))?;
    archive.close_locations()?;
    ensure!(archive.locations > 0, "the run has neither power nor traced calls");
    let count =
        archive.definitions.write(&draft.path(definitions), archive.end, plan.unix_start)?;
    fs::write(draft.path(anchor), anchor_file(plan, archive.locations, count))?;
    draft.commit(&targets)?;
    Ok(anchor.clone())
}

fn anchor_file(plan: &Plan, locations: u64, definitions: u64) -> Vec<u8> {
    const VERSIONS: [u8; 5] = [3, 2, 3, 0, 2];
    const PLAIN_FILES: [Field; 2] = [Byte(1), Byte(1)];
    let mut bytes = [&encoding::OPENING[..], b"OTF2\0", &VERSIONS].concat();
    let chunks = [encoding::EVENT_CHUNK_BYTES, encoding::DEFINITION_CHUNK_BYTES];
    put(&mut bytes, &chunks.map(|size| Plain(size as u64)));
    put(&mut bytes, &PLAIN_FILES);
    put(&mut bytes, &[Plain(locations), Plain(definitions)]);
    put(&mut bytes, &[Text(""), Text(&plan.title()), Text(&plan.notes.join(" "))]);
    // No properties, the trace's id, then no snapshots and no thumbnails.
    bytes.extend([0; 4]);
    put(&mut bytes, &[Plain(unique_number()), Plain(0)]);
    [&bytes[..], &encoding::CLOSING, &[0]].concat()
}

/// A location whose events are being written.
struct Location {
    name: String,
    /// `None` for a thread.
    metric: Option<u64>,
    events: ChunkFile,
}

/// An archive that is being written, a location or two at a time.
struct Archive {
    folder: PathBuf,
    definitions: Definitions,
    /// A thread, or a track's power and energy.
    open: Vec<Location>,
    locations: u64,
    node: u64,
    process: u64,
    end: Nanos,
    event: Vec<u8>,
}

impl Archive {
    fn take(&mut self, item: TraceItem) -> io::Result<()> {
        if matches!(item, TraceItem::Node(_) | TraceItem::Track(_) | TraceItem::Thread(_)) {
            self.close_locations()?;
        }
        match item {
            TraceItem::Node(node) => {
                self.end = self.end.max(node.span.end);
                self.node = self.definitions.node(node.host);
                self.process =
                    self.definitions.process(&format!("{} sensors", node.host), self.node);
                Ok(())
            }
            TraceItem::Track(track) => {
                let metrics =
                    [("power", "W", Mode::SinceLastValue), ("energy", "J", Mode::SinceStart)];
                for (quantity, unit, mode) in metrics {
                    let name = track.label(quantity);
                    let metric =
                        self.definitions.metric(&name, unit, mode, self.locations, self.node);
                    self.open_location(name, Some(metric))?;
                }
                self.value(1, track.node.span.start, 0.0)
            }
            TraceItem::Step { track, step, joules_so_far } => {
                let watts = step.watts().unwrap_or(f64::NAN);
                // A value holds back to the one before it, so the first step needs a start.
                if step.span.start == track.node.span.start {
                    self.value(0, step.span.start, watts)?;
                }
                self.value(0, step.span.end, watts)?;
                self.value(1, step.span.end, joules_so_far)
            }
            TraceItem::Thread(thread) => {
                if thread.opens_process {
                    self.process = self.definitions.process(&thread.process_name(), self.node);
                }
                self.open_location(format!("thread {}", thread.number), None)
            }
            TraceItem::Enter { path, span, energy, .. } => {
                self.edge(ENTER, span.start, path, energy)
            }
            TraceItem::Leave { path, time, .. } => self.edge(LEAVE, time, path, None),
        }
    }

    fn edge(
        &mut self,
        kind: Field,
        time: Nanos,
        path: &str,
        energy: Option<CallEnergy>,
    ) -> io::Result<()> {
        self.event.clear();
        put(&mut self.event, &[TIME, Plain(time)]);
        if let Some(CallEnergy { joules, error }) = energy {
            let values = self.definitions.call_attributes().into_iter().zip([joules, error]);
            let fields = values
                .flat_map(|(attribute, value)| [Packed(attribute), DOUBLE, Plain(value.to_bits())]);
            let fields: Vec<_> = [Packed(2)].into_iter().chain(fields).collect();
            put_record(&mut self.event, ATTRIBUTE_LIST, &fields);
        }
        put(&mut self.event, &[kind, Packed(self.definitions.region(path))]);
        self.open[0].events.add(&self.event)
    }

    fn value(&mut self, which: usize, time: Nanos, value: f64) -> io::Result<()> {
        let location = &mut self.open[which];
        let metric = Packed(location.metric.unwrap_or(encoding::UNDEFINED));
        self.event.clear();
        put(&mut self.event, &[TIME, Plain(time)]);
        put_record(&mut self.event, METRIC, &[metric, Byte(1), DOUBLE, Packed(value.to_bits())]);
        location.events.add(&self.event)
    }

    fn open_location(&mut self, name: String, metric: Option<u64>) -> io::Result<()> {
        let file = |extension| self.folder.join(format!("{}.{extension}", self.locations));
        ChunkFile::create(&file("def"))?.finish()?;
        self.open.push(Location { name, metric, events: ChunkFile::create(&file("evt"))? });
        self.locations += 1;
        Ok(())
    }

    fn close_locations(&mut self) -> io::Result<()> {
        for Location { name, metric, events } in self.open.drain(..) {
            let kind = metric.map_or(LocationKind::Thread, |_| LocationKind::Metric);
            self.definitions.location(&name, kind, events.finish()?, self.process);
        }
        Ok(())
    }
}
