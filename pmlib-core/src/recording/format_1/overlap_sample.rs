//! Whether a region was open at a few hundred instants, which are the same for all processes of a
//! node. It shows whether they were in the same regions at the same times, in fixed memory.

use crate::clock::Nanos;
use crate::timeline::Span;
use crate::wire::wire_struct;

const INSTANTS: u64 = 256;
/// Not a round number, so that phases of round lengths don't keep step with it.
const FINEST_STRIDE: Nanos = 1_234_577;

/// A bit for each instant: whether the region was open then.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OverlapSample {
    stride: Nanos,
    /// Bit 0 is this multiple of `stride`.
    first: u64,
    bits: Vec<u64>,
}
wire_struct!(OverlapSample { stride, first, bits });

impl OverlapSample {
    /// Strides double, so a longer life's instants are among a shorter one's.
    fn stride_for(life: Span) -> Nanos {
        FINEST_STRIDE * life.length().div_ceil(FINEST_STRIDE * INSTANTS).next_power_of_two()
    }

    /// The instants that are sampled in `life`.
    pub fn instants(life: Span) -> impl Iterator<Item = Nanos> {
        let stride = Self::stride_for(life);
        (life.start.div_ceil(stride)..life.end.div_ceil(stride))
            .map(move |multiple| multiple * stride)
    }

    pub fn was_open(&self, instant: Nanos) -> bool {
        let bit =
            instant.checked_div(self.stride).and_then(|multiple| multiple.checked_sub(self.first));
        bit.is_some_and(|bit| {
            self.bits.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1)
        })
    }
}
