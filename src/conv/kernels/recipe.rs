//! Turns a plan into a program and the sizes of its launch.

use super::chunks::{CHUNK_BYTES, Chunks};
use super::implicit_gemm::{Instruction, Tiling};
use super::winograd::{self, Jobs};
use super::{implicit_gemm as matrix, pixels, vectors};
use crate::conv::kernels::plan::Plan;
use crate::conv::layer::activation::Activation;
use crate::conv::layer::arithmetic::Formula;
use crate::conv::layer::geometry::{Border, Geometry, Problem};
use crate::conv::layer::settings::{Layout, Math, PaddingMode, Settings};
use crate::driver::{Source, SourceFile, index_u32};
use crate::{Device, Error, Properties, Result};

/// Values for each work-item that arranges the input: enough to pay for finding its place.
const ITEM_VALUES: usize = 16;

/// What a plan needs, as plain data.
pub(crate) struct Recipe {
    pub(crate) source: Source,
    pub(crate) kernel: &'static str,
    /// As its kernels see the layer.
    pub(crate) geometry: Geometry,
    /// `None` if its work-items share nothing.
    pub(crate) group_size: Option<usize>,
    pub(crate) items: usize,
    /// Lays out the weights, with one work-item for each of the words that it writes.
    pub(crate) packing: Option<Step>,
    /// Copies the input into the scratch before each run.
    pub(crate) arranging: Option<Step>,
    pub(crate) taps: Option<Vec<i32>>,
    /// Floats of room for the kernel's own use.
    pub(crate) scratch: Option<usize>,
    /// The kernel's last arguments.
    pub(crate) counts: Vec<usize>,
}

/// A kernel that prepares for the main one.
pub(crate) struct Step {
    pub(crate) source: Source,
    pub(crate) kernel: &'static str,
    pub(crate) items: usize,
    /// Its last arguments.
    pub(crate) counts: Vec<usize>,
}

/// `pack_filters` in `cl/conv/direct.cl` describes the order.
fn in_panels(problem: &Problem, [set, panel, depth]: [usize; 3], is_transformed: bool) -> Option<Step> {
    Some(Step {
        source: direct_source(problem),
        kernel: "pack_filters",
        items: (problem.filters / set * set.next_multiple_of(panel)).saturating_mul(depth),
        counts: vec![set, panel, depth, is_transformed.into()],
    })
}

fn source(files: &[SourceFile], settings: &Settings, formula: &Formula, types: &[String; 3]) -> Source {
    let headers = [
        cl_file!("common/vector.h"),
        cl_file!("conv/geometry.h"),
        cl_file!("conv/numbers.h"),
        cl_file!("conv/epilogue.h"),
        cl_file!("conv/winograd_points.h"),
        cl_file!("conv/prefetch.h"),
    ];
    Source::built_in(&[&headers, files].concat())
        .define("CHANNELS_LAST", settings.layout == Layout::Nhwc)
        .define("ACTIVATES", settings.activation != Activation::None && formula.is_float())
        .define("ARITHMETIC", formula.kind as u32)
        .define("INPUT", types[0].as_str())
        .define("WEIGHT", types[1].as_str())
        .define("OUTPUT", types[2].as_str())
        .define("HAS_LONG_SUMS", false)
        .define("WIDTH", 1)
        .define("IS_ALIGNED", false)
}

fn with_filter_size(source: Source, [height, width]: [usize; 2]) -> Source {
    source.define("FILTER_SIZE_Y", height).define("FILTER_SIZE_X", width)
}

/// The filters are not known yet; 3 x 3 is the size most likely to be needed again.
pub(crate) fn general_source(settings: &Settings, formula: &Formula, types: &[String; 3]) -> Source {
    with_filter_size(source(&[cl_file!("conv/direct.cl")], settings, formula, types), [3, 3])
}

fn direct_source(problem: &Problem) -> Source {
    let general = general_source(&problem.settings, &problem.formula, &problem.types);
    with_filter_size(general, problem.filter_size).define("HAS_LONG_SUMS", problem.has_long_sums())
}

