use std::process::Command;

use pmlib_core::internal::sensors::ReadError;
use pmlib_core::internal::time::MILLISECOND;

use crate::support::Tree;
use crate::support::lines::{cray, zone};
use crate::view::{at, moving, plain};

const NODE: &str = "energy=12044825101 J 7810213855886 us; power=724 W; freshness=6; startup=17";

#[test]
fn values_are_the_files_own_with_their_stamps() {
    let node =
        plain(&cray(&format!("{NODE}; power_cap=2894 W; cpu0_temp=48 C 9 us; raw_scan_hz=20")));
    let raw = node.channel("node_energy").reader.read().unwrap();
    assert_eq!((raw.count, raw.stamp_us), (12_044_825_101, Some(7_810_213_855_886)));
    assert_eq!((node.read("node_power_cap"), node.read("cpu0_temp")), (Ok(2894.0), Ok(48.0)));
    let sensor = node.sensor_of("node");
    assert_eq!(sensor.period, 50 * MILLISECOND);
    let freshness_channels = sensor.freshness_channels.unwrap();
    assert_eq!(sensor.channels[freshness_channels.freshness].name, "freshness");
    assert_eq!(sensor.channels[freshness_channels.startup.unwrap()].name, "startup");
}

#[test]
fn other_backends_lie_inside_the_node_and_add_to_no_part() {
    let files =
        format!("{NODE}; cpu_energy=5 J; memory_energy=4 J; capped_energy=1 J; nic_energy=2 J");
    let zones = zone("0", "package-0", "5") + &zone("0:0", "dram", "5") + &zone("1", "psys", "5");
    let node = plain(&(cray(&files) + &zones));
    assert_eq!(node.total(), "node (Node)");
    assert_eq!(node.rest(), "cpu<node memory<node nic<node package-0<cpu dram-0<memory psys<node");
    assert_eq!(node.parts(), "Cpu:cpu Memory:memory");
}

#[test]
fn an_empty_accelerator_slot_is_not_taken_for_a_stall() {
    let node = plain(&cray(&format!("{NODE}; accel_energy=0 J; accel_power=0 W; cpu_energy=9 J")));
    assert!(!node.domain("accel").never_idle && node.domain("cpu").never_idle);
}

#[test]
fn a_bad_file_is_offered_so_that_its_read_says_why() {
    let files = "energy=; power=5 J; freshness=!EAGAIN; cpu_energy=!EIO; memory_energy=-1 J";
    let Some((node, _mount)) = moving(&cray(files)) else { return };
    assert_eq!(node.read("node_energy"), Err(ReadError::Empty));
    assert_eq!(node.read("node_power"), Err(ReadError::Garbled));
    assert_eq!(node.read("memory_energy"), Err(ReadError::Garbled));
    assert_eq!(node.read("freshness"), Err(ReadError::Os(libc::EAGAIN)));
    assert_eq!(node.read("cpu_energy"), Err(ReadError::Os(libc::EIO)));
}

#[test]
fn without_freshness_the_other_counters_remain() {
    for freshness in ["", "; freshness=!EACCES"] {
        let Some((node, _mount)) = moving(&cray(&format!("energy=9 J{freshness}"))) else { return };
        assert_eq!(node.read("node_energy"), Ok(9.0));
        assert!(node.sensor_of("node").freshness_channels.is_none());
        node.assert_finds(&["Caveat", "freshness"]);
    }
}

#[test]
fn without_the_node_counter_the_total_is_a_partial_sum_of_crays_own_parts() {
    let files = "energy=!EACCES; freshness=1; cpu0_energy=5 J; accel0_energy=5 J";
    let Some((node, _mount)) = moving(&(cray(files) + &zone("0", "package-0", "5"))) else {
        return;
    };
    assert_eq!(node.total(), "accel0 + cpu0 (Parts, partial)");
    node.assert_finds(&["no permission", "pm_counters/energy", "chmod a+r"]);
}

#[test]
fn a_latch_with_nothing_to_guard_is_not_offered() {
    assert!(plain(&cray("freshness=1; power_cap=0 W")).0.sensors.is_empty());
}

#[test]
fn a_fifo_or_an_endless_file_does_not_hang() {
    let tree = Tree::new(&cray("freshness=1; power=-> /dev/zero; cpu_energy=3 J"));
    let fifo = tree.path("/sys/cray/pm_counters/energy");
    assert!(Command::new("mkfifo").arg(fifo).status().unwrap().success());
    let node = at(tree.root());
    assert_eq!(
        (node.read("cpu_energy"), node.read("node_power")),
        (Ok(3.0), Err(ReadError::Garbled))
    );
    assert!(node.find_channel("node_energy").is_none());
}

#[test]
fn a_program_that_the_host_starts_inherits_no_counter() {
    let node = plain(&cray(NODE));
    let listing = Command::new("ls").args(["-l", "/proc/self/fd"]).output().unwrap().stdout;
    assert!(!String::from_utf8_lossy(&listing).contains("pm_counters"));
    assert_eq!(node.read("node_power"), Ok(724.0));
}
