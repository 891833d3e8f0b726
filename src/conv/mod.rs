//! Two-dimensional convolution as neural networks use it: a correlation, with the filter not flipped.
//!
//! ```text
//! y[n, k, i, j] = bias[k] + sum over c, r, s of x[n, g C/G + c, i sh + r dh - top, j sw + s dw - left] w[k, c, r, s]
//! ```
//!
//! Filter k belongs to group g = k / (K/G). Taps outside the image add nothing.
//!
//! ```
//! use clathra::conv::{Convolution, Filters};
//! use clathra::{Base, Device, ndarray::Array4};
//!
//! let weights = Array4::<f32>::ones((8, 3, 3, 3));
//! let input = Array4::<f32>::ones((1, 3, 32, 32));
//!
//! let mut layer = Base::new(&Device::best()?, Convolution::new().pads([1; 4]))?
//!     .load(Filters::new(&weights).bias(&[0.5; 8]))?
//!     .pin(input.dim())?;
//! let output = layer.run(&input)?.to_host()?;
//! assert_eq!((output[[0, 0, 0, 0]], output[[0, 7, 5, 5]]), (12.5, 27.5));
//! # Ok::<(), clathra::Error>(())
//! ```

mod filters;
mod geometry;
mod launch;
mod plan;
mod settings;

use ndarray::{Array4, Ix4};

pub use filters::Filters;
pub use plan::Plan;
pub use settings::{Convolution, Layout, Shape};

use crate::base::Permit;
use crate::driver::{Sealed, Source};
use crate::{Algorithm, ArrayInput, Base, Device, DeviceArray, Pinned, Properties, Resident, Result};
use filters::Loaded;
use geometry::Problem;
use launch::Workspace;

/// Convolves a batch of images in one call.
pub fn convolve<'a>(
    device: &Device,
    convolution: Convolution,
    input: impl Into<ArrayInput<'a, f32, Ix4>>,
    filters: impl Into<Filters<'a>>,
) -> Result<Array4<f32>> {
    Base::new(device, convolution)?.load(filters)?.run(input)?.to_host()
}

impl Base<Resident<Convolution>> {
    /// Convolves a batch of any shape.
    pub fn run<'a>(&self, input: impl Into<ArrayInput<'a, f32, Ix4>>) -> Result<DeviceArray<f32, Ix4>> {
        let input = input.into();
        let mut pinned = self.pin(input.raw_dim())?;
        pinned.run(input)?;
        Ok(pinned.state.workspace.output)
    }

    /// The settings in use.
    pub fn settings(&self) -> Convolution {
        self.state.algorithm
    }

    /// The same filters, shared and not copied, with other strides, pads, dilations or groups.
    pub fn with_settings(&self, settings: Convolution) -> Result<Self> {
        let (loaded, layout) = (self.state.loaded.clone(), self.settings().layout);
        ensure_input!(
            settings.layout == layout,
            "the filters were loaded as {layout}; load them again for {}",
            settings.layout
        );
        settings.check()?;
        settings.check_filters(loaded.weights.shape())?;
        Ok(self.with_state(Resident { algorithm: settings, loaded }))
    }
}

impl Base<Pinned<Convolution>> {
    /// Convolves a batch of the pinned shape.
    pub fn run<'a>(&mut self, input: impl Into<ArrayInput<'a, f32, Ix4>>) -> Result<&DeviceArray<f32, Ix4>> {
        self.launch(input.into())
    }

    /// The result of the last run; zeros before the first.
    pub fn output(&self) -> &DeviceArray<f32, Ix4> {
        &self.state.workspace.output
    }
}

impl Sealed for Convolution {}

impl Algorithm for Convolution {
    type Operand<'a> = Filters<'a>;
    type Shape<'a> = Shape;
    type Plan = Plan;
    type Loaded = Loaded;
    type Problem = Problem;
    type Workspace = Workspace;
    type Input<'a> = ArrayInput<'a, f32, Ix4>;
    type Output<'w> = &'w DeviceArray<f32, Ix4>;

    fn source(&self, _: &Properties) -> Result<Source> {
        self.check()?;
        // The filters are not known yet; 3 x 3 is the size most likely to be needed again.
        Ok(launch::general_source(self.layout, [3, 3]))
    }

    fn upload(&self, device: &Device, filters: Filters<'_>) -> Result<Loaded> {
        Loaded::new(device, self, filters)
    }

    fn overwrite(&self, loaded: &mut Loaded, filters: Filters<'_>) -> Result<()> {
        loaded.overwrite(filters)
    }

    fn duplicate(&self, loaded: &Loaded) -> Result<Loaded> {
        Ok(Loaded { weights: loaded.weights.try_clone()?, bias: loaded.bias.try_clone()? })
    }

    fn problem(&self, loaded: &Loaded, shape: Shape) -> Result<Problem> {
        Problem::new(self, loaded.weights.shape(), shape.0)
    }

    fn plans(&self, device: &Properties, problem: &Problem) -> Vec<Plan> {
        plan::candidates(device, problem)
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        loaded: &Loaded,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Workspace> {
        let mut workspace = Workspace::new(device, problem, plan)?;
        workspace.pack(loaded)?;
        Ok(workspace)
    }

    fn refresh(&self, loaded: &Loaded, _: &Problem, workspace: &mut Workspace) -> Result<()> {
        workspace.pack(loaded)
    }

    fn launch<'w>(
        &self,
        loaded: &Loaded,
        problem: &Problem,
        workspace: &'w mut Workspace,
        input: Self::Input<'_>,
    ) -> Result<Self::Output<'w>> {
        workspace.run(loaded, problem, input)
    }
}
