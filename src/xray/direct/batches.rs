//! Cuts the reflections into batches of bounded size, and lays out each batch's runs in tiles on the device.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};
use rayon::slice::ParallelSliceMut;

use super::images::scratch_reals;
use super::method::Method;
use super::problem::{MAX_POINTS, Present, Problem, mates};
use super::programs::{Tiling, splits_indices};
use super::runs::{Position, Run, RunShape, permuted, stride};
use super::upload::split;
use crate::driver::{DeviceStruct, index_u32};
use crate::xray::symmetry::matrix::{Matrix, apply, dot, transpose};
use crate::{Device, DeviceArray, Real, Result};

/// The reals to allow for each mate in a batch's largest array. A slot takes four, and runs leave some slots empty.
const POINT_REALS: usize = 16;

/// `Tile` of `cl/xray/layout.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tile {
    first_slot: u32,
    steps: u32,
    l_range: u32,
    l_start: u32,
}

impl DeviceStruct for Tile {}

/// `Mate` of `cl/xray/layout.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Mate {
    index: u32,
    phase: u32,
}

impl DeviceStruct for Mate {}

/// How a batch lists its mates, and what its `indices` are.
#[derive(Clone, Copy)]
pub(super) enum MateOrder {
    /// As [operation][reflection], for the sum. `indices` has each reflection's index in the caller's list.
    ByReflection,
    /// Sorted by slot, for the gradients. `indices` has the offset of each slot's mates, and then their total.
    BySlot,
}

/// Some of the reflections, and the runs that hold their mates.
pub(super) struct Batch<T: Real> {
    pub(super) mates: DeviceArray<Mate>,
    pub(super) indices: DeviceArray<u32>,
    pub(super) layout: Layout<T>,
}

/// Runs in tiles.
pub(super) struct Layout<T: Real> {
    pub(super) tiles: DeviceArray<Tile>,
    pub(super) centres: DeviceArray<T>,
    /// The |l| at which each of a product's ranges begins.
    pub(super) l_starts: DeviceArray<u32>,
    /// Includes the runs that pad a tile, except with the plain method.
    pub(super) runs: usize,
    pub(super) slots: usize,
}

/// Makes and uploads one batch after the other, so that the host holds only one at a time.
pub(super) fn batches<T: Real>(
    device: &Device,
    problem: &Problem,
    tiling: &Tiling,
    order: MateOrder,
) -> Result<Vec<Batch<T>>> {
    let plan = tiling.plan;
    let max_points = (scratch_reals::<T>(device, usize::MAX) / POINT_REALS).clamp(1, MAX_POINTS);
    let upload = |outputs: Vec<u32>, (runs, positions): (Vec<Run>, Vec<Position>), phases: Vec<u32>| {
        let (layout, first_slots) = lay_out(device, problem, tiling, &runs)?;
        let mate = |(position, phase): (Position, u32)| Mate {
            index: first_slots[position.run as usize] + u32::from(position.point) * tiling.tile as u32,
            phase: 2 * phase + u32::from(position.is_friedel_mate),
        };
        let mates: Vec<_> = positions.into_iter().zip(phases).map(mate).collect();
        let (mates, indices) = match order {
            MateOrder::ByReflection => (mates, outputs),
            MateOrder::BySlot => sort_by_slot(&mates, &outputs, layout.slots),
        };
        let mates = DeviceArray::from_host(device, &mates)?;
        Ok(Batch { mates, indices: DeviceArray::from_host(device, &indices)?, layout })
    };

    match &problem.present {
        Present::Points(points) => {
            let batch = |(points, first): (&[[f64; 3]], u32)| {
                let runs = points.iter().map(|&point| Run { centre: permuted(point, plan.axis), steps: 1, l_start: 0 });
                let positions = (0..points.len() as u32).map(|run| Position { run, ..Position::default() });
                let outputs = (first..).take(points.len()).collect();
                upload(outputs, (runs.collect(), positions.collect()), vec![0; points.len()])
            };
            points.chunks(max_points).zip((0..).step_by(max_points)).map(batch).collect()
        }
        Present::Indices(present) => {
            let symmetry = problem.symmetry(plan.images);
            let stride = stride(plan.axis, &symmetry.centrings);
            let shape = RunShape { method: plan.method, axis: plan.axis, stride, max_steps: plan.max_steps() };
            let mut sorted = present.clone();
            sorted.par_sort_unstable_by_key(|&(hkl, output)| (shape.key(hkl), output));
            let batch = |reflections: &[([i32; 3], u32)]| {
                let (points, phases): (Vec<_>, _) = mates(reflections, &symmetry.on_reflections).unzip();
                upload(reflections.iter().map(|&(_, output)| output).collect(), shape.cover(&points), phases)
            };
            sorted.chunks((max_points / symmetry.on_reflections.len()).max(1)).map(batch).collect()
        }
    }
}

