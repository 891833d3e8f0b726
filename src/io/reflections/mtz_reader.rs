//! Lists of reflections in MTZ files.

use std::array::from_fn;

use super::list::Found;
use super::mtz_file::{MtzFile, cell};
use crate::Result;
use crate::io::file::File;
use crate::xray::Operation;

/// The indices of every row. Those of an unmerged file are given as they were measured.
pub(super) fn read(file: File<'_>, bytes: &[u8]) -> Result<Found> {
    let mtz = MtzFile::new(file, bytes)?;
    let mut points: Vec<_> = mtz.indices()?.iter().map(|hkl| hkl.map(f64::from)).collect();
    // The column is found by its label, since a merged file's ISYM has the same type and another meaning.
    if let Some(column) = mtz.find("M/ISYM") {
        let operations = mtz.operations()?;
        for ((number, point), value) in (1..).zip(&mut points).zip(mtz.values(column)) {
            // M/ISYM is 256 M + ISYM, where M marks a partial reflection.
            let isym = value as usize % 256;
            *point = measured(*point, isym, &operations).ok_or_else(|| {
                file.error(format!(
                    "row {number} has ISYM = {isym}, but the header lists {} operations",
                    operations.len()
                ))
            })?;
        }
    }
    Ok(Found { points, cells: mtz.header.values("CELL").chain(mtz.header.values("DCEL")).filter_map(cell).collect() })
}

/// The measured h of a row that stores h R for ISYM = 2n - 1, or -h R for ISYM = 2n, with R the nth operation.
fn measured(stored: [f64; 3], isym: usize, operations: &[Operation]) -> Option<[f64; 3]> {
    let Some(place) = isym.checked_sub(1) else { return Some(stored) };
    let rotation = operations.get(place / 2)?.rotation();
    let rotate = |hkl: [f64; 3]| from_fn(|j| (0..3).map(|i| hkl[i] * f64::from(rotation[i][j])).sum());
    // A crystal's rotations have the order 1, 2, 3, 4 or 6, so the eleventh power is the inverse.
    let hkl = (0..11).fold(stored, |hkl, _| rotate(hkl));
    Some(if place % 2 == 0 { hkl } else { hkl.map(|index| -index) })
}
