//! Programs built as users build them: against an installed tree, with pkg-config's flags.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

use tempfile::TempDir;

/// Runs `command` to its end, and fails the test with its output unless it succeeds.
#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    output
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    String::from_utf8(succeed(command).stdout).unwrap()
}

/// Tests build optimised code only under `make test`.
pub fn profile() -> String {
    std::env::var("PMLIB_TEST_PROFILE").unwrap_or("dev".into())
}

/// `make` at the repository's root.
pub fn make(target: &str) -> Command {
    let mut make = Command::new("make");
    super::clear_settings(&mut make).env_remove("MAKEFLAGS").env_remove("DESTDIR");
    make.arg("-sC").arg(super::repository()).arg(target).arg(format!("PROFILE={}", profile()));
    make
}

/// The file that [`with_build_lock`] locks.
pub fn build_lock() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("installed.lock")
}

/// Runs `work` while no other test builds or installs the library.
pub fn with_build_lock<T>(work: impl FnOnce(&mut File) -> T) -> T {
    let path = build_lock();
    let mut options = File::options();
    let mut lock = options.read(true).write(true).create(true).truncate(false).open(path).unwrap();
    const EXCLUSIVE: i32 = 2;
    unsafe extern "C" {
        safe fn flock(descriptor: i32, operation: i32) -> i32;
    }
    assert_eq!(flock(lock.as_raw_fd(), EXCLUSIVE), 0);
    work(&mut lock)
}

/// The prefix of a tree that `make install` has made, once for each run of `cargo test`.
/// `PMLIB_TEST_PREFIX` names one that is already there.
pub fn installed() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        if let Some(prefix) = std::env::var_os("PMLIB_TEST_PREFIX") {
            return prefix.into();
        }
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installed");
        with_build_lock(|stamp| {
            let mut made_for = String::new();
            stamp.read_to_string(&mut made_for).unwrap();
            if made_for != this_run() {
                let _ = fs::remove_dir_all(&prefix);
                succeed(make("install").arg(format!("PREFIX={}", prefix.display())));
                stamp.set_len(0).and_then(|()| stamp.rewind()).unwrap();
                stamp.write_all(this_run().as_bytes()).unwrap();
            }
        });
        prefix
    })
}

/// The id and start time of the Cargo process that runs the tests, or else of this one.
fn this_run() -> String {
    let by_cargo = std::env::var_os("CARGO").is_some();
    let id = if by_cargo { std::os::unix::process::parent_id() } else { std::process::id() };
    let status = fs::read_to_string(format!("/proc/{id}/stat")).unwrap();
    format!("{id} {}", status.rsplit(')').next().unwrap().split_whitespace().nth(19).unwrap())
}

/// What `pkg-config --cflags --libs PACKAGE` says of the tree at `prefix`.
pub fn pkg_config(prefix: &Path, package: &str) -> Vec<String> {
    let mut query = Command::new("pkg-config");
    query
        .env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"))
        .args(["--cflags", "--libs", package]);
    stdout_of(&mut query).split_whitespace().map(str::to_owned).collect()
}

/// A compiled program, removed when dropped.
pub struct Program(TempDir);

impl Program {
    /// Builds a `.c`, `.cpp` or `.f90` file, named from the repository's root, with warnings as
    /// errors. `None`, after saying that the test is skipped, without the compiler.
    pub fn build(source: &str, flags: &[&str]) -> Option<Self> {
        match source.rsplit('.').next() {
            Some("c") => Self::build_with("gcc", "pmlib", source, flags),
            Some("cpp") => Self::build_with("g++", "pmlib", source, flags),
            _ => Self::build_with("gfortran", "pmlib-fortran", source, flags),
        }
    }

    /// The same with another compiler, such as `mpicc`, and another pkg-config package.
    pub fn build_with(compiler: &str, package: &str, source: &str, flags: &[&str]) -> Option<Self> {
        if !super::has_tool("pkg-config") || !super::has_tool(compiler) {
            return None;
        }
        let found = pkg_config(installed(), package);
        let found = found.iter().map(String::as_str);
        Self::compile(compiler, source, &found.chain(flags.iter().copied()).collect::<Vec<_>>())
    }

    /// The same with no flag that finds pmlib.
    pub fn compile(compiler: &str, source: &str, flags: &[&str]) -> Option<Self> {
        let standard = match source.rsplit('.').next() {
            Some("c") => "-std=c99",
            Some("cpp") => "-std=c++11",
            _ => "-std=f2008",
        };
        super::has_tool(compiler).then(|| {
            let program = Self(TempDir::new().unwrap());
            succeed(
                Command::new(compiler)
                    .current_dir(program.0.path())
                    .args([standard, "-O1", "-Wall", "-Wextra", "-pedantic", "-Werror", "-o"])
                    .args([program.path(), super::repository().join(source)])
                    .args(flags),
            );
            program
        })
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("program")
    }

    /// Runs it with no `PMLIB_*` variable. For a pretend node, give [`Self::path`] to that.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.path());
        // Cargo's search path holds another build of the library.
        super::clear_settings(&mut command).env_remove("LD_LIBRARY_PATH");
        command
    }
}
