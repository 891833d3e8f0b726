//! A model's values at each reflection.

use num_complex::Complex;

use crate::{Device, DeviceArray, Real, Result};

/// Arrays with an element for each observation, in their order. F_model = k_total (F_calc + k_mask F_mask).
#[derive(Debug)]
#[non_exhaustive]
pub struct Columns<T: Real> {
    /// The atoms' structure factors, in electrons.
    pub f_calc: DeviceArray<Complex<T>>,
    /// The mask's structure factors, in Å³; 0 beyond 3 Å.
    pub f_mask: DeviceArray<Complex<T>>,
    /// The solvent's density.
    pub k_mask: DeviceArray<T>,
    /// The isotropic scale times the anisotropic one.
    pub k_total: DeviceArray<T>,
    /// On the scale of the observations.
    pub f_model: DeviceArray<Complex<T>>,
    /// Luzzati's D, which mmtbx calls alpha.
    pub d: DeviceArray<T>,
    /// The variance of F about D F_model, over epsilon.
    pub beta: DeviceArray<T>,
    /// The figure of merit m.
    pub fom: DeviceArray<T>,
    /// The coefficients of [`Map::Density`](crate::xray::Map::Density).
    pub fwt: DeviceArray<Complex<T>>,
    /// The coefficients of [`Map::Difference`](crate::xray::Map::Difference).
    pub delfwt: DeviceArray<Complex<T>>,
    /// dT/dA + i dT/dB for the target T and F_calc = A + iB; 0 in the free set.
    pub by_f_calc: DeviceArray<Complex<T>>,
}

impl<T: Real> Columns<T> {
    /// Only `f_mask` is set, to the zeros of a model without solvent.
    pub(super) fn new(device: &Device, count: usize) -> Result<Self> {
        let (real, complex) = (|| DeviceArray::uninit(device, count), || DeviceArray::uninit(device, count));
        Ok(Self {
            f_calc: complex()?,
            f_mask: DeviceArray::zeros(device, count)?,
            k_mask: real()?,
            k_total: real()?,
            f_model: complex()?,
            d: real()?,
            beta: real()?,
            fom: real()?,
            fwt: complex()?,
            delfwt: complex()?,
            by_f_calc: complex()?,
        })
    }
}
