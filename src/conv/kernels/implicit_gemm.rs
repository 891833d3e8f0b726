//! `cl/conv/implicit_gemm.h`: the matrix product of [`Plan::Matrix`]. The plan's teams are the kernel's warps.

use super::arrange::{CHUNK_BYTES, Chunks, MOST_STEP_CHUNKS};
use super::chunk_source::{ChunkSource, merge_groups};
use super::plan::{Instruction, Plan};
use super::recipe::{KernelCall, Recipe};
use crate::Properties;
use crate::conv::layer::formula::{Kind, Math};
use crate::conv::layer::geometry::Problem;
use crate::driver::SourceFile;

const WARP_SIZE: usize = 32;
/// Compensated `f32` keeps three sums for each output, and a team with more outputs would run out of registers.
const LARGEST_COMPENSATED_TEAM: usize = 48 * 32;

impl Instruction {
    pub(super) fn runs_on(self, device: &Properties, problem: &Problem) -> bool {
        match self {
            Self::Portable => true,
            Self::Dp4a => device.nvidia_capability >= Some((6, 1)) && !problem.formula.is_float(),
            Self::Mma => device.nvidia_capability >= Some((8, 0)),
            Self::Wgmma | Self::Pmaddwd | Self::Vnni => false,
        }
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

/// The plans that the device can run, each after an estimate of its microseconds.
pub(crate) fn plans(device: &Properties, problem: &Problem, instruction: Instruction) -> Vec<(f64, Plan)> {
    let problem = &merge_groups(device, problem, instruction);
    let Some(Chunks { depth, is_arranged, .. }) =
        Chunks::of(device, problem).filter(|_| instruction.runs_on(device, problem))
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
    // Copying or gathering the input takes about as long as the product.
    let passes = if is_arranged || !problem.channels_last() { 2.0 } else { 1.0 };
    let timed = |tiling @ Tiling { tile, team, chunks, stages, split }| {
        let plan = Plan::Matrix { tile, team, chunks, stages, split, instruction };
        (passes * tiling.estimate(device, problem, depth, instruction), plan)
    };
    TILINGS.into_iter().map(within_device).filter(fits).map(timed).collect()
}

pub(crate) fn recipe(device: &Properties, layer: &Problem, tiling: Tiling, instruction: Instruction) -> Option<Recipe> {
    with_kernel(device, layer, tiling, instruction, (cl_file!("conv/implicit_gemm.cl"), "convolve_matrix"))
}

/// The recipe for a kernel, given as its file and its name, that is built on the product.
pub(super) fn with_kernel(
    device: &Properties,
    layer: &Problem,
    tiling: Tiling,
    instruction: Instruction,
    (file, name): (SourceFile, &'static str),
) -> Option<Recipe> {
    let problem = &merge_groups(device, layer, instruction);
    let input = Chunks::of(device, problem).filter(|_| tiling.is_valid() && instruction.runs_on(device, problem))?;
    let (Tiling { tile, team, chunks, stages, split }, group_size) = (tiling, tiling.group_size());
    let (shared, steps) =
        (ChunkSource { problem, instruction, tile, team, step: chunks }, input.depth.div_ceil(chunks));
    let mut pack = shared.pack(layer, [input.per_pixel, steps]);
    pack.source = pack.source.define("FOLD", input.fold);
    let source = shared
        .product(device, &[cl_file!("conv/gather.h"), cl_file!("conv/implicit_gemm.h"), file], group_size)
        .define("ARRANGED", input.is_arranged)
        .define("FOLD", input.fold)
        .define("PLANE_RUN", input.plane_run)
        .define("CACHES_COPIES", true)
        .define("STAGES", stages)
        .define("SPLIT", split);
    let (items, [rows, columns]) = (problem.work_groups(tile).saturating_mul(group_size), problem.filter_size);
    let sizes = vec![input.per_pixel, steps, rows, columns / input.fold];
    let convolve = KernelCall { source, name, items, sizes };
    let arrange = input.is_arranged.then(|| input.arrange(problem, shared.with(&[cl_file!("conv/arrange.cl")])));
    let scratch = Some(if input.is_arranged { input.total * CHUNK_BYTES / size_of::<f32>() } else { 0 });
    Some(Recipe { arrange, scratch, ..Recipe::new(problem, convolve, Some(group_size), Some(pack)) })
}
