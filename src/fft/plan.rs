//! Chooses the kernel and the lengths of the passes.

use std::fmt;

use super::lengths::{balanced_factors, radices};
use crate::{Properties, Real, Result};

/// `SPLIT` of `cl/fft/vectors.cl`.
pub(super) const VECTOR_SPLIT: usize = 32;
/// A larger butterfly would not fit in a CPU's registers.
pub(super) const VECTOR_RADIX: usize = 8;

/// How a transform is divided into passes over memory. A pass views the series as a matrix, and transforms its columns.
/// All plans agree to the working precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plan {
    /// For GPUs: a work-group transforms a few columns, with the values in registers.
    #[non_exhaustive]
    Groups {
        /// The most points in a column, unless the whole transform fits in one work-group.
        longest: usize,
        /// The columns of that length in a work-group.
        columns: usize,
        /// The largest radix.
        radix: usize,
    },
    /// For CPUs, and the fall-back on any device: a work-item transforms one column in each lane of its vectors.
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

    /// An upper bound on the size of the passes' twiddle tables.
    pub(crate) fn table_bytes<T>(&self, length: usize) -> usize {
        let (mut span, mut entries) = (1, 0);
        for points in self.passes(length) {
            let split = self.split(points);
            entries += (split + points.div_ceil(split)) * span;
            span *= points;
        }
        2 * size_of::<T>() * entries
    }

    /// The radix of each stage of a pass.
    pub(super) fn radices(&self, points: usize) -> Vec<usize> {
        radices(points, if let Self::Groups { radix, .. } = *self { radix } else { VECTOR_RADIX })
    }

    /// The `split` of a pass's twiddle table, which `cl/fft/pass.h` describes.
    pub(super) fn split(&self, points: usize) -> usize {
        if matches!(self, Self::Groups { .. }) { points / self.radices(points)[0] } else { VECTOR_SPLIT }
    }

    /// The points in a column of each pass.
    pub(crate) fn passes(&self, length: usize) -> Vec<usize> {
        match *self {
            // The kernel's eight stages are enough for every length up to 8192.
            Self::Groups { longest, columns, .. } if length <= (longest * columns).min(8192) => vec![length],
            Self::Groups { longest, .. } | Self::Vectors { longest, .. } => balanced_factors(length, longest),
        }
    }
}

pub(crate) fn candidates<T: Real>(device: &Properties, length: usize) -> Vec<Plan> {
    // One butterfly fills 64 registers of 4 bytes. Local memory holds one real for each point, and some padding.
    let radix = 128 / size_of::<T>();
    let in_local_memory = device.local_memory_bytes / size_of::<T>() * 7 / 8;
    let points = (device.group_size(256) * radix).min(1 << in_local_memory.max(1).ilog2()).max(64);
    let longest = (points / 4).min(1024);
    // Adjacent work-items should read 64 contiguous bytes, but more columns of other lengths would spill registers.
    let (wide, is_regular) = (32 / size_of::<T>(), length.is_power_of_two() && length > points);
    let columns = if is_regular && device.has_async_copy() { wide } else { 4 };
    let usual = Plan::Groups { longest, columns, radix };
    // Fewer and longer columns are worth it if they save a pass. Adjacent work-items still read 32 contiguous bytes.
    let longer = Plan::Groups { longest: points / (wide / 2), columns: wide / 2, radix };
    let groups = if longer.passes(length).len() < usual.passes(length).len() { longer } else { usual };
    // Hopper's local memory holds a tile of twice the size.
    let largest = (device.is_hopper() && is_regular && length > 1 << 21).then_some(Plan::Groups {
        longest: 4096,
        columns: wide / 2,
        radix,
    });

    let width = device.vector_width::<T>();
    // The fall-back needs little private memory, since a GPU reserves that for every work-item that it could run.
    let general = Plan::Vectors { longest: 128, width, packs: 1 };
    // One pass puts a row in each lane, so a few short rows would leave lanes empty. Two passes fill them.
    let longest = if length > 2048 { 1024 } else { 128 };
    let vectors = Plan::Vectors { longest, width, packs: (256 / (2 * size_of::<T>() * width)).max(1) };
    if device.is_cpu() {
        vec![vectors, groups, general]
    } else {
        largest.into_iter().chain([groups, general]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeviceKind;

    fn gpu() -> Properties {
        Properties { max_group_size: 1024, local_memory_bytes: 48 << 10, ..Properties::default() }
    }

    fn default_passes<T: Real>(device: &Properties, length: usize) -> Vec<usize> {
        candidates::<T>(device, length)[0].passes(length)
    }

    #[test]
    fn a_gpu_takes_longer_columns_only_to_save_a_pass() {
        assert_eq!(candidates::<f32>(&gpu(), 1 << 20)[0], Plan::Groups { longest: 1024, columns: 4, radix: 32 });
        assert_eq!(candidates::<f64>(&gpu(), 1 << 20)[0], Plan::Groups { longest: 1024, columns: 4, radix: 16 });
        assert_eq!(default_passes::<f32>(&gpu(), 4096), [4096]);
        assert_eq!(default_passes::<f32>(&gpu(), 8192), [8192]);
        assert_eq!(default_passes::<f32>(&gpu(), 1 << 22), [2048; 2]);
        assert_eq!(default_passes::<f64>(&gpu(), 1 << 22), [2048; 2]);
        assert_eq!(default_passes::<f32>(&gpu(), 1 << 24), [256; 3]);
    }

    #[test]
    fn hopper_takes_wider_tiles_and_never_a_third_pass() {
        let hopper = Properties { nvidia_capability: Some((9, 0)), ..gpu() };
        assert_eq!(candidates::<f32>(&hopper, 1 << 20)[0], Plan::Groups { longest: 1024, columns: 8, radix: 32 });
        assert_eq!(candidates::<f32>(&hopper, 1_000_000)[0], candidates::<f32>(&gpu(), 1_000_000)[0]);
        assert_eq!([default_passes::<f32>(&hopper, 1 << 24), default_passes::<f64>(&hopper, 1 << 24)], [[4096; 2]; 2]);
    }

    #[test]
    fn a_small_gpu_gets_tiles_that_fit_and_a_small_fall_back() {
        let small = Properties { max_group_size: 64, local_memory_bytes: 16 << 10, ..Properties::default() };
        let plans =
            [Plan::Groups { longest: 512, columns: 4, radix: 32 }, Plan::Vectors { longest: 128, width: 4, packs: 1 }];
        assert_eq!(candidates::<f32>(&small, 1 << 20), plans);
    }

    #[test]
    fn a_cpu_takes_vectors_of_its_own_width_and_splits_short_rows() {
        let avx2 = Properties { kind: DeviceKind::Cpu, vector_width_f32: 8, ..Properties::default() };
        assert_eq!(candidates::<f32>(&avx2, 1 << 20)[0], Plan::Vectors { longest: 1024, width: 8, packs: 4 });
        assert_eq!(candidates::<f64>(&avx2, 1 << 20)[0], Plan::Vectors { longest: 1024, width: 4, packs: 4 });
        assert_eq!(default_passes::<f32>(&avx2, 1024), [32; 2]);
        assert!(matches!(candidates::<f32>(&avx2, 1024)[1], Plan::Groups { .. }));
    }
}
