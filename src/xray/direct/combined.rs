//! The direct sum and its gradients for all atoms, from those of their subsets.

use num_complex::Complex;

use super::gradients::SubsetGradients;
use super::plan::Plan;
use super::problem::Problem;
use super::subset::Subset;
use super::sum::SubsetSum;
use super::upload::Loaded;
use crate::driver::{Memory, Staging};
use crate::xray::model::gradient::Gradient;
use crate::{ArrayInput, Device, DeviceArray, Real, Result};

pub(in crate::xray) struct Sum<T: Real> {
    plan: Plan,
    parts: Vec<SubsetSum<T>>,
}

impl<T: Real> Sum<T> {
    pub(in crate::xray) fn new(device: &Device, loaded: &Loaded<T>, problem: &Problem, plan: &Plan) -> Result<Self> {
        let subsets = Subset::divide(device, loaded, problem, plan)?.into_iter();
        Ok(Self {
            plan: *plan,
            parts: subsets.map(|subset| SubsetSum::new(device, problem, subset)).collect::<Result<_>>()?,
        })
    }

    /// Builds the sum again if atoms have turned anisotropic.
    pub(in crate::xray) fn refresh(&mut self, loaded: &Loaded<T>, problem: &Problem) -> Result<()> {
        if !self.parts[0].subset.suits(loaded) {
            *self = Self::new(loaded.atoms.device(), loaded, problem, &self.plan)?;
        }
        Ok(())
    }

    /// Writes F, except at systematic absences. `factors` must have an element for each pinned reflection.
    pub(in crate::xray) fn run(&mut self, loaded: &Loaded<T>, factors: &mut Memory<Complex<T>>) -> Result<()> {
        self.parts.iter_mut().enumerate().try_for_each(|(number, part)| part.run(loaded, factors, number > 0))
    }
}

pub(in crate::xray) struct Gradients<T: Real> {
    plan: Plan,
    parts: Vec<SubsetGradients<T>>,
    gradients: DeviceArray<Gradient<T>>,
    reflections: usize,
    staging: Staging<Complex<T>>,
}

impl<T: Real> Gradients<T> {
    pub(in crate::xray) fn new(device: &Device, loaded: &Loaded<T>, problem: &Problem, plan: &Plan) -> Result<Self> {
        let subsets = Subset::divide(device, loaded, problem, plan)?.into_iter();
        Ok(Self {
            plan: *plan,
            parts: subsets.map(|subset| SubsetGradients::new(device, problem, subset)).collect::<Result<_>>()?,
            gradients: DeviceArray::zeros(device, problem.atoms)?,
            reflections: problem.reflections,
            staging: Staging::new(device, &[problem.reflections])?,
        })
    }

    /// Builds the gradients again if atoms have turned anisotropic.
    pub(in crate::xray) fn refresh(&mut self, loaded: &Loaded<T>, problem: &Problem) -> Result<()> {
        if !self.parts[0].subset.suits(loaded) {
            *self = Self::new(loaded.atoms.device(), loaded, problem, &self.plan)?;
        }
        Ok(())
    }

    pub(in crate::xray) fn run(
        &mut self,
        loaded: &Loaded<T>,
        by_factor: ArrayInput<'_, Complex<T>>,
    ) -> Result<&DeviceArray<Gradient<T>>> {
        let by_factor = &*self.staging.on_device(by_factor, &[self.reflections], "dT/dF")?;
        self.parts.iter_mut().try_for_each(|part| part.run(loaded, by_factor, &mut self.gradients))?;
        Ok(&self.gradients)
    }
}
