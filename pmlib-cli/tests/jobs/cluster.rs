//! One wrapper for each rank, under the real Slurm, Open MPI and MPICH.

use crate::support::has_lab;
use std::fs;

use serde_json::json;

use super::support::{Program, has_tool, repository, succeed};
use super::{Desk, assert_counted_once, assert_has, texts};

const OPEN_MPI: &str = "mpirun.openmpi --mca plm_rsh_agent $LAB/fake-ssh -H n1:3,n2:1 -n 4";
const MPICH: &str =
    "mpiexec.mpich -launcher ssh -launcher-exec $LAB/fake-ssh -hosts n1:3,n2:1 -n 4";

fn desk_with(tools: &[&str]) -> Option<Desk> {
    (tools.iter().all(|tool| has_tool(tool)) && has_lab()).then(Desk::on_node)?
}

/// Runs a script, each of whose commands must succeed. Returns its standard error.
#[track_caller]
pub fn in_lab(desk: &Desk, script: &str) -> String {
    fs::write(desk.path("lab.sh"), script).unwrap();
    let lab = repository().join("tests/cluster");
    let mut command = desk.command("timeout");
    command.args(["-sKILL", "300"]).arg(lab.join("lab")).args(["bash", "-e", "lab.sh"]);
    command.env("PATH", format!("{}:/usr/sbin", desk.shell("printf %s \"$PATH\"").0));
    command.env("OWN_KERNELS", "1");
    texts(succeed(command.env("LAB", lab).env("EXAMPLES", repository().join("examples/slurm")))).1
}

/// Launches four ranks on two nodes in each way that [`check_launches`] looks at.
fn launches(launcher: &str) -> String {
    format!(
        "{launcher} pmlib run -o twice -- true
        {launcher} pmlib run -o twice -- $APP 2>kept.txt
        {launcher} pmlib run --json alone.json -- $APP 2>alone.txt\n"
    )
}

#[track_caller]
fn check_launches(desk: &Desk) {
    let said = |name| fs::read_to_string(desk.path(name)).unwrap();
    assert_eq!(desk.files_in("twice"), 4, "a file for each node of each launch");
    assert_has(&desk.shell("pmlib report twice").1, "holds 2 runs");
    let report = desk.report("twice");
    assert_counted_once(&report, 2);
    assert_eq!(report["regions"][0]["calls"], 4);
    assert!(!report["energy"]["flags"].to_string().contains("partial"), "{report}");
    let ours = |line: &&str| line.contains("pmlib") || line.contains("Energy");
    let kept = said("kept.txt");
    let lines: Vec<_> = kept.lines().filter(ours).collect();
    assert_eq!(lines, ["pmlib: for the job's energy, run: pmlib report twice"]);

    assert_eq!(said("alone.txt").matches("Energy report").count(), 1);
    let alone = desk.json("alone.json");
    assert_counted_once(&alone, 1);
    assert_has(&alone["energy"]["flags"], "partial");
    assert_has(&alone["notes"], "This is only n1");
    assert_eq!(desk.shell("find tmp -name 'pmlib*'").0, "");

    desk.shell("rm twice/*@n2.pmrec");
    assert_has(&desk.report("twice")["notes"], "There is no recording from");
}

#[test]
fn under_open_mpi_each_node_counts_once() {
    let Some(desk) = desk_with(&["mpirun.openmpi"]) else { return };
    in_lab(&desk, &launches(OPEN_MPI));
    check_launches(&desk);
}

#[test]
fn under_mpich_each_node_counts_once() {
    let Some(desk) = desk_with(&["mpiexec.mpich"]) else { return };
    in_lab(&desk, &launches(MPICH));
    check_launches(&desk);
}

#[test]
fn under_srun_each_node_counts_once() {
    let Some(desk) = desk_with(&["srun"]) else { return };
    fs::write(desk.path("steps.sh"), launches("srun -N2 -n4")).unwrap();
    in_lab(&desk, "$LAB/cluster salloc -N2 -n4 bash -e steps.sh");
    check_launches(&desk);
}

#[test]
fn a_heterogeneous_step_or_one_typed_at_a_shell_is_one_run_of_all_its_nodes() {
    let Some(desk) = desk_with(&["srun"]) else { return };
    let wrapped = |folder| format!("pmlib run -o {folder} -- sleep 2");
    let (mixed, within) = (wrapped("mixed"), wrapped("within"));
    let steps = format!(
        "srun -N1 -n2 {mixed} : -N2 -n2 {mixed}
        salloc -N3 -n12 srun -N1 -n2 {within} : -N2 -n2 {within}
        SLURM_PTY_PORT=40000 srun -N3 -n3 {}",
        wrapped("typed")
    );
    fs::write(desk.path("steps.sh"), steps).unwrap();
    in_lab(&desk, "$LAB/cluster bash -e steps.sh");
    for folder in ["mixed", "within", "typed"] {
        assert_counted_once(&desk.report(folder), 3);
    }
}

