//! The public type of a model against its data, and its states under [`Base`].

use ndarray::Ix3;

use super::columns::Columns;
use super::model::Model;
use super::radii::radius;
use super::settings::{Map, Settings, Solvent, Target};
use super::statistics::Statistics;
use super::{kernels, map};
use crate::base::Permit;
use crate::driver::{Sealed, Source};
use crate::xray::data::observations::Observations;
use crate::xray::direct::plan::Plan;
use crate::xray::direct::upload::Loaded;
use crate::xray::factors::algorithm::StructureFactors;
use crate::xray::model::atom::{Atom, Atoms};
use crate::xray::model::gradient::Gradient;
use crate::xray::model::scattering::{Scattering, Table};
use crate::xray::symmetry::crystal::Crystal;
use crate::{Algorithm, Base, Device, DeviceArray, Pinned, Properties, Real, Resident, Result};

/// Computes R-work and R-free, with the defaults of [`FModel`], in one call.
pub fn r_factors(
    device: &Device,
    crystal: &Crystal,
    atoms: &[Atom],
    observations: &Observations,
) -> Result<Statistics> {
    Base::new(device, FModel::<f32>::new(crystal))?.load(atoms)?.run(observations)
}

/// A model with bulk solvent, scaled to measured amplitudes, in precision `T`. Its operand is the atoms, and it is
/// pinned to [`Observations`].
///
/// The first result fits the mask, the scales, D and beta. They are then held through each `update`, until `rescale`.
#[derive(Clone, Debug, PartialEq)]
pub struct FModel<T: Real = f32> {
    factors: StructureFactors<T>,
    settings: Settings,
}

impl<T: Real> FModel<T> {
    /// With the scattering of [`StructureFactors::new`], a tolerance of 1e-4, the usual mask and the likelihood target.
    pub fn new(crystal: &Crystal) -> Self {
        let factors = StructureFactors::new(crystal).tolerance(1e-4);
        let (crystal, solvent) = (crystal.clone(), Some(Solvent::new()));
        Self { factors, settings: Settings { crystal, solvent, target: Target::default(), has_neutrons: false } }
    }

    /// Sets how atoms scatter. Friedel mates are merged, so no atom may have f''.
    #[must_use]
    pub fn scattering(self, scattering: impl Into<Scattering>) -> Self {
        let scattering = scattering.into();
        let settings = Settings { has_neutrons: scattering.table == Table::Neutron, ..self.settings };
        Self { factors: self.factors.scattering(scattering), settings }
    }

    /// Sets F_calc's error, as [`StructureFactors::tolerance`] does.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { factors: self.factors.tolerance(tolerance), ..self }
    }

    /// Sets how the mask is made. `None` leaves the solvent out.
    #[must_use]
    pub fn solvent(self, solvent: impl Into<Option<Solvent>>) -> Self {
        Self { settings: Settings { solvent: solvent.into(), ..self.settings }, ..self }
    }

    /// Sets the target.
    #[must_use]
    pub fn target(self, target: Target) -> Self {
        Self { settings: Settings { target, ..self.settings }, ..self }
    }
}

impl<T: Real> Base<Resident<FModel<T>>> {
    /// Scales the model to any observations.
    pub fn run(&self, observations: &Observations) -> Result<Statistics> {
        self.pin(observations)?.statistics()
    }
}

impl<T: Real> Base<Pinned<FModel<T>>> {
    /// F_model, the map coefficients and their parts, for the present atoms.
    pub fn run(&mut self) -> Result<&Columns<T>> {
        self.launch(())
    }

    /// Makes the mask of the present atoms, and fits the scales, D and beta again.
    pub fn rescale(&mut self) -> Result<()> {
        self.state.workspace.is_scaled = false;
        self.run().map(drop)
    }

    /// The target and the R factors of the present atoms.
    pub fn statistics(&mut self) -> Result<Statistics> {
        self.run()?;
        self.state.workspace.model.statistics()
    }

    /// The target's gradient by each atom's parameters, with the mask, the scales, D and beta held. The first call
    /// does the work of [`prepare_gradients`](Self::prepare_gradients); later ones build and allocate nothing.
    pub fn gradients(&mut self) -> Result<&DeviceArray<Gradient<T>>> {
        self.run()?;
        let (device, plan) = (self.device().clone(), *self.plan());
        let Pinned { resident, problem, workspace: Workspace { factors, model, .. }, .. } = &mut self.state;
        factors.gradients(&device, &resident.loaded, &problem.factors, &plan, (&model.columns.by_f_calc).into())
    }

    /// Builds and allocates what [`gradients`](Self::gradients) needs.
    pub fn prepare_gradients(&mut self) -> Result<()> {
        let (device, plan) = (self.device().clone(), *self.plan());
        let Pinned { resident, problem, workspace, .. } = &mut self.state;
        workspace.factors.prepare_gradients(&device, &resident.loaded, &problem.factors, &plan)
    }

