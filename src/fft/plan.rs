//! Chooses the kernel and the lengths of the passes.

use std::fmt;

use super::lengths::{even_factors, radices};
use crate::{Properties, Real, Result};

pub(super) const VECTOR_SPLIT: usize = 32;
/// A larger butterfly would not fit in a CPU's registers.
const VECTOR_RADIX: usize = 8;

/// How a transform is cut into passes over memory, each of which transforms columns of at most `longest` points.
/// All plans agree to the working precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plan {
    /// For GPUs: a work-group takes some columns, with the values in registers.
    #[non_exhaustive]
    Groups {
        /// The most points in a column, unless the whole transform fits in one work-group.
        longest: usize,
        /// The columns of that length in a work-group.
        columns: usize,
        /// The largest butterfly.
        radix: usize,
    },
    /// For CPUs, and general: a work-item takes some columns in vectors.
    #[non_exhaustive]
    Vectors {
        /// The most points in a column.
        longest: usize,
        /// Columns in a vector.
        width: usize,
        /// Vectors in a work-item.
        packs: usize,
    },
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Groups { longest, columns, radix } => write!(f, "{columns} columns of {longest}, radix {radix}"),
            Self::Vectors { longest, width, packs } => write!(f, "{packs} x {width} columns of {longest}, vectors"),
        }
    }
}

impl Plan {
    pub(crate) fn check(&self) -> Result<()> {
        let is_valid = match *self {
            Self::Groups { longest, columns, radix } => {
                (7..=8192).contains(&longest) && (1..=64).contains(&columns) && [8, 16, 32].contains(&radix)
            }
            Self::Vectors { longest, width, packs } => {
                (7..=4096).contains(&longest) && [1, 2, 4, 8, 16].contains(&width) && (1..=32 / width).contains(&packs)
            }
        };
        ensure_supported!(is_valid, "plan `{self}` has a size out of range");
        Ok(())
    }

    /// A bound on the twiddles between the passes.
    pub(crate) fn table_bytes<T>(&self, length: usize) -> usize {
        let (mut done, mut entries) = (1, 0);
        for points in self.passes(length) {
            let split = self.split(points);
            entries += (split + points.div_ceil(split)) * done;
            done *= points;
        }
        2 * size_of::<T>() * entries
    }

    /// The butterflies of a pass.
    pub(super) fn radices(&self, points: usize) -> Vec<usize> {
        radices(points, if let Self::Groups { radix, .. } = *self { radix } else { VECTOR_RADIX })
    }

    /// How `cl/fft/pass.h` splits the twiddles of a pass.
    pub(super) fn split(&self, points: usize) -> usize {
        if matches!(self, Self::Groups { .. }) { points / self.radices(points)[0] } else { VECTOR_SPLIT }
    }

    /// The lengths of the passes.
    pub(crate) fn passes(&self, length: usize) -> Vec<usize> {
        match *self {
            // Eight stages are enough for all lengths up to this.
            Self::Groups { longest, columns, .. } if length <= (longest * columns).min(8192) => vec![length],
            Self::Groups { longest, .. } | Self::Vectors { longest, .. } => even_factors(length, longest),
        }
    }
}

pub(crate) fn candidates<T: Real>(device: &Properties, length: usize) -> Vec<Plan> {
    // A work-item holds 64 registers of values, and half of each is in local memory at a time.
    let radix = 128 / size_of::<T>();
    let in_local_memory = device.local_memory_bytes / size_of::<T>() * 7 / 8;
    let points = (device.group_size(256) * radix).min(1 << in_local_memory.max(1).ilog2()).max(64);
    // For 2^20 on an H100, the filter took 2.5 ms with four columns in a work-group and 2.9 ms with eight.
    let longest = (points / 4).min(1024);
    let usual = Plan::Groups { longest, columns: 4, radix };
    // Longer columns pay if they save a pass, as long as neighbours still read 32 bytes side by side.
    let longer = Plan::Groups { longest: points * size_of::<T>() / 16, columns: 16 / size_of::<T>(), radix };
    let groups = if longer.passes(length).len() < usual.passes(length).len() { longer } else { usual };

    let width = device.vector_width::<T>();
    // A GPU sets a work-item's private memory aside for every one that it could run.
    let general = Plan::Vectors { longest: 128, width, packs: 1 };
    // Short rows would leave lanes empty if they were few.
    let longest = if length > 2048 { 1024 } else { 128 };
    let vectors = Plan::Vectors { longest, width, packs: (256 / (2 * size_of::<T>() * width)).max(1) };
    if device.is_cpu() { vec![vectors, groups, general] } else { vec![groups, general] }
}
