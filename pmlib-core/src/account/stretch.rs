//! What a node's workers did, in the form that is both recorded and estimated from.

use std::collections::BTreeMap;

use crate::annotations::Annotations;
use crate::clock::Nanos;
use crate::marks::Counts;
use crate::occupancy::{Occupancy, RegionId};
use crate::timeline::Span;
use crate::wire::wire_record;

/// About a second of one group's processes. Regions have the group's numbers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stretch {
    pub head: StretchHead,
    pub teams: Vec<TeamStretch>,
}
wire_record!(Stretch { head, teams });

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct StretchHead {
    pub group: u64,
    /// Counts from 1. Two processes may both record a stretch.
    pub number: u64,
    pub span: Span,
}
wire_record!(StretchHead { group, number, span });

/// A team is the processes that get one live report: those of an MPI communicator, or else all
/// whose lives overlap.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TeamStretch {
    /// So far. Its start tells the team from the group's others.
    pub life: Span,
    /// That of a process which was held up may lie before the stretch.
    pub occupancy: Occupancy,
    /// Of the regions that were used, since the team's start.
    pub totals: BTreeMap<RegionId, RegionTotals>,
    /// Those that have given regions.
    pub annotations: Annotations,
}
wire_record!(TeamStretch { life, occupancy, totals; annotations });

#[derive(Debug, Clone, Default, PartialEq)]
pub struct RegionTotals {
    /// Its `time` is the mean over the processes that ran side by side.
    pub counts: Counts,
    /// The most that did.
    pub processes: u64,
}
wire_record!(RegionTotals { counts, processes });

/// Regions' parents and own names, by number. A parent has a lower number.
pub type Names = BTreeMap<RegionId, (RegionId, String)>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct GroupNames {
    pub group: u64,
    pub names: Names,
}
wire_record!(GroupNames { group, names });

/// A process's end.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ending {
    pub at: Nanos,
    /// None of its marks is lost. If not, `at` is the last that was heard of it.
    pub is_whole: bool,
    pub notes: Vec<String>,
}
wire_record!(Ending { at, is_whole, notes });
