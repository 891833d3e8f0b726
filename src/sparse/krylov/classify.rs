//! Finds a matrix's Dirichlet rows, and the sign of the other rows' diagonal.

use num_complex::Complex64;
use rayon::prelude::*;

use crate::sparse::matrix::row_kinds::{RowKind, RowKinds};
use crate::sparse::partition::local_rows::LocalRows;
use crate::sparse::preconditioner::choice::Preconditioner;
use crate::{Real, Result, Value};

/// A diagonal penalty is at least this many times the rest of its row, and the diagonal of other rows.
pub(super) fn least_penalty<T: Value>() -> f64 {
    if T::Real::BITS == 64 { 1e3 } else { 1e2 }
}

/// A penalty of this many times the rest of its row fixes its unknown. With a smaller one, a fixed unknown would need
/// restarts to correct it. Without a preconditioner, those are still faster than iterating on it.
fn least_fixed_penalty<T: Value>(preconditioner: &Preconditioner<T>) -> f64 {
    if T::Real::BITS == 32 || matches!(preconditioner, Preconditioner::None) { 1e5 } else { 1e12 }
}

/// A diagonal entry that is this many times smaller than the Schur complement's counts as 0.
const NEGLIGIBLE: f64 = 1e3;

/// A rank's rows, with the diagonal entry of each of their columns.
pub(super) struct Rows<'a, T> {
    pub(super) local: LocalRows<'a, T>,
    /// A complex entry counts as its magnitude, with the sign of its real part.
    pub(super) diagonal: Vec<f64>,
    /// The diagonal's magnitudes. For a zero, as in a saddle point's constraints, it is the sum of |a_ij|^2 / |a_jj|,
    /// which estimates the Schur complement's entry. So it is for a tiny entry of the other sign, which only
    /// stabilises.
    pub(super) sizes: Vec<f64>,
}

impl<'a, T: Value> Rows<'a, T> {
    /// Collective.
    pub(super) fn new(local: LocalRows<'a, T>) -> Self {
        let rows = || (0..local.block.rows()).into_par_iter();
        let signed = |entry: Complex64| if entry.im == 0.0 { entry.re } else { entry.norm().copysign(entry.re) };
        let diagonal = local.with_ghosts(rows().map(|row| signed(local.block.get(row, row).to_complex())).collect());
        let size = |row: usize| {
            let own = diagonal[row];
            let others = local.row(row).map(|(column, value)| (diagonal[column], value));
            let opposite =
                others.filter(|(other, _)| other.abs() > own.abs() && (own == 0.0 || (own < 0.0) != (*other < 0.0)));
            let term = |(other, value): (f64, T)| value.to_complex().norm() * (value.to_complex().norm() / other.abs());
            let schur: f64 = opposite.map(term).sum();
            if schur > NEGLIGIBLE * own.abs() { schur } else { own.abs() }
        };
        Self { local, sizes: local.with_ghosts(rows().map(size).collect()), diagonal }
    }

    /// The column and the size of each nonzero entry off the diagonal.
    pub(super) fn neighbours(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let sizes = self.local.row(row).map(|(column, value)| (column, value.to_complex().l1_norm()));
        sizes.filter(move |&(column, size)| column != row && size != 0.0)
    }

    pub(super) fn diagonal_size(&self, column: usize) -> f64 {
        self.diagonal[column].abs()
    }

    /// The diagonal entry over the rest of the row: infinite in an identity row, and 0 if too small for a penalty.
    fn dominance(&self, row: usize) -> f64 {
        let (own, least) = (self.diagonal_size(row), least_penalty::<T>());
        // Scaling rows and columns can make any row dominant, but leaves the sum of |a_ij|^2 / (a_ii a_jj) as it is.
        let add = |(sum, scaled): (f64, f64), (column, size): (usize, f64)| {
            let sums = (sum + size, scaled + size / own * (size / self.sizes[column]));
            (least * sums.0 <= own && least * sums.1 <= 1.0).then_some(sums)
        };
        match self.neighbours(row).try_fold((0.0, 0.0), add) {
            Some((sum, _)) if sum > 0.0 => (own / sum).min(f64::MAX),
            Some(_) if self.local.block.get(row, row) != T::zero() => f64::INFINITY,
            _ => 0.0,
        }
    }

    /// The geometric mean of the diagonal in the rows whose `dominance` is 0. Without such rows, the least entry.
    fn usual_diagonal(&self, dominance: &[f64]) -> Result<f64> {
        let (mut count, mut exponents, mut least) = (0.0, 0.0, [f64::INFINITY; 2]);
        for (entry, &dominance) in self.diagonal.iter().zip(dominance).filter(|(entry, _)| **entry != 0.0) {
            if dominance == 0.0 {
                // Binary exponents are integers, so their sum does not depend on how the rows are split over ranks.
                (count, exponents) = (count + 1.0, exponents + (entry.abs().to_bits() >> 52) as f64 - 1023.0);
            } else {
                let least = &mut least[usize::from(dominance.is_infinite())];
                *least = least.min(entry.abs());
            }
        }
        let [count, exponents] = self.local.sum([count, exponents]);
        let least = [self.local.min([least[0]].into_iter())?, self.local.min([least[1]].into_iter())?];
        Ok(if count > 0.0 { (exponents / count).exp2() } else { least[usize::from(least[0].is_infinite())] })
    }

