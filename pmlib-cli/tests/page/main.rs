//! `pmlib report --html`, `--svg` and the studies' plots, as headless Chromium shows them.

#[path = "../../../tests/support/mod.rs"]
mod support;

#[allow(dead_code, reason = "the benchmark uses the rest")]
mod browser;
mod controls;
mod figures;
mod job;
mod many_nodes;
mod one_node;
mod paper;
mod plots;
mod real_runs;
mod viewer;

use support::assert_has;

const PMLIB: &str = env!("CARGO_BIN_EXE_pmlib");
