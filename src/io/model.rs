//! Atomic models, and what their three formats share.

use std::path::Path;

use super::cif::{self, Block};
use super::file::File;
use super::{cif_crystal, mmcif, pdb, small_molecule};
use crate::Result;
use crate::xray::matrix::{Matrix, apply, transform_symmetric};
use crate::xray::{Atom, Crystal, Displacement, SpaceGroup, UnitCell};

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
/// the first, and says so.
pub fn read_model(path: impl AsRef<Path>) -> Result<Model> {
    let file = File(path.as_ref());
    let text = file.text()?;
    let is_cif_line = |line: &str| {
        let start = line.trim_start().chars().take(6).collect::<String>().to_lowercase();
        ["data_", "loop_", "_cell_", "_cell."].iter().any(|keyword| start.starts_with(keyword))
    };
    if !text.lines().any(is_cif_line) {
        return pdb::read(file, &text);
    }

    let blocks = cif::parse(file, &text)?;
    let has = |block: &Block<'_>, tag| block.column(tag).is_some_and(|column| column.len() > 0);
    let mut structures =
        blocks.iter().filter(|block| has(block, "_atom_site_fract_x") || has(block, "_atom_site_cartn_x"));
    let block = structures.next().ok_or_else(|| {
        file.error(
            "the file has no atoms (_atom_site.Cartn_x or _atom_site_fract_x); it may be truncated, or hold no model",
        )
    })?;
    if structures.next().is_some() {
        file.note(format!("there are several structures; the first, `{}`, is used", block.name));
    }
    let crystal = cif_crystal::crystal(block)?;
    let is_mmcif =
        has(block, "_atom_site_cartn_x") && !(has(block, "_atom_site_fract_x") && has(block, "_atom_site_label"));
    let atoms =
        if is_mmcif { mmcif::atoms(block, crystal.cell()) } else { small_molecule::atoms(block, crystal.cell()) }?;
    file.note_open_end(&text);
    Ok(Model { crystal, atoms })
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
pub(super) fn expand_ncs(atoms: &mut Vec<Atom>, cell: &UnitCell, operations: &[NcsOperation]) {
    let originals = atoms.len();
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
