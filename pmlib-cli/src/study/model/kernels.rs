//! The table of kernels that a model is fitted to.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Result, bail, ensure};

use super::{Inputs, round_ghz};
use crate::output::listed;
use crate::study::statistics::Summary;
use crate::table::{CUT_SHORT, Cut, Dimension, Limits, Options, Reader, Wanted, quoted};

/// One kernel at one clock. Repeats are averaged.
#[derive(Debug, Clone, Copy)]
pub struct Observation {
    /// At the reference clock.
    pub inputs: Inputs,
    pub watts: f64,
    pub cpi: f64,
}

/// What a model is fitted to: for each clock, the kernels that were measured at it.
pub struct Kernels {
    pub reference_ghz: f64,
    /// From the slowest clock to the fastest.
    pub clocks: Vec<(f64, Vec<Observation>)>,
    pub notes: Vec<String>,
}

/// One kernel's rows, before repeats are averaged.
#[derive(Default)]
struct Kernel {
    name: String,
    line: usize,
    inputs: Vec<[f64; 4]>,
    /// Watts and CPI by the bits of the clock, which sort as positive numbers do.
    results: BTreeMap<u64, Vec<[f64; 2]>>,
}

pub fn read_kernels(bytes: impl Read, reference_ghz: f64, options: &Options) -> Result<Kernels> {
    let wanted = [
        Wanted::new(&["kernel", "benchmark", "name"], Dimension::Plain),
        Wanted::new(&["ghz", "frequency", "freq", "clock"], Dimension::Frequency),
        Wanted::new(&["gips"], Dimension::Plain),
        Wanted::new(&["gbs", "gb", "gbps"], Dimension::Plain),
        Wanted::new(&["cpi"], Dimension::Plain),
        Wanted::new(&["tpi"], Dimension::Plain),
        Wanted::new(&["watts", "power"], Dimension::Power),
    ];
    let mut reader = Reader::new(bytes, Limits::RESULTS, options, &wanted.each_ref())?;
    let [name, ghz, gips, gbs, cpi, tpi, watts] = wanted.map(|wanted| {
        let index = reader.require(&wanted)?;
        reader.column(index, wanted.dimension)
    });
    let (name, ghz, gips, gbs, cpi, tpi, watts) = (name?, ghz?, gips?, gbs?, cpi?, tpi?, watts?);

    let reference_ghz = round_ghz(reference_ghz);
    let mut kernels = BTreeMap::<String, Kernel>::new();
    while let Some(row) = reader.next_row()? {
        if [&watts, &ghz].iter().any(|it| row.is_cut_in(it.index, Cut::Likely)) {
            reader.leave_out(&row, CUT_SHORT);
            continue;
        }
        let text = &row.name(name.index);
        ensure!(!text.is_empty(), "line {}: the kernel has no name: give it one", row.line);
        let new = || Kernel { name: text.to_owned(), line: row.line, ..Kernel::default() };
        let kernel = kernels.entry(text.to_lowercase()).or_insert_with(new);
        let clock = round_ghz(ghz.get(&row)?);
        if !(0.01..=20.0).contains(&clock) {
            let cure = format!("is no clock in GHz: correct it, or {}", ghz.unit_cure(&["MHz"]));
            return Err(ghz.cell_error(&row, cure));
        }
        let result = [watts.positive(&row)?, cpi.positive(&row)?];
        kernel.results.entry(clock.to_bits()).or_default().push(result);
        if clock == reference_ghz {
            kernel.inputs.push([gips.positive(&row)?, gbs.get(&row)?, result[1], tpi.get(&row)?]);
        } else {
            // Only the reference clock's are used, so the others may be left empty.
            let mut filled =
                [&gips, &gbs, &tpi].into_iter().filter(|it| !row.cell(it.index).is_empty());
            filled.try_for_each(|column| column.get(&row).map(drop))?;
        }
    }
    Ok(Kernels { reference_ghz, clocks: by_clock(&kernels, reference_ghz)?, notes: reader.notes() })
}

fn by_clock(
    kernels: &BTreeMap<String, Kernel>,
    reference_ghz: f64,
) -> Result<Vec<(f64, Vec<Observation>)>> {
    fn mean<const N: usize>(repeats: &[[f64; N]], at: usize) -> f64 {
        Summary::of(repeats.iter().map(|repeat| repeat[at])).mean
    }
    let mut clocks = BTreeMap::<u64, Vec<Observation>>::new();
    for kernel in kernels.values() {
        if kernel.inputs.is_empty() {
            bail!(
                "line {}: kernel {} has no row at the reference clock of {reference_ghz} GHz, \
                 only at {}: add one, or take one of those as the reference",
                kernel.line,
                quoted(&kernel.name),
                listed(kernel.results.keys().take(20).map(|&bits| f64::from_bits(bits)))
            );
        }
        let inputs = Inputs::from_fn(|at| mean(&kernel.inputs, at));
        for (&clock, repeats) in &kernel.results {
            let observation =
                Observation { inputs, watts: mean(repeats, 0), cpi: mean(repeats, 1) };
            clocks.entry(clock).or_default().push(observation);
        }
    }
    Ok(clocks.into_iter().map(|(bits, kernels)| (f64::from_bits(bits), kernels)).collect())
}
