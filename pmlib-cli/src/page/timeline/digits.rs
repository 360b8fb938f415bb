//! Columns of whole numbers as short text, which `web/timeline/digits.js` reads.

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// In base 64, each number as wide as the largest. The first digit is that width.
pub fn pack(numbers: impl IntoIterator<Item = u64>) -> String {
    let numbers: Vec<_> = numbers.into_iter().collect();
    let width = numbers.iter().max().map_or(1, |&most| most.max(1).ilog(64) + 1);
    let digits = numbers
        .iter()
        .flat_map(|number| (0..width).rev().map(move |place| number >> (6 * place) & 63));
    [u64::from(width)].into_iter().chain(digits).map(|it| DIGITS[it as usize] as char).collect()
}

/// The least of 1, 2 or 5 times a power of ten that is no less than `value`.
pub fn round_step(value: f64) -> f64 {
    let decade = 10_f64.powi(value.log10().floor() as i32);
    let steps = [1.0, 2.0, 5.0].map(|multiple| multiple * decade);
    steps.into_iter().find(|&step| step >= value).unwrap_or(10.0 * decade)
}
