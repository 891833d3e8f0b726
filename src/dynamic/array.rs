//! An array of any element type, on the host or a device, borrowed or owned.

use half::f16;
use ndarray::{Array, ArrayD, CowArray, Dimension, IxDyn};
use num_complex::{Complex32, Complex64};
use strum::VariantArray;

use crate::conv::{Number, Primitive, convert};
use crate::{ArrayInput, Device, DeviceArray, DeviceView, Element, Result};

/// An element type that an [`AnyArray`] can hold, which is every public [`Element`].
pub trait AnyElement: Element {
    /// The type as a value.
    const DATA_TYPE: DataType;

    #[doc(hidden)]
    fn wrap(values: Values<'_, Self>) -> AnyArray<'_>;

    /// `None` if the array has another type.
    #[doc(hidden)]
    fn unwrap(array: AnyArray<'_>) -> Option<Values<'_, Self>>;

    #[doc(hidden)]
    fn unwrap_mut<'s, 'a>(array: &'s mut AnyArray<'a>) -> Option<&'s mut Values<'a, Self>>;
}

macro_rules! data_types {
    ($($variant:ident($type:ty)),+) => {
        /// The element type of an [`AnyArray`]. It prints and parses as the type's name in Rust, such as `f32`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, VariantArray)]
        #[strum(serialize_all = "lowercase")]
        #[non_exhaustive]
        pub enum DataType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant),+
        }

        #[derive(Debug)]
        pub(crate) enum Variants<'a> {
            $($variant(Values<'a, $type>)),+
        }

        $(impl AnyElement for $type {
            const DATA_TYPE: DataType = DataType::$variant;

            fn wrap(values: Values<'_, Self>) -> AnyArray<'_> {
                AnyArray(Variants::$variant(values))
            }

            fn unwrap(array: AnyArray<'_>) -> Option<Values<'_, Self>> {
                if let Variants::$variant(values) = array.0 { Some(values) } else { None }
            }

            fn unwrap_mut<'s, 'a>(array: &'s mut AnyArray<'a>) -> Option<&'s mut Values<'a, Self>> {
                if let Variants::$variant(values) = &mut array.0 { Some(values) } else { None }
            }
        })+

        impl DataType {
            /// The size of an element.
            pub fn bytes(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$type>()),+
                }
            }
        }

        impl AnyArray<'_> {
            /// The element type.
            pub fn data_type(&self) -> DataType {
                match self.0 {
                    $(Variants::$variant(_) => DataType::$variant),+
                }
            }
        }
    };
}

data_types! {
    I8(i8), I16(i16), I32(i32), I64(i64), U8(u8), U16(u16), U32(u32), U64(u64),
    F16(f16), F32(f32), F64(f64), Complex32(Complex32), Complex64(Complex64)
}

from_str_by_name!(DataType, "type");

/// Evaluates an expression with `$values` bound to the array's typed [`Values`]. A second one is for complex types.
macro_rules! with_values {
    ($array:expr, $values:pat => $any:expr) => {
        with_values!($array, $values => $any, $values => $any)
    };
    ($array:expr, $values:pat => $real:expr, $complex_values:pat => $complex:expr) => {
        with_values!(@match $array, $values => $real, $complex_values => $complex;
            I8 I16 I32 I64 U8 U16 U32 U64 F16 F32 F64)
    };
    (@match $array:expr, $values:pat => $real:expr, $complex_values:pat => $complex:expr; $($variant:ident)+) => {
        match &$array.0 {
            $(Variants::$variant($values) => $real,)+
            Variants::Complex32($complex_values) => $complex,
            Variants::Complex64($complex_values) => $complex,
        }
    };
}
#[cfg(feature = "io")]
pub(crate) use with_values;

/// An array of a known type.
#[derive(Debug)]
pub enum Values<'a, T: Element> {
    Borrowed(ArrayInput<'a, T, IxDyn>),
    Host(ArrayD<T>),
    Device(DeviceArray<T, IxDyn>),
}

impl<T: Element> Values<'_, T> {
    fn shape(&self) -> &[usize] {
        match self {
            Self::Borrowed(input) => input.shape(),
            Self::Host(array) => array.shape(),
            Self::Device(array) => array.shape(),
        }
    }

    pub(crate) fn input(&self) -> ArrayInput<'_, T, IxDyn> {
        match self {
            Self::Borrowed(ArrayInput::Host(view)) => view.into(),
            Self::Borrowed(ArrayInput::Device(view)) => view.clone().into(),
            Self::Host(array) => array.into(),
            Self::Device(array) => array.into(),
        }
    }

    /// The values on the host, which are copied only from a device.
    pub(crate) fn host(&self) -> Result<CowArray<'_, T, IxDyn>> {
        match self.input() {
            ArrayInput::Host(view) => Ok(view.into()),
            ArrayInput::Device(view) => view.to_host().map(Into::into),
        }
    }
}

/// An array whose element type and number of axes are known only at run time. It is on the host or on a device, and
/// borrows its values ([`new`](Self::new)) or owns them (`From`).
#[derive(Debug)]
pub struct AnyArray<'a>(pub(crate) Variants<'a>);

impl<'a> AnyArray<'a> {
    /// Borrows a slice, an `ndarray` array or view with any strides, or a device array or view. Nothing is copied.
    pub fn new<T: AnyElement, D: Dimension>(array: impl Into<ArrayInput<'a, T, D>>) -> Self {
        T::wrap(Values::Borrowed(array.into().into_dyn()))
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        with_values!(self, values => values.shape())
    }

