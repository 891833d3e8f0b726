//! Lists of reflections, in whichever format their content shows.

mod mtz;
mod shelx;
mod table;

use std::path::Path;

use num_complex::Complex64;

pub use self::mtz::Mtz;
use crate::Result;
use crate::io::cif::{self, Block};
use crate::io::file::{File, decode};
use crate::xray::Reflections;

/// Reflections from a file. A reference to one can be given to `pin` and `run`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ReflectionList {
    /// Every index is an integer.
    Indices(Vec<[i32; 3]>),
    /// Some are not.
    Points(Vec<[f64; 3]>),
}

impl ReflectionList {
    fn new(points: Vec<[f64; 3]>) -> Self {
        let is_integer = |&index: &f64| f64::from(index as i32) == index;
        match points.as_flattened().iter().all(is_integer) {
            true => Self::Indices(points.iter().map(|hkl| hkl.map(|index| index as i32)).collect()),
            false => Self::Points(points),
        }
    }
}

impl<'a> From<&'a ReflectionList> for Reflections<'a> {
    fn from(list: &'a ReflectionList) -> Self {
        match list {
            ReflectionList::Indices(indices) => indices.into(),
            ReflectionList::Points(points) => points.into(),
        }
    }
}

/// Reads h, k and l of every row, in the file's order, from MTZ, structure-factor CIF, SHELX `.hkl` or a table.
///
/// A table has them in its first three columns, or in those that its header names so. Columns are separated by tabs,
/// spaces, commas or semicolons. Blank lines, comments after `#` and titles above are passed over.
pub fn read_reflections(path: impl AsRef<Path>) -> Result<ReflectionList> {
    let file = File(path.as_ref());
    let bytes = file.bytes()?;
    // The header's position follows, and is never text.
    if bytes.starts_with(mtz::MAGIC) && bytes.iter().take(20).any(|&byte| byte == 0) {
        return mtz::read_indices(file, &bytes).map(ReflectionList::Indices);
    }
    let text = decode(bytes);
    if let Some(indices) = shelx::indices(file, &text) {
        return Ok(ReflectionList::Indices(indices));
    }
    let is_cif = cif::is_cif(&text) && text.lines().any(|line| line.trim_start().starts_with('_'));
    if is_cif { from_cif(file, &text) } else { table::read(file, &text, ["h", "k", "l"]).map(ReflectionList::new) }
}

/// Reads a table with the columns `h k l re im`, such as F or dT/dF, laid out as for [`read_reflections`].
pub fn read_reflection_values(path: impl AsRef<Path>) -> Result<(ReflectionList, Vec<Complex64>)> {
    let file = File(path.as_ref());
    let rows = table::read(file, &file.text()?, ["h", "k", "l", "re", "im"])?;
    let (points, values) = rows.into_iter().map(|[h, k, l, re, im]| ([h, k, l], Complex64::new(re, im))).unzip();
    Ok((ReflectionList::new(points), values))
}

fn from_cif(file: File<'_>, text: &str) -> Result<ReflectionList> {
    let blocks = cif::parse(file, text)?;
    let first_with = |tag: &str| {
        let mut holders = blocks.iter().filter(|block| block.column(tag).is_some());
        let first: &Block<'_> = holders.next()?;
        if holders.next().is_some() {
            file.note(format!("there are several lists of reflections; the first, `{}`, is used", first.name));
        }
        Some(first)
    };
    // Merged reflections come before raw ones.
    for prefix in ["_refln_index_", "_diffrn_refln_index_"] {
        let Some(block) = first_with(&format!("{prefix}h")) else { continue };
        let Some(columns) = block.columns(prefix, ["h", "k", "l"])? else { continue };
        file.note_open_end(text);
        return (0..columns[0].len())
            .map(|row| cif::numbers(&columns, row))
            .collect::<Result<_>>()
            .map(ReflectionList::new);
    }
    let embedded = first_with("_shelx_hkl_file").and_then(|block| block.column("_shelx_hkl_file")?.field(0));
    let indices = embedded.and_then(|field| shelx::indices(file, field.text));
    indices.map(ReflectionList::Indices).ok_or_else(|| file.error("the file has no reflections (_refln.index_h)"))
}
