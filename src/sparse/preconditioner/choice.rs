//! The choice of preconditioner.

use std::fmt;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};

use super::operator::Operator;
use crate::{Result, Value};

/// A block is inverted as a dense matrix.
const LARGEST_BLOCK: usize = 256;
const HIGHEST_DEGREE: usize = 64;
const MOST_NEAR_NULL: usize = 32;

/// An approximate inverse of the matrix. The built-in ones need a diagonal of one sign, except in Dirichlet rows and
/// rows of zeros.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Preconditioner<T: Value> {
    /// The plain method.
    None,
    /// Division by the diagonal.
    Jacobi,
    /// The inverses of the diagonal blocks of this many rows, up to 256.
    BlockJacobi(usize),
    /// This many steps of Jacobi with Chebyshev's weights, up to 64. All but the first take a product.
    Chebyshev(usize),
    /// One V-cycle of algebraic multigrid with smoothed aggregation.
    Multigrid(Multigrid<T>),
    /// The caller's own: it maps a residual r to z, an estimate of the inverse times r.
    Custom(Operator<T>),
}

/// The settings of [`Preconditioner::Multigrid`].
#[derive(Clone)]
pub struct Multigrid<T: Value> {
    pub(super) near_null: Option<Arc<Array2<T>>>,
    pub(super) strength: f64,
    pub(super) smoothing_steps: usize,
    pub(super) allows_single: bool,
}

impl<T: Value> Default for Multigrid<T> {
    fn default() -> Self {
        Self { near_null: None, strength: 0.0, smoothing_steps: 2, allows_single: true }
    }
}

impl<T: Value> Multigrid<T> {
    /// For a matrix that maps a constant to nearly 0, as in diffusion, or a constant in each component, as in
    /// elasticity.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the near-null vectors, which the matrix maps to nearly 0, such as rigid-body modes: up to 32 columns, like
    /// PyAMG's `B`.
    #[must_use]
    pub fn near_null<'a>(self, vectors: impl Into<ArrayView2<'a, T>>) -> Self {
        Self { near_null: Some(Arc::new(vectors.into().to_owned())), ..self }
    }

    /// Also counts an entry as weak unless |a_ij| exceeds this fraction of sqrt(a_ii a_jj). The default is 0, since the
    /// strong entries are found from each row's own, anisotropic problems included.
    #[must_use]
    pub fn strength(self, strength: f64) -> Self {
        Self { strength, ..self }
    }

    /// Sets the smoother's steps before and after each coarse correction. The default is 2.
    #[must_use]
    pub fn smoothing_steps(self, smoothing_steps: usize) -> Self {
        Self { smoothing_steps, ..self }
    }

    /// Whether the cycle may run in single precision under a solve in double. By default it does where `load` finds the
    /// matrix well enough conditioned; an `update` goes over to double precision where it must.
    #[must_use]
    pub fn allow_single_precision(self, allows_single: bool) -> Self {
        Self { allows_single, ..self }
    }

    fn vector_count(&self) -> usize {
        self.near_null.as_ref().map_or(1, |vectors| vectors.ncols())
    }
}

impl<T: Value> fmt::Debug for Multigrid<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Multigrid").field("near_null", &self.vector_count()).finish_non_exhaustive()
    }
}

impl<T: Value> From<Multigrid<T>> for Preconditioner<T> {
    fn from(settings: Multigrid<T>) -> Self {
        Self::Multigrid(settings)
    }
}

impl<T: Value> Preconditioner<T> {
    pub(crate) fn needs_diagonal(&self) -> bool {
        !matches!(self, Self::None | Self::Custom(_))
    }

    /// Whether the unknowns may be renumbered, since no setting refers to the caller's order.
    pub(crate) fn takes_any_order(&self) -> bool {
        !matches!(self, Self::BlockJacobi(_) | Self::Custom(_) | Self::Multigrid(Multigrid { near_null: Some(_), .. }))
    }

    /// Whether the two need the same device arrays, so that an update can replace one by the other.
    pub(crate) fn has_structure_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::BlockJacobi(own), Self::BlockJacobi(other)) => own == other,
            (Self::Multigrid(own), Self::Multigrid(other)) => own.vector_count() == other.vector_count(),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    pub(crate) fn check(&self, rows: usize) -> Result<()> {
        let within = |what: &str, value: usize, most: usize| {
            ensure_input!((1..=most).contains(&value), "the {what} must lie between 1 and {most}, but is {value}");
            Ok(())
        };
        match self {
            Self::BlockJacobi(size) => within("size of a block", *size, LARGEST_BLOCK),
            Self::Chebyshev(steps) => within("number of Chebyshev steps", *steps, HIGHEST_DEGREE),
            Self::Multigrid(Multigrid { near_null, strength, smoothing_steps, .. }) => {
                ensure_input!((0.0..1.0).contains(strength), "the strength must lie in [0, 1), but is {strength}");
                if let Some(vectors) = near_null {
                    let (shape, is_finite) = (vectors.shape(), vectors.iter().all(|v| v.to_complex().is_finite()));
                    ensure_input!(shape[0] == rows, "near-null vectors need {rows} rows, but their shape is {shape:?}");
                    within("number of near-null vectors", shape[1], MOST_NEAR_NULL)?;
                    ensure_input!(is_finite, "near-null vectors must be finite");
                }
                within("number of smoothing steps", *smoothing_steps, HIGHEST_DEGREE)
            }
            Self::None | Self::Jacobi | Self::Custom(_) => Ok(()),
        }
    }
}
