//! Intel Power Gadget's `PowerLog`: columns for each package and its parts, and a footer of totals.

use super::{ANY, Tool};

pub const TOOL: Tool = Tool {
    name: "Intel Power Gadget",
    recognises: |line| {
        line.contains("rdtsc") && line.contains("processor") && line.contains("elapsed")
    },
    time: &["elapsedtime"],
    columns_are_domains: true,
    is_per_interval: true,
    starts_at_zero: true,
    hardware: "parts",
    is_beside: |name| name.starts_with("platform") || name.starts_with("package pl"),
    ..ANY
};
