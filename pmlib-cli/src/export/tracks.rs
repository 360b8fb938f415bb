//! Turns a run into tracks of power and threads of calls, each of them whole and in order of time.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use anyhow::Result;
use pmlib_core::internal::power::{Step, StepSum};
use pmlib_core::internal::recording::{Event, Header, NodeRecording};
use pmlib_core::internal::samples::StreamDomain;
use pmlib_core::internal::time::{Nanos, Span};

use super::Names;
use super::call_energy::{CallEnergy, EnergyCurve};
use super::plan::Plan;
use super::sorter::{Sorted, Sorter};
use crate::output::{Progress, process_name};

/// What a format is given: a node, its tracks, its threads, then the next node.
/// Times count from the start of the run.
pub enum TraceItem<'a> {
    Node(&'a TraceNode<'a>),
    Track(&'a PowerTrack<'a>),
    /// The next step of the track. Its steps cover the node's time with no holes.
    Step {
        track: &'a PowerTrack<'a>,
        step: Step,
        joules_so_far: f64,
    },
    Thread(&'a Thread<'a>),
    /// `level` counts the thread's other calls that are open.
    Enter {
        path: &'a str,
        span: Span,
        level: usize,
        /// The whole node's, if the call is long enough.
        energy: Option<CallEnergy>,
        /// Those of the total, and `shared` if other threads' calls may have the same energy.
        flags: &'a [&'static str],
    },
    Leave {
        path: &'a str,
        time: Nanos,
        level: usize,
    },
}

/// A node, placed on the export's time axis.
pub struct TraceNode<'a> {
    /// Among the plan's nodes.
    pub index: usize,
    pub host: &'a str,
    pub span: Span,
    pub monotonic_start: Nanos,
    pub simulated: bool,
}

/// A node's total, or one of its domains.
pub struct PowerTrack<'a> {
    pub node: &'a TraceNode<'a>,
    /// `None` for the total.
    pub domain: Option<&'a StreamDomain>,
    /// In the report's words: `simulated`, `integrated`, `partial`.
    pub flags: Vec<&'static str>,
    /// How many domains are summed in it.
    members: usize,
}

impl PowerTrack<'_> {
    pub fn name(&self) -> &str {
        self.domain.map_or("total", |domain| &domain.name)
    }

    /// A name that carries all that a reader must know: `cpu power (inside node, simulated)`.
    pub fn label(&self, quantity: &str) -> String {
        let place = self.domain.map(|domain| match &domain.inside {
            _ if domain.in_total => "in total".to_owned(),
            Some(outer) => format!("inside {outer}"),
            None => "beside total".to_owned(),
        });
        let remarks: Vec<_> = place.as_deref().into_iter().chain(self.flags.clone()).collect();
        match remarks.join(", ") {
            remarks if remarks.is_empty() => format!("{} {quantity}", self.name()),
            remarks => format!("{} {quantity} ({remarks})", self.name()),
        }
    }
}

/// A thread that has traced calls.
pub struct Thread<'a> {
    pub node: &'a TraceNode<'a>,
    pub process: &'a Header,
    pub number: u64,
    /// It is the first of its process's threads to be given.
    pub opens_process: bool,
}

impl Thread<'_> {
    pub fn process_name(&self) -> String {
        format!("{} {}", self.process.program, process_name(self.process))
    }
}

/// A step is `[track, start, end, member of the track, joules]`, and a call is
/// `[thread's key, start, depth, end, path]`, so that a call sorts before those inside it.
type Record = [u64; 5];

/// What a node's calls have in common.
struct NodeCalls {
    paths: Vec<String>,
    curve: EnergyCurve,
    flags: Vec<&'static str>,
    /// When each thread's first call began, and when its last ended. Each is sorted.
    starts: Vec<Nanos>,
    ends: Vec<Nanos>,
}

impl NodeCalls {
    fn flags_of(&self, call: Span, has_energy: bool) -> Vec<&'static str> {
        let begun = self.starts.partition_point(|&start| start < call.end);
        let is_shared = begun > 1 + self.ends.partition_point(|&end| end <= call.start);
        let all = self.flags.iter().copied().chain(is_shared.then_some("shared"));
        all.filter(|&flag| has_energy || flag == "simulated").collect()
    }
}

