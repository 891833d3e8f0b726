//! The columns of a merged MTZ file.

use super::table::{Column, Kind, Table};
use crate::Result;
use crate::io::file::File;
use crate::io::reflections::mtz_file::{MtzColumn, MtzFile, cell};
use crate::xray::{Crystal, SpaceGroup};

pub(super) fn read(file: File<'_>, bytes: &[u8]) -> Result<Table> {
    let mtz = MtzFile::new(file, bytes)?;
    let has_batches = mtz.columns.iter().any(|column| column.kind == 'B');
    if has_batches || mtz.find("M/ISYM").is_some() && mtz.header.sizes().nth(2).is_some_and(|batches| batches > 0) {
        return Err(file.error("the data are unmerged: the file has batches; scale and merge them first"));
    }
    let (announced, described) = (mtz.header.sizes().next().unwrap_or(0), mtz.columns.len());
    if described < announced {
        return Err(file.error(format!("the MTZ header announces {announced} columns, but describes {described}")));
    }
    let columns = mtz.columns.iter().enumerate().filter(|(_, column)| column.kind != 'H');
    Ok(Table {
        indices: mtz.indices()?,
        space_group: space_group(&mtz)?,
        columns: columns.map(|(place, column)| read_column(&mtz, place, column)).collect(),
        is_supplement: false,
    })
}

fn read_column(mtz: &MtzFile<'_>, place: usize, column: &MtzColumn) -> Column {
    let kind = match column.kind {
        'F' | 'G' => Kind::Amplitude,
        'J' | 'K' => Kind::Intensity,
        'Q' | 'L' | 'M' => Kind::Sigma,
        'P' => Kind::Phase,
        'I' => Kind::Integer,
        // Flags that went through a table of real numbers.
        'R' if column.label.to_lowercase().contains("free") => Kind::Integer,
        _ => Kind::Other,
    };
    let missing: Option<f32> = mtz.header.values("VALM").next().and_then(|value| value.parse().ok());
    let values = mtz.values(place).map(|value| if Some(value) == missing { f64::NAN } else { value.into() });
    let of_set = |keyword| {
        let records = mtz.header.values(keyword).filter_map(|record| record.split_once(' '));
        records.filter(|(number, _)| *number == column.data_set).map(|(_, values)| values.trim()).next()
    };
    // Each crystal may have a data set of the same name.
    let has_name = |record: &&str| record.split_once(' ').map(|(_, name)| name.trim()) == of_set("DATA");
    let set = match (of_set("CRYS"), of_set("DATA")) {
        (Some(crystal), Some(name)) if mtz.header.values("DATA").filter(has_name).count() > 1 => {
            format!("{crystal}/{name}")
        }
        (_, name) => name.unwrap_or(&column.data_set).into(),
    };
    Column {
        label: column.label.clone(),
        set,
        cell: of_set("DCEL")
            .into_iter()
            .chain(mtz.header.values("CELL"))
            .filter_map(cell)
            .find(|cell| cell.lengths() != [1.0; 3]),
        kind,
        is_of_mate: matches!(column.kind, 'G' | 'K'),
        values: if matches!(kind, Kind::Phase | Kind::Other) { Vec::new() } else { values.collect() },
    }
}

/// From the operations, or else from the name between the quotes of `SYMINF`.
fn space_group(mtz: &MtzFile<'_>) -> Result<Option<SpaceGroup>> {
    let operations = mtz.operations()?;
    let name = mtz.header.values("SYMI").find_map(|record| record.split('\'').nth(1));
    let group = match name.zip(mtz.header.values("CELL").find_map(cell)) {
        _ if !operations.is_empty() => SpaceGroup::from_operations(operations),
        Some((name, cell)) => Crystal::from_symbol(cell, name).map(|crystal| crystal.space_group().clone()),
        None => return Ok(None),
    };
    group.map(Some).map_err(|error| mtz.file.error(error))
}
