//! Which launch this process is part of, from what schedulers and MPI launchers put in its environment.

use crate::host;
use crate::host::identity::digest;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Launch {
    /// The same in all processes of a launch, on all nodes. `None` for a plain command.
    pub run: Option<String>,
    /// The scheduler's job, which may hold many launches.
    pub job: Option<String>,
    pub rank: Option<u64>,
}

impl Launch {
    pub fn from_env() -> Self {
        Self::from_lookup(|name| {
            host::variable(name)?.into_string().ok().filter(|value| !value.is_empty())
        })
    }

    fn from_lookup(variable: impl Fn(&str) -> Option<String>) -> Self {
        // Job numbers come round again, but these carry a port or a random key.
        let salt = |names: &[&str]| {
            digest(names.iter().map(|name| variable(name)).collect::<Vec<_>>()) as u16
        };
        let open_mpi = || {
            variable("OMPI_COMM_WORLD_RANK")?;
            let salt = salt(&["OMPI_MCA_orte_precondition_transports", "OMPI_MCA_orte_hnp_uri"]);
            Some(format!("mpi-{}-{salt:04x}", variable("PMIX_NAMESPACE")?))
        };
        let slurm_step = || {
            let salt = salt(&["SLURM_SRUN_COMM_HOST", "SLURM_SRUN_COMM_PORT"]);
            Some(format!(
                "job-{}.{}-{salt:04x}",
                variable("SLURM_JOB_ID")?,
                variable("SLURM_STEP_ID")?
            ))
        };
        // Under `mpirun` inside a batch job, Slurm's variables describe the launcher, so they come last.
        let ranks = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];
        Self {
            run: variable("PMLIB_RUN").or_else(open_mpi).or_else(slurm_step),
            job: ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"].into_iter().find_map(&variable),
            rank: ranks.into_iter().find_map(|name| variable(name)?.parse().ok()),
        }
    }
}
