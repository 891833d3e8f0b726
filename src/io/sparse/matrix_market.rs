//! Matrix Market files, in the coordinate and the array format.
//!
//! A coordinate file is parsed in pieces on all threads. If that fails, it is read again line by line, to find the line
//! of the fault.

use std::io::Write;
use std::path::Path;

use num_complex::Complex64;
use rayon::prelude::*;

use super::format::Content;
use super::matrix::{Matrix, check_sizes};
use crate::io::file::{File, excerpt, numbered_lines, parse_number};
use crate::io::table::truncation::ensure_last_number_is_whole;
use crate::sparse::CsrMatrix;
use crate::{Result, Value};

/// Threads parse about this much text at a time.
const PIECE_BYTES: usize = 1 << 20;

/// The indices have 32 bits, because touching fresh memory takes as long as parsing does.
type Triplet<T> = (u32, u32, T);

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

struct Header {
    is_array: bool,
    /// The numbers in each value: 0 for a pattern, 1 if real, 2 if complex.
    value_fields: usize,
    symmetry: Symmetry,
    rows: usize,
    columns: usize,
    entries: usize,
}

/// Reads a Matrix Market file. Repeated entries add up, pattern entries are 1, and a symmetric file may store either
/// triangle, but not both (i, j) and (j, i).
pub fn read_matrix_market(path: impl AsRef<Path>) -> Result<Matrix> {
    let file = File(path.as_ref());
    match Content::of(file)? {
        Content::MatrixMarket(text) | Content::OtherText(text) => parse(file, &text),
        Content::Npy(_) | Content::Npz(_) => {
            Err(file
                .error("Matrix Market was expected, but the file is a .npy array or a zip archive; use `read_matrix`"))
        }
    }
}

pub(super) fn parse(file: File<'_>, text: &str) -> Result<Matrix> {
    let mut lines = numbered_lines(text).filter(|(_, line)| !line.trim().is_empty());
    let banner = lines.next().unwrap_or((1, ""));
    let mut lines = lines.filter_map(|(number, line)| Some((number, content(line)?)));
    let sizes = lines.next();
    let header = Header::parse(file, banner, sizes)?;
    let body = sizes.map_or("", |(_, sizes)| &text[sizes.as_ptr() as usize - text.as_ptr() as usize + sizes.len()..]);
    let matrix = if header.value_fields == 2 {
        header.read(file, body, lines).map(Matrix::Complex)
    } else {
        header.read(file, body, lines).map(Matrix::Real)
    }?;
    let last_numbers = body.lines().rev().filter_map(|line| content(line)?.split_ascii_whitespace().next_back());
    ensure_last_number_is_whole(file, text, last_numbers).map(|()| matrix)
}

/// A line without its comment; `None` if nothing is left.
fn content(line: &str) -> Option<&str> {
    Some(line.find('%').map_or(line, |start| &line[..start]).trim()).filter(|line| !line.is_empty())
}

impl Header {
    fn parse(file: File<'_>, (banner_line, banner): (usize, &str), sizes: Option<(usize, &str)>) -> Result<Self> {
        let lower = banner.trim().to_lowercase();
        let words: Vec<&str> = lower.trim_start_matches('%').split_whitespace().collect();
        let not_a_banner = || {
            let expected = "a Matrix Market banner such as `%%MatrixMarket matrix coordinate real general`";
            file.error_at(banner_line, format!("the first line must be {expected}, but is `{}`", excerpt(banner)))
        };
        let ["matrixmarket", "matrix", format @ ("coordinate" | "array"), field, symmetry, ..] = words[..] else {
            return Err(not_a_banner());
        };
        let is_array = format == "array";
        let value_fields = match field {
            "pattern" if !is_array => 0,
            "real" | "double" | "integer" | "unsigned-integer" => 1,
            "complex" => 2,
            _ => return Err(not_a_banner()),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            "hermitian" => Symmetry::Hermitian,
            _ => return Err(not_a_banner()),
        };

        let (line, sizes) = sizes.ok_or_else(|| file.error("the file is truncated: it ends before the size line"))?;
        let numbers: Option<Vec<usize>> = sizes.split_whitespace().map(|size| size.parse().ok()).collect();
        let (rows, columns, entries) = match (is_array, numbers.as_deref()) {
            (false, Some(&[rows, columns, entries])) => (rows, columns, entries),
            (true, Some(&[rows, columns])) => {
                let all = rows.saturating_mul(columns);
                let below = all.saturating_sub(rows) / 2;
                let stored = if symmetry == Symmetry::Skew { below } else { below.saturating_add(rows) };
                (rows, columns, if symmetry == Symmetry::General { all } else { stored })
            }
            _ => {
                let expected = if is_array { "rows and columns" } else { "rows, columns and entries" };
                return Err(
                    file.error_at(line, format!("the size line must give {expected}, but is `{}`", excerpt(sizes)))
                );
            }
        };
        if symmetry != Symmetry::General && rows != columns {
            return Err(
                file.error_at(line, format!("a symmetric matrix must be square, but this one is {rows} x {columns}"))
            );
        }
        check_sizes(rows, columns, entries).map_err(|message| file.error_at(line, message))?;
        Ok(Self { is_array, value_fields, symmetry, rows, columns, entries })
    }

