//! SPEC PTDaemon, as MLPerf uses it: `Time,T,Watts,W,Volts,V,...`, with -1 for a failed reading.

use super::{ANY, DateOrder, Parser, Tool, stray};

pub const TOOL: Tool = Tool {
    name: "PTDaemon",
    recognises: |line| reading(line).is_some(),
    parser: |_| Some(Parser::new(["time", "power (W)"], |line| reading(line).or_else(stray))),
    date_order: Some(DateOrder::Mdy),
    ..ANY
};

/// The first `Watts` is the analyser's total. Those of its channels may follow.
fn reading(line: &str) -> Option<Vec<String>> {
    let separator = line.chars().find(|&c| ",;\t".contains(c))?;
    let fields: Vec<_> = line
        .splitn(5, separator)
        .map(|it| it.trim_start_matches([' ', '"']).trim_end_matches([' ', '"', '.']))
        .collect();
    let [first, time, third, watts, ..] = fields[..] else { return None };
    let is_labelled = first.eq_ignore_ascii_case("time") && third.eq_ignore_ascii_case("watts");
    (is_labelled && time.contains(':')).then(|| vec![time.to_owned(), watts.to_owned()])
}
