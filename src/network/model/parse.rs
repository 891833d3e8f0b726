//! From an operator's name, opset and attributes to an [`Operator`].

use std::ops::RangeInclusive;

use ndarray::arr1;

use super::attributes::Attributes;
use super::function::Function;
use super::operator::{AutoPad, Coordinates, Interpolation, Operator, PadMode, Reduction, Resize, Rounding, Window};
use super::tensor::{Tensor, data_type_of_code};
use crate::dynamic::DataType;

/// Before 7, operators broadcast by other rules. After 21, those below gained only types and attributes.
pub(super) const OPSETS: RangeInclusive<i64> = 7..=29;

pub(super) struct Parsed {
    pub(super) operator: Operator,
    /// How many inputs the node may have. The least number of them cannot be left out.
    pub(super) inputs: RangeInclusive<usize>,
    /// The attributes that later opsets made inputs, in their order after the first input.
    pub(super) former_attributes: Vec<Option<Tensor>>,
}

/// `None` if the operator is not supported. What else is not, `attributes` records.
pub(super) fn parse(name: &str, opset: i64, attributes: &mut Attributes) -> Option<Parsed> {
    let (operator, mut inputs) = layer(name, opset, attributes)
        .or_else(|| element_wise(name, attributes))
        .or_else(|| movement(name, attributes))?;
    let former: &[&str] = match (name, opset) {
        ("Clip", ..11) => &["min", "max"],
        ("Pad", ..11) => &["pads", "value"],
        ("Slice", ..10) => &["starts", "ends", "axes"],
        ("Upsample", ..9) => &["scales"],
        ("Split", ..13) => &["split"],
        ("Squeeze" | "Unsqueeze" | "ReduceSum", ..13) | ("ReduceMean" | "ReduceMax", ..18) => &["axes"],
        _ => &[],
    };
    if !former.is_empty() {
        former[..inputs.start() - 1].iter().for_each(|name| attributes.require(name));
        inputs = 1..=1;
    }
    Some(Parsed { operator, inputs, former_attributes: former.iter().map(|name| attributes.tensor(name)).collect() })
}

type Signature = Option<(Operator, RangeInclusive<usize>)>;

fn layer(name: &str, opset: i64, attributes: &mut Attributes) -> Signature {
    let reduction = match name {
        "MaxPool" | "GlobalMaxPool" | "ReduceMax" => Reduction::Max,
        "ReduceSum" => Reduction::Sum,
        _ => Reduction::Mean,
    };
    Some(match name {
        "Conv" => {
            (Operator::Conv { window: window(attributes), groups: attributes.count("group").unwrap_or(1) }, 2..=3)
        }
        "ConvTranspose" => {
            let (window, groups) = (window(attributes), attributes.count("group").unwrap_or(1));
            let (output_padding, output_size) =
                (attributes.sizes("output_padding", 0), attributes.sizes("output_shape", 1));
            (Operator::ConvTranspose { window, groups, output_padding, output_size }, 2..=3)
        }
        "Gemm" => {
            let [alpha, beta] = ["alpha", "beta"].map(|name| attributes.float(name, 1.0));
            let transposes = ["transA", "transB"].map(|name| attributes.flag(name, false));
            (Operator::Gemm { alpha, beta, transposes }, 2..=3)
        }
        "MatMul" => (Operator::MatMul { has_weights_first: false }, 2..=2),
        "BatchNormalization" => {
            attributes.ignore("momentum");
            attributes.only("spatial", 1);
            attributes.only("training_mode", 0);
            (Operator::BatchNormalization { epsilon: attributes.float("epsilon", 1e-5) }, 5..=5)
        }
        "MaxPool" | "AveragePool" => {
            attributes.require("kernel_shape");
            // It orders the indices, which are not supported.
            attributes.ignore("storage_order");
            let [rounds_up, counts_padding] =
                ["ceil_mode", "count_include_pad"].map(|name| attributes.flag(name, false));
            (Operator::Pool { reduction, window: window(attributes), rounds_up, counts_padding }, 1..=1)
        }
        "GlobalAveragePool" | "GlobalMaxPool" => (Operator::GlobalPool(reduction), 1..=1),
        "ReduceMean" | "ReduceMax" | "ReduceSum" => {
            let (keeps_axes, is_noop) =
                (attributes.flag("keepdims", true), attributes.flag("noop_with_empty_axes", false));
            (Operator::Reduce { reduction, keeps_axes, no_axes_mean_all: !is_noop }, 1..=2)
        }
        "Softmax" => {
            let axis = attributes.integer("axis").unwrap_or(if opset < 13 { 1 } else { -1 });
            (Operator::Softmax { axis, takes_later_axes: opset < 13 }, 1..=1)
        }
        "Pad" => {
            use PadMode::{Constant, Edge, Reflect, Wrap};
            let modes = [("constant", Constant), ("reflect", Reflect), ("edge", Edge), ("wrap", Wrap)];
            (Operator::Pad(attributes.choice("mode", &modes)), 2..=4)
        }
        "Resize" if opset >= 11 => (Operator::Resize(resize(attributes)), 1..=4),
        "Resize" | "Upsample" => {
            let modes = [("nearest", Interpolation::Nearest(Rounding::ByScale)), ("linear", Interpolation::Linear)];
            let (interpolation, coordinates) = (attributes.choice("mode", &modes), Coordinates::Asymmetric);
            (Operator::Resize(Resize { interpolation, coordinates, axes: None, scales_input: 1 }), 2..=2)
        }
        _ => return None,
    })
}

