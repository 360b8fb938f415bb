//! Seeded random numbers.

use crate::clock::Nanos;

/// The SplitMix64 generator, with its seed as its first state.
pub struct Random(pub u64);

impl Random {
    pub fn fork(&mut self) -> Self {
        Self(self.unit().to_bits())
    }

    /// Uniform from 0 to 1.
    pub fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.unit()
    }

    pub fn around(&mut self, middle: f64, fraction: f64) -> f64 {
        middle * self.between(1.0 - fraction, 1.0 + fraction)
    }

    /// Log-uniform: evenly over the orders of magnitude.
    pub fn spread_evenly(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }

    pub fn nanos(&mut self, low: Nanos, high: Nanos) -> Nanos {
        low + ((high - low) as f64 * self.unit()) as Nanos
    }

    /// With mean 0 and standard deviation 1.
    pub fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.unit()).ln()).sqrt() * (std::f64::consts::TAU * self.unit()).cos()
    }
}
