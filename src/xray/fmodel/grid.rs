//! Grids over the unit cell that fit its symmetry.

use bytemuck::{Pod, Zeroable};

use crate::driver::DeviceStruct;
use crate::fft::next_length;
use crate::xray::symmetry::crystal::Crystal;
use crate::{Device, DeviceArray, Real, Result};

/// The 3-D transforms take no more.
const MOST_ON_AXIS: i32 = 4096;

/// `Size` of `cl/fmodel/reflection.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Size(pub(super) [i32; 3]);

impl DeviceStruct for Size {}

impl Size {
    /// The smallest grid with points under `spacing` apart that the operations map onto itself, and that has an FFT.
    /// Its counts are even, as other programs' transforms need.
    pub(super) fn fitting(crystal: &Crystal, spacing: f64) -> Result<Self> {
        let operations = crystal.space_group().operations();
        let are_linked = |i: usize, j: usize| {
            i == j || operations.iter().any(|own| own.rotation[i][j] != 0 || own.rotation[j][i] != 0)
        };
        let points = |axis: usize| {
            let linked = || (0..3).filter(move |&j| (0..3).any(|k| are_linked(axis, k) && are_linked(k, j)));
            let shifts = || linked().flat_map(|j| operations.iter().map(move |own| own.translation()[j]));
            let divides = |parts: &usize| shifts().all(|shift| (shift * *parts as f64 + 1e-6).fract() < 2e-6);
            // An origin that is shifted by an odd fraction fits no grid, and the mask is then nearly symmetric.
            let step = [2, 4, 6, 8, 12, 24].into_iter().find(divides).unwrap_or(2);
            let longest = linked().map(|j| crystal.cell().lengths()[j]).fold(0.0, f64::max);
            let length = next_length(((longest / spacing) as usize / step).saturating_add(1))?;
            i32::try_from(length * step).ok()
        };
        let size = [0, 1, 2].map(|axis| points(axis).unwrap_or(i32::MAX));
        ensure_input!(
            size.iter().all(|&points| points <= MOST_ON_AXIS)
                && size.map(i64::from).iter().product::<i64>() <= i32::MAX.into(),
            "the cell {} is too large for a grid of {spacing:.3} Å; raise the mask's spacing, or lower a map's \
             sample rate",
            crystal.cell()
        );
        Ok(Self(size))
    }

    pub(super) fn shape(self) -> [usize; 3] {
        self.0.map(|points| points as usize)
    }
}

/// The rows of (R | t) of every operation.
pub(super) fn upload_operations<T: Real>(device: &Device, crystal: &Crystal) -> Result<DeviceArray<T>> {
    let rows = crystal
        .space_group()
        .operations()
        .iter()
        .flat_map(|own| own.real_rotation().into_iter().zip(own.translation()));
    DeviceArray::from_host(device, &Vec::from_iter(rows.flat_map(|([x, y, z], t)| [x, y, z, t].map(T::from_f64))))
}
