//! A communicator's report has its nodes' whole energy, whatever other processes measure there.

use crate::launch::Mpi;
use crate::support::lines::zone;
use crate::{entry, number};
use serde_json::Value;

with_each_mpi!(
    ranks_of_another_communicator_do_not_rescale_regions,
    instrumented_helpers_do_not_rescale_regions,
);

const WATTS: f64 = 100.0;

fn rapl() -> String {
    zone("0", "package-0", &format!("{{energy idle={WATTS} scale=1e6 period=0.001}}"))
}

/// The outsiders measure through only one of the two phases.
#[track_caller]
fn assert_both_phases_draw_the_nodes_power(report: &Value) {
    for path in ["first", "second"] {
        let region = entry(&report["regions"], "path", path);
        let truth = WATTS * number(&region["seconds"]);
        let joules = region["energy"]["joules"].as_f64();
        assert!(
            joules.is_some_and(|it| (it / truth - 1.0).abs() <= 0.08),
            "not {truth} J: {region}"
        );
    }
}

fn ranks_of_another_communicator_do_not_rescale_regions(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    job.host("n1", &rapl())
        .ranks(1, "init split=1 start first:3 second:3 finish finalize")
        .ranks(3, "PMLIB_REPORT=none init split=2 start first:3 finish pause=3 finalize");
    let seen = job.run();

    seen.assert_all_got(4, "finish", &[0.0]);
    assert_both_phases_draw_the_nodes_power(&seen.report);
}

fn instrumented_helpers_do_not_rescale_regions(mpi: &Mpi) {
    let Some(mut job) = mpi.job() else { return };
    job.host("n1", &rapl())
        .ranks(1, "init start first:3 +second helpers=4,3 -second finish finalize");
    let seen = job.run();

    assert_eq!(seen.by(-1, "helper").len(), 4, "{}", seen.stderr);
    assert_both_phases_draw_the_nodes_power(&seen.report);
}
