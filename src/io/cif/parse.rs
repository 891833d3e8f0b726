//! Groups the tokens of a CIF file into blocks.

use std::collections::HashMap;

use super::block::{Block, Column};
use super::tokens::{Field, tokenize};
use crate::Result;
use crate::io::file::File;

pub(crate) fn is_cif(text: &str) -> bool {
    text.lines().any(|line| {
        let line = line.trim_start();
        let starts_with =
            |keyword: &str| line.get(..keyword.len()).is_some_and(|start| start.eq_ignore_ascii_case(keyword));
        ["data_", "loop_", "_cell_", "_cell."].into_iter().any(starts_with)
    })
}

/// The first block has no name, and holds whatever comes before any `data_`.
pub(crate) fn parse<'a>(file: File<'a>, text: &'a str) -> Result<Vec<Block<'a>>> {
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
        // Stray words, such as the rest of an unquoted title, are skipped.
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
            // Published files repeat some tags with other values. Only those of the model must agree.
            let is_essential = ["_atom_site_", "_cell_length", "_cell_angle", "_struct_ncs_oper"]
                .iter()
                .any(|start| name.starts_with(start));
            if let Some(first) =
                blocks[last].columns.get(&name).filter(|first| is_essential && texts(first) != texts(&column))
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

/// Joins the words of a value that has spaces but no quotes, such as `P 21 21 21`.
fn join_line<'a>(text: &'a str, words: &[Field<'a>]) -> Field<'a> {
    let first = words[0];
    let last = words.iter().take_while(|word| word.line == first.line && !word.is_quoted).last().unwrap_or(&first);
    let offset = |word: &Field<'_>| word.text.as_ptr() as usize - text.as_ptr() as usize;
    Field { text: &text[offset(&first)..offset(last) + last.text.len()], ..first }
}
