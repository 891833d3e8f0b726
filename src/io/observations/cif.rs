//! The columns of a structure-factor mmCIF file.

use std::collections::{BTreeSet, HashMap};

use super::table::{Column, Kind, Table};
use crate::Result;
use crate::io::cif::block::{self, Block, numbers};
use crate::io::cif::parse::parse;
use crate::io::file::File;
use crate::io::reflections::cif::is_deposited;
use crate::xray::{Crystal, SpaceGroup, UnitCell};

/// The items of `_refln` that are read. A sigma follows its value.
const ITEMS: [(&str, Kind); 21] = [
    ("F_meas_au", Kind::Amplitude),
    ("F_meas_sigma_au", Kind::Sigma),
    ("F_meas", Kind::Amplitude),
    ("F_meas_sigma", Kind::Sigma),
    ("pdbx_F_plus", Kind::Amplitude),
    ("pdbx_F_plus_sigma", Kind::Sigma),
    ("pdbx_F_minus", Kind::Amplitude),
    ("pdbx_F_minus_sigma", Kind::Sigma),
    ("intensity_meas", Kind::Intensity),
    ("intensity_sigma", Kind::Sigma),
    ("F_squared_meas", Kind::Intensity),
    ("F_squared_sigma", Kind::Sigma),
    ("pdbx_I_plus", Kind::Intensity),
    ("pdbx_I_plus_sigma", Kind::Sigma),
    ("pdbx_I_minus", Kind::Intensity),
    ("pdbx_I_minus_sigma", Kind::Sigma),
    ("F_calc_au", Kind::Amplitude),
    ("F_calc", Kind::Amplitude),
    ("status", Kind::Status),
    ("pdbx_r_free_flag", Kind::Integer),
    ("phenix_R_free_flags", Kind::Integer),
];
const OPERATIONS: [&str; 2] = ["_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz"];
const SYMBOLS: [&str; 4] = [
    "_symmetry_space_group_name_h-m",
    "_space_group_name_h-m_alt",
    "_space_group_it_number",
    "_symmetry_int_tables_number",
];

/// A table for each data set. `model` decides the setting where a symbol leaves it open.
pub(super) fn read(file: File<'_>, text: &str, model: Option<&Crystal>) -> Result<Vec<Table>> {
    let blocks = parse(file, text)?;
    let mut tables = Vec::new();
    for (place, block) in blocks.iter().enumerate() {
        let Some(hkl) = block.columns("_refln_index_", ["h", "k", "l"])? else { continue };
        // Later blocks often leave out what the first one states.
        let stating =
            |tags: &[&str]| [block].into_iter().chain(&blocks[..place]).find(|one| one.first_of(tags).is_some());
        let cell = stating(&["_cell_length_a"]).map_or(Ok(None), cell)?;
        let space_group =
            stating(&[&OPERATIONS[..], &SYMBOLS].concat()).map_or(Ok(None), |one| space_group(one, cell, model))?;
        let indices = indices(&hkl)?;
        let is_supplement = is_deposited(block) && !tables.is_empty();
        for (set, rows) in data_sets(block, &indices) {
            let mut columns = Vec::new();
            for (label, kind) in ITEMS {
                let Some(item) = block.column(&format!("_refln_{}", label.to_lowercase())) else { continue };
                if item.len() != indices.len() {
                    return Err(item.error(0, format!("_refln.{label} is not in the loop of the indices")));
                }
                // Some old files have numbers for a status.
                let is_number = |text: &str| text.parse::<i32>().is_ok();
                let kind = if kind == Kind::Status && item.texts().all(is_number) { Kind::Integer } else { kind };
                let values = rows.iter().map(|&row| value(item, row, kind)).collect::<Result<_>>()?;
                columns.push(Column { label: label.into(), set: set.clone(), cell, kind, is_of_mate: false, values });
            }
            let indices = rows.iter().map(|&row| indices[row]).collect();
            tables.push(Table { indices, space_group: space_group.clone(), columns, is_supplement });
        }
    }
    match tables.is_empty() {
        true if blocks.iter().any(|block| block.column("_diffrn_refln_index_h").is_some()) => {
            Err(file.error("the data are unmerged: the file has only _diffrn_refln; scale and merge them first"))
        }
        true => Err(file.error("the file has no reflections (_refln.index_h)")),
        false => Ok(tables),
    }
}

