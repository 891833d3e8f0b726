//! The vectors that a level's matrix maps to nearly 0, which the next level must represent.

use std::ops::RangeInclusive;

use ndarray::{Array2, Axis};
use num_complex::Complex64;
use rayon::prelude::*;

use super::algebra::Algebra;
use super::level::{Level, Smoother};
use super::ranks::{Ghosts, Ranks};
use crate::driver::host_zeros;
use crate::{DeviceArray, Real, Result, Value};

/// Two Jacobi sweeps adapt the vectors to the boundary conditions. Constants need more to become smooth if the caller
/// has scaled the unknowns.
const IMPROVING_SWEEPS: RangeInclusive<usize> = 2..=16;
/// Vectors with a lower Rayleigh quotient need no further sweep.
const SMOOTH: f64 = 0.007;
/// The rows from which [`well_conditioned`] judges the vectors.
const SAMPLES: usize = 1024;

pub(super) struct NearNull<U: Value> {
    /// `vectors` values for each of the level's columns.
    pub(super) values: DeviceArray<U>,
    pub(super) vectors: usize,
    /// With several vectors, so many consecutive rows form a node, and stay in one aggregate.
    pub(super) node_size: usize,
    /// With one vector, the component of each column's unknown. An aggregate holds only one. `None` if there is one.
    pub(super) labels: Option<DeviceArray<u32>>,
}

impl<U: Value> NearNull<U> {
    /// The vector, if there is only one.
    pub(super) fn single(&self) -> Option<&DeviceArray<U>> {
        (self.vectors == 1).then_some(&self.values)
    }

    /// Collective.
    pub(super) fn improve(&mut self, algebra: &Algebra<U>, level: &Level<U>, smoother: &Smoother<U>) -> Result<()> {
        let ((offsets, columns, values), rows) = (level.matrix.arrays(), level.rows() as u32);
        let (step, mut relaxed) =
            (U::Real::from_f64(4.0 / 3.0 * smoother.scale), algebra.kernels.array(self.values.len())?);
        let work = level.work(algebra) * self.vectors;
        let mut sums = algebra.kernels.array::<U::Real>(2 * algebra.kernels.groups_for(work))?;
        for sweep in 1..=*IMPROVING_SWEEPS.end() {
            let (old, vectors) = (&self.values, self.vectors as u32);
            let arguments =
                args![&mut sums, &mut relaxed, old, offsets, columns, values, &smoother.weights, rows, vectors, step];
            // SAFETY: see `DevicePattern`; both arrays have the vectors' values for each column, and each work-group
            // has a pair of sums.
            unsafe { algebra.kernels.run("relax_near_null", work, arguments) }?;
            std::mem::swap(&mut self.values, &mut relaxed);
            Ghosts::fill(level.ghosts.as_deref(), &mut self.values, self.vectors)?;
            if IMPROVING_SWEEPS.contains(&sweep)
                && level.totals(&sums).map(|[energy, squares]| energy <= SMOOTH * squares)?
            {
                break;
            }
        }
        Ok(())
    }
}

/// Collective. Vectors with the span of the `given` columns, row by row, which are about orthogonal and at most about 1
/// in size. Rotations about a distant origin would otherwise be translations in single precision.
pub(super) fn well_conditioned<T: Value>(ranks: &Ranks, given: &Array2<T>) -> Result<Vec<T>> {
    let (rows, count) = given.dim();
    let size = |column: usize| given.column(column).fold(0.0, |most, value| value.to_complex().l1_norm().max(most));
    let sizes = ranks.gather(&(0..count).into_par_iter().map(size).collect::<Vec<_>>())?;
    let unit = |column: usize| sizes.iter().map(|own| own[column]).fold(f64::MIN_POSITIVE, f64::max).recip();

    // Runs of consecutive rows have all the unknowns of a node.
    let chosen = (0..rows).step_by((rows * 8 / SAMPLES).max(8)).flat_map(|first| first..rows.min(first + 8));
    let parts = given.select(Axis(0), &Vec::from_iter(chosen)).map(|value| value.to_complex());
    let parts = ranks.gather(&Vec::from_iter(parts.iter().flat_map(|value| [value.re, value.im])))?.concat();
    let sample: &[Complex64] = bytemuck::cast_slice(&parts);
    // Gram-Schmidt on the sample. Each column carries its own coefficients after its values.
    let (length, mut basis) = (sample.len() / count, Vec::<Vec<Complex64>>::new());
    let dot =
        |a: &[Complex64], b: &[Complex64]| a[..length].iter().zip(b).map(|(a, b)| a.conj() * b).sum::<Complex64>();
    let mut transform = Vec::new();
    for index in 0..count {
        let values = sample.iter().skip(index).step_by(count).copied();
        let own = values.chain((0..count).map(|other| f64::from(other == index).into()));
        let original = Vec::from_iter(own.map(|value| value * unit(index)));
        let mut column = original.clone();
        for earlier in &basis {
            let overlap = dot(earlier, &column) / dot(earlier, earlier);
            column.iter_mut().zip(earlier).for_each(|(value, other)| *value -= overlap * other);
        }
        // A vector that the sample does not tell from the others stays as it is.
        let kept = (dot(&column, &column).re / dot(&original, &original).re).sqrt();
        let is_distinct = kept > 1e-12;
        let coefficients = if is_distinct {
            column[length..].iter().map(|value| value / kept).collect()
        } else {
            original[length..].to_vec()
        };
        transform.push(Vec::from_iter(coefficients.into_iter().map(T::Double::from_complex)));
        basis.extend(is_distinct.then_some(column));
    }

    let mut combined = host_zeros::<T>(rows * count, "the near-null vectors")?;
    combined.par_chunks_mut(count).enumerate().with_min_len(SAMPLES).for_each(|(row, targets)| {
        let values = given.row(row);
        for (target, coefficients) in targets.iter_mut().zip(&transform) {
            let terms = values
                .iter()
                .zip(coefficients)
                .map(|(value, &factor)| T::Double::from_complex(value.to_complex()) * factor);
            *target = T::from_complex(terms.fold(T::Double::default(), |sum, term| sum + term).to_complex());
        }
    });
    Ok(combined)
}
