//! A transform's kernels and tables.

use bytemuck::{Pod, Zeroable};
use num_complex::Complex;

use super::plan::{Plan, VECTOR_SPLIT};
use super::twiddles;
use crate::driver::{Argument, DeviceStruct, Kernel, Memory, Source, SourceFile};
use crate::{Device, DeviceArray, Properties, Real, Result};

const BANKS: usize = 32;

/// `Pass` of `cl/fft/pass.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Geometry {
    length: u32,
    points: u32,
    done: u32,
    rows: u32,
}

impl DeviceStruct for Geometry {}

struct Pass<T: Real> {
    kernel: Kernel,
    geometry: Geometry,
    /// The columns in a work-group.
    together: usize,
    stage_twiddles: DeviceArray<Complex<T>>,
    pass_twiddles: DeviceArray<Complex<T>>,
    /// For the kernel with vectors.
    order: Option<DeviceArray<u32>>,
}

/// The inverse transform between two ends, which `cl/fft/pass.h` describes.
pub(crate) struct Passes<T: Real> {
    passes: Vec<Pass<T>>,
    /// Only the last pass works in place, so three or more need a second array.
    scratch: DeviceArray<Complex<T>>,
}

fn source<T: Real>(ends: SourceFile, kernel: SourceFile, is_first: bool, is_last: bool) -> Source {
    Source::built_in(&[
        cl_file!("common/vector.h"),
        cl_file!("fft/butterflies.h"),
        cl_file!("fft/pass.h"),
        ends,
        kernel,
    ])
    .real::<T>()
    .define("FIRST", is_first)
    .define("LAST", is_last)
}

fn vector_source(source: Source, longest: usize, width: usize, packs: usize) -> Source {
    source.define("LONGEST", longest).define("WIDTH", width).define("PACKS", packs).define("SPLIT", VECTOR_SPLIT)
}

/// The least program that shows whether the device can transform at all.
pub(super) fn general_source<T: Real>(ends: SourceFile) -> Source {
    vector_source(source::<T>(ends, cl_file!("fft/vectors.cl"), true, true), 8, 1, 1)
}

/// The defines of `cl/fft/groups.cl`, the columns in a work-group and the work-items on each.
fn group_source(
    source: Source,
    device: &Properties,
    Geometry { length, points, done, .. }: Geometry,
    radices: &[usize],
    room: usize,
) -> (Source, usize, usize) {
    let (points, largest, most_items) =
        (points as usize, radices.iter().copied().max().unwrap_or(1), device.group_size(512));
    let usual_items = most_items.min(256);
    // Short columns go in larger numbers, but only rows in more than are read side by side to any gain.
    let most_columns = if points == length as usize {
        (usual_items * largest.max(8) / points).clamp(1, usual_items)
    } else {
        BANKS.min(usual_items)
    };
    let columns = 1 << (room / points).clamp(1, most_columns).ilog2();
    let team = (points / largest).min(if largest < 16 { usual_items } else { most_items } / columns);
    let values = radices.iter().map(|radix| (points / radix).div_ceil(team) * radix).max().unwrap_or(1);
    let padded_every = radices[0].max(16);
    let pitch = if radices.len() == 1 {
        1
    } else {
        (points + points / padded_every + 1).next_multiple_of(BANKS.min(points)) + (BANKS / columns).max(1)
    };
    let source =
        (0..).zip(radices).fold(source, |source, (stage, &radix)| source.define(format!("RADIX_{stage}"), radix));
    let source = [
        ("WIDTH", 1),
        ("LENGTH", length as usize),
        ("POINTS", points),
        ("DONE", done as usize),
        ("COLUMNS", columns),
        ("TEAM", team),
        ("STAGES", radices.len()),
        ("LAST_RADIX", radices[radices.len() - 1]),
        ("VALUES", values),
        ("PADDED_EVERY", padded_every),
        ("PITCH", pitch),
    ]
    .into_iter()
    .fold(source, |source, (name, value)| source.define(name, value));
    (source, columns, team)
}

