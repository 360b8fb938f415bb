//! The power and energy files of `/sys/class/hwmon`. What they mean is in the table of `drivers`.

mod drivers;

use std::mem::MaybeUninit;

use super::candidate::{Candidate, MICRO, Proposal, Source, udev_rule};
use super::chip::{self, Chip, chips};
use super::survey::Survey;
use super::sysfs::{self, constant, numbered};
use super::total::{Place, Role};
use crate::clock::{MILLISECOND, SECOND};
use crate::sensor::{Probe, Quantity, Raw, ReadError};
use crate::settings::{Config, GpuChoice};
use drivers::{ASLEEP, Context, DRIVERS, Driver, Meaning, Numbers, UNKNOWN};

/// The files that measure one thing: `power1_average`, and the `energyN_input` with its label.
#[derive(Default)]
struct Meter {
    label: String,
    label_file: String,
    energy: Option<String>,
    power: Option<String>,
    cap: Option<String>,
}

pub fn discover(config: &Config, survey: &mut Survey) {
    let mut chips = chips(config, survey);
    // The first has a backend of its own. The second is a BMC's driver, whose means never restart.
    chips.retain(|chip| !["ina3221", "occ"].contains(&&*chip.name));
    let mut numbers = Numbers { first_gpu: survey.gpus, gpus: Vec::new(), apus: 0 };
    let mut found_any = false;
    for (order, chip) in chips.iter().enumerate() {
        let meters = meters(chip, &survey.list(&chip.folder));
        found_any |= !meters.is_empty();
        let mut context = Context { chip, earlier: &chips[..order], numbers: &mut numbers };
        add(&mut context, &meters, survey);
    }
    if !found_any {
        let class = config.path(chip::CLASS);
        survey.absent(format!("no other device in {} has a power or energy file", class.display()));
    }
    if !numbers.gpus.is_empty() && config.gpus != GpuChoice::All {
        survey.caveat("PMLIB_GPUS chooses among NVIDIA GPUs only; all others are measured".into());
    }
}

fn meters(chip: &Chip, files: &[String]) -> Vec<Meter> {
    let has = |file: &String| files.contains(file);
    let mut meters: Vec<Meter> = Vec::new();
    // A mean loses less between two reads than an instant does, so it comes first.
    for (kind, ending) in [("energy", "_input"), ("power", "_average"), ("power", "_input")] {
        for number in files.iter().filter_map(|file| numbered(file, kind, ending)) {
            let stem = format!("{kind}{number}");
            let file = format!("{stem}{ending}");
            let label_files = [format!("{stem}_label"), format!("{stem}_oem_info"), "label".into()];
            let label_file = label_files.into_iter().find(has).unwrap_or_default();
            let label = chip.label(&label_file).unwrap_or_else(|| stem.clone());
            let is_twin = |meter: &Meter| match &meter.power {
                Some(power) => power.strip_suffix("_average") == Some(&stem),
                None => meter.label == label || meter.label == format!("energy{number}"),
            };
            let twin = if kind == "power" { meters.iter().position(is_twin) } else { None };
            let index = twin.unwrap_or_else(|| {
                meters.push(Meter { label: label.clone(), label_file, ..Meter::default() });
                meters.len() - 1
            });
            let meter = &mut meters[index];
            if kind == "energy" {
                meter.energy = Some(file);
            } else {
                // Some GPUs have both files, of which only one reads.
                let works = |file: &String| constant(chip.folder.join(file)).is_some();
                meter.power = meter.power.take().filter(works).or(Some(file));
                meter.cap = Some(format!("{stem}_cap")).filter(has);
            }
        }
    }
    meters
}

fn add(context: &mut Context, meters: &[Meter], survey: &mut Survey) {
    let chip = context.chip;
    let matches = |driver: &&Driver| match driver.name.strip_suffix('*') {
        Some(start) => chip.name.starts_with(start),
        None => chip.name == driver.name,
    };
    let driver = DRIVERS.iter().find(matches).unwrap_or(&UNKNOWN);
    let (name, address) = (&chip.name, chip.address());
    let description = format!("{} ({name} {address})", driver.description);
    let mut proposal = Proposal::new(format!("hwmon:{name}:{address}"), description, driver.period);
    (proposal.counter_dynamics, proposal.longest_lag) =
        (driver.counter_dynamics, driver.longest_lag);
    let interval = constant(chip.folder.join("power1_average_interval"));
    if let Some(interval_ms) = interval.filter(|ms| (1..=3_600_000).contains(ms)) {
        proposal.averaging = interval_ms * MILLISECOND;
        // A long mean is a moving one.
        proposal.period = proposal.averaging.min(SECOND);
    }
    let files = ["energy*_input", "power*_input", "power*_average", "device/power*_average"];
    let owner = if chip.folder.ends_with("device") { "ATTRS" } else { "ATTR" };
    proposal.access = Some(udev_rule("hwmon", &format!("{owner}{{name}}==\"{name}\""), &files));
    proposal.may_pass = driver.may_pass;
    for meter in meters {
        let meaning = (driver.meaning)(context, &meter.label);
        proposal.candidates.extend(meaning.map(|it| candidate(chip, driver, meter, it)));
    }
    if proposal.candidates.iter().any(|candidate| candidate.claim.role == Role::Controller) {
        // A controller's parts alone are not the node.
        survey.miss(Place::NODE);
    }
    survey.add(proposal);
}

fn candidate(chip: &Chip, driver: &Driver, meter: &Meter, meaning: Meaning) -> Candidate {
    let source = |quantity, file: &String| {
        let probe = chip.open(file, &meter.label_file).map(|probe| UnlessAsleep {
            probe,
            status: (chip.name == "amdgpu")
                .then(|| {
                    sysfs::Attribute::open(&chip.folder.join("device/power/runtime_status"), None)
                        .ok()
                })
                .flatten(),
        });
        Source::new(quantity, MICRO, chip.folder.join(file).display(), probe)
    };
    let energy = meter.energy.as_ref().map(|file| match driver.read_within {
        Some(modulus) => source(Quantity::Energy, file).read_within(modulus),
        None => source(Quantity::Energy, file),
    });
    let zero_is_unknown = driver.zero_is_unknown || meaning.never_idle;
    let power = meter.power.as_ref().map(|file| source(Quantity::Power, file));
    let power = power.map(|it| it.at_most(meaning.ceiling_watts).refusing_zero_if(zero_is_unknown));
    let cap = meter.cap.as_ref().map(|file| source(Quantity::PowerCap, file));
    let cap = cap.map(|it| it.at_most(meaning.ceiling_watts)).filter(|it| it.read().is_ok());
    let Meaning { name, claim, ceiling_watts, never_idle } = meaning;
    let sources = [energy, power, cap].into_iter().flatten().collect();
    Candidate { name, claim, ceiling_watts, never_idle, sources }
}

/// On older kernels a read wakes a sleeping AMD GPU, which would change what is being measured.
struct UnlessAsleep {
    probe: sysfs::Attribute,
    status: Option<sysfs::Attribute>,
}

impl Probe for UnlessAsleep {
    fn read(&self) -> Result<Raw, ReadError> {
        let mut buffer = [MaybeUninit::uninit(); 16];
        match self.status.as_ref().map(|status| status.text(&mut buffer)) {
            Some(Ok(b"suspended\n")) => Err(ASLEEP),
            _ => self.probe.read(),
        }
    }

    fn recover(&self) -> bool {
        self.read() != Err(ASLEEP) && self.probe.recover()
    }
}
