//! Which launch this process is part of, from what schedulers and MPI launchers put in its environment.

use std::fs;
use std::os::unix::fs::OpenOptionsExt;

use crate::host;
use crate::host::identity::digest;
use crate::wire::{Decoder, Malformed, Wire};

/// Where this process stands in its launch: the run, the scheduler's job and the rank.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Launch {
    /// The same in all processes of a launch, on all nodes. `None` for a plain command.
    pub run: Option<String>,
    /// The scheduler's job, which may hold many launches.
    pub job: Option<String>,
    pub rank: Option<u64>,
    /// The launcher started several ranks, or doesn't say how many.
    pub has_peers: bool,
    pub extent: Extent,
}

/// How large a launch is, which tells whether a node's recording is missing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Extent {
    #[default]
    Unknown,
    Nodes(u64),
    Ranks {
        here: u64,
        all: u64,
    },
}

impl Wire for Extent {
    fn put(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Unknown => (0, 0),
            Self::Nodes(all) => (0, all),
            Self::Ranks { here, all } => (here, all),
        }
        .put(out);
    }

    /// It is the last field of a header, and may be left out.
    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        Ok(match input.get().unwrap_or((0, 0)) {
            (_, 0) => Self::Unknown,
            (0, all) => Self::Nodes(all),
            (here, all) => Self::Ranks { here, all },
        })
    }
}

/// What one launcher says to a process that it started.
struct Placement {
    run: Option<String>,
    rank: u64,
    size: Option<u64>,
    extent: Extent,
}

/// What a launch is worked out from. Tests replace each function.
struct Environment<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
    hydra_address: &'a dyn Fn() -> Option<String>,
    has_terminal: &'a dyn Fn() -> bool,
}

/// Slurm's numbers from here on are for a batch script, an `salloc` shell and the like.
const FIRST_SPECIAL_STEP: u64 = 0xffff_fff0;

impl Launch {
    pub fn from_env() -> Self {
        let variable =
            |name: &str| host::variable(name)?.into_string().ok().filter(|it| !it.is_empty());
        Environment {
            variable: &variable,
            hydra_address: &hydra_address,
            has_terminal: &has_terminal,
        }
        .launch()
    }

    /// A name for a run that no launcher has named, from a number that is unique to the run.
    pub fn name_run(&self, unique: u64) -> String {
        let job = self.job.as_ref().map_or(String::new(), |job| format!("job-{job}-"));
        format!("{job}{:012x}", unique >> 16)
    }

    /// Whether some of the ranks are on other nodes, or may be.
    pub fn spans_nodes(&self) -> bool {
        match self.extent {
            Extent::Unknown => self.has_peers,
            Extent::Nodes(all) => all > 1,
            Extent::Ranks { here, all } => here < all,
        }
    }
}

