//! NumPy's `.npy` format: a magic string, a header with the type, order and shape, and then the raw values.

use std::io::Write;
use std::path::{Path, PathBuf};

use half::f16;
use ndarray::{Array, ArrayView, Dimension, IxDyn, Shape, ShapeBuilder, ShapeError};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use num_complex::{Complex32, Complex64};

use super::file::File;
use crate::dynamic::{AnyArray, AnyElement, Variants, with_values};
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

/// The array of a `.npy` file, in the file's type. The file may have either byte order, and C or Fortran order.
#[derive(Debug)]
pub struct NpyArray {
    path: PathBuf,
    kind: NumberKind,
    is_signed: bool,
    bits: usize,
    values: AnyArray<'static>,
}

/// Reads a `.npy` file of numbers.
pub fn read_npy(path: impl AsRef<Path>) -> Result<NpyArray> {
    let file = File(path.as_ref());
    parse(file, file.bytes()?)
}

pub(super) fn parse(file: File<'_>, data: Vec<u8>) -> Result<NpyArray> {
    parse_numbers(file, data, false)
}

/// Like `parse`, with booleans as the integers 0 and 1.
pub(super) fn parse_with_booleans(file: File<'_>, data: Vec<u8>) -> Result<NpyArray> {
    parse_numbers(file, data, true)
}

/// Reads an array that holds one ASCII word, as bytes or in UTF-32.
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
    let (kind, decoders): (_, &[(usize, Decode)]) = match element.type_char() {
        TypeChar::Int => {
            (NumberKind::Integer, &[decoder::<i8>(), decoder::<i16>(), decoder::<i32>(), decoder::<i64>()])
        }
        TypeChar::Uint => {
            (NumberKind::Integer, &[decoder::<u8>(), decoder::<u16>(), decoder::<u32>(), decoder::<u64>()])
        }
        TypeChar::Bool if takes_booleans => (NumberKind::Integer, &[decoder::<u8>()]),
        TypeChar::Float => (NumberKind::Real, &[decoder::<f16>(), decoder::<f32>(), decoder::<f64>()]),
        TypeChar::Complex => (NumberKind::Complex, &[decoder::<Complex32>(), decoder::<Complex64>()]),
        _ => return Err(unsupported()),
    };
    let &(item_bytes, decode) =
        decoders.iter().find(|(bytes, _)| *bytes as u64 == element.size_field()).ok_or_else(unsupported)?;
    let shape: Vec<usize> = header.shape().iter().map(|&length| length.try_into().unwrap_or(usize::MAX)).collect();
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
    let (start, part_bytes) =
        (data.len() - found, if kind == NumberKind::Complex { item_bytes / 2 } else { item_bytes });
    let bytes = &mut data[start..start + needed];
    if (element.endianness() == Endianness::Big) != cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(part_bytes).for_each(<[u8]>::reverse);
    }
    let values =
        decode(IxDyn(&shape).set_f(header.order() == Order::Fortran), bytes).map_err(|error| file.error(error))?;
    Ok(NpyArray {
        path: file.0.into(),
        kind,
        is_signed: element.type_char() == TypeChar::Int,
        bits: 8 * part_bytes,
        values,
    })
}

type Decode = fn(Shape<IxDyn>, &[u8]) -> Result<AnyArray<'static>, ShapeError>;

/// The size of a `T`, and the function that makes an array of `T` from bytes in the host's order.
fn decoder<T: AnyElement>() -> (usize, Decode) {
    (size_of::<T>(), |shape, bytes| {
        let values = bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>).collect();
        Array::from_shape_vec(shape, values).map(Into::into)
    })
}

/// Refuses the headers that would break `npyz`, which allocates whatever length is claimed, recurses on brackets, and
/// multiplies sizes unchecked.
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
        self.values.shape()
    }

    /// The kind of number in the file.
    pub fn kind(&self) -> NumberKind {
        self.kind
    }

    /// Whether the type is a signed integer.
    pub fn is_signed(&self) -> bool {
        self.is_signed
    }

    /// The bits in a number, or in each part of a complex one.
    pub fn bits(&self) -> usize {
        self.bits
    }

    /// The array as `T`, with `D`'s number of axes. Rounding to single precision is logged. It is an error if complex
    /// numbers would become real, or a finite number infinite.
    pub fn to_array<T: Value, D: Dimension>(&self) -> Result<Array<T, D>> {
        let file = File(&self.path);
        if self.kind == NumberKind::Complex && !T::IS_COMPLEX {
            return Err(file.error("real numbers were expected, but the array is complex"));
        }
        let (mut is_rounded, mut too_large) = (false, None);
        let convert = |exact: Complex64| {
            let value = T::from_complex(exact);
            if value.to_complex() != exact && exact.is_finite() {
                is_rounded = true;
                too_large =
                    too_large.or((!value.to_complex().is_finite()).then_some(exact.re.abs().max(exact.im.abs())));
            }
            value
        };
        let array = self.values.map_complex(convert)?;
        if let Some(value) = too_large {
            return Err(file.error(format!("{value:e} is too large for single precision; scale the data")));
        }
        if is_rounded {
            file.note("the values are rounded to single precision");
        }
        let (axes, shape) = (D::NDIM.unwrap_or(0), self.shape());
        array
            .into_dimensionality()
            .map_err(|_| file.error(format!("an array with {axes} axes was expected, but its shape is {shape:?}")))
    }

    /// The array in the file's type.
    pub fn into_any(self) -> AnyArray<'static> {
        self.values
    }
}

/// Like [`write_npy`], for an array whose type is known only at run time.
pub fn write_any_npy(writer: impl Write, array: &AnyArray<'_>) -> std::io::Result<()> {
    with_values!(array, values => write_npy(writer, values.host().map_err(std::io::Error::other)?.view()))
}

/// Writes named arrays as a `.npz` file, as `numpy.savez` does.
pub fn write_npz(mut writer: impl Write, arrays: &[(String, AnyArray<'_>)]) -> std::io::Result<()> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, array) in arrays {
        archive.start_file(format!("{name}.npy"), options.large_file(true))?;
        write_any_npy(&mut archive, array)?;
    }
    writer.write_all(archive.finish()?.get_ref())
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
