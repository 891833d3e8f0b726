//! A plan: the storage format, and the sizes of the launches. `planner` chooses it.

use std::fmt;

use crate::driver::Local;
use crate::{Result, Value};

pub(super) const MOST_TOGETHER: usize = 8;
/// What a GPU's work-item loads at once.
pub(super) const LOAD_BYTES: usize = 16;
/// In a launch over a list of rows, a CPU's work-group takes at least this many.
const CPU_ROWS_PER_GROUP: usize = 4096;

/// What a solver or a product is pinned to: how many vectors it takes at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub(super) vectors: usize,
}

impl Shape {
    /// One vector at a time.
    pub fn vector() -> Self {
        Self::vectors(1)
    }

    /// This many vectors at once, for `run_many`. Up to eight share each reading of the matrix.
    pub fn vectors(vectors: usize) -> Self {
        Self { vectors }
    }
}

/// How the matrix is stored for its product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Storage {
    /// Compressed rows, as loaded. General, and the best for CPUs unless the matrix is banded.
    Csr,
    /// Slices of 32 rows, padded to one length and stored column by column, with short indices or none where a slice
    /// allows.
    #[non_exhaustive]
    SlicedEll {
        /// Rows are sorted by length within windows of this many; 1 leaves them in order.
        sort_window: usize,
        /// The consecutive columns that share an index.
        block: usize,
    },
    /// The caller's own operator.
    MatrixFree,
}

/// How a solver or a product runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The matrix's format.
    pub storage: Storage,
    /// A row with more entries than this is shared by a team of work-items.
    pub longest_row: usize,
    /// Whether a solver computes each new direction within the product. That saves a launch, but the product then reads
    /// two vectors.
    pub fused: bool,
    /// Whether a solver keeps four directions and updates x once for all of them, which saves a fifteenth of its memory
    /// traffic.
    pub keeps_directions: bool,
    /// The number of vectors that share one reading of the matrix.
    pub together: usize,
    /// Whether the product reads those vectors interleaved, with their values at one index next to each other.
    pub interleaved: bool,
    /// Work-items in a work-group: 1 for CPUs.
    pub group_size: usize,
    /// Work-groups in each launch.
    pub groups: usize,
    /// Reals that a work-item loads at once.
    pub width: usize,
}

impl Plan {
    pub(crate) fn check(&self) -> Result<()> {
        ensure_supported!(
            self.group_size.is_power_of_two()
                && (1..=MOST_TOGETHER).contains(&self.together)
                && (!self.interleaved || self.together > 1 && self.together.is_power_of_two() && !self.fused)
                && !(self.keeps_directions && (self.fused || self.interleaved))
                && [1, 2, 4, 8, 16].contains(&self.width)
                && (1..=1 << 24).contains(&self.groups.saturating_mul(self.group_size)),
            "plan `{self}` has a size out of range"
        );
        Ok(())
    }

    /// The neighbouring work-items that share a row, each with a part of the vectors.
    pub(super) fn items_per_row<T: Value>(&self) -> usize {
        if self.interleaved { (self.together * size_of::<T>() / LOAD_BYTES).clamp(1, self.group_size) } else { 1 }
    }

    /// Whether a GPU's work-items need twice the usual number of registers.
    pub(crate) fn needs_many_registers<T: Value>(&self) -> bool {
        self.fused || self.together > 1 && !self.interleaved || size_of::<T>() > 8
    }

    /// The number of vectors that are interleaved in a product's input; 1 if none are.
    pub(crate) fn interleaved_vectors(&self) -> usize {
        if self.interleaved { self.together } else { 1 }
    }

    /// The number of vectors in a product's input, with those that pad the last interleaved set.
    pub(crate) fn padded_vectors(&self, vectors: usize) -> usize {
        vectors.next_multiple_of(self.interleaved_vectors())
    }

    /// The work-groups for each set of vectors, and the number of sets.
    pub(crate) fn product_grid(&self, vectors: usize) -> (usize, usize) {
        (self.groups, vectors.div_ceil(self.together))
    }

    /// The work-groups for a list of `count` rows.
    pub(crate) fn groups_for(&self, count: usize) -> usize {
        count.div_ceil(if self.group_size > 1 { self.group_size } else { CPU_ROWS_PER_GROUP }).min(self.groups)
    }

    /// Local memory for a reduction: a pair of reals for each work-item.
    pub(crate) fn scratch<T: Value>(&self) -> Local<T::Real> {
        Local::new(2 * self.group_size)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.storage {
            Storage::Csr => f.write_str("CSR")?,
            Storage::SlicedEll { sort_window, block } => {
                f.write_str("sliced ELL")?;
                if sort_window > 1 {
                    write!(f, " sorted by {sort_window}")?;
                }
                if block > 1 {
                    write!(f, " in blocks of {block}")?;
                }
            }
            Storage::MatrixFree => f.write_str("matrix-free")?,
        }
        if self.together > 1 {
            write!(f, ", {} {}", self.together, if self.interleaved { "interleaved" } else { "together" })?;
        }
        let fused = if self.fused { ", fused" } else { "" };
        f.write_str(if self.keeps_directions { ", kept directions" } else { "" })?;
        write!(f, "{fused}, {} groups of {}, vectors of {}", self.groups, self.group_size, self.width)
    }
}
