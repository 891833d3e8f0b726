//! The columns of a structure-factor mmCIF file.

use std::collections::{BTreeSet, HashMap};

use super::table::{Column, Kind, Table};
use crate::Result;
use crate::io::cif::block::{self, Block, numbers};
use crate::io::cif::parse::parse;
use crate::io::file::File;
use crate::io::reflections::cif::{cell, is_deposited};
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

/// A table for each data set. `model` decides the axes where a symbol leaves them open and the file has no cell.
pub(super) fn read(file: File<'_>, text: &str, model: Option<&Crystal>) -> Result<Vec<Table>> {
    let blocks = parse(file, text)?;
    let (mut tables, mut earlier) = (Vec::new(), None::<&Block<'_>>);
    for block in &blocks {
        // A block without a cell has that of the first block with one.
        let described = if cell(block).is_some() { block } else { earlier.unwrap_or(block) };
        earlier = earlier.or(cell(block).map(|_| block));
        let Some(hkl) = block.columns("_refln_index_", ["h", "k", "l"])? else { continue };
        let cell = cell(described).filter(|cell| cell.lengths() != [1.0; 3]);
        let axes = cell.or(model.map(|model| *model.cell()));
        let space_group = space_group(if block.first_of(&SYMBOLS).is_some() { block } else { described }, axes)?;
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

/// From the operations if there are several, or else from the symbol or the number.
fn space_group(block: &Block<'_>, cell: Option<UnitCell>) -> Result<Option<SpaceGroup>> {
    let (operations, symbol) = (block.first_of(&OPERATIONS), block.first_of(&SYMBOLS));
    let named = symbol.map(|item| {
        let mut settings = SpaceGroup::settings(item.text(0).unwrap_or("")).map_err(|error| item.error(0, error))?;
        let fitting = settings.iter().position(|group| cell.is_none_or(|cell| group.misfit(&cell).is_none()));
        Ok(settings.swap_remove(fitting.unwrap_or(0)))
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
