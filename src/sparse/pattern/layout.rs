//! What is known of a pattern's rows, and how a product takes them. `rows` and `slices` work these out.

use bytemuck::{Pod, Zeroable};

use crate::DeviceArray;
use crate::driver::DeviceStruct;

/// Rows in a slice: a multiple of the 32 bytes that GPUs fetch at once, for any value type.
pub(crate) const SLICE: usize = 32;

/// The rows of a pattern, which are short or long.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowLengths {
    /// A row with more entries than this is long.
    pub(super) limit: usize,
    pub(super) longest: usize,
    pub(crate) longest_short: usize,
    pub(crate) short_entries: usize,
    /// The same with the padding of slices that take the rows as they come.
    pub(crate) padded_entries: usize,
    /// A bit for each size of block that some row's length is no multiple of.
    pub(super) misfits: u32,
}

/// The most entries of a short row and, if those rows are in sliced ELL, its sort window and its size of block.
pub(crate) type Format = (usize, Option<[usize; 2]>);

pub(crate) struct RowLayout {
    pub(super) format: Format,
    /// The long rows by falling length, to within a factor of two, which balances the load of the work-groups.
    pub(crate) long_rows: Option<DeviceArray<u32>>,
    /// The number of long rows in each such class, and about the most entries that they have.
    pub(crate) classes: Vec<(usize, usize)>,
    /// The short rows, unless they stay in CSR.
    pub(crate) slices: Option<Slices>,
}

/// `Slice` of `cl/sparse/slice.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Slice([u32; 4]);

impl DeviceStruct for Slice {}

pub(crate) struct Slices {
    /// The row in each slot, or `None` if that is every row in order.
    pub(crate) order: Option<DeviceArray<u32>>,
    pub(crate) slots: usize,
    pub(crate) slices: DeviceArray<Slice>,
    pub(crate) indices: DeviceArray<u32>,
    /// The number of values, with padding.
    pub(crate) entries: usize,
}
