//! The CIF syntax: blocks of tagged values and loops. It knows no dictionary.

use std::collections::HashMap;

use super::file::{File, excerpt, parse_number};
use crate::Result;

/// One value, with the line that it starts on.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub(super) text: &'a str,
    pub(super) line: usize,
    is_quoted: bool,
}

impl Field<'_> {
    fn starts_with(&self, keyword: &str) -> bool {
        !self.is_quoted && self.text.get(..keyword.len()).is_some_and(|start| start.eq_ignore_ascii_case(keyword))
    }

    fn is_value(&self) -> bool {
        !["_", "loop_", "data_", "save_", "global_"].iter().any(|keyword| self.starts_with(keyword))
    }
}

/// The values of one tag: one for a plain item, one for each row in a loop.
pub(super) struct Column<'a> {
    file: File<'a>,
    tag: Field<'a>,
    fields: Vec<Field<'a>>,
}

impl<'a> Column<'a> {
    pub(super) fn len(&self) -> usize {
        self.fields.len()
    }

    /// `None` for `?`, `.` and a row that does not exist.
    pub(super) fn field(&self, row: usize) -> Option<Field<'a>> {
        self.fields.get(row).copied().filter(|field| !matches!(field.text.trim(), "?" | "." | ""))
    }

    pub(super) fn text(&self, row: usize) -> Option<&'a str> {
        self.field(row).map(|field| field.text.trim())
    }

    /// Leaves out an uncertainty in brackets.
    pub(super) fn number(&self, row: usize) -> Result<Option<f64>> {
        let parse = |text: &str| {
            let digits =
                text.strip_suffix(')').and_then(|text| text.split_once('(')).map_or(text, |(digits, _)| digits);
            parse_number(digits).filter(|number| number.is_finite()).ok_or_else(|| self.not_a_number(row))
        };
        self.text(row).map(parse).transpose()
    }

    pub(super) fn required_number(&self, row: usize) -> Result<f64> {
        self.number(row)?.ok_or_else(|| self.not_a_number(row))
    }

    pub(super) fn error(&self, row: usize, message: impl std::fmt::Display) -> crate::Error {
        self.file.error_at(self.fields.get(row).unwrap_or(&self.tag).line, message)
    }

    fn not_a_number(&self, row: usize) -> crate::Error {
        let found = excerpt(self.fields.get(row).map_or("", |field| field.text));
        self.error(row, format!("{} must be a number, but is `{found}`", self.tag.text))
    }
}

pub(super) struct Block<'a> {
    pub(super) file: File<'a>,
    pub(super) name: &'a str,
    /// Tags are in lower case, with `_` for mmCIF's `.`, so that both dialects are looked up alike.
    columns: HashMap<String, Column<'a>>,
}

impl<'a> Block<'a> {
    pub(super) fn column(&self, tag: &str) -> Option<&Column<'a>> {
        self.columns.get(tag)
    }

    pub(super) fn required(&self, tag: &str) -> Result<&Column<'a>> {
        self.column(tag).ok_or_else(|| self.file.error(format!("block `{}` lacks the item {tag}", self.name)))
    }

    /// The columns `prefix` + suffix, which must all be there if the first is.
    pub(super) fn columns<const N: usize>(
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

    /// The tag and the column of the value that `text` ends with, if not even a comment follows it.
    pub(super) fn last_column(&self, text: &str) -> Option<(&str, &Column<'a>)> {
        let end = text.trim_end().trim_end_matches(['\'', '"']).as_bytes().as_ptr_range().end;
        let is_last = |field: &Field<'_>| field.text.as_bytes().as_ptr_range().end == end;
        let (tag, column) = self.columns.iter().find(|(_, column)| column.fields.last().is_some_and(is_last))?;
        Some((tag, column))
    }

    /// The first of these tags that has a value.
    pub(super) fn first_of(&self, tags: &[&str]) -> Option<&Column<'a>> {
        tags.iter().filter_map(|tag| self.column(tag)).find(|column| column.field(0).is_some())
    }
}

