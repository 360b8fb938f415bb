//! Each way to get pmlib measures a phase from outside the checkout.
//! Those that build it afresh are ignored here, and run by `make test-packaging`.

mod build_systems;
mod cluster;
mod wheel;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::regions::Report;
use crate::support::lines::zone;
use crate::support::{
    FakeNode, Program, has_tool, installed, is_available, make, repository, stdout_of, succeed,
    with_build_lock,
};

const ACTOR: &str = "tests/measuring/actor.c";
/// What `programs/phase.rs` does, in the actor's words.
const PHASES: &str = "+whole 0.5 +solve busy 2 -solve idle 0.5 -whole finish";
const CRATES: [&str; 3] = ["pmlib-core", "pmlib-ffi", "pmlib-cli"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Runs `job` in `folder` on the pretend node. It must write its report to `$PMLIB_REPORT`.
#[track_caller]
fn assert_true_joules(folder: &Path, job: &str) {
    let package = zone("0", "package-0", "{energy idle=100 busy=300 scale=1e6 period=0.001}");
    let Some(node) = FakeNode::new(&package) else { return };
    let mut shell = node.command("bash");
    shell.current_dir(folder).env_remove("LD_LIBRARY_PATH").args(["-ec", job]);
    let report = Report::after(&mut shell, |shell| drop(succeed(shell)));
    let solve = report.region("whole/solve");
    let truth = 300.0 * solve["seconds"].as_f64().unwrap();
    assert!((solve["energy"]["joules"].as_f64().unwrap() / truth - 1.0).abs() < 0.1, "{solve}");
    assert_eq!(report.0["simulated"], false);
}

/// Shell lines that measure `./actor` with whichever `pmlib` is on the `PATH`.
fn through_the_command() -> String {
    format!(
        "json=$PMLIB_REPORT; unset PMLIB_REPORT
         pmlib run -o energy -- ./actor {PHASES}
         pmlib report energy --json \"$json\""
    )
}

/// The `pmlib` in `folder/bin` measures a phase, and has the assets of its pages inside it.
#[track_caller]
fn assert_command_works(folder: &Path) {
    let Some(actor) = Program::build(ACTOR, &[]) else { return };
    symlink(actor.path(), folder.join("actor")).unwrap();
    assert_true_joules(folder, &format!("PATH=$PWD/bin\n{}", through_the_command()));
    fs::write(folder.join("runs.csv"), "cores,seconds,joules\n1,9,900\n2,5,700\n").unwrap();
    let mut pmlib = Command::new(folder.join("bin/pmlib"));
    succeed(pmlib.current_dir(folder).args(["compare", "runs.csv", "--html", "runs.html"]));
    assert!(fs::read_to_string(folder.join("runs.html")).unwrap().contains("uPlot"));
}

fn unpack(archive: &Path, folder: &Path) {
    succeed(Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(folder));
}

/// Has `make` write `pmlib-VERSION-KIND.tar.gz`, and unpacks that as `folder/pmlib`.
fn unpacked(make: &mut Command, kind: &str, folder: &Path) -> PathBuf {
    make.env_remove("MPICC").arg(format!("DIST={}", folder.display()));
    with_build_lock(|_| succeed(make));
    let name = format!("pmlib-{VERSION}-{kind}");
    unpack(&folder.join(format!("{name}.tar.gz")), folder);
    fs::rename(folder.join(name), folder.join("pmlib")).unwrap();
    folder.join("pmlib")
}

/// Copies files of the repository.
fn copy_into(folder: &Path, files: &[&str]) {
    for file in files.iter().map(|file| repository().join(file)) {
        fs::copy(&file, folder.join(file.file_name().unwrap())).unwrap();
    }
}

/// A folder in which copies of the source compile as quickly as they can.
fn folder_for_builds() -> TempDir {
    let folder = TempDir::new().unwrap();
    let settings = "[profile.dev]\ndebug = false\npackage.pmlib-core.opt-level = 0\n";
    fs::create_dir(folder.path().join(".cargo")).unwrap();
    fs::write(folder.path().join(".cargo/config.toml"), settings).unwrap();
    folder
}

/// A file of the packages that `tests/install-packages` gets from conda-forge.
fn conda(file: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("conda").join(file);
    is_available(&format!("conda-forge's {file}"), path.exists()).then_some(path)
}

/// Cargo in `folder`. Builds share a target folder of their own, and so their dependencies.
fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", kept("target"));
    cargo
}

/// A place that lasts between runs.
fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("packaging").join(name)
}

/// The URL of a repository that holds the working tree, committed or not.
fn git_url(name: &str) -> Option<String> {
    let clone = kept(name);
    has_tool("git").then(|| {
        succeed(Command::new("git").args(["init", "--bare"]).arg(&clone));
        for step in [&["add", "--all"][..], &["commit", "--allow-empty", "--message=Snapshot"]] {
            let mut git = Command::new("git");
            git.current_dir(repository()).env("GIT_DIR", &clone).env("GIT_WORK_TREE", ".");
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("GIT_INDEX_FILE");
            succeed(git.args(["-c", "user.name=test", "-c", "user.email="]).args(step));
        }
        format!("file://{}", clone.display())
    })
}

