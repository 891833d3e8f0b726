//! `clathra conv`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clathra::conv::{Activation, Convolution, Layout, Math, Padding, PaddingMode};
use clathra::dynamic::AnyConvolution;
use clathra::io::{self, NpyArray};

use super::output::Outcome;
use super::{Common, Progress, quantization};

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
    /// exact, fast or tf32. fast allows Winograd's transform, which spreads NaN and huge values; tf32 also lets matrix
    /// units round f32 to 11 bits
    #[arg(long, default_value_t)]
    math: Math,
    /// relu, leaky-relu=SLOPE or clamp=LOW,HIGH
    #[arg(long, default_value = "none", value_parser = parse_activation)]
    activation: Activation,
    /// For arrays of 8-bit integers: a JSON file with the `op` and its parameters
    #[arg(long, value_name = "FILE")]
    quantization: Option<PathBuf>,
}

/// `N` numbers separated by commas, or one that stands for all of them.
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

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    progress.stage("reading the arrays");
    let read = |path: &PathBuf| io::read_npy(path).map(NpyArray::into_any);
    let (input, weights) = (read(&arguments.input)?, read(&arguments.weights)?);
    let bias = arguments.bias.as_ref().map(read).transpose()?;
    let (arithmetic, output_type) = arguments.quantization.as_deref().map(quantization::read).transpose()?.unzip();
    let settings = Convolution::new()
        .math(arguments.math)
        .layout(arguments.layout)
        .strides(arguments.strides)
        .padding(arguments.pads)
        .padding_mode(arguments.padding_mode)
        .dilations(arguments.dilations)
        .groups(arguments.groups)
        .activation(arguments.activation);
    let convolution = AnyConvolution::new(settings, &weights)
        .bias(bias.as_ref())
        .arithmetic(arithmetic)
        .output_type(output_type.flatten());

    progress.stage("convolving");
    let device = common.device()?;
    let filter_files = [&arguments.weights].into_iter().chain(&arguments.bias).chain(&arguments.quantization);
    let filter_files = Vec::from_iter(filter_files.map(|path| path.display().to_string())).join(" with ");
    let files = || format!("{filter_files} on {}", arguments.input.display());
    let mut layer = convolution.pin(&device, input.data_type(), input.shape()).with_context(files)?;
    let time = layer.time(common.repeat.get(), &input).with_context(files)?;
    let output = layer.output()?.to_host()?;
    let outcome = Outcome::new(device.name(), layer.plan(), time).fact("shape", output.shape());
    Ok(outcome.file(move |writer, _| io::write_any_npy(writer, &output)))
}
