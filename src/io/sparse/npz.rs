//! The archives of `scipy.sparse.save_npz`: a zip file of `.npy` arrays, one of which names the storage format.

use std::io::{Cursor, Read};
use std::path::PathBuf;

use ndarray::{Array1, Array2, ArrayD, Ix2, Ix3, IxDyn};
use zip::ZipArchive;

use super::matrix::{Matrix, check_sizes};
use crate::io::file::{File, excerpt};
use crate::io::npy::{self, NpyArray, NumberKind};
use crate::sparse::CsrMatrix;
use crate::{Result, Value};

/// Against zip bombs: an archive may unzip to this many times its size, plus an allowance for constant values.
const LARGEST_RATIO: u64 = 100;
const ALLOWANCE: u64 = 128 << 20;

pub(super) struct Archive<'a> {
    file: File<'a>,
    zip: ZipArchive<Cursor<Vec<u8>>>,
    /// The bytes that may still be unzipped.
    bytes_left: u64,
}

impl<'a> Archive<'a> {
    pub(super) fn new(file: File<'a>, bytes: Vec<u8>) -> Result<Self> {
        let bytes_left = ALLOWANCE + LARGEST_RATIO * bytes.len() as u64;
        let zip = ZipArchive::new(Cursor::new(bytes));
        Ok(Self {
            file,
            bytes_left,
            zip: zip.map_err(|error| file.error(format!("the zip archive is truncated or damaged: {error}")))?,
        })
    }

    fn names(&self) -> Vec<String> {
        self.zip.file_names().flatten().map(String::from).collect()
    }

    fn has(&self, name: &str) -> bool {
        self.zip.index_for_name(&format!("{name}.npy")).is_some()
    }

    /// A member's path, for messages, and its bytes.
    fn member(&mut self, name: &str) -> Result<(PathBuf, Vec<u8>)> {
        let (file, name, mut bytes) = (self.file, format!("{name}.npy"), Vec::new());
        let damaged =
            |error: &dyn std::error::Error| file.error(format!("{name} in the archive cannot be read: {error}"));
        let member = self.zip.by_name(&name).map_err(|error| damaged(&error))?;
        member.take(self.bytes_left + 1).read_to_end(&mut bytes).map_err(|error| damaged(&error))?;
        self.bytes_left = self.bytes_left.checked_sub(bytes.len() as u64).ok_or_else(|| {
            file.error(format!(
                "the archive unzips to over {} MiB more than {LARGEST_RATIO} times its size, which is the limit; if \
                 that is right, save it without compression",
                ALLOWANCE >> 20
            ))
        })?;
        Ok((file.0.join(name), bytes))
    }

    fn array(&mut self, name: &str) -> Result<NpyArray> {
        let (path, bytes) = self.member(name)?;
        npy::parse_with_booleans(File(&path), bytes)
    }

    /// The array of an archive that holds nothing else, as `numpy.savez` writes one.
    pub(super) fn only_array(&mut self) -> Result<Option<NpyArray>> {
        let [name] = &self.names()[..] else { return Ok(None) };
        name.strip_suffix(".npy").map(|name| self.array(name)).transpose()
    }

    /// The values of an array of integers, in C order.
    fn integers(&mut self, name: &str) -> Result<Vec<i64>> {
        let array = self.array(name)?;
        if array.kind() != NumberKind::Integer {
            return Err(self.file.error(format!("`{name}` must hold integers")));
        }
        Ok(array.to_array::<f64, IxDyn>()?.iter().map(|&value| value as i64).collect())
    }

    pub(super) fn matrix(&mut self) -> Result<Matrix> {
        if !self.has("format") {
            return Err(self.file.error(format!(
                "a matrix from scipy.sparse.save_npz was expected, but this zip archive has no format.npy and holds \
                 `{}`; save it with that function, or unpack the file that you need",
                excerpt(&self.names().join(", "))
            )));
        }
        let (path, bytes) = self.member("format")?;
        let (format, data) = (npy::parse_word(File(&path), &bytes)?, self.array("data")?);
        match data.kind() {
            NumberKind::Complex => self.assemble(&format, data.to_array()?).map(Matrix::Complex),
            _ => self.assemble(&format, data.to_array()?).map(Matrix::Real),
        }
    }

