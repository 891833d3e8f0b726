//! NumPy's `.npy` arrays.

use std::io::Write;
use std::path::{Path, PathBuf};

use half::f16;
use ndarray::{Array, ArrayD, ArrayView, Dimension, IxDyn, ShapeBuilder};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use num_complex::{Complex, Complex64};

use super::file::File;
use crate::conv::Number;
use crate::{Element, Result, Value};

pub(super) const MAGIC: &[u8] = super::file::NPY_MAGIC;
/// NumPy's own limit.
const LONGEST_HEADER: usize = 10_000;

/// What kind of number an array holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NumberKind {
    /// Signed or unsigned integers.
    Integer,
    /// `float16`, `float32` or `float64`.
    Real,
    /// `complex64` or `complex128`.
    Complex,
}

/// An array as a `.npy` file has it: in either byte order, and in C or Fortran order.
#[derive(Debug)]
pub struct NpyArray {
    path: PathBuf,
    shape: Vec<usize>,
    kind: NumberKind,
    is_signed: bool,
    item_bytes: usize,
    is_big_endian: bool,
    is_fortran: bool,
    data: Vec<u8>,
}

/// Reads a `.npy` file of numbers.
pub fn read_npy(path: impl AsRef<Path>) -> Result<NpyArray> {
    let file = File(path.as_ref());
    parse(file, file.bytes()?)
}

pub(super) fn parse(file: File<'_>, data: Vec<u8>) -> Result<NpyArray> {
    parse_numbers(file, data, false)
}

/// Booleans count as the integers 0 and 1.
pub(super) fn parse_with_booleans(file: File<'_>, data: Vec<u8>) -> Result<NpyArray> {
    parse_numbers(file, data, true)
}

/// An array that holds one ASCII word, as bytes or in UTF-32.
pub(super) fn parse_word(file: File<'_>, data: &[u8]) -> Result<String> {
    Ok(split_header(file, data)?.1.iter().filter(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect())
}

/// The header, and the bytes after it.
fn split_header<'a>(file: File<'_>, data: &'a [u8]) -> Result<(NpyHeader, &'a [u8])> {
    if !data.starts_with(MAGIC) {
        let found = if data.starts_with(b"PK") { "is a zip archive, such as .npz" } else { "does not begin like one" };
        return Err(
            file.error(format!("a NumPy .npy array was expected, but the file {found}; write it with numpy.save"))
        );
    }
    check_header(file, data)?;
    let mut rest = data;
    let header =
        NpyHeader::from_reader(&mut rest).map_err(|error| file.error(format!("the header cannot be read: {error}")))?;
    Ok((header, rest))
}

fn parse_numbers(file: File<'_>, mut data: Vec<u8>, takes_booleans: bool) -> Result<NpyArray> {
    let (header, rest) = split_header(file, &data)?;
    let unsupported = || {
        let found = header.dtype().descr();
        file.error(format!(
            "integers, floats of up to 64 bits, complex64 or complex128 were expected, but the type is {found}"
        ))
    };
    let DType::Plain(element) = header.dtype() else { return Err(unsupported()) };
    let kind = match (element.type_char(), element.size_field()) {
        (TypeChar::Int | TypeChar::Uint, 1 | 2 | 4 | 8) => NumberKind::Integer,
        (TypeChar::Bool, 1) if takes_booleans => NumberKind::Integer,
        (TypeChar::Float, 2 | 4 | 8) => NumberKind::Real,
        (TypeChar::Complex, 8 | 16) => NumberKind::Complex,
        _ => return Err(unsupported()),
    };
    let shape: Vec<usize> = header.shape().iter().map(|&length| length.try_into().unwrap_or(usize::MAX)).collect();
    let item_bytes = element.size_field() as usize;
    let (needed, found) = (shape.iter().fold(item_bytes, |bytes, &length| bytes.saturating_mul(length)), rest.len());
    if needed > found {
        return Err(
            file.error(format!("the file is truncated: shape {shape:?} needs {needed} bytes, but it has {found}"))
        );
    }
    // An editor may have added a line end.
    if !rest[needed..].iter().all(|byte| b"\r\n".contains(byte)) {
        let cause = if rest[needed..].starts_with(MAGIC) { "a second array" } else { "more data" };
        return Err(file.error(format!(
            "shape {shape:?} needs {needed} bytes, but {cause} follows them; save one whole array in each file"
        )));
    }
    data.drain(..data.len() - found);
    data.truncate(needed);
    Ok(NpyArray {
        path: file.0.into(),
        shape,
        kind,
        is_signed: element.type_char() == TypeChar::Int,
        item_bytes,
        is_big_endian: element.endianness() == Endianness::Big,
        is_fortran: header.order() == Order::Fortran,
        data,
    })
}

/// The header's parser allocates whatever length is claimed, recurses on brackets, and multiplies sizes unchecked.
fn check_header(file: File<'_>, data: &[u8]) -> Result<()> {
    let start = if data.get(6) == Some(&1) { 10 } else { 12 };
    let length =
        data.get(8..start).map(|field| field.iter().rev().fold(0, |length, &byte| (length << 8) | usize::from(byte)));
    if let Some(length @ LONGEST_HEADER..) = length {
        return Err(file.error(format!("the header claims {length} bytes, but must have under {LONGEST_HEADER}")));
    }
    let header = length.and_then(|length| data[start..].get(..length));
    let header =
        String::from_utf8_lossy(header.ok_or_else(|| file.error("the file is truncated: it ends in its header"))?);
    if header.matches(['(', '[', '{']).count() > 2 {
        return Err(file.error("an array of plain numbers was expected, but this one holds records"));
    }
    let sizes = header.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let bytes = sizes.map(str::parse::<u64>).try_fold(1u64, |bytes, size| bytes.checked_mul(size.ok()?.max(1)));
    bytes.map(drop).ok_or_else(|| file.error("the header claims an array of over 2^64 bytes"))
}

