//! The cell and the symmetry of a CIF block, in mmCIF or small-molecule CIF.

use super::evidence::Evidence;
use super::space_group::Symmetry;
use crate::Result;
use crate::io::cif::block::{Block, numbers};
use crate::io::model::choice::ModelChoice;
use crate::io::model::geometry::frame::{GIVE_CELL, real_cell};
use crate::xray::{Crystal, UnitCell};

const OPERATIONS: [&str; 2] = ["_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz"];
const HALL: [&str; 2] = ["_space_group_name_hall", "_symmetry_space_group_name_hall"];
const SYMBOLS: [&str; 2] = ["_space_group_name_h-m_alt", "_symmetry_space_group_name_h-m"];
const NUMBERS: [&str; 2] = ["_space_group_it_number", "_symmetry_int_tables_number"];
const ANGLES: [&str; 3] = ["_cell_angle_alpha", "_cell_angle_beta", "_cell_angle_gamma"];

/// The file's own cell. An angle that is left out has CIF's default of 90 degrees.
pub(crate) fn cell(block: &Block<'_>) -> Result<UnitCell> {
    let no_cell = || block.file.error(format!("the model has no unit cell (_cell_length_a); {GIVE_CELL}"));
    let lengths = block.columns("_cell_length_", ["a", "b", "c"])?.filter(|lengths| lengths[0].field(0).is_some());
    let lengths = lengths.ok_or_else(no_cell)?;
    let mut angles = [90.0; 3];
    for (angle, tag) in angles.iter_mut().zip(ANGLES) {
        if let Some(column) = block.column(tag) {
            *angle = column.required_number(0)?;
        }
    }
    real_cell(numbers(&lengths, 0)?, angles).map_err(|error| lengths[0].error(0, error))
}

pub(crate) fn crystal(
    block: &Block<'_>,
    cell: UnitCell,
    evidence: &Evidence<'_>,
    choice: &ModelChoice,
) -> Result<Crystal> {
    let symmetry = if choice.space_group.is_some() { Symmetry::default() } else { symmetry(block)? };
    let crystal = symmetry.crystal(cell, evidence, choice).map_err(|error| match symmetry.line {
        Some(line) => block.file.error_at(line, error),
        None => block.file.error(error),
    })?;
    if choice.cell.is_none() {
        check_angles(block, &crystal)?;
    }
    Ok(crystal)
}

fn symmetry<'a>(block: &Block<'a>) -> Result<Symmetry<'a>> {
    let texts = |tags: &[&str]| {
        let mut texts: Vec<_> = tags.iter().filter_map(|tag| block.column(tag)?.text(0)).collect();
        texts.dedup();
        texts
    };
    let mut operations = Vec::new();
    if let Some(column) = block.first_of(&OPERATIONS) {
        for row in 0..column.len() {
            operations.push(column.text(row).unwrap_or("?").parse().map_err(|error| column.error(row, error))?);
        }
    }
    let first = block.first_of(&[OPERATIONS, SYMBOLS, HALL, NUMBERS].concat());
    Ok(Symmetry {
        operations,
        hall_symbols: texts(&HALL),
        symbols: texts(&SYMBOLS),
        // CCP4 numbers other settings by adding thousands.
        numbers: texts(&NUMBERS).iter().filter_map(|text| text.parse::<u32>().ok()).map(|n| n % 1000).collect(),
        origin: texts(&["_space_group_it_coordinate_system_code"]).pop().filter(|code| ["1", "2"].contains(code)),
        line: first.and_then(|column| column.field(0)).map(|field| field.line),
    })
}

/// Refuses a monoclinic cell without its oblique angle. People leave out only right angles.
fn check_angles(block: &Block<'_>, crystal: &Crystal) -> Result<()> {
    let cell = crystal.cell();
    let is_free = |axis: usize| {
        let skewed = UnitCell::new(cell.lengths(), [0, 1, 2].map(|other| if other == axis { 100.0 } else { 90.0 }));
        skewed.is_ok_and(|skewed| crystal.space_group().misfit(&skewed).is_none())
    };
    let missing: Vec<_> = (0..3).filter(|&axis| block.column(ANGLES[axis]).is_none() && is_free(axis)).collect();
    match missing.first() {
        Some(&axis) if missing.len() < 3 && cell.angles() == [90.0; 3] => Err(block.file.error(format!(
            "the cell lacks {}, which {} does not fix; add it, or {GIVE_CELL}",
            ANGLES[axis],
            crystal.space_group()
        ))),
        _ => Ok(()),
    }
}
