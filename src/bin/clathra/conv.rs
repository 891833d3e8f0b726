//! `clathra conv`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clathra::conv::{
    self, Activation, Arithmetic, Axes, Byte, Convolution, Filters, Half, Layout, Math, Number, Padding, PaddingMode,
    Single,
};
use clathra::io::{self, NpyArray, NumberKind};
use clathra::ndarray::{Array, Dimension, Ix1, IxDyn};
use clathra::{Base, DeviceArray};

use crate::output::{Outcome, about};
use crate::quantization::Quantization;
use crate::{Common, Progress};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .npy batch of images, one image without the batch's axis, or a grey image as H, W
    input: PathBuf,
    /// A .npy array of filters: K, C/G, R, S for nchw and K, R, S, C/G for nhwc, or one filter as R, S
    weights: PathBuf,
    /// A .npy array with one value for each filter
    #[arg(long, value_name = "FILE")]
    bias: Option<PathBuf>,
    /// Vertical and horizontal strides
    #[arg(long, value_name = "H,W", default_value = "1,1", value_parser = parse_sizes::<2>)]
    strides: [usize; 2],
    /// Padding at the top, left, bottom and right, or `same` or `valid`
    #[arg(long, value_name = "T,L,B,R", default_value = "valid", value_parser = parse_padding)]
    pads: Padding,
    /// What the padding holds: zeros, reflect or replicate
    #[arg(long, value_name = "MODE", default_value_t)]
    padding_mode: PaddingMode,
    /// Vertical and horizontal distances between taps
    #[arg(long, value_name = "H,W", default_value = "1,1", value_parser = parse_sizes::<2>)]
    dilations: [usize; 2],
    /// The number of groups
    #[arg(long, value_name = "G", default_value_t = 1)]
    groups: usize,
    /// nchw or nhwc
    #[arg(long, default_value_t)]
    layout: Layout,
    /// exact; fast to allow Winograd's transform, which spreads NaN and huge values; or tf32 to also let matrix units
    /// round f32 to 11 bits
    #[arg(long, default_value_t)]
    math: Math,
    /// relu, leaky-relu=SLOPE or clamp=LOW,HIGH
    #[arg(long, default_value = "none", value_parser = parse_activation)]
    activation: Activation,
    /// For arrays of 8-bit integers: a JSON file with the `op` and its parameters
    #[arg(long, value_name = "FILE")]
    quantization: Option<PathBuf>,
}

/// One number stands for all.
fn parse_sizes<const N: usize>(text: &str) -> Result<[usize; N], String> {
    let sizes: Option<Vec<usize>> = text.split(',').map(|size| size.trim().parse().ok()).collect();
    let all = sizes.and_then(|sizes| if let [size] = sizes[..] { Some([size; N]) } else { sizes.try_into().ok() });
    all.ok_or_else(|| format!("{N} whole numbers separated by commas were expected"))
}

fn parse_padding(text: &str) -> Result<Padding, String> {
    match text.trim().to_lowercase().as_str() {
        "same" => Ok(Padding::Same),
        "valid" => Ok(Padding::Valid),
        sizes => parse_sizes(sizes).map(Padding::Explicit),
    }
}

fn parse_activation(text: &str) -> Result<Activation, String> {
    let (name, numbers) = text.split_once('=').unwrap_or((text, ""));
    let numbers: Result<Vec<f64>, _> = numbers.split_terminator(',').map(|number| number.trim().parse()).collect();
    match (name.to_lowercase().as_str(), numbers.as_deref()) {
        ("none", Ok([])) => Ok(Activation::None),
        ("relu", Ok([])) => Ok(Activation::Relu),
        ("leaky-relu", Ok(&[slope])) => Ok(Activation::LeakyRelu(slope as f32)),
        ("clamp", Ok(&[low, high])) => Ok(Activation::Clamp(low, high)),
        _ => Err("relu, leaky-relu=SLOPE or clamp=LOW,HIGH was expected".into()),
    }
}

