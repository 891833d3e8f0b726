//! Which rows of a matrix hold a boundary condition or a constraint. A Dirichlet row prescribes its own unknown.

use super::ordering::Permutation;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RowKind {
    Free,
    /// A moderate penalty, whose unknown the iteration moves like any other.
    Penalty,
    /// A penalty so large that its unknown is fixed: the iteration leaves it alone.
    FixedPenalty,
    /// Any multiple of a row of the identity. Its unknown is always fixed.
    Identity,
    /// An identity row far smaller than the others, in a matrix that needs no condensing. It counts as free, but an
    /// error in its unknown hardly shows in the residual, so each check solves for it.
    SmallIdentity,
    /// A row of a definite block of penalties, such as a boundary mass matrix. The block prescribes its unknowns.
    BlockPenalty,
    /// A row of a singular block of penalties, such as a tie. Its small terms still matter, since they decide what the
    /// block leaves open.
    Constraint,
}

#[derive(Clone, Debug)]
pub(crate) struct RowKinds {
    /// `None` if the whole matrix has only free rows.
    pub(crate) kinds: Option<Vec<RowKind>>,
    /// Whether the solver sets the Dirichlet rows' unknowns first, and judges by the condensed system.
    pub(crate) condenses: bool,
    /// Whether the iteration can leave any of those unknowns wrong.
    pub(crate) needs_relaxing: bool,
    /// -1 if the free rows have negative entries on the diagonal and no positive one, and otherwise 1.
    pub(crate) sign: f64,
    /// Whether the whole matrix has a [`RowKind::BlockPenalty`] or a [`RowKind::Constraint`].
    pub(crate) has_coupled_penalties: bool,
    /// The largest entry of any [`RowKind::Constraint`] over the usual diagonal entry, or 0.
    pub(crate) constraint_ratio: f64,
}

impl RowKinds {
    /// For an operator, whose rows cannot be seen.
    pub(crate) const FREE: Self = Self {
        kinds: None,
        condenses: false,
        needs_relaxing: false,
        sign: 1.0,
        has_coupled_penalties: false,
        constraint_ratio: 0.0,
    };

    pub(crate) fn of(&self, row: usize) -> RowKind {
        self.kinds.as_ref().map_or(RowKind::Free, |kinds| kinds[row])
    }

    pub(crate) fn is_dirichlet(&self, row: usize) -> bool {
        !matches!(self.of(row), RowKind::Free | RowKind::BlockPenalty | RowKind::Constraint)
    }

    /// Whether the preconditioner treats the row like any other.
    pub(crate) fn is_free(&self, row: usize) -> bool {
        !self.is_dirichlet(row) || self.of(row) == RowKind::SmallIdentity
    }

    pub(crate) fn is_fixed(&self, row: usize) -> bool {
        matches!(self.of(row), RowKind::FixedPenalty | RowKind::Identity)
    }

    pub(crate) fn permuted(self, permutation: &Permutation) -> Self {
        Self { kinds: self.kinds.map(|kinds| permutation.of_values(&kinds)), ..self }
    }
}
