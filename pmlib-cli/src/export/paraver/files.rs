//! The three files of a trace.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::export::draft::{Draft, refuse_unless_ours};

/// The paths of a trace's records (`.prv`), labels (`.pcf`) and names (`.row`).
pub type Files = [PathBuf; 3];

/// `base` may end in `.prv` already.
pub fn files_of(base: &Path) -> Files {
    let has_extension = base.extension().is_some_and(|extension| extension == "prv");
    let base = if has_extension { base.with_extension("") } else { base.to_owned() };
    [".prv", ".pcf", ".row"].map(|extension| {
        let mut name = base.clone().into_os_string();
        name.push(extension);
        name.into()
    })
}

pub fn draft_of(files @ [records, labels, _]: &Files) -> Result<Draft> {
    // From `out/` or `.` would come three hidden files.
    let name = records.file_name().unwrap_or_default();
    let has_a_name = [".prv", "..prv", "...prv"].iter().all(|&bare| name != bare);
    ensure!(has_a_name, "that is a folder; give -o a name for the files, such as DIR/power");
    refuse_unless_ours(files, labels)?;
    Draft::beside(records)
}
