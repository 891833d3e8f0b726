//! What element-wise and reduction kernels share: the caller's list of parameters.

use crate::Result;
use crate::driver::{Argument, Kernel};

pub(super) struct Parameters {
    /// The C parameter list with address spaces and `restrict` added, which is sound because `&` and `&mut` arrays cannot overlap.
    pub(super) declaration: String,
    names: Vec<String>,
    /// The positions in the list of the arrays that the code indexes with `[i]`. Never empty.
    indexed: Vec<usize>,
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl Parameters {
    pub(super) fn parse(list: &str, code: &str) -> Result<Self> {
        let (mut declarations, mut names, mut indexed) = (Vec::new(), Vec::new(), Vec::new());
        for parameter in list.split(',').map(str::trim).filter(|parameter| !parameter.is_empty()) {
            let (kind, name) = parameter.split_at(parameter.trim_end_matches(is_word).len());
            ensure_input!(
                !name.is_empty() && !kind.is_empty(),
                "a parameter looks like `const float* x`, but this is `{parameter}`"
            );
            ensure_input!(
                !matches!(name, "i" | "n"),
                "`{name}` cannot name a parameter: i is the index and n the length"
            );
            let has =
                |wanted: &[&str]| kind.split(|c| !is_word(c)).any(|word| wanted.contains(&word.trim_matches('_')));
            let is_pointer = kind.contains('*');
            let space = if is_pointer && !has(&["global", "constant", "local"]) { "global " } else { "" };
            declarations.push(format!(
                "{space}{kind}{}{name}",
                if is_pointer && !has(&["restrict"]) { " restrict " } else { "" }
            ));

            let is_element = |(start, _): (usize, &str)| {
                let after = code[start + name.len()..].chars().filter(|c| !c.is_whitespace());
                !code[..start].ends_with(is_word) && after.take(3).eq("[i]".chars())
            };
            indexed.extend((is_pointer && code.match_indices(name).any(is_element)).then_some(names.len()));
            names.push(name.to_owned());
        }
        ensure_input!(
            !indexed.is_empty(),
            "an array must be indexed as in `x[i]`, since it sets the length, but `{code}` has none"
        );
        Ok(Self { declaration: declarations.join(", "), names, indexed })
    }

    /// The length that the indexed arrays share, in elements of their parameters' types.
    pub(super) fn length(&self, kernel: &Kernel, arguments: &[&dyn Argument]) -> Result<usize> {
        let (names, count) = (&self.names, arguments.len());
        ensure_input!(
            count == names.len(),
            "the kernel takes {} arguments ({}), but was given {count}",
            names.len(),
            names.join(", ")
        );
        let length_of = |place: usize| {
            kernel
                .elements(place, arguments[place])
                .ok_or_else(|| invalid!("parameter `{}` must be given an array", names[place]))
        };
        let (first, length) = (&names[self.indexed[0]], length_of(self.indexed[0])?);
        for &place in &self.indexed {
            let (name, found) = (&names[place], length_of(place)?);
            ensure_input!(
                found == length,
                "parameter `{name}` must have the {length} elements of `{first}`, but has {found}"
            );
        }
        Ok(length)
    }
}
