//! Launches the kernels that compute gradients, from a map of the target's derivative by the density.

use ndarray::Ix3;
use num_complex::Complex;

use super::reflections::ReflectionList;
use super::sampler::{PARTS, Sampler};
use super::sites::Sites;
use crate::driver::{Kernel, Staging};
use crate::xray::direct::problem::Problem;
use crate::xray::direct::upload::Loaded;
use crate::xray::model::gradient::Gradient;
use crate::{ArrayInput, Device, DeviceArray, Real, Result};

pub(in crate::xray) struct MapGradients<T: Real> {
    scatter: Kernel,
    integrate: Kernel,
    reflections: ReflectionList<T>,
    /// Where each set of equivalent reflections starts, and then the end.
    starts: DeviceArray<u32>,
    /// Allocated as zeros. Every run writes the same places.
    spectrum: DeviceArray<Complex<T>, Ix3>,
    gradients: DeviceArray<Gradient<T>>,
    /// The length of the caller's list, absences included.
    listed: usize,
    staging: Staging<Complex<T>>,
}

impl<T: Real> MapGradients<T> {
    pub(in crate::xray) fn new(device: &Device, sampler: &Sampler<T>, problem: &Problem) -> Result<Self> {
        let ((reflections, starts), (n0, n1, n2)) = (ReflectionList::in_sets(device, problem)?, sampler.density.dim());
        Ok(Self {
            scatter: sampler.program.loose_kernel("scatter_derivatives")?,
            integrate: sampler.program.kernel("integrate_atoms", sampler.group_size)?,
            reflections,
            starts,
            spectrum: DeviceArray::zeros(device, [n0, n1, n2 / 2 + 1])?,
            gradients: DeviceArray::uninit(device, problem.atoms)?,
            listed: problem.reflections,
            staging: Staging::new(device, &[problem.reflections])?,
        })
    }

    pub(in crate::xray) fn run(
        &mut self,
        sampler: &mut Sampler<T>,
        loaded: &Loaded<T>,
        by_factor: ArrayInput<'_, Complex<T>>,
    ) -> Result<&DeviceArray<Gradient<T>>> {
        let by_factor = &*self.staging.on_device(by_factor, &[self.listed], "dT/dF")?;
        if !sampler.sites.is_current {
            sampler.sites.derive(loaded)?;
        }
        let Sites { survey, species, records, gaussians, order, grid, .. } = &sampler.sites;
        let ReflectionList { indices, count, operations, rotations, centrings } = &self.reflections;
        let (symmetry, sets) = (args![operations, *rotations, *centrings], self.starts.len() - 1);
        // Even without f'', the derivative by it needs the imaginary part's map.
        for part in PARTS {
            let list = args![&mut self.spectrum, by_factor, &self.starts, sets as u32, indices];
            // SAFETY: the spectrum holds every mate of these reflections, whose indices point into `by_factor`.
            unsafe { self.scatter.launch_items(sets, &[&list[..], symmetry, args![survey, *grid, part]].concat()) }?;
            let map = sampler.fft.complex_to_real(&self.spectrum)?;
            let own = args![&mut self.gradients, map, order, records, gaussians, by_factor, indices, *count];
            let model = args![&loaded.atoms, species, &loaded.structure.form_factors, *grid, part];
            // SAFETY: the map has the grid's size, around which the kernel wraps, and each atom has a gradient.
            unsafe { self.integrate.launch(order.len(), &[&own[..], symmetry, model].concat()) }?;
        }
        Ok(&self.gradients)
    }
}
