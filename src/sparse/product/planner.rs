//! Chooses plans from the device's properties and a matrix's pattern.

use super::plan::{LOAD_BYTES, MOST_TOGETHER, Plan, Shape, Storage};
use crate::driver::reals;
use crate::sparse::matrix::csr::usual_length;
use crate::sparse::matrix::ordering::{is_banded, is_scattered};
use crate::sparse::pattern::device_pattern::DevicePattern;
use crate::sparse::pattern::layout::{RowLengths, SLICE};
use crate::{Properties, Result, Value};

/// OpenCL's limit on a launch's second axis.
const MOST_VECTORS: usize = u16::MAX as usize;
/// The sort windows to try. A short one keeps neighbouring rows, which read the same part of x, close together.
const SORT_WINDOWS: [usize; 3] = [512, 4096, 1 << 15];
/// Padding may add this much to a copy of the matrix.
const MOST_PADDING_BYTES: usize = 128 << 20;
/// With fewer rows than this, even rows of modest length go to teams of work-items, so that the device is full.
const FEW_ROWS: usize = 1 << 14;
/// Vectors of this size leave a GPU's cache between two uses anyway, so keeping more directions evicts nothing useful.
const LARGE_VECTOR_BYTES: usize = 32 << 20;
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
    /// Whether the matrix is split over ranks.
    pub(crate) is_split: bool,
    /// `None` without a matrix.
    statistics: Option<Statistics>,
}

#[derive(Clone, Copy, Default)]
struct Statistics {
    entries: usize,
    longest_row: usize,
    /// The entries in the rows that slices would hold, and their number with padding.
    short_entries: usize,
    padded_entries: usize,
    sort_window: usize,
    block: usize,
    /// Whether neighbouring rows seldom read the same cache lines of x.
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
        Ok(Self { rows, vectors, is_split: false, statistics: None })
    }

    /// The shape that vectors of this length must have. A single vector may have one axis, if the `found` shape does.
    pub(crate) fn axes(&self, length: usize, found: &[usize]) -> Vec<usize> {
        if self.vectors == 1 && found.len() == 1 { vec![length] } else { vec![self.vectors, length] }
    }

    pub(crate) fn of(pattern: &DevicePattern, shape: Shape) -> Result<Self> {
        let (rows, entries) = (pattern.rows(), pattern.entries());
        let longest_row = if rows < FEW_ROWS { 16 } else { usual_length(rows, entries) };
        let lengths = pattern.lengths(longest_row)?;
        let RowLengths { short_entries, mut padded_entries, longest_short, .. } = lengths;
        let mut sort_window = 1;
        for window in SORT_WINDOWS {
            // With this little padding, a wider window would save less than scattering the rows costs.
            if padded_entries <= short_entries + short_entries / if sort_window == 1 { 12 } else { 6 } {
                break;
            }
            // Along a sorted window the lengths fall once, and on average a drop pads half a slice.
            (sort_window, padded_entries) = (window, short_entries + rows.div_ceil(window) * longest_short * SLICE / 2);
        }
        // Only a caller's own matrix is banded, or takes several vectors.
        let on_host = pattern.on_host.as_deref();
        let statistics = Statistics {
            entries,
            longest_row,
            short_entries,
            padded_entries,
            sort_window,
            block: pattern.block_size(&lengths)?,
            is_scattered: shape.vectors > 1 && on_host.is_some_and(is_scattered),
            is_banded: short_entries == entries && sort_window == 1 && on_host.is_some_and(|own| is_banded(own, SLICE)),
        };
        Ok(Self { statistics: Some(statistics), ..Self::matrix_free(rows, shape)? })
    }
}

/// The general plan of any device, for which the general program is built.
pub(crate) fn general<T: Value>(device: &Properties) -> Plan {
    candidates::<T>(device, &Problem { rows: 0, vectors: 1, is_split: false, statistics: None })[0]
}

