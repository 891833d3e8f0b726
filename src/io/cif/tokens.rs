//! Splits CIF text into keywords, tags and values.

use crate::Result;
use crate::io::file::File;

/// A keyword, tag or value, with the line that it starts on.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) text: &'a str,
    pub(crate) line: usize,
    pub(super) is_quoted: bool,
}

impl Field<'_> {
    pub(super) fn starts_with(&self, keyword: &str) -> bool {
        !self.is_quoted && self.text.get(..keyword.len()).is_some_and(|start| start.eq_ignore_ascii_case(keyword))
    }

    pub(super) fn is_value(&self) -> bool {
        // Most values are numbers, which their first character shows.
        self.text.as_bytes().first().is_none_or(|&first| first <= b'9')
            || !["_", "loop_", "data_", "save_", "global_"].iter().any(|keyword| self.starts_with(keyword))
    }
}

pub(super) fn tokenize<'a>(file: File<'_>, text: &'a str) -> Result<Vec<Field<'a>>> {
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
