//! `cl/conv/warpgroups.cl`: the matrix product of [`Plan::Warpgroups`], for Hopper's `wgmma`.

use super::arrange::CHUNK_BYTES;
use super::chunk_source::{ChunkSource, merge_groups};
use super::patch::{Patch, SLICES, STEP_CHUNKS, pixel_bytes};
use super::plan::{Instruction, Plan};
use super::recipe::{KernelCall, Recipe, with_filter_size};
use crate::Properties;
use crate::conv::layer::formula::{Kind, Math};
use crate::conv::layer::geometry::Problem;

/// The instruction multiplies this many pixels, on this many work-items.
const WARPGROUP_PIXELS: usize = 64;
const WARPGROUP_ITEMS: usize = 128;
/// The filters that a warp stores at a time. A work-item then has 16 adjacent ones, which fill a vector of bytes.
const SLAB: usize = 64;
/// A work-group's local memory, although the driver reports 48 KiB. What it leaves is the L1 cache, and loads into
/// registers need that while they are in flight.
const LOCAL_BYTES: usize = 225 << 10;
const LOCAL_BYTES_WITH_LOADS: usize = 193 << 10;
const MOST_SLOTS: usize = 12;

/// The sizes of [`Plan::Warpgroups`].
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub(crate) tile: [usize; 2],
    pub(crate) chunks: usize,
    pub(crate) stages: usize,
    pub(crate) patches: usize,
    pub(crate) shares_patch: bool,
}

impl Sizes {
    fn group_size(&self, instruction: Instruction) -> usize {
        WARPGROUP_ITEMS * (self.tile[0] / WARPGROUP_PIXELS + usize::from(instruction == Instruction::Wgmma))
    }

    fn stage_bytes(&self) -> usize {
        self.tile[1] * STEP_CHUNKS * CHUNK_BYTES
    }

    fn local_bytes(&self, patch: &Patch) -> usize {
        let rest = (STEP_CHUNKS + self.stages + self.patches) * CHUNK_BYTES;
        self.stages * self.stage_bytes() + self.patches * patch.bytes() + rest
    }

    /// `None` if the device cannot run the layer with these sizes.
    fn patch(&self, device: &Properties, problem: &Problem, instruction: Instruction) -> Option<Patch> {
        let (Self { tile: [pixels, filters], stages, patches, .. }, formula) = (*self, &problem.formula);
        // The instruction rounds `f32`, and has no column to spare for the sum of the input.
        let has_types = formula.kind != Kind::Single || formula.math == Math::Tf32;
        let most_bytes = match instruction {
            Instruction::Portable => device.usable_local_bytes(),
            Instruction::Wgmma if device.is_hopper() && has_types && filters >= SLAB => LOCAL_BYTES,
            _ => return None,
        };
        let is_valid = [64, 128, 192, 256].contains(&pixels)
            && [16, 64, 128, 256].contains(&filters)
            && (2..=MOST_SLOTS).contains(&stages)
            && (1..=MOST_SLOTS).contains(&patches)
            // The sums must leave registers for all else.
            && (pixels + WARPGROUP_PIXELS) * (filters + 96) <= 192 * 352
            && problem.work_groups(self.tile) < 1 << 31
            && self.group_size(instruction) <= device.max_group_size
            && !formula.has_weight_zero_points()
            && formula.input_holds_zero_point();
        Patch::new(problem, is_valid.then_some(pixels)?, self.chunks, self.shares_patch).filter(|patch| {
            self.local_bytes(patch) <= most_bytes
                && problem.packing_fits(filters, 4 * STEP_CHUNKS * patch.steps() * patch.count(problem))
        })
    }

    fn panels(&self, problem: &Problem) -> usize {
        problem.group_filters().div_ceil(self.tile[1]) * problem.settings.groups
    }

    /// The work-groups, and whether each can keep its filters. A few may be left out so that it can.
    fn launch(&self, device: &Properties, problem: &Problem, patch: &Patch) -> (usize, bool) {
        let tiles = problem.work_groups(self.tile);
        let most = tiles.min(device.compute_units.max(1));
        let fewer = most - most % self.panels(problem);
        let keeps = patch.steps() * patch.count(problem) <= self.stages
            && fewer > 0
            && 20 * tiles.div_ceil(fewer) <= 21 * tiles.div_ceil(most);
        (if keeps { fewer } else { most }, keeps)
    }

