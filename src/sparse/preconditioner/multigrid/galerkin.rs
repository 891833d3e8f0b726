//! The prolongation P, the restriction R and the coarse matrix R A P.
//!
//! P is the tentative prolongation T after one damped Jacobi sweep with the strong part of A. R is its adjoint or, if A
//! is not Hermitian, T's adjoint after that sweep from the other side.

use std::sync::Arc;

use super::aggregates::Aggregates;
use super::algebra::Algebra;
use super::level::{Level, Smoother};
use super::near_null::NearNull;
use super::ranks::{Ghosts, Numbering};
use crate::driver::poll_interrupt;
use crate::sparse::pattern::device_pattern::DevicePattern;
use crate::sparse::pattern::transpose::Transpose;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::{DeviceArray, Real, Result, Value};

/// A graph with short paths between all its nodes makes the coarse matrix dense. T is therefore left unsmoothed if a
/// product would take over this many multiplications for each entry of A and each near-null vector. Vectors
/// beyond the unknowns of a node enlarge the coarse blocks, and raise the limit in proportion.
const MOST_MULTIPLICATIONS: u64 = 16;
/// Fewer than this are always allowed.
const FEW_MULTIPLICATIONS: u64 = 1 << 20;

/// What new values leave as it is.
pub(super) struct Patterns {
    /// `None` if P is T.
    smoothed: Option<(Arc<DevicePattern>, Restriction)>,
    /// Of A P.
    half: Arc<DevicePattern>,
    coarse: Arc<DevicePattern>,
}

enum Restriction {
    Adjoint(Arc<Transpose>),
    Product(Arc<DevicePattern>),
}

pub(super) struct Galerkin<U: Value> {
    pub(super) restriction: DeviceMatrix<U>,
    pub(super) prolongation: DeviceMatrix<U>,
    pub(super) coarse: Level<U>,
    pub(super) patterns: Patterns,
}

/// What the products are made from.
pub(super) struct Factors<'a, U: Value> {
    pub(super) algebra: &'a Algebra<U>,
    pub(super) level: &'a Level<U>,
    pub(super) smoother: &'a Smoother<U>,
    pub(super) near_null: &'a NearNull<U>,
    pub(super) aggregates: &'a Aggregates,
    pub(super) tentative: &'a DeviceMatrix<U>,
    /// Of the coarse level, without ghosts.
    pub(super) numbering: &'a Numbering,
}

