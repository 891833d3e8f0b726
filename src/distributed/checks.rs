//! Checks the entries of a split matrix that lie outside the ranks' blocks. Each block is checked when it is loaded.

use num_complex::Complex64;

use super::matrix::SplitMatrix;
use crate::sparse::{RowKind, RowKinds, asymmetry, diagonal_of, ensure_finite, mirrors_differ};
use crate::{Error, Result, Value};

/// Collective.
pub(super) fn ensure_coupling_is_finite<T: Value>(matrix: &SplitMatrix<T>) -> Result<()> {
    let halo = &matrix.coupling.halo;
    let position = |row: usize, ghost: usize| (halo.rows.start + halo.border_rows[row] as usize, halo.ghosts[ghost]);
    matrix.cluster.agree(ensure_finite(&matrix.coupling.matrix, position))
}

/// Collective. Sends each entry to the rank that has its mirror, and returns the error for the first of this rank's
/// that differs. Identity rows and their columns are exempt.
pub(super) fn find_asymmetry<T: Value>(matrix: &SplitMatrix<T>, kinds: &RowKinds) -> Result<Option<Error>> {
    let (coupling, halo, diagonal) = (&matrix.coupling, &matrix.coupling.halo, diagonal_of(&matrix.block));
    let ghost_diagonal = coupling.ghosts_of(&diagonal);
    let is_identity = |row: usize| kinds.of(row) == RowKind::Identity;
    let mut sent = vec![Vec::new(); matrix.cluster.size()];
    for (row, ghost, value) in coupling.triplets().filter(|entry| !is_identity(entry.0)) {
        let (column, value) = (halo.ghosts[ghost], value.to_complex());
        let size = diagonal[row].abs().sqrt() * ghost_diagonal[ghost].abs().sqrt();
        sent[matrix.owner(column)].extend([(halo.rows.start + row) as f64, column as f64, value.re, value.im, size]);
    }
    let check = |&[row, column, re, im, size]: &[f64; 5]| {
        let (row, column, value) = (row as usize, column as usize, T::from_complex(Complex64::new(re, im)));
        let place = halo.border_rows.binary_search(&((column - halo.rows.start) as u32)).ok();
        let position = place.zip(halo.ghosts.binary_search(&row).ok());
        let mirror = position.map_or(T::zero(), |(place, ghost)| coupling.matrix.get(place, ghost));
        let is_fault = mirrors_differ(value, mirror, size) && !is_identity(column - halo.rows.start);
        is_fault.then(|| asymmetry((row, column), value, mirror))
    };
    let received = matrix.cluster.link.all_to_all(&sent)?.concat();
    Ok(received.as_chunks().0.iter().find_map(check))
}
