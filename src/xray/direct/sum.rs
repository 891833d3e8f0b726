//! The summation's kernels and arrays.
//!
//! Reflections go a part at a time and images a slab at a time, so that memory and the length of a launch stay bounded
//! whatever their numbers.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use num_complex::Complex;

use super::batches::{Link, Part, Tile, map_parts};
use super::images::{Images, scratch_reals, slab_limit};
use super::plan::{GROUP_SIZE, Method, Plan};
use super::problem::Problem;
use super::programs::Tiling;
use super::upload::Loaded;
use crate::driver::{DeviceStruct, Kernel};
use crate::{Device, DeviceArray, Real, Result};

/// For the segments' sums and the slots' totals, unless one segment needs more.
const SUMS_BYTES: usize = 160 << 20;
const TABLE_BYTES: usize = 32 << 20;
/// With fewer slots for each compute unit, the segments are added in several shares.
const BUSY_SLOTS: usize = 256;

/// `Segment` of `cl/xray/layout.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Segment {
    first: u32,
    count: u32,
    species: u32,
}

impl DeviceStruct for Segment {}

/// `Weighing` of `cl/xray/form_factors.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Weighing {
    slots: u32,
    runs: u32,
    first_segment: u32,
    segment_count: u32,
    shares: u32,
    gaussians: u32,
}

impl DeviceStruct for Weighing {}

struct Slab {
    images: Range<u32>,
    segments: Range<u32>,
}

/// A [`Part`] on the device.
struct Uploaded<T: Real> {
    outputs: DeviceArray<u32>,
    links: DeviceArray<Link>,
    tiles: DeviceArray<Tile>,
    centres: DeviceArray<T>,
    starts: DeviceArray<u32>,
    runs: usize,
    slots: usize,
}

pub(crate) struct Sum<T: Real> {
    tiling: Tiling,
    tabulate: Kernel,
    sum: Kernel,
    weigh: Kernel,
    gather: Kernel,
    centrings: u32,
    shares: usize,
    parts: Vec<Uploaded<T>>,
    slabs: Vec<Slab>,
    images: Images<T>,
    segments: DeviceArray<Segment>,
    table: DeviceArray<T>,
    sums: DeviceArray<T>,
    totals: DeviceArray<T>,
    pub(crate) factors: DeviceArray<Complex<T>>,
}

impl<T: Real> Sum<T> {
    pub(crate) fn new(device: &Device, loaded: &Loaded<T>, problem: &Problem, plan: &Plan) -> Result<Self> {
        let (properties, is_plain) = (device.properties(), plan.method == Method::Plain);
        let group_size = if plan.width > 1 { 1 } else { properties.group_size(GROUP_SIZE) };
        let tiling = Tiling { plan: *plan, tile: group_size * plan.width, group_size, width: plan.width };
        let parts = map_parts(device, problem, &tiling, |part: Part<T>| {
            Ok(Uploaded {
                outputs: DeviceArray::from_host(device, &part.outputs)?,
                links: DeviceArray::from_host(device, &part.links)?,
                tiles: DeviceArray::from_host(device, &part.tiles)?,
                centres: DeviceArray::from_host(device, &part.centres)?,
                starts: DeviceArray::from_host(device, &part.starts)?,
                runs: part.runs,
                slots: part.slots,
            })
        })?;
        let largest = |size: &dyn Fn(&Uploaded<T>) -> usize| parts.iter().map(size).max().unwrap_or(1);
        let slots = largest(&|part| part.slots);
        let table_reals =
            if plan.method == Method::Product { largest(&|part| part.starts.len()) * plan.run } else { 0 };

        let symmetry = problem.symmetry(plan.images);
        let counts = loaded.structure.members.values().map(|atoms| atoms.len() * symmetry.on_atoms.len());
        let most_images = slab_limit::<T>(device, largest(&|part| plan.method.cost(part.runs, part.slots / 2)))
            .min((scratch_reals::<T>(device, TABLE_BYTES) / table_reals.max(1)).max(1));
        let most_segments = (scratch_reals::<T>(device, SUMS_BYTES) / (2 * slots)).max(3) - 2;
        let (segments, slabs) = cut_into_slabs(counts, plan.segment.min(most_images), most_images, most_segments);
        let slab_segments = slabs.iter().map(|slab| slab.segments.len()).max().unwrap_or(1);
        let slab_images = slabs.iter().map(|slab| slab.images.len()).max().unwrap_or(1);
        let shares = (BUSY_SLOTS * properties.compute_units / slots).clamp(1, slab_segments.isqrt());

        let (name, file) = if is_plain {
            ("sum_plain", cl_file!("xray/sum_plain.cl"))
        } else {
            ("sum_runs", cl_file!("xray/sum_runs.cl"))
        };
        let program =
            device.compile(&tiling.source::<T>(properties, problem, &[file, cl_file!("xray/form_factors.cl")]))?;
        let images = Images::new(device, problem, plan, slab_images)?;
        Ok(Self {
            tiling,
            tabulate: images.general.loose_kernel("tabulate_images")?,
            sum: program.kernel(name, group_size)?,
            weigh: program.loose_kernel("weigh_sums")?,
            gather: images.general.loose_kernel("gather_factors")?,
            centrings: symmetry.centrings.len() as u32,
            shares,
            parts,
            slabs,
            images,
            segments: DeviceArray::from_host(device, &segments)?,
            table: DeviceArray::uninit(device, slab_images * table_reals)?,
            sums: DeviceArray::uninit(device, slab_segments * 2 * slots)?,
            totals: DeviceArray::zeros(device, shares * 4 * slots)?,
            // Absences are never written.
            factors: DeviceArray::zeros(device, problem.outputs)?,
        })
    }

