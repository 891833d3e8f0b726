//! The power chi-squared: the edges of its bins, and the launch of `cl/matched_filter/chisq.cl`.

use bytemuck::{Pod, Zeroable};
use ndarray::ArrayView2;
use num_complex::{Complex32, Complex64};

use super::noise::Noise;
use super::trigger::Trigger;
use crate::driver::{DeviceStruct, Kernel, Source};
use crate::{Device, DeviceArray, Result, fft};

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
    bins: u32,
    pieces: u32,
    piece_length: u32,
}

impl DeviceStruct for ChisqShape {}

pub(super) struct Chisq {
    sum: Kernel,
    finish: Kernel,
    shape: ChisqShape,
    records: DeviceArray<u32>,
    sums: DeviceArray<Complex32>,
    values: DeviceArray<f32>,
}

impl Chisq {
    /// The kernel is shaped for the same kind of device as the transform.
    pub(super) fn new(device: &Device, noise: &Noise, bins: usize, transform: &fft::Plan) -> Result<Self> {
        let (group_size, width) = match *transform {
            fft::Plan::Groups { .. } => (device.properties().group_size(128), 1),
            fft::Plan::Vectors { width, .. } => (1, width),
        };
        let files = [
            cl_file!("common/vector.h"),
            cl_file!("common/elementary.h"),
            cl_file!("common/group.h"),
            cl_file!("fft/butterflies.h"),
            cl_file!("matched_filter/chisq.cl"),
        ];
        let program =
            device.compile(&Source::built_in(&files).define("GROUP_SIZE", group_size).define("WIDTH", width))?;
        let pieces = (noise.band.end / SHORTEST_PIECE).clamp(1, MOST_PIECES);
        let [length, row_length, piece_length] =
            [noise.length(), noise.row_length(), noise.band.end.div_ceil(pieces)].map(|size| size as u32);
        let most_triggers = triggers_per_launch(bins, device.properties().max_allocation_bytes as usize);
        Ok(Self {
            sum: program.kernel("sum_bins", group_size)?,
            finish: program.loose_kernel("finish_chisq")?,
            shape: ChisqShape { length, row_length, bins: bins as u32, pieces: pieces as u32, piece_length },
            records: DeviceArray::uninit(device, most_triggers * (RECORD_HEAD + bins + 1))?,
            sums: DeviceArray::uninit(device, most_triggers * (pieces + bins))?,
            values: DeviceArray::uninit(device, most_triggers)?,
        })
    }

    /// Sets each trigger's chi-squared. Row 0 of `templates` is template `first`, and `edges` are the whole bank's.
    ///
    /// # Safety
    /// `templates` holds the triggers' templates, `data` is a row long, and the edges lie within a row.
    pub(super) unsafe fn fill(
        &mut self,
        triggers: &mut [Trigger],
        (templates, first): (&DeviceArray<Complex32>, usize),
        data: &DeviceArray<Complex32>,
        edges: &[u32],
    ) -> Result<()> {
        let Self { sums, records, values, shape, .. } = self;
        let edge_count = shape.bins as usize + 1;
        for triggers in triggers.chunks_mut(values.len()) {
            let mut words = Vec::with_capacity(triggers.len() * (RECORD_HEAD + edge_count));
            for &Trigger { template, index, snr, .. } in triggers.iter() {
                words.extend([(template - first) as u32, index as u32, snr.norm_sqr().to_bits()]);
                words.extend(&edges[template * edge_count..][..edge_count]);
            }
            records.memory_mut().write_at(0, &words)?;
            let count = triggers.len();
            // SAFETY: the caller's promise, and the arrays have room for these triggers.
            unsafe {
                self.sum
                    .launch(count * shape.pieces as usize, args![&mut *sums, &*records, templates, data, *shape])?;
                self.finish.launch_items(count, args![&mut *values, &*sums, &*records, count as u32, *shape])?;
            }
            let mut found = vec![0.0; count];
            values.memory().read_at(0, &mut found)?;
            triggers.iter_mut().zip(found).for_each(|(trigger, chisq)| trigger.chisq = Some(chisq));
        }
        Ok(())
    }
}
