//! Applies a built-in preconditioner on the device: a V-cycle, of which block Jacobi and Chebyshev are the shortest.
//!
//! The smoother is Chebyshev's of the fourth kind (Lottes, 2023), which needs only the largest eigenvalue.

use std::sync::Arc;

use super::aggregates::Aggregates;
use super::hierarchy::{Hierarchy, Matrices, Precision};
use crate::driver::{Kernel, Source};
use crate::sparse::krylov::cg::scalars::Scalars;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::sparse::product::halo::Halo;
use crate::sparse::product::multiplier::{Multiplier, Role};
use crate::sparse::product::plan::{self, Plan, Shape};
use crate::{Device, DeviceArray, Real, Result, Value};

/// `Mix` of `cl/sparse/fusion.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Mix<R>([R; 3]);
generic_device_struct!(Mix, reals: 3, words: 0);

/// The factors of x, y and the weighted b - A x.
const PRODUCT: [f64; 3] = [0.0, 0.0, -1.0];
const ADDED_PRODUCT: [f64; 3] = [0.0, 1.0, -1.0];
const RESIDUAL: [f64; 3] = [0.0, 0.0, 1.0];
const FIRST_STEP: f64 = 4.0 / 3.0;

/// One level's right-hand side and solution, and room for the step before or a residual.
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
    /// For Chebyshev on one part of a larger matrix.
    halo: Option<Halo<U>>,
    /// Those of the hierarchy that the multipliers were laid out for.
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
            levels
                .multipliers
                .iter_mut()
                .zip(&own.matrices)
                .try_for_each(|(multiplier, matrix)| multiplier.refresh(matrix))
        })
    }

    /// z = M r for each vector whose scalars have not stopped. r over the root of the diagonal is about 1 / `balance`.
    pub(crate) fn apply(
        &mut self,
        hierarchy: &Hierarchy<T>,
        balance: f64,
        scalars: &DeviceArray<Scalars<T::Real>>,
        r: &DeviceArray<T>,
        z: &mut DeviceArray<T>,
    ) -> Result<()> {
        let (scaling, rows) = (&hierarchy.scaling, hierarchy.scaling.len());
        ensure_input!([r.len(), z.len()] == [scalars.len() * rows; 2], "vectors must fit the matrix");
        ensure_input!(self.is_laid_out_for(hierarchy), "the last update failed; update again");
        let [up, down] = [balance, balance.recip()].map(T::Real::from_f64);
        in_precision!(self, hierarchy, |levels, matrices| {
            (0..scalars.len() as u32).try_for_each(|vector| {
                // SAFETY: the vectors were just checked, and those of the first level have the matrix's rows.
                unsafe {
                    levels
                        .enter
                        .launch(levels.groups, args![&mut levels.vectors[0].b, r, scaling, up, rows as u32, vector])
                }?;
                let mut descent = Descent {
                    steps: hierarchy.smoothing_steps,
                    scalars,
                    vector,
                    start: &mut levels.start,
                    groups: levels.groups,
                    halo: levels.halo.as_mut(),
                };
                descent.solve(&matrices.matrices, &matrices.weights, &mut levels.multipliers, &mut levels.vectors)?;
                // SAFETY: as above.
                unsafe {
                    levels
                        .leave
                        .launch(levels.groups, args![&mut *z, &levels.vectors[0].x, scaling, down, rows as u32, vector])
                }
            })
        })
    }
}

impl<U: Value> Levels<U> {
    fn new<T: Value>(device: &Device, hierarchy: &Hierarchy<T>, own: &Matrices<U>, plan: &Plan) -> Result<Self> {
        let multiplier = |matrix: &DeviceMatrix<U>| {
            let best = plan::best_like::<U>(device.properties(), matrix.pattern(), Shape::vector(), plan)?;
            Multiplier::new(device, matrix, &best, &[Role::Smoothing], 1)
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
            // With one load in flight in each work-item, a GPU needs all that it can hold.
            groups: plan.groups * if plan.group_size > 1 { 2 } else { 1 },
            halo: own.matrices.first().map_or(Ok(None), |matrix| Halo::new(device, matrix, plan, 1))?,
            multipliers: own.matrices.iter().map(multiplier).collect::<Result<_>>()?,
            aggregates: hierarchy.aggregates.clone(),
            vectors: own.matrices.iter().step_by(3).map(vectors).collect::<Result<_>>()?,
        })
    }
}

