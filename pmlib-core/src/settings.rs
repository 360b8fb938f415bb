//! The `PMLIB_*` variables.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::Error;
use crate::clock::{MILLISECOND, Nanos, SECOND};
use crate::host::identity::{boot_id, host_name, node_key};
use crate::probed::Probed;
use crate::sensor::{Backend, REAL_BACKENDS};

/// The GPUs that `PMLIB_GPUS` asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum GpuChoice {
    #[default]
    All,
    /// Those that the GPU runtimes' own variables leave.
    Visible(Visible),
    /// GPUs' numbers, UUIDs or MIG identifiers.
    Listed(Vec<String>),
}

/// The items of `CUDA_VISIBLE_DEVICES`, `ROCR_VISIBLE_DEVICES` and `HIP_VISIBLE_DEVICES`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Visible {
    pub cuda: Option<Vec<String>>,
    pub rocr: Option<Vec<String>>,
    pub hip: Option<Vec<String>>,
    /// `CUDA_DEVICE_ORDER` is `PCI_BUS_ID`.
    pub in_pci_order: bool,
}

/// Where `PMLIB_REPORT` sends the report.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum ReportTo {
    #[default]
    Stderr,
    Nowhere,
    File(PathBuf),
}

/// The settings' values. `None` is a variable that isn't set.
#[derive(Debug, Clone, Default)]
pub struct Config {
    pub sysroot: Option<PathBuf>,
    pub backends: Option<Vec<Backend>>,
    pub gpus: GpuChoice,
    /// Domains or counters that the user wants in the total.
    pub add_to_total: Vec<String>,
    pub interval: Option<Nanos>,
    pub probed: Vec<Probed>,
    pub output: Option<PathBuf>,
    pub trace: bool,
    pub report: Option<ReportTo>,
    pub is_disabled: bool,
    /// Whether Kokkos is to go on without waiting for its devices at each region.
    pub skips_kokkos_fences: bool,
    /// Processes with the same value are treated as forks of one process. The Python module sets
    /// it.
    pub family: Option<String>,
}

impl Config {
    /// From the variables that `lookup` gives.
    pub fn from_lookup(lookup: impl Fn(&str) -> Option<OsString>) -> Result<Self, Error> {
        let variables = Variables(&lookup);
        Ok(Self {
            sysroot: variables.path("PMLIB_SYSROOT"),
            backends: variables.parse(
                "PMLIB_BACKENDS",
                "a comma list from cray, rapl, nvml, ina3221, hwmon and sim",
                parse_backends,
            )?,
            gpus: variables
                .parse(
                    "PMLIB_GPUS",
                    "all, visible, or a comma list of GPU indices or UUIDs",
                    |text| parse_gpus(text, &lookup),
                )?
                .unwrap_or_default(),
            add_to_total: variables
                .text("PMLIB_ADD_TO_TOTAL")
                .map(|it| owned_items(&it))
                .unwrap_or_default(),
            interval: variables.parse(
                "PMLIB_INTERVAL",
                "a time from 1ms to 60s with its unit, such as 10ms or 0.2s",
                |text| {
                    parse_duration(text).filter(|time| (MILLISECOND..=60 * SECOND).contains(time))
                },
            )?,
            probed: variables
                .parse(
                    "PMLIB_PROBE",
                    "the text that `pmlib probe` prints for it",
                    Probed::parse_list,
                )?
                .unwrap_or_default(),
            output: variables.path("PMLIB_OUTPUT"),
            trace: variables.parse("PMLIB_TRACE", "1 or 0", parse_switch)?.unwrap_or(false),
            is_disabled: variables.parse("PMLIB_DISABLE", "1 or 0", parse_switch)? == Some(true),
            family: variables.text("PMLIB_FAMILY"),
            skips_kokkos_fences: variables.parse("PMLIB_KOKKOS_FENCE", "1 or 0", parse_switch)?
                == Some(false),
            report: variables.text("PMLIB_REPORT").and_then(|text| {
                match text.to_ascii_lowercase().as_str() {
                    "stderr" => Some(ReportTo::Stderr),
                    "none" => Some(ReportTo::Nowhere),
                    _ => variables.path("PMLIB_REPORT").map(ReportTo::File),
                }
            }),
        })
    }

    /// Reads only the variables with these `names`, and ignores any whose value is not understood.
    pub fn of_only(names: &[&str]) -> Self {
        let is_understood = |name: &str| {
            Self::from_lookup(|it| if it == name { crate::host::variable(it) } else { None })
                .is_ok()
        };
        let lookup = |name: &str| {
            let value = crate::host::variable(name)?;
            (names.contains(&name) && is_understood(name)).then_some(value)
        };
        Self::from_lookup(lookup).unwrap_or_default()
    }

    pub fn is_simulated(&self) -> bool {
        self.backends.as_ref().is_some_and(|it| it.contains(&Backend::Sim))
    }

    /// The key of the node that a process with these settings measures.
    pub fn node_key(&self) -> u64 {
        let sysroot = self.sysroot.as_ref().map(|root| root.display().to_string());
        node_key(&boot_id(), &host_name(), sysroot.as_deref(), self.is_simulated())
    }

    /// Where the absolute `path` of a sensor lies.
    pub fn path(&self, path: &str) -> PathBuf {
        match &self.sysroot {
            Some(root) => root.join(path.trim_start_matches('/')),
            None => path.into(),
        }
    }
}

/// Which sensors to read, and where figures go. The default ignores the environment.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    #[doc(hidden)]
    pub config: Config,
}

