//! Traced calls: their energy, and those that don't nest on one thread.

use tempfile::TempDir;

use crate::recording::{Node, folder_of};
use crate::support::{Program, stdout_of, succeed};
use crate::{FORMATS, Found, assert_near, export, export_to};

#[test]
fn calls_that_are_long_enough_and_meet_no_gap_carry_their_joules() {
    let watts = |time| (!(7000..7200).contains(&time)).then_some(100 + 100 * (time / 2000));
    let calls = [
        (0, "step/tiny", 500, 550),
        (0, "step/half", 2450, 3450),
        (0, "step", 0, 2000),
        (0, "step", 2000, 4000),
        (0, "step", 4000, 6000),
        (0, "step", 6000, 8000),
        (1, "beside", 4500, 5500),
    ];
    let folder = || {
        folder_of([Node::new("n1", 9, 0, 8000).sensor(&["node"], (100, 0), watts).calls(&calls)])
    };
    let truths = [(0.0, 200.0), (2.0, 400.0), (2.45, 200.0), (4.0, 600.0), (4.5, 300.0)];
    for format in FORMATS {
        let folder = folder();
        succeed(&mut export(folder.path(), format));
        let Some(found) = Found::read(folder.path(), format) else { continue };
        let mut energies: Vec<_> =
            found.calls.iter().filter_map(|it| Some((it.2, it.4?))).collect();
        energies.sort_by(|a, b| a.0.total_cmp(&b.0));
        assert_eq!((found.calls.len(), energies.len()), (calls.len(), truths.len()), "{format}");
        for (found, truth) in energies.into_iter().zip(truths) {
            assert_near(found.0, truth.0);
            assert_near(found.1, truth.1);
        }
    }
    let table = stdout_of(&mut export_to(folder().path(), "csv", "-"));
    let shared: Vec<_> = table.lines().filter(|row| row.contains("shared")).collect();
    assert!(
        shared.len() == 2 && shared[0].contains(",600,300,") && shared[1].contains("beside"),
        "{shared:?}"
    );
}

#[test]
fn ranges_that_overlap_and_workers_regions_keep_their_paths_and_lengths() {
    let Some(program) = Program::build("pmlib-cli/tests/exports/overlaps.c", &["-fopenmp"]) else {
        return;
    };
    let recording = TempDir::new().unwrap();
    let mut command = program.command();
    command.env("PMLIB_BACKENDS", "sim").env("PMLIB_TRACE", "1");
    succeed(command.env("PMLIB_OUTPUT", recording.path().join("energy")));
    for format in FORMATS {
        let folder = TempDir::new().unwrap();
        std::os::unix::fs::symlink(recording.path().join("energy"), folder.path().join("energy"))
            .unwrap();
        succeed(&mut export(folder.path(), format));
        let Some(Found { mut calls, .. }) = Found::read(folder.path(), format) else { continue };
        calls.sort_by(|a, b| a.1.cmp(&b.1));
        let paths: Vec<_> = calls.iter().map(|call| &*call.1).collect();
        let wanted = ["solve", "solve/sweep", "solve/sweep", "step", "step/receive", "step/send"];
        assert_eq!(paths, wanted, "{format}");
        assert!(calls.iter().all(|call| call.3 - call.2 >= 0.599), "{format}: {calls:?}");
        let [step, receive, send] = [3, 4, 5].map(|index| &calls[index]);
        assert!(
            send.2 < receive.2 && send.3 <= step.3 && step.3 + 0.09 < receive.3,
            "{format}: {calls:?}"
        );
    }
}
