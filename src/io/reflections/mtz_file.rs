//! Reads CCP4's MTZ format: a table of 32-bit numbers between a short prefix and a header of 80-character records.

use super::mtz_writer::{MAGIC, RECORD};
use crate::Result;
use crate::io::file::File;
use crate::xray::{Operation, UnitCell};

pub(crate) fn is_mtz(bytes: &[u8]) -> bool {
    // A text file can begin with `MTZ ` too, but has no zero bytes.
    bytes.starts_with(MAGIC) && bytes.iter().take(20).any(|&byte| byte == 0)
}

fn word(bytes: &[u8], is_big_endian: bool) -> u32 {
    let word = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
    if is_big_endian { word.swap_bytes() } else { word }
}

/// The header's records, up to END.
pub(crate) struct Header(Vec<String>);

impl Header {
    /// What follows the keyword in each of its records. Only a keyword's first four letters count.
    pub(crate) fn values(&self, keyword: &str) -> impl Iterator<Item = &str> {
        let records = self.0.iter().filter(move |record| record.starts_with(keyword));
        records.map(|record| record.split_once(' ').map_or("", |(_, values)| values.trim()))
    }

    /// The numbers of columns, of rows and, in most files, of batches.
    pub(crate) fn sizes(&self) -> impl Iterator<Item = usize> {
        self.values("NCOL").flat_map(str::split_whitespace).map_while(|size| size.parse().ok())
    }
}

/// The cell in a `CELL` record, or in a `DCELL` record, which begins with its data set's number.
pub(crate) fn cell(values: &str) -> Option<UnitCell> {
    let numbers: Vec<f64> = values.split_whitespace().map_while(|number| number.parse().ok()).collect();
    let &[.., a, b, c, alpha, beta, gamma] = &numbers[..] else { return None };
    UnitCell::new([a, b, c], [alpha, beta, gamma]).ok()
}

pub(crate) struct MtzColumn {
    pub(crate) label: String,
    /// The MTZ type, such as `F` for an amplitude.
    pub(crate) kind: char,
    /// The number of its data set, as written.
    pub(crate) data_set: String,
}

pub(crate) struct MtzFile<'a> {
    pub(crate) file: File<'a>,
    pub(crate) header: Header,
    pub(crate) columns: Vec<MtzColumn>,
    table: &'a [u8],
    width: usize,
    is_big_endian: bool,
}

impl<'a> MtzFile<'a> {
    pub(crate) fn new(file: File<'a>, bytes: &'a [u8]) -> Result<Self> {
        let truncated = || file.error("the file is truncated: it ends before its MTZ header does");
        let prefix = bytes.get(..RECORD).ok_or_else(truncated)?;
        let is_big_endian = prefix[8] >> 4 == 1;
        let word = |bytes: &[u8]| word(bytes, is_big_endian);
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

        let [width, rows] = [0, 1].map(|place| header.sizes().nth(place));
        let (width, rows) = width.zip(rows).ok_or_else(|| file.error("the MTZ header gives no size (NCOL)"))?;
        let bytes = width.checked_mul(rows.max(1)).and_then(|words| words.checked_mul(4));
        if bytes.is_none_or(|bytes| rows > 0 && bytes > table.len()) {
            let found = table.len() / 4;
            return Err(
                file.error(format!("the header announces {rows} rows of {width} numbers, but {found} are there"))
            );
        }
        // A column's record has its label, its type, its least and greatest value, and its data set.
        let column = |record: &str| {
            let word = |place| record.split_whitespace().nth(place).unwrap_or("");
            MtzColumn { label: word(0).into(), kind: word(1).parse().unwrap_or(' '), data_set: word(4).into() }
        };
        let columns = header.values("COLU").take(width).map(column).collect();
        Ok(Self { file, header, columns, table: &table[..4 * width * rows], width, is_big_endian })
    }

    /// The place of the column with this label.
    pub(crate) fn find(&self, label: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.label == label)
    }

    /// The numbers in the column at this place.
    pub(crate) fn values(&self, place: usize) -> impl Iterator<Item = f32> {
        self.table
            .chunks_exact(4 * self.width)
            .map(move |row| f32::from_bits(word(&row[4 * place..], self.is_big_endian)))
    }

    /// The indices as they are stored.
    pub(crate) fn indices(&self) -> Result<Vec<[i32; 3]>> {
        let typed: Vec<_> = (0..self.columns.len()).filter(|&place| self.columns[place].kind == 'H').collect();
        let labelled = ["H", "K", "L"].map(|label| self.find(label));
        let (([Some(h), Some(k), Some(l)], _) | (_, &[h, k, l, ..])) = (labelled, &typed[..]) else {
            return Err(self.file.error("the MTZ header names no columns H, K and L"));
        };
        let rows = self.values(h).zip(self.values(k)).zip(self.values(l)).map(|((h, k), l)| [h, k, l]);
        let whole = |(number, hkl): (usize, [f32; 3])| match hkl.iter().all(|&index| index as i32 as f32 == index) {
            true => Ok(hkl.map(|index| index as i32)),
            false => Err(self.file.error(format!("row {number} has the indices {hkl:?}"))),
        };
        (1..).zip(rows).map(whole).collect()
    }

    /// The symmetry operations, in the file's order.
    pub(crate) fn operations(&self) -> Result<Vec<Operation>> {
        self.header.values("SYMM").map(str::parse).collect::<Result<_>>().map_err(|error| self.file.error(error))
    }
}
