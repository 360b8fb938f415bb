//! A process's last steps, once it has its last samples and its accounting thread has stopped.

use super::accounting::Accounting;
use crate::clock::{self, MILLISECOND, Nanos, SECOND, back_off};
use crate::estimator::{Amount, Flags};
use crate::host::output::FILE_TIMEOUT;
use crate::recording::Record;
use crate::report::NodeFigures;
use crate::sharing::Message;
use crate::timeline::Span;

/// How long the other processes are waited for, at each step. They may have been stopped.
const TIMEOUT: Nanos = 3 * SECOND / 2;

/// Returns once `is_done`, or after `timeout`.
pub fn wait_until(timeout: Nanos, mut is_done: impl FnMut() -> bool) {
    let asked = clock::now();
    while !is_done() && clock::now() - asked < timeout {
        back_off(clock::now() - asked);
    }
}

/// How leaving the group went. [`super::Outcome`] explains the fields.
pub struct Departure {
    pub was_last: bool,
    pub bytes_recorded: u64,
    pub recording_fault: Option<String>,
}

impl Accounting {
    /// Completes this process's part of the recording, and leaves the group.
    pub fn leave(&mut self) -> Departure {
        self.post_samples(true);
        // Longer than a lease, which a leader that died may still hold.
        wait_until(2 * TIMEOUT, || {
            self.sharing.flush() || (self.lead(clock::now(), None) && self.sharing.flush())
        });
        let leads = self.lead(clock::now(), None);
        let process = self.sharing.process;
        if let Some((recorder, ending)) = self.recorder.as_mut().zip(self.ending.as_ref()) {
            recorder.put(process, Record::Ending(ending));
            // A monitor's report is read from the recording. What others leave, the leader records.
            if leads || self.monitor.is_some() {
                recorder.put_header();
                self.record_the_rest();
            } else {
                recorder.flush(clock::now(), None);
                recorder.file_writer.wait(FILE_TIMEOUT);
            }
        }
        let is_over = leads && self.state(false).has_no_members();
        self.sharing.give_up_lease(!is_over && self.group.size() > 1);
        // The last to leave records whatever no leader has.
        let was_last = self.sampler.leave();
        if was_last && !is_over && self.recorder.is_some() {
            self.record_the_rest();
        }
        let file_writer = self.recorder.take().map(|recorder| recorder.file_writer);
        let (bytes_recorded, fault) =
            file_writer.map(|it| it.close(FILE_TIMEOUT)).unwrap_or_default();
        let recording_fault = fault.map(|why| {
            format!("The recording is missing or not whole: {why}. Check PMLIB_OUTPUT, or `-o`.")
        });
        Departure { was_last, bytes_recorded, recording_fault }
    }

    /// Cuts a last stretch, and waits until all that is missing from the recording is written.
    fn record_the_rest(&mut self) {
        self.sharing.forget_copy();
        let end = self.collector.life.end;
        if self.monitor.is_some() {
            wait_until(TIMEOUT, || self.all_have_posted_until(end, true));
        }
        self.cut(Span::new(end, clock::now()), Nanos::MAX, true);
        if let Some(recorder) = &mut self.recorder {
            recorder.flush(clock::now(), Some(self.sharing.receipt()));
            recorder.file_writer.wait(FILE_TIMEOUT);
        }
    }

    /// A monitor's figures, or else those of this process's team up to about now.
    pub fn final_figures(&mut self) -> NodeFigures {
        let (life, key) = (self.collector.life, self.team);
        if let Some(monitor) = &mut self.monitor {
            let notes = self.ending.iter().flat_map(|ending| &ending.notes);
            notes.for_each(|note| monitor.account.facts.summary.add_note(note.clone()));
            return monitor.figures(false);
        }
        if self.state(false).team_of(key, life.start).is_some_and(|team| !team.is_closed) {
            // An MPI job's ranks have all ended by now, and some of them later than this one.
            let end = self.state(false).team_of(key, life.start).map_or(0, |it| it.life.end);
            wait_until(TIMEOUT, || self.all_have_posted_until(end, false));
            self.state(false).apply(0, Message::Cut(Span::new(end, clock::now())), &mut |_, _| {});
        }
        // Another process may poll some of the team's sensors, and have yet to post their last
        // samples.
        let group = self.group.clone();
        wait_until(TIMEOUT, || {
            let team = self.sharing.catch_up_on_samples().team_of(key, life.start);
            let is_awaited = team
                .is_some_and(|team| team.has_several_processes() && !team.live.has_all_samples());
            if is_awaited {
                group.hurry();
                group.wake_those_quiet_since(clock::now().saturating_sub(50 * MILLISECOND));
            }
            !is_awaited || group.size() == 1
        });
        match self.sharing.catch_up_on_samples().team_of(key, life.start) {
            Some(team) => team.figures(false),
            None => self.lost_figures(),
        }
    }

    /// Figures that say that nothing is known, for when the state has no trace of this process's
    /// team.
    fn lost_figures(&self) -> NodeFigures {
        let unknown = Amount::default().flagged(Flags::INCOMPLETE);
        let streams = self.header.streams.clone();
        let total = streams.iter().map(|stream| vec![unknown; stream.domains.len()]).collect();
        let time = self.collector.life.length();
        let mut figures = NodeFigures { streams, total, time, ..NodeFigures::default() };
        figures.facts.add_header(&self.header);
        figures
            .facts
            .add_note("the figures were lost with the process that kept them; is /dev/shm full?");
        figures
    }
}