#[test]
fn under_mpirun_in_a_batch_job_each_node_counts_once() {
    for launcher in ["mpirun.openmpi", "mpiexec.mpich"] {
        let Some(desk) = desk_with(&["sbatch", launcher]) else { return };
        fs::write(desk.path("job.sh"), format!("#!/bin/bash -e\n{}", launches(launcher))).unwrap();
        in_lab(&desk, "$LAB/cluster sbatch -W -N2 -n4 job.sh || { cat slurm-* *.txt >&2; false; }");
        check_launches(&desk);
    }
}

#[test]
fn an_mpi_program_reaches_its_launcher_through_the_wrapper() {
    for (compiler, launcher) in [("mpicc.openmpi", OPEN_MPI), ("mpicc.mpich", MPICH)] {
        let Some(desk) = desk_with(&[compiler]) else { return };
        let program =
            Program::compile(compiler, "pmlib-cli/tests/jobs/count_ranks.c", &[]).unwrap();
        let call =
            format!("OWN_KERNELS= {launcher} pmlib run -o energy -- {}", program.path().display());
        assert_has(&in_lab(&desk, &call), "4 ranks");
    }
}

#[test]
fn a_cancelled_step_leaves_whole_recordings() {
    let Some(desk) = desk_with(&["srun"]) else { return };
    let script =
        "srun -N2 -n2 pmlib run -o energy -- sh -c 'sleep 1; touch up-$SLURM_PROCID; sleep 100' &
        until [ -e up-0 ] && [ -e up-1 ]; do sleep 0.1; done
        scancel 1; wait";
    fs::write(desk.path("cancel.sh"), script).unwrap();
    in_lab(&desk, "$LAB/cluster bash cancel.sh");
    let report = desk.report("energy");
    assert_counted_once(&report, 2);
    assert!(!report["notes"].to_string().contains("killed"), "{report}");
}

#[test]
fn ranks_on_one_node_get_one_whole_report_with_no_folder() {
    let Some(desk) = desk_with(&["mpiexec.mpich"]) else { return };
    let errors = in_lab(&desk, "mpiexec.mpich -n 4 pmlib run --json job.json -- $APP");
    assert_eq!(errors.matches("Energy report").count(), 1, "{errors}");
    let report = desk.json("job.json");
    assert_counted_once(&report, 1);
    assert_eq!(report["regions"][0]["calls"], 4);
    assert!(!report["energy"]["flags"].to_string().contains("partial"), "{report}");
}

#[test]
fn ranks_that_cannot_share_a_sampler_still_count_their_node_once() {
    let Some(desk) = desk_with(&["mpiexec.mpich"]) else { return };
    let rank = "sh -c 'PMLIB_INTERVAL=1${PMI_RANK}ms exec pmlib run -o energy -- sleep 2'";
    in_lab(&desk, &format!("{MPICH} {rank}"));
    assert_eq!(desk.files_in("energy"), 2);
    assert_counted_once(&desk.report("energy"), 2);
}

#[test]
fn the_example_batch_script_prolog_and_epilog_measure_a_job() {
    let Some(desk) = desk_with(&["sbatch"]) else { return };
    // Slurm gives these scripts no environment of ours, so the site's settings go in their text.
    let script = r#"
        for hook in prolog epilog; do
            sed -e "s|^pmlib=.*|pmlib=$(command -v pmlib); export PMLIB_SYSROOT=$PMLIB_SYSROOT|" \
                -e "s|^energy=.*|energy=$PWD/site|; s|^state=.*|state=$PWD/state|" \
                "$EXAMPLES/$hook" >$hook
            chmod +x $hook
        done
        printf '#!/bin/sh\nexec $APP\n' >app; chmod +x app
        export EXTRA_SLURM_CONF=$(printf '%s\n' Prolog=$PWD/prolog Epilog=$PWD/epilog PrologFlags=Alloc)
        $LAB/cluster sh -ec 'sbatch -W -o job.txt $EXAMPLES/job.sbatch
            while [ -n "$(squeue -h)" ]; do sleep 0.2; done'"#;
    in_lab(&desk, script);
    assert_has(&fs::read_to_string(desk.path("job.txt")).unwrap(), "solve");
    let (own, site) = (desk.json("energy-1.json"), desk.report("site/1"));
    assert_counted_once(&own, 4);
    assert_eq!(own["regions"][0]["calls"], 8);
    assert_counted_once(&site, 4);
    assert_eq!(site["run"], json!("job-1"));
    assert!(!site["notes"].to_string().contains("killed"), "{site}");
    assert_eq!(desk.files_in("state"), 0);
}
