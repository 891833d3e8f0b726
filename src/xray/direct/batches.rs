//! Cuts the reflections into parts of bounded size, and lays each part's runs out in tiles.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};
use rayon::slice::ParallelSliceMut;

use super::images::scratch_reals;
use super::plan::Method;
use super::problem::{MOST_POINTS, Present, Problem, mates};
use super::programs::{Tiling, splits_indices};
use super::runs::{Place, Run, Shape, stride, turned};
use super::upload::split;
use crate::driver::{DeviceStruct, index_u32};
use crate::xray::symmetry::matrix::{Matrix, apply, dot, transpose};
use crate::{Device, Real, Result};

/// A point takes up to this many reals in a part's largest array: four for each slot, and runs leave slots empty.
const POINT_REALS: usize = 16;

/// `Tile` of `cl/xray/layout.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tile {
    pub(super) first_slot: u32,
    pub(super) arm: u32,
    band: u32,
    start: u32,
}

impl DeviceStruct for Tile {}

/// `Link` of `cl/xray/layout.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Link {
    pub(crate) index: u32,
    pub(crate) phase: u32,
}

impl DeviceStruct for Link {}

/// Some reflections, and the runs that hold their mates.
#[derive(Default)]
pub(crate) struct Part<T> {
    /// Their places in the caller's list.
    pub(super) outputs: Vec<u32>,
    /// To the slots, as [operation][reflection].
    pub(super) links: Vec<Link>,
    pub(super) tiles: Vec<Tile>,
    pub(super) centres: Vec<T>,
    /// Where each band of a product begins.
    pub(super) starts: Vec<u32>,
    /// Those that fill up a tile included, but for the plain method.
    pub(crate) runs: usize,
    pub(super) slots: usize,
}

/// Hands over one part after the other, so that the host too holds only one.
pub(super) fn map_parts<T: Real, R>(
    device: &Device,
    problem: &Problem,
    tiling: &Tiling,
    mut take: impl FnMut(Part<T>) -> Result<R>,
) -> Result<Vec<R>> {
    let plan = tiling.plan;
    let most_points = (scratch_reals::<T>(device, usize::MAX) / POINT_REALS).clamp(1, MOST_POINTS);
    let axes = turned(problem.crystal.cell().reciprocal_axes(), plan.axis);
    let mut finish = |outputs, (runs, places): (Vec<Run>, Vec<Place>), phases: Vec<u32>| {
        let mut part = Part { outputs, ..Part::default() };
        let first_slots = part.lay_out(&runs, tiling, &axes, splits_indices::<T>(problem))?;
        let link = |(place, phase): (&Place, u32)| Link {
            index: first_slots[place.run as usize] + u32::from(place.point) * tiling.tile as u32,
            phase: 2 * phase + u32::from(place.is_mirrored),
        };
        part.links = places.iter().zip(phases).map(link).collect();
        take(part)
    };

    match &problem.present {
        Present::Points(points) => {
            let part = |(points, first): (&[[f64; 3]], u32)| {
                let runs = points.iter().map(|&point| Run { centre: turned(point, plan.axis), arm: 1, start: 0 });
                let places = (0..points.len() as u32).map(|run| Place { run, ..Place::default() });
                finish(
                    (first..).take(points.len()).collect(),
                    (runs.collect(), places.collect()),
                    vec![0; points.len()],
                )
            };
            points.chunks(most_points).zip((0..).step_by(most_points)).map(part).collect()
        }
        Present::Indices(present) => {
            let symmetry = problem.symmetry(plan.images);
            let stride = stride(plan.axis, &symmetry.centrings);
            let shape = Shape { method: plan.method, axis: plan.axis, stride, arm: plan.arm() };
            let mut sorted = present.clone();
            sorted.par_sort_unstable_by_key(|&(hkl, output)| (shape.key(hkl), output));
            let part = |reflections: &[([i32; 3], u32)]| {
                let (points, phases): (Vec<_>, _) = mates(reflections, &symmetry.on_reflections).unzip();
                finish(reflections.iter().map(|&(_, output)| output).collect(), shape.cover(&points), phases)
            };
            sorted.chunks((most_points / symmetry.on_reflections.len()).max(1)).map(part).collect()
        }
    }
}

impl<T: Real> Part<T> {
    /// Tiles runs of one band and like length together, the longest first. Returns each run's first slot.
    fn lay_out(&mut self, runs: &[Run], tiling: &Tiling, axes: &Matrix, splits_indices: bool) -> Result<Vec<u32>> {
        let mut order: Vec<usize> = (0..runs.len()).collect();
        order.sort_by_key(|&run| (runs[run].start, Reverse(runs[run].arm)));
        let (is_plain, planes) = (tiling.plan.method == Method::Plain, if splits_indices { 8 } else { 5 });
        let mut first_slots = vec![0; runs.len()];
        for band in order.chunk_by(|&a, &b| runs[a].start == runs[b].start) {
            let start = runs[band[0]].start;
            for members in band.chunks(tiling.tile) {
                let (arm, first) = (runs[members[0]].arm.next_multiple_of(tiling.grain()), self.centres.len());
                let first_slot = self.slots as u32;
                self.tiles.push(Tile { first_slot, arm: arm as u32, band: self.starts.len() as u32, start });
                self.centres.resize(first + planes * tiling.tile, T::zero());
                for (lane, &run) in members.iter().enumerate() {
                    first_slots[run] = first_slot + lane as u32;
                    for (plane, value) in centre_record(runs[run].centre, axes).into_iter().take(planes).enumerate() {
                        self.centres[first + plane * tiling.tile + lane] = value;
                    }
                }
                self.runs += if is_plain { members.len() } else { tiling.tile };
                self.slots += tiling.tile * if is_plain { 1 } else { 2 * arm };
                // A slot's four totals are indexed with 32 bits.
                index_u32(4 * self.slots, "the number of partial sums")?;
            }
            self.starts.push(start);
        }
        Ok(first_slots)
    }
}

/// The fields from `H` to `L_LOW` in `cl/xray/layout.h`.
fn centre_record<T: Real>(centre: [f64; 3], axes: &Matrix) -> [T; 8] {
    let (([h, k, l], [h_low, k_low, l_low]), vector) = (split(centre), apply(&transpose(axes), centre));
    [h, k, l, T::from_f64(dot(vector, vector)), T::from_f64(2.0 * dot(vector, axes[2])), h_low, k_low, l_low]
}
