//! Chooses the storage and the size of the launches.

use std::fmt;

use super::Value;
use super::matrix::Pattern;
use super::slices::{LONG_ROW, Slices};
use crate::driver::reals;
use crate::{Properties, Result};

/// What a solver or a product is pinned to: how many vectors it takes at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {}

impl Shape {
    /// One vector at a time.
    pub fn vector() -> Self {
        Self {}
    }
}

/// How the matrix is stored for its product. Vectors always stay in the caller's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Storage {
    /// Compressed rows, as loaded. General, and the best for CPUs.
    Csr,
    /// For GPUs: slices of 32 rows, padded to one length and stored column by column.
    #[non_exhaustive]
    SlicedEll {
        /// Rows are sorted by length within stretches of this many; 1 leaves them in order.
        sort_window: usize,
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
    /// Work-items in a work-group: 1 for CPUs.
    pub group_size: usize,
    /// Work-groups in each launch.
    pub groups: usize,
    /// Reals in a work-item's vector.
    pub width: usize,
}

impl Plan {
    pub(super) fn check(&self) -> Result<()> {
        ensure_supported!(
            self.group_size.is_power_of_two()
                && [1, 2, 4, 8, 16].contains(&self.width)
                && (1..=1 << 24).contains(&self.groups.saturating_mul(self.group_size)),
            "plan `{self}` has a size out of range"
        );
        Ok(())
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.storage {
            Storage::Csr => f.write_str("CSR")?,
            Storage::SlicedEll { sort_window: ..=1 } => f.write_str("sliced ELL")?,
            Storage::SlicedEll { sort_window } => write!(f, "sliced ELL sorted by {sort_window}")?,
            Storage::MatrixFree => f.write_str("matrix-free")?,
        }
        write!(f, ", {} groups of {}, vectors of {}", self.groups, self.group_size, self.width)
    }
}

/// Sorting within a short stretch keeps neighbouring rows, which read the same part of x, close together.
const SORT_WINDOWS: [usize; 3] = [1, 512, 1 << 15];
/// Padding may add this much to a copy of the matrix.
const MOST_PADDING_BYTES: usize = 128 << 20;

/// On an H100, groups of 256 to 1024 and 1024 to 2048 work-items a unit came within 3% of each other. With these, all
/// work-groups are resident at once even where a kernel needs 64 registers.
const GROUP_SIZE: usize = 512;
const ITEMS_PER_UNIT: usize = 1024;

/// What plans need to know of a matrix.
pub struct Problem {
    rows: usize,
    /// Entries in all rows, and in those that slices would hold. `None` without a matrix.
    entries: Option<(usize, usize)>,
    /// Each sort window, with the entries of its slices.
    padded: Vec<(usize, usize)>,
}

impl Problem {
    pub(super) fn matrix_free(rows: usize) -> Self {
        Self { rows, entries: None, padded: Vec::new() }
    }

    pub(super) fn of(pattern: &Pattern) -> Self {
        let short: usize =
            (0..pattern.rows()).map(|row| pattern.span(row).len()).filter(|&length| length <= LONG_ROW).sum();
        let mut padded = Vec::new();
        for window in SORT_WINDOWS {
            let entries = Slices::new(pattern, window).entries;
            padded.push((window, entries));
            // Sorting further could not save what scattering the rows costs.
            if entries <= short + short / 12 {
                break;
            }
        }
        Self { rows: pattern.rows(), entries: Some((pattern.columns.len(), short)), padded }
    }
}

pub(super) fn candidates<T: Value>(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let general = if problem.entries.is_some() { Storage::Csr } else { Storage::MatrixFree };
    let (entries, short_entries) = problem.entries.unwrap_or_default();
    // Waking a second core pays from about 2^14 values on.
    let stretches = (entries + reals::<T>(problem.rows)).div_ceil(1 << 14).clamp(1, 16 * device.compute_units.max(1));
    let for_cpus =
        Plan { storage: general, group_size: 1, groups: stretches, width: 2 * device.vector_width::<T::Real>().min(8) };
    let for_gpus = |storage| {
        let group_size = device.group_size(GROUP_SIZE);
        let items = problem.rows.max((entries - short_entries) / 4);
        let groups = items.min(device.compute_units * ITEMS_PER_UNIT).div_ceil(group_size).max(1);
        Plan { storage, group_size, groups, width: 16 / size_of::<T::Real>() }
    };

    let fits = |&&(_, padded): &&(usize, usize)| {
        padded.saturating_sub(entries) * (size_of::<T>() + size_of::<u32>()) <= MOST_PADDING_BYTES
    };
    let sliced = problem.padded.last().filter(fits).map(|&(sort_window, _)| Storage::SlicedEll { sort_window });
    let mut plans: Vec<Plan> = sliced.map(for_gpus).into_iter().collect();
    plans.push(for_gpus(general));
    // The CPU's plan uses no local memory and no work-groups, so it is also the most general.
    plans.insert(if device.is_cpu() { 0 } else { plans.len() }, for_cpus);
    plans
}
