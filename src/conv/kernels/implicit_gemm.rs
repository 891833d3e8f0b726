//! The tiles and instructions of `cl/conv/implicit_gemm.cl`.

use super::chunks::{CHUNK_BYTES, Chunks, MOST_CHUNKS};
use crate::Properties;
use crate::conv::kernels::plan::Plan;
use crate::conv::layer::arithmetic::Kind;
use crate::conv::layer::geometry::Problem;
use crate::conv::layer::settings::Math;

const TEAM_ITEMS: usize = 32;
/// Exact `f32` keeps three sums for each output, and a larger block would not stay in registers.
const LARGEST_COMPENSATED_TEAM: usize = 48 * 32;
/// The most channels or filters in a merged group. An H100 takes 32 groups of 8 in 48 us so, and in 122 us one by one.
const MERGED_WIDTH: usize = 64;

/// What multiplies in [`Plan::Matrix`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Instruction {
    /// Plain OpenCL C, on any device.
    Portable,
    /// Four products of bytes at once, on NVIDIA's cards from compute capability 6.1.
    Dp4a,
    /// The matrix units of NVIDIA's cards from compute capability 8.0.
    Mma,
}

impl Instruction {
    pub(crate) fn runs_on(self, device: &Properties, problem: &Problem) -> bool {
        match self {
            Self::Portable => true,
            Self::Dp4a => device.nvidia_capability >= Some((6, 1)) && !problem.formula.is_float(),
            Self::Mma => device.nvidia_capability >= Some((8, 0)),
        }
    }

    /// Whether each product of `f32` is made up of three, or two with fast math, on the matrix units.
    fn compensates(self, problem: &Problem) -> bool {
        self == Self::Mma && problem.formula.kind == Kind::Single && problem.formula.math != Math::Tf32
    }

    /// The fastest for a layer. Only data-centre cards multiply TF32 so much faster than `f32` that those products pay.
    pub(crate) fn best(device: &Properties, problem: &Problem) -> Self {
        let pays =
            |own: Self| !own.compensates(problem) || matches!(device.nvidia_capability, Some((8, 0) | (9 | 10, _)));
        let special = [Self::Mma, Self::Dp4a].into_iter().find(|&own| own.runs_on(device, problem) && pays(own));
        special.unwrap_or(Self::Portable)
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
    fn plan(self, instruction: Instruction) -> Plan {
        let Self { tile, team, chunks, stages, split } = self;
        Plan::Matrix { tile, team, chunks, stages, split, instruction }
    }

    pub(crate) fn group_size(&self) -> usize {
        TEAM_ITEMS * (self.tile[0] / self.team[0]) * (self.tile[1] / self.team[1]) * self.split
    }

    fn local_bytes(&self) -> usize {
        self.stages * (self.tile[0] + self.tile[1]) * self.chunks * CHUNK_BYTES
    }

    /// Whether the kernel's grids of work-items divide these sizes.
    pub(crate) fn is_valid(&self) -> bool {
        let Self { tile, team, chunks, stages, split } = *self;
        let divides = |part: usize, whole: usize| (1..=512).contains(&whole) && whole.is_multiple_of(part);
        divides(16, team[0])
            && divides(8, team[1])
            && team[0] * team[1] <= 64 * 64
            && (0..2).all(|axis| divides(team[axis], tile[axis]))
            && [4, 8, 16, MOST_CHUNKS].contains(&chunks)
            && (2..=8).contains(&stages)
            && divides(split, chunks / 2)
            && self.group_size().is_power_of_two()
            && self.group_size() >= 2 * chunks
            && (split - 1) * tile[0] * (tile[1] + 8 * tile[1] / team[1]) * size_of::<f32>() <= self.local_bytes()
    }

    /// The outputs that a work-item stores at once: up to 16 bytes that lie side by side in every row.
    pub(crate) fn run(&self, problem: &Problem) -> usize {
        let (row, own, most) = match problem.channels_last() {
            true => (problem.group_filters(), self.team[1] / 4, CHUNK_BYTES / problem.formula.output_bytes),
            false => (problem.out_size[0] * problem.out_size[1], self.team[0] / 8, 4),
        };
        1 << (row | own | most).trailing_zeros()
    }

    /// In microseconds, with constants fitted to an H100. A step is bound by its products or by its copies, and four
    /// work-groups on a compute unit wait for memory together, or two with the registers of exact `f32`.
    fn estimate(&self, device: &Properties, problem: &Problem, depth: usize, instruction: Instruction) -> f64 {
        let ([pixels, filters], steps) = (self.tile, depth.div_ceil(self.chunks) as f64);
        let rounds = problem.work_groups(self.tile).div_ceil(device.compute_units.max(1));
        let slowness = match instruction {
            _ if instruction.compensates(problem) => 2.5,
            Instruction::Mma => 1.0,
            _ => 7.0,
        };
        let resident = if instruction.compensates(problem) { 2 } else { 4 };
        let (area, edge) = ((pixels * filters) as f64, (pixels + filters) as f64);
        let work = steps * self.chunks as f64 * (4.8e-6 * slowness * area).max(2.5e-4 * edge);
        let (ending, waits) = (1.1e-4 * area * self.split as f64, 0.86 + 0.22 * steps / (self.stages - 1) as f64);
        rounds as f64 * (work + ending) + rounds.div_ceil(resident) as f64 * waits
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

/// The narrow groups that the kernel takes as one, since multiplying zeros costs less than half-empty tiles. Not for
/// floats, whose NaN would reach the other groups, nor where the zeros would not be stored as 0.
pub(super) fn merged_groups(device: &Properties, problem: &Problem, instruction: Instruction) -> usize {
    let (formula, widest) = (&problem.formula, problem.group_channels().max(problem.group_filters()).max(1));
    let merges = !formula.is_float() && !formula.has_weight_zero_points();
    // Without matrix units, only the zeros that would pad a chunk anyway are free.
    let width = if instruction == Instruction::Mma { MERGED_WIDTH } else { CHUNK_BYTES };
    let mut counts =
        (2..=width / widest).rev().filter(|&count| merges && problem.settings.groups.is_multiple_of(count));
    counts.find(|&count| Chunks::of(device, &problem.merged(count)).is_some()).unwrap_or(1)
}

/// The tilings that the device can run, by their estimated time.
pub(crate) fn plans(device: &Properties, problem: &Problem, instruction: Instruction) -> Vec<Plan> {
    let problem = &problem.merged(merged_groups(device, problem, instruction));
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
            && problem.padding_fits(tiling.tile[1], 4 * depth.next_multiple_of(tiling.chunks))
    };
    let mut tilings: Vec<_> = TILINGS.into_iter().map(within_device).filter(fits).collect();
    let estimate = |tiling: &Tiling| tiling.estimate(device, problem, depth, instruction);
    tilings.sort_by(|a, b| estimate(a).total_cmp(&estimate(b)));
    tilings.into_iter().map(|tiling| tiling.plan(instruction)).collect()
}
