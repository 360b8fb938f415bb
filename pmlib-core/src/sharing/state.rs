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

/// A group of more processes than this is large. Its occupancy is smooth, and needs less detail.
pub const LARGE_GROUP: usize = 16;

/// The node's occupancy is coarsened to this, which bounds the recording's size and all later work.
pub fn segments_per_second(processes: usize) -> u64 {
    if processes > LARGE_GROUP { 700 } else { 2000 }
}

/// All names are recorded this often, so that damage to one record doesn't cost them.
const NAMES_EVERY: u64 = 600;
/// How many samples of each stream are kept for a team that is about to join.
const RECENT_SAMPLES: usize = 64;
/// How many teams that have ended are kept for their reports, and how long they take samples.
const ENDED_TEAMS: usize = 8;
const SAMPLES_AFTER_END: Nanos = 5 * SECOND;

/// One process of the group, as its messages describe it.
pub struct Member {
    pub place: usize,
    /// Its pid, and the namespace of that.
    pid: (u64, u64),
    /// Up to its last activity, or its end.
    pub life: Span,
    has_ended: bool,
    /// An instrumented process's team, as a key of `teams`, and its streams in that team's account.
    pub team: Option<Nanos>,
    streams: Vec<usize>,
    /// The group's number for each of its regions.
    numbers: BTreeMap<RegionId, RegionId>,
}
wire_struct!(Member { place, pid, life, has_ended, team, streams, numbers });

/// The state that the messages are applied to: the members, their teams' accounts, and the names.
#[derive(Default)]
pub struct NodeState {
    /// The head of the last stretch.
    head: StretchHead,
    /// By process, until a stretch has passed their end.
    members: BTreeMap<u64, Member>,
    /// By their first member's start.
    teams: BTreeMap<Nanos, Team>,
    paths: PathTree,
    /// The regions with lower numbers have had their names recorded.
    named: RegionId,
    /// By the stream's id: what joins its batches, and its recent samples.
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

    /// The team of a process that started at `start` and gave this key.
    pub fn team_of(&mut self, key: u64, start: Nanos) -> Option<&mut Team> {
        let mut own = self.teams.values_mut().rev().filter(|team| team.key == key);
        own.find(|team| (team.life.start..=team.life.end).contains(&start))
    }