impl Settings {
    /// Reads the `PMLIB_*` variables. A set-user-ID process ignores them.
    pub fn from_env() -> Result<Self, Error> {
        Ok(Self { config: Config::from_lookup(crate::host::variable)? })
    }

    pub(crate) fn require_enabled(&self) -> Result<(), Error> {
        if self.config.is_disabled {
            return Err(Error::NoSensor { why: "PMLIB_DISABLE is set".to_owned() });
        }
        Ok(())
    }

    /// Looks for the sensors' files under `root`, as `PMLIB_SYSROOT` does.
    #[must_use]
    pub fn sysroot(mut self, root: impl Into<PathBuf>) -> Self {
        self.config.sysroot = Some(root.into());
        self
    }

    /// Uses only these backends, as `PMLIB_BACKENDS` does.
    #[must_use]
    pub fn backends(mut self, backends: impl IntoIterator<Item = Backend>) -> Self {
        self.config.backends = Some(backends.into_iter().collect());
        self
    }
}

/// Reads variables through a lookup function. A blank value counts as not set.
struct Variables<'a>(&'a dyn Fn(&str) -> Option<OsString>);

impl Variables<'_> {
    fn text(&self, name: &str) -> Option<String> {
        Some(self.0(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Absolute, because the host program may change its folder.
    fn path(&self, name: &str) -> Option<PathBuf> {
        let value = self.0(name)?;
        let path = value.to_str().map_or_else(|| PathBuf::from(&value), |text| text.trim().into());
        (!path.as_os_str().is_empty()).then(|| std::path::absolute(&path).unwrap_or(path))
    }

    fn parse<T>(
        &self,
        variable: &'static str,
        expected: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let parsed =
            |value: String| parse(&value).ok_or(Error::Setting { variable, value, expected });
        self.text(variable).map(parsed).transpose()
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn owned_items(list: &str) -> Vec<String> {
    items(list).map(str::to_owned).collect()
}

fn parse_backends(list: &str) -> Option<Vec<Backend>> {
    let all = || REAL_BACKENDS.iter().copied().chain([Backend::Sim]);
    let named = |name: &str| all().find(|backend| name.eq_ignore_ascii_case(backend.name()));
    let mut backends = items(list).map(named).collect::<Option<Vec<_>>>()?;
    backends.sort();
    backends.dedup();
    (!backends.is_empty()).then_some(backends)
}

/// Whether `item` has the form of an index, a UUID or a MIG identifier.
pub fn names_a_gpu(item: &str) -> bool {
    let item = item.to_ascii_uppercase();
    item.parse::<u32>().is_ok() || item.starts_with("GPU-") || item.starts_with("MIG-")
}

fn parse_gpus(list: &str, lookup: impl Fn(&str) -> Option<OsString>) -> Option<GpuChoice> {
    match list.to_ascii_lowercase().as_str() {
        "all" => Some(GpuChoice::All),
        "visible" => {
            let [cuda, rocr, hip] =
                ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"]
                    .map(|name| lookup(name).map(|list| owned_items(&list.to_string_lossy())));
            let in_pci_order = lookup("CUDA_DEVICE_ORDER").is_some_and(|it| it == "PCI_BUS_ID");
            let is_all = cuda.is_none() && rocr.is_none() && hip.is_none();
            Some(if is_all {
                GpuChoice::All
            } else {
                GpuChoice::Visible(Visible { cuda, rocr, hip, in_pci_order })
            })
        }
        _ => (items(list).next().is_some() && items(list).all(names_a_gpu))
            .then(|| GpuChoice::Listed(owned_items(list))),
    }
}

fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Reads a time such as `1ms` or `0.2 s`, in whole numbers: the host may trap on floating point.
pub fn parse_duration(text: &str) -> Option<Nanos> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let unit: u128 = match unit.trim() {
        "us" | "µs" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "min" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    (digits.checked_mul(unit)? / 10u128.checked_pow(fraction.len() as u32)?).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(variable: &str, value: &str) -> Result<Config, Error> {
        Config::from_lookup(|name| (name == variable).then(|| value.into()))
    }

    #[test]
    fn letter_case_and_spaces_do_not_matter() {
        let backends = with("PMLIB_BACKENDS", " NVML , Rapl,").unwrap().backends;
        assert_eq!(backends, Some(vec![Backend::Rapl, Backend::Nvml]));
        assert_eq!(with("PMLIB_INTERVAL", " 0.2 S ").unwrap().interval, Some(200 * MILLISECOND));
        assert_eq!(with("PMLIB_REPORT", " None").unwrap().report, Some(ReportTo::Nowhere));
        assert_eq!(with("PMLIB_GPUS", "ALL").unwrap().gpus, GpuChoice::All);
    }

    #[test]
    fn a_value_that_is_not_understood_names_its_variable() {
        for (variable, value) in [
            ("PMLIB_BACKENDS", ","),
            ("PMLIB_BACKENDS", "rapel"),
            ("PMLIB_GPUS", "first"),
            ("PMLIB_INTERVAL", "10"),
            ("PMLIB_INTERVAL", "0ms"),
            ("PMLIB_INTERVAL", "-1s"),
            ("PMLIB_INTERVAL", "1.2.3s"),
            ("PMLIB_TRACE", "2"),
        ] {
            let message = with(variable, value).unwrap_err().to_string();
            assert!(message.contains(variable) && message.contains(value), "{message}");
        }
    }

    #[test]
    fn a_misspelt_backend_is_told_all_the_names() {
        let message = with("PMLIB_BACKENDS", "?").unwrap_err().to_string();
        assert!(REAL_BACKENDS.iter().all(|backend| message.contains(backend.name())), "{message}");
    }
}
