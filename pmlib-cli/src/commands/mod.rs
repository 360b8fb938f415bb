//! The subcommands. Each has a file with its `Args` and its `run`, and a line in each list here.
//!
//! The doc comment on `Args` is the subcommand's help, and `after_help` holds its examples. A
//! failure is an `anyhow` error whose text names the cause and the cure.

mod compare;
mod completions;
mod diff;
mod doctor;
mod export;
mod idle;
mod import;
mod list;
mod man;
mod model;
mod payback;
mod peak;
mod probe;
mod record;
mod report;
mod run;
mod sweep;

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

/// Measures the energy of jobs and their phases, and helps to choose how to run them
#[derive(clap::Parser)]
#[command(name = "pmlib", version, max_term_width = 100, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

const EXAMPLES: &str = "\
Examples:
  pmlib doctor                              what can be measured here, and why not the rest
  pmlib run -o energy -- ./app              the energy of a whole job
  pmlib report energy --html energy.html    its power over time, as a page
  pmlib diff before after                   whether a change cost energy
  pmlib sweep --values 1,2,4 -- ./app {}    the setting that uses least energy

`pmlib help COMMAND` shows a command's options and examples.";

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Record(record::Args),
    Report(report::Args),
    Diff(diff::Args),
    Export(export::Args),
    List(list::Args),
    Doctor(doctor::Args),
    Compare(compare::Args),
    Model(model::Args),
    Probe(probe::Args),
    Import(import::Args),
    Idle(idle::Args),
    Sweep(sweep::Args),
    Peak(peak::Args),
    Payback(payback::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    /// An arm whose command has an exit status of its own returns that status.
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Run(args) => return Ok(run::run(args)),
            Self::Record(args) => record::run(args)?,
            Self::Report(args) => report::run(args)?,
            Self::Diff(args) => return Ok(diff::run(args)),
            Self::Export(args) => export::run(args)?,
            Self::List(args) => list::run(args)?,
            Self::Doctor(args) => doctor::run(args)?,
            Self::Compare(args) => compare::run(args)?,
            Self::Model(args) => model::run(args)?,
            Self::Probe(args) => probe::run(args)?,
            Self::Import(args) => import::run(args)?,
            Self::Idle(args) => idle::run(args)?,
            Self::Sweep(args) => sweep::run(args)?,
            Self::Peak(args) => peak::run(args)?,
            Self::Payback(args) => payback::run(args)?,
            Self::Completions(args) => completions::run(args, Cli::command())?,
            Self::Man(args) => man::run(args, Cli::command())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_well_formed_and_its_help_shows_an_example() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let call = format!("pmlib {}", command.get_name());
            assert!(examples.contains(&call), "`{call} --help` shows no example");
        }
    }
}
