//! `cl/conv/implicit_gemm.cl`: the matrix product of [`Plan::Matrix`]. The plan's teams are the kernel's warps.

use super::arrange::{CHUNK_BYTES, Chunks, MOST_STEP_CHUNKS};
use super::plan::{Instruction, Plan};
use super::recipe::{KernelCall, Recipe, layer_source, with_filter_size};
use crate::Properties;
use crate::conv::layer::formula::{Kind, Math};
use crate::conv::layer::geometry::Problem;
use crate::conv::layer::settings::Settings;
use crate::driver::SourceFile;

const WARP_SIZE: usize = 32;
/// Compensated `f32` keeps three sums for each output, and a team with more outputs would run out of registers.
const LARGEST_COMPENSATED_TEAM: usize = 48 * 32;
/// The most channels or filters in a merged group. On an H100, 32 groups of 8 take 48 us merged and 122 us unmerged.
const MERGED_WIDTH: usize = 64;

impl Instruction {
    fn runs_on(self, device: &Properties, problem: &Problem) -> bool {
        match self {
            Self::Portable => true,
            Self::Dp4a => device.nvidia_capability >= Some((6, 1)) && !problem.formula.is_float(),
            Self::Mma => device.nvidia_capability >= Some((8, 0)),
            Self::Wgmma | Self::Pmaddwd | Self::Vnni => false,
        }
    }

    fn has_matrix_units(self) -> bool {
        matches!(self, Self::Mma | Self::Wgmma)
    }

    /// Whether matrix units make up for TF32's rounding with more products: three in all, or two with fast math.
    fn compensates(self, problem: &Problem) -> bool {
        self == Self::Mma && problem.formula.kind == Kind::Single && problem.formula.math != Math::Tf32
    }

    /// The fastest instruction for a layer. Only on data-centre cards does compensated TF32 beat plain `f32`.
    pub(crate) fn best(device: &Properties, problem: &Problem) -> Self {
        let is_data_centre = matches!(device.nvidia_capability, Some((8, 0) | (9 | 10, _)));
        let is_fast = |each: &Self| each.runs_on(device, problem) && (is_data_centre || !each.compensates(problem));
        [Self::Mma, Self::Dp4a].into_iter().find(is_fast).unwrap_or(Self::Portable)
    }
}

/// The sizes of [`Plan::Matrix`].
#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    pub(crate) tile: [usize; 2],
    pub(crate) team: [usize; 2],
    pub(crate) chunks: usize,
    pub(crate) stages: usize,
    pub(crate) split: usize,
}

impl Tiling {
    fn group_size(&self) -> usize {
        WARP_SIZE * (self.tile[0] / self.team[0]) * (self.tile[1] / self.team[1]) * self.split
    }

    fn local_bytes(&self) -> usize {
        self.stages * (self.tile[0] + self.tile[1]) * self.chunks * CHUNK_BYTES
    }

    /// Whether the kernel's grids of work-items divide these sizes, and local memory holds the sums of a split.
    fn is_valid(&self) -> bool {
        let Self { tile, team, chunks, stages, split } = *self;
        let divides = |part: usize, whole: usize| (1..=512).contains(&whole) && whole.is_multiple_of(part);
        divides(16, team[0])
            && divides(8, team[1])
            && team[0] * team[1] <= 64 * 64
            && (0..2).all(|axis| divides(team[axis], tile[axis]))
            && [4, 8, 16, MOST_STEP_CHUNKS].contains(&chunks)
            && (2..=8).contains(&stages)
            && divides(split, chunks / 2)
            && self.group_size().is_power_of_two()
            && self.group_size() >= 2 * chunks
            && (split - 1) * tile[0] * (tile[1] + 8 * tile[1] / team[1]) * size_of::<f32>() <= self.local_bytes()
    }

    /// The outputs that a work-item stores as one aligned vector, of up to 16 bytes.
    fn store_width(&self, problem: &Problem) -> usize {
        let (row, per_item, most) = match problem.channels_last() {
            true => (problem.group_filters(), self.team[1] / 4, CHUNK_BYTES / problem.formula.output_bytes),
            false => (problem.out_size[0] * problem.out_size[1], self.team[0] / 8, 4),
        };
        1 << (row | per_item | most).trailing_zeros()
    }

