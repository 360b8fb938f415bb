//! One node's account: its samples and its workers' occupancy go in, and its figures come out.
//! Live reports and recordings feed it the same evidence, so their figures agree.

mod figures;
mod live;
mod mean_time;
mod paths;
mod splice;
mod stretch;
mod window;

use std::collections::BTreeMap;

pub use live::LiveAccount;
pub use mean_time::MeanTime;
pub use paths::PathTree;
pub use splice::Splice;
pub use stretch::{Ending, GroupNames, Names, RegionTotals, Stretch, StretchHead, TeamStretch};
pub use window::Window;

use crate::clock::{Nanos, SECOND};
use crate::estimator::{Estimator, Evidence, Flags};
use crate::load::Load;
use crate::marks::MAX_DEPTH;
use crate::occupancy::{LIFE, Occupancy, RegionId, Track};
use crate::report::NodeFacts;
use crate::timeline::{DomainSet, Sample, Span, Stream};
use crate::wire::wire_struct;

/// Once the occupancy has this many segments, a sensor that has been silent this long is given up on.
const MOST_SEGMENTS: usize = 400_000;
const LONGEST_SILENCE: Nanos = 10 * SECOND;

#[derive(Debug, Clone, Default)]
struct StreamAccount {
    estimator: Estimator,
    /// When any process could see it.
    watched: Vec<Span>,
    /// The energy before this was written off.
    resumes_at: Nanos,
}
wire_struct!(StreamAccount { estimator, watched, resumes_at });

#[derive(Debug, Clone, Default)]
struct TeamAccount {
    life: Span,
    /// The account's number for each of the group's.
    numbers: BTreeMap<RegionId, RegionId>,
    /// By the account's numbers.
    totals: BTreeMap<RegionId, RegionTotals>,
}
wire_struct!(TeamAccount { life, numbers, totals });

#[derive(Debug, Clone, Default)]
pub struct Account {
    pub facts: NodeFacts,
    sensors: Vec<StreamAccount>,
    alive: Vec<Span>,
    paths: PathTree,
    /// What some sensor's estimator has yet to use.
    occupancy: Occupancy,
    /// By start and group.
    teams: BTreeMap<(Nanos, u64), TeamAccount>,
    /// The regions that lack time, because it was heard of too late.
    lacking: BTreeMap<RegionId, Flags>,
    /// For how long any region was open. It is kept only where there is no sensor.
    time_in_regions: Nanos,
    /// The furthest that coarsening has moved any call's time.
    blur: Nanos,
    /// The only time that it is for. Set it before anything is added.
    pub window: Option<Window>,
}
wire_struct!(Account {
    facts,
    sensors,
    alive,
    paths,
    occupancy,
    teams,
    lacking,
    time_in_regions,
    blur,
    window
});

impl Account {
    pub fn add_stream(&mut self, stream: Stream) {
        self.sensors
            .push(StreamAccount { estimator: Estimator::new(stream), ..StreamAccount::default() });
    }

    /// Says that a process which saw `streams` was running for `life`. It may be said again.
    pub fn add_life(&mut self, life: Span, streams: &[usize]) {
        let life = match self.window.as_ref().map(|window| life.within(window.span)) {
            Some(part) if part.length() == 0 => return,
            part => part.unwrap_or(life),
        };
        life.add_to(&mut self.alive);
        streams.iter().for_each(|&stream| life.add_to(&mut self.sensors[stream].watched));
    }

    /// Each sample must continue the stream's last, or have gaps.
    pub fn add_sample(&mut self, stream: usize, mut sample: Sample, is_retimed: bool) {
        let sensor = &mut self.sensors[stream];
        if sample.timing.earliest >= sensor.resumes_at {
            if std::mem::take(&mut sensor.resumes_at) > 0 {
                sample.gaps = DomainSet::ALL;
            }
            sensor.estimator.add_near(self.window.as_ref().map(|it| it.span), sample, is_retimed);
        }
    }

    /// The job was running for the sorted, disjoint spans `alive`.
    pub fn add_load(&mut self, load: &Load, alive: &[Span]) {
        let window = self.window.as_ref().map_or(Span::new(0, Nanos::MAX), |it| it.span);
        let counted: Vec<_> = load.span.within(window).parts_of(alive).collect();
        self.facts.load.add(load, &counted);
    }

    pub fn region_count(&self) -> usize {
        self.paths.parents.len()
    }

