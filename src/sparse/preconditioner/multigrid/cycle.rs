//! Applies a built-in preconditioner on the device as a V-cycle. Block Jacobi and Chebyshev are cycles of one level.
//!
//! The smoother is Chebyshev iteration of the fourth kind (Lottes, 2023), which needs only the largest eigenvalue. Each
//! smoothing step, residual and transfer is one product, with the `SMOOTHING` fusion of `cl/sparse/fusion.h`.

use std::sync::Arc;

use super::aggregates::Aggregates;
use super::hierarchy::{Hierarchy, Matrices, Precision};
use crate::driver::{Kernel, Source};
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::sparse::product::halo::Halo;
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
/// The step length of the first smoothing step.
const FIRST_STEP: f64 = 4.0 / 3.0;

/// One level's right-hand side and solution. `spare` holds the smoother's previous iterate, or a residual.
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
    multipliers: Vec<Multiplier<U>>,
    vectors: Vec<Vectors<U>>,
    /// For Chebyshev on a matrix that is split over ranks.
    halo: Option<Halo<U>>,
    /// The aggregates of the hierarchy that the multipliers were laid out for.
    aggregates: Arc<Vec<Aggregates>>,
}

pub(crate) enum Cycle<T: Value> {
    Full(Levels<T>),
    Single(Levels<T::Single>),
}

/// Evaluates the expression with the levels and the matrices, which have the same precision.
macro_rules! in_precision {
    ($cycle:expr, $hierarchy:expr, |$levels:ident, $matrices:ident| $body:expr) => {
        match ($cycle, &$hierarchy.precision) {
            (Cycle::Full($levels), Precision::Full($matrices)) => $body,
            (Cycle::Single($levels), Precision::Single($matrices)) => $body,
            _ => Err(invalid!("the solver was pinned to another preconditioner")),
        }
    };
}

impl<T: Value> Cycle<T> {
    pub(crate) fn new(device: &Device, hierarchy: &Hierarchy<T>, plan: &Plan) -> Result<Self> {
        match &hierarchy.precision {
            Precision::Full(matrices) => Levels::new(device, hierarchy, matrices, plan).map(Self::Full),
            Precision::Single(matrices) => Levels::new(device, hierarchy, matrices, plan).map(Self::Single),
        }
    }

    fn is_laid_out_for(&self, hierarchy: &Hierarchy<T>) -> bool {
        let (Self::Full(Levels { aggregates, .. }) | Self::Single(Levels { aggregates, .. })) = self;
        Arc::ptr_eq(aggregates, &hierarchy.aggregates)
    }

    pub(crate) fn refresh(&mut self, hierarchy: &Hierarchy<T>, plan: &Plan) -> Result<()> {
        if !self.is_laid_out_for(hierarchy) {
            return Self::new(hierarchy.scaling.device(), hierarchy, plan).map(|cycle| *self = cycle);
        }
        in_precision!(self, hierarchy, |levels, own| {
            levels.halo.iter_mut().try_for_each(|halo| halo.refresh(&own.matrices[0]))?;
            let mut pairs = levels.multipliers.iter_mut().zip(&own.matrices);
            pairs.try_for_each(|(multiplier, matrix)| multiplier.refresh(matrix))
        })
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
        let (scaling, rows) = (&hierarchy.scaling, hierarchy.scaling.len());
        ensure_input!([r.len(), z.len()] == [scalars.len() * rows; 2], "vectors must fit the matrix");
        ensure_input!(self.is_laid_out_for(hierarchy), "the last update failed; update again");
        let [up, down] = [factor, factor.recip()].map(T::Real::from_f64);
        in_precision!(self, hierarchy, |levels, matrices| {
            (0..scalars.len() as u32).try_for_each(|vector| {
                let Levels { enter, leave, start, groups, multipliers, vectors, halo, .. } = levels;
                // SAFETY: the vectors were just checked, and those of the first level have the matrix's rows.
                unsafe { enter.launch(*groups, args![&mut vectors[0].b, r, scaling, up, rows as u32, vector]) }?;
                let (steps, groups) = (hierarchy.smoothing_steps, *groups);
                let mut cycle = VCycle { steps, scalars, vector, start, groups, halo: halo.as_mut() };
                cycle.solve(&matrices.matrices, &matrices.weights, multipliers, vectors)?;
                // SAFETY: as above.
                unsafe { leave.launch(groups, args![&mut *z, &vectors[0].x, scaling, down, rows as u32, vector]) }
            })
        })
    }
}

