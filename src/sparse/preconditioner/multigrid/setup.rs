//! Builds block Jacobi, Chebyshev and smoothed-aggregation multigrid (Vaněk, Mandel and Brezina, 1996) on the host, in
//! double precision.
//!
//! All three work on the matrix scaled to a unit diagonal, and have one form: levels that smooth, and below them an
//! explicit inverse. Block Jacobi has only the inverse, and Chebyshev only one level. Dirichlet rows are decoupled from
//! the others, so they join no aggregate.

use std::sync::Arc;

use rayon::prelude::*;

use super::aggregates::Aggregates;
use super::spectrum;
use crate::driver::poll_interrupt;
use crate::sparse::matrix::algebra::{
    ROWS_PER_CHUNK, adjoint, by_rows, converted, diagonal_of, epsilon, invert, map_entries, product, product_cost,
    row_times, scaled,
};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::matrix::row_kinds::{RowKind, RowKinds};
use crate::sparse::partition::local_rows::{Coupling, LocalRows};
use crate::sparse::preconditioner::choice::{Multigrid, Preconditioner};
use crate::{Result, Value};

/// A level with at most this many rows is inverted as a dense matrix.
const COARSEST: usize = 200;
/// Jacobi sweeps that adapt the near-null vectors to the boundary conditions.
const IMPROVING_SWEEPS: usize = 8;
/// A graph's hubs can make the coarse matrix dense. The prolongation is therefore left unsmoothed if A P would take
/// over `MOST_FILL` multiplications for each entry and near-null vector, and over `FEW_MULTIPLICATIONS` in all.
const MOST_FILL: usize = 16;
const FEW_MULTIPLICATIONS: usize = 1 << 25;

pub(crate) struct Level<T> {
    pub(crate) matrix: CsrMatrix<T>,
    /// The inverse diagonal over the largest eigenvalue.
    pub(crate) weights: Vec<f64>,
    /// The restriction to the next level, and the prolongation from it.
    pub(super) transfers: Option<[CsrMatrix<T>; 2]>,
}

pub(crate) struct SetUp<T> {
    /// One over the root of the diagonal, and 0 in rows whose unknown is fixed.
    pub(super) scaling: Vec<f64>,
    pub(crate) levels: Vec<Level<T>>,
    pub(crate) inverse: Option<CsrMatrix<T>>,
    /// For Chebyshev on a matrix that is split over ranks: this rank's coupling, times the smoother's weight.
    pub(crate) coupling: Option<Coupling<T>>,
    pub(crate) smoothing_steps: usize,
    pub(crate) aggregates: Arc<Vec<Aggregates>>,
    /// The rows and entries of multigrid's matrices.
    pub(crate) sizes: Vec<(usize, usize)>,
    /// An estimate of the least eigenvalue that the cycle inverts; 0 if single precision is forbidden.
    pub(crate) least_eigenvalue: f64,
    /// Below this, a diagonal entry is the rounding of a zero.
    negligible: f64,
}

/// One over the root of the diagonal in free rows, and 0 in Dirichlet rows.
fn inverse_roots(diagonal: &[f64], kinds: &RowKinds) -> Vec<f64> {
    let root = |(row, &entry)| if kinds.is_free(row) { kinds.divisor(row, entry).sqrt().recip() } else { 0.0 };
    diagonal.iter().enumerate().map(root).collect()
}

/// The matrix times its `sign`, with rows and columns multiplied by their [`inverse_roots`]. Dirichlet rows become rows
/// of the identity.
fn with_unit_diagonal<T: Value, D: Value>(matrix: &CsrMatrix<T>, roots: &[f64], sign: f64) -> CsrMatrix<D> {
    map_entries(matrix, |row, column, value| match row == column && roots[row] == 0.0 {
        true => D::one(),
        false => scaled(converted(value), sign * roots[row] * roots[column]),
    })
}

/// Collective. A rank's coupling once the whole matrix is scaled to a unit diagonal, and that matrix's largest
/// eigenvalue. With these, Chebyshev smooths on the whole matrix.
pub(crate) fn scaled_coupling<T: Value>(
    block: &CsrMatrix<T>,
    coupling: &Coupling<T>,
    diagonal: &[f64],
    kinds: &RowKinds,
) -> Result<(Coupling<T::Double>, f64)> {
    let roots = inverse_roots(diagonal, kinds);
    let (ghost_roots, border_rows) = (coupling.ghosts_of(&roots), &coupling.halo.border_rows);
    let matrix = map_entries(&coupling.matrix, |border, ghost, value| {
        scaled(converted(value), kinds.sign * roots[border_rows[border] as usize] * ghost_roots[ghost])
    });
    let (block, coupling) =
        (with_unit_diagonal(block, &roots, kinds.sign), Coupling { halo: coupling.halo.clone(), matrix });
    let rows = LocalRows::<T::Double> { block: &block, coupling: Some(&coupling) };
    let row_sums = (0..block.rows()).map(|row| rows.row(row).map(|(_, value)| value.to_complex().norm()).sum());
    let largest = spectrum::lanczos(rows, &vec![1.0; block.rows()], rows.max(1.0, row_sums)?);
    Ok((coupling, largest))
}

