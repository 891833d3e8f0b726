//! One level's matrix and its smoother.
//!
//! A Hermitian matrix gets Chebyshev's iteration, whose largest eigenvalue is estimated by a few Lanczos steps under
//! Gershgorin's bound. Any other gets l1-Jacobi, which needs no estimate.

use std::sync::Arc;

use super::algebra::Algebra;
use super::ranks::{Ghosts, Numbering};
use crate::sparse::matrix::algebra::from_leading_bits;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::{DeviceArray, Real, Result, Value};

/// Chebyshev's iteration still converges if the estimate is a fifth too low, and these steps come far closer.
const LANCZOS_STEPS: usize = 8;
/// Lanczos approaches the largest eigenvalue from below.
const MARGIN: f64 = 1.1;

pub(super) struct Level<U: Value> {
    /// It has this rank's rows, and the numbering's columns.
    pub(super) matrix: DeviceMatrix<U>,
    pub(super) numbering: Numbering,
    pub(super) ghosts: Option<Arc<Ghosts>>,
    pub(super) is_hermitian: bool,
    /// On a coarse level, each basis vector's squared norm. Smoothing can shrink one tenfold, so a diagonal entry is a
    /// Rayleigh quotient of the finer matrix only after division by it.
    pub(super) masses: Option<DeviceArray<U::Real>>,
}

pub(super) struct Smoother<U: Value> {
    /// For each row. With A times `scale` times these, no eigenvalue is much above 1 in magnitude.
    pub(super) weights: DeviceArray<U>,
    pub(super) scale: f64,
    /// For each column, one over the root of its diagonal entry's magnitude.
    pub(super) roots: DeviceArray<U::Real>,
    /// This rank's least diagonal entry that is not 0, over its mass.
    pub(super) least_diagonal: f64,
}

impl<U: Value> Level<U> {
    pub(super) fn rows(&self) -> usize {
        self.numbering.own.len()
    }

    /// Collective. A diagonal entry up to `negligible` is the rounding of a zero. A single `near_null` vector has a value
    /// for each column.
    pub(super) fn smoother(
        &self,
        algebra: &Algebra<U>,
        near_null: Option<&DeviceArray<U>>,
        negligible: f64,
    ) -> Result<Smoother<U>> {
        let (kernels, (offsets, columns, values), rows) = (&algebra.kernels, self.matrix.arrays(), self.rows());
        let (mut weights, mut roots) = (kernels.array(rows)?, kernels.array(self.numbering.columns())?);
        let (negligible, is_hermitian) = (U::Real::from_f64(negligible), u32::from(self.is_hermitian));
        let arguments = args![
            &mut roots,
            &mut weights,
            offsets,
            columns,
            values,
            self.masses.as_ref(),
            rows as u32,
            negligible,
            is_hermitian
        ];
        // SAFETY: see `DevicePattern`; there is a weight and a mass for each row, and a root for each column.
        let [least] = unsafe { kernels.count("find_roots", rows, arguments) }?;
        Ghosts::fill(self.ghosts.as_deref(), &mut roots, 1)?;
        let arguments = args![&mut weights, offsets, columns, values, &roots, near_null, rows as u32, 1 - is_hermitian];
        // SAFETY: as above.
        let bounds: [u32; 2] = unsafe { kernels.count("bound_rows", self.work(algebra), arguments) }?;

        let of_all =
            |bound: u32| self.numbering.ranks.max(from_leading_bits::<U::Real>(bound.saturating_add(1)).max(1.0));
        let gershgorin = of_all(bounds[0])?.min(of_all(bounds[1])?);
        let scale = if self.is_hermitian { self.largest_eigenvalue(algebra, &roots, gershgorin)?.recip() } else { 1.0 };
        let least_diagonal = if least == 0 { f64::INFINITY } else { from_leading_bits::<U::Real>(!least) };
        Ok(Smoother { weights, scale, roots, least_diagonal })
    }

    /// The size of a loop over the rows. A GPU needs a work-item for each, and a CPU's time goes with the entries.
    pub(super) fn work(&self, algebra: &Algebra<U>) -> usize {
        self.rows() + if algebra.kernels.group_size == 1 { self.matrix.pattern().entries() / 4 } else { 0 }
    }

    /// Collective. Adds up the pairs of sums that the work-groups of all ranks have made.
    pub(super) fn totals(&self, sums: &DeviceArray<U::Real>) -> Result<[f64; 2]> {
        let sums = sums.to_vec()?;
        self.numbering.ranks.sum([0, 1].map(|half| sums.iter().skip(half).step_by(2).map(|&sum| sum.into()).sum()))
    }

    /// Collective. About the largest eigenvalue of D^-1 A, and not much below it.
    fn largest_eigenvalue(&self, algebra: &Algebra<U>, roots: &DeviceArray<U::Real>, gershgorin: f64) -> Result<f64> {
        let (kernels, (offsets, columns, values)) = (&algebra.kernels, self.matrix.arrays());
        let (rows, work, real) = (self.rows() as u32, self.work(algebra), U::Real::from_f64);
        let vector = || DeviceArray::<U>::zeros(kernels.device(), self.numbering.columns());
        let (mut v, mut w, mut sums) = (vector()?, vector()?, kernels.array::<U::Real>(2 * kernels.groups_for(work))?);
        // SAFETY: each work-group has a pair of sums, and each vector a value for each column.
        unsafe { kernels.run("start_lanczos", work, args![&mut sums, &mut w, rows, self.numbering.own.start as u32]) }?;
        let (mut alpha, mut norm) = (0.0, self.totals(&sums)?[1].sqrt());
        let (mut tridiagonal, mut estimate) = (Vec::new(), 1.0f64);
        // The norm is a difference of squares, so below this it is rounding.
        while tridiagonal.len() < LANCZOS_STEPS && norm > 3e-3 * f64::abs(alpha) && MARGIN * estimate < gershgorin {
            // SAFETY: as above.
            unsafe {
                kernels.run("normalise_lanczos", self.rows(), args![&mut w, &v, rows, real(alpha), real(1.0 / norm)])
            }?;
            std::mem::swap(&mut v, &mut w);
            Ghosts::fill(self.ghosts.as_deref(), &mut v, 1)?;
            let arguments = args![&mut sums, &mut w, &v, offsets, columns, values, roots, rows, real(norm)];
            // SAFETY: as above, and see `DevicePattern`.
            unsafe { kernels.run("multiply_lanczos", work, arguments) }?;
            let [along, squares] = self.totals(&sums)?;
            tridiagonal.push((along, if tridiagonal.is_empty() { 0.0 } else { norm }));
            (alpha, norm, estimate) = (along, (squares - along * along).sqrt(), largest_of(&tridiagonal, gershgorin));
        }
        Ok(gershgorin.min(MARGIN * estimate.max(1.0)))
    }
}

/// The largest eigenvalue of a tridiagonal matrix T, by bisection: x lies above all eigenvalues if every pivot of x I -
/// T is positive. A row of T is given as (diagonal, subdiagonal).
fn largest_of(tridiagonal: &[(f64, f64)], bound: f64) -> f64 {
    let is_above = |x: f64| {
        let next = |pivot: f64, &(diagonal, beside): &(f64, f64)| {
            Some(x - diagonal - beside * beside / pivot).filter(|&pivot| pivot > 0.0)
        };
        tridiagonal.iter().try_fold(1.0, next).is_some()
    };
    let halve = |(low, high): (f64, f64), _| {
        if is_above(low.midpoint(high)) { (low, low.midpoint(high)) } else { (low.midpoint(high), high) }
    };
    (0..40).fold((0.0, bound), halve).1
}
