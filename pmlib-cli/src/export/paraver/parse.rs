//! Reads as much of a Paraver trace as it takes to add to it, in linear time and bounded memory.
//!
//! [`survey`] and [`node_names`] touch no file, and take `&[u8]` as well as any other reader.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, bail, ensure};
use pmlib_core::internal::time::{MICROSECOND, MILLISECOND, Nanos};

use super::events::{CLOCK, OUR_TYPES, Place};

const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_NODES: u64 = 100_000;
const MAX_TASKS: usize = 2_000_000;
const MAX_HOST_BYTES: usize = 255;
/// About 146 years. It keeps sums of times from overflowing.
const LAST_TIME: Nanos = 1 << 62;

/// Reads lines of a limited length, and counts them.
pub struct LineReader<R> {
    input: R,
    line: Vec<u8>,
    pub number: u64,
}

impl<R: BufRead> LineReader<R> {
    pub fn new(input: R) -> Self {
        Self { input, line: Vec::new(), number: 0 }
    }

    /// The next line, without its newline.
    pub fn next_line(&mut self) -> Result<Option<&[u8]>> {
        self.line.clear();
        self.number += 1;
        let length =
            (&mut self.input).take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut self.line)?;
        let line = self.line.strip_suffix(b"\n").unwrap_or(&self.line);
        ensure!(
            line.len() as u64 <= MAX_LINE_BYTES,
            "line {} is past the limit of 16 MiB",
            self.number
        );
        Ok((length > 0).then_some(line))
    }
}

/// What one pass over a `.prv` file finds: its length and its nodes' clocks.
#[derive(Debug)]
pub struct Survey {
    /// The trace's unit of time, in nanoseconds.
    pub tick: Nanos,
    pub length: Nanos,
    /// For each node, its clock, if a task on it gave one.
    pub clocks: Vec<Option<NodeClock>>,
}

/// How a node's clock lies against the trace's time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NodeClock {
    /// The first thread of the node to tell it.
    pub place: Place,
    /// The node's `CLOCK_MONOTONIC` at the trace's time 0.
    pub origin: i128,
    /// The most by which that task's later clock events differ from the first.
    pub drift: u128,
}

/// Reads a whole `.prv` file.
pub fn survey(input: impl BufRead) -> Result<Survey> {
    let mut lines = LineReader::new(input);
    let first = lines.next_line()?.unwrap_or_default();
    ensure!(!first.starts_with(b"\x1f\x8b"), "it is compressed; unpack it with `gunzip -k`");
    ensure!(first.starts_with(b"#Paraver"), "it doesn't start with `#Paraver`");
    let (mut survey, tasks) = header(first).context("the header is not understood")?;
    while let Some(line) = lines.next_line()? {
        let noted = survey.note(line, &tasks);
        noted.with_context(|| format!("line {}", lines.number))?;
    }
    Ok(survey)
}

/// By application, the index of each task's node.
type Tasks = Vec<Vec<u32>>;

fn header(line: &[u8]) -> Result<(Survey, Tasks)> {
    let after_date = line.iter().position(|&byte| byte == b')').context("it has no date")?;
    let mut text = Cursor(&line[after_date + 1..]);
    let length = text.after(":")?;
    let units = [("_ns", 1), ("_us", MICROSECOND), ("_ms", MILLISECOND), ("", MICROSECOND)];
    let tick = units.into_iter().find(|(unit, _)| text.skip(unit)).map_or(1, |(_, tick)| tick);
    let length = length.checked_mul(tick).filter(|&length| length <= LAST_TIME);
    let length = length.context("the trace is past the limit of 146 years")?;

    let nodes = text.after(":")?;
    ensure!(nodes > 0, "it lists no nodes, so hosts can't be matched");
    ensure!(nodes <= MAX_NODES, "it is past the limit of 100,000 nodes");
    for node in 0..nodes {
        text.after(if node == 0 { "(" } else { "," })?;
    }
    let (mut tasks, mut all_tasks) = (Tasks::new(), 0);
    for _ in 0..text.after("):")? {
        let mut own = Vec::new();
        for task in 0..text.after(":")? {
            text.after(if task == 0 { "(" } else { "," })?;
            let node = text.after(":")?;
            ensure!((1..=nodes).contains(&node), "a task is on node {node} of {nodes}");
            all_tasks += 1;
            ensure!(all_tasks <= MAX_TASKS, "it is past the limit of 2,000,000 tasks");
            own.push(node as u32 - 1);
        }
        ensure!(!own.is_empty() && text.skip(")"), "a list of tasks is empty or not closed");
        // The number of communicators, which older traces leave out.
        let _ = text.after(",");
        tasks.push(own);
    }
    Ok((Survey { tick, length, clocks: vec![None; nodes as usize] }, tasks))
}

impl Survey {
    fn note(&mut self, line: &[u8], tasks: &Tasks) -> Result<()> {
        let Some((kind, place @ [_, application, task, _], time, mut rest)) = opening(line)? else {
            return Ok(());
        };
        while kind == EVENT && !rest.0.trim_ascii().is_empty() {
            let event = rest.after(":")?;
            let is_negative = rest.skip(":-");
            let value = rest.after(if is_negative { "" } else { ":" })?;
            if OUR_TYPES.contains(&event) {
                bail!("it has events of type {event} already; give the trace as Extrae wrote it");
            }
            if event != CLOCK || is_negative {
                continue;
            }
            let nth = |number: u64| usize::try_from(number).ok()?.checked_sub(1);
            let node = nth(application).and_then(|it| tasks.get(it)?.get(nth(task)?));
            let node =
                *node.with_context(|| format!("the header has no task {application}.{task}"))?;
            let origin = i128::from(value) - i128::from(time) * i128::from(self.tick);
            let clock =
                self.clocks[node as usize].get_or_insert(NodeClock { place, origin, drift: 0 });
            // Extrae's merger shifts each task on its own.
            if clock.place[1..3] == place[1..3] {
                clock.drift = clock.drift.max(clock.origin.abs_diff(origin));
            }
        }
        Ok(())
    }
}