    /// The entries of a coordinate file, or `None` if it has a fault, whose line `read_in_order` then finds.
    fn read_in_parallel<T: Value>(&self, mut body: &str) -> Option<Vec<Vec<Triplet<T>>>> {
        let mut pieces = Vec::new();
        while !body.is_empty() {
            let line_end = body.bytes().skip(PIECE_BYTES).position(|byte| byte == b'\n');
            let piece;
            (piece, body) = body.split_at(line_end.map_or(body.len(), |end| PIECE_BYTES + end));
            pieces.push(piece);
        }
        let parse = |&piece: &&str| {
            let (mut rest, mut triplets) = (piece, Vec::with_capacity(piece.len() / 16));
            while !rest.is_empty() {
                let entry = self.take_plain_entry(&mut rest).map(Ok).or_else(|| {
                    let line;
                    (line, rest) = rest.split_once('\n').unwrap_or((rest, ""));
                    content(line).map(|line| self.parse_entry(line, (0, 0)))
                });
                if let Some((row, column, value)) = entry.transpose().ok()? {
                    triplets.push((row as u32, column as u32, T::from_complex(value)));
                }
            }
            Some(triplets)
        };
        let pieces: Vec<Vec<_>> = pieces.par_iter().map(parse).collect::<Option<_>>()?;
        (pieces.iter().map(Vec::len).sum::<usize>() == self.entries).then_some(pieces)
    }

    fn read_in_order<'a, T: Value>(
        &self,
        file: File<'_>,
        lines: impl Iterator<Item = (usize, &'a str)>,
    ) -> Result<Vec<Triplet<T>>> {
        let (mut triplets, mut count) = (Vec::new(), 0);
        // An array runs down each column, from the diagonal on if it is symmetric.
        let first_row = |column| match self.symmetry {
            Symmetry::General => 0,
            Symmetry::Skew => column + 1,
            _ => column,
        };
        let mut next = (first_row(0), 0);
        for (number, line) in lines {
            if count == self.entries {
                return Err(file.error_at(number, format!("too many entries: the size line declares only {count}")));
            }
            let (row, column, value) =
                self.parse_entry(line, next).map_err(|message| file.error_at(number, message))?;
            if !self.is_array || value != Complex64::ZERO {
                triplets.push((row as u32, column as u32, T::from_complex(value)));
            }
            next = if row + 1 < self.rows { (row + 1, column) } else { (first_row(column + 1), column + 1) };
            count += 1;
        }
        if count < self.entries {
            return Err(file.error(format!(
                "the file is truncated: it declares {} entries, but ends after {count}",
                self.entries
            )));
        }
        Ok(triplets)
    }

    /// `body` and `lines` are the same text.
    fn read<'a, T: Value>(
        &self,
        file: File<'_>,
        body: &str,
        lines: impl Iterator<Item = (usize, &'a str)>,
    ) -> Result<CsrMatrix<T>> {
        let pieces = match (!self.is_array).then(|| self.read_in_parallel(body)).flatten() {
            Some(pieces) => pieces,
            None => vec![self.read_in_order(file, lines)?],
        };
        let stored = || pieces.iter().flatten().map(|&(row, column, value)| (row as usize, column as usize, value));
        let is_mirrored = self.symmetry != Symmetry::General;
        if is_mirrored
            && let Some((row, column)) = in_both_triangles(stored().map(|(row, column, _)| (row, column)))
                .map(|(row, column)| (row + 1, column + 1))
        {
            return Err(file.error(format!(
                "a symmetric file stores one triangle, but this one has entries in both triangles, at ({row}, \
                 {column}) and ({column}, {row}); mirroring would double them, so declare it `general`"
            )));
        }
        let mirror = |value: T| match self.symmetry {
            Symmetry::Skew => T::zero() - value,
            Symmetry::Hermitian => T::from_complex(value.to_complex().conj()),
            _ => value,
        };
        let mirrored = stored().take_while(|_| is_mirrored).filter(|(row, column, _)| row != column);
        let all = stored().chain(mirrored.map(|(row, column, value)| (column, row, mirror(value))));
        CsrMatrix::from_checked_triplets(self.rows, self.columns, all).map_err(|error| file.error(error))
    }

