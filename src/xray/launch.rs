//! The summation's kernels and arrays.
//!
//! Images are made a slab at a time and runs are summed a batch at a time, so that memory and the length of a launch
//! stay bounded whatever the numbers of atoms and reflections.

use std::ops::Range;

use num_complex::Complex;

use super::reflections::Problem;
use super::runs::Place;
use super::upload::{Loaded, split};
use super::{Plan, UnitCell};
use crate::driver::{Kernel, Source, SourceFile};
use crate::{Device, DeviceArray, Element, Real, Result};

const IMAGE: SourceFile = cl_file!("xray/image.h");
/// The size of `Image` in `cl/xray/image.h`.
const REALS_PER_IMAGE: usize = 20;
const SLAB_IMAGES: usize = 1 << 18;
const SUMS_BYTES: usize = 160 << 20;
/// Terms in one launch for each compute unit: under a second, even where f64 is slow.
const LAUNCH_TERMS: usize = 1 << 28;

/// `Segment` of `cl/xray/image.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Segment {
    first: u32,
    count: u32,
    species: u32,
}
device_struct!(Segment);

/// `Lattice` of `cl/xray/image.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Lattice<T> {
    reciprocal_metric: [T; 6],
    step: [T; 3],
    wraps: T,
}
device_struct!(Lattice<T>, T: Real);

/// `Entry` of `cl/xray/gather.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Entry<T> {
    s_squared: T,
    inversion_turns: T,
    slot: u32,
    output: u32,
}
device_struct!(Entry<T>, T: Real);

/// `Gathering` of `cl/xray/gather.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Gathering {
    runs: u32,
    segment_stride: u32,
    gaussians: u32,
    centrings: u32,
    has_inversion: u32,
}
device_struct!(Gathering);

struct Slab {
    images: Range<u32>,
    segments: Range<u32>,
}

pub struct Workspace<T: Real>
where
    Complex<T>: Element,
{
    expand: Kernel,
    sum: Kernel,
    gather: Kernel,
    width: usize,
    lattice: Lattice<T>,
    gathering: Gathering,
    slabs: Vec<Slab>,
    /// The entries of each batch of `gathering.runs` runs.
    batches: Vec<Range<u32>>,
    operations: DeviceArray<T>,
    images: DeviceArray<T>,
    segments: DeviceArray<Segment>,
    starts: DeviceArray<T>,
    entries: DeviceArray<Entry<T>>,
    sums: DeviceArray<T>,
    pub(super) factors: DeviceArray<Complex<T>>,
}

pub(super) fn general_source<T: Real>(operations: usize) -> Source {
    Source::built_in(&[cl_file!("common/compensated.h"), IMAGE, cl_file!("xray/expand.cl"), cl_file!("xray/gather.cl")])
        .real::<T>()
        .define("SYM_ORDER", operations)
}

