//! The second pass over a node's files: its timeline, with each sample and call once.

use std::collections::{HashMap, HashSet};

use super::error::RecordingError;
use super::frame::Frame;
use super::index::{Linker, NodeRecording, for_each_frame};
use super::record::{BatchHead, CALLS, Calls, SAMPLES, SERIES, STRETCH, Series, for_each_sample};
use crate::clock::Nanos;
use crate::host::identity::digest;
use crate::own_clock::OwnClock;
use crate::power::{Step, Stepper};
use crate::timeline::{DomainSet, Sample, Span};

/// One entry of a node's timeline. Streams and processes are indices into the node's lists.
pub enum Event<'a> {
    /// `sample`'s energy was used evenly during `interval`. Only the part `counted` belongs to
    /// the job: the rest lies outside it, or another sample stands for it. No two `counted` of a
    /// stream overlap, and time that none of them covers is a gap.
    Sample {
        stream: usize,
        interval: Span,
        counted: Span,
        sample: &'a Sample,
    },
    Calls {
        process: usize,
        calls: &'a Calls,
    },
    Series {
        process: usize,
        series: &'a Series,
    },
}

/// What the second pass reads: each sample once, and the other frames still encoded.
pub(super) enum Item<'a> {
    /// With whether its time comes from the sensor's own clock.
    Sample {
        chain: usize,
        sample: &'a Sample,
        is_retimed: bool,
    },
    EndOfChain(usize),
    Stretch(&'a Frame<'a>),
    Other {
        process: usize,
        number: u64,
        frame: &'a Frame<'a>,
    },
}

impl NodeRecording {
    /// Streams the node's timeline, in the order in which it was written.
    pub fn replay(&self, mut visit: impl FnMut(Event)) -> Result<(), RecordingError> {
        let mut previous = HashMap::new();
        // A file that is in two of the folders has its calls twice.
        let (may_repeat, mut known_calls) = (self.files.paths.len() > 1, HashSet::new());
        self.for_each_item(|item| match item {
            Item::Sample { chain, sample, .. } => {
                let at = sample.timing.at;
                let (Some(start), Some(chain)) = (previous.insert(chain, at), &self.chains[chain])
                else {
                    return;
                };
                let interval = Span::new(start, at);
                for counted in
                    interval.within(chain.window).parts_of(&self.alive).filter(|it| it.length() > 0)
                {
                    visit(Event::Sample { stream: chain.stream, interval, counted, sample });
                }
            }
            Item::EndOfChain(chain) => drop(previous.remove(&chain)),
            Item::Other { process, frame, .. } if frame.kind == CALLS => {
                if may_repeat && !known_calls.insert(digest((process, frame.payload))) {
                    return;
                }
                let is_valid = |it: &Calls| it.calls.iter().all(|call| call.path < it.paths.len());
                if let Some(calls) = frame.decode().filter(is_valid) {
                    visit(Event::Calls { process, calls: &calls });
                }
            }
            Item::Other { process, frame, .. } if frame.kind == SERIES => {
                if let Some(series) = frame.decode() {
                    visit(Event::Series { process, series: &series });
                }
            }
            _ => {}
        })
    }

    /// Streams each domain's steps within the job, with their stream and domain. No two of a domain
    /// overlap, but they may come out of order. Time that they leave out is a gap.
    pub fn replay_power(
        &self,
        mut visit: impl FnMut(usize, usize, Step),
    ) -> Result<(), RecordingError> {
        let mut open = HashMap::<usize, (Vec<Span>, Vec<Stepper>)>::new();
        self.for_each_item(|item| {
            let (number, sample) = match item {
                Item::Sample { chain, sample, .. } => (chain, Some(sample)),
                Item::EndOfChain(chain) => (chain, None),
                _ => return,
            };
            let Some(chain) = &self.chains[number] else { return };
            let (counted, steppers) = open.entry(number).or_insert_with(|| {
                let count = self.streams[chain.stream].domains.len();
                let steppers = (0..count).map(|domain| Stepper::new(DomainSet(1 << domain)));
                (chain.window.parts_of(&self.alive).collect(), steppers.collect())
            });
            for (domain, stepper) in steppers.iter_mut().enumerate() {
                let emit = |step| visit(chain.stream, domain, step);
                match sample {
                    Some(sample) => stepper.add(sample, counted, emit),
                    None => stepper.flush(counted, emit),
                }
            }
            if sample.is_none() {
                open.remove(&number);
            }
        })
    }

    pub(super) fn for_each_item(&self, mut visit: impl FnMut(Item)) -> Result<(), RecordingError> {
        let mut linker = Linker::default();
        let mut open = HashMap::<usize, (Nanos, OwnClock)>::new();
        let read = for_each_frame(&self.files, |number, frame| {
            if frame.kind != SAMPLES {
                match self.process_numbers.get(&frame.process) {
                    _ if frame.kind == STRETCH => visit(Item::Stretch(frame)),
                    Some(&process) => visit(Item::Other { process, number, frame }),
                    None => {}
                }
                return Ok(());
            }
            let Some(batch) = frame.decode::<BatchHead>() else { return Ok(()) };
            let (chain, mut known_until) = linker.link(&batch);
            let Some(Some(wanted)) = self.chains.get(chain) else { return Ok(()) };
            let ((at, clock), stream) =
                (open.entry(chain).or_default(), &self.streams[wanted.stream]);
            let mut pass_on =
                |sample: &Sample, is_retimed| visit(Item::Sample { chain, sample, is_retimed });
            let mut previous = batch.follows;
            // If the batch is malformed, its remaining samples become a gap.
            let _ = for_each_sample(&mut frame.decoder(), |sample| {
                let follows = std::mem::replace(&mut previous, sample.timing.latest);
                if known_until.is_none_or(|until| sample.timing.latest > until) {
                    if known_until != Some(follows) {
                        sample.gaps = DomainSet::ALL;
                    }
                    *at = sample.timing.at.max(*at);
                    (sample.timing.at, known_until) = (*at, Some(sample.timing.latest));
                    if stream.dynamics.may_have_own_clock {
                        clock.add(stream, sample.clone(), |sample, is| pass_on(&sample, is));
                    } else {
                        pass_on(sample, false);
                    }
                }
            });
            if number == wanted.last_frame {
                clock.flush(stream, |sample, is_retimed| pass_on(&sample, is_retimed));
                open.remove(&chain);
                visit(Item::EndOfChain(chain));
            }
            Ok(())
        });
        read.map(drop)
    }
}
