//! Measured amplitudes, with their sigmas and the free set.

use crate::Result;

/// One amplitude for each reflection, with Friedel mates merged.
#[derive(Clone, Debug, PartialEq)]
pub struct Observations {
    indices: Vec<[i32; 3]>,
    amplitudes: Vec<f64>,
    sigmas: Option<Vec<f64>>,
    free: Vec<bool>,
}

impl Observations {
    /// Positive amplitudes at these indices, all in the work set.
    pub fn new(indices: Vec<[i32; 3]>, amplitudes: Vec<f64>) -> Result<Self> {
        ensure_positive(&indices, &amplitudes, "amplitude")?;
        Ok(Self { free: vec![false; indices.len()], indices, amplitudes, sigmas: None })
    }

    /// Sets each amplitude's standard uncertainty.
    pub fn with_sigmas(self, sigmas: Vec<f64>) -> Result<Self> {
        ensure_positive(&self.indices, &sigmas, "sigma")?;
        Ok(Self { sigmas: Some(sigmas), ..self })
    }

    /// Sets which reflections are in the free set.
    pub fn with_free(self, free: Vec<bool>) -> Result<Self> {
        let count = self.indices.len();
        ensure_input!(free.len() == count, "{count} reflections need as many free flags, but have {}", free.len());
        Ok(Self { free, ..self })
    }

    /// The Miller indices.
    pub fn indices(&self) -> &[[i32; 3]] {
        &self.indices
    }

    /// F_obs for each reflection.
    pub fn amplitudes(&self) -> &[f64] {
        &self.amplitudes
    }

    /// The amplitudes' standard uncertainties, if they are known.
    pub fn sigmas(&self) -> Option<&[f64]> {
        self.sigmas.as_deref()
    }

    /// Whether each reflection is in the free set.
    pub fn free(&self) -> &[bool] {
        &self.free
    }
}

fn ensure_positive(indices: &[[i32; 3]], values: &[f64], what: &str) -> Result<()> {
    let count = indices.len();
    ensure_input!(values.len() == count, "{count} reflections need as many {what}s, but have {}", values.len());
    for (hkl, value) in indices.iter().zip(values) {
        ensure_input!(value.is_finite() && *value > 0.0, "the {what} of {hkl:?} must be positive, but is {value}");
    }
    Ok(())
}
