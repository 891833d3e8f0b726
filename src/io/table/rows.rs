//! Splits a table into rows and cells. One separator holds for the whole file: a semicolon, a tab, a comma or spaces.

use std::cell::LazyCell;
use std::ops::Range;

use csv::StringRecord;

use super::decimal::DecimalMark;
use crate::Result;
use crate::io::file::{File, numbered_lines, parse_number};

/// A spreadsheet's error values begin with `#` too, but their rows must not vanish as comments.
pub(super) const ERROR_CELLS: [&str; 7] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"];

pub(crate) struct Table<'a> {
    pub(crate) file: File<'a>,
    pub(crate) text: &'a str,
    /// A space stands for any run of spaces and tabs.
    pub(crate) separator: char,
    /// The lines that hold only a comment: each one's number, and the text after its mark.
    pub(crate) comments: Vec<(usize, &'a str)>,
    /// The cells of all rows in one allocation, since a series can have millions.
    cells: StringRecord,
    /// Each row's line number, text and range of `cells`.
    rows: Vec<(usize, &'a str, Range<usize>)>,
    decimal_mark: DecimalMark,
}

/// A line that is not blank. Empty cells at its end are left out.
#[derive(Clone, Copy)]
pub(crate) struct Row<'t> {
    pub(crate) line: usize,
    /// Without its comment.
    pub(crate) text: &'t str,
    pub(crate) width: usize,
    first_cell: usize,
    table: &'t Table<'t>,
}

impl<'t> Row<'t> {
    /// Empty beyond the row's end.
    pub(crate) fn cell(self, column: usize) -> &'t str {
        if column < self.width { &self.table.cells[self.first_cell + column] } else { "" }
    }

    pub(crate) fn cells(self) -> impl DoubleEndedIterator<Item = &'t str> {
        (0..self.width).map(move |column| self.cell(column))
    }

    pub(crate) fn number(self, column: usize) -> Result<f64> {
        self.table.decimal_mark.parse(self.cell(column)).map_err(|message| self.error(message))
    }

    pub(crate) fn error(self, message: impl std::fmt::Display) -> crate::Error {
        self.table.file.error_at(self.line, message)
    }

    /// Whether the cells from `start` on are 0, 1, 2 and so on, as pandas names the columns of a plain array.
    pub(crate) fn numbers_its_columns(self, start: usize) -> bool {
        self.cells().skip(start).enumerate().all(|(number, cell)| cell == number.to_string())
    }
}

impl<'a> Table<'a> {
    pub(crate) fn new(file: File<'a>, text: &'a str) -> Result<Self> {
        let (mut lines, mut comments) = (Vec::new(), Vec::new());
        for (number, line) in numbered_lines(text) {
            match split_comment(line) {
                (content, _) if !content.trim().is_empty() => lines.push((number, content)),
                (_, "") => {}
                (_, comment) => comments.push((number, comment)),
            }
        }
        let separator = separator(&lines);
        let mut content = lines.iter().flat_map(|(_, line)| [line, "\n"]).collect::<String>();
        if separator == ' ' {
            content = content.replace('\t', " ");
        }
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator as u8)
            .terminator(csv::Terminator::Any(b'\n'))
            .has_headers(false)
            .flexible(true)
            .from_reader(content.as_bytes());

        let (mut cells, mut rows, mut record) = (StringRecord::new(), Vec::new(), StringRecord::new());
        while reader.read_record(&mut record).map_err(|error| file.error(error))? {
            let (start, place) = (cells.len(), record.position().map_or(0, |position| position.line() as usize - 1));
            let mut end = start;
            for cell in record.iter().map(unquoted).filter(|cell| separator != ' ' || !cell.is_empty()) {
                cells.push_field(cell);
                // pandas writes a missing value in a single column as `""`, which is no blank row.
                end = if cell.is_empty() && record.len() > 1 { end } else { cells.len() };
            }
            rows.extend(lines.get(place).filter(|_| end > start).map(|&(number, line)| (number, line, start..end)));
        }
        let decimal_mark = DecimalMark::of(&cells, separator);
        Ok(Self { file, text, separator, comments, cells, rows, decimal_mark })
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = Row<'_>> + Clone {
        self.rows.iter().map(|(line, text, cells)| Row {
            line: *line,
            text,
            width: cells.len(),
            first_cell: cells.start,
            table: self,
        })
    }
}

/// CSV's own rule leaves single quotes, and double quotes after a space, in the cell.
pub(crate) fn unquoted(cell: &str) -> &str {
    let cell = cell.trim();
    ['"', '\''].into_iter().find_map(|quote| cell.strip_prefix(quote)?.strip_suffix(quote)).map_or(cell, str::trim)
}

/// Whether a cell is a number, or begins like one and may be a mistyped number.
pub(super) fn is_numeric(cell: &str) -> bool {
    cell.trim_start_matches(['-', '+', '\u{2212}', '(', '.']).starts_with(char::is_numeric)
        || parse_number(cell).is_some()
}

/// The text before and after the mark of a comment: `#`, or at the start of a line XDS's `!` and MATLAB's `%`.
fn split_comment(line: &str) -> (&str, &str) {
    if let Some(comment) = line.trim_start().strip_prefix(['!', '%']) {
        return ("", comment);
    }
    let is_comment = |&start: &usize| !ERROR_CELLS.iter().any(|cell| line[start..].starts_with(cell));
    let start = line.match_indices('#').map(|(start, _)| start).find(is_comment).unwrap_or(line.len());
    (&line[..start], line[start..].trim_start_matches('#'))
}

/// Titles and headers are written loosely, so the last row that has a separator decides. A comma is the last choice,
/// so that a decimal comma does not split its number. It is also the default, where no row has two cells.
fn separator(lines: &[(usize, &str)]) -> char {
    let is_row = |line: &&str| line.split([' ', '\t', ',', ';']).map(unquoted).take(2).any(is_numeric);
    let all = || lines.iter().rev().map(|&(_, line)| line);
    // A spreadsheet writes the same number of tabs in each row. Other tabs only align the columns.
    let tabs = || all().filter(is_row).map(|line| line.matches('\t').count());
    let has_tab_cells = LazyCell::new(|| tabs().min() == tabs().max());
    let has_spaced_numbers = |cell: &str| {
        cell.split_ascii_whitespace()
            .zip(cell.split_ascii_whitespace().skip(1))
            .any(|(a, b)| is_numeric(a) && is_numeric(b))
    };
    let of_line = |line: &str| {
        // Each quoted cell is replaced by one digit.
        let bare = line.split('"').step_by(2).collect::<Vec<_>>().join("0");
        let separates = |&mark: &char| {
            bare.contains(mark)
                && !bare.split(mark).any(has_spaced_numbers)
                && (mark != '\t' || !bare.contains(",\t") && *has_tab_cells)
        };
        [';', '\t', ','].into_iter().find(separates).or(bare.trim().contains([' ', '\t']).then_some(' '))
    };
    let has_value = |line: &&str| line.contains(char::is_alphanumeric);
    let last = all().filter(has_value).take(1);
    last.chain(all().filter(is_row).filter(|line| !line.trim().starts_with(char::is_alphabetic)))
        .find_map(of_line)
        .unwrap_or(',')
}
