//! The averages of periodograms in Welch's method.

use rayon::prelude::*;
use strum::{Display, VariantArray};

use crate::Result;
use crate::driver::host_zeros;

/// How Welch's method averages each bin over the pieces.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Hash, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Average {
    /// The median, corrected for its bias. A glitch or a signal hardly moves it.
    #[default]
    Median,
    /// The mean.
    Mean,
    /// The mean of two medians: that of the odd pieces, and that of the even ones.
    MedianMean,
}

from_str_by_name!(Average, "average");

impl Average {
    /// Each bin's average over the rows of `powers`. There is at least one row, or two for the median-mean.
    pub(super) fn of_rows(self, powers: &[f64], bins: usize) -> Result<Vec<f64>> {
        let count = powers.len() / bins;
        let [bias, even_bias, odd_bias] = [count, count.div_ceil(2), count / 2].map(median_bias);
        let mut values = host_zeros(bins, "a PSD")?;
        // Neighbouring bins share cache lines, so a thread takes a run of them.
        values.par_iter_mut().enumerate().with_min_len(64).for_each_init(Vec::new, |column, (bin, value)| {
            let mut median_of = |first: usize, step: usize| {
                column.clear();
                column.extend(powers[first * bins + bin..].iter().step_by(step * bins));
                median(column)
            };
            *value = match self {
                Self::Median => median_of(0, 1) / bias,
                Self::Mean => powers[bin..].iter().step_by(bins).sum::<f64>() / count as f64,
                Self::MedianMean => (median_of(0, 2) / even_bias + median_of(1, 2) / odd_bias) / 2.0,
            };
        });
        Ok(values)
    }
}

/// The values are not negative, so their bits sort as they do.
fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    let (below, &mut middle, _) = values.select_nth_unstable_by_key(count / 2, |value| value.to_bits());
    if count % 2 == 1 { middle } else { (below.iter().copied().fold(0.0, f64::max) + middle) / 2.0 }
}

/// The expected median of so many exponential variables of mean 1. From 1,000 on, PyCBC takes the limit.
fn median_bias(count: usize) -> f64 {
    match count {
        ..1000 => 1.0 - (2..count).step_by(2).map(|even| 1.0 / (even * (even + 1)) as f64).sum::<f64>(),
        _ => std::f64::consts::LN_2,
    }
}
