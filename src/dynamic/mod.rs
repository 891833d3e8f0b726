//! Arrays and convolutions whose types are known only at run time, as those of files and of other languages are.
//!
//! ```
//! use clathra::conv::Convolution;
//! use clathra::dynamic::{AnyArray, AnyConvolution, DataType};
//! use clathra::{Device, ndarray::array};
//!
//! let (image, weights) = (array![[1u8, 2, 4]], array![[-0.5f64, 0.5]]);
//! let (image, weights) = (AnyArray::new(&image), AnyArray::new(&weights));
//!
//! let convolution = AnyConvolution::new(Convolution::new(), &weights);
//! let mut layer = convolution.pin(&Device::best()?, image.data_type(), image.shape())?;
//! assert_eq!(layer.output_type(), DataType::F32);
//! assert_eq!(layer.run(&image)?.into_array::<f32>()?, array![[0.5, 1.0]].into_dyn());
//! # Ok::<(), clathra::Error>(())
//! ```

mod array;
mod convolution;
mod pinned;

pub use array::{AnyArray, AnyElement, DataType};
pub use convolution::{AnyArithmetic, AnyConvolution};
pub use pinned::PinnedConvolution;

#[cfg(feature = "io")]
pub(crate) use array::{Variants, with_values};
