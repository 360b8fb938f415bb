//! A chip's files, grouped by what they measure, and read without waking a GPU.

use std::mem::MaybeUninit;

use super::gpu_metrics::{self, GpuModel};
use crate::backend::candidate::{ChannelCandidate, MICRO};
use crate::backend::chip::Chip;
use crate::backend::sysfs::{Attribute, numbered};
use crate::sensor::{ChannelReader, Quantity, Raw, ReadError};

pub const ASLEEP: ReadError = ReadError::Driver("the device is asleep");

/// The files that measure one thing, such as `power1_average` and the `energyN_input` with the same
/// label.
#[derive(Default)]
pub struct MeterFiles {
    pub label: String,
    label_file: String,
    pub energy: Option<String>,
    /// Its power files, the better one first.
    pub powers: Vec<String>,
    pub cap: Option<String>,
}

impl MeterFiles {
    pub fn channel(&self, chip: &Chip, quantity: Quantity, file: &str) -> ChannelCandidate {
        let reader =
            chip.open(file, &self.label_file).map(|reader| UnlessAsleep::new(chip, reader));
        ChannelCandidate::new(quantity, MICRO, chip.folder.join(file).display(), reader)
    }
}

/// Groups a chip's `files` into meters. A power file joins an earlier meter that measures the same.
pub fn meters(chip: &Chip, files: &[String]) -> Vec<MeterFiles> {
    let has = |file: &String| files.contains(file);
    let mut meters: Vec<MeterFiles> = Vec::new();
    // A mean loses less between two reads than an instant does, so it comes first.
    for (kind, ending) in [("energy", "_input"), ("power", "_average"), ("power", "_input")] {
        for number in files.iter().filter_map(|file| numbered(file, kind, ending)) {
            let stem = format!("{kind}{number}");
            let file = format!("{stem}{ending}");
            let label_files = [format!("{stem}_label"), format!("{stem}_oem_info"), "label".into()];
            let label_file = label_files.into_iter().find(has).unwrap_or_default();
            let label = chip.label(&label_file).unwrap_or_else(|| stem.clone());
            let is_same_meter = |meter: &MeterFiles| match meter.powers.first() {
                Some(power) => power.strip_suffix("_average") == Some(&stem),
                None => meter.label == label || meter.label == format!("energy{number}"),
            };
            let existing =
                if kind == "power" { meters.iter().position(is_same_meter) } else { None };
            let index = existing.unwrap_or_else(|| {
                meters.push(MeterFiles {
                    label: label.clone(),
                    label_file,
                    ..MeterFiles::default()
                });
                meters.len() - 1
            });
            let meter = &mut meters[index];
            if kind == "energy" {
                meter.energy = Some(file);
            } else {
                meter.powers.push(file);
                meter.cap = Some(format!("{stem}_cap")).filter(has);
            }
        }
    }
    meters
}

/// The highest of a GPU's limits.
pub fn rated_watts(chip: &Chip, files: &[String]) -> Option<u64> {
    let endings = ["_crit", "_max", "_rated_max", "_cap_max"];
    let is_limit = |file: &&String| endings.iter().any(|it| numbered(file, "power", it).is_some());
    let read =
        |file: &String| MeterFiles::default().channel(chip, Quantity::PowerCap, file).read().ok();
    let watts = files.iter().filter(is_limit).filter_map(read).max()? / 1_000_000;
    (watts > 0).then_some(watts)
}

/// An Instinct GPU's energy counter.
pub fn counter_of(chip: &Chip, model: GpuModel) -> ChannelCandidate {
    let step = 1_000_000_u64.div_ceil(1 << model.fraction_bits());
    from_metrics(chip, Quantity::Energy, |file| gpu_metrics::MetricsEnergy { file, model })
        .in_steps_of(step)
}

/// The power that is published beside that counter.
pub fn power_field_of(chip: &Chip, has_fallback: bool) -> ChannelCandidate {
    from_metrics(chip, Quantity::Power, |file| gpu_metrics::MetricsPower::new(file, has_fallback))
}

fn from_metrics<P: ChannelReader + 'static>(
    chip: &Chip,
    quantity: Quantity,
    make_reader: impl FnOnce(Attribute) -> P,
) -> ChannelCandidate {
    let path = chip.device_path(gpu_metrics::FILE);
    let reader =
        Attribute::open(&path, None).map(|file| UnlessAsleep::new(chip, make_reader(file)));
    ChannelCandidate::new(quantity, MICRO, path.display(), reader)
}

/// Fails instead of reading while an AMD or Intel GPU sleeps. A read would wake it, and so change
/// what is being measured.
struct UnlessAsleep<P> {
    reader: P,
    status: Option<Attribute>,
}

impl<P> UnlessAsleep<P> {
    fn new(chip: &Chip, reader: P) -> Self {
        let status = if chip.is_gpu() {
            Attribute::open(&chip.device_path("power/runtime_status"), None).ok()
        } else {
            None
        };
        Self { reader, status }
    }
}

impl<P: ChannelReader> ChannelReader for UnlessAsleep<P> {
    fn read(&self) -> Result<Raw, ReadError> {
        let mut buffer = [MaybeUninit::uninit(); 16];
        match self.status.as_ref().map(|status| status.text(&mut buffer)) {
            Some(Ok(b"suspended\n" | b"suspending\n")) => Err(ASLEEP),
            _ => self.reader.read(),
        }
    }

    fn recover(&self) -> bool {
        self.read() != Err(ASLEEP) && self.reader.recover()
    }
}
