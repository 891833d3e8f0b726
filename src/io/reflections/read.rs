//! Reads a list of reflections in whichever format its content shows.

use std::path::Path;

use num_complex::Complex64;

use super::list::{Found, ReflectionList, is_isomorphous};
use super::mtz_file::is_mtz;
use super::{cif, mtz_reader, shelx, table};
use crate::Result;
use crate::io::cif::parse::is_cif;
use crate::io::file::{File, decode};
use crate::io::table::rows::Table;
use crate::xray::{Crystal, UnitCell};

/// How to read a list of reflections: for which crystal, and from which block or columns.
#[derive(Clone, Debug, Default)]
pub struct ReflectionChoice {
    cell: Option<UnitCell>,
    block: Option<String>,
    columns: Option<Vec<usize>>,
}

impl ReflectionChoice {
    /// Refuses a file whose cell differs from this crystal's by over 1% or one degree, since its indices would mean
    /// other reflections. [`default`](Self::default) takes the indices of any cell.
    pub fn for_crystal(crystal: &Crystal) -> Self {
        Self { cell: Some(*crystal.cell()), ..Self::default() }
    }

    /// The data block of a CIF file, by name or counted from 1.
    #[must_use]
    pub fn block(self, block: impl Into<String>) -> Self {
        Self { block: Some(block.into()), ..self }
    }

    /// A table's columns for h, k and l, counted from 1; for [`read_values`](Self::read_values), then those for the
    /// real and the imaginary part.
    #[must_use]
    pub fn columns(self, columns: impl Into<Vec<usize>>) -> Self {
        Self { columns: Some(columns.into()), ..self }
    }

    /// Reads h, k and l of every row, in the file's order, from MTZ, structure-factor CIF, SHELX `.hkl`, XDS or a
    /// table.
    ///
    /// A table has them in the columns that its header names, or else in the first three. Columns are separated by
    /// tabs, spaces, commas or semicolons. Blank lines, comments after `#` and titles above are skipped.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<ReflectionList> {
        let file = File(path.as_ref());
        let Found { points, cells } = self.find(file)?;
        match (self.cell, cells.first()) {
            (Some(model), Some(data)) if !cells.iter().any(|cell| self.fits(cell)) => Err(file.error(format!(
                "the reflections belong to the cell {data}, but the model has {model}; give the right file, or take \
                 the indices as they are (--any-cell, ReflectionChoice::default)"
            ))),
            _ => Ok(ReflectionList::new(points)),
        }
    }

    /// Reads a table with the columns `h k l re im`, such as F or dT/dF, laid out as for [`read`](Self::read).
    pub fn read_values(&self, path: impl AsRef<Path>) -> Result<(ReflectionList, Vec<Complex64>)> {
        let file = File(path.as_ref());
        let rows = self.read_table(&Table::new(file, &file.text()?)?, ["h", "k", "l", "re", "im"])?;
        let (points, values) = rows.into_iter().map(|[h, k, l, re, im]| ([h, k, l], Complex64::new(re, im))).unzip();
        Ok((ReflectionList::new(points), values))
    }

    fn find(&self, file: File<'_>) -> Result<Found> {
        let bytes = file.bytes()?;
        let not_a_table = || file.error("columns were chosen, but the file is not a plain table");
        if is_mtz(&bytes) {
            self.ensure_no_block(file)?;
            return if self.columns.is_some() { Err(not_a_table()) } else { mtz_reader::read(file, &bytes) };
        }
        let text = decode(bytes);
        // Some programs separate SHELX's fields by spaces alone. Only the name tells such a file from a table.
        let is_named_shelx = file.0.to_string_lossy().to_lowercase().trim_end_matches(".gz").ends_with(".hkl");
        match self.columns.is_none().then(|| shelx::read(&text, is_named_shelx)).flatten() {
            Some(points) => self.ensure_no_block(file).map(|()| Found { points, cells: Vec::new() }),
            None if is_cif(&text) && text.lines().any(|line| line.trim_start().starts_with('_')) => {
                let read = || cif::read(file, &text, self.block.as_deref(), |cell| self.fits(cell));
                if self.columns.is_some() { Err(not_a_table()) } else { read() }
            }
            None => {
                let table = Table::new(file, &text)?;
                Ok(Found { points: self.read_table(&table, ["h", "k", "l"])?, cells: table::cells(&table) })
            }
        }
    }

    fn read_table<const N: usize>(&self, table: &Table<'_>, names: [&str; N]) -> Result<Vec<[f64; N]>> {
        self.ensure_no_block(table.file)?;
        let places = |columns: &Vec<usize>| {
            let places: Vec<_> = columns.iter().map_while(|column| column.checked_sub(1)).collect();
            <[usize; N]>::try_from(places).ok().filter(|_| columns.len() == N).ok_or_else(|| {
                invalid!("{} need {N} columns, counted from 1, but {columns:?} were chosen", names.join(", "))
            })
        };
        table::read(table, names, self.columns.as_ref().map(places).transpose()?)
    }

    fn ensure_no_block(&self, file: File<'_>) -> Result<()> {
        self.block
            .as_ref()
            .map_or(Ok(()), |name| Err(file.error(format!("there is no block `{name}`: this is not CIF"))))
    }

    fn fits(&self, data: &UnitCell) -> bool {
        self.cell.is_none_or(|model| is_isomorphous(data, &model))
    }
}

/// Reads the indices of a file of any cell, as [`ReflectionChoice::read`] does. For the reflections of a model, use
/// [`ReflectionChoice::for_crystal`].
pub fn read_reflections(path: impl AsRef<Path>) -> Result<ReflectionList> {
    ReflectionChoice::default().read(path)
}

/// Reads a table with the columns `h k l re im`, as [`ReflectionChoice::read_values`] does.
pub fn read_reflection_values(path: impl AsRef<Path>) -> Result<(ReflectionList, Vec<Complex64>)> {
    ReflectionChoice::default().read_values(path)
}
