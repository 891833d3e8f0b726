//! The types that device arrays hold.

use std::fmt::{Debug, Display, LowerExp};

use bytemuck::Pod;
use num_complex::Complex;

/// Keeps the public traits from being implemented elsewhere, so that they can grow.
pub trait Sealed {}

/// An OpenCL C scalar type. A vector or a complex number counts as its component.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar(pub(crate) &'static str);

impl Scalar {
    /// All scalar types with their sizes, in the order of `cl/driver/probe_types.cl`.
    pub(crate) const ALL: [(Self, usize); 11] = [
        (Self("char"), 1),
        (Self("uchar"), 1),
        (Self("short"), 2),
        (Self("ushort"), 2),
        (Self("int"), 4),
        (Self("uint"), 4),
        (Self("long"), 8),
        (Self("ulong"), 8),
        (Self("float"), 4),
        (Self("double"), 8),
        (Self("half"), 2),
    ];

    /// NumPy's letter for an element of this many bytes.
    #[cfg(feature = "io")]
    pub(crate) fn numpy_kind(self, bytes: usize) -> char {
        match (self.0, bytes) {
            ("float", 8) | ("double", 16) => 'c',
            ("half" | "float" | "double", _) => 'f',
            (name, _) if name.starts_with('u') => 'u',
            _ => 'i',
        }
    }

    /// The component and the size of a type as a runtime spells it, such as `float4` or `unsigned int`.
    /// `None` for a struct or a typedef.
    pub(crate) fn parse(type_name: &str) -> Option<(Self, usize)> {
        let name = type_name.replace("unsigned ", "u");
        let (name, width) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let width = match width {
            "" => 1,
            "2" => 2,
            "3" | "4" => 4,
            "8" => 8,
            "16" => 16,
            _ => return None,
        };
        Self::ALL.into_iter().find(|(scalar, _)| scalar.0 == name).map(|(scalar, bytes)| (scalar, bytes * width))
    }
}

/// An element's type in OpenCL C.
pub(crate) fn type_name<T: Element>() -> String {
    let (scalar, bytes) =
        Scalar::ALL.into_iter().find(|&(scalar, _)| Some(scalar) == T::SCALAR).unwrap_or(Scalar::ALL[1]);
    format!("{}{}", scalar.0, if size_of::<T>() > bytes { "2" } else { "" })
}

/// A type that a [`DeviceArray`](crate::DeviceArray) can hold: the integers of 8 to 64 bits, `f16`, `f32`, `f64` and
/// the complex numbers of the last two. Every bit pattern of one is a valid value.
pub trait Element: Sealed + Pod + Default + Debug + PartialEq + Send + Sync + 'static {
    /// The element of the `ocl::Buffer` behind an array of this type.
    type Storage: ocl::OclPrm;

    /// What a kernel's parameter must be made of; `None` for a struct.
    #[doc(hidden)]
    const SCALAR: Option<Scalar>;
}

macro_rules! elements {
    ($($type:ty => $scalar:literal),+) => {$(
        impl Sealed for $type {}
        impl Element for $type {
            type Storage = Self;
            const SCALAR: Option<Scalar> = Some(Scalar($scalar));
        }
    )+};
}

elements!(
    i8 => "char", u8 => "uchar", i16 => "short", u16 => "ushort", i32 => "int", u32 => "uint", i64 => "long",
    u64 => "ulong", f32 => "float", f64 => "double"
);

impl Sealed for half::f16 {}

impl Element for half::f16 {
    type Storage = u16;
    const SCALAR: Option<Scalar> = Some(Scalar("half"));
}

impl<T: Real> Sealed for Complex<T> {}

impl<T: Real> Element for Complex<T> {
    type Storage = T::ComplexStorage;
    const SCALAR: Option<Scalar> = T::SCALAR;
}

/// A precision to compute in: `f32` or `f64`.
pub trait Real: Element + ndarray::NdFloat + Display + LowerExp + Into<f64> {
    /// `Complex<Self>`, under a name that generic code can bound.
    #[doc(hidden)]
    type ComplexStorage: ocl::OclPrm;

    /// 32 or 64.
    const BITS: u32;

    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;
}

impl Real for f32 {
    type ComplexStorage = Complex<Self>;
    const BITS: u32 = 32;

    #[inline]
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    type ComplexStorage = Complex<Self>;
    const BITS: u32 = 64;

    #[inline]
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// A `#[repr(C)]` struct that kernels declare too, as an array's element or an argument.
pub trait DeviceStruct: Pod + Default + Debug + PartialEq + Send + Sync {}

impl<T: DeviceStruct> Sealed for T {}

impl<T: DeviceStruct> Element for T {
    type Storage = u8;
    const SCALAR: Option<Scalar> = None;
}

/// Makes a [`DeviceStruct`] of a `#[repr(C)]` struct with so many reals and 32-bit words. `Pod` cannot be derived for a
/// generic struct, so its size is checked here.
macro_rules! generic_device_struct {
    ($name:ident, reals: $reals:literal, words: $words:literal) => {
        const _: () = assert!(size_of::<$name<f32>>() == 4 * $reals + 4 * $words);
        const _: () = assert!(size_of::<$name<f64>>() == 8 * $reals + 4 * $words);
        // SAFETY: all fields are numbers, and the sizes leave no room for padding.
        unsafe impl<T: $crate::Real> bytemuck::Zeroable for $name<T> {}
        // SAFETY: as above.
        unsafe impl<T: $crate::Real> bytemuck::Pod for $name<T> {}
        impl<T: $crate::Real> $crate::driver::DeviceStruct for $name<T> {}
    };
}
