//! The power and energy files of `/sys/class/hwmon`. What they mean is in the table of `drivers`.

mod acpi;
mod drivers;
mod gpu_metrics;
mod gpus;
mod meters;

use super::candidate::{DomainCandidate, SensorCandidate, udev_rule};
use super::chip::{self, Chip, chips, chips_in};
use super::gpu_choice::Identity;
use super::survey::Survey;
use super::sysfs::{constant, list};
use super::total::{Place, TotalRole};
use crate::clock::{MILLISECOND, SECOND};
use crate::dynamics::Dynamics;
use crate::sensor::{Quantity, ReadError};
use crate::settings::Config;
use drivers::{Context, DRIVERS, Driver, Meaning, UNKNOWN};
use gpu_metrics::GpuModel;
use gpus::Gpus;
use meters::{MeterFiles, counter_of, meters, power_field_of, rated_watts};

/// An MI300A's counter follows a kernel's start within 7 ms, and the driver keeps a value for a jiffy.
const INSTINCT_COUNTER: Dynamics = Dynamics::of_counter(MILLISECOND, 20 * MILLISECOND);

pub fn discover(config: &Config, survey: &mut Survey) {
    let mut chips = chips(config, survey);
    // The first has a backend of its own. The second is a BMC's driver, whose means never restart.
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
            // It shows its one meter again beside a second limit, and may have `gpu_metrics` alone.
            meters.resize_with(gpu.iter().len(), MeterFiles::default);
        }
        found_any |= !meters.is_empty();
        let mut context = Context { chip, earlier: &chips[..order], gpu };
        // A small APU's meter is the processor's, whether or not its GPU is used.
        let is_processors = drivers::is_apu(chip) && GpuModel::of(chip).is_none();
        if is_processors || gpu.is_none_or(|gpu| !unchosen.contains(&gpu)) {
            add(&mut context, &meters, &files, survey);
        }
    }
    if !found_any {
        let class = config.path(chip::CLASS);
        survey.absent(format!("no other device in {} has a power or energy file", class.display()));
    }
}

/// AMD's and Intel's GPUs, numbered from `first`.
pub fn gpu_identities(config: &Config, first: u32) -> Vec<Identity> {
    Gpus::among(&chips(config, &mut Survey::new(None)), first).identities
}

fn add(context: &mut Context, meters: &[MeterFiles], files: &[String], survey: &mut Survey) {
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
        // A long mean is a moving one.
        sensor.period = sensor.averaging.min(SECOND);
    }
    let patterns = ["energy*_input", "power*_input", "power*_average", "device/power*_average"];
    let owner = if chip.folder.ends_with("device") { "ATTRS" } else { "ATTR" };
    sensor.access = Some(udev_rule("hwmon", &format!("{owner}{{name}}==\"{name}\""), &patterns));
    sensor.may_pass = driver.may_pass;
    sensor.rated_watts = context.gpu.and_then(|_| rated_watts(chip, files));
    for meter in meters {
        let Some(meaning) = (driver.meaning)(context, &meter.label) else { continue };
        let mut candidate = candidate(chip, driver, meter, meaning);
        if let Some(model) = GpuModel::of(chip) {
            add_gpu_metrics(chip, model, &mut candidate, &mut sensor, survey);
        }
        sensor.candidates.push(candidate);
    }
    if sensor.candidates.iter().any(|candidate| candidate.claim.role == TotalRole::Controller) {
        // A controller's parts alone are not the node.
        survey.miss(Place::NODE);
    }
    survey.add(sensor);
}

fn candidate(
    chip: &Chip,
    driver: &Driver,
    meter: &MeterFiles,
    meaning: Meaning,
) -> DomainCandidate {
    let Meaning { name, claim, ceiling_watts, never_idle } = meaning;
    let energy = meter.energy.as_ref().map(|file| {
        let source = meter.source(chip, Quantity::Energy, file).refusing_all_ones();
        if let Some(modulus) = driver.read_within { source.read_within(modulus) } else { source }
    });
    let power = |file: &String| {
        let source = meter.source(chip, Quantity::Power, file).at_most(ceiling_watts);
        source.never_idle_if(driver.zero_is_unknown || never_idle)
    };
    // Some GPUs have both files, of which only one reads.
    let mut powers: Vec<_> = meter.powers.iter().map(power).collect();
    if powers.len() > 1 {
        powers.sort_by_cached_key(|source| source.read().is_err());
    }
    let power = powers.into_iter().reduce(|first, second| first.or(second));
    let cap = meter.cap.as_ref().map(|file| meter.source(chip, Quantity::PowerCap, file));
    let cap = cap.map(|it| it.at_most(ceiling_watts)).filter(|it| it.read().is_ok());
    let sources = [energy, power, cap].into_iter().flatten().collect();
    DomainCandidate { name, claim, ceiling_watts, never_idle, sources }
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
        Err(error) if !(sensor.may_pass)(error) => {
            let (name, origin) = (&gpu.name, &counter.origin);
            return survey.caveat(format!(
                "{name} is measured by its averaged power, since {origin} gives no energy: {error}"
            ));
        }
        _ => {}
    }
    let averaged = gpu.sources.extract_if(.., |it| it.quantity == Quantity::Power).next();
    let field =
        power_field_of(chip, averaged.is_some()).at_most(gpu.ceiling_watts).never_idle_if(true);
    gpu.sources.splice(..0, [counter, averaged.into_iter().fold(field, |field, it| field.or(it))]);
    // Each read is a message to the GPU's firmware.
    sensor.reads.driver_users = 1;
    // An MI100 counts whole joules, at a pace that nobody has published.
    if model != GpuModel::Mi100 {
        sensor.power_period = Some(sensor.period);
        (sensor.period, sensor.counter_dynamics) = (MILLISECOND, Some(INSTINCT_COUNTER));
    }
}
