//! The kernels that a layer can run on, and their sizes.

use std::fmt;

use crate::Properties;
use crate::conv::kernels::implicit_gemm::{Instruction, Tiling};
use crate::conv::kernels::winograd;
use crate::conv::layer::geometry::Problem;
use crate::conv::plan::choice;

/// The kernel that computes a convolution. Floats are summed in `f32`, in an order that depends on the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plan {
    /// For GPUs: a tiled matrix product whose input is gathered on the fly.
    #[non_exhaustive]
    Tiles {
        /// Pixels and filters of a work-group.
        tile: [usize; 2],
        /// Pixels and filters of a work-item.
        item: [usize; 2],
        /// Products between two barriers.
        depth: usize,
    },
    /// For GPUs: a tiled matrix product of values in their stored type, for matrix units and packed bytes.
    #[non_exhaustive]
    Matrix {
        /// Pixels and filters of a work-group.
        tile: [usize; 2],
        /// Pixels and filters of a team of 32 work-items.
        team: [usize; 2],
        /// Pieces of 16 bytes of depth between two barriers.
        chunks: usize,
        /// How many such steps local memory holds.
        stages: usize,
        /// The teams that share a block's depth, which keeps a deep layer with a small output busy.
        split: usize,
        /// What multiplies.
        instruction: Instruction,
    },
    /// For CPUs: vectors of filters times a few pixels, in registers.
    #[non_exhaustive]
    Vectors {
        /// Filters in a vector.
        width: usize,
        /// Vectors for each pixel.
        vectors: usize,
        /// Pixels at a time.
        pixels: usize,
    },
    /// For CPUs, in NCHW: vectors of pixels times a few filters, in registers.
    #[non_exhaustive]
    Pixels {
        /// Pixels in a vector.
        width: usize,
        /// Vectors for each filter.
        vectors: usize,
        /// Filters at a time.
        filters: usize,
    },
    /// For CPUs, 3 x 3 filters and floats, from [`Math::Fast`](crate::conv::layer::settings::Math::Fast) on: tiles of 4 x 4 outputs from a
    /// quarter of the products.
    #[non_exhaustive]
    Winograd {
        /// Filters in a vector.
        width: usize,
        /// Vectors for each tile.
        vectors: usize,
    },
    /// For one channel a filter: a patch of outputs for each work-item.
    #[non_exhaustive]
    Depthwise {
        /// Channels in a vector; above 1 only in NHWC.
        width: usize,
        /// Rows and columns of the patch.
        patch: [usize; 2],
    },
    /// For one channel a filter, on GPUs, in NCHW: aligned vectors from several rows for each work-item.
    #[non_exhaustive]
    DepthwisePlanes {
        /// Pixels in a vector. It divides the rows of the input and the output.
        width: usize,
        /// Rows for each work-item.
        rows: usize,
    },
    /// For one channel a filter, on CPUs, in NCHW: vectors along the rows.
    #[non_exhaustive]
    DepthwiseRows {
        /// Pixels in a vector.
        width: usize,
    },
    /// One work-item an output. General, and slow.
    Direct,
}

impl Plan {
    /// Whether the kernel can take this layer with these sizes, which a caller may have changed.
    pub(crate) fn suits(&self, device: &Properties, problem: &Problem) -> bool {
        let is_depthwise = problem.group_channels() == 1;
        let is_width = |width| [1, 2, 4, 8, 16].contains(&width);
        match *self {
            Self::Direct => true,
            _ if problem.is_empty() || problem.has_long_sums() => false,
            Self::Tiles { tile, item, depth } => choice::is_tiling(tile, item, depth),
            Self::Matrix { tile, team, chunks, stages, split, instruction } => {
                Tiling { tile, team, chunks, stages, split }.is_valid() && instruction.runs_on(device, problem)
            }
            Self::Vectors { width, vectors, pixels } => {
                is_width(width) && (1..=64).contains(&vectors.saturating_mul(pixels))
            }
            Self::Pixels { width, vectors, filters } => {
                is_width(width)
                    && width >= 4
                    && (1..=64).contains(&vectors.saturating_mul(filters))
                    && !problem.channels_last()
            }
            Self::Winograd { width, vectors } => {
                is_width(width) && (1..=8).contains(&vectors) && winograd::suits(problem)
            }
            Self::Depthwise { width, patch } => {
                let by_channels =
                    problem.channels_last() && problem.group_filters() == 1 && problem.filters.is_multiple_of(width);
                is_depthwise && is_width(width) && (width == 1 || by_channels) && choice::patch_fits(problem, patch)
            }
            Self::DepthwisePlanes { width, rows } => {
                is_depthwise
                    && is_width(width)
                    && !problem.channels_last()
                    && problem.has_rows_of(width)
                    && choice::patch_fits(problem, [rows, width])
            }
            Self::DepthwiseRows { width } => {
                is_depthwise
                    && is_width(width)
                    && width >= 4
                    && !problem.channels_last()
                    && problem.taps() <= choice::MOST_UNROLLED_TAPS
            }
        }
    }

    /// Its name in a tuning file. Stored files depend on the spelling.
    pub(crate) fn code(&self) -> String {
        match self {
            Self::Tiles { tile, item, depth } => {
                format!("tiles {} {} {} {} {depth}", tile[0], tile[1], item[0], item[1])
            }
            Self::Matrix { tile, team, chunks, stages, split, instruction } => {
                format!(
                    "matrix {instruction} {} {} {} {} {chunks} {stages} {split}",
                    tile[0], tile[1], team[0], team[1]
                )
            }
            Self::Vectors { width, vectors, pixels } => format!("vectors {width} {vectors} {pixels}"),
            Self::Pixels { width, vectors, filters } => format!("pixels {width} {vectors} {filters}"),
            Self::Winograd { width, vectors } => format!("winograd {width} {vectors}"),
            Self::Depthwise { width, patch } => format!("depthwise {width} {} {}", patch[0], patch[1]),
            Self::DepthwisePlanes { width, rows } => format!("planes {width} {rows}"),
            Self::DepthwiseRows { width } => format!("rows {width}"),
            Self::Direct => "direct".into(),
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tiles { tile: [pixels, filters], item, depth } => {
                write!(f, "tiles of {pixels} x {filters} x {depth}, {} x {} an item", item[0], item[1])
            }
            Self::Matrix { tile: [pixels, filters], team, chunks, stages, split, instruction } => write!(
                f,
                "{instruction} matrix of {pixels} x {filters} x {chunks}, {} x {} a team, {stages} stages, split {split}",
                team[0], team[1]
            ),
            Self::Vectors { width, vectors, pixels } => write!(f, "{vectors} vectors of {width} x {pixels} pixels"),
            Self::Pixels { width, vectors, filters } => {
                write!(f, "{vectors} vectors of {width} pixels x {filters} filters")
            }
            Self::Winograd { width, vectors } => write!(f, "Winograd, {vectors} vectors of {width}"),
            Self::Depthwise { width, patch: [rows, columns] } => write!(f, "depthwise, {rows} x {columns} x {width}"),
            Self::DepthwisePlanes { width, rows } => write!(f, "depthwise, {rows} rows of {width} pixels"),
            Self::DepthwiseRows { width } => write!(f, "depthwise, rows in vectors of {width}"),
            Self::Direct => f.write_str("direct"),
        }
    }
}
