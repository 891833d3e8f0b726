//! The element types of a layer's arrays, and the conversion of other numbers to them.

use half::f16;
use ndarray::{ArrayD, ArrayViewD};

use crate::{Element, Result};

/// An integer or a float of up to 64 bits.
pub trait Primitive: Element {
    #[doc(hidden)]
    const IS_INTEGER: bool;

    /// The nearest `f64`.
    #[doc(hidden)]
    fn to_f64(self) -> f64;

    /// The nearest float, or the integer part clamped to the type's range.
    #[doc(hidden)]
    fn from_f64(value: f64) -> Self;
}

macro_rules! primitives {
    ($($type:ty),+: $is_integer:literal, $to:expr, $from:expr) => {$(
        impl Primitive for $type {
            const IS_INTEGER: bool = $is_integer;

            fn to_f64(self) -> f64 {
                $to(self)
            }

            fn from_f64(value: f64) -> Self {
                $from(value)
            }
        }
    )+};
}

primitives!(i8, i16, i32, i64, u8, u16, u32, u64: true, |value| value as f64, |value| value as Self);
primitives!(f32, f64: false, f64::from, |value| value as Self);
primitives!(f16: false, f64::from, f16::from_f64);

/// The type of an array of images or weights: `f32`, [`f16`](half::f16), `u8`, `i8`, or `i32` as an output.
pub trait Number: Primitive {
    /// The type of the bias that goes with such weights: `f32` or `i32`.
    type Bias: Number;

    /// The least and greatest integer; `None` for floats.
    #[doc(hidden)]
    const RANGE: Option<[i32; 2]>;
}

macro_rules! numbers {
    ($($type:ty),+: $bias:ty, $range:expr) => {$(
        impl Number for $type {
            type Bias = $bias;
            const RANGE: Option<[i32; 2]> = $range;
        }
    )+};
}

numbers!(f32, f16: f32, None);
numbers!(u8, i8, i32: i32, Some([Self::MIN as _, Self::MAX as _]));

/// `u8` or `i8`.
pub trait Byte: Number<Bias = i32> + Into<i32> {}

impl Byte for u8 {}
impl Byte for i8 {}

/// The array as `T`. Floats may be rounded to finite floats, unless even the largest underflows. Any other change of
/// a value is an error that names `what`.
pub(crate) fn convert<T: Number, S: Primitive>(array: ArrayViewD<'_, S>, what: &str) -> Result<ArrayD<T>> {
    let is_lost = |&exact: &f64| {
        let stored = T::from_f64(exact).to_f64();
        if S::IS_INTEGER || T::IS_INTEGER { stored != exact } else { exact.is_finite() && !stored.is_finite() }
    };
    let values = || array.iter().map(|value| value.to_f64());
    let largest = values().map(f64::abs).filter(|value| value.is_finite()).fold(0.0, f64::max);
    let stored = T::from_f64(largest).to_f64();
    let underflow = (stored != largest && stored < f32::MIN_POSITIVE.into()).then_some(largest);
    if let Some(value) = values().find(is_lost).or(underflow) {
        let name = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        return Err(invalid!(
            "the layer needs {what} in {name}, which cannot hold {value:?}; scale or round the values"
        ));
    }
    Ok(array.mapv(|value| T::from_f64(value.to_f64())))
}
