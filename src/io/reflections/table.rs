//! Lists of reflections in plain tables, XDS's files among them.

use std::collections::HashSet;

use super::columns::{self, Heading, Survey};
use crate::Result;
use crate::io::file::{excerpt, parse_number};
use crate::io::table::rows::{Row, Table, unquoted};
use crate::xray::UnitCell;

/// In fewer rows than this, h can differ in each by chance.
const LEAST_NUMBERED_ROWS: usize = 5;

/// The values of the columns with these `names`. `chosen` gives their places, counted from 0, in place of a header.
pub(super) fn read<const N: usize>(
    table: &Table<'_>,
    names: [&str; N],
    chosen: Option<[usize; N]>,
) -> Result<Vec<[f64; N]>> {
    let (file, listed) = (table.file, names.join(", "));
    let not_a_row = |row: Row<'_>| {
        row.error(format!("the numbers {listed} were expected, but the line is `{}`", excerpt(row.text)))
    };
    let (headings, first_line) = headings(table);
    let header = headings.iter().rfind(|heading| !heading.is_comment && heading.is_header());
    // Joined tables repeat their header.
    let is_header = |row: &Row<'_>| header.is_some_and(|header| row.cells().eq(header.cells.iter().copied()));
    let rows: Vec<_> = table.rows().filter(|row| row.line >= first_line && !is_header(row)).collect();
    if rows.is_empty() && header.is_none() {
        match table.rows().next() {
            Some(title) => return Err(not_a_row(title)),
            None if headings.is_empty() => return Err(file.error("the file is empty")),
            None => {}
        }
    }
    let found = || columns::find(&headings, &survey(&rows), names);
    let columns = chosen.or_else(|| xds_columns(table, names)).map_or_else(found, Ok).map_err(|(line, cause)| {
        let message =
            format!("{cause}; name {listed} in a header, or choose them (--hkl-columns, ReflectionChoice::columns)");
        line.map_or_else(|| file.error(&message), |line| file.error_at(line, &message))
    })?;

    if let [others @ .., last] = &rows[..]
        && others.len() > 1
        && table.text.ends_with(last.text)
        && (table.separator == ' ' || !last.text.ends_with(table.separator))
        && others.iter().all(|row| row.width > last.width)
    {
        return Err(last.error("the file is truncated: it ends within a row"));
    }
    let parse = |&row: &Row<'_>| {
        let values = columns.map(|column| row.number(column).ok().filter(|value| value.is_finite()));
        if values.contains(&None) { Err(not_a_row(row)) } else { Ok(values.map(Option::unwrap_or_default)) }
    };
    rows.iter().map(parse).collect()
}

/// The numbers after each `keyword` in the header of an XDS file, as in `!UNIT_CELL_CONSTANTS= 50.4 ...`.
fn xds_values(table: &Table<'_>, keyword: &str) -> impl Iterator<Item = Vec<f64>> {
    let values = table.comments.iter().filter_map(move |(_, comment)| Some(comment.split_once(keyword)?.1));
    values.map(|values| values.split_whitespace().map_while(parse_number).collect())
}

fn xds_columns<const N: usize>(table: &Table<'_>, names: [&str; N]) -> Option<[usize; N]> {
    let column = |name: &str| {
        let number = *xds_values(table, &format!("ITEM_{}=", name.to_uppercase())).next()?.first()?;
        (number as usize).checked_sub(1)
    };
    names.into_iter().map(column).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// The cells in the header of an XDS or XSCALE file.
pub(super) fn cells(table: &Table<'_>) -> Vec<UnitCell> {
    let cell = |numbers: Vec<f64>| UnitCell::new(*numbers.first_chunk()?, *numbers.get(3..)?.first_chunk()?).ok();
    xds_values(table, "UNIT_CELL_CONSTANTS=").filter_map(cell).collect()
}

/// The comments, titles and header above the first row, and that row's line.
fn headings<'t>(table: &'t Table<'_>) -> (Vec<Heading<'t>>, usize) {
    let (mut headings, mut first_line) = (Vec::<Heading<'t>>::new(), usize::MAX);
    for row in table.rows() {
        let cells = if row.width > 1 { row.cells().collect() } else { words(row.text, table.separator) };
        let heading = Heading { line: row.line, cells, is_comment: false };
        let is_number = |cell: &&str| parse_number(cell).is_some();
        let has_word = heading.cells.iter().any(|cell| cell.contains(char::is_alphabetic) && !is_number(cell));
        // A row can begin with a label, and a title can hold a number.
        let is_title = has_word
            && !heading.cells.first().is_some_and(is_number)
            && !heading.cells.windows(2).take(2).any(|pair| pair.iter().all(is_number))
            && !heading.cells.windows(3).any(|run| run.iter().all(|cell| cell.parse::<i32>().is_ok()))
            && !headings.iter().any(Heading::is_header);
        // pandas numbers unnamed columns, after an empty cell for its index. `0,1,2` alone is a reflection.
        let has_index = row.cell(0).is_empty();
        let is_numbering =
            headings.is_empty() && table.separator != ' ' && row.width > 3 && row.numbers_its_columns(has_index.into());
        if !(is_title || is_numbering || heading.is_header()) {
            first_line = row.line;
            break;
        }
        headings.push(heading);
    }
    let comments = table.comments.iter().take_while(|&&(line, _)| line < first_line);
    headings.extend(comments.map(|&(line, text)| Heading {
        line,
        cells: words(text, table.separator),
        is_comment: true,
    }));
    headings.sort_by_key(|heading| heading.line);
    (headings, first_line)
}

/// Splits a comment or a title, which need not have the separator of the rows.
fn words(text: &str, separator: char) -> Vec<&str> {
    match separator != ' ' && text.contains(separator) {
        true => text.trim_end_matches([separator, ' ']).split(separator).map(unquoted).collect(),
        false => text.split([' ', '\t', ',', ';']).map(unquoted).filter(|word| !word.is_empty()).collect(),
    }
}

fn survey(rows: &[Row<'_>]) -> Survey {
    let integer = |row: &Row<'_>, column| row.number(column).ok().filter(|value| value.fract() == 0.0);
    let width = rows.iter().map(|row| row.width).max().unwrap_or(0);
    let is_integer = Vec::from_iter((0..width).map(|column| rows.iter().all(|row| integer(row, column).is_some())));
    let steps = |column| rows.windows(2).map(move |pair| Some(integer(&pair[1], column)? - integer(&pair[0], column)?));
    let is_even = |column| steps(column).zip(steps(column).skip(1)).all(|(step, next)| step == next);

    // Row numbers differ in every row, also after sorting or filtering. So does h along a line of reflections, but then
    // k and l take even steps too, and the intensity after them does not.
    let is_line = (0..3).all(is_even) && !is_even(3);
    let mut seen = HashSet::new();
    let is_distinct = rows.iter().all(|row| row.cell(0).parse::<u32>().is_ok_and(|number| seen.insert(number)));
    let counts_from =
        |start: usize| rows.len() > start + 1 && (start..).zip(rows).all(|(n, row)| row.cell(0).parse() == Ok(n));
    let has_row_numbers =
        is_distinct && !is_line && (rows.len() >= LEAST_NUMBERED_ROWS || counts_from(0) || counts_from(1));
    Survey { is_integer, width, has_row_numbers }
}
