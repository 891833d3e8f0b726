//! The transform of any length, of real series too, with a scale factor. `cl/fft/dft.cl` has the method.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use ndarray::{Dimension, IxDyn};
use num_complex::Complex;

use super::algorithm::LOAD_STORE;
use super::lengths::{LONGEST, next_length};
use super::passes::{Passes, general_source};
use super::plan::{Plan, candidates};
use super::settings::{Direction, Shape};
use super::twiddles;
use crate::base::{Permit, no_operand};
use crate::driver::{AnyInput, DeviceStruct, Kernel, Memory, Sealed, Source, Staging, index_u32, with_largest_group};
use crate::{Algorithm, ArrayInput, Base, Device, DeviceArray, DeviceView, Element, Pinned, Properties, Real, Result};

/// The discrete Fourier transform in precision `T`, with the forms and the lengths that NumPy has. It is pinned to a
/// [`Shape`], whose length is that of the series in time.
///
/// It adds up to two passes over memory to an [`Fft`](super::settings::Fft). A length with a prime factor above 7 takes
/// two transforms of twice the length, and is at most 2^23.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Dft<T: Real = f32>(PhantomData<T>);

impl<T: Real> Dft<T> {
    /// The transform, which has no settings.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T: Real> Base<Pinned<Dft<T>>> {
    /// Transforms complex series, and multiplies the result by `scale`.
    pub fn run<'a, D: Dimension + 'a>(
        &mut self,
        input: impl Into<ArrayInput<'a, Complex<T>, D>>,
        direction: Direction,
        scale: f64,
    ) -> Result<DeviceView<'_, Complex<T>, IxDyn>> {
        self.launch((input.into().into_dyn(), direction, scale))
    }

    /// The forward transform of real series, times `scale`: the first N / 2 + 1 bins of each.
    pub fn real_to_complex<'a, D: Dimension + 'a>(
        &mut self,
        input: impl Into<ArrayInput<'a, T, D>>,
        scale: f64,
    ) -> Result<DeviceView<'_, Complex<T>, IxDyn>> {
        let Workspace { steps, real_staging, .. } = &mut self.state.workspace;
        let input = real_staging.on_device(input.into(), &steps.axes(steps.length()), "the input")?;
        steps.load(Load::RealSeries, &input, Direction::Forward)?;
        steps.transform(None)?;
        steps.store(Direction::Forward, scale, steps.length() / 2 + 1)
    }

    /// The inverse transform of the first N / 2 + 1 bins of real series, times `scale`.
    pub fn complex_to_real<'a, D: Dimension + 'a>(
        &mut self,
        input: impl Into<ArrayInput<'a, Complex<T>, D>>,
        scale: f64,
    ) -> Result<DeviceView<'_, T, IxDyn>> {
        let Workspace { steps, staging, real_output, .. } = &mut self.state.workspace;
        let input = staging.on_device(input.into(), &steps.axes(steps.length() / 2 + 1), "the input")?;
        steps.load(Load::HalfSpectrum, &input, Direction::Inverse)?;
        steps.transform(None)?;
        let Steps { store_real, work: [transformed, _], chirp, sizes, run, .. } = steps;
        let arguments = args![&mut *real_output, &*transformed, chirp.as_ref(), *sizes, T::one(), T::from_f64(scale)];
        // SAFETY: the arrays have these sizes.
        unsafe { store_real.launch_items(sizes.items(sizes.length, *run), arguments) }?;
        Ok(real_output.view())
    }
}

/// `Sizes` of `cl/fft/dft.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Sizes {
    rows: u32,
    length: u32,
    padded: u32,
    kept: u32,
}

impl DeviceStruct for Sizes {}

impl Sizes {
    /// The work-items for rows of `width`, if each takes `run` elements.
    fn items(self, width: u32, run: usize) -> usize {
        (self.rows as usize * width as usize).div_ceil(run)
    }
}

/// In the order of `Steps::loads`.
#[derive(Clone, Copy)]
enum Load {
    Series,
    RealSeries,
    HalfSpectrum,
}

