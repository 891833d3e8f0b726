//! The gradients' kernels and arrays: the sum's transpose, a species at a time.

use std::ops::Range;

use num_complex::Complex;

use super::batches::{Link, Part, Tile, map_parts};
use super::images::{Images, scratch_reals, slab_limit};
use super::plan::{Method, Plan};
use super::problem::Problem;
use super::programs::Tiling;
use super::upload::Loaded;
use crate::driver::{Argument, Kernel, SourceFile, Staging};
use crate::xray::symmetry::matrix::transpose;
use crate::{ArrayInput, Device, DeviceArray, Error, Real, Result};

const WEIGHTS: SourceFile = cl_file!("xray/weights.h");
/// `SLOT_REALS` and `MOMENTS` of `cl/xray/layout.h`.
const SLOT_REALS: usize = 10;
const MOMENTS: usize = 12;
/// One work-item adds up this many shares of an atom's moments; more are folded first.
const KEPT_SHARES: usize = 16;
const LEAST_TILES: usize = 16;
/// A term of a gradient costs at most this many of the sum's.
const COST_FACTOR: usize = 5;

/// The derivatives of a target T by one atom's parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
#[non_exhaustive]
pub struct Gradient<T = f64> {
    /// By the fractional coordinates, as in [`Atom::site`](crate::xray::model::atom::Atom::site).
    pub site: [T; 3],
    /// By the Cartesian coordinates, per Å.
    pub cartesian: [T; 3],
    /// By the occupancy.
    pub occupancy: T,
    /// By an isotropic U, per Å²; 0 for an anisotropic atom. That by B is this over 8 pi².
    pub u_iso: T,
    /// By the Cartesian U 11, 22, 33, 12, 13, 23, per Å², where Uji moves with Uij; 0 for an isotropic atom.
    pub u_aniso: [T; 6],
    /// By this atom's f'. That of an element is the sum over its atoms.
    pub f_prime: T,
    /// By this atom's f''.
    pub f_double_prime: T,
}
generic_device_struct!(Gradient, reals: 16, words: 0);

/// `Finishing` of `cl/xray/gradients.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Finishing<T> {
    to_cartesian: [[T; 3]; 3],
    first_atom: u32,
    atom_count: u32,
    padded: u32,
    shares: u32,
    is_anisotropic: u32,
    accumulates: u32,
}
generic_device_struct!(Finishing, reals: 9, words: 6);

/// A [`Part`] on the device, with its links turned round.
struct Uploaded<T: Real> {
    first_links: DeviceArray<u32>,
    links: DeviceArray<Link>,
    tiles: DeviceArray<Tile>,
    centres: DeviceArray<T>,
}

/// Atoms of one species.
struct Slab {
    species: u32,
    atoms: Range<u32>,
    /// The work-groups that their images fill.
    blocks: usize,
    /// How many work-groups share the tiles for each of those.
    shares: usize,
}

pub(crate) struct Gradients<T: Real> {
    tiling: Tiling,
    scatter: Kernel,
    /// With the array that it fills; `None` where `sum` makes the weights itself.
    spread: Option<(Kernel, DeviceArray<T>)>,
    sum: Kernel,
    fold: Kernel,
    finish: Kernel,
    centrings: u32,
    finishing: Finishing<T>,
    /// The tiles whose weights are held at once.
    slice: usize,
    parts: Vec<Uploaded<T>>,
    slabs: Vec<Slab>,
    images: Images<T>,
    pulls: DeviceArray<T>,
    moments: DeviceArray<T>,
    gradients: DeviceArray<Gradient<T>>,
    reflections: usize,
    staging: Staging<Complex<T>>,
}

