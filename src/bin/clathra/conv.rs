//! `clathra conv`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clathra::conv::{Activation, Arithmetic, Byte, Convolution, Filters, Layout, Math, Padding};
use clathra::io::{self, NpyArray, NumberKind};
use clathra::ndarray::{Ix1, Ix4};
use clathra::{Base, DeviceArray};

use crate::output::{Outcome, about};
use crate::quantization::{Operation, Quantization};
use crate::{Common, Progress};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .npy batch of images
    input: PathBuf,
    /// A .npy array of filters: K, C/G, R, S for nchw and K, R, S, C/G for nhwc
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
    /// Vertical and horizontal distances between taps
    #[arg(long, value_name = "H,W", default_value = "1,1", value_parser = parse_sizes::<2>)]
    dilations: [usize; 2],
    /// The number of groups
    #[arg(long, value_name = "G", default_value_t = 1)]
    groups: usize,
    /// nchw or nhwc
    #[arg(long, default_value_t)]
    layout: Layout,
    /// exact, or tf32 to let matrix units round f32 to 11 bits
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
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    progress.stage("reading the arrays");
    let job =
        Job { arguments, common, input: io::read_npy(&arguments.input)?, weights: io::read_npy(&arguments.weights)? };
    let quantization = arguments.quantization.as_deref().map(Quantization::read).transpose()?;
    let quantization = quantization.filter(|quantization| quantization.operation != Operation::Float);
    if arguments.math != Math::default() && (quantization.is_some() || job.input.bits() == 16) {
        log::warn!("--math {} is for f32 only, and has no effect here", arguments.math);
    }
    progress.stage("convolving");
    let Some(quantization) = quantization else {
        // A convolution of integers has rules of its own, so converting them would give another answer.
        ensure!(
            job.input.kind() != NumberKind::Integer,
            "{}: the array holds integers, which need --quantization",
            arguments.input.display()
        );
        let single = Convolution::new().math(arguments.math);
        return if job.input.bits() == 16 { job.run(single.half()) } else { job.run(single) };
    };
    match (job.input.is_signed(), job.weights.is_signed()) {
        (false, false) => job.run_quantized::<u8, u8>(&quantization),
        (false, true) => job.run_quantized::<u8, i8>(&quantization),
        (true, false) => job.run_quantized::<i8, u8>(&quantization),
        (true, true) => job.run_quantized::<i8, i8>(&quantization),
    }
}

impl Job<'_> {
    fn run_quantized<X: Byte, W: Byte>(&self, parameters: &Quantization) -> Result<Outcome> {
        let plain = Convolution::new();
        match (parameters.operation, parameters.output_type()?) {
            (Operation::Linear, None) => self.run(plain.arithmetic(parameters.linear::<X, W, X>()?)),
            (Operation::Linear, Some("u8" | "uint8")) => self.run(plain.arithmetic(parameters.linear::<X, W, u8>()?)),
            (Operation::Linear, Some("i8" | "int8")) => self.run(plain.arithmetic(parameters.linear::<X, W, i8>()?)),
            (Operation::Linear, Some(other)) => {
                bail!("{parameters}: `output_dtype` must be u8 or i8, but is `{other}`")
            }
            (Operation::FixedPoint, _) => self.run(plain.arithmetic(parameters.fixed_point()?)),
            _ => self.run(plain.arithmetic(parameters.integer::<X, W>()?)),
        }
    }

    fn run<A: Arithmetic>(&self, convolution: Convolution<A>) -> Result<Outcome> {
        let Self { arguments, common, .. } = self;
        let (input, weights) =
            (self.input.to_numbers::<A::Input, Ix4>()?, self.weights.to_numbers::<A::Weight, Ix4>()?);
        let bias = arguments.bias.as_ref().map(|path| io::read_npy(path)?.to_numbers::<_, Ix1>()).transpose()?;
        let &&Arguments { layout, strides, pads, dilations, groups, activation, .. } = arguments;
        let shaped = convolution.layout(layout).strides(strides).padding(pads).dilations(dilations).groups(groups);
        let device = common.device()?;
        let compiled = Base::new(&device, shaped.activation(activation))?;
        let others = arguments.bias.iter().chain(&arguments.quantization);
        let names = others
            .fold(arguments.weights.display().to_string(), |names, path| format!("{names} with {}", path.display()));
        let resident = compiled.load(bias.iter().fold(Filters::new(&weights), Filters::bias)).context(names)?;
        let mut layer = resident.pin(input.dim()).map_err(about(&arguments.input))?;
        let input = DeviceArray::from_host(&device, &input)?;
        let time = layer.time(common.repeat.get(), |layer| layer.run(&input).map(drop))?;
        let output = layer.output().to_host()?;
        Ok(Outcome::new(device.name(), layer.plan(), time).fact("shape", output.shape()).array(output))
    }
}