    /// Whether any row has an entry in the column of an identity row.
    fn uses_identity_columns(&self, kinds: &[RowKind]) -> bool {
        let marks = self.local.with_ghosts(kinds.iter().map(|&kind| f64::from(kind == RowKind::Identity)).collect());
        let uses_one = |row| self.neighbours(row).any(|(column, _)| marks[column] != 0.0);
        marks.contains(&1.0) && (0..kinds.len()).into_par_iter().any(uses_one)
    }
}

impl RowKinds {
    /// Collective.
    pub(super) fn find<T: Value>(
        rows: &Rows<'_, T>,
        preconditioner: &Preconditioner<T>,
        needs_definite: bool,
    ) -> Result<Self> {
        let (local, count) = (rows.local, rows.local.block.rows());
        let diagonal = &rows.diagonal[..count];
        let sign_of_free = |is_free: &dyn Fn(usize) -> bool| {
            let has = |sign: f64| (0..diagonal.len()).any(|row| sign * diagonal[row] > 0.0 && is_free(row));
            let has_positive = has(1.0);
            if local.any([has_positive, !has_positive && has(-1.0)]) == [false, true] { -1.0 } else { 1.0 }
        };
        if local.any([(0..count).into_par_iter().any(|row| rows.dominance(row) > 0.0)]) == [false] {
            return Ok(Self { sign: sign_of_free(&|_| true), ..Self::FREE });
        }

        let dominance: Vec<f64> = (0..count).into_par_iter().map(|row| rows.dominance(row)).collect();
        let (usual, least) = (rows.usual_diagonal(&dominance)?, least_penalty::<T>());
        // A small time step also makes rows dominant, but their diagonal is no larger than that of other rows.
        let stands_out = |row| {
            let others = rows.neighbours(row).map(|(column, _)| rows.sizes[column]);
            rows.diagonal_size(row) >= least * others.fold(usual, f64::min)
        };
        let kind = |row: usize| match dominance[row] {
            f64::INFINITY => RowKind::Identity,
            dominance if dominance > 0.0 && stands_out(row) => RowKind::Penalty,
            _ => RowKind::Free,
        };
        let mut kinds: Vec<RowKind> = (0..count).into_par_iter().map(kind).collect();
        let (sign, least_fixed) =
            (sign_of_free(&|row| kinds[row] == RowKind::Free), least_fixed_penalty(preconditioner));
        for (row, kind) in kinds.iter_mut().enumerate().filter(|(_, kind)| **kind == RowKind::Penalty) {
            // A penalty of the other sign would make the iteration's matrix indefinite.
            if dominance[row] >= least_fixed || sign * diagonal[row] < 0.0 {
                *kind = RowKind::FixedPenalty;
            }
        }

        let has_identity = |is_sought: &dyn Fn(Complex64) -> bool| {
            (0..count)
                .any(|row| kinds[row] == RowKind::Identity && is_sought(sign * local.block.get(row, row).to_complex()))
        };
        // In a diagonal matrix there are no other rows whose sign a plain iteration would have to keep.
        let [has_others] = local.any([kinds.iter().any(|&kind| kind != RowKind::Identity)]);
        let minds_sign = needs_definite || has_others || preconditioner.needs_diagonal();
        let [has_penalty, has_unusual_identity, uses_columns, has_small_identity] = local.any([
            kinds.iter().any(|kind| matches!(kind, RowKind::Penalty | RowKind::FixedPenalty)),
            has_identity(&|entry| minds_sign && entry.re < 0.0 || entry.re.abs() >= least * usual || entry.im != 0.0),
            rows.uses_identity_columns(&kinds),
            has_identity(&|entry| least * entry.re.abs() <= usual),
        ]);
        if has_penalty || has_unusual_identity || uses_columns {
            return Ok(Self { kinds: Some(kinds), condenses: true, needs_relaxing: has_penalty, sign, ..Self::FREE });
        }
        // The matrix suits the method as it stands, and no Dirichlet row can dominate |b|.
        let small = |kind| if kind == RowKind::Identity { RowKind::SmallIdentity } else { kind };
        let kinds = has_small_identity.then(|| kinds.into_iter().map(small).collect());
        Ok(Self { kinds, needs_relaxing: has_small_identity, sign, ..Self::FREE })
    }
}
