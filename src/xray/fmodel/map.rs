//! A map over the unit cell from its coefficients.

use ndarray::Ix3;
use num_complex::Complex;

use super::grid::{Size, upload_operations};
use super::kernels::{Kernels, groups_for};
use super::shells::Shells;
use crate::fft::RealFft3d;
use crate::xray::symmetry::crystal::Crystal;
use crate::{Base, Device, DeviceArray, Real, Result};

/// There is a coefficient for each of the shells' reflections. The points are under d_min / `sample_rate` apart.
pub(super) fn synthesise<T: Real>(
    device: &Device,
    crystal: &Crystal,
    shells: &Shells<T>,
    coefficients: &DeviceArray<Complex<T>>,
    sample_rate: f64,
) -> Result<DeviceArray<T, Ix3>> {
    ensure_input!(
        sample_rate >= 2.0 && sample_rate.is_finite(),
        "a map needs a sample rate of at least 2 points in d_min, but has {sample_rate}"
    );
    // The margin keeps the highest index below half the points, whatever the rounding.
    let size = Size::fitting(crystal, shells.d_min() / sample_rate * (1.0 - 1e-9))?;
    let ([a, b, c], count) = (size.shape(), shells.reflections.len());
    let mut transform = Base::new(device, RealFft3d::<T>::new())?.pin(size.shape())?;
    let mut spectrum = DeviceArray::<Complex<T>, Ix3>::zeros(device, [a, b, c / 2 + 1])?;
    let (mut expand, operations) =
        (Kernels::new::<T>(device)?.get("expand_coefficients")?, upload_operations::<T>(device, crystal)?);
    let (operation_count, inverse_volume) =
        (operations.len() as u32 / 12, T::from_f64(crystal.cell().volume().recip()));
    let arguments = args![
        &mut spectrum,
        coefficients,
        &shells.reflections,
        count as u32,
        &operations,
        operation_count,
        size,
        inverse_volume
    ];
    // SAFETY: no index reaches half the points of its axis.
    unsafe { expand.launch(groups_for(&expand, count), arguments) }?;
    transform.complex_to_real(&spectrum)?.try_clone()
}
