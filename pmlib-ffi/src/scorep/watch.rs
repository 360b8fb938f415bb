//! Samples the node between Score-P's begin and end, and puts the samples on its clock.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use pmlib_core::internal::{
    Nanos, Node, Sampler, Span, Step, StepSum, Stepper, nap, now, spawn_helper,
};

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

pub struct Watch {
    node: Arc<Node>,
    clock: Clock,
    begin: Moment,
    stop: mpsc::Sender<Nanos>,
    histories: Receiver<Vec<History>>,
    thread: JoinHandle<()>,
}

impl Watch {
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
        let _ = self.thread.join();
        let histories = self.histories.try_recv().unwrap_or_default();
        Measured { node: self.node, begin: self.begin, end, histories }
    }
}

struct Feed {
    stepper: Stepper,
    previous: Option<Nanos>,
    /// Where its domains start among all of the node's.
    first_domain: usize,
}

struct Collector {
    sampler: Sampler,
    feeds: Vec<Feed>,
    domains: usize,
}

impl Collector {
    fn new(node: &Arc<Node>, interval: Option<Nanos>) -> Self {
        let (mut feeds, mut domains) = (Vec::new(), 0);
        for count in node.sensors.iter().map(|sensor| sensor.domains.len()) {
            feeds.push(Feed {
                stepper: Stepper::new(count),
                previous: None,
                first_domain: domains,
            });
            domains += count;
        }
        Self { sampler: Sampler::alone(node.clone(), interval), feeds, domains }
    }

    fn run(&mut self, begin: Nanos, stopped: &Receiver<Nanos>) -> Vec<History> {
        let mut kept: Vec<_> =
            (0..self.domains).map(|_| (StepSum::new(1, begin), History::default())).collect();
        let mut keep = |domain: usize, step| {
            let (with_gaps, history) = &mut kept[domain];
            with_gaps.add(0, step, |step| history.push(step));
        };
        let end = loop {
            match stopped.recv_timeout(COLLECT_EVERY) {
                Err(RecvTimeoutError::Timeout) => {
                    self.collect(Span::new(begin, Nanos::MAX), &mut keep)
                }
                told => break told.unwrap_or(begin),
            }
        };
        loop {
            self.collect(Span::new(begin, end), &mut keep);
            if self.sampler.has_passed(end) {
                break;
            }
            nap(now().saturating_sub(end));
        }
        for feed in &mut self.feeds {
            feed.stepper.flush(|domain, step| keep(feed.first_domain + domain, step));
        }
        let complete = |(mut with_gaps, mut history): (StepSum, History)| {
            with_gaps.advance(end, |step| history.push(step));
            history
        };
        kept.into_iter().map(complete).collect()
    }

    fn collect(&mut self, window: Span, keep: &mut impl FnMut(usize, Step)) {
        self.sampler.drain(|stream, sample| {
            let (feed, at) = (&mut self.feeds[stream], sample.timing.at);
            let interval = Span::new(feed.previous.replace(at).unwrap_or(at), at);
            let counted = interval.within(window);
            if counted.length() > 0 {
                let keep = |domain, step| keep(feed.first_domain + domain, step);
                feed.stepper.add((interval, counted), &sample, keep);
            }
        });
    }
}

impl Drop for Collector {
    /// However it ends, no poller is left running.
    fn drop(&mut self) {
        self.sampler.leave();
    }
}

pub struct Measured {
    node: Arc<Node>,
    begin: Moment,
    end: Moment,
    /// For each of the node's domains.
    histories: Vec<History>,
}

impl Measured {
    pub fn values(&self, metric: &Metric) -> Vec<Pair> {
        let total = metric.domain.is_none().then(|| self.total());
        let history = metric.domain.map_or(total.as_ref(), |domain| self.histories.get(domain));
        let whole = Span::new(self.begin.time, self.end.time);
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
        let mut members: Vec<_> = members.map(|(_, history)| history.steps()).collect();
        let (mut sum, mut total) =
            (StepSum::new(members.len(), self.begin.time), History::default());
        let earliest = |members: &[&[Step]]| {
            let firsts =
                members.iter().enumerate().filter_map(|(member, it)| Some((member, *it.first()?)));
            firsts.min_by_key(|(_, step)| step.span.start)
        };
        while let Some((member, step)) = earliest(&members) {
            members[member] = &members[member][1..];
            sum.add(member, step, |step| total.push(step));
        }
        sum.advance(self.end.time, |step| total.push(step));
        total
    }

    fn ticks_at(&self, time: Nanos) -> u64 {
        let ticks = u128::from(self.end.ticks.saturating_sub(self.begin.ticks));
        let part = u128::from(time - self.begin.time) * ticks;
        self.begin.ticks + (part / u128::from(self.end.time - self.begin.time)) as u64
    }
}
