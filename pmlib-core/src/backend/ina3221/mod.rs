//! A Jetson's INA3221 power monitors, through the hwmon driver or JetPack 4's IIO driver.

mod rails;

use std::path::Path;

use super::candidate::{
    ChannelCandidate, DomainCandidate, MICRO, MILLI, SensorCandidate, WHOLE, ceiling, udev_rule,
};
use super::chip::{self, Chip, chips, chips_in};
use super::survey::Survey;
use super::sysfs::{Attribute, constant, label, list};
use super::text::parse_signed;
use crate::clock::{MILLISECOND, Nanos};
use crate::node::FindingKind;
use crate::sensor::{ChannelReader, Quantity, Raw, ReadError};
use crate::settings::Config;

const DRIVERS: &str = "/sys/bus/i2c/drivers";
/// Where the driver doesn't say how long the chip averages.
const ASSUMED_PERIOD: Nanos = 100 * MILLISECOND;
/// An idle rail reads a step or two below zero. More than that is a shunt wired backwards.
const NOISE_MICROWATTS: i64 = 2_000_000;

pub fn discover(config: &Config, survey: &mut Survey) {
    let mut found = chips(config, survey);
    let driver = config.path(DRIVERS).join("ina3221");
    for folder in survey.list(&driver).iter().map(|device| driver.join(device).join("hwmon")) {
        for chip in chips_in(&folder, &list(&folder).unwrap_or_default()) {
            if !found.iter().any(|known| known.is(&chip)) {
                found.push(chip);
            }
        }
    }
    found.retain(|chip| chip.name == "ina3221");
    found.sort_by_key(Chip::address);
    let mut sensors: Vec<_> = found.iter().map(from_hwmon).collect();

    let driver = config.path(DRIVERS).join("ina3221x");
    for address in survey.list(&driver) {
        sensors.extend(from_iio(&driver.join(&address), &address));
    }
    if sensors.is_empty() {
        let (class, drivers) = (config.path(chip::CLASS), config.path(DRIVERS));
        let (class, drivers) = (class.display(), drivers.display());
        return survey.absent(format!("there is no INA3221 in {class} or {drivers}"));
    }

    let labels: Vec<_> = sensors.iter().flat_map(|it| &it.domains).map(|it| &*it.name).collect();
    for (rail, place) in rails::expected(&labels).into_iter().filter(|it| !labels.contains(&it.0)) {
        let message = format!("this Jetson model has a rail {rail}, but no INA3221 shows it");
        survey.note(FindingKind::Unreadable, message, None);
        survey.note_missing(place);
    }
    sensors.into_iter().for_each(|sensor| survey.add(sensor));
}

fn sensor(address: &str, period: Nanos) -> SensorCandidate {
    let plain =
        SensorCandidate::new(format!("ina3221:{address}"), format!("INA3221 {address}"), period);
    // Its average is recursive (NVIDIA's DRIVE OS manual), with about the period as time constant.
    SensorCandidate { longest_lag: Some(2 * period), ..plain }
}

/// `None` for a channel that is labelled as not connected.
fn rail(
    label: Option<String>,
    address: &str,
    channel: u32,
    power: ChannelCandidate,
) -> Option<DomainCandidate> {
    let name = label.unwrap_or_else(|| format!("ina3221-{address}-{channel}"));
    let claim = rails::claim(&name);
    let power = power.at_most(ceiling::RAIL).never_idle_if(claim.place.is_node_or_module());
    if name == "NC" {
        return None;
    }
    Some(DomainCandidate {
        name,
        claim,
        ceiling_watts: ceiling::RAIL,
        never_idle: false,
        channels: vec![power],
    })
}

