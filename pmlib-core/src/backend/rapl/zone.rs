//! One RAPL counter, whichever route found it.

use crate::backend::candidate::ChannelCandidate;
use crate::backend::total::{Component, Place};
use crate::sensor::Part;

/// The step of most Intel zones, and the coarsest in common use.
pub const USUAL_STEP_MICROJOULES: u64 = 62;

/// What a zone measures. A socket's zones are listed in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ZoneKind {
    Package,
    Core,
    Uncore,
    Dram,
    Psys,
    Unknown,
}

/// A processor package, or one die of a package that has a counter for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Socket {
    pub package: u32,
    pub die: Option<u32>,
}

impl Socket {
    pub fn name(self, stem: &str) -> String {
        match self.die {
            Some(die) => format!("{stem}-{}-die-{die}", self.package),
            None => format!("{stem}-{}", self.package),
        }
    }

    pub fn place(self, part: Part) -> Place {
        let socket = Place::unit(part, self.package);
        self.die.map_or_else(|| socket.clone(), |die| socket.child(Component::Number(die)))
    }
}

/// One RAPL domain with its channels, from powercap or from perf events.
pub struct Zone {
    pub name: String,
    pub kind: ZoneKind,
    pub socket: Socket,
    pub energy: ChannelCandidate,
    pub cap: Option<ChannelCandidate>,
}
