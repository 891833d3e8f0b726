//! The power chi-squared: the edges of its bins, and the launch of `cl/matched_filter/chisq.cl`.

use bytemuck::{Pod, Zeroable};
use ndarray::ArrayView2;
use num_complex::{Complex32, Complex64};

use super::noise::Noise;
use super::rows::{Operands, Rows, summing_source};
use crate::driver::{DeviceStruct, Kernel};
use crate::{Device, DeviceArray, Result, fft, peaks};

/// One launch takes up to this many triggers, and up to this many bytes of partial sums.
const MOST_TRIGGERS: usize = 512;
const MOST_SUM_BYTES: usize = 16 << 20;
/// The words of a record in `cl/matched_filter/chisq.cl` that come before its edges.
const RECORD_HEAD: usize = 3;
/// A work-group sums one piece of the band. These bound the frequencies in a piece, and the number of pieces.
const SHORTEST_PIECE: usize = 2048;
const MOST_PIECES: usize = 64;

/// As in PyCBC, bin l begins at the first frequency where the cumulative power exceeds l / bins of the total.
pub(super) fn equal_power_edges(whitened: &[Complex64], noise: &Noise, bins: usize) -> Vec<u32> {
    if bins == 0 {
        return Vec::new();
    }
    let total: f64 = whitened.iter().map(Complex64::norm_sqr).sum();
    let (mut edges, mut running) = (Vec::new(), 0.0);
    for frequency in noise.band.clone() {
        running += whitened[frequency].norm_sqr();
        while edges.len() < bins && running > edges.len() as f64 * total / bins as f64 {
            edges.push(frequency as u32);
        }
    }
    edges.resize(bins + 1, noise.band.end as u32);
    edges
}

/// The caller's edges, clamped to the band.
pub(super) fn checked_edges(edges: ArrayView2<'_, usize>, templates: usize, noise: &Noise) -> Result<Vec<u32>> {
    ensure_input!(
        edges.nrows() == templates && edges.ncols() >= 2,
        "the chi-squared edges need a row of at least 2 for each of {templates} templates, but have shape {:?}",
        edges.shape()
    );
    for (template, row) in edges.rows().into_iter().enumerate() {
        ensure_input!(
            row.iter().chain([&noise.bins]).is_sorted(),
            "the chi-squared edges of template {template} must ascend within {} bins, but are {row}",
            noise.bins
        );
    }
    Ok(edges.iter().map(|&edge| edge.clamp(noise.band.start, noise.band.end) as u32).collect())
}

fn triggers_per_launch(bins: usize, max_allocation_bytes: usize) -> usize {
    (MOST_SUM_BYTES.min(max_allocation_bytes) / (8 * (MOST_PIECES + bins))).clamp(1, MOST_TRIGGERS)
}

/// The most device memory that [`Chisq`] allocates.
pub(super) fn bytes(bins: usize) -> usize {
    let each = 8 * (MOST_PIECES + bins) + 4 * (RECORD_HEAD + bins + 1) + 4;
    if bins == 0 { 0 } else { triggers_per_launch(bins, usize::MAX) * each }
}

/// `ChisqShape` of `cl/matched_filter/chisq.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct ChisqShape {
    length: u32,
    row_length: u32,
    first_row: u32,
    first_norm: u32,
    bins: u32,
    pieces: u32,
    piece_length: u32,
}

impl DeviceStruct for ChisqShape {}

pub(crate) struct Chisq {
    sum: Kernel,
    finish: Kernel,
    shape: ChisqShape,
    records: DeviceArray<u32>,
    sums: DeviceArray<Complex32>,
    values: DeviceArray<f32>,
}

impl Chisq {
    /// For series of `length` samples, and a band that ends at bin `end`.
    pub(crate) fn new(device: &Device, length: usize, end: usize, bins: usize, transform: &fft::Plan) -> Result<Self> {
        let (source, group_size) = summing_source(device.properties(), transform);
        let program = device
            .compile(&source.append(cl_file!("common/elementary.h")).append(cl_file!("matched_filter/chisq.cl")))?;
        let pieces = (end / SHORTEST_PIECE).clamp(1, MOST_PIECES);
        let [length, piece_length] = [length, end.div_ceil(pieces)].map(|size| size as u32);
        let most_triggers = triggers_per_launch(bins, device.properties().max_allocation_bytes as usize);
        Ok(Self {
            sum: program.kernel("sum_bins", group_size)?,
            finish: program.loose_kernel("finish_chisq")?,
            shape: ChisqShape { length, bins: bins as u32, pieces: pieces as u32, piece_length, ..Default::default() },
            records: DeviceArray::uninit(device, most_triggers * (RECORD_HEAD + bins + 1))?,
            sums: DeviceArray::uninit(device, most_triggers * (pieces + bins))?,
            values: DeviceArray::uninit(device, most_triggers)?,
        })
    }

    /// The chi-squared at each of a batch's triggers. `edges` appends those of a row.
    ///
    /// # Safety
    /// The triggers' rows and norms exist, the data are at least a row long, and the edges ascend within a row.
    pub(crate) unsafe fn at(
        &mut self,
        triggers: &[peaks::Trigger],
        (rows, Operands { data, norms, first_norm }): (Rows<'_>, Operands<'_>),
        edges: impl Fn(usize, &mut Vec<u32>),
    ) -> Result<Vec<f32>> {
        let Self { sums, records, values, .. } = self;
        let [row_length, first_row, first_norm] = [rows.row_length, rows.range.start, first_norm].map(|n| n as u32);
        let shape = ChisqShape { row_length, first_row, first_norm, ..self.shape };
        let (mut found, mut words, most) = (vec![0.0; triggers.len()], Vec::new(), values.len());
        for (triggers, found) in triggers.chunks(most).zip(found.chunks_mut(most)) {
            words.clear();
            for &peaks::Trigger { row, index, value } in triggers {
                words.extend([row as u32, index as u32, value.norm_sqr().to_bits()]);
                edges(row, &mut words);
            }
            records.memory_mut().write_at(0, &words)?;
            let (count, pieces) = (triggers.len(), shape.pieces as usize);
            // SAFETY: the caller's promise, and the arrays have room for these triggers.
            unsafe {
                self.sum.launch(count * pieces, args![&mut *sums, &*records, rows.templates, data, shape])?;
                self.finish.launch_items(count, args![&mut *values, &*sums, &*records, norms, count as u32, shape])?;
            }
            values.memory().read_at(0, found)?;
        }
        Ok(found)
    }
}