impl NpyArray {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The kind of number in the file.
    pub fn kind(&self) -> NumberKind {
        self.kind
    }

    /// Whether it holds integers that can be negative.
    pub fn is_signed(&self) -> bool {
        self.is_signed
    }

    /// The bits in a number, or in each part of a complex one.
    pub fn bits(&self) -> usize {
        self.item_bytes * if self.kind == NumberKind::Complex { 4 } else { 8 }
    }

    /// The array as `T`, with `D`'s number of axes. Rounding to single precision is noted; complex numbers are never
    /// made real, and no finite number is made infinite.
    pub fn to_array<T: Value, D: Dimension>(&self) -> Result<Array<T, D>> {
        let file = File(&self.path);
        if self.kind == NumberKind::Complex && !T::IS_COMPLEX {
            return Err(file.error("real numbers were expected, but the array is complex"));
        }
        let (mut is_rounded, mut too_large) = (false, None);
        let convert = |item: &[u8]| {
            let exact = self.decode(item);
            let value = T::from_complex(exact);
            if value.to_complex() != exact && exact.is_finite() {
                is_rounded = true;
                too_large =
                    too_large.or((!value.to_complex().is_finite()).then_some(exact.re.abs().max(exact.im.abs())));
            }
            value
        };
        let values = self.data.chunks_exact(self.item_bytes).map(convert).collect();
        if let Some(value) = too_large {
            return Err(file.error(format!("{value:e} is too large for single precision; scale the data")));
        }
        if is_rounded {
            file.note("the values are rounded to single precision");
        }
        self.shaped(values)
    }

    /// The array as a convolution's type, with `D`'s number of axes. Integers must be exact, and are made only from
    /// integers; floats are rounded, with a note.
    #[doc(hidden)]
    pub fn to_numbers<T: Number, D: Dimension>(&self) -> Result<Array<T, D>> {
        let (file, name) = (File(&self.path), std::any::type_name::<T>().rsplit("::").next().unwrap_or_default());
        if self.kind != if T::RANGE.is_some() { NumberKind::Integer } else { NumberKind::Real } {
            let found = ["integers", "floats", "complex numbers"][self.kind as usize];
            return Err(file.error(format!("{name} was expected, but the array holds {found}")));
        }
        let mut is_rounded = false;
        let convert = |item: &[u8]| {
            let exact = self.decode(item).re;
            let value = T::from_f64(exact);
            let differs = value.to_f64() != exact && exact.is_finite();
            is_rounded |= differs;
            match differs && (T::RANGE.is_some() || value.to_f64().is_infinite()) {
                true => Err(file.error(format!("{exact} is outside the range of {name}"))),
                false => Ok(value),
            }
        };
        let values = self.data.chunks_exact(self.item_bytes).map(convert).collect::<Result<_>>()?;
        if is_rounded {
            file.note(format!("the values are rounded to {name}"));
        }
        self.shaped(values)
    }

    fn shaped<T, D: Dimension>(&self, values: Vec<T>) -> Result<Array<T, D>> {
        let file = File(&self.path);
        let array = ArrayD::from_shape_vec(IxDyn(&self.shape).set_f(self.is_fortran), values)
            .map_err(|error| file.error(error))?;
        array.into_dimensionality().map_err(|_| {
            file.error(format!(
                "an array with {} axes was expected, but its shape is {:?}",
                D::NDIM.unwrap_or(0),
                self.shape
            ))
        })
    }

    fn decode(&self, item: &[u8]) -> Complex64 {
        let bits = |bytes: &[u8]| {
            let append = |bits: u64, &byte: &u8| (bits << 8) | u64::from(byte);
            if self.is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
        };
        let real = |bytes: &[u8]| match bytes.len() {
            2 => f16::from_bits(bits(bytes) as u16).into(),
            4 => f32::from_bits(bits(bytes) as u32).into(),
            _ => f64::from_bits(bits(bytes)),
        };
        let unused = 64 - 8 * item.len().min(8);
        match self.kind {
            NumberKind::Integer if self.is_signed => ((((bits(item) << unused) as i64) >> unused) as f64).into(),
            NumberKind::Integer => (bits(item) as f64).into(),
            NumberKind::Real => real(item).into(),
            NumberKind::Complex => Complex::new(real(&item[..item.len() / 2]), real(&item[item.len() / 2..])),
        }
    }
}

/// Writes an array of numbers as a `.npy` file, in C order.
pub fn write_npy<'a, T: Element, D: Dimension>(
    mut writer: impl Write,
    array: impl Into<ArrayView<'a, T, D>>,
) -> std::io::Result<()> {
    let array = array.into();
    let kind = T::SCALAR.map(|scalar| scalar.numpy_kind(size_of::<T>()));
    let kind = kind.ok_or_else(|| std::io::Error::new(std::io::ErrorKind::InvalidInput, ".npy needs plain numbers"))?;
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let shape: String = array.shape().iter().map(|length| format!("{length}, ")).collect();
    let header =
        format!("{{'descr': '{order}{kind}{}', 'fortran_order': False, 'shape': ({shape}), }}", size_of::<T>());
    // With the ten bytes before it and its line end, the header fills whole blocks of 64.
    let length = (header.len() + 11).next_multiple_of(64) - 10;
    writer.write_all(&[MAGIC, &[1, 0], &(length as u16).to_le_bytes()].concat())?;
    writeln!(writer, "{header:0$}", length - 1)?;
    let values = array.as_standard_layout();
    writer.write_all(bytemuck::cast_slice(values.as_slice().unwrap_or_default()))?;
    writer.flush()
}
