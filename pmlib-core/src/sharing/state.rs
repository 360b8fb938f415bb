//! What is known of a group's node. It follows from the messages alone, so any process that reads
//! them has the same, and would record the same.

use std::collections::{BTreeMap, VecDeque};

use super::message::Message;
use super::team::Team;
use crate::account::{Ending, GroupNames, PathTree, Splice, Stretch, StretchHead};
use crate::clock::{Nanos, SECOND};
use crate::estimator::Flags;
use crate::marks::Activity;
use crate::occupancy::{LIFE, Occupancy, RegionId};
use crate::process::{Header, Role};
use crate::recording::{BatchHead, Record, for_each_sample};
use crate::timeline::{DomainSet, Sample, Span};
use crate::wire::{Decoder, Wire, wire_struct};

/// More processes than this are a crowd, whose occupancy is smooth enough to need less detail.
pub const CROWD: usize = 16;

/// The node's occupancy is coarsened to this, which bounds the recording's size and all later work.
pub fn segments_per_second(processes: usize) -> u64 {
    if processes > CROWD { 700 } else { 2000 }
}

/// All names are recorded this often, so that damage to one record doesn't cost them.
const NAMES_EVERY: u64 = 600;
/// How many samples of each stream are kept for a team that is about to join.
const RECENT_SAMPLES: usize = 64;
/// How many teams that have ended are kept for their reports, and how long they take samples.
const ENDED_TEAMS: usize = 8;
const AFTERMATH: Nanos = 5 * SECOND;

pub struct Member {
    pub place: usize,
    /// With its namespace.
    pid: (u64, u64),
    /// Up to its last activity, or its end.
    pub life: Span,
    has_ended: bool,
    /// An instrumented process's team, and its streams in that team's account.
    pub team: Option<Nanos>,
    streams: Vec<usize>,
    /// The group's number for each of its regions.
    numbers: BTreeMap<RegionId, RegionId>,
}
wire_struct!(Member { place, pid, life, has_ended, team, streams, numbers });

#[derive(Default)]
pub struct NodeState {
    /// Of the last stretch.
    head: StretchHead,
    /// By process, until a stretch has passed their end.
    members: BTreeMap<u64, Member>,
    /// By their first member's start.
    teams: BTreeMap<Nanos, Team>,
    paths: PathTree,
    /// The regions with lower numbers have had their names recorded.
    named: RegionId,
    /// By the stream's id.
    streams: BTreeMap<String, (Splice, VecDeque<Sample>)>,
}
wire_struct!(NodeState { head, members, teams, paths, named, streams });

/// Takes what is to be recorded, and the process that it is about.
pub type RecordSink<'a> = &'a mut dyn FnMut(u64, Record);

impl NodeState {
    pub fn new(group: u64) -> Self {
        Self { head: StretchHead { group, ..StretchHead::default() }, ..Self::default() }
    }

    pub fn running(&self) -> impl Iterator<Item = (u64, &Member)> {
        self.members.iter().filter(|(_, it)| !it.has_ended).map(|(&process, it)| (process, it))
    }

    /// Whether every process has ended, and is in the stretches so far.
    pub fn has_no_members(&self) -> bool {
        self.members.is_empty()
    }

    /// The end of the last stretch.
    pub fn until(&self) -> Nanos {
        self.head.span.end
    }

    /// That of a process which started then, and gave this key.
    pub fn team_of(&mut self, key: u64, start: Nanos) -> Option<&mut Team> {
        let mut own = self.teams.values_mut().rev().filter(|team| team.key == key);
        own.find(|team| (team.life.start..=team.life.end).contains(&start))
    }

    pub fn apply(&mut self, process: u64, message: Message, record: RecordSink) {
        match message {
            Message::Join { header, place, team } => {
                self.join(process, &header, place, team, record)
            }
            Message::Activity(since, activity) => self.activity(process, since, activity),
            Message::Samples(batch) => {
                record(process, Record::EncodedSamples(&batch));
                self.add_samples(&batch);
            }
            Message::End(ending) => self.end(process, &ending),
            Message::Rescue(since, activity, ending) => {
                if self.running().any(|(it, member)| it == process && member.life.end == since) {
                    self.activity(process, since, activity);
                    self.end(process, &ending);
                    record(process, Record::Ending(&ending));
                }
            }
            Message::Cut(within) => self.cut(process, within, record),
            Message::Window(number, event, at) => {
                let start = self.members.get(&process).and_then(|member| member.team);
                if let Some(team) = start.and_then(|start| self.teams.get_mut(&start)) {
                    team.windows.apply((process, number), (event, at), (&team.live, team.running));
                }
            }
            Message::Load(load) => {
                record(process, Record::Load(&load));
                for team in self.teams.values_mut() {
                    let end = if team.running > 0 { Nanos::MAX } else { team.life.end };
                    let life = [Span::new(team.life.start, end)];
                    team.accounts().for_each(|live| live.account.add_load(&load, &life));
                }
            }
        }
    }

