//! Chooses the storage and the size of the launches.

use std::fmt;

use super::Value;
use super::matrix::{BLOCK_SIZES, Pattern};
use super::slices::padded_entries;
use crate::driver::reals;
use crate::{Properties, Result};

/// OpenCL's limit on a launch's second axis.
const MOST_VECTORS: usize = u16::MAX as usize;

/// What a solver or a product is pinned to: how many vectors it takes at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    vectors: usize,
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

/// How the matrix is stored for its product. Vectors always stay in the caller's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Storage {
    /// Compressed rows, as loaded. General, and the best for CPUs.
    Csr,
    /// For GPUs: slices of 32 rows, padded to one length and stored column by column, with short indices or none
    /// where a slice allows.
    #[non_exhaustive]
    SlicedEll {
        /// Rows are sorted by length within stretches of this many; 1 leaves them in order.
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
    /// Whether a solver makes each new direction within the product, which saves a launch but reads two vectors there.
    pub fused: bool,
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
        let fused = if self.fused { ", fused" } else { "" };
        write!(f, "{fused}, {} groups of {}, vectors of {}", self.groups, self.group_size, self.width)
    }
}

/// Sorting within a short stretch keeps neighbouring rows, which read the same part of x, close together.
const SORT_WINDOWS: [usize; 4] = [1, 512, 4096, 1 << 15];
/// Padding may add this much to a copy of the matrix.
const MOST_PADDING_BYTES: usize = 128 << 20;
/// With fewer rows than this, even those of modest length go to teams, which then fill the device.
const FEW_ROWS: usize = 1 << 14;
/// With fewer entries than this, an iteration's time is that of its launches.
const FEW_ENTRIES: usize = 1 << 21;

/// On an H100, groups of 256 to 1024 and 1024 to 2048 work-items a unit came within 3% of each other. With these, all
/// work-groups are resident at once even where a kernel needs 64 registers.
const GROUP_SIZE: usize = 512;
const ITEMS_PER_UNIT: usize = 1024;

/// What plans need to know of a matrix.
pub struct Problem {
    rows: usize,
    pub(super) vectors: usize,
    /// `None` without a matrix.
    survey: Option<Survey>,
}

#[derive(Clone, Copy, Default)]
struct Survey {
    entries: usize,
    longest_row: usize,
    /// In the rows that slices would hold, and the same with padding.
    short_entries: usize,
    padded_entries: usize,
    sort_window: usize,
    block: usize,
    /// Whether neighbouring rows mostly read neighbouring columns.
    is_regular: bool,
}

impl Problem {
    pub(super) fn matrix_free(rows: usize, Shape { vectors }: Shape) -> Result<Self> {
        ensure_supported!(
            vectors <= MOST_VECTORS,
            "at most {MOST_VECTORS} vectors go together, but there are {vectors}"
        );
        Ok(Self { rows, vectors, survey: None })
    }

    /// The shape of vectors of this length. A single one may come with one axis, as `found` shows.
    pub(super) fn axes(&self, length: usize, found: &[usize]) -> Vec<usize> {
        if self.vectors == 1 && found.len() == 1 { vec![length] } else { vec![self.vectors, length] }
    }

    pub(super) fn of(pattern: &Pattern, shape: Shape) -> Result<Self> {
        let (rows, entries) = (pattern.rows(), pattern.columns.len());
        let knob = |name: &str, default: usize| std::env::var(name).map_or(default, |v| v.parse().unwrap());
        let longest_row = if rows < FEW_ROWS { 16 } else { knob("S_LONG", (3 * entries / rows).max(32)) };
        let short_entries = (0..rows).map(|row| pattern.span(row).len()).filter(|&length| length <= longest_row).sum();
        let mut survey =
            Survey { entries, longest_row, short_entries, block: pattern.block_size(), ..Survey::default() };
        for window in SORT_WINDOWS {
            let window = knob("S_WINDOW", window);
            (survey.sort_window, survey.padded_entries) = (window, padded_entries(pattern, window, longest_row));
            // Sorting further could not save what scattering the rows costs.
            if survey.padded_entries <= short_entries + short_entries / 12 {
                break;
            }
        }
        let columns = |row| pattern.columns[pattern.span(row)].iter();
        let follows = |&row: &usize| {
            columns(row).zip(columns(row - 1)).all(|(own, other)| own.abs_diff(*other) <= BLOCK_SIZES[0] as u32)
        };
        let sample = (1..rows).step_by(61);
        survey.is_regular = 3 * sample.clone().filter(follows).count() > 2 * sample.len();
        Ok(Self { survey: Some(survey), ..Self::matrix_free(rows, shape)? })
    }
}

/// The general plan of any device, for which the general program is built.
pub(super) fn general<T: Value>(device: &Properties) -> Plan {
    candidates::<T>(device, &Problem { rows: 0, vectors: 1, survey: None })[0]
}

pub(super) fn candidates<T: Value>(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let general = if problem.survey.is_some() { Storage::Csr } else { Storage::MatrixFree };
    let Survey { entries, longest_row, short_entries, padded_entries, sort_window, block, is_regular } =
        problem.survey.unwrap_or_default();
    // Waking a second core pays from about 2^14 values on.
    let stretches = (entries + reals::<T>(problem.rows)).div_ceil(1 << 14).clamp(1, 16 * device.compute_units.max(1));
    let width = 2 * device.vector_width::<T::Real>().min(8);
    let for_cpus = Plan { storage: general, longest_row, fused: false, group_size: 1, groups: stretches, width };

    let knob = |name: &str, default: usize| std::env::var(name).map_or(default, |v| v.parse().unwrap());
    let for_gpus = |storage| {
        // Several vectors, or complex ones, take twice the registers.
        let is_heavy = problem.vectors > 1 || size_of::<T>() > 8;
        let items = problem
            .rows
            .max((entries - short_entries) / 4)
            .min(device.compute_units * if is_heavy { knob("S_HEAVY", 512) } else { knob("S_ITEMS", ITEMS_PER_UNIT) });
        // A small matrix is spread over all compute units.
        let group_size =
            device.group_size(if items < GROUP_SIZE * device.compute_units { GROUP_SIZE / 2 } else { knob("S_GROUP", GROUP_SIZE) });
        let fused = knob("S_FUSED", 1) == 1 && storage != general && (is_regular || entries < FEW_ENTRIES);
        Plan {
            storage,
            longest_row,
            fused,
            group_size,
            groups: items.div_ceil(group_size).max(1),
            width: 16 / size_of::<T::Real>(),
        }
    };
    let fits = padded_entries.saturating_sub(entries) * (size_of::<T>() + size_of::<u32>()) <= MOST_PADDING_BYTES;
    let sliced = (fits && problem.survey.is_some()).then_some(Storage::SlicedEll { sort_window, block });
    let mut plans: Vec<Plan> = sliced.into_iter().chain([general]).map(for_gpus).collect();
    // The CPU's plan uses no local memory and no work-groups, so it is also the most general.
    plans.insert(if device.is_cpu() { 0 } else { plans.len() }, for_cpus);
    plans
}
