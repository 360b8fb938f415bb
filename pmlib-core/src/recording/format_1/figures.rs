//! What a process recorded about its regions.

use super::overlap_sample::OverlapSample;
use crate::clock::Nanos;
use crate::estimator::{Amount, Flags, PLAUSIBLE};
use crate::timeline::Span;
use crate::wire::{Decoder, Malformed, Wire, wire_struct};

/// A process's figures from its start until some moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Figures {
    pub life: Span,
    /// These are the last figures of a process that ended in good order.
    pub finished: bool,
    /// For each of the header's streams, the share of it that the process took, summed over its
    /// life: a third for 6 s makes 2.
    pub claimed_seconds: Vec<f64>,
    /// By region id: the whole life, the time in no region, then each path after its parent.
    pub regions: Vec<RegionFigures>,
    pub notes: Vec<String>,
}
wire_struct!(Figures { life, finished, claimed_seconds, regions, notes });

impl Figures {
    /// Makes unknown what no process could have measured, such as a NaN or a negative energy.
    pub(super) fn forget_the_implausible(&mut self) {
        let amount = Amount::default().flagged(Flags::INCOMPLETE);
        for domain in self.regions.iter_mut().flat_map(|it| &mut it.energy).flatten() {
            if !domain.amount.is_plausible()
                || domain.watts.is_some_and(|watts| !PLAUSIBLE.contains(&watts))
            {
                *domain = DomainFigures { amount, watts: None };
            }
        }
    }
}

/// One process's totals and energy for one region.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RegionFigures {
    pub path: String,
    pub calls: u64,
    pub time: Nanos,
    pub flags: Flags,
    pub work: Vec<(String, f64)>,
    pub overlap_sample: OverlapSample,
    /// For each of the header's streams, an entry for each of its domains.
    pub energy: Vec<Vec<DomainFigures>>,
}
wire_struct!(RegionFigures { path, calls, time, flags, work, overlap_sample, energy });

/// One domain's part of a region's figures.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DomainFigures {
    /// The process's share.
    pub amount: Amount,
    /// The whole domain's mean power while the region was open and measured.
    pub watts: Option<f64>,
}

impl Wire for DomainFigures {
    fn put(&self, out: &mut Vec<u8>) {
        let Amount {
            joules,
            low,
            high,
            likely_low,
            likely_high,
            covered_weight,
            weight,
            flags,
            ..
        } = self.amount;
        ([joules, low, high, likely_low, likely_high, covered_weight, weight], flags, self.watts)
            .put(out);
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        let ([joules, low, high, likely_low, likely_high, covered_weight, weight], flags, watts) =
            input.get::<([f64; 7], _, _)>()?;
        let amount = Amount {
            joules,
            low,
            high,
            likely_low,
            likely_high,
            covered_weight,
            weight,
            flags,
            ..Amount::default()
        };
        Ok(Self { amount, watts })
    }
}
