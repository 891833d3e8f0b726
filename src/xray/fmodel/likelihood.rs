//! Estimates the likelihood's parameters D and beta, as in `cl/fmodel/target.cl`.

use num_complex::Complex;

use super::columns::Columns;
use super::kernels::{Kernels, groups_for};
use super::shells::Shells;
use crate::driver::Kernel;
use crate::{DeviceArray, Real, Result};

pub(super) struct Likelihood<T: Real> {
    estimate: Kernel,
    smooth: Kernel,
    interpolate: Kernel,
    /// A pair of reals for each member of a bin.
    amplitudes: DeviceArray<Complex<T>>,
    /// A pair for each bin, before and after smoothing.
    bins: [DeviceArray<Complex<T>>; 2],
}

impl<T: Real> Likelihood<T> {
    pub(super) fn new(kernels: &Kernels, shells: &Shells<T>) -> Result<Self> {
        let pairs = |count| DeviceArray::uninit(kernels.device(), count);
        Ok(Self {
            estimate: kernels.get("estimate_errors")?,
            smooth: kernels.get("smooth_errors")?,
            interpolate: kernels.get("interpolate_errors")?,
            amplitudes: pairs(shells.members.len())?,
            bins: [pairs(shells.bins)?, pairs(shells.bins)?],
        })
    }

    /// Fills `d` and `beta` from the scaled model. Both arguments are those that this was made for.
    pub(super) fn run(&mut self, shells: &Shells<T>, columns: &mut Columns<T>) -> Result<()> {
        let Self { estimate, smooth, interpolate, amplitudes, bins: [raw, smoothed] } = self;
        let Columns { f_calc, f_mask, k_total, k_mask, d, beta, .. } = columns;
        let (Shells { reflections, members, .. }, bins) = (shells, shells.bins as u32);
        let model: &[_] = args![&*f_calc, &*f_mask, &*k_total, &*k_mask];
        // SAFETY: members are places among the reflections, and each reflection's number is one in the columns.
        unsafe {
            let arguments = args![&mut *raw, amplitudes, members, members.len() as u32, reflections];
            estimate.launch(shells.bins, &[arguments, model].concat())?;
            smooth.launch(1, args![&mut *smoothed, &*raw, bins])?;
            let arguments = args![d, beta, &*smoothed, bins, reflections, reflections.len() as u32];
            interpolate.launch(groups_for(interpolate, reflections.len()), arguments)
        }
    }
}
