//! Whole networks at batch 1 and 64, with the input and the output on the device.
//!
//! `CLATHRA_NETWORKS` names a folder with one folder for each network, which holds `model.onnx`, a few images in
//! `input.npy` and their outputs in `expected.npy`. `--profile` also lists each launch.

mod common;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clathra::dynamic::AnyArray;
use clathra::ndarray::{Array2, Array4, Axis};
use clathra::network::{Math, Network};
use clathra::{Base, io};
use common::{Bench, Floor};
use serde_json::json;

/// Each math, with the peer's name for it and the largest error, as a part of the largest output.
const MATHS: [(Math, &str, f32); 4] =
    [(Math::Exact, "f32", 1e-4), (Math::Fast, "f32", 1e-4), (Math::Tf32, "tf32", 1e-2), (Math::F16, "f16", 1e-2)];

fn measure(bench: &Bench, folder: &Path) -> Result<()> {
    let (path, name) = (folder.join("model.onnx"), folder.file_name().unwrap_or_default().display());
    let model = io::read_onnx(&path)?;
    let images: Array4<f32> = io::read_npy(folder.join("input.npy"))?.to_array()?;
    let answers: Array2<f32> = io::read_npy(folder.join("expected.npy"))?.to_array()?;
    let largest = answers.fold(0.0, |largest, value| value.abs().max(largest));
    for ((math, kind, tolerance), batch) in MATHS.into_iter().flat_map(|math| [(math, 1), (math, 64)]) {
        let name = format!("{name}, batch {batch}, {math}");
        if !bench.wants(&name) {
            continue;
        }
        let chosen = Vec::from_iter((0..images.len_of(Axis(0))).cycle().take(batch));
        let inputs = [AnyArray::from(images.select(Axis(0), &chosen)).to_device(&bench.device)?];
        let mut pinned = Base::new(&bench.device, Network::new().math(math))?.load(&model)?.pin(&inputs[..])?;
        let seconds = bench.median(|| Ok(()), || Ok(pinned.run(&inputs).map(drop)?))?;
        let errors = pinned.outputs().remove(0).into_array::<f32>()? - answers.select(Axis(0), &chosen);
        ensure!(errors.iter().all(|error| error.abs() <= tolerance * largest), "{name}: wrong output");
        if std::env::args().any(|word| word == "--profile") {
            for row in pinned.profile(&inputs)? {
                eprintln!("{name}: {:8.1} us  {}  {}", 1e6 * row.time.as_secs_f64(), row.plan, row.nodes.join(" "));
            }
        }
        let problem = json!({"folder": folder, "batch": batch, "kind": kind, "tolerance": tolerance});
        // A CPU's peer is in `benches/python`.
        let problem = if bench.is_gpu() { problem } else { json!(null) };
        bench.report(&name, pinned.plan(), seconds, Floor { bytes: 0, flops: 0, bits: 32 }, problem);
    }
    Ok(())
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    let Some(parent) = std::env::var_os("CLATHRA_NETWORKS") else { return Ok(()) };
    let mut folders = std::fs::read_dir(parent)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>>>()?;
    folders.sort();
    folders.iter().try_for_each(|folder| measure(&bench, folder))
}
