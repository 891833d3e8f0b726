//! Applies a built-in preconditioner on the device as a V-cycle. Block Jacobi and Chebyshev are cycles of one level.
//!
//! For a Hermitian matrix, the smoother is Chebyshev iteration of the fourth kind (Lottes, 2023), which needs only the
//! largest eigenvalue. Otherwise it is l1-Jacobi. Each smoothing step, residual and transfer is one product, with the
//! `SMOOTHING` fusion of `cl/sparse/fusion.h`.

use std::sync::Arc;

use super::hierarchy::{Hierarchy, Matrices, Precision, Stage};
use super::level::Smoother;
use super::scaling::{self, Scaling};
use crate::driver::Kernel;
use crate::sparse::pattern::device_pattern::DevicePattern;
use crate::sparse::product::multiplier::{Fusion, Multiplier};
use crate::sparse::product::plan::{Plan, Shape};
use crate::sparse::product::planner;
use crate::sparse::product::scalars::Scalars;
use crate::{Device, DeviceArray, Real, Result, Value};

/// `Coefficients` of `cl/sparse/fusion.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Coefficients<R>([R; 3]);
generic_device_struct!(Coefficients, reals: 3, words: 0);

/// Coefficients (own, old, step) for y = own x + old y + step weights (b - A x).
const PRODUCT: [f64; 3] = [0.0, 0.0, -1.0];
const ADDED_PRODUCT: [f64; 3] = [0.0, 1.0, -1.0];
const RESIDUAL: [f64; 3] = [0.0, 0.0, 1.0];
/// The step length of the first Chebyshev step, and of every Jacobi step.
const FIRST_STEP: f64 = 4.0 / 3.0;

/// One level's right-hand side and solution, with their ghosts. `spare` holds the smoother's previous iterate, or a
/// residual.
struct Vectors<U: Value> {
    b: DeviceArray<U>,
    x: DeviceArray<U>,
    spare: DeviceArray<U>,
}

pub(crate) struct Levels<U: Value> {
    enter: Kernel,
    leave: Kernel,
    start: Kernel,
    groups: usize,
    /// For each stage, with the pattern that it was laid out for.
    multipliers: Vec<(Multiplier<U>, Arc<DevicePattern>)>,
    vectors: Vec<Vectors<U>>,
    /// Room for the values that other ranks need.
    packed: DeviceArray<U>,
}

pub(crate) enum Cycle<T: Value> {
    Full(Levels<T>),
    Single(Levels<T::Single>),
}

/// Evaluates the expression with the levels and the matrices, or gives `None` unless the levels were laid out for
/// those.
macro_rules! if_laid_out {
    ($cycle:expr, $hierarchy:expr, |$levels:ident, $matrices:ident| $body:expr) => {
        match ($cycle, &*$hierarchy.precision) {
            (Cycle::Full($levels), Precision::Full($matrices)) if $levels.suit($matrices) => Some($body),
            (Cycle::Single($levels), Precision::Single($matrices)) if $levels.suit($matrices) => Some($body),
            _ => None,
        }
    };
}

impl<T: Value> Cycle<T> {
    pub(crate) fn new(device: &Device, hierarchy: &Hierarchy<T>, plan: &Plan) -> Result<Self> {
        match &*hierarchy.precision {
            Precision::Full(matrices) => Levels::new(device, matrices, plan).map(Self::Full),
            Precision::Single(matrices) => Levels::new(device, matrices, plan).map(Self::Single),
        }
    }

    pub(crate) fn refresh(&mut self, hierarchy: &Hierarchy<T>, plan: &Plan) -> Result<()> {
        let refreshed = if_laid_out!(&mut *self, hierarchy, |levels, own| {
            let mut pairs = levels.multipliers.iter_mut().zip(&own.stages);
            pairs.try_for_each(|((multiplier, _), stage)| multiplier.refresh(&stage.matrix))
        });
        let device = hierarchy.structure.finest.device();
        refreshed.unwrap_or_else(|| Self::new(device, hierarchy, plan).map(|cycle| *self = cycle))
    }

