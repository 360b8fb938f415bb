//! The Python distribution, installed in fresh environments outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::cluster::{assert_works_on_glibc_2_28, for_aarch64};
use super::{
    ACTOR, VERSION, assert_true_joules, copy_into, folder_for_builds, git_url, kept,
    through_the_command,
};
use crate::support::{
    clear_settings, has_tool, installed, is_available, profile, repository, stdout_of, succeed,
    with_build_lock,
};

/// Makes `folder` a virtual environment, and returns its pip.
fn pip_of_new_environment(folder: &Path) -> Command {
    succeed(Command::new("python3").args(["-m", "venv"]).arg(folder));
    let mut pip = Command::new(folder.join("bin/pip"));
    // The cache would keep a wheel from an earlier run.
    pip.current_dir(folder).env("TMPDIR", folder).arg("--no-cache-dir");
    pip
}

/// Has `pip` build the checkout's wheel in `folder`, and returns the file.
fn build_wheel(pip: &mut Command, folder: &Path, processor: &str) -> PathBuf {
    with_build_lock(|_| succeed(pip.arg("wheel").arg(repository())));
    let wheel = format!("pmlib_energy-{VERSION}-py3-none-manylinux_2_28_{processor}.whl");
    assert!(folder.join(&wheel).exists(), "{wheel} was not made");
    folder.join(wheel)
}

#[track_caller]
fn assert_wheel_works_on_glibc_2_28(wheel: &Path, processor: &str) {
    let folder = TempDir::new().unwrap();
    succeed(Command::new("python3").args(["-m", "zipfile", "-e"]).arg(wheel).arg(folder.path()));
    let as_a_tree =
        "mv pm_lib/_native pmlib; cmp *.data/scripts/pmlib pmlib/bin/pmlib; chmod +x pmlib/bin/*";
    succeed(Command::new("sh").current_dir(&folder).args(["-ec", as_a_tree]));
    assert_works_on_glibc_2_28(folder.path(), processor);
}

/// The module, the command, and a C program over the package's library, all with no Rust.
#[track_caller]
fn assert_environment_works(folder: &Path) {
    copy_into(folder, &[ACTOR, "tests/installed/packaging/train.py"]);
    let mut python = Command::new(folder.join("bin/python"));
    clear_settings(&mut python).current_dir(folder).env_remove("LD_LIBRARY_PATH");
    let said = stdout_of(python.arg("train.py").env("PMLIB_BACKENDS", "sim"));
    let run: Value = serde_json::from_str(&said).unwrap();
    let train = &run["report"]["regions"][0];
    assert!(run["joules"].as_f64().unwrap() > 0.0 && run["report"]["simulated"] == true, "{run}");
    assert!(train["path"] == "train" && train["work"]["sample"] == 512.0, "{run}");

    let package = Path::new(run["file"].as_str().unwrap()).parent().unwrap();
    assert!(package.starts_with(folder) && package.join("py.typed").exists(), "{package:?}");
    assert!(package.join("_native/lib/libpmlib.so.0").symlink_metadata().unwrap().is_file());
    assert!(fs::read(folder.join("bin/pmlib")).unwrap().starts_with(b"\x7fELF"));
    assert_eq!(adapter_of(folder), package.join("_native").join(ADAPTER));

    if has_tool("pkg-config") {
        let job = format!(
            "export PKG_CONFIG_PATH='{}/_native/lib/pkgconfig'
             cc actor.c -o actor $(pkg-config --cflags --libs pmlib)
             PATH=$PWD/bin
             {}",
            package.display(),
            through_the_command()
        );
        assert_true_joules(folder, &job);
        let load = "import pm_lib; print(pm_lib.load('energy').report['regions'][1]['path'])";
        let mut python = Command::new(folder.join("bin/python"));
        python.current_dir(folder).env("PATH", "").args(["-c", load]);
        assert_eq!(stdout_of(python.env_remove("LD_LIBRARY_PATH")), "whole/solve\n");
    }
}

const ADAPTER: &str = "lib/libpmlib_adapter_roctx.so";

/// The adapter that `prefix/bin/pmlib` loads into a job, once it is seen to be loaded.
fn adapter_of(prefix: &Path) -> PathBuf {
    let mut pmlib = Command::new(prefix.join("bin/pmlib"));
    clear_settings(&mut pmlib).env_remove("LD_LIBRARY_PATH").env("PMLIB_BACKENDS", "sim");
    let maps = stdout_of(pmlib.args(["run", "--regions", "roctx", "--", "cat", "/proc/self/maps"]));
    let line = maps.lines().find(|line| line.ends_with(ADAPTER)).expect("no adapter is loaded");
    line[line.find('/').unwrap()..].into()
}

