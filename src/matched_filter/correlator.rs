//! Filters a batch of templates on the device: it is transformed, scanned for peaks and clustered.
//! `cl/matched_filter/load_store.h` describes what the transform computes.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use num_complex::Complex32;

use super::rows::{Operands, Rows};
use crate::driver::{DeviceStruct, Kernel, Source};
use crate::fft::{self, Passes};
use crate::peaks::{self, Layout, Mode, POWER, SERIES, Selector};
use crate::{Device, DeviceArray, Properties, Result};

/// The samples that one work-item of `cl/matched_filter/bitmap.cl` scans.
const CHUNK: usize = 256;
/// The transform may round a power differently from the peak finder, so its threshold is lower by this factor.
const MARGIN: f64 = 0.9999;
/// Under this squared threshold the transform keeps every sample, since a device may flush the squares to zero.
const SMALLEST_SQUARE: f64 = 1e-30;

/// `Batch` of `cl/matched_filter/load_store.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct BatchArgument {
    first_template: u32,
    first_norm: u32,
    row_length: u32,
    start: u32,
    end: u32,
    words: u32,
    threshold: f32,
}

impl DeviceStruct for BatchArgument {}

/// A CPU gets work-groups of one, since its barriers are slow.
pub(super) fn group_size(device: &Properties) -> usize {
    if device.is_cpu() { 1 } else { device.group_size(128) }
}

pub(super) fn general_source(device: &Properties) -> Source {
    let (bitmap, whiten) = (cl_file!("matched_filter/bitmap.cl"), cl_file!("matched_filter/whiten.cl"));
    Source::built_in(&[cl_file!("common/group.h"), POWER, SERIES, bitmap, whiten])
        .define("GROUP_SIZE", group_size(device))
}

/// Checks a window and a range, and divides one SNR series of `length` samples into chunks.
pub(crate) fn series_layout(mode: Mode, length: usize, window: usize, range: Range<usize>) -> Result<Layout> {
    let peaks = peaks::Problem::new(mode, peaks::Shape::new(length, window).range(range))?;
    peaks.layout(peaks.chunk_length(CHUNK))
}

pub(crate) struct Correlator {
    passes: Passes<f32>,
    scan: Kernel,
    selector: Selector,
    /// The words in a row of `bitmap`.
    words: u32,
    /// A batch's SNR series, which are valid only where `bitmap` has a bit.
    series: DeviceArray<Complex32>,
    bitmap: DeviceArray<u32>,
    peaks: DeviceArray<u64>,
}

impl Correlator {
    /// The device memory for series with this layout: a fixed part, and a part for each template in a batch.
    pub(crate) fn bytes(length: usize, layout: Layout, transform: &fft::Plan) -> (usize, usize) {
        /// Covers the stages' twiddles and the initial list of triggers.
        const SMALL_ARRAYS_BYTES: usize = 248 << 10;
        let copies = if transform.passes(length).len() > 2 { 2 } else { 1 };
        let each = copies * 8 * length + 4 * length.div_ceil(32) + 8 * layout.chunks();
        (transform.table_bytes::<f32>(length) + SMALL_ARRAYS_BYTES, each)
    }

    /// For batches with up to the layout's rows and chunks.
    pub(crate) fn new(device: &Device, length: usize, layout: Layout, mode: Mode, plan: &fft::Plan) -> Result<Self> {
        let (rows, words) = (layout.rows as usize, length.div_ceil(32));
        Ok(Self {
            passes: Passes::new(device, length, rows, plan, cl_file!("matched_filter/load_store.h"))?,
            scan: device.compile(&general_source(device.properties()))?.loose_kernel("scan_bitmap")?,
            selector: Selector::new(device, mode, 1)?,
            words: words as u32,
            series: DeviceArray::uninit(device, rows * length)?,
            bitmap: DeviceArray::uninit(device, rows * words)?,
            peaks: DeviceArray::uninit(device, layout.chunks())?,
        })
    }

    /// Queues a batch's transform, which keeps the samples of the layout's range that may be above `threshold`.
    ///
    /// # Safety
    /// The batch is no larger than `new` was told, its rows and norms exist, and the data are at least a row long.
    pub(crate) unsafe fn start(
        &mut self,
        batch: (Rows<'_>, Operands<'_>),
        layout: Layout,
        threshold: f64,
    ) -> Result<()> {
        let square = if threshold.powi(2) < SMALLEST_SQUARE { 0.0 } else { (MARGIN * threshold.powi(2)) as f32 };
        self.bitmap.memory_mut().clear()?;
        // SAFETY: the caller's promise.
        unsafe { self.transform(batch, None, layout.range(), square) }
    }

    /// Queues a batch's transform, which stores every sample in `output`.
    ///
    /// # Safety
    /// As for `start`, and `output` holds the batch.
    pub(super) unsafe fn start_whole(
        &mut self,
        batch: (Rows<'_>, Operands<'_>),
        output: &mut DeviceArray<Complex32>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.transform(batch, Some(output), 0..0, -1.0) }
    }

    unsafe fn transform(
        &mut self,
        (rows, Operands { data, norms, first_norm }): (Rows<'_>, Operands<'_>),
        output: Option<&mut DeviceArray<Complex32>>,
        Range { start, end }: Range<u32>,
        threshold: f32,
    ) -> Result<()> {
        let [first_template, first_norm, row_length] =
            [rows.range.start, first_norm, rows.row_length].map(|n| n as u32);
        let batch = BatchArgument { first_template, first_norm, row_length, start, end, words: self.words, threshold };
        let (output, arguments) = (output.unwrap_or(&mut self.series), args![data, norms, &mut self.bitmap, batch]);
        // SAFETY: the callers' promise, and the bitmap has the batch's rows.
        unsafe { self.passes.launch(rows.range.len(), output.memory_mut(), rows.templates.memory(), arguments) }
    }

    /// The triggers of the last `start`, by row and index. `square` is the peak finder's squared threshold.
    ///
    /// # Safety
    /// `layout` has the batch's rows, the length that `new` was told, and no more chunks than the layout there.
    pub(crate) unsafe fn collect(&mut self, layout: Layout, square: u32) -> Result<Vec<peaks::Trigger>> {
        if layout.chunks() == 0 {
            return self.series.device().finish().map(|()| Vec::new());
        }
        let list = &mut self.selector.triggers.words;
        let arguments = args![&mut self.peaks, list, &mut self.series, &self.bitmap, self.words, layout, square];
        // SAFETY: the caller's promise.
        unsafe {
            self.scan.launch_items(layout.chunks(), arguments)?;
            self.selector.collect(layout, self.series.memory(), Some(&self.peaks), (None, square))
        }
    }
}
