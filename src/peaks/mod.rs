//! Thresholds and clusters complex series, as a gravitational-wave search does with its signal-to-noise ratio.
//!
//! The **power** of a sample is `re*re + im*im` in `f32`, each operation rounded, but with no overflow or underflow; a
//! NaN counts as 0. A sample is **loud** when its power is strictly above the squared threshold. The series is cut into
//! **blocks** of one window, and a block's **peak** is its earliest sample of greatest power. A [`Mode`] says which
//! samples become triggers.
//!
//! ```
//! use clathra::peaks::{Peaks, Shape};
//! use clathra::{Base, Device, num_complex::Complex32};
//!
//! let mut series = vec![Complex32::ZERO; 1000];
//! series[420] = Complex32::new(6.0, 8.0);
//! series[510] = Complex32::new(7.0, 0.0);
//!
//! let mut peaks = Base::new(&Device::best()?, Peaks::new())?.pin(Shape::new(series.len(), 100))?;
//! let triggers = peaks.run(&series, 5.5)?;
//! assert_eq!(triggers.iter().map(|trigger| trigger.index).collect::<Vec<_>>(), [420]);
//! # Ok::<(), clathra::Error>(())
//! ```

mod launch;
mod plan;
pub(crate) mod selector;
mod settings;
mod threshold;
mod trigger_list;

use ndarray::Dimension;
use num_complex::Complex32;

pub use plan::Plan;
pub use settings::{Mode, Peaks, Shape, Squaring, Thresholds};
pub use trigger_list::Trigger;

use self::launch::Workspace;
use crate::base::Permit;
use crate::driver::{AnyInput, Sealed, Source};
use crate::{Algorithm, ArrayInput, Base, Device, Pinned, Properties, Resident, Result};
pub(crate) use settings::Problem;

/// Finds the [`Mode::Symmetric`] triggers of one series, or of each row of a batch, in one call.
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
    type Operand<'a> = ();
    type Shape<'a> = Shape;
    type Plan = Plan;
    type Loaded = ();
    type Problem = Problem;
    type Workspace = Workspace;
    type Input<'a> = (AnyInput<'a, Complex32>, Thresholds<'a>);
    type Output<'w> = Vec<Trigger>;

    fn source(&self, _: &Properties) -> Result<Source> {
        Ok(selector::select_source())
    }

    fn upload(&self, _: &Device, (): ()) -> Result<()> {
        Ok(())
    }

    fn overwrite(&self, (): &mut (), (): ()) -> Result<()> {
        Ok(())
    }

    fn duplicate(&self, (): &()) -> Result<()> {
        Ok(())
    }

    fn problem(&self, (): &(), shape: Shape) -> Result<Problem> {
        Problem::new(self.mode, shape)
    }

    fn plans(&self, device: &Properties, problem: &Problem) -> Vec<Plan> {
        plan::candidates(device, problem)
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
        workspace.run(series, &self.squared(thresholds, problem.rows)?)
    }
}
