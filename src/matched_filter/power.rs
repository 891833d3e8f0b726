//! Launches `cl/matched_filter/power.cl`, which measures templates on the device against a PSD.

use bytemuck::{Pod, Zeroable};

use super::rows::{Rows, summing_source};
use crate::driver::{DeviceStruct, Kernel};
use crate::{Device, DeviceArray, Result, fft};

const PIECE: usize = 1024;
/// One launch's partial sums and results take up to this many bytes.
const MOST_BYTES: usize = 16 << 20;
/// Below this power, the squares of a template's bins may underflow.
pub(crate) const SMALLEST_POWER: f64 = 1e-24;

/// `PowerShape` of `cl/matched_filter/power.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct PowerShape {
    first_row: u32,
    rows: u32,
    row_length: u32,
    pieces: u32,
    bins: u32,
    scale: f32,
}

impl DeviceStruct for PowerShape {}

/// The powers of some templates, and the edges of their chi-squared bins.
#[derive(Default)]
pub(crate) struct Measured {
    pub(crate) powers: Vec<f64>,
    /// One more for each template than there are bins, or none without a chi-squared.
    pub(crate) edges: Vec<u32>,
}

pub(crate) struct PowerSums {
    sum: Kernel,
    find_edges: Kernel,
    bins: usize,
    sums: DeviceArray<f32>,
    results: DeviceArray<u32>,
}

fn bytes_per_row(row_length: usize, bins: usize) -> usize {
    4 * (row_length.div_ceil(PIECE) + bins + 1)
}

impl PowerSums {
    /// The most device memory that `new` allocates.
    pub(crate) fn bytes(rows: usize, row_length: usize, bins: usize) -> usize {
        let each = bytes_per_row(row_length, bins);
        each * rows.clamp(1, (MOST_BYTES / each).max(1))
    }

    /// For any number of rows of up to `row_length`. `rows` is the usual number.
    pub(crate) fn new(device: &Device, rows: usize, row_length: usize, bins: usize, plan: &fft::Plan) -> Result<Self> {
        let (source, group_size) = summing_source(device.properties(), plan);
        let source = source.append(cl_file!("common/product_error.h")).append(cl_file!("common/compensated.h"));
        let program = device.compile(&source.append(cl_file!("matched_filter/power.cl")).define("PIECE", PIECE))?;
        let bytes = Self::bytes(rows, row_length, bins).min(device.properties().max_allocation_bytes as usize);
        let rows = (bytes / bytes_per_row(row_length, bins)).max(1);
        Ok(Self {
            sum: program.kernel("sum_power", group_size)?,
            find_edges: program.loose_kernel("find_edges")?,
            bins,
            sums: DeviceArray::uninit(device, rows * row_length.div_ceil(PIECE))?,
            results: DeviceArray::uninit(device, rows * (bins + 1))?,
        })
    }

    /// Appends the sum of |scale template gains|^2 for each row, and its edges, of which the last is `end`.
    ///
    /// # Safety
    /// The rows exist and are no longer than `new` was told, and `gains` is at least a row long.
    pub(crate) unsafe fn measure(
        &mut self,
        Rows { templates, row_length, range }: Rows<'_>,
        (gains, scale): (&DeviceArray<f32>, f32),
        end: usize,
        measured: &mut Measured,
    ) -> Result<()> {
        let Self { sums, results, bins, .. } = self;
        let (most, pieces) = (results.len() / (*bins + 1), row_length.div_ceil(PIECE));
        for first_row in range.clone().step_by(most) {
            let count = most.min(range.end - first_row);
            let [first_row, rows, row_length, pieces, bins] =
                [first_row, count, row_length, pieces, *bins].map(|size| size as u32);
            let shape = PowerShape { first_row, rows, row_length, pieces, bins, scale };
            let mut found = vec![0; count * (bins as usize + 1)];
            // SAFETY: the caller's promise, and the arrays have room for this many rows.
            unsafe {
                self.sum.launch(count * pieces as usize, args![&mut *sums, templates, gains, shape])?;
                self.find_edges.launch_items(found.len(), args![&mut *results, &*sums, templates, gains, shape])?;
            }
            results.memory().read_at(0, &mut found)?;
            for row in found.chunks(bins as usize + 1) {
                let (starts, total) = row.split_at(bins as usize);
                measured.powers.push(f32::from_bits(total[0]).into());
                if bins > 0 {
                    measured.edges.extend(starts.iter().chain([&u32::MAX]).map(|&edge| edge.min(end as u32)));
                }
            }
        }
        Ok(())
    }
}
