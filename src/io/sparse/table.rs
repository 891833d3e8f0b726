//! Tables of numbers in text, as `numpy.savetxt`, spreadsheets and people write them.

use ndarray::{Array2, s};
use num_complex::Complex64;

use super::truncation::ensure_last_number_is_whole;
use crate::Result;
use crate::io::file::{File, excerpt, numbered_lines, parse_number};

/// A line that is neither empty nor a comment.
struct Row<'a> {
    line: usize,
    text: &'a str,
    separator: Option<char>,
}

impl<'a> Row<'a> {
    fn new((line, text): (usize, &'a str)) -> Option<Self> {
        let text = text.split('#').next().filter(|text| !text.trim_start().starts_with('%'))?;
        let row = Self { line, text, separator: [';', ','].into_iter().find(|&mark| text.contains(mark)) };
        row.fields().next().is_some().then_some(row)
    }

    /// A spreadsheet may end its rows with empty cells.
    fn fields(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        let separator = self.separator;
        let text = self.text.trim_end_matches(|c: char| c.is_whitespace() || Some(c) == separator);
        let fields = text.split(move |c: char| separator.map_or(c.is_whitespace(), |separator| c == separator));
        let has_cells = separator.is_some() && !text.is_empty();
        fields.filter(move |field| has_cells || !field.is_empty()).map(|field| field.trim().trim_matches('"'))
    }

    fn first(&self) -> &'a str {
        self.fields().next().unwrap_or_default()
    }

    /// Whether it is a title or names the columns. A number with a typing error must not pass for that.
    fn is_heading(&self) -> bool {
        let first = self.first();
        !first.starts_with(|c: char| c.is_ascii_digit() || "+-.(\u{2212}".contains(c)) && parse_number(first).is_none()
    }

    /// Whether it could be one number with a decimal comma.
    fn may_be_one_number(&self) -> bool {
        self.separator != Some(';')
            && !self.text.contains('.')
            && parse_number(&self.text.trim().replace(',', ".")).is_some()
    }

    /// A value, and whether it is written as a complex number.
    fn parse(&self, file: File<'_>, field: &str) -> Result<(Complex64, bool)> {
        // Between semicolons, a comma is a decimal comma.
        let real = parse_number(field).or_else(|| parse_number(&field.replace(',', ".")));
        let bare = field.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(field);
        let complex =
            || bare.parse().ok().filter(|_| bare.ends_with(['i', 'j']) && bare.contains(|c: char| c.is_ascii_digit()));
        let value: Complex64 = real.map(Complex64::from).or_else(complex).ok_or_else(|| {
            let hint =
                if self.separator == Some(',') && field.contains([' ', '\t']) { "; use decimal points" } else { "" };
            file.error_at(self.line, format!("a value must be a number, but is `{}`{hint}", excerpt(field)))
        })?;
        if value.is_infinite() && !field.to_lowercase().contains("inf") {
            return Err(file.error_at(self.line, format!("`{}` is too large for double precision", excerpt(field))));
        }
        Ok((value, real.is_none()))
    }
}

/// The table, and whether any value is complex. `length` is that of the vectors which the caller expects.
pub(super) fn parse(file: File<'_>, text: &str, length: usize) -> Result<(Array2<Complex64>, bool)> {
    let all: Vec<Row<'_>> = numbered_lines(text).filter_map(Row::new).collect();
    let (headings, rows) = all.split_at(all.iter().take_while(|row| row.is_heading()).count());
    let Some(first) = rows.first() else {
        return Err(file.error("numbers were expected, as text, Matrix Market or .npy, but the file has none"));
    };
    let with_comma = rows.iter().find(|row| row.separator == Some(','));
    let names_columns = headings.last().is_some_and(|heading| heading.separator == Some(','));
    if let Some(row) = with_comma.filter(|_| !names_columns && rows.iter().all(Row::may_be_one_number)) {
        let message = format!(
            "`{}` can be one number with a decimal comma or two numbers; use decimal points, or put spaces between columns",
            excerpt(row.text)
        );
        return Err(file.error_at(row.line, message));
    }

    let (mut values, mut is_complex) = (Vec::new(), false);
    for row in rows {
        for field in row.fields() {
            let (value, is_written_complex) = row.parse(file, field)?;
            is_complex |= is_written_complex;
            values.push(value);
        }
    }
    ensure_last_number_is_whole(file, text, rows.iter().rev().flat_map(|row| row.fields().rev()))?;

    // FreeFEM and others write a vector's length, and then its values with any number to a line.
    let width = first.fields().count();
    if width == 1 && values.len() == length + 1 && first.first().parse() == Ok(length) {
        return Ok((Array2::from_shape_fn((length, 1), |(row, _)| values[row + 1]), is_complex));
    }
    if let Some(row) = rows.iter().find(|row| row.fields().count() != width) {
        let found = row.fields().count();
        let message = format!("each row must have the {width} values of line {}, but this one has {found}", first.line);
        return Err(file.error_at(row.line, message));
    }
    let table = Array2::from_shape_vec((rows.len(), width), values).map_err(|error| file.error(error))?;

    // pandas and R number the rows in a first column that has no name.
    if width > 1
        && headings.last().is_some_and(|heading| heading.first().is_empty() && heading.fields().count() == width)
    {
        return Ok((table.slice(s![.., 1..]).to_owned(), is_complex));
    }
    let counts_from = |start: usize| (start..).zip(rows).all(|(number, row)| row.first().parse() == Ok(number));
    if width > 1 && rows.len() > 3 && (counts_from(0) || counts_from(1)) {
        return Err(file.error_at(
            first.line,
            "the first column counts the rows, so it can be an index or a vector; remove an index, and write a vector \
             with decimal points",
        ));
    }
    Ok((table, is_complex))
}
