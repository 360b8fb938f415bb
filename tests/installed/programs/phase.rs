//! The program of a crate that depends on pmlib-core. It loads a pretend node during one phase.

use std::{env, fs, thread, time::Duration};

use pmlib_core::region;

fn run_at(load: &str, milliseconds: u64) {
    fs::write(env::var("PMLIB_SYSROOT").unwrap() + "/load", load).unwrap();
    thread::sleep(Duration::from_millis(milliseconds));
}

fn main() -> Result<(), region::RegionError> {
    let whole = region::scope("whole");
    run_at("0", 500);
    let solve = region::scope("solve");
    run_at("1", 2000);
    drop(solve);
    run_at("0", 500);
    drop(whole);
    region::finish()
}