/// The arrays, before their types are known.
struct Job<'a> {
    arguments: &'a Arguments,
    common: &'a Common,
    input: NpyArray,
    weights: NpyArray,
    quantization: Option<Quantization>,
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    progress.stage("reading the arrays");
    let (input, weights) = (io::read_npy(&arguments.input)?, io::read_npy(&arguments.weights)?);
    let quantization = arguments.quantization.as_deref().map(Quantization::read).transpose()?;
    // A layer of bytes is likely quantized, with zero points and scales that only the caller knows.
    let holds_bytes = |array: &NpyArray| (array.kind(), array.bits()) == (NumberKind::Integer, 8);
    ensure!(
        quantization.is_some() || !(holds_bytes(&input) && holds_bytes(&weights)),
        "{} and {} both hold 8-bit integers, which need --quantization; its `op` conv takes them as floats",
        arguments.input.display(),
        arguments.weights.display()
    );
    let job = Job { arguments, common, input, weights, quantization };
    progress.stage("convolving");
    match (job.input.is_signed(), job.weights.is_signed()) {
        (false, false) => job.run_op::<u8, u8>(),
        (false, true) => job.run_op::<u8, i8>(),
        (true, false) => job.run_op::<i8, u8>(),
        (true, true) => job.run_op::<i8, i8>(),
    }
}

/// The array as `T`. A layer of floats takes integers too, where it can hold them exactly.
fn numbers<T: Number, D: Dimension>(array: &NpyArray, path: &Path) -> Result<Array<T, D>> {
    if array.kind() != NumberKind::Integer || T::RANGE.is_some() {
        return Ok(array.to_numbers()?);
    }
    conv::convert(array.to_array::<f64, D>()?.mapv(|value| value as i64).view()).map_err(about(path))
}

impl Job<'_> {
    /// `X` and `W` are the types that the input and the weights have in a layer of integers.
    fn run_op<X: Byte, W: Byte>(&self) -> Result<Outcome> {
        let is_half = (self.input.kind(), self.input.bits()) == (NumberKind::Real, 16);
        match &self.quantization {
            None | Some(Quantization::Conv { .. }) if is_half => self.run(Ok(Half::default())),
            None | Some(Quantization::Conv { .. }) => self.run(Ok(Single::default())),
            Some(Quantization::ConvInteger(keys)) => self.run(keys.arithmetic::<X, W>()),
            Some(Quantization::FixedPoint(keys)) => self.run(keys.arithmetic()),
            Some(file @ Quantization::QlinearConv(keys)) => match (file.asks_for::<u8>(), file.asks_for::<i8>()) {
                (true, _) => self.run(keys.arithmetic::<X, W, u8>()),
                (_, true) => self.run(keys.arithmetic::<X, W, i8>()),
                _ => self.run(keys.arithmetic::<X, W, X>()),
            },
        }
    }

    /// An error in `arithmetic` is one of the quantization's file.
    fn run<A: Arithmetic>(&self, arithmetic: Result<A>) -> Result<Outcome> {
        let Self { arguments, common, .. } = self;
        let checked = self.quantization.iter().try_for_each(Quantization::ensure_output::<A::Output>).and(arithmetic);
        let arithmetic =
            checked.with_context(|| arguments.quantization.clone().unwrap_or_default().display().to_string())?;
        let convolution = Convolution::new()
            .arithmetic(arithmetic)
            .math(arguments.math)
            .layout(arguments.layout)
            .strides(arguments.strides)
            .padding(arguments.pads)
            .padding_mode(arguments.padding_mode)
            .dilations(arguments.dilations)
            .groups(arguments.groups)
            .activation(arguments.activation);
        let image = numbers::<A::Input, IxDyn>(&self.input, &arguments.input)?;
        let weights = numbers::<A::Weight, IxDyn>(&self.weights, &arguments.weights)?;
        let bias = arguments.bias.as_ref().map(|path| numbers::<_, Ix1>(&io::read_npy(path)?, path)).transpose()?;

        let files = [&arguments.weights].into_iter().chain(&arguments.bias).chain(&arguments.quantization);
        let filter_files = files.map(|path| path.display().to_string()).collect::<Vec<_>>().join(" with ");
        let all_files = || format!("{filter_files} on {}", arguments.input.display());
        let (axes, weights, input) = Axes::expand(&convolution, &weights, image.view()).with_context(all_files)?;
        let device = common.device()?;
        convolution.ensure_room(&device, weights.dim(), input.dim()).with_context(all_files)?;

        let filters = bias.iter().fold(Filters::new(weights), Filters::bias);
        let resident = Base::new(&device, convolution)?.load(filters).context(filter_files)?;
        let mut layer = resident.pin(input.dim()).map_err(about(&arguments.input))?;
        let input = DeviceArray::from_host(&device, input)?;
        let time = layer.time(common.repeat.get(), |layer| layer.run(&input).map(drop))?;
        let output = axes.reduce(layer.output().to_host()?);
        Ok(Outcome::new(device.name(), layer.plan(), time).fact("shape", output.shape()).array(output))
    }
}