    /// With rings that fill local memory, and cover about the same time.
    fn with_rings(mut self, problem: &Problem) -> Option<Self> {
        let patch = Patch::new(problem, self.tile[0], self.chunks, self.shares_patch)?;
        let budget = if patch.is_copied_asynchronously(problem) { LOCAL_BYTES } else { LOCAL_BYTES_WITH_LOADS };
        let steps = patch.steps() * patch.count(problem);
        (self.stages, self.patches) = (3, 2);
        loop {
            // A ring that holds all the filters is filled only once.
            let wants_stage = self.stages < steps.min(MOST_SLOTS);
            let with_stage = wants_stage.then_some(Self { stages: self.stages + 1, ..self });
            let with_patch = (self.patches < 8).then_some(Self { patches: self.patches + 1, ..self });
            let is_stage_next = self.stages <= (self.patches - 1) * patch.steps();
            let options = if is_stage_next { [with_stage, with_patch] } else { [with_patch, with_stage] };
            match options.into_iter().flatten().find(|larger| larger.local_bytes(&patch) <= budget) {
                Some(larger) => self = larger,
                None => return Some(self),
            }
        }
    }

    /// The time in microseconds, with constants in cycles that were fitted to an H100. A tile is bound by its products
    /// or by its copies, and one warpgroup alone cannot keep the matrix units busy.
    fn estimate(&self, device: &Properties, problem: &Problem, patch: &Patch) -> f64 {
        let (warpgroups, filters) = ((self.tile[0] / WARPGROUP_PIXELS) as f64, self.tile[1] as f64);
        let (count, (groups, keeps_filters)) = (patch.count(problem), self.launch(device, problem, patch));
        let instruction = (warpgroups * (25.0 + 0.42 * filters)).max(47.0 + 0.42 * filters);
        let products = (count * patch.depth().div_ceil(2)) as f64 * instruction;
        let fetch = match patch.padded {
            // Loads from NCHW come in whole rounds.
            None if !problem.channels_last() => 0.1 * patch.bytes().next_multiple_of(24 << 10) as f64,
            None if patch.slices > 1 && self.chunks < STEP_CHUNKS => 0.05 * patch.bytes() as f64,
            _ => 0.036 * patch.bytes() as f64,
        };
        let filter_bytes = if keeps_filters { 0 } else { count * patch.steps() * self.stage_bytes() };
        let copies = count as f64 * (100.0 + fetch) + 0.0074 * filter_bytes as f64;
        // Bytes go to NCHW two at a time, and that is slower still with few registers to spare.
        let has_byte_planes = !problem.channels_last() && problem.formula.output_bytes == 1;
        let is_large = self.tile.iter().any(|&side| side > 128);
        let slowdown = match (has_byte_planes, is_large) {
            (false, _) => 1.0,
            (true, false) => 2.0,
            (true, true) => 4.0,
        };
        let stores = slowdown * filters / SLAB as f64 * (550.0 + 700.0 * warpgroups);
        let waves = problem.work_groups(self.tile).div_ceil(groups) as f64;
        (3000.0 + waves * (products.max(copies) + stores) + 0.02 * patch.bytes() as f64) / 1800.0
    }

    fn plan(self, instruction: Instruction) -> Plan {
        let Self { tile, chunks, stages, patches, shares_patch } = self;
        Plan::Warpgroups { tile, chunks, stages, patches, shares_patch, instruction }
    }
}

const TILES: [[usize; 2]; 9] =
    [[192, 128], [128, 128], [128, 256], [64, 256], [64, 128], [256, 64], [192, 64], [128, 64], [64, 64]];

/// The slices, from the one that pads the depth least.
fn slices(problem: &Problem, shares_patch: bool) -> [usize; 6] {
    let (mut all, taps) = (SLICES, if shares_patch { problem.taps() } else { 1 });
    let per_pixel = pixel_bytes(problem).div_ceil(CHUNK_BYTES);
    all.sort_by_key(|&chunks| per_pixel.div_ceil(chunks) * (taps * chunks).div_ceil(STEP_CHUNKS));
    all
}

