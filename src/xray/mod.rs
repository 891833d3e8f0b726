//! Structure factors by direct summation, exact to the working precision.
//!
//! ```text
//! F(h) = sum over atoms of (occupancy / n) (f0(s) + f' + i f'') sum over (R, t) of T(hR) exp(2 pi i h . (R x + t))
//! ```
//!
//! Here s = 1 / 2d, (R, t) runs over all operations, T is the Debye-Waller factor, and n is the number of operations
//! that leave the site in place (see [`Crystal::site_orders`]).
//!
//! ```
//! use clathra::xray::{Atom, Crystal, StructureFactors, UnitCell};
//! use clathra::{Base, Device};
//!
//! let salt = Crystal::from_symbol(UnitCell::cubic(5.64)?, "F m -3 m")?;
//! let atoms = [Atom::new("Na", [0.0; 3]), Atom::new("Cl", [0.5; 3]).with_b_iso(1.2)];
//!
//! let mut factors = Base::new(&Device::best()?, StructureFactors::<f64>::new(&salt))?
//!     .load(&atoms)?
//!     .pin(&[[0, 0, 0], [1, 0, 0]])?;
//! let f = factors.run()?.to_vec()?;
//! assert!((f[0].re - 4.0 * (11.0 + 17.0)).abs() < 0.1);
//! assert_eq!(f[1].norm(), 0.0);
//! # Ok::<(), clathra::Error>(())
//! ```

use std::marker::PhantomData;

use num_complex::Complex;

pub use direct::gradients::Gradient;
pub use direct::plan::{Method, Plan};
pub use direct::reflections::Reflections;
pub use model::atom::{Atom, Atoms, Displacement};
pub use model::scattering::{Gaussians, Scattering, Table};
pub use symmetry::cell::UnitCell;
pub use symmetry::crystal::Crystal;
pub use symmetry::operation::Operation;
pub use symmetry::space_group::SpaceGroup;
pub use symmetry::unique::UniqueSet;

use self::direct::gradients::Gradients;
use self::direct::problem::{HOST_BYTES_PER_REFLECTION, Problem};
use self::direct::sum::Sum;
use self::direct::upload::Loaded;
use crate::base::Permit;
use crate::driver::{Sealed, Source};
use crate::{Algorithm, ArrayInput, Base, Device, DeviceArray, Pinned, Properties, Real, Resident, Result};
use workspace::Workspace;

/// Computes X-ray structure factors in `f64`, with [`Table::It92`] and neutral atoms, in one call.
pub fn structure_factors<'a>(
    device: &Device,
    crystal: &Crystal,
    atoms: &[Atom],
    reflections: impl Into<Reflections<'a>>,
) -> Result<Vec<Complex<f64>>> {
    Base::new(device, StructureFactors::<f64>::new(crystal))?.load(atoms)?.run(reflections)?.to_vec()
}

/// The summation for one crystal, in precision `T`. Its operand is the atoms, and it is pinned to [`Reflections`].
///
/// `update` takes new sites, occupancies and displacements for atoms of the same elements and charges. Each atom keeps
/// the site symmetry that it was loaded with, wherever it moves. A model that was loaded with only isotropic atoms,
/// which have a faster sum, must stay so.
#[derive(Clone, Debug, PartialEq)]
pub struct StructureFactors<T: Real = f64> {
    crystal: Crystal,
    scattering: Scattering,
    precision: PhantomData<T>,
}

impl<T: Real> StructureFactors<T> {
    /// The summation with [`Table::It92`] and neutral atoms.
    pub fn new(crystal: &Crystal) -> Self {
        Self { crystal: crystal.clone(), scattering: Scattering::default(), precision: PhantomData }
    }

    /// Sets how atoms scatter.
    #[must_use]
    pub fn scattering(self, scattering: impl Into<Scattering>) -> Self {
        Self { scattering: scattering.into(), ..self }
    }
}

impl<T: Real> Base<Resident<StructureFactors<T>>> {
    /// Computes F at any reflections, in their order.
    pub fn run<'a>(&self, reflections: impl Into<Reflections<'a>>) -> Result<DeviceArray<Complex<T>>> {
        let mut pinned = self.pin(reflections)?;
        pinned.run()?;
        Ok(pinned.state.workspace.sum.factors)
    }

    /// The unique reflections that these atoms need: those of [`Crystal::unique_reflections`], with both Friedel mates
    /// if an atom has f''. It fails at once if the form factors do not hold at that resolution, or if the host has no
    /// room to compute so many.
    pub fn unique_reflections(&self, set: impl Into<UniqueSet>) -> Result<Vec<[i32; 3]>> {
        let (StructureFactors { crystal, scattering, .. }, structure) = (self.settings(), &self.state.loaded.structure);
        let set = set.into().or_friedel_mates(structure.has_f_double_prime);
        if structure.uses_table {
            scattering.check_range(set.d_min)?;
        }
        set.ensure_room(&crystal, HOST_BYTES_PER_REFLECTION)?;
        set.list(&crystal)
    }

    /// The loaded ions that count as neutral atoms, as [`Scattering::neutral_ions`] lists them.
    pub fn neutral_ions(&self) -> &[String] {
        &self.state.loaded.structure.neutral_ions
    }
}

