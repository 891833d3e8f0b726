//! Which rows of a matrix are Dirichlet rows: rows that prescribe the value of their unknown.

use super::ordering::Numbering;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RowKind {
    Free,
    /// A moderate penalty, whose unknown the iteration moves like any other.
    Penalty,
    HeldPenalty,
    /// Any multiple of a row of the identity. It is always held.
    Identity,
    /// An identity row far smaller than the others, in a matrix that needs no condensing. It counts as free, but the
    /// residual hardly shows its unknown, so the checks relax it.
    SmallIdentity,
}

#[derive(Clone, Debug)]
pub(crate) struct RowKinds {
    /// `None` if the whole matrix has no Dirichlet row.
    pub(crate) kinds: Option<Vec<RowKind>>,
    /// Whether the solver sets the Dirichlet rows' unknowns first, and judges by the condensed system.
    pub(crate) condenses: bool,
    /// Whether the iteration can leave any of those unknowns wrong.
    pub(crate) needs_relaxing: bool,
    /// -1 if the free rows have negative entries on the diagonal and no positive one, and otherwise 1.
    pub(crate) sign: f64,
}

impl RowKinds {
    /// For an operator, whose rows cannot be seen.
    pub(crate) const FREE: Self = Self { kinds: None, condenses: false, needs_relaxing: false, sign: 1.0 };

    /// Whether the whole matrix has a Dirichlet row.
    pub(crate) fn has_dirichlet(&self) -> bool {
        self.kinds.is_some()
    }

    pub(crate) fn of(&self, row: usize) -> RowKind {
        self.kinds.as_ref().map_or(RowKind::Free, |kinds| kinds[row])
    }

    pub(crate) fn is_free(&self, row: usize) -> bool {
        matches!(self.of(row), RowKind::Free | RowKind::SmallIdentity)
    }

    pub(crate) fn is_held(&self, row: usize) -> bool {
        matches!(self.of(row), RowKind::HeldPenalty | RowKind::Identity)
    }

    pub(crate) fn renumbered(self, numbering: &Numbering) -> Self {
        Self { kinds: self.kinds.map(|kinds| numbering.of_values(&kinds)), ..self }
    }
}
