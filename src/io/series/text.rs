//! Columns of numbers, as `numpy.savetxt` writes them or a spreadsheet saves them again.

use ndarray::Array2;

use crate::Result;
use crate::io::file::{File, excerpt, numbered_lines, parse_number};

/// The rows, and the line that each stands on. Comments after `#` and headings without numbers are skipped.
pub(super) fn parse(file: File<'_>, text: &str) -> Result<(Array2<f64>, Vec<usize>)> {
    let (mut numbers, mut lines, mut width) = (Vec::new(), Vec::new(), 0);
    for (line, content) in numbered_lines(text) {
        let fields = fields(without_comment(content));
        let is_heading = lines.is_empty() && fields.iter().all(|field| !is_numeric(field));
        if fields.iter().all(|field| field.is_empty()) || is_heading {
            continue;
        }
        if lines.is_empty() {
            width = fields.len();
        }
        if fields.len() != width {
            let message =
                format!("{width} columns were expected, as in line {}, but there are {}", lines[0], fields.len());
            return Err(file.error_at(line, message));
        }
        for field in fields {
            let refusal = || file.error_at(line, format!("a number was expected, but `{}` was found", excerpt(field)));
            numbers.push(parse_number(field).ok_or_else(refusal)?);
        }
        lines.push(line);
    }
    let Some(&last) = lines.last() else {
        return Err(file.error("a NumPy .npy array or columns of numbers were expected, but the file has neither"));
    };
    if is_cut(text) {
        return Err(file.error_at(last, "the file is truncated: it ends within a number"));
    }
    Ok((Array2::from_shape_vec((lines.len(), width), numbers).map_err(|error| file.error(error))?, lines))
}

/// A comma separates only where nothing else does, so that a decimal comma is refused and never splits a number.
fn fields(line: &str) -> Vec<&str> {
    let is_padding = |c: char| c.is_whitespace() || c == '"';
    let words: Vec<&str> = line.split_whitespace().collect();
    let has_bare_space = words.windows(2).any(|pair| !pair[0].ends_with(',') && !pair[1].starts_with(','));
    let separator = if line.contains(';') { ';' } else { ',' };
    if separator == ',' && has_bare_space {
        return words.into_iter().map(|word| word.trim_matches(is_padding)).collect();
    }
    let line = line.trim_end_matches(|c: char| c == separator || c.is_whitespace());
    line.split(separator).map(|field| field.trim_matches(is_padding)).collect()
}

/// A spreadsheet's error, such as `#N/A` or `#DIV/0!`, is a value: skipping its row would shift every index.
fn without_comment(line: &str) -> &str {
    let is_error = |field: &&str| *field == "#N/A" || field.starts_with('#') && field.len() > 2 && field.ends_with('!');
    match line.split_once('#') {
        Some((before, _)) if !fields(line).first().is_some_and(is_error) => before,
        _ => line,
    }
}

/// A number, or a damaged one.
fn is_numeric(field: &str) -> bool {
    field.trim_start_matches(['-', '+', '(', '.']).starts_with(char::is_numeric) || parse_number(field).is_some()
}

/// Whether the text stops short in a column whose numbers all have one length. A cut exponent is still a number.
fn is_cut(text: &str) -> bool {
    let length = |line| fields(line).last().map_or(0, |field| field.trim_start_matches(['-', '+']).len());
    let mut lengths = text.lines().rev().take(32).map(length);
    let (Some(last), Some(usual)) = (lengths.next(), lengths.next()) else { return false };
    let is_open = text.ends_with(|c: char| c.is_ascii_digit() || c == '.')
        && !text.lines().last().is_some_and(|line| line.contains('#'));
    is_open && last < usual && lengths.all(|length| length == usual)
}
