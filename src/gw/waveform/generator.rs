//! The launch of `cl/gw/waveform.cl`, and its tables.

use ndarray::Ix2;
use num_complex::Complex32;
use rayon::prelude::*;

use super::coefficients::{Band, Coefficients, split};
use super::template::Template;
use crate::driver::{Kernel, Memory, Source, host_zeros, index_u32, with_largest_group};
use crate::{Device, DeviceArray, Properties, Result};

/// The bins in a block of the tables, which is the widest vector.
const BLOCK: usize = 16;
/// The tables in `cl/gw/waveform.cl`.
const TABLES: usize = 7;
/// A work-item works out the powers of its bins once for this many templates.
const TEMPLATES_PER_ITEM: usize = 8;
/// [`waveforms`] makes this many templates a launch.
const BATCH: usize = 4096;

/// Makes the templates' waveforms on the device: a row for each, with `bins` frequencies from 0 in steps of `delta_f`.
///
/// A waveform is the plus polarisation's strain of a face-on binary at 1 Mpc, which merges near time 0. It is zero
/// below `f_low` and above its [`Template::end_frequency`].
pub fn waveforms(
    device: &Device,
    templates: &[Template],
    delta_f: f64,
    bins: usize,
    f_low: f64,
) -> Result<DeviceArray<Complex32, Ix2>> {
    for (number, template) in templates.iter().enumerate() {
        template.check().map_err(|error| error.about(template.label(number)))?;
    }
    let mut rows = DeviceArray::uninit(device, (templates.len(), bins))?;
    let most = templates.len().min(BATCH);
    let mut generator = Generator::new(device, delta_f, f_low, bins, most, device.properties().is_cpu())?;
    for (batch, first) in templates.chunks(BATCH).zip((0..).step_by(BATCH)) {
        let mut coefficients = generator.coefficients(batch, first)?;
        for (own, template) in coefficients.iter_mut().zip(batch) {
            let amplitude = template.amplitude() as f32;
            own.scale = [amplitude, -amplitude];
        }
        generator.launch(&coefficients, rows.memory_mut(), first, bins)?;
    }
    Ok(rows)
}

/// How bins are shared among work-items.
#[derive(Clone, Copy)]
struct Shape {
    group_size: usize,
    /// A work-item takes `steps` vectors of `width` bins.
    width: usize,
    steps: usize,
}

impl Shape {
    fn new(device: &Properties, for_cpu: bool) -> Self {
        if for_cpu {
            Self { group_size: 1, width: device.vector_width::<f32>(), steps: 128 }
        } else {
            Self { group_size: device.group_size(256), width: 1, steps: 1 }
        }
    }

    fn source(self) -> Source {
        let files = [
            cl_file!("common/vector.h"),
            cl_file!("common/elementary.h"),
            cl_file!("common/product_error.h"),
            cl_file!("common/turns.h"),
            cl_file!("gw/pairs.h"),
            cl_file!("gw/waveform.cl"),
        ];
        Source::built_in(&files)
            .define("WIDTH", self.width)
            .define("STEPS", self.steps)
            .define("TEMPLATES_PER_ITEM", TEMPLATES_PER_ITEM)
    }
}

/// The program that [`Generator`] compiles on this kind of device.
pub(crate) fn general_source(device: &Properties) -> Source {
    Shape::new(device, device.is_cpu()).source()
}

/// Makes batches of templates at one set of frequencies. A template's values do not depend on its batch.
pub(crate) struct Generator {
    kernel: Kernel,
    shape: Shape,
    band: Band,
    tables: DeviceArray<f32>,
    coefficients: DeviceArray<Coefficients>,
}

