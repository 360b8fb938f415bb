//! The installed tree, as build systems see it.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{
    Program, clear_settings, has_tool, installed, make, pkg_config, repository, stdout_of, succeed,
    with_build_lock,
};
use crate::{CRAY_WITH_CARDS, passes, passes_on};

const EVERY_READ: &str = "tests/installed/programs/every_read.f90";

#[test]
fn a_staged_tree_without_fortran_says_so_and_works_after_a_move() {
    let folder = TempDir::new().unwrap();
    let mut install = make("install");
    install.arg(format!("DESTDIR={}", folder.path().display()));
    install.args(["PREFIX=/opt/pmlib", "FC=no-such-compiler"]);
    let said = with_build_lock(|_| stdout_of(&mut install));
    assert!(said.contains("Leaving out the compiled Fortran module"), "{said}");

    let moved = folder.path().join("moved");
    fs::rename(folder.path().join("opt/pmlib"), &moved).unwrap();
    assert!(!moved.join("lib/pkgconfig/pmlib-fortran.pc").exists());
    assert!(moved.join("share/man/man1/pmlib.1").exists());
    succeed(Command::new(moved.join("bin/pmlib")).arg("--version"));
    if !has_tool("pkg-config") {
        return;
    }
    let flags = pkg_config(&moved, "pmlib");
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    let Some(example) = Program::compile("gcc", "examples/read.c", &flags) else { return };
    let listing = stdout_of(example.command().arg("0").env("PMLIB_BACKENDS", "sim"));
    assert!(listing.contains("total_energy") && listing.contains("simulated"), "{listing}");
}

#[test]
fn the_installed_fortran_source_builds_with_64_bit_default_integers() {
    if !has_tool("gfortran") || !has_tool("pkg-config") {
        return;
    }
    let (folder, sources) = (TempDir::new().unwrap(), installed().join("share/pmlib/fortran"));
    succeed(
        Command::new("gfortran")
            .current_dir(folder.path())
            .args(["-std=f2008", "-Wall", "-Wextra", "-Werror", "-fdefault-integer-8"])
            .args(["pm_lib_c.f90", "pm_lib_regions.f90", "pm_lib.f90"].map(|it| sources.join(it)))
            .arg(repository().join(EVERY_READ))
            .args(pkg_config(installed(), "pmlib")),
    );
    passes_on(CRAY_WITH_CARDS, clear_settings(&mut Command::new(folder.path().join("a.out"))));
}

#[test]
fn cmake_builds_programs_in_all_three_languages() {
    if !["cmake", "g++", "gfortran"].into_iter().all(has_tool) {
        return;
    }
    let build = TempDir::new().unwrap();
    succeed(
        Command::new("cmake")
            .current_dir(build.path())
            .arg(format!("-DCMAKE_PREFIX_PATH={}", installed().display()))
            .arg(repository().join("tests/installed/programs")),
    );
    succeed(Command::new("cmake").arg("--build").arg(build.path()).env_remove("MAKEFLAGS"));
    let mut fortran = Command::new(build.path().join("read_fortran"));
    passes_on(CRAY_WITH_CARDS, clear_settings(&mut fortran).env_remove("LD_LIBRARY_PATH"));
}

/// A test program, linked with the static archive.
pub fn linked_statically(file: &str, flags: &[&str]) -> Option<Program> {
    let include = format!("-I{}", installed().join("include").display());
    let archive = installed().join("lib/libpmlib.a").display().to_string();
    let linking = [&include, &archive, "-pthread", "-ldl", "-lrt", "-lm"];
    Program::compile(
        "gcc",
        &format!("tests/installed/programs/{file}"),
        &[flags, &linking].concat(),
    )
}

#[test]
fn the_static_archive_leaves_the_hosts_arithmetic_alone() {
    let Some(program) = linked_statically("host_arithmetic.c", &["-fno-builtin"]) else { return };
    passes(&mut program.command());
}