    /// z = M r for each vector whose scalars have not stopped. Within the cycle, r is multiplied by `factor` over the
    /// root of the diagonal, which should bring it near 1.
    pub(crate) fn apply(
        &mut self,
        hierarchy: &Hierarchy<T>,
        factor: f64,
        scalars: &DeviceArray<Scalars<T::Real>>,
        r: &DeviceArray<T>,
        z: &mut DeviceArray<T>,
    ) -> Result<()> {
        let rows = hierarchy.structure.finest.rows();
        ensure_input!([r.len(), z.len()] == [scalars.len() * rows; 2], "vectors must fit the matrix");
        let applied = if_laid_out!(self, hierarchy, |levels, matrices| {
            (0..scalars.len() as u32)
                .try_for_each(|vector| levels.apply((hierarchy, matrices), factor, (scalars, vector), r, z))
        });
        applied.unwrap_or_else(|| Err(invalid!("the last update failed; update again")))
    }
}

impl<U: Value> Levels<U> {
    fn new<T: Value>(device: &Device, Matrices { stages, .. }: &Matrices<T, U>, plan: &Plan) -> Result<Self> {
        let multiplier = |Stage { matrix, .. }: &Stage<U>| {
            let best = planner::best_like::<U>(device.properties(), matrix.pattern(), Shape::vector(), plan)?;
            Ok((Multiplier::new(device, matrix, &best, &[Fusion::Smoothing], 1)?, matrix.pattern().clone()))
        };
        let vectors = |index: usize| {
            let vector = || DeviceArray::zeros(device, stages[index].matrix.pattern().column_count);
            Ok(Vectors { b: vector()?, x: vector()?, spare: vector()? })
        };
        let sent_rows = stages.iter().flat_map(|stage| &stage.ghosts).map(|ghosts| ghosts.sent_rows()).max();
        let program = device.compile(&scaling::source::<T, U>(plan.group_size))?;
        Ok(Self {
            enter: program.kernel("enter_cycle", plan.group_size)?,
            leave: program.kernel("leave_cycle", plan.group_size)?,
            start: program.kernel("start_smoothing", plan.group_size)?,
            // These kernels have one load in flight in each work-item, so a GPU needs all the work-items that it can
            // hold.
            groups: plan.groups * if plan.group_size > 1 { 2 } else { 1 },
            multipliers: stages.iter().map(multiplier).collect::<Result<_>>()?,
            vectors: (0..stages.len()).step_by(3).map(vectors).collect::<Result<_>>()?,
            packed: DeviceArray::zeros(device, sent_rows.unwrap_or(0))?,
        })
    }

    fn suit<T: Value>(&self, Matrices { stages, .. }: &Matrices<T, U>) -> bool {
        let mut pairs = self.multipliers.iter().zip(stages);
        self.multipliers.len() == stages.len() && pairs.all(|(own, stage)| Arc::ptr_eq(&own.1, stage.matrix.pattern()))
    }

    /// r and z have the matrix's rows for each of the `scalars`.
    fn apply<T: Value>(
        &mut self,
        (hierarchy, matrices): (&Hierarchy<T>, &Matrices<T, U>),
        factor: f64,
        (scalars, vector): (&DeviceArray<Scalars<T::Real>>, u32),
        r: &DeviceArray<T>,
        z: &mut DeviceArray<T>,
    ) -> Result<()> {
        let Matrices { scaling: Scaling { left, right }, stages, smoothers } = matrices;
        let Self { enter, leave, start, groups, multipliers, vectors, packed } = self;
        let (rows, [up, down]) =
            (stages[0].matrix.pattern().rows() as u32, [factor, factor.recip()].map(T::Real::from_f64));
        let (Vectors { b, x, .. }, first) = (&mut vectors[0], smoothers.first());
        let step = U::Real::from_f64(first.map_or(0.0, |first| FIRST_STEP * first.scale));
        let (x, weights) = (first.and(Some(x)), first.map(|first| &first.weights));
        // SAFETY: the first level's vectors, weights and scaling have the matrix's rows.
        unsafe { enter.launch(*groups, args![b, x, weights, step, r, left.as_ref(), right, up, rows, vector]) }?;
        let (steps, is_chebyshev) = (hierarchy.smoothing_steps, hierarchy.structure.is_hermitian);
        let mut cycle = VCycle {
            steps,
            is_chebyshev,
            is_multigrid: !hierarchy.sizes.is_empty(),
            scalars,
            vector,
            start,
            groups: *groups,
            packed,
        };
        cycle.solve(stages, smoothers, multipliers, vectors)?;
        // SAFETY: as above.
        unsafe { leave.launch(*groups, args![z, &vectors[0].x, right, down, rows, vector]) }
    }
}

