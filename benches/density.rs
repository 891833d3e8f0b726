//! The density method beside the best direct sum, in `f32`: F, and a step of `update`, F and the gradients.
//!
//! `CLATHRA_MODELS` names a folder that holds, at any depth, the PDB entry `3g70.pdb.gz`. Without it, random atoms of
//! the same number stand in for it.

mod common;
#[path = "common/crystals.rs"]
mod crystals;

use anyhow::{Context, Result, ensure};
use clathra::xray::{Method, StructureFactors};
use clathra::{Base, DeviceArray};
use common::{Bench, Floor};
use crystals::{Case, Workload, widened, workload};
use serde_json::json;

const TOLERANCE: f64 = 1e-4;

/// The cells have 30 Å³ for each atom, as a protein crystal does.
const CASES: [Case; 3] = [
    Case("3g70", Some("3g70.pdb.gz"), "P 21 21 21", [65.73, 89.46, 118.37, 90.0, 90.0, 90.0], 5706, 2.0),
    Case("triclinic", None, "P 1", [73.0, 84.0, 108.0, 78.0, 84.0, 69.0], 20_000, 2.0),
    Case("200,000 atoms", None, "P 21 21 21", [231.0, 288.0, 361.0, 90.0, 90.0, 90.0], 200_000, 3.0),
];

fn measure(bench: &Bench, case: &Case) -> Result<()> {
    let (&Case(.., d_min), Workload { name, crystal, atoms, path }) = (case, workload(case)?);
    let reflections = crystal.unique_reflections(d_min)?;
    let resident =
        Base::new(&bench.device, StructureFactors::<f32>::new(&crystal).tolerance(TOLERANCE))?.load(&atoms)?;
    let (plans, mut exact) = (resident.plans(&reflections)?, Vec::new());
    for wants_density in [false, true] {
        let plan = *plans.iter().find(|plan| (plan.method == Method::Density) == wants_density).context("no plan")?;
        let mut pinned = resident.pin_with(&reflections, plan)?;
        let seconds = bench.median(|| Ok(()), || Ok(pinned.run().map(drop)?))?;
        let factors: Vec<_> = pinned.output().to_vec()?.iter().map(widened).collect();
        if !wants_density {
            exact.clone_from(&factors);
        }
        let error: f64 = factors.iter().zip(&exact).map(|(found, exact)| (found - exact).norm()).sum();
        let r = error / exact.iter().map(|f| f.norm()).sum::<f64>();
        ensure!(r < TOLERANCE, "{name}: R = {r:.1e} with {plan}");

        // With T half the summed intensity, dT/dF = F.
        let mut by_factor = DeviceArray::zeros(&bench.device, reflections.len())?;
        let step = || {
            pinned.update(&atoms)?;
            pinned.run_into(&mut by_factor)?;
            Ok(pinned.gradients(&by_factor).map(drop)?)
        };
        let step_seconds = bench.median(|| Ok(()), step)?;
        let problem = json!({
            "path": path, "d_min": d_min, "atoms": atoms.len(), "reflections": reflections.len(), "r_factor": r,
            "is_chosen": plan == plans[0],
        });
        for (what, seconds) in [("F", seconds), ("step", step_seconds)] {
            let floor = Floor { bytes: 0, flops: 0, bits: 32 };
            bench.report(&format!("{name}, {what}"), plan, seconds, floor, problem.clone());
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    // A CPU's direct sum of the largest would take minutes.
    let suits = |&&Case(name, .., atoms, _): &&Case| bench.wants(name) && (bench.is_gpu() || atoms < 100_000);
    CASES.iter().filter(suits).try_for_each(|case| measure(&bench, case))
}
