//! Seeded random numbers, the same on every machine.

use fastrand::Rng;

/// Holds the seed of the next number.
pub struct Random(pub u64);

impl Random {
    fn draw<R>(&mut self, draw: impl FnOnce(&mut Rng) -> R) -> R {
        let mut generator = Rng::with_seed(self.0);
        let drawn = draw(&mut generator);
        self.0 = generator.get_seed();
        drawn
    }

    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.draw(Rng::f64)
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.draw(|generator| generator.usize(..end))
    }

    /// Two independent standard normal numbers, by the Box-Muller transform.
    pub fn normal_pair(&mut self) -> (f64, f64) {
        let radius = (-2.0 * self.uniform(f64::MIN_POSITIVE, 1.0).ln()).sqrt();
        let (sine, cosine) = self.uniform(0.0, std::f64::consts::TAU).sin_cos();
        (radius * cosine, radius * sine)
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        self.draw(|generator| generator.shuffle(items));
    }
}