/// The total's track. Each domain's follows, and then come the threads.
const TOTAL: u64 = 0;

fn thread_key(process: usize, thread: usize) -> u64 {
    (process as u64 + 1) << 32 | u64::from(thread as u32)
}

/// Gives the whole run to `take`. What doesn't fit in memory is sorted in the folder `scratch`.
pub fn stream(
    plan: &Plan,
    scratch: &Path,
    mut take: impl FnMut(TraceItem) -> io::Result<()>,
) -> Result<()> {
    let mut progress = Progress::default();
    for (index, (recording, planned)) in plan.run.nodes().zip(&plan.nodes).enumerate() {
        progress.update(&planned.host, index as f64 / plan.nodes.len() as f64);
        let recording = recording?;
        // A job that is still running has grown since the plan was made.
        let node = TraceNode {
            index,
            host: &planned.host,
            span: Span::new(planned.delay, planned.delay + planned.monotonic.length()),
            monotonic_start: planned.monotonic.start,
            simulated: recording.processes.iter().any(|process| process.header.simulated),
        };
        let (mut records, mut calls) = sort(&recording, &node, scratch)?;
        take(TraceItem::Node(&node))?;
        for (key, track) in (TOTAL..).zip(tracks_of(&recording, &node)) {
            let feeds_calls = key == TOTAL && !calls.paths.is_empty();
            if feeds_calls {
                calls.flags.clone_from(&track.flags);
            }
            if track.members > 0 {
                give_track(&track, key, &mut records, &mut |item| {
                    if feeds_calls && let TraceItem::Step { step, .. } = &item {
                        calls.curve.add(*step);
                    }
                    take(item)
                })?;
            }
        }
        let mut last_process = None;
        while let Some([key, ..]) = records.peek() {
            let process = (key >> 32) as usize - 1;
            let thread = Thread {
                node: &node,
                process: &recording.processes[process].header,
                number: u64::from(key as u32),
                opens_process: last_process != Some(process),
            };
            last_process = Some(process);
            give_thread(&thread, key, &mut records, &calls, &mut take)?;
        }
    }
    Ok(())
}

fn tracks_of<'a>(recording: &'a NodeRecording, node: &'a TraceNode) -> Vec<PowerTrack<'a>> {
    let domains = || recording.streams.iter().flat_map(|stream| &stream.domains);
    let in_total = || domains().filter(|domain| domain.in_total);
    let flags = |integrated, partial| {
        let all = [("simulated", node.simulated), ("integrated", integrated), ("partial", partial)];
        all.into_iter().filter_map(|(flag, holds)| holds.then_some(flag)).collect()
    };
    let is_partial = recording.processes.iter().any(|process| process.header.partial);
    let total = PowerTrack {
        node,
        domain: None,
        flags: flags(in_total().any(|domain| domain.integrated), is_partial),
        members: in_total().count(),
    };
    let each = domains().map(|domain| PowerTrack {
        node,
        domain: Some(domain),
        flags: flags(domain.integrated, false),
        members: 1,
    });
    std::iter::once(total).chain(each).collect()
}

