//! Launches the kernels that compute gradients. They are the transpose of the sum, and take one species at a time.

use num_complex::Complex;

use super::batches::{Batch, Layout, MateOrder, batches};
use super::images::{Images, scratch_reals, slab_limit};
use super::plan::Plan;
use super::problem::Problem;
use super::programs::Tiling;
use super::upload::Loaded;
use crate::driver::{Argument, Kernel, Pacer, SourceFile, Staging};
use crate::xray::model::gradient::Gradient;
use crate::xray::symmetry::matrix::transpose;
use crate::{ArrayInput, Device, DeviceArray, Error, Real, Result};

const WEIGHTS: SourceFile = cl_file!("xray/weights.h");
/// `SLOT_REALS` and `MOMENTS` of `cl/xray/layout.h`.
const SLOT_REALS: usize = 10;
const MOMENTS: usize = 12;
/// The most partial sums of an image's moments that one work-item adds. More are reduced in parallel first.
const MAX_PARTIAL_SUMS: usize = 16;
/// The tiles that a work-group should get, since its start and end cost as much as a few.
const MIN_GROUP_TILES: usize = 16;
/// A term of a gradient costs at most this many terms of the sum.
const COST_FACTOR: usize = 5;

/// Atoms of one species, whose images are on the device at one time: `Slab` of `cl/xray/gradients.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Slab<T> {
    to_cartesian: [[T; 3]; 3],
    first_atom: u32,
    atom_count: u32,
    /// The number of images, padded to whole blocks. A work-group takes one block.
    padded: u32,
    /// The work-groups for each block, which divide the tiles among them.
    partial_sums: u32,
    is_anisotropic: u32,
    accumulates: u32,
}
generic_device_struct!(Slab, reals: 9, words: 6);

pub(super) struct Gradients<T: Real> {
    tiling: Tiling,
    scatter: Kernel,
    /// The kernel that computes the weights, and their array. `None` if `sum` computes them in local memory.
    weights: Option<(Kernel, DeviceArray<T>)>,
    sum: Kernel,
    reduce: Kernel,
    finish: Kernel,
    tiles_per_launch: usize,
    batches: Vec<Batch<T>>,
    /// Each with the number of its species.
    slabs: Vec<(u32, Slab<T>)>,
    images: Images<T>,
    adjoints: DeviceArray<T>,
    moments: DeviceArray<T>,
    gradients: DeviceArray<Gradient<T>>,
    reflections: usize,
    staging: Staging<Complex<T>>,
}

impl<T: Real> Gradients<T> {
    pub(super) fn new(device: &Device, loaded: &Loaded<T>, problem: &Problem, plan: &Plan) -> Result<Self> {
        let per_atom = problem.images_per_atom(plan.images);
        let counts: Vec<_> = loaded.species_counts().map(|atoms| atoms * per_atom).collect();
        let preferred = Tiling::for_gradients(device.properties(), *plan, &counts);
        let (tiling, sum) = moments_kernel::<T>(device, problem, preferred)?;
        let batches = batches(device, problem, &tiling, MateOrder::BySlot)?;
        let slots = batches.iter().map(|batch| batch.layout.slots).max().unwrap_or(0);
        let tiles_per_launch = tiles_per_launch(device, &tiling, &batches);
        let slabs = cut_into_slabs(device, loaded, problem, &tiling, tiles_per_launch);
        let largest = |size: fn(&Slab<T>) -> u32| slabs.iter().map(|(_, slab)| size(slab) as usize).max().unwrap_or(0);
        let images = Images::new(device, problem, &tiling.plan, largest(|slab| slab.atom_count) * per_atom)?;
        Ok(Self {
            tiling,
            scatter: images.general.loose_kernel("scatter_adjoints")?,
            weights: global_weights(device, problem, tiling, tiles_per_launch)?,
            sum,
            reduce: images.general.loose_kernel("reduce_partial_sums")?,
            finish: images.general.loose_kernel("finish_gradients")?,
            tiles_per_launch,
            images,
            adjoints: DeviceArray::uninit(device, 4 * slots)?,
            moments: DeviceArray::uninit(device, largest(|slab| slab.partial_sums * slab.padded) * MOMENTS)?,
            gradients: DeviceArray::zeros(device, problem.atoms)?,
            batches,
            slabs,
            reflections: problem.reflections,
            staging: Staging::new(device, &[problem.reflections])?,
        })
    }