impl<T: Real> Gradients<T> {
    pub(crate) fn new(device: &Device, loaded: &Loaded<T>, problem: &Problem, plan: &Plan) -> Result<Self> {
        let (properties, symmetry) = (device.properties(), problem.symmetry(plan.images));
        let order = symmetry.on_atoms.len();
        let (tiling, sum) = moments_kernel::<T>(device, problem, preferred_tiling(device, loaded, order, plan))?;
        let parts = map_parts(device, problem, &tiling, |part| Uploaded::new(device, &part))?;
        let slots = parts.iter().map(|part| part.first_links.len() - 1).max().unwrap_or(0);
        let tiles = parts.iter().map(|part| part.tiles.len()).max().unwrap_or(1);
        // A CPU reads the weights again for each vector of images, so they must stay in its cache.
        let weight_bytes = if properties.is_cpu() { 1 << 20 } else { 160 << 20 };
        let tile_reals = tiling.tile * tiling.plan.run * SLOT_REALS;
        let slice = tiles.div_ceil(tiles.div_ceil((scratch_reals::<T>(device, weight_bytes) / tile_reals).max(1)));

        let block = tiling.group_size * tiling.width;
        let cost = COST_FACTOR * plan.method.cost(slice * tiling.tile, slice * tiling.tile * tiling.plan.arm());
        let most_atoms = (slab_limit::<T>(device, cost) / order).max(1);
        let groups_wanted =
            properties.compute_units * if properties.is_cpu() { 16 } else { 1536 / tiling.group_size.max(32) };
        let (mut slabs, mut end) = (Vec::new(), 0);
        for (species, members) in (0..).zip(loaded.structure.members.values()) {
            for count in members.chunks(most_atoms).map(<[_]>::len) {
                let blocks = (count * order).div_ceil(block);
                // A work-group's start and end cost as much as a few tiles, so with few atoms there are fewer groups.
                let worthwhile = (slice / LEAST_TILES).max(groups_wanted / 4 / blocks);
                let fitting = scratch_reals::<T>(device, usize::MAX) / (blocks * block * MOMENTS);
                let shares = (groups_wanted / blocks).min(worthwhile).min(fitting).clamp(1, slice);
                slabs.push(Slab { species, atoms: end..end + count as u32, blocks, shares });
                end += count as u32;
            }
        }
        let largest = |size: &dyn Fn(&Slab) -> usize| slabs.iter().map(size).max().unwrap_or(0);

        let images = Images::new(device, problem, &tiling.plan, largest(&|slab| slab.atoms.len() * order))?;
        let spread = || -> Result<_> {
            let files = [WEIGHTS, cl_file!("xray/weights.cl")];
            let source = Tiling { group_size: 1, width: 1, ..tiling }.source::<T>(properties, problem, &files);
            // A CPU's `exp2` is a library call, which would take longer than the moments of a small model.
            let source = if properties.is_cpu() { source.define("SLOW_EXP2", true) } else { source };
            let kernel = device.compile(&source)?.loose_kernel("spread_weights")?;
            Ok((kernel, DeviceArray::uninit(device, slice * tile_reals)?))
        };
        Ok(Self {
            tiling,
            scatter: images.general.loose_kernel("scatter_pulls")?,
            spread: (!spreads(&tiling)).then(spread).transpose()?,
            sum,
            fold: images.general.loose_kernel("fold_shares")?,
            finish: images.general.loose_kernel("finish_gradients")?,
            centrings: symmetry.centrings.len() as u32,
            finishing: Finishing {
                to_cartesian: transpose(&problem.crystal.cell().reciprocal_axes()).map(|row| row.map(T::from_f64)),
                is_anisotropic: problem.is_anisotropic.into(),
                ..Finishing::default()
            },
            slice,
            images,
            pulls: DeviceArray::uninit(device, 4 * slots)?,
            moments: DeviceArray::uninit(device, largest(&|slab| slab.shares * slab.blocks) * block * MOMENTS)?,
            gradients: DeviceArray::zeros(device, problem.atoms)?,
            parts,
            slabs,
            reflections: problem.outputs,
            staging: Staging::new(device, &[problem.outputs])?,
        })
    }

    pub(crate) fn run(
        &mut self,
        loaded: &Loaded<T>,
        by_factor: ArrayInput<'_, Complex<T>>,
    ) -> Result<&DeviceArray<Gradient<T>>> {
        let by_factor = self.staging.on_device(by_factor, &[self.reflections], "dT/dF")?;
        let (form_factors, gaussians) = (&loaded.structure.form_factors, loaded.structure.gaussians as u32);
        for (number, Uploaded { first_links, links, tiles, centres }) in self.parts.iter().enumerate() {
            let slots = first_links.len() - 1;
            let arguments = args![&mut self.pulls, slots as u32, first_links, links, self.centrings, by_factor];
            // SAFETY: `pulls` has room for the most slots, and links point into the pinned reflections.
            unsafe { self.scatter.launch_items(slots, arguments) }?;

            for &Slab { species, ref atoms, blocks, shares } in &self.slabs {
                let order = self.images.order as u32;
                self.images.make(loaded, atoms.start * order..atoms.end * order)?;
                let Self { spread, moments, pulls, tiling, .. } = self;
                let (images, lattice, image_count) =
                    (&self.images.records, self.images.lattice, atoms.len() as u32 * order);
                for first in (0..tiles.len()).step_by(self.slice) {
                    let (first, count) = (first as u32, self.slice.min(tiles.len() - first) as u32);
                    let rest: &[&dyn Argument] =
                        args![centres, tiles, first, count, lattice, &*pulls, form_factors, species, gaussians];
                    if let Some((kernel, weights)) = spread {
                        let points = count as usize * tiling.tile * tiling.plan.arm();
                        // SAFETY: `weights` has room for a slice of the longest tiles.
                        unsafe { kernel.launch_items(points, &[args![weights], rest].concat()) }?;
                    }
                    let weights = spread.as_ref().map(|(_, weights)| weights);
                    let own: &[&dyn Argument] = args![&mut *moments, shares as u32, images, image_count, weights];
                    // SAFETY: `moments` has room for the most work-groups, `images` holds this slab's, the slice lies
                    // in `tiles`, and the tiles index only slots of `pulls`.
                    unsafe { self.sum.launch(blocks * shares, &[own, rest].concat()) }?;
                }

                let padded = blocks * tiling.group_size * tiling.width;
                let mut shares = shares;
                while shares > KEPT_SHARES {
                    let kept = (shares / KEPT_SHARES).max(KEPT_SHARES);
                    let arguments = args![&mut *moments, (MOMENTS * padded) as u32, shares as u32, kept as u32];
                    // SAFETY: those are the rows that were just written.
                    unsafe { self.fold.launch_items(kept * MOMENTS * padded, arguments) }?;
                    shares = kept;
                }
                let finishing = Finishing {
                    first_atom: atoms.start,
                    atom_count: atoms.len() as u32,
                    padded: padded as u32,
                    shares: shares as u32,
                    accumulates: (number > 0).into(),
                    ..self.finishing
                };
                let arguments =
                    args![&mut self.gradients, &*moments, &loaded.atoms, &self.images.operations, finishing];
                // SAFETY: there is a gradient for each loaded atom.
                unsafe { self.finish.launch_items(atoms.len(), arguments) }?;
            }
        }
        Ok(&self.gradients)
    }
}

