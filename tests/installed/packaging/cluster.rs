//! Machines with an old C library, no Rust or no network.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{
    ACTOR, PHASES, VERSION, assert_command_works, assert_true_joules, conda, copy_into,
    folder_for_builds, kept, unpacked,
};
use crate::support::{
    clear_settings, has_tool, installed, make, repository, stdout_of, succeed, with_build_lock,
};

/// Sets up a build for aarch64. `None`, after saying that the test is skipped, without the tools.
pub fn for_aarch64(build: &mut Command) -> Option<&mut Command> {
    let rust = conda("lib/rustlib/aarch64-unknown-linux-gnu").and(conda("bin"))?;
    ["aarch64-linux-gnu-gcc", "qemu-aarch64"].into_iter().all(has_tool).then(|| {
        build.env("CARGO", rust.join("cargo")).env("RUSTC", rust.join("rustc"));
        build.env("CARGO_BUILD_TARGET", "aarch64-unknown-linux-gnu");
        build.env("CARGO_TARGET_DIR", kept("aarch64")).env("CARGO_PROFILE_DEV_DEBUG", "0")
    })
}

/// The command and every shared library of a tree.
fn binaries(prefix: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(prefix.join("lib")).unwrap().map(|entry| entry.unwrap().path());
    let libraries = files.filter(|it| fs::read(it).is_ok_and(|it| it.starts_with(b"\x7fELF")));
    libraries.chain([prefix.join("bin/pmlib")]).collect()
}

/// The newest glibc that any symbol of `binary` is from, as the 28 of 2.28.
fn glibc_of(binary: &Path) -> u32 {
    let symbols = stdout_of(Command::new("nm").args(["-Du", "--with-symbol-versions"]).arg(binary));
    let versions = symbols.lines().filter_map(|line| line.split_once("@GLIBC_2."));
    versions.map(|(_, it)| it.split('.').next().unwrap().parse().unwrap()).max().unwrap_or(0)
}

/// Checks the symbols' versions in `folder/pmlib`, and runs it on glibc 2.28 itself.
#[track_caller]
pub fn assert_works_on_glibc_2_28(folder: &Path, processor: &str) {
    let prefix = folder.join("pmlib");
    assert!(binaries(&prefix).len() >= 8);
    for binary in binaries(&prefix) {
        assert!(glibc_of(&binary) <= 28, "{binary:?} needs 2.{}", glibc_of(&binary));
    }
    // Cancelled threads and C++ exceptions pass through these, so they must use the host's unwinder.
    for library in ["lib/libpmlib.so.0", "lib/libpmlib_adapter_mpi.so"] {
        let needs = stdout_of(Command::new("nm").arg("-Du").arg(prefix.join(library)));
        assert!(needs.contains("_Unwind_Resume@GCC_3.0"), "{library}: {needs}");
    }

    let triple = format!("{processor}-conda-linux-gnu");
    let Some(gcc) = conda(&format!("bin/{triple}-gcc")) else { return };
    let Some(glibc) = conda(&format!("{triple}/sysroot/lib64/ld-2.28.so")) else { return };
    let emulator =
        if processor == std::env::consts::ARCH { "".into() } else { format!("qemu-{processor}") };
    copy_into(folder, &[ACTOR]);
    let start = format!(
        "gcc='{}' loader='{}'
         libraries=${{loader%/*}}:$PWD/pmlib/lib:$(dirname $($gcc -print-file-name=libgcc_s.so.1))
         old=\"env LD_BIND_NOW=1 {emulator} $loader --inhibit-cache --library-path $libraries\"",
        gcc.display(),
        glibc.display()
    );
    let job = format!(
        "{start}
         $gcc actor.c -o actor -Ipmlib/include -Wl,--no-as-needed pmlib/lib/*.so -Lpmlib/lib
         json=$PMLIB_REPORT; unset PMLIB_REPORT
         $old pmlib/bin/pmlib run -o energy -- $old ./actor {PHASES}
         $old pmlib/bin/pmlib report energy --json \"$json\""
    );
    assert_true_joules(folder, &job);
    if prefix.join("lib/libpmlib.a").exists() {
        let link =
            "$gcc actor.c -o actor -Ipmlib/include pmlib/lib/libpmlib.a -lpthread -ldl -lrt -lm";
        assert_true_joules(folder, &format!("{start}\n{link}\n$old ./actor {PHASES}"));
    }
}

#[test]
#[ignore = "slow: make test-packaging"]
fn the_tarball_runs_on_glibc_2_28() {
    let (folder, processor) = (TempDir::new().unwrap(), std::env::consts::ARCH);
    unpacked(&mut make("dist"), &format!("{processor}-linux"), folder.path());
    assert_works_on_glibc_2_28(folder.path(), processor);
}

#[test]
#[ignore = "slow: make test-packaging"]
fn the_tarball_for_aarch64_runs_on_glibc_2_28() {
    let (folder, mut dist) = (TempDir::new().unwrap(), make("dist"));
    let Some(dist) = for_aarch64(dist.arg("PROFILE=dev")) else { return };
    unpacked(dist, "aarch64-linux", folder.path());
    assert_works_on_glibc_2_28(folder.path(), "aarch64");
}

#[test]
fn a_build_for_a_newer_glibc_is_noticed() {
    let listed = stdout_of(Command::new(repository().join("packaging/too-new")).arg(installed()));
    let newest = binaries(installed()).iter().map(|it| glibc_of(it)).max().unwrap();
    assert_eq!(listed.lines().any(|it| it == format!("GLIBC_2.{newest}")), newest > 28, "{listed}");
    assert!(!listed.lines().any(|it| ["GLIBC_2.2.5", "GLIBC_2.17", "GLIBC_2.28"].contains(&it)));
}

#[test]
#[ignore = "slow: make test-packaging"]
fn the_source_tarball_builds_with_no_crate_but_its_own() {
    if !has_tool("git") {
        return;
    }
    let folder = folder_for_builds();
    let source = unpacked(&mut make("dist-source"), "source", folder.path());
    let cargo_home = folder.path().join("cargo-home");
    let mut dist = Command::new("make");
    clear_settings(&mut dist).current_dir(source).env("CARGO_HOME", &cargo_home);
    dist.env_remove("MAKEFLAGS").env_remove("CARGO_TARGET_DIR");
    // This installs as `make install` does, and must also find the crates' licences.
    with_build_lock(|_| succeed(dist.args(["dist", "ZIG=none", "PROFILE=dev", "DIST=.."])));
    assert!(!cargo_home.join("registry").exists(), "Cargo went to a registry");

    let name = format!("pmlib-{VERSION}-{}-linux", std::env::consts::ARCH);
    super::unpack(&folder.path().join(format!("{name}.tar.gz")), folder.path());
    let licences = folder.path().join(&name).join("share/doc/pmlib/dependencies");
    assert!(fs::read_dir(licences).unwrap().count() > 20);
    symlink(format!("{name}/bin"), folder.path().join("bin")).unwrap();
    assert_command_works(folder.path());
}