    /// The time in microseconds, with constants fitted to an H100. A step is bound by its products or by its copies.
    /// The work-groups that are resident on a compute unit together wait for memory together.
    fn estimate(&self, device: &Properties, problem: &Problem, depth: usize, instruction: Instruction) -> f64 {
        let ([pixels, filters], steps) = (self.tile, depth.div_ceil(self.chunks) as f64);
        let waves = problem.work_groups(self.tile).div_ceil(device.compute_units.max(1));
        let slowness = match instruction {
            _ if instruction.compensates(problem) => 2.5,
            Instruction::Mma => 1.0,
            _ => 7.0,
        };
        let resident = if instruction.compensates(problem) { 2 } else { 4 };
        let (area, edge) = ((pixels * filters) as f64, (pixels + filters) as f64);
        let work = steps * self.chunks as f64 * (4.8e-6 * slowness * area).max(2.5e-4 * edge);
        let (epilogue, latency) = (1.1e-4 * area * self.split as f64, 0.86 + 0.22 * steps / (self.stages - 1) as f64);
        waves as f64 * (work + epilogue) + waves.div_ceil(resident) as f64 * latency
    }
}

const TILINGS: [Tiling; 8] = [
    Tiling { tile: [96, 128], team: [48, 64], chunks: 4, stages: 3, split: 1 },
    Tiling { tile: [128, 64], team: [64, 32], chunks: 8, stages: 2, split: 1 },
    Tiling { tile: [96, 64], team: [48, 32], chunks: 4, stages: 4, split: 1 },
    Tiling { tile: [64, 64], team: [32, 32], chunks: 8, stages: 3, split: 1 },
    Tiling { tile: [64, 32], team: [32, 16], chunks: 8, stages: 4, split: 1 },
    Tiling { tile: [128, 8], team: [32, 8], chunks: 4, stages: 4, split: 1 },
    Tiling { tile: [32, 32], team: [32, 16], chunks: 16, stages: 3, split: 4 },
    Tiling { tile: [16, 16], team: [16, 16], chunks: 32, stages: 3, split: 8 },
];

/// Merges several narrow groups into one, whose filters are 0 on each other's channels: multiplying zeros
/// costs less than half-empty tiles. A float's NaN would cross into other groups, and a weight zero point would make
/// the zeros count, so those layers stay as they are.
pub(super) fn merge_groups(device: &Properties, problem: &Problem, instruction: Instruction) -> Problem {
    let (formula, widest) = (&problem.formula, problem.group_channels().max(problem.group_filters()).max(1));
    let merges = !formula.is_float() && !formula.has_weight_zero_points();
    // Without matrix units, only the zeros that would pad a chunk anyway are free.
    let width = if instruction.has_matrix_units() { MERGED_WIDTH } else { CHUNK_BYTES };
    let groups = problem.settings.groups;
    (2..=width / widest)
        .rev()
        .filter(|&count| merges && groups.is_multiple_of(count))
        .map(|count| Problem { settings: Settings { groups: groups / count, ..problem.settings }, ..problem.clone() })
        .find(|merged| Chunks::of(device, merged).is_some())
        .unwrap_or_else(|| problem.clone())
}

/// The tilings that the device can run, fastest first by an estimate.
pub(crate) fn plans(device: &Properties, problem: &Problem, instruction: Instruction) -> Vec<Plan> {
    let problem = &merge_groups(device, problem, instruction);
    let Some(Chunks { depth, .. }) = Chunks::of(device, problem).filter(|_| instruction.runs_on(device, problem))
    else {
        return Vec::new();
    };
    let within_device = |mut tiling: Tiling| {
        while tiling.group_size() > device.max_group_size && tiling.split > 1 {
            tiling.split /= 2;
        }
        tiling.stages = tiling.stages.min(device.usable_local_bytes() / (tiling.local_bytes() / tiling.stages));
        tiling
    };
    let fits = |tiling: &Tiling| {
        tiling.is_valid()
            && tiling.group_size() <= device.max_group_size
            && (!instruction.compensates(problem) || tiling.team[0] * tiling.team[1] <= LARGEST_COMPENSATED_TEAM)
            && problem.packing_fits(tiling.tile[1], 4 * depth.next_multiple_of(tiling.chunks))
    };
    let mut tilings: Vec<_> = TILINGS.into_iter().map(within_device).filter(fits).collect();
    let estimate = |tiling: &Tiling| tiling.estimate(device, problem, depth, instruction);
    tilings.sort_by(|a, b| estimate(a).total_cmp(&estimate(b)));
    let plan =
        |Tiling { tile, team, chunks, stages, split }| Plan::Matrix { tile, team, chunks, stages, split, instruction };
    tilings.into_iter().map(plan).collect()
}

