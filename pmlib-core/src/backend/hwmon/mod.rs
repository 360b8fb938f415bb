//! The power and energy files of `/sys/class/hwmon`. What they mean is in the table of `drivers`.

mod acpi;
mod drivers;
mod gpu_metrics;
mod gpus;
mod meters;

use super::candidate::{DomainCandidate, SensorCandidate, udev_rule};
use super::chip::{self, Chip, chips, chips_in};
use super::gpu_choice::GpuIdentity;
use super::survey::Survey;
use super::sysfs::{constant, list};
use super::total::{Place, TotalRole};
use crate::clock::{MILLISECOND, SECOND};
use crate::dynamics::Dynamics;
use crate::sensor::{Quantity, ReadError};
use crate::settings::Config;
use drivers::{ChipContext, DRIVERS, Driver, Meaning, UNKNOWN};
use gpu_metrics::GpuModel;
use gpus::Gpus;
use meters::{MeterFiles, counter_of, meters, power_field_of, rated_watts};

/// An MI300A's counter follows a kernel's start within 7 ms, and the driver keeps a value for a jiffy.
const INSTINCT_COUNTER: Dynamics = Dynamics::of_counter(MILLISECOND, 20 * MILLISECOND);

pub fn discover(config: &Config, survey: &mut Survey) {
    let mut chips = chips(config, survey);
    // `ina3221` has a backend of its own. `occ` is a BMC's driver, whose means never restart.
    chips.retain(|chip| !["ina3221", "occ"].contains(&&*chip.name));
    if chips.iter().all(|chip| chip.name != "power_meter") {
        // Some kernels give an ACPI meter its files but no hwmon entry.
        let folder = config.path("/sys/bus/acpi/devices");
        let mut devices = list(&folder).unwrap_or_default();
        devices.retain(|name| name.starts_with("ACPI000D:"));
        chips.extend(chips_in(&folder, &devices));
    }
    let gpus = Gpus::among(&chips, survey.gpu_count);
    let unchosen = gpus.unchosen(config, survey);
    let mut found_any = false;
    for ((order, chip), &gpu) in chips.iter().enumerate().zip(&gpus.numbers) {
        let files = survey.list(&chip.folder);
        let mut meters = meters(chip, &files);
        if chip.name == "amdgpu" {
            // Each numbered AMD GPU gets exactly one meter: the driver repeats it beside a second
            // limit, and may have no hwmon file for it but only `gpu_metrics`.
            meters.resize_with(usize::from(gpu.is_some()), MeterFiles::default);
        }
        found_any |= !meters.is_empty();
        let context = ChipContext { chip, earlier: &chips[..order], gpu };
        // A small APU's meter is the processor's, whether or not its GPU is used.
        let is_processors = drivers::is_apu(chip) && GpuModel::of(chip).is_none();
        if is_processors || gpu.is_none_or(|gpu| !unchosen.contains(&gpu)) {
            add(&context, &meters, &files, survey);
        }
    }
    if !found_any {
        let class = config.path(chip::CLASS);
        survey.absent(format!("no other device in {} has a power or energy file", class.display()));
    }
}

/// AMD's and Intel's GPUs, numbered from `first`.
pub fn gpu_identities(config: &Config, first: u32) -> Vec<GpuIdentity> {
    Gpus::among(&chips(config, &mut Survey::new(None)), first).identities
}

