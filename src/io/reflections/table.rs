//! Lists of reflections in plain tables.

use super::columns::{self, Heading, Survey};
use crate::Result;
use crate::io::file::{File, excerpt, numbered_lines, parse_number};

/// Fewer rows than this can count upwards by chance.
const LEAST_NUMBERED_ROWS: usize = 5;

/// The values of the columns with these `names`. `chosen` gives their places, counted from 0, in place of a header.
pub(super) fn read<const N: usize>(
    file: File<'_>,
    text: &str,
    names: [&str; N],
    chosen: Option<[usize; N]>,
) -> Result<Vec<[f64; N]>> {
    let not_a_row = |(number, line)| {
        let names = names.join(", ");
        file.error_at(number, format!("the numbers {names} were expected, but the line is `{}`", excerpt(line)))
    };
    let headings = headings(text);
    let header = headings.iter().rfind(|heading| !heading.is_comment && heading.is_header());
    // Joined tables repeat their header.
    let rows = numbered_lines(text)
        .skip(headings.last().map_or(0, |heading| heading.line))
        .map(|(number, line)| (number, line, split_fields(split_comment(line).0)))
        .filter(|(.., fields)| width(fields) > 0 && header.is_none_or(|header| header.fields != *fields));
    let survey = survey(rows.clone().map(|(.., fields)| fields));
    if survey.width == 0 && header.is_none() {
        match headings.iter().find(|heading| !heading.is_comment) {
            Some(title) => return Err(not_a_row((title.line, text.lines().nth(title.line - 1).unwrap_or("")))),
            None if headings.is_empty() => return Err(file.error("the file is empty")),
            None => {}
        }
    }
    let columns = chosen.map_or_else(|| columns::find(&headings, &survey, names), Ok).map_err(|(line, cause)| {
        let names = names.join(", ");
        let message =
            format!("{cause}; name {names} in a header, or choose with --hkl-columns (`ReflectionChoice::columns`)");
        line.map_or_else(|| file.error(&message), |line| file.error_at(line, &message))
    })?;

    let (mut values, mut narrowest) = (Vec::new(), usize::MAX);
    let unended_line = (!text.ends_with('\n')).then(|| text.lines().count());
    for (number, line, fields) in rows {
        if Some(number) == unended_line && values.len() > 1 && width(&fields) < narrowest && fields.len() < narrowest {
            return Err(file.error_at(number, "the file is truncated: it ends within a row"));
        }
        narrowest = narrowest.min(width(&fields));
        let row = columns.map(|column| parse_number(fields.get(column)?).filter(|value| value.is_finite()));
        if row.contains(&None) {
            return Err(not_a_row((number, line)));
        }
        values.push(row.map(Option::unwrap_or_default));
    }
    Ok(values)
}

/// The comments, titles and header above the first row.
fn headings(text: &str) -> Vec<Heading<'_>> {
    let mut headings: Vec<Heading<'_>> = Vec::new();
    for (line, content) in numbered_lines(text) {
        let (content, comment) = split_comment(content);
        let is_comment = content.trim().is_empty();
        let heading = Heading { line, fields: split_fields(if is_comment { comment } else { content }), is_comment };
        let is_number = |field: &&str| parse_number(field).is_some();
        let has_word = heading.fields.iter().any(|field| field.contains(char::is_alphabetic) && !is_number(field));
        // A row can begin with a label, and a title can hold a number.
        let is_title = has_word
            && !heading.fields.first().is_some_and(is_number)
            && !heading.fields.windows(2).take(2).any(|pair| pair.iter().all(is_number))
            && !heading.fields.windows(3).any(|run| run.iter().all(|field| field.parse::<i32>().is_ok()))
            && !headings.iter().any(|above| !above.is_comment && above.is_header());
        if width(&heading.fields) == 0 {
            continue;
        } else if !(is_comment || is_title || heading.is_header()) {
            break;
        }
        headings.push(heading);
    }
    headings
}

fn survey<'a>(rows: impl Iterator<Item = Vec<&'a str>>) -> Survey {
    let (mut is_integer, mut widest, mut starts) = (Vec::new(), 0, Vec::new());
    for (place, fields) in rows.enumerate() {
        is_integer.resize(if place == 0 { fields.len() } else { fields.len().min(is_integer.len()) }, true);
        for (is_integer, field) in is_integer.iter_mut().zip(&fields).filter(|(is_integer, _)| **is_integer) {
            *is_integer = parse_number(field).is_some_and(|value| value.fract() == 0.0);
        }
        widest = widest.max(width(&fields));
        starts
            .push([0, 1, 2].map(|column| fields.get(column).and_then(|field| field.parse::<i32>().ok()).unwrap_or(0)));
    }
    // Row numbers rise in every row. So does h along a line of reflections, but then k and l take even steps too.
    let steps = || starts.windows(2).map(|pair| [0, 1, 2].map(|i| i64::from(pair[1][i]) - i64::from(pair[0][i])));
    let is_line = steps().zip(steps().skip(1)).all(|(step, next)| step == next);
    let has_row_numbers = starts.len() >= LEAST_NUMBERED_ROWS && steps().all(|step| step[0] == 1) && !is_line;
    Survey { is_integer, width: widest, has_row_numbers }
}

/// The number of fields up to the last that is not empty.
fn width(fields: &[&str]) -> usize {
    fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1)
}

/// What stands before and after the mark of a comment: `#`, or at the start XDS's `!` and MATLAB's `%`.
fn split_comment(line: &str) -> (&str, &str) {
    if let Some(comment) = line.strip_prefix(['!', '%']) {
        return ("", comment);
    }
    // A spreadsheet's error cells begin with `#` too, and must not make their row vanish.
    const ERROR_CELLS: [&str; 7] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"];
    let is_comment = |&start: &usize| !ERROR_CELLS.iter().any(|cell| line[start..].starts_with(cell));
    let start = line.match_indices('#').map(|(start, _)| start).find(is_comment).unwrap_or(line.len());
    (&line[..start], line[start..].trim_start_matches('#'))
}

/// The strongest separator wins, so that `0,5 1 2` is an error and not the reflection 0 5 1.
fn split_fields(line: &str) -> Vec<&str> {
    let is_spaced_number = |field: &str| field.trim().contains(' ') && !field.contains(char::is_alphabetic);
    let is_commas_alone = line.matches(',').count() >= 2 && !line.split(',').take(3).any(is_spaced_number);
    let fields: Vec<&str> = match ['\t', ';'].into_iter().find(|&separator| line.trim().contains(separator)) {
        Some(separator) if line.trim().split(separator).count() >= 3 => line.split(separator).collect(),
        None if is_commas_alone => line.split(',').collect(),
        _ => line.split_whitespace().collect(),
    };
    fields.into_iter().map(|field| field.trim().trim_matches(['"', '\'']).trim()).collect()
}
