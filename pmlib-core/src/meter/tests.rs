use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::sleep;

use super::energy_state::{DomainEnergy, TimedReading};
use super::*;
use crate::clock::SECOND;
use crate::sensor::{self, Channel, ChannelReader, Domain, Part, Raw, ReadError, Sensor};
use crate::{Backend, Quantity};

const JOULE: u64 = 1_000_000;
const ENERGY: usize = 2;
const ACCEL_ENERGY: usize = 4;
const STARTUP: usize = 5;

/// A value that a test sets by hand.
#[derive(Default)]
pub struct Dial {
    count: AtomicU64,
    reads: AtomicU64,
    is_gone: AtomicBool,
    can_return: AtomicBool,
}

impl Dial {
    pub fn at(count: u64) -> Arc<Self> {
        Arc::new(Self { count: count.into(), ..Self::default() })
    }
}

impl ChannelReader for Arc<Dial> {
    fn read(&self) -> Result<Raw, ReadError> {
        self.reads.fetch_add(1, SeqCst);
        let raw = Raw { count: self.count.load(SeqCst), stamp_us: None };
        if self.is_gone.load(SeqCst) { Err(ReadError::Os(libc::ENODEV)) } else { Ok(raw) }
    }

    fn recover(&self) -> bool {
        self.can_return.load(SeqCst) && self.is_gone.swap(false, SeqCst)
    }
}

fn channel(name: &str, quantity: Quantity, dial: Arc<Dial>) -> Channel {
    Channel {
        name: name.to_owned(),
        domain: name.split_once('_').map(|(domain, _)| domain.to_owned()),
        quantity,
        micros_per_count: 1,
        resolution_micros: 1,
        modulus: None,
        origin: format!("/dial/{name}"),
        reader: Box::new(dial),
    }
}

/// One domain of the total, with one channel that counts millionths.
pub fn sensor(name: &str, quantity: Quantity, dial: Arc<Dial>) -> Sensor {
    let counts = quantity == Quantity::Energy;
    let ending = if counts { "energy" } else { "power" };
    Sensor {
        dynamics: Default::default(),
        id: name.to_owned(),
        backend: Backend::Hwmon,
        description: "a dial".into(),
        period: MILLISECOND,
        averaging: 0,
        power_dynamics: Default::default(),
        rated_watts: None,
        reads: Default::default(),
        freshness_channels: None,
        counts_from_open: false,
        domains: vec![Domain {
            name: name.to_owned(),
            inside: None,
            in_total: true,
            part: name.starts_with("gpu").then_some(Part::Accelerator),
            ceiling_watts: 1_000,
            never_idle: true,
            energy: counts.then_some(0),
            power: (!counts).then_some(0),
        }],
        channels: vec![channel(&format!("{name}_{ending}"), quantity, dial)],
    }
}

/// It never counts as stalled, however slowly the test runs.
fn patient(name: &str, dial: &Arc<Dial>) -> Sensor {
    let mut sensor = sensor(name, Quantity::Energy, Arc::clone(dial));
    sensor.domains[0].never_idle = false;
    sensor
}

fn meter_of(sensors: Vec<Sensor>, partial: bool) -> Meter {
    let node = Node { sensors, coverage: Some(Coverage::Parts), partial, findings: Vec::new() };
    Meter::from_node(node).unwrap()
}

fn eventually(holds: impl Fn() -> bool) {
    let deadline = now() + 60 * SECOND;
    while !holds() {
        assert!(now() < deadline, "it never came true");
        sleep(Duration::from_millis(20));
    }
}

#[test]
fn the_total_leaves_out_what_lies_inside_its_members() {
    let mut core = patient("core", &Dial::at(30));
    (core.domains[0].in_total, core.domains[0].inside) = (false, Some("package".into()));
    let sensors = vec![core, patient("package", &Dial::at(100)), patient("gpu0", &Dial::at(5))];
    let meter = meter_of(sensors, true);

    let snapshot = meter.snapshot(["total_energy", "core_energy"]).unwrap();
    let exact: Vec<_> = snapshot.iter().map(|(_, reading)| reading.unwrap().exact()).collect();
    assert_eq!(exact, [105, 30]);
    assert_eq!(snapshot.consistency(), Consistency::Bracketed);
    assert!(snapshot.start() < snapshot.end());
    assert!(snapshot.get("total_energy").unwrap().is_partial());
    assert!(!snapshot.get("core_energy").unwrap().is_partial());
    assert_eq!(meter.counter("core_power").unwrap().inside(), Some("package"));
    assert!(matches!(meter.read("total_power"), Err(Error::PowerUnknown { .. })));
}

#[test]
fn a_lost_member_fails_the_total_until_the_wrap_poller_finds_it_again() {
    let gpu = Dial::at(5 * JOULE);
    let sensors = vec![patient("package", &Dial::at(100 * JOULE)), patient("gpu0", &gpu)];
    let classic = Classic::over(meter_of(sensors, false));
    let (meter, read) = (classic.meter(), |id| classic.read(id).unwrap());
    let (before, startup) = (meter.read("total_energy").unwrap(), read(STARTUP).unwrap());

    gpu.is_gone.store(true, SeqCst);
    let message = read(ENERGY).unwrap_err().to_string();
    assert!(message.contains("/dial/gpu0_energy: No such device"), "{message}");
    assert_eq!(meter.read("package_energy").unwrap().value(), 100.0);

    gpu.count.store(6 * JOULE, SeqCst);
    gpu.can_return.store(true, SeqCst);
    eventually(|| read(STARTUP).unwrap() != startup);
    assert!(read(ACCEL_ENERGY).unwrap() >= 5);
    let after = meter.read("total_energy").unwrap();
    assert!(matches!(after.since(&before), Err(Error::Interrupted)));
}

