//! Structure factors and their gradients, for whole unique sets.
//!
//! `CLATHRA_MODELS` names a folder that holds, at any depth, the PDB entries `3wip.cif.gz` and `2xhe.pdb.gz`. Without
//! it, random atoms of the same number stand in for them. The other workloads are always random atoms.

mod common;
#[path = "common/crystals.rs"]
mod crystals;
#[path = "../tests/xray/reference.rs"]
mod reference;

use std::collections::HashSet;

use anyhow::{Result, ensure};
use clathra::num_complex::{Complex, Complex64};
use clathra::xray::{Atom, Displacement, Method, Scattering, StructureFactors};
use clathra::{Base, DeviceArray, Real};
use common::{Bench, Floor};
use crystals::{Case, Workload, widened, workload};
use rayon::prelude::*;
use serde_json::json;

const CHECKED_REFLECTIONS: usize = 32;

const CASES: [Case; 7] = [
    Case("3wip", Some("3wip.cif.gz"), "C 2", [236.85, 73.15, 132.47, 90.0, 101.45, 90.0], 17146, 2.6),
    Case("2xhe", Some("2xhe.pdb.gz"), "P 65 2 2", [146.2, 146.2, 214.861, 90.0, 90.0, 120.0], 6315, 2.8),
    Case("triclinic", None, "P 1", [88.0, 97.0, 121.0, 78.0, 84.0, 69.0], 20000, 2.6),
    Case("orthorhombic", None, "P 21 21 21", [79.0, 104.0, 143.0, 90.0, 90.0, 90.0], 8000, 2.0),
    Case("cubic", None, "I 4 3 2", [245.0, 245.0, 245.0, 90.0, 90.0, 90.0], 6000, 3.3),
    Case("many atoms", None, "P 21", [310.0, 420.0, 380.0, 90.0, 97.0, 90.0], 1_000_000, 110.0),
    Case("many reflections", None, "P 21", [31.0, 42.0, 38.0, 90.0, 97.0, 90.0], 100, 0.4),
];

fn measure<T: Real>(bench: &Bench, case: &Case, tolerance: f64) -> Result<()> {
    if !bench.wants(&format!("{}, f{}", case.0, T::BITS)) {
        return Ok(());
    }
    let (&Case(_, _, symbol, cell, _, d_min), Workload { name, crystal, atoms, path }) = (case, workload(case)?);
    let (name, reflections) = (format!("{name}, f{}", T::BITS), crystal.unique_reflections(d_min)?);
    let (table, step) = (Scattering::default(), reflections.len() / CHECKED_REFLECTIONS.min(4_000_000 / atoms.len()));
    let scatter =
        |atom: &Atom, s_squared| table.form_factor(&atom.element, 0).map_or(f64::NAN, |f| f.at(s_squared)).into();
    let exact = |hkl: &[i32; 3]| reference::structure_factors(&crystal, &atoms, &[hkl.map(f64::from)], scatter)[0];
    let expected: Vec<Complex64> = reflections.par_iter().step_by(step).map(exact).collect();
    let rotations =
        crystal.space_group().operations().iter().map(|operation| operation.rotation()).collect::<HashSet<_>>().len();

    let resident = Base::new(&bench.device, StructureFactors::<T>::new(&crystal))?.load(&atoms)?;
    for plan in bench.select(resident.plans(&reflections)?) {
        let mut pinned = resident.pin_with(&reflections, plan)?;
        let seconds = bench.median(|| Ok(()), || Ok(pinned.run().map(drop)?))?;
        let factors: Vec<_> = pinned.output().to_vec()?.iter().map(widened).collect();
        let r = reference::r_factor(&factors.iter().copied().step_by(step).collect::<Vec<_>>(), &expected);
        ensure!(r < tolerance, "{name}: R = {r:.1e} with {plan}");
        let multiply_adds = if plan.method == Method::Product { 2 } else { 6 };
        let terms = atoms.len() * rotations * reflections.len();
        let problem = json!({
            "path": path, "d_min": d_min, "cell": cell, "symbol": symbol,
            "atoms": atoms.len(), "rotations": rotations, "reflections": reflections.len(), "r_factor": r,
        });
        bench.report(
            &name,
            plan,
            seconds,
            Floor { bytes: 0, flops: 2 * multiply_adds * terms, bits: T::BITS },
            problem,
        );

        // With T half the summed intensity, dT/dF = F. T is quadratic in the occupancies q, so sum q dT/dq = 2 T.
        let by_factor = DeviceArray::from_host(&bench.device, pinned.output())?;
        let gradient_seconds = bench.median(|| Ok(()), || Ok(pinned.gradients(&by_factor).map(drop)?))?;
        let gradients = pinned.gradients(&by_factor)?.to_vec()?;
        let found: f64 = gradients.iter().zip(&atoms).map(|(by, atom)| atom.occupancy * by.occupancy.into()).sum();
        let error = found / factors.iter().map(Complex::norm_sqr).sum::<f64>() - 1.0;
        ensure!(error.abs() < tolerance, "{name}: the gradients are off by {error:.1e} with {plan}");
        let (floor, baseline) =
            (Floor { bytes: 0, flops: 0, bits: T::BITS }, json!({"peer": "the sum", "seconds": seconds}));
        bench.report(&format!("{name}, gradients"), plan, gradient_seconds, floor, baseline);
    }
    Ok(())
}

