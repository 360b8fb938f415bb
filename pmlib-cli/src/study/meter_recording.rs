//! Writes an external meter's log as a recording.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pmlib_core::internal::host::unique_number;
use pmlib_core::internal::recording::{Batch, Ending, Header, Record, Role, Writer};
use pmlib_core::internal::samples::{DomainSet, Sample, Stream, StreamDomain, Timing};
use pmlib_core::internal::time::{Nanos, SECOND};

use super::meter_log::{Log, LogDomain, ReadingKind};
use crate::recordings::IMPORTED;

const SCOPE: &str = "The node here is whatever the meter is wired to.";
/// A recorded node has at most this many streams, and each domain has one for its own times.
const DOMAINS_PER_NODE: usize = 256;
const SAMPLES_PER_BATCH: usize = 4096;
/// Where the log starts on the recording's clock, on which 0 means "none".
const ORIGIN: Nanos = SECOND;
/// Beyond these, the recording's whole nanoseconds and microjoules would overflow.
const MOST_SECONDS: f64 = 1e9;
const MOST_JOULES: f64 = 1e13;

/// Where the log comes from.
pub struct LogSource<'a> {
    /// It stands where a node's host name would.
    pub name: &'a str,
    pub file_name: &'a str,
    /// Of the file's bytes, from [`Checksummed`].
    pub file_checksum: u32,
    /// Seconds since 1970 at the first reading.
    pub unix_start: f64,
}

/// A reader that adds what passes through it to a checksum.
pub struct Checksummed<'a>(pub &'a mut dyn Read, pub &'a mut crc32fast::Hasher);

impl Read for Checksummed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1.update(&buffer[..length]))
    }
}

fn nanos(seconds: f64) -> Nanos {
    (seconds * 1e9).round() as Nanos
}

fn micros(value: f64) -> u64 {
    (value * 1e6).round() as u64
}

/// Returns the files, which are new ones: one for each node.
pub fn write(log: &Log, source: &LogSource, folder: &Path) -> Result<Vec<PathBuf>> {
    let joules: f64 = log.domains.iter().map(|domain| domain.trace.total_joules()).sum();
    let seconds = log.domains[0].trace.end() - log.start();
    ensure!(
        seconds < MOST_SECONDS && joules < MOST_JOULES,
        "the log covers more than 30 years or 10 TJ: check the units of its columns"
    );
    let run = format!("{IMPORTED}{:012x}", unique_number() >> 16);
    let mut paths = Vec::new();
    for (node, domains) in log.domains.chunks(DOMAINS_PER_NODE).enumerate() {
        let host = if node == 0 {
            source.name.to_owned()
        } else {
            format!("{}-{}", source.name, node + 1)
        };
        let header = Header { run: run.clone(), host, ..header(log, domains, source) };
        let path = Writer::path(folder, &header.run, &header.host);
        paths.push(path.clone());
        if let Err(error) = write_node(domains, &header, &path) {
            // Half a recording would pass for the folder's latest run.
            paths.iter().for_each(|path| drop(std::fs::remove_file(path)));
            return Err(error).with_context(|| format!("can't write {}", path.display()));
        }
    }
    Ok(paths)
}

fn header(log: &Log, domains: &[LogDomain], source: &LogSource) -> Header {
    let spacing_of = |domain: &LogDomain| domain.trace.interval().unwrap_or(1.0);
    let usual = spacing_of(&log.domains[0]);
    let stream = |domain: &LogDomain| {
        let points = domain.trace.points().windows(2);
        let powers = points
            .map(|pair| (pair[1].joules - pair[0].joules) / (pair[1].seconds - pair[0].seconds));
        // Devices that were polled together are one source in the report.
        let spacing = Some(spacing_of(domain)).filter(|it| (it / usual - 1.0).abs() > 0.25);
        Stream {
            id: domain.name.clone(),
            description: format!("external meter, from {}", source.file_name),
            spacing: nanos(spacing.unwrap_or(usual)).max(1),
            domains: vec![StreamDomain {
                name: domain.name.clone(),
                inside: domain.inside.clone(),
                in_total: domain.in_total,
                part: domain.part,
                ceiling_watts: (powers.fold(0.0, f64::max) * 2.0).ceil() as u64,
                quantum_microjoules: micros(domain.joules_resolution),
                integrated: log.kind != ReadingKind::EnergyTotal,
            }],
            ..Stream::default()
        }
    };
    let series_id = |domain: &LogDomain| {
        format!("{} {:08x} {}", source.name, source.file_checksum, domain.origin)
    };
    Header {
        // Reports count a host and boot once. With a checksum as the boot, a log that was imported
        // twice counts once, and two meters' logs both count.
        boot: format!("import-{:08x}", checksum(domains)),
        role: Role::Monitor,
        program: source.file_name.to_owned(),
        start: ORIGIN,
        unix_start: nanos(source.unix_start),
        coverage: Some(log.coverage),
        partial: log.is_partial,
        streams: domains.iter().map(stream).collect(),
        log_series: domains.iter().map(series_id).collect(),
        notes: [&[SCOPE.to_owned()], &log.notes[..]].concat(),
        ..Header::default()
    }
}

fn checksum(domains: &[LogDomain]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for point in domains.iter().flat_map(|domain| domain.trace.points()) {
        hasher.update([point.seconds, point.joules].map(f64::to_le_bytes).as_flattened());
    }
    hasher.finalize()
}

fn write_node(domains: &[LogDomain], header: &Header, path: &Path) -> io::Result<()> {
    let (mut writer, mut frames, process) = (Writer::open(path)?, Vec::new(), unique_number());
    let mut put = |record: Record| {
        frames.clear();
        record.put(process, &mut frames).and_then(|()| writer.append(&frames))
    };
    put(Record::Header(header))?;
    let mut end = Nanos::MAX;
    for domain in domains {
        let (points, mut latest) = (domain.trace.points(), 0);
        for first in (0..points.len()).step_by(SAMPLES_PER_BATCH) {
            let follows = latest;
            let sample = |index: usize| {
                let (before, point) = (points[index.saturating_sub(1)], points[index]);
                let watts = domain.watts.get(index).filter(|watts| !watts.is_nan());
                latest = (ORIGIN + nanos(point.seconds - domain.trace.start())).max(latest + 1);
                Sample {
                    timing: Timing::exactly(latest),
                    gaps: DomainSet((index == 0 || point.gaps != before.gaps).into()),
                    microjoules: vec![micros(point.joules) - micros(before.joules)],
                    microwatts: vec![watts.map(|&watts| micros(watts.into()))],
                    ..Sample::default()
                }
            };
            let samples: Vec<_> =
                (first..points.len().min(first + SAMPLES_PER_BATCH)).map(sample).collect();
            let stream = &domain.name;
            put(Record::Samples(Batch { stream, sampler: process, follows, samples: &samples }))?;
        }
        end = end.min(latest);
    }
    put(Record::Ending(&Ending { at: end, is_whole: true, notes: Vec::new() }))
}