/// Copies the input with its reflected or replicated border, as `cl/conv/pad.cl` describes.
pub(crate) fn padding(device: &Properties, problem: &Problem, border: &Border) -> Result<Step> {
    let (planes, pixel_step) =
        if problem.channels_last() { (problem.batch, problem.channels) } else { (problem.batch * problem.channels, 1) };
    let (width, [height, columns]) = (device.vector_width::<f32>(), problem.size);
    let items = planes.saturating_mul(height * (columns * pixel_step).div_ceil(width));
    let items = index_u32(items, "the number of vectors in the padded batch")? as usize;
    Ok(Step {
        source: Source::built_in(&[cl_file!("common/vector.h"), cl_file!("conv/pad.cl")])
            .define("WIDTH", width)
            .define("INPUT", problem.types[0].as_str())
            .define("BITS", ["uchar", "ushort", "uint"][problem.formula.input_bytes.ilog2() as usize])
            .define("REFLECTS", problem.settings.padding_mode == PaddingMode::Reflect),
        kernel: "pad_input",
        items,
        counts: [[items, pixel_step], border.size, problem.size, [border.pads[0], border.pads[1]]].concat(),
    })
}

impl Recipe {
    pub(crate) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let (settings, filters) = (&problem.settings, problem.filters);
        let any_size = |file| source(&[file], settings, &problem.formula, &problem.types);
        let specialise = |file| with_filter_size(any_size(file), problem.filter_size);
        let unsuited = || Error::Unsupported(format!("plan `{plan}` does not suit this convolution"));
        ensure_supported!(
            problem.formula.math != Math::Exact || !matches!(plan, Plan::Winograd { .. }),
            "plan `{plan}` needs floats and `Math::Fast`, since it is less accurate than a plain sum"
        );
        plan.suits(device.properties(), problem).then_some(()).ok_or_else(unsuited)?;

