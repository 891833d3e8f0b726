//! Reads CCP4's MTZ format: a table of 32-bit numbers between a short prefix and a header of 80-character records.

use std::array::from_fn;

use super::list::Found;
use super::mtz_writer::{MAGIC, RECORD};
use crate::Result;
use crate::io::file::File;
use crate::xray::{Operation, UnitCell};

pub(super) fn is_mtz(bytes: &[u8]) -> bool {
    // A text file can begin with `MTZ ` too, but has no zero bytes.
    bytes.starts_with(MAGIC) && bytes.iter().take(20).any(|&byte| byte == 0)
}

/// The header's records, up to END.
struct Header(Vec<String>);

impl Header {
    /// What follows the keyword in each of its records. Only a keyword's first four letters count.
    fn values(&self, keyword: &str) -> impl Iterator<Item = &str> {
        let records = self.0.iter().filter(move |record| record.starts_with(keyword));
        records.map(|record| record.split_once(' ').map_or("", |(_, values)| values))
    }

    /// The file's cell and those of its data sets. A `DCELL` record begins with its data set's number.
    fn cells(&self) -> Vec<UnitCell> {
        let cell = |values: &str| {
            let numbers: Vec<f64> = values.split_whitespace().map_while(|number| number.parse().ok()).collect();
            let &[.., a, b, c, alpha, beta, gamma] = &numbers[..] else { return None };
            UnitCell::new([a, b, c], [alpha, beta, gamma]).ok()
        };
        self.values("CELL").chain(self.values("DCEL")).filter_map(cell).collect()
    }
}

/// The indices of every row. Those of an unmerged file are given as they were measured.
pub(super) fn read(file: File<'_>, bytes: &[u8]) -> Result<Found> {
    let truncated = || file.error("the file is truncated: it ends before its MTZ header does");
    let prefix = bytes.get(..RECORD).ok_or_else(truncated)?;
    let is_big_endian = prefix[8] >> 4 == 1;
    let word = |bytes: &[u8]| {
        let word = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
        if is_big_endian { word.swap_bytes() } else { word }
    };
    // The header's position, in words. A file over 8 GiB has -1 here, and 64 bits at byte 12.
    let header_word = match (word(&prefix[4..]), u64::from(word(&prefix[12..])), u64::from(word(&prefix[16..]))) {
        (u32::MAX, high, low) if is_big_endian => high << 32 | low,
        (u32::MAX, low, high) => high << 32 | low,
        (position, ..) => position.into(),
    };
    let start = usize::try_from(header_word.saturating_sub(1).saturating_mul(4)).unwrap_or(usize::MAX);
    let (table, header) = bytes.split_at_checked(start.max(RECORD)).ok_or_else(truncated)?;
    let records = header.chunks_exact(RECORD).map(|record| String::from_utf8_lossy(record).replace('\0', " "));
    let end = records.clone().position(|record| record.trim_end() == "END").ok_or_else(truncated)?;
    let (header, table) = (Header(records.take(end).collect()), &table[RECORD..]);

    let mut sizes = header.values("NCOL").flat_map(str::split_whitespace).map_while(|size| size.parse::<usize>().ok());
    let (width, rows) =
        sizes.next().zip(sizes.next()).ok_or_else(|| file.error("the MTZ header gives no size (NCOL)"))?;
    // A column's record begins with its label and its type.
    let columns = || header.values("COLU").take(width).map(str::split_whitespace);
    let indices: Vec<_> =
        (0..).zip(columns()).filter_map(|(place, mut words)| (words.nth(1)? == "H").then_some(place)).collect();
    let labelled = ["H", "K", "L"].map(|label| columns().position(|mut words| words.next() == Some(label)));
    let (([Some(h), Some(k), Some(l)], _) | (_, &[h, k, l, ..])) = (labelled, &indices[..]) else {
        return Err(file.error("the MTZ header names no columns H, K and L"));
    };
    let bytes = width.checked_mul(rows.max(1)).and_then(|words| words.checked_mul(4));
    if bytes.is_none_or(|bytes| rows > 0 && bytes > table.len()) {
        let found = table.len() / 4;
        return Err(file.error(format!("the header announces {rows} rows of {width} numbers, but {found} are there")));
    }
    // The column is found by its label, since a merged file's ISYM has the same type and another meaning.
    let isym_column = columns().position(|mut words| words.next() == Some("M/ISYM"));
    let operations = isym_column.iter().flat_map(|_| header.values("SYMM")).map(|triplet| triplet.trim().parse());
    let operations: Vec<Operation> = operations.collect::<Result<_>>().map_err(|error| file.error(error))?;

    let point = |(number, row): (usize, &[u8])| {
        let value = |column: usize| f32::from_bits(word(&row[4 * column..]));
        let hkl = [h, k, l].map(value);
        if hkl.iter().any(|&index| index as i32 as f32 != index) {
            return Err(file.error(format!("row {number} has the indices {hkl:?}")));
        }
        // M/ISYM is 256 M + ISYM, where M marks a partial reflection.
        let isym = isym_column.map_or(0, |column| value(column) as usize % 256);
        measured(hkl.map(f64::from), isym, &operations).ok_or_else(|| {
            file.error(format!("row {number} has ISYM = {isym}, but the header lists {} operations", operations.len()))
        })
    };
    let points = (1..).zip(table.chunks_exact(4 * width).take(rows)).map(point).collect::<Result<_>>()?;
    Ok(Found { points, cells: header.cells() })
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
