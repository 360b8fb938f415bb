//! A copy of an Extrae trace with our power and energy added.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pmlib_core::internal::power::Step;
use pmlib_core::internal::time::{MILLISECOND, Nanos, Span, seconds};

use super::events::{CLOCK, Events, Place};
use super::files::{Files, draft_of, files_of};
use super::parse::{self, LineReader, NodeClock};
use crate::export::plan::{Plan, PlannedNode};
use crate::export::tracks::{TraceItem, stream};
use crate::output::{number, some_of};

/// A task's clock events that disagree by more than this are of no clock that we could follow.
const MOST_DRIFT: Nanos = 10 * MILLISECOND;

/// How one of our nodes lies in the trace.
#[derive(Clone, Copy)]
struct Match {
    place: Place,
    /// What both cover, on our export's axis.
    window: Span,
    /// Where that starts in the trace.
    start: Nanos,
}

impl Match {
    fn in_trace(&self, time: Nanos) -> Nanos {
        time - self.window.start + self.start
    }
}

/// An Extrae trace that has been found to be of the same run.
pub struct Original {
    files: Files,
    tick: Nanos,
    /// For each of the plan's nodes.
    matches: Vec<Option<Match>>,
}

fn open(path: &Path) -> Result<BufReader<File>> {
    ensure!(path.metadata()?.is_file(), "it is not a plain file");
    Ok(BufReader::with_capacity(1 << 16, File::open(path)?))
}

impl Original {
    /// Adds to the plan's notes what is left without power.
    pub fn of(trace: &Path, plan: &mut Plan) -> Result<Self> {
        let is_packed = trace.extension().is_some_and(|extension| extension == "gz");
        ensure!(!is_packed, "{} is compressed; unpack it with `gunzip -k`", trace.display());
        let files = files_of(trace);
        let [records, _, names] = &files;
        let survey = open(records)
            .and_then(parse::survey)
            .with_context(|| format!("can't use {}", records.display()))?;
        let hosts = open(names)
            .and_then(parse::node_names)
            .with_context(|| format!("can't take the trace's hosts from {}", names.display()))?;
        ensure!(
            hosts.len() == survey.clocks.len(),
            "{} names {} nodes, but the trace has {}; is it another trace's?",
            names.display(),
            hosts.len(),
            survey.clocks.len()
        );

        let (mut matches, mut unmatched) = (vec![None; plan.nodes.len()], Vec::new());
        let (mut least_covered, ours) = (1.0_f64, Hosts::of(&plan.nodes));
        for (host, clock) in hosts.iter().zip(&survey.clocks) {
            let Some(index) = ours.find(host).filter(|&index| matches[index].is_none()) else {
                unmatched.push(host);
                continue;
            };
            let found = line_up(&plan.nodes[index], *clock, survey.length)
                .with_context(|| format!("can't line up {} on {host}", records.display()))?;
            least_covered = least_covered.min(found.window.length() as f64 / survey.length as f64);
            matches[index] = Some(found);
        }
        if unmatched.len() == hosts.len() {
            bail!(
                "the hosts don't match: the trace is of {}, and the recording of {}",
                some_of(&unmatched),
                some_of(plan.nodes.iter().map(|node| &node.host))
            );
        } else if !unmatched.is_empty() {
            plan.notes.push(format!("The recording has no power for {}.", some_of(&unmatched)));
        }
        if least_covered < 0.95 {
            let share = number::percent(least_covered);
            plan.notes
                .push(format!("On some node the recording covers only {share} of the trace."));
        }
        Ok(Self { files, tick: survey.tick, matches })
    }