pub(crate) fn recipe(device: &Properties, layer: &Problem, tiling: Tiling, instruction: Instruction) -> Option<Recipe> {
    let problem = &merge_groups(device, layer, instruction);
    let input = Chunks::of(device, problem).filter(|_| tiling.is_valid() && instruction.runs_on(device, problem))?;
    let files = &[cl_file!("conv/implicit_gemm.cl")];
    let kernel = ChunkKernel { files, name: "convolve_matrix", group_size: tiling.group_size(), is_swizzled: false };
    Some(chunk_recipe(device, [layer, problem], &input, (tiling, instruction), kernel))
}

/// A kernel whose files follow `cl/conv/gather.h` and `store.h`.
pub(super) struct ChunkKernel<'a> {
    pub(super) files: &'a [SourceFile],
    pub(super) name: &'static str,
    pub(super) group_size: usize,
    /// Whether the filters are swizzled as they are packed, and not as they are copied.
    pub(super) is_swizzled: bool,
}

/// `problem` is the layer with its groups merged.
pub(super) fn chunk_recipe(
    device: &Properties,
    [layer, problem]: [&Problem; 2],
    input: &Chunks,
    (tiling, instruction): (Tiling, Instruction),
    ChunkKernel { files, name, group_size, is_swizzled }: ChunkKernel<'_>,
) -> Recipe {
    let (Problem { settings, formula, .. }, Tiling { tile, team, chunks, stages, split }) = (problem, tiling);
    let with_chunks = |files: &[SourceFile]| {
        layer_source(&[&[cl_file!("conv/chunks.h")], files].concat(), settings, formula)
            .define("WIDTH", tiling.store_width(problem))
            .define("IS_ALIGNED", true)
            .define("ARRANGED", input.is_arranged)
            .define("FOLD", input.fold)
            .define("PLANE_RUN", input.plane_run)
            .define("FOLDED_CHANNELS", if input.fold > 1 { problem.group_channels() } else { 1 })
            .define("TILE_FILTERS", tile[1])
            .define("WARP_PIXELS", team[0])
            .define("WARP_FILTERS", team[1])
            .define("STEP_CHUNKS", chunks)
            .define("WEIGHT_SHIFT", formula.weight_shift())
            .define("TF32_MATH", formula.math == Math::Tf32 && instruction.has_matrix_units())
    };
    let arranging = with_filter_size(with_chunks(&[cl_file!("conv/arrange.cl")]), problem.filter_size)
        .define("IS_SWIZZLED", is_swizzled)
        .define("MERGED_GROUPS", layer.settings.groups / settings.groups);
    let [pack, arrange] = input.calls(problem, arranging, [tile[1], chunks]);
    let headers =
        [cl_file!("common/copy.h"), cl_file!("conv/gather.h"), cl_file!("conv/products.h"), cl_file!("conv/store.h")];
    let source = with_chunks(&[&headers, files].concat())
        .define("GROUP_SIZE", group_size)
        // A large ring leaves too little of the L1 cache for the copies in flight.
        .define("CACHES_COPIES", instruction != Instruction::Wgmma)
        .define("INSTRUCTION", instruction as u32)
        .define("BF16_TAILS", formula.math == Math::Fast && instruction == Instruction::Mma)
        .define("ASYNC_COPY", device.has_async_copy())
        .define("SIGNED_INPUT", formula.ranges.is_some_and(|[inputs, _]| inputs[0] < 0))
        .define("SUMS_INPUT", formula.has_weight_zero_points())
        .define("TILE_PIXELS", tile[0])
        .define("STAGES", stages)
        .define("SPLIT", split)
        .define("DILATION_Y", settings.dilations[0])
        .define("DILATION_X", settings.dilations[1]);
    let (items, [rows, columns]) = (problem.work_groups(tile).saturating_mul(group_size), problem.filter_size);
    let sizes = vec![input.per_pixel, input.depth.div_ceil(chunks), rows, columns / input.fold];
    let convolve = KernelCall { source, name, items, sizes };
    let scratch = Some(if input.is_arranged { input.total * CHUNK_BYTES / size_of::<f32>() } else { 0 });
    Recipe { arrange, scratch, ..Recipe::new(problem, convolve, Some(group_size), pack) }
}
