//! Measures a phase in every domain of this node: `cargo run --example read`.

use std::process::ExitCode;
use std::time::Duration;

use pmlib_core::{Error, Meter, Quantity};

fn measure() -> Result<(), Error> {
    let meter = Meter::open()?;
    for note in meter.notes() {
        eprintln!("{note}");
    }
    let energies = meter.counters().iter().filter(|it| it.quantity() == Quantity::Energy);
    let before = meter.snapshot(energies.map(|counter| counter.name()))?;
    let mut after = before.clone();
    std::thread::sleep(Duration::from_secs(2)); // Put your own work here.
    after.refresh()?;

    let seconds = (after.end() - before.end()).as_secs_f64();
    for (counter, reading) in after.iter() {
        let joules = reading?.since(&before.get(counter.name())?)?;
        println!("{}: {joules:.3} J in {seconds:.2} s, {:.1} W", counter.name(), joules / seconds);
    }
    Ok(())
}

fn main() -> ExitCode {
    measure()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
