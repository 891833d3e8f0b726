//! A tensor's values, from whichever field or file holds them.

use std::path::Path;

use half::f16;
use ndarray::ArrayD;

use super::external;
use super::messages::TensorProto;
use crate::Result;
use crate::dynamic::DataType;
use crate::network::{Tensor, data_type_of_code};

/// `TensorProto.DataLocation.EXTERNAL`.
const EXTERNAL: i32 = 1;
/// `TensorProto.DataType.BOOL`.
const BOOL: i32 = 9;

/// The inner error names a type that is not supported, which matters only if the tensor is used.
pub(super) fn decode(tensor: &TensorProto, model: Option<&Path>) -> Result<Result<Tensor, String>> {
    // A bool is stored as a byte of 0 or 1, and the operators that are supported only move or cast it.
    match if tensor.data_type == BOOL { Ok(DataType::U8) } else { data_type_of_code(tensor.data_type.into()) } {
        Ok(data_type) => values(tensor, data_type, model)
            .map(Ok)
            .map_err(|error| error.about(format_args!("the tensor `{}`", tensor.name))),
        Err(what) => Ok(Err(what)),
    }
}

fn values(tensor: &TensorProto, data_type: DataType, model: Option<&Path>) -> Result<Tensor> {
    let impossible = || invalid!("it has the impossible shape {:?}", tensor.dims);
    let shape: Vec<usize> =
        tensor.dims.iter().map(|&length| length.try_into().map_err(|_| impossible())).collect::<Result<_>>()?;
    let bytes =
        shape.iter().try_fold(data_type.bytes(), |bytes, &length| bytes.checked_mul(length)).ok_or_else(impossible)?;
    let outside = (tensor.data_location == EXTERNAL).then(|| external::read(tensor, bytes, model)).transpose()?;
    let raw = outside.as_deref().or(tensor.raw_data.as_deref());
    let length = raw.map_or(bytes, <[u8]>::len);
    ensure_input!(length == bytes, "its shape {shape:?} needs {bytes} bytes, but it has {length}");

    fn words<const N: usize, T>(raw: &[u8], value: impl Fn([u8; N]) -> T) -> Vec<T> {
        raw.as_chunks().0.iter().map(|&word| value(word)).collect()
    }
    fn shaped<T>(shape: &[usize], values: Vec<T>) -> Result<ArrayD<T>> {
        let count = values.len();
        ArrayD::from_shape_vec(shape, values).map_err(|_| invalid!("its shape is {shape:?}, but it has {count} values"))
    }
    let floats = |values| Ok(Tensor::from_floats(data_type, shaped(&shape, values)?));
    let integers = |values| Ok(Tensor::from_integers(data_type, shaped(&shape, values)?));
    match (data_type, raw) {
        (DataType::F32, Some(raw)) => floats(words(raw, f32::from_le_bytes)),
        (DataType::F32, None) => floats(tensor.float_data.clone()),
        (DataType::F16, Some(raw)) => floats(words(raw, |word| f16::from_le_bytes(word).into())),
        (DataType::F16, None) => {
            floats(tensor.int32_data.iter().map(|&bits| f16::from_bits(bits as u16).into()).collect())
        }
        (DataType::I64, Some(raw)) => integers(words(raw, i64::from_le_bytes)),
        (DataType::I64, None) => integers(tensor.int64_data.clone()),
        (DataType::I32, Some(raw)) => integers(words(raw, |word| i32::from_le_bytes(word).into())),
        (_, Some(raw)) => integers(words(raw, |[byte]| byte.into())),
        (_, None) => integers(tensor.int32_data.iter().map(|&value| value.into()).collect()),
    }
}
