//! Launches the kernels that compute F: they sample the density, transform it and collect the reflections.

use ndarray::Ix3;
use num_complex::Complex;

use super::plan::checked_grid;
use super::reflections::ReflectionList;
use super::sites::Sites;
use crate::driver::{Kernel, Memory, Program, Source};
use crate::fft::RealFft3d;
use crate::xray::direct::plan::Plan;
use crate::xray::direct::problem::Problem;
use crate::xray::direct::upload::Loaded;
use crate::{Base, Device, DeviceArray, Pinned, Real, Result};

/// The work-items that share an atom on a GPU.
const GROUP_SIZE: usize = 64;
/// The planes that a CPU's work-item fills at one time should stay in its cache.
const SLAB_BYTES: usize = 384 << 10;

/// `REAL_PART` and `IMAGINARY_PART` of `cl/density/layout.h`.
pub(super) const PARTS: [u32; 2] = [0, 1];

enum Spread {
    /// A CPU's kernel, and the planes of each work-item.
    Planes(Kernel, usize),
    /// A GPU's kernels, and their sums in fixed point, which are 0 between runs.
    Atoms { add: Kernel, convert: Kernel, sums: Box<DeviceArray<i32>> },
}

pub(in crate::xray) struct Sampler<T: Real> {
    pub(super) program: Program,
    pub(super) group_size: usize,
    pub(super) sites: Sites<T>,
    spread: Spread,
    pub(super) density: DeviceArray<T, Ix3>,
    pub(super) fft: Base<Pinned<RealFft3d<T>>>,
    collect: Kernel,
    reflections: ReflectionList<T>,
}

fn source<T: Real>(width: usize, group_size: usize, gaussians: usize) -> Source {
    let files = [
        cl_file!("common/vector.h"),
        cl_file!("common/elementary.h"),
        cl_file!("common/product_error.h"),
        cl_file!("common/group.h"),
        cl_file!("common/turns.h"),
        cl_file!("xray/atom.h"),
        cl_file!("density/layout.h"),
        cl_file!("density/columns.h"),
        cl_file!("density/prepare.cl"),
        if width > 1 { cl_file!("density/spread_planes.cl") } else { cl_file!("density/spread_atoms.cl") },
        cl_file!("density/reflections.cl"),
        cl_file!("density/integrate.cl"),
    ];
    let source = Source::built_in(&files).real::<T>();
    source.define("WIDTH", width).define("GROUP_SIZE", group_size).define("GAUSSIANS", gaussians)
}

impl<T: Real> Sampler<T> {
    pub(in crate::xray) fn new(
        device: &Device,
        loaded: &Loaded<T>,
        problem: &Problem,
        plan: &Plan,
        tolerance: f64,
    ) -> Result<Self> {
        let (grid, properties) = (checked_grid(plan, problem, tolerance)?, device.properties());
        let group_size = if plan.width > 1 { 1 } else { properties.group_size(GROUP_SIZE) };
        let program = device.compile(&source::<T>(plan.width, group_size, 1 + loaded.structure.gaussians))?;
        let spread = if plan.width > 1 {
            let cached = SLAB_BYTES / (size_of::<T>() * grid.size[1] * grid.size[2]);
            let planes = cached.min(grid.size[0] / (4 * properties.compute_units)).max(1);
            Spread::Planes(program.kernel("spread_planes", 1)?, planes)
        } else {
            Spread::Atoms {
                add: program.kernel("spread_atoms", group_size)?,
                convert: program.loose_kernel("convert_sums")?,
                sums: Box::new(DeviceArray::zeros(device, 2 * grid.points())?),
            }
        };
        let reflections = ReflectionList::new(device, problem)?;
        let record = grid.record(problem.atoms, reflections.count as usize * reflections.rotations as usize);
        Ok(Self {
            sites: Sites::new(device, &program, loaded, record, grid.size[0])?,
            spread,
            density: DeviceArray::uninit(device, grid.size)?,
            fft: Base::new(device, RealFft3d::new())?.pin(grid.size)?,
            collect: program.loose_kernel("collect_factors")?,
            reflections,
            program,
            group_size,
        })
    }

    /// Notes that the atoms' values have changed.
    pub(in crate::xray) fn refresh(&mut self) {
        self.sites.is_current = false;
    }

    /// Writes F, except at systematic absences. `factors` must have an element for each pinned reflection.
    pub(in crate::xray) fn run(&mut self, loaded: &Loaded<T>, factors: &mut Memory<Complex<T>>) -> Result<()> {
        self.sites.derive(loaded)?;
        for &part in &PARTS[..1 + usize::from(loaded.has_f_double_prime())] {
            self.sample(part)?;
            let spectrum = self.fft.real_to_complex(&self.density)?;
            let ReflectionList { indices, count, operations, rotations, centrings } = &self.reflections;
            let Sites { survey, species, grid, .. } = &self.sites;
            let (atoms, form_factors) = (&loaded.atoms, &loaded.structure.form_factors);
            let list = args![&mut *factors, spectrum, indices, *count, operations, *rotations, *centrings];
            let model = args![survey, atoms, species, form_factors, *grid, part];
            // SAFETY: the grid holds every mate of these reflections, whose indices point into `factors`.
            unsafe { self.collect.launch_items(*count as usize, &[&list[..], model].concat()) }?;
        }
        Ok(())
    }

    fn sample(&mut self, part: u32) -> Result<()> {
        let (Sites { survey, records, gaussians, order, grid, .. }, density) = (&self.sites, &mut self.density);
        match &mut self.spread {
            Spread::Planes(kernel, planes) => {
                let slabs = density.shape()[0].div_ceil(*planes);
                // SAFETY: the density has the grid's size, around which the kernel wraps.
                unsafe { kernel.launch(slabs, args![density, records, gaussians, *grid, part, *planes as i32]) }
            }
            Spread::Atoms { add, convert, sums } => {
                let (sums, vectors) = (&mut **sums, density.len() / 4);
                // SAFETY: as above, and the sums have two words for each point.
                unsafe {
                    add.launch(order.len(), args![&mut *sums, order, records, gaussians, survey, *grid, part])?;
                    convert.launch_items(vectors, args![density, sums, survey, vectors as u32])
                }
            }
        }
    }
}
