//! `turbostat`: for each interval a summary row and then, without `--Summary`, a row for each CPU.

use super::{ANY, Filter, Heading, TableRow, Tool, position, words_among};

const COLUMNS: [&str; 15] = [
    "time_of_day_seconds",
    "package",
    "core",
    "cpu",
    "avg_mhz",
    "busy%",
    "bzy_mhz",
    "pkgtmp",
    "pkgwatt",
    "corwatt",
    "gfxwatt",
    "ramwatt",
    "pkg_j",
    "cor_j",
    "ram_j",
];

pub const TOOL: Tool = Tool {
    name: "turbostat",
    recognises: |line| {
        // `pkg_j` alone is also what people call a column of their own.
        let is_its_own = words_among(line, &["pkgwatt", "time_of_day_seconds", "busy%"]) > 0;
        let is_as_written = line.contains('\t') && words_among(line, &["pkg_j", "cor_j"]) == 2;
        (is_its_own || is_as_written) && words_among(line, &COLUMNS) > 1
    },
    has_preamble: true,
    filter: summaries_only,
    time: &["timeofday"],
    columns_are_domains: true,
    is_per_interval: true,
    hardware: "parts",
    is_beside: |name| name == "sys",
    ..ANY
};

fn summaries_only(headings: &[Heading], first: &[TableRow]) -> Filter {
    const REASON: &str = "of single CPUs, which the summary rows include";
    let cpu = position(headings, &["package", "die", "node", "core", "cpu"]);
    if let Some(index) = cpu {
        let has_summary = first.iter().any(|row| row.cell(index) == "-");
        return Box::new(move |row, _| (has_summary && row.cell(index) != "-").then_some(REASON));
    }
    // With no such column the summary is still the first row under each header, and the CPUs'
    // times are just before its own.
    let (time, name) = (position(headings, &["timeofday"]), headings.first().cloned());
    let is_header = move |row: &TableRow| name.as_ref().is_some_and(|it| row.cell(0) == it.text);
    let has_headers = first.iter().any(&is_header);
    let (mut is_under_header, mut latest) = (true, f64::MIN);
    Box::new(move |row, _| {
        let is_summary = match time.and_then(|index| row.cell(index).parse::<f64>().ok()) {
            Some(seconds) => {
                let is_next = is_under_header || !(latest - 1.0..latest + 0.005).contains(&seconds);
                if is_next {
                    latest = seconds;
                }
                is_next
            }
            None => is_under_header || !has_headers,
        };
        is_under_header = is_header(row);
        (!is_summary).then_some(REASON)
    })
}
