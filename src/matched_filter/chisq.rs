//! The power chi-squared: its bins, and its kernels.

use ndarray::ArrayView2;
use num_complex::{Complex32, Complex64};

use super::Trigger;
use super::loaded::Loaded;
use super::whitening::Noise;
use crate::driver::{Kernel, Source};
use crate::{Device, DeviceArray, Result, fft};

/// Triggers in one launch.
const TOGETHER: usize = 512;
/// The band is cut into pieces of at least this many frequencies, and into at most this many.
const SHORTEST_PIECE: usize = 2048;
const MOST_PIECES: usize = 64;

/// Each bin begins at the first frequency where the running power passes its share, as in PyCBC.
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

/// The caller's edges, held within the band.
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

/// What [`Chisq`] allocates.
pub(super) fn bytes(bins: usize) -> usize {
    if bins == 0 { 0 } else { TOGETHER * (8 * (MOST_PIECES + bins) + size_of::<Record>() + 4) }
}

/// `Trigger` of `cl/filter/chisq.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Record {
    row: u32,
    number: u32,
    index: u32,
    power: f32,
}
device_struct!(Record);

/// `Split` of `cl/filter/chisq.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Split {
    length: u32,
    band: u32,
    bins: u32,
    pieces: u32,
    piece_length: u32,
}
device_struct!(Split);

pub(super) struct Chisq {
    sum: Kernel,
    finish: Kernel,
    split: Split,
    records: DeviceArray<Record>,
    sums: DeviceArray<Complex32>,
    values: DeviceArray<f32>,
}

impl Chisq {
    /// The kernel has vectors if the transform's has.
    pub(super) fn new(device: &Device, loaded: &Loaded, transform: &fft::Plan) -> Result<Self> {
        let (group_size, width) = match *transform {
            fft::Plan::Groups { .. } => (device.properties().group_size(128), 1),
            fft::Plan::Vectors { width, .. } => (1, width),
        };
        let files = [
            cl_file!("common/vector.h"),
            cl_file!("common/elementary.h"),
            cl_file!("common/group.h"),
            cl_file!("fft/butterflies.h"),
            cl_file!("filter/chisq.cl"),
        ];
        let program =
            device.compile(&Source::built_in(&files).define("GROUP_SIZE", group_size).define("WIDTH", width))?;
        let (noise, bins) = (&loaded.noise, loaded.chisq_bins);
        let pieces = (noise.band.end / SHORTEST_PIECE).clamp(1, MOST_PIECES);
        let [length, band, piece_length] =
            [noise.length(), noise.row_length(), noise.band.end.div_ceil(pieces)].map(|size| size as u32);
        Ok(Self {
            sum: program.kernel("sum_bins", group_size)?,
            finish: program.loose_kernel("finish_chisq")?,
            split: Split { length, band, bins: bins as u32, pieces: pieces as u32, piece_length },
            records: DeviceArray::uninit(device, TOGETHER)?,
            sums: DeviceArray::uninit(device, TOGETHER * (pieces + bins))?,
            values: DeviceArray::uninit(device, TOGETHER)?,
        })
    }

    /// Gives the triggers their chi-squared. Row 0 of `templates` is template `first` of the bank.
    ///
    /// # Safety
    /// `templates` holds the triggers' templates, and `data` is a row long.
    pub(super) unsafe fn fill(
        &mut self,
        triggers: &mut [Trigger],
        (templates, first): (&DeviceArray<Complex32>, usize),
        data: &DeviceArray<Complex32>,
        loaded: &Loaded,
    ) -> Result<()> {
        let Self { sums, records, values, split, .. } = self;
        for triggers in triggers.chunks_mut(TOGETHER) {
            let record = |&Trigger { template, index, snr, .. }: &Trigger| Record {
                row: (template - first) as u32,
                number: template as u32,
                index: index as u32,
                power: snr.norm_sqr(),
            };
            records.memory_mut().write_at(0, &triggers.iter().map(record).collect::<Vec<_>>())?;
            let (count, edges) = (triggers.len(), &loaded.device_edges);
            // SAFETY: the caller's promise; edges lie within a row, and the arrays have room for these triggers.
            unsafe {
                self.sum.launch(
                    count * split.pieces as usize,
                    args![&mut *sums, &*records, templates, data, edges, *split],
                )?;
                self.finish.launch_items(count, args![&mut *values, &*sums, &*records, count as u32, edges, *split])?;
            }
            let mut found = vec![0.0; count];
            values.memory().read_at(0, &mut found)?;
            triggers.iter_mut().zip(found).for_each(|(trigger, chisq)| trigger.chisq = Some(chisq));
        }
        Ok(())
    }
}