/// The node's steps and calls.
fn sort(
    recording: &NodeRecording,
    node: &TraceNode,
    scratch: &Path,
) -> Result<(Sorted<5>, NodeCalls)> {
    let (mut sorter, mut fault) = (Sorter::new(scratch), None);
    let mut push = |record: Record| {
        if fault.is_none() {
            fault = sorter.push(record).err();
        }
    };
    let window = Span::new(node.monotonic_start, node.monotonic_start + node.span.length());
    let on_axis =
        |time: Nanos| time.clamp(window.start, window.end) - window.start + node.span.start;

    // By stream and domain: its track, and its place among the total's members.
    let (mut tracks, mut members) = (TOTAL + 1.., 0..);
    let mut place = |domain: &StreamDomain| {
        (tracks.next().unwrap_or(0), if domain.in_total { members.next() } else { None })
    };
    let streams = || recording.streams.iter();
    let places: Vec<Vec<_>> =
        streams().map(|it| it.domains.iter().map(&mut place).collect()).collect();
    let records_of = |stream: usize, domain: usize, step: Step| {
        let (track, member) = places[stream][domain];
        let record = move |(track, member)| {
            let Step { span, joules, .. } = step.within(window)?;
            Some([track, on_axis(span.start), on_axis(span.end), member, joules?.to_bits()])
        };
        [Some((track, 0)), member.map(|it| (TOTAL, it))].into_iter().flatten().filter_map(record)
    };

    recording.replay_power(|stream, domain, step| {
        records_of(stream, domain, step).for_each(&mut push)
    })?;
    let (mut paths, mut threads) = (Names::default(), HashMap::new());
    recording.replay(|event| match event {
        Event::Calls { process, calls } => {
            let numbers: Vec<_> = calls.paths.iter().map(|path| paths.number(path)).collect();
            for call in calls.calls.iter().filter(|call| call.span.start <= window.end) {
                let (start, end) = (on_axis(call.span.start), on_axis(call.span.end));
                let key = thread_key(process, call.thread);
                let life = threads.entry(key).or_insert((start, end));
                *life = (life.0.min(start), life.1.max(end));
                push([key, start, call.depth as u64, end, numbers[call.path]]);
            }
        }
        Event::Sample { .. } | Event::Series { .. } => {}
    })?;
    let (mut starts, mut ends): (Vec<_>, Vec<_>) = threads.into_values().unzip();
    starts.sort_unstable();
    ends.sort_unstable();
    let curve = EnergyCurve::new(&recording.streams, node.span.start);
    let calls = NodeCalls { paths: paths.list, curve, flags: Vec::new(), starts, ends };
    Ok((fault.map_or_else(|| sorter.finish(), Err)?, calls))
}

fn give_track(
    track: &PowerTrack,
    key: u64,
    records: &mut Sorted<5>,
    take: &mut impl FnMut(TraceItem) -> io::Result<()>,
) -> io::Result<()> {
    take(TraceItem::Track(track))?;
    // The steps come in the order in which they start, so no member lags.
    let mut sum = StepSum::new(track.members, track.node.span.start).queuing(track.members);
    let (mut ready, mut joules_so_far) = (Vec::new(), 0.0);
    loop {
        let record = records.next_if(|record| record[0] == key)?;
        if let Some([_, start, end, member, joules]) = record {
            let step = Step::measured(Span::new(start, end), f64::from_bits(joules));
            sum.add(member as usize, step, |step| ready.push(step));
        } else {
            sum.finish(track.node.span.end, |step| ready.push(step));
        }
        for step in ready.drain(..) {
            joules_so_far += step.joules.unwrap_or(0.0);
            take(TraceItem::Step { track, step, joules_so_far })?;
        }
        if record.is_none() {
            return Ok(());
        }
    }
}

/// Whatever the recording holds, every call that is entered is left, innermost first.
fn give_thread(
    thread: &Thread,
    key: u64,
    records: &mut Sorted<5>,
    calls: &NodeCalls,
    take: &mut impl FnMut(TraceItem) -> io::Result<()>,
) -> io::Result<()> {
    take(TraceItem::Thread(thread))?;
    // The depth, end and path of each call that has been entered.
    let mut open = Vec::<(u64, Nanos, &str)>::new();
    loop {
        let record = records.next_if(|record| record[0] == key)?;
        let is_over = |&mut (outer_depth, outer_end, _): &mut (u64, Nanos, &str)| {
            record.is_none_or(|[_, start, depth, end, _]| {
                outer_end <= start && (outer_depth >= depth || outer_end < end)
            })
        };
        while let Some((_, time, path)) = open.pop_if(is_over) {
            take(TraceItem::Leave { path, time, level: open.len() })?;
        }
        let Some([_, start, depth, end, path]) = record else { return Ok(()) };
        let span = Span::new(start, open.last().map_or(end, |outer| end.min(outer.1)));
        let (path, energy) = (&calls.paths[path as usize], calls.curve.during(span));
        let flags = &calls.flags_of(span, energy.is_some());
        take(TraceItem::Enter { path, span, level: open.len(), energy, flags })?;
        open.push((depth, span.end, path));
    }
}
