//! Reads a series, and separates its values from its column of times or frequencies.

use std::path::{Path, PathBuf};

use ndarray::{Array1, Array2, ArrayD, IxDyn};
use num_complex::Complex64;

use super::axis::Axis;
use crate::io::file::{File, decode};
use crate::io::npy::{self, NpyArray, NumberKind};
use crate::io::table::body::Body;
use crate::io::table::rows::{Row, Table};
use crate::{Result, Value};

/// An array of up to three columns with at least this many rows is one series in columns, not a batch of short series.
pub(super) const FEWEST_ROWS: usize = 4;

#[derive(Debug)]
enum Values {
    /// The whole file, converted only on request, since a batch or a bank can be large.
    Array(NpyArray),
    Column {
        values: Array1<Complex64>,
        is_complex: bool,
    },
}

/// The values in a file, and their axis if it has one.
#[derive(Debug)]
pub(super) struct Samples {
    path: PathBuf,
    values: Values,
    pub(super) axis: Option<Axis>,
}

/// The words that messages use for the first column.
pub(super) struct Wording {
    pub(super) axis: &'static str,
    /// What to do if it is not evenly spaced.
    pub(super) remedy: &'static str,
}

impl Samples {
    /// A `.npy` array, whatever its columns hold.
    pub(super) fn plain(path: &Path, array: NpyArray) -> Self {
        Self { path: path.into(), values: Values::Array(array), axis: None }
    }

    pub(super) fn read(path: &Path, wording: &Wording) -> Result<Self> {
        let file = File(path);
        let bytes = file.bytes()?;
        if bytes.starts_with(b"\x89HDF") {
            return Err(file.error("HDF5 files are not read; save the series as .npy or .txt"));
        }
        if !bytes.starts_with(npy::MAGIC) && !bytes.starts_with(b"PK\x03\x04") {
            let text = decode(bytes);
            let table = Table::new(file, &text)?;
            let body = Body::of(&table).ok_or_else(|| {
                file.error("a NumPy .npy array or columns of numbers were expected, but the file has neither")
            })?;
            // The index of pandas is the axis itself, unless it only numbers the rows.
            let numbers_rows = body.rows.iter().enumerate().all(|(number, row)| row.cell(0).parse() == Ok(number));
            let start = usize::from(body.has_index() && numbers_rows);
            let columns = body.parse(start, |row, column| row.number(column).map(Complex64::from))?;
            return Self::from_columns(path, columns, false, Some(&body.rows), wording);
        }
        let array = npy::parse(file, bytes)?;
        let is_complex = array.kind() == NumberKind::Complex;
        if let &[(FEWEST_ROWS..), width @ 1..=3] = array.shape() {
            let rows: Array2<Complex64> = array.to_array()?;
            // PyCBC stores its axis beside complex values as complex numbers without an imaginary part.
            let is_axis = |column: ndarray::ArrayView1<'_, Complex64>| {
                column.iter().all(|value| value.im == 0.0) && column.iter().any(|value| value.re != 0.0)
            };
            if width == 1 || (width == 2 || !is_complex) && is_axis(rows.column(0)) {
                return Self::from_columns(path, rows, is_complex, None, wording);
            }
        }
        Ok(Self::plain(path, array))
    }

    /// The columns are the values alone, the axis and the values, or the axis and the real and imaginary parts. `lines`
    /// are the rows of a text file, for messages.
    fn from_columns(
        path: &Path,
        rows: Array2<Complex64>,
        is_complex: bool,
        lines: Option<&[Row<'_>]>,
        Wording { axis, remedy }: &Wording,
    ) -> Result<Self> {
        let (file, (count, width)) = (File(path), rows.dim());
        let layouts = format!("{axis} and values, or {axis} and real and imaginary parts");
        if width > 3 || width > 1 && count < FEWEST_ROWS {
            return Err(file.error(format!(
                "at least {FEWEST_ROWS} rows with columns of {layouts} were expected, but there are {count} rows of \
                 {width} columns"
            )));
        }
        let first: Vec<f64> = rows.column(0).iter().map(|value| value.re).collect();
        let uneven = |row: usize| {
            let after = row.checked_sub(1).map_or(String::new(), |before| format!(" after {:?}", first[before]));
            let message = format!(
                "the columns must hold evenly rising {layouts}, but the first column has {:?}{after}; {remedy}",
                first[row]
            );
            match lines {
                Some(lines) => lines[row].error(message),
                None => file.error(format!("row {row}: {message}")),
            }
        };
        let axis = (width > 1).then(|| Axis::new(&first).map_err(uneven)).transpose()?;
        let value = |row: ndarray::ArrayView1<'_, Complex64>| match width {
            3 => Complex64::new(row[1].re, row[2].re),
            _ => row[width - 1],
        };
        let values = rows.rows().into_iter().map(value).collect();
        Ok(Self { path: path.into(), values: Values::Column { values, is_complex: is_complex || width == 3 }, axis })
    }

    pub(super) fn file(&self) -> File<'_> {
        File(&self.path)
    }

    pub(super) fn shape(&self) -> &[usize] {
        match &self.values {
            Values::Array(array) => array.shape(),
            Values::Column { values, .. } => values.shape(),
        }
    }

    pub(super) fn is_complex(&self) -> bool {
        match &self.values {
            Values::Array(array) => array.kind() == NumberKind::Complex,
            Values::Column { is_complex, .. } => *is_complex,
        }
    }

    /// Whether the file stores `float32` or `complex64`.
    pub(super) fn is_single(&self) -> bool {
        matches!(&self.values, Values::Array(array) if array.kind() != NumberKind::Integer && array.bits() == 32)
    }

    /// Complex numbers are never made real, and no finite number is made infinite.
    pub(super) fn to_array<T: Value>(&self) -> Result<ArrayD<T>> {
        let values = match &self.values {
            Values::Array(array) => return array.to_array::<T, IxDyn>(),
            Values::Column { values, .. } => values,
        };
        if self.is_complex() && !T::IS_COMPLEX {
            return Err(self.file().error("real numbers were expected, but the values are complex"));
        }
        match values.iter().find(|&&value| value.is_finite() && !T::from_complex(value).to_complex().is_finite()) {
            Some(value) => {
                Err(self.file().error(format!("{value:e} is too large for single precision; scale the data")))
            }
            None => Ok(values.mapv(T::from_complex).into_dyn()),
        }
    }
}
