//! Converts arrays of any numeric type to a layer's type.

use half::f16;
use ndarray::{Array, ArrayView, Dimension};

use super::arithmetic::Number;
use crate::Result;

mod sealed {
    pub trait Widen: Copy + 'static {
        const IS_INTEGER: bool;

        fn widen(self) -> f64;
    }
}

/// An integer or a float of up to 64 bits.
pub trait Primitive: sealed::Widen {}

macro_rules! primitives {
    ($is_integer:literal, $value:ident => $wide:expr; $($type:ty),+) => {$(
        impl Primitive for $type {}

        impl sealed::Widen for $type {
            const IS_INTEGER: bool = $is_integer;

            fn widen(self) -> f64 {
                let $value = self;
                $wide
            }
        }
    )+};
}

primitives!(true, value => value as f64; i8, i16, i32, i64, u8, u16, u32, u64);
primitives!(false, value => value.into(); f16, f32);
primitives!(false, value => value; f64);

/// The array as `T`. Only from floats to floats are values rounded, and never to an infinity.
pub fn convert<T: Number, S: Primitive, D: Dimension>(array: ArrayView<'_, S, D>) -> Result<Array<T, D>> {
    let is_lost = |&exact: &f64| {
        let stored = T::from_f64(exact).to_f64();
        if S::IS_INTEGER || T::RANGE.is_some() { stored != exact } else { exact.is_finite() && !stored.is_finite() }
    };
    if let Some(value) = array.iter().map(|value| value.widen()).find(is_lost) {
        let name = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        return Err(invalid!("the layer computes in {name}, which cannot hold {value:?}; scale or round the values"));
    }
    Ok(array.mapv(|value| T::from_f64(value.widen())))
}