    fn assemble<T: Value>(&mut self, format: &str, data: ArrayD<T>) -> Result<CsrMatrix<T>> {
        let (file, shape) = (self.file, self.integers("shape")?);
        // A sparse array of one axis is stored as a matrix of one row.
        let (rows, columns) = match shape[..] {
            [columns @ 0..=i64::MAX] => (1, columns as usize),
            [rows @ 0..=i64::MAX, columns @ 0..=i64::MAX] => (rows as usize, columns as usize),
            _ => return Err(file.error(format!("a matrix was expected, but the shape is {shape:?}"))),
        };
        check_sizes(rows, columns, data.len()).map_err(|message| file.error(message))?;
        let misshapen = |_| file.error(format!("`data` has the wrong number of axes for the format {format}"));
        let result = match format {
            "csr" | "csc" | "bsr" => {
                let (offsets, indices) = (self.integers("indptr")?, self.integers("indices")?);
                match format {
                    "csr" => CsrMatrix::from_csr(rows, columns, &offsets, &indices, &flat(data)),
                    "csc" => from_csc((rows, columns), &offsets, &indices, &flat(data)),
                    _ => from_bsr((rows, columns), &offsets, &indices, data.into_dimensionality().map_err(misshapen)?),
                }
            }
            "coo" => from_coo((rows, columns), self.coordinates(shape.len())?, &flat(data)),
            "dia" => from_dia(
                (rows, columns),
                &self.integers("offsets")?,
                data.into_dimensionality::<Ix2>().map_err(misshapen)?,
            ),
            _ => Err(invalid!("the format must be csr, csc, coo, bsr or dia, but is `{}`", excerpt(format))),
        };
        result.map_err(|error| file.error(error))
    }

    /// The rows and the columns of the entries.
    fn coordinates(&mut self, axes: usize) -> Result<[Vec<i64>; 2]> {
        if !self.has("coords") {
            return Ok([self.integers("row")?, self.integers("col")?]);
        }
        let mut rows = self.integers("coords")?;
        let columns = rows.split_off(rows.len() - rows.len() / axes);
        rows.resize(columns.len(), 0);
        Ok([rows, columns])
    }
}

fn flat<T>(array: ArrayD<T>) -> Vec<T> {
    Array1::from_iter(array).into_raw_vec_and_offset().0
}

fn from_csc<T: Value>(
    (rows, columns): (usize, usize),
    offsets: &[i64],
    indices: &[i64],
    values: &[T],
) -> Result<CsrMatrix<T>> {
    let transpose = CsrMatrix::from_csr(columns, rows, offsets, indices, values)
        .map_err(|error| invalid!("in the transpose, {error}"))?;
    CsrMatrix::from_triplets(rows, columns, transpose.triplets().map(|(column, row, value)| (row, column, value)))
}

fn from_coo<T: Value>((rows, columns): (usize, usize), positions: [Vec<i64>; 2], values: &[T]) -> Result<CsrMatrix<T>> {
    let (count, found) = (values.len(), [positions[0].len(), positions[1].len()]);
    ensure_input!(found == [count; 2], "{count} values need as many rows and columns, but there are {found:?}");
    if let Some(index) = positions.iter().flatten().find(|&&index| index < 0) {
        return Err(invalid!("rows and columns count from 0, but one is {index}"));
    }
    let triplet = |entry: usize| (positions[0][entry] as usize, positions[1][entry] as usize, values[entry]);
    CsrMatrix::from_triplets(rows, columns, (0..count).map(triplet))
}

/// CSR whose entries are dense blocks. Their zeros are kept, so that the solver's storage finds the blocks again.
fn from_bsr<T: Value>(
    (rows, columns): (usize, usize),
    offsets: &[i64],
    indices: &[i64],
    blocks: ndarray::Array<T, Ix3>,
) -> Result<CsrMatrix<T>> {
    let (count, height, width) = blocks.dim();
    ensure_input!(
        height * width > 0 && rows.is_multiple_of(height) && columns.is_multiple_of(width),
        "blocks of {height} x {width} do not divide a matrix of {rows} x {columns}"
    );
    CsrMatrix::from_csr(rows / height, columns / width, offsets, indices, &vec![0f32; count])
        .map_err(|error| invalid!("counted in blocks, {error}"))?;
    let block_rows = offsets.windows(2).enumerate();
    let block_rows: Vec<usize> = block_rows.flat_map(|(row, span)| (span[0]..span[1]).map(move |_| row)).collect();
    let triplet = |((block, row, column), &value): ((usize, usize, usize), &T)| {
        (block_rows[block] * height + row, indices[block] as usize * width + column, value)
    };
    CsrMatrix::from_triplets(rows, columns, blocks.indexed_iter().map(triplet))
}

/// Each row of `diagonals` holds one diagonal by column. Zeros and values outside the matrix are padding.
fn from_dia<T: Value>((rows, columns): (usize, usize), offsets: &[i64], diagonals: Array2<T>) -> Result<CsrMatrix<T>> {
    let count = diagonals.nrows();
    ensure_input!(offsets.len() == count, "{count} diagonals need as many offsets, but there are {}", offsets.len());
    let triplet = |((diagonal, column), &value): ((usize, usize), &T)| {
        let row = usize::try_from((column as i64).checked_sub(offsets[diagonal])?).ok()?;
        (row < rows && column < columns && value != T::zero()).then_some((row, column, value))
    };
    CsrMatrix::from_triplets(rows, columns, diagonals.indexed_iter().filter_map(triplet))
}
