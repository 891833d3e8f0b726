//! Crystals to compute: deposited models from the folder that `CLATHRA_MODELS` names, or random atoms.

use std::path::PathBuf;

use anyhow::Result;
use clathra::num_complex::{Complex, Complex64};
use clathra::xray::{Atom, Crystal, UnitCell};
use clathra::{Real, io};

use crate::common::deposited;
use crate::common::random::Random;

/// A name, a PDB entry's file, the space group, the cell, the atoms and the resolution.
pub struct Case(pub &'static str, pub Option<&'static str>, pub &'static str, pub [f64; 6], pub usize, pub f64);

pub struct Workload {
    pub name: String,
    pub crystal: Crystal,
    pub atoms: Vec<Atom>,
    pub path: Option<PathBuf>,
}

pub fn workload(&Case(name, file, symbol, [a, b, c, alpha, beta, gamma], atoms, d_min): &Case) -> Result<Workload> {
    if let Some(path) = file.map(deposited).transpose()?.flatten() {
        let model = io::read_model(&path)?;
        return Ok(Workload { name: name.into(), crystal: model.crystal, atoms: model.atoms, path: Some(path) });
    }
    let mut random = Random(1);
    let atom = |_| {
        let element = ["C", "C", "C", "C", "C", "N", "O", "O"][random.below(8)];
        let b = random.uniform(3.0, 12.0) * d_min.min(3.0).powi(2);
        let mut atom = Atom::new(element, [(); 3].map(|()| random.uniform(0.0, 1.0))).with_b_iso(b);
        atom.occupancy_is_reduced = true;
        atom
    };
    Ok(Workload {
        name: format!("{name}{}", if file.is_some() { " stand-in" } else { "" }),
        crystal: Crystal::from_symbol(UnitCell::new([a, b, c], [alpha, beta, gamma])?, symbol)?,
        atoms: (0..atoms).map(atom).collect(),
        path: None,
    })
}

pub fn widened<T: Real>(f: &Complex<T>) -> Complex64 {
    Complex::new(f.re.into(), f.im.into())
}
