//! pmlib as a dependency that another project's build system fetches.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{
    ACTOR, PHASES, assert_true_joules, conda, copy_into, folder_for_builds, git_url, kept,
    through_the_command,
};
use crate::regions::Report;
use crate::support::{
    clear_settings, has_tool, installed, pkg_config, repository, stdout_of, succeed,
    with_build_lock,
};

const PROJECT: &str = "tests/installed/packaging/CMakeLists.txt";
const PHASE: &str = "tests/installed/packaging/phase.f90";

/// Builds the project in `folder/build`. A second build must find nothing to do.
fn build_with_cmake(folder: &Path, target: &Path, settings: &[&str]) {
    copy_into(folder, &[PROJECT, PHASE, ACTOR, "examples/imbalance_mpi.c"]);
    let cmake = |arguments: &[&str]| {
        let mut cmake = Command::new("cmake");
        cmake.current_dir(folder).env("CARGO_TARGET_DIR", target).env_remove("MAKEFLAGS");
        stdout_of(cmake.args(arguments))
    };
    cmake(&[&["-B", "build", "-DPMLIB_BUILD_PROFILE=dev"], settings].concat());
    let build = ["--build", "build", "--parallel", "2"];
    assert!(with_build_lock(|_| cmake(&build)).contains("Installed pmlib"));
    let again = cmake(&build);
    assert!(!again.contains("Building") && !again.contains("Linking"), "{again}");
    cmake(&["--install", "build", "--prefix", "."]);
}

#[test]
#[ignore = "slow: make test-packaging"]
fn add_subdirectory_gives_all_three_targets_and_installs_pmlib_too() {
    if !["cmake", "gfortran", "mpicc"].into_iter().all(has_tool) {
        return;
    }
    let folder = folder_for_builds();
    let checkout = format!("-DCHECKOUT={}", repository().display());
    build_with_cmake(folder.path(), &kept("../.."), &[&checkout, "-DLANGUAGES=C;Fortran"]);
    assert_true_joules(folder.path(), &format!("build/actor {PHASES}"));
    assert_true_joules(folder.path(), "build/phase");

    let mut alone = Command::new(folder.path().join("build/imbalance"));
    clear_settings(&mut alone).env_remove("LD_LIBRARY_PATH").env("PMLIB_BACKENDS", "sim");
    let report = Report::after(alone.arg("2"), |alone| drop(succeed(alone)));
    assert_eq!(report.region("step/wait")["calls"], 2);

    fs::remove_dir_all(folder.path().join("build")).unwrap();
    let job = format!("cd bin; export PATH=$PWD LD_LIBRARY_PATH=../lib\n{}", through_the_command());
    assert_true_joules(folder.path(), &job);
}

#[test]
#[ignore = "slow: make test-packaging"]
fn fetch_content_serves_a_project_in_fortran_alone_under_ninja() {
    if !["cmake", "gfortran", "ninja"].into_iter().all(has_tool) {
        return;
    }
    let Some(url) = git_url("for-cmake.git") else { return };
    let folder = folder_for_builds();
    let settings = ["-GNinja", &format!("-DURL={url}"), "-DLANGUAGES=Fortran"];
    build_with_cmake(folder.path(), &kept("copies"), &settings);
    assert_true_joules(folder.path(), "build/phase");
}

#[test]
#[ignore = "slow: make test-packaging"]
fn fpm_builds_the_module_over_an_installed_library() {
    let (Some(fpm), Some(url)) = (conda("bin/fpm"), git_url("for-fpm.git")) else { return };
    if !has_tool("gfortran") || !has_tool("pkg-config") {
        return;
    }
    let folder = folder_for_builds();
    let manifest = format!(
        "name = 'phase'
         [[executable]]
         name = 'phase'
         main = 'phase.f90'
         [dependencies]
         pmlib.git = '{url}'\n"
    );
    fs::write(folder.path().join("fpm.toml"), manifest).unwrap();
    fs::create_dir(folder.path().join("app")).unwrap();
    copy_into(&folder.path().join("app"), &[PHASE]);
    let mut flags = pkg_config(installed(), "pmlib");
    flags.retain(|flag| !flag.starts_with("-I"));
    let mut fpm = Command::new(fpm);
    fpm.current_dir(&folder).env("FPM_LDFLAGS", flags.join(" "));
    succeed(fpm.args(["install", "--prefix", "."]));
    assert_true_joules(folder.path(), "bin/phase");
}
