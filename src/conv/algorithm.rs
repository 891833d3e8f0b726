//! Convolution as an [`Algorithm`] of [`Base`], and the one-call functions.

use ndarray::{Array4, ArrayD, AsArray, Dimension, Ix4};

use super::kernels::direct;
use super::kernels::plan::Plan;
use super::layer::arithmetic::Arithmetic;
use super::layer::axes::Axes;
use super::layer::filters::{Filters, Loaded};
use super::layer::geometry::Problem;
use super::layer::input::Input;
use super::layer::number::{Primitive, convert};
use super::layer::settings::{Convolution, Shape};
use super::plan::choice;
use super::plan::launch::{Launcher, Workspace};
use crate::base::Permit;
use crate::driver::{Sealed, Source, ensure_host_room};
use crate::{Algorithm, ArrayOutput, Base, Device, DeviceArray, Pinned, Properties, Resident, Result};

/// Convolves a batch of images in one call. As in the other algorithms, the operand comes first.
pub fn convolve<'a, A: Arithmetic>(
    device: &Device,
    convolution: Convolution<A>,
    filters: impl Into<Filters<'a, A::Weight>>,
    input: impl Into<Input<'a, A::Input, A::Output>>,
) -> Result<Array4<A::Output>> {
    let (filters, input) = (filters.into(), input.into());
    convolution.ensure_room(device, filters.weights.raw_dim().into(), input.images.raw_dim().into())?;
    Base::new(device, convolution)?.load(filters)?.run(input)?.to_host()
}

/// Like [`convolve`], for host arrays that may have fewer than four axes, and weights of any numeric type.
///
/// An image is H, W; or one image in the layout's order, without N; or a batch. A filter is R, S and reads one
/// channel, so several channels need as many [`groups`](Convolution::groups). In NCHW, K such filters may be K, R, S.
/// The output has the image's axes, and a K axis if the filters have one.
///
/// ```
/// use clathra::conv::{self, Convolution, Padding, PaddingMode};
/// use clathra::{Device, ndarray::array};
///
/// let (image, gradient) = (array![[1.0, 2.0, 4.0], [0.0, 5.0, 5.0]], array![[-1, 0, 1]]);
/// let settings = Convolution::new().padding(Padding::Same).padding_mode(PaddingMode::Replicate);
/// let edges = conv::convolve_image(&Device::best()?, settings, &gradient, &image)?;
/// assert_eq!(edges, array![[1.0, 3.0, 2.0], [5.0, 5.0, 0.0]].into_dyn());
/// # Ok::<(), clathra::Error>(())
/// ```
pub fn convolve_image<'a, A: Arithmetic, W: Primitive, F: Dimension, D: Dimension>(
    device: &Device,
    convolution: Convolution<A>,
    filters: impl AsArray<'a, W, F>,
    image: impl AsArray<'a, A::Input, D>,
) -> Result<ArrayD<A::Output>> {
    let (weights, image) = (convert(filters.into().into_dyn(), "the weights")?, image.into().into_dyn());
    let axes = Axes::new(&convolution.settings, weights.shape(), image.shape())?;
    let output = convolve(device, convolution, axes.weights.view(&weights)?, axes.input.view(&image)?)?;
    let shape = axes.reduce(output.shape());
    output.into_shape_with_order(shape).map_err(|error| invalid!("{error}"))
}

impl<A: Arithmetic> Convolution<A> {
    /// Fails, from the shapes alone, unless the device has room for the layer's largest arrays and the host for a copy
    /// of its output.
    pub(crate) fn ensure_room(&self, device: &Device, Shape(weights): Shape, Shape(input): Shape) -> Result<()> {
        self.check_filters(&weights)?;
        let problem = Problem::new(self, &weights, input)?;
        // Nothing is written, so neither the runtime nor the system commits this memory.
        let output = DeviceArray::<A::Output, Ix4>::uninit(device, problem.output_shape())?;
        let padded = problem.border.map(|_| DeviceArray::<A::Input, Ix4>::uninit(device, problem.input_shape()));
        let (padded_bytes, bytes) =
            (padded.transpose()?.map_or(0, |padded| padded.memory().bytes()), output.memory().bytes());
        drop(output);
        let shared_bytes = if device.properties().unified_memory { bytes + padded_bytes } else { 0 };
        ensure_host_room(bytes + shared_bytes, format_args!("an output of shape {:?}", problem.output_shape()))
    }
}

