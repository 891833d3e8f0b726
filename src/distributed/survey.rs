//! What `load` must know of the whole matrix, found without any rank holding it.

use num_complex::Complex64;

use super::matrix::SplitMatrix;
use crate::sparse::matrix::algebra::map_entries;
use crate::sparse::matrix::checks::{asymmetry, ensure_finite, mirrors_differ};
use crate::sparse::matrix::diagonal::{Extremes, diagonal_of};
use crate::sparse::matrix::row_kinds::{RowKind, RowKinds};
use crate::sparse::partition::part::{Coupling, Part};
use crate::sparse::preconditioner::multigrid::setup::{inverse_roots, with_unit_diagonal};
use crate::sparse::preconditioner::multigrid::spectrum::{self, Rest};
use crate::sparse::{CsrMatrix, Preconditioner};
use crate::{Result, Value};

/// Collective. Checks the entries outside the block; the block's are left to its `load`.
pub(super) fn part<'a, T: Value>(
    matrix: &'a SplitMatrix<T>,
    preconditioner: &Preconditioner<T>,
) -> Result<Part<'a, T>> {
    let (coupling, routes) = (&matrix.coupling, &matrix.coupling.routes);
    let position =
        |row: usize, ghost: usize| (routes.rows.start + routes.border_rows[row] as usize, routes.ghosts[ghost]);
    matrix.cluster.agree(ensure_finite(&coupling.matrix, position))?;
    let own = diagonal_of(&matrix.block);
    let gather = |own: &[f64]| matrix.cluster.link.all_gather(own);
    let kinds = RowKinds::find(&matrix.block, &own, preconditioner, Some(coupling), &gather)?;
    ensure_symmetric(matrix, &own, &kinds)?;
    let is_chebyshev = matches!(preconditioner, Preconditioner::Chebyshev(_));
    let scaled = is_chebyshev.then(|| scaled(matrix, &own, &kinds)).transpose()?;
    Ok(Part { coupling, extremes: extremes(matrix, &own, &kinds)?, kinds, scaled })
}

/// Sends each entry to the rank that must have its mirror. The columns of identity rows need none.
fn ensure_symmetric<T: Value>(matrix: &SplitMatrix<T>, diagonal: &[f64], kinds: &RowKinds) -> Result<()> {
    let (coupling, routes) = (&matrix.coupling, &matrix.coupling.routes);
    let ghost_diagonal = coupling.ghosts_of(diagonal);
    let is_identity = |row: usize| kinds.of(row) == RowKind::Identity;
    let mut sent = vec![Vec::new(); matrix.cluster.size()];
    for (place, ghost, value) in
        coupling.matrix.triplets().filter(|entry| !is_identity(routes.border_rows[entry.0] as usize))
    {
        let (row, column, value) = (routes.border_rows[place] as usize, routes.ghosts[ghost], value.to_complex());
        let size = diagonal[row].abs().sqrt() * ghost_diagonal[ghost].abs().sqrt();
        sent[matrix.owner(column)].extend([(routes.rows.start + row) as f64, column as f64, value.re, value.im, size]);
    }
    let check = |&[row, column, re, im, size]: &[f64; 5]| {
        let (row, column, value) = (row as usize, column as usize, T::from_complex(Complex64::new(re, im)));
        let place = routes.border_rows.binary_search(&((column - routes.rows.start) as u32)).ok();
        let position = place.zip(routes.ghosts.binary_search(&row).ok());
        let mirror = position.map_or(T::zero(), |(place, ghost)| coupling.matrix.get(place, ghost));
        let is_fault = mirrors_differ(value, mirror, size) && !is_identity(column - routes.rows.start);
        if is_fault { Err(asymmetry((row, column), value, mirror)) } else { Ok(()) }
    };
    let received = matrix.cluster.link.all_to_all(&sent)?.concat();
    matrix.cluster.agree(received.as_chunks().0.iter().try_for_each(check))
}

fn extremes<T: Value>(matrix: &SplitMatrix<T>, diagonal: &[f64], kinds: &RowKinds) -> Result<Extremes> {
    let is_zero_row = |row| matrix.block.row(row).chain(matrix.coupling.row(row)).all(|(_, value)| value == T::zero());
    let Extremes { least, greatest, not_positive } = Extremes::of(diagonal, kinds, is_zero_row);
    let fault = not_positive.map(|(row, entry)| [(matrix.rows().start + row) as f64, entry]);
    let all = matrix
        .cluster
        .link
        .all_gather(&[least, greatest].into_iter().chain(fault.into_iter().flatten()).collect::<Vec<_>>())?;
    Ok(Extremes {
        least: all.iter().map(|own| own[0]).fold(least, f64::min),
        greatest: all.iter().map(|own| own[1]).fold(greatest, f64::max),
        not_positive: all.iter().find(|own| own.len() > 2).map(|own| (own[2] as usize, own[3])),
    })
}

/// See [`Part::scaled`].
fn scaled<T: Value>(matrix: &SplitMatrix<T>, diagonal: &[f64], kinds: &RowKinds) -> Result<(Coupling<T::Double>, f64)> {
    let own = inverse_roots(diagonal, kinds);
    let (ghosts, routes) = (matrix.coupling.ghosts_of(&own), matrix.coupling.routes.clone());
    let scale = |value: T, factor: f64| T::Double::from_complex(value.to_complex() * factor);
    let block = with_unit_diagonal::<T, T::Double>(&matrix.block, &own, kinds.sign);
    let border_rows = &routes.border_rows;
    let other = map_entries(&matrix.coupling.matrix, |place, ghost, value| {
        scale(value, kinds.sign * own[border_rows[place] as usize] * ghosts[ghost])
    });
    let coupling = Coupling { routes, matrix: other };

    let row_sum = |row| block.row(row).chain(coupling.row(row)).map(|(_, value)| value.to_complex().norm()).sum();
    let bounds = matrix.cluster.gather(&[(0..block.rows()).map(row_sum).fold(1.0, f64::max)])?;
    let (bound, rest) = (bounds.into_iter().fold(1.0, f64::max), OtherRanks { matrix, coupling: &coupling });
    let largest = spectrum::lanczos(&block, &vec![1.0; own.len()], bound, &rest);
    Ok((coupling, largest))
}

struct OtherRanks<'a, T: Value> {
    matrix: &'a SplitMatrix<T>,
    coupling: &'a Coupling<T::Double>,
}

impl<T: Value> Rest<T::Double> for OtherRanks<'_, T> {
    fn first_row(&self) -> usize {
        self.matrix.rows().start
    }

    fn sum(&self, own: f64) -> f64 {
        let mut sum = [own];
        self.matrix.cluster.link.total(&mut sum);
        sum[0]
    }

    fn terms(&self, x: &[T::Double]) -> Vec<(usize, T::Double)> {
        let (ghosts, coupling): (_, &CsrMatrix<_>) = (self.coupling.ghosts_of(x), &self.coupling.matrix);
        let rows = &self.coupling.routes.border_rows;
        coupling.triplets().map(|(place, ghost, value)| (rows[place] as usize, value * ghosts[ghost])).collect()
    }
}
