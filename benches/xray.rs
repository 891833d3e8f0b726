//! Structure factors of two proteins, for their whole unique sets.
//!
//! `CLATHRA_MODELS` names a folder that holds, at any depth, the PDB entries `3wip.cif.gz` and `2xhe.pdb.gz`. Without
//! it, random atoms of the same number stand in for them.

mod common;
#[path = "../tests/xray/twin.rs"]
mod twin;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clathra::num_complex::{Complex, Complex64};
use clathra::xray::{Atom, Crystal, Scattering, StructureFactors, UnitCell};
use clathra::{Base, Element, Real, io};
use common::random::Random;
use common::{Bench, Floor};
use rayon::prelude::*;
use serde_json::json;

/// Six multiply-adds.
const FLOPS_PER_TERM: usize = 12;
const CHECKED_REFLECTIONS: usize = 48;

struct Protein {
    file: &'static str,
    d_min: f64,
    cell: ([f64; 3], [f64; 3]),
    symbol: &'static str,
    atoms: usize,
}

const PROTEINS: [Protein; 2] = [
    Protein {
        file: "3wip.cif.gz",
        d_min: 2.6,
        cell: ([236.85, 73.15, 132.47], [90.0, 101.45, 90.0]),
        symbol: "C 2",
        atoms: 17146,
    },
    Protein {
        file: "2xhe.pdb.gz",
        d_min: 2.8,
        cell: ([146.2, 146.2, 214.861], [90.0, 90.0, 120.0]),
        symbol: "P 65 2 2",
        atoms: 6315,
    },
];

struct Workload {
    crystal: Crystal,
    atoms: Vec<Atom>,
    path: Option<PathBuf>,
}

fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    let mut paths = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    paths.find_map(|path| if path.ends_with(name) { Some(path) } else { find(&path, name) })
}

impl Protein {
    fn workload(&self) -> Result<Workload> {
        if let Some(folder) = std::env::var_os("CLATHRA_MODELS") {
            let path =
                find(folder.as_ref(), self.file).with_context(|| format!("CLATHRA_MODELS has no {}", self.file))?;
            let model = io::read_model(&path)?;
            return Ok(Workload { crystal: model.crystal, atoms: model.atoms, path: Some(path) });
        }
        let mut random = Random(1);
        let atom = |_| {
            let element = ["C", "C", "C", "C", "C", "N", "O", "O"][random.below(8)];
            Atom::new(element, [(); 3].map(|()| random.uniform(0.0, 1.0))).with_b_iso(random.uniform(20.0, 90.0))
        };
        let crystal = Crystal::from_symbol(UnitCell::new(self.cell.0, self.cell.1)?, self.symbol)?;
        Ok(Workload { crystal, atoms: (0..self.atoms).map(atom).collect(), path: None })
    }
}

fn measure<T: Real>(bench: &Bench, protein: &Protein, tolerance: f64) -> Result<()>
where
    Complex<T>: Element,
{
    let Workload { crystal, atoms, path } = protein.workload()?;
    let name = format!("{}{}, f{}", &protein.file[..4], if path.is_some() { "" } else { " stand-in" }, T::BITS);
    if !bench.wants(&name) {
        return Ok(());
    }
    let reflections = crystal.unique_reflections(protein.d_min)?;
    let (table, step) = (Scattering::default(), reflections.len() / CHECKED_REFLECTIONS);
    let scatter =
        |atom: &Atom, s_squared| table.form_factor(&atom.element, 0).map_or(f64::NAN, |f| f.at(s_squared)).into();
    let exact = |hkl: &[i32; 3]| twin::structure_factor(&crystal, &atoms, hkl.map(f64::from), scatter);
    let expected: Vec<Complex64> = reflections.par_iter().step_by(step).map(exact).collect();
    let rotations =
        crystal.space_group().operations().iter().map(|operation| operation.rotation()).collect::<HashSet<_>>().len();

    let resident = Base::new(&bench.device, StructureFactors::<T>::new(&crystal))?.load(&atoms)?;
    for plan in bench.select(resident.plans(&reflections)?) {
        let mut factors = resident.pin_with(&reflections, plan)?;
        let seconds = bench.median(|| Ok(()), || Ok(factors.run().map(drop)?))?;
        let found: Vec<_> =
            factors.output().to_vec()?.iter().step_by(step).map(|f| Complex::new(f.re.into(), f.im.into())).collect();
        let r = twin::r_factor(&found, &expected);
        ensure!(r < tolerance, "{name}: R = {r:.1e} with {plan}");
        let floor =
            Floor { bytes: 0, flops: FLOPS_PER_TERM * atoms.len() * rotations * reflections.len(), bits: T::BITS };
        let problem = json!({
            "path": path, "d_min": protein.d_min, "cell": protein.cell, "symbol": protein.symbol,
            "atoms": atoms.len(), "rotations": rotations, "reflections": reflections.len(), "r_factor": r,
        });
        bench.report(&name, plan, seconds, floor, problem);
    }
    Ok(())
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    for protein in &PROTEINS {
        measure::<f64>(&bench, protein, 1e-9)?;
        measure::<f32>(&bench, protein, 2e-5)?;
    }
    Ok(())
}
