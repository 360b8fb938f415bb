//! Fuzzes the parser that `PMLIB_FUZZ` names. One program holds them all, to save on builds.

#![no_main]

mod paraver;
mod recording;
mod sensor;
mod table;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("PMLIB_FUZZ").as_deref() {
        Ok("paraver") => paraver::check,
        Ok("recording") => recording::check,
        Ok("sensor") => sensor::check,
        Ok("table") => table::check,
        _ => panic!("set PMLIB_FUZZ to paraver, recording, sensor or table"),
    });

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
