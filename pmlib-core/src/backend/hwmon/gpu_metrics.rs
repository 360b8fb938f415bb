//! The energy counter of AMD's Instinct GPUs, which is only in the binary file `gpu_metrics`.
//!
//! The layouts are those of the kernel's `kgd_pp_interface.h`. Numbers are little-endian, and one
//! that isn't filled in is all ones.

use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::backend::chip::Chip;
use crate::backend::sysfs::Attribute;
use crate::sensor::{ChannelReader, Raw, ReadError};

pub const FILE: &str = "gpu_metrics";
pub const UNKNOWN_VERSION: ReadError = ReadError::Driver("pmlib does not know its version");
const NOT_FILLED: ReadError = ReadError::Driver("the firmware does not fill it in");
/// Sysfs gives no more than a page.
const MOST_BYTES: usize = 4096;

/// The Instinct GPUs whose `gpu_metrics` has an energy counter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GpuModel {
    Mi100,
    Mi210,
    /// Two dies, of which the first reports for both.
    Mi250,
    /// It has the processor's cores too.
    Mi300A,
    Mi300X,
}

impl GpuModel {
    /// By the PCI id.
    pub fn of(chip: &Chip) -> Option<Self> {
        if chip.name != "amdgpu" {
            return None;
        }
        let id = chip.device_label("device")?;
        Some(match u16::from_str_radix(id.strip_prefix("0x")?, 16).ok()? {
            0x7388 | 0x738c | 0x738e | 0x7390 => Self::Mi100,
            0x740f => Self::Mi210,
            0x7408 | 0x740c => Self::Mi250,
            0x74a0 | 0x74b4 => Self::Mi300A,
            0x74a1 | 0x74a2 | 0x74a5 | 0x74a9 | 0x74b5 | 0x74b6 | 0x74b9 | 0x74bd => Self::Mi300X,
            _ => return None,
        })
    }

    /// One count is `2^-fraction_bits` joules. That depends on the chip, not on the file's version.
    pub fn fraction_bits(self) -> u32 {
        if self == Self::Mi100 { 0 } else { 16 }
    }
}

/// The two fields of the file that are used. `None` is one that isn't filled in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct MetricsFields {
    energy: Option<u64>,
    watts: Option<u64>,
}

/// Reads `size` bytes at `offset`.
fn number(bytes: &[u8], offset: usize, size: usize) -> Result<Option<u64>, ReadError> {
    let field = bytes.get(offset..offset + size).ok_or(ReadError::Garbled)?;
    let value = field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    Ok(field.iter().any(|&byte| byte != 0xff).then_some(value))
}

/// Bytes 2 and 3 are the layout's version, which gives the offsets of power and energy.
fn parse(bytes: &[u8]) -> Result<MetricsFields, ReadError> {
    let (power, energy, energy_size) = match bytes {
        [] => return Err(ReadError::Empty),
        [_, _, 1, 0, ..] => (34, 36, 4),
        [_, _, 1, 1..=3, ..] => (22, 24, 8),
        [_, _, 1, 4 | 7 | 8, ..] => (10, 24, 8),
        [_, _, 1, 5, ..] => (10, 88, 8),
        [_, _, 1, 6, ..] => (10, 16, 8),
        [_, _, 1, 9, ..] => return parse_list(bytes),
        _ => return Err(UNKNOWN_VERSION),
    };
    Ok(MetricsFields {
        energy: number(bytes, energy, energy_size)?,
        watts: number(bytes, power, 2)?,
    })
}

/// Version 1.9 is a list of items, each a descriptor and then its values.
fn parse_list(bytes: &[u8]) -> Result<MetricsFields, ReadError> {
    const POWER: u64 = 3;
    const ENERGY: u64 = 7;
    let (mut values, mut offset) = (MetricsFields { energy: None, watts: None }, 8);
    for _ in 0..number(bytes, 4, 4)?.unwrap_or(0) {
        let descriptor = number(bytes, offset, 8)?.ok_or(ReadError::Garbled)?;
        let (count, id, kind) =
            (descriptor & 0x3ff, descriptor >> 10 & 0x3ff, descriptor >> 20 & 0xf);
        let size = 1 << (kind / 2);
        match id {
            _ if count == 0 || size > 8 => {}
            POWER => values.watts = number(bytes, offset + 8, size)?,
            ENERGY => values.energy = number(bytes, offset + 8, size)?,
            _ => {}
        }
        if values.energy.is_some() && values.watts.is_some() {
            break;
        }
        offset += 8 + count as usize * size;
    }
    Ok(values)
}

fn read(file: &Attribute) -> Result<MetricsFields, ReadError> {
    parse(file.text(&mut [MaybeUninit::uninit(); MOST_BYTES])?)
}

/// Reads the energy counter, in microjoules.
pub struct MetricsEnergy {
    pub file: Attribute,
    pub model: GpuModel,
}

impl ChannelReader for MetricsEnergy {
    fn read(&self) -> Result<Raw, ReadError> {
        let count = read(&self.file)?.energy.ok_or(NOT_FILLED)?;
        let microjoules = (u128::from(count) * 1_000_000) >> self.model.fraction_bits();
        Ok(Raw { count: microjoules.try_into().or(Err(ReadError::Implausible))?, stamp_us: None })
    }

    fn recover(&self) -> bool {
        self.file.recover()
    }
}

/// Reads the power field, in microwatts.
pub struct MetricsPower {
    file: Attribute,
    /// Where hwmon has a power file too: the counter at the last read.
    last_energy: Option<AtomicU64>,
}

impl MetricsPower {
    /// If it `has_fallback`, a read fails while the counter stands still, since all of the file may
    /// then be stale.
    pub fn new(file: Attribute, has_fallback: bool) -> Self {
        Self { file, last_energy: has_fallback.then(|| u64::MAX.into()) }
    }
}

impl ChannelReader for MetricsPower {
    fn read(&self) -> Result<Raw, ReadError> {
        let MetricsFields { energy, watts } = read(&self.file)?;
        let energy = energy.unwrap_or(u64::MAX);
        let previous = self.last_energy.as_ref().map(|last| last.swap(energy, Relaxed));
        if previous == Some(energy) {
            return Err(NOT_FILLED);
        }
        let watts = watts.ok_or(NOT_FILLED)?;
        Ok(Raw { count: watts.saturating_mul(1_000_000), stamp_us: None })
    }

    fn recover(&self) -> bool {
        self.file.recover()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_cut_of_any_table_gives_another_number(
            revision in 0..11_u8,
            rest in prop::collection::vec(prop_oneof![Just(0), Just(0x1c), any::<u8>()], 0..200),
        ) {
            let bytes = [&[0, 1, 1, revision], &rest[..]].concat();
            for values in (0..bytes.len()).flat_map(|cut| parse(&bytes[..cut])) {
                prop_assert_eq!(Ok(values), parse(&bytes));
            }
        }
    }
}
