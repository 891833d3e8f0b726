//! The public type for structure factors, and its states under [`Base`].

use std::marker::PhantomData;

use num_complex::Complex;

use super::workspace::Workspace;
use crate::base::Permit;
use crate::driver::{Sealed, Source};
use crate::xray::density;
use crate::xray::direct::plan::{self, Plan};
use crate::xray::direct::problem::{HOST_BYTES_PER_REFLECTION, Problem};
use crate::xray::direct::programs;
use crate::xray::direct::upload::Loaded;
use crate::xray::model::atom::{Atom, Atoms};
use crate::xray::model::gradient::Gradient;
use crate::xray::model::scattering::Scattering;
use crate::xray::symmetry::crystal::Crystal;
use crate::xray::symmetry::reflections::Reflections;
use crate::xray::symmetry::unique::UniqueSet;
use crate::{
    Algorithm, ArrayInput, ArrayOutput, Base, Device, DeviceArray, Pinned, Properties, Real, Resident, Result,
};

/// Computes X-ray structure factors in `f64`, with the IT92 table and neutral atoms, in one call.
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
/// `update` takes new values for atoms of the same elements and charges, from the host or the device (see [`Atoms`]).
/// Each atom keeps the site symmetry that it was loaded with, wherever it moves. An update builds and allocates only
/// if it turns atoms anisotropic.
#[derive(Clone, Debug, PartialEq)]
pub struct StructureFactors<T: Real = f64> {
    crystal: Crystal,
    scattering: Scattering,
    tolerance: f64,
    precision: PhantomData<T>,
}

impl<T: Real> StructureFactors<T> {
    /// The summation with [`Table::It92`](crate::xray::Table::It92) and neutral atoms.
    pub fn new(crystal: &Crystal) -> Self {
        Self { crystal: crystal.clone(), scattering: Scattering::default(), tolerance: 0.0, precision: PhantomData }
    }

    /// Sets how atoms scatter.
    #[must_use]
    pub fn scattering(self, scattering: impl Into<Scattering>) -> Self {
        Self { scattering: scattering.into(), ..self }
    }

    /// Allows an error of R = sum |F - F_exact| / sum |F_exact|. The default of 0 asks for the exact sum. From 1e-4,
    /// F and the gradients come from [`Method::Density`](crate::xray::Method::Density) where that is faster.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }
}

impl<T: Real> Base<Resident<StructureFactors<T>>> {
    /// Computes F at any reflections, in their order.
    pub fn run<'a>(&self, reflections: impl Into<Reflections<'a>>) -> Result<DeviceArray<Complex<T>>> {
        let mut pinned = self.pin(reflections)?;
        pinned.run()?;
        Ok(pinned.state.workspace.factors)
    }

    /// The unique reflections that these atoms need: those of [`Crystal::unique_reflections`], with both Friedel mates
    /// if an atom has f''. It fails before listing any if the resolution is beyond the table's range, or if the host
    /// lacks the memory to compute F at so many.
    pub fn unique_reflections(&self, set: impl Into<UniqueSet>) -> Result<Vec<[i32; 3]>> {
        let (StructureFactors { crystal, scattering, .. }, structure) =
            (&self.state.algorithm, &self.state.loaded.structure);
        let mut set = set.into();
        set.friedel_mates.get_or_insert(self.state.loaded.has_f_double_prime());
        if structure.uses_table {
            scattering.check_range(set.d_min)?;
        }
        set.ensure_room(crystal, HOST_BYTES_PER_REFLECTION)?;
        crystal.unique_reflections(set)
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

    /// The same, into the caller's array, which has an element for each reflection.
    pub fn run_into(&mut self, output: &mut impl ArrayOutput<Complex<T>>) -> Result<()> {
        let output = output.view_mut();
        output.ensure_output(self.device(), self.output().shape())?;
        let Pinned { resident, workspace, .. } = &mut self.state;
        workspace.run_into(&resident.loaded, output.memory)
    }

    /// The result of the last [`run`](Self::run); zeros before the first.
    pub fn output(&self) -> &DeviceArray<Complex<T>> {
        self.state.workspace.factors()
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
        let (device, plan) = (self.device().clone(), *self.plan());
        let Pinned { resident, problem, workspace, .. } = &mut self.state;
        workspace.gradients(&device, &resident.loaded, problem, &plan, by_factor.into())
    }

    /// Builds and allocates what [`gradients`](Self::gradients) needs. `pin` prepares only for F.
    pub fn prepare_gradients(&mut self) -> Result<()> {
        let (device, plan) = (self.device().clone(), *self.plan());
        let Pinned { resident, problem, workspace, .. } = &mut self.state;
        workspace.prepare_gradients(&device, &resident.loaded, problem, &plan)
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
        ensure_input!(self.tolerance >= 0.0, "the tolerance must be at least 0, but is {}", self.tolerance);
        Ok(programs::general::<T>(1))
    }

    fn upload(&self, device: &Device, atoms: Atoms<'_>) -> Result<Loaded<T>> {
        Loaded::new(device, &self.crystal, &self.scattering, atoms)
    }

    fn overwrite(&self, loaded: &mut Loaded<T>, atoms: Atoms<'_>) -> Result<()> {
        loaded.overwrite(&self.crystal, &self.scattering, atoms)
    }

    fn duplicate(&self, loaded: &Loaded<T>) -> Result<Loaded<T>> {
        loaded.try_clone()
    }

    fn problem(&self, loaded: &Loaded<T>, reflections: Reflections<'_>) -> Result<Problem> {
        let problem =
            Problem::new(&self.crystal, loaded.atoms.len(), loaded.structure.is_mostly_anisotropic(), reflections)?;
        if loaded.structure.uses_table {
            self.scattering.check_range(problem.d_min)?;
        }
        Ok(problem)
    }

    fn plans(&self, device: &Properties, problem: &Problem) -> Vec<Plan> {
        let mut plans = plan::candidates::<T>(device, problem);
        density::plan::add_candidates::<T>(&mut plans, device, problem, self.tolerance);
        plans
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        loaded: &Loaded<T>,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Workspace<T>> {
        Workspace::new(device, loaded, problem, plan, self.tolerance)
    }

    fn refresh(&self, loaded: &Loaded<T>, problem: &Problem, workspace: &mut Workspace<T>) -> Result<()> {
        workspace.refresh(loaded, problem)
    }

    fn launch<'w>(
        &self,
        loaded: &Loaded<T>,
        _: &Problem,
        workspace: &'w mut Workspace<T>,
        (): (),
    ) -> Result<Self::Output<'w>> {
        workspace.run(loaded)
    }
}