    pub fn apply(&mut self, process: u64, message: Message, record: RecordSink) {
        match message {
            Message::Join { header, place, team } => {
                self.join(process, &header, place, team, record)
            }
            Message::Activity(since, activity) => self.add_activity(process, since, activity),
            Message::Samples(batch) => {
                record(process, Record::EncodedSamples(&batch));
                self.add_samples(&batch);
            }
            Message::End(ending) => self.end(process, &ending),
            Message::Death(since, activity, ending) => {
                if self.running().any(|(it, member)| it == process && member.life.end == since) {
                    self.add_activity(process, since, activity);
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
        // If the place is still taken, its former holder has died unnoticed.
        let former = self.running().find(|(_, member)| member.place == place);
        if let Some((former, at)) = former.map(|(process, member)| (process, member.life.end)) {
            let ending = Ending { at, ..Ending::default() };
            self.apply(former, Message::Death(at, Activity::default(), ending), record);
        }
        let (life, numbers) = (Span::new(header.start, header.start), [(LIFE, LIFE)].into());
        let pid = (header.pid, header.pid_namespace);
        let mut member =
            Member { place, pid, life, has_ended: false, team: None, streams: Vec::new(), numbers };
        if self.head.number == 0 && self.members.is_empty() {
            self.head.span = life;
        }
        if header.role == Role::Instrumented {
            let (team, streams) = self.join_team(header, key);
            (member.team, member.streams) = (Some(team), streams);
        }
        self.members.insert(process, member);
    }

    /// Adds a process to the running team with this `key`, or to a new one. Returns the team's key
    /// in `teams`, and the process's streams in its account.
    fn join_team(&mut self, header: &Header, key: u64) -> (Nanos, Vec<usize>) {
        let is_open = |team: &Team| team.key == key && team.running > 0;
        let open = self.teams.iter().find(|(_, team)| is_open(team)).map(|(&start, _)| start);
        let unused = (header.start..).find(|start| !self.teams.contains_key(start));
        let start = open.or(unused).unwrap_or(header.start);
        let team = self.teams.entry(start).or_insert_with(|| Team::new(key, header.start));
        team.running += 1;
        team.life = Span::new(team.life.start.min(header.start), team.life.end.max(header.start));
        let known = team.live.streams.len();
        let streams = team.live.add_process(header);
        team.windows.accounts().for_each(|live| _ = live.add_process(header));
        // A stream that is new to the team begins a few samples before the process's start.
        for stream in known..team.live.streams.len() {
            let Some((_, recent)) = self.streams.get(&team.live.streams[stream].id) else {
                continue;
            };
            let earlier = recent.partition_point(|it| it.timing.latest <= header.start);
            for (index, sample) in recent.range(earlier.saturating_sub(3)..).enumerate() {
                let gaps = if index == 0 { DomainSet::ALL } else { sample.gaps };
                let sample = Sample { gaps, ..sample.clone() };
                team.accounts().for_each(|live| live.add_sample(stream, sample.clone()));
            }
        }
        (start, streams)
    }

    fn add_activity(&mut self, process: u64, since: Nanos, activity: Activity) {
        let Some(member) = self.members.get_mut(&process).filter(|it| !it.has_ended) else {
            return;
        };
        let Some(team) = member.team.and_then(|start| self.teams.get_mut(&start)) else { return };
        team.annotations |= activity.annotations;
        for (own, parent, name) in activity.paths {
            if !member.numbers.contains_key(&own)
                && let Some(&parent) = member.numbers.get(&parent)
                && let Some(region) = self.paths.number_of(parent, &name)
            {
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
        // An activity between this and the one before is missing.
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
        let receivers = self.teams.values_mut().filter_map(|team| {
            let stream = team.live.streams.iter().position(|it| it.id == head.stream)?;
            (team.live.streams[stream].domains.len() == head.domains).then_some((team, stream))
        });
        let mut receivers: Vec<_> = receivers.collect();
        let _ = for_each_sample(&mut Decoder::new(batch), |sample| {
            splice.add(previous.replace(sample.timing), sample.clone(), |sample| {
                for (team, stream) in &mut receivers {
                    if team.running > 0
                        || sample.timing.earliest < team.life.end + SAMPLES_AFTER_END
                    {
                        team.accounts().for_each(|live| live.add_sample(*stream, sample.clone()));
                    }
                }
                recent.drain(..recent.len().saturating_sub(RECENT_SAMPLES));
                recent.push_back(sample);
            });
        });
    }

    /// Ends a stretch, records it, and adds it to the teams' accounts.
    fn cut(&mut self, process: u64, within: Span, record: RecordSink) {
        let workers = self.running().filter(|(_, member)| member.team.is_some());
        let posted = workers.map(|(_, member)| member.life.end).min().unwrap_or(within.end);
        let span = Span::new(self.head.span.end, posted.max(within.start).min(within.end));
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
                    live.account.close_epochs(span.end);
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

    /// An MPI job may ask for its report long after its ranks' ends, so those teams go last.
    fn forget_ended_teams(&mut self) {
        let ended = self.teams.iter().filter(|(_, team)| team.is_closed);
        let mut ended: Vec<_> =
            ended.map(|(&start, it)| (it.key != 0, it.life.end, start)).collect();
        ended.sort_unstable();
        let is_old = |end| end + 2 * SAMPLES_AFTER_END < self.head.span.end;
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
    /// Its pid, unless that means nothing in this `namespace`.
    pub fn pid_in(&self, namespace: u64) -> Option<u32> {
        (self.pid.1 == namespace).then_some(self.pid.0 as u32)
    }

    /// Flags all that this process had a part in as incomplete.
    fn lose_marks(&self, team: &mut Team) {
        team.lacks_marks = true;
        team.windows.lose_marks();
        for &region in self.numbers.values().filter(|&&region| region != LIFE) {
            team.change(region).counts.flags |= Flags::INCOMPLETE;
        }
    }
}