#[test]
fn freshness_moves_when_the_values_do_and_only_then() {
    let dial = Dial::at(JOULE);
    let classic = Classic::over(meter_of(vec![patient("package", &dial)], false));
    let freshness = || classic.read(0).unwrap().unwrap();
    let first = freshness();
    assert_eq!(freshness(), first);
    dial.count.fetch_add(1, SeqCst);
    assert!(freshness() > first);
    assert!(classic.read(ACCEL_ENERGY).is_none());
}

#[test]
fn power_is_integrated_with_no_call_and_the_wrap_poller_ends_with_the_meter() {
    let dial = Dial::at(20 * JOULE);
    let start = now();
    let meter = meter_of(vec![sensor("rail", Quantity::Power, Arc::clone(&dial))], false);
    let reads = dial.reads.load(SeqCst);
    eventually(|| dial.reads.load(SeqCst) > reads + 10);
    let reading = meter.read("total_energy").unwrap();
    assert!(reading.is_integrated() && !meter.read("total_power").unwrap().is_integrated());
    assert!((3 * JOULE..=20 * (now() - start) / 1_000).contains(&reading.exact()), "{reading:?}");
    drop(meter);
    assert_eq!(Arc::strong_count(&dial), 1);
}

#[test]
fn a_latched_sensor_follows_updates_and_caps_and_says_when_it_is_frozen() {
    let [energy, freshness, cap] = [JOULE, 1, 500].map(Dial::at);
    let mut node = patient("node", &energy);
    node.channels.push(channel("freshness", Quantity::Count, Arc::clone(&freshness)));
    node.channels.push(channel("node_power_cap", Quantity::PowerCap, Arc::clone(&cap)));
    node.freshness_channels = Some(sensor::FreshnessChannels { freshness: 1, startup: None });
    let meter = meter_of(vec![node, patient("gpu0", &Dial::at(1))], false);

    let mut snapshot = meter.snapshot(["node_energy", "node_power_cap"]).unwrap();
    assert_eq!(snapshot.consistency(), Consistency::Latched);
    cap.count.store(400, SeqCst);
    snapshot.refresh().unwrap();
    assert_eq!(snapshot.get("node_power_cap").unwrap().exact(), 400);
    energy.count.store(2 * JOULE, SeqCst);
    freshness.count.store(2, SeqCst);
    snapshot.refresh().unwrap();
    assert_eq!(snapshot.get("node_energy").unwrap().value(), 2.0);

    let mixed = meter.snapshot(["node_energy", "gpu0_energy"]).unwrap();
    assert_eq!(mixed.consistency(), Consistency::Bracketed);
    eventually(|| meter.read("node_power_cap").unwrap().is_stalled());

    freshness.is_gone.store(true, SeqCst);
    assert!(snapshot.refresh().is_err() && snapshot.get("node_energy").is_err());
}

/// An account on a clock that the test moves.
fn energy() -> DomainEnergy {
    let sensor = sensor("package", Quantity::Energy, Dial::at(0));
    DomainEnergy::new(&sensor, &sensor.domains[0], 250 * MILLISECOND).unwrap()
}

fn add(energy: &mut DomainEnergy, joules: u64, milliseconds: u64) {
    let at = milliseconds * MILLISECOND;
    energy.add(TimedReading { count: joules * JOULE, began: at, ended: at });
}

#[test]
fn a_stall_makes_power_unknown_and_counts_at_its_start_and_end() {
    let mut energy = energy();
    (0..5).for_each(|tick| add(&mut energy, 50 * tick, 250 * tick));
    assert_eq!(energy.so_far.microwatts, Some(200 * JOULE));
    (5..40).for_each(|tick| add(&mut energy, 200, 250 * tick));
    let stalled = energy.so_far;
    assert_eq!((stalled.is_stalled, stalled.breaks, stalled.microwatts), (true, 1, None));
    add(&mut energy, 250, 10_000);
    assert_eq!((energy.so_far.is_stalled, energy.so_far.breaks), (false, 2));
}

#[test]
fn a_suspend_or_a_new_startup_is_a_break_even_where_the_step_looks_right() {
    let interruptions: [fn(&mut DomainEnergy); 2] = [
        |energy| energy.odometer.note_suspended(5 * SECOND),
        |energy| energy.odometer.note_startup(8),
    ];
    for interrupt in interruptions {
        let mut energy = energy();
        energy.odometer.note_startup(7);
        add(&mut energy, 10, 0);
        for (joules, milliseconds) in [(20, 100), (25, 200)] {
            interrupt(&mut energy);
            add(&mut energy, joules, milliseconds);
        }
        assert_eq!((energy.so_far.microjoules, energy.so_far.breaks), (15 * JOULE, 1));
    }
}
