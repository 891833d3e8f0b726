//! The launch of `cl/network/resample.cl`.

use super::grid::{Grid, Operand, with_types};
use super::plan::Plan;
use crate::driver::Prepared;
use crate::network::graph::operation::{Resample, Tap};
use crate::{Device, DeviceArray, Result};

/// `taps` are those of `resample`, on the device.
pub(super) fn prepare(
    device: &Device,
    plan: Plan,
    (resample, taps): (&Resample, &DeviceArray<Tap>),
    input: Operand<'_>,
    output: Operand<'_>,
) -> Result<Prepared> {
    let (from, [outer, to, inner]) = (input.view.shape[1], [0, 1, 2].map(|axis| output.view.shape[axis]));
    let grid = Grid::new(device.properties(), plan, [outer * to, inner], usize::MAX, resample.per_output);
    let source =
        with_types(grid.source(cl_file!("network/resample.cl")), input, output).define("TAPS", resample.per_output);
    let [from, to, inner, vectors, run] = [from, to, inner, grid.vectors, grid.run].map(|count| count as u32);
    let arguments = args![output.memory, input.memory, taps, resample.fill, from, to, inner, vectors, run];
    grid.prepare(device, &source, "resample_values", arguments)
}
