//! Two-dimensional convolution as neural networks use it: a correlation, with the filter not flipped.
//!
//! ```text
//! y[n, k, i, j] = bias[k] + sum over c, r, s of x[n, g C/G + c, i sh + r dh - top, j sw + s dw - left] w[k, c, r, s]
//! ```
//!
//! Filter k belongs to group g = k / (K/G). Taps outside the image read zeros, or what the [`PaddingMode`] gives.
//!
//! ```
//! use clathra::conv::{Convolution, Filters};
//! use clathra::{Base, Device, ndarray::Array4};
//!
//! let weights = Array4::<f32>::ones((8, 3, 3, 3));
//! let input = Array4::<f32>::ones((1, 3, 32, 32));
//!
//! let mut layer = Base::new(&Device::best()?, Convolution::new().pads([1; 4]))?
//!     .load(Filters::new(&weights).bias(&[0.5; 8]))?
//!     .pin(input.dim())?;
//! let output = layer.run(&input)?.to_host()?;
//! assert_eq!((output[[0, 0, 0, 0]], output[[0, 7, 5, 5]]), (12.5, 27.5));
//! # Ok::<(), clathra::Error>(())
//! ```

mod algorithm;
mod kernels;
mod layer;
mod plan;

pub use algorithm::{convolve, convolve_image};
pub use kernels::plan::{Instruction, Plan};
pub use layer::activation::Activation;
pub use layer::arithmetic::{Arithmetic, FixedPoint, Half, Integer, QLinear, Single};
pub use layer::filters::Filters;
pub use layer::formula::Math;
pub use layer::input::Input;
pub use layer::number::{Byte, Number, Primitive};
pub use layer::settings::{Convolution, Layout, Padding, PaddingMode, Shape};
pub use plan::tuning::Tuning;

pub(crate) use layer::axes::{Axes, FullShape};
pub(crate) use layer::geometry::Problem;
pub(crate) use layer::number::convert;
pub(crate) use plan::calls::{Arrays, Calls, Packing};
pub(crate) use plan::choice::candidates_of_kind;
pub(crate) use plan::sequence;