impl<D: Value> SetUp<D> {
    /// `None` for a preconditioner without a set-up. With `kept` aggregates, all patterns come out as they did before.
    /// `whole` is from [`scaled_coupling`].
    pub(crate) fn new<T: Value<Double = D>>(
        matrix: &CsrMatrix<T>,
        diagonal: &[f64],
        kinds: &RowKinds,
        preconditioner: &Preconditioner<T>,
        kept: Option<&Arc<Vec<Aggregates>>>,
        whole: Option<&(Coupling<D>, f64)>,
    ) -> Result<Option<Self>> {
        if matches!(preconditioner, Preconditioner::None | Preconditioner::Jacobi | Preconditioner::Custom(_)) {
            return Ok(None);
        }
        let scaling = inverse_roots(diagonal, kinds);
        let matrix = with_unit_diagonal::<T, D>(matrix, &scaling, kinds.sign);
        let mut set_up = Self {
            scaling,
            levels: Vec::new(),
            inverse: None,
            coupling: None,
            smoothing_steps: 0,
            aggregates: Arc::default(),
            sizes: Vec::new(),
            least_eigenvalue: f64::INFINITY,
            negligible: 30.0 * epsilon::<T::Real>(),
        };
        match preconditioner {
            Preconditioner::BlockJacobi(size) => set_up.invert_blocks(&matrix, *size)?,
            Preconditioner::Chebyshev(steps) => {
                let weights = match whole {
                    None => set_up.weights(&matrix).1,
                    // The least eigenvalue is not estimated, so that all ranks choose the same precision.
                    Some((Coupling { halo, matrix: other }, largest)) => {
                        let other = other.map(|value| scaled(value, largest.recip()));
                        set_up.coupling = Some(Coupling { halo: halo.clone(), matrix: other });
                        vec![largest.recip(); matrix.rows()]
                    }
                };
                (set_up.levels, set_up.smoothing_steps) = (vec![Level { matrix, weights, transfers: None }], *steps);
            }
            Preconditioner::Multigrid(settings) => set_up.coarsen(matrix, settings, kept)?,
            _ => {}
        }
        for row in (0..diagonal.len()).filter(|&row| kinds.of(row) == RowKind::Penalty) {
            set_up.scaling[row] = diagonal[row].abs().sqrt().recip();
        }
        Ok(Some(set_up))
    }

    /// The inverse diagonal, and a smoother's weights.
    fn weights(&mut self, matrix: &CsrMatrix<D>) -> (Vec<f64>, Vec<f64>) {
        let diagonal = diagonal_of(matrix);
        self.least_eigenvalue =
            diagonal.iter().copied().filter(|&entry| entry != 0.0).fold(self.least_eigenvalue, f64::min);
        let inverse: Vec<f64> =
            diagonal.iter().map(|&entry| if entry > self.negligible { entry.recip() } else { 1.0 }).collect();
        let largest = spectrum::largest_eigenvalue(matrix, &inverse);
        let weights = inverse.iter().map(|entry| entry / largest).collect();
        (inverse, weights)
    }

    fn invert_blocks(&mut self, matrix: &CsrMatrix<D>, size: usize) -> Result<()> {
        let rows = matrix.rows();
        let block = |first: usize| {
            let size = size.min(rows - first);
            let mut dense: Vec<D> = (0..size * size).map(|k| matrix.get(first + k / size, first + k % size)).collect();
            (invert(&mut dense, size, self.negligible), dense)
        };
        let (pivots, blocks): (Vec<f64>, Vec<_>) = (0..rows).into_par_iter().step_by(size).map(block).unzip();
        self.least_eigenvalue = pivots.into_iter().fold(self.least_eigenvalue, f64::min);
        self.inverse = Some(by_rows(rows, rows, |row, sums| {
            let (first, block) = (row / size * size, &blocks[row / size]);
            let own = size.min(rows - first);
            (first..).zip(&block[(row - first) * own..][..own]).for_each(|(column, &value)| sums.add(column, value));
        })?);
        Ok(())
    }

