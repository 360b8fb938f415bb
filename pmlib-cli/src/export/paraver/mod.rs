//! A Paraver trace: `.prv` with the records, `.pcf` with their labels and `.row` with the names.

mod events;
pub(crate) mod extrae;
mod files;
pub mod parse;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use pmlib_core::internal::time::{Nanos, Span};

use super::plan::Plan;
use super::tracks::{TraceItem, stream};
use crate::output::local_time;
use events::{CLOCK, Events, one_line};
use files::{draft_of, files_of};

/// One of Paraver's threads: a node's sensors, or a traced thread.
struct ThreadRow {
    name: String,
    /// Counts from 1.
    node: usize,
    span: Span,
    opens_task: bool,
}

/// Returns the path of the `.prv` file.
pub(crate) fn write(plan: &Plan, base: &Path) -> Result<PathBuf> {
    let files = files_of(base);
    let draft = draft_of(&files)?;
    let (mut events, mut rows) = (Events::new(draft.scratch()), Vec::new());
    stream(plan, draft.scratch(), |item| {
        let (node, name, opens_task) = match item {
            TraceItem::Node(node) => {
                let simulated = if node.simulated { " (simulated)" } else { "" };
                (node, format!("{} sensors{simulated}", node.host), true)
            }
            TraceItem::Thread(thread) => {
                let name = format!("{} thread {}", thread.process_name(), thread.number);
                (thread.node, name, thread.opens_process)
            }
            TraceItem::Track(track) => return events.start_track(track, track.node.span.start),
            TraceItem::Step { track, step, .. } => return events.step(step, track.node.span.end),
            TraceItem::Enter { path, span, level, energy, .. } => {
                events.region(span.start, level, Some(path))?;
                return energy.map_or(Ok(()), |it| events.call_energy(span, level, it.joules));
            }
            TraceItem::Leave { time, level, .. } => return events.region(time, level, None),
        };
        let [cpu, _, task, thread] = events.places.last().copied().unwrap_or_default();
        let (task, thread) = if opens_task { (task + 1, 1) } else { (task, thread + 1) };
        events.places.push([cpu + 1, 1, task, thread]);
        rows.push(ThreadRow { name, node: node.index + 1, span: node.span, opens_task });
        events.add(node.span.start, CLOCK, node.monotonic_start)
    })?;

    let [records, labels, names] = &files;
    draft.write(labels, |out| {
        writeln!(out, "STATES\n0    Idle\n1    Running\n\n")?;
        writeln!(out, "STATES_COLOR\n0    {{117,195,255}}\n1    {{0,0,255}}\n\n")?;
        writeln!(out, "EVENT_TYPE\n0    {CLOCK}    CLOCK_MONOTONIC [ns]\n\n")?;
        Ok(events.write_labels(&plan.title(), out)?)
    })?;
    draft.write(names, |out| Ok(write_names(plan, &rows, out)?))?;
    draft.write(records, |out| {
        writeln!(out, "{}", header(plan, &rows))?;
        let mut states: Vec<_> = rows.iter().map(|it| it.span).zip(events.places.clone()).collect();
        states.sort_unstable();
        let mut events = events.in_order()?;
        for (Span { start, end }, [cpu, application, task, thread]) in states {
            events.write_before(start, 1, out)?;
            writeln!(out, "1:{cpu}:{application}:{task}:{thread}:{start}:{end}:1")?;
        }
        Ok(events.write_before(Nanos::MAX, 1, out)?)
    })?;
    draft.commit(&files)?;
    Ok(records.clone())
}

/// Each thread has a CPU of its own, since we don't know where it ran.
fn header(plan: &Plan, rows: &[ThreadRow]) -> String {
    let date = local_time(plan.unix_start, "%d/%m/%Y at %H:%M");
    let end = rows.iter().map(|row| row.span.end).max().unwrap_or(0);
    let listed = |items: Vec<String>| format!("{}({})", items.len(), items.join(","));
    let nodes = rows.chunk_by(|one, next| one.node == next.node).map(|it| it.len().to_string());
    let tasks =
        rows.chunk_by(|_, next| !next.opens_task).map(|it| format!("{}:{}", it.len(), it[0].node));
    format!(
        "#Paraver ({date}):{end}_ns:{}:1:{},0",
        listed(nodes.collect()),
        listed(tasks.collect())
    )
}

fn write_names(plan: &Plan, rows: &[ThreadRow], out: &mut impl Write) -> io::Result<()> {
    let hosts: Vec<_> = plan.nodes.iter().map(|node| node.host.clone()).collect();
    let cpus = (1..).zip(rows).map(|(cpu, row)| format!("{cpu}.{}", hosts[row.node - 1])).collect();
    let threads = rows.iter().map(|row| row.name.clone()).collect();
    for (level, names) in [("CPU", cpus), ("NODE", hosts), ("THREAD", threads)] {
        writeln!(out, "LEVEL {level} SIZE {}", names.len())?;
        names.iter().try_for_each(|name| writeln!(out, "{}", one_line(name)))?;
        writeln!(out)?;
    }
    Ok(())
}
