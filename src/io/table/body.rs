//! Finds the numbers of a table that has nothing else, apart from titles, a header and an index.

use ndarray::Array2;

use super::rows::{ERROR_CELLS, Row, Table, is_numeric};
use super::truncation::ensure_last_number_is_whole;
use crate::Result;
use crate::io::file::excerpt;

/// How programs write a missing value. A first row that holds one is data, and no heading.
const MISSING: [&str; 11] = ["NA", "N/A", "<NA>", "NaT", "null", "None", "nil", "missing", "?", "-", "--"];

/// The rows below the headings. There is at least one.
pub(crate) struct Body<'t> {
    table: &'t Table<'t>,
    /// The last line above the rows.
    pub(crate) header: Option<Row<'t>>,
    pub(crate) rows: Vec<Row<'t>>,
}

impl<'t> Body<'t> {
    /// `None` if the table has no numbers.
    pub(crate) fn of(table: &'t Table<'t>) -> Option<Self> {
        let width = table.rows().last()?.width;
        let is_value = |cell: &str| {
            is_numeric(cell) || MISSING.iter().chain(&ERROR_CELLS).any(|word| word.eq_ignore_ascii_case(cell))
        };
        let is_heading = |row: &Row<'_>| match row.cell(0) {
            "" => row.width > 1 && (row.numbers_its_columns(1) || !row.cells().any(is_value)),
            // A title such as `Case 1` can end in a number, but a word in a whole row of numbers is a bad value.
            _ if table.separator != ' ' && width > 1 && row.width == width && row.cells().skip(1).all(is_value) => {
                false
            }
            first => !is_value(first),
        };
        let headings: Vec<_> = table.rows().take_while(is_heading).collect();
        // Below a header, `about 1.5` is a bad value too.
        let has_decimal = |row: &Row<'_>| row.text.split(' ').any(|word| word.contains('.') && is_numeric(word));
        let count =
            headings.len() - usize::from(matches!(&headings[..], [_, .., last] if width == 1 && has_decimal(last)));
        let rows: Vec<_> = table.rows().skip(count).collect();
        (!rows.is_empty()).then_some(Self { table, header: headings[..count].last().copied(), rows })
    }

    /// Whether the header leaves the first column without a name, as pandas and R do for their index.
    pub(crate) fn has_index(&self) -> bool {
        self.header
            .is_some_and(|header| ["", "Unnamed: 0"].contains(&header.cell(0)) && header.width == self.rows[0].width)
    }

    /// Parses the cells from column `start` on. Columns that are empty in all rows are left out.
    pub(crate) fn parse<T>(&self, start: usize, parse: impl Fn(Row<'t>, usize) -> Result<T>) -> Result<Array2<T>> {
        let (first, mut values) = (self.rows[0], Vec::new());
        let is_empty = |column: usize| {
            self.rows.iter().all(|row| column < row.width && row.cell(column).is_empty()) && first.width > 1
        };
        let columns: Vec<_> = (start..first.width).filter(|&column| !is_empty(column)).collect();
        if let Some(header) = self.header.filter(|header| header.width > first.width && self.table.separator != ' ')
            && first.text.trim_end_matches(' ').ends_with(self.table.separator)
        {
            return Err(first.error(format!("the column `{}` lacks its value", excerpt(header.cell(first.width)))));
        }
        for &row in &self.rows {
            if row.width != first.width {
                return Err(row.error(format!(
                    "each row must have the {} columns of line {}, but this one has {}",
                    first.width, first.line, row.width
                )));
            }
            for &column in &columns {
                values.push(parse(row, column)?);
            }
        }
        // Columns can differ in their format, so the last one is compared alone if it is long enough.
        let per_row = if self.rows.len() > 3 { 1 } else { first.width };
        let last_numbers = self.rows.iter().rev().flat_map(|row| row.cells().rev().take(per_row));
        ensure_last_number_is_whole(self.table.file, self.table.text, last_numbers)?;
        Array2::from_shape_vec((self.rows.len(), columns.len()), values).map_err(|error| first.error(error))
    }
}
