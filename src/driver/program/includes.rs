//! Expands `#include` on the host. Runtimes disagree on how `-I` is quoted, and the program cache needs the whole text.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Where headers come from.
#[derive(Clone, Debug, Default)]
pub(super) struct Includes {
    /// Texts by name, which are looked up before the folders.
    pub(super) headers: BTreeMap<String, String>,
    pub(super) folders: Vec<PathBuf>,
}

impl Includes {
    /// Appends a file to `output` with its headers expanded, and with `#line` directives for the compiler's messages.
    /// `open` lists the files being expanded, so that a circular include is skipped.
    pub(super) fn expand(&self, name: &str, text: &str, open: &mut Vec<String>, output: &mut String) -> Result<()> {
        let mark = |line: usize| format!("#line {line} \"{}\"\n", name.replace('\\', "/").replace('"', "'"));
        let directive = |line: &'_ str, word: &str| {
            Some(line.trim().strip_prefix('#')?.trim_start().strip_prefix(word)?.trim().to_owned())
        };
        let is_once = |line: &str| directive(line, "pragma").is_some_and(|rest| rest.starts_with("once"));
        let guard: Option<String> =
            text.lines().any(is_once).then(|| name.bytes().map(|byte| format!("{byte:02x}")).collect());
        output.extend(guard.iter().map(|guard| format!("#ifndef INCLUDED_{guard}\n#define INCLUDED_{guard}\n")));
        *output += &mark(1);
        open.push(name.into());

        let mut in_comment = false;
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let wanted = directive(line, "include").filter(|_| !in_comment);
            let wanted = wanted.as_deref().and_then(|rest| rest.strip_prefix(['"', '<'])?.split_once(['"', '>']));
            match wanted
                .map(|(wanted, rest)| Ok(self.find_header(wanted, name)?.zip(Some(rest))))
                .transpose()?
                .flatten()
            {
                Some(((header, text), rest)) => {
                    if !open.contains(&header) {
                        self.expand(&header, &text, open, output)?;
                    }
                    *output += &(mark(number) + rest);
                }
                None if is_once(line) => {}
                None => *output += line,
            }
            output.push('\n');
            in_comment = ends_in_comment(line, in_comment);
        }
        open.pop();
        output.extend(guard.map(|_| "#endif\n"));
        Ok(())
    }

    /// A header's name and text. A missing header is left to the compiler, since an `#if` may exclude that line.
    fn find_header(&self, wanted: &str, from: &str) -> Result<Option<(String, String)>> {
        if let Some(text) = self.headers.get(wanted) {
            return Ok(Some((wanted.into(), text.clone())));
        }
        let beside = Path::new(from).parent().filter(|_| !self.folders.is_empty() && Path::new(from).is_file());
        let mut paths =
            beside.into_iter().chain(self.folders.iter().map(PathBuf::as_path)).map(|folder| folder.join(wanted));
        // One file must have one name, however it is reached.
        let Some(path) = paths.find_map(|path| path.canonicalize().ok().filter(|path| path.is_file())) else {
            return Ok(None);
        };
        Ok(Some((path.display().to_string(), read_text(&path)?)))
    }
}

pub(super) fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| Error::Io { file: path.into(), cause })?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether a block comment is open after this line.
fn ends_in_comment(mut line: &str, mut in_comment: bool) -> bool {
    while let Some((before, after)) = line.split_once(if in_comment { "*/" } else { "/*" }) {
        if !in_comment && (before.contains("//") || before.matches('"').count() % 2 == 1) {
            break;
        }
        (line, in_comment) = (after, !in_comment);
    }
    in_comment
}
