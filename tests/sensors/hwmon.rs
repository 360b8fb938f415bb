use pmlib_core::internal::sensors::{MAX_DOMAINS, Node, Odometer, ReadError};
use pmlib_core::internal::settings::Config;
use pmlib_core::internal::time::{MILLISECOND, SECOND};

use crate::support::Tree;
use crate::support::lines::{grace, hwmon, zone};
use crate::view::{View, at, moving, plain};

fn occ(labels: &[&str]) -> String {
    let meter = |(n, label)| format!("; power{n}_label={label}; power{n}_input=20000000");
    hwmon(0, &(1..).zip(labels).map(meter).fold("name=ibmpowernv".into(), |a: String, b| a + &b))
}

#[test]
fn system_is_the_total_of_a_power_node_and_its_energy_pairs_with_its_power_by_label() {
    let labels = ["Chip 8 ", "Chip 8 Vdd", "System", "Chip 8 GPU", "Chip 8 Fan", "Chip 0 APSS 3"];
    let node = plain(&(occ(&labels) + &hwmon(0, "energy1_label=System; energy1_input=7000000")));
    assert_eq!(
        (&*node.total(), node.watts(), node.read("node_energy")),
        ("node (Node)", 20.0, Ok(7.0))
    );
    assert_eq!(
        node.rest(),
        "chip-8<node chip-8-vdd<chip-8 chip-8-gpu<node chip-8-fan<node ibmpowernv-chip-0-apss-3<node"
    );
    assert_eq!(node.parts(), "Cpu:chip-8 Accelerator:chip-8-gpu");
}

#[test]
fn without_system_the_total_is_partial_and_leaves_out_what_overlaps() {
    let node = plain(&occ(&["Chip 0 ", "Chip 0 Vdn", "Chip 0 Memory", "Chip 0 APSS 1"]));
    assert_eq!(node.total(), "chip-0 + chip-0-memory (Parts, partial)");
}

#[test]
fn each_grace_socket_counts_its_module_or_else_its_grace_meter() {
    let meters =
        grace(1, "Grace Power Socket 0", "9000000") + &grace(2, "Grace Power Socket 1", "9000000");
    assert_eq!(plain(&meters).total(), "grace-0 + grace-1 (Parts)");
    let modules = grace(3, "Module Power Socket 0", "9000000")
        + &grace(4, "Module Power Socket 1", "4294967295000");
    let node = plain(&(meters + &modules));
    assert_eq!(node.total(), "grace-1 + module-0 (Parts, partial)");
    assert_eq!(node.sensor_of("module-0").averaging, 50 * MILLISECOND);
}

#[test]
fn an_acpi_meter_stands_beside_other_sensors_and_neither_of_two_is_the_node() {
    let new_layout = hwmon(1, "name=power_meter; power1_average=300000000");
    let old_layout = hwmon(2, "device/name=power_meter; device/power1_average=300000000");
    let both = new_layout.clone() + &old_layout;
    plain(&both).assert_finds(&["no total", "PMLIB_ADD_TO_TOTAL"]);
    let with_psys = plain(&(both + &zone("1", "psys", "5")));
    assert_eq!((&*with_psys.total(), &*with_psys.rest()), ("psys (Node)", "acpi acpi.2"));
    let beside = plain(&(new_layout + &zone("0", "package-0", "5")));
    assert_eq!((&*beside.total(), &*beside.rest()), ("package-0 (Parts)", "acpi"));
}

#[test]
fn the_firmwares_words_for_unknown_are_errors_in_mid_run_too() {
    let tree = Tree::new(&hwmon(1, "name=power_meter; power1_average=300000000"));
    let node = at(tree.root());
    for unknown in ["4294967295000", "65535000000", "0"] {
        tree.set("/sys/class/hwmon/hwmon1/power1_average", unknown);
        assert!(node.read("acpi_power").is_err(), "{unknown}");
    }
}

