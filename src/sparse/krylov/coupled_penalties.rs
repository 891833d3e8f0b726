//! Finds penalties that are not confined to the diagonal, such as a boundary mass matrix, a tie, which penalises
//! x_i - x_j, or an inclined support, which penalises a node's displacement in one direction.
//!
//! A penalty adds P C* C to the matrix and P C* g to b, for a constraint C x = g. Its rows dominate |b|, so the solver
//! must judge the residual on the scale of the other rows. They are told from a stiff material or a change of units by
//! three marks: their diagonal is far above the usual one, most of them have entries of the usual size too, and their
//! diagonal stands apart from the others in a histogram.

use num_complex::Complex64;
use rayon::prelude::*;

use super::classify::Rows;
use crate::sparse::matrix::row_kinds::{RowKind, RowKinds};
use crate::{Result, Value};

/// A penalty row's diagonal is at least this many times that of its ordinary neighbours.
pub(super) const LEAST_RATIO: f64 = 16.0;
/// It is also this many powers of two above the usual diagonal, which is the geometric mean.
const LEAST_OCTAVES: f64 = 3.0;
/// Supports along a curved boundary leave no gap, but their mean lies this many powers of two above the least of them.
/// In structural matrices without penalties, such as bcsstk14 and bcsstk18, it lies up to 3 above.
const OCTAVES_WITHOUT_GAP: f64 = 4.0;
/// The binary exponents of an `f64`.
const EXPONENTS: usize = 2048;

/// So many Jacobi sweeps damp any vector to `DAMPED` on the mass matrices of linear and quadratic elements.
const SWEEPS: usize = 150;
const DAMPED: f64 = 1e-5;

/// A pseudo-random number in [-1, 1) for each row, for a start vector that favours no eigenvector.
fn noise(row: usize) -> f64 {
    ((row as u64 + 1).wrapping_pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as f64 / 8_388_608.0 - 1.0
}

fn exponent(size: f64) -> usize {
    (size.to_bits() >> 52) as usize
}

impl<T: Value> Rows<'_, T> {
    /// Whether the row has neighbours with a far smaller diagonal, and entries of their size in at least a third of
    /// their columns. Scaling a row and its column would have raised those entries too.
    fn borders_ordinary_rows(&self, row: usize) -> bool {
        let (own, mut votes, mut sum) = (self.diagonal_size(row), 0, 0.0);
        for (column, size) in self.neighbours(row) {
            match self.diagonal_size(column) {
                other if LEAST_RATIO * other > own => {}
                other if size <= other => (votes, sum) = (votes + 2, sum + size),
                _ => votes -= 1,
            }
        }
        // A graph's hub has a large diagonal too, but as the sum of its entries.
        sum > 0.0 && votes >= 0 && LEAST_RATIO * sum <= own
    }

    /// Whether the row adds up to its diagonal entry or more. A stiffness matrix's rows add up to 0.
    fn is_like_mass(&self, row: usize) -> bool {
        self.local.row(row).map(|(_, value)| value.to_complex().re).sum::<f64>() / self.diagonal[row] >= 1.0
    }

    /// Collective. The usual diagonal, and the least exponent of a penalty row's diagonal. `exponents` has that of each
    /// row, or 0 for a row that does not count.
    fn penalty_level(&self, exponents: &[usize]) -> (f64, usize) {
        let histogram = |exponents: &[usize]| {
            let mut counts = [0.0; EXPONENTS];
            exponents.iter().filter(|&&own| own > 0).for_each(|&own| counts[own] += 1.0);
            self.local.sum(counts)
        };
        let from = |counts: &[f64], level: usize| counts[level..].iter().sum::<f64>();
        let all = histogram(exponents);
        let mean =
            |level| (level..EXPONENTS).map(|own| own as f64 * all[own]).sum::<f64>() / from(&all, level).max(1.0);
        let lowest = (mean(0) + LEAST_OCTAVES).ceil() as usize;
        let top = all.iter().rposition(|&count| count > 0.0).unwrap_or(0);
        // One penalty puts most of its rows near the top, whereas a mesh's large entries thin out.
        let peaks_at_top = top >= lowest + 2 && 2.0 * from(&all, top - 1) > from(&all, lowest);
        let high_rows = |is_sought: &(dyn Fn(usize) -> bool + Sync)| {
            let high = (0..exponents.len()).into_par_iter().filter(|&row| exponents[row] >= lowest && is_sought(row));
            histogram(&high.map(|row| exponents[row]).collect::<Vec<_>>())
        };
        let bordering = high_rows(&|row| self.borders_ordinary_rows(row));
        let marked = high_rows(&|row| self.borders_ordinary_rows(row) || self.is_like_mass(row));
        let is_level = |&level: &usize| {
            let has_gap = all[level - 2] + all[level - 1] == 0.0;
            (has_gap || peaks_at_top && level == lowest || mean(level) >= level as f64 + OCTAVES_WITHOUT_GAP)
                && from(&bordering, level) > 0.0
                && 2.0 * from(&marked, level) >= from(&all, level)
        };
        ((mean(0) - 1023.0).exp2(), (lowest..=top).find(is_level).unwrap_or(EXPONENTS))
    }

    /// Collective. For each listed row, whether the listed rows alone determine its unknown. l1-Jacobi sweeps (Baker et
    /// al., 2011) on their block, scaled to a unit diagonal, damp a random vector everywhere but in the block's
    /// near-null space.
    fn are_determined(&self, listed: &[usize]) -> Vec<bool> {
        let (count, first) = (self.local.block.rows(), self.local.first_row());
        let mut y = vec![Complex64::ZERO; count];
        listed.iter().for_each(|&row| y[row] = Complex64::new(noise(first + row), 0.0));
        y = self.local.with_ghosts(y);
        let entries = |&row: &usize| {
            let root = |column| self.diagonal_size(column).sqrt();
            let inside = self.local.row(row).filter(|&(column, _)| y[column] != Complex64::ZERO);
            let scaled = Vec::from_iter(inside.map(|(at, value)| (at, value.to_complex() / root(row) / root(at))));
            // Any factor below 2 converges.
            let weight = 1.8 * self.diagonal[row].signum() / scaled.iter().map(|entry| entry.1.norm()).sum::<f64>();
            (scaled, weight)
        };
        let block: Vec<_> = listed.par_iter().map(entries).collect();
        for _ in 0..SWEEPS {
            let step = |(entries, weight): &(Vec<(usize, Complex64)>, f64)| {
                weight * entries.iter().map(|&(column, value)| value * y[column]).sum::<Complex64>()
            };
            let steps: Vec<_> = block.par_iter().with_min_len(1024).map(step).collect();
            listed.iter().zip(steps).for_each(|(&row, step)| y[row] -= step);
            y.truncate(count);
            y = self.local.with_ghosts(y);
        }
        listed.iter().map(|&row| y[row].norm() <= DAMPED).collect()
    }
}

