//! The devices under `/sys/class/hwmon`, whose numbers change from one boot or bind to the next.

use std::fs;
use std::path::{Path, PathBuf};

use super::survey::Survey;
use super::sysfs::{Attribute, label, list};
use crate::sensor::ReadError;
use crate::settings::Config;

pub const CLASS: &str = "/sys/class/hwmon";

/// One `hwmonN` device, with what identifies it after its driver is bound again.
#[derive(Clone)]
pub struct Chip {
    /// The folder that holds its attribute files.
    pub folder: PathBuf,
    /// The driver's name for it.
    pub name: String,
    /// The device that it belongs to, which outlasts a rebind.
    pub parent: Option<PathBuf>,
    /// The `hwmonN` folder, with no link in its path.
    home: PathBuf,
    /// Another chip looks the same, so only its number tells them apart.
    has_twin: bool,
}

/// The node's chips, in the order of their numbers.
pub fn chips(config: &Config, survey: &mut Survey) -> Vec<Chip> {
    let class = config.path(CLASS);
    chips_in(&class, &survey.list(&class))
}

/// The chips among the `entries` of `folder`.
pub fn chips_in(folder: &Path, entries: &[String]) -> Vec<Chip> {
    let homes = entries.iter().flat_map(|entry| folder.join(entry).canonicalize());
    let mut chips: Vec<_> = homes.filter_map(|home| Chip::at(&home)).collect();
    for index in 0..chips.len() {
        chips[index].has_twin = chips.iter().filter(|it| it.looks_like(&chips[index])).count() > 1;
    }
    chips
}

impl Chip {
    fn at(home: &Path) -> Option<Self> {
        // Older drivers keep their files, `name` too, with the device.
        let named = |folder: PathBuf| Some((label(folder.join("name"))?, folder));
        let (name, folder) = named(home.to_owned()).or_else(|| named(home.join("device")))?;
        let by_position = || {
            let device = home.parent().filter(|it| it.ends_with("hwmon"))?.parent()?;
            (!device.ends_with("class") && !device.ends_with("virtual")).then(|| device.to_owned())
        };
        let by_link = || home.join(fs::read_link(home.join("device")).ok()?).canonicalize().ok();
        let parent = by_position().or_else(by_link);
        Some(Self { folder, name, parent, home: home.to_owned(), has_twin: false })
    }

    fn looks_like(&self, other: &Self) -> bool {
        self.name == other.name && self.parent == other.parent
    }

    /// Whether both are the same `hwmonN`.
    pub fn is(&self, other: &Self) -> bool {
        self.home == other.home
    }

    /// The parent's name, such as `1-0040` or `0000:03:00.0`, or else `hwmon3`.
    pub fn address(&self) -> String {
        let path = self.parent.as_ref().unwrap_or(&self.home);
        path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn label(&self, file: &str) -> Option<String> {
        label(self.folder.join(file))
    }

    /// An i915 device's tiles are chips of their own, and count too.
    pub fn is_gpu(&self) -> bool {
        ["amdgpu", "i915", "xe"].contains(&&*self.name) || self.name.starts_with("i915_gt")
    }

    /// Where a file of its device is.
    pub fn device_path(&self, file: &str) -> PathBuf {
        self.parent.clone().unwrap_or_else(|| self.home.join("device")).join(file)
    }

    pub fn device_label(&self, file: &str) -> Option<String> {
        label(self.device_path(file))
    }

    /// Opens `file`. After a rebind it is looked for in a chip of the same name and parent whose
    /// `label_file` reads the same.
    pub fn open(&self, file: &str, label_file: &str) -> Result<Attribute, ReadError> {
        let attribute = Attribute::open(&self.folder.join(file), None)?;
        let (chip, file, label_file) = (self.clone(), file.to_owned(), label_file.to_owned());
        let label = self.label(&label_file);
        Ok(attribute.found_again_by(Box::new(move || {
            let successors = chip.successors().filter(|new| new.label(&label_file) == label);
            successors.map(|new| new.folder.join(&file)).collect()
        })))
    }

    /// The chips that may be this one after a rebind. One with a twin must keep its number.
    fn successors(&self) -> impl Iterator<Item = Self> {
        let siblings = self.home.parent().unwrap_or(&self.home);
        let is_successor = |new: &Self| self.looks_like(new) && (new.is(self) || !self.has_twin);
        chips_in(siblings, &list(siblings).unwrap_or_default()).into_iter().filter(is_successor)
    }
}
