//! `clathra network`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clathra::dynamic::AnyArray;
use clathra::io::{self, NpyArray};
use clathra::network::{Math, Network, Timing};
use clathra::{Base, Device};

use super::output::format::Format;
use super::output::{Outcome, about};
use super::{Common, Progress};

#[derive(clap::Args)]
pub struct Arguments {
    /// An ONNX file
    model: PathBuf,
    /// A .npy array for each of the model's inputs, in its order
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// exact, fast, tf32 or f16. fast allows Winograd's transform; tf32 also lets matrix units round f32 to 11 bits;
    /// f16 stores weights and activations in half precision
    #[arg(long, default_value_t)]
    math: Math,
    /// The output to write, counted from 0; without it, a .npz file gets all of them and a .npy file the first
    #[arg(long, value_name = "K")]
    output_index: Option<usize>,
    /// List each kernel's nodes, plan and time
    #[arg(long)]
    profile: bool,
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    progress.stage("reading the model");
    let model = io::read_onnx(&arguments.model)?;
    let names = Vec::from_iter(model.outputs().iter().map(|port| port.name.clone()));
    let index = arguments.output_index.unwrap_or(0);
    ensure!(
        index < names.len(),
        "--output-index must be below {}, the number of the model's outputs, but is {index}",
        names.len()
    );
    let inputs = arguments
        .inputs
        .iter()
        .map(|path| io::read_npy(path).map(NpyArray::into_any))
        .collect::<Result<Vec<_>, _>>()?;

    progress.stage("compiling the network");
    let device = common.device()?;
    let files = Vec::from_iter(arguments.inputs.iter().map(|path| path.display().to_string())).join(", ");
    let files = || format!("{} on {}", arguments.model.display(), if files.is_empty() { "no input" } else { &files });
    let resident =
        Base::new(&device, Network::new().math(arguments.math))?.load(&model).map_err(about(&arguments.model))?;
    let mut network = resident.pin(&inputs[..]).with_context(files)?;

    progress.stage("running the network");
    let placed = |(input, port): (AnyArray<'static>, &clathra::network::Port)| on_device(&device, input, port);
    let inputs = inputs.into_iter().zip(model.inputs()).map(placed).collect::<Result<Vec<_>>>()?;
    let time = network.time(common.repeat.get(), |network| network.run(&inputs).map(drop)).with_context(files)?;
    let wants_all = common.format == Some(Format::Npz) && arguments.output_index.is_none();
    let chosen = names.into_iter().zip(network.outputs()).enumerate().filter(|(own, _)| wants_all || *own == index);
    let (names, arrays): (Vec<_>, Vec<_>) = chosen.map(|(_, named)| named).unzip();
    let outputs = Vec::from_iter(names.into_iter().zip(AnyArray::all_to_host(&arrays)?));

    let shapes = outputs.iter().map(|(name, output)| (name.clone(), output.shape().into()));
    let mut outcome = Outcome::new(device.name(), network.plan(), time)
        .fact("outputs", serde_json::Map::from_iter(shapes))
        .fact("device_bytes", device.usage().bytes_in_use);
    if arguments.profile {
        let profile = network.profile(&inputs)?;
        outcome = outcome.long_fact("profile", Vec::from_iter(profile.iter().map(json)), table(&profile), common.json);
    }
    Ok(outcome.file(move |writer, format| match format {
        Format::Npz => io::write_npz(writer, &outputs),
        _ => io::write_any_npy(writer, &outputs[0].1),
    }))
}

/// So that repeated runs copy nothing from the host. An input that must be converted or compared stays there.
fn on_device(device: &Device, input: AnyArray<'static>, port: &clathra::network::Port) -> Result<AnyArray<'static>> {
    Ok(if port.is_parameter || input.data_type() != port.data_type { input } else { input.to_device(device)? })
}

fn json(Timing { nodes, operators, plan, data_type, time, .. }: &Timing) -> serde_json::Value {
    serde_json::json!({
        "nodes": nodes, "operators": operators, "plan": plan, "type": data_type.to_string(), "seconds": time.as_secs_f64()
    })
}

fn table(profile: &[Timing]) -> String {
    let row = |Timing { nodes, operators, plan, data_type, time, .. }: &Timing| {
        format!("\n{:.1}\t{}\t{data_type}\t{plan}\t{}", time.as_secs_f64() * 1e6, operators.join(" "), nodes.join(" "))
    };
    format!("\nmicroseconds\toperators\ttype\tplan\tnodes{}", String::from_iter(profile.iter().map(row)))
}
