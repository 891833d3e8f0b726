//! Kernel source, with its defines, options and headers.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::includes::{Includes, read_text};
use crate::Result;
use crate::driver::array::element::Real;
use crate::driver::device::program_cache::Unit;
use crate::driver::device::properties::Properties;

/// Embeds a file from the folder `cl` as a `SourceFile`.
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

/// OpenCL C source, and all that specialises it. [`Device::compile`](crate::Device::compile) builds it.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// In order, with the main file last.
    files: Vec<SourceFile>,
    includes: Includes,
    defines: BTreeMap<String, Define>,
    options: Vec<String>,
    /// Set for the library's kernels, which are built without warnings and whose typedefs are not checked.
    is_built_in: bool,
    is_for_hopper: bool,
}

impl Unit {
    /// Whether the program has a barrier and work-groups of more than one item.
    pub(super) fn has_barriers(&self) -> bool {
        let is_group_of_one =
            |(name, size): &(String, i32)| *size == 1 && ["GROUP_SIZE", "CLATHRA_GROUP"].contains(&&**name);
        self.text.contains("barrier(") && !self.integers.iter().any(is_group_of_one)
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
        self.includes.headers.insert(name.into(), text.into());
        self
    }

    /// Searches a folder for headers. They are read at each compile, so an edited one is never stale in the cache.
    #[must_use]
    pub fn include_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.includes.folders.push(folder.into());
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

    /// Lets the program use the instructions of NVIDIA's Hopper cards; see `hopper.rs`.
    pub(crate) fn for_hopper(self) -> Self {
        Self { is_for_hopper: true, ..self }
    }

    /// All defines, as text that is equal if they are.
    pub(crate) fn shown_defines(&self) -> String {
        format!("{:?}", self.defines)
    }

    /// Adds a new main file after the others.
    pub(crate) fn append(mut self, file: SourceFile) -> Self {
        self.files.push(file);
        self
    }

    /// The text and options that the compiler gets.
    pub(super) fn unit(&self, device: &Properties) -> Result<Unit> {
        ensure_supported!(
            device.has_f64 || !self.is_built_in || self.defines["REAL_BITS"] != 64.into(),
            "{} has no double precision (cl_khr_fp64); use another device, or f32: `--precision f32` in the command, \
             and in Python float32 or complex64 arrays, or `dtype=np.complex64` for structure factors",
            device.name
        );
        let mut unit = Unit {
            name: self.files.last().map_or("", |file| &file.name).into(),
            text: String::new(),
            integers: Vec::new(),
            options: self.options.clone(),
            shown_defines: String::new(),
            is_built_in: self.is_built_in,
            is_for_hopper: self.is_for_hopper,
        };
        for (name, Define(value)) in &self.defines {
            // Runtimes disagree on how options are quoted, so only plain integers become `-D` options.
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
            if self.is_built_in && self.includes.headers.is_empty() {
                // These include nothing, and searching them would take most of a look-up in the cache.
                unit.text.extend(["#line 1 \"", &file.name, "\"\n", &file.text, "\n"]);
            } else {
                self.includes.expand(&file.name, &file.text, &mut Vec::new(), &mut unit.text)?;
            }
        }
        ensure_input!(!unit.text.contains('\0'), "source cannot hold a NUL, but {} does", unit.name);
        Ok(unit)
    }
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
        assert!(matches!(refusal, Err(crate::Error::Unsupported(message)) if message.contains("--precision f32")));
    }
}
