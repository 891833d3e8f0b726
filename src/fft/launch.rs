//! A transform's kernels and arrays.

use ndarray::IxDyn;
use num_complex::Complex;

use super::passes::Passes;
use super::plan::Plan;
use super::{Direction, ENDS, Shape};
use crate::driver::{AnyInput, Memory, Staging};
use crate::{Device, DeviceArray, Real, Result};

pub struct Workspace<T: Real> {
    pub(super) launcher: Launcher<T>,
    pub(super) output: DeviceArray<Complex<T>, IxDyn>,
}

pub(super) struct Launcher<T: Real> {
    passes: Passes<T>,
    staging: Staging<Complex<T>>,
}

impl<T: Real> Launcher<T> {
    pub(super) fn new(device: &Device, shape: &Shape, plan: &Plan) -> Result<Self> {
        Ok(Self {
            passes: Passes::new(device, shape.length.max(1), shape.rows.unwrap_or(1), plan, ENDS)?,
            staging: Staging::new(device, &shape.axes())?,
        })
    }

    /// `output` has as many elements as the input.
    pub(super) fn run(
        &mut self,
        shape: &Shape,
        input: AnyInput<'_, Complex<T>>,
        direction: Direction,
        output: &mut Memory<Complex<T>>,
    ) -> Result<()> {
        // One series may come with one axis or with two.
        let axes = [shape.rows.unwrap_or(1), shape.length];
        let is_single = axes[0] == 1 && input.shape().len() == 1;
        let input = self.staging.on_device(input, &axes[usize::from(is_single)..], "the input")?;
        let rows = if shape.length == 0 { 0 } else { axes[0] };
        let sign = if direction == Direction::Forward { -T::one() } else { T::one() };
        // SAFETY: the input and the output have the size that the passes were made for.
        unsafe { self.passes.launch(rows, output, input, args![sign]) }
    }
}