    pub(super) fn run(
        &mut self,
        loaded: &Loaded<T>,
        by_factor: ArrayInput<'_, Complex<T>>,
    ) -> Result<&DeviceArray<Gradient<T>>> {
        let by_factor = &*self.staging.on_device(by_factor, &[self.reflections], "dT/dF")?;
        let (form_factors, gaussians) = (&loaded.structure.form_factors, loaded.structure.gaussians as u32);
        let mut pacer = Pacer::default();
        let Self { weights, moments, adjoints, tiling, .. } = self;
        for (number, Batch { mates, indices, layout }) in self.batches.iter().enumerate() {
            let Layout { tiles, centres, slots, .. } = layout;
            let arguments = args![&mut *adjoints, *slots as u32, indices, mates, self.images.centrings, by_factor];
            // SAFETY: `adjoints` has room for the most slots, and the mates point into the pinned reflections.
            unsafe { self.scatter.launch_items(*slots, arguments) }?;

            for &(species, slab) in &self.slabs {
                let (per_atom, lattice) = (self.images.per_atom as u32, self.images.lattice);
                let (first_image, image_count) = (slab.first_atom * per_atom, slab.atom_count * per_atom);
                self.images.expand(loaded, first_image..first_image + image_count)?;
                let (images, padded, mut rows) =
                    (&self.images.records, slab.padded as usize, slab.partial_sums as usize);
                for first in (0..tiles.len()).step_by(self.tiles_per_launch) {
                    pacer.before(moments.device(), tiling.tile * self.tiles_per_launch * image_count as usize)?;
                    let (first, count) = (first as u32, self.tiles_per_launch.min(tiles.len() - first) as u32);
                    let common: &[&dyn Argument] =
                        args![centres, tiles, first, count, lattice, &*adjoints, form_factors, species, gaussians];
                    if let Some((kernel, weights)) = weights {
                        let points = count as usize * tiling.tile * tiling.plan.max_steps();
                        // SAFETY: `weights` has room for one launch of the longest tiles.
                        unsafe { kernel.launch_items(points, &[args![weights], common].concat()) }?;
                    }
                    let weights = weights.as_ref().map(|(_, weights)| weights);
                    let own: &[&dyn Argument] = args![&mut *moments, rows as u32, images, image_count, weights];
                    // SAFETY: `moments` has room for the most work-groups, `images` holds this slab's, the launch's
                    // tiles lie in `tiles`, and they index only slots of `adjoints`.
                    unsafe { self.sum.launch_items(padded / tiling.width * rows, &[own, common].concat()) }?;
                }

                while rows > MAX_PARTIAL_SUMS {
                    let kept = (rows / MAX_PARTIAL_SUMS).max(MAX_PARTIAL_SUMS);
                    let arguments = args![&mut *moments, (MOMENTS * padded) as u32, rows as u32, kept as u32];
                    // SAFETY: those are the rows that were just written.
                    unsafe { self.reduce.launch_items(kept * MOMENTS * padded, arguments) }?;
                    rows = kept;
                }
                let slab = Slab { partial_sums: rows as u32, accumulates: (number > 0).into(), ..slab };
                let arguments = args![&mut self.gradients, &*moments, &loaded.atoms, &self.images.operations, slab];
                // SAFETY: there is a gradient for each loaded atom.
                unsafe { self.finish.launch_items(slab.atom_count as usize, arguments) }?;
            }
        }
        Ok(&self.gradients)
    }
}

