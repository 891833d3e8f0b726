//! Launches the kernels that compute gradients. They are the transpose of the sum, and take one species at a time.

use num_complex::Complex;

use super::batches::{Batch, Layout, MateOrder, batches};
use super::gradient_slabs::{MOMENTS, Slab, Slabs};
use super::images::{Images, scratch_reals};
use super::problem::Problem;
use super::programs::Tiling;
use super::subset::Subset;
use super::upload::Loaded;
use crate::driver::{Argument, Kernel, Memory, Pacer, SourceFile};
use crate::xray::model::gradient::Gradient;
use crate::{Device, DeviceArray, Error, Real, Result};

const WEIGHTS: SourceFile = cl_file!("xray/weights.h");
/// `SLOT_REALS` of `cl/xray/layout.h`.
const SLOT_REALS: usize = 10;
/// The most partial sums of an image's moments that one work-item adds. More are reduced in parallel first.
const MAX_PARTIAL_SUMS: usize = 16;

/// The gradients of one subset of the atoms.
pub(super) struct SubsetGradients<T: Real> {
    pub(super) subset: Subset<T>,
    tiling: Tiling,
    scatter: Kernel,
    /// The kernel that computes the weights, and their array. `None` if `sum` computes them in local memory.
    weights: Option<(Kernel, DeviceArray<T>)>,
    sum: Kernel,
    reduce: Kernel,
    finish: Kernel,
    tiles_per_launch: usize,
    batches: Vec<Batch<T>>,
    slabs: Slabs<T>,
    images: Images<T>,
    adjoints: DeviceArray<T>,
    moments: DeviceArray<T>,
}

impl<T: Real> SubsetGradients<T> {
    pub(super) fn new(device: &Device, problem: &Problem, subset: Subset<T>) -> Result<Self> {
        let (plan, is_anisotropic) = (subset.plan, subset.is_anisotropic);
        let per_atom = problem.images_per_atom(plan.images);
        let counts: Vec<_> = subset.counts().iter().map(|entries| entries * per_atom).collect();
        let preferred = Tiling::for_gradients(device.properties(), plan, &counts);
        let (tiling, sum) = moments_kernel::<T>(device, problem, is_anisotropic, preferred)?;
        let batches = batches(device, problem, &tiling, MateOrder::BySlot)?;
        let slots = batches.iter().map(|batch| batch.layout.slots).max().unwrap_or(0);
        let tiles_per_launch = tiles_per_launch(device, &tiling, &batches);
        let slabs = Slabs::new(device, problem, &subset, &tiling, tiles_per_launch);
        let images = Images::new(device, problem, &subset, slabs.max_entries * per_atom)?;
        Ok(Self {
            subset,
            tiling,
            scatter: images.general.loose_kernel("scatter_adjoints")?,
            weights: global_weights(device, problem, is_anisotropic, tiling, tiles_per_launch)?,
            sum,
            reduce: images.general.loose_kernel("reduce_partial_sums")?,
            finish: images.general.loose_kernel("finish_gradients")?,
            tiles_per_launch,
            images,
            adjoints: DeviceArray::uninit(device, 4 * slots)?,
            moments: DeviceArray::uninit(device, slabs.max_moments)?,
            batches,
            slabs,
        })
    }

    /// Writes the gradients of the subset's atoms. `by_factor` must have an element for each pinned reflection, and
    /// `gradients` one for each loaded atom.
    pub(super) fn run(
        &mut self,
        loaded: &Loaded<T>,
        by_factor: &Memory<Complex<T>>,
        gradients: &mut DeviceArray<Gradient<T>>,
    ) -> Result<()> {
        if self.subset.renew(loaded)? {
            self.slabs.cut(self.subset.counts());
        }
        let (form_factors, gaussians) = (&loaded.structure.form_factors, loaded.structure.gaussians as u32);
        let mut pacer = Pacer::default();
        let Self { weights, moments, adjoints, tiling, subset, .. } = self;
        for (number, Batch { mates, indices, layout }) in self.batches.iter().enumerate() {
            let Layout { tiles, centres, slots, .. } = layout;
            let arguments = args![&mut *adjoints, *slots as u32, indices, mates, self.images.centrings, by_factor];
            // SAFETY: `adjoints` has room for the most slots, and the mates point into the pinned reflections.
            unsafe { self.scatter.launch_items(*slots, arguments) }?;

            for &(species, slab) in &self.slabs.list {
                let (per_atom, lattice) = (self.images.per_atom as u32, self.images.lattice);
                let (first_image, image_count) = (slab.first_entry * per_atom, slab.entry_count * per_atom);
                self.images.expand(loaded, subset, first_image..first_image + image_count)?;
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
                let arguments =
                    args![&mut *gradients, &*moments, &loaded.atoms, &subset.entries, &self.images.operations, slab];
                // SAFETY: there is a gradient for each loaded atom.
                unsafe { self.finish.launch_items(slab.entry_count as usize, arguments) }?;
            }
        }
        Ok(())
    }
}

/// Builds `sum_moments`, and halves its work-groups until it can run. Its registers can limit it to fewer work-items
/// than the device allows, and some compilers then refuse it outright.
fn moments_kernel<T: Real>(
    device: &Device,
    problem: &Problem,
    is_anisotropic: bool,
    mut tiling: Tiling,
) -> Result<(Tiling, Kernel)> {
    loop {
        let is_local = tiling.has_local_weights();
        let files = &[WEIGHTS, cl_file!("xray/moments.cl")][usize::from(!is_local)..];
        let source =
            tiling.source::<T>(device.properties(), problem, is_anisotropic, files).define("LOCAL_WEIGHTS", is_local);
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

/// Builds `compute_weights` and allocates the weights of `tiles` tiles, unless they are computed in local memory.
fn global_weights<T: Real>(
    device: &Device,
    problem: &Problem,
    is_anisotropic: bool,
    tiling: Tiling,
    tiles: usize,
) -> Result<Option<(Kernel, DeviceArray<T>)>> {
    if tiling.has_local_weights() {
        return Ok(None);
    }
    let (properties, files) = (device.properties(), [WEIGHTS, cl_file!("xray/weights.cl")]);
    let source = Tiling { group_size: 1, width: 1, ..tiling }.source::<T>(properties, problem, is_anisotropic, &files);
    // A CPU's `exp2` is a library call, which would take longer than the moments of a small model.
    let source = if properties.is_cpu() { source.define("SLOW_EXP2", true) } else { source };
    let kernel = device.compile(&source)?.loose_kernel("compute_weights")?;
    Ok(Some((kernel, DeviceArray::uninit(device, tiles * tiling.tile * tiling.plan.run * SLOT_REALS)?)))
}
