//! Lists of reflections in CIF files.

use super::list::Found;
use super::shelx;
use crate::Result;
use crate::io::cif::block::{Block, numbers};
use crate::io::cif::parse::parse;
use crate::io::file::File;
use crate::xray::UnitCell;

/// The reflections of the block `chosen`, by name or counted from 1, or else of the only block that can be meant.
/// `fits` says whether a cell is the model's.
pub(super) fn read(
    file: File<'_>,
    text: &str,
    chosen: Option<&str>,
    fits: impl Fn(&UnitCell) -> bool,
) -> Result<Found> {
    let blocks = parse(file, text)?;
    // Block 0 is the text before any `data_`, so the others count from 1.
    let is_chosen = |&(place, block): &(usize, &Block<'_>)| {
        chosen.is_none_or(|name| block.name.eq_ignore_ascii_case(name) || name.parse() == Ok(place))
    };
    let blocks: Vec<_> = blocks.iter().enumerate().filter(is_chosen).map(|(_, block)| block).collect();
    if let Some(name) = chosen.filter(|_| blocks.is_empty()) {
        return Err(file.error(format!("there is no block `{name}`")));
    }
    // Merged reflections are preferred to raw ones.
    let with_tag = |tag| blocks.iter().copied().filter(move |block| block.column(tag).is_some());
    let tag = ["_refln_index_h", "_diffrn_refln_index_h", "_shelx_hkl_file"]
        .into_iter()
        .find(|tag| with_tag(tag).next().is_some())
        .ok_or_else(|| file.error("the file has no reflections (_refln.index_h)"))?;
    let mut lists: Vec<_> = with_tag(tag).collect();
    let may_fit = |block: &&Block<'_>| cell(block).is_none_or(|cell| fits(&cell));
    if lists.iter().any(may_fit) {
        lists.retain(may_fit);
    }

    let points = points(lists[0], tag)?;
    let is_deposited = lists.iter().all(|block| is_deposited(block));
    if !is_deposited && lists[1..].iter().any(|block| self::points(block, tag).ok().as_ref() != Some(&points)) {
        let names: Vec<_> = lists.iter().map(|block| block.name).collect();
        return Err(file.error(format!(
            "the blocks {} list different reflections; choose one (--hkl-block, ReflectionChoice::block)",
            names.join(", ")
        )));
    }
    Ok(Found { points, cells: Vec::from_iter(cell(lists[0])) })
}

/// Whether the block is named as the wwPDB does, such as r1abcsf. In those files the first block has the data that the
/// model was refined against.
pub(crate) fn is_deposited(block: &Block<'_>) -> bool {
    let name = block.name.to_lowercase();
    name.starts_with('r') && name.ends_with("sf")
}

fn points(block: &Block<'_>, tag: &str) -> Result<Vec<[f64; 3]>> {
    match tag.strip_suffix('h').map(|prefix| block.columns(prefix, ["h", "k", "l"])).transpose()?.flatten() {
        Some(columns) => (0..columns[0].len()).map(|row| numbers(&columns, row)).collect(),
        None => {
            let column = block.required(tag)?;
            let points = column.field(0).and_then(|field| shelx::read(field.text, true));
            points
                .ok_or_else(|| column.error(0, "the file has no reflections: _shelx_hkl_file is not in SHELX's format"))
        }
    }
}

/// `None` unless the block has a complete and valid cell.
fn cell(block: &Block<'_>) -> Option<UnitCell> {
    let triple = |prefix, names| numbers(&block.columns(prefix, names).ok()??, 0).ok();
    UnitCell::new(triple("_cell_length_", ["a", "b", "c"])?, triple("_cell_angle_", ["alpha", "beta", "gamma"])?).ok()
}
