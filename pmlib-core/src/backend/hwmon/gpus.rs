//! Numbers AMD's and Intel's GPUs, and says which of them `PMLIB_GPUS` means.

use std::fs;

use super::gpu_metrics::GpuModel;
use super::meters::{counter_of, meters};
use crate::backend::chip::Chip;
use crate::backend::gpu_choice::{GpuIdentity, choose_listed, choose_visible};
use crate::backend::survey::Survey;
use crate::backend::sysfs::list;
use crate::host::may_open;
use crate::settings::{Config, GpuChoice, Visible};

/// The GPUs among a node's chips.
pub struct Gpus {
    /// For each chip, the number of the GPU that it measures.
    pub numbers: Vec<Option<u32>>,
    pub identities: Vec<GpuIdentity>,
    /// Each AMD device as ROCm sees it, with the `index` of the GPU whose meter covers it.
    amd_dies: Vec<GpuIdentity>,
}

impl Gpus {
    /// They are numbered from `first`, in the order of the chips.
    pub fn among(chips: &[Chip], first: u32) -> Self {
        let (mut numbers, mut identities, mut devices) = (Vec::new(), Vec::new(), Vec::new());
        for (order, chip) in chips.iter().enumerate() {
            match device_of(chip, &chips[..order]) {
                Some(device) if has_meter(chip) => {
                    let known = devices.iter().position(|known| *known == device);
                    let number = first + known.unwrap_or(devices.len()) as u32;
                    if known.is_none() {
                        identities.push(identity(chip, number));
                        devices.push(device);
                    }
                    numbers.push(Some(number));
                }
                _ => numbers.push(None),
            }
        }
        let mut gpus = Self { numbers, identities, amd_dies: Vec::new() };
        gpus.add_amd_dies(chips);
        gpus
    }

    /// Lists AMD's devices in bus order. A die without a meter lends its UUID to the GPU that
    /// reports for it.
    fn add_amd_dies(&mut self, chips: &[Chip]) {
        let mut amd: Vec<_> =
            chips.iter().zip(&self.numbers).filter(|(chip, _)| chip.name == "amdgpu").collect();
        if amd.iter().all(|(chip, _)| chip.parent.is_some()) {
            amd.sort_by_key(|(chip, _)| chip.address());
        }
        for (chip, &number) in amd {
            let index = match (number, self.amd_dies.last()) {
                (Some(number), _) => number,
                // On the bus, an MI250's second die follows the first, which reports for both.
                (None, Some(first)) if GpuModel::of(chip) == Some(GpuModel::Mi250) => first.index,
                _ => u32::MAX,
            };
            let die = identity(chip, index);
            if number.is_none()
                && let Some(gpu) = self.identities.iter_mut().find(|gpu| gpu.index == index)
            {
                gpu.other_uuids.extend(die.uuid.clone());
            }
            self.amd_dies.push(die);
        }
    }

    /// The numbers of those that are not to be measured.
    pub fn unchosen(&self, config: &Config, survey: &mut Survey) -> Vec<u32> {
        let (among, chosen) = match &config.gpus {
            GpuChoice::Listed(items) if !self.identities.is_empty() => (
                &self.identities,
                choose_listed(items, &[&survey.gpus[..], &self.identities].concat()),
            ),
            GpuChoice::Visible(visible) if !self.amd_dies.is_empty() => {
                (&self.amd_dies, self.visible_to_rocm(visible, config, survey.gpu_count > 0))
            }
            _ => return Vec::new(),
        };
        let Some(chosen) = survey.follow_choice(chosen) else { return Vec::new() };
        among.iter().map(|gpu| gpu.index).filter(|index| !chosen.contains(index)).collect()
    }

    /// Applies ROCm's variables in turn: HIP's list counts among the devices that ROCR's leaves.
    /// HIP reads `CUDA_VISIBLE_DEVICES` too, but beside NVIDIA GPUs that is meant for them, and
    /// beside another list it repeats that.
    fn visible_to_rocm(
        &self,
        visible: &Visible,
        config: &Config,
        has_nvidia: bool,
    ) -> Result<Vec<u32>, String> {
        let uses_cuda_list = visible.rocr.is_none() && visible.hip.is_none() && !has_nvidia;
        let cuda = if uses_cuda_list { visible.cuda.as_ref() } else { None };
        let lists = [
            ("ROCR_VISIBLE_DEVICES", visible.rocr.as_ref()),
            ("HIP_VISIBLE_DEVICES", visible.hip.as_ref()),
            ("CUDA_VISIBLE_DEVICES", cuda),
        ];
        let mut dies =
            self.in_runtimes_order(config).unwrap_or_else(|| self.amd_dies.iter().collect());
        for (variable, items) in lists {
            if let Some(items) = items {
                dies = choose_visible(variable, items, &dies)?;
            }
        }
        Ok(dies.iter().map(|die| die.index).collect())
    }

    /// The devices as ROCm counts them: one for each of the kernel's compute nodes that it may
    /// open. A partitioned GPU has several. `None` if the kernel shows no such node.
    fn in_runtimes_order(&self, config: &Config) -> Option<Vec<&GpuIdentity>> {
        let (folder, devices) =
            (config.path("/sys/class/kfd/kfd/topology/nodes"), config.path("/dev/dri"));
        let die_of = |node: &String| {
            let text = fs::read_to_string(folder.join(node).join("properties")).ok()?;
            let value = |key: &str| {
                let mut pairs = text.lines().filter_map(|line| line.split_once(' '));
                pairs.find(|pair| pair.0 == key)?.1.trim().parse::<u32>().ok()
            };
            value("simd_count").filter(|&count| count > 0)?;
            let render_node =
                devices.join(format!("renderD{}", value("drm_render_minor").unwrap_or(0)));
            let (domain, location) = (value("domain").unwrap_or(0), value("location_id")?);
            let slot = format!("{domain:04x}:{:02x}:{:02x}.", location >> 8, location >> 3 & 0x1f);
            let is_there = |die: &&GpuIdentity| {
                die.pci_address.as_ref().is_some_and(|it| it.starts_with(&slot))
            };
            let die = self.amd_dies.iter().find(is_there)?;
            (!devices.exists() || may_open(&render_node)).then_some(die)
        };
        let dies: Vec<_> = list(&folder).ok()?.iter().filter_map(die_of).collect();
        (!dies.is_empty()).then_some(dies)
    }
}

/// The address of the GPU that a chip belongs to. An i915 device's tiles are chips of their own.
fn device_of(chip: &Chip, earlier: &[Chip]) -> Option<String> {
    if chip.name.starts_with("i915_gt") && chip.parent.is_none() {
        let device = earlier.iter().rfind(|other| other.name == "i915");
        return Some(device.map(Chip::address).unwrap_or_default());
    }
    chip.is_gpu().then(|| chip.address())
}

/// An MI250's second die has no meter of its own: its counter is 0, and its power files fail.
fn has_meter(chip: &Chip) -> bool {
    let has_files = !meters(chip, &list(&chip.folder).unwrap_or_default()).is_empty();
    match GpuModel::of(chip).map(|model| (model, counter_of(chip, model).read())) {
        Some((GpuModel::Mi250, Ok(0))) => false,
        Some((_, count)) => has_files || count.is_ok(),
        None => has_files,
    }
}

fn identity(chip: &Chip, index: u32) -> GpuIdentity {
    let uuid = chip.device_label("unique_id").map(|id| format!("GPU-{id}"));
    GpuIdentity { index, uuid, pci_address: Some(chip.address()), ..GpuIdentity::default() }
}