const EVENT: u64 = 2;

/// When a record happens or begins. `None` for a comment or a communicator.
pub fn time_of(line: &[u8]) -> Result<Option<u64>> {
    Ok(opening(line)?.map(|(_, _, time, _)| time))
}

/// What states, events and messages all begin with: their kind, place and time. Then the rest.
fn opening(line: &[u8]) -> Result<Option<(u64, Place, u64, Cursor<'_>)>> {
    if matches!(line.trim_ascii(), [] | [b'#' | b'c' | b'i', ..]) {
        return Ok(None);
    }
    let mut text = Cursor(line);
    let kind = text.after("")?;
    let place = [text.after(":")?, text.after(":")?, text.after(":")?, text.after(":")?];
    Ok(Some((kind, place, text.after(":")?, text)))
}

/// The rest of a line that is being parsed.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn skip(&mut self, text: &str) -> bool {
        let Some(rest) = self.0.strip_prefix(text.as_bytes()) else { return false };
        self.0 = rest;
        true
    }

    /// The number that follows `mark`.
    fn after(&mut self, mark: &str) -> Result<u64> {
        let rest = self.0.strip_prefix(mark.as_bytes()).unwrap_or_default();
        let (digits, rest) =
            rest.split_at(rest.iter().take_while(|it| it.is_ascii_digit()).count());
        let add = |sum: u64, digit: &u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
        let number = if digits.is_empty() { None } else { digits.iter().try_fold(0, add) };
        let Some(number) = number else {
            let found = String::from_utf8_lossy(&self.0[..self.0.len().min(24)]);
            bail!(
                "expected `{mark}NUMBER`, but found {found:?}; is the file damaged or cut short?"
            );
        };
        self.0 = rest;
        Ok(number)
    }
}

/// The hosts in a `.row` file.
pub fn node_names(input: impl BufRead) -> Result<Vec<String>> {
    let mut lines = LineReader::new(input);
    let count = loop {
        let line = lines.next_line()?.context("it has no `LEVEL NODE SIZE` line")?;
        if let Some(count) = line.strip_prefix(b"LEVEL NODE SIZE") {
            break Cursor(count.trim_ascii()).after("")?;
        }
    };
    ensure!(count <= MAX_NODES, "it is past the limit of 100,000 nodes");
    let name = |_| {
        let name = lines.next_line()?.context("its list of nodes is cut short")?.trim_ascii();
        ensure!(name.len() <= MAX_HOST_BYTES, "a host's name is past the limit of 255 bytes");
        Ok(String::from_utf8_lossy(name).into_owned())
    };
    (0..count).map(name).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TRACE: &str = "#Paraver (25/12/2026 at 11:00):3000:2(1,1):2:1(1:2),1:1(2:1)\r\n\
        c:1:1:1:1\n1:1:1:1:1:0:3000:1\n2:2:1:1:1:7:40000001:1:50:-3:40000050:9000\r\n\
        3:1:1:1:1:5:5:2:2:1:1:9:9:8:0\n2:2:1:1:1:10:40000050:12005";

    #[test]
    fn a_clock_is_found_for_the_node_of_its_task_in_the_traces_own_unit() {
        let survey = survey(TRACE.as_bytes()).unwrap();
        assert_eq!((survey.tick, survey.length), (1000, 3_000_000));
        assert_eq!(
            survey.clocks,
            [None, Some(NodeClock { place: [2, 1, 1, 1], origin: 2000, drift: 5 })]
        );
    }

    #[test]
    fn what_is_past_a_limit_is_refused_without_being_read_to_its_end() {
        let endless = |opening: &'static str| {
            std::io::BufReader::new(opening.as_bytes().chain(std::io::repeat(b'1')))
        };
        let tasks = format!("#Paraver ():1:1(1):1:9999999({})", "1:1,".repeat(MAX_TASKS + 1));
        for (error, limit) in [
            (survey(endless("#Paraver")).unwrap_err(), "16 MiB"),
            (node_names(endless("LEVEL NODE SIZE 1\n")).unwrap_err(), "16 MiB"),
            (node_names(endless("LEVEL NODE SIZE 100001\n")).unwrap_err(), "100,000 nodes"),
            (survey(endless("#Paraver ():1:99999999999(1)\n")).unwrap_err(), "100,000 nodes"),
            (survey(endless("#Paraver ():9999999999999999:1(1)\n")).unwrap_err(), "146 years"),
            (survey(tasks.as_bytes()).unwrap_err(), "2,000,000 tasks"),
        ] {
            assert!(format!("{error:#}").contains(limit), "{error:#}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn a_damaged_trace_is_read_or_refused(
            edits in prop::collection::vec((0..TRACE.len(), "[-0-9:,()\n]{0,3}|9{19}"), 1..4),
        ) {
            let mut text = TRACE.to_owned();
            for (at, new) in edits {
                text.replace_range(at.min(text.len())..(at + 1).min(text.len()), &new);
            }
            if let Ok(survey) = survey(text.as_bytes()) {
                prop_assert!(survey.length <= LAST_TIME && !survey.clocks.is_empty());
            }
        }
    }
}
