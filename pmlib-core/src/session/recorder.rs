//! Gathers what this process adds to the recording.

use std::collections::HashMap;
use std::path::PathBuf;

use super::file_writer::FileWriter;
use crate::clock::{Nanos, SECOND};
use crate::marks::Collector;
use crate::process::Header;
use crate::recording::{Call, Calls, Record, Series, SeriesKind};
use crate::sharing::Receipt;

/// The header is repeated, so that damage to one doesn't cost the whole recording.
const HEADER_EVERY: Nanos = 600 * SECOND;
const CALLS_PER_RECORD: usize = 4096;

/// Encodes records as frames, and keeps them until the next flush.
pub struct Recorder {
    header: Header,
    process: u64,
    work: Vec<Series>,
    frames: Vec<u8>,
    last_header: Nanos,
    pub file_writer: FileWriter,
}

impl Recorder {
    pub fn start(header: &Header, process: u64, path: PathBuf) -> Self {
        let mut recorder = Self {
            header: header.clone(),
            process,
            work: Vec::new(),
            frames: Vec::new(),
            last_header: header.start,
            file_writer: FileWriter::start(path),
        };
        recorder.put_header();
        recorder
    }

    pub fn put(&mut self, process: u64, record: Record) {
        if let Err(error) = record.put(process, &mut self.frames) {
            self.file_writer.fail(error.to_string());
        }
    }

    pub fn put_header(&mut self) {
        self.put(self.process, Record::Header(&self.header.clone()));
    }

    /// Takes the traced calls and the work done so far.
    pub fn note_progress(&mut self, collector: &mut Collector, at_the_end: bool) {
        for traced in collector.take_traced(at_the_end).chunks(CALLS_PER_RECORD) {
            let (mut record, mut places) = (Calls::default(), HashMap::new());
            for call in traced {
                let path = *places.entry(call.region).or_insert_with(|| {
                    record.paths.push(collector.path(call.region).to_owned());
                    record.paths.len() - 1
                });
                record.calls.push(Call {
                    thread: call.row,
                    path,
                    depth: call.depth,
                    span: call.span,
                });
            }
            self.put(self.process, Record::Calls(&record));
        }
        for (unit, amount) in &collector.work {
            let point = (collector.life.end, *amount);
            match self.work.iter_mut().find(|series| series.name == *unit) {
                Some(series) => series.points.push(point),
                None => self.work.push(Series {
                    kind: SeriesKind::Work,
                    name: unit.clone(),
                    points: vec![point],
                }),
            }
        }
    }

    /// Hands all that was gathered to the writer's thread.
    pub fn flush(&mut self, now: Nanos, receipt: Option<Receipt>) {
        for series in std::mem::take(&mut self.work) {
            self.put(self.process, Record::Series(&series));
        }
        if now > self.last_header + HEADER_EVERY {
            self.put_header();
            self.last_header = now;
        }
        self.file_writer.send(std::mem::take(&mut self.frames), receipt);
    }
}