    /// Takes the first line off `text` if it is an entry as programs write them, in one pass. Anything else is left to
    /// `parse_entry`.
    fn take_plain_entry(&self, text: &mut &str) -> Option<(usize, usize, Complex64)> {
        let mut rest = *text;
        let (row, column) = (take_index(&mut rest, self.rows)?, take_index(&mut rest, self.columns)?);
        let mut parts = [1.0, 0.0];
        for part in &mut parts[..self.value_fields] {
            let field = without_blanks(rest);
            let end = field.bytes().position(|byte| byte <= b' ')?;
            (*part, rest) = (field[..end].parse().ok().filter(|value: &f64| value.is_finite())?, &field[end..]);
        }
        let rest = without_blanks(rest).strip_prefix('\n')?;
        (self.symmetry != Symmetry::Skew || row != column).then(|| {
            *text = rest;
            (row, column, Complex64::new(parts[0], parts[1]))
        })
    }

    /// The row, column and value of a line. An array file lists no indices, so `next` gives its entry's position.
    fn parse_entry(&self, line: &str, next: (usize, usize)) -> Result<(usize, usize, Complex64), String> {
        let mut fields = line.split_ascii_whitespace();
        let mut index = |name: &str, size: usize| {
            let field = fields.next().unwrap_or("");
            field.parse::<usize>().ok().filter(|index| (1..=size).contains(index)).map(|index| index - 1).ok_or_else(
                || {
                    let hint = if field == "0" { "; Matrix Market counts from 1" } else { "" };
                    format!("a {name} index must lie in 1..{size}, but is `{}`{hint}", excerpt(field))
                },
            )
        };
        let (row, column) =
            if self.is_array { next } else { (index("row", self.rows)?, index("column", self.columns)?) };
        let mut parts = [1.0, 0.0];
        for part in &mut parts[..self.value_fields] {
            let field = fields.next().ok_or_else(|| format!("a value is missing from `{}`", excerpt(line)))?;
            let hint = if field.contains(',') { "; use a decimal point" } else { "" };
            *part = parse_number(field)
                .ok_or_else(|| format!("a value must be a number, but is `{}`{hint}", excerpt(field)))?;
        }
        if parts.iter().any(|part| part.is_infinite()) && !line.to_lowercase().contains("inf") {
            return Err(format!("a value in `{}` is too large for double precision", excerpt(line)));
        }
        if fields.next().is_some() {
            return Err(format!("`{}` has more values than the banner's field allows", excerpt(line)));
        }
        if self.symmetry == Symmetry::Skew && row == column && parts != [0.0; 2] {
            return Err("a skew-symmetric matrix must have a zero diagonal, but this entry lies on it".into());
        }
        Ok((row, column, Complex64::new(parts[0], parts[1])))
    }
}

fn without_blanks(text: &str) -> &str {
    &text[text.bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count()..]
}

/// Takes an index in 1..=size off the text, and counts it from 0.
fn take_index(text: &mut &str, size: usize) -> Option<usize> {
    let field = without_blanks(text);
    let digits = field.bytes().take(10).take_while(u8::is_ascii_digit);
    let (index, length) =
        digits.fold((0u64, 0), |(index, length), digit| (10 * index + u64::from(digit - b'0'), length + 1));
    *text = &field[length..];
    (text.bytes().next()?.is_ascii_whitespace() && (1..=size as u64).contains(&index)).then(|| index as usize - 1)
}

/// A position whose mirror image is stored too.
fn in_both_triangles(positions: impl Iterator<Item = (usize, usize)> + Clone) -> Option<(usize, usize)> {
    let mut lower = positions.clone().filter(|(row, column)| row > column).peekable();
    lower.peek()?;
    let mut upper: Vec<_> = positions.filter(|(row, column)| row < column).collect();
    upper.first()?;
    upper.sort_unstable();
    lower.find(|&(row, column)| upper.binary_search(&(column, row)).is_ok())
}

/// Writes a matrix in the general coordinate format, with values that read back exactly.
pub fn write_matrix_market<T: Value>(mut writer: impl Write, matrix: &CsrMatrix<T>) -> std::io::Result<()> {
    writeln!(writer, "%%MatrixMarket matrix coordinate {} general", if T::IS_COMPLEX { "complex" } else { "real" })?;
    writeln!(writer, "{} {} {}", matrix.rows(), matrix.columns(), matrix.values().len())?;
    for (row, column, value) in matrix.triplets() {
        let Complex64 { re, im } = value.to_complex();
        match T::IS_COMPLEX {
            true => writeln!(writer, "{} {} {re:e} {im:e}", row + 1, column + 1)?,
            false => writeln!(writer, "{} {} {re:e}", row + 1, column + 1)?,
        }
    }
    writer.flush()
}
