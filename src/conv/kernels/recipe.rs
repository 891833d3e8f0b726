//! A plan's programs, arrays and launch sizes as plain data, and the source that all kernels share.

use crate::Properties;
use crate::conv::layer::activation::Activation;
use crate::conv::layer::formula::Formula;
use crate::conv::layer::geometry::{Geometry, Problem};
use crate::conv::layer::settings::{Layout, Settings};
use crate::driver::{Source, SourceFile};

/// With fewer work-items than this for each core of a CPU, one core finishes long after the others.
pub(super) const ITEMS_PER_CORE: usize = 4;

pub(crate) struct Recipe {
    pub(crate) convolve: KernelCall,
    /// The work-group size of `convolve`, or `None` if any will do.
    pub(crate) group_size: Option<usize>,
    pub(crate) geometry: Geometry,
    /// Packs the weights when they change, with one work-item for each 32-bit word.
    pub(crate) pack: Option<KernelCall>,
    /// Copies the input into the scratch array before each run.
    pub(crate) arrange: Option<KernelCall>,
    /// The table of taps of `cl/conv/tiles.cl`.
    pub(crate) taps: Option<Vec<i32>>,
    /// The length in floats of a scratch array, if the kernel takes one.
    pub(crate) scratch: Option<usize>,
    pub(crate) may_overwrite_residual: bool,
}

pub(crate) struct KernelCall {
    pub(crate) source: Source,
    pub(crate) name: &'static str,
    pub(crate) items: usize,
    /// The kernel's last arguments.
    pub(crate) sizes: Vec<usize>,
}

impl Recipe {
    pub(super) fn new(
        problem: &Problem,
        convolve: KernelCall,
        group_size: Option<usize>,
        pack: Option<KernelCall>,
    ) -> Self {
        let geometry = problem.geometry();
        Self {
            convolve,
            group_size,
            geometry,
            pack,
            arrange: None,
            taps: None,
            scratch: None,
            may_overwrite_residual: false,
        }
    }

    /// For a kernel that stores each output once, so that the output may be the residual's array.
    pub(super) fn storing_once(mut self) -> Self {
        self.convolve.source = self.convolve.source.define("MAY_OVERWRITE_RESIDUAL", true);
        Self { may_overwrite_residual: true, ..self }
    }
}

/// Whether OpenCL C has vectors of this width, or it is 1.
pub(super) fn is_width(width: usize) -> bool {
    [1, 2, 4, 8, 16].contains(&width)
}

/// `files` after the shared headers, with the layer's layout and types.
pub(super) fn layer_source(files: &[SourceFile], settings: &Settings, formula: &Formula) -> Source {
    let headers = [
        cl_file!("common/vector.h"),
        cl_file!("conv/geometry.h"),
        cl_file!("conv/numbers.h"),
        cl_file!("conv/epilogue.h"),
        cl_file!("conv/winograd_points.h"),
        cl_file!("common/prefetch.h"),
    ];
    Source::built_in(&[&headers, files].concat())
        .define("CHANNELS_LAST", settings.layout == Layout::Nhwc)
        .define("IS_LEAKY", matches!(settings.activation, Activation::LeakyRelu(_)))
        .define("HAS_BOUNDS", !formula.is_float() || has_bounds(settings))
        .define("GATE", settings.activation.gate())
        .define("TAKES_RESIDUAL", formula.residual.is_some())
        .define("ARITHMETIC", formula.kind as u32)
        .define("INPUT", formula.types[0].as_str())
        .define("WEIGHT", formula.types[1].as_str())
        .define("OUTPUT", formula.types[2].as_str())
        .define("HAS_LONG_SUMS", false)
        .define("WIDTH", 1)
        .define("IS_ALIGNED", false)
}

fn has_bounds(settings: &Settings) -> bool {
    matches!(settings.activation, Activation::Relu | Activation::Clamp(..))
}

/// With the instructions of NVIDIA's compute capability 8.0, if the device has them. They saturate bytes by themselves.
pub(super) fn with_sm80(source: Source, device: &Properties, Problem { settings, formula, .. }: &Problem) -> Source {
    match device.has_async_copy() {
        true => source
            .define("HAS_SM80", true)
            .define("HAS_BOUNDS", has_bounds(settings))
            .define("HAS_ZERO_POINT", formula.output_offset != 0),
        false => source,
    }
}

/// For a kernel that stores no output, so that layers with different activations share its program.
pub(super) fn without_activation(source: Source) -> Source {
    source.define("IS_LEAKY", false).define("HAS_BOUNDS", false).define("GATE", 0)
}

pub(super) fn with_filter_size(source: Source, [height, width]: [usize; 2]) -> Source {
    source.define("FILTER_SIZE_Y", height).define("FILTER_SIZE_X", width)
}
