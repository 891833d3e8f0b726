//! Vectors in a table of text.

use ndarray::Array2;
use num_complex::Complex64;

use crate::Result;
use crate::io::file::{File, excerpt};
use crate::io::table::body::Body;
use crate::io::table::decimal;
use crate::io::table::rows::{Row, Table};
use crate::io::table::truncation::ensure_last_number_is_whole;

/// The table, and whether any value is complex. `length` is that of the vectors which the caller expects.
pub(super) fn parse(file: File<'_>, text: &str, length: usize) -> Result<(Array2<Complex64>, bool)> {
    let table = Table::new(file, text)?;
    let mut body = Body::of(&table)
        .ok_or_else(|| file.error("numbers were expected, as text, Matrix Market or .npy, but the file has none"))?;
    let is_complex = body.rows.iter().any(|row| row.cells().any(|cell| complex(cell).is_some()));
    let (first, others) = (body.rows[0], &body.rows[1..]);

    // FreeFEM and others write a vector's length, and then its values with any number to a line.
    if first.width == 1
        && first.cell(0).parse() == Ok(length)
        && others.iter().map(|row| row.width).sum::<usize>() == length
    {
        ensure_no_comma_splits_a_number(&table, &body)?;
        ensure_last_number_is_whole(file, text, others.iter().rev().flat_map(|row| row.cells().rev()))?;
        let values = others.iter().flat_map(|&row| (0..row.width).map(move |column| value(row, column)));
        let values = values.collect::<Result<Vec<_>>>()?;
        return Ok((Array2::from_shape_fn((length, 1), |(row, _)| values[row]), is_complex));
    }
    if others.len() == length && first.width != length && first.numbers_its_columns(0) {
        // pandas writes every float with a point or an exponent, so integers above them are its header.
        if others.iter().flat_map(|row| row.cells()).any(|cell| cell.parse::<i64>().is_ok()) {
            return Err(first.error(format!(
                "{length} rows were expected, but there is one more; if `{}` is the header that pandas gives to \
                 unnamed columns, remove it (header=False)",
                excerpt(first.text)
            )));
        }
        body.header = Some(body.rows.remove(0));
    }

    ensure_no_comma_splits_a_number(&table, &body)?;
    let values = body.parse(usize::from(body.has_index()), value)?;
    let counts_from = |start: usize| (start..).zip(&body.rows).all(|(number, row)| row.cell(0).parse() == Ok(number));
    if !body.has_index() && first.width > 1 && body.rows.len() > 3 && (counts_from(0) || counts_from(1)) {
        return Err(body.rows[0].error(
            "the first column counts the rows, so it can be an index or a vector; remove an index, and write a vector \
             with decimal points",
        ));
    }
    Ok((values, is_complex))
}

/// Refuses a table in which each row, such as `1,5` or `1,200.50`, can be one number as well as several.
fn ensure_no_comma_splits_a_number(table: &Table<'_>, body: &Body<'_>) -> Result<()> {
    let Some(split) = body.rows.iter().find(|row| table.separator == ',' && row.width > 1) else { return Ok(()) };
    // The comma of a title such as `Force, N` has a space after it, which the rows lack. No program writes 5 as `05`.
    let has_padded_cell =
        |row: &Row<'_>| row.cell(1).len() > 1 && row.cell(1).starts_with('0') && !row.cell(1).starts_with("0.");
    let names_columns = body.header.is_some_and(|header| header.width == split.width && !header.text.contains(", "))
        && !body.rows.iter().any(has_padded_cell);
    let has_mark = |mark| body.rows.iter().all(|row| decimal::parse(row.text.trim(), mark).is_some());
    if !names_columns && (has_mark(',') || has_mark('.')) {
        return Err(split.error(format!(
            "`{}` can be one number, with a decimal comma or a thousands separator, or several numbers; use decimal \
             points alone, or put spaces between columns",
            excerpt(split.text)
        )));
    }
    Ok(())
}

/// A number as Python, MATLAB or R prints a complex one: `(1.5-2j)` or `3i`.
fn complex(cell: &str) -> Option<Complex64> {
    let bare = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(cell);
    (bare.ends_with(['i', 'j']) && bare.contains(|c: char| c.is_ascii_digit())).then(|| bare.parse().ok())?
}

fn value(row: Row<'_>, column: usize) -> Result<Complex64> {
    let cell = row.cell(column);
    let value = complex(cell).map_or_else(|| row.number(column).map(Complex64::from), Ok)?;
    if value.is_infinite() && !cell.to_lowercase().contains("inf") {
        return Err(row.error(format!("`{}` is too large for double precision", excerpt(cell))));
    }
    Ok(value)
}