    /// Those of a stretch's totals that it would have to keep beside the ones that it has.
    pub fn new_totals<'a>(
        &'a self,
        group: u64,
        stretch: &'a TeamStretch,
    ) -> impl Iterator<Item = &'a RegionTotals> {
        let team = self.teams.get(&(stretch.life.start, group));
        let known = move |region| team?.totals.get(team?.numbers.get(region)?);
        let is_new = move |(region, totals): &(&'a RegionId, &RegionTotals)| {
            known(region).is_none_or(|known| known.counts.work.len() < totals.counts.work.len())
        };
        stretch.totals.iter().filter(is_new).map(|(_, totals)| totals)
    }

    /// `names` are those of the `group`.
    pub fn add_stretch(&mut self, group: u64, stretch: TeamStretch, names: &Names) {
        let stretch = match &mut self.window {
            Some(window) => window.cut(group, stretch),
            None => stretch,
        };
        let team = self.teams.entry((stretch.life.start, group)).or_default();
        team.life = stretch.life;
        self.facts.summary.annotations |= stretch.annotations;
        let mut number_of = |region| {
            let number = renumber(region, names, &mut team.numbers, &mut self.paths, MAX_DEPTH);
            if number.is_none() {
                self.facts.add_note("some regions are past the limit of 65,536 or have lost their names, and count with their parents");
            }
            number
        };
        for (region, totals) in stretch.totals {
            team.totals.extend(number_of(region).filter(|&it| it != LIFE).map(|it| (it, totals)));
        }
        let tracks = stretch.occupancy.tracks.into_iter();
        let tracks: Vec<_> =
            tracks.filter_map(|(region, track)| Some((number_of(region)?, track))).collect();
        if self.sensors.is_empty() {
            self.time_in_regions = self.time_in_regions.saturating_add(self.time_in(&tracks));
            return;
        }
        let settled = self.sensors.iter().map(|it| it.estimator.settled_until()).max();
        let is_late = |track: &Track| {
            track.segments().first().is_some_and(|it| Some(it.span.start) < settled)
        };
        // If the workers themselves were known in time, it is only a range that got its name late.
        let was_held_up = tracks.iter().any(|(region, track)| *region == LIFE && is_late(track));
        for (region, track) in tracks {
            if is_late(&track) && was_held_up {
                self.lacking.insert(region, Flags::INCOMPLETE);
            } else if is_late(&track) {
                let estimators = self.sensors.iter_mut().map(|it| &mut it.estimator);
                estimators.for_each(|it| it.add_late(region, &track, &self.paths.parents));
            }
            let blur = track.segments().iter().map(|it| it.blur).find(|&blur| blur > 0);
            self.blur = self.blur.max(blur.filter(|_| region != LIFE).unwrap_or(0));
            self.occupancy.tracks.entry(region).or_default().add(track);
        }
    }

    /// For how long any of the regions was open.
    fn time_in(&self, tracks: &[(RegionId, Track)]) -> Nanos {
        let outermost = tracks.iter().filter(|it| it.0 != LIFE && self.paths.parents[it.0] == LIFE);
        let sum = Track::sum(outermost.flat_map(|(_, track)| track.segments()).copied().collect());
        sum.segments().iter().map(|segment| segment.time.min(segment.span.length())).sum()
    }

    /// Estimates what it can, given that all stretches up to `complete_until` have been added.
    pub fn settle(&mut self, complete_until: Nanos) {
        let is_full = self.occupancy.segments() > MOST_SEGMENTS;
        let (parents, occupancy, alive) = (&self.paths.parents, &self.occupancy, &self.alive);
        let end = alive.last().map_or(0, |span| span.end).min(complete_until);
        for StreamAccount { estimator, watched, resumes_at } in &mut self.sensors {
            let evidence = Evidence { parents, occupancy, alive, watched };
            estimator.settle(evidence, complete_until);
            let until = end.saturating_sub(LONGEST_SILENCE.max(4 * estimator.stream.spacing));
            if is_full && estimator.last_at().saturating_add(LONGEST_SILENCE) < until {
                estimator.write_off(evidence, until);
                *resumes_at = until;
            }
        }
        let needed = self.sensors.iter().map(|it| it.estimator.needs_from()).min();
        self.occupancy.take_before(needed.unwrap_or(0));
    }
}

/// The number in `paths` of the region that `names` has as `region`.
fn renumber(
    region: RegionId,
    names: &Names,
    known: &mut BTreeMap<RegionId, RegionId>,
    paths: &mut PathTree,
    depth_left: usize,
) -> Option<RegionId> {
    if let Some(&number) = known.get(&region).or((region == LIFE).then_some(&LIFE)) {
        return Some(number);
    }
    let (parent, name) = names.get(&region)?;
    let parent = renumber(*parent, names, known, paths, depth_left.checked_sub(1)?)?;
    paths.number_of(parent, name).inspect(|&number| _ = known.insert(region, number))
}
