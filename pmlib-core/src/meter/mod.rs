//! Reading counters on demand: [`Meter`], and pm_lib's calls over it.
//!
//! `open_sensors` holds the channels and each domain's energy so far, which `wrap_poller` keeps up
//! to date in the background. `catalogue` describes each `counter` as a sum of those, `pass` reads
//! such sums, and `set` reads several consistently. All of it uses whole numbers only, because it
//! runs on the program's threads, which may trap on floating point.

mod catalogue;
mod classic;
mod counter;
mod energy_state;
mod logged;
mod open_sensors;
mod pass;
mod power_estimator;
mod reading;
mod reuse;
mod set;
mod snapshot;
#[cfg(test)]
pub(crate) mod tests;
mod wrap_poller;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use classic::{CLASSIC_COUNTERS, Classic};
pub use counter::Counter;
pub use logged::{LOGGED_COUNTERS, LoggedCounters};
pub use reading::{Reading, flag};
pub use set::Consistency;
pub use snapshot::Snapshot;

use crate::clock::{MILLISECOND, Nanos, own_now as now};
use crate::node::{Finding, FindingKind, Node};
use crate::{Coverage, Error, Settings};
use catalogue::CatalogueBuilder;
use counter::Latching;
use open_sensors::OpenSensors;
use pass::ReadPass;
use set::LatchedRead;
use wrap_poller::WrapPollers;

/// Reads this node's energy counters.
///
/// Energy only rises, and stays right however long it goes unread: where a sensor wraps or gives
/// only power, a background thread reads it until the meter is dropped. A meter can be shared
/// between threads, and goes on working in a forked child, except for NVIDIA GPUs.
///
/// ```
/// use pmlib_core::{Backend, Meter, Settings};
///
/// // `Meter::open()` reads the real sensors.
/// let meter = Meter::with_settings(&Settings::default().backends([Backend::Sim]))?;
/// let before = meter.read("total_energy")?;
/// std::thread::sleep(std::time::Duration::from_millis(250));
/// let after = meter.read("total_energy")?;
///
/// assert!(after.since(&before)? > 0.0 && after.is_simulated());
/// # Ok::<(), pmlib_core::Error>(())
/// ```
pub struct Meter {
    wrap_pollers: WrapPollers,
    open: Arc<OpenSensors>,
    latch: Option<LatchedRead>,
    counters: Vec<Counter>,
    coverage: Option<Coverage>,
    notes: Vec<String>,
}

impl Meter {
    /// Opens the sensors that the `PMLIB_*` variables choose: by default, all that are found.
    pub fn open() -> Result<Self, Error> {
        Self::with_settings(&Settings::from_env()?)
    }

    /// Opens the sensors that `settings` choose. It fails, saying why, if none can be read.
    pub fn with_settings(settings: &Settings) -> Result<Self, Error> {
        settings.require_enabled()?;
        Self::from_node(Node::discover(&settings.config))
    }

    #[doc(hidden)]
    pub fn from_node(node: Node) -> Result<Self, Error> {
        let open = Arc::new(OpenSensors::new(node.sensors));
        if open.domains.is_empty() {
            return Err(Error::NoSensor { why: why_none(&node.findings) });
        }
        take_first_readings(&open);
        let latch = LatchedRead::of(&open);
        let counters = CatalogueBuilder::new(&open, latch.as_ref().map(|it| it.channel))
            .catalogue(node.partial);
        let notable = node.findings.into_iter().filter(|it| it.kind != FindingKind::Absent);
        let notes = notable.map(|finding| finding.message).collect();
        let wrap_pollers = WrapPollers::new(&open);
        wrap_pollers.ensure(&open);
        Ok(Self { wrap_pollers, open, latch, counters, coverage: node.coverage, notes })
    }

    /// The catalogue. Where the node has a total, `total_energy` and `total_power` come first.
    pub fn counters(&self) -> &[Counter] {
        &self.counters
    }

    /// The catalogue's entry called `name`.
    pub fn counter(&self, name: &str) -> Result<&Counter, Error> {
        Ok(&self.counters[position(self.counters.iter(), name)?])
    }

    /// How much of the node `total_energy` covers. `None` if there is no total.
    pub fn coverage(&self) -> Option<Coverage> {
        self.coverage
    }