    /// Returns the path of the new `.prv` file.
    pub fn write_with_power(&self, plan: &Plan, base: &Path) -> Result<PathBuf> {
        let files = files_of(base);
        for (new, old) in files.iter().zip(&self.files) {
            let is_same = new.canonicalize().is_ok_and(|new| old.canonicalize().ok() == Some(new));
            ensure!(!is_same, "that is the original trace; choose another name with -o");
        }
        let draft = draft_of(&files)?;
        let (mut events, mut current) = (Events::new(draft.scratch()), None::<Match>);
        stream(plan, draft.scratch(), |item| match (item, current) {
            (TraceItem::Node(node), _) => {
                current = self.matches[node.index];
                events.places.extend(current.map(|found| found.place));
                Ok(())
            }
            (TraceItem::Track(track), Some(found)) => events.start_track(track, found.start),
            (TraceItem::Step { step, .. }, Some(found)) => {
                let Some(step) = step.within(found.window) else { return Ok(()) };
                let span =
                    Span::new(found.in_trace(step.span.start), found.in_trace(step.span.end));
                events.step(Step { span, ..step }, found.in_trace(found.window.end))
            }
            _ => Ok(()),
        })?;

        let ([records, labels, names], [old_records, old_labels, old_names]) =
            (&files, &self.files);
        let reading =
            |path: &Path| open(path).with_context(|| format!("can't read {}", path.display()));
        draft.write(labels, |out| {
            if old_labels.exists() {
                io::copy(&mut reading(old_labels)?, out)?;
                writeln!(out, "\n")?;
            }
            Ok(events.write_labels(&plan.title(), out)?)
        })?;
        draft.write(names, |out| Ok(io::copy(&mut reading(old_names)?, out).map(drop)?))?;
        draft.write(records, |out| {
            let (mut lines, mut events) =
                (LineReader::new(reading(old_records)?), events.in_order()?);
            while let Some(line) = lines.next_line()? {
                if let Some(time) = parse::time_of(line)? {
                    events.write_before(time, self.tick, out)?;
                }
                out.write_all(line)?;
                out.write_all(b"\n")?;
            }
            Ok(events.write_before(u64::MAX, self.tick, out)?)
        })?;
        draft.commit(&files)?;
        Ok(records.clone())
    }
}

fn line_up(node: &PlannedNode, clock: Option<NodeClock>, length: Nanos) -> Result<Match> {
    let clock = clock.with_context(|| {
        format!("it has no clock event ({CLOCK}); give the whole trace, neither cut nor filtered")
    })?;
    let cure = "check that both are of one run, and that EXTRAE_USE_POSIX_CLOCK is not 0";
    ensure!(
        clock.drift <= MOST_DRIFT.into(),
        "the clocks don't match: the trace's clock events disagree by {}; {cure}",
        number::seconds(clock.drift as f64 / 1e9)
    );
    let (ours, theirs) = (node.monotonic, clock.origin..clock.origin + i128::from(length));
    let clamped = |time: i128| time.clamp(ours.start.into(), ours.end.into()) as Nanos;
    let both = Span::new(clamped(theirs.start), clamped(theirs.end));
    // Runs that only follow each other on a node may touch, but no more.
    ensure!(
        2 * both.length() > length.min(ours.length()),
        "the clocks don't match: the trace runs from {:.3} to {:.3} s after the node's boot, and \
         the recording from {:.3} to {:.3} s; {cure}",
        theirs.start as f64 / 1e9,
        theirs.end as f64 / 1e9,
        seconds(ours.start),
        seconds(ours.end)
    );
    let on_axis = |time| time - ours.start + node.delay;
    Ok(Match {
        place: clock.place,
        window: Span::new(on_axis(both.start), on_axis(both.end)),
        start: (i128::from(both.start) - clock.origin) as Nanos,
    })
}

/// Our nodes by name. One tool may give a host's domain where the other doesn't.
struct Hosts {
    whole: HashMap<String, usize>,
    /// `None` where several have that name.
    short: HashMap<String, Option<usize>>,
}

impl Hosts {
    fn of(nodes: &[PlannedNode]) -> Self {
        let (mut whole, mut short) = (HashMap::new(), HashMap::new());
        for (index, node) in nodes.iter().enumerate() {
            let name = node.host.to_lowercase();
            if let Some((first, _)) = name.split_once('.') {
                short.entry(first.to_owned()).and_modify(|it| *it = None).or_insert(Some(index));
            }
            whole.insert(name, index);
        }
        Self { whole, short }
    }

    fn find(&self, host: &str) -> Option<usize> {
        let name = host.to_lowercase();
        self.whole.get(&name).copied().or_else(|| match name.split_once('.') {
            Some((first, _)) => self.whole.get(first).copied(),
            None => self.short.get(&name).copied().flatten(),
        })
    }
}
