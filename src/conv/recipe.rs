//! Turns a plan into a program and the sizes of its launch.

use super::arithmetic::Formula;
use super::geometry::Problem;
use super::settings::Settings;
use super::winograd::{self, Jobs};
use super::{Activation, Layout, Plan};
use crate::driver::{Source, SourceFile, index_u32};
use crate::{Device, Result};

/// Tiles of pixels for each CPU work-item: enough to pay for fetching its filters, few enough to share out evenly.
const ITEM_TILES: usize = 16;

/// What a plan needs, as plain data.
pub(super) struct Recipe {
    pub(super) source: Source,
    pub(super) kernel: &'static str,
    pub(super) group_size: usize,
    pub(super) items: usize,
    pub(super) packing: Option<[usize; 3]>,
    pub(super) taps: Option<Vec<i32>>,
    /// Floats of room for the kernel's own use.
    pub(super) scratch: Option<usize>,
    /// The kernel's last arguments.
    pub(super) counts: Vec<usize>,
}

fn source(file: SourceFile, settings: &Settings, formula: &Formula, types: &[String; 3]) -> Source {
    Source::built_in(&[
        cl_file!("common/vector.h"),
        cl_file!("conv/geometry.h"),
        cl_file!("conv/numbers.h"),
        cl_file!("conv/points.h"),
        file,
    ])
    .define("CHANNELS_LAST", settings.layout == Layout::Nhwc)
    .define("ACTIVATES", settings.activation != Activation::None && formula.is_float())
    .define("ARITHMETIC", formula.kind as u32)
    .define("INPUT", types[0].as_str())
    .define("WEIGHT", types[1].as_str())
    .define("OUTPUT", types[2].as_str())
    .define("HAS_LONG_SUMS", false)
    .define("WIDTH", 1)
}

fn with_filter_size(source: Source, [height, width]: [usize; 2]) -> Source {
    source.define("FILTER_SIZE_Y", height).define("FILTER_SIZE_X", width)
}

/// The filters are not known yet; 3 x 3 is the size most likely to be needed again.
pub(super) fn general_source(settings: &Settings, formula: &Formula, types: &[String; 3]) -> Source {
    with_filter_size(source(cl_file!("conv/direct.cl"), settings, formula, types), [3, 3])
}

pub(super) fn direct_source(problem: &Problem) -> Source {
    let general = general_source(&problem.settings, &problem.formula, &problem.types);
    with_filter_size(general, problem.filter_size).define("HAS_LONG_SUMS", problem.has_long_sums)
}

impl Recipe {
    pub(super) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let (settings, filters) = (&problem.settings, problem.filters);
        let any_size = |file| source(file, settings, &problem.formula, &problem.types);
        let specialise = |file| with_filter_size(any_size(file), problem.filter_size);
        let panels = |panel: usize| problem.group_filters().div_ceil(panel) * settings.groups;
        let is_depthwise = problem.group_channels() == 1;
        let is_width = |width| [1, 2, 4, 8, 16].contains(&width);
        let suits = match *plan {
            Plan::Direct => true,
            _ if problem.is_empty() || problem.has_long_sums => false,
            Plan::Tiles { tile, item, depth } => super::plan::is_tiling(tile, item, depth),
            Plan::Vectors { width, vectors, pixels } => {
                is_width(width) && (1..=64).contains(&vectors.saturating_mul(pixels))
            }
            Plan::Winograd { width, vectors } => {
                is_width(width) && (1..=8).contains(&vectors) && winograd::suits(problem)
            }
            Plan::Depthwise { width, patch } => {
                let by_channels =
                    problem.channels_last() && problem.group_filters() == 1 && filters.is_multiple_of(width);
                is_depthwise
                    && is_width(width)
                    && (width == 1 || by_channels)
                    && super::plan::patch_fits(problem, patch)
            }
            Plan::DepthwiseRows { width } => is_depthwise && is_width(width) && width >= 4 && !problem.channels_last(),
        };
        ensure_supported!(suits, "plan `{plan}` does not suit this convolution");

