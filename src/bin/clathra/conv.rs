//! `clathra conv`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clathra::conv::{Convolution, Filters, Layout};
use clathra::io::{self, NumberKind};
use clathra::ndarray::{Array, Dimension, Ix1, Ix4};
use clathra::{Base, DeviceArray};

use crate::output::{Outcome, about};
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
    /// Padding at the top, left, bottom and right
    #[arg(long, value_name = "T,L,B,R", default_value = "0,0,0,0", value_parser = parse_sizes::<4>)]
    pads: [usize; 4],
    /// Vertical and horizontal distances between taps
    #[arg(long, value_name = "H,W", default_value = "1,1", value_parser = parse_sizes::<2>)]
    dilations: [usize; 2],
    /// The number of groups
    #[arg(long, value_name = "G", default_value_t = 1)]
    groups: usize,
    /// nchw or nhwc
    #[arg(long, default_value_t)]
    layout: Layout,
}

/// One number stands for all.
fn parse_sizes<const N: usize>(text: &str) -> Result<[usize; N], String> {
    let sizes: Option<Vec<usize>> = text.split(',').map(|size| size.trim().parse().ok()).collect();
    let all = sizes.and_then(|sizes| if let [size] = sizes[..] { Some([size; N]) } else { sizes.try_into().ok() });
    all.ok_or_else(|| format!("{N} whole numbers separated by commas were expected"))
}

fn read<D: Dimension>(path: &Path) -> Result<Array<f32, D>> {
    let array = io::read_npy(path)?;
    // A convolution of integers has rules of its own, so converting them would give another answer.
    ensure!(
        array.kind() != NumberKind::Integer,
        "{}: float32 was expected, but the array holds integers",
        path.display()
    );
    Ok(array.to_array()?)
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    progress.stage("reading the arrays");
    let (input, weights) = (read::<Ix4>(&arguments.input)?, read::<Ix4>(&arguments.weights)?);
    let bias = arguments.bias.as_deref().map(read::<Ix1>).transpose()?;

    progress.stage("convolving");
    let device = common.device()?;
    let &Arguments { layout, strides, pads, dilations, groups, .. } = arguments;
    let compiled = Base::new(
        &device,
        Convolution::new().layout(layout).strides(strides).pads(pads).dilations(dilations).groups(groups),
    )?;
    let filters = bias.iter().fold(Filters::new(&weights), Filters::bias);
    let names = arguments
        .bias
        .iter()
        .fold(arguments.weights.display().to_string(), |names, bias| format!("{names} with {}", bias.display()));
    let mut layer = compiled.load(filters).context(names)?.pin(input.dim()).map_err(about(&arguments.input))?;
    let input = DeviceArray::from_host(&device, &input)?;
    let time = layer.time(common.repeat.get(), |layer| layer.run(&input).map(drop))?;
    let output = layer.output().to_host()?;
    Ok(Outcome::new(device.name(), layer.plan(), time).fact("shape", output.shape()).array(output))
}
