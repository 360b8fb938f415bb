//! The processes that get one live report, and what they did since the last stretch.

use std::collections::BTreeMap;

use super::windows::{LiveWindows, note_lost_marks};
use crate::account::{LiveAccount, MeanTime, RegionTotals, TeamStretch};
use crate::annotations::Annotations;
use crate::clock::Nanos;
use crate::marks::Counts;
use crate::occupancy::{Occupancy, RegionId};
use crate::report::NodeFigures;
use crate::timeline::Span;
use crate::wire::wire_struct;

/// A region's totals over a team's processes, and whether they changed since the last stretch.
#[derive(Default)]
pub struct TeamRegion {
    pub counts: Counts,
    pub time: MeanTime,
    has_changed: bool,
}
wire_struct!(TeamRegion { counts, time, has_changed });

/// The processes of a node that get one live report, and their account.
pub struct Team {
    /// 0 unless it is an MPI communicator's.
    pub key: u64,
    /// How many of its processes have not ended.
    pub running: u64,
    /// From its first process's start up to the latest time that any is known to have run.
    pub life: Span,
    /// Its last stretch has been cut.
    pub is_closed: bool,
    /// Some process's marks are lost.
    pub lacks_marks: bool,
    pub annotations: Annotations,
    /// Occupancy that has been posted, and is in no stretch yet.
    pub uncut: Vec<Occupancy>,
    regions: BTreeMap<RegionId, TeamRegion>,
    pub live: LiveAccount,
    pub windows: LiveWindows,
}
wire_struct!(Team {
    key,
    running,
    life,
    is_closed,
    lacks_marks,
    annotations,
    uncut,
    regions,
    live,
    windows
});

impl Team {
    pub fn new(key: u64, start: Nanos) -> Self {
        Self {
            key,
            running: 0,
            life: Span::new(start, start),
            is_closed: false,
            lacks_marks: false,
            annotations: Annotations::default(),
            uncut: Vec::new(),
            regions: BTreeMap::new(),
            live: LiveAccount::new(start),
            windows: LiveWindows::default(),
        }
    }

    /// A region's totals, which the next stretch will then carry.
    pub fn change(&mut self, region: RegionId) -> &mut TeamRegion {
        let region = self.regions.entry(region).or_default();
        region.has_changed = true;
        region
    }

    /// Its own account, and its windows'. They all take the same evidence.
    pub fn accounts(&mut self) -> impl Iterator<Item = &mut LiveAccount> {
        std::iter::once(&mut self.live).chain(self.windows.accounts())
    }

    pub fn has_several_processes(&self) -> bool {
        self.live.account.facts.summary.processes > 1
    }

    pub fn figures(&mut self, is_preview: bool) -> NodeFigures {
        let mut figures = self.live.figures(is_preview);
        if self.lacks_marks {
            note_lost_marks(&mut figures);
        }
        if self.running > 0 {
            figures.facts.add_note(
                "other processes of the job were still running, and count up to this report",
            );
        }
        figures
    }

    /// Takes out what came before `until`, in about `segments` segments. `start` names the team.
    pub fn cut(&mut self, start: Nanos, until: Nanos, segments: usize) -> TeamStretch {
        self.is_closed = self.running == 0 && until >= self.life.end;
        let before = if self.is_closed { Nanos::MAX } else { until };
        let mut occupancy = Occupancy::sum(self.uncut.iter_mut().map(|it| it.take_before(before)));
        self.uncut.retain(|later| !later.tracks.is_empty());
        occupancy.coarsen(segments);
        let mut totals = BTreeMap::new();
        for (&id, region) in self.regions.iter_mut().filter(|(_, region)| region.has_changed) {
            region.has_changed = false;
            let counts = Counts { time: region.time.time(), ..region.counts.clone() };
            totals.insert(id, RegionTotals { counts, processes: region.time.processes });
        }
        let life = Span::new(start, until.min(self.life.end));
        TeamStretch { life, occupancy, totals, annotations: self.annotations }
    }
}
