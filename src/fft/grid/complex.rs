//! The transform of a complex grid.

use std::marker::PhantomData;

use ndarray::{Dimension, Ix3};
use num_complex::Complex;

use super::axes::{Axis, Builder, Kind};
use super::plan::{Plan3d, candidates, check_shape, general_source};
use crate::base::{Permit, no_operand};
use crate::driver::{AnyInput, Sealed, Source, Staged};
use crate::fft::settings::Direction;
use crate::{Algorithm, ArrayInput, Base, Device, DeviceArray, Pinned, Properties, Real, Result};

/// The Fourier transform of a complex 3-D grid in precision `T`, not normalised. It is pinned to the grid's shape,
/// whose lengths have only the factors 2, 3, 5 and 7. It holds one grid on the device.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fft3d<T: Real = f32>(PhantomData<T>);

impl<T: Real> Fft3d<T> {
    /// The transform, which has no settings.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T: Real> Base<Pinned<Fft3d<T>>> {
    /// Transforms a grid of the pinned shape along all its axes. The input is not changed.
    pub fn run<'a, D: Dimension + 'a>(
        &mut self,
        input: impl Into<ArrayInput<'a, Complex<T>, D>>,
        direction: Direction,
    ) -> Result<&DeviceArray<Complex<T>, Ix3>> {
        self.launch((input.into().into_dyn(), direction))
    }
}

pub struct Workspace<T: Real> {
    rows: Axis<T>,
    columns: [Axis<T>; 2],
    output: DeviceArray<Complex<T>, Ix3>,
}

impl<T: Real> Sealed for Fft3d<T> {}

impl<T: Real> Algorithm for Fft3d<T> {
    no_operand!();

    type Shape<'a> = [usize; 3];
    type Plan = Plan3d;
    type Problem = [usize; 3];
    type Workspace = Workspace<T>;
    type Input<'a> = (AnyInput<'a, Complex<T>>, Direction);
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
            rows: builder.rows(Kind::Rows, *shape)?,
            columns: builder.columns(*shape)?,
            output: DeviceArray::uninit(device, *shape)?,
        })
    }

    fn launch<'w>(
        &self,
        (): &(),
        shape: &[usize; 3],
        Workspace { rows, columns: [first, second], output }: &'w mut Workspace<T>,
        (input, direction): Self::Input<'_>,
    ) -> Result<Self::Output<'w>> {
        let grid = output.memory_mut();
        let input = Staged::or_copied_to(grid, input, shape, "the input")?;
        // SAFETY: the input and the output have the pinned shape.
        unsafe {
            rows.launch(grid, input.as_deref(), direction)?;
            second.launch_in_place(grid, direction)?;
            first.launch_in_place(grid, direction)?;
        }
        Ok(output)
    }
}
