//! Atomic models, and what their three formats share.

mod cif_crystal;
mod mmcif;
mod pdb;
mod small_molecule;

use std::path::Path;

use crate::Result;
use crate::io::cif::{self, Block};
use crate::io::file::{File, excerpt};
use crate::xray::matrix::{Matrix, apply, transform_symmetric};
use crate::xray::{Atom, Crystal, Displacement, SpaceGroup, UnitCell};

/// A large virus, 60 times 100,000 atoms, has well under half of this.
const MOST_COPIES: usize = 1 << 24;

/// A crystal and the atoms of its asymmetric unit.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// The cell and the space group.
    pub crystal: Crystal,
    /// Every atom in the file's order, hydrogens, waters and alternative locations included, and then the copies that
    /// non-crystallographic symmetry generates.
    pub atoms: Vec<Atom>,
}

/// Reads a PDB, mmCIF or small-molecule CIF file, recognised by its content. Of several models or data blocks it takes
/// the first, and says so; [`ModelChoice`] takes another.
pub fn read_model(path: impl AsRef<Path>) -> Result<Model> {
    ModelChoice::default().read(path)
}

/// Which of a file's structures to read: `ModelChoice::default().block("phase_2").read(path)`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModelChoice {
    block: Option<String>,
    model: Option<usize>,
}

impl ModelChoice {
    /// The CIF data block with this name, without `data_`. If none has it, a number counts those with atoms from 1.
    #[must_use]
    pub fn block(self, name: impl Into<String>) -> Self {
        Self { block: Some(name.into()), ..self }
    }

    /// The model that the file gives this number. Models without one count from 1.
    #[must_use]
    pub fn model(self, number: usize) -> Self {
        Self { model: Some(number), ..self }
    }

    /// Reads the chosen structure, as [`read_model`] does the first.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Model> {
        let file = File(path.as_ref());
        let text = file.text()?;
        if !cif::is_cif(&text) {
            return match &self.block {
                Some(name) => {
                    Err(file.error(format!("the block `{name}` is asked for, but only CIF files have blocks")))
                }
                None => pdb::read(file, &text, self.model),
            };
        }

        let blocks = cif::parse(file, &text)?;
        let has = |block: &Block<'_>, tag| block.column(tag).is_some_and(|column| column.len() > 0);
        let structures: Vec<_> = blocks
            .iter()
            .filter(|block| has(block, "_atom_site_fract_x") || has(block, "_atom_site_cartn_x"))
            .collect();
        if structures.is_empty() {
            return Err(file.error(
                "the file has no atoms (_atom_site.Cartn_x or _atom_site_fract_x); it may be truncated, or hold no \
                 model",
            ));
        }
        let names: Vec<_> = structures.iter().map(|block| block.name.to_owned()).collect();
        let place = self.block.as_ref().filter(|wanted| !names.iter().any(|name| name.eq_ignore_ascii_case(wanted)));
        let by_place = place.and_then(|place| structures.get(place.parse::<usize>().ok()?.checked_sub(1)?));
        let block = match by_place {
            Some(block) => block,
            None => structures[choose(file, "block", &names, self.block.clone())?],
        };

        let crystal = cif_crystal::crystal(block)?;
        let is_mmcif =
            has(block, "_atom_site_cartn_x") && !(has(block, "_atom_site_fract_x") && has(block, "_atom_site_label"));
        let atoms = if is_mmcif {
            mmcif::atoms(block, crystal.cell(), self.model)?
        } else {
            choose(file, "model", &["1".into()], self.model)?;
            small_molecule::atoms(block, crystal.cell())?
        };
        file.note_open_end(&text);
        Ok(Model { crystal, atoms })
    }
}

/// The place of the wanted name, or with a note that of the first.
pub(super) fn choose(file: File<'_>, what: &str, names: &[String], wanted: Option<impl ToString>) -> Result<usize> {
    const LISTED: usize = 8;
    let listed =
        names.iter().take(LISTED).map(|name| excerpt(name)).chain((names.len() > LISTED).then(|| "...".into()));
    let listed = listed.collect::<Vec<_>>().join(", ");
    let Some(wanted) = wanted.map(|wanted| wanted.to_string()) else {
        if names.len() > 1 {
            file.note(format!(
                "there are {} {what}s ({listed}); the first is used, as no other is chosen",
                names.len()
            ));
        }
        return Ok(0);
    };
    let place = names.iter().position(|name| name.eq_ignore_ascii_case(&wanted));
    place.ok_or_else(|| file.error(format!("there is no {what} `{wanted}` with atoms; the file has {listed}")))
}

pub(super) fn crystal_from_symbol(file: File<'_>, cell: UnitCell, symbol: &str) -> Result<Crystal> {
    let crystal = Crystal::from_symbol(cell, symbol)?;
    if SpaceGroup::from_symbol(&format!("{symbol}:1")).is_ok_and(|first| first != *crystal.space_group())
        && !symbol.ends_with(['z', 'Z'])
    {
        file.note(format!(
            "`{symbol}` has two choices of origin; the second is used, so write `{symbol}:1` for the first"
        ));
    }
    Ok(crystal)
}

/// Models from NMR and microscopy carry a cube of 1 Å in place of a cell.
pub(super) fn real_cell(lengths: [f64; 3], angles: [f64; 3]) -> Result<UnitCell> {
    ensure_input!(
        lengths != [1.0; 3],
        "the cell is the placeholder of 1 Å, so the model is not of a crystal; give it a real cell"
    );
    UnitCell::new(lengths, angles)
}

/// A non-crystallographic operation on Cartesian coordinates: each row has three of the rotation and a shift.
pub(super) type NcsOperation = [[f64; 4]; 3];

/// Appends a copy of the atoms under each operation but the identity.
pub(super) fn expand_ncs(
    file: File<'_>,
    atoms: &mut Vec<Atom>,
    cell: &UnitCell,
    operations: &[NcsOperation],
) -> Result<()> {
    let (originals, count) = (atoms.len(), operations.len());
    if originals.saturating_mul(count) > MOST_COPIES {
        return Err(file.error(format!(
            "{count} non-crystallographic operations on {originals} atoms make over {MOST_COPIES} copies, which is the \
             limit"
        )));
    }
    for operation in operations {
        let is_identity = (0..12).all(|k| (operation[k / 4][k % 4] - f64::from(k / 4 == k % 4)).abs() < 1e-5);
        if is_identity {
            continue;
        }
        let rotation: Matrix = operation.map(|[x, y, z, _]| [x, y, z]);
        atoms.extend_from_within(..originals);
        for atom in atoms.iter_mut().rev().take(originals) {
            let turned = apply(&rotation, cell.to_cartesian(atom.site));
            atom.site = cell.to_fractional([0, 1, 2].map(|i| turned[i] + operation[i][3]));
            if let Displacement::Anisotropic(u) = &mut atom.displacement {
                *u = transform_symmetric(&rotation, *u);
            }
        }
    }
    Ok(())
}

/// An atom of a PDB or mmCIF file, where coordinates are Cartesian and occupancies already reduced.
pub(super) fn macromolecular_atom(species: &str, label: String, cell: &UnitCell, position: [f64; 3]) -> Atom {
    let mut atom = Atom::new(species, cell.to_fractional(position));
    (atom.label, atom.occupancy_is_reduced) = (label, true);
    atom
}

/// Gives an atom its anisotropic U. Six zeros stand for none, and leave it isotropic.
pub(super) fn set_anisotropic(atom: &mut Atom, u: [f64; 6]) {
    if u != [0.0; 6] {
        atom.displacement = Displacement::Anisotropic(u);
    }
}
