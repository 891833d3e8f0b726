//! Chooses the storage and the size of the launches.

use std::fmt;

use super::sliced_ell::{is_banded, padded_entries};
use crate::driver::reals;
use crate::sparse::matrix::csr::Pattern;
use crate::sparse::matrix::ordering::is_scattered;
use crate::{Properties, Result, Value};

const MOST_TOGETHER: usize = 8;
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
    /// Whether a solver keeps four directions and moves x along them at once, which saves a fifteenth of its bytes.
    pub keeps_directions: bool,
    /// The vectors that share one reading of the matrix.
    pub together: usize,
    /// Whether the product reads those from a layout in which their values lie side by side.
    pub interleaved: bool,
    /// Work-items in a work-group: 1 for CPUs.
    pub group_size: usize,
    /// Work-groups in each launch.
    pub groups: usize,
    /// Reals in a work-item's vector.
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
    pub(super) fn abreast<T: Value>(&self) -> usize {
        if self.interleaved { (self.together * size_of::<T>() / LOAD_BYTES).clamp(1, self.group_size) } else { 1 }
    }

    /// Whether a GPU's work-items need twice the usual registers.
    pub(crate) fn is_heavy<T: Value>(&self) -> bool {
        self.fused || self.together > 1 && !self.interleaved || size_of::<T>() > 8
    }

    /// The vectors whose values lie side by side in a product's input.
    pub(crate) fn side_by_side(&self) -> usize {
        if self.interleaved { self.together } else { 1 }
    }

    /// The vectors that it has room for.
    pub(crate) fn stored_vectors(&self, vectors: usize) -> usize {
        vectors.next_multiple_of(self.side_by_side())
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

/// Sorting within a short stretch keeps neighbouring rows, which read the same part of x, close together.
const SORT_WINDOWS: [usize; 4] = [1, 512, 4096, 1 << 15];
/// Padding may add this much to a copy of the matrix.
const MOST_PADDING_BYTES: usize = 128 << 20;
/// With fewer rows than this, even those of modest length go to teams, which then fill the device.
const FEW_ROWS: usize = 1 << 14;
/// Vectors of this size are not in a GPU's cache when their turn comes again, so more of them displace nothing.
const LARGE_VECTOR_BYTES: usize = 32 << 20;
/// What a GPU's work-item loads at once.
const LOAD_BYTES: usize = 16;
/// With fewer entries than this, an iteration's time is that of its launches. With more, a fused product gains nothing
/// on an H100, since it reads two vectors at each entry.
const FEW_ENTRIES: usize = 1 << 21;

/// On an H100, groups of 256 to 1024 and 1024 to 2048 work-items a unit came within 3% of each other. With these, all
/// work-groups are resident at once even where a kernel needs 64 registers.
const GROUP_SIZE: usize = 512;
const ITEMS_PER_UNIT: usize = 1024;

/// What plans need to know of a matrix.
pub struct Problem {
    rows: usize,
    pub(crate) vectors: usize,
    /// Whether the matrix is one part of a larger one.
    pub(crate) is_part: bool,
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
    /// Whether neighbouring rows seldom share their fetches.
    is_scattered: bool,
    /// Whether all rows are short, and lie on a few diagonals as those of a stencil do.
    is_banded: bool,
}

impl Problem {
    pub(crate) fn matrix_free(rows: usize, Shape { vectors }: Shape) -> Result<Self> {
        ensure_supported!(
            vectors <= MOST_VECTORS,
            "at most {MOST_VECTORS} vectors go together, but there are {vectors}"
        );
        Ok(Self { rows, vectors, is_part: false, survey: None })
    }

    /// The shape of vectors of this length. A single one may come with one axis, as `found` shows.
    pub(crate) fn axes(&self, length: usize, found: &[usize]) -> Vec<usize> {
        if self.vectors == 1 && found.len() == 1 { vec![length] } else { vec![self.vectors, length] }
    }

    pub(crate) fn of(pattern: &Pattern, shape: Shape) -> Result<Self> {
        let (rows, entries) = (pattern.rows(), pattern.columns.len());
        let longest_row = if rows < FEW_ROWS { 16 } else { pattern.usual_length() };
        let short_entries = pattern.entries_up_to(longest_row);
        let mut survey =
            Survey { entries, longest_row, short_entries, block: pattern.block_size(), ..Survey::default() };
        for window in SORT_WINDOWS {
            (survey.sort_window, survey.padded_entries) = (window, padded_entries(pattern, window, longest_row));
            // Sorting further could not save what scattering the rows costs.
            if survey.padded_entries <= short_entries + short_entries / if window == 1 { 12 } else { 6 } {
                break;
            }
        }
        survey.is_banded = short_entries == entries && survey.sort_window == 1 && is_banded(pattern);
        survey.is_scattered = is_scattered(pattern);
        Ok(Self { survey: Some(survey), ..Self::matrix_free(rows, shape)? })
    }
}

/// The general plan of any device, for which the general program is built.
pub(crate) fn general<T: Value>(device: &Properties) -> Plan {
    candidates::<T>(device, &Problem { rows: 0, vectors: 1, is_part: false, survey: None })[0]
}

/// The best plan for another matrix among those for the same kind of device as `like`, with vectors as they lie.
pub(crate) fn best_like<T: Value>(device: &Properties, pattern: &Pattern, shape: Shape, like: &Plan) -> Result<Plan> {
    let plans = candidates::<T>(device, &Problem::of(pattern, shape)?);
    let is_like = |plan: &&Plan| (plan.group_size == 1) == (like.group_size == 1) && !plan.interleaved;
    Ok(Plan { interleaved: false, ..*plans.iter().find(is_like).unwrap_or(&plans[0]) })
}

pub(crate) fn candidates<T: Value>(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let general = if problem.survey.is_some() { Storage::Csr } else { Storage::MatrixFree };
    let Survey { entries, longest_row, short_entries, padded_entries, sort_window, block, is_scattered, is_banded } =
        problem.survey.unwrap_or_default();
    // Waking a second core pays from about 2^14 values on.
    let stretches = (entries + reals::<T>(problem.rows)).div_ceil(1 << 14).clamp(1, 16 * device.compute_units.max(1));
    let width = 2 * device.vector_width::<T::Real>().min(8);
    let for_cpus = |interleaved: bool| {
        let together = problem.vectors.clamp(1, MOST_TOGETHER);
        let together = if interleaved { together.next_power_of_two() } else { together };
        Plan {
            storage: general,
            longest_row,
            fused: false,
            keeps_directions: false,
            together,
            interleaved,
            group_size: 1,
            groups: stretches,
            width,
        }
    };

    let for_gpus = |storage, interleaved: bool| {
        let fused = storage != general && !interleaved && !problem.is_part && entries * problem.vectors < FEW_ENTRIES;
        let width = LOAD_BYTES / size_of::<T::Real>();
        let is_large = problem.rows.saturating_mul(problem.vectors * size_of::<T>()) >= LARGE_VECTOR_BYTES;
        let keeps_directions = is_large && !fused && !interleaved && !problem.is_part;
        let plan = Plan { storage, fused, keeps_directions, width, group_size: GROUP_SIZE, ..for_cpus(interleaved) };
        let most_items = device.compute_units * if plan.is_heavy::<T>() { ITEMS_PER_UNIT / 2 } else { ITEMS_PER_UNIT };
        // On a grid whose sides are powers of two, a work-group then meets its own neighbours again in the next round.
        let round = 1 << most_items.max(1).ilog2();
        let meets_again = is_banded && plan.together > 1 && !interleaved && 20 * round >= 19 * most_items;
        let most_items = if meets_again { round } else { most_items };
        let items = (problem.rows.max((entries - short_entries) / 4) * plan.abreast::<T>()).min(most_items);
        // A small matrix is spread over all compute units.
        let is_small = items < most_items.min(GROUP_SIZE * device.compute_units);
        let group_size = device.group_size(if is_small { GROUP_SIZE / 2 } else { GROUP_SIZE });
        Plan { group_size, groups: items.div_ceil(group_size).max(1), ..plan }
    };
    // A CPU multiplies interleaved vectors in one instruction. An H100 gains 2.8 times where columns are scattered, and
    // loses a quarter where neighbouring rows share their fetches anyway.
    let interleaves = device.is_cpu() || is_scattered;
    let layouts = match problem.vectors > 1 && problem.survey.is_some() {
        true => vec![interleaves, !interleaves],
        false => vec![false],
    };
    let fits = padded_entries.saturating_sub(entries) * (size_of::<T>() + size_of::<u32>()) <= MOST_PADDING_BYTES;
    let sliced = (fits && problem.survey.is_some()).then_some(Storage::SlicedEll { sort_window, block });
    let sliced = layouts.iter().filter_map(|&interleaved| Some(for_gpus(sliced?, interleaved)));
    let gpu_plans = sliced.chain([for_gpus(general, layouts[0])]);
    // A CPU's plans use no local memory and no work-groups, so they are also the most general.
    let banded = (is_banded && fits && problem.vectors == 1 && !T::IS_COMPLEX)
        .then(|| Plan { storage: Storage::SlicedEll { sort_window: 1, block: 1 }, ..for_cpus(false) });
    let cpu_plans = banded.into_iter().chain(layouts.iter().map(|&interleaved| for_cpus(interleaved)));
    if device.is_cpu() { cpu_plans.chain(gpu_plans).collect() } else { gpu_plans.chain(cpu_plans).collect() }
}
