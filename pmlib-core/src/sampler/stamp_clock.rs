//! Relates a sensor's own timestamps to our clock.

use crate::clock::{MICROSECOND, Nanos};
use crate::timeline::Timing;

/// Every sample narrows the offset between the two clocks, so a stamp can time an update that a
/// late poll missed. The hard limits stay as measured.
#[derive(Default)]
pub struct StampClock {
    /// The least and the most that the offset can be, and when that was.
    offset: Option<(i128, i128, Nanos)>,
    last_stamp: u64,
}

impl StampClock {
    /// The two clocks' rates may differ by one part in this many.
    const DRIFT: u64 = 10_000;

    pub fn refine(&mut self, timing: &mut Timing, stamp_us: u64) {
        let has_advanced = stamp_us > self.last_stamp;
        self.last_stamp = stamp_us;
        if !has_advanced {
            self.offset = None;
            return;
        }
        let stamp = i128::from(stamp_us) * i128::from(MICROSECOND);
        let seen = (i128::from(timing.earliest) - stamp, i128::from(timing.latest) - stamp);
        let narrowed = self.offset.map(|(least, most, then)| {
            let drift = i128::from(timing.latest.saturating_sub(then) / Self::DRIFT + MICROSECOND);
            (seen.0.max(least - drift), seen.1.min(most + drift))
        });
        let (least, most) = narrowed.filter(|(least, most)| least <= most).unwrap_or(seen);
        self.offset = Some((least, most, timing.latest));
        if most - least < i128::from(timing.spread) {
            (timing.at, timing.spread) =
                ((stamp + (least + most) / 2) as Nanos, (most - least) as Nanos);
        }
    }
}