fn from_hwmon(chip: &Chip) -> SensorCandidate {
    let number = |file: &str| constant(chip.folder.join(file));
    // Against its documentation, `update_interval` leaves out the averaging.
    let period = number("update_interval").map_or(ASSUMED_PERIOD, |interval_ms| {
        interval_ms.clamp(1, 100) * number("samples").unwrap_or(1).clamp(1, 1024) * MILLISECOND
    });
    let address = chip.address();
    let mut sensor = sensor(&address, period);
    let files = ["in[123]_input", "curr[123]_input"];
    sensor.access = Some(udev_rule("hwmon", "ATTR{name}==\"ina3221\"", &files));
    // Higher numbers are shunt voltages and sums, not rails.
    for channel in 1..=3 {
        let (label_file, current) = (format!("in{channel}_label"), format!("curr{channel}_input"));
        let label = chip.label(&label_file);
        let reader = chip.open(&current, &label_file).and_then(|milliamps| {
            let millivolts = chip.open(&format!("in{channel}_input"), &label_file)?;
            Ok(VoltsTimesAmps { millivolts, milliamps })
        });
        let power = ChannelCandidate::new(
            Quantity::Power,
            MICRO,
            chip.folder.join(current).display(),
            reader,
        );
        let is_unused = || matches!(power.read(), Err(ReadError::Os(libc::ENOENT | libc::ENODATA)));
        if label.is_none() && is_unused() {
            continue;
        }
        // The chip counts 40 uV across the shunt.
        let shunt_micro_ohms = number(&format!("shunt{channel}_resistor")).unwrap_or(10_000).max(1);
        let millivolts = number(&format!("in{channel}_input")).unwrap_or(0);
        let step = (millivolts.saturating_mul(40_000) / shunt_micro_ohms).clamp(1, 100 * WHOLE);
        sensor.domains.extend(rail(label, &address, channel, power.in_steps_of(step)));
    }
    sensor
}

fn from_iio(device: &Path, address: &str) -> Option<SensorCandidate> {
    fn iio_folders(device: &Path) -> impl Iterator<Item = std::path::PathBuf> {
        let names = list(device).unwrap_or_default().into_iter();
        names.filter(|name| name.starts_with("iio")).map(|name| device.join(name))
    }
    let folder = iio_folders(device).next()?;
    let mut sensor = sensor(address, ASSUMED_PERIOD);
    let files = [".", "in_power?_input", "rail_name_?"];
    sensor.access = Some(udev_rule("iio", "DRIVERS==\"ina3221x\"", &files));
    for channel in 0..3 {
        let (device, file) = (device.to_owned(), format!("in_power{channel}_input"));
        let path = folder.join(&file);
        let finder = Box::new(move || iio_folders(&device).map(|it| it.join(&file)).collect());
        let reader = Attribute::open(&path, None).map(|it| Milliwatts(it.found_again_by(finder)));
        if !matches!(reader, Err(ReadError::Os(libc::ENOENT))) {
            let power = ChannelCandidate::new(Quantity::Power, MICRO, path.display(), reader)
                .in_steps_of(MILLI);
            let label = label(folder.join(format!("rail_name_{channel}")));
            sensor.domains.extend(rail(label, address, channel, power));
        }
    }
    Some(sensor)
}

/// Takes noise below zero as 0 W. `None` is a product that overflowed.
fn power(microwatts: Option<i64>) -> Result<Raw, ReadError> {
    match microwatts.ok_or(ReadError::Implausible)? {
        microwatts if microwatts < -NOISE_MICROWATTS => Err(ReadError::Driver("it is negative")),
        microwatts => Ok(Raw { count: microwatts.max(0) as u64, stamp_us: None }),
    }
}

/// Reads a rail's power as voltage times current, since the hwmon driver has no power file.
struct VoltsTimesAmps {
    millivolts: Attribute,
    milliamps: Attribute,
}

impl ChannelReader for VoltsTimesAmps {
    fn read(&self) -> Result<Raw, ReadError> {
        power(self.millivolts.parse(parse_signed)?.checked_mul(self.milliamps.parse(parse_signed)?))
    }

    fn recover(&self) -> bool {
        self.millivolts.recover() | self.milliamps.recover()
    }
}

/// Reads the IIO driver's power file, whose value may be negative.
struct Milliwatts(Attribute);

impl ChannelReader for Milliwatts {
    fn read(&self) -> Result<Raw, ReadError> {
        power(self.0.parse(parse_signed)?.checked_mul(1_000))
    }

    fn recover(&self) -> bool {
        self.0.recover()
    }
}
