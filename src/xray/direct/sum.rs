//! Launches the kernels that compute F.
//!
//! Reflections go a batch at a time and images a slab at a time, which bounds the memory and the length of a launch.

use bytemuck::{Pod, Zeroable};
use num_complex::Complex;

use super::batches::{Batch, Layout, MateOrder, batches};
use super::images::{Images, scratch_reals, slab_limit};
use super::method::Method;
use super::problem::Problem;
use super::programs::Tiling;
use super::segments::{Limits, Segment, Slab, cut_into_slabs};
use super::subset::Subset;
use super::upload::Loaded;
use crate::driver::{Argument, DeviceStruct, Kernel, Memory, Pacer};
use crate::{Device, DeviceArray, Real, Result};

/// The budget for the segments' sums and the slots' totals, unless one segment needs more.
const SUMS_BYTES: usize = 160 << 20;
/// The budget for a product's table of axial factors.
const TABLE_BYTES: usize = 32 << 20;
/// The slots that keep one compute unit busy. With fewer, each slot's segments are added in several partial sums.
const BUSY_SLOTS: usize = 256;

/// `Sizes` of `cl/xray/form_factors.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Sizes {
    slots: u32,
    runs: u32,
    first_segment: u32,
    segment_count: u32,
    partial_sums: u32,
    gaussians: u32,
}

impl DeviceStruct for Sizes {}

/// The sum over one subset of the atoms.
pub(super) struct SubsetSum<T: Real> {
    pub(super) subset: Subset<T>,
    limits: Limits,
    tabulate: Kernel,
    sum: Kernel,
    apply_form_factors: Kernel,
    gather: Kernel,
    partial_sums: usize,
    batches: Vec<Batch<T>>,
    slabs: Vec<Slab>,
    images: Images<T>,
    segments: DeviceArray<Segment>,
    table: DeviceArray<T>,
    sums: DeviceArray<T>,
    totals: DeviceArray<T>,
}

impl<T: Real> SubsetSum<T> {
    pub(super) fn new(device: &Device, problem: &Problem, subset: Subset<T>) -> Result<Self> {
        let plan = subset.plan;
        let (properties, per_atom) = (device.properties(), problem.images_per_atom(plan.images));
        let tiling = Tiling::for_sum(properties, plan);
        let batches = batches(device, problem, &tiling, MateOrder::ByReflection)?;
        let largest = |size: &dyn Fn(&Layout<T>) -> usize| batches.iter().map(|b| size(&b.layout)).max().unwrap_or(1);
        let (slots, l_ranges) = (largest(&|layout| layout.slots), largest(&|layout| layout.l_starts.len()));
        let table_reals = if plan.method == Method::Product { l_ranges * plan.run } else { 0 };

        let max_images = slab_limit::<T>(device, largest(&|layout| plan.method.cost(layout.runs, layout.slots / 2)))
            .min((scratch_reals::<T>(device, TABLE_BYTES) / table_reals.max(1)).max(1));
        // The totals take the room of two segments.
        let max_segments = (scratch_reals::<T>(device, SUMS_BYTES) / (2 * slots)).max(3) - 2;
        let budget = Limits {
            segment_images: plan.segment.min(max_images),
            slab_images: max_images,
            slab_segments: max_segments,
        };
        let slabs = cut_into_slabs(subset.counts(), per_atom, budget).1;
        let slab_segments = slabs.iter().map(|slab| slab.segments.len()).max().unwrap_or(1);
        let slab_images = slabs.iter().map(|slab| slab.images.len()).max().unwrap_or(1);
        let limits = Limits { segment_images: budget.segment_images.min(slab_images), slab_images, slab_segments };
        let most_segments = cut_into_slabs(&subset.largest_counts(), per_atom, limits).0.len();
        let partial_sums = (BUSY_SLOTS * properties.compute_units / slots).clamp(1, slab_segments.isqrt());

        let (name, file) = match plan.method {
            Method::Plain => ("sum_plain", cl_file!("xray/sum_plain.cl")),
            _ => ("sum_runs", cl_file!("xray/sum_runs.cl")),
        };
        let source =
            tiling.source::<T>(properties, problem, subset.is_anisotropic, &[file, cl_file!("xray/form_factors.cl")]);
        let (program, images) = (device.compile(&source)?, Images::new(device, problem, &subset, slab_images)?);
        let mut sum = Self {
            subset,
            limits,
            tabulate: images.general.loose_kernel("tabulate_images")?,
            sum: program.kernel(name, tiling.group_size)?,
            apply_form_factors: program.loose_kernel("apply_form_factors")?,
            gather: images.general.loose_kernel("gather_factors")?,
            partial_sums,
            batches,
            slabs: Vec::new(),
            images,
            segments: DeviceArray::uninit(device, most_segments)?,
            table: DeviceArray::uninit(device, slab_images * table_reals)?,
            sums: DeviceArray::uninit(device, slab_segments * 2 * slots)?,
            totals: DeviceArray::zeros(device, partial_sums * 4 * slots)?,
        };
        sum.cut().map(|()| sum)
    }

