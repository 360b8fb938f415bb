use std::time::{Duration, Instant};

use pmlib_core::internal::sensors::{Odometer, ReadError};
use pmlib_core::internal::time::SECOND;

use crate::support::Tree;
use crate::support::lines::{folder, hwmon, zone};
use crate::view::{at, moving, plain, wait_until};

const PMU: &str = "/sys/bus/event_source/devices/power";

fn vendor(code: &str) -> String {
    format!(
        "/sys/devices/system/cpu/modalias\tcpu:type:x86,ven{code}fam0017mod0001:feature:,0000\n"
    )
}

fn dies(first: &str, second: &str) -> String {
    zone("0", "package-0-die-0", first) + &zone("1", "package-0-die-1", second)
}

#[test]
fn zones_are_known_by_name_and_not_by_number() {
    let zones =
        [("0", "psys"), ("b", "package-1"), ("b:0", "dram"), ("10", "package-0"), ("10:1", "core")];
    let mmio = folder("/sys/class/powercap/intel-rapl-mmio:0", "name=package-0; energy_uj=1");
    let node = plain(&(zones.map(|(number, name)| zone(number, name, "7")).concat() + &mmio));
    assert_eq!(node.total(), "package-0 + package-1 + dram-1 (Parts)");
    assert_eq!(node.rest(), "core-0<package-0 psys");
    assert_eq!(node.parts(), "Cpu:package-0 Cpu:package-1 Memory:dram-1");
}

#[test]
fn a_zone_with_an_unknown_name_is_said_to_be_left_out() {
    let node =
        plain(&(zone("0", "package-0", "5") + &zone("0:0", "hbm", "5") + &zone("1", "", "5")));
    assert_eq!((&*node.total(), &*node.rest()), ("package-0 (Parts)", "intel-rapl:1 hbm"));
    node.assert_finds(&["Caveat", "hbm"]);
}

#[test]
fn zones_that_a_container_masks_make_the_total_partial() {
    let link = "intel-rapl:0=-> ../../devices/virtual/powercap/intel-rapl/intel-rapl:0";
    let node =
        plain(&(folder("/sys/class/powercap", link) + &hwmon(0, "name=xe; energy1_input=5")));
    assert_eq!(node.total(), "gpu0 (Parts, partial)");
    node.assert_finds(&["Unreadable", "intel-rapl:0/energy_uj", "container"]);
}

#[test]
fn a_counter_wraps_one_step_after_its_range() {
    let ranges =
        [(262_143_328_850_u64, 61), (65_532_610_987, 15), (4_294_967_295_000_000, 1_000_000)];
    for (range, step) in ranges {
        let files = format!("name=package-0; energy_uj=1; max_energy_range_uj={range}");
        let node = plain(&folder("/sys/class/powercap/intel-rapl:0", &files));
        assert_eq!(node.channel("package-0_energy").modulus, Some(range + step));
    }
    for range in ["0", "", "many"] {
        let files = format!("name=package-0; energy_uj=1; max_energy_range_uj={range}");
        let node = plain(&folder("/sys/class/powercap/intel-rapl:0", &files));
        assert_eq!(node.channel("package-0_energy").modulus, None);
    }
}

#[test]
fn dies_that_show_one_moving_counter_are_counted_once() {
    let counter = "{reads start=7000000 scale=61}";
    let Some((node, _mount)) = moving(&dies(counter, counter)) else { return };
    assert_eq!(node.total(), "package-0-die-0 (Parts)");
    assert_eq!(node.parts(), "Cpu:package-0-die-0");
    assert_eq!(plain(&dies("5", "9")).total(), "package-0-die-0 + package-0-die-1 (Parts)");
}

#[test]
fn the_processors_vendor_settles_whether_dies_mirror() {
    assert_eq!(plain(&(dies("5", "9") + &vendor("0002"))).total(), "package-0-die-0 (Parts)");
    let intel = plain(&(dies("5", "5") + &vendor("0000")));
    assert_eq!(intel.total(), "package-0-die-0 + package-0-die-1 (Parts)");
}

#[test]
fn amds_core_zone_is_said_to_be_one_core() {
    plain(&(zone("0", "package-0", "5") + &zone("0:0", "core", "5") + &vendor("0002")))
        .assert_finds(&["Caveat", "one core"]);
}

#[test]
fn psys_is_the_total_only_where_nothing_else_is_readable() {
    let zones = zone("0", "package-0", "!EACCES") + &zone("1", "psys-0", "5");
    let Some((node, _mount)) = moving(&zones) else { return };
    assert_eq!(node.total(), "psys-0 (Node)");
    node.assert_finds(&["Caveat", "psys-0"]);
    assert_eq!(plain(&(zone("1", "psys-0", "5") + &zone("2", "psys-1", "5"))).total(), "none");
}