impl<T: Real> Base<Pinned<StructureFactors<T>>> {
    /// Computes F at the pinned reflections, in their order. Systematic absences are exactly 0.
    pub fn run(&mut self) -> Result<&DeviceArray<Complex<T>>> {
        self.launch(())
    }

    /// The result of the last run; zeros before the first.
    pub fn output(&self) -> &DeviceArray<Complex<T>> {
        &self.state.workspace.sum.factors
    }

    /// The loaded ions that count as neutral atoms, as [`Scattering::neutral_ions`] lists them.
    pub fn neutral_ions(&self) -> &[String] {
        &self.state.resident.loaded.structure.neutral_ions
    }

    /// The gradient of a target T by each atom's parameters, in the atoms' order.
    ///
    /// `by_factor` has dT/dA + i dT/dB for each pinned reflection, where F = A + iB. The first call does the work of
    /// [`prepare_gradients`](Self::prepare_gradients); later ones build and allocate nothing.
    pub fn gradients<'a>(
        &mut self,
        by_factor: impl Into<ArrayInput<'a, Complex<T>>>,
    ) -> Result<&DeviceArray<Gradient<T>>> {
        let (gradients, loaded) = self.prepared_gradients()?;
        gradients.run(loaded, by_factor.into())
    }

    /// Builds and allocates what [`gradients`](Self::gradients) needs, which `pin` leaves out for those who want only
    /// F.
    pub fn prepare_gradients(&mut self) -> Result<()> {
        self.prepared_gradients().map(drop)
    }

    fn prepared_gradients(&mut self) -> Result<(&mut Gradients<T>, &Loaded<T>)> {
        let (device, plan) = (self.device().clone(), *self.plan());
        let Pinned { resident, problem, workspace, .. } = &mut self.state;
        let gradients = match workspace.gradients.take() {
            Some(gradients) => gradients,
            None => Gradients::new(&device, &resident.loaded, problem, &plan)?,
        };
        Ok((workspace.gradients.insert(gradients), &resident.loaded))
    }
}

mod workspace {
    use super::{Gradients, Real, Sum};

    pub struct Workspace<T: Real> {
        pub(super) sum: Sum<T>,
        pub(super) gradients: Option<Gradients<T>>,
    }
}

impl<T: Real> Sealed for StructureFactors<T> {}

impl<T: Real> Algorithm for StructureFactors<T> {
    type Operand<'a> = Atoms<'a>;
    type Shape<'a> = Reflections<'a>;
    type Plan = Plan;
    type Loaded = Loaded<T>;
    type Problem = Problem;
    type Workspace = Workspace<T>;
    type Input<'a> = ();
    type Output<'w> = &'w DeviceArray<Complex<T>>;

    fn source(&self, _: &Properties) -> Result<Source> {
        self.scattering.check()?;
        Ok(direct::programs::general::<T>(1))
    }

    fn upload(&self, device: &Device, atoms: Atoms<'_>) -> Result<Loaded<T>> {
        Loaded::new(device, &self.crystal, &self.scattering, atoms.0)
    }

    fn overwrite(&self, loaded: &mut Loaded<T>, atoms: Atoms<'_>) -> Result<()> {
        loaded.overwrite(&self.crystal, atoms.0)
    }

    fn duplicate(&self, loaded: &Loaded<T>) -> Result<Loaded<T>> {
        loaded.try_clone()
    }

    fn problem(&self, loaded: &Loaded<T>, reflections: Reflections<'_>) -> Result<Problem> {
        let problem = Problem::new(&self.crystal, loaded.atoms.len(), loaded.structure.is_anisotropic, reflections)?;
        if loaded.structure.uses_table {
            self.scattering.check_range(problem.d_min())?;
        }
        Ok(problem)
    }

    fn plans(&self, device: &Properties, problem: &Problem) -> Vec<Plan> {
        direct::plan::candidates::<T>(device, problem)
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        loaded: &Loaded<T>,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Workspace<T>> {
        plan.check(problem)?;
        Ok(Workspace { sum: Sum::new(device, loaded, problem, plan)?, gradients: None })
    }

    fn launch<'w>(
        &self,
        loaded: &Loaded<T>,
        _: &Problem,
        workspace: &'w mut Workspace<T>,
        (): (),
    ) -> Result<Self::Output<'w>> {
        workspace.sum.run(loaded)
    }
}
pub(crate) mod direct;
pub(crate) mod model;
pub(crate) mod symmetry;
