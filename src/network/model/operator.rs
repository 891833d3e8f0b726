//! ONNX's operators with their attributes, in one form for all opsets.

use super::function::Function;
use super::tensor::Tensor;
use crate::dynamic::DataType;

#[derive(Clone, Debug)]
pub(crate) enum Operator {
    Conv {
        window: Window,
        groups: usize,
    },
    ConvTranspose {
        window: Window,
        groups: usize,
        output_padding: Vec<usize>,
        output_size: Vec<usize>,
    },
    Gemm {
        alpha: f32,
        beta: f32,
        transposes: [bool; 2],
    },
    /// The weights are the second factor, unless only the first is fixed.
    MatMul {
        has_weights_first: bool,
    },
    BatchNormalization {
        epsilon: f32,
    },
    Pool {
        reduction: Reduction,
        window: Window,
        rounds_up: bool,
        counts_padding: bool,
    },
    GlobalPool(Reduction),
    Reduce {
        reduction: Reduction,
        keeps_axes: bool,
        no_axes_mean_all: bool,
    },
    /// Before opset 13 it takes all axes from this one on together.
    Softmax {
        axis: i64,
        takes_later_axes: bool,
    },
    Pad(PadMode),
    Resize(Resize),
    /// With the function's constants y and z.
    Unary(Function, [f32; 2]),
    /// Applied from the left to any number of inputs.
    Binary(Function),
    Clip,
    Cast(DataType),
    Quantize {
        axis: i64,
        output_type: Option<DataType>,
    },
    Dequantize {
        axis: i64,
        output_type: Option<DataType>,
    },
    Identity,
    Dropout,
    Reshape {
        allows_zero: bool,
    },
    Flatten {
        axis: i64,
    },
    Squeeze,
    Unsqueeze,
    Transpose(Option<Vec<i64>>),
    Concat {
        axis: i64,
    },
    /// With a count of outputs, the last may be shorter.
    Split {
        axis: i64,
        count: Option<usize>,
    },
    Slice,
    Gather {
        axis: i64,
    },
    Expand,
    /// In ONNX's mode `CRD`, the channel changes more slowly than the place in the block.
    DepthToSpace {
        block: usize,
        is_crd: bool,
    },
    SpaceToDepth {
        block: usize,
        is_crd: bool,
    },
    Shape {
        start: i64,
        end: i64,
    },
    Constant(Tensor),
    ConstantOfShape(Tensor),
}

/// An empty list stands for the default along each axis.
#[derive(Clone, Debug, Default)]
pub(crate) struct Window {
    pub(crate) size: Vec<usize>,
    pub(crate) strides: Vec<usize>,
    pub(crate) dilations: Vec<usize>,
    /// Before each axis, and then after each.
    pub(crate) pads: Vec<usize>,
    pub(crate) auto_pad: AutoPad,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum AutoPad {
    #[default]
    NotSet,
    Valid,
    SameUpper,
    SameLower,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reduction {
    Max,
    Sum,
    Mean,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PadMode {
    Constant,
    Reflect,
    Edge,
    Wrap,
}

#[derive(Clone, Debug)]
pub(crate) struct Resize {
    pub(crate) interpolation: Interpolation,
    pub(crate) coordinates: Coordinates,
    pub(crate) axes: Option<Vec<i64>>,
    /// The place of the scales among the inputs. Any sizes follow them.
    pub(crate) scales_input: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Interpolation {
    Nearest(Rounding),
    Linear,
    Cubic { a: f32, excludes_outside: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rounding {
    PreferFloor,
    PreferCeil,
    Floor,
    Ceil,
    /// Before opset 11: the floor if the image grows, and the ceiling if it shrinks.
    ByScale,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Coordinates {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    TfHalfPixelForNn,
    AlignCorners,
    Asymmetric,
}

impl Operator {
    /// Whether the host needs the values of this input when the network is pinned: weights, shapes, axes or scales.
    pub(crate) fn needs_values_of(&self, input: usize) -> bool {
        match self {
            Self::Binary(_) | Self::Concat { .. } => false,
            Self::Gemm { .. } => input == 1,
            Self::MatMul { has_weights_first } => input == usize::from(!has_weights_first),
            Self::Dropout => input == 2,
            Self::ConstantOfShape(_) => true,
            _ => input > 0,
        }
    }

    /// Whether the host computes it if its inputs are constants.
    pub(crate) fn folds(&self) -> bool {
        !matches!(
            self,
            Self::Conv { .. }
                | Self::ConvTranspose { .. }
                | Self::Gemm { .. }
                | Self::MatMul { .. }
                | Self::Pool { .. }
        )
    }
}
