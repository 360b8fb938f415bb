//! One node's account: its samples and its workers' occupancy go in, and its figures come out.
//! Live reports and recordings feed it the same evidence, so their figures agree.

mod figures;
mod live;
mod mean_time;
mod paths;
mod splice;
mod stretch;
mod window;
mod work_doubt;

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

/// Once the occupancy has this many segments, a sensor with no sample for `LONGEST_SILENCE` gets a
/// gap, so that the occupancy can be dropped.
const MOST_SEGMENTS: usize = 400_000;
const LONGEST_SILENCE: Nanos = 10 * SECOND;

/// One sensor's part of an account.
#[derive(Debug, Clone, Default)]
struct StreamAccount {
    estimator: Estimator,
    /// When any process could see it.
    watched: Vec<Span>,
    /// If the sensor was given a gap for its silence: the end of that gap, until a sample comes.
    /// Else 0.
    resumes_at: Nanos,
}
wire_struct!(StreamAccount { estimator, watched, resumes_at });

/// One team's calls, times and work.
#[derive(Debug, Clone, Default)]
struct TeamAccount {
    life: Span,
    /// The account's number for each region, by the group's number for it.
    numbers: BTreeMap<RegionId, RegionId>,
    /// By the account's numbers.
    totals: BTreeMap<RegionId, RegionTotals>,
}
wire_struct!(TeamAccount { life, numbers, totals });

/// A node's regions, their counts, and an estimator for each sensor.
#[derive(Debug, Clone, Default)]
pub struct Account {
    pub facts: NodeFacts,
    sensors: Vec<StreamAccount>,
    /// When the job was running on the node.
    alive: Vec<Span>,
    paths: PathTree,
    /// What some sensor's estimator has yet to use.
    occupancy: Occupancy,
    /// By the team's start and its group.
    teams: BTreeMap<(Nanos, u64), TeamAccount>,
    /// The regions that lack time, because it arrived after its epoch was closed.
    lacking: BTreeMap<RegionId, Flags>,
    /// For how long any region was open. It is kept only where there is no sensor.
    time_in_regions: Nanos,
    /// The furthest that coarsening has moved any call's time.
    blur: Nanos,
    /// The part of the run that it is limited to. Set it before anything is added.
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

    /// Notes that a process which saw `streams` was running for `life`. Repeating it does no harm.
    pub fn add_life(&mut self, life: Span, streams: &[usize]) {
        let life = self.window.as_ref().map_or(life, |window| life.within(window.span));
        if self.window.is_some() && life.length() == 0 {
            return;
        }
        life.add_to(&mut self.alive);
        streams.iter().for_each(|&stream| life.add_to(&mut self.sensors[stream].watched));
    }

    /// Each sample must continue the stream's last, or have gaps.
    pub fn add_sample(&mut self, stream: usize, mut sample: Sample, is_retimed: bool) {
        let sensor = &mut self.sensors[stream];
        if sample.timing.earliest >= sensor.resumes_at {
            if sensor.resumes_at > 0 {
                sensor.resumes_at = 0;
                sample.gaps = DomainSet::ALL;
            }
            sensor.estimator.add_near(self.window.as_ref().map(|it| it.span), sample, is_retimed);
        }
    }

    /// Adds the node's CPU load, as far as it lies in the job's sorted, disjoint spans `alive`.
    pub fn add_load(&mut self, load: &Load, alive: &[Span]) {
        let window = self.window.as_ref().map_or(Span::new(0, Nanos::MAX), |it| it.span);
        let counted: Vec<_> = load.span.within(window).parts_of(alive).collect();
        self.facts.load.add(load, &counted);
    }

    pub fn region_count(&self) -> usize {
        self.paths.parents.len()
    }

    /// The totals in `stretch` that would take more memory: those of new regions, or with new units
    /// of work.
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

    /// Adds one team's occupancy and totals. `names` are those of its `group`.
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
            if let Some(number) = number_of(region)
                && number != LIFE
            {
                team.totals.insert(number, totals);
            }
        }
        let tracks = stretch.occupancy.tracks.into_iter();
        let tracks: Vec<_> =
            tracks.filter_map(|(region, track)| Some((number_of(region)?, track))).collect();
        if self.sensors.is_empty() {
            self.time_in_regions = self.time_in_regions.saturating_add(self.time_in(&tracks));
            return;
        }
        self.add_tracks(tracks);
    }

    fn add_tracks(&mut self, tracks: Vec<(RegionId, Track)>) {
        let closed_until = self.sensors.iter().map(|it| it.estimator.closed_until()).max();
        let is_late = |track: &Track| {
            track.segments().first().is_some_and(|it| Some(it.span.start) < closed_until)
        };
        // If the workers themselves were known in time, it is only a range that got its name late.
        let was_held_up = tracks.iter().any(|(region, track)| *region == LIFE && is_late(track));
        for (region, track) in tracks {
            if is_late(&track) && was_held_up {
                self.lacking.insert(region, Flags::INCOMPLETE);
            } else if is_late(&track) {
                for sensor in &mut self.sensors {
                    sensor.estimator.add_late(region, &track, &self.paths.parents);
                }
            }
            if region != LIFE
                && let Some(blurred) = track.segments().iter().find(|it| it.blur > 0)
            {
                self.blur = self.blur.max(blurred.blur);
            }
            self.occupancy.tracks.entry(region).or_default().add(track);
        }
    }

    /// For how long any of the regions was open.
    fn time_in(&self, tracks: &[(RegionId, Track)]) -> Nanos {
        let outermost = tracks.iter().filter(|it| it.0 != LIFE && self.paths.parents[it.0] == LIFE);
        let sum = Track::sum(outermost.flat_map(|(_, track)| track.segments()).copied().collect());
        sum.segments().iter().map(|segment| segment.time.min(segment.span.length())).sum()
    }

    /// Closes the epochs that it can and drops their occupancy. All stretches up to
    /// `complete_until` must have been added.
    pub fn close_epochs(&mut self, complete_until: Nanos) {
        let is_full = self.occupancy.segments() > MOST_SEGMENTS;
        let (parents, occupancy, alive) = (&self.paths.parents, &self.occupancy, &self.alive);
        let end = alive.last().map_or(0, |span| span.end).min(complete_until);
        for StreamAccount { estimator, watched, resumes_at } in &mut self.sensors {
            let evidence = Evidence { parents, occupancy, alive, watched };
            estimator.close_epochs(evidence, complete_until);
            let until = end.saturating_sub(LONGEST_SILENCE.max(4 * estimator.stream.spacing));
            if is_full && estimator.last_at().saturating_add(LONGEST_SILENCE) < until {
                estimator.close_with_gap(evidence, until);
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
    if let Some(&number) = known.get(&region) {
        return Some(number);
    }
    if region == LIFE {
        return Some(LIFE);
    }
    let (parent, name) = names.get(&region)?;
    let parent = renumber(*parent, names, known, paths, depth_left.checked_sub(1)?)?;
    let number = paths.number_of(parent, name)?;
    known.insert(region, number);
    Some(number)
}
