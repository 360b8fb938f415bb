//! Runs the Python module's tests, in `tests/python`, on a pretend node.

use std::fs;
use std::process::Command;

use crate::support::{FakeNode, Program, installed, pkg_config, python_path, repository, succeed};

const NODE: &str = "
    /sys/class/powercap/intel-rapl:0/name\tpackage-0
    /sys/class/powercap/intel-rapl:0/energy_uj\t{energy idle=100 busy=300 scale=1e6 period=0.001}";

fn run(module: &str, prepare: impl FnOnce(&mut Command)) {
    let (Some(node), Some(path)) = (FakeNode::new(NODE), python_path(installed(), "pandas")) else {
        return;
    };
    let search = format!("{}:{}/tests/python", path.path().display(), repository().display());
    let mut python = node.command("setsid");
    // In a process group of its own, as a run is.
    python.args(["--wait", "python3", "-B", "-m", "unittest", module]).env("PYTHONPATH", search);
    prepare(python.env_remove("LD_LIBRARY_PATH"));
    succeed(&mut python);
}

#[test]
fn measurements_have_their_true_energy_and_mistakes_raise() {
    run("test_measure", |_| {});
}

#[test]
fn regions_are_right_in_threads_tasks_processes_and_extensions() {
    // One links another file of the same soname, and the other the archive.
    let (library, other) = (installed().join("lib"), tempfile::TempDir::new().unwrap());
    fs::copy(library.join("libpmlib.so.0"), other.path().join("libpmlib.so.0")).unwrap();
    let shared = format!("{0}/libpmlib.so.0 -Wl,-rpath,{0}", other.path().display());
    let archive = format!("{}/libpmlib.a -lm -ldl -pthread", library.display());
    let build = |links: &str| {
        let header = pkg_config(installed(), "pmlib").into_iter().find(|it| it.starts_with("-I"));
        let flags = format!("-shared -fPIC {} {links}", header.unwrap());
        Program::compile("gcc", "tests/python/extension.c", &flags.split(' ').collect::<Vec<_>>())
    };
    let (Some(shared), Some(archive)) = (build(&shared), build(&archive)) else { return };
    let both = format!("{} {}", shared.path().display(), archive.path().display());
    run("test_concurrency", |python| _ = python.env("EXTENSIONS", both));
}
