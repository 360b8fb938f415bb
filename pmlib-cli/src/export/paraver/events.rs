//! Our events in a Paraver trace: their types, their labels, and their order.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use pmlib_core::internal::power::Step;
use pmlib_core::internal::time::{Nanos, Span};

use crate::export::Names;
use crate::export::sorter::{Sorted, Sorter};
use crate::export::tracks::PowerTrack;

/// Extrae's event whose value is the task's `CLOCK_MONOTONIC`, in nanoseconds.
pub const CLOCK: u64 = 40_000_050;
/// Extrae defines none of these.
pub const OUR_TYPES: Range<u64> = REGIONS..96_000_000;
/// One type for each level of nesting.
const REGIONS: u64 = 94_000_000;
/// The same for the node's energy during a call.
const CALL_ENERGIES: u64 = 94_500_000;
/// Each track's power, then its energy.
const TRACKS: u64 = 95_000_000;
/// No event has this type. Its label stands in for a comment, which not every reader allows.
const TITLE: u64 = OUR_TYPES.end - 1;
/// Paraver draws nothing for this value.
const NOTHING: u64 = 0;

/// Where an event happens: `cpu:application:task:thread`.
pub type Place = [u64; 4];

/// Collects our events in any order, and the labels that they need.
pub struct Events {
    /// `[time, order of arrival, place, type, value]`
    sorter: Sorter<5>,
    count: u64,
    pub places: Vec<Place>,
    /// Each track's label for power, then that for energy.
    labels: Names,
    power_type: u64,
    joules: f64,
    regions: Names,
    levels: u64,
    levels_with_energy: u64,
}

impl Events {
    pub fn new(scratch: &Path) -> Self {
        Self {
            sorter: Sorter::new(scratch),
            count: 0,
            places: Vec::new(),
            labels: Names::default(),
            power_type: TRACKS,
            joules: 0.0,
            regions: Names::default(),
            levels: 0,
            levels_with_energy: 0,
        }
    }

    /// Adds an event at the last of the places.
    pub fn add(&mut self, time: Nanos, kind: u64, value: u64) -> io::Result<()> {
        self.count += 1;
        let value = value.min(i64::MAX as u64);
        self.sorter.push([time, self.count, self.places.len() as u64 - 1, kind, value])
    }

    pub fn start_track(&mut self, track: &PowerTrack, start: Nanos) -> io::Result<()> {
        self.power_type = TRACKS + self.labels.number(&format!("{} [mW]", track.label("power")));
        self.labels.number(&format!("{} [mJ]", track.label("energy")));
        self.joules = 0.0;
        self.add(start, self.power_type + 1, 0)
    }

    /// `track_end` is where the track's last step ends.
    pub fn step(&mut self, step: Step, track_end: Nanos) -> io::Result<()> {
        let power = step.watts().map_or(NOTHING, |watts| thousandths(watts).max(NOTHING + 1));
        self.add(step.span.start, self.power_type, power)?;
        if step.span.end == track_end {
            self.add(track_end, self.power_type, NOTHING)?;
        }
        self.joules += step.joules.unwrap_or(0.0);
        self.add(step.span.end, self.power_type + 1, thousandths(self.joules))
    }

    /// A call of `path` begins or, with `None`, the call at this level ends.
    pub fn region(&mut self, time: Nanos, level: usize, path: Option<&str>) -> io::Result<()> {
        self.levels = self.levels.max(level as u64 + 1);
        let value = path.map_or(NOTHING, |path| self.regions.number(path) + 1);
        self.add(time, REGIONS + level as u64, value)
    }

    /// It holds for as long as the call lasts.
    pub fn call_energy(&mut self, call: Span, level: usize, joules: f64) -> io::Result<()> {
        self.levels_with_energy = self.levels_with_energy.max(level as u64 + 1);
        self.add(call.start, CALL_ENERGIES + level as u64, thousandths(joules).max(NOTHING + 1))?;
        self.add(call.end, CALL_ENERGIES + level as u64, NOTHING)
    }

    /// Our part of a `.pcf` file.
    pub fn write_labels(&self, title: &str, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "EVENT_TYPE\n0    {TITLE}    {}\n\n", one_line(title))?;
        for (kind, label) in (TRACKS..).zip(&self.labels.list) {
            let values = if kind % 2 == 0 { "VALUES\n0    No data\n" } else { "" };
            writeln!(out, "EVENT_TYPE\n0    {kind}    {}\n{values}\n", one_line(label))?;
        }
        for (level, kind) in (1..=self.levels_with_energy).zip(CALL_ENERGIES..) {
            let label = format!("Node energy in the call at level {level} [mJ]");
            writeln!(out, "EVENT_TYPE\n0    {kind}    {label}\nVALUES\n0    No data\n\n")?;
        }
        if self.levels > 0 {
            writeln!(out, "EVENT_TYPE")?;
            for level in 0..self.levels {
                writeln!(out, "0    {}    Region at level {}", REGIONS + level, level + 1)?;
            }
            writeln!(out, "VALUES\n0    End")?;
            for (value, path) in (1..).zip(&self.regions.list) {
                writeln!(out, "{value}    {}", one_line(path))?;
            }
            writeln!(out, "\n")?;
        }
        Ok(())
    }

    pub fn in_order(self) -> io::Result<InOrder> {
        Ok(InOrder { sorted: self.sorter.finish()?, places: self.places })
    }
}

fn thousandths(value: f64) -> u64 {
    (value * 1e3).round() as u64
}

/// Readers take a label to be the rest of its line, without the spaces around it, and `ptd` takes
/// only ASCII.
pub fn one_line(name: &str) -> String {
    let spelled =
        |c: char| if matches!(c, ' '..='~') { c.into() } else { c.escape_default().to_string() };
    match name.chars().map(spelled).collect::<String>() {
        name if name.is_empty() || name.trim() != name => format!("\"{name}\""),
        name => name,
    }
}

/// Our events sorted by time, to be merged with a trace's other records.
pub struct InOrder {
    sorted: Sorted<5>,
    places: Vec<Place>,
}

impl InOrder {
    /// Writes the events that come before `limit`, in units of `tick` nanoseconds.
    pub fn write_before(
        &mut self,
        limit: u64,
        tick: Nanos,
        out: &mut impl Write,
    ) -> io::Result<()> {
        while let Some([time, _, place, kind, value]) =
            self.sorted.next_if(|event| event[0] / tick < limit)?
        {
            let [cpu, application, task, thread] = self.places[place as usize];
            writeln!(out, "2:{cpu}:{application}:{task}:{thread}:{}:{kind}:{value}", time / tick)?;
        }
        Ok(())
    }
}
