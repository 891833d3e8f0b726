//! One line of a PDB file, and its fixed columns.

use std::ops::RangeInclusive;

use crate::Result;
use crate::io::file::{File, excerpt, parse_number};

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub(crate) file: File<'a>,
    /// The line's number.
    pub(crate) number: usize,
    pub(crate) line: &'a str,
}

impl<'a> Record<'a> {
    /// Columns count from 1, as in the format's description.
    pub(crate) fn raw(&self, columns: RangeInclusive<usize>) -> &'a str {
        self.line.get(columns.start() - 1..self.line.len().min(*columns.end())).unwrap_or("")
    }

    pub(crate) fn text(&self, columns: RangeInclusive<usize>) -> &'a str {
        self.raw(columns).trim()
    }

    pub(crate) fn is(&self, name: &str) -> bool {
        self.raw(1..=name.len()).eq_ignore_ascii_case(name)
    }

    pub(crate) fn is_atom(&self) -> bool {
        // Serial numbers over 99999 can run into the record's name.
        self.is("HETATM") || self.is("ATOM") && !self.raw(5..=5).starts_with(char::is_alphabetic)
    }

    pub(crate) fn number(&self, columns: RangeInclusive<usize>, what: &str) -> Result<f64> {
        let (text, first, last) = (self.text(columns.clone()), columns.start(), columns.end());
        // Numbers are aligned to the right, so a line that ends within one has lost digits.
        if self.line.trim_end().len() < *last && (text.is_empty() || !self.line.ends_with(' ')) {
            return Err(self
                .file
                .error_at(self.number, format!("the line is truncated: {what} belongs in columns {first}-{last}")));
        }
        parse_number(text).filter(|number| number.is_finite()).ok_or_else(|| {
            self.file
                .error_at(self.number, format!("columns {first}-{last} must hold {what}, but have `{}`", excerpt(text)))
        })
    }

    pub(crate) fn number_or(&self, columns: RangeInclusive<usize>, what: &str, default: f64) -> Result<f64> {
        if self.text(columns.clone()).is_empty() { Ok(default) } else { self.number(columns, what) }
    }

    /// `N` adjacent fields of `width` columns each, from column `first` on.
    pub(crate) fn numbers<const N: usize>(&self, first: usize, width: usize, what: &str) -> Result<[f64; N]> {
        let mut numbers = [0.0; N];
        for (place, number) in numbers.iter_mut().enumerate() {
            *number = self.number(first + place * width..=first + (place + 1) * width - 1, what)?;
        }
        Ok(numbers)
    }
}
