//! A data block of a CIF file, whose values are looked up by tag.

use std::collections::HashMap;

use super::tokens::Field;
use crate::Result;
use crate::io::file::{File, excerpt, parse_number};

/// The values of one tag: one for a plain item, one for each row in a loop.
pub(crate) struct Column<'a> {
    pub(super) file: File<'a>,
    pub(super) tag: Field<'a>,
    pub(super) fields: Vec<Field<'a>>,
}

impl<'a> Column<'a> {
    pub(crate) fn len(&self) -> usize {
        self.fields.len()
    }

    /// `None` for `?`, `.` and a row that does not exist.
    pub(crate) fn field(&self, row: usize) -> Option<Field<'a>> {
        self.fields.get(row).copied().filter(|field| !matches!(field.text.trim(), "?" | "." | ""))
    }

    pub(crate) fn text(&self, row: usize) -> Option<&'a str> {
        self.field(row).map(|field| field.text.trim())
    }

    /// The number without its standard uncertainty: `0.123(4)` gives 0.123.
    pub(crate) fn number(&self, row: usize) -> Result<Option<f64>> {
        let parse = |text: &str| {
            let digits =
                text.strip_suffix(')').and_then(|text| text.split_once('(')).map_or(text, |(digits, _)| digits);
            parse_number(digits).filter(|number| number.is_finite()).ok_or_else(|| self.not_a_number(row))
        };
        self.text(row).map(parse).transpose()
    }

    /// The values that are not `?` or `.`.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &'a str> {
        (0..self.len()).filter_map(|row| self.text(row))
    }

    pub(crate) fn required_number(&self, row: usize) -> Result<f64> {
        self.number(row)?.ok_or_else(|| self.not_a_number(row))
    }

    pub(crate) fn error(&self, row: usize, message: impl std::fmt::Display) -> crate::Error {
        self.file.error_at(self.fields.get(row).unwrap_or(&self.tag).line, message)
    }

    fn not_a_number(&self, row: usize) -> crate::Error {
        let found = excerpt(self.fields.get(row).map_or("", |field| field.text));
        self.error(row, format!("{} must be a number, but is `{found}`", self.tag.text))
    }
}

pub(crate) struct Block<'a> {
    pub(crate) file: File<'a>,
    pub(crate) name: &'a str,
    /// Tags are in lower case, with `_` for mmCIF's `.`, so that both dialects are looked up alike.
    pub(super) columns: HashMap<String, Column<'a>>,
}

impl<'a> Block<'a> {
    pub(crate) fn column(&self, tag: &str) -> Option<&Column<'a>> {
        self.columns.get(tag)
    }

    pub(crate) fn required(&self, tag: &str) -> Result<&Column<'a>> {
        self.column(tag).ok_or_else(|| self.file.error(format!("block `{}` lacks the item {tag}", self.name)))
    }

    /// The columns `prefix` + suffix, which must all be there if the first is.
    pub(crate) fn columns<const N: usize>(
        &self,
        prefix: &str,
        suffixes: [&str; N],
    ) -> Result<Option<[&Column<'a>; N]>> {
        let Some(first) = self.column(&format!("{prefix}{}", suffixes[0])) else { return Ok(None) };
        let mut columns = [first; N];
        for (column, suffix) in columns.iter_mut().zip(suffixes) {
            *column = self.required(&format!("{prefix}{suffix}"))?;
        }
        Ok(Some(columns))
    }

    /// The tag and the column of the last value in the file `text`; `None` if anything follows it, even a comment.
    pub(crate) fn last_column(&self, text: &str) -> Option<(&str, &Column<'a>)> {
        let end = text.trim_end().trim_end_matches(['\'', '"']).as_bytes().as_ptr_range().end;
        let is_last = |field: &Field<'_>| field.text.as_bytes().as_ptr_range().end == end;
        let (tag, column) = self.columns.iter().find(|(_, column)| column.fields.last().is_some_and(is_last))?;
        Some((tag, column))
    }

    /// The first of these tags that has a value.
    pub(crate) fn first_of(&self, tags: &[&str]) -> Option<&Column<'a>> {
        tags.iter().filter_map(|tag| self.column(tag)).find(|column| column.field(0).is_some())
    }
}

/// One number from each column.
pub(crate) fn numbers<const N: usize>(columns: &[&Column<'_>; N], row: usize) -> Result<[f64; N]> {
    let mut numbers = [0.0; N];
    for (number, column) in numbers.iter_mut().zip(columns) {
        *number = column.required_number(row)?;
    }
    Ok(numbers)
}