impl<T: Real> Workspace<T>
where
    Complex<T>: Element,
{
    pub(super) fn new(
        device: &Device,
        cell: &UnitCell,
        loaded: &Loaded<T>,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Self> {
        let direction = problem.directions.get(plan.axis).map(|&(direction, _)| direction).filter(|_| plan.run > 1);
        ensure_supported!(plan.run == 1 || direction.is_some(), "plan `{plan}` needs integer reflections and an axis");
        ensure_supported!(
            plan.run <= 64 && [1, 2, 4, 8, 16].contains(&plan.width) && (1..=SLAB_IMAGES).contains(&plan.segment),
            "plan `{plan}` has a size out of range"
        );
        let mut places = match direction {
            Some(direction) => direction.cover(&problem.present, plan.run),
            None => (0..problem.present.len()).map(|run| Place { reflection: run, run, step: 0 }).collect(),
        };
        let runs = places.last().map_or(0, |place| place.run + 1);
        let order = problem.symmetry.operations.len();
        let run_bytes = 2 * plan.run * size_of::<T>();
        let counts = loaded.structure.members.values().map(|atoms| atoms.len() * order);
        let (segments, slabs) = cut_into_slabs(counts, plan.segment, SUMS_BYTES / (run_bytes * plan.width));
        let slab_segments = slabs.iter().map(|slab| slab.segments.len()).max().unwrap_or(1);
        let slab_images = slabs.iter().map(|slab| slab.images.len()).max().unwrap_or(1);

        let properties = device.properties();
        let most_runs = (SUMS_BYTES / (run_bytes * slab_segments))
            .min(LAUNCH_TERMS * properties.compute_units / (plan.run * slab_images))
            .max(1);
        let batch_count = runs.div_ceil(most_runs);
        let batch_runs = runs.div_ceil(batch_count.max(1)).max(1).next_multiple_of(plan.width);
        let split_indices = T::BITS == 32 && !problem.is_on_lattice();
        let starts = run_starts(problem, &places, runs.next_multiple_of(batch_runs), split_indices);
        // In this order neighbouring entries read neighbouring sums.
        places.sort_by_key(|place| (place.run / batch_runs, place.step));
        let first_entry = |batch| places.partition_point(|place| place.run / batch_runs < batch) as u32;
        let entries: Vec<_> = places.iter().map(|place| entry(cell, problem, place, batch_runs)).collect();

        let general = device.compile(&general_source::<T>(order))?;
        let files = [cl_file!("common/vector.h"), cl_file!("xray/elementary.h"), IMAGE, cl_file!("xray/sum_runs.cl")];
        let source = Source::built_in(&files)
            .real::<T>()
            .define("RUN", plan.run)
            .define("WIDTH", plan.width)
            .define("SPLIT_INDICES", split_indices);
        let group_size = properties.group_size(128);
        let step =
            std::array::from_fn(|axis| direction.filter(|along| along.axis == axis).map_or(0, |along| along.stride));
        Ok(Self {
            expand: general.kernel("expand_atoms", group_size)?,
            sum: device.compile(&source)?.kernel("sum_runs", if plan.width > 1 { 1 } else { group_size })?,
            gather: general.kernel("gather_sums", group_size)?,
            width: plan.width,
            lattice: Lattice {
                reciprocal_metric: cell.reciprocal_metric().map(T::from_f64),
                step: step.map(|step| T::from_f64(step as f64)),
                wraps: T::from_f64(problem.is_on_lattice().into()),
            },
            gathering: Gathering {
                runs: batch_runs as u32,
                segment_stride: (2 * plan.run * batch_runs) as u32,
                gaussians: loaded.structure.gaussians as u32,
                centrings: problem.symmetry.centrings.len() as u32,
                has_inversion: problem.symmetry.inversion.is_some().into(),
            },
            slabs,
            batches: (0..runs.div_ceil(batch_runs)).map(|batch| first_entry(batch)..first_entry(batch + 1)).collect(),
            operations: DeviceArray::from_host(device, &operation_records(problem))?,
            images: DeviceArray::uninit(device, slab_images * REALS_PER_IMAGE)?,
            segments: DeviceArray::from_host(device, &segments)?,
            starts: DeviceArray::from_host(device, &starts)?,
            entries: DeviceArray::from_host(device, &entries)?,
            sums: DeviceArray::uninit(device, slab_segments * 2 * plan.run * batch_runs)?,
            // Absences are never written.
            factors: DeviceArray::zeros(device, problem.outputs)?,
        })
    }

    pub(super) fn run(&mut self, loaded: &Loaded<T>) -> Result<&DeviceArray<Complex<T>>> {
        let Self { images, segments, sums, factors, gathering, .. } = self;
        let (runs, form_factors) = (gathering.runs, &loaded.structure.form_factors);
        let plane = runs * self.batches.len() as u32;
        for slab in &self.slabs {
            let (image_count, segment_count) = (slab.images.len() as u32, slab.segments.len() as u32);
            let arguments =
                args![&mut *images, &loaded.atoms, &self.operations, self.lattice, slab.images.start, image_count];
            // SAFETY: `images` has room for the largest slab, and slabs cover the atoms times the operations.
            unsafe { self.expand.launch_items(slab.images.len(), arguments) }?;

            for (first_run, batch) in (0u32..).step_by(runs as usize).zip(&self.batches) {
                let first_segment = slab.segments.start;
                let arguments = args![
                    &mut *sums,
                    &self.starts,
                    plane,
                    first_run,
                    runs,
                    &*images,
                    &*segments,
                    first_segment,
                    segment_count,
                    self.lattice
                ];
                // SAFETY: `starts` is padded to whole batches, and `sums` has room for a batch of the largest slab.
                unsafe { self.sum.launch_items(runs as usize / self.width * slab.segments.len(), arguments) }?;

                let (first_entry, entry_count) = (batch.start, batch.len() as u32);
                let arguments = args![
                    &mut *factors,
                    &self.entries,
                    first_entry,
                    entry_count,
                    &*sums,
                    &*segments,
                    first_segment,
                    segment_count,
                    form_factors,
                    *gathering,
                ];
                // SAFETY: entries point into one segment's sums and into `factors`, and segments name loaded species.
                unsafe { self.gather.launch_items(batch.len(), arguments) }?;
            }
        }
        Ok(&self.factors)
    }
}

/// Cuts each species' images into even segments of at most `longest`, and groups those into slabs.
fn cut_into_slabs(
    counts: impl Iterator<Item = usize>,
    longest: usize,
    most_segments: usize,
) -> (Vec<Segment>, Vec<Slab>) {
    let (mut segments, mut slabs) = (Vec::new(), Vec::<Slab>::new());
    for (species, images) in (0..).zip(counts) {
        let parts = images.div_ceil(longest);
        for count in (0..parts).map(|part| (images + part) / parts) {
            let (image, segment) = slabs.last().map_or((0, 0), |slab| (slab.images.end, slab.segments.end));
            let is_full = |slab: &Slab| slab.images.len() + count > SLAB_IMAGES || slab.segments.len() == most_segments;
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

/// The planes that `cl/xray/sum_runs.cl` describes.
fn run_starts<T: Real>(problem: &Problem, places: &[Place], plane: usize, split_indices: bool) -> Vec<T> {
    let planes = if split_indices { 6 } else { 3 };
    let mut starts = vec![T::zero(); planes * plane];
    for place in places.iter().filter(|place| place.step == 0) {
        let (high, low) = split(problem.present[place.reflection].hkl);
        for (number, value) in high.into_iter().chain(low).take(planes).enumerate() {
            starts[number * plane + place.run] = value;
        }
    }
    starts
}

fn entry<T: Real>(cell: &UnitCell, problem: &Problem, place: &Place, batch_runs: usize) -> Entry<T> {
    let reflection = &problem.present[place.reflection];
    let turns =
        problem.symmetry.inversion.map(|inversion| inversion.phase_turns(reflection.hkl.map(|index| index as i32)));
    Entry {
        s_squared: T::from_f64(cell.inverse_d_squared(reflection.hkl) / 4.0),
        inversion_turns: T::from_f64(turns.unwrap_or(0.0)),
        slot: (2 * place.step * batch_runs + place.run % batch_runs) as u32,
        output: reflection.output,
    }
}

/// `Operation`s of `cl/xray/expand.cl`.
fn operation_records<T: Real>(problem: &Problem) -> Vec<T> {
    let mut records = Vec::new();
    for operation in &problem.symmetry.operations {
        let (high, low) = split::<T>(operation.translation());
        records.extend(operation.real_rotation().as_flattened().iter().map(|&entry| T::from_f64(entry)));
        records.extend(high.into_iter().chain(low));
    }
    records
}
