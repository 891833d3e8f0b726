//! The weighted mean of a reflection's measurements.

/// Measurements with a sigma have the weight 1/sigma². Those without one count only where none has one.
#[derive(Clone, Copy, Default)]
pub(super) struct Average {
    /// The first two measurements, each as its value and its sigma or 0.
    first: [[f64; 2]; 2],
    weighted_sum: f64,
    weights: f64,
    plain_sum: f64,
    /// How many measurements there are of the reflection, and of its Friedel mate.
    counts: [u32; 2],
}

impl Average {
    /// `sigma` is 0 if it is unknown.
    pub(super) fn add(&mut self, value: f64, sigma: f64, is_minus: bool) {
        let count = self.counts[0] + self.counts[1];
        // A copy, as of a centric reflection in the columns of both mates, must not lower the sigma.
        if self.first.iter().take(count as usize).any(|&earlier| earlier == [value, sigma]) {
            return;
        }
        if count < 2 {
            self.first[count as usize] = [value, sigma];
        }
        if sigma > 0.0 {
            self.weighted_sum += value / (sigma * sigma);
            self.weights += 1.0 / (sigma * sigma);
        }
        self.plain_sum += value;
        self.counts[usize::from(is_minus)] += 1;
    }

    /// The mean and its sigma, which is 0 if it is unknown.
    pub(super) fn mean(&self) -> [f64; 2] {
        match self.counts[0] + self.counts[1] {
            1 => self.first[0],
            _ if self.weights > 0.0 => [self.weighted_sum / self.weights, self.weights.sqrt().recip()],
            count => [self.plain_sum / f64::from(count), 0.0],
        }
    }

    /// Whether there is more than one measurement for each Friedel mate.
    pub(super) fn is_repeated(&self, is_centric: bool) -> bool {
        let [plus, minus] = self.counts;
        if is_centric { plus + minus > 2 } else { plus.max(minus) > 1 }
    }
}