    fn coarsen<T: Value>(
        &mut self,
        mut matrix: CsrMatrix<D>,
        settings: &Multigrid<T>,
        kept: Option<&Arc<Vec<Aggregates>>>,
    ) -> Result<()> {
        let (rows, given) = (matrix.rows(), settings.near_null.as_deref());
        let vectors = given.map_or(1, |given| given.ncols());
        let entry = |k: usize| {
            let (row, scaling) = (k / vectors, self.scaling[k / vectors]);
            let value = given.map_or(D::one(), |given| converted(given[(row, k % vectors)]));
            if scaling == 0.0 { D::zero() } else { scaled(value, scaling.recip()) }
        };
        let mut near_null: Vec<D> = (0..rows * vectors).map(entry).collect();
        // Grouping a node's unknowns helps only if the near-null vectors tell them apart.
        let node_size = if vectors > 1 { matrix.pattern.block_size() } else { 1 };
        let (mut nodes, mut new_aggregates): (Vec<_>, _) =
            ((0..rows).step_by(node_size).chain([rows]).collect(), Vec::new());

        loop {
            poll_interrupt()?;
            self.sizes.push((matrix.rows(), matrix.values.len()));
            if matrix.rows() <= COARSEST {
                self.invert_blocks(&matrix, COARSEST)?;
                break;
            }
            let (depth, (inverse, weights)) = (self.levels.len(), self.weights(&matrix));
            if kept.is_none() {
                // Coarse couplings are spread over more neighbours.
                let strength = settings.strength * 0.5f64.powi(depth as i32);
                new_aggregates.push(Aggregates::new(&matrix, &inverse, &nodes, strength, vectors));
            }
            let aggregates = &kept.map_or(&new_aggregates, |kept| kept)[depth];
            if aggregates.coarse_rows() == 0 || 5 * aggregates.coarse_rows() > 4 * matrix.rows() {
                self.levels.push(Level { matrix, weights, transfers: None });
                break;
            }
            if depth == 0 {
                near_null = (0..IMPROVING_SWEEPS).fold(near_null, |old, _| relaxed(&matrix, &weights, &old, vectors));
            }
            poll_interrupt()?;
            let tentative;
            (tentative, near_null) = aggregates.fit(&near_null, vectors)?;
            nodes.clone_from(&aggregates.coarse_nodes);
            let (transfers, coarse) = galerkin(&matrix, &weights, tentative, vectors)?;
            self.levels.push(Level { matrix, weights, transfers: Some(transfers) });
            matrix = coarse;
        }
        (self.aggregates, self.smoothing_steps) =
            (kept.cloned().unwrap_or(Arc::new(new_aggregates)), settings.smoothing_steps);
        if !settings.allows_single {
            self.least_eigenvalue = 0.0;
        }
        Ok(())
    }
}

/// One damped Jacobi sweep on A x = 0 for each vector.
fn relaxed<D: Value>(matrix: &CsrMatrix<D>, weights: &[f64], old: &[D], vectors: usize) -> Vec<D> {
    let entry = |k: usize| {
        let (row, vector) = (k / vectors, k % vectors);
        old[k] - scaled(row_times(matrix, row, |column| old[column * vectors + vector]), 4.0 / 3.0 * weights[row])
    };
    (0..old.len()).into_par_iter().with_min_len(ROWS_PER_CHUNK).map(entry).collect()
}

/// The restriction R, the prolongation P and the coarse matrix R A P. P is the tentative prolongation after one damped
/// Jacobi sweep.
fn galerkin<D: Value>(
    matrix: &CsrMatrix<D>,
    weights: &[f64],
    tentative: CsrMatrix<D>,
    vectors: usize,
) -> Result<([CsrMatrix<D>; 2], CsrMatrix<D>)> {
    let smoothed = by_rows(matrix.rows(), tentative.columns(), |row, sums| {
        sums.add_row(D::one(), &tentative, row);
        for (column, value) in matrix.row(row) {
            sums.add_row(scaled(value, -4.0 / 3.0 * weights[row]), &tentative, column);
        }
    })?;
    poll_interrupt()?;
    let is_sparse =
        product_cost(matrix, &smoothed) <= (MOST_FILL * vectors * matrix.values.len()).max(FEW_MULTIPLICATIONS);
    let prolongation = if is_sparse { smoothed } else { tentative };
    let (restriction, half) = rayon::join(|| adjoint(&prolongation), || product(matrix, &prolongation));
    poll_interrupt()?;
    let coarse = product(&restriction, &half?)?;
    Ok(([restriction, prolongation], coarse))
}
