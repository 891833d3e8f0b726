//! The numbers that linear algebra works on.

use ndarray::LinalgScalar;
use num_complex::{Complex, Complex64};

use super::element::{Element, Real};

/// The type of a matrix's entries and of its vectors: `f32`, `f64`, `Complex32` or `Complex64`.
pub trait Value: Element + LinalgScalar {
    /// The precision.
    type Real: Real;

    /// The same kind of number in single precision.
    #[doc(hidden)]
    type Single: Value;

    /// The same kind of number in double precision.
    #[doc(hidden)]
    type Double: Value;

    /// Whether there is an imaginary part.
    const IS_COMPLEX: bool;

    /// The exact value as a `Complex64`.
    fn to_complex(self) -> Complex64;

    /// The nearest value of this type; a real type drops the imaginary part.
    fn from_complex(value: Complex64) -> Self;
}

macro_rules! values {
    ($($real:ty),+) => {$(
        impl Value for $real {
            type Real = $real;
            type Single = f32;
            type Double = f64;
            const IS_COMPLEX: bool = false;

            #[inline]
            fn to_complex(self) -> Complex64 {
                f64::from(self).into()
            }

            #[inline]
            fn from_complex(value: Complex64) -> Self {
                Self::from_f64(value.re)
            }
        }

        impl Value for Complex<$real> {
            type Real = $real;
            type Single = Complex<f32>;
            type Double = Complex64;
            const IS_COMPLEX: bool = true;

            #[inline]
            fn to_complex(self) -> Complex64 {
                Complex::new(self.re.into(), self.im.into())
            }

            #[inline]
            fn from_complex(value: Complex64) -> Self {
                Self::new(Real::from_f64(value.re), Real::from_f64(value.im))
            }
        }
    )+};
}
values!(f32, f64);

/// The number of reals in `count` values.
pub(crate) fn reals<T: Value>(count: usize) -> usize {
    count.saturating_mul(1 + usize::from(T::IS_COMPLEX))
}
