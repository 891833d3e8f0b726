//! Builds and launches the passes of an inverse transform. `cl/fft/pass.h` explains the method and its terms.

use bytemuck::{Pod, Zeroable};
use num_complex::Complex;

use super::plan::{Plan, VECTOR_SPLIT};
use super::twiddles;
use crate::driver::{Argument, DeviceStruct, Kernel, Memory, Source, SourceFile};
use crate::{Device, DeviceArray, Real, Result};

/// The banks of a GPU's local memory, and the work-items whose loads coalesce.
const BANKS: usize = 32;

/// `PassShape` of `cl/fft/pass.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct PassShape {
    length: u32,
    points: u32,
    span: u32,
    rows: u32,
}

impl DeviceStruct for PassShape {}

struct Pass<T: Real> {
    kernel: Kernel,
    shape: PassShape,
    tile_columns: usize,
    stage_twiddles: DeviceArray<Complex<T>>,
    pass_twiddles: DeviceArray<Complex<T>>,
    /// Only `cl/fft/vectors.cl` has it.
    order: Option<DeviceArray<u32>>,
}

pub(crate) struct Passes<T: Real> {
    passes: Vec<Pass<T>>,
    /// Only the last pass works in place, so three or more need a second array.
    scratch: DeviceArray<Complex<T>>,
}

fn headers<T: Real>(load_store: SourceFile, is_first: bool, is_last: bool) -> Source {
    let files = [cl_file!("common/vector.h"), cl_file!("fft/butterflies.h"), cl_file!("fft/pass.h"), load_store];
    Source::built_in(&files).real::<T>().define("FIRST", is_first).define("LAST", is_last)
}

/// Adds the stages of the kernels for CPUs.
pub(super) fn with_stages(source: Source) -> Source {
    source.append(cl_file!("common/prefetch.h")).append(cl_file!("fft/stages.h"))
}

fn vector_source(headers: Source, longest: usize, width: usize, packs: usize) -> Source {
    let source = with_stages(headers).append(cl_file!("fft/vectors.cl")).define("SPLIT", VECTOR_SPLIT);
    source.define("LONGEST", longest).define("WIDTH", width).define("PACKS", packs)
}

/// The smallest program that shows whether the device can transform at all.
pub(super) fn general_source<T: Real>(load_store: SourceFile) -> Source {
    vector_source(headers::<T>(load_store, true, true), 8, 1, 1)
}

/// Builds `cl/fft/groups.cl` for tiles of up to `capacity` points. Also returns the columns in a tile.
fn group_kernel(
    device: &Device,
    headers: Source,
    shape: PassShape,
    radices: &[usize],
    capacity: usize,
) -> Result<(Kernel, usize)> {
    let (points, largest) = (shape.points as usize, radices.iter().copied().max().unwrap_or(1));
    let [usual_items, most_items] = [256, 512].map(|wanted| device.properties().group_size(wanted));
    // A single pass takes enough rows to fill a work-group. Other passes gain nothing from more columns than coalesce.
    let most_columns = if shape.points == shape.length {
        (usual_items * largest.max(8) / points).clamp(1, usual_items)
    } else {
        BANKS.min(usual_items)
    };
    let columns = 1 << (capacity / points).clamp(1, most_columns).ilog2();
    let items = (points / largest).min(if largest < 16 { usual_items } else { most_items } / columns);
    let values = radices.iter().map(|radix| (points / radix).div_ceil(items) * radix).max().unwrap_or(1);
    let pad_every = radices[0].max(16);
    // Each column begins in another bank. A single stage exchanges nothing.
    let pitch = (points + points / pad_every + 1).next_multiple_of(BANKS.min(points)) + (BANKS / columns).max(1);
    let mut source = headers
        .append(cl_file!("fft/groups.cl"))
        .define("WIDTH", 1)
        .define("LENGTH", shape.length)
        .define("POINTS", points)
        .define("SPAN", shape.span)
        .define("COLUMNS", columns)
        .define("ITEMS_PER_COLUMN", items)
        .define("VALUES", values)
        .define("STAGES", radices.len())
        .define("LAST_RADIX", radices[radices.len() - 1])
        .define("PITCH", if radices.len() == 1 { 1 } else { pitch })
        .define("PAD_EVERY", pad_every);
    for (stage, &radix) in radices.iter().enumerate() {
        let span: usize = radices[..stage].iter().product();
        source = source.define(format!("RADIX_{stage}"), radix).define(format!("SPAN_{stage}"), span);
    }
    if device.properties().has_async_copy() {
        // Left to itself, the compiler takes up to 255 registers, and too few loads are in flight.
        source = source.define("HAS_SM80", true).option("-cl-nv-maxrregcount=128");
    }
    Ok((device.compile(&source)?.kernel("transform_groups", columns * items)?, columns))
}

