//! Chooses the kernel of a 3-D transform.

use std::fmt;

use crate::driver::Source;
use crate::fft::lengths::check_length;
use crate::fft::passes::with_stages;
use crate::{Properties, Real, Result};

/// The most points along an axis of a 3-D transform.
pub const LONGEST_AXIS: usize = 4096;

/// How the lines along each axis of a grid are shared out. All plans agree to the working precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plan3d {
    /// For GPUs: a work-group transforms a few lines in local memory.
    #[non_exhaustive]
    Groups {
        /// The most points in a work-group, unless one line has more.
        points: usize,
        /// The most work-items in a work-group.
        items: usize,
    },
    /// For CPUs, and the fall-back on any device: a work-item transforms one line in each lane of its vectors.
    #[non_exhaustive]
    Vectors {
        /// The most points in a line.
        longest: usize,
        /// Lines in a vector.
        width: usize,
    },
}

impl fmt::Display for Plan3d {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Groups { points, items } => write!(f, "{points} points for {items} work-items"),
            Self::Vectors { longest, width } => write!(f, "{width} lines of {longest}, vectors"),
        }
    }
}

impl Plan3d {
    pub(super) fn check(&self, shape: [usize; 3]) -> Result<()> {
        let is_valid = match *self {
            Self::Groups { points, items } => (1..=1 << 16).contains(&points) && (1..=1024).contains(&items),
            Self::Vectors { longest, width } => {
                longest <= LONGEST_AXIS && shape.iter().all(|&n| n <= longest) && [1, 2, 4, 8, 16].contains(&width)
            }
        };
        ensure_supported!(is_valid, "plan `{self}` does not suit a grid of {shape:?}");
        Ok(())
    }

    pub(super) fn source<T: Real>(&self) -> Source {
        let headers = [cl_file!("common/vector.h"), cl_file!("fft/butterflies.h"), cl_file!("fft/axis.h")];
        let source = Source::built_in(&headers).real::<T>();
        match *self {
            Self::Groups { .. } => source.append(cl_file!("fft/axis_groups.cl")).define("WIDTH", 1),
            Self::Vectors { longest, width } => with_stages(source)
                .append(cl_file!("fft/transpose.h"))
                .append(cl_file!("fft/axis_vectors.cl"))
                .define("WIDTH", width)
                .define("CAPACITY", capacity(longest)),
        }
    }
}

/// `CAPACITY` of `cl/fft/axis_vectors.cl`.
pub(super) fn capacity(longest: usize) -> usize {
    2 * longest + 2
}

pub(super) fn check_shape(shape: [usize; 3]) -> Result<[usize; 3]> {
    ensure_input!(!shape.contains(&0), "a grid needs at least 1 point along each axis, but has {shape:?}");
    let fits = shape.iter().all(|&length| length <= LONGEST_AXIS);
    ensure_supported!(fits, "a grid may have at most {LONGEST_AXIS} points along each axis, but has {shape:?}");
    shape.into_iter().try_for_each(check_length).map(|()| shape)
}

pub(super) fn candidates<T: Real>(device: &Properties, shape: [usize; 3]) -> Vec<Plan3d> {
    let longest = shape.into_iter().fold(1, usize::max).next_power_of_two();
    let points = device.local_memory_bytes.min(48 << 10) / (2 * size_of::<T>()) * 7 / 8;
    // With 256 work-items a grid of 100 x 135 x 180 took 60 us on an H100, and with 128 it took 52.
    let groups = Plan3d::Groups { points: points.max(1), items: device.group_size(128) };
    if device.is_cpu() {
        // All but the longest grids share one program.
        vec![Plan3d::Vectors { longest: longest.max(2048), width: device.vector_width::<T>() }, groups]
    } else {
        // A GPU reserves private memory for every work-item that it could run, so its fall-back takes the least.
        vec![groups, Plan3d::Vectors { longest, width: 1 }]
    }
}

/// The program of the usual plan, so that pinning builds no other.
pub(super) fn general_source<T: Real>(device: &Properties) -> Source {
    candidates::<T>(device, [1; 3])[0].source::<T>()
}
