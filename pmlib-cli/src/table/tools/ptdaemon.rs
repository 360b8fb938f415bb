//! SPEC PTDaemon, as MLPerf uses it: `Time,T,Watts,W,Volts,V,...`, with -1 for a failed reading.

use super::{ANY, DateOrder, Parser, Tool, stray};

pub const TOOL: Tool = Tool {
    name: "PTDaemon",
    recognises: |line| {
        let fields: Vec<_> = line.splitn(5, ',').map(str::trim).collect();
        matches!(fields[..], ["time", time, "watts", ..] if time.contains(':'))
    },
    parser: |_| Some(Parser::new(["time", "power (W)"], cells)),
    date_order: Some(DateOrder::Mdy),
    ..ANY
};

/// The first `Watts` is the analyser's total. Those of its channels may follow.
fn cells(line: &str) -> Option<Vec<String>> {
    match line.splitn(5, ',').map(str::trim).collect::<Vec<_>>()[..] {
        [_, time, name, watts, ..] if name.eq_ignore_ascii_case("watts") => {
            Some(vec![time.to_owned(), watts.to_owned()])
        }
        _ => stray(),
    }
}
