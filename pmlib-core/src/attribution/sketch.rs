//! Whether a region was open at a few hundred instants, which are the same for all processes of a
//! node. It shows whether they were in the same regions at the same times, in fixed memory.

use super::timetable::{RegionId, Timetable};
use crate::clock::Nanos;
use crate::timeline::Span;
use crate::wire::wire_struct;

const INSTANTS: u64 = 256;
/// Not a round number, so that phases of round lengths don't keep step with it.
const FINEST_STRIDE: Nanos = 1_234_577;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sketch {
    stride: Nanos,
    /// Bit 0 is this multiple of `stride`.
    first: u64,
    bits: Vec<u64>,
}
wire_struct!(Sketch { stride, first, bits });

impl Sketch {
    /// Strides double, so a longer life's instants are among a shorter one's.
    fn stride_for(life: Span) -> Nanos {
        FINEST_STRIDE * life.length().div_ceil(FINEST_STRIDE * INSTANTS).next_power_of_two()
    }

    /// The instants of `part` that a sketch of `life` keeps.
    pub fn instants(life: Span, part: Span) -> impl Iterator<Item = Nanos> {
        let stride = Self::stride_for(life);
        (part.start.div_ceil(stride)..part.end.div_ceil(stride))
            .map(move |multiple| multiple * stride)
    }

    pub fn was_open(&self, instant: Nanos) -> bool {
        let bit =
            instant.checked_div(self.stride).and_then(|multiple| multiple.checked_sub(self.first));
        bit.is_some_and(|bit| {
            self.bits.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1)
        })
    }

    /// Takes in `recent`, the latest part of `life`.
    pub fn extend(&mut self, life: Span, recent: Span, timetable: &Timetable, region: RegionId) {
        let stride = Self::stride_for(life);
        if stride != self.stride {
            let coarser = Self {
                stride,
                first: life.start.div_ceil(stride),
                bits: vec![0; INSTANTS as usize / 64],
            };
            let finer = std::mem::replace(self, coarser);
            Self::instants(life, life)
                .filter(|&instant| finer.was_open(instant))
                .for_each(|instant| self.set(instant));
        }
        for instant in Self::instants(life, recent) {
            // All processes draw the same lot, so those with the same mix of very short calls agree.
            let lot =
                (instant.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / (1u64 << 53) as f64;
            if timetable.density_at(region, instant) > lot {
                self.set(instant);
            }
        }
    }

    fn set(&mut self, instant: Nanos) {
        let bit = instant / self.stride - self.first;
        self.bits[(bit / 64) as usize] |= 1 << (bit % 64);
    }
}
