//! The sparse product as an algorithm of its own.

use std::marker::PhantomData;

use ndarray::{Dimension, Ix2};

use super::device_matrix::DeviceMatrix;
use super::multiplier::{self, Fusion, Multiplier};
use super::plan::{Plan, Shape};
use super::planner::{self, Problem};
use crate::base::Permit;
use crate::driver::{AnyInput, Kernel, Memory, Sealed, Source, Staging};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::{
    Algorithm, ArrayInput, ArrayOutput, Base, Device, DeviceArray, Pinned, Properties, Resident, Result, Value,
};

/// Computes A x in one call.
pub fn multiply<'a, T: Value>(
    device: &Device,
    matrix: &CsrMatrix<T>,
    x: impl Into<ArrayInput<'a, T>>,
) -> Result<Vec<T>> {
    Base::new(device, Product::new())?.load(matrix)?.run(x)?.to_vec()
}

/// The product of a sparse matrix of any shape with a vector. Its operand is a [`CsrMatrix`], and `update` takes one
/// with the same pattern.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Product<T: Value = f64>(PhantomData<T>);

impl<T: Value> Product<T> {
    /// The product.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T: Value> Base<Resident<Product<T>>> {
    /// Computes A x.
    pub fn run<'a>(&self, x: impl Into<ArrayInput<'a, T>>) -> Result<DeviceArray<T>> {
        let mut pinned = self.pin(Shape::vector())?;
        pinned.run(x)?;
        Ok(pinned.state.workspace.y)
    }
}

impl<T: Value> Base<Pinned<Product<T>>> {
    /// Computes A x.
    pub fn run<'a>(&mut self, x: impl Into<ArrayInput<'a, T>>) -> Result<&DeviceArray<T>> {
        self.launch(x.into().into_dyn())
    }

    /// Computes A x for each row of `x`. The results lie one after the other.
    pub fn run_many<'a>(&mut self, x: impl Into<ArrayInput<'a, T, Ix2>>) -> Result<&DeviceArray<T>> {
        self.launch(x.into().into_dyn())
    }

    /// Computes A x into the caller's array, which has as many axes as x: one, or two for one vector a row.
    pub fn run_into<'a, D: Dimension + 'a>(
        &mut self,
        x: impl Into<ArrayInput<'a, T, D>>,
        y: &mut impl ArrayOutput<T, D>,
    ) -> Result<()> {
        let y = y.view_mut();
        let Pinned { resident, problem, workspace, .. } = &mut self.state;
        y.ensure_output(workspace.y.device(), &problem.axes(resident.loaded.pattern().rows(), y.shape()))?;
        workspace.launcher.run(&resident.loaded, problem, x.into().into_dyn(), y.memory)
    }

    /// The result of the last `run` or `run_many`; zeros before the first.
    pub fn output(&self) -> &DeviceArray<T> {
        &self.state.workspace.y
    }
}

pub struct Workspace<T: Value> {
    launcher: Launcher<T>,
    y: DeviceArray<T>,
}

struct Launcher<T: Value> {
    multiplier: Multiplier<T>,
    x: Staging<T>,
    /// The kernel that interleaves x, and its output.
    interleaving: Option<(Kernel, DeviceArray<T>)>,
}

impl<T: Value> Launcher<T> {
    fn run(
        &mut self,
        loaded: &DeviceMatrix<T>,
        problem: &Problem,
        x: AnyInput<'_, T>,
        y: &mut Memory<T>,
    ) -> Result<()> {
        let Self { multiplier, x: staging, interleaving } = self;
        let axes = problem.axes(loaded.pattern().column_count, x.shape());
        let mut x = &*staging.on_device(x, &axes, "x, with one value for each column,")?;
        if let Some((interleave, copy)) = interleaving {
            let arguments = args![&mut *copy, x, loaded.pattern().column_count as u32, problem.vectors as u32];
            // SAFETY: x has that shape, and the copy has room for whole sets of vectors.
            unsafe { interleave.launch(multiplier.grid, arguments) }?;
            x = copy.memory();
        }
        multiplier.multiply(loaded, x, y)
    }
}

impl<T: Value> Sealed for Product<T> {}

impl<T: Value> Algorithm for Product<T> {
    type Operand<'a> = &'a CsrMatrix<T>;
    type Shape<'a> = Shape;
    type Plan = Plan;
    type Loaded = DeviceMatrix<T>;
    type Problem = Problem;
    type Workspace = Workspace<T>;
    type Input<'a> = AnyInput<'a, T>;
    type Output<'w> = &'w DeviceArray<T>;

    fn source(&self, device: &Properties) -> Result<Source> {
        Ok(multiplier::source::<T>(device, &planner::general::<T>(device), Fusion::Plain))
    }

    fn upload(&self, device: &Device, matrix: &CsrMatrix<T>) -> Result<DeviceMatrix<T>> {
        DeviceMatrix::new(device, matrix)
    }

    fn overwrite(&self, loaded: &mut DeviceMatrix<T>, matrix: &CsrMatrix<T>) -> Result<()> {
        loaded.overwrite(matrix)
    }

    fn duplicate(&self, loaded: &DeviceMatrix<T>) -> Result<DeviceMatrix<T>> {
        loaded.try_clone()
    }

    fn problem(&self, loaded: &DeviceMatrix<T>, shape: Shape) -> Result<Problem> {
        Problem::of(loaded.pattern(), shape)
    }

    fn plans(&self, device: &Properties, problem: &Problem) -> Vec<Plan> {
        let plans = planner::candidates::<T>(device, problem).into_iter();
        plans.map(|plan| Plan { fused: false, keeps_directions: false, ..plan }).collect()
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        loaded: &DeviceMatrix<T>,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Workspace<T>> {
        let multiplier = Multiplier::new(device, loaded, plan, &[Fusion::Plain], problem.vectors)?;
        let copy = || DeviceArray::uninit(device, plan.padded_vectors(problem.vectors) * loaded.pattern().column_count);
        let interleaving =
            || -> Result<_> { Ok((multiplier::interleaving_kernel::<T>(device, plan, "interleave")?, copy()?)) };
        let launcher = Launcher {
            multiplier,
            interleaving: plan.interleaved.then(interleaving).transpose()?,
            x: Staging::new(device, &[problem.vectors, loaded.pattern().column_count])?,
        };
        Ok(Workspace { launcher, y: DeviceArray::zeros(device, problem.vectors * loaded.pattern().rows())? })
    }

    fn refresh(&self, loaded: &DeviceMatrix<T>, _: &Problem, workspace: &mut Workspace<T>) -> Result<()> {
        workspace.launcher.multiplier.refresh(loaded)
    }

    fn launch<'w>(
        &self,
        loaded: &DeviceMatrix<T>,
        problem: &Problem,
        Workspace { launcher, y }: &'w mut Workspace<T>,
        x: AnyInput<'_, T>,
    ) -> Result<&'w DeviceArray<T>> {
        launcher.run(loaded, problem, x, y.memory_mut()).map(|()| &*y)
    }
}