fn indices(hkl: &[&block::Column<'_>; 3]) -> Result<Vec<[i32; 3]>> {
    let whole = |row| match numbers(hkl, row)? {
        point if point.iter().all(|&index| f64::from(index as i32) == index) => Ok(point.map(|index| index as i32)),
        point => Err(hkl[0].error(row, format!("indices must be integers, but are {point:?}"))),
    };
    (0..hkl[0].len()).map(whole).collect()
}

fn value(item: &block::Column<'_>, row: usize, kind: Kind) -> Result<f64> {
    match item.text(row) {
        text if kind == Kind::Status => Ok(text.map_or(b'?', |text| text.as_bytes()[0].to_ascii_lowercase()).into()),
        Some(text) if text.eq_ignore_ascii_case("nan") => Ok(f64::NAN),
        _ => Ok(item.number(row)?.unwrap_or(f64::NAN)),
    }
}

/// The name and the rows of each data set. A loop has several if crystals or wavelengths list the same reflections.
fn data_sets(block: &Block<'_>, indices: &[[i32; 3]]) -> Vec<(String, Vec<usize>)> {
    let items = ["_refln_crystal_id", "_refln_wavelength_id"].map(|tag| block.column(tag));
    let ids = |row| items.map(|item| item.and_then(|item| item.text(row)).unwrap_or("1"));
    let (rows, mut first_rows) = (0..indices.len(), HashMap::new());
    let is_mixed = rows.clone().any(|row| ids(row) != ids(0));
    if !is_mixed || rows.clone().all(|row| ids(*first_rows.entry(indices[row]).or_insert(row)) == ids(row)) {
        return vec![(block.name.into(), rows.collect())];
    }
    let sets: BTreeSet<_> = rows.clone().map(ids).collect();
    let set = |set: [&str; 2]| {
        (format!("{}:{}", block.name, set.join(":")), rows.clone().filter(|&row| ids(row) == set).collect())
    };
    sets.into_iter().map(set).collect()
}

/// `None` for a placeholder of zeros or ones. An angle that is left out has CIF's default of 90 degrees.
fn cell(block: &Block<'_>) -> Result<Option<UnitCell>> {
    let Some(items) = block.columns("_cell_length_", ["a", "b", "c"])? else { return Ok(None) };
    let (lengths, mut angles) = (numbers(&items, 0)?, [90.0; 3]);
    for (angle, tag) in angles.iter_mut().zip(["_cell_angle_alpha", "_cell_angle_beta", "_cell_angle_gamma"]) {
        *angle = block.first_of(&[tag]).map_or(Ok(90.0), |item| item.required_number(0))?;
    }
    let is_real = ![[0.0; 3], [1.0; 3]].contains(&lengths);
    is_real.then(|| UnitCell::new(lengths, angles).map_err(|error| items[0].error(0, error))).transpose()
}

/// From the operations if there are several, or else from the symbol or the number.
fn space_group(block: &Block<'_>, cell: Option<UnitCell>, model: Option<&Crystal>) -> Result<Option<SpaceGroup>> {
    let (operations, symbol) = (block.first_of(&OPERATIONS), block.first_of(&SYMBOLS));
    let named = symbol.map(|item| {
        let mut settings = SpaceGroup::settings(item.text(0).unwrap_or("")).map_err(|error| item.error(0, error))?;
        let is_other = |group: &SpaceGroup| model.is_none_or(|model| model.space_group() != group);
        settings.sort_by_key(|group| (cell.is_some_and(|cell| group.misfit(&cell).is_some()), is_other(group)));
        Ok(settings.swap_remove(0))
    });
    let listed = operations.filter(|item| item.len() > 1 || symbol.is_none()).map(|item| {
        let operations: Result<Vec<_>> = item.texts().map(str::parse).collect();
        operations.and_then(SpaceGroup::from_operations).map_err(|error| item.error(0, error))
    });
    match (listed.transpose()?, named) {
        // A list may leave out the centring.
        (Some(listed), Some(Ok(named))) if listed.operations().iter().all(|one| named.operations().contains(one)) => {
            Ok(Some(named))
        }
        (Some(listed), _) => Ok(Some(listed)),
        (None, named) => named.transpose(),
    }
}
