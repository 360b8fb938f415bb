//! Where things are built, and the tree that they are installed in.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::tool::{self, Result};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// One installation: its prefix `root`, and the build that its files come from.
pub struct Tree {
    pub root: PathBuf,
    /// A folder for intermediate files, removed at the end.
    pub scratch: PathBuf,
    target: PathBuf,
    profile: String,
}

/// A file of the repository.
pub fn source(path: &str) -> PathBuf {
    // `cargo run` sets it. This program may have been built from another copy of the source.
    let manifest = std::env::var_os("CARGO_MANIFEST_DIR");
    Path::new(&manifest.unwrap_or(env!("CARGO_MANIFEST_DIR").into())).with_file_name(path)
}

/// Turns an error about `path` into a message for the user.
fn error_at(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            format!("{}: {error}; choose a folder of your own with PREFIX=DIR", path.display())
        }
        _ => format!("{}: {error}", path.display()),
    }
}

impl Tree {
    pub fn new(root: &Path, profile: String) -> Result<Self> {
        let root = std::path::absolute(root).map_err(error_at(root))?;
        fs::create_dir_all(&root).map_err(error_at(&root))?;
        // This program is `<target>/debug/xtask`, wherever and for whatever Cargo is told to build.
        let program = std::env::current_exe().map_err(|error| error.to_string())?;
        let target = program.ancestors().nth(2).ok_or("run this through Cargo")?.to_owned();
        let scratch = target.join(format!("install-{}", std::process::id()));
        fs::create_dir_all(&scratch).map_err(error_at(&scratch))?;
        Ok(Self { root, scratch, target, profile })
    }

    /// Builds packages of the workspace together, so that they share their dependencies.
    pub fn build(&self, packages: &[&str]) -> Result {
        let mut cargo = tool::named_by("CARGO", "cargo");
        cargo.current_dir(source("")).args(["build", "--profile", &self.profile]);
        tool::run(cargo.args(packages.iter().flat_map(|package| ["-p", package]))).map(drop)
    }

    /// A file that Cargo has built.
    pub fn built(&self, name: &str) -> PathBuf {
        self.target.join(if self.profile == "dev" { "debug" } else { &self.profile }).join(name)
    }

    pub fn copy(&self, from: &Path, to: &str) -> Result {
        let executable =
            fs::metadata(from).map_err(error_at(from))?.permissions().mode() & 0o100 != 0;
        self.put(
            to,
            &fs::read(from).map_err(error_at(from))?,
            if executable { 0o755 } else { 0o644 },
        )
    }

    pub fn write(&self, to: &str, text: &str) -> Result {
        self.put(to, text.as_bytes(), 0o644)
    }

    /// Installs the file of the same name from `xtask/templates`, with `@VERSION@` filled in.
    /// Templates find the prefix from their own place, so that the tree can be moved.
    pub fn template(&self, to: &str) -> Result {
        let from = source("xtask/templates").join(to.rsplit('/').next().unwrap_or(to));
        self.write(
            to,
            &fs::read_to_string(&from).map_err(error_at(&from))?.replace("@VERSION@", VERSION),
        )
    }

    pub fn link(&self, to: &str, target: &str) -> Result {
        self.replace(to, |new| symlink(target, new))
    }

    fn put(&self, to: &str, bytes: &[u8], mode: u32) -> Result {
        self.replace(to, |new| {
            fs::write(new, bytes)?;
            fs::set_permissions(new, Permissions::from_mode(mode))
        })
    }

    /// Renames into place, because writing over a library crashes the jobs that are using it.
    fn replace(&self, to: &str, make: impl FnOnce(&Path) -> io::Result<()>) -> Result {
        let path = self.root.join(to);
        let new = path.with_file_name(format!(".pmlib-{}", std::process::id()));
        fs::create_dir_all(path.parent().unwrap_or(&self.root))
            .and_then(|()| make(&new))
            .and_then(|()| fs::rename(&new, &path))
            .map_err(error_at(&path))
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.scratch);
    }
}
