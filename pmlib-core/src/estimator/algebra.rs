//! Weighted ridge regression on dense columns.
//!
//! ```text
//! b = argmin (y - X b)' W (y - X b) + b' L b = (X'WX + L)^-1 X'W y
//! ```
//!
//! The normal equations are solved by a Cholesky factor, which gains a row with each new column.

#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Separate sums let the compiler use vector instructions.
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    debug_assert_eq!(a.len(), b.len());
    let mut sums = [0.0; 8];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

#[inline]
pub fn add_scaled(sum: &mut [f64], factor: f64, part: &[f64]) {
    sum.iter_mut().zip(part).for_each(|(sum, part)| *sum += factor * part);
}

/// Element by element.
pub fn product(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

/// A design matrix and the factor of its normal equations, ready to fit any `y`.
pub struct LeastSquares {
    pub columns: Vec<Vec<f64>>,
    /// The columns of `W X`.
    weighted: Vec<Vec<f64>>,
    /// The diagonal of `L`.
    pub ridges: Vec<f64>,
    /// The rows of the lower Cholesky factor.
    factor: Vec<Vec<f64>>,
    rows: usize,
}

impl LeastSquares {
    pub fn new(rows: usize) -> Self {
        let (columns, weighted, ridges, factor) = Default::default();
        Self { columns, weighted, ridges, factor, rows }
    }

    /// `ridge` must be above 0.
    pub fn add_column(&mut self, column: Vec<f64>, weights: &[f64], ridge: f64) {
        let weighted = product(&column, weights);
        let mut row = self.forward(self.columns.iter().map(|it| dot(it, &weighted)).collect());
        row.push((dot(&column, &weighted) - dot(&row, &row) + ridge).max(ridge).sqrt());
        self.factor.push(row);
        self.columns.push(column);
        self.weighted.push(weighted);
        self.ridges.push(ridge);
    }

    /// Forward substitution with the Cholesky factor.
    fn forward(&self, mut values: Vec<f64>) -> Vec<f64> {
        for (index, row) in self.factor.iter().enumerate() {
            values[index] = (values[index] - dot(&row[..index], &values[..index])) / row[index];
        }
        values
    }

    /// `(X'WX + L)^-1` times `values`.
    pub fn solve(&self, values: Vec<f64>) -> Vec<f64> {
        let mut values = self.forward(values);
        for (index, row) in self.factor.iter().enumerate().rev() {
            values[index] /= row[index];
            let solved = values[index];
            add_scaled(&mut values[..index], -solved, row);
        }
        values
    }

    /// X times `coefficients`.
    pub fn predict(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.rows];
        self.columns.iter().zip(coefficients).for_each(|(x, &b)| add_scaled(&mut sum, b, x));
        sum
    }

    /// The coefficients, and the residuals.
    pub fn fit(&self, observed: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let coefficients = self.solve(self.weighted.iter().map(|x| dot(x, observed)).collect());
        let mut residuals = observed.to_vec();
        self.columns
            .iter()
            .zip(&coefficients)
            .for_each(|(x, &b)| add_scaled(&mut residuals, -b, x));
        (coefficients, residuals)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parabola_is_recovered_and_a_row_of_no_weight_is_ignored() {
        let (mut system, mut weights) = (LeastSquares::new(20), [1.0; 20]);
        let mut observed: Vec<_> = (0..20).map(|x| f64::from(3 - 2 * x + 5 * x * x)).collect();
        (observed[7], weights[7]) = (1e6, 0.0);
        for power in 0..3 {
            system.add_column((0..20).map(|x| f64::from(x).powi(power)).collect(), &weights, 1e-12);
        }
        let (found, _) = system.fit(&observed);
        assert!(found.iter().zip([3.0, -2.0, 5.0]).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
    }
}