/// Makes tiles of runs with the same range of l and similar lengths, longest first. Also returns each run's first slot.
fn lay_out<T: Real>(
    device: &Device,
    problem: &Problem,
    tiling: &Tiling,
    runs: &[Run],
) -> Result<(Layout<T>, Vec<u32>)> {
    let axes = permuted(problem.crystal.cell().reciprocal_axes(), tiling.plan.axis);
    let (is_plain, fields) = (tiling.plan.method == Method::Plain, if splits_indices::<T>(problem) { 8 } else { 5 });
    let mut order: Vec<usize> = (0..runs.len()).collect();
    order.sort_by_key(|&run| (runs[run].l_start, Reverse(runs[run].steps)));
    let (mut tiles, mut centres, mut l_starts) = (Vec::new(), Vec::new(), Vec::new());
    let (mut first_slots, mut slots) = (vec![0; runs.len()], 0);
    for range in order.chunk_by(|&a, &b| runs[a].l_start == runs[b].l_start) {
        let (l_range, l_start) = (l_starts.len() as u32, runs[range[0]].l_start);
        l_starts.push(l_start);
        for members in range.chunks(tiling.tile) {
            let (steps, first) = (runs[members[0]].steps.next_multiple_of(tiling.step_multiple()), centres.len());
            tiles.push(Tile { first_slot: slots as u32, steps: steps as u32, l_range, l_start });
            centres.resize(first + fields * tiling.tile, T::zero());
            for (lane, &run) in members.iter().enumerate() {
                first_slots[run] = (slots + lane) as u32;
                for (field, value) in centre_record(runs[run].centre, &axes).into_iter().take(fields).enumerate() {
                    centres[first + field * tiling.tile + lane] = value;
                }
            }
            slots += tiling.tile * if is_plain { 1 } else { 2 * steps };
            // A slot's four totals are indexed with 32 bits.
            index_u32(4 * slots, "the number of partial sums")?;
        }
    }
    let layout = Layout {
        tiles: DeviceArray::from_host(device, &tiles)?,
        centres: DeviceArray::from_host(device, &centres)?,
        l_starts: DeviceArray::from_host(device, &l_starts)?,
        runs: if is_plain { runs.len() } else { tiles.len() * tiling.tile },
        slots,
    };
    Ok((layout, first_slots))
}

/// The fields from `H` to `L_LOW` in `cl/xray/layout.h`.
fn centre_record<T: Real>(centre: [f64; 3], axes: &Matrix) -> [T; 8] {
    let (([h, k, l], [h_low, k_low, l_low]), vector) = (split(centre), apply(&transpose(axes), centre));
    [h, k, l, T::from_f64(dot(vector, vector)), T::from_f64(2.0 * dot(vector, axes[2])), h_low, k_low, l_low]
}

/// A counting sort, which also returns the slots' offsets. Each mate then names its reflection, not its slot.
fn sort_by_slot(mates: &[Mate], outputs: &[u32], slots: usize) -> (Vec<Mate>, Vec<u32>) {
    let (mut sorted, mut offsets) = (vec![Mate::default(); mates.len()], vec![0u32; slots + 1]);
    mates.iter().for_each(|mate| offsets[mate.index as usize] += 1);
    (1..=slots).for_each(|slot| offsets[slot] += offsets[slot - 1]);
    for (mate, &output) in mates.iter().zip(outputs.iter().cycle()) {
        offsets[mate.index as usize] -= 1;
        sorted[offsets[mate.index as usize] as usize] = Mate { index: output, ..*mate };
    }
    (sorted, offsets)
}
