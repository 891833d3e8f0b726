//! A choice of kernel and of its sizes, as plain data.

use std::fmt;

/// The instruction that a [`Plan`] multiplies with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Instruction {
    /// Portable OpenCL C, on any device.
    Portable,
    /// A dot product of four bytes, on NVIDIA's cards from compute capability 6.1.
    Dp4a,
    /// The matrix units of NVIDIA's cards from compute capability 8.0.
    Mma,
    /// The asynchronous matrix instruction of NVIDIA's Hopper cards.
    Wgmma,
    /// A dot product of two 16-bit integers, on x86 CPUs with AVX2.
    Pmaddwd,
    /// A dot product of four bytes or two 16-bit integers that adds to a sum, on x86 CPUs with VNNI.
    Vnni,
}

/// The kernel that computes a convolution. Floats are summed in `f32`, in an order that depends on the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plan {
    /// For GPUs: an implicit matrix product of 32-bit values.
    #[non_exhaustive]
    Tiles {
        /// Pixels and filters of a work-group.
        tile: [usize; 2],
        /// Pixels and filters of a work-item.
        item: [usize; 2],
        /// The products of each output in one step, between two barriers.
        depth: usize,
    },
    /// For GPUs: an implicit matrix product of values in their stored type, for matrix units and packed bytes.
    #[non_exhaustive]
    Matrix {
        /// Pixels and filters of a work-group.
        tile: [usize; 2],
        /// Pixels and filters of a team, which is a warp of 32 work-items.
        team: [usize; 2],
        /// The depth of one step, between two barriers, in chunks of 16 bytes.
        chunks: usize,
        /// The steps that local memory holds.
        stages: usize,
        /// The teams that divide each sum among them, so that a deep layer with a small output fills the device.
        split: usize,
        /// The instruction that multiplies.
        instruction: Instruction,
    },
    /// For NVIDIA's Hopper cards: the product of [`Matrix`](Self::Matrix), by groups of four warps that share the
    /// filters.
    #[non_exhaustive]
    Warpgroups {
        /// Pixels and filters of a work-group.
        tile: [usize; 2],
        /// The channels in a patch of input, in chunks of 16 bytes.
        chunks: usize,
        /// The steps of filters that local memory holds.
        stages: usize,
        /// The patches that it holds.
        patches: usize,
        /// Whether one patch serves all taps, and not only one.
        shares_patch: bool,
        /// The instruction that multiplies.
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
    /// For integers on CPUs: [`Vectors`](Self::Vectors) in NHWC and [`Pixels`](Self::Pixels) in NCHW, with several
    /// products in each 32-bit lane.
    #[non_exhaustive]
    Dots {
        /// The instruction that multiplies.
        instruction: Instruction,
        /// The values in a lane: 4 bytes, or 2 integers of 16 bits.
        per_word: usize,
        /// Lanes in a vector.
        width: usize,
        /// Vectors in a row of sums.
        vectors: usize,
        /// Rows of sums: pixels in NHWC, and filters in NCHW.
        rows: usize,
    },
    /// For CPUs, with up to 8 filters in each of several groups: vectors of whole groups in NHWC, and of pixels in
    /// NCHW.
    #[non_exhaustive]
    NarrowGroups {
        /// Lanes in a vector.
        width: usize,
        /// Vectors of input at a time.
        vectors: usize,
    },
    /// For CPUs, with 3 x 3 filters and at least [`Math::Fast`](crate::conv::Math::Fast): tiles of 4 x 4 outputs from a
    /// quarter of the products.
    #[non_exhaustive]
    Winograd {
        /// Filters in a vector.
        width: usize,
        /// Vectors for each tile.
        vectors: usize,
        /// Whether each run transforms the filters, so that they take only their own room.
        is_fused: bool,
    },
    /// For filters of one channel: a patch of outputs for each work-item.
    #[non_exhaustive]
    Depthwise {
        /// Channels in a vector; above 1 only in NHWC.
        width: usize,
        /// Rows and columns of the patch.
        patch: [usize; 2],
    },
    /// For filters of one channel, on GPUs, with bytes in NHWC: [`Depthwise`](Self::Depthwise) with dot products along
    /// the rows.
    #[non_exhaustive]
    DepthwiseDots {
        /// Rows and columns of the patch.
        patch: [usize; 2],
        /// The instruction that multiplies.
        instruction: Instruction,
    },
    /// For filters of one channel, on GPUs, in NCHW: aligned vectors from several rows for each work-item.
    #[non_exhaustive]
    DepthwisePlanes {
        /// Pixels in a vector. It divides the rows of the input and the output.
        width: usize,
        /// Rows for each work-item.
        rows: usize,
    },
    /// For filters of one channel, on CPUs, in NCHW: vectors along the rows.
    #[non_exhaustive]
    DepthwiseRows {
        /// Pixels in a vector.
        width: usize,
    },
    /// One work-item for each output. It takes any layer, and is slow.
    Direct,
}