#[test]
fn what_always_draws_power_is_unknown_at_zero_watts() {
    let meters =
        grace(1, "Module Power Socket 0", "0") + &grace(2, "Grace Power Socket 0", "9000000");
    assert_eq!(plain(&meters).total(), "grace-0 (Parts, partial)");
    let rails = "name=ina3221; in1_label=VDD_IN; in1_input=5000; curr1_input=0";
    for files in [
        "name=power_meter; power1_oem_info=Grace Power Socket 0; power1_average=0",
        "name=ibmpowernv; power1_label=System; power1_input=0",
        "name=amd_hsmp_hwmon; power1_input=0",
        "name=amdgpu; power1_input=15000",
        rails,
    ] {
        assert_eq!(plain(&hwmon(1, files)).total(), "none", "{files}");
    }
}

#[test]
fn an_amd_gpus_meter_is_one_however_many_limits_it_is_shown_under() {
    for label in ["fastPPT", "PPT1"] {
        let files = format!("power1_average=9000000; power2_average=9000000; power2_label={label}");
        let node = plain(&hwmon(1, &format!("name=amdgpu; in1_label=vddnb; {files}")));
        assert_eq!((&*node.total(), &*node.rest()), ("gpu0 (Parts)", ""));
    }
}

#[test]
fn amd_gpus_add_once_each_and_a_cards_second_die_is_not_missed() {
    let both = "name=amdgpu; power1_label=PPT; power1_average=200000000; power1_input=900000000; power1_cap=500000000";
    let one_reads = "name=amdgpu; power1_average=!EOPNOTSUPP; power1_input=100000000";
    let gpus = hwmon(1, both) + &hwmon(2, "name=amdgpu; temp1_input=40000") + &hwmon(3, one_reads);
    let Some((node, _mount)) = moving(&gpus) else { return };
    assert_eq!((&*node.total(), node.watts()), ("gpu0 + gpu1 (Parts)", 300.0));
    assert_eq!(node.read("gpu0_power_cap"), Ok(500.0));
}

#[test]
fn an_apus_meter_counts_only_where_its_package_is_not_read() {
    let apu = hwmon(1, "name=amdgpu; power1_input=27000000; in1_label=vddnb");
    assert_eq!(plain(&apu).total(), "gpu0 (Parts)");
    let node = plain(&(apu + &zone("0", "package-0", "5")));
    assert_eq!((&*node.total(), &*node.rest()), ("package-0 (Parts)", "gpu0<package-0"));
}

#[test]
fn a_sleeping_intel_gpu_is_not_woken() {
    let tree = Tree::new(&hwmon(
        1,
        "name=xe; energy1_input=5000000; device/power/runtime_status=suspended",
    ));
    let node = at(tree.root());
    assert!(node.read("gpu0_energy").unwrap_err().to_string().contains("asleep"));
    tree.set("/sys/class/hwmon/hwmon1/device/power/runtime_status", "active");
    assert_eq!((node.read("gpu0_energy"), &*node.total()), (Ok(5.0), "gpu0 (Parts)"));
}

#[test]
fn nvidias_newer_labels_nest_and_meters_of_other_things_are_left_out() {
    let labels = [
        "Total Power in uW socket 0",
        "Total Input Power in uW socket 0",
        "CPU Rail Power in uW socket 0",
        "CPU Rail Output Power in uW socket 0",
        "SoC Rail Input Power in uW socket 0",
        "DRAM Power socket 0",
        "Total CPU Energy In uJ socket 0",
        "Chipthrot DDR Throttle (samples x1000) socket 0",
    ];
    let node =
        plain(&(1..).zip(labels).map(|(n, label)| grace(n, label, "9000000")).collect::<String>());
    assert_eq!(node.total(), "total-input-0 (Parts)");
    let inside = ["total-0", "cpu-rail-0", "soc-rail-input-0", "dram-0"]
        .map(|it| node.domain(it).inside.as_deref());
    assert_eq!((inside, node.domains().count()), ([Some("total-input-0"); 4], 6));
}

