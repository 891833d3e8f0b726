//! The peak finder in each state of [`Base`].

use ndarray::Dimension;
use num_complex::Complex32;

use super::launch::Workspace;
use super::layout::Problem;
use super::plan::{Plan, candidates};
use super::selector::select_source;
use super::settings::{Peaks, Shape};
use super::threshold::Thresholds;
use super::trigger_list::Trigger;
use crate::base::{Permit, no_operand};
use crate::driver::{AnyInput, Sealed, Source};
use crate::{Algorithm, ArrayInput, Base, Device, Pinned, Properties, Resident, Result};

/// Finds the triggers of one series, or of each row of a batch, in one call and in the default mode.
pub fn find<'a, D: Dimension + 'a>(
    device: &Device,
    series: impl Into<ArrayInput<'a, Complex32, D>>,
    thresholds: impl Into<Thresholds<'a>>,
    window: usize,
) -> Result<Vec<Trigger>> {
    Base::new(device, Peaks::new())?.load(())?.run(series, thresholds, window)
}

impl Base<Resident<Peaks>> {
    /// Finds the triggers of a series or a batch of any shape.
    pub fn run<'a, D: Dimension + 'a>(
        &self,
        series: impl Into<ArrayInput<'a, Complex32, D>>,
        thresholds: impl Into<Thresholds<'a>>,
        window: usize,
    ) -> Result<Vec<Trigger>> {
        let series = series.into();
        self.pin(Shape::of(series.shape(), window)?)?.run(series, thresholds)
    }
}

impl Base<Pinned<Peaks>> {
    /// Finds the triggers of one series, or of a 2-D batch with one series a row, ordered by row and then by index.
    /// `thresholds` bound the magnitude: one `f64` for all rows, or a slice with one for each.
    pub fn run<'a, D: Dimension + 'a>(
        &mut self,
        series: impl Into<ArrayInput<'a, Complex32, D>>,
        thresholds: impl Into<Thresholds<'a>>,
    ) -> Result<Vec<Trigger>> {
        self.launch((series.into().into_dyn(), thresholds.into()))
    }
}

impl Sealed for Peaks {}

impl Algorithm for Peaks {
    no_operand!();

    type Shape<'a> = Shape;
    type Plan = Plan;
    type Problem = Problem;
    type Workspace = Workspace;
    type Input<'a> = (AnyInput<'a, Complex32>, Thresholds<'a>);
    type Output<'w> = Vec<Trigger>;

    fn source(&self, _: &Properties) -> Result<Source> {
        Ok(select_source(self.mode))
    }

    fn problem(&self, (): &(), shape: Shape) -> Result<Problem> {
        Problem::new(self.mode, shape)
    }

    fn plans(&self, device: &Properties, problem: &Problem) -> Vec<Plan> {
        candidates(device, problem)
    }

    fn workspace(&self, _: Permit, device: &Device, (): &(), problem: &Problem, plan: &Plan) -> Result<Workspace> {
        Workspace::new(device, problem, plan)
    }

    fn launch(
        &self,
        (): &(),
        problem: &Problem,
        workspace: &mut Workspace,
        (series, thresholds): Self::Input<'_>,
    ) -> Result<Vec<Trigger>> {
        workspace.run(series, &self.squared(thresholds, problem.shape.rows)?)
    }
}