fn window(attributes: &mut Attributes) -> Window {
    use AutoPad::{NotSet, SameLower, SameUpper, Valid};
    let modes =
        [("NOTSET", NotSet), ("", NotSet), ("VALID", Valid), ("SAME_UPPER", SameUpper), ("SAME_LOWER", SameLower)];
    let [size, strides, dilations] = ["kernel_shape", "strides", "dilations"].map(|name| attributes.sizes(name, 1));
    if size.len() > 2 {
        attributes.refuse(format!("a kernel_shape of {} axes", size.len()));
    }
    Window {
        size,
        strides,
        dilations,
        pads: attributes.sizes("pads", 0),
        auto_pad: attributes.choice("auto_pad", &modes),
    }
}

fn resize(attributes: &mut Attributes) -> Resize {
    let roundings = [
        ("round_prefer_floor", Rounding::PreferFloor),
        ("round_prefer_ceil", Rounding::PreferCeil),
        ("floor", Rounding::Floor),
        ("ceil", Rounding::Ceil),
    ];
    let coordinates = [
        ("half_pixel", Coordinates::HalfPixel),
        ("half_pixel_symmetric", Coordinates::HalfPixelSymmetric),
        ("pytorch_half_pixel", Coordinates::PytorchHalfPixel),
        ("tf_half_pixel_for_nn", Coordinates::TfHalfPixelForNn),
        ("align_corners", Coordinates::AlignCorners),
        ("asymmetric", Coordinates::Asymmetric),
    ];
    let nearest = Interpolation::Nearest(attributes.choice("nearest_mode", &roundings));
    let (a, excludes_outside) = (attributes.float("cubic_coeff_a", -0.75), attributes.flag("exclude_outside", false));
    let modes = [
        ("nearest", nearest),
        ("linear", Interpolation::Linear),
        ("cubic", Interpolation::Cubic { a, excludes_outside }),
    ];
    attributes.only("antialias", 0);
    attributes.choice("keep_aspect_ratio_policy", &[("stretch", ())]);
    // Only `tf_crop_and_resize` uses it.
    attributes.ignore("extrapolation_value");
    Resize {
        interpolation: attributes.choice("mode", &modes),
        coordinates: attributes.choice("coordinate_transformation_mode", &coordinates),
        axes: attributes.integers("axes"),
        scales_input: 2,
    }
}

