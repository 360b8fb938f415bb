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

/// Identifies a stretch, and says which time it covers.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct StretchHead {
    pub group: u64,
    /// Counts from 1. Two processes may both record a stretch.
    pub number: u64,
    pub span: Span,
}
wire_record!(StretchHead { group, number, span });

/// One team's part of a stretch. A team is the processes that get one live report: those of an MPI
/// communicator, or else all whose lives overlap.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TeamStretch {
    /// The team's life so far. Its start tells the team from the group's others.
    pub life: Span,
    /// That of a process which was held up may lie before the stretch.
    pub occupancy: Occupancy,
    /// The totals since the team's start, of the regions that were used.
    pub totals: BTreeMap<RegionId, RegionTotals>,
    /// The kinds of annotation that have given regions.
    pub annotations: Annotations,
}
wire_record!(TeamStretch { life, occupancy, totals; annotations });

/// One region's calls, time and work, over a team's processes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RegionTotals {
    /// Its `time` is the mean over the processes that ran side by side.
    pub counts: Counts,
    /// The most processes that ran side by side.
    pub processes: u64,
}
wire_record!(RegionTotals { counts, processes });

/// Regions' parents and own names, by number. A parent has a lower number.
pub type Names = BTreeMap<RegionId, (RegionId, String)>;

/// The record that names a group's regions.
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
    /// None of its marks is lost. If some are, `at` is the last time that is known of it.
    pub is_whole: bool,
    pub notes: Vec<String>,
}
wire_record!(Ending { at, is_whole, notes });