/// What a refinement adds to the sum of an isotropic model: updates, some anisotropic atoms, and each atom's own f''.
fn measure_refinement<T: Real>(bench: &Bench, case: &Case) -> Result<()> {
    let name = format!("{}, f{}, refinement", case.0, T::BITS);
    if !bench.wants(&name) {
        return Ok(());
    }
    let Workload { crystal, mut atoms, .. } = workload(case)?;
    let compiled = Base::new(&bench.device, StructureFactors::<T>::new(&crystal))?;
    let mut pinned = compiled.load(&atoms)?.pin(&crystal.unique_reflections(case.5)?)?;
    let (plan, sum) = (*pinned.plan(), bench.median(|| Ok(()), || Ok(pinned.run().map(drop)?))?);
    let report = |what: &str, seconds| {
        let (floor, baseline) =
            (Floor { bytes: 0, flops: 0, bits: T::BITS }, json!({"peer": "the sum", "seconds": sum}));
        bench.report(&format!("{name}, {what}"), plan, seconds, floor, baseline);
    };

    let parameters = DeviceArray::from_host(&bench.device, &Vec::from_iter(atoms.iter().map(Atom::parameters::<T>)))?;
    report("update from the host", bench.median(|| Ok(()), || Ok(pinned.update(&atoms)?))?);
    report("update from the device", bench.median(|| Ok(()), || Ok(pinned.update(&parameters)?))?);
    let anisotropic = Displacement::Anisotropic([0.3, 0.4, 0.5, 0.1, 0.0, 0.0]);
    for (what, step) in [("one anisotropic atom", atoms.len()), ("a tenth anisotropic", 10), ("all anisotropic", 1)] {
        let mut mixed = atoms.clone();
        mixed.iter_mut().step_by(step).for_each(|atom| atom.displacement = anisotropic);
        let mut pinned = compiled.load(&mixed)?.pin(&crystal.unique_reflections(case.5)?)?;
        report(what, bench.median(|| Ok(()), || Ok(pinned.run().map(drop)?))?);
    }
    atoms.iter_mut().for_each(|atom| atom.f_double_prime = 1.0 + atom.site[0]);
    pinned.update(&atoms)?;
    report("f'' by atom", bench.median(|| Ok(()), || Ok(pinned.run().map(drop)?))?);
    Ok(())
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    for case in &CASES {
        measure::<f64>(&bench, case, 1e-9)?;
        measure::<f32>(&bench, case, 2e-5)?;
    }
    measure_refinement::<f64>(&bench, &CASES[3])?;
    measure_refinement::<f32>(&bench, &CASES[3])
}
