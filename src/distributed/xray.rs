//! Structure factors, split by reflections.

use num_complex::Complex;

use super::cluster::Cluster;
use super::state::{Distributed, Divisible};
use crate::sparse::Communicator;
use crate::xray::{Atom, Gradient, Reflections, StructureFactors};
use crate::{ArrayInput, Compiled, DeviceArray, Pinned, Real, Resident, Result};

impl<T: Real> Divisible for StructureFactors<T> {
    fn common(_: &Reflections<'_>) -> String {
        String::new()
    }
}

fn ensure_common(cluster: &Cluster, atoms: &[Atom]) -> Result<()> {
    let describe = |atom| {
        let Atom { element, charge, site, occupancy, occupancy_is_reduced, site_order, displacement, .. }: &Atom = atom;
        let (u_iso, u_aniso) = displacement.parts();
        let u = (u_iso.map(f64::to_bits), u_aniso.map(|u| u.map(f64::to_bits)));
        let scalars = [*occupancy, atom.f_prime, atom.f_double_prime].map(f64::to_bits);
        (element, charge, site.map(f64::to_bits), scalars, u, occupancy_is_reduced, site_order)
    };
    cluster.link.ensure_common("the atoms", atoms.iter().map(describe).collect::<Vec<_>>())
}

impl<T: Real> Distributed<Compiled<StructureFactors<T>>> {
    /// Loads the whole model, which each rank passes.
    pub fn load(&self, atoms: &[Atom]) -> Result<Distributed<Resident<StructureFactors<T>>>> {
        let resident = self.advance(self.base.load(atoms))?;
        ensure_common(&self.cluster, atoms).map(|()| resident)
    }
}

impl<T: Real> Distributed<Pinned<StructureFactors<T>>> {
    /// Computes F at this rank's reflections. [`Cluster::gather`] joins those of all.
    pub fn run(&mut self) -> Result<&DeviceArray<Complex<T>>> {
        // A device's failure may show only when it is waited for.
        let finished = self.base.run().map(drop).and_then(|()| self.cluster.device().finish());
        self.cluster.agree(finished).map(|()| self.base.output())
    }

    /// From dT/dF at this rank's reflections, gives every rank the gradient of the whole target by each atom.
    pub fn gradients<'a>(&mut self, by_factor: impl Into<ArrayInput<'a, Complex<T>>>) -> Result<Vec<Gradient<T>>> {
        let mut gradients = self.cluster.agree(self.base.gradients(by_factor).and_then(DeviceArray::to_vec))?;
        let mut sums: Vec<f64> = gradients.iter_mut().flat_map(Gradient::fields).map(|field| (*field).into()).collect();
        self.cluster.link.sum(&mut sums);
        gradients.iter_mut().flat_map(Gradient::fields).zip(sums).for_each(|(field, sum)| *field = T::from_f64(sum));
        Ok(gradients)
    }

    /// Replaces the atoms' parameters, with the same on each rank.
    pub fn update(&mut self, atoms: &[Atom]) -> Result<()> {
        ensure_common(&self.cluster, atoms)?;
        self.cluster.agree(self.base.update(atoms))
    }
}

impl<T> Gradient<T> {
    fn fields(&mut self) -> impl Iterator<Item = &mut T> {
        let Self { site, cartesian, occupancy, u_iso, u_aniso, f_prime, f_double_prime } = self;
        site.iter_mut().chain(cartesian).chain(u_aniso).chain([occupancy, u_iso, f_prime, f_double_prime])
    }
}