impl<U: Value> Factors<'_, U> {
    /// Collective. P is smoothed unless that costs too much, or gives the coarse matrix over `most_entries`.
    pub(super) fn multiply(&self, kept: Option<&Patterns>, most_entries: usize) -> Result<Galerkin<U>> {
        let attempts = match kept {
            Some(kept) => vec![(kept.smoothed.is_some(), None)],
            None => vec![(true, Some(most_entries)), (false, None)],
        };
        let found = attempts.into_iter().find_map(|(smooths, limit)| self.attempt(smooths, kept, limit).transpose());
        found.unwrap_or_else(|| Err(invalid!("a product has too many entries")))
    }

    fn attempt(&self, smooths: bool, kept: Option<&Patterns>, limit: Option<usize>) -> Result<Option<Galerkin<U>>> {
        let (algebra, level, mut numbering) = (self.algebra, self.level, self.numbering.clone());
        let mut with_ghosts = |matrix: &DeviceMatrix<U>| {
            poll_interrupt()?;
            level.ghosts.as_ref().map(|ghosts| ghosts.append_rows(algebra, matrix, &mut numbering)).transpose()
        };
        let (kept_smoothed, mut smoothed) = (kept.and_then(|kept| kept.smoothed.as_ref()), None);
        let mut longer = with_ghosts(self.tentative)?;
        let tentative_adjoint = || algebra.adjoint(&self.aggregates.members, self.tentative);
        let (prolongation, restriction) = if smooths {
            let (left, right) = self.sweeps()?;
            let tentative = longer.as_ref().unwrap_or(self.tentative);
            let prolongation = algebra.multiply(kept_smoothed.map(|kept| &kept.0), &left, tentative)?;
            drop(left);
            longer = with_ghosts(&prolongation)?;
            let whole = longer.as_ref().unwrap_or(&prolongation);
            let (restriction, pattern) = match (&right, kept_smoothed.map(|kept| &kept.1)) {
                (Some(right), kept) => {
                    let kept = if let Some(Restriction::Product(kept)) = kept { Some(kept) } else { None };
                    let restriction = algebra.multiply(kept, &tentative_adjoint()?, right)?;
                    let pattern = restriction.pattern().clone();
                    (restriction, Restriction::Product(pattern))
                }
                (None, Some(Restriction::Adjoint(kept))) => {
                    (algebra.adjoint(kept, whole)?, Restriction::Adjoint(kept.clone()))
                }
                (None, _) => {
                    let transpose = Transpose::new(whole.pattern(), self.numbering.own.len())?;
                    (algebra.adjoint(&transpose, whole)?, Restriction::Adjoint(transpose.into()))
                }
            };
            smoothed = Some((prolongation.pattern().clone(), pattern));
            (prolongation, restriction)
        } else {
            (self.tentative.try_clone()?, tentative_adjoint()?)
        };

        let whole = longer.as_ref().unwrap_or(&prolongation);
        let half =
            self.product(kept.map(|kept| &kept.half), (&level.matrix, whole), false, limit.map(|_| usize::MAX))?;
        let Some(half) = half else { return Ok(None) };
        longer = with_ghosts(&half)?;
        let factors = (&restriction, longer.as_ref().unwrap_or(&half));
        let Some(matrix) = self.product(kept.map(|kept| &kept.coarse), factors, true, limit)? else { return Ok(None) };

        let patterns = Patterns { smoothed, half: half.pattern().clone(), coarse: matrix.pattern().clone() };
        let ghosts = numbering.ghosts(&matrix.pattern().kernels)?;
        let masses = Some(self.masses(&restriction)?);
        let coarse = Level { matrix, numbering, ghosts, is_hermitian: level.is_hermitian, masses };
        Ok(Some(Galerkin { restriction, prolongation, coarse, patterns }))
    }

    fn masses(&self, restriction: &DeviceMatrix<U>) -> Result<DeviceArray<U::Real>> {
        let (kernels, pattern, (offsets, columns, values)) =
            (&self.algebra.kernels, restriction.pattern(), restriction.arrays());
        let mut masses = kernels.array(pattern.rows())?;
        let arguments = args![&mut masses, offsets, columns, values, pattern.rows() as u32];
        // SAFETY: see `DevicePattern`; there is a mass for each row.
        unsafe { kernels.run("find_masses", pattern.entries(), arguments) }.map(|()| masses)
    }

    /// Collective. A B, unless there is a `limit` on its entries, and on any rank it costs too much or exceeds that.
    fn product(
        &self,
        kept: Option<&Arc<DevicePattern>>,
        (a, b): (&DeviceMatrix<U>, &DeviceMatrix<U>),
        sorts: bool,
        limit: Option<usize>,
    ) -> Result<Option<DeviceMatrix<U>>> {
        let NearNull { vectors, node_size, .. } = *self.near_null;
        let size = (vectors * vectors.div_ceil(node_size)) as u64 * self.level.matrix.pattern().entries() as u64;
        let most = FEW_MULTIPLICATIONS.max(MOST_MULTIPLICATIONS * size);
        let product = match kept {
            Some(_) => Some(self.algebra.multiply(kept, a, b)?),
            None if limit.is_some() && a.pattern().multiplications(b.pattern())? > most => None,
            None => self.algebra.multiply_within((a, b), sorts, limit.unwrap_or(usize::MAX))?,
        };
        let is_refused = self.numbering.ranks.any(product.is_none())?;
        Ok(product.filter(|_| !is_refused))
    }

    /// Collective. The matrices of the sweep from the left and, unless A is Hermitian, from the right.
    fn sweeps(&self) -> Result<(DeviceMatrix<U>, Option<DeviceMatrix<U>>)> {
        let (kernels, level, rows) = (&self.algebra.kernels, self.level, self.level.rows() as u32);
        // Several near-null vectors cannot all be kept by adding weak entries to the diagonal, so then none are weak.
        let vector = self.near_null.single();
        let graph = if vector.is_some() { &self.aggregates.graph } else { level.matrix.pattern() };
        // The strong part has a smaller spectrum than A. On finite elements this saves a tenth of the iterations.
        let damping = if vector.is_some() && level.is_hermitian { 1.5 } else { 4.0 / 3.0 };
        let mut own_weights = (!level.is_hermitian).then(|| kernels.array::<U>(graph.column_count)).transpose()?;
        let left = DeviceMatrix::filled(graph, |sweep| {
            let ((offsets, columns, values), labels) = (level.matrix.arrays(), self.near_null.labels.as_ref());
            let (weights, step) = (&self.smoother.weights, U::Real::from_f64(damping * self.smoother.scale));
            let results: &[_] = args![sweep, own_weights.as_mut(), &graph.offsets, &graph.columns];
            let arguments = args![offsets, columns, values, vector, labels, weights, rows, step];
            // SAFETY: see `DevicePattern` and `NearNull`; the graph has the matrix's rows.
            unsafe { kernels.run("filter_matrix", level.work(self.algebra), &[results, arguments].concat()) }
        })?;
        let Some(mut weights) = own_weights else { return Ok((left, None)) };
        Ghosts::fill(level.ghosts.as_deref(), &mut weights, 1)?;
        let (offsets, columns, values) = left.arrays();
        let right = DeviceMatrix::filled(graph, |sweep| {
            // SAFETY: see `DevicePattern`; there is a weight for each column.
            unsafe {
                kernels.run("weigh_columns", graph.entries(), args![sweep, offsets, columns, values, &weights, rows])
            }
        })?;
        Ok((left, Some(right)))
    }
}
