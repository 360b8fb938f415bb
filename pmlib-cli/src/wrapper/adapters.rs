//! The variables that make a job's runtimes load pmlib's adapters.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use pmlib_core::internal::settings::{ANNOTATIONS, Annotations};

/// Takes an item of `--regions`, in any letter case and with spaces around it.
#[derive(Clone)]
pub struct AnnotationNames(PossibleValuesParser);

pub fn annotation_names() -> AnnotationNames {
    AnnotationNames(PossibleValuesParser::new(ANNOTATIONS.map(|it| it.name)))
}

impl TypedValueParser for AnnotationNames {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        self.0.parse_ref(command, argument, value.to_string_lossy().trim().to_lowercase().as_ref())
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.possible_values()
    }
}

/// The adapters that `--regions` asked for and that were found, with the variables that load them.
#[derive(Default)]
pub struct Adapters {
    pub variables: BTreeMap<&'static str, OsString>,
    pub asked_for: Annotations,
}

fn inherited(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|value| !value.is_empty())
}

/// Where pip may have put the Python package, if it put this command in `prefix/bin`.
fn python_folders(prefix: &Path) -> impl Iterator<Item = PathBuf> {
    let pythons = ["lib", "lib64"]
        .into_iter()
        .flat_map(|lib| fs::read_dir(prefix.join(lib)).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("py"));
    let sites =
        pythons.flat_map(|it| ["site-packages", "dist-packages"].map(|site| it.path().join(site)));
    // `pip install --target` uses the prefix itself.
    sites.chain([prefix.to_owned()])
}

/// The adapter's library beside this command, as `make install` or the wheel lays them out.
fn library(annotation: &str) -> Result<PathBuf, String> {
    let command = env::current_exe().unwrap_or_default();
    let prefix = command.ancestors().nth(2).unwrap_or(Path::new("/"));
    let file = format!("lib/libpmlib_adapter_{annotation}.so");
    let trees = python_folders(prefix).map(|it| it.join("pm_lib/_native")).chain([prefix.into()]);
    // Of several installs under one prefix, the last one wrote this command.
    let newest = trees
        .map(|tree| tree.join(&file))
        .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)))
        .max();
    newest.map(|(_, path)| path).ok_or_else(|| {
        format!("{} is missing; `make install` installs it", prefix.join(file).display())
    })
}

impl Adapters {
    /// Also says why any of the `annotations` is left out.
    pub fn find(annotations: &[String]) -> (Self, Vec<String>) {
        let (mut adapters, mut faults) = (Self::default(), Vec::new());
        for name in ANNOTATIONS.map(|it| it.name) {
            if annotations.iter().any(|asked| asked == name) {
                match library(name).and_then(|library| adapters.add(name, &library)) {
                    Ok(()) => adapters.asked_for |= Annotations::named(&[name]),
                    Err(why) => faults.push(format!("--regions {name} is left out: {why}")),
                }
            }
        }
        (adapters, faults)
    }

    fn add(&mut self, annotation: &str, library: &Path) -> Result<(), String> {
        match annotation {
            // Kokkos has the first name since 3.7, and aborts if the two differ.
            "kokkos" => self.set(&["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"], library),
            "nvtx" => self.set(&["NVTX_INJECTION64_PATH"], library),
            "openmp" => self.set(&["OMP_TOOL_LIBRARIES"], library),
            _ => self.preload(library),
        }
    }

    /// These runtimes load one tool, and the user's own comes first.
    fn set(&mut self, variables: &[&'static str], library: &Path) -> Result<(), String> {
        match variables.iter().find_map(|&name| Some((name, inherited(name)?))) {
            Some((_, tool)) if Path::new(&tool).file_name() == library.file_name() => {}
            Some((name, _)) => return Err(format!("{name} names another tool; unset it")),
            None => self.variables.extend(variables.iter().map(|&name| (name, library.into()))),
        }
        Ok(())
    }

    fn preload(&mut self, library: &Path) -> Result<(), String> {
        if library.to_string_lossy().contains([' ', ':']) {
            return Err("LD_PRELOAD can't take a path with a space or a colon; move pmlib".into());
        }
        // Ours comes first, and passes each call on to any other tool's.
        self.put_first("LD_PRELOAD", library.as_os_str());
        // AddressSanitizer would otherwise abort, since it is no longer the first library.
        self.put_first("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref());
        Ok(())
    }

    fn put_first(&mut self, variable: &'static str, item: &OsStr) {
        let rest = self.variables.remove(variable).or_else(|| inherited(variable));
        let items: Vec<_> = [item].into_iter().chain(rest.as_deref()).collect();
        self.variables.insert(variable, items.join(OsStr::new(":")));
    }
}
