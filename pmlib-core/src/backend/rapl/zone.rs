//! One RAPL counter, whichever route found it.

use crate::backend::candidate::ChannelCandidate;
use crate::backend::total::{Component, Place};
use crate::sensor::Part;

/// The step of most Intel zones, and the coarsest in common use.
pub const USUAL_STEP_MICROJOULES: u64 = 62;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ZoneKind {
    Package,
    Core,
    Uncore,
    Dram,
    Psys,
    Unknown,
}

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

pub struct Zone {
    pub name: String,
    pub kind: ZoneKind,
    pub socket: Socket,
    pub energy: ChannelCandidate,
    pub cap: Option<ChannelCandidate>,
}
