//! Sparse matrices on the host: storage, checks, ordering and algebra.

pub(crate) mod algebra;
pub(crate) mod checks;
pub(crate) mod csr;
pub(crate) mod dense;
pub(crate) mod ordering;
pub(crate) mod row_kinds;
