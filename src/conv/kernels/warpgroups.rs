//! `cl/conv/warpgroups.cl`: the matrix product of [`Plan::Warpgroups`], for Hopper's `wgmma`.

use super::arrange::{CHUNK_BYTES, Chunks};
use super::implicit_gemm::{ChunkKernel, Tiling, chunk_recipe, merge_groups};
use super::plan::{Instruction, Plan};
use super::recipe::Recipe;
use crate::Properties;
use crate::conv::layer::formula::{Kind, Math};
use crate::conv::layer::geometry::Problem;

/// The instruction multiplies this many pixels, by rows of this many chunks.
const WARPGROUP_PIXELS: usize = 64;
const STEP_CHUNKS: usize = 8;
const ROW_BYTES: usize = STEP_CHUNKS * CHUNK_BYTES;
/// The filters that a warp stores at a time. A work-item then has 16 adjacent ones, which fill a vector of bytes.
const SLAB: usize = 64;
/// What a compute unit has, although the driver reports 48 KiB, and what the driver keeps of it for each work-group.
const UNIT_BYTES: usize = 228 << 10;
const RESERVED_BYTES: usize = 1152;
const UNIT_REGISTERS: usize = 1 << 16;

/// The sizes of [`Plan::Warpgroups`].
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub(crate) tile: [usize; 2],
    pub(crate) stages: usize,
    pub(crate) has_patch: bool,
}

/// The sizes of `cl/conv/patch.h`.
struct Patch {
    rows: usize,
    count: usize,
    taps_per_step: usize,
}

impl Sizes {
    fn group_size(&self) -> usize {
        2 * self.tile[0]
    }

    /// `None` if the layer or the number of stages allows no patch.
    fn patch(&self, problem: &Problem, input: &Chunks) -> Option<Patch> {
        let Problem { size: [height, width], out_size: [out_height, out_width], filter_size, settings, .. } = *problem;
        // Then a later output has a later input under it.
        let ascends = settings.strides == [1; 2] && out_height <= height && out_width <= width;
        let has_slices = input.fold == 1 && (input.per_pixel == 4 || input.per_pixel.is_multiple_of(STEP_CHUNKS));
        let count = input.per_pixel.div_ceil(STEP_CHUNKS).min(2);
        if !(ascends && has_slices && problem.taps() > 1 && (count == 1 || self.stages <= problem.taps() + 2)) {
            return None;
        }
        // From one output to the next the input moves by a pixel, and further at the end of a row or of an image.
        let moves = self.tile[0] - 1;
        let skipped = moves.div_ceil(out_width) * (width - out_width)
            + moves.div_ceil(out_height * out_width) * (height - out_height) * width;
        let reach = (filter_size[0] - 1) * settings.dilations[0] * width + (filter_size[1] - 1) * settings.dilations[1];
        // Rounded, so that similar layers share a program.
        let rows = (moves + skipped + reach + 1).next_multiple_of(16);
        Some(Patch { rows, count, taps_per_step: if input.per_pixel == 4 { 2 } else { 1 } })
    }

    /// `None` if the kernel cannot take these sizes.
    fn local_bytes(&self, problem: &Problem, input: &Chunks) -> Option<usize> {
        let Self { tile: [pixels, filters], stages, has_patch } = *self;
        let is_valid = [64, 128, 192, 256].contains(&pixels)
            && [16, 64, 128, 256].contains(&filters)
            && (3..=8).contains(&stages)
            // The sums take half of the registers.
            && pixels * filters <= 1 << 15;
        let pixel_rows = match is_valid.then_some(has_patch)? {
            true => self.patch(problem, input).map(|patch| patch.count * patch.rows + 1)?,
            false => stages * pixels,
        };
        // The last row counts the filters' bytes as they arrive.
        Some((stages * filters + pixel_rows + 1) * ROW_BYTES)
    }

    fn fits(&self, device: &Properties, problem: &Problem, input: &Chunks, instruction: Instruction) -> bool {
        let (formula, is_portable) = (&problem.formula, instruction == Instruction::Portable);
        // The instruction rounds `f32`, and has no column to spare for the sum of the input.
        let has_types = formula.kind != Kind::Single || formula.math == Math::Tf32;
        let runs = instruction == Instruction::Wgmma && device.is_hopper() && has_types && self.tile[1] >= SLAB;
        let most_bytes = if is_portable { device.usable_local_bytes() } else { UNIT_BYTES - RESERVED_BYTES };
        (runs || is_portable)
            && !formula.has_weight_zero_points()
            && self.local_bytes(problem, input).is_some_and(|bytes| bytes <= most_bytes)
            && self.group_size() <= device.max_group_size
            && problem.packing_fits(self.tile[1], 4 * input.depth.next_multiple_of(STEP_CHUNKS))
    }

