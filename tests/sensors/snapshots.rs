//! Published nodes, with the totals that their sources give.

use std::collections::HashSet;

use crate::support::{Tree, shared};
use crate::view::{at, plain};

/// The file, its total, its watts where it shows power, and the domains outside the total.
#[rustfmt::skip]
const NODES: &[(&str, &str, Option<f64>, &str)] = &[
    ("acpi-power-meter", "acpi (Node)", Some(262.0), ""),
    ("acpi-power-meter-unknown", "none", None, ""),
    ("cray-ex-a100-perlmutter", "node (Node)", Some(361.0), "accel0<node accel1<node accel2<node accel3<node cpu<node memory<node"),
    ("cray-ex-cpu-archer2", "node (Node)", Some(431.0), "cpu<node memory<node"),
    ("cray-ex-gh200-alps", "node (Node)", Some(690.0), "accel0<node accel1<node accel2<node accel3<node cpu<node cpu0<cpu cpu1<cpu cpu2<cpu cpu3<cpu"),
    ("cray-ex-mi250x-adastra", "node (Node)", Some(873.0), "accel0<node accel1<node accel2<node accel3<node cpu<node memory<node"),
    ("cray-ex-mi250x-omnistat", "node (Node)", Some(451.0), "accel0<node accel1<node accel2<node accel3<node cpu<node memory<node"),
    ("cray-ex-mi300a-hunter", "node (Node)", Some(724.0), "accel0<node accel1<node accel2<node accel3<node"),
    ("cray-xc30", "node (Node)", Some(70.0), "accel<node"),
    ("cray-xc40", "node (Node)", Some(85.0), "cpu<node memory<node"),
    ("driver-acpi-power-meter", "acpi (Node)", Some(320.0), ""),
    ("driver-ina3221", "VDD_IN (Node)", Some(10.0), "VDD_CPU_GPU_CV<VDD_IN VDD_SOC<VDD_IN ina3221-0-0041-1 ina3221-0-0041-2"),
    ("driver-rapl", "package-0 + dram-0 + package-1 + dram-1 (Parts)", None, "core-0<package-0 core-1<package-1 psys"),
    ("grace-hopper-hwmon", "module-0 (Node)", Some(231.0), "grace-0<module-0 cpu-0<grace-0 sysio-0<grace-0"),
    ("jetson-agx-orin", "VDD_GPU_SOC + VDD_CPU_CV + VIN_SYS_5V0 (Parts)", Some(6.708), "VDDQ_VDD2_1V8AO<VIN_SYS_5V0"),
    ("jetson-agx-thor", "VIN (Node)", Some(19.78), "VDD_GPU<VIN VDD_CPU_SOC_MSS<VIN VIN_SYS_5V0<VIN"),
    ("jetson-agx-xavier-iio", "GPU + CPU + SOC + CV + VDDRQ + SYS5V (Parts)", Some(7.632), ""),
    ("jetson-nano-iio", "POM_5V_IN (Node)", Some(0.933), "POM_5V_GPU<POM_5V_IN POM_5V_CPU<POM_5V_IN"),
    ("jetson-orin-nano", "VDD_IN (Node)", Some(4.824), "VDD_CPU_GPU_CV<VDD_IN VDD_SOC<VDD_IN"),
    ("rapl-amd-duplicate-dies", "package-0-die-0 (Parts)", None, "core-0-die-0<package-0-die-0 package-0-die-1<package-0-die-0 core-0-die-1<package-0-die-0"),
    ("rapl-desktop-hex-zone", "package-0 + package-10 (Parts)", None, "core-0<package-0"),
    ("rapl-laptop-psys-mmio", "package-0 + dram-0 (Parts)", None, "core-0<package-0 uncore-0<package-0 psys"),
    ("rapl-xeon-2s", "package-0 + dram-0 + package-1 + dram-1 (Parts)", None, ""),
];

#[test]
fn every_published_node_has_the_right_total_and_uniquely_named_readable_channels() {
    let Some(folder) = shared("nodes") else { return };
    for &(name, total, watts, rest) in NODES {
        let node = at(Tree::from_file(folder.join(format!("{name}.node"))).root());
        assert_eq!((&*node.total(), &*node.rest()), (total, rest), "{name}");
        assert!(watts.is_none_or(|watts| (node.watts() - watts).abs() < 0.002), "{name}");
        let mut names = HashSet::new();
        for channel in node.0.sensors.iter().flat_map(|sensor| &sensor.channels) {
            assert!(
                names.insert(&channel.name) && channel.reader.read().is_ok(),
                "{}",
                channel.name
            );
        }
    }
}

#[test]
fn a_node_with_no_sensor_says_what_each_backend_tried() {
    let node = plain("/sys/kernel/uevent_seqnum\t7");
    assert_eq!(node.total(), "none");
    for place in ["pm_counters", "powercap", "devices/power", "NVML", "INA3221", "class/hwmon"] {
        node.assert_finds(&["Absent", place]);
    }
}
