//! The Python module over an installed tree, laid out as its wheel has it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// A folder for `PYTHONPATH`. `None` skips the test, if `python3` lacks the module that it `needs`.
pub fn python_path(prefix: &Path, needs: &str) -> Option<TempDir> {
    let found = Command::new("python3").args(["-c", &format!("import {needs}")]).output();
    let what = format!("Python with {needs}");
    super::is_available(&what, found.is_ok_and(|it| it.status.success())).then(|| {
        let folder = TempDir::new().unwrap();
        let package = folder.path().join("pm_lib");
        fs::create_dir(&package).unwrap();
        for file in fs::read_dir(super::repository().join("python/pm_lib")).unwrap() {
            let file = file.unwrap();
            if file.path().is_file() {
                fs::copy(file.path(), package.join(file.file_name())).unwrap();
            }
        }
        symlink(prefix, package.join("_native")).unwrap();
        folder
    })
}