/// One number from each column.
pub(super) fn numbers<const N: usize>(columns: &[&Column<'_>; N], row: usize) -> Result<[f64; N]> {
    let mut numbers = [0.0; N];
    for (number, column) in numbers.iter_mut().zip(columns) {
        *number = column.required_number(row)?;
    }
    Ok(numbers)
}

pub(super) fn is_cif(text: &str) -> bool {
    text.lines().any(|line| {
        let start = line.trim_start().chars().take(6).collect::<String>().to_lowercase();
        ["data_", "loop_", "_cell_", "_cell."].iter().any(|keyword| start.starts_with(keyword))
    })
}

pub(super) fn parse<'a>(file: File<'a>, text: &'a str) -> Result<Vec<Block<'a>>> {
    let mut tokens = tokenize(file, text)?.into_iter().peekable();
    let mut blocks = vec![Block { file, name: "", columns: HashMap::new() }];
    while let Some(token) = tokens.next() {
        let mut tags = Vec::new();
        if token.starts_with("data_") {
            blocks.push(Block { file, name: &token.text[5..], columns: HashMap::new() });
        } else if token.starts_with("loop_") {
            tags.extend(std::iter::from_fn(|| tokens.next_if(|token| token.starts_with("_"))));
        } else if token.starts_with("_") {
            tags.push(token);
        }
        if token.starts_with("loop_") && tags.is_empty() && tokens.peek().is_none() {
            return Err(file.error_at(token.line, "the file is truncated: it ends at the start of a loop"));
        }
        // Stray words, such as the rest of an unquoted title, harm nothing.
        if tags.is_empty() {
            continue;
        }

        let mut values: Vec<Field<'_>> = std::iter::from_fn(|| tokens.next_if(Field::is_value)).collect();
        let last_line = values.last().unwrap_or(&token).line;
        if !values.len().is_multiple_of(tags.len()) || values.is_empty() && tokens.peek().is_none() {
            let cause = if tokens.peek().is_none() { "the file is truncated" } else { "a value is missing or extra" };
            let message =
                format!("{cause}: {} values do not fill rows of {}, for {}", values.len(), tags.len(), tags[0].text);
            return Err(file.error_at(last_line, message));
        }
        if !token.starts_with("loop_") && values.len() > 1 {
            values = vec![join_line(text, &values)];
        }
        let last = blocks.len() - 1;
        for (place, &tag) in tags.iter().enumerate() {
            let fields = values.iter().skip(place).step_by(tags.len()).copied().collect();
            let name = tag.text.to_lowercase().replace('.', "_");
            let texts = |column: &Column<'a>| column.fields.iter().map(|field| field.text).collect::<Vec<_>>();
            let column = Column { file, tag, fields };
            // Published files repeat remarks, which harms nothing.
            let shapes_model = ["_atom_site_", "_cell_length", "_cell_angle", "_struct_ncs_oper"]
                .iter()
                .any(|start| name.starts_with(start));
            if let Some(first) =
                blocks[last].columns.get(&name).filter(|first| shapes_model && texts(first) != texts(&column))
            {
                return Err(file.error_at(
                    tag.line,
                    format!("{} was already given in line {}, with other values", tag.text, first.tag.line),
                ));
            }
            blocks[last].columns.insert(name, column);
        }
    }
    Ok(blocks)
}

/// An item whose value has spaces but no quotes, such as `P 21 21 21`, must not be read as its first word.
fn join_line<'a>(text: &'a str, words: &[Field<'a>]) -> Field<'a> {
    let first = words[0];
    let last = words.iter().take_while(|word| word.line == first.line && !word.is_quoted).last().unwrap_or(&first);
    let offset = |word: &Field<'_>| word.text.as_ptr() as usize - text.as_ptr() as usize;
    Field { text: &text[offset(&first)..offset(last) + last.text.len()], ..first }
}

fn tokenize<'a>(file: File<'_>, text: &'a str) -> Result<Vec<Field<'a>>> {
    let (bytes, mut tokens) = (text.as_bytes(), Vec::new());
    let (mut at, mut line) = (0, 1);
    let find =
        |from: usize, is_end: &dyn Fn(usize) -> bool| (from..bytes.len()).find(|&at| is_end(at)).unwrap_or(bytes.len());
    let is_space = |at: usize| bytes.get(at).is_none_or(u8::is_ascii_whitespace);
    while at < bytes.len() {
        match bytes[at] {
            b'\n' => (at, line) = (at + 1, line + 1),
            _ if is_space(at) => at += 1,
            b'#' => at = find(at, &|at| bytes[at] == b'\n'),
            b';' if at == 0 || bytes[at - 1] == b'\n' => {
                let unclosed =
                    || file.error_at(line, "the file is truncated: the text field that starts here has no end");
                let body = &text[at + 1..at + text[at..].find("\n;").ok_or_else(unclosed)?];
                tokens.push(Field { text: body, line, is_quoted: true });
                (at, line) = (at + body.len() + 3, line + body.matches('\n').count() + 1);
            }
            // A quote ends a value only before a space, as in 'O5'' or "it's"; one left open ends with its line.
            quote @ (b'\'' | b'"') => {
                let end = find(at + 1, &|at| bytes[at] == b'\n' || bytes[at] == quote && is_space(at + 1));
                if end == bytes.len() {
                    return Err(file.error_at(line, "the file is truncated: it ends inside a quoted value"));
                }
                tokens.push(Field { text: &text[at + 1..end], line, is_quoted: true });
                at = end + usize::from(bytes[end] == quote);
            }
            _ => {
                let end = find(at, &is_space);
                tokens.push(Field { text: &text[at..end], line, is_quoted: false });
                at = end;
            }
        }
    }
    Ok(tokens)
}