/// One cycle for one vector.
struct Descent<'a, R: Real, U: Value> {
    halo: Option<&'a mut Halo<U>>,
    steps: usize,
    scalars: &'a DeviceArray<Scalars<R>>,
    vector: u32,
    start: &'a mut Kernel,
    groups: usize,
}

type Pair<'a, U> = (&'a mut Multiplier<U>, &'a DeviceMatrix<U>);

impl<R: Real, U: Value> Descent<'_, R, U> {
    /// Makes x from b on the first of these levels.
    fn solve(
        &mut self,
        matrices: &[DeviceMatrix<U>],
        weights: &[DeviceArray<U::Real>],
        multipliers: &mut [Multiplier<U>],
        vectors: &mut [Vectors<U>],
    ) -> Result<()> {
        let ([own, coarser @ ..], [multiplier, others @ ..]) = (vectors, multipliers) else { return Ok(()) };
        let Some((level_weights, weights)) = weights.split_first() else {
            return self.mix((multiplier, &matrices[0]), &own.b, &mut own.x, None, None, PRODUCT);
        };
        let (rows, factor) = (own.b.len(), U::Real::from_f64(FIRST_STEP));
        // SAFETY: a level's vectors and weights have one length.
        unsafe {
            self.start.launch(
                self.groups.min(rows.div_ceil(256)),
                args![&mut own.x, &own.b, level_weights, factor, rows as u32, 0u32],
            )
        }?;
        self.smooth((multiplier, &matrices[0]), level_weights, own, 1)?;
        let [restriction, prolongation, others @ ..] = others else { return Ok(()) };

        self.mix((multiplier, &matrices[0]), &own.x, &mut own.spare, Some(&own.b), None, RESIDUAL)?;
        self.mix((restriction, &matrices[1]), &own.spare, &mut coarser[0].b, None, None, PRODUCT)?;
        self.solve(&matrices[3..], weights, others, coarser)?;
        self.mix((prolongation, &matrices[2]), &coarser[0].x, &mut own.x, None, None, ADDED_PRODUCT)?;
        self.smooth((multiplier, &matrices[0]), level_weights, own, 0)
    }

    /// The steps from number `first` on. If that is 1, step 0 began from x = 0.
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
            self.mix((multiplier, matrix), &own.x, &mut own.spare, Some(&own.b), Some(weights), factors)?;
            std::mem::swap(&mut own.x, &mut own.spare);
        }
        Ok(())
    }

    fn mix(
        &mut self,
        (multiplier, matrix): Pair<'_, U>,
        x: &DeviceArray<U>,
        y: &mut DeviceArray<U>,
        b: Option<&DeviceArray<U>>,
        weights: Option<&DeviceArray<U::Real>>,
        factors: [f64; 3],
    ) -> Result<()> {
        let (mix, stop) = (Mix(factors.map(U::Real::from_f64)), Scalars::<R>::stop_word(self.vector));
        self.halo.iter_mut().try_for_each(|halo| halo.send(matrix, x, 1))?;
        // SAFETY: b and the weights belong to y's level, x is read at y's rows only on a square matrix, and the word
        // lies in this vector's scalars.
        unsafe {
            multiplier.launch(
                Role::Smoothing,
                matrix,
                x.memory(),
                y.memory_mut(),
                args![b, weights, mix, self.scalars, stop],
            )
        }?;
        self.halo.iter_mut().try_for_each(|halo| halo.add(matrix, (x, 1), -factors[2], y, None))
    }
}
