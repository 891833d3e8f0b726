//! Lists of reflections in plain tables.

use std::path::Path;

use super::file::{File, excerpt, numbered_lines, parse_number};
use crate::Result;
use crate::xray::Reflections;

/// Reflections from a file. A reference to one can be given to `pin` and `run`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ReflectionList {
    /// Every index is an integer.
    Indices(Vec<[i32; 3]>),
    /// Some are not.
    Points(Vec<[f64; 3]>),
}

impl<'a> From<&'a ReflectionList> for Reflections<'a> {
    fn from(list: &'a ReflectionList) -> Self {
        match list {
            ReflectionList::Indices(indices) => indices.into(),
            ReflectionList::Points(points) => points.into(),
        }
    }
}

/// Reads h, k and l from the first three columns of a table, or from those that its header names so. Columns are
/// separated by tabs, spaces, commas or semicolons. Blank lines, comments after `#` and titles above are passed over.
pub fn read_reflections(path: impl AsRef<Path>) -> Result<ReflectionList> {
    let file = File(path.as_ref());
    let text = file.text()?;
    let (mut points, mut columns) = (Vec::new(), [0, 1, 2]);
    let (mut header_width, mut first_title) = (None, None);
    for (number, line) in numbered_lines(&text) {
        let fields = split_fields(without_comment(line));
        let Some(width) = fields.iter().rposition(|field| !field.is_empty()).map(|last| last + 1) else { continue };
        let index =
            |column: usize| fields.get(column).and_then(|field| parse_number(field)).filter(|index| index.is_finite());
        let named = ["h", "k", "l"].map(|name| fields.iter().position(|field| field.eq_ignore_ascii_case(name)));
        let is_word = |field: &&str| field.contains(char::is_alphabetic) && parse_number(field).is_none();
        match (columns.map(index), named) {
            // R leaves the column of row names out of its header.
            ([Some(_), Some(_), Some(_)], _) if header_width.is_some_and(|named| width > named) => {
                return Err(file
                    .error_at(number, "this row has more columns than the header names, so h, k and l are in doubt"));
            }
            ([Some(h), Some(k), Some(l)], _) => points.push([h, k, l]),
            (_, [Some(h), Some(k), Some(l)]) => (columns, header_width) = ([h, k, l], Some(fields.len())),
            ([None, None, _] | [None, _, None], _)
                if points.is_empty() && header_width.is_none() && fields.iter().any(is_word) =>
            {
                first_title = first_title.or(Some((number, line)));
            }
            _ => return Err(not_a_row(file, (number, line))),
        }
    }
    if let Some(title) = first_title.filter(|_| points.is_empty() && header_width.is_none()) {
        return Err(not_a_row(file, title));
    }
    file.note_open_end(&text);
    let is_integer = |&index: &f64| f64::from(index as i32) == index;
    Ok(match points.as_flattened().iter().all(is_integer) {
        true => ReflectionList::Indices(points.iter().map(|hkl| hkl.map(|index| index as i32)).collect()),
        false => ReflectionList::Points(points),
    })
}

fn not_a_row(file: File<'_>, (number, line): (usize, &str)) -> crate::Error {
    file.error_at(number, format!("three numbers h, k and l were expected, but the line is `{}`", excerpt(line)))
}

/// A spreadsheet's error cells begin with `#` too, and must not make their row vanish.
fn without_comment(line: &str) -> &str {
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