pub struct Workspace<T: Real> {
    steps: Steps<T>,
    real_output: DeviceArray<T, IxDyn>,
    staging: Staging<Complex<T>>,
    real_staging: Staging<T>,
}

struct Steps<T: Real> {
    shape: Shape,
    sizes: Sizes,
    run: usize,
    passes: Passes<T>,
    /// Each step reads the first, and writes the second. Then they change places.
    work: [DeviceArray<Complex<T>>; 2],
    /// These two are Bluestein's.
    chirp: Option<DeviceArray<Complex<T>>>,
    response: Option<DeviceArray<Complex<T>>>,
    loads: [Kernel; 3],
    apply_response: Kernel,
    store: Kernel,
    store_real: Kernel,
}

impl<T: Real> Steps<T> {
    fn new(device: &Device, shape: Shape, plan: &Plan) -> Result<Self> {
        let (rows, length, padded) = (shape.rows.unwrap_or(1), shape.length, padded_length(shape.length)?);
        let is_cpu = device.properties().is_cpu();
        let (run, group_size) = if is_cpu { (8192, 1) } else { (1, device.properties().group_size(256)) };
        let program = device.compile(&Source::built_in(&[cl_file!("fft/dft.cl")]).real::<T>().define("RUN", run))?;
        let kernel = |name| with_largest_group(group_size, |size| program.kernel(name, size));
        let work = || DeviceArray::uninit(device, rows.saturating_mul(padded));
        let mut passes = Passes::new(device, padded, rows.max(1), plan, LOAD_STORE)?;

        let (mut chirp, mut response) = (None, None);
        if padded != length {
            let values = twiddles::chirp::<T>(length);
            // The conjugate chirp at the offsets from 1 - N to N - 1, wrapped round.
            let at = |n: usize| values.get(n.min(padded - n)).map_or(Complex::default(), Complex::conj);
            let taps: Vec<_> = (0..padded).map(|n| at(n).unscale(T::from_f64(padded as f64))).collect();
            let (taps, mut spectrum) = (DeviceArray::from_host(device, &taps)?, DeviceArray::uninit(device, padded)?);
            // SAFETY: both arrays hold one row.
            unsafe { passes.launch(1, spectrum.memory_mut(), taps.memory(), args![T::one()]) }?;
            (chirp, response) = (Some(DeviceArray::from_host(device, &values)?), Some(spectrum));
        }
        Ok(Self {
            shape,
            sizes: Sizes { rows: rows as u32, length: length as u32, padded: padded as u32, kept: length as u32 },
            run,
            passes,
            work: [work()?, work()?],
            chirp,
            response,
            loads: [kernel("load_series")?, kernel("load_real_series")?, kernel("load_half_spectrum")?],
            apply_response: kernel("apply_response")?,
            store: kernel("store_series")?,
            store_real: kernel("store_real_series")?,
        })
    }

    fn length(&self) -> usize {
        self.shape.length
    }

    fn axes(&self, width: usize) -> Vec<usize> {
        self.shape.rows.into_iter().chain([width]).collect()
    }

    fn load<X: Element>(&mut self, load: Load, input: &Memory<X>, direction: Direction) -> Result<()> {
        let arguments = args![&mut self.work[0], input, self.chirp.as_ref(), self.sizes, direction.sign::<T>()];
        // SAFETY: the caller has checked that the input has the rows that this load reads.
        unsafe { self.loads[load as usize].launch_items(self.sizes.items(self.sizes.padded, self.run), arguments) }
    }

    /// The inverse transform of the work array. With `direct`, it is instead that transform of that array.
    fn transform(&mut self, direct: Option<(&Memory<Complex<T>>, Direction)>) -> Result<()> {
        let (rows, [source, target]) = (self.sizes.rows as usize, &mut self.work);
        let (input, direction) = direct.unwrap_or((source.memory(), Direction::Inverse));
        // SAFETY: all arrays have these rows of the padded length, and the response has one.
        unsafe {
            self.passes.launch(rows, target.memory_mut(), input, args![direction.sign::<T>()])?;
            let Some(response) = &self.response else {
                self.work.swap(0, 1);
                return Ok(());
            };
            let items = self.sizes.items(self.sizes.padded, self.run);
            self.apply_response.launch_items(items, args![&mut *target, response, self.sizes])?;
            self.passes.launch(rows, source.memory_mut(), target.memory(), args![-T::one()])
        }
    }