    /// What could not be read when the meter was opened, and what could mislead.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Reads one counter, without allocating.
    pub fn read(&self, name: &str) -> Result<Reading, Error> {
        let counter = self.counter(name)?;
        if matches!(counter.latching, Latching::None) {
            let open = self.polled_sensors();
            return ReadPass::read_alone(open, counter).map_err(|failure| open.explain(failure));
        }
        // The freshness tells whether the sensor is frozen, and saves reading again.
        let mut outcome = Err(Error::Inconsistent);
        self.read_into([counter].into_iter(), |_, reading| outcome = reading)?;
        outcome
    }

    /// Reads several counters as consistently as their sensors allow.
    ///
    /// ```
    /// use pmlib_core::{Backend, Consistency, Meter, Settings};
    ///
    /// let meter = Meter::with_settings(&Settings::default().backends([Backend::Sim]))?;
    /// let mut snapshot = meter.snapshot(["node_power", "cpu_power"])?;
    /// assert_eq!(snapshot.consistency(), Consistency::Latched);
    ///
    /// snapshot.refresh()?;
    /// assert!(snapshot.get("cpu_power")?.value() < snapshot.get("node_power")?.value());
    /// # Ok::<(), pmlib_core::Error>(())
    /// ```
    pub fn snapshot(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Snapshot<'_>, Error> {
        let counters = names.into_iter().map(|name| self.counter(name.as_ref()));
        Snapshot::take(self, counters.collect::<Result<_, _>>()?)
    }

    /// Gives `put` each counter's place and reading, perhaps repeatedly. Returns the guarantee,
    /// the start and the end. The counters must be this meter's.
    #[doc(hidden)]
    pub fn read_into<'a>(
        &'a self,
        counters: impl Iterator<Item = &'a Counter> + Clone,
        mut put: impl FnMut(usize, Result<Reading, Error>),
    ) -> Result<(Consistency, Nanos, Nanos), Error> {
        let open = self.polled_sensors();
        let explain = |failure| open.explain(failure);
        let put = |place, outcome: Result<_, _>| put(place, outcome.map_err(explain));
        let taken = set::read(open, self.latch.as_ref(), counters.enumerate(), put);
        taken.map(|(consistency, start)| (consistency, start, now())).map_err(explain)
    }

    /// The sensors, with their wrap pollers running: a forked child has to start its own.
    #[inline]
    fn polled_sensors(&self) -> &OpenSensors {
        self.wrap_pollers.ensure(&self.open);
        &self.open
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.counters.iter().map(Counter::name)).finish()
    }
}

fn position<'a>(
    counters: impl Iterator<Item = &'a Counter> + Clone,
    name: &str,
) -> Result<usize, Error> {
    counters.clone().position(|counter| counter.name == name).ok_or_else(|| Error::NoSuchCounter {
        name: name.to_owned(),
        known: counters.map(Counter::name).collect::<Vec<_>>().join(", "),
    })
}

/// Takes each domain's first reading, then watches fast counters until their power is known.
fn take_first_readings(open: &OpenSensors) {
    let mut awaited = Vec::new();
    for domain in &open.domains {
        open.refresh(domain);
        let is_derived = domain.about.power.is_none() && domain.interval.is_some();
        if is_derived && domain.is_summed() && open.sensors[domain.sensor].period <= 2 * MILLISECOND
        {
            awaited.push(domain);
        }
    }
    // Counted in polls, not in time, so that a preemption doesn't end the wait.
    for _ in 0..150 {
        awaited.retain(|domain| {
            let (so_far, failure) = open.refresh(domain);
            failure.is_none() && so_far.microwatts.is_none()
        });
        if awaited.is_empty() {
            return;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// A sensor that is there but can't be read says more than all those that are absent.
fn why_none(findings: &[Finding]) -> String {
    let is_unreadable = |finding: &&Finding| finding.kind == FindingKind::Unreadable;
    let mut causes: Vec<_> = findings.iter().filter(is_unreadable).collect();
    if causes.is_empty() {
        causes.extend(findings);
    }
    let reasons: String = causes.iter().map(|finding| format!("{}; ", finding.message)).collect();
    reasons + "`pmlib doctor` shows what to ask for, and PMLIB_BACKENDS=sim gives a simulated node"
}
