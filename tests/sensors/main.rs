//! What discovery makes of each kind of node.

#[path = "../support/mod.rs"]
mod support;

mod allocation;
mod amd;
mod cray;
mod drivers;
mod gpu;
mod hwmon;
mod jetson;
mod nvml;
mod rapl;
mod sim;
mod snapshots;
mod view;