        let direct = Self {
            source: direct_source(problem),
            kernel: "convolve_direct",
            group_size: device.properties().group_size(128),
            items: problem.pixels() * filters,
            packing: None,
            taps: None,
            scratch: None,
            counts: Vec::new(),
        };
        let by_taps = Some([filters, filters, problem.taps()]);
        Ok(match *plan {
            Plan::Direct => direct,
            Plan::Tiles { tile, item, depth } => {
                let pack = if problem.group_channels().is_multiple_of(4) { 4 } else { 1 };
                let (steps, group_size) = (problem.depth().div_ceil(depth), tile[0] / item[0] * (tile[1] / item[1]));
                Self {
                    // The table of taps stands in for the filter's size, so one program serves them all.
                    source: any_size(cl_file!("conv/tiles.cl"))
                        .define("WIDTH", 4)
                        .define("TILE_PIXELS", tile[0])
                        .define("TILE_FILTERS", tile[1])
                        .define("TILE_DEPTH", depth)
                        .define("ITEM_PIXELS", item[0])
                        .define("ITEM_FILTERS", item[1])
                        .define("PACK", pack),
                    kernel: "convolve_tiles",
                    group_size,
                    items: (problem.pixels().div_ceil(tile[0]) * panels(tile[1])).saturating_mul(group_size),
                    packing: Some([problem.group_filters(), tile[1], steps * depth]),
                    // The kernel reads one step ahead.
                    taps: Some(problem.tap_table(pack, (steps + 1) * depth / pack)),
                    counts: vec![steps],
                    ..direct
                }
            }
            Plan::Vectors { width, vectors, pixels } => Self {
                source: specialise(cl_file!("conv/vectors.cl"))
                    .define("WIDTH", width)
                    .define("VECTORS", vectors)
                    .define("PIXELS", pixels)
                    .define("ITEM_TILES", ITEM_TILES),
                kernel: "convolve_vectors",
                group_size: 1,
                items: problem.pixels().div_ceil(ITEM_TILES * pixels) * panels(width * vectors),
                packing: Some([problem.group_filters(), width * vectors, problem.depth()]),
                taps: Some(problem.tap_table(1, problem.depth())),
                ..direct
            },
            Plan::Winograd { width, vectors } => {
                let jobs = Jobs::new(device.properties(), problem, width, vectors);
                Self {
                    source: any_size(cl_file!("conv/winograd.cl"))
                        .define("WIDTH", width)
                        .define("VECTORS", vectors)
                        .define("CHUNK", winograd::CHUNK)
                        .define("AT_ONCE", winograd::AT_ONCE),
                    kernel: "convolve_winograd",
                    group_size: 1,
                    items: jobs.items,
                    packing: Some([
                        problem.group_filters(),
                        width * vectors,
                        winograd::POINTS * problem.group_channels(),
                    ]),
                    scratch: Some(jobs.items * jobs.scratch),
                    counts: vec![jobs.tiles, jobs.panels],
                    ..direct
                }
            }
            Plan::Depthwise { width, patch } => {
                let patches = problem.out_size[0].div_ceil(patch[0]) * problem.out_size[1].div_ceil(patch[1]);
                let items = index_u32(problem.batch * patches * (filters / width), "the number of patches")?;
                Self {
                    source: specialise(cl_file!("conv/depthwise.cl"))
                        .define("WIDTH", width)
                        .define("ROWS", patch[0])
                        .define("COLUMNS", patch[1])
                        .define("STRIDE_Y", settings.strides[0])
                        .define("STRIDE_X", settings.strides[1])
                        .define("DILATION_Y", settings.dilations[0])
                        .define("DILATION_X", settings.dilations[1]),
                    kernel: "convolve_depthwise",
                    items: items as usize,
                    packing: by_taps,
                    ..direct
                }
            }
            Plan::DepthwiseRows { width } => Self {
                source: specialise(cl_file!("conv/depthwise_rows.cl"))
                    .define("WIDTH", width)
                    .define("STRIDE_X", settings.strides[1]),
                kernel: "convolve_depthwise_rows",
                group_size: 1,
                items: problem.batch * filters,
                packing: by_taps,
                ..direct
            },
        })
    }
}
