//! Kernel source, with its defines, options and headers.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::driver::array::element::Real;
use crate::driver::device::program_cache::Unit;
use crate::driver::device::properties::Properties;
use crate::{Error, Result};

/// Embeds a file of the folder `cl`.
macro_rules! cl_file {
    ($path:literal) => {
        $crate::driver::SourceFile {
            name: std::borrow::Cow::Borrowed(concat!("cl/", $path)),
            text: std::borrow::Cow::Borrowed(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cl/", $path))),
        }
    };
}

#[derive(Clone, Debug)]
pub(crate) struct SourceFile {
    pub(crate) name: Cow<'static, str>,
    pub(crate) text: Cow<'static, str>,
}

/// The value of a macro. [`Source::define`] takes `impl Into<Define>`: pass an integer, a `bool`, a float or any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Define(String);

macro_rules! defines {
    ($($($type:ty),+ => |$value:ident| $text:expr;)+) => {$($(
        impl From<$type> for Define {
            fn from($value: $type) -> Self {
                Self($text)
            }
        }
    )+)+};
}

defines! {
    i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, &str => |value| value.to_string();
    String => |value| value;
    bool => |value| u8::from(value).to_string();
    f32 => |value| float_literal(value.into(), &format!("{value:?}f"));
    f64 => |value| float_literal(value, &format!("{value:?}"));
}

fn float_literal(value: f64, finite: &str) -> String {
    match value {
        _ if value.is_nan() => "NAN".into(),
        f64::INFINITY => "INFINITY".into(),
        f64::NEG_INFINITY => "(-INFINITY)".into(),
        _ => format!("({finite})"),
    }
}

/// OpenCL C source, and all that specialises it. [`Device::compile`](crate::driver::device::handle::Device::compile) builds it.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// In order, with the main file last.
    files: Vec<SourceFile>,
    headers: BTreeMap<String, String>,
    folders: Vec<PathBuf>,
    defines: BTreeMap<String, Define>,
    options: Vec<String>,
    /// The library's own kernels need no warnings, and their typedefs no check.
    is_built_in: bool,
}

impl Unit {
    /// Whether work-items wait for each other, which in a group of one they never do.
    pub(super) fn has_barriers(&self) -> bool {
        let is_alone = |(name, size): &(String, i32)| *size == 1 && ["GROUP_SIZE", "CLATHRA_GROUP"].contains(&&**name);
        self.text.contains("barrier(") && !self.integers.iter().any(is_alone)
    }
}

impl Source {
    /// Source text. Compile errors call it `name`.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self::default().append(SourceFile { name: name.into().into(), text: text.into().into() })
    }

    /// Reads a file, whose folder is then searched for what it includes.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self::new(path.display().to_string(), read_text(path)?).include_folder(path.parent().unwrap_or(path)))
    }

    /// Defines a macro. A float keeps its type and all its digits.
    #[must_use]
    pub fn define(mut self, name: impl Into<String>, value: impl Into<Define>) -> Self {
        self.defines.insert(name.into(), value.into());
        self
    }

    /// Adds compiler options, such as `-cl-fast-relaxed-math`. The language is OpenCL C 1.2 unless they set `-cl-std`.
    #[must_use]
    pub fn option(mut self, options: &str) -> Self {
        let spaced = format!(" {}", options.trim());
        let each = spaced.split(" -").skip(usize::from(spaced.starts_with(" -"))).map(|option| option.trim());
        self.options.extend(each.filter(|option| !option.is_empty()).map(|option| quote_value(&format!("-{option}"))));
        self
    }

    /// Gives the text that `#include "name"` stands for.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.headers.insert(name.into(), text.into());
        self
    }

    /// Searches a folder for headers. They are read at each compile, so an edited one is never stale in the cache.
    #[must_use]
    pub fn include_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(folder.into());
        self
    }

    /// The library's own files, after `cl/common/real.h`, with `real` as `float`.
    pub(crate) fn built_in(files: &[SourceFile]) -> Self {
        let files = [&[cl_file!("common/real.h")], files].concat();
        Self { files, is_built_in: true, ..Self::default() }.real::<f32>()
    }

    /// Makes `real` the type `T`.
    pub(crate) fn real<T: Real>(self) -> Self {
        self.define("REAL_BITS", T::BITS)
    }

    /// Adds a new main file after the others.
    pub(crate) fn append(mut self, file: SourceFile) -> Self {
        self.files.push(file);
        self
    }

    pub(super) fn unit(&self, device: &Properties) -> Result<Unit> {
        ensure_supported!(
            device.has_f64 || !self.is_built_in || self.defines["REAL_BITS"] != 64.into(),
            "{} has no double precision (cl_khr_fp64); use f32 or another device",
            device.name
        );
        let mut unit = Unit {
            name: self.files.last().map_or("", |file| &file.name).into(),
            text: String::new(),
            integers: Vec::new(),
            options: self.options.clone(),
            shown_defines: String::new(),
            is_built_in: self.is_built_in,
        };
        for (name, Define(value)) in &self.defines {
            // Runtimes disagree on how options are quoted, so only plain integers go in them.
            match value.parse::<i32>().ok().filter(|integer| integer.to_string() == *value) {
                Some(integer) if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
                    unit.integers.push((name.clone(), integer))
                }
                _ => {
                    unit.text += &format!("#define {name} {}\n", value.lines().collect::<Vec<_>>().join("\\\n"));
                    unit.shown_defines += &format!(" -D {name}={value}");
                }
            }
        }
        for file in &self.files {
            self.expand(&file.name, &file.text, &mut Vec::new(), &mut unit.text)?;
        }
        ensure_input!(!unit.text.contains('\0'), "source cannot hold a NUL, but {} does", unit.name);
        Ok(unit)
    }

    /// Appends a file with its headers in place, and with `#line` marks that keep every position true.
    /// `open` lists the files being expanded: a header that includes itself again has been read already.
    fn expand(&self, name: &str, text: &str, open: &mut Vec<String>, output: &mut String) -> Result<()> {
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

    /// A header's name and text. One that is not found is left to the compiler, which may be skipping that line.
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

fn read_text(path: &Path) -> Result<String> {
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

/// Oclgrind hangs on an option whose value has a bare space.
fn quote_value(option: &str) -> String {
    match option.split_once('=') {
        Some((name, value)) if value.contains(' ') && !value.starts_with('"') => format!("{name}=\"{value}\""),
        _ => option.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_split_and_values_with_spaces_quoted() {
        let source = Source::default().option("-DTYPE=unsigned int -cl-mad-enable").option(" -D N=3 ").option("");
        assert_eq!(source.options, ["-DTYPE=\"unsigned int\"", "-cl-mad-enable", "-D N=3"]);
    }

    #[test]
    fn double_precision_is_refused_before_the_build() {
        let single_only = Properties { has_f64: false, ..Properties::default() };
        assert!(Source::built_in(&[]).unit(&single_only).is_ok());
        let refusal = Source::built_in(&[]).real::<f64>().unit(&single_only);
        assert!(matches!(refusal, Err(Error::Unsupported(message)) if message.contains("use f32")));
    }
}