impl<T: Real> Passes<T> {
    /// For up to `rows` rows of a length that can be transformed.
    pub(crate) fn new(device: &Device, length: usize, rows: usize, plan: &Plan, ends: SourceFile) -> Result<Self> {
        plan.check()?;
        if let Plan::Vectors { longest, width, packs } = *plan {
            let fits = device.properties().is_cpu() || longest * width * packs <= 2048;
            ensure_supported!(fits, "plan `{plan}` needs more private memory than a GPU has");
        }
        let (lengths, mut passes, mut done) = (plan.passes(length), Vec::new(), 1);
        for (number, &points) in lengths.iter().enumerate() {
            let geometry = Geometry { length: length as u32, points: points as u32, done: done as u32, rows: 0 };
            let source = |kernel| source::<T>(ends.clone(), kernel, number == 0, number + 1 == lengths.len());
            let (radices, split) = (plan.radices(points), plan.split(points));
            let (kernel, together, order) = match *plan {
                Plan::Groups { longest, columns, .. } => {
                    let (source, columns, team) = group_source(
                        source(cl_file!("fft/groups.cl")),
                        device.properties(),
                        geometry,
                        &radices,
                        longest * columns,
                    );
                    (device.compile(&source)?.kernel("transform_groups", columns * team)?, columns, None)
                }
                Plan::Vectors { longest, width, packs } => {
                    let source = vector_source(source(cl_file!("fft/vectors.cl")), longest, width, packs);
                    let order = DeviceArray::from_host(device, &twiddles::order(&radices))?;
                    (device.compile(&source)?.kernel("transform_vectors", 1)?, width * packs, Some(order))
                }
            };
            passes.push(Pass {
                kernel,
                geometry,
                together,
                stage_twiddles: DeviceArray::from_host(device, &twiddles::of_stages(&radices, order.is_none()))?,
                pass_twiddles: DeviceArray::from_host(device, &twiddles::of_pass(points, done, split))?,
                order,
            });
            done *= points;
        }
        let scratch = DeviceArray::uninit(device, if passes.len() > 2 { rows.saturating_mul(length) } else { 0 })?;
        Ok(Self { passes, scratch })
    }

    /// Queues the passes. `ends` are the arguments of `END_PARAMETERS`.
    ///
    /// # Safety
    /// `rows` is at most what `new` was given, `output` holds that many, and the ends stay within their arrays.
    pub(crate) unsafe fn launch(
        &mut self,
        rows: usize,
        output: &mut Memory<Complex<T>>,
        input: &Memory<Complex<T>>,
        ends: &[&dyn Argument],
    ) -> Result<()> {
        let count = self.passes.len();
        for (number, pass) in self.passes.iter_mut().enumerate() {
            // The last two passes write the output, and those before them take turns.
            let writes_output = number + 1 == count || (count - number).is_multiple_of(2);
            let scratch = self.scratch.memory_mut();
            let (target, other) = if writes_output { (&mut *output, &*scratch) } else { (scratch, &*output) };
            let source = if number == 0 { input } else { other };

            let geometry = Geometry { rows: rows as u32, ..pass.geometry };
            let columns = (geometry.length / geometry.points) as usize;
            let (neighbours, sets) = match (count, number) {
                (1, _) => (rows, 1),
                (_, 0) => (columns, rows),
                _ => (geometry.done as usize, rows * columns / geometry.done as usize),
            };
            let (stage_twiddles, pass_twiddles, order) =
                (&pass.stage_twiddles, &pass.pass_twiddles, pass.order.as_ref());
            let mut arguments: Vec<&dyn Argument> = vec![&target, &source, &stage_twiddles, &pass_twiddles];
            arguments.extend(order.as_ref().map(|order| order as &dyn Argument));
            arguments.push(&geometry);
            arguments.extend(ends);
            // SAFETY: the caller's promise, and the work-groups cover each column of these rows once.
            unsafe { pass.kernel.launch(neighbours.div_ceil(pass.together) * sets, &arguments) }?;
        }
        Ok(())
    }
}
