//! A convolution's kernels and arrays.

use ndarray::Ix4;

use super::filters::Loaded;
use super::geometry::{Geometry, Problem};
use super::{Layout, Plan};
use crate::driver::{Argument, Kernel, Source, SourceFile, Staging, index_u32};
use crate::{ArrayInput, Device, DeviceArray, Result};

const GEOMETRY: SourceFile = cl_file!("conv/geometry.h");
const VECTOR: SourceFile = cl_file!("common/vector.h");
/// Tiles of pixels for each CPU work-item: enough to pay for fetching its filters, few enough to share out evenly.
const ITEM_TILES: usize = 16;

pub struct Workspace {
    convolve: Kernel,
    items: usize,
    geometry: Geometry,
    packing: Option<Packing>,
    /// The kernel's last arguments, where it has them.
    taps: Option<DeviceArray<i32>>,
    steps: Option<i32>,
    input: Staging<f32>,
    pub(super) output: DeviceArray<f32, Ix4>,
}

/// The filters as a plan reads them; `pack_filters` in `cl/conv/direct.cl` describes the order.
struct Packing {
    kernel: Kernel,
    packed: DeviceArray<f32>,
    /// Filters in a set, filters in a panel, and the padded depth.
    sizes: [i32; 3],
}

/// What a plan needs, as plain data.
struct Recipe {
    source: Source,
    kernel: &'static str,
    group_size: usize,
    items: usize,
    packing: Option<[usize; 3]>,
    taps: Option<Vec<i32>>,
    steps: Option<usize>,
}

fn source(files: &[SourceFile], layout: Layout, [height, width]: [usize; 2]) -> Source {
    Source::built_in(files)
        .define("CHANNELS_LAST", layout == Layout::Nhwc)
        .define("FILTER_SIZE_Y", height)
        .define("FILTER_SIZE_X", width)
}

pub(super) fn general_source(layout: Layout, filter_size: [usize; 2]) -> Source {
    source(&[GEOMETRY, cl_file!("conv/direct.cl")], layout, filter_size)
}

impl Recipe {
    fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let (settings, filters) = (&problem.settings, problem.filters);
        let specialise = |file| source(&[VECTOR, GEOMETRY, file], settings.layout, problem.filter_size);
        let panels = |panel: usize| problem.group_filters().div_ceil(panel) * settings.groups;
        let is_depthwise = problem.group_channels() == 1;
        let is_width = |width| [1, 2, 4, 8, 16].contains(&width);
        let suits = match *plan {
            Plan::Direct => true,
            _ if problem.is_empty() => false,
            Plan::Tiles { tile, item, depth } => super::plan::is_tiling(tile, item, depth),
            Plan::Vectors { width, vectors, pixels } => {
                is_width(width) && (1..=64).contains(&vectors.saturating_mul(pixels))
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
            source: general_source(settings.layout, problem.filter_size),
            kernel: "convolve_direct",
            group_size: device.properties().group_size(128),
            items: problem.pixels() * filters,
            packing: None,
            taps: None,
            steps: None,
        };
        let by_taps = Some([filters, filters, problem.taps()]);
        Ok(match *plan {
            Plan::Direct => direct,
            Plan::Tiles { tile, item, depth } => {
                let pack = if problem.group_channels().is_multiple_of(4) { 4 } else { 1 };
                let (steps, group_size) = (problem.depth().div_ceil(depth), tile[0] / item[0] * (tile[1] / item[1]));
                Self {
                    // The table of taps stands in for the filter's size, so one program serves them all.
                    source: Source::built_in(&[GEOMETRY, cl_file!("conv/tiles.cl")])
                        .define("CHANNELS_LAST", problem.channels_last())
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
                    steps: Some(steps),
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

impl Packing {
    fn new(device: &Device, problem: &Problem, sizes @ [set, panel, depth]: [usize; 3]) -> Result<Self> {
        let count = (problem.filters / set * set.next_multiple_of(panel)).saturating_mul(depth);
        index_u32(count, "the number of packed weights")?;
        let program = device.compile(&general_source(problem.settings.layout, problem.filter_size))?;
        Ok(Self {
            kernel: program.kernel("pack_filters", device.properties().group_size(128))?,
            // The last value stays 0, for taps outside the image to read.
            packed: DeviceArray::zeros(device, count + 1)?,
            sizes: sizes.map(|size| size as i32),
        })
    }
}

impl Workspace {
    pub(super) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let recipe = Recipe::new(device, problem, plan)?;
        index_u32(recipe.items.div_ceil(recipe.group_size), "the number of work-groups")?;
        Ok(Self {
            output: DeviceArray::zeros(device, problem.output_shape())?,
            convolve: device.compile(&recipe.source)?.kernel(recipe.kernel, recipe.group_size)?,
            items: recipe.items,
            geometry: problem.geometry(),
            packing: recipe.packing.map(|sizes| Packing::new(device, problem, sizes)).transpose()?,
            taps: recipe.taps.map(|taps| DeviceArray::from_host(device, &taps)).transpose()?,
            steps: recipe.steps.map(|steps| steps as i32),
            input: Staging::new(device, &problem.input_shape())?,
        })
    }

    pub(super) fn pack(&mut self, loaded: &Loaded) -> Result<()> {
        let Some(Packing { kernel, packed, sizes: [set, panel, depth] }) = &mut self.packing else { return Ok(()) };
        let count = packed.len() - 1;
        // SAFETY: the kernel writes `count` values, and reads only the weights that the geometry describes.
        unsafe {
            kernel
                .launch_items(count, args![packed, count as u32, &loaded.weights, self.geometry, *set, *panel, *depth])
        }
    }

    pub(super) fn run(
        &mut self,
        loaded: &Loaded,
        problem: &Problem,
        input: ArrayInput<'_, f32, Ix4>,
    ) -> Result<&DeviceArray<f32, Ix4>> {
        let input = self.input.on_device(input.into(), &problem.input_shape(), "the input")?;
        let weights = self.packing.as_ref().map_or(loaded.weights.memory(), |packing| packing.packed.memory());
        let (output, bias, taps) = (&mut self.output, &loaded.bias, self.taps.as_ref());
        let all: &[&dyn Argument] = args![output, input, weights, bias, self.geometry, taps, self.steps];
        let count = 5 + usize::from(taps.is_some()) + usize::from(self.steps.is_some());
        // SAFETY: all arrays have the geometry's sizes, and the recipe sized the launch, the packing and the table.
        unsafe { self.convolve.launch_items(self.items, &all[..count]) }?;
        Ok(&self.output)
    }
}
