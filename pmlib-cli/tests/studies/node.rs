//! `idle` and `probe`, which measure the node itself.

use crate::calls::*;
use crate::support::{FakeNode, Tree};

#[test]
fn idle_gives_each_domains_power() {
    let Some((_node, mount)) = pretend_node() else { return };
    let baseline = pmlib("idle --duration 2s --json -").env("PMLIB_SYSROOT", mount.root()).json();
    assert_near(&baseline["watts"], 100.0, 5.0);
    let domains = baseline["domains"].as_array().unwrap();
    let cpu = domains.iter().find(|domain| domain["name"] == "cpu").unwrap();
    assert_near(&cpu["watts"], 40.0, 3.0);
    assert!(cpu["low_watts"].as_f64() <= Some(40.0) && cpu["high_watts"].as_f64() >= Some(40.0));
}

#[test]
fn probe_finds_the_real_update_period_where_the_stated_one_is_wrong() {
    let Some(node) = FakeNode::new(
        "/sys/class/powercap/intel-rapl:0/name\tpackage-0
         /sys/class/powercap/intel-rapl:0/max_energy_range_uj\t262143328850
         /sys/class/powercap/intel-rapl:0/energy_uj\t{energy idle=95 scale=1e6 start=1000000 period=0.08}",
    ) else {
        return;
    };
    let mount = node.mount();
    let figures = pmlib("probe --longest 400ms --shortest 400ms --json -")
        .env("PMLIB_SYSROOT", mount.root())
        .json();
    let sensor = &figures["sensors"][0];
    assert_near(&sensor["period_seconds"], 0.08, 0.015);
    assert!(sensor["stated_period_seconds"].as_f64() < Some(0.01));
}

#[test]
fn with_no_sensor_both_say_where_to_look() {
    let tree = Tree::new("");
    for line in ["idle", "probe"] {
        assert_mentions(
            &pmlib(line).env("PMLIB_SYSROOT", tree.root()).refusal(),
            &["pmlib doctor"],
        );
    }
}
