//! The kernels and arrays of one plan, whichever its method.

use num_complex::Complex;

use crate::driver::Memory;
use crate::xray::density::gradients::MapGradients;
use crate::xray::density::sampler::Sampler;
use crate::xray::direct::combined::{Gradients, Sum};
use crate::xray::direct::method::Method;
use crate::xray::direct::plan::Plan;
use crate::xray::direct::problem::Problem;
use crate::xray::direct::upload::Loaded;
use crate::xray::model::gradient::Gradient;
use crate::{ArrayInput, Device, DeviceArray, Real, Result};

/// What computes F, and the gradients once they are prepared.
enum Kernels<T: Real> {
    Direct(Sum<T>, Option<Box<Gradients<T>>>),
    Density(Box<Sampler<T>>, Option<Box<MapGradients<T>>>),
}

impl<T: Real> Kernels<T> {
    fn run(&mut self, loaded: &Loaded<T>, factors: &mut Memory<Complex<T>>) -> Result<()> {
        match self {
            Self::Direct(sum, _) => sum.run(loaded, factors),
            Self::Density(sampler, _) => sampler.run(loaded, factors),
        }
    }
}

pub struct Workspace<T: Real> {
    kernels: Kernels<T>,
    /// Allocated as zeros. The kernels never write a systematic absence, so those stay 0.
    pub(super) factors: DeviceArray<Complex<T>>,
}

impl<T: Real> Workspace<T> {
    pub(super) fn new(
        device: &Device,
        loaded: &Loaded<T>,
        problem: &Problem,
        plan: &Plan,
        tolerance: f64,
    ) -> Result<Self> {
        let kernels = if plan.method == Method::Density {
            Kernels::Density(Box::new(Sampler::new(device, loaded, problem, plan, tolerance)?), None)
        } else {
            plan.check(problem)?;
            Kernels::Direct(Sum::new(device, loaded, problem, plan)?, None)
        };
        Ok(Self { kernels, factors: DeviceArray::zeros(device, problem.reflections)? })
    }

    pub(super) fn refresh(&mut self, loaded: &Loaded<T>, problem: &Problem) -> Result<()> {
        match &mut self.kernels {
            Kernels::Direct(sum, gradients) => {
                sum.refresh(loaded, problem)?;
                gradients.as_mut().map_or(Ok(()), |gradients| gradients.refresh(loaded, problem))
            }
            Kernels::Density(sampler, _) => {
                sampler.refresh();
                Ok(())
            }
        }
    }

    pub(super) fn run(&mut self, loaded: &Loaded<T>) -> Result<&DeviceArray<Complex<T>>> {
        self.kernels.run(loaded, self.factors.memory_mut()).map(|()| &self.factors)
    }

    pub(super) fn run_into(&mut self, loaded: &Loaded<T>, output: &mut Memory<Complex<T>>) -> Result<()> {
        // This copy supplies the zeros at systematic absences, and the kernels overwrite the rest.
        output.copy_range(0, self.factors.memory(), 0..self.factors.len())?;
        self.kernels.run(loaded, output)
    }

    /// The result of the last launch.
    pub(in crate::xray) fn factors(&self) -> &DeviceArray<Complex<T>> {
        &self.factors
    }

    pub(in crate::xray) fn prepare_gradients(
        &mut self,
        device: &Device,
        loaded: &Loaded<T>,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<()> {
        match &mut self.kernels {
            Kernels::Direct(_, slot @ None) => *slot = Some(Gradients::new(device, loaded, problem, plan)?.into()),
            Kernels::Density(sampler, slot @ None) => *slot = Some(MapGradients::new(device, sampler, problem)?.into()),
            _ => {}
        }
        Ok(())
    }

    pub(in crate::xray) fn gradients(
        &mut self,
        device: &Device,
        loaded: &Loaded<T>,
        problem: &Problem,
        plan: &Plan,
        by_factor: ArrayInput<'_, Complex<T>>,
    ) -> Result<&DeviceArray<Gradient<T>>> {
        self.prepare_gradients(device, loaded, problem, plan)?;
        match &mut self.kernels {
            Kernels::Direct(_, Some(gradients)) => gradients.run(loaded, by_factor),
            Kernels::Density(sampler, Some(gradients)) => gradients.run(sampler, loaded, by_factor),
            _ => unreachable!("the gradients were just prepared"),
        }
    }
}