impl Environment<'_> {
    fn launch(&self) -> Launch {
        // Under `mpirun` in a batch job, the scheduler's variables describe the launcher and not
        // the rank, so they come last.
        let mut launchers = vec![Self::open_mpi, Self::hydra, Self::flux, Self::slurm];
        // Slurm imitates the rest for the sake of MPI libraries, even in an interactive shell.
        if self.text("SLURM_STEP_ID").is_none() {
            launchers.extend([Self::pals, Self::alps, Self::pmi]);
        }
        let placement = launchers.into_iter().find_map(|launcher| launcher(self));
        Launch {
            job: self.job(),
            rank: placement.as_ref().map(|it| it.rank),
            has_peers: placement.as_ref().is_some_and(|it| it.size != Some(1)),
            extent: placement.as_ref().map_or(Extent::Unknown, |it| it.extent),
            run: self.text("PMLIB_RUN").or_else(|| placement?.run),
        }
    }

    fn text(&self, name: &str) -> Option<String> {
        (self.variable)(name)
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.text(name)?.parse().ok()
    }

    fn ranks(&self, all: &str, here: &str) -> Extent {
        let counts = self.number(here).zip(self.number(all));
        counts.map_or(Extent::Unknown, |(here, all)| Extent::Ranks { here, all })
    }

    fn nodes(&self, all: &str) -> Extent {
        self.number(all).map_or(Extent::Unknown, Extent::Nodes)
    }

    fn job(&self) -> Option<String> {
        ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"].into_iter().find_map(self.variable)
    }

    /// Job numbers are reused, so a name also gets a digest of the variables `salts`, which tell
    /// the uses apart.
    fn salted(&self, name: String, salts: &[&str]) -> String {
        let salts: Vec<_> = salts.iter().map(|name| self.text(name)).collect();
        format!("{name}-{:08x}", digest(salts) as u32)
    }

    fn open_mpi(&self) -> Option<Placement> {
        let extent = self.ranks("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE");
        let mut salts = vec!["OMPI_MCA_orte_precondition_transports", "OMPI_MCA_orte_hnp_uri"];
        // Version 5 has neither, and names a launch by a host and a pid, which containers repeat.
        // Its server's port is random, but each node has its own.
        if salts.iter().all(|name| self.text(name).is_none()) {
            salts.extend(["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID_PATH"]);
            if matches!(extent, Extent::Ranks { here, all } if here == all) {
                salts.extend(["PMIX_SERVER_URI41", "PMIX_SERVER_URI4"]);
            }
        }
        Some(Placement {
            rank: self.number("OMPI_COMM_WORLD_RANK")?,
            run: self.text("PMIX_NAMESPACE").map(|name| self.salted(format!("mpi-{name}"), &salts)),
            size: self.number("OMPI_COMM_WORLD_SIZE"),
            extent,
        })
    }

    /// MPICH's launcher, and Intel MPI's, which alone names its launches.
    fn hydra(&self) -> Option<Placement> {
        self.text("MPI_LOCALNRANKS")?;
        let rank = self.number("PMI_RANK").or_else(|| self.number("PMI_ID"))?;
        let key = self.text("I_MPI_HYDRA_UUID").or_else(self.hydra_address);
        let run = key.map(|key| format!("mpi-{:012x}", digest((key, self.job())) >> 16));
        Some(Placement {
            rank,
            run: run.or_else(|| self.slurm()?.run),
            size: self.number("PMI_SIZE"),
            extent: self.ranks("PMI_SIZE", "MPI_LOCALNRANKS"),
        })
    }

    /// `mpiexec` and `aprun` on HPE Cray EX under PBS.
    fn pals(&self) -> Option<Placement> {
        Some(Placement {
            rank: self.number("PALS_RANKID")?,
            run: Some(format!("pals-{}", self.text("PALS_APID")?)),
            size: self.number("PMI_SIZE"),
            extent: self.ranks("PMI_SIZE", "PALS_LOCAL_SIZE"),
        })
    }

    /// `aprun` on Cray XC.
    fn alps(&self) -> Option<Placement> {
        Some(Placement {
            rank: self.number("ALPS_APP_PE")?,
            run: self.text("ALPS_APP_ID").map(|id| format!("alps-{id}")),
            size: None,
            extent: Extent::Unknown,
        })
    }

    fn flux(&self) -> Option<Placement> {
        // Its ids start with a letter that it spells in ASCII or not, as the locale allows.
        let id = |name| Some(self.text(name)?.replace('ƒ', "f"));
        // An id is unique only within its instance, and each batch job is one. The outermost may
        // be a Slurm job.
        let instance = digest((id("FLUX_JOB_ID_PATH"), self.job())) as u32;
        Some(Placement {
            rank: self.number("FLUX_TASK_RANK")?,
            run: Some(format!("flux-{}-{instance:08x}", id("FLUX_JOB_ID")?)),
            size: self.number("FLUX_JOB_SIZE"),
            extent: self.nodes("FLUX_JOB_NNODES"),
        })
    }

    fn slurm(&self) -> Option<Placement> {
        let step = self.number("SLURM_STEP_ID").filter(|&step| step < FIRST_SPECIAL_STEP)?;
        let size = self.number("SLURM_STEP_NUM_TASKS");
        // Each command typed at `srun --pty bash` is a run of its own. A step that is started
        // there inherits the variable, but its tasks have no terminal.
        if self.text("SLURM_PTY_PORT").is_some() && (size <= Some(1) || (self.has_terminal)()) {
            return None;
        }
        // srun's port is no salt: each component of a heterogeneous step has its own, and within
        // an allocation nothing says that a step is heterogeneous. The components of a
        // heterogeneous job may differ in their start time too.
        let mut salts = vec!["SLURM_CLUSTER_NAME", "SLURM_SRUN_COMM_HOST", "SLURM_RESTART_COUNT"];
        if self.text("SLURM_HET_SIZE").is_none() {
            salts.push("SLURM_JOB_START_TIME");
        }
        let name = format!("job-{}.{step}", self.text("SLURM_JOB_ID")?);
        Some(Placement {
            rank: self.number("SLURM_PROCID")?,
            run: Some(self.salted(name, &salts)),
            size: size.or_else(|| self.number("SLURM_NTASKS")),
            extent: self.nodes("SLURM_STEP_NUM_NODES"),
        })
    }

    /// Any other launcher that speaks PMI or PMIx.
    fn pmi(&self) -> Option<Placement> {
        let name = self.text("PMIX_NAMESPACE").or_else(|| self.text("PMI_JOBID"));
        Some(Placement {
            rank: self.number("PMIX_RANK").or_else(|| self.number("PMI_RANK"))?,
            run: name.map(|name| self.salted(format!("mpi-{name}"), &["PBS_JOBID", "LSB_JOBID"])),
            size: self.number("PMI_SIZE"),
            extent: Extent::Unknown,
        })
    }
}

fn has_terminal() -> bool {
    fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/tty").is_ok()
}