/// The plans that the device can run, each after an estimate of its microseconds.
pub(crate) fn plans(device: &Properties, problem: &Problem) -> Vec<(f64, Plan)> {
    let (problem, mut found) = (&merge_groups(device, problem, Instruction::Wgmma), Vec::new());
    for shares_patch in [true, false] {
        for tile in TILES.into_iter().filter(|tile| tile[1] <= problem.group_filters().next_multiple_of(SLAB)) {
            found.extend(slices(problem, shares_patch).into_iter().find_map(|chunks| {
                let sizes = Sizes { tile, chunks, stages: 0, patches: 0, shares_patch }.with_rings(problem)?;
                let patch = sizes.patch(device, problem, Instruction::Wgmma)?;
                Some((sizes.estimate(device, problem, &patch), sizes.plan(Instruction::Wgmma)))
            }));
        }
    }
    found
}

/// Plans in portable code, with which any device can test the kernel's copies and addresses.
pub(crate) fn twins(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let problem = &merge_groups(device, problem, Instruction::Portable);
    let twin = |shares_patch| {
        let with_slices = |(tile, stages, patches)| {
            slices(problem, shares_patch).map(|chunks| Sizes { tile, chunks, stages, patches, shares_patch })
        };
        let mut all = [([192, 128], 4, 2), ([64, 16], 2, 1)].into_iter().flat_map(with_slices);
        all.find(|sizes| sizes.patch(device, problem, Instruction::Portable).is_some())
    };
    [true, false].into_iter().filter_map(twin).map(|sizes| sizes.plan(Instruction::Portable)).collect()
}

pub(crate) fn recipe(device: &Properties, layer: &Problem, sizes: Sizes, instruction: Instruction) -> Option<Recipe> {
    let problem = &merge_groups(device, layer, instruction);
    let (patch, tile, group_size) =
        (sizes.patch(device, problem, instruction)?, sizes.tile, sizes.group_size(instruction));
    let shared = ChunkSource { problem, instruction, tile, team: [16, tile[1].min(SLAB)], step: STEP_CHUNKS };
    let mut pack = shared.pack(layer, [patch.steps() * STEP_CHUNKS, patch.steps() * patch.count(problem)]);
    pack.source = pack.source.define("SLICE_WORDS", patch.words).define("PATCH_TAPS", patch.taps[0] * patch.taps[1]);
    let files = [
        cl_file!("conv/work.h"),
        cl_file!("conv/ring.h"),
        cl_file!("conv/patch.h"),
        cl_file!("conv/fetch_patch.h"),
        cl_file!("conv/wgmma.h"),
        cl_file!("conv/prefetch_terms.h"),
        cl_file!("conv/warpgroups.cl"),
    ];
    let (groups, keeps_filters) = sizes.launch(device, problem, &patch);
    let mut source = with_filter_size(shared.product(device, &files, group_size), problem.filter_size)
        .define("STAGES", sizes.stages)
        .define("PATCHES", sizes.patches)
        .define("SHARES_PATCH", sizes.shares_patch)
        .define("IS_POINTWISE", patch.is_pointwise)
        .define("IS_THIN", patch.padded.is_some())
        .define("KEEPS_FILTERS", keeps_filters)
        .define("PLANE_RUN", patch.plane_run)
        .define("PATCH_ROWS", patch.rows)
        .define("SLICE_WORDS", patch.words)
        .define("HAS_SHORT_SLICE", !pixel_bytes(problem).is_multiple_of(4 * patch.words))
        .define("STRIDE_X", problem.settings.strides[1]);
    if let Some(([height, width], left)) = patch.padded {
        source = source.define("THIN_CHANNELS", problem.channels).define("PADDED_LEFT", left);
        source = source.define("PADDED_HEIGHT", height).define("PADDED_WIDTH", width);
    }
    let source = if instruction == Instruction::Wgmma { source.for_hopper() } else { source };
    let ([height, width], [out_height, out_width], panels) = (problem.size, problem.out_size, sizes.panels(problem));
    let divisors = [panels, panels / problem.settings.groups, height * width, out_height * out_width, out_width];
    let sizes = divisors.into_iter().flat_map(divisor).chain([problem.work_groups(tile), patch.slices]).collect();
    let convolve = KernelCall { source, name: "convolve_warpgroups", items: groups * group_size, sizes };
    Some(Recipe::new(problem, convolve, Some(group_size), Some(pack)))
}

/// A `Divisor` of `cl/conv/work.h`. Its factor has 32 bits.
fn divisor(value: usize) -> [usize; 3] {
    let shift = value.next_power_of_two().ilog2();
    [value, ((1u64 << (31 + shift)) / value as u64 + 1) as usize, shift as usize]
}