impl Generator {
    /// For the bins from that of `f_low` up to `end`, and up to `most` templates a call.
    pub(crate) fn new(
        device: &Device,
        delta_f: f64,
        f_low: f64,
        end: usize,
        most: usize,
        for_cpu: bool,
    ) -> Result<Self> {
        // Within these limits f^(-7/6) is a normal float.
        ensure_input!((1e-15..=1e15).contains(&delta_f), "delta_f must be from 1e-15 to 1e15 Hz, but is {delta_f:?}");
        ensure_input!(
            (1.0..end as f64).contains(&(f_low / delta_f)),
            "the low frequency cutoff must be at least one bin, {delta_f} Hz, and below the end of the {end} bins, \
             {} Hz, but is {f_low:?}",
            end as f64 * delta_f
        );
        index_u32(end.saturating_add(2 * BLOCK), "the number of frequency bins")?;
        let (band, shape) = (Band { delta_f, f_low, end }, Shape::new(device.properties(), for_cpu));
        let program = device.compile(&shape.source())?;
        Ok(Self {
            kernel: with_largest_group(shape.group_size, |size| program.kernel("waveforms", size))?,
            shape,
            band,
            tables: DeviceArray::from_host(device, &tables(band)?)?,
            coefficients: DeviceArray::uninit(device, most)?,
        })
    }

    /// Queues work that writes a row for each template: its conjugate waveform over its [`Template::amplitude`]. The
    /// templates have passed [`Template::check`], and errors number them from `first`.
    pub(crate) fn fill(
        &mut self,
        templates: &[Template],
        first: usize,
        rows: &mut DeviceArray<Complex32>,
        row_length: usize,
    ) -> Result<()> {
        self.launch(&self.coefficients(templates, first)?, rows.memory_mut(), 0, row_length)
    }

    /// Errors number the templates from `first`.
    fn coefficients(&self, templates: &[Template], first: usize) -> Result<Vec<Coefficients>> {
        let mut all = Vec::with_capacity(templates.len());
        for (template, number) in templates.iter().zip(first..) {
            all.push(Coefficients::new(template, self.band).map_err(|error| error.about(template.label(number)))?);
        }
        Ok(all)
    }

    fn launch(
        &mut self,
        coefficients: &[Coefficients],
        rows: &mut Memory<Complex32>,
        first_row: usize,
        row_length: usize,
    ) -> Result<()> {
        let (count, room) = (coefficients.len(), rows.len());
        ensure_input!(
            (first_row + count).checked_mul(row_length).is_some_and(|needed| needed <= room),
            "{} rows of {row_length} bins do not fit in {room} elements",
            first_row + count
        );
        if count == 0 || row_length == 0 {
            return Ok(());
        }
        self.coefficients.memory_mut().write_at(0, coefficients)?;
        let bins_per_group = self.kernel.group_size() * self.shape.width * self.shape.steps;
        let groups = (row_length.div_ceil(bins_per_group), count.div_ceil(TEMPLATES_PER_ITEM));
        let (start, row_length) = ((first_row * row_length) as u64, index_u32(row_length, "a waveform's length")?);
        let pitch = (self.tables.len() / TABLES) as u32;
        // SAFETY: the rows fit, the coefficients were just written, and the kernel keeps within the tables.
        unsafe {
            self.kernel
                .launch(groups, args![rows, start, row_length, &self.coefficients, count as u32, &self.tables, pitch])
        }
    }
}

/// The tables of `cl/gw/waveform.cl`, one after another. Each has a block to spare.
fn tables(Band { delta_f, end, .. }: Band) -> Result<Vec<f32>> {
    let pitch = end.next_multiple_of(BLOCK) + BLOCK;
    let mut values = host_zeros(TABLES * pitch, "the waveforms' tables")?;
    let (pairs, amplitudes) = values.split_at_mut((TABLES - 1) * pitch);
    let functions: [fn(f64) -> f64; 3] = [|k| k.cbrt().recip(), f64::ln, |k| (k * k.sqrt()).sqrt()];
    // No waveform has bin 0, where most of these are infinite.
    for (pair, function) in pairs.chunks_mut(2 * pitch).zip(functions) {
        let (highs, lows) = pair.split_at_mut(pitch);
        let entries = highs.par_iter_mut().zip(lows).enumerate().skip(1);
        entries.for_each(|(k, (high, low))| [*high, *low] = split(function(k as f64)));
    }
    let entries = amplitudes.par_iter_mut().enumerate().skip(1);
    entries.for_each(|(k, amplitude)| *amplitude = (k as f64 * delta_f).powf(-7.0 / 6.0) as f32);
    Ok(values)
}