fn element_wise(name: &str, attributes: &mut Attributes) -> Signature {
    let unary = |function, constants| (Operator::Unary(function, constants), 1..=1);
    let binary = |function| (Operator::Binary(function), 2..=2);
    let any_number = |function| (Operator::Binary(function), 1..=usize::MAX);
    Some(match name {
        "Add" => binary(Function::Add),
        "Sub" => binary(Function::Subtract),
        "Mul" => binary(Function::Multiply),
        "Div" => binary(Function::Divide),
        "PRelu" => binary(Function::LeakyRelu),
        "Sum" => any_number(Function::Add),
        "Max" => any_number(Function::Max),
        "Min" => any_number(Function::Min),
        "Relu" => unary(Function::Clamp, [0.0, f32::INFINITY]),
        "LeakyRelu" => unary(Function::LeakyRelu, [attributes.float("alpha", 0.01), 0.0]),
        "HardSigmoid" => unary(Function::HardSigmoid, [attributes.float("alpha", 0.2), attributes.float("beta", 0.5)]),
        "HardSwish" => unary(Function::HardSwish, [0.0; 2]),
        "Sigmoid" => unary(Function::Sigmoid, [0.0; 2]),
        "Tanh" => unary(Function::Tanh, [0.0; 2]),
        "Exp" => unary(Function::Exp, [0.0; 2]),
        "Sqrt" => unary(Function::Sqrt, [0.0; 2]),
        "Floor" => unary(Function::Floor, [0.0; 2]),
        "Ceil" => unary(Function::Ceil, [0.0; 2]),
        "Neg" => unary(Function::Multiply, [-1.0, 0.0]),
        "Clip" => (Operator::Clip, 1..=3),
        "Cast" => {
            attributes.require("to");
            // These two concern floats of 8 bits.
            attributes.ignore("saturate");
            attributes.ignore("round_mode");
            (Operator::Cast(data_type(attributes, "to").unwrap_or(DataType::F32)), 1..=1)
        }
        "QuantizeLinear" | "DequantizeLinear" => {
            attributes.ignore("saturate");
            attributes.only("block_size", 0);
            let (axis, output_type) = (attributes.integer("axis").unwrap_or(1), data_type(attributes, "output_dtype"));
            match name {
                "QuantizeLinear" => (Operator::Quantize { axis, output_type }, 2..=3),
                _ => (Operator::Dequantize { axis, output_type }, 2..=3),
            }
        }
        _ => return None,
    })
}

fn data_type(attributes: &mut Attributes, name: &str) -> Option<DataType> {
    let code = attributes.integer(name).filter(|&code| code != 0 || name == "to")?;
    data_type_of_code(code).map_err(|what| attributes.refuse(format!("{what} in {name}"))).ok()
}

fn movement(name: &str, attributes: &mut Attributes) -> Signature {
    let mut axis = |default| attributes.integer("axis").unwrap_or(default);
    Some(match name {
        "Identity" => (Operator::Identity, 1..=1),
        "Dropout" => {
            attributes.ignore("ratio");
            attributes.ignore("seed");
            (Operator::Dropout, 1..=3)
        }
        "Reshape" => (Operator::Reshape { allows_zero: attributes.flag("allowzero", false) }, 2..=2),
        "Flatten" => (Operator::Flatten { axis: axis(1) }, 1..=1),
        "Squeeze" => (Operator::Squeeze, 1..=2),
        "Unsqueeze" => (Operator::Unsqueeze, 2..=2),
        "Transpose" => (Operator::Transpose(attributes.integers("perm")), 1..=1),
        "Concat" => {
            attributes.require("axis");
            (Operator::Concat { axis: attributes.integer("axis").unwrap_or(0) }, 1..=usize::MAX)
        }
        "Split" => (Operator::Split { axis: axis(0), count: attributes.count("num_outputs") }, 1..=2),
        "Slice" => (Operator::Slice, 3..=5),
        "Gather" => (Operator::Gather { axis: axis(0) }, 2..=2),
        "Expand" => (Operator::Expand, 2..=2),
        "DepthToSpace" | "SpaceToDepth" => {
            attributes.require("blocksize");
            let block = attributes.count("blocksize").unwrap_or(1);
            let is_crd = attributes.choice("mode", &[("DCR", false), ("CRD", true)]);
            match name {
                "DepthToSpace" => (Operator::DepthToSpace { block, is_crd }, 1..=1),
                _ => (Operator::SpaceToDepth { block, is_crd }, 1..=1),
            }
        }
        "Shape" => {
            let (start, end) =
                (attributes.integer("start").unwrap_or(0), attributes.integer("end").unwrap_or(i64::MAX));
            (Operator::Shape { start, end }, 1..=1)
        }
        "Constant" => {
            let names = ["value", "value_float", "value_floats", "value_int", "value_ints"];
            let value = names.into_iter().find_map(|name| attributes.tensor(name));
            if value.is_none() {
                attributes.refuse("a constant without a supported value");
            }
            (Operator::Constant(value.unwrap_or_else(zero)), 0..=0)
        }
        "ConstantOfShape" => (Operator::ConstantOfShape(attributes.tensor("value").unwrap_or_else(zero)), 1..=1),
        _ => return None,
    })
}

fn zero() -> Tensor {
    Tensor::from_floats(DataType::F32, arr1(&[0.0]))
}
