//! `pm_lib.measure(comm=...)` under mpi4py.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::launch::OPEN_MPI;
use crate::support::{python_path, repository, stdout_of};
use crate::{assert_steady, cray, entry};

#[test]
fn every_rank_gets_the_sum_over_nodes_with_each_node_once() {
    let path = OPEN_MPI.prefix().and_then(|prefix| python_path(prefix, "mpi4py"));
    let (Some(path), Some(mut job)) = (path, OPEN_MPI.job()) else { return };
    let mut which = std::process::Command::new("python3");
    let python = stdout_of(which.args(["-c", "import sys; print(sys.executable, end='')"]));
    let script = format!(
        "#!/bin/sh\nPYTHONPATH={} MPI4PY_LIBMPI=libmpi.so.40 exec env -u PMLIB_REPORT {python} {}/tests/python/ranks.py\n",
        path.path().display(),
        repository().display()
    );
    fs::write(job.program.path(), script).unwrap();
    fs::set_permissions(job.program.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let seen =
        job.host("node1", &cray(100)).ranks(2, "").host("node2", &cray(400)).ranks(1, "").run();
    seen.assert_all_got(3, "calls", &[3.0, 3.0]);
    assert_steady(&seen.report, &[100.0, 400.0]);
    assert_eq!(seen.report["regions"].as_array().unwrap().len(), 1, "{}", seen.report);
    assert_eq!(entry(&seen.report["regions"], "path", "second")["calls"], 3);
}
