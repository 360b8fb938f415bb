//! `pmlib run --regions`, on programs that use the real runtimes.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::regions::{Report, STEADY_RAPL, llvm_openmp};
use crate::support::{FakeNode, Program, assert_has, installed, is_available, pkg_config, succeed};

fn build(compiler: &str, file: &str, flags: &[&str]) -> Option<Program> {
    Program::compile(compiler, &format!("tests/installed/annotated/{file}"), flags)
}

/// On a node that draws 100 W.
fn run(
    regions: &str,
    command: &[&OsStr],
    variables: &[(&str, &OsStr)],
) -> Option<(Report, Output)> {
    let (node, folder) = (FakeNode::new(STEADY_RAPL)?, TempDir::new().unwrap());
    let mut pmlib = node.command(installed().join("bin/pmlib"));
    pmlib.env_remove("LD_LIBRARY_PATH").envs(variables.iter().copied()).current_dir(&folder);
    let output =
        succeed(pmlib.args(["run", "--json", "r.json", "--regions", regions, "--"]).args(command));
    Some((
        Report(serde_json::from_slice(&fs::read(folder.path().join("r.json")).unwrap()).unwrap()),
        output,
    ))
}

fn run_program(
    regions: &str,
    program: &Program,
    variables: &[(&str, &OsStr)],
) -> Option<(Report, Output)> {
    run(regions, &[program.path().as_ref()], variables)
}

#[test]
fn kokkos_regions_kernels_and_sections_are_regions_fenced_or_not() {
    let headers = "/usr/include/trilinos";
    if !is_available("Kokkos", Path::new(headers).join("Kokkos_Core.hpp").exists()) {
        return;
    }
    let flags = ["-std=c++17", "-isystem", headers, "-ltrilinos_kokkoscore"];
    let Some(program) = build("g++", "kokkos.cpp", &flags) else { return };
    for (fence, words) in [("", "Kokkos was fenced"), ("0", "Kokkos was not fenced")] {
        let variables = [("PMLIB_KOKKOS_FENCE", fence.as_ref())];
        let Some((report, _)) = run_program("Kokkos", &program, &variables) else { return };
        let views = "Kokkos::View::initialization";
        let in_step = ["step/slow", "step/heat::Stencil", "step/norm", "step/output"];
        assert_eq!(report.paths(), [&[views, "step"], &in_step[..]].concat());
        assert_eq!(report.region("step/norm")["calls"], 3);
        report.assert_drew_100_watts("step/slow");
        report.assert_notes(&[words]);
    }
}

/// Where Python has a package, which `tests/packages.txt` asks pip for.
fn python_package(name: &str) -> Option<String> {
    let find = format!("import {name}; print({name}.__path__[0], end='')");
    let found =
        Command::new("python3").args(["-c", &find]).output().ok().filter(|it| it.status.success());
    is_available(name, found.is_some()).then(|| String::from_utf8(found.unwrap().stdout).unwrap())
}

#[test]
fn nvtx_ranges_of_every_kind_are_regions_without_their_call_numbers() {
    let Some(headers) = python_package("nvidia.nvtx").map(|it| it + "/include") else { return };
    let Some(program) = build("gcc", "nvtx.c", &["-isystem", &headers, "-pthread", "-ldl"]) else {
        return;
    };
    let Some((report, _)) = run_program("nvtx", &program, &[]) else { return };
    assert_eq!(
        report.paths(),
        ["epoch", "epoch/aten::mm", "epoch/wide µ", "epoch/slow", "epoch/load"]
    );
    assert_eq!(report.region("epoch/aten::mm")["calls"], 20_000);
    report.assert_drew_100_watts("epoch/slow");
    report.assert_notes(&["GPU work may outlast"]);
}

#[test]
fn pythons_nvtx_package_gives_regions() {
    let script = "import nvtx, time\nwith nvtx.annotate('train'):\n  with nvtx.annotate('slow', domain='mine'): time.sleep(0.6)";
    let command = ["python3", "-c", script].map(OsStr::new);
    let Some((report, _)) = python_package("nvtx").and_then(|_| run("nvtx", &command, &[])) else {
        return;
    };
    assert_eq!(report.paths(), ["train", "train/slow"]);
    report.assert_drew_100_watts("train/slow");
}

#[test]
fn roctx_ranges_nest_in_the_programs_own_regions_and_still_reach_roctx() {
    let Some(library) = build(
        "gcc",
        "roctx_library.c",
        &["-shared", "-fPIC", "-Wl,-soname,libroctx64.so.4,--default-symver"],
    ) else {
        return;
    };
    let folder = library.path().parent().unwrap().to_owned();
    fs::copy(library.path(), folder.join("libroctx64.so.4")).unwrap();
    let roctx = [library.path().display().to_string(), format!("-Wl,-rpath,{}", folder.display())];
    let archive = vec![
        format!("-I{}/include", installed().display()),
        format!("{}/lib/libpmlib.a", installed().display()),
        "-lm".into(),
    ];
    for pmlib in [pkg_config(installed(), "pmlib"), archive] {
        let flags: Vec<_> = roctx.iter().chain(&pmlib).map(String::as_str).collect();
        let Some(program) = build("gcc", "roctx.c", &flags) else { return };
        let Some((report, output)) = run_program("roctx", &program, &[]) else { return };
        assert_eq!(report.paths(), ["own", "own/slow", "own/copy"]);
        assert_eq!(output.stdout, b"push slow, seq = 4\npop\nstart copy\nstop 77\n");
        report.assert_drew_100_watts("own/slow");
    }
}

#[test]
fn parallel_regions_are_named_by_function_and_line_or_else_by_offset() {
    let Some(runtime) = llvm_openmp() else { return };
    // GCC gives the runtime's call the line of the statement before the pragma.
    for (flag, name) in [("-g", "solve (openmp.c:6)"), ("-g0", "solve+0x"), ("-s", "program+0x")] {
        let Some(program) = build("gcc", "openmp.c", &["-fopenmp", flag]) else { return };
        let Some((report, _)) =
            run_program("openmp", &program, &[("LD_PRELOAD", runtime.as_ref())])
        else {
            return;
        };
        let paths = report.paths();
        assert!(paths.len() == 2 && paths[0].starts_with(name), "{paths:?}");
        assert_eq!(report.region(paths[0])["calls"], 3);
        report.assert_drew_100_watts(paths[0]);
    }
}

#[test]
fn an_annotation_that_gives_nothing_or_has_another_tool_gets_a_note() {
    let Some(program) = build("gcc", "openmp.c", &["-fopenmp"]) else { return };
    let variables = [("KOKKOS_TOOLS_LIBS", "/opt/theirs.so".as_ref())];
    let Some((report, output)) = run_program("kokkos, nvtx,roctx,openmp,mpi", &program, &variables)
    else {
        return;
    };
    report.assert_notes(&[
        "nvtx gave no region",
        "roctx gave no",
        "mpi gave no",
        "libgomp",
        "LD_PRELOAD=libomp.so.5",
    ]);
    assert_has(
        &String::from_utf8_lossy(&output.stderr),
        &["warning: --regions kokkos is left out: KOKKOS_TOOLS_LIBS"],
    );
    assert!(report.paths().is_empty());
}
