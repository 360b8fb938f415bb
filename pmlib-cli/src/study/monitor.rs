//! Measures this node while a study does something.

use std::path::Path;

use anyhow::{Context, Result, bail};
use pmlib_core::Settings;
use pmlib_core::internal::recording::Role;
use pmlib_core::internal::report::Report;
use pmlib_core::internal::sensors::Node;
use pmlib_core::internal::session::{Purpose, Session};
use pmlib_core::internal::settings::Config;

/// A session that only watches this node. Dropping it ends the session.
pub struct NodeMonitor(Session);

impl NodeMonitor {
    /// Keeps a recording in `folder`, if there is one.
    pub fn start(folder: Option<&Path>, program: &str) -> Result<Self> {
        let mut config = Settings::from_env()?.config;
        config.output = folder.map(std::path::absolute).transpose()?;
        let purpose = Purpose {
            role: Role::Monitor,
            program: Some(program.to_owned()),
            command: std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect(),
            ..Purpose::default()
        };
        Ok(Self(Session::start(&config, purpose)))
    }

    pub fn finish(self) -> Result<Report> {
        let outcome = self.0.finish().context("the measurement had already ended")?;
        match outcome.recording_fault {
            Some(fault) => bail!(fault),
            None => Ok(outcome.summary().report()),
        }
    }
}

impl Drop for NodeMonitor {
    fn drop(&mut self) {
        self.0.finish();
    }
}

/// Discovers the node's sensors, and fails if there is none.
pub fn measurable_node() -> Result<Node> {
    // What a study finds must not rest on an earlier probe's result.
    let config = Config { probed: Vec::new(), ..Settings::from_env()?.config };
    let node = Node::discover(&config);
    if node.sensors.is_empty() {
        bail!(
            "no sensor can be read here: `pmlib doctor` says why, and PMLIB_BACKENDS=sim simulates one"
        );
    }
    Ok(node)
}
