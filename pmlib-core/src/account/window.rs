//! Limits an account to a window of time: its figures are those of a job that lived only then.
//!
//! Energy and time come from the samples and the occupancy, which can be cut anywhere. Calls and
//! work are known only for whole stretches, so a stretch across an end of the window shares them out.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{replace, take};

use super::work_doubt::{ROUNDING, WorkDoubt};
use super::{Account, RegionTotals, StreamAccount, TeamStretch};
use crate::clock::{MICROSECOND, Nanos};
use crate::load::LoadSum;
use crate::marks::Counts;
use crate::occupancy::{RegionId, Track};
use crate::process::add_work;
use crate::report::NodeFigures;
use crate::timeline::Span;
use crate::wire::wire_struct;

/// A unit of work is left out if a region's amount may be off by more than this part of it.
const WORK_TOLERANCE: f64 = 0.05;

/// One team's counts for one region, and the window's share of them.
#[derive(Debug, Clone, Default)]
struct WindowRegion {
    /// Since the team's start.
    totals: RegionTotals,
    /// The window's share of them, but for the calls.
    inside: Counts,
    /// The window's calls, which can be fractions until they are reported.
    calls: f64,
    /// Its workers' time in the window, by the occupancy.
    worker_time: Nanos,
    doubt: WorkDoubt,
}
wire_struct!(WindowRegion { totals, inside, calls, worker_time, doubt });

/// The part of a run that an account is limited to. It cuts each stretch to that part.
#[derive(Debug, Clone, Default)]
pub struct Window {
    pub span: Span,
    /// Only the node's total is wanted, which costs far less.
    omits_regions: bool,
    has_estimated_counts: bool,
    /// By start and group: the end of each team's last stretch, and its regions by the group's
    /// numbers.
    teams: BTreeMap<(Nanos, u64), (Nanos, BTreeMap<RegionId, WindowRegion>)>,
}
wire_struct!(Window { span, omits_regions, has_estimated_counts, teams });

impl Window {
    pub fn new(span: Span) -> Self {
        Self { span, ..Self::default() }
    }

    /// The part of a stretch that lies in the window, with totals that count from its start.
    pub(super) fn cut(&mut self, group: u64, mut stretch: TeamStretch) -> TeamStretch {
        let (mut occupancy, totals) = (take(&mut stretch.occupancy), take(&mut stretch.totals));
        if self.omits_regions {
            return stretch;
        }
        let life = stretch.life;
        let (until, regions) =
            self.teams.entry((life.start, group)).or_insert((life.start, BTreeMap::new()));
        let span = Span::new(*until, life.end);
        *until = life.end;
        let mut changed: Vec<_> = totals.keys().copied().collect();
        for (id, totals) in totals {
            let (region, track) = (regions.entry(id).or_default(), occupancy.tracks.get(&id));
            self.has_estimated_counts |= region.add(totals, track, span, self.span);
        }
        for (&id, track) in &mut occupancy.tracks {
            *track = track.within(self.span);
            let region = regions.entry(id).or_default();
            region.worker_time = region.worker_time.saturating_add(track.time());
            changed.push(id);
        }
        occupancy.tracks.retain(|_, track| !track.is_empty());
        let totals =
            changed.into_iter().filter_map(|id| Some((id, regions[&id].totals(self.span)?)));
        TeamStretch { occupancy, totals: totals.collect(), ..stretch }
    }

    /// The units of work that can't be told for the window. A live window's stretches end exactly
    /// where it does, so this is only for recordings.
    pub fn doubtful_units(&self) -> BTreeSet<String> {
        let regions = || self.teams.values().flat_map(|(_, regions)| regions.values());
        let amount = |work: &[(String, f64)], unit: &str| {
            work.iter().find(|it| it.0 == unit).map_or(0.0, |it| it.1)
        };
        let (mut all_work, mut all_doubt, mut units) = (Vec::new(), Vec::new(), BTreeSet::new());
        for region in regions() {
            region.inside.work.iter().for_each(|(unit, it)| add_work(&mut all_work, unit, *it));
            for (unit, doubt) in region.doubt.amounts() {
                add_work(&mut all_doubt, &unit, doubt);
                let inside = amount(&region.inside.work, &unit);
                if inside > 0.0 && doubt > WORK_TOLERANCE * inside {
                    units.insert(unit);
                }
            }
        }
        all_doubt.retain(|(unit, doubt)| *doubt > WORK_TOLERANCE * amount(&all_work, unit));
        units.extend(all_doubt.into_iter().map(|(unit, _)| unit));
        units
    }