impl RowKinds {
    /// Collective. Marks the free rows that are [`RowKind::BlockPenalty`] or [`RowKind::Constraint`].
    pub(super) fn with_coupled_penalties<T: Value>(mut self, rows: &Rows<'_, T>) -> Result<Self> {
        let count = rows.local.block.rows();
        let counts = |row| self.of(row) == RowKind::Free && rows.neighbours(row).next().is_some();
        let exponent_of = |row| if counts(row) { exponent(rows.diagonal_size(row)) } else { 0 };
        let exponents: Vec<usize> = (0..count).into_par_iter().map(exponent_of).collect();
        let (usual, level) = rows.penalty_level(&exponents);
        if level == EXPONENTS && !self.needs_relaxing {
            return Ok(self);
        }

        let mut kinds = self.kinds.clone().unwrap_or_else(|| vec![RowKind::Free; count]);
        if level < EXPONENTS {
            let listed = Vec::from_iter((0..count).filter(|&row| exponents[row] >= level));
            for (&row, is_determined) in listed.iter().zip(rows.are_determined(&listed)) {
                kinds[row] = if is_determined { RowKind::BlockPenalty } else { RowKind::Constraint };
            }
        }
        // A support that is nearly parallel to an axis adds little to one diagonal entry, but much beside it.
        let is_penalty = |kind: &RowKind| !matches!(kind, RowKind::Free | RowKind::Identity | RowKind::SmallIdentity);
        let marks = rows.local.with_ghosts(kinds.iter().map(|kind| f64::from(is_penalty(kind))).collect());
        kinds.par_iter_mut().enumerate().filter(|(row, _)| exponents[*row] > 0).for_each(|(row, kind)| {
            let is_large = |(column, size): (usize, f64)| marks[column] != 0.0 && size > 2.0 * rows.diagonal_size(row);
            if *kind == RowKind::Free && rows.neighbours(row).any(is_large) {
                *kind = RowKind::Constraint;
            }
        });

        let constraints = (0..count).filter(|&row| kinds[row] == RowKind::Constraint);
        let sizes = constraints.flat_map(|row| rows.local.row(row).map(|(_, value)| value.to_complex().l1_norm()));
        self.constraint_ratio = rows.local.max(0.0, sizes)? / usual;
        self.has_coupled_penalties = level < EXPONENTS || self.constraint_ratio > 0.0;
        Ok(Self { kinds: if self.has_coupled_penalties { Some(kinds) } else { self.kinds }, ..self })
    }
}
