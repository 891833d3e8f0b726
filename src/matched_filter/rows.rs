//! A batch of templates on the device, and the start of the programs that sum over their frequencies.

use std::ops::Range;

use num_complex::Complex32;

use crate::driver::Source;
use crate::{DeviceArray, Properties, fft};

/// Rows are padded to a multiple of this, so that each begins on a cache line.
pub(crate) const ROW_ALIGNMENT: usize = 16;

/// Conjugated templates, one in each row. A row ends with at least one zero.
#[derive(Clone)]
pub(crate) struct Rows<'a> {
    pub(crate) templates: &'a DeviceArray<Complex32>,
    pub(crate) row_length: usize,
    /// The batch's rows.
    pub(crate) range: Range<usize>,
}

/// What a batch is correlated with. A template's SNR is its norm times the inverse transform of its row times `data`.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    pub(crate) data: &'a DeviceArray<Complex32>,
    pub(crate) norms: &'a DeviceArray<f32>,
    /// The index of the batch's first norm.
    pub(crate) first_norm: usize,
}

/// The headers and defines of a kernel for the same kind of device as the transform, and the size of its work-groups.
pub(super) fn summing_source(device: &Properties, transform: &fft::Plan) -> (Source, usize) {
    let (group_size, width) = match *transform {
        fft::Plan::Groups { .. } => (device.group_size(128), 1),
        fft::Plan::Vectors { width, .. } => (1, width),
    };
    let files = [cl_file!("common/vector.h"), cl_file!("common/group.h"), cl_file!("fft/butterflies.h")];
    (Source::built_in(&files).define("GROUP_SIZE", group_size).define("WIDTH", width), group_size)
}
