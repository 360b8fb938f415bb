//! Samples the node between Score-P's begin and end, and puts the samples on its clock.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use pmlib_core::internal::host::{Helper, spawn_helper};
use pmlib_core::internal::power::{Step, StepSum, Stepper};
use pmlib_core::internal::samples::{DomainSet, OwnClock, Sample, Sampler, Stream};
use pmlib_core::internal::sensors::Node;
use pmlib_core::internal::time::{Nanos, Span, back_off, now};

use super::abi::{Clock, Pair};
use super::history::History;
use super::metric::{Metric, domains};

/// Well within the time that the sampler's ring holds.
const COLLECT_EVERY: Duration = Duration::from_millis(500);

/// One moment on both clocks. Score-P never says how fast its own runs.
#[derive(Clone, Copy)]
struct Moment {
    ticks: u64,
    time: Nanos,
}

impl Moment {
    /// The best of a few tries, in case one is preempted.
    fn now(clock: Clock) -> Self {
        let attempt = |_| {
            let (before, ticks, after) = (now(), clock(), now());
            (after - before, before.midpoint(after), ticks)
        };
        let (_, time, ticks) = (0..4).map(attempt).min().unwrap_or_default();
        Self { ticks, time }
    }
}

/// Sampling that is under way, on a thread of its own.
pub struct Sampling {
    node: Arc<Node>,
    clock: Clock,
    begin: Moment,
    stop: mpsc::Sender<Nanos>,
    histories: Receiver<Vec<History>>,
    thread: Helper,
}

impl Sampling {
    pub fn start(node: Arc<Node>, interval: Option<Nanos>, clock: Clock) -> io::Result<Self> {
        let mut collector = Collector::new(&node, interval);
        let begin = Moment::now(clock);
        let ((stop, stopped), (done, histories)) = (mpsc::channel(), mpsc::channel());
        let thread = spawn_helper("pmlib-scorep", move || {
            drop(done.send(collector.run(begin.time, &stopped)));
        })?;
        Ok(Self { node, clock, begin, stop, histories, thread })
    }

    /// Waits for the sensors to report on the time up to now, and for our threads to end.
    pub fn stop(self) -> Measured {
        let end = Moment::now(self.clock);
        let _ = self.stop.send(end.time);
        self.thread.join();
        let histories = self.histories.try_recv().unwrap_or_default();
        Measured { node: self.node, begin: self.begin, end, histories }
    }
}

/// That thread's state, which turns samples into a history for each domain.
struct Collector {
    sampler: Sampler,
    clocks: Vec<(Stream, OwnClock)>,
    /// By stream and domain.
    domains: Vec<Vec<(Stepper, History)>>,
}

impl Collector {
    fn new(node: &Arc<Node>, interval: Option<Nanos>) -> Self {
        let domain = |index: usize| (Stepper::new(DomainSet(1 << index)), History::default());
        let domains = node.sensors.iter().map(|it| (0..it.domains.len()).map(domain).collect());
        let sampler = Sampler::alone(node.clone(), interval);
        let clocks = sampler.streams().into_iter().map(|it| (it, OwnClock::default())).collect();
        Self { domains: domains.collect(), clocks, sampler }
    }

    fn run(&mut self, begin: Nanos, stopped: &Receiver<Nanos>) -> Vec<History> {
        let end = loop {
            match stopped.recv_timeout(COLLECT_EVERY) {
                Err(RecvTimeoutError::Timeout) => self.collect(Span::new(begin, Nanos::MAX)),
                received => break received.unwrap_or(begin),
            }
        };
        let window = Span::new(begin, end);
        loop {
            self.collect(window);
            if self.sampler.has_passed(end) {
                break;
            }
            back_off(now().saturating_sub(end));
        }
        self.collect(window);
        for ((stream, clock), domains) in self.clocks.iter_mut().zip(&mut self.domains) {
            clock.flush(stream, |sample, _| add_sample(domains, &sample, window));
        }
        let complete = |(mut stepper, mut history): (Stepper, History)| {
            stepper.flush(&[window], |step| history.push(step.since(begin)));
            let reached = history.steps().last().map_or(0, |step| step.span.end);
            if reached < window.length() {
                history.push(Step::gap(Span::new(reached, window.length())));
            }
            history
        };
        self.domains.drain(..).flatten().map(complete).collect()
    }

    fn collect(&mut self, window: Span) {
        self.sampler.drain(|index, sample| {
            let (stream, clock) = &mut self.clocks[index];
            clock.add(stream, sample, |it, _| add_sample(&mut self.domains[index], &it, window));
        });
    }
}

fn add_sample(domains: &mut [(Stepper, History)], sample: &Sample, window: Span) {
    for (stepper, history) in domains {
        stepper.add(sample, &[window], |step| history.push(step.since(window.start)));
    }
}

impl Drop for Collector {
    /// However it ends, no poller is left running.
    fn drop(&mut self) {
        self.sampler.leave();
    }
}

/// The histories once sampling has stopped, from which Score-P gets each metric's values.
pub struct Measured {
    node: Arc<Node>,
    begin: Moment,
    end: Moment,
    /// For each of the node's domains, counted from `begin`.
    histories: Vec<History>,
}

impl Measured {
    pub fn values(&self, metric: &Metric) -> Vec<Pair> {
        let total = metric.domain.is_none().then(|| self.total());
        let history = metric.domain.map_or(total.as_ref(), |domain| self.histories.get(domain));
        let whole = Span::new(0, self.end.time - self.begin.time);
        let steps = history.into_iter().flat_map(History::steps).filter_map(|it| it.within(whole));
        let (mut pairs, mut joules) = (Vec::new(), 0.0);
        for step in steps {
            joules += step.joules.unwrap_or(0.0);
            let value = if metric.is_power { step.watts().unwrap_or(f64::NAN) } else { joules };
            if pairs.is_empty() {
                let value = if metric.is_power { value } else { 0.0 };
                pairs.push(Pair { ticks: self.begin.ticks, value });
            }
            pairs.push(Pair { ticks: self.ticks_at(step.span.end), value });
        }
        pairs
    }

    fn total(&self) -> History {
        let members =
            domains(&self.node).zip(&self.histories).filter(|(domain, _)| domain.in_total);
        let members: Vec<_> = members.map(|(_, history)| history).collect();
        // The histories are bounded, so the sum may queue all of one member's steps.
        let mut sum = StepSum::new(members.len(), 0).queuing(usize::MAX);
        let mut total = History::default();
        for (member, history) in members.into_iter().enumerate() {
            history.steps().for_each(|step| sum.add(member, step, |step| total.push(step)));
        }
        sum.finish(self.end.time - self.begin.time, |step| total.push(step));
        total
    }

    /// Score-P's time, interpolated linearly between the begin and the end.
    fn ticks_at(&self, elapsed: Nanos) -> u64 {
        let ticks = u128::from(self.end.ticks.saturating_sub(self.begin.ticks));
        let part = u128::from(elapsed) * ticks;
        self.begin.ticks + (part / u128::from(self.end.time - self.begin.time)) as u64
    }
}