        let direct = Self {
            source: direct_source(problem),
            kernel: "convolve_direct",
            geometry: problem.geometry(),
            group_size: None,
            items: problem.pixels() * filters,
            packing: None,
            arranging: None,
            taps: None,
            scratch: None,
            counts: Vec::new(),
        };
        let by_taps = || in_panels(problem, [filters, filters, problem.taps()], false);
        let for_patches = |file, width: usize, rows: usize| {
            specialise(file)
                .define("WIDTH", width)
                .define("IS_ALIGNED", true)
                .define("ROWS", rows)
                .define("STRIDE_Y", settings.strides[0])
                .define("STRIDE_X", settings.strides[1])
                .define("DILATION_Y", settings.dilations[0])
                .define("DILATION_X", settings.dilations[1])
        };
        let along_rows = |file, width: usize| {
            source(&[cl_file!("conv/strided.h"), file], settings, &problem.formula, &problem.types)
                .define("WIDTH", width)
                .define("STRIDE_X", settings.strides[1])
        };
        let patches = |[rows, columns]: [usize; 2], planes: usize| {
            let each = problem.out_size[0].div_ceil(rows) * problem.out_size[1].div_ceil(columns);
            index_u32(problem.batch * each * planes, "the number of patches").map(|count| count as usize)
        };
        Ok(match *plan {
            Plan::Direct => direct,
            Plan::Matrix { tile, team, chunks, stages, split, instruction } => {
                let merged = matrix::merged_groups(device.properties(), problem, instruction);
                let (problem, tiling) = (&problem.merged(merged), Tiling { tile, team, chunks, stages, split });
                let view = Chunks::of(device.properties(), problem).ok_or_else(unsuited)?;
                Self::matrix(device, (problem, merged), view, tiling, instruction)
            }
            Plan::Tiles { tile, item, depth } => {
                let pack = if problem.group_channels().is_multiple_of(4) { 4 } else { 1 };
                let (steps, group_size) = (problem.depth().div_ceil(depth), tile[0] / item[0] * (tile[1] / item[1]));
                Self {
                    // The table of taps stands in for the filter's size, so one program serves them all.
                    source: any_size(cl_file!("conv/tiles.cl"))
                        .define("WIDTH", 4)
                        .define("IS_ALIGNED", true)
                        .define("TILE_PIXELS", tile[0])
                        .define("TILE_FILTERS", tile[1])
                        .define("TILE_DEPTH", depth)
                        .define("ITEM_PIXELS", item[0])
                        .define("ITEM_FILTERS", item[1])
                        .define("PACK", pack),
                    kernel: "convolve_tiles",
                    group_size: Some(group_size),
                    items: problem.work_groups(tile).saturating_mul(group_size),
                    packing: in_panels(problem, [problem.group_filters(), tile[1], steps * depth], false),
                    // The kernel reads one step ahead.
                    taps: Some(problem.tap_table(pack, (steps + 1) * depth / pack)),
                    counts: vec![steps],
                    ..direct
                }
            }
            Plan::Vectors { width, vectors, pixels } => {
                let items = vectors::Items::new(device.properties(), problem, width * vectors, pixels);
                Self {
                    source: any_size(cl_file!("conv/vectors.cl"))
                        .define("WIDTH", width)
                        .define("VECTORS", vectors)
                        .define("PIXELS", pixels)
                        .define("CHUNK", vectors::CHUNK)
                        .define("ITEM_TILES", items.most_tiles),
                    kernel: "convolve_vectors",
                    group_size: Some(1),
                    items: items.count,
                    packing: in_panels(problem, [problem.group_filters(), width * vectors, problem.depth()], false),
                    counts: vec![problem.filter_size[0], problem.filter_size[1], items.tiles],
                    ..direct
                }
            }
            Plan::Pixels { width, vectors, filters } => {
                let items = pixels::Items::new(device.properties(), problem, width, vectors, filters);
                Self {
                    source: along_rows(cl_file!("conv/pixels.cl"), width)
                        .define("VECTORS", vectors)
                        .define("FILTERS", filters)
                        .define("CHUNK", items.chunk)
                        .define("ITEM_PANELS", items.most_panels),
                    kernel: "convolve_pixels",
                    geometry: problem.flattened().geometry(),
                    group_size: Some(1),
                    items: items.count,
                    packing: in_panels(problem, [problem.group_filters(), filters, problem.depth()], false),
                    counts: vec![problem.filter_size[0], problem.filter_size[1], items.panels],
                    ..direct
                }
            }
            Plan::Winograd { width, vectors } => {
                let jobs = Jobs::new(device.properties(), problem, width, vectors);
                Self {
                    source: any_size(cl_file!("conv/winograd.cl"))
                        .define("WIDTH", width)
                        .define("VECTORS", vectors)
                        .define("AT_ONCE", winograd::AT_ONCE),
                    kernel: "convolve_winograd",
                    group_size: Some(1),
                    items: jobs.items,
                    packing: in_panels(
                        problem,
                        [problem.group_filters(), width * vectors, winograd::POINTS * problem.group_channels()],
                        true,
                    ),
                    scratch: Some(jobs.items * jobs.scratch),
                    counts: vec![jobs.tiles, jobs.panels, jobs.chunk],
                    ..direct
                }
            }
            Plan::Depthwise { width, patch } => Self {
                source: for_patches(cl_file!("conv/depthwise.cl"), width, patch[0]).define("COLUMNS", patch[1]),
                kernel: "convolve_depthwise",
                items: patches(patch, filters / width)?,
                packing: by_taps(),
                ..direct
            },
            Plan::DepthwisePlanes { width, rows } => Self {
                source: for_patches(cl_file!("conv/depthwise_planes.cl"), width, rows)
                    .define("SKIPPED", problem.pads[1].wrapping_neg() % width),
                kernel: "convolve_depthwise_planes",
                items: patches([rows, width], filters)?,
                packing: by_taps(),
                ..direct
            },
            Plan::DepthwiseRows { width } => Self {
                source: with_filter_size(along_rows(cl_file!("conv/depthwise_rows.cl"), width), problem.filter_size),
                kernel: "convolve_depthwise_rows",
                group_size: Some(1),
                items: problem.batch * filters,
                packing: by_taps(),
                ..direct
            },
        })
    }

    /// Each of the problem's groups is `merged` of the layer's.
    fn matrix(
        device: &Device,
        (problem, merged): (&Problem, usize),
        view: Chunks,
        tiling: Tiling,
        instruction: Instruction,
    ) -> Self {
        let (Problem { settings, formula, .. }, Tiling { tile, team, chunks, stages, split }) = (problem, tiling);
        let shared = |files: &[SourceFile]| {
            source(&[&[cl_file!("conv/chunks.h")], files].concat(), settings, formula, &problem.types)
                .define("WIDTH", tiling.run(problem))
                .define("IS_ALIGNED", true)
                .define("ARRANGED", view.is_arranged)
                .define("FOLD", view.fold)
                .define("PLANE_RUN", view.plane_run)
                .define("FOLDED_CHANNELS", if view.fold > 1 { problem.group_channels() } else { 1 })
                .define("TILE_FILTERS", tile[1])
                .define("TEAM_PIXELS", team[0])
                .define("TEAM_FILTERS", team[1])
                .define("STEP_CHUNKS", chunks)
                .define("WEIGHT_SHIFT", formula.weight_shift())
                .define("ROUNDS", formula.math == Math::Tf32 && instruction == Instruction::Mma)
        };
        let item_chunks = if view.fold > 1 { view.per_pixel } else { ITEM_VALUES * formula.input_bytes / CHUNK_BYTES };
        let preparing = with_filter_size(shared(&[cl_file!("conv/arrange.cl")]), problem.filter_size)
            .define("ITEM_CHUNKS", item_chunks)
            .define("MERGED", merged);
        let (steps, panels) =
            (view.depth.div_ceil(chunks), problem.group_filters().div_ceil(tile[1]) * settings.groups);
        let words = (panels * tile[1]).saturating_mul(steps * chunks * CHUNK_BYTES / size_of::<f32>());
        Self {
            source: shared(&[
                cl_file!("common/copy.h"),
                cl_file!("conv/gather.h"),
                cl_file!("conv/products.h"),
                cl_file!("conv/store.h"),
                cl_file!("conv/implicit_gemm.cl"),
            ])
            .define("INSTRUCTION", instruction as u32)
            .define("SHORT_TAILS", formula.math == Math::Fast && instruction == Instruction::Mma)
            .define("ASYNC_COPY", device.properties().has_async_copy())
            .define("SIGNED_INPUT", formula.ranges.is_some_and(|[inputs, _]| inputs[0] < 0))
            .define("SUMS_PIXELS", formula.has_weight_zero_points())
            .define("TILE_PIXELS", tile[0])
            .define("STAGES", stages)
            .define("SPLIT", split)
            .define("DILATION_Y", settings.dilations[0])
            .define("DILATION_X", settings.dilations[1]),
            kernel: "convolve_matrix",
            geometry: problem.geometry(),
            group_size: Some(tiling.group_size()),
            items: problem.work_groups(tile).saturating_mul(tiling.group_size()),
            packing: Some(Step {
                source: preparing.clone(),
                kernel: "pack_chunks",
                items: words.saturating_add(if formula.is_float() { 0 } else { problem.filters }),
                counts: vec![view.per_pixel, steps],
            }),
            arranging: view.is_arranged.then(|| Step {
                source: preparing,
                kernel: "arrange_input",
                items: view.total / view.per_pixel * view.per_pixel.div_ceil(item_chunks),
                counts: vec![view.per_pixel],
            }),
            taps: None,
            scratch: Some(if view.is_arranged { view.total * CHUNK_BYTES / size_of::<f32>() } else { 0 }),
            counts: vec![view.per_pixel, steps, problem.filter_size[0], problem.filter_size[1] / view.fold],
        }
    }
}
