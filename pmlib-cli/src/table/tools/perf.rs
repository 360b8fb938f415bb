//! `perf stat -I MS -e power/energy-pkg/`, with or without `-x`: a line for each event and interval.

use super::{ANY, Parser, Tool, stray};

pub const TOOL: Tool = Tool {
    name: "perf stat",
    recognises: |line| line.contains("joules") && reading(line).is_some(),
    parser: |_| Some(Parser::new(["time (s)", "energy (J)", "event"], cells)),
    devices: &["event"],
    is_per_interval: true,
    starts_at_zero: true,
    hardware: "parts",
    // RAPL's `gpu` is the one inside the processor.
    contains: |outer, inner| outer.contains("pkg") && inner.contains("gpu"),
    ..ANY
};

fn cells(line: &str) -> Option<Vec<String>> {
    let is_other_event = line.trim_start().starts_with(|c: char| c == '#' || c.is_ascii_digit());
    reading(line).or_else(|| if is_other_event { None } else { stray() })
}

/// `TIME[,PLACE[,CPUS]],VALUE,Joules,power/energy-EVENT/,...`
fn reading(line: &str) -> Option<Vec<String>> {
    let line = line.replace('"', "");
    let (before, after) = line.split_at(line.to_ascii_lowercase().find("joules")?);
    let (event, _) = after.split_once("/energy-")?.1.split_once('/')?;
    let separator =
        before.trim_end_matches(' ').chars().next_back().filter(|&c| ",;|\t".contains(c));
    let separator = separator.unwrap_or(' ');
    let mut fields = before.split(separator).map(str::trim).filter(|it| !it.is_empty()).peekable();
    let time = fields.next().filter(|it| it.contains('.') && it.parse::<f64>().is_ok())?;
    let place = fields.next_if(|field| field.starts_with(char::is_alphabetic));
    // A socket, a die or a core is followed by its number of CPUs.
    if place.is_some_and(|it| !it.to_lowercase().starts_with("cpu")) {
        fields.next();
    }
    // In some locales `-x,` cuts the value at its decimal comma.
    let value = fields.collect::<Vec<_>>().join(&separator.to_string());
    let event = place.map_or(event.to_owned(), |place| format!("{event} {place}"));
    (!value.is_empty()).then(|| vec![time.to_owned(), value, event])
}