    /// Borrows the array.
    pub fn view(&self) -> AnyArray<'_> {
        with_values!(self, values => AnyArray::new(values.input()))
    }

    /// A copy on the host.
    pub fn to_host(&self) -> Result<AnyArray<'static>> {
        with_values!(self, values => Ok(values.host()?.into_owned().into()))
    }

    /// Copies on the host. For many small arrays it is faster than [`to_host`](Self::to_host), which waits for each.
    pub fn all_to_host(arrays: &[Self]) -> Result<Vec<AnyArray<'static>>> {
        type Pending<'s> = Box<dyn FnOnce() -> Result<AnyArray<'static>> + 's>;
        fn start<'s, T: AnyElement>(values: &'s Values<'_, T>) -> Result<Pending<'s>> {
            let ArrayInput::Device(view) = values.input() else {
                return Ok(Box::new(|| Ok(values.host()?.into_owned().into())));
            };
            view.start_to_host().map(|wait| Box::new(|| wait().map(Into::into)) as Pending<'s>)
        }
        let pending = arrays.iter().map(|array| with_values!(array, values => start(values)));
        // The last copy ends last, so the others need no waiting then.
        let mut copies =
            pending.collect::<Result<Vec<_>>>()?.into_iter().rev().map(|wait| wait()).collect::<Result<Vec<_>>>()?;
        copies.reverse();
        Ok(copies)
    }

    /// A copy on a device.
    pub fn to_device(&self, device: &Device) -> Result<AnyArray<'static>> {
        with_values!(self, values => DeviceArray::from_host(device, values.input()).map(Into::into))
    }

    /// The values on the host. `T` must be the array's type. An owned host array is not copied.
    pub fn into_array<T: AnyElement>(self) -> Result<ArrayD<T>> {
        match self.into_values("the array")? {
            Values::Host(array) => Ok(array),
            other => Ok(other.host()?.into_owned()),
        }
    }

    /// The values on a device. `T` must be the array's type. An owned array on that device is not copied.
    pub fn into_device_array<T: AnyElement>(self, device: &Device) -> Result<DeviceArray<T, IxDyn>> {
        match self.into_values("the array")? {
            Values::Device(array) if array.device() == device => Ok(array),
            other => DeviceArray::from_host(device, other.input()),
        }
    }

    /// The values, which must be on a device and have the type `T`.
    pub fn device_view<T: AnyElement>(&self) -> Result<DeviceView<'_, T, IxDyn>> {
        match self.view().into_values("the array")? {
            Values::Borrowed(ArrayInput::Device(view)) => Ok(view),
            _ => Err(invalid!("the array must be on a device, but is on the host")),
        }
    }

    /// Applies a function to each value as a `Complex64`, on the host.
    #[cfg(feature = "io")]
    pub(crate) fn map_complex<T>(&self, mut map: impl FnMut(Complex64) -> T) -> Result<ArrayD<T>> {
        Ok(with_values!(self,
            reals => reals.host()?.mapv(|value| map(value.to_f64().into())),
            complex => complex.host()?.mapv(|value| map(crate::Value::to_complex(value)))
        ))
    }

    pub(super) fn into_values<T: AnyElement>(self, what: &str) -> Result<Values<'a, T>> {
        let found = self.data_type();
        T::unwrap(self).ok_or_else(|| invalid!("{what} must hold {}, but holds {found}", T::DATA_TYPE))
    }

    /// The array as a layer's type: borrowed if it has that type, and otherwise converted on the host.
    pub(crate) fn converted<T: Number + AnyElement>(&self, what: &str) -> Result<Values<'_, T>> {
        if let Some(values) = T::unwrap(self.view()) {
            return Ok(values);
        }
        with_values!(self, values => values.converted(what), _ => Err(invalid!("{what} must be real, not complex")))
            .map(Values::Host)
    }
}

impl<S: Primitive + AnyElement> Values<'_, S> {
    fn converted<T: Number + AnyElement>(&self, what: &str) -> Result<ArrayD<T>> {
        let (found, wanted) = (S::DATA_TYPE, T::DATA_TYPE);
        // Floats for a quantized layer have most likely not been quantized, even if they are whole numbers.
        ensure_input!(S::IS_INTEGER || !T::IS_INTEGER, "the layer needs {what} in {wanted}, but got floats ({found})");
        let exact = self.host()?;
        let converted = convert::<T, S>(exact.view(), what)?;
        let is_rounded = |(exact, stored): (&S, &T)| exact.to_f64().is_finite() && exact.to_f64() != stored.to_f64();
        if !S::IS_INTEGER && exact.iter().zip(&converted).any(is_rounded) {
            log::warn!("rounding {what} from {found} to {wanted}");
        }
        Ok(converted)
    }
}

impl<T: AnyElement, D: Dimension> From<Array<T, D>> for AnyArray<'_> {
    fn from(array: Array<T, D>) -> Self {
        T::wrap(Values::Host(array.into_dyn()))
    }
}

impl<T: AnyElement, D: Dimension> From<DeviceArray<T, D>> for AnyArray<'_> {
    fn from(DeviceArray { memory, dim }: DeviceArray<T, D>) -> Self {
        T::wrap(Values::Device(DeviceArray { memory, dim: dim.into_dyn() }))
    }
}
