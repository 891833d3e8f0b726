//! Lists of reflections in plain tables.

use std::array::from_fn;

use crate::Result;
use crate::io::file::{File, excerpt, numbered_lines, parse_number};

/// The rows of the first `N` columns, or of those that the header gives these names.
pub(super) fn read<const N: usize>(file: File<'_>, text: &str, names: [&str; N]) -> Result<Vec<[f64; N]>> {
    let not_a_row = |(number, line)| {
        file.error_at(
            number,
            format!("the numbers {} were expected, but the line is `{}`", names.join(", "), excerpt(line)),
        )
    };
    let (mut rows, mut columns) = (Vec::new(), from_fn::<_, N, _>(|column| column));
    let (mut header_width, mut first_title) = (None, None);
    for (number, line) in numbered_lines(text) {
        let fields = split_fields(without_comment(line));
        let Some(width) = fields.iter().rposition(|field| !field.is_empty()).map(|last| last + 1) else { continue };
        let values = columns.map(|column| parse_number(fields.get(column)?).filter(|value| value.is_finite()));
        let named = names.map(|name| fields.iter().position(|field| field.eq_ignore_ascii_case(name)));
        let is_word = |field: &&str| field.contains(char::is_alphabetic) && parse_number(field).is_none();
        if !values.contains(&None) {
            // R leaves the column of row names out of its header.
            if header_width.is_some_and(|named| width > named) {
                return Err(file
                    .error_at(number, "this row has more columns than the header names, so h, k and l are in doubt"));
            }
            rows.push(values.map(Option::unwrap_or_default));
        } else if !named[..3].contains(&None) {
            // Other names could be those of an amplitude and a phase.
            if named.contains(&None) {
                return Err(file.error_at(number, format!("the header must name the columns {}", names.join(", "))));
            }
            columns = named.map(Option::unwrap_or_default);
            header_width = Some(fields.len());
        } else if values[0].is_none()
            && values[1..3].contains(&None)
            && rows.is_empty()
            && header_width.is_none()
            && fields.iter().any(is_word)
        {
            first_title = first_title.or(Some((number, line)));
        } else {
            return Err(not_a_row((number, line)));
        }
    }
    if let Some(title) = first_title.filter(|_| rows.is_empty() && header_width.is_none()) {
        return Err(not_a_row(title));
    }
    if text.trim().is_empty() {
        return Err(file.error("the file is empty"));
    } else if rows.is_empty() {
        file.note("the file holds no reflections");
    }
    file.note_open_end(text);
    Ok(rows)
}

/// A spreadsheet's error cells begin with `#` too, and must not make their row vanish.
fn without_comment(line: &str) -> &str {
    // XDS's comments.
    if line.starts_with('!') {
        return "";
    }
    const ERROR_CELLS: [&str; 7] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"];
    let is_comment = |&start: &usize| !ERROR_CELLS.iter().any(|cell| line[start..].starts_with(cell));
    &line[..line.match_indices('#').map(|(start, _)| start).find(is_comment).unwrap_or(line.len())]
}

/// The strongest separator wins, so that `0,5 1 2` is an error and not the reflection 0 5 1.
fn split_fields(line: &str) -> Vec<&str> {
    let is_commas_alone = line.contains(',') && line.split(',').take(3).all(|field| !field.trim().contains(' '));
    let fields: Vec<&str> = match ['\t', ';'].into_iter().find(|&separator| line.trim().contains(separator)) {
        Some(separator) if line.trim().split(separator).count() >= 3 => line.split(separator).collect(),
        None if is_commas_alone => line.split(',').collect(),
        _ => line.split_whitespace().collect(),
    };
    fields.into_iter().map(|field| field.trim().trim_matches(['"', '\'']).trim()).collect()
}
