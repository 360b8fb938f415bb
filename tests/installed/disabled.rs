//! Instrumentation that is turned off, when the program is built or when it is run.

use std::fs;

use tempfile::TempDir;

use crate::support::{Program, installed};
use crate::{passes, program};

#[test]
fn a_linked_library_that_is_disabled_leaves_no_thread_file_or_output() {
    for file in ["disabled.c", "disabled.f90"] {
        let (Some(program), folder) = (program(file, &[]), TempDir::new().unwrap()) else { return };
        let mut command = program.command();
        command.env("PMLIB_BACKENDS", "sim").env("PMLIB_REPORT", "stderr");
        passes(command.env("PMLIB_OUTPUT", folder.path()).env("PMLIB_DISABLE", "1"));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}

#[test]
fn the_headers_need_no_library_once_disabled() {
    let headers = format!("-I{}/include", installed().display());
    let build =
        |compiler, file: &str| Program::compile(compiler, file, &[&headers, "-DPMLIB_DISABLE"]);
    build("gcc", "tests/installed/programs/disabled.c")
        .iter()
        .for_each(|it| passes(&mut it.command()));
    // It must link. Its own checks are of a library that measures.
    build("g++", "tests/installed/programs/ranges.cpp");
}

#[test]
fn the_do_nothing_fortran_module_is_one_file_that_needs_no_library() {
    let module = installed().join("share/pmlib/fortran/pm_lib_disabled.f90");
    let main = crate::support::repository().join("tests/installed/programs/disabled.f90");
    let built = Program::compile("gfortran", module.to_str().unwrap(), &[main.to_str().unwrap()]);
    built.iter().for_each(|program| passes(&mut program.command()));
}