    /// Keeps the first values of each transformed row.
    fn store(&mut self, direction: Direction, scale: f64, kept: usize) -> Result<DeviceView<'_, Complex<T>, IxDyn>> {
        let (sizes, [source, target]) = (Sizes { kept: kept as u32, ..self.sizes }, &mut self.work);
        let arguments = args![target, &*source, self.chirp.as_ref(), sizes, direction.sign::<T>(), T::from_f64(scale)];
        // SAFETY: no more are kept than a row has.
        unsafe { self.store.launch_items(sizes.items(sizes.kept, self.run), arguments) }?;
        self.work.swap(0, 1);
        self.result(kept)
    }

    fn result(&self, width: usize) -> Result<DeviceView<'_, Complex<T>, IxDyn>> {
        self.work[0].view().leading(self.sizes.rows as usize * width)?.reshape(self.axes(width))
    }
}

/// The length of the FFT behind a transform of this length.
fn padded_length(length: usize) -> Result<usize> {
    ensure_input!(length > 0, "a transform needs at least 1 sample, but has 0");
    let own = next_length(length).filter(|&valid| valid == length);
    own.or_else(|| next_length(length.saturating_mul(2) - 1)).ok_or_else(|| {
        let (most, limit) = (LONGEST.ilog2(), "if it has a prime factor above 7");
        crate::Error::Unsupported(format!("a length must be at most 2^{most}, or half that {limit}, but is {length}"))
    })
}

impl<T: Real> Sealed for Dft<T> {}

impl<T: Real> Algorithm for Dft<T> {
    no_operand!();

    type Shape<'a> = Shape;
    type Plan = Plan;
    /// With the padded length.
    type Problem = (Shape, usize);
    type Workspace = Workspace<T>;
    type Input<'a> = (AnyInput<'a, Complex<T>>, Direction, f64);
    type Output<'w> = DeviceView<'w, Complex<T>, IxDyn>;

    fn source(&self, _: &Properties) -> Result<Source> {
        Ok(general_source::<T>(LOAD_STORE))
    }

    fn problem(&self, (): &(), shape: Shape) -> Result<(Shape, usize)> {
        index_u32(shape.rows.unwrap_or(1), "the number of rows")?;
        Ok((shape, padded_length(shape.length)?))
    }

    fn plans(&self, device: &Properties, &(_, padded): &(Shape, usize)) -> Vec<Plan> {
        candidates::<T>(device, padded)
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        (): &(),
        problem: &Self::Problem,
        plan: &Plan,
    ) -> Result<Workspace<T>> {
        let steps = Steps::new(device, problem.0, plan)?;
        let axes = steps.axes(steps.length());
        Ok(Workspace {
            steps,
            real_output: DeviceArray::uninit(device, &axes[..])?,
            staging: Staging::new(device, &axes)?,
            real_staging: Staging::new(device, &axes)?,
        })
    }

    fn launch<'w>(
        &self,
        (): &(),
        _: &Self::Problem,
        Workspace { steps, staging, .. }: &'w mut Workspace<T>,
        (input, direction, scale): Self::Input<'_>,
    ) -> Result<Self::Output<'w>> {
        let (length, input) = (steps.length(), staging.on_device(input, &steps.axes(steps.length()), "the input")?);
        if steps.chirp.is_some() {
            steps.load(Load::Series, &input, direction)?;
            steps.transform(None)?;
            return steps.store(direction, scale, length);
        }
        steps.transform(Some((&input, direction)))?;
        if scale == 1.0 { steps.result(length) } else { steps.store(Direction::Inverse, scale, length) }
    }
}
