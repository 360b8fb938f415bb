//! Makes the wave on every core, while a thread for each sensor polls it closely.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use pmlib_core::internal::sensors::{Odometer, Part, Sensor};
use pmlib_core::internal::time::{MICROSECOND, MILLISECOND, Nanos, now, seconds};

use super::{Cycle, Wave};
use crate::output::{Progress, number};
use crate::study::trace::EnergyTrace;

/// What polling one sensor through the wave gave. Times are seconds from the wave's start.
#[derive(Default)]
pub struct PolledSensor {
    /// The domain that a load on the processor should show in most.
    pub domain: String,
    pub trace: EnergyTrace,
    /// The times at which the sensor was seen to update.
    pub changes: Vec<f64>,
    pub polls: usize,
}

/// Returns an entry for each sensor.
pub fn run_wave(wave: &Wave, sensors: &[Sensor]) -> Vec<PolledSensor> {
    let (origin, done) = (now(), &AtomicBool::new(false));
    thread::scope(|scope| {
        let pollers: Vec<_> =
            sensors.iter().map(|sensor| scope.spawn(move || poll(sensor, origin, done))).collect();
        let cycles: Vec<_> = wave.stages.iter().flat_map(|stage| &stage.cycles).copied().collect();
        play(&cycles, wave.end, origin, |at| {
            let begun = wave.stages.iter().rfind(|stage| stage.cycles[0].start <= at);
            format!(
                "phases of {}",
                number::or_unknown(begun.map(|stage| stage.phase), number::seconds)
            )
        });
        done.store(true, Relaxed);
        pollers.into_iter().map(|poller| poller.join().unwrap_or_default()).collect()
    })
}

/// Loads every core in the cycles' busy phases. A few times a second, `meanwhile` gets the seconds
/// since `origin` and says what is going on.
pub fn play(cycles: &[Cycle], end: f64, origin: Nanos, mut meanwhile: impl FnMut(f64) -> String) {
    let clock = move || seconds(now() - origin);
    let sleep_until =
        move |at: f64| thread::sleep(Duration::from_secs_f64((at - clock()).max(0.0)));
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(move || {
                for cycle in cycles {
                    sleep_until(cycle.rise);
                    while clock() < cycle.fall {
                        compute();
                    }
                }
            });
        }
        let mut progress = Progress::default();
        while clock() < end {
            progress.update(format_args!("{}", meanwhile(clock())), clock() / end);
            sleep_until(end.min(clock() + 0.25));
        }
    });
}

/// Some microseconds of arithmetic. An empty loop would draw far less power.
fn compute() {
    let mut values = std::hint::black_box([1.0_f64; 32]);
    for _ in 0..100 {
        values.iter_mut().for_each(|value| *value = *value * 0.999 + 0.1);
    }
    std::hint::black_box(values);
}

fn poll(sensor: &Sensor, origin: Nanos, done: &AtomicBool) -> PolledSensor {
    let pause = (sensor.period / 20).clamp(200 * MICROSECOND, 2 * MILLISECOND);
    let domain = sensor.domains.iter().min_by_key(|it| (it.part != Some(Part::Cpu), !it.in_total));
    let Some((domain, mut odometer)) =
        domain.and_then(|it| Some((it, Odometer::new(sensor, it, pause)?)))
    else {
        return PolledSensor::default();
    };
    let read = |channel: usize| sensor.channels[channel].reader.read().ok().map(|raw| raw.count);
    let mut polled = PolledSensor { domain: domain.name.clone(), ..PolledSensor::default() };
    let mut last = None;
    // The energy since the trace's last point, or `None` if some of it is unknown.
    let mut joules: Option<f64> = None;
    while !done.load(Relaxed) {
        // A freshness channel shows an update even when a counter of whole joules doesn't move.
        let signal = read(sensor.freshness_channels.map_or(odometer.channel(), |it| it.freshness));
        let count =
            if sensor.freshness_channels.is_some() { read(odometer.channel()) } else { signal };
        if let (Some(signal), Some(count)) = (signal, count) {
            let at = now();
            let step = odometer.advance(count, at);
            if step.broken {
                joules = None;
            } else if let Some(sum) = &mut joules {
                *sum += step.microjoules as f64 / 1e6;
            }
            let first = last.is_none();
            let changed = !first && last != Some(signal);
            last = Some(signal);
            if changed {
                polled.changes.push(seconds(at - origin));
            }
            if changed || first || odometer.integrates() {
                polled.trace.push(seconds(at - origin), joules);
                joules = Some(0.0);
            }
            polled.polls += 1;
        }
        thread::sleep(Duration::from_nanos(pause));
    }
    polled
}
