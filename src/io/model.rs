//! Atomic models, and what their three formats share.

use std::path::Path;

use super::cif::{self, Block};
use super::file::File;
use super::{mmcif, pdb, small_molecule};
use crate::Result;
use crate::xray::matrix::{Matrix, apply, transform_symmetric};
use crate::xray::{Atom, Crystal, Displacement, Operation, SpaceGroup, UnitCell};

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
    let crystal = cif_crystal(block)?;
    let is_mmcif =
        has(block, "_atom_site_cartn_x") && !(has(block, "_atom_site_fract_x") && has(block, "_atom_site_label"));
    let atoms =
        if is_mmcif { mmcif::atoms(block, crystal.cell()) } else { small_molecule::atoms(block, crystal.cell()) }?;
    Ok(Model { crystal, atoms })
}

/// Listed operations come first, then the Hall symbol, the Hermann-Mauguin symbol and the number.
fn cif_crystal(block: &Block<'_>) -> Result<Crystal> {
    let no_cell = || block.file.error("the model has no unit cell (_cell_length_a), which structure factors need");
    let lengths = block
        .columns("_cell_length_", ["a", "b", "c"])?
        .filter(|lengths| lengths[0].field(0).is_some())
        .ok_or_else(no_cell)?;
    let mut angles = [90.0; 3];
    for (angle, name) in angles.iter_mut().zip(["alpha", "beta", "gamma"]) {
        if let Some(column) = block.column(&format!("_cell_angle_{name}")) {
            *angle = column.required_number(0)?;
        }
    }
    let cell = real_cell(cif::numbers(&lengths, 0)?, angles).map_err(|error| lengths[0].error(0, error))?;

    if let Some(column) = block.first_of(&["_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz"]) {
        let parse = |row| column.text(row).unwrap_or("?").parse().map_err(|error| column.error(row, error));
        let operations: Vec<Operation> = (0..column.len()).map(parse).collect::<Result<_>>()?;
        let group = SpaceGroup::from_operations(operations).map_err(|error| column.error(0, error))?;
        if group.operations().len() > column.len() {
            block.file.note(format!(
                "the {} listed operations generate {}, which are used",
                column.len(),
                group.operations().len()
            ));
        }
        return Crystal::new(cell, group).map_err(|error| column.error(0, error));
    }
    let hall = block.first_of(&["_space_group_name_hall", "_symmetry_space_group_name_hall"]).map(|column| {
        let group = SpaceGroup::from_hall_symbol(column.text(0).unwrap_or(""));
        group.and_then(|group| Crystal::new(cell, group)).map_err(|error| column.error(0, error))
    });
    let tags = [
        "_space_group_name_h-m_alt",
        "_symmetry_space_group_name_h-m",
        "_space_group_it_number",
        "_symmetry_int_tables_number",
    ];
    match (hall, block.first_of(&tags)) {
        (Some(Ok(crystal)), _) => Ok(crystal),
        (Some(Err(error)), None) => Err(error),
        (hall, Some(column)) => {
            if let Some(Err(error)) = hall {
                log::warn!("{error}; the other symbol is used");
            }
            let mut symbol = column.text(0).unwrap_or("").to_owned();
            let code = block.first_of(&["_space_group_it_coordinate_system_code"]).and_then(|column| column.text(0));
            if let Some(origin @ ("1" | "2")) = code.filter(|_| SpaceGroup::from_symbol(&format!("{symbol}:1")).is_ok())
            {
                symbol = format!("{symbol}:{origin}");
            }
            crystal_from_symbol(block.file, cell, &symbol).map_err(|error| column.error(0, error))
        }
        (None, None) => Err(block.file.error("the model has no space group: give its operations, symbol or number")),
    }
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
