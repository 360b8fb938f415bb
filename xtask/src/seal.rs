//! Makes a static archive that defines pmlib's calls and nothing else.
//!
//! Rust's own archive also defines `cbrt`, `sqrt`, `fma` and more, which would replace the host
//! program's libm functions, and runtime symbols that clash with other Rust archives.

use std::path::{Path, PathBuf};

use crate::tool::{self, Result};

/// Links Rust's archive `raw` into one object, in which only the `pm_` calls that `shared` exports
/// stay global. The new archive lies in `scratch`.
pub fn seal(raw: &Path, shared: &Path, scratch: &Path) -> Result<PathBuf> {
    let listing =
        tool::run(tool::named_by("NM", "nm").args(["-DP", "--defined-only"]).arg(shared))?;
    let names = listing.lines().filter_map(|line| line.split(' ').next());
    let exports: Vec<_> = names.filter(|name| name.starts_with("pm_")).collect();

    let object = scratch.join("pmlib.o");
    // The whole archive, because nothing refers to the members that hold start-up and exit hooks.
    tool::run(
        tool::named_by("LD", "ld")
            .args(["-r", "--gc-sections", "--strip-debug"])
            .args(exports.iter().flat_map(|name| ["-u", name]))
            .arg("--whole-archive")
            .arg(raw)
            .arg("-o")
            .arg(&object),
    )?;
    tool::run(
        tool::named_by("OBJCOPY", "objcopy")
            .args(exports.iter().flat_map(|name| ["--keep-global-symbol", name]))
            .args([".llvmbc", ".llvmcmd", ".group"].iter().flat_map(|section| ["-R", section]))
            .arg("--strip-unneeded")
            .arg(&object),
    )?;
    archive(&scratch.join("libpmlib.a"), &[object])
}

pub fn archive(path: &Path, objects: &[PathBuf]) -> Result<PathBuf> {
    tool::run(tool::named_by("AR", "ar").arg("crsD").arg(path).args(objects))?;
    Ok(path.to_owned())
}