impl Plan {
    /// The plan's name in a tuning file. Stored files depend on the spelling.
    pub(crate) fn code(&self) -> String {
        match self {
            Self::Tiles { tile, item, depth } => {
                format!("tiles {} {} {} {} {depth}", tile[0], tile[1], item[0], item[1])
            }
            Self::Matrix { tile: [pixels, filters], team, chunks, stages, split, instruction } => {
                format!("matrix {instruction} {pixels} {filters} {} {} {chunks} {stages} {split}", team[0], team[1])
            }
            Self::Warpgroups { tile: [pixels, filters], chunks, stages, patches, shares_patch, instruction } => {
                let shares = u8::from(*shares_patch);
                format!("warpgroups {instruction} {pixels} {filters} {chunks} {stages} {patches} {shares}")
            }
            Self::Vectors { width, vectors, pixels } => format!("vectors {width} {vectors} {pixels}"),
            Self::Pixels { width, vectors, filters } => format!("pixels {width} {vectors} {filters}"),
            Self::Dots { instruction, per_word, width, vectors, rows } => {
                format!("dots {instruction} {per_word} {width} {vectors} {rows}")
            }
            Self::NarrowGroups { width, vectors } => format!("groups {width} {vectors}"),
            Self::Winograd { width, vectors, is_fused: false } => format!("winograd {width} {vectors}"),
            Self::Winograd { width, vectors, is_fused: true } => format!("winograd {width} {vectors} fused"),
            Self::Depthwise { width, patch } => format!("depthwise {width} {} {}", patch[0], patch[1]),
            Self::DepthwiseDots { patch, instruction } => format!("depthwise {instruction} {} {}", patch[0], patch[1]),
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
            Self::Warpgroups { tile: [pixels, filters], chunks, stages, patches, shares_patch, instruction } => {
                let shared = if *shares_patch { " shared" } else { "" };
                write!(f, "{instruction} warpgroups of {pixels} x {filters} x {chunks}, ")?;
                write!(f, "{stages} stages, {patches}{shared} patches")
            }
            Self::Vectors { width, vectors, pixels } => write!(f, "{vectors} vectors of {width} x {pixels} pixels"),
            Self::Pixels { width, vectors, filters } => {
                write!(f, "{vectors} vectors of {width} pixels x {filters} filters")
            }
            Self::Dots { instruction, per_word, width, vectors, rows } => {
                write!(f, "{instruction} dot products of {per_word}, {rows} x {vectors} vectors of {width}")
            }
            Self::NarrowGroups { width, vectors } => write!(f, "narrow groups, {vectors} vectors of {width}"),
            Self::Winograd { width, vectors, is_fused } => {
                write!(f, "Winograd, {vectors} vectors of {width}{}", if *is_fused { ", fused" } else { "" })
            }
            Self::Depthwise { width, patch: [rows, columns] } => write!(f, "depthwise, {rows} x {columns} x {width}"),
            Self::DepthwiseDots { patch: [rows, columns], instruction } => {
                write!(f, "depthwise, {rows} x {columns} x 4, {instruction} dot products")
            }
            Self::DepthwisePlanes { width, rows } => write!(f, "depthwise, {rows} rows of {width} pixels"),
            Self::DepthwiseRows { width } => write!(f, "depthwise, rows in vectors of {width}"),
            Self::Direct => f.write_str("direct"),
        }
    }
}