impl<U: Value> Levels<U> {
    fn new<T: Value>(device: &Device, hierarchy: &Hierarchy<T>, own: &Matrices<U>, plan: &Plan) -> Result<Self> {
        let multiplier = |matrix: &DeviceMatrix<U>| {
            let best = planner::best_like::<U>(device.properties(), matrix.pattern(), Shape::vector(), plan)?;
            Multiplier::new(device, matrix, &best, &[Fusion::Smoothing], 1)
        };
        let vectors = |matrix: &DeviceMatrix<U>| {
            let vector = || DeviceArray::zeros(device, matrix.pattern().rows());
            Ok(Vectors { b: vector()?, x: vector()?, spare: vector()? })
        };
        let source = Source::built_in(&[cl_file!("common/group.h"), cl_file!("sparse/rescale.cl")])
            .real::<T::Real>()
            .define("CYCLE_BITS", U::Real::BITS)
            .define("COMPLEX", T::IS_COMPLEX)
            .define("GROUP_SIZE", plan.group_size);
        let program = device.compile(&source)?;
        Ok(Self {
            enter: program.kernel("enter_cycle", plan.group_size)?,
            leave: program.kernel("leave_cycle", plan.group_size)?,
            start: program.kernel("start_smoothing", plan.group_size)?,
            // These kernels have one load in flight in each work-item, so a GPU needs all the work-items that it can
            // hold.
            groups: plan.groups * if plan.group_size > 1 { 2 } else { 1 },
            halo: own.matrices.first().map_or(Ok(None), |matrix| Halo::new(device, matrix, plan, 1))?,
            multipliers: own.matrices.iter().map(multiplier).collect::<Result<_>>()?,
            aggregates: hierarchy.aggregates.clone(),
            vectors: own.matrices.iter().step_by(3).map(vectors).collect::<Result<_>>()?,
        })
    }
}

/// One cycle for one vector.
struct VCycle<'a, R: Real, U: Value> {
    halo: Option<&'a mut Halo<U>>,
    steps: usize,
    scalars: &'a DeviceArray<Scalars<R>>,
    vector: u32,
    start: &'a mut Kernel,
    groups: usize,
}

type Pair<'a, U> = (&'a mut Multiplier<U>, &'a DeviceMatrix<U>);

impl<R: Real, U: Value> VCycle<'_, R, U> {
    /// Solves approximately for x on the first of these levels. Each level has three matrices, as in [`Matrices`].
    fn solve(
        &mut self,
        matrices: &[DeviceMatrix<U>],
        weights: &[DeviceArray<U::Real>],
        multipliers: &mut [Multiplier<U>],
        vectors: &mut [Vectors<U>],
    ) -> Result<()> {
        let ([own, coarser @ ..], [multiplier, others @ ..]) = (vectors, multipliers) else { return Ok(()) };
        let Some((level_weights, weights)) = weights.split_first() else {
            return self.multiply((multiplier, &matrices[0]), &own.b, &mut own.x, None, None, PRODUCT);
        };
        let (rows, factor) = (own.b.len(), U::Real::from_f64(FIRST_STEP));
        let arguments = args![&mut own.x, &own.b, level_weights, factor, rows as u32, 0u32];
        // SAFETY: a level's vectors and weights have one length.
        unsafe { self.start.launch(self.groups.min(rows.div_ceil(256)), arguments) }?;
        self.smooth((multiplier, &matrices[0]), level_weights, own, 1)?;
        let [restriction, prolongation, others @ ..] = others else { return Ok(()) };

        self.multiply((multiplier, &matrices[0]), &own.x, &mut own.spare, Some(&own.b), None, RESIDUAL)?;
        self.multiply((restriction, &matrices[1]), &own.spare, &mut coarser[0].b, None, None, PRODUCT)?;
        self.solve(&matrices[3..], weights, others, coarser)?;
        self.multiply((prolongation, &matrices[2]), &coarser[0].x, &mut own.x, None, None, ADDED_PRODUCT)?;
        self.smooth((multiplier, &matrices[0]), level_weights, own, 0)
    }

    /// The smoothing steps from number `first` on. If that is 1, `start_smoothing` has done step 0.
    fn smooth(
        &mut self,
        (multiplier, matrix): Pair<'_, U>,
        weights: &DeviceArray<U::Real>,
        own: &mut Vectors<U>,
        first: usize,
    ) -> Result<()> {
        for step in first..self.steps {
            let k = step as f64;
            let momentum = if step == 0 { 0.0 } else { (2.0 * k - 1.0) / (2.0 * k + 3.0) };
            let factors =
                [1.0 + momentum, if step == first { 0.0 } else { -momentum }, (8.0 * k + 4.0) / (2.0 * k + 3.0)];
            self.multiply((multiplier, matrix), &own.x, &mut own.spare, Some(&own.b), Some(weights), factors)?;
            std::mem::swap(&mut own.x, &mut own.spare);
        }
        Ok(())
    }

    fn multiply(
        &mut self,
        (multiplier, matrix): Pair<'_, U>,
        x: &DeviceArray<U>,
        y: &mut DeviceArray<U>,
        b: Option<&DeviceArray<U>>,
        weights: Option<&DeviceArray<U::Real>>,
        factors: [f64; 3],
    ) -> Result<()> {
        let (coefficients, stop) = (Coefficients(factors.map(U::Real::from_f64)), Scalars::<R>::stop_word(self.vector));
        self.halo.iter_mut().try_for_each(|halo| halo.send(matrix, x, 1))?;
        let fused = args![b, weights, coefficients, self.scalars, stop];
        // SAFETY: b and the weights belong to y's level, x is read at y's rows only on a square matrix, and the word
        // lies in this vector's scalars.
        unsafe { multiplier.launch(Fusion::Smoothing, matrix, x.memory(), y.memory_mut(), fused) }?;
        self.halo.iter_mut().try_for_each(|halo| halo.add(matrix, (x, 1), -factors[2], y, None))
    }
}