    fn join(&mut self, process: u64, header: &Header, place: usize, key: u64, record: RecordSink) {
        let former = self.running().find(|(_, member)| member.place == place);
        if let Some((former, at)) = former.map(|(process, member)| (process, member.life.end)) {
            let ending = Ending { at, ..Ending::default() };
            self.apply(former, Message::Rescue(at, Activity::default(), ending), record);
        }
        let (life, numbers) = (Span::new(header.start, header.start), [(LIFE, LIFE)].into());
        let pid = (header.pid, header.pid_namespace);
        let mut member =
            Member { place, pid, life, has_ended: false, team: None, streams: Vec::new(), numbers };
        if self.head.number == 0 && self.members.is_empty() {
            self.head.span = life;
        }
        if header.role == Role::Instrumented {
            let is_open = |team: &Team| team.key == key && team.running > 0;
            let open = self.teams.iter().find(|(_, team)| is_open(team)).map(|(&start, _)| start);
            let unused = (life.start..).find(|start| !self.teams.contains_key(start));
            let start = open.or(unused).unwrap_or(life.start);
            let team = self.teams.entry(start).or_insert_with(|| Team::new(key, life.start));
            team.running += 1;
            team.life = Span::new(team.life.start.min(life.start), team.life.end.max(life.end));
            let known = team.live.streams.len();
            (member.team, member.streams) = (Some(start), team.live.add_process(header));
            team.windows.accounts().for_each(|live| _ = live.add_process(header));
            for stream in known..team.live.streams.len() {
                let Some((_, recent)) = self.streams.get(&team.live.streams[stream].id) else {
                    continue;
                };
                let earlier = recent.partition_point(|it| it.timing.latest <= life.start);
                for (index, sample) in recent.range(earlier.saturating_sub(3)..).enumerate() {
                    let gaps = if index == 0 { DomainSet::ALL } else { sample.gaps };
                    let sample = Sample { gaps, ..sample.clone() };
                    team.accounts().for_each(|live| live.add_sample(stream, sample.clone()));
                }
            }
        }
        self.members.insert(process, member);
    }

    fn activity(&mut self, process: u64, since: Nanos, activity: Activity) {
        let Some(member) = self.members.get_mut(&process).filter(|it| !it.has_ended) else {
            return;
        };
        let Some(team) = member.team.and_then(|start| self.teams.get_mut(&start)) else { return };
        team.annotations |= activity.annotations;
        for (own, parent, name) in activity.paths {
            let parent = member.numbers.get(&parent).filter(|_| !member.numbers.contains_key(&own));
            if let Some(region) = parent.and_then(|&parent| self.paths.number_of(parent, &name)) {
                member.numbers.insert(own, region);
                team.change(region).time.join(member.life.start, 1);
            }
        }
        for (own, counts) in activity.counts {
            // A number that no name has makes the account say that regions are missing.
            let region = team.change(member.numbers.get(&own).copied().unwrap_or(RegionId::MAX));
            region.counts.add(&counts);
            region.time.add(counts.time);
        }
        let tracks = activity.occupancy.tracks.into_iter();
        let tracks = tracks.filter_map(|(own, track)| Some((*member.numbers.get(&own)?, track)));
        team.uncut.push(Occupancy { tracks: tracks.collect() });
        if since != member.life.end {
            member.lose_marks(team);
        }
        member.life.end = member.life.end.max(activity.until);
        team.life.end = team.life.end.max(member.life.end);
    }

    fn end(&mut self, process: u64, ending: &Ending) {
        let Some(member) = self.members.get_mut(&process).filter(|it| !it.has_ended) else {
            return;
        };
        member.has_ended = true;
        let Some(team) = member.team.and_then(|start| self.teams.get_mut(&start)) else { return };
        if !ending.is_whole || ending.at != member.life.end {
            member.lose_marks(team);
        }
        for &region in member.numbers.values().filter(|&&region| region != LIFE) {
            team.change(region).time.leave(member.life.end, 1);
        }
        team.windows.forget_those_of(process);
        for live in team.accounts() {
            ending.notes.iter().for_each(|note| live.account.facts.summary.add_note(note.clone()));
        }
        team.running -= 1;
        if team.running == 0 {
            team.live.power.end_at(team.life.end);
        }
    }