/// The best plan for another matrix, without interleaving, and for the same kind of device as `like`.
pub(crate) fn best_like<T: Value>(
    device: &Properties,
    pattern: &DevicePattern,
    shape: Shape,
    like: &Plan,
) -> Result<Plan> {
    let plans = candidates::<T>(device, &Problem::of(pattern, shape)?);
    // A small matrix's product takes as long as its launch, so slicing it would only lengthen the set-up.
    let is_worth_it = |plan: &Plan| plan.storage == Storage::Csr || pattern.rows() >= FEW_ROWS;
    let is_like =
        |plan: &&Plan| (plan.group_size == 1) == (like.group_size == 1) && !plan.interleaved && is_worth_it(plan);
    Ok(Plan { interleaved: false, ..*plans.iter().find(is_like).unwrap_or(&plans[0]) })
}

pub(crate) fn candidates<T: Value>(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let general = if problem.statistics.is_some() { Storage::Csr } else { Storage::MatrixFree };
    let statistics = problem.statistics.unwrap_or_default();
    let Statistics { entries, longest_row, short_entries, padded_entries, sort_window, block, .. } = statistics;
    let Statistics { is_scattered, is_banded, .. } = statistics;
    // Waking a second core pays from about 2^14 values on.
    let groups = (entries + reals::<T>(problem.rows)).div_ceil(1 << 14).clamp(1, 16 * device.compute_units.max(1));
    let width = 2 * device.vector_width::<T::Real>().min(8);
    let for_cpus = |interleaved: bool| {
        let together = problem.vectors.clamp(1, MOST_TOGETHER);
        let together = if interleaved { together.next_power_of_two() } else { together };
        let (storage, fused, keeps_directions) = (general, false, false);
        Plan { storage, longest_row, fused, keeps_directions, together, interleaved, group_size: 1, groups, width }
    };

    let for_gpus = |storage, interleaved: bool| {
        let fused = storage != general && !interleaved && !problem.is_split && entries * problem.vectors < FEW_ENTRIES;
        let width = LOAD_BYTES / size_of::<T::Real>();
        let is_large = problem.rows.saturating_mul(problem.vectors * size_of::<T>()) >= LARGE_VECTOR_BYTES;
        let keeps_directions = is_large && !fused && !interleaved && !problem.is_split;
        let plan = Plan { storage, fused, keeps_directions, width, group_size: GROUP_SIZE, ..for_cpus(interleaved) };
        let most_items =
            device.compute_units * if plan.needs_many_registers::<T>() { ITEMS_PER_UNIT / 2 } else { ITEMS_PER_UNIT };
        // If the grid stride and a mesh's sides are powers of two, a work-group's next rows are neighbours of its last
        // ones, and their part of x is still in its cache.
        let stride = 1 << most_items.max(1).ilog2();
        let reuses_cache = is_banded && plan.together > 1 && !interleaved && 20 * stride >= 19 * most_items;
        let most_items = if reuses_cache { stride } else { most_items };
        let items = (problem.rows.max((entries - short_entries) / 4) * plan.items_per_row::<T>()).min(most_items);
        // A small matrix is spread over all compute units.
        let is_small = items < most_items.min(GROUP_SIZE * device.compute_units);
        let group_size = device.group_size(if is_small { GROUP_SIZE / 2 } else { GROUP_SIZE });
        Plan { group_size, groups: items.div_ceil(group_size).max(1), ..plan }
    };
    // A CPU multiplies interleaved vectors in one instruction. On an H100, interleaving is 2.8 times as fast for
    // scattered columns, and a quarter slower where neighbouring rows read the same cache lines anyway.
    let interleaves = device.is_cpu() || is_scattered;
    let layouts = match problem.vectors > 1 && problem.statistics.is_some() {
        true => vec![interleaves, !interleaves],
        false => vec![false],
    };
    let fits = padded_entries.saturating_sub(entries) * (size_of::<T>() + size_of::<u32>()) <= MOST_PADDING_BYTES;
    let sliced = (fits && problem.statistics.is_some()).then_some(Storage::SlicedEll { sort_window, block });
    let sliced = layouts.iter().filter_map(|&interleaved| Some(for_gpus(sliced?, interleaved)));
    let gpu_plans = sliced.chain([for_gpus(general, layouts[0])]);
    // A CPU's plans use no local memory and no work-groups, so they are also the most general.
    let banded = (is_banded && fits && problem.vectors == 1 && !T::IS_COMPLEX)
        .then(|| Plan { storage: Storage::SlicedEll { sort_window: 1, block: 1 }, ..for_cpus(false) });
    let cpu_plans = banded.into_iter().chain(layouts.iter().map(|&interleaved| for_cpus(interleaved)));
    if device.is_cpu() { cpu_plans.chain(gpu_plans).collect() } else { gpu_plans.chain(cpu_plans).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeviceKind;
    use crate::sparse::matrix::csr::CsrMatrix;
    use crate::sparse::product::device_matrix::DeviceMatrix;

    fn described(kind: DeviceKind, compute_units: usize) -> Properties {
        Properties { kind, compute_units, max_group_size: 1024, max_group_shape: [1024; 3], ..Properties::default() }
    }

    /// The default plans of a CPU and of a GPU for a problem with this many rows and vectors, and 7 entries a row.
    fn best(rows: usize, vectors: usize, change: impl Fn(&mut Problem, &mut Statistics)) -> [Plan; 2] {
        let entries = 7 * rows;
        let mut statistics =
            Statistics { entries, short_entries: entries, padded_entries: entries, ..Statistics::default() };
        (statistics.sort_window, statistics.block) = (1, 1);
        let mut problem = Problem::matrix_free(rows, Shape::vectors(vectors)).unwrap();
        change(&mut problem, &mut statistics);
        problem.statistics = Some(statistics);
        [described(DeviceKind::Cpu, 8), described(DeviceKind::Gpu, 132)]
            .map(|device| candidates::<f64>(&device, &problem)[0])
    }

    const SLICED: Storage = Storage::SlicedEll { sort_window: 1, block: 1 };

    #[test]
    fn a_cpu_slices_only_bands_and_a_gpu_whatever_needs_little_padding() {
        let storage = |plans: [Plan; 2]| plans.map(|plan| (plan.storage, plan.group_size));
        assert_eq!(storage(best(1 << 20, 1, |_, _| ())), [(Storage::Csr, 1), (SLICED, 512)]);
        assert_eq!(storage(best(1 << 20, 1, |_, own| own.is_banded = true)), [(SLICED, 1), (SLICED, 512)]);
        assert_eq!(
            storage(best(1 << 20, 1, |_, own| own.padded_entries *= 4)),
            [(Storage::Csr, 1), (Storage::Csr, 512)]
        );
    }

    #[test]
    fn a_gpu_fuses_small_solves_and_delays_the_updates_of_large_ones_on_one_rank() {
        for (rows, expected) in [(1 << 15, (true, false)), (1 << 20, (false, false)), (1 << 24, (false, true))] {
            let choices =
                |is_split| best(rows, 1, |own, _| own.is_split = is_split).map(|p| (p.fused, p.keeps_directions));
            assert_eq!([choices(false), choices(true)], [[(false, false), expected], [(false, false); 2]]);
        }
    }

    #[test]
    fn a_cpu_interleaves_vectors_and_a_gpu_only_for_scattered_columns() {
        let sets = |vectors, is_scattered| {
            best(1 << 20, vectors, |_, own| own.is_scattered = is_scattered).map(|p| (p.together, p.interleaved))
        };
        assert_eq!([sets(3, false), sets(11, true)], [[(4, true), (3, false)], [(8, true); 2]]);
    }

    #[test]
    fn rows_of_uneven_length_are_sorted() {
        let statistics = |length: fn(usize) -> usize| {
            let entries = (0..4096).flat_map(|row| (0..length(row)).map(move |k| (row, row + k, 1.0)));
            let matrix = CsrMatrix::<f64>::from_triplets(4096, 4200, entries).unwrap();
            let found = Problem::of(
                DeviceMatrix::new(&crate::Device::best().unwrap(), &matrix).unwrap().pattern(),
                Shape::vector(),
            )
            .unwrap()
            .statistics
            .unwrap();
            (found.sort_window, found.is_banded)
        };
        assert_eq!([statistics(|_| 5), statistics(|row| 1 + row % 9)], [(1, true), (512, false)]);
    }
}