    /// Cuts the subset's present entries into slabs.
    fn cut(&mut self) -> Result<()> {
        let segments;
        (segments, self.slabs) = cut_into_slabs(self.subset.counts(), self.images.per_atom, self.limits);
        self.segments.memory_mut().write_at(0, &segments)
    }

    /// Writes F or adds to it, except at systematic absences. `factors` needs an element for each pinned reflection.
    pub(super) fn run(
        &mut self,
        loaded: &Loaded<T>,
        factors: &mut Memory<Complex<T>>,
        accumulates: bool,
    ) -> Result<()> {
        if self.subset.renew(loaded)? {
            self.cut()?;
        }
        let mut pacer = Pacer::default();
        for batch in 0..self.batches.len() {
            for slab in 0..self.slabs.len() {
                pacer.before(factors.device(), self.batches[batch].layout.slots * self.slabs[slab].images.len())?;
                self.add_slab(loaded, batch, slab)?;
            }
            let Batch { mates, indices, layout } = &self.batches[batch];
            let (count, operations) = (indices.len() as u32, (mates.len() / indices.len()) as u32);
            let (centrings, slots, rows) = (self.images.centrings, layout.slots as u32, self.partial_sums as u32);
            let arguments = args![
                &mut *factors,
                indices,
                count,
                mates,
                operations,
                centrings,
                &self.totals,
                slots,
                rows,
                u32::from(accumulates)
            ];
            // SAFETY: the mates point at the batch's slots, and the indices into `factors`.
            unsafe { self.gather.launch_items(indices.len(), arguments) }?;
        }
        Ok(())
    }

    /// Makes a slab's images, and adds their terms to a batch's totals.
    fn add_slab(&mut self, loaded: &Loaded<T>, batch: usize, slab: usize) -> Result<()> {
        let Self { table, sums, totals, subset, .. } = self;
        let plan = subset.plan;
        let (Layout { tiles, centres, l_starts, runs, slots }, slab) = (&self.batches[batch].layout, &self.slabs[slab]);
        self.images.expand(loaded, subset, slab.images.clone())?;
        let (images, lattice, segments) = (&self.images.records, self.images.lattice, &self.segments);
        let (image_count, vectors) = (slab.images.len() as u32, runs.div_ceil(plan.width));
        let sizes = Sizes {
            slots: *slots as u32,
            runs: *runs as u32,
            first_segment: slab.segments.start,
            segment_count: slab.segments.len() as u32,
            partial_sums: self.partial_sums as u32,
            gaussians: loaded.structure.gaussians as u32,
        };
        let Sizes { slots, runs, first_segment: first, segment_count: count, .. } = sizes;

        if plan.method == Method::Product {
            let (steps, l_ranges) = (plan.max_steps(), l_starts.len());
            let arguments = args![&mut *table, images, l_starts, lattice, steps as u32, image_count, l_ranges as u32];
            // SAFETY: the table has room for the most ranges and the largest slab.
            unsafe { self.tabulate.launch_items(l_ranges * slab.images.len() * steps, arguments) }?;
        }
        let arguments: &[&dyn Argument] = match plan.method {
            Method::Plain => args![&mut *sums, slots, centres, runs, images, segments, first, count],
            _ => {
                args![&mut *sums, slots, centres, tiles, images, &*table, image_count, segments, first, count, lattice]
            }
        };
        // SAFETY: `sums` has room for the most slots and segments, segments lie in the slab, and runs fill whole tiles.
        unsafe { self.sum.launch_items(vectors * slab.segments.len(), arguments) }?;
        let arguments = args![totals, &*sums, centres, tiles, segments, &loaded.structure.form_factors, lattice, sizes];
        // SAFETY: `totals` has room for the most slots, and segments name loaded species.
        unsafe { self.apply_form_factors.launch_items(vectors * plan.run * self.partial_sums, arguments) }
    }
}