impl<A: Arithmetic> Base<Resident<Convolution<A>>> {
    /// Convolves a batch of any shape.
    pub fn run<'a>(&self, input: impl Into<Input<'a, A::Input, A::Output>>) -> Result<DeviceArray<A::Output, Ix4>> {
        let input = input.into();
        let mut pinned = self.pin(input.images.raw_dim())?;
        pinned.run(input)?;
        Ok(pinned.state.workspace.output)
    }

    /// The same filters, shared and not copied, with any other settings but the layout.
    pub fn with_settings(&self, settings: Convolution<A>) -> Result<Self> {
        let (old, new) = (self.state.algorithm.settings.layout, settings.settings.layout);
        ensure_input!(new == old, "the filters were loaded as {old}; load them again for {new}");
        settings.check_filters(self.state.loaded.weights.shape())?;
        Ok(self.with_state(Resident { algorithm: settings, loaded: self.state.loaded.clone() }))
    }
}

impl<A: Arithmetic> Base<Pinned<Convolution<A>>> {
    /// Convolves a batch of the pinned shape.
    pub fn run<'a>(
        &mut self,
        input: impl Into<Input<'a, A::Input, A::Output>>,
    ) -> Result<&DeviceArray<A::Output, Ix4>> {
        self.launch(input.into())
    }

    /// Like [`run`](Self::run), into the caller's array or view of the output's shape.
    pub fn run_into<'a>(
        &mut self,
        input: impl Into<Input<'a, A::Input, A::Output>>,
        output: &mut impl ArrayOutput<A::Output, Ix4>,
    ) -> Result<()> {
        let Pinned { resident, problem, workspace, .. } = &mut self.state;
        workspace.launcher.run(&resident.loaded, problem, input.into(), output.view_mut())
    }

    /// The result of the last [`run`](Self::run); zeros before the first.
    pub fn output(&self) -> &DeviceArray<A::Output, Ix4> {
        &self.state.workspace.output
    }
}

impl<A: Arithmetic> Sealed for Convolution<A> {}

impl<A: Arithmetic> Algorithm for Convolution<A> {
    type Operand<'a> = Filters<'a, A::Weight>;
    type Shape<'a> = Shape;
    type Plan = Plan;
    type Loaded = Loaded<A::Weight>;
    type Problem = Problem;
    type Workspace = Workspace<A>;
    type Input<'a> = Input<'a, A::Input, A::Output>;
    type Output<'w> = &'w DeviceArray<A::Output, Ix4>;

    fn source(&self, _: &Properties) -> Result<Source> {
        Ok(direct::general_source(&self.settings, &self.formula()?))
    }

    fn upload(&self, device: &Device, filters: Self::Operand<'_>) -> Result<Self::Loaded> {
        self.check_filters(filters.weights.shape())?;
        Loaded::new(device, filters)
    }

    fn overwrite(&self, loaded: &mut Self::Loaded, filters: Self::Operand<'_>) -> Result<()> {
        loaded.overwrite(filters)
    }

    fn duplicate(&self, loaded: &Self::Loaded) -> Result<Self::Loaded> {
        loaded.try_clone()
    }

    fn problem(&self, loaded: &Self::Loaded, shape: Shape) -> Result<Problem> {
        let problem = Problem::new(self, loaded.weights.shape(), shape.0)?;
        Ok(Problem { wrong_plans: loaded.wrong_plans.of(&problem.key(problem.formula.math)), ..problem })
    }

    fn plans(&self, device: &Properties, problem: &Problem) -> Vec<Plan> {
        choice::candidates(device, problem)
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        loaded: &Self::Loaded,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Workspace<A>> {
        ensure_supported!(
            !problem.wrong_plans.contains(&plan.code()),
            "`tune` found that plan `{plan}` gives wrong results for this layer on {}",
            device.name()
        );
        let output = DeviceArray::zeros(device, problem.output_shape())?;
        let mut launcher = Launcher::new(device, problem, plan)?;
        launcher.pack(loaded)?;
        Ok(Workspace { launcher, output })
    }

    fn refresh(&self, loaded: &Self::Loaded, _: &Problem, workspace: &mut Workspace<A>) -> Result<()> {
        workspace.launcher.pack(loaded)
    }

    fn launch<'w>(
        &self,
        loaded: &Self::Loaded,
        problem: &Problem,
        Workspace { launcher, output }: &'w mut Workspace<A>,
        input: Self::Input<'_>,
    ) -> Result<Self::Output<'w>> {
        launcher.run(loaded, problem, input, output.view_mut()).map(|()| &*output)
    }
}
