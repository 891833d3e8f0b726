//! The transforms between a real grid and half of its spectrum.

use std::marker::PhantomData;

use ndarray::{Dimension, Ix3};
use num_complex::Complex;

use super::axes::{Axis, Builder, Kind};
use super::plan::{Plan3d, candidates, check_shape, general_source};
use crate::base::{Permit, no_operand};
use crate::driver::{AnyInput, Sealed, Source, Staged};
use crate::fft::settings::Direction::{Forward, Inverse};
use crate::{Algorithm, ArrayInput, Base, Device, DeviceArray, Pinned, Properties, Real, Result};

/// The Fourier transform of a real 3-D grid in precision `T`, and its inverse. Neither is normalised.
///
/// It is pinned to the real grid's shape `[n0, n1, n2]`, whose lengths have only the factors 2, 3, 5 and 7. The
/// spectrum has the shape `[n0, n1, n2 / 2 + 1]`. It holds one grid and one spectrum on the device.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RealFft3d<T: Real = f32>(PhantomData<T>);

impl<T: Real> RealFft3d<T> {
    /// The transform, which has no settings.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T: Real> Base<Pinned<RealFft3d<T>>> {
    /// The forward transform of a real grid, as NumPy's `rfftn`. The input is not changed.
    pub fn real_to_complex<'a, D: Dimension + 'a>(
        &mut self,
        input: impl Into<ArrayInput<'a, T, D>>,
    ) -> Result<&DeviceArray<Complex<T>, Ix3>> {
        self.launch(input.into().into_dyn())
    }

    /// The inverse transform of a spectrum, as NumPy's `irfftn` times the number of points. The input is not changed.
    pub fn complex_to_real<'a, D: Dimension + 'a>(
        &mut self,
        input: impl Into<ArrayInput<'a, Complex<T>, D>>,
    ) -> Result<&DeviceArray<T, Ix3>> {
        let Workspace { to_real, columns: [first, second], grid, spectrum, .. } = &mut self.state.workspace;
        let spectrum = spectrum.memory_mut();
        let input = Staged::or_copied_to(spectrum, input.into(), &halved(self.state.problem), "the input")?;
        // SAFETY: the input has the spectrum's shape.
        unsafe {
            first.launch(spectrum, input.as_deref(), Inverse)?;
            second.launch_in_place(spectrum, Inverse)?;
            to_real.launch(grid.memory_mut(), Some(spectrum), Inverse)?;
        }
        Ok(grid)
    }
}

/// The shape of a real grid's spectrum.
fn halved([n0, n1, n2]: [usize; 3]) -> [usize; 3] {
    [n0, n1, n2 / 2 + 1]
}

pub struct Workspace<T: Real> {
    from_real: Axis<T>,
    to_real: Axis<T>,
    columns: [Axis<T>; 2],
    grid: DeviceArray<T, Ix3>,
    spectrum: DeviceArray<Complex<T>, Ix3>,
}

impl<T: Real> Sealed for RealFft3d<T> {}

impl<T: Real> Algorithm for RealFft3d<T> {
    no_operand!();

    type Shape<'a> = [usize; 3];
    type Plan = Plan3d;
    type Problem = [usize; 3];
    type Workspace = Workspace<T>;
    type Input<'a> = AnyInput<'a, T>;
    type Output<'w> = &'w DeviceArray<Complex<T>, Ix3>;

    fn source(&self, device: &Properties) -> Result<Source> {
        Ok(general_source::<T>(device))
    }

    fn problem(&self, (): &(), shape: [usize; 3]) -> Result<[usize; 3]> {
        check_shape(shape)
    }

    fn plans(&self, device: &Properties, &shape: &[usize; 3]) -> Vec<Plan3d> {
        candidates::<T>(device, shape)
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        (): &(),
        shape: &[usize; 3],
        plan: &Plan3d,
    ) -> Result<Workspace<T>> {
        let builder = Builder::new::<T>(device, *shape, *plan)?;
        Ok(Workspace {
            from_real: builder.rows(Kind::FromReal, *shape)?,
            to_real: builder.rows(Kind::ToReal, *shape)?,
            columns: builder.columns(halved(*shape))?,
            grid: DeviceArray::uninit(device, *shape)?,
            spectrum: DeviceArray::uninit(device, halved(*shape))?,
        })
    }

    fn launch<'w>(
        &self,
        (): &(),
        shape: &[usize; 3],
        Workspace { from_real, columns: [first, second], grid, spectrum, .. }: &'w mut Workspace<T>,
        input: Self::Input<'_>,
    ) -> Result<Self::Output<'w>> {
        let input = Staged::or_copied_to(grid.memory_mut(), input, shape, "the input")?;
        // SAFETY: the input has the grid's shape.
        unsafe {
            from_real.launch(spectrum.memory_mut(), Some(input.as_deref().unwrap_or(grid.memory())), Forward)?;
            second.launch_in_place(spectrum.memory_mut(), Forward)?;
            first.launch_in_place(spectrum.memory_mut(), Forward)?;
        }
        Ok(spectrum)
    }
}
