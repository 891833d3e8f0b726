//! Chooses the kernel and its tiles.

use crate::Properties;
use crate::conv::kernels::implicit_gemm::Instruction;
use crate::conv::kernels::plan::Plan;
use crate::conv::kernels::{implicit_gemm as matrix, pixels, vectors, winograd};
use crate::conv::layer::geometry::{MOST_PADDING, Problem};

/// Tiles, items, depths and the share of the arithmetic rate that each reached on an H100 with the card full.
const TILES: [([usize; 2], [usize; 2], usize, f64); 5] = [
    ([64, 64], [8, 8], 16, 0.62),
    ([128, 64], [8, 8], 8, 0.55),
    ([64, 64], [8, 4], 16, 0.52),
    ([128, 32], [8, 4], 8, 0.44),
    ([64, 16], [4, 4], 8, 0.34),
];
/// Where channels do not come in fours, each is gathered on its own, and the deeper tiles lose this share there.
const UNPACKED_LOSS: f64 = 0.15;
/// The depthwise kernel is unrolled over its patch of input, and keeps the filter in registers.
const LARGEST_PATCH: usize = 256;
pub(crate) const MOST_UNROLLED_TAPS: usize = 49;

pub(crate) fn candidates(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let (own, other) = by_kind(device, problem);
    let mut plans = [own, other].concat();
    plans.retain(|plan| !problem.is_wrong(plan));
    plans.push(Plan::Direct);
    plans
}

/// The plans for this kind of device, with other sizes of those that take any.
pub(super) fn worth_timing(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let mut plans = by_kind(device, problem).0;
    for plan in plans.clone() {
        let others = match plan {
            Plan::Vectors { width, .. } => [(1, 12), (2, 6), (2, 12), (3, 8), (4, 6)]
                .map(|(vectors, pixels)| Plan::Vectors { width, vectors, pixels })
                .into(),
            Plan::Pixels { width, .. } => [(2, 6), (2, 12), (3, 8), (4, 6)]
                .map(|(vectors, filters)| Plan::Pixels { width, vectors, filters })
                .into(),
            Plan::Depthwise { width, .. } => {
                [[1, 4], [2, 4], [4, 2], [8, 1], [8, 2]].map(|patch| Plan::Depthwise { width, patch }).into()
            }
            Plan::DepthwisePlanes { width, .. } => {
                [2, 4, 7, 14].map(|rows| Plan::DepthwisePlanes { width, rows }).into()
            }
            _ => Vec::new(),
        };
        plans.extend(others.into_iter().filter(|other| *other != plan));
    }
    if plans.is_empty() { vec![Plan::Direct] } else { plans }
}

/// The fast plans for this kind of device, and those for the other.
fn by_kind(device: &Properties, problem: &Problem) -> (Vec<Plan>, Vec<Plan>) {
    if problem.is_empty() || problem.has_long_sums() {
        return Default::default();
    }
    let (mut for_gpus, mut for_cpus) = (products(device, problem), Vec::from_iter(vectors::plan(device, problem)));
    let by_filters = for_cpus.first().copied();
    // With many filters for each channel, the matrix product has enough to share.
    let is_depthwise = problem.group_channels() == 1 && problem.group_filters() < 16;
    if let Some(plan @ Plan::Pixels { width, .. }) = pixels::plan(device, problem).filter(|_| !is_depthwise) {
        for_cpus.insert(if pixels::pays(problem, width) { 0 } else { for_cpus.len() }, plan);
    }
    if let Some(Plan::Vectors { width, vectors, .. }) = by_filters
        && winograd::suits(problem)
        && 3 * problem.filters * problem.depth() <= MOST_PADDING
        && let jobs = winograd::Jobs::new(device, problem, width, vectors)
        && jobs.fit(device, problem)
    {
        for_cpus.insert(usize::from(!jobs.pay(problem)), Plan::Winograd { width, vectors });
    }
    if is_depthwise {
        let width = device.vector_width::<f32>();
        let rows = (problem.taps() <= MOST_UNROLLED_TAPS).then_some(Plan::DepthwiseRows { width });
        for_gpus.splice(..0, depthwise(problem, 4, if problem.channels_last() { [4, 2] } else { [8, 2] }));
        for_gpus.splice(..0, depthwise_planes(problem));
        for_cpus.splice(..0, if problem.channels_last() { depthwise(problem, width, [2, 4]) } else { rows });
    }
    if device.is_cpu() { (for_cpus, for_gpus) } else { (for_gpus, for_cpus) }
}