#[test]
fn the_command_finds_the_adapters_of_the_last_install_wherever_pip_puts_them() {
    let prefix = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let prefix = prefix.path().canonicalize().unwrap();
    fs::create_dir(prefix.join("bin")).unwrap();
    fs::hard_link(installed().join("bin/pmlib"), prefix.join("bin/pmlib")).unwrap();
    let sites = [
        "lib/python3.9/site-packages",
        "lib64/python3.12/site-packages",
        "lib/python3/dist-packages",
        "",
    ];
    let trees = sites.map(|site| prefix.join(site).join("pm_lib/_native"));
    for (day, tree) in (1..).zip(trees.iter().chain([&prefix])) {
        fs::create_dir_all(tree.join("lib")).unwrap();
        fs::hard_link(
            installed().join("lib/libpmlib.so.0").canonicalize().unwrap(),
            tree.join("lib/libpmlib.so.0"),
        )
        .unwrap();
        fs::copy(installed().join(ADAPTER), tree.join(ADAPTER)).unwrap();
        succeed(
            Command::new("touch").arg(format!("--date=2026-01-0{day}")).arg(tree.join(ADAPTER)),
        );
        assert_eq!(adapter_of(&prefix), tree.join(ADAPTER));
    }
}

#[test]
#[ignore = "slow: make test-packaging"]
fn the_wheel_installs_with_no_rust_and_runs_on_glibc_2_28() {
    let (folder, processor) = (TempDir::new().unwrap(), std::env::consts::ARCH);
    let mut pip = pip_of_new_environment(folder.path());
    let wheel = build_wheel(pip.env("PMLIB_BUILD_PROFILE", profile()), folder.path(), processor);
    let mut pip = Command::new(folder.path().join("bin/pip"));
    succeed(pip.env("PATH", "").args(["install", "--no-index"]).arg(&wheel));
    assert_environment_works(folder.path());
    assert_wheel_works_on_glibc_2_28(&wheel, processor);
}

#[test]
#[ignore = "slow: make test-packaging"]
fn the_wheel_for_aarch64_runs_on_glibc_2_28() {
    let folder = TempDir::new().unwrap();
    let mut pip = pip_of_new_environment(folder.path());
    let Some(pip) = for_aarch64(pip.env("PMLIB_BUILD_PROFILE", "dev")) else { return };
    assert_wheel_works_on_glibc_2_28(&build_wheel(pip, folder.path(), "aarch64"), "aarch64");
}

/// For this machine's own glibc, which shares the most with other tests' builds.
fn install_from(source: &str, folder: &Path) {
    let mut pip = pip_of_new_environment(folder);
    pip.env("ZIG", "none").env("PMLIB_BUILD_PROFILE", "dev");
    pip.env("CARGO_TARGET_DIR", kept("copies"));
    with_build_lock(|_| succeed(pip.args(["install", source])));
    assert_environment_works(folder);

    let too_new = stdout_of(Command::new(repository().join("packaging/too-new")).arg(installed()));
    let query =
        "import importlib.metadata as m; print(m.distribution('pmlib-energy').read_text('WHEEL'))";
    let about = stdout_of(Command::new(folder.join("bin/python")).args(["-c", query]));
    assert_eq!(about.contains("manylinux"), too_new.is_empty(), "{about}");
}

#[test]
#[ignore = "slow: make test-packaging"]
fn pip_installs_from_a_git_url() {
    let Some(url) = git_url("for-pip.git") else { return };
    install_from(&format!("git+{url}"), folder_for_builds().path());
}

#[test]
#[ignore = "slow: make test-packaging"]
fn pip_installs_from_an_sdist() {
    let found = Command::new("python3").args(["-m", "build", "--version"]).output();
    if !is_available("Python's build", found.is_ok_and(|it| it.status.success())) {
        return;
    }
    let folder = folder_for_builds();
    let mut build = Command::new("python3");
    succeed(build.args(["-m", "build", "--sdist", "-o"]).arg(folder.path()).arg(repository()));
    install_from(&format!("./pmlib_energy-{VERSION}.tar.gz"), folder.path());
}
