//! A constant on the host. Clones, transposes and slices share its values.

use half::f16;
use ndarray::{ArcArray, Array, ArrayD, Axis, Dimension, IxDyn, Slice};

use crate::Result;
use crate::conv::{Number, Primitive};
use crate::dynamic::{AnyArray, AnyElement, DataType};

type Shared<T> = ArcArray<T, IxDyn>;

#[derive(Clone, Debug, PartialEq)]
enum Values {
    /// `f32` and `f16`.
    Floats(Shared<f32>),
    /// `i8` and `u8`.
    Bytes(Shared<i16>),
    /// `i32` and `i64`.
    Integers(Shared<i64>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tensor {
    pub(crate) data_type: DataType,
    values: Values,
}

/// The type with this number in ONNX's `TensorProto.DataType`, or its name if a network cannot use it.
pub(crate) fn data_type_of_code(code: i64) -> Result<DataType, String> {
    const NAMES: &str = "undefined float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 \
        complex64 complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1";
    Ok(match code {
        1 => DataType::F32,
        2 => DataType::U8,
        3 => DataType::I8,
        6 => DataType::I32,
        7 => DataType::I64,
        10 => DataType::F16,
        _ => {
            let name = usize::try_from(code).ok().and_then(|code| NAMES.split(' ').nth(code));
            return Err(format!("the type {}", name.map_or(format!("number {code}"), Into::into)));
        }
    })
}

pub(crate) fn is_float(data_type: DataType) -> bool {
    matches!(data_type, DataType::F32 | DataType::F16)
}

pub(crate) fn is_byte(data_type: DataType) -> bool {
    matches!(data_type, DataType::I8 | DataType::U8)
}

/// Whether kernels take this type. Wider integers are for shapes and indices, which the host works out.
pub(crate) fn is_for_device(data_type: DataType) -> bool {
    is_float(data_type) || is_byte(data_type)
}

/// Evaluates an expression of the typed array.
macro_rules! with_array {
    ($tensor:expr, $array:ident => $body:expr) => {
        match &$tensor.values {
            Values::Floats($array) => $body,
            Values::Bytes($array) => $body,
            Values::Integers($array) => $body,
        }
    };
}

/// A tensor of the same type, from an expression that moves the typed array's values.
macro_rules! moved {
    ($tensor:expr, $array:ident => $body:expr) => {
        Self {
            data_type: $tensor.data_type,
            values: match &$tensor.values {
                Values::Floats($array) => Values::Floats($body.into()),
                Values::Bytes($array) => Values::Bytes($body.into()),
                Values::Integers($array) => Values::Integers($body.into()),
            },
        }
    };
}

impl Tensor {
    /// Rounds to `f16` if that is the type.
    pub(crate) fn from_floats<D: Dimension>(data_type: DataType, mut values: Array<f32, D>) -> Self {
        if data_type == DataType::F16 {
            values.mapv_inplace(|value| f16::from_f32(value).into());
        }
        Self { data_type, values: Values::Floats(values.into_dyn().into()) }
    }

    /// Values outside an integer type wrap round.
    pub(crate) fn from_integers<D: Dimension>(data_type: DataType, values: Array<i64, D>) -> Self {
        let values = values.into_dyn();
        let values = match data_type {
            DataType::I8 => Values::Bytes(values.mapv(|value| (value as i8).into()).into()),
            DataType::U8 => Values::Bytes(values.mapv(|value| (value as u8).into()).into()),
            DataType::I32 => Values::Integers(values.mapv_into(|value| (value as i32).into()).into()),
            DataType::I64 => Values::Integers(values.into()),
            _ => return Self::from_floats(data_type, values.mapv(|value| value as f32)),
        };
        Self { data_type, values }
    }

    /// An integer type takes the integer part, and saturates.
    pub(crate) fn from_reals(data_type: DataType, values: ArrayD<f64>) -> Self {
        let [least, greatest] = match data_type {
            DataType::I8 => [i8::MIN.into(), i8::MAX.into()],
            DataType::U8 => [0, u8::MAX.into()],
            DataType::I32 => [i32::MIN.into(), i32::MAX.into()],
            DataType::I64 => [i64::MIN, i64::MAX],
            _ => return Self::from_floats(data_type, values.mapv(|value| value as f32)),
        };
        Self::from_integers(data_type, values.mapv(|value| (value as i64).clamp(least, greatest)))
    }

    /// A caller's array as a model's type, if that holds its values. `what` names it in messages.
    pub(crate) fn from_any(data_type: DataType, array: &AnyArray<'_>, what: &str) -> Result<Self> {
        fn values<T: Number + AnyElement, U>(array: &AnyArray<'_>, what: &str, wide: fn(T) -> U) -> Result<ArrayD<U>> {
            Ok(array.converted::<T>(what)?.host()?.mapv(wide))
        }
        let integers = match data_type {
            DataType::F32 => return Ok(Self::from_floats(data_type, values::<f32, _>(array, what, f32::from)?)),
            DataType::F16 => return Ok(Self::from_floats(data_type, values::<f16, _>(array, what, f32::from)?)),
            DataType::I8 => values::<i8, _>(array, what, i64::from)?,
            DataType::U8 => values::<u8, _>(array, what, i64::from)?,
            DataType::I64 if array.data_type() == data_type => array.view().into_array()?,
            _ => values::<i32, _>(array, what, i64::from)?,
        };
        Ok(Self::from_integers(data_type, integers))
    }

    pub(crate) fn to_any(&self) -> AnyArray<'static> {
        match self.data_type {
            DataType::F32 => self.to::<f32>().into(),
            DataType::F16 => self.to::<f16>().into(),
            DataType::I8 => self.to::<i8>().into(),
            DataType::U8 => self.to::<u8>().into(),
            DataType::I32 => self.to::<i32>().into(),
            _ => self.integers().to_owned().into(),
        }
    }

    /// The values as bytes of the tensor's type, in row-major order. It must be a type for the device.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        fn bytes<T: Primitive>(array: ArrayD<T>) -> Vec<u8> {
            bytemuck::cast_slice(array.as_standard_layout().as_slice().unwrap_or_default()).into()
        }
        match self.data_type {
            DataType::F32 => bytes(self.to::<f32>()),
            DataType::F16 => bytes(self.to::<f16>()),
            DataType::I8 => bytes(self.to::<i8>()),
            _ => bytes(self.to::<u8>()),
        }
    }

    pub(crate) fn shape(&self) -> &[usize] {
        with_array!(self, array => array.shape())
    }

    pub(crate) fn len(&self) -> usize {
        self.shape().iter().product()
    }

    pub(crate) fn to<T: Primitive>(&self) -> ArrayD<T> {
        with_array!(self, array => array.mapv(|value| T::from_f64(value.to_f64())))
    }

    /// The values in row-major order.
    pub(crate) fn list<T: Primitive>(&self) -> Vec<T> {
        self.to().iter().copied().collect()
    }

    /// Floats are not copied.
    pub(crate) fn floats(&self) -> Shared<f32> {
        if let Values::Floats(array) = &self.values { array.clone() } else { self.to().into() }
    }

    /// Exact for all of `i64`, unlike [`to`](Self::to).
    pub(crate) fn integers(&self) -> Shared<i64> {
        if let Values::Integers(array) = &self.values { array.clone() } else { self.to().into() }
    }

    /// Like `==`, but a NaN equals itself.
    pub(crate) fn has_same_bits(&self, other: &Self) -> bool {
        match (&self.values, &other.values) {
            (Values::Floats(own), Values::Floats(other)) => own.mapv(f32::to_bits) == other.mapv(f32::to_bits),
            _ => self == other,
        }
    }

    /// The shape must have as many values.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        Ok(moved!(self, array => array.clone().into_shape_clone(shape).map_err(|error| invalid!("{error}"))?))
    }

    pub(crate) fn transposed(&self, axes: &[usize]) -> Self {
        moved!(self, array => array.clone().permuted_axes(axes))
    }

    /// Along each axis, as many values as `shape` has, from a start and with a step.
    pub(crate) fn sliced(&self, ranges: &[(usize, isize)], shape: &[usize]) -> Self {
        let slice = |axis: ndarray::AxisDescription| match (ranges[axis.axis.0], shape[axis.axis.0] as isize) {
            (_, 0) => Slice::from(0..0),
            ((start, step), count) => {
                let (first, last) = (start as isize, start as isize + (count - 1) * step);
                Slice::new(first.min(last), Some(first.max(last) + 1), step)
            }
        };
        moved!(self, array => {
            let mut array = array.clone();
            array.slice_each_axis_inplace(slice);
            array
        })
    }

    pub(crate) fn selected(&self, axis: usize, indices: &[usize]) -> Self {
        moved!(self, array => array.select(Axis(axis), indices))
    }

    /// The tensors, of which there is at least one, must have one type and fit together.
    pub(crate) fn concatenated(all: &[&Self], axis: usize) -> Result<Self> {
        fn join<T: Clone>(arrays: Vec<Shared<T>>, axis: usize) -> Result<ArrayD<T>> {
            let views = Vec::from_iter(arrays.iter().map(|array| array.view()));
            ndarray::concatenate(Axis(axis), &views).map_err(|error| invalid!("{error}"))
        }
        Ok(match all[0].data_type {
            own if is_float(own) => Self::from_floats(own, join(all.iter().map(|each| each.floats()).collect(), axis)?),
            own => Self::from_integers(own, join(all.iter().map(|each| each.integers()).collect(), axis)?),
        })
    }
}