/// A crate with `programs/phase.rs`, and with `source` saying where pmlib-core comes from.
#[track_caller]
fn assert_dependent_crate_works(source: &str) {
    let folder = TempDir::new().unwrap();
    let manifest = format!(
        "package = {{ name = 'phase', edition = '2024', resolver = '3' }}
         bin = [{{ name = 'phase', path = 'phase.rs' }}]
         dependencies.pmlib-core = {{ {source} }}"
    );
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.path().join("phase.rs"), include_str!("programs/phase.rs")).unwrap();
    succeed(cargo(folder.path()).args(["install", "--debug", "--path", ".", "--root", "."]));
    assert_true_joules(folder.path(), "bin/phase");
}

#[test]
fn the_tarball_works_under_another_prefix_with_no_rust() {
    if !has_tool("pkg-config") {
        return;
    }
    let folder = TempDir::new().unwrap();
    // Linking for an old glibc takes a build of its own, which `cluster` tests.
    let kind = format!("{}-linux", std::env::consts::ARCH);
    let prefix = unpacked(make("dist").arg("ZIG=none"), &kind, folder.path());
    assert!(prefix.join("share/doc/pmlib/dependencies/list.txt").exists());
    assert!(!prefix.join("lib/libpmlib_mpi.a").exists(), "it is tied to one MPI");

    copy_into(folder.path(), &[ACTOR]);
    let job = format!(
        "mkdir tools; ln -s $(command -v cc as ld pkg-config) tools
         export PATH=$PWD/pmlib/bin:$PWD/tools PKG_CONFIG_PATH=$PWD/pmlib/lib/pkgconfig
         cc actor.c -o actor $(pkg-config --cflags --libs pmlib)
         {}",
        through_the_command()
    );
    assert_true_joules(folder.path(), &job);
}

#[test]
fn the_module_file_finds_its_tree_through_a_link() {
    let start = "/usr/share/modules/init/bash";
    if !is_available("environment-modules", Path::new(start).exists()) || !has_tool("pkg-config") {
        return;
    }
    let folder = TempDir::new().unwrap();
    let file = installed().join(format!("share/modulefiles/pmlib/{VERSION}"));
    fs::create_dir(folder.path().join("pmlib")).unwrap();
    symlink(file, folder.path().join("pmlib").join(VERSION)).unwrap();
    copy_into(folder.path(), &[ACTOR]);
    let job = format!(
        "source {start}; module use $PWD; module load pmlib
         test \"$(command -v pmlib)\" -ef '{}/bin/pmlib'
         cc actor.c -o actor $(pkg-config --cflags --libs pmlib)
         {}",
        installed().display(),
        through_the_command()
    );
    assert_true_joules(folder.path(), &job);
}

#[test]
fn each_crates_package_holds_the_licences_and_the_readme() {
    for name in CRATES {
        let listing = ["package", "--list", "--allow-dirty", "-p", name];
        let files = stdout_of(cargo(repository()).args(listing));
        for file in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
            assert!(files.lines().any(|line| line == file), "{name} lacks {file}");
        }
    }
}

#[test]
#[ignore = "slow: make test-packaging"]
fn the_command_installs_from_a_git_url() {
    let Some(url) = git_url("for-the-command.git") else { return };
    let folder = TempDir::new().unwrap();
    let install = ["install", "--debug", "--locked", "--root", ".", "--git", &url, "pmlib-cli"];
    let quickly = "--config=profile.dev.package.pmlib-core.opt-level=0";
    succeed(cargo(folder.path()).args(install).arg(quickly));
    assert_command_works(folder.path());
}

#[test]
#[ignore = "slow: make test-packaging"]
fn a_crate_depends_on_the_core_by_git_url() {
    let Some(url) = git_url("for-a-crate.git") else { return };
    assert_dependent_crate_works(&format!("git = '{url}'"));
}

#[test]
#[ignore = "slow: make test-packaging"]
fn the_packaged_crates_build_and_work() {
    // Crates that depend on one another can be packaged together since Cargo 1.90.
    let mut package = cargo(repository());
    package.args(["package", "--allow-dirty", "--no-verify"]);
    succeed(package.args(CRATES.iter().flat_map(|name| ["-p", name])));
    let folder = TempDir::new().unwrap();
    let [core, ffi, cli] = CRATES.map(|name| {
        unpack(&kept(&format!("target/package/{name}-{VERSION}.crate")), folder.path());
        folder.path().join(format!("{name}-{VERSION}"))
    });
    assert!(cli.join("src/page/uplot/LICENSE").exists());
    let core = format!("path = '{}'", core.display());
    assert_dependent_crate_works(&core);

    let patch = format!("--config=patch.crates-io.pmlib-core.{core}");
    succeed(cargo(&ffi).args(["build", &patch]));
    // This resolves the patch in the lock file, whose other versions then hold.
    succeed(cargo(&cli).args(["fetch", &patch]));
    succeed(cargo(&cli).args(["install", &patch, "--debug", "--locked", "--path=.", "--root=.."]));
    assert_command_works(folder.path());
}
