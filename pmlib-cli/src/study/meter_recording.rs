//! Writes an external meter's log as a recording.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pmlib_core::Coverage;
use pmlib_core::internal::{
    Batch, DomainSet, Ending, Header, Nanos, Record, Role, SECOND, Sample, Stream, StreamDomain,
    Timing, Writer, unique_number,
};

use super::meter_log::{Kind, Log};
use crate::recordings::IMPORTED;

const STREAM: &str = "meter";
const SCOPE: &str = "The node here is whatever the meter is wired to.";
const SAMPLES_PER_BATCH: usize = 4096;
/// Where the log starts on the recording's clock, on which 0 means "none".
const ORIGIN: Nanos = SECOND;
/// Beyond these, the recording's whole nanoseconds and microjoules would overflow.
const MOST_SECONDS: f64 = 1e9;
const MOST_JOULES: f64 = 1e13;

/// Where the log comes from.
pub struct Source<'a> {
    /// It stands where a node's host name would.
    pub name: &'a str,
    pub file_name: &'a str,
    /// Seconds since 1970 at the first reading.
    pub unix_start: f64,
}

fn nanos(seconds: f64) -> Nanos {
    (seconds * 1e9).round() as Nanos
}

fn micros(value: f64) -> u64 {
    (value * 1e6).round() as u64
}

/// Returns the file, which is a new one.
pub fn write(log: &Log, source: &Source, folder: &Path) -> Result<PathBuf> {
    let joules = log.trace.points().last().map_or(0.0, |point| point.joules);
    ensure!(
        log.trace.end() - log.trace.start() < MOST_SECONDS && joules < MOST_JOULES,
        "the log covers more than 30 years or 10 TJ: check its units, and give --unit"
    );
    let header = header(log, source);
    let path = Writer::path(folder, &header.run, &header.host);
    let written = write_records(log, &header, &path);
    if written.is_err() {
        // Half a recording would pass for the folder's latest run.
        let _ = std::fs::remove_file(&path);
    }
    written.with_context(|| format!("can't write {}", path.display()))?;
    Ok(path)
}

fn header(log: &Log, source: &Source) -> Header {
    let spacing = nanos(log.trace.interval().unwrap_or(1.0)).max(1);
    let points = log.trace.points().windows(2);
    let powers =
        points.map(|pair| (pair[1].joules - pair[0].joules) / (pair[1].seconds - pair[0].seconds));
    let domain = StreamDomain {
        name: STREAM.to_owned(),
        inside: None,
        in_total: true,
        part: None,
        ceiling_watts: (powers.fold(0.0, f64::max) * 2.0).ceil() as u64,
        quantum_microjoules: micros(log.joules_resolution),
        integrated: log.kind != Kind::EnergyTotal,
    };
    let stream = Stream {
        id: STREAM.to_owned(),
        description: format!("external meter, from {}", source.file_name),
        spacing,
        domains: vec![domain],
        ..Stream::default()
    };
    Header {
        run: format!("{IMPORTED}{:012x}", unique_number() >> 16),
        host: source.name.to_owned(),
        // Reports count a host and boot once: so one log imported twice, but not two meters' logs.
        boot: format!("import-{:08x}", checksum(log)),
        role: Role::Monitor,
        program: source.file_name.to_owned(),
        start: ORIGIN,
        unix_start: nanos(source.unix_start),
        coverage: Some(Coverage::Node),
        streams: vec![stream],
        notes: [&[SCOPE.to_owned()], &log.notes[..]].concat(),
        ..Header::default()
    }
}

fn checksum(log: &Log) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for point in log.trace.points() {
        hasher.update([point.seconds, point.joules].map(f64::to_le_bytes).as_flattened());
    }
    hasher.finalize()
}

fn write_records(log: &Log, header: &Header, path: &Path) -> std::io::Result<()> {
    let (mut writer, mut frames, process) = (Writer::open(path)?, Vec::new(), unique_number());
    let mut put = |record: Record| {
        frames.clear();
        record.put(process, &mut frames).and_then(|()| writer.append(&frames))
    };
    put(Record::Header(header))?;
    let (points, mut latest) = (log.trace.points(), 0);
    for first in (0..points.len()).step_by(SAMPLES_PER_BATCH) {
        let follows = latest;
        let sample = |index: usize| {
            let (before, point) = (points[index.saturating_sub(1)], points[index]);
            latest = (ORIGIN + nanos(point.seconds - log.trace.start())).max(latest + 1);
            Sample {
                timing: Timing::exactly(latest),
                gaps: DomainSet((index == 0 || point.gaps != before.gaps).into()),
                microjoules: vec![micros(point.joules) - micros(before.joules)],
                microwatts: vec![log.watts.get(index).map(|&watts| micros(watts.into()))],
                ..Sample::default()
            }
        };
        let samples: Vec<_> =
            (first..points.len().min(first + SAMPLES_PER_BATCH)).map(sample).collect();
        put(Record::Samples(Batch {
            stream: STREAM,
            sampler: process,
            follows,
            samples: &samples,
        }))?;
    }
    put(Record::Ending(&Ending { at: latest, is_whole: true, notes: Vec::new() }))
}