#[test]
fn only_an_unreadable_zone_that_belongs_in_the_total_makes_it_partial() {
    for (name, error, total) in [
        ("dram", "!EINVAL", "package-0 (Parts, partial)"),
        ("dram", "", "package-0 (Parts, partial)"),
        ("core", "!EACCES", "package-0 (Parts)"),
    ] {
        let zones = zone("0", "package-0", "5") + &zone("0:0", name, error);
        let Some((node, _mount)) = moving(&zones) else { return };
        assert_eq!(node.total(), total);
        node.assert_finds(&["Unreadable", "intel-rapl:0:0/energy_uj"]);
    }
}

#[test]
fn denied_zones_give_one_finding_with_the_udev_rule() {
    let zones = zone("0", "package-0", "!EACCES") + &zone("1", "package-1", "!EACCES");
    let Some((node, _mount)) = moving(&zones) else { return };
    assert_eq!(node.total(), "none");
    node.assert_finds(&["no permission", "energy_uj and 1 more", "SUBSYSTEM==\"powercap\""]);
}

#[test]
fn a_limit_is_kept_only_where_it_is_on_and_makes_sense() {
    for (enabled, limit, watts) in [
        (1, "150000000", Some(150.0)),
        (1, "4090000000", None),
        (1, "0", None),
        (0, "150000000", None),
    ] {
        let files = format!("enabled={enabled}; constraint_0_power_limit_uw={limit}");
        let node = plain(
            &(zone("0", "package-0", "5") + &folder("/sys/class/powercap/intel-rapl:0", &files)),
        );
        let cap = "package-0_power_cap";
        assert_eq!(node.find_channel(cap).map(|_| node.read(cap).unwrap()), watts);
    }
}

#[test]
fn amds_other_routes_stand_in_for_a_denied_package_and_never_add_to_a_readable_one() {
    let hsmp = |number| hwmon(number, "name=amd_hsmp_hwmon; power1_input=90000000");
    let energy = "name=amd_energy; energy1_label=Ecore000; energy1_input=1; \
                  energy2_label=Esocket0; energy2_input=8";
    let zones = zone("0", "package-0", "5") + &zone("1", "package-1", "!EACCES");
    let Some((node, _mount)) = moving(&(zones + &hsmp(2) + &hsmp(10) + &hwmon(11, energy))) else {
        return;
    };
    assert_eq!(node.total(), "package-0 + hsmp-1 (Parts)");
    assert_eq!(node.rest(), "hsmp-0<package-0 socket-0<package-0");
}

#[test]
fn a_zone_that_comes_back_under_another_number_is_found_again() {
    let gone = folder("/sys/class/powercap/intel-rapl:0", "energy_uj=@2 !ENODEV; name=@2 !ENODEV");
    let back =
        folder("/sys/class/powercap/intel-rapl:2", "name=@2 package-0; energy_uj=@2 9000000");
    let zones = zone("0", "package-0", "5") + &zone("1", "package-1", "6") + &gone + &back;
    let Some((node, _mount)) = moving(&zones) else { return };
    wait_until(|| node.read("package-0_energy") != Ok(5e-6));
    wait_until(|| {
        node.channel("package-0_energy").reader.recover() || node.read("package-0_energy").is_ok()
    });
    assert_eq!(node.read("package-0_energy"), Ok(9.0));
    assert!(!node.channel("package-1_energy").reader.recover());
}

/// The software PMU's event 0 counts nanoseconds, so this scale makes it a 100 W package.
fn pretend_pmu() -> String {
    folder(
        PMU,
        "type=1; cpumask=0; events/energy-pkg=event=0x00; events/energy-pkg.scale=1e-7; \
                 events/energy-pkg.unit=Joules; events/energy-ram=event=0x7f; events/energy-ram.scale=1e-7",
    )
}

#[test]
fn perf_events_serve_where_powercap_is_denied() {
    let Some((node, _mount)) = moving(&(zone("0", "package-0", "!EACCES") + &pretend_pmu())) else {
        return;
    };
    if node.0.sensors.is_empty() {
        // This user may not open them either, and must be told of both cures.
        return node.assert_finds(&["udev", "kernel.perf_event_paranoid=0"]);
    }
    assert_eq!(node.total(), "package-0 (Parts)");
    let read = || -> Result<_, ReadError> {
        Ok((Instant::now(), node.read("package-0_energy")?, Instant::now()))
    };
    let first = read().unwrap();
    std::thread::sleep(Duration::from_millis(200));
    let last = read().unwrap();
    let (least, most) =
        ((last.0 - first.2).as_secs_f64() * 98.0, (last.2 - first.0).as_secs_f64() * 102.0);
    assert!((least..most).contains(&(last.1 - first.1)), "{least} {} {most}", last.1 - first.1);

    let odometer = Odometer::new(node.sensor_of("package-0"), node.domain("package-0"), SECOND);
    assert!(odometer.unwrap().shortest_wrap().unwrap() <= 30 * SECOND);
}

#[test]
fn readable_powercap_is_not_read_again_through_perf() {
    let tree = Tree::new(&(zone("0", "package-0", "5") + &pretend_pmu()));
    let node = at(tree.root());
    assert_eq!((node.domains().count(), node.read("package-0_energy")), (1, Ok(5e-6)));
}
