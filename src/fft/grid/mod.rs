//! Transforms of 3-D grids, one axis at a time.

mod axes;
mod complex;
mod plan;
mod real;

pub use complex::Fft3d;
pub use plan::{LONGEST_AXIS, Plan3d};
pub use real::RealFft3d;