#[test]
fn a_user_can_add_a_listed_meter_to_the_total_but_none_that_is_in_it_already() {
    let meters = hwmon(1, "name=power_meter; power1_average=300000000")
        + &hwmon(2, "name=fpga; power1_input=9");
    let tree = Tree::new(&(meters + &zone("0", "package-0", "5") + &zone("0:0", "core", "5")));
    let add_to_total = ["fpga-power1", "core-0_energy", "acpi", "nic"].map(String::from).into();
    let node = View(Node::discover(&Config {
        sysroot: Some(tree.root().into()),
        add_to_total,
        ..Config::default()
    }));
    assert_eq!(node.total(), "package-0 + fpga-power1 (Parts)");
    ["core-0 is not added", "acpi is not added", "names nic"]
        .iter()
        .for_each(|it| node.assert_finds(&[it]));
}

#[test]
fn an_amd_gpu_that_sleeps_or_resets_stays_in_the_total_and_is_not_woken() {
    let tree = Tree::new(&hwmon(
        1,
        "name=amdgpu; power1_input=9000000; device/power/runtime_status=suspended",
    ));
    let node = at(tree.root());
    assert!(node.read("gpu0_power").unwrap_err().to_string().contains("asleep"));
    tree.set("/sys/class/hwmon/hwmon1/device/power/runtime_status", "active");
    assert_eq!(node.watts(), 9.0);

    let Some((node, _mount)) = moving(&hwmon(1, "name=amdgpu; power1_average=!EPERM")) else {
        return;
    };
    assert_eq!(
        (&*node.total(), node.read("gpu0_power")),
        ("gpu0 (Parts)", Err(ReadError::Os(libc::EPERM)))
    );
}

#[test]
fn intel_gpus_hold_their_tiles_and_packages_and_are_read_before_the_register_laps() {
    let node = plain(
        &(hwmon(1, "name=i915; energy1_input=5")
            + &hwmon(2, "name=i915_gt0; energy1_input=5")
            + &hwmon(
                3,
                "name=xe; energy1_label=card; energy1_input=5; energy2_label=pkg; energy2_input=4",
            )
            + &hwmon(4, "name=xe; energy2_label=pkg; energy2_input=4")),
    );
    assert_eq!(node.total(), "gpu0 + gpu1 + gpu2-pkg (Parts)");
    assert_eq!(node.rest(), "gpu0-gt0<gpu0 gpu1-pkg<gpu1");
    assert_eq!(node.parts(), "Accelerator:gpu0 Accelerator:gpu1 Accelerator:gpu2-pkg");
    let odometer = Odometer::new(node.sensor_of("gpu0"), node.domain("gpu0"), SECOND).unwrap();
    assert!(odometer.shortest_wrap().unwrap() < 262 * SECOND);
}

#[test]
fn a_denied_driver_is_told_its_own_udev_rule() {
    let files = "name=amd_energy; energy65_label=Esocket0; energy65_input=!EACCES";
    let Some((node, _mount)) = moving(&hwmon(0, files)) else { return };
    node.assert_finds(&["no permission", "energy65_input", "ATTR{name}==\"amd_energy\""]);
}

#[test]
fn an_unknown_drivers_files_are_listed_but_stay_out_of_the_total() {
    let psu = hwmon(1, "name=pmbus; power1_label=pin; power1_input=400000000; energy2_input=9");
    let others =
        hwmon(2, "name=ina238; label=VFAN; power1_input=1") + &hwmon(3, "name=occ; power1_input=1");
    let node = plain(&(psu + &others + &zone("0", "package-0", "5")));
    assert_eq!(
        (&*node.total(), &*node.rest()),
        ("package-0 (Parts)", "pmbus-energy2 pmbus-pin ina238-vfan")
    );
    assert_eq!(node.read("pmbus-pin_power"), Ok(400.0));
}

#[test]
fn a_chip_with_too_many_meters_for_one_sensor_becomes_two() {
    let files: String = (1..=70).map(|n| format!("; energy{n}_input=1")).collect();
    let sensors = plain(&hwmon(0, &format!("name=many{files}"))).0.sensors;
    assert_eq!(sensors.iter().map(|it| it.domains.len()).collect::<Vec<_>>(), [MAX_DOMAINS, 6]);
    assert_ne!(sensors[0].id, sensors[1].id);
}
