use pmlib_core::internal::sensors::ReadError;
use pmlib_core::internal::time::MILLISECOND;

use crate::support::Tree;
use crate::support::lines::{folder, hwmon};
use crate::view::{at, moving, plain, wait_until};

/// An INA3221's files, with 5 V on each rail and the given milliamps.
fn ina(rails: &[(&str, &str)]) -> String {
    let rail = |(index, (label, current)): (usize, &(&str, &str))| {
        let n = index + 1;
        format!("; in{n}_label={label}; in{n}_input=5000; curr{n}_input={current}")
    };
    rails.iter().enumerate().map(rail).fold("name=ina3221".into(), |files, rail| files + &rail)
}

fn iio(address: &str, labels: [&str; 3]) -> String {
    let rail = |n: usize| format!("rail_name_{n}={}; in_power{n}_input=1000", labels[n]);
    let device = format!("/sys/bus/i2c/drivers/ina3221x/0-00{address}/iio:device{address}");
    folder(&device, &[0, 1, 2].map(rail).join(";"))
}

const ORIN: [(&str, &str); 3] =
    [("VDD_GPU_SOC", "200"), ("VDD_CPU_CV", "400"), ("VIN_SYS_5V0", "800")];

#[test]
fn a_tx2s_input_is_on_its_second_chip_and_the_carrier_stays_out() {
    let node = plain(
        &(iio("40", ["VDD_SYS_GPU", "VDD_SYS_SOC", "VDD_3V8_WIFI"])
            + &iio("41", ["VDD_IN", "VDD_SYS_CPU", "VDD_5V0_DDR"])
            + &iio("42", ["VDD_MUX", "VDD_5V0_IO_SYS", "NC"])),
    );
    assert_eq!((&*node.total(), node.watts()), ("VDD_IN (Node)", 1.0));
    assert!(node.rest().ends_with("VDD_5V0_DDR<VDD_IN VDD_MUX VDD_5V0_IO_SYS"), "{}", node.rest());
    assert_eq!(node.parts(), "Accelerator:VDD_SYS_GPU Cpu:VDD_SYS_CPU Memory:VDD_5V0_DDR");
}

#[test]
fn a_model_that_lacks_one_of_its_chips_has_a_partial_total() {
    let xavier = plain(&iio("40", ["GPU", "CPU", "SOC"]));
    assert_eq!(xavier.total(), "GPU + CPU + SOC (Parts, partial)");
    xavier.assert_finds(&["SYS5V"]);
    let tx2 = plain(&iio("40", ["VDD_SYS_GPU", "VDD_SYS_SOC", "NC"]));
    assert_eq!(tx2.total(), "VDD_SYS_GPU + VDD_SYS_SOC (Parts, partial)");
}

#[test]
fn a_disabled_rail_makes_the_total_partial_and_is_never_zero() {
    let rails = [("VDD_IN", "!ENODATA"), ("VDD_CPU_GPU_CV", "200"), ("VDD_SOC", "200")];
    let Some((node, _mount)) = moving(&hwmon(0, &ina(&rails))) else { return };
    assert_eq!(node.total(), "VDD_CPU_GPU_CV + VDD_SOC (Parts, partial)");
    node.assert_finds(&["curr1_input", "_enable"]);
}

#[test]
fn thor_without_its_input_chip_is_the_sum_of_three_rails() {
    let rails = [("VDD_GPU", "200"), ("VDD_CPU_SOC_MSS", "200"), ("VIN_SYS_5V0", "200")];
    let node = plain(&hwmon(0, &ina(&rails)));
    assert_eq!(node.total(), "VDD_GPU + VDD_CPU_SOC_MSS + VIN_SYS_5V0 (Parts)");
}

#[test]
fn rails_of_an_unknown_board_are_listed_but_make_no_total() {
    let node = plain(&hwmon(0, &ina(&[("VIN_12V", "200"), ("VIN_12V", "400")])));
    assert_eq!((&*node.total(), &*node.rest()), ("none", "VIN_12V VIN_12V.2"));
    node.assert_finds(&["no total", "VIN_12V"]);
}

#[test]
fn noise_below_zero_is_no_power_but_a_reversed_shunt_is_an_error() {
    let tree = Tree::new(&hwmon(0, &ina(&ORIN)));
    let node = at(tree.root());
    let current = "/sys/class/hwmon/hwmon0/curr1_input";
    tree.set(current, "-80");
    assert_eq!(node.watts(), 6.0);
    tree.set(current, "-2000");
    assert!(node.read("VDD_GPU_SOC_power").is_err());
    tree.set(current, "9223372036854775807");
    assert_eq!(node.read("VDD_GPU_SOC_power"), Err(ReadError::Implausible));
}

#[test]
fn the_averaging_time_and_the_step_come_from_the_chips_settings() {
    let files =
        ina(&ORIN) + "; samples=512; update_interval=1; shunt1_resistor=2000; in1_input=20000";
    let node = plain(&hwmon(0, &files));
    assert_eq!(node.sensor_of("VDD_GPU_SOC").averaging, 512 * MILLISECOND);
    assert_eq!(node.channel("VDD_GPU_SOC_power").resolution_micros, 400_000);
}

#[test]
fn a_chip_that_is_bound_again_under_another_number_is_found_by_its_parent() {
    let chip = |address, number, files: &str| {
        let home = format!("devices/i2c-1/1-00{address}/hwmon/hwmon{number}");
        format!("/sys/class/hwmon/hwmon{number}\t-> ../../{home}\n")
            + &folder(&format!("/sys/{home}"), files)
    };
    let old = ina(&[("VDD_IN", "1000")]) + "; in1_input=@2 !ENODEV; curr1_input=@2 !ENODEV";
    let new = ina(&[("VDD_IN", "3000")]).replace('=', "=@2 ");
    let other = ina(&[("VDD_IN", "7000")]);
    let Some((node, _mount)) =
        moving(&(chip(40, 1, &old) + &chip(41, 2, &other) + &chip(40, 5, &new)))
    else {
        return;
    };
    wait_until(|| node.read("VDD_IN_power") != Ok(5.0));
    wait_until(|| {
        node.channel("VDD_IN_power").reader.recover() || node.read("VDD_IN_power").is_ok()
    });
    assert_eq!(node.read("VDD_IN_power"), Ok(15.0));
}