/// The host and port at which `mpiexec` listens. Each node's proxy has it on its command line.
fn hydra_address() -> Option<String> {
    let parent_of = |process: &u32| {
        let status = fs::read(format!("/proc/{process}/stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        status.rsplit(')').next()?.split_whitespace().nth(1)?.parse().ok()
    };
    let ancestors = std::iter::successors(Some(std::os::unix::process::parent_id()), parent_of);
    ancestors.take(64).find_map(|process| {
        let line = fs::read(format!("/proc/{process}/cmdline")).ok()?;
        let line = String::from_utf8_lossy(&line);
        let mut words = line.split('\0');
        if !words.next()?.contains("pmi_proxy") {
            return None;
        }
        words.skip_while(|&word| word != "--control-port").nth(1).map(str::to_owned)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BATCH: &str = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=8";
    const STEP: &str = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";

    /// The first value given for a name holds. `proxy` stands for Hydra's address.
    fn launch(variables: &str) -> Launch {
        let variable = |name: &str| {
            let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|&(known, _)| known == name).map(|(_, value)| value.to_owned())
        };
        Environment {
            variable: &variable,
            hydra_address: &|| variable("proxy"),
            has_terminal: &|| variable("terminal").is_some(),
        }
        .launch()
    }

    #[test]
    fn a_batch_script_or_an_interactive_shell_is_no_launch() {
        for more in
            ["", "SLURM_STEP_ID=4294967290", "SLURM_STEP_ID=0 SLURM_PTY_PORT=9 ALPS_APP_PE=0"]
        {
            let expected = Launch { job: Some("7".into()), ..Launch::default() };
            assert_eq!(launch(&format!("{BATCH} {more}")), expected);
        }
    }

    #[test]
    fn ranks_of_a_launch_agree_on_a_run_that_the_next_launch_does_not_have() {
        for (rank, key, rest) in [
            ("OMPI_COMM_WORLD_RANK", "OMPI_MCA_orte_precondition_transports", "PMIX_NAMESPACE=1"),
            ("PMI_RANK", "proxy", "MPI_LOCALNRANKS=2"),
            ("PMI_RANK", "I_MPI_HYDRA_UUID", "MPI_LOCALNRANKS=2"),
            ("PALS_RANKID", "PALS_APID", ""),
            ("ALPS_APP_PE", "ALPS_APP_ID", ""),
            ("FLUX_TASK_RANK", "FLUX_JOB_ID", ""),
            ("SLURM_PROCID", "SLURM_RESTART_COUNT", STEP),
        ] {
            let is_imitated = key.contains("AL");
            for around in ["", BATCH, if is_imitated { "" } else { STEP }] {
                let of =
                    |number, id| launch(&format!("{rank}={number} {key}={id} {rest} {around}"));
                assert_eq!((of(3, 1).rank, of(3, 1).has_peers), (Some(3), true), "{key}");
                assert!(of(0, 1).run.is_some() && of(0, 1).run == of(3, 1).run, "{key}");
                assert_ne!(of(0, 1).run, of(0, 2).run, "{key}");
            }
        }
    }

    #[test]
    fn a_step_started_at_an_interactive_shell_is_a_launch() {
        assert_eq!(launch(&format!("{STEP} SLURM_PTY_PORT=9")), launch(STEP));
        assert_eq!(launch(&format!("{STEP} SLURM_PTY_PORT=9 terminal=yes")).run, None);
    }

    #[test]
    fn the_components_of_a_heterogeneous_step_are_one_run() {
        let of = |port| launch(&format!("{STEP} SLURM_SRUN_COMM_PORT={port}")).run;
        assert!(of(1).is_some() && of(1) == of(2));
    }

    #[test]
    fn names_that_repeat_between_instances_or_containers_do_not_join_two_jobs() {
        let flux = "FLUX_TASK_RANK=0 FLUX_JOB_ID=f1";
        let open_mpi =
            "OMPI_COMM_WORLD_RANK=0 PMIX_NAMESPACE=prterun-box-7@1 OMPI_COMM_WORLD_SIZE=4";
        for (launcher, key, is_one_job) in [
            (flux, "FLUX_JOB_ID_PATH", false),
            (open_mpi, "SLURM_JOB_ID", false),
            (open_mpi, "OMPI_COMM_WORLD_LOCAL_SIZE=4 PMIX_SERVER_URI4", false),
            (open_mpi, "OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_SERVER_URI4", true),
        ] {
            let of = |value| launch(&format!("{launcher} {key}={value}")).run;
            assert_eq!(of(1) == of(2), is_one_job, "{key}");
        }
    }

    #[test]
    fn ranks_span_nodes_unless_the_launcher_says_otherwise() {
        assert!(launch(STEP).spans_nodes());
        assert!(!launch(&format!("SLURM_STEP_NUM_NODES=1 {STEP}")).spans_nodes());
        assert!(!launch(&format!("SLURM_STEP_NUM_TASKS=1 {STEP}")).has_peers);
    }
}
