//! What the two matrix products of chunks share: their headers, their packed filters and the merging of groups.

use super::arrange::{CHUNK_BYTES, Chunks};
use super::plan::Instruction;
use super::recipe::{KernelCall, layer_source, with_filter_size, with_sm80, without_activation};
use crate::Properties;
use crate::conv::layer::formula::Math;
use crate::conv::layer::geometry::Problem;
use crate::conv::layer::settings::Settings;
use crate::driver::{Source, SourceFile};

/// The most channels or filters in a merged group. On an H100, 32 groups of 8 take 48 us merged and 122 us unmerged.
const MERGED_WIDTH: usize = 64;

impl Instruction {
    fn has_matrix_units(self) -> bool {
        matches!(self, Self::Mma | Self::Wgmma)
    }
}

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

pub(super) struct ChunkSource<'a> {
    /// With its groups merged.
    pub(super) problem: &'a Problem,
    pub(super) instruction: Instruction,
    /// Pixels and filters of a work-group and of a warp.
    pub(super) tile: [usize; 2],
    pub(super) team: [usize; 2],
    /// The chunks of depth in a step.
    pub(super) step: usize,
}

impl ChunkSource<'_> {
    /// The outputs that a work-item stores as one aligned vector, of up to 16 bytes.
    fn store_width(&self) -> usize {
        let Self { problem, team, .. } = *self;
        let (row, per_item, most) = match problem.channels_last() {
            true => (problem.group_filters(), team[1] / 4, CHUNK_BYTES / problem.formula.output_bytes),
            false => (problem.out_size[0] * problem.out_size[1], team[0] / 8, 4),
        };
        1 << (row | per_item | most).trailing_zeros()
    }

    /// `files` after `cl/conv/chunks.h`.
    pub(super) fn with(&self, files: &[SourceFile]) -> Source {
        let Problem { settings, formula, .. } = self.problem;
        layer_source(&[&[cl_file!("conv/words.h"), cl_file!("conv/chunks.h")], files].concat(), settings, formula)
            .define("WIDTH", self.store_width())
            .define("IS_ALIGNED", true)
            .define("FOLD", 1)
            .define("PLANE_RUN", 1)
            .define("TILE_FILTERS", self.tile[1])
            .define("WARP_PIXELS", self.team[0])
            .define("WARP_FILTERS", self.team[1])
            .define("STEP_CHUNKS", self.step)
            .define("WEIGHT_SHIFT", formula.weight_shift())
            .define("TF32_MATH", formula.math == Math::Tf32 && self.instruction.has_matrix_units())
    }

    /// A product's program.
    pub(super) fn product(&self, device: &Properties, files: &[SourceFile], group_size: usize) -> Source {
        let Self { problem: Problem { settings, formula, .. }, instruction, .. } = *self;
        let headers = [cl_file!("common/copy.h"), cl_file!("conv/products.h"), cl_file!("conv/store.h")];
        with_sm80(self.with(&[&headers, files].concat()), device, self.problem)
            .define("GROUP_SIZE", group_size)
            .define("INSTRUCTION", instruction as u32)
            .define("BF16_TAILS", formula.math == Math::Fast && instruction == Instruction::Mma)
            .define("ASYNC_COPY", device.has_async_copy())
            .define("SIGNED_INPUT", formula.has_signed_input())
            .define("SUMS_INPUT", formula.has_weight_zero_points())
            .define("TILE_PIXELS", self.tile[0])
            .define("DILATION_Y", settings.dilations[0])
            .define("DILATION_X", settings.dilations[1])
    }

    /// The call of `cl/conv/pack_chunks.cl`, with its last two arguments. `layer` has its own groups.
    pub(super) fn pack(&self, layer: &Problem, [chunks, steps]: [usize; 2]) -> KernelCall {
        let problem = self.problem;
        let source = with_filter_size(self.with(&[cl_file!("conv/pack_chunks.cl")]), problem.filter_size)
            .define("SLICE_WORDS", 0)
            .define("MERGED_GROUPS", layer.settings.groups / problem.settings.groups);
        let filters = problem.group_filters().next_multiple_of(self.tile[1]) * problem.settings.groups;
        let words = filters.saturating_mul(steps * self.step * CHUNK_BYTES / size_of::<f32>());
        let items = words.saturating_add(if problem.formula.is_float() { 0 } else { problem.filters });
        KernelCall { source: without_activation(source), name: "pack_chunks", items, sizes: vec![chunks, steps] }
    }
}
