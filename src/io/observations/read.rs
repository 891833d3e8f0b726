//! From a file to measured amplitudes.

use std::path::Path;

use super::candidates::{self, Candidate};
use super::choice::{CHOOSE_COLUMNS, DataChoice};
use super::measured::{MeasuredData, check};
use super::table::{Kind, Table, list_columns};
use super::{cif, flags, mtz, selection};
use crate::Result;
use crate::io::cif::parse::is_cif;
use crate::io::file::{File, decode};
use crate::io::reflections::mtz_file::is_mtz;
use crate::xray::{Crystal, Measurements};

/// Reads measured amplitudes or intensities, their sigmas and the free set from a merged MTZ or structure-factor
/// mmCIF file. Friedel mates are averaged and intensities become amplitudes, as in [`Measurements::merge`].
pub fn read_observations(path: impl AsRef<Path>, choice: &DataChoice) -> Result<MeasuredData> {
    let file = File(path.as_ref());
    let bytes = file.bytes()?;
    let tables = if is_mtz(&bytes) {
        vec![mtz::read(file, &bytes)?]
    } else {
        let text = decode(bytes);
        if !is_cif(&text) {
            return Err(file.error("measured data must be MTZ or structure-factor mmCIF, but this file is neither"));
        }
        cif::read(file, &text, choice.crystal.as_ref())?
    };
    measured_data(&tables, choice).map_err(|error| file.error(error))
}

fn measured_data(tables: &[Table], choice: &DataChoice) -> Result<MeasuredData> {
    let found: Vec<_> = tables.iter().flat_map(candidates::find).filter(|one| one.count() > 0).collect();
    let named = choice.columns.as_ref().map(|names| candidates::named(tables, names)).transpose()?;
    let offered = named.as_ref().unwrap_or(&found);
    ensure_input!(
        !offered.is_empty(),
        "the file has no measured amplitudes or intensities; it has {}; if some of these are, {CHOOSE_COLUMNS}",
        list_columns(tables)
    );
    let data = selection::select(offered, tables, choice.crystal.as_ref())?;
    let crystal = crystal(data, choice)?;
    let free_set = flags::free_set(data, tables, &choice.free)?;

    let mut values = data.first.value.values.clone();
    let mut minus = data.minus.map(|minus| minus.value.values.clone());
    let (mut excluded, mut unflagged) = (0, 0);
    let is_excluded = flags::excluded(data.table);
    for row in 0..values.len() {
        if is_excluded.as_ref().is_some_and(|rows| rows[row]) {
            excluded += usize::from(data.has_value[row]);
            values[row] = f64::NAN;
            minus.iter_mut().for_each(|minus| minus[row] = f64::NAN);
        } else if free_set.as_ref().is_some_and(|set| set.rows[row].is_none()) {
            unflagged += usize::from(data.has_value[row]);
        }
    }

    let from_intensities = data.first.value.kind == Kind::Intensity;
    let new = if from_intensities { Measurements::intensities } else { Measurements::amplitudes };
    let mut measurements = new(&data.table.indices, &values);
    if let Some(sigma) = data.first.sigma {
        measurements = measurements.with_sigmas(&sigma.values);
    }
    if let Some((values, mate)) = minus.as_ref().zip(data.minus) {
        measurements = measurements.with_mates(values, mate.sigma.map(|sigma| &sigma.values[..]));
    }
    let is_free = |row: usize| free_set.as_ref().is_some_and(|set| set.rows[row] == Some(true));
    let free: Vec<_> = (0..values.len()).map(is_free).collect();
    let (observations, mut rows) = measurements.with_free(&free).merge(&crystal)?;
    rows.missing -= excluded;

    let is_other = |other: &&Candidate<'_>| !std::ptr::eq(other.first.value, data.first.value);
    Ok(MeasuredData {
        free: free_set.filter(|_| observations.free().contains(&true)).map(|set| (set.column, set.value)),
        observations,
        cell: data.first.value.cell,
        space_group: data.table.space_group.clone(),
        columns: data.names(tables),
        other_columns: found.iter().filter(is_other).map(|other| other.names(tables)).collect(),
        from_intensities,
        rows,
        excluded,
        unflagged,
    })
}

/// The model's crystal if the data fit it, or without a model the data's own.
fn crystal(data: &Candidate<'_>, choice: &DataChoice) -> Result<Crystal> {
    match (&choice.crystal, data.first.value.cell, &data.table.space_group) {
        (Some(model), cell, group) => check(cell.as_ref(), group.as_ref(), model).map(|()| model.clone()),
        (None, Some(cell), Some(group)) => Crystal::new(cell, group.clone()),
        (None, cell, _) => Err(invalid!(
            "the file states no {}; give the model's with the option `crystal`",
            if cell.is_none() { "cell" } else { "space group" }
        )),
    }
}
