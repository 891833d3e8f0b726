//! Batched complex Fourier transforms in `f32` and `f64`, for lengths up to 2^24 with the factors 2, 3, 5 and 7.
//!
//! As in FFTW and cuFFT, neither direction is normalised, so a round trip multiplies by the length. [`Dft`] adds any
//! length, real series and a scale factor. [`Fft3d`] and [`RealFft3d`] transform grids.
//!
//! ```
//! use clathra::fft::{Direction, Fft, Shape};
//! use clathra::{Base, Device, num_complex::Complex32};
//!
//! let mut fft = Base::new(&Device::best()?, Fft::<f32>::new())?.pin(Shape::new(4))?;
//! let spectrum = fft.run(&[0.0, 1.0, 0.0, -1.0].map(Complex32::from), Direction::Forward)?.to_vec()?;
//! assert_eq!(spectrum, [0.0, -2.0, 0.0, 2.0].map(|im| Complex32::new(0.0, im)));
//! # Ok::<(), clathra::Error>(())
//! ```

mod algorithm;
mod dft;
mod grid;
mod lengths;
mod passes;
mod plan;
mod settings;
mod twiddles;

pub use algorithm::transform;
pub use dft::Dft;
pub use grid::{Fft3d, LONGEST_AXIS, Plan3d, RealFft3d};
pub use lengths::{LONGEST, next_length};
pub use plan::Plan;
pub use settings::{Direction, Fft, Shape};

pub(crate) use {lengths::check_length, passes::Passes, plan::candidates};