/// Builds `sum_moments`, and halves its work-groups until it can run. Its registers can limit it to fewer work-items
/// than the device allows, and some compilers then refuse it outright.
fn moments_kernel<T: Real>(device: &Device, problem: &Problem, mut tiling: Tiling) -> Result<(Tiling, Kernel)> {
    loop {
        let is_local = tiling.has_local_weights();
        let files = &[WEIGHTS, cl_file!("xray/moments.cl")][usize::from(!is_local)..];
        let source = tiling.source::<T>(device.properties(), problem, files).define("LOCAL_WEIGHTS", is_local);
        match device.compile(&source).and_then(|program| program.kernel("sum_moments", tiling.group_size)) {
            Err(error @ (Error::Unsupported(_) | Error::Compile { .. })) if tiling.group_size > 1 => {
                log::info!("the gradients cannot use work-groups of {}: {error}", tiling.group_size);
                tiling.group_size /= 2;
            }
            kernel => return Ok((tiling, kernel?)),
        }
    }
}

/// Divides the largest batch's tiles evenly among the fewest launches whose weights fit their budget.
fn tiles_per_launch<T: Real>(device: &Device, tiling: &Tiling, batches: &[Batch<T>]) -> usize {
    let tiles = batches.iter().map(|batch| batch.layout.tiles.len()).max().unwrap_or(1);
    // A CPU reads the weights again for each vector of images, so they must stay in its cache.
    let reals = scratch_reals::<T>(device, if device.properties().is_cpu() { 1 << 20 } else { 160 << 20 });
    tiles.div_ceil(tiles.div_ceil((reals / (tiling.tile * tiling.plan.run * SLOT_REALS)).max(1)))
}

/// Cuts each species into slabs that one launch over `tiles` tiles can afford, with work-groups to fill the device.
fn cut_into_slabs<T: Real>(
    device: &Device,
    loaded: &Loaded<T>,
    problem: &Problem,
    tiling: &Tiling,
    tiles: usize,
) -> Vec<(u32, Slab<T>)> {
    let per_atom = problem.images_per_atom(tiling.plan.images);
    let (properties, block, runs) = (device.properties(), tiling.group_size * tiling.width, tiles * tiling.tile);
    let cost = COST_FACTOR * tiling.plan.method.cost(runs, runs * tiling.plan.max_steps());
    let max_atoms = (slab_limit::<T>(device, cost) / per_atom).max(1);
    let groups = properties.compute_units * if properties.is_cpu() { 16 } else { 1536 / tiling.group_size.max(32) };
    let to_cartesian = transpose(&problem.crystal.cell().reciprocal_axes()).map(|row| row.map(T::from_f64));
    let mut slab = Slab { to_cartesian, is_anisotropic: problem.is_anisotropic.into(), ..Slab::default() };
    let mut slabs = Vec::new();
    for (species, atoms) in (0..).zip(loaded.species_counts()) {
        for count in (0..atoms).step_by(max_atoms).map(|first| max_atoms.min(atoms - first)) {
            let blocks = (count * per_atom).div_ceil(block);
            let worthwhile = (tiles / MIN_GROUP_TILES).max(groups / 4 / blocks);
            let fitting = scratch_reals::<T>(device, usize::MAX) / (blocks * block * MOMENTS);
            slab.partial_sums = (groups / blocks).min(worthwhile).min(fitting).clamp(1, tiles) as u32;
            (slab.atom_count, slab.padded) = (count as u32, (blocks * block) as u32);
            slabs.push((species, slab));
            slab.first_atom += slab.atom_count;
        }
    }
    slabs
}

/// Builds `compute_weights` and allocates the weights of `tiles` tiles, unless they are computed in local memory.
fn global_weights<T: Real>(
    device: &Device,
    problem: &Problem,
    tiling: Tiling,
    tiles: usize,
) -> Result<Option<(Kernel, DeviceArray<T>)>> {
    if tiling.has_local_weights() {
        return Ok(None);
    }
    let (properties, files) = (device.properties(), [WEIGHTS, cl_file!("xray/weights.cl")]);
    let source = Tiling { group_size: 1, width: 1, ..tiling }.source::<T>(properties, problem, &files);
    // A CPU's `exp2` is a library call, which would take longer than the moments of a small model.
    let source = if properties.is_cpu() { source.define("SLOW_EXP2", true) } else { source };
    let kernel = device.compile(&source)?.loose_kernel("compute_weights")?;
    Ok(Some((kernel, DeviceArray::uninit(device, tiles * tiling.tile * tiling.plan.run * SLOT_REALS)?)))
}