/// One cycle for one vector.
struct VCycle<'a, R: Real, U: Value> {
    steps: usize,
    is_chebyshev: bool,
    is_multigrid: bool,
    scalars: &'a DeviceArray<Scalars<R>>,
    vector: u32,
    start: &'a mut Kernel,
    groups: usize,
    packed: &'a mut DeviceArray<U>,
}

type Pair<'a, U> = (&'a mut Multiplier<U>, &'a Stage<U>);

impl<R: Real, U: Value> VCycle<'_, R, U> {
    /// Solves approximately for x on the first of these levels. If that has a smoother, x has had its first step. Each
    /// level has three stages, as in [`Matrices`].
    fn solve(
        &mut self,
        stages: &[Stage<U>],
        smoothers: &[Smoother<U>],
        multipliers: &mut [(Multiplier<U>, Arc<DevicePattern>)],
        vectors: &mut [Vectors<U>],
    ) -> Result<()> {
        let ([own, coarser @ ..], [(multiplier, _), others @ ..]) = (vectors, multipliers) else { return Ok(()) };
        let Some((smoother, smoothers)) = smoothers.split_first() else {
            return self.multiply((multiplier, &stages[0]), &mut own.b, &mut own.x, None, None, PRODUCT);
        };
        self.smooth((multiplier, &stages[0]), smoother, own, 1)?;
        let [(restriction, _), (prolongation, _), others @ ..] = others else {
            // Where multigrid finds no coarser level, as for a mass matrix, it still smooths twice.
            return if self.is_multigrid { self.smooth((multiplier, &stages[0]), smoother, own, 0) } else { Ok(()) };
        };

        self.multiply((multiplier, &stages[0]), &mut own.x, &mut own.spare, Some(&own.b), None, RESIDUAL)?;
        self.multiply((restriction, &stages[1]), &mut own.spare, &mut coarser[0].b, None, None, PRODUCT)?;
        if let Some(Smoother { weights, scale, .. }) = smoothers.first() {
            let (Vectors { b, x, .. }, rows) = (&mut coarser[0], weights.len());
            let arguments = args![x, &*b, weights, U::Real::from_f64(FIRST_STEP * scale), rows as u32];
            // SAFETY: a level's vectors are no shorter than its weights.
            unsafe { self.start.launch(self.groups.min(rows.div_ceil(256)), arguments) }?;
        }
        self.solve(&stages[3..], smoothers, others, coarser)?;
        self.multiply((prolongation, &stages[2]), &mut coarser[0].x, &mut own.x, None, None, ADDED_PRODUCT)?;
        self.smooth((multiplier, &stages[0]), smoother, own, 0)
    }

    /// The smoothing steps from number `first` on.
    fn smooth(
        &mut self,
        (multiplier, stage): Pair<'_, U>,
        Smoother { weights, scale, .. }: &Smoother<U>,
        own: &mut Vectors<U>,
        first: usize,
    ) -> Result<()> {
        for step in first..self.steps {
            let k = if self.is_chebyshev { step as f64 } else { 0.0 };
            let momentum = if k == 0.0 { 0.0 } else { (2.0 * k - 1.0) / (2.0 * k + 3.0) };
            let length = scale * (8.0 * k + 4.0) / (2.0 * k + 3.0);
            let factors = [1.0 + momentum, if step == first { 0.0 } else { -momentum }, length];
            self.multiply((multiplier, stage), &mut own.x, &mut own.spare, Some(&own.b), Some(weights), factors)?;
            std::mem::swap(&mut own.x, &mut own.spare);
        }
        Ok(())
    }

    fn multiply(
        &mut self,
        (multiplier, Stage { matrix, ghosts }): Pair<'_, U>,
        x: &mut DeviceArray<U>,
        y: &mut DeviceArray<U>,
        b: Option<&DeviceArray<U>>,
        weights: Option<&DeviceArray<U>>,
        factors: [f64; 3],
    ) -> Result<()> {
        let (coefficients, stop) = (Coefficients(factors.map(U::Real::from_f64)), Scalars::<R>::stop_word(self.vector));
        ghosts.iter().try_for_each(|ghosts| ghosts.fill_in_solve(x, self.packed))?;
        let fused = args![b, weights, coefficients, self.scalars, stop];
        // SAFETY: b and the weights belong to y's level, x is read at y's rows only on a level's own matrix, and the
        // word lies in this vector's scalars.
        unsafe { multiplier.launch(Fusion::Smoothing, matrix, x.memory(), y.memory_mut(), fused) }
    }
}
