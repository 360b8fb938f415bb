//! `nvidia-smi --query-gpu=... --format=csv -l 1` and `nvidia-smi dmon`: a row for each GPU.

use jiff::civil::DateTime;

use super::{ANY, Tool, words_among};

pub const QUERY: Tool = Tool {
    name: "nvidia-smi",
    recognises: |line| line.contains("power.draw") || is_a_row(line),
    // `power.draw` is one of the other two, and which depends on the GPU.
    power: &["powerdraw", "powerdrawinstant", "powerdrawaverage"],
    devices: &["index", "uuid", "gpuuuid", "pcibusid", "gpubusid", "serial", "gpuserial"],
    polls_devices_in_turn: true,
    hardware: "gpu",
    ..ANY
};

pub const DMON: Tool = Tool {
    name: "nvidia-smi dmon",
    recognises: |line| line.starts_with('#') && words_among(line, &["gpu", "pwr"]) == 2,
    power: &["pwr"],
    devices: &["gpu"],
    hardware: "gpu",
    ..ANY
};

/// With `noheader`: its own form of the time, and a comma and a space between the cells.
fn is_a_row(line: &str) -> bool {
    let is_time =
        |cell: &str| cell.len() == 23 && DateTime::strptime("%Y/%m/%d %T%.f", cell).is_ok();
    line.split(", ").any(is_time) && (line.contains("nvidia") || line.contains("tesla"))
}
