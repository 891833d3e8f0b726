//! Ranks the kernels' plans for a layer and a device.

use crate::Properties;
use crate::conv::kernels::plan::{Instruction, Plan};
use crate::conv::kernels::{
    depthwise, depthwise_dots, depthwise_planes, depthwise_rows, dots, implicit_gemm, narrow_groups, pixels, tiles,
    vectors, warpgroups, winograd,
};
use crate::conv::layer::geometry::Problem;

/// All plans, best first: those for this kind of device, those for the other kind, the portable twins and the
/// direct one.
pub(crate) fn candidates(device: &Properties, problem: &Problem) -> Vec<Plan> {
    candidates_of_kind(device, problem, device.is_cpu())
}

/// Like [`candidates`], as if the device were a CPU, or were none.
pub(crate) fn candidates_of_kind(device: &Properties, problem: &Problem, for_cpu: bool) -> Vec<Plan> {
    let (own, other) = by_kind(device, problem, for_cpu);
    let usable = own
        .into_iter()
        .chain(other)
        .chain(twins(device, problem))
        .filter(|plan| !problem.wrong_plans.contains(&plan.code()));
    usable.chain([Plan::Direct]).collect()
}

/// The plans that `tune` times: those for this kind of device, and more sizes of the kernels that take any. A tuning
/// file's plan is looked up here, so none may leave the list.
pub(super) fn worth_timing(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let mut plans = by_kind(device, problem, device.is_cpu()).0;
    for plan in plans.clone() {
        let others = match plan {
            Plan::Vectors { width, .. } => [(1, 12), (2, 6), (2, 12), (3, 8), (4, 6)]
                .map(|(vectors, pixels)| Plan::Vectors { width, vectors, pixels })
                .into(),
            Plan::Pixels { width, .. } => [(2, 6), (2, 12), (3, 4), (3, 8), (4, 6)]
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
        plans.extend(Vec::from_iter(others.into_iter().filter(|other| !plans.contains(other))));
    }
    if plans.is_empty() { vec![Plan::Direct] } else { plans }
}

/// The fast plans for one kind of device, and those for the other.
fn by_kind(device: &Properties, problem: &Problem, for_cpu: bool) -> (Vec<Plan>, Vec<Plan>) {
    if problem.is_empty() || problem.has_long_sums() {
        return Default::default();
    }
    let (mut for_gpus, mut for_cpus) =
        (matrix_products(device, problem), Vec::from_iter(vectors::plan(device, problem)));
    for_cpus.splice(..0, for_cpus.first().and_then(|&plan| vectors::with_fewer_pixels(plan, problem)));
    let is_depthwise = is_depthwise(problem);
    if let Some(plan @ Plan::Pixels { width, .. }) = pixels::plan(device, problem).filter(|_| !is_depthwise) {
        for_cpus.insert(if pixels::is_preferred(problem, width) { 0 } else { for_cpus.len() }, plan);
    }
    if !is_depthwise {
        let native = dots::plans(device, problem, true);
        let has_vectors = problem.channels_last() || matches!(for_cpus.first(), Some(Plan::Pixels { .. }));
        for_cpus = if has_vectors { [native, for_cpus] } else { [for_cpus, native] }.concat();
    }
    let (faster, slower): (Vec<_>, Vec<_>) = winograd::plans(device, problem).into_iter().partition(|own| own.1);
    let second = for_cpus.len().min(1);
    for_cpus.splice(second..second, slower.into_iter().map(|(plan, _)| plan));
    for_cpus.splice(..0, faster.into_iter().map(|(plan, _)| plan));
    if let Some(plan) = narrow_groups::plan(device, problem) {
        // In NCHW, over four filters repay the copy that dot products need.
        let has_dots = matches!(for_cpus.first(), Some(Plan::Dots { .. }));
        let is_second = has_dots && !problem.channels_last() && problem.group_filters() > 4;
        let rank = if narrow_groups::is_preferred(device, problem) { is_second.into() } else { for_cpus.len() };
        for_cpus.insert(rank, plan);
    }
    if is_depthwise {
        let (width, is_nhwc) = (device.vector_width::<f32>(), problem.channels_last());
        for_gpus.splice(..0, depthwise::plan(problem, 4, if is_nhwc { [4, 2] } else { [8, 2] }));
        for_gpus.splice(..0, depthwise_planes::plan(problem));
        for_gpus.splice(..0, depthwise_dots::plans(device, problem, Instruction::Dp4a));
        // In NHWC, the depthwise kernel has vectors only if each channel has one filter.
        let rank = usize::from(is_nhwc && problem.group_filters() >= 4).min(for_cpus.len());
        for_cpus.splice(
            rank..rank,
            if is_nhwc { depthwise::plan(problem, width, [2, 4]) } else { depthwise_rows::plan(problem, width) },
        );
    }
    if for_cpu { (for_cpus, for_gpus) } else { (for_gpus, for_cpus) }
}

/// Slow twins in portable code, with which any device can test the kernels for special instructions. They are no
/// default, and `tune` does not time them.
fn twins(device: &Properties, problem: &Problem) -> Vec<Plan> {
    match problem {
        _ if problem.is_empty() || problem.has_long_sums() => Vec::new(),
        _ if is_depthwise(problem) => depthwise_dots::plans(device, problem, Instruction::Portable),
        _ => [warpgroups::twins(device, problem), dots::plans(device, problem, false)].concat(),
    }
}

/// With many filters for each channel, a matrix product reuses the input enough to win.
pub(super) fn is_depthwise(problem: &Problem) -> bool {
    problem.group_channels() == 1 && problem.group_filters() < 16
}

/// The matrix products for GPUs. Without special instructions, `Matrix` beats `Tiles` only if it splits sums.
fn matrix_products(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let fastest_first = |mut timed: Vec<(f64, Plan)>| {
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        Vec::from_iter(timed.into_iter().map(|(_, plan)| plan))
    };
    let (best, with) = (Instruction::best(device, problem), |own| implicit_gemm::plans(device, problem, own));
    let (matrix, tiles) =
        (fastest_first([with(best), warpgroups::plans(device, problem)].concat()), tiles::plans(device, problem));
    let others =
        [Instruction::Mma, Instruction::Dp4a, Instruction::Portable].into_iter().filter(|&other| other != best);
    let others = others.filter_map(|other| fastest_first(with(other)).first().copied()).collect();
    match best != Instruction::Portable || matches!(matrix.first(), Some(Plan::Matrix { split: 2.., .. })) {
        true => [matrix, tiles, others].concat(),
        false => [tiles, matrix, others].concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeviceKind;
    use crate::conv::{Arithmetic, Convolution, Integer, Layout, Math, QLinear};

    fn cpu() -> Properties {
        let (kind, local_memory_bytes) = (DeviceKind::Cpu, 512 << 10);
        Properties { kind, compute_units: 2, vector_width_f32: 8, local_memory_bytes, ..Properties::default() }
    }

    fn nvidia(nvidia_capability: Option<(u32, u32)>) -> Properties {
        Properties { nvidia_capability, compute_units: 80, max_group_size: 1024, ..Properties::default() }
    }

    /// A padded 3 x 3 layer with as many filters as channels.
    fn problem<A: Arithmetic>(settings: Convolution<A>, [batch, channels, side]: [usize; 3]) -> Problem {
        let (layout, groups) = (settings.settings.layout, settings.settings.groups);
        let weights = layout.arrange([channels, channels / groups, 3, 3]);
        Problem::new(&settings.pads([1; 4]), &weights, layout.arrange([batch, channels, side, side])).unwrap()
    }

    fn best<A: Arithmetic>(device: &Properties, settings: Convolution<A>, sizes: [usize; 3]) -> Plan {
        candidates(device, &problem(settings, sizes))[0]
    }

    /// The names are those of stored tuning files.
    #[test]
    fn each_kernel_is_the_default_for_its_layers() {
        let (gpu, nchw, nhwc) = (Properties::default(), Convolution::new(), Convolution::new().layout(Layout::Nhwc));
        for (device, settings, sizes, expected) in [
            (&cpu(), nchw, [8, 64, 56], "pixels 8 2 6"),
            (&cpu(), nchw, [1, 64, 3], "vectors 8 2 6"),
            (&cpu(), nhwc, [8, 64, 56], "vectors 8 2 6"),
            (&cpu(), nhwc, [1, 64, 7], "vectors 8 2 5"),
            (&cpu(), nhwc.math(Math::Fast), [8, 64, 56], "winograd 8 2"),
            (&cpu(), nhwc.math(Math::Fast), [1, 256, 14], "winograd 8 2 fused"),
            (&cpu(), nhwc.math(Math::Fast), [1, 512, 7], "vectors 8 2 5"),
            (&cpu(), nchw.groups(64), [8, 64, 56], "rows 8"),
            (&cpu(), nhwc.groups(64), [8, 64, 56], "depthwise 8 2 4"),
            (&cpu(), nchw.groups(16), [8, 64, 56], "groups 8 3"),
            (&cpu(), nhwc.groups(8), [8, 64, 56], "groups 8 1"),
            (&cpu(), nchw.groups(16), [8, 64, 1], "vectors 4 1 6"),
            (&cpu(), nhwc.groups(8), [1, 64, 1], "vectors 8 1 6"),
            (&cpu(), nchw, [0, 64, 56], "direct"),
            (&gpu, nchw, [8, 64, 56], "tiles 64 64 8 8 16"),
            (&gpu, nchw.groups(64), [8, 64, 56], "planes 4 8"),
            (&gpu, nchw.groups(64), [8, 64, 7], "depthwise 1 8 2"),
            (&gpu, nhwc.groups(64), [8, 64, 56], "depthwise 4 4 2"),
            (&nvidia(None), nchw, [1, 256, 7], "matrix portable 16 16 16 16 32 2 8"),
        ] {
            assert_eq!(best(device, settings, sizes).code(), expected, "{settings:?}, {sizes:?}");
        }
    }

    #[test]
    fn integers_on_a_cpu_take_dot_products_and_keep_their_other_plans() {
        let avx2 = Properties { x86_extensions: vec!["avx2".into()], ..cpu() };
        let problem = problem(Convolution::new().arithmetic(Integer::new(0u8, &[0i8])), [8, 64, 56]);
        let codes: Vec<_> = worth_timing(&avx2, &problem).iter().map(Plan::code).collect();
        assert_eq!(codes[..3], ["dots pmaddwd 2 8 2 6", "pixels 8 2 6", "vectors 8 2 6"]);
    }

    #[test]
    fn a_tuning_file_may_name_a_plan_that_is_no_default() {
        let plans = worth_timing(&cpu(), &problem(Convolution::new(), [8, 64, 56]));
        assert!(plans.iter().any(|plan| plan.code() == "pixels 8 3 4"));
    }

    #[test]
    fn hopper_stores_planes_of_bytes_from_small_tiles() {
        let hopper = Properties { compute_units: 132, ..nvidia(Some((9, 0))) };
        let bytes = Convolution::new().arithmetic(QLinear::new((1.0, 0i8), (&[1.0], &[0i8]), (4096.0, 0i8)));
        let with_layout = |layout| best(&hopper, bytes.clone().layout(layout), [64, 64, 56]);
        assert!(matches!(with_layout(Layout::Nchw), Plan::Warpgroups { tile: [128, 64], .. }));
        assert!(matches!(with_layout(Layout::Nhwc), Plan::Warpgroups { tile: [256, 64], .. }));
    }

    #[test]
    fn instructions_follow_the_capability() {
        let (single, bytes) = (Convolution::new(), Convolution::new().arithmetic(Integer::new(0u8, &[0i8])));
        let used = |capability| {
            let (card, sizes) = (nvidia(capability), [256, 256, 7]);
            [best(&card, single, sizes), best(&card, single.math(Math::Tf32), sizes), best(&card, bytes.clone(), sizes)]
                .map(|plan| match plan {
                    Plan::Matrix { instruction, .. } | Plan::Warpgroups { instruction, .. } => Some(instruction),
                    _ => None,
                })
        };
        let [mma, wgmma] = [Instruction::Mma, Instruction::Wgmma].map(Some);
        assert_eq!([used(None), used(Some((6, 0)))], [[None; 3]; 2]);
        assert_eq!(used(Some((7, 5))), [None, None, Some(Instruction::Dp4a)]);
        assert_eq!([used(Some((8, 6))), used(Some((10, 0)))], [[None, mma, mma], [mma; 3]]);
        assert_eq!(used(Some((9, 0))), [mma, wgmma, wgmma]);
    }

    #[test]
    fn hopper_splits_the_sums_of_a_small_deep_layer() {
        let settings = Convolution::new().layout(Layout::Nhwc).half();
        let card = Properties { compute_units: 132, ..nvidia(Some((9, 0))) };
        assert!(matches!(best(&card, settings, [1, 512, 7]), Plan::Matrix { split: 2.., .. }));
        assert_eq!(best(&card, settings, [64, 256, 14]).code(), "warpgroups wgmma 192 128 8 10 2 1");
    }

    #[test]
    fn tiles_fit_the_largest_work_group() {
        let small = Properties { max_group_size: 64, ..Properties::default() };
        let plans = candidates(&small, &problem(Convolution::new(), [8, 256, 56]));
        let group_sizes = plans.iter().filter_map(|plan| match plan {
            Plan::Tiles { tile, item, .. } => Some(tile[0] * tile[1] / (item[0] * item[1])),
            _ => None,
        });
        assert_eq!((Vec::from_iter(group_sizes), plans.last()), (vec![64, 64], Some(&Plan::Direct)));
    }

    #[test]
    fn scratch_arrays_fit_the_largest_allocation() {
        // The input has 1 MiB, and the matrix plan's copy of it has as much.
        let problem = Problem::new(&Convolution::new().strides([4; 2]), &[8, 1, 3, 3], [1, 1, 512, 512]).unwrap();
        let has_matrix_plan = |max_allocation_bytes| {
            let gpu = Properties { max_allocation_bytes, ..Properties::default() };
            candidates(&gpu, &problem).iter().any(|plan| matches!(plan, Plan::Matrix { .. }))
        };
        assert_eq!([1 << 20, (1 << 20) - 1].map(has_matrix_plan), [true, false]);
    }

    #[test]
    fn only_fast_math_allows_winograd() {
        for (math, rank) in [(Math::Exact, None), (Math::Fast, Some(0)), (Math::Tf32, Some(0))] {
            let settings = Convolution::new().math(math);
            for problem in [problem(settings, [8, 64, 56]), problem(settings.half(), [8, 64, 56])] {
                let plans = candidates(&cpu(), &problem);
                assert_eq!(plans.iter().position(|plan| matches!(plan, Plan::Winograd { .. })), rank, "{math}");
            }
        }
    }
}