impl<T: Real> Passes<T> {
    /// For up to `rows` rows of a length that can be transformed. `io` is a `load_store.h`.
    pub(crate) fn new(device: &Device, length: usize, rows: usize, plan: &Plan, io: SourceFile) -> Result<Self> {
        plan.check()?;
        let (all_points, mut passes, mut span) = (plan.passes(length), Vec::new(), 1);
        for (number, &points) in all_points.iter().enumerate() {
            let shape = PassShape { length: length as u32, points: points as u32, span: span as u32, rows: 0 };
            let headers = headers::<T>(io.clone(), number == 0, number + 1 == all_points.len());
            let (radices, split) = (plan.radices(points), plan.split(points));
            let ((kernel, tile_columns), order) = match *plan {
                Plan::Groups { longest, columns, .. } => {
                    (group_kernel(device, headers, shape, &radices, longest * columns)?, None)
                }
                Plan::Vectors { longest, width, packs } => {
                    let fits = device.properties().is_cpu() || longest * width * packs <= 2048;
                    ensure_supported!(fits, "plan `{plan}` needs more private memory than a GPU has");
                    let order = DeviceArray::from_host(device, &twiddles::order(&radices))?;
                    let program = device.compile(&vector_source(headers, longest, width, packs))?;
                    ((program.kernel("transform_vectors", 1)?, width * packs), Some(order))
                }
            };
            let stage_twiddles = DeviceArray::from_host(device, &twiddles::stage_twiddles(&radices, order.is_none()))?;
            let pass_twiddles = DeviceArray::from_host(device, &twiddles::pass_twiddles(points, span, split))?;
            passes.push(Pass { kernel, shape, tile_columns, stage_twiddles, pass_twiddles, order });
            span *= points;
        }
        let scratch = DeviceArray::uninit(device, if passes.len() > 2 { rows.saturating_mul(length) } else { 0 })?;
        Ok(Self { passes, scratch })
    }

    /// Queues the passes. `io_arguments` match the `IO_PARAMETERS` of the `load_store.h`.
    ///
    /// # Safety
    /// `rows` is at most what `new` was given, `output` holds that many, and the loads and stores stay in their arrays.
    pub(crate) unsafe fn launch(
        &mut self,
        rows: usize,
        output: &mut Memory<Complex<T>>,
        input: &Memory<Complex<T>>,
        io_arguments: &[&dyn Argument],
    ) -> Result<()> {
        let count = self.passes.len();
        for (number, pass) in self.passes.iter_mut().enumerate() {
            // The last two passes write the output. Those before them alternate between it and the scratch array.
            let writes_output = number + 1 == count || (count - number).is_multiple_of(2);
            let scratch = self.scratch.memory_mut();
            let (target, other) = if writes_output { (&mut *output, &*scratch) } else { (scratch, &*output) };
            let source = if number == 0 { input } else { other };

            let shape = PassShape { rows: rows as u32, ..pass.shape };
            let columns = (shape.length / shape.points) as usize;
            // The batch has `runs` runs of `adjacent` columns, and no tile crosses from one run to the next.
            let (adjacent, runs) = match (count, number) {
                (1, _) => (rows, 1),
                (_, 0) => (columns, rows),
                _ => (shape.span as usize, rows * columns / shape.span as usize),
            };
            let tables = (&pass.stage_twiddles, &pass.pass_twiddles, pass.order.as_ref());
            let mut arguments: Vec<&dyn Argument> = vec![&target, &source, &tables.0, &tables.1];
            arguments.extend(tables.2.as_ref().map(|order| order as &dyn Argument));
            arguments.push(&shape);
            arguments.extend(io_arguments);
            // SAFETY: the caller's promise, and the work-groups cover each column of these rows once.
            unsafe { pass.kernel.launch(adjacent.div_ceil(pass.tile_columns) * runs, &arguments) }?;
        }
        Ok(())
    }
}
