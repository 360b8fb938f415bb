//! One tidy table: a row for each step of power, and for each traced call.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use pmlib_core::internal::power::Step;
use pmlib_core::internal::time::{Nanos, SECOND};

use super::draft::write_one;
use super::plan::Plan;
use super::tracks::{TraceItem, stream};

const COLUMNS: &str = "kind,host,name,inside,in_total,rank,pid,thread,start_seconds,end_seconds,joules,watts,flags,joules_error";

pub fn write(plan: &Plan, path: &Path) -> Result<()> {
    write_one(path, |out, scratch| {
        let mut table = csv::Writer::from_writer(out);
        table.write_record(COLUMNS.split(','))?;
        // The cells that a track's or a thread's rows have in common.
        let mut shared: [String; 8] = Default::default();
        stream(plan, scratch, |item| {
            let (span, step, flags, error): (_, _, Vec<_>, _) = match item {
                TraceItem::Track(track) => {
                    shared = Default::default();
                    shared[0] = track.domain.map_or("total", |_| "domain").into();
                    shared[1] = inert(track.node.host).into();
                    shared[2] = inert(track.name()).into();
                    if let Some(domain) = track.domain {
                        shared[3] = inert(domain.inside.as_deref().unwrap_or("")).into();
                        shared[4] = domain.in_total.to_string();
                    }
                    return Ok(());
                }
                TraceItem::Thread(thread) => {
                    shared = Default::default();
                    shared[0] = "call".into();
                    shared[1] = inert(thread.node.host).into();
                    shared[5] = thread.process.rank.map(|it| it.to_string()).unwrap_or_default();
                    shared[6] = thread.process.pid.to_string();
                    shared[7] = thread.number.to_string();
                    return Ok(());
                }
                TraceItem::Step { track, step, .. } => {
                    let gap = (!step.is_whole).then_some("incomplete");
                    (step.span, Some(step), track.flags.iter().copied().chain(gap).collect(), None)
                }
                TraceItem::Enter { path, span, energy, flags, .. } => {
                    inert(path).as_ref().clone_into(&mut shared[2]);
                    let step = energy.map(|it| Step::measured(span, it.joules));
                    (span, step, flags.to_vec(), energy.map(|it| it.error))
                }
                TraceItem::Node(_) | TraceItem::Leave { .. } => return Ok(()),
            };
            let own = [
                in_seconds(span.start),
                in_seconds(span.end),
                step.and_then(|it| it.joules).map(decimal).unwrap_or_default(),
                step.and_then(|it| it.watts()).map(decimal).unwrap_or_default(),
                flags.join(" "),
                error.map(decimal).unwrap_or_default(),
            ];
            write_row(&mut table, shared.iter().chain(&own))
        })?;
        Ok(table.flush()?)
    })
}

/// A failure keeps its kind, by which a reader that has gone is told from a full disk.
pub(super) fn write_row(
    table: &mut csv::Writer<impl Write>,
    cells: impl IntoIterator<Item = impl AsRef<[u8]>>,
) -> io::Result<()> {
    table.write_record(cells).map_err(|error| match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    })
}

fn in_seconds(time: Nanos) -> String {
    format!("{}.{:09}", time / SECOND, time % SECOND)
}

fn decimal(value: f64) -> String {
    ((value * 1e9).round() / 1e9).to_string()
}

/// Puts `'` before whatever a spreadsheet would run as a formula. Some split cells at semicolons
/// or tabs whatever the quotes say, so what follows those counts too.
pub(super) fn inert(name: &str) -> Cow<'_, str> {
    const OPENS_A_FORMULA: [char; 4] = ['=', '+', '-', '@'];
    if !name.contains(OPENS_A_FORMULA) && !name.contains('\0') {
        return name.into();
    }
    let guarded = |cell: &str| {
        let text = cell.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let guard = if text.starts_with(OPENS_A_FORMULA) { "'" } else { "" };
        format!("{guard}{}", cell.replace('\0', r"\0"))
    };
    name.split_inclusive([';', '\t', '\r', '\n']).map(guarded).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_could_start_a_formula_is_guarded() {
        for (name, written) in [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("a;-2\t+3", "a;'-2\t'+3"),
            ("x-axis = 2, \"y\"", "x-axis = 2, \"y\""),
        ] {
            assert_eq!(super::inert(name), written);
        }
    }
}
