//! Which GPUs `PMLIB_GPUS` means. Their sensors ignore `CUDA_VISIBLE_DEVICES` and its like.

use crate::settings::{GpuChoice, Visible, names_a_gpu};
use crate::wire::wire_struct;

/// The numbers and UUIDs by which a user or a runtime may name one GPU.
#[derive(Debug, Clone, Default)]
pub struct GpuIdentity {
    /// The number in `gpuN`. For an NVIDIA GPU it is NVML's index, which need not be CUDA's.
    pub index: u32,
    pub uuid: Option<String>,
    pub model: String,
    pub pci_address: Option<String>,
    /// Those of its MIG instances, or of its second die.
    pub other_uuids: Vec<String>,
}
wire_struct!(GpuIdentity { index, uuid, model, pci_address, other_uuids });

impl GpuIdentity {
    /// Whether `item` names this GPU. CUDA takes any unique prefix of a UUID, and
    /// `MIG-GPU-<uuid>/1/0` as well as `MIG-<uuid>`.
    fn is_named_by(&self, item: &str) -> bool {
        let item = item.to_ascii_uppercase();
        let parent = item.strip_prefix("MIG-").filter(|rest| rest.starts_with("GPU-"));
        let start = parent.and_then(|parent| parent.split('/').next()).unwrap_or(&item);
        self.uuid
            .iter()
            .chain(&self.other_uuids)
            .any(|it| it.to_ascii_uppercase().starts_with(start))
    }
}

pub fn names_a_mig_instance(choice: &GpuChoice) -> bool {
    let (GpuChoice::Visible(Visible { cuda: Some(items), .. }) | GpuChoice::Listed(items)) = choice
    else {
        return false;
    };
    items.iter().any(|item| item.to_ascii_uppercase().starts_with("MIG-"))
}

/// The indices of the GPUs that `items` name, or why the choice can't be followed.
pub fn choose_listed(items: &[String], gpus: &[GpuIdentity]) -> Result<Vec<u32>, String> {
    let gpus: Vec<_> = gpus.iter().collect();
    let numbered = |index| gpus.iter().copied().find(|gpu| gpu.index == index);
    items.iter().map(|item| Ok(find("PMLIB_GPUS", item, &gpus, numbered)?.index)).collect()
}

/// The same for `CUDA_VISIBLE_DEVICES`, if that is set.
pub fn choose_by_cuda(visible: &Visible, gpus: &[GpuIdentity]) -> Option<Result<Vec<u32>, String>> {
    let items = visible.cuda.as_ref()?;
    // CUDA puts the fastest model first, which NVML can't tell.
    let is_mixed = gpus.iter().any(|gpu| gpu.model != gpus[0].model);
    if is_mixed
        && !visible.in_pci_order
        && until_invalid(items).any(|item| item.parse::<u32>().is_ok())
    {
        let why =
            "CUDA's order of different GPU models is unknown without CUDA_DEVICE_ORDER=PCI_BUS_ID";
        return Some(Err(why.into()));
    }
    let mut in_cuda_order: Vec<_> = gpus.iter().collect();
    if gpus.iter().all(|gpu| gpu.pci_address.is_some()) {
        in_cuda_order.sort_by_key(|gpu| &gpu.pci_address);
    }
    let chosen = choose_visible("CUDA_VISIBLE_DEVICES", items, &in_cuda_order);
    Some(chosen.map(|chosen| chosen.iter().map(|gpu| gpu.index).collect()))
}

/// The devices that a runtime's `variable` selects. `in_order` has them as that runtime counts
/// them.
pub fn choose_visible<'a>(
    variable: &str,
    items: &[String],
    in_order: &[&'a GpuIdentity],
) -> Result<Vec<&'a GpuIdentity>, String> {
    let numbered = |ordinal| in_order.get(ordinal as usize).copied();
    until_invalid(items).map(|item| find(variable, item, in_order, numbered)).collect()
}

/// A runtime's list ends at the first item that is no GPU's name, such as -1 or NoDevFiles.
fn until_invalid(items: &[String]) -> impl Iterator<Item = &String> {
    items.iter().take_while(|item| names_a_gpu(item))
}

/// The one GPU that `item` names, by number or by UUID. The error is a message about `variable`.
fn find<'a>(
    variable: &str,
    item: &str,
    gpus: &[&'a GpuIdentity],
    numbered: impl Fn(u32) -> Option<&'a GpuIdentity>,
) -> Result<&'a GpuIdentity, String> {
    let mut named = gpus.iter().copied().filter(|gpu| gpu.is_named_by(item));
    let gpu = match item.parse() {
        Ok(number) => numbered(number),
        Err(_) => named.next().filter(|first| named.all(|other| other.index == first.index)),
    };
    gpu.ok_or_else(|| format!("{item} in {variable} matches no single GPU"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// GPU 1 is closed to this user, and NVML's order is not the bus's.
    fn gpus() -> Vec<GpuIdentity> {
        let gpu = |(index, uuid, bus): (u32, &str, &str)| GpuIdentity {
            index,
            uuid: Some(format!("GPU-{uuid}")),
            model: "A100".into(),
            pci_address: Some(format!("00000000:{bus}:00.0")),
            other_uuids: vec![format!("MIG-{index}f")],
        };
        [(0, "aa11", "C1"), (2, "aa22", "03"), (3, "bb33", "41")].map(gpu).into()
    }

    fn items(list: &str) -> Vec<String> {
        list.split_terminator(',').map(str::to_owned).collect()
    }

    fn visible(list: &str, gpus: &[GpuIdentity]) -> Result<Vec<u32>, String> {
        choose_by_cuda(&Visible { cuda: Some(items(list)), ..Visible::default() }, gpus).unwrap()
    }

    #[test]
    fn cuda_counts_the_accessible_gpus_in_bus_order() {
        assert_eq!(visible("0,2", &gpus()), Ok(vec![2, 0]));
        assert_eq!(choose_listed(&items("0,2"), &gpus()), Ok(vec![0, 2]));
    }

    #[test]
    fn cudas_list_ends_at_an_item_that_names_nothing() {
        assert_eq!(visible("1,-1,0", &gpus()), Ok(vec![3]));
        assert_eq!(visible("NoDevFiles", &gpus()), Ok(vec![]));
        assert_eq!(visible("", &gpus()), Ok(vec![]));
    }

    #[test]
    fn a_uuids_start_or_a_mig_instance_means_its_whole_gpu() {
        assert_eq!(visible("gpu-BB,MIG-2f,MIG-GPU-aa11/1/0", &gpus()), Ok(vec![3, 2, 0]));
    }

    #[test]
    fn a_choice_that_cannot_be_followed_says_why() {
        for item in ["GPU-aa", "MIG-9f", "3"] {
            assert!(visible(item, &gpus()).unwrap_err().contains(item));
        }
        let mut mixed = gpus();
        mixed[1].model = "T4".into();
        assert!(visible("0", &mixed).unwrap_err().contains("PCI_BUS_ID"));
        assert_eq!(visible("GPU-bb", &mixed), Ok(vec![3]));
    }
}
