//! Normal equations that take rows one at a time, in fixed memory.

/// Where row `i`, column `j <= i` of a lower triangle is kept. A new column only appends.
fn at(i: usize, j: usize) -> usize {
    i * (i + 1) / 2 + j
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The sums for fitting several outputs to the same inputs.
#[derive(Clone)]
pub struct Normal {
    pub rows: u64,
    input_by_input: Vec<f64>,
    /// For each output.
    input_by_output: Vec<Vec<f64>>,
    output_squares: Vec<f64>,
}

impl Normal {
    pub fn new(outputs: usize) -> Self {
        Self {
            rows: 0,
            input_by_input: Vec::new(),
            input_by_output: vec![Vec::new(); outputs],
            output_squares: vec![0.0; outputs],
        }
    }

    pub fn widen(&mut self, columns: usize) {
        self.input_by_input.resize(at(columns, 0), 0.0);
        self.input_by_output.iter_mut().for_each(|sums| sums.resize(columns, 0.0));
    }

    /// `inputs` holds the columns that aren't zero, in rising order.
    pub fn add_row(&mut self, inputs: &[(usize, f64)], outputs: &[f64]) {
        self.rows += 1;
        for (count, &(i, x)) in inputs.iter().enumerate() {
            for &(j, other) in &inputs[..=count] {
                self.input_by_input[at(i, j)] += x * other;
            }
            self.input_by_output.iter_mut().zip(outputs).for_each(|(sums, y)| sums[i] += x * y);
        }
        self.output_squares.iter_mut().zip(outputs).for_each(|(sum, y)| *sum += y * y);
    }

    /// Adds `other`'s rows, or with a `sign` of -1 takes them away again.
    pub fn add(&mut self, other: &Self, sign: i8) {
        let add = |sums: &mut [f64], parts: &[f64]| {
            sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += f64::from(sign) * part);
        };
        self.rows = if sign < 0 { self.rows - other.rows } else { self.rows + other.rows };
        add(&mut self.input_by_input, &other.input_by_input);
        add(&mut self.output_squares, &other.output_squares);
        self.input_by_output
            .iter_mut()
            .zip(&other.input_by_output)
            .for_each(|(sums, parts)| add(sums, parts));
    }

    fn columns(&self) -> usize {
        self.input_by_output.first().map_or(0, Vec::len)
    }

    pub fn largest_diagonal(&self) -> f64 {
        (0..self.columns()).map(|i| self.input_by_input[at(i, i)]).fold(0.0, f64::max)
    }

    /// The inputs' Gram matrix times `vector`.
    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        let entry = |i: usize, j: usize| self.input_by_input[at(i.max(j), i.min(j))];
        (0..vector.len())
            .map(|i| vector.iter().enumerate().map(|(j, x)| entry(i, j) * x).sum())
            .collect()
    }

    /// The best fit in which all columns have one coefficient.
    pub fn common_coefficient(&self, output: usize) -> f64 {
        let weight: f64 = self.times(&vec![1.0; self.columns()]).iter().sum();
        self.input_by_output[output].iter().sum::<f64>() / weight
    }

    /// The coefficients, drawn towards `prior` by the ridge that `factor` was made with.
    pub fn coefficients(&self, factor: &Cholesky, output: usize, prior: f64) -> Vec<f64> {
        factor.solve(
            self.input_by_output[output].iter().map(|sum| sum + factor.ridge * prior).collect(),
        )
    }

    pub fn squared_residuals(&self, output: usize, coefficients: &[f64]) -> f64 {
        let explained = 2.0 * dot(coefficients, &self.input_by_output[output]);
        (self.output_squares[output] - explained + dot(coefficients, &self.times(coefficients)))
            .max(0.0)
    }

    /// Factors the Gram matrix with `ridge` added to its diagonal.
    pub fn factor(&self, ridge: f64) -> Option<Cholesky> {
        let mut lower = self.input_by_input.clone();
        for i in 0..self.columns() {
            lower[at(i, i)] += ridge;
            for j in 0..=i {
                let rest =
                    lower[at(i, j)] - dot(&lower[at(i, 0)..at(i, j)], &lower[at(j, 0)..at(j, j)]);
                lower[at(i, j)] = if j < i {
                    rest / lower[at(j, j)]
                } else {
                    (rest > 0.0).then(|| rest.sqrt())?
                };
            }
        }
        Some(Cholesky { lower, ridge })
    }
}

pub struct Cholesky {
    lower: Vec<f64>,
    ridge: f64,
}

impl Cholesky {
    pub fn solve(&self, mut x: Vec<f64>) -> Vec<f64> {
        for i in 0..x.len() {
            x[i] = (x[i] - dot(&self.lower[at(i, 0)..at(i, i)], &x)) / self.lower[at(i, i)];
        }
        for i in (0..x.len()).rev() {
            x[i] /= self.lower[at(i, i)];
            for j in 0..i {
                x[j] -= self.lower[at(i, j)] * x[i];
            }
        }
        x
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_relation_is_recovered() {
        let mut normal = Normal::new(1);
        normal.widen(3);
        for [a, b, c] in [[1.0, 2.0, 0.5], [3.0, 1.0, 1.0], [0.5, 0.5, 4.0], [2.0, 2.0, 2.0]] {
            normal.add_row(&[(0, a), (1, b), (2, c)], &[100.0 * a + 300.0 * b + 50.0 * c]);
        }
        let found = normal.coefficients(&normal.factor(0.0).unwrap(), 0, 0.0);
        assert!(
            found
                .iter()
                .zip([100.0, 300.0, 50.0])
                .all(|(found, truth)| (found - truth).abs() < 1e-9)
        );
        assert!(normal.squared_residuals(0, &found) < 1e-6);
    }
}
