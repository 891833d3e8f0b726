//! Special positions whose coordinates were rounded: 1/3, 2/3 written as `0.33 0.67`, or x, 2x as `0.21 0.43`.

use crate::xray::model::site::{shift_to_image, site_group};
use crate::xray::{Crystal, Operation};

/// Rounding moves a special position at most this far from its images, in Å.
pub(super) const FARTHEST_IMAGE: f64 = 0.5;

/// What the digits of a site's coordinates leave open.
#[derive(Clone, Copy)]
pub(super) struct Rounding {
    site: [f64; 3],
    /// The site, with each coordinate replaced by the twelfth or eighth that it may have been rounded or cut from.
    fractions: [f64; 3],
    /// The largest error of each coordinate.
    errors: [f64; 3],
}

impl Rounding {
    /// Only coordinates with two or three decimals and no uncertainty count as rounded.
    pub(super) fn as_written(texts: [&str; 3], site: [f64; 3]) -> Self {
        let decimals = |text: &str| text.split_once('.').map_or(0, |(_, digits)| digits.len());
        Self::new(site, texts.map(|text| (if text.contains(['(', 'e', 'E']) { 0 } else { decimals(text) }, 0.0)))
    }

    /// Trailing zeros count as padding, as in `0.3300`, and a standard uncertainty as an error, as in `0.33(1)`.
    pub(super) fn at_most(texts: [&str; 3], site: [f64; 3]) -> Self {
        let precision = |text: &str| {
            let (number, uncertainty) = text.trim_end_matches(')').split_once('(').unwrap_or((text, ""));
            let digits = number.split_once('.').map_or("", |(_, digits)| digits);
            let uncertainty = uncertainty.parse::<f64>().unwrap_or(0.0) * 0.1f64.powi(digits.len() as i32);
            (digits.trim_end_matches('0').len().max(2), uncertainty)
        };
        Self::new(site, texts.map(precision))
    }

    /// From each coordinate's number of decimals and its uncertainty.
    fn new(site: [f64; 3], precisions: [(usize, f64); 3]) -> Self {
        let mut rounding = Self { site, fractions: site, errors: precisions.map(|(_, uncertainty)| uncertainty) };
        for (i, (decimals, _)) in precisions.into_iter().enumerate().filter(|(_, (n, _))| (2..=3).contains(n)) {
            let (value, scale) = (site[i], 10f64.powi(decimals as i32));
            let is_source =
                |exact: &f64| [(exact * scale).round(), (exact * scale).trunc()].contains(&(value * scale).round());
            let fraction = [12.0, 8.0].into_iter().map(|parts| (value * parts).round() / parts).find(is_source);
            (rounding.fractions[i], rounding.errors[i]) =
                (fraction.unwrap_or(value), rounding.errors[i].max(0.5 / scale));
        }
        rounding
    }

    /// The site symmetry, if images coincide that rounding may have separated, or that are within `radius` Å.
    pub(super) fn group(&self, crystal: &Crystal, radius: f64) -> Vec<Operation> {
        let is_explained = |operation: &Operation| {
            let (shift, rotation) = (shift_to_image(operation, self.site), operation.rotation());
            let error = |i: usize, j: usize| f64::from(rotation[i][j] - i32::from(i == j)).abs() * self.errors[j];
            (0..3).all(|i| shift[i].abs() <= (0..3).map(|j| error(i, j)).sum::<f64>() + 1e-9)
        };
        let mut images = crystal.near_images(self.site, FARTHEST_IMAGE);
        images.retain(|image| image.distance < radius || is_explained(&image.operation));
        if self.fractions != self.site {
            images.extend(crystal.near_images(self.fractions, radius));
        }
        site_group(&images)
    }
}