    /// A new map over the whole cell, with axes along a, b and c, in the amplitudes' unit per Å³. It has at least
    /// `sample_rate` points in d_min; 3 is usual, and 2 the least.
    pub fn map(&mut self, kind: Map, sample_rate: f64) -> Result<DeviceArray<T, Ix3>> {
        self.run()?;
        let Model { shells, columns, .. } = &self.state.workspace.model;
        let coefficients = if kind == Map::Density { &columns.fwt } else { &columns.delfwt };
        map::synthesise(
            self.device(),
            &self.state.resident.algorithm.settings.crystal,
            shells,
            coefficients,
            sample_rate,
        )
    }

    /// The mask in use, over the whole cell: 1 in the solvent, and 0 elsewhere. `None` without solvent.
    pub fn mask(&mut self) -> Result<Option<&DeviceArray<T, Ix3>>> {
        self.run()?;
        Ok(self.state.workspace.model.mask.as_ref().map(|mask| &mask.values))
    }
}

pub struct Problem<T: Real> {
    factors: <StructureFactors<T> as Algorithm>::Problem,
    observations: Observations,
}

pub struct Workspace<T: Real> {
    factors: <StructureFactors<T> as Algorithm>::Workspace,
    model: Model<T>,
    has_f_calc: bool,
    is_scaled: bool,
}

impl<T: Real> Sealed for FModel<T> {}

impl<T: Real> Algorithm for FModel<T> {
    type Operand<'a> = Atoms<'a>;
    type Shape<'a> = &'a Observations;
    type Plan = Plan;
    type Loaded = Loaded<T>;
    type Problem = Problem<T>;
    type Workspace = Workspace<T>;
    type Input<'a> = ();
    type Output<'w> = &'w Columns<T>;

    fn source(&self, device: &Properties) -> Result<Source> {
        self.settings.solvent.iter().try_for_each(Solvent::check)?;
        self.factors.source(device).map(|_| kernels::source::<T>(device))
    }

    fn upload(&self, device: &Device, atoms: Atoms<'_>) -> Result<Loaded<T>> {
        let loaded = self.factors.upload(device, atoms)?;
        ensure_real(loaded.has_f_double_prime()).map(|()| loaded)
    }

    fn overwrite(&self, loaded: &mut Loaded<T>, atoms: Atoms<'_>) -> Result<()> {
        ensure_real(atoms.on_host().is_ok_and(|atoms| atoms.iter().any(|atom| atom.f_double_prime != 0.0)))?;
        self.factors.overwrite(loaded, atoms)
    }

    fn duplicate(&self, loaded: &Loaded<T>) -> Result<Loaded<T>> {
        self.factors.duplicate(loaded)
    }

    fn problem(&self, loaded: &Loaded<T>, observations: &Observations) -> Result<Problem<T>> {
        let factors = self.factors.problem(loaded, observations.indices().into())?;
        Ok(Problem { factors, observations: observations.clone() })
    }

    fn plans(&self, device: &Properties, problem: &Problem<T>) -> Vec<Plan> {
        self.factors.plans(device, &problem.factors)
    }

    fn workspace(
        &self,
        permit: Permit,
        device: &Device,
        loaded: &Loaded<T>,
        problem: &Problem<T>,
        plan: &Plan,
    ) -> Result<Workspace<T>> {
        let mut radii = vec![0.0; loaded.atoms.len()];
        for ((element, _), numbers) in &loaded.structure.members {
            let radius = radius(element);
            numbers.iter().for_each(|&number| radii[number] = radius);
        }
        let model = Model::new(device, &self.settings, &problem.observations, &radii)?;
        let factors = self.factors.workspace(permit, device, loaded, &problem.factors, plan)?;
        Ok(Workspace { factors, model, has_f_calc: false, is_scaled: false })
    }

    fn refresh(&self, loaded: &Loaded<T>, problem: &Problem<T>, workspace: &mut Workspace<T>) -> Result<()> {
        workspace.has_f_calc = false;
        self.factors.refresh(loaded, &problem.factors, &mut workspace.factors)
    }

    fn launch<'w>(
        &self,
        loaded: &Loaded<T>,
        problem: &Problem<T>,
        Workspace { factors, model, has_f_calc, is_scaled }: &'w mut Workspace<T>,
        (): (),
    ) -> Result<&'w Columns<T>> {
        if !*has_f_calc {
            model.columns.f_calc.assign(self.factors.launch(loaded, &problem.factors, factors, ())?)?;
        }
        if !*is_scaled {
            model.rescale(&loaded.atoms)?;
        }
        if !(*has_f_calc && *is_scaled) {
            model.evaluate()?;
        }
        (*has_f_calc, *is_scaled) = (true, true);
        Ok(&model.columns)
    }
}

fn ensure_real(has_f_double_prime: bool) -> Result<()> {
    ensure_input!(!has_f_double_prime, "the data's Friedel mates are merged, so no atom may have f''; make it 0");
    Ok(())
}
