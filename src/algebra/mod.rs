//! Small kernels for the steps between algorithms: element-wise statements and reductions from C expressions, and
//! linear algebra whose scalars can stay on the device.
//!
//! ```
//! use clathra::algebra::{Elementwise, Reduction};
//! use clathra::{Device, DeviceArray, args};
//!
//! let device = Device::best()?;
//! let mut x = DeviceArray::<f32>::zeros(&device, 100)?;
//! let mut ramp = Elementwise::new(&device, "float step, float* x", "x[i] = step * i")?;
//! let mut greatest = Reduction::<f32>::new(&device, "const float* x", "x[i]", "fmax(a, b)", "-INFINITY")?;
//! // SAFETY: both touch only element i.
//! unsafe {
//!     ramp.run(args![0.5f32, &mut x])?;
//!     assert_eq!(greatest.run(args![&x])?, 49.5);
//! }
//! # Ok::<(), clathra::Error>(())
//! ```

mod elementwise;
mod expression;
mod reduction;
mod scalar;
mod vectors;

pub use elementwise::Elementwise;
pub use reduction::Reduction;
pub use scalar::{Coefficient, DeviceScalar};
pub use vectors::VectorAlgebra;
