//! A deposited model against its data, in `f32`: a refinement step, and the ways from memory and from files to R.
//!
//! `CLATHRA_MODELS` names a folder that holds, at any depth, the PDB entry's `3g70.pdb.gz` and `3g70.mtz.gz`.
//! `CLATHRA_COMMAND` names a release build of the command, to time that too.

mod common;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clathra::xray::{FModel, Statistics};
use clathra::{Base, io};
use common::{Bench, Floor, deposited};
use serde_json::{Value, json};

const NO_FLOOR: Floor = Floor { bytes: 0, flops: 0, bits: 32 };

/// The file's header has 0.196 and 0.263.
fn ensure_fits(fit: &Statistics) -> Result<()> {
    ensure!(fit.r_work < 0.196 && fit.r_free.is_some_and(|r| r > 0.24 && r < 0.263), "the fit is wrong: {fit:?}");
    Ok(())
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    let Some((model_path, data_path)) = deposited("3g70.pdb.gz")?.zip(deposited("3g70.mtz.gz")?) else {
        eprintln!("Without CLATHRA_MODELS there are no measured data, so fmodel is not timed.");
        return Ok(());
    };
    let peer =
        |job| if bench.is_gpu() { Value::Null } else { json!({"job": job, "model": model_path, "data": data_path}) };
    let read =
        || anyhow::Ok((io::read_model(&model_path)?, io::read_observations(&data_path, &io::DataChoice::new())?));
    let (model, data) = read()?;
    let compiled = Base::new(&bench.device, FModel::<f32>::new(&model.crystal))?;

    let mut stages = Vec::new();
    let seconds = bench.median_of(|| {
        let begun = Instant::now();
        let (resident, loaded) = (compiled.load(&model.atoms)?, begun.elapsed());
        let (mut pinned, prepared) = (resident.pin(&data.observations)?, begun.elapsed());
        let (fit, columns) = (pinned.statistics()?, pinned.run()?);
        let (_, ended) = ((columns.fwt.to_vec()?, columns.delfwt.to_vec()?), begun.elapsed());
        stages.push([ended, loaded, prepared - loaded, ended - prepared]);
        ensure_fits(&fit).map(|()| ended)
    })?;
    stages.sort_unstable();
    let [_, load, pin, run] = stages[stages.len() / 2 - 1].map(|time: Duration| 1e3 * time.as_secs_f64());
    let stages = format!("load {load:.1}, pin {pin:.1}, run {run:.1} ms");
    bench.report("3g70, model and data to R and map coefficients", stages, seconds, NO_FLOOR, Value::Null);

    let resident = compiled.load(&model.atoms)?;
    for plan in bench.select(resident.plans(&data.observations)?) {
        let mut pinned = compiled.load(&model.atoms)?.pin_with(&data.observations, plan)?;
        for (name, job, rescales) in
            [("3g70, step", "step", false), ("3g70, step with new mask and scales", "rescale", true)]
        {
            let step = || {
                pinned.update(&model.atoms)?;
                if rescales {
                    pinned.rescale()?;
                }
                pinned.gradients()?.to_vec()?;
                ensure_fits(&pinned.statistics()?)
            };
            bench.report(name, plan, bench.median(|| Ok(()), step)?, NO_FLOOR, peer(job));
        }
    }

    let from_files = || {
        let (model, data) = read()?;
        ensure_fits(&clathra::xray::r_factors(&bench.device, &model.crystal, &model.atoms, &data.observations)?)
    };
    bench.report("3g70, files to R", "", bench.median(|| Ok(()), from_files)?, NO_FLOOR, peer("files"));

    if let Some(command) = std::env::var_os("CLATHRA_COMMAND") {
        let whole = || {
            let mut process = Command::new(&command);
            process.arg("fmodel").args([&model_path, &data_path]).stdout(Stdio::null()).stderr(Stdio::null());
            ensure!(process.status()?.success(), "the command has failed");
            Ok(())
        };
        bench.report("3g70, the whole command", "", bench.median(|| Ok(()), whole)?, NO_FLOOR, peer("files"));
    }
    Ok(())
}