/// The matrix products for GPUs. Without special instructions, that in chunks wins only by splitting the depth.
fn products(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let best = Instruction::best(device, problem);
    let (own, tiles) = (matrix::plans(device, problem, best), tiles(device, problem));
    let others =
        [Instruction::Mma, Instruction::Dp4a, Instruction::Portable].into_iter().filter(|&other| other != best);
    let others = others.filter_map(|other| matrix::plans(device, problem, other).first().copied()).collect();
    match best != Instruction::Portable || matches!(own.first(), Some(Plan::Matrix { split: 2.., .. })) {
        true => [own, tiles, others].concat(),
        false => [tiles, own, others].concat(),
    }
}

/// The tiles that the device can run, by their estimated time.
fn tiles(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let mut timed = Vec::new();
    for (tile @ [pixels, filters], item, depth, efficiency) in TILES {
        let group_size = pixels / item[0] * (filters / item[1]);
        let local_bytes = 2 * depth * (pixels + 4 + filters) * size_of::<f32>();
        if group_size > device.max_group_size
            || local_bytes > device.local_memory_bytes
            || !problem.padding_fits(filters, problem.depth().next_multiple_of(depth))
        {
            continue;
        }
        let rounds = problem.work_groups(tile).div_ceil(device.compute_units.max(1));
        // With fewer work-items than this on a compute unit, nothing hides their waits.
        let fill = ((rounds * group_size) as f64 / 384.0).sqrt().min(1.0);
        let gather = if depth > 8 && !problem.group_channels().is_multiple_of(4) { 1.0 - UNPACKED_LOSS } else { 1.0 };
        let products = (rounds * pixels * filters) as f64 * problem.depth().next_multiple_of(depth) as f64;
        timed.push((products / (efficiency * fill * gather), Plan::Tiles { tile, item, depth }));
    }
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    timed.into_iter().map(|(_, plan)| plan).collect()
}

fn depthwise(problem: &Problem, widest: usize, patch: [usize; 2]) -> Option<Plan> {
    let by_channels = problem.channels_last() && problem.group_filters() == 1;
    let width = if by_channels { widest.min(1 << problem.filters.trailing_zeros()) } else { 1 };
    [patch, [2, 2], [1, 1]]
        .into_iter()
        .find(|&patch| patch_fits(problem, patch))
        .map(|patch| Plan::Depthwise { width, patch })
}

fn depthwise_planes(problem: &Problem) -> Option<Plan> {
    // Bytes gain a tenth from vectors of eight. Wider types do not, and floats would pass 16 bytes.
    let widths = [8, 4, 2].into_iter().skip(usize::from(problem.formula.output_bytes > 1));
    let widths = widths.filter(|&width| !problem.channels_last() && problem.has_rows_of(width));
    let mut patches = widths.flat_map(|width| [8, 4, 2].map(|rows| [rows, width]));
    patches.find(|&patch| patch_fits(problem, patch)).map(|[rows, width]| Plan::DepthwisePlanes { width, rows })
}

pub(crate) fn patch_fits(problem: &Problem, patch: [usize; 2]) -> bool {
    let (strides, dilations) = (problem.settings.strides, problem.settings.dilations);
    let side = |axis: usize| (patch[axis] - 1) * strides[axis] + (problem.filter_size[axis] - 1) * dilations[axis] + 1;
    patch.iter().all(|length| (1..=LARGEST_PATCH).contains(length))
        && problem.taps() <= MOST_UNROLLED_TAPS
        && side(0).saturating_mul(side(1)) <= LARGEST_PATCH
}

/// Whether the tiled kernel's grids of work-items divide these sizes.
pub(crate) fn is_tiling(tile: [usize; 2], item: [usize; 2], depth: usize) -> bool {
    TILES.iter().any(|known| (known.0, known.1, known.2) == (tile, item, depth))
}