    pub fn add_samples(&mut self, batch: &[u8]) {
        let Ok(head) = BatchHead::from_bytes(batch) else { return };
        let (splice, recent) = self.streams.entry(head.stream.clone()).or_default();
        let mut previous = splice.last.filter(|last| last.latest == head.follows);
        let takers = self.teams.values_mut().filter_map(|team| {
            let stream = team.live.streams.iter().position(|it| it.id == head.stream)?;
            (team.live.streams[stream].domains.len() == head.domains).then_some((team, stream))
        });
        let mut takers: Vec<_> = takers.collect();
        let _ = for_each_sample(&mut Decoder::new(batch), |sample| {
            splice.add(previous.replace(sample.timing), sample.clone(), |sample| {
                for (team, stream) in &mut takers {
                    if team.running > 0 || sample.timing.earliest < team.life.end + AFTERMATH {
                        team.accounts().for_each(|live| live.add_sample(*stream, sample.clone()));
                    }
                }
                recent.drain(..recent.len().saturating_sub(RECENT_SAMPLES));
                recent.push_back(sample);
            });
        });
    }

    fn cut(&mut self, process: u64, within: Span, record: RecordSink) {
        let workers = self.running().filter(|(_, member)| member.team.is_some());
        let heard = workers.map(|(_, member)| member.life.end).min().unwrap_or(within.end);
        let span = Span::new(self.head.span.end, heard.max(within.start).min(within.end));
        self.head = StretchHead { number: self.head.number + 1, span, ..self.head };
        for member in self.members.values() {
            if let Some(team) = member.team.and_then(|start| self.teams.get_mut(&start)) {
                let end = if member.has_ended { member.life.end.min(span.end) } else { span.end };
                team.life.end = team.life.end.max(end);
                let life = Span::new(member.life.start, end);
                team.accounts().for_each(|live| live.account.add_life(life, &member.streams));
            }
        }
        let processes = self.members.len();
        self.members.retain(|_, member| !member.has_ended || member.life.end > span.end);

        let open: Vec<_> = self.teams.iter_mut().filter(|(_, team)| !team.is_closed).collect();
        let segments =
            segments_per_second(processes).saturating_mul(span.length().max(SECOND / 10)) / SECOND;
        let segments = segments as usize / open.len().max(1);
        let teams = open.into_iter().map(|(&start, team)| team.cut(start, span.end, segments));
        let stretch = Stretch { head: self.head, teams: teams.collect() };
        self.record_names(process, record);
        record(process, Record::Stretch(&stretch));

        // Encoding rounds the times, and the live figures must be those of the recording.
        for part in Stretch::from_bytes(&stretch.to_bytes()).unwrap_or(stretch).teams {
            if let Some(team) = self.teams.get_mut(&part.life.start) {
                let copies = std::iter::repeat_n(part, team.accounts().count());
                for (live, part) in team.accounts().zip(copies) {
                    live.account.add_stretch(self.head.group, part, &self.paths.names);
                    live.account.settle(span.end);
                }
            }
        }
        self.forget_ended_teams();
    }

    fn record_names(&mut self, process: u64, record: RecordSink) {
        let repeats = self.head.number.is_multiple_of(NAMES_EVERY) || self.members.is_empty();
        let first = std::mem::replace(&mut self.named, self.paths.parents.len());
        let names = self.paths.names.range(if repeats { 0 } else { first }..);
        let names: Vec<_> = names.map(|(&region, name)| (region, name.clone())).collect();
        for names in names.chunks(4096).map(|names| names.iter().cloned().collect()) {
            record(process, Record::Names(&GroupNames { group: self.head.group, names }));
        }
    }

    /// An MPI job may ask for its report long after its ranks' ends, so those go last.
    fn forget_ended_teams(&mut self) {
        let ended = self.teams.iter().filter(|(_, team)| team.is_closed);
        let mut ended: Vec<_> =
            ended.map(|(&start, it)| (it.key != 0, it.life.end, start)).collect();
        ended.sort_unstable();
        let is_old = |end| end + 2 * AFTERMATH < self.head.span.end;
        for (later, &(is_mpi, end, start)) in ended.iter().rev().enumerate() {
            if (later >= ENDED_TEAMS && end + SECOND < self.head.span.end)
                || (!is_mpi && is_old(end))
            {
                self.teams.remove(&start);
            }
        }
    }
}

impl Member {
    /// `None` if it can't be seen from that namespace.
    pub fn pid_in(&self, namespace: u64) -> Option<u32> {
        (self.pid.1 == namespace).then_some(self.pid.0 as u32)
    }

    fn lose_marks(&self, team: &mut Team) {
        team.lacks_marks = true;
        team.windows.lose_marks();
        for &region in self.numbers.values().filter(|&&region| region != LIFE) {
            team.change(region).counts.flags |= Flags::INCOMPLETE;
        }
    }
}