/// The shape of `sum_moments` for atoms with `order` images each, if the kernel allows groups as large as the device does.
fn preferred_tiling<T: Real>(device: &Device, loaded: &Loaded<T>, order: usize, plan: &Plan) -> Tiling {
    let properties = device.properties();
    if plan.width > 1 {
        let width = if plan.method == Method::Plain { plan.width / 2 } else { plan.width };
        return Tiling { plan: *plan, tile: 1, group_size: 1, width };
    }
    // Two images for each weight that is loaded keep local memory from being the limit, but a work-group has one
    // species, and few atoms must not leave it mostly empty.
    let padded = |block: usize| -> usize {
        loaded.structure.members.values().map(|atoms| (atoms.len() * order).next_multiple_of(block)).sum()
    };
    let (group_size, width) = match [32, 128, 256].map(padded) {
        [least, usual, _] if 7 * usual > 8 * least => (32, 1),
        // Sharing the weights more widely gains about a twentieth.
        [_, usual, wide] if 32 * wide <= 33 * usual => (128, 2),
        _ => (64, 2),
    };
    let tile = match plan.method {
        Method::Plain => 16,
        Method::Product if group_size == 128 && properties.local_memory_bytes >= 32 << 10 => 8,
        _ => 4,
    };
    Tiling { plan: Plan { run: plan.run.min(32), ..*plan }, tile, group_size: properties.group_size(group_size), width }
}

/// With few images, finding the weights again in each work-group is quicker than their way through memory.
fn spreads(tiling: &Tiling) -> bool {
    tiling.group_size > 1 && tiling.width == 1
}

/// Builds `sum_moments`, and halves its work-groups until it can run. Its registers can limit it to fewer work-items
/// than the device allows, and some compilers then refuse it outright.
fn moments_kernel<T: Real>(device: &Device, problem: &Problem, mut tiling: Tiling) -> Result<(Tiling, Kernel)> {
    loop {
        let files = &[WEIGHTS, cl_file!("xray/moments.cl")][usize::from(!spreads(&tiling))..];
        let source = tiling.source::<T>(device.properties(), problem, files).define("SPREADS", spreads(&tiling));
        match device.compile(&source).and_then(|program| program.kernel("sum_moments", tiling.group_size)) {
            Err(error @ (Error::Unsupported(_) | Error::Compile { .. })) if tiling.group_size > 1 => {
                log::info!("the gradients cannot use work-groups of {}: {error}", tiling.group_size);
                tiling.group_size /= 2;
            }
            kernel => return Ok((tiling, kernel?)),
        }
    }
}

impl<T: Real> Uploaded<T> {
    fn new(device: &Device, part: &Part<T>) -> Result<Self> {
        // A counting sort by slot.
        let mut first_links = vec![0; part.slots + 1];
        part.links.iter().for_each(|link| first_links[link.index as usize] += 1);
        (1..first_links.len()).for_each(|slot| first_links[slot] += first_links[slot - 1]);
        let mut links = vec![Link::default(); part.links.len()];
        for (link, &output) in part.links.iter().zip(part.outputs.iter().cycle()) {
            let end: &mut u32 = &mut first_links[link.index as usize];
            *end -= 1;
            links[*end as usize] = Link { index: output, ..*link };
        }
        Ok(Self {
            first_links: DeviceArray::from_host(device, &first_links)?,
            links: DeviceArray::from_host(device, &links)?,
            tiles: DeviceArray::from_host(device, &part.tiles)?,
            centres: DeviceArray::from_host(device, &part.centres)?,
        })
    }
}