    /// The work-groups that share one of Hopper's compute units. A work-item needs its sums and about 50 registers
    /// more.
    fn resident(&self, problem: &Problem, input: &Chunks) -> usize {
        let by_memory = self.local_bytes(problem, input).map_or(1, |bytes| UNIT_BYTES / (bytes + RESERVED_BYTES));
        by_memory.min(UNIT_REGISTERS / (self.group_size() * (self.tile[1] * 3 / 4 + 32))).clamp(1, 4)
    }

    fn plan(self, instruction: Instruction) -> Plan {
        Plan::Warpgroups { tile: self.tile, stages: self.stages, has_patch: self.has_patch, instruction }
    }
}

const TILES: [[usize; 2]; 9] =
    [[192, 128], [128, 128], [256, 128], [128, 256], [64, 256], [64, 128], [256, 64], [192, 64], [128, 64]];

pub(crate) fn plans(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let problem = &merge_groups(device, problem, Instruction::Wgmma);
    let Some(input) = Chunks::of(device, problem) else { return Vec::new() };
    let mut plans = Vec::new();
    for has_patch in [true, false] {
        for tile in TILES.into_iter().filter(|tile| tile[1] <= problem.group_filters().next_multiple_of(SLAB)) {
            let mut all = Vec::from([6, 5, 4, 3].map(|stages| Sizes { tile, stages, has_patch }));
            all.retain(|sizes| sizes.fits(device, problem, &input, Instruction::Wgmma));
            // The deepest ring for each number of work-groups that can share a compute unit.
            all.dedup_by_key(|sizes| sizes.resident(problem, &input));
            plans.extend(all);
        }
    }
    plans.into_iter().map(|sizes: Sizes| sizes.plan(Instruction::Wgmma)).collect()
}

/// Plans in portable code, with which any device can test the kernel's copies and barriers.
pub(crate) fn twins(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let problem = &merge_groups(device, problem, Instruction::Portable);
    let Some(input) = Chunks::of(device, problem) else { return Vec::new() };
    let twin = |has_patch| {
        let all = [([192, 128], 4), ([64, 16], 3)].map(|(tile, stages)| Sizes { tile, stages, has_patch });
        all.into_iter().find(|sizes| sizes.fits(device, problem, &input, Instruction::Portable))
    };
    [true, false].into_iter().filter_map(twin).map(|sizes| sizes.plan(Instruction::Portable)).collect()
}

pub(crate) fn recipe(device: &Properties, layer: &Problem, sizes: Sizes, instruction: Instruction) -> Option<Recipe> {
    let problem = &merge_groups(device, layer, instruction);
    let input = Chunks::of(device, problem).filter(|input| sizes.fits(device, problem, input, instruction))?;
    let Sizes { tile, stages, has_patch } = sizes;
    let tiling =
        Tiling { tile, team: [WARPGROUP_PIXELS / 4, tile[1].min(SLAB)], chunks: STEP_CHUNKS, stages, split: 1 };
    let pixels = if has_patch { cl_file!("conv/patch.h") } else { cl_file!("conv/stages.h") };
    let files = &[cl_file!("conv/wgmma.h"), cl_file!("conv/filter_ring.h"), pixels, cl_file!("conv/warpgroups.cl")];
    let kernel = ChunkKernel { files, name: "convolve_warpgroups", group_size: sizes.group_size(), is_swizzled: true };
    let mut recipe = chunk_recipe(device, [layer, problem], &input, (tiling, instruction), kernel);
    let mut source = recipe.convolve.source;
    if let Some(Patch { rows, count, taps_per_step }) = sizes.patch(problem, &input).filter(|_| has_patch) {
        source = source.define("PATCH_ROWS", rows).define("PATCHES", count).define("TAPS_PER_STEP", taps_per_step);
    }
    recipe.convolve.source =
        if instruction == Instruction::Wgmma { source.for_hopper(sizes.resident(problem, &input)) } else { source };
    Some(recipe)
}
