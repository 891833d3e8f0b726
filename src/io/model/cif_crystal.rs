//! The cell and the symmetry of a CIF block, in either dialect.

use super::{crystal_from_symbol, real_cell};
use crate::Result;
use crate::io::cif::{self, Block};
use crate::xray::{Crystal, Operation, SpaceGroup, UnitCell};

const OPERATIONS: [&str; 2] = ["_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz"];
const HALL: [&str; 2] = ["_space_group_name_hall", "_symmetry_space_group_name_hall"];
const SYMBOLS: [&str; 4] = [
    "_space_group_name_h-m_alt",
    "_symmetry_space_group_name_h-m",
    "_space_group_it_number",
    "_symmetry_int_tables_number",
];

/// Listed operations come first, then the Hall symbol, the Hermann-Mauguin symbol and the number.
pub(super) fn crystal(block: &Block<'_>) -> Result<Crystal> {
    let cell = cell(block)?;
    let Some(column) = block.first_of(&OPERATIONS) else { return from_symbols(block, cell) };
    let parse = |row| column.text(row).unwrap_or("?").parse().map_err(|error| column.error(row, error));
    let operations: Vec<Operation> = (0..column.len()).map(parse).collect::<Result<_>>()?;
    let group = SpaceGroup::from_operations(operations).map_err(|error| column.error(0, error))?;

    let order = group.operations().len();
    if order > column.len() {
        block.file.note(format!("the {} listed operations generate {order}, which are used", column.len()));
    }
    let symbol = block.first_of(&SYMBOLS).and_then(|column| column.text(0)).unwrap_or("");
    if Crystal::from_symbol(cell, symbol).is_ok_and(|named| named.space_group().operations().len() != order) {
        block.file.note(format!("the listed operations, which are used, give {group} and not `{symbol}`"));
    }
    Crystal::new(cell, group).map_err(|error| column.error(0, error))
}

fn cell(block: &Block<'_>) -> Result<UnitCell> {
    let no_cell = || block.file.error("the model has no unit cell (_cell_length_a), which structure factors need");
    let lengths = block.columns("_cell_length_", ["a", "b", "c"])?.filter(|lengths| lengths[0].field(0).is_some());
    let lengths = lengths.ok_or_else(no_cell)?;
    let mut angles = [90.0; 3];
    for (angle, name) in angles.iter_mut().zip(["alpha", "beta", "gamma"]) {
        match block.column(&format!("_cell_angle_{name}")) {
            Some(column) => *angle = column.required_number(0)?,
            None => block.file.note(format!("the cell has no angle {name}; CIF's default of 90 degrees is used")),
        }
    }
    real_cell(cif::numbers(&lengths, 0)?, angles).map_err(|error| lengths[0].error(0, error))
}

fn from_symbols(block: &Block<'_>, cell: UnitCell) -> Result<Crystal> {
    let symbols = block.first_of(&SYMBOLS);
    if let Some(column) = block.first_of(&HALL) {
        let group = SpaceGroup::from_hall_symbol(column.text(0).unwrap_or(""));
        match group.and_then(|group| Crystal::new(cell, group)).map_err(|error| column.error(0, error)) {
            Err(error) if symbols.is_some() => log::warn!("{error}; the other symbol is used"),
            result => return result,
        }
    }
    let column = symbols
        .ok_or_else(|| block.file.error("the model has no space group: give its operations, symbol or number"))?;
    let mut symbol = column.text(0).unwrap_or("").to_owned();
    let code = block.first_of(&["_space_group_it_coordinate_system_code"]).and_then(|column| column.text(0));
    if let Some(origin @ ("1" | "2")) = code.filter(|_| SpaceGroup::from_symbol(&format!("{symbol}:1")).is_ok()) {
        symbol = format!("{symbol}:{origin}");
    }
    crystal_from_symbol(block.file, cell, &symbol).map_err(|error| column.error(0, error))
}