/// Makes one sensor of a chip's `meters`.
fn add(context: &ChipContext, meters: &[MeterFiles], files: &[String], survey: &mut Survey) {
    let chip = context.chip;
    let matches = |driver: &&Driver| match driver.name.strip_suffix('*') {
        Some(start) => chip.name.starts_with(start),
        None => chip.name == driver.name,
    };
    let driver = DRIVERS.iter().find(matches).unwrap_or(&UNKNOWN);
    let (name, address) = (&chip.name, chip.address());
    let description = format!("{} ({name} {address})", driver.description);
    let mut sensor =
        SensorCandidate::new(format!("hwmon:{name}:{address}"), description, driver.period);
    (sensor.counter_dynamics, sensor.longest_lag) = (driver.counter_dynamics, driver.longest_lag);
    let interval = constant(chip.folder.join("power1_average_interval"));
    if let Some(interval_ms) = interval.filter(|ms| (1..=3_600_000).contains(ms)) {
        sensor.averaging = interval_ms * MILLISECOND;
        // A mean over more than a second is a moving one, which changes more often than that.
        sensor.period = sensor.averaging.min(SECOND);
    }
    let patterns = ["energy*_input", "power*_input", "power*_average", "device/power*_average"];
    let owner = if chip.folder.ends_with("device") { "ATTRS" } else { "ATTR" };
    sensor.access = Some(udev_rule("hwmon", &format!("{owner}{{name}}==\"{name}\""), &patterns));
    sensor.is_transient = driver.is_transient;
    if context.gpu.is_some() {
        sensor.rated_watts = rated_watts(chip, files);
    }
    for meter in meters {
        let Some(meaning) = (driver.meaning)(context, &meter.label) else { continue };
        let mut domain = domain(chip, driver, meter, meaning);
        if let Some(model) = GpuModel::of(chip) {
            add_gpu_metrics(chip, model, &mut domain, &mut sensor, survey);
        }
        sensor.domains.push(domain);
    }
    if sensor.domains.iter().any(|domain| domain.claim.role == TotalRole::Controller) {
        // Without the controller's meter for the whole node, the total is partial.
        survey.note_missing(Place::NODE);
    }
    survey.add(sensor);
}

fn domain(chip: &Chip, driver: &Driver, meter: &MeterFiles, meaning: Meaning) -> DomainCandidate {
    let Meaning { name, claim, ceiling_watts, never_idle } = meaning;
    let energy = meter.energy.as_ref().map(|file| {
        let channel = meter.channel(chip, Quantity::Energy, file).refusing_all_ones();
        if let Some(modulus) = driver.read_within { channel.read_within(modulus) } else { channel }
    });
    let power = |file: &String| {
        let channel = meter.channel(chip, Quantity::Power, file).at_most(ceiling_watts);
        channel.never_idle_if(driver.zero_is_unknown || never_idle)
    };
    // Some GPUs have both files, of which only one reads.
    let mut powers: Vec<_> = meter.powers.iter().map(power).collect();
    if powers.len() > 1 {
        powers.sort_by_cached_key(|channel| channel.read().is_err());
    }
    let power = powers.into_iter().reduce(|first, second| first.or(second));
    let cap = meter.cap.as_ref().map(|file| meter.channel(chip, Quantity::PowerCap, file));
    let cap = cap.map(|it| it.at_most(ceiling_watts)).filter(|it| it.read().is_ok());
    let channels = [energy, power, cap].into_iter().flatten().collect();
    DomainCandidate { name, claim, ceiling_watts, never_idle, channels }
}

/// Adds an Instinct GPU's counter, if that can be read, and the power field that it is checked by.
fn add_gpu_metrics(
    chip: &Chip,
    model: GpuModel,
    gpu: &mut DomainCandidate,
    sensor: &mut SensorCandidate,
    survey: &mut Survey,
) {
    let counter = counter_of(chip, model);
    match counter.read_twice() {
        Err(ReadError::Os(libc::ENOENT)) => return,
        Err(error) if !(sensor.is_transient)(error) => {
            let (name, origin) = (&gpu.name, &counter.origin);
            return survey.caveat(format!(
                "{name} is measured by its averaged power, since {origin} gives no energy: {error}"
            ));
        }
        _ => {}
    }
    let averaged = gpu.channels.extract_if(.., |it| it.quantity == Quantity::Power).next();
    let field =
        power_field_of(chip, averaged.is_some()).at_most(gpu.ceiling_watts).never_idle_if(true);
    let power = match averaged {
        Some(averaged) => field.or(averaged),
        None => field,
    };
    gpu.channels.splice(..0, [counter, power]);
    // Each read is a message to the GPU's firmware.
    sensor.reads.driver_users = 1;
    // An MI100 counts whole joules, at a pace that nobody has published.
    if model != GpuModel::Mi100 {
        sensor.power_period = Some(sensor.period);
        (sensor.period, sensor.counter_dynamics) = (MILLISECOND, Some(INSTINCT_COUNTER));
    }
}