    /// Notes in `figures` what the window left out or estimated.
    pub(super) fn qualify(&self, figures: &mut NodeFigures) {
        if self.omits_regions {
            figures.lose_marks();
        }
        if self.has_estimated_counts {
            figures.facts.add_note(
                "calls and work are estimated near the window's ends, and may be a call off at each, for each worker",
            );
        }
    }
}

impl WindowRegion {
    /// Takes the window's share of what a stretch added. Returns whether that is an estimate.
    fn add(
        &mut self,
        totals: RegionTotals,
        track: Option<&Track>,
        span: Span,
        window: Span,
    ) -> bool {
        let before = replace(&mut self.totals, totals).counts;
        let (after, inside) = (&self.totals.counts, &mut self.inside);
        let share = match track.filter(|track| !track.is_empty()) {
            Some(track) => track.within(window).time() as f64 / track.time() as f64,
            None if span.length() > 0 => span.within(window).length() as f64 / span.length() as f64,
            None => f64::from(window.start <= span.start && span.end <= window.end),
        };
        let add = |sum: &mut u64, count: fn(&Counts) -> u64| {
            let added = count(after).saturating_sub(count(&before)) as f64;
            *sum = sum.saturating_add((share * added).round() as u64);
        };
        add(&mut inside.time, |it| it.time);
        add(&mut inside.worker_time, |it| it.worker_time);
        add(&mut inside.borrowed_time, |it| it.borrowed_time);
        add(&mut inside.resumed, |it| it.resumed);
        // Flags don't say when they were set, so any from before the window's end may apply.
        if share > 0.0 {
            inside.flags = after.flags;
        }
        let calls = after.calls.saturating_sub(before.calls);
        let mut added = Vec::new();
        for (unit, amount) in &after.work {
            let earlier = before.work.iter().find(|it| it.0 == *unit).map_or(0.0, |it| it.1);
            if *amount > earlier {
                added.push((unit.clone(), amount - earlier));
                if share > 0.0 {
                    add_work(&mut inside.work, unit, share * (amount - earlier));
                }
            }
        }
        let has_work = !added.is_empty();
        self.doubt.add(added, (calls, self.totals.processes), track, span, window);
        let is_split = 0.0 < share && share < 1.0;
        let begins =
            if is_split { track.and_then(|it| it.begins(span.start, calls)) } else { None };
        // The window may start at a traced call's exact time, which the track has rounded down.
        let is_inside = |&&begin: &&Nanos| {
            (window.start..window.end).contains(&begin.saturating_add(MICROSECOND))
        };
        self.calls += match &begins {
            Some(begins) => begins.iter().filter(is_inside).count() as f64,
            None => share * calls as f64,
        };
        is_split && (has_work || (calls > 0 && begins.is_none()))
    }

    /// `None` if it was not open in the window.
    fn totals(&self, window: Span) -> Option<RegionTotals> {
        let (calls, worker_time) = (self.calls.round() as u64, self.worker_time);
        if calls == 0 && worker_time <= ROUNDING {
            return None;
        }
        // A process's counts may come a stretch ahead of its occupancy, so they give only the ratios.
        let known = if self.inside.time > 0 { &self.inside } else { &self.totals.counts };
        let scale = worker_time as f64 / known.worker_time.max(1) as f64;
        let counts = Counts {
            // A call that began before the window is its one call.
            calls: calls.max((self.inside.resumed == 0).into()),
            time: ((known.time as f64 * scale) as Nanos).min(window.length()),
            worker_time,
            borrowed_time: (known.borrowed_time as f64 * scale) as Nanos,
            ..self.inside.clone()
        };
        Some(RegionTotals { counts, processes: self.totals.processes })
    }
}

impl Account {
    /// An account of the same node from `start` on. A stretch must have ended there.
    pub(super) fn continued_from(&self, start: Nanos, omits_regions: bool) -> Self {
        let mut window = Window { omits_regions, ..Window::new(Span::new(start, Nanos::MAX)) };
        for (&key, team) in &self.teams {
            let regions = team.numbers.iter().filter_map(|(&id, own)| {
                let totals = team.totals.get(own)?.clone();
                Some((id, WindowRegion { totals, ..WindowRegion::default() }))
            });
            window.teams.insert(key, (team.life.end, regions.collect()));
        }
        let sensor = |sensor: &StreamAccount| StreamAccount {
            estimator: sensor.estimator.continued_from(start),
            watched: Vec::new(),
            resumes_at: sensor.resumes_at,
        };
        let mut facts = self.facts.clone();
        facts.load = LoadSum::default();
        Self {
            facts,
            sensors: self.sensors.iter().map(sensor).collect(),
            window: Some(window),
            ..Self::default()
        }
    }
}
