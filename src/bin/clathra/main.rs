//! The `clathra` command: reads files, calls the library and writes files.

mod accuracy;
mod conv;
mod demo;
mod devices;
mod filter;
mod matrix;
mod network;
mod output;
mod peaks;
mod progress;
mod quantization;
mod selftest;
mod solve;
mod xray;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use clathra::Device;

use output::Destination;
use output::format::{self, Format};
use progress::Progress;

/// Portable OpenCL compute: structure factors, peak finding, sparse solvers and convolution.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done; 1 bad input or device failure; 2 bad usage; 3 a solve that failed."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
struct Common {
    /// gpu, cpu, an index from `clathra devices`, or part of a name [default: CLATHRA_DEVICE, else the best]
    #[arg(long, global = true, value_name = "SPEC")]
    device: Option<String>,
    /// The result, in the format that its name asks for, written whole or not at all; without it, tables go to
    /// standard output
    #[arg(short, long, global = true, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print one JSON object in place of the summary
    #[arg(long, global = true)]
    json: bool,
    /// Run the pinned computation this often, and report the median time
    #[arg(long, global = true, value_name = "N", default_value = "1")]
    repeat: std::num::NonZeroUsize,
    /// What the name of `output` asks for.
    #[arg(skip)]
    format: Option<Format>,
}

impl Common {
    fn device(&self) -> clathra::Result<Device> {
        self.device.as_deref().map_or_else(Device::best, Device::select)
    }
}

#[derive(Subcommand)]
enum Command {
    /// List the OpenCL devices
    Devices,
    /// Run all four algorithms on small built-in problems, and check each
    Demo,
    /// Check every plan that the device can take against plain references, for a bug report
    Selftest(selftest::Arguments),
    /// Compute structure factors or their gradients from a PDB, mmCIF or CIF model
    Xray(Box<xray::Arguments>),
    /// Scale a model to measured data, for R factors, map coefficients and maps
    Fmodel(Box<xray::fmodel::Arguments>),
    /// Threshold and cluster a complex series, or each row of a batch
    Peaks(peaks::Arguments),
    /// Filter a segment of data with a bank of templates, and cluster the triggers
    Filter(filter::Arguments),
    /// Solve a sparse system by conjugate gradient, MINRES, BiCGStab or GMRES
    Solve(solve::Arguments),
    /// Describe a sparse matrix; with -o, write it as Matrix Market or as a dense array
    Matrix(matrix::Arguments),
    /// Convolve an image, or a batch of images
    Conv(conv::Arguments),
    /// Run a convolutional network from an ONNX file
    Network(network::Arguments),
}

impl Command {
    /// The formats that the result can take, the default first.
    fn formats(&self) -> &'static [Format] {
        match self {
            Self::Xray(arguments) => arguments.formats(),
            Self::Fmodel(_) => &[Format::Tsv, Format::Csv, Format::Mtz],
            Self::Devices | Self::Demo | Self::Selftest(_) | Self::Peaks(_) | Self::Filter(_) => format::TABLE,
            Self::Solve(_) | Self::Matrix(_) => format::MATRIX,
            Self::Conv(_) => &[Format::Npy],
            Self::Network(_) => &[Format::Npy, Format::Npz],
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    F64,
    F32,
}

/// The files that the subcommand reads: every path among its arguments except the outputs.
fn inputs(matches: &ArgMatches) -> Vec<&PathBuf> {
    let Some((_, arguments)) = matches.subcommand() else { return Vec::new() };
    let names = arguments.ids().filter(|&name| !["output", "map", "difference_map"].contains(&name.as_str()));
    names.filter_map(|name| arguments.try_get_many(name.as_str()).ok().flatten()).flatten().collect()
}

fn run(Cli { command, mut common }: Cli, inputs: &[&PathBuf]) -> anyhow::Result<()> {
    let destination =
        common.output.as_deref().map(|path| Destination::new(path, command.formats(), inputs)).transpose()?;
    common.format = destination.as_ref().map(|destination| destination.format);
    let progress = Progress::start();
    let outcome = match command {
        Command::Devices => devices::run(&common),
        Command::Demo => demo::run(&common, &progress),
        Command::Selftest(arguments) => selftest::run(&arguments, &common, &progress),
        Command::Xray(arguments) => xray::run(&arguments, &common, &progress),
        Command::Fmodel(arguments) => xray::fmodel::run(&arguments, &common, inputs, &progress),
        Command::Peaks(arguments) => peaks::run(&arguments, &common, &progress),
        Command::Filter(arguments) => filter::run(&arguments, &common, &progress),
        Command::Solve(arguments) => solve::run(&arguments, &common, &progress),
        Command::Matrix(arguments) => matrix::run(&arguments, &common, &progress),
        Command::Conv(arguments) => conv::run(&arguments, &common, &progress),
        Command::Network(arguments) => network::run(&arguments, &common, &progress),
    };
    drop(progress);
    outcome?.deliver(destination.as_ref(), common.json)
}

fn main() -> ExitCode {
    run_with(std::env::args_os().collect()).into()
}

/// Returns the exit status. The Python package includes this file as a module and calls this, which is why the
/// command's files import through `super` and not `crate`.
pub fn run_with(arguments: Vec<OsString>) -> u8 {
    let matches = Cli::command().get_matches_from(arguments);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match run(cli, &inputs(&matches)) {
        Ok(()) => 0,
        Err(error) => {
            output::remark(format_args!("error: {error:#}"));
            let is_failed_solve = error.downcast_ref::<clathra::Error>().is_some_and(|error| error.failure().is_some());
            if is_failed_solve { 3 } else { 1 }
        }
    }
}
