//! Occupancy in about five bytes a segment. Edges are rounded to microseconds, and nothing is lost
//! when what was decoded is encoded again.

use super::{Occupancy, RegionId, Segment, Track};
use crate::clock::{LAST_TIME, MICROSECOND, Nanos};
use crate::timeline::Span;
use crate::wire::{Decoder, Malformed, Wire, put_record};

// What the number after a segment's length counts, in its two low bits.
const WORKERS: u64 = 0;
const MICROSECONDS: u64 = 1;
const NANOSECONDS: u64 = 2;
/// Rounding a shorter time to microseconds would change it by half a percent or more.
const SHORTEST_ROUNDED: Nanos = 100 * MICROSECOND;
/// More workers at one moment are taken for damage.
const MOST_WORKERS: u64 = 1 << 20;

fn micros(time: Nanos) -> u64 {
    (time + MICROSECOND / 2) / MICROSECOND
}

impl Wire for Track {
    fn put(&self, out: &mut Vec<u8>) {
        let blur = self.segments().iter().map(|segment| segment.blur).max().unwrap_or(0);
        blur.div_ceil(MICROSECOND).put(out);
        self.segments().len().put(out);
        let mut previous = 0;
        for &Segment { span, time, .. } in self.segments() {
            let start = micros(span.start).max(previous);
            let end = micros(span.end).max(start + 1);
            let amount = if time % span.length() == 0 && span.length() >= MICROSECOND {
                (time / span.length()) << 2 | WORKERS
            } else if time >= SHORTEST_ROUNDED {
                micros(time) << 2 | MICROSECONDS
            } else {
                time << 2 | NANOSECONDS
            };
            [start - previous, end - start, amount].iter().for_each(|number| number.put(out));
            previous = end;
        }
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        let nanos = |micros: u64| micros.saturating_mul(MICROSECOND);
        let (blur, count): (u64, usize) = input.get()?;
        let (mut track, mut end) = (Self::default(), 0_u64);
        for _ in 0..count {
            let start = end.saturating_add(nanos(input.get()?));
            let (length, amount) = (nanos(input.get()?), input.get::<u64>()?);
            end = start.saturating_add(length);
            let (time, blur) = match amount & 3 {
                WORKERS => (length.saturating_mul(amount >> 2), 0),
                MICROSECONDS => (nanos(amount >> 2), nanos(blur)),
                _ => (amount >> 2, nanos(blur)),
            };
            if end.max(time).max(blur) > LAST_TIME || time / MOST_WORKERS > length {
                return Err(Malformed);
            }
            track.push(Segment { span: Span { start, end }, time, blur });
        }
        Ok(track)
    }
}

impl Wire for Occupancy {
    fn put(&self, out: &mut Vec<u8>) {
        self.tracks.len().put(out);
        for (region, track) in &self.tracks {
            put_record(out, |out| {
                region.put(out);
                track.put(out);
            });
        }
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        let count: usize = input.get()?;
        let track = |_| input.record(Decoder::get::<(RegionId, Track)>);
        Ok(Self { tracks: (0..count).map(track).collect::<Result<_, _>>()? })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::track::tests::any_track;
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn encoding_keeps_the_time_and_a_second_encoding_changes_nothing(
            mut track in any_track(1_000_000), count in 1..40usize,
        ) {
            track.coarsen(count);
            let once = Track::from_bytes(&track.to_bytes()).unwrap();
            prop_assert!(once.time().abs_diff(track.time()) <= 30 * MICROSECOND);
            prop_assert_eq!(Track::from_bytes(&once.to_bytes()).unwrap(), once);
        }
    }
}
