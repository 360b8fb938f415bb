//! The sampler's real threads, on made-up sensors.

use std::sync::Arc;
use std::time::Duration;

use super::sensors::Kind;
use crate::Backend;
use crate::clock::{MILLISECOND, now};
use crate::group::Group;
use crate::host::identity::unique_number;
use crate::node::Node;
use crate::sampler::Sampler;
use crate::sensor::{ChannelReader, Raw, ReadError};

/// Draws 61 W, and takes this long to read.
struct SlowReader(Duration);

impl ChannelReader for SlowReader {
    fn read(&self) -> Result<Raw, ReadError> {
        std::thread::sleep(self.0);
        Ok(Raw { count: now() / 1000 % (1 << 30), stamp_us: None })
    }
}

#[test]
fn a_slow_sensor_does_not_delay_a_fast_one() {
    let sensors = [500, 0].map(|milliseconds| {
        let mut sensor = Kind::rapl().sensor();
        (sensor.backend, sensor.id) = (Backend::Nvml, format!("nvml:{milliseconds}"));
        sensor.channels[0].reader = Box::new(SlowReader(Duration::from_millis(milliseconds)));
        sensor
    });
    let node =
        Node { sensors: sensors.into(), coverage: None, partial: false, findings: Vec::new() };
    let group = Arc::new(Group::join(unique_number()));
    let mut sampler = Sampler::start(Arc::new(node), group, Some(MILLISECOND));
    let mut samples = [0, 0];
    while samples[0] < 4 {
        std::thread::sleep(Duration::from_millis(50));
        sampler.drain(|stream, _| samples[stream] += 1);
    }
    sampler.leave();
    // On one thread they would take turns. Alone, the fast one has about 1500.
    assert!(samples[1] > 60, "{samples:?}");
}