    pub(crate) fn run(&mut self, loaded: &Loaded<T>) -> Result<&DeviceArray<Complex<T>>> {
        for part in 0..self.parts.len() {
            for slab in 0..self.slabs.len() {
                self.images.make(loaded, self.slabs[slab].images.clone())?;
                self.add_slab(loaded, part, slab)?;
            }
            let Uploaded { outputs, links, slots, .. } = &self.parts[part];
            let (count, operations) = (outputs.len() as u32, (links.len() / outputs.len()) as u32);
            let (slots, shares) = (*slots as u32, self.shares as u32);
            let arguments = args![
                &mut self.factors,
                outputs,
                count,
                links,
                operations,
                self.centrings,
                &self.totals,
                slots,
                shares
            ];
            // SAFETY: links point at the part's slots, and outputs into `factors`.
            unsafe { self.gather.launch_items(outputs.len(), arguments) }?;
        }
        Ok(&self.factors)
    }

    /// Adds a slab's images, which are made, to a part's totals.
    fn add_slab(&mut self, loaded: &Loaded<T>, part: usize, slab: usize) -> Result<()> {
        let Self { table, sums, totals, tiling, .. } = self;
        let (Uploaded { tiles, centres, starts, runs, slots, .. }, slab) = (&self.parts[part], &self.slabs[slab]);
        let (images, lattice, segments) = (&self.images.records, self.images.lattice, &self.segments);
        let (image_count, vectors) = (slab.images.len() as u32, runs.div_ceil(tiling.width));
        let weighing = Weighing {
            slots: *slots as u32,
            runs: *runs as u32,
            first_segment: slab.segments.start,
            segment_count: slab.segments.len() as u32,
            shares: self.shares as u32,
            gaussians: loaded.structure.gaussians as u32,
        };
        let Weighing { slots, runs, first_segment: first, segment_count: count, .. } = weighing;

        if tiling.plan.method == Method::Product {
            let (arm, bands) = (tiling.plan.arm(), starts.len());
            let arguments = args![&mut *table, images, starts, lattice, arm as u32, image_count, bands as u32];
            // SAFETY: the table has room for the most bands and the largest slab.
            unsafe { self.tabulate.launch_items(bands * slab.images.len() * arm, arguments) }?;
        }
        let items = vectors * slab.segments.len();
        // SAFETY: `sums` has room for the most slots and segments, segments lie in the slab, and runs fill whole tiles.
        unsafe {
            if tiling.plan.method == Method::Plain {
                self.sum.launch_items(items, args![&mut *sums, slots, centres, runs, images, segments, first, count])
            } else {
                let arguments = args![
                    &mut *sums,
                    slots,
                    centres,
                    tiles,
                    images,
                    &*table,
                    image_count,
                    segments,
                    first,
                    count,
                    lattice
                ];
                self.sum.launch_items(items, arguments)
            }
        }?;
        let arguments =
            args![totals, &*sums, centres, tiles, segments, &loaded.structure.form_factors, lattice, weighing];
        // SAFETY: `totals` has room for the most slots, and segments name loaded species.
        unsafe { self.weigh.launch_items(vectors * tiling.plan.run * self.shares, arguments) }
    }
}

/// Cuts each species' images into even segments of at most `longest`, and groups those into slabs.
fn cut_into_slabs(
    counts: impl Iterator<Item = usize>,
    longest: usize,
    most_images: usize,
    most_segments: usize,
) -> (Vec<Segment>, Vec<Slab>) {
    let (mut segments, mut slabs) = (Vec::new(), Vec::<Slab>::new());
    for (species, images) in (0..).zip(counts) {
        let parts = images.div_ceil(longest);
        for count in (0..parts).map(|part| (images + part) / parts) {
            let (image, segment) = slabs.last().map_or((0, 0), |slab| (slab.images.end, slab.segments.end));
            let is_full = |slab: &Slab| slab.images.len() + count > most_images || slab.segments.len() == most_segments;
            if slabs.last().is_none_or(is_full) {
                slabs.push(Slab { images: image..image, segments: segment..segment });
            }
            let last = slabs.len() - 1;
            let slab = &mut slabs[last];
            segments.push(Segment { first: slab.images.len() as u32, count: count as u32, species });
            slab.images.end += count as u32;
            slab.segments.end += 1;
        }
    }
    (segments, slabs)
}
