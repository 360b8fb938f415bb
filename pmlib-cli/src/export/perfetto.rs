//! Chrome's JSON trace format, which Perfetto opens.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use pmlib_core::internal::time::{Nanos, Span};
use serde_json::{Value, json};

use super::call_energy::CallEnergy;
use super::draft::{Out, write_one};
use super::plan::Plan;
use super::tracks::{PowerTrack, TraceItem, stream};

pub fn write(plan: &Plan, path: &Path) -> Result<()> {
    write_one(path, |out, scratch| {
        write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
        let ends = plan.nodes.iter().map(|node| node.delay + node.monotonic.length());
        let mut trace = EventWriter {
            out,
            end: ends.max().unwrap_or(0),
            separator: "",
            pid: 0,
            tid: 0,
            counters: Default::default(),
            gap: None,
        };
        stream(plan, scratch, |item| trace.take(item))?;
        let about =
            json!({"title": plan.title(), "simulated": plan.simulated, "notes": plan.notes});
        Ok(writeln!(out, "\n],\"otherData\":{about}}}")?)
    })
}

/// Shows a time in microseconds, the format's unit, without losing its nanoseconds.
struct Micros(Nanos);

impl Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// Writes each item as events, under the current process and thread.
struct EventWriter<'a> {
    out: &'a mut Out,
    end: Nanos,
    separator: &'static str,
    /// Processes and threads draw their numbers from one sequence, as Linux's do.
    pid: u64,
    tid: u64,
    /// The names of the track's power and energy, as JSON.
    counters: [String; 2],
    /// When the gap that the track is in began.
    gap: Option<Nanos>,
}

impl EventWriter<'_> {
    fn take(&mut self, item: TraceItem) -> io::Result<()> {
        match item {
            TraceItem::Node(node) => {
                let simulated = if node.simulated { " (simulated)" } else { "" };
                self.start_process(format!("{}{simulated}", node.host))
            }
            TraceItem::Track(track) => {
                self.counters = ["power", "energy"].map(|it| json!(track.label(it)).to_string());
                self.counter(1, track.node.span.start, 0.0)
            }
            TraceItem::Step { track, step, joules_so_far } => {
                if let Some(watts) = step.watts() {
                    self.end_gap(track, step.span.start)?;
                    self.counter(0, step.span.start, watts)?;
                } else {
                    self.gap.get_or_insert(step.span.start);
                }
                self.counter(1, step.span.end, joules_so_far)?;
                if step.span.end == track.node.span.end {
                    self.gap.get_or_insert(step.span.end);
                    self.end_gap(track, self.end)?;
                }
                Ok(())
            }
            TraceItem::Thread(thread) => {
                if thread.opens_process {
                    self.start_process(format!("{} {}", thread.node.host, thread.process_name()))?;
                }
                self.tid += 1;
                self.name("thread_name", format!("thread {}", thread.number))
            }
            // As pairs: Perfetto drops a complete event that rounding makes overlap another.
            TraceItem::Enter { path, span, energy, flags, .. } => {
                let (time, name) = (Micros(span.start), Value::from(path));
                let args = energy.map_or(String::new(), |CallEnergy { joules, error }| {
                    let args =
                        json!({"joules": joules, "joules_error": error, "flags": flags.join(" ")});
                    format!(r#","args":{args}"#)
                });
                self.event(format_args!(
                    r#""ph":"B","ts":{time},"cat":"region","name":{name}{args}"#
                ))
            }
            TraceItem::Leave { time, .. } => {
                self.event(format_args!(r#""ph":"E","ts":{}"#, Micros(time)))
            }
        }
    }

    /// A counter can't be unknown, and holds its last value. So a slice says where it means nothing.
    fn end_gap(&mut self, track: &PowerTrack, end: Nanos) -> io::Result<()> {
        let Some(gap) = self.gap.take().map(|start| Span::new(start, end)) else { return Ok(()) };
        let (name, id) = (Value::from(format!("no data: {}", track.name())), &self.counters[0]);
        let slice = format!(r#""cat":"gap","name":{name},"id2":{{"local":{id}}}"#);
        for (phase, time) in [("b", gap.start), ("e", gap.end)] {
            if gap.length() > 0 {
                self.event(format_args!(r#""ph":"{phase}","ts":{},{slice}"#, Micros(time)))?;
            }
        }
        Ok(())
    }

    fn start_process(&mut self, name: String) -> io::Result<()> {
        self.tid += 1;
        self.pid = self.tid;
        self.name("process_name", name)
    }

    fn name(&mut self, what: &str, name: String) -> io::Result<()> {
        self.event(format_args!(r#""ph":"M","name":"{what}","args":{}"#, json!({"name": name})))
    }

    fn counter(&mut self, which: usize, time: Nanos, value: f64) -> io::Result<()> {
        self.open_event()?;
        let (name, unit, time) = (&self.counters[which], ["W", "J"][which], Micros(time));
        write!(self.out, r#""ph":"C","ts":{time},"name":{name},"args":{{"{unit}":{value:.6}}}}}"#)
    }

    fn event(&mut self, fields: fmt::Arguments) -> io::Result<()> {
        self.open_event()?;
        write!(self.out, "{fields}}}")
    }

    fn open_event(&mut self) -> io::Result<()> {
        let separator = std::mem::replace(&mut self.separator, ",");
        write!(self.out, "{separator}\n{{\"pid\":{},\"tid\":{},", self.pid, self.tid)
    }
}
