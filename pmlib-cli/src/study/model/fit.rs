//! Fits two linear regressions at each clock by least squares: one for power and one for CPI.

use anyhow::{Context, Result, bail, ensure};

use super::kernels::{Kernels, Observation};
use super::{ClockFit, FORMAT, Inputs, LeftOutError, Model};
use crate::study::statistics::Summary;

/// Three kernels for the coefficients, and one to leave out.
const FEWEST_KERNELS: usize = 4;
/// The least share of one input's variance that the other must leave unexplained. Below it, noise
/// in the measurements is magnified more than thirty times in the coefficients.
const LEAST_INDEPENDENCE: f64 = 1e-3;

pub fn fit(kernels: &Kernels) -> Result<Model> {
    ensure!(
        kernels.clocks.len() > 1,
        "all rows are at {} GHz: measure the kernels at other clocks too",
        kernels.reference_ghz
    );
    let clock = |(ghz, kernels): &(f64, Vec<Observation>)| {
        fit_clock(*ghz, kernels).with_context(|| format!("at {ghz} GHz"))
    };
    let extreme = |pick: fn(f64, f64) -> f64| {
        let all = || kernels.clocks.iter().flat_map(|(_, kernels)| kernels);
        Inputs::from_fn(|at| all().map(|it| it.inputs.to_array()[at]).fold(f64::NAN, pick))
    };
    Ok(Model {
        format: FORMAT,
        reference_ghz: kernels.reference_ghz,
        lowest: extreme(f64::min),
        highest: extreme(f64::max),
        clocks: kernels.clocks.iter().map(clock).collect::<Result<_>>()?,
    })
}

fn fit_clock(ghz: f64, kernels: &[Observation]) -> Result<ClockFit> {
    ensure!(
        kernels.len() >= FEWEST_KERNELS,
        "too few kernels: there are {}, and a fit that can be checked needs {FEWEST_KERNELS}",
        kernels.len()
    );
    let points =
        |point: fn(&Observation) -> [f64; 3]| kernels.iter().map(point).collect::<Vec<_>>();
    let (watts, power_error) =
        plane(&points(|it| [it.inputs.gips, it.inputs.gbs, it.watts]), ["gips", "gbs"])?;
    // Time is proportional to CPI, so the two have the same relative error.
    let (cpi, time_error) =
        plane(&points(|it| [it.inputs.cpi, it.inputs.tpi, it.cpi]), ["cpi", "tpi"])?;
    Ok(ClockFit { ghz, kernels: kernels.len(), watts, cpi, power_error, time_error })
}

/// The least-squares coefficients of `z = a x + b y + c`, and their leave-one-out error.
fn plane(points: &[[f64; 3]], names: [&str; 2]) -> Result<([f64; 3], Option<LeftOutError>)> {
    const CURE: &str = "add kernels that mix computing and memory traffic in other proportions";
    let count = points.len() as f64;
    let mean = [0, 1, 2].map(|at| Summary::of(points.iter().map(|point| point[at])).mean);
    let moment = |i: usize, j: usize| -> f64 {
        points.iter().map(|point| (point[i] - mean[i]) * (point[j] - mean[j])).sum()
    };
    for (at, name) in names.iter().enumerate() {
        if (moment(at, at) / count).sqrt() <= 1e-3 * mean[at] {
            bail!("the kernels are collinear, since all have the same {name}: {CURE}");
        }
    }
    let (xx, xy, yy) = (moment(0, 0), moment(0, 1), moment(1, 1));
    let determinant = xx * yy - xy * xy;
    if determinant <= LEAST_INDEPENDENCE * xx * yy {
        bail!("the kernels are collinear, since {} follows from {}: {CURE}", names[1], names[0]);
    }
    let a = (moment(0, 2) * yy - moment(1, 2) * xy) / determinant;
    let b = (moment(1, 2) * xx - moment(0, 2) * xy) / determinant;
    let c = mean[2] - a * mean[0] - b * mean[1];

    // A point's residual over one minus its leverage is its residual in the fit without it.
    let left_out = |&[x, y, z]: &[f64; 3]| {
        let (dx, dy) = (x - mean[0], y - mean[1]);
        let leverage =
            1.0 / count + (dx * dx * yy - 2.0 * dx * dy * xy + dy * dy * xx) / determinant;
        let percent = ((z - (a * x + b * y + c)) / (1.0 - leverage) / z).abs() * 100.0;
        (1.0 - leverage > 1e-9).then_some(percent)
    };
    let errors: Option<Vec<f64>> = points.iter().map(left_out).collect();
    let error = errors.map(|errors| LeftOutError {
        mean_percent: errors.iter().sum::<f64>() / count,
        worst_percent: errors.iter().copied().fold(0.0, f64::max),
    });
    Ok(([a, b, c], error))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn the_left_out_error_is_that_of_fitting_again_without_each_kernel(
            points in prop::collection::vec([1.0..50.0, 0.1..90.0, 100.0..300.0f64], 6..12),
        ) {
            let mut worst: f64 = 0.0;
            for (at, [x, y, z]) in points.iter().enumerate() {
                let rest = [&points[..at], &points[at + 1..]].concat();
                let ([a, b, c], _) = plane(&rest, ["x", "y"]).unwrap();
                worst = worst.max(((a * x + b * y + c) / z - 1.0).abs() * 100.0);
            }
            let error = plane(&points, ["x", "y"]).unwrap().1.unwrap();
            prop_assert!((error.worst_percent - worst).abs() < 1e-6);
        }
    }
}
